//! Notices an agent that starts under an account which was not in use, in a pane or anywhere else.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use crate::agent;
use crate::core::Time;
use crate::sessions::{Board, store};
use crate::sys::process;

const INTERVAL: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct NewProcesses {
    due: Time,
    newest: Option<u32>,
    known: HashSet<u32>,
    /// New at the last look. Each is looked at twice, since a wrapper may become the agent.
    fresh: Vec<u32>,
}

impl NewProcesses {
    /// Returns those that were not noted before.
    pub fn note_registries(&mut self, board: &mut Board, now: Time) -> Vec<PathBuf> {
        if now < self.due {
            return Vec::new();
        }
        let (mut pids, newest) = (std::mem::take(&mut self.fresh), process::newest_pid());
        if newest.is_none() || newest != self.newest {
            let all: HashSet<_> = process::pids().into_iter().collect();
            // Those that ran before the watcher did are found by its first search.
            self.fresh.extend(all.difference(&self.known).filter(|_| !self.known.is_empty()));
            pids.extend(&self.fresh);
            self.known = all;
        }
        (self.newest, self.due) = (newest, now + INTERVAL);
        let used =
            pids.iter().filter_map(|pid| agent::ALL.iter().find_map(|it| it.registry_of(*pid)));
        let new: Vec<_> =
            used.filter(|folder| board.noted_registries.insert(folder.clone())).collect();
        if !new.is_empty() {
            store::add_registries(new.clone());
        }
        new
    }
}
