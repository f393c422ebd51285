//! What the watcher has yet to do.

use std::collections::BTreeMap;

use crate::core::{Session, Time};
use crate::sessions::store::Name;
use crate::sessions::{Board, Heard};

#[derive(Default)]
pub struct Agenda {
    /// When each record is next to be visited.
    pub visits: BTreeMap<Name, Time>,
    /// The program status reports that tmux has read, and that are in no record yet.
    pub reports: Vec<Heard>,
    /// The board has changed since it was drawn.
    pub redraw: bool,
}

impl Agenda {
    pub fn visit_now(&mut self, name: &Name) {
        self.visits.insert(name.clone(), Time(0));
    }

    pub fn visit_where(&mut self, board: &Board, mut wanted: impl FnMut(&Name, &Session) -> bool) {
        for (name, _) in board.sessions().filter(|(name, session)| wanted(name, session)) {
            self.visit_now(name);
        }
    }
}
