//! Notices an agent that starts under an account which was not in use, in a pane or anywhere else.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use crate::agent;
use crate::core::Time;
use crate::sessions::{Board, store};
use crate::sys::process;

const INTERVAL: Duration = Duration::from_millis(1500);
/// Trying this many pids costs about as much as listing a desktop's processes.
const MOST_TRIED: u32 = 64;

#[derive(Default)]
pub struct NewProcesses {
    due: Time,
    newest: Option<u32>,
    /// Those that ran when all were last listed.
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
        let started = self.started();
        let mut pids = std::mem::replace(&mut self.fresh, started);
        pids.extend(&self.fresh);
        self.due = now + INTERVAL;
        let used =
            pids.iter().filter_map(|pid| agent::ALL.iter().find_map(|it| it.registry_of(*pid)));
        let new: Vec<_> =
            used.filter(|folder| board.noted_registries.insert(folder.clone())).collect();
        if !new.is_empty() {
            store::add_registries(new.clone());
        }
        new
    }

    /// The pids that may have come into use since the last look.
    fn started(&mut self) -> Vec<u32> {
        let before = std::mem::replace(&mut self.newest, process::newest_pid());
        if let Some((before, newest)) = before.zip(self.newest)
            && newest.checked_sub(before).is_some_and(|count| count <= MOST_TRIED)
        {
            return (before + 1..=newest).collect();
        }
        let known = std::mem::replace(&mut self.known, process::pids().into_iter().collect());
        // Those that ran before the watcher did are found by its first search.
        self.known.difference(&known).filter(|_| !known.is_empty()).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_new_process_is_noticed_among_few_others_and_among_many() {
        let mut processes = NewProcesses::default();
        processes.started();
        for others in [0, 2 * MOST_TRIED, 0] {
            let mut child = Command::new("sleep").arg("60").spawn().unwrap();
            (0..others).for_each(|_| _ = Command::new("true").status());
            let started = processes.started();
            child.kill().and_then(|()| child.wait()).unwrap();
            assert!(started.contains(&child.id()), "among {others}");
        }
    }
}
