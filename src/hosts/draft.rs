//! Gathers what a host tells, within the limits.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Trouble;
use super::protocol::{self, FarPing, FromFar, Id};
use crate::core::Skew;

/// Of one host's sessions and pings together.
const MOST_BYTES: usize = 32 << 20;

/// The changes of one link, which count once they are whole.
#[derive(Default)]
pub struct Draft {
    pub sessions: BTreeMap<Id, Arc<protocol::FarSession>>,
    pub terminals: Vec<protocol::Terminal>,
    pub pings: HashMap<Id, Arc<FarPing>>,
    /// By whether it is a ping, and its id.
    bytes: HashMap<(bool, Id), usize>,
    pub has_changed: bool,
}

impl Draft {
    pub fn apply(&mut self, change: FromFar, bytes: usize, skew: Skew) -> Result<(), Trouble> {
        match change {
            FromFar::Session(id, session) => {
                self.bytes.insert((false, id.clone()), bytes);
                self.sessions.insert(id, Arc::new(session.mirror(skew)));
            }
            FromFar::Ping(tag, ping) => {
                self.bytes.insert((true, tag.clone()), bytes);
                self.pings.insert(tag, Arc::new(ping.mirror(skew)));
            }
            FromFar::Gone(id) => _ = (self.sessions.remove(&id), self.bytes.remove(&(false, id))),
            FromFar::Withdrawn(tag) => {
                _ = (self.pings.remove(&tag), self.bytes.remove(&(true, tag)))
            }
            FromFar::Terminals(terminals) => self.terminals = terminals,
            _ => return Err(Trouble::misbehaves("a second hello")),
        }
        self.has_changed = true;
        let limits = [
            (self.sessions.len(), protocol::MOST_SESSIONS, "sessions"),
            (self.pings.len(), protocol::MOST_PINGS, "pings"),
            (self.terminals.len(), protocol::MOST_TERMINALS, "terminals"),
            (self.bytes.values().sum(), MOST_BYTES, "bytes"),
        ];
        let passed = limits.into_iter().find(|(count, limit, _)| count > limit);
        passed.map_or(Ok(()), |(_, limit, what)| {
            Err(Trouble::misbehaves(&format!("more than {limit} {what}")))
        })
    }
}
