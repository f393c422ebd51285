//! What is known of one other machine.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::protocol::{FarSession, Id, Terminal};
use super::{HostName, Trouble, Way};
use crate::tmux::Place;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Connecting,
    Linked,
    OutOfReach(Trouble),
    /// As where several machines share one configuration.
    ThisMachine,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Host {
    pub name: HostName,
    pub way: Way,
    pub status: Status,
    pub machine: Option<Id>,
    /// The version of `claude-state` there, and a path to it that needs no quotes.
    pub version: String,
    pub program: String,
    /// While it is not linked, these are the last that were known, and are never shown.
    pub sessions: BTreeMap<Id, Arc<FarSession>>,
    pub terminals: Vec<Terminal>,
    /// The panes here that show its terminals, by each terminal's pid.
    pub shown_in: HashMap<u32, Place>,
}

impl Host {
    pub fn new(name: HostName, way: Way) -> Host {
        let (version, program, sessions, terminals, shown_in) = Default::default();
        let (status, machine) = (Status::Connecting, None);
        Host { name, way, status, machine, version, program, sessions, terminals, shown_in }
    }

    pub fn is_linked(&self) -> bool {
        self.status == Status::Linked
    }

    /// Why its sessions cannot be shown.
    pub fn absence(&self) -> Option<String> {
        match &self.status {
            Status::Connecting => Some(format!("{} has not answered yet", self.name)),
            Status::OutOfReach(trouble) => Some(trouble.of(&self.name)),
            Status::Linked | Status::ThisMachine => None,
        }
    }

    /// Its terminals that are in a pane here.
    pub fn terminals_here(&self) -> impl Iterator<Item = (&Terminal, &Place)> {
        let live = self.terminals.iter().filter(|_| self.is_linked());
        live.filter_map(|terminal| Some((terminal, self.shown_in.get(&terminal.process.pid)?)))
    }

    /// The best of those that show this session or can be made to.
    pub fn terminal_for(&self, id: &Id) -> Option<(&Terminal, &Place)> {
        let server = &self.sessions.get(id)?.server;
        let showing = self.terminals_here().find(|(it, _)| it.shows.as_ref() == Some(id));
        showing.or_else(|| {
            self.terminals_here().find(|(it, _)| server.is_some() && it.server == *server)
        })
    }
}
