//! Notices when an agent's process exits, is suspended or goes on.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::agenda::Agenda;
use super::sources::Sources;
use crate::core::{Checkout, Life, Observation, Process, Record, Session, State, Time};
use crate::sessions::store::{self, Key};
use crate::sessions::{Board, project};
use crate::sys::log;
use crate::sys::process::{self, Probe};

/// With more sessions than this, those at rest and out of view take turns.
const PROBED_EACH_TICK: usize = 4;
/// A transcript can show for this long after `Stop` that the turn was interrupted.
const JUST_DONE: Duration = Duration::from_millis(1600);

/// A job that listens on a port is a service once it has used less than `QUIET_USE` for this long.
const QUIET: Duration = Duration::from_secs(5);
const QUIET_USE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Processes {
    /// The first processes of panes whose state was fed by hand, by pid.
    pub shells: HashMap<u32, Option<Process>>,
    probes: HashMap<Process, Probe>,
    ticks: usize,
    /// For each background job: the processor time that it had used when it was last busy, and when that was.
    last_busy: HashMap<Process, (Duration, Time)>,
}

/// Those whose exit would change the session.
pub fn of(session: &Session) -> impl Iterator<Item = Process> {
    session.process().filter(|_| session.life() != Life::Gone).into_iter().chain(session.helpers())
}

impl Processes {
    pub fn watch_exits(&mut self, board: &Board, sources: &mut Sources) {
        let mut all: HashSet<_> = board.sessions().flat_map(|(_, session)| of(session)).collect();
        // Respawning a pane fires no tmux hook.
        let by_hand = |record: &&Record| record.sessions.iter().any(|it| it.process().is_none());
        let shells = board.records.values().filter(by_hand).filter_map(|record| record.shell);
        let known = std::mem::take(&mut self.shells);
        self.shells.extend(
            shells.map(|pid| (pid, known.get(&pid).copied().unwrap_or_else(|| process::find(pid)))),
        );
        all.extend(self.shells.values().flatten());
        self.probes.retain(|agent, _| all.contains(agent));
        sources.report_exits_of(&all);
    }

    pub fn find_services(&mut self, board: &Board, agenda: &mut Agenda, now: Time) {
        let known = std::mem::take(&mut self.last_busy);
        for (name, session) in board.sessions() {
            for shell in
                session.tasks().iter().filter(|task| task.is_job()).filter_map(|task| task.process)
            {
                let family: Vec<_> = process::family(shell.pid).collect();
                let used: Duration =
                    family.iter().filter_map(|pid| process::processor_time(*pid)).sum();
                let quiet =
                    known.get(&shell).filter(|(before, _)| used.abs_diff(*before) < QUIET_USE);
                let is_due = quiet.is_some_and(|(_, since)| now.since(*since) >= QUIET);
                self.last_busy
                    .insert(shell, quiet.copied().filter(|_| !is_due).unwrap_or((used, now)));
                if is_due && family.into_iter().any(process::listens) {
                    let note = |own: &mut Session| own.observe(Observation::Serves(shell), now);
                    log::failure(store::change(&Key::new(name, session), note));
                    agenda.visit_now(name);
                }
            }
        }
    }

    /// No event says that a process was suspended, or that a transcript has grown.
    pub fn check(&mut self, board: &Board, sources: &Sources, agenda: &mut Agenda, now: Time) {
        let in_view: Vec<_> = board.panes_in_view().collect();
        let turns = board.records.len().div_ceil(PROBED_EACH_TICK);
        self.ticks += 1;
        let mut turn = self.ticks;
        agenda.visit_where(board, |name, session| {
            turn += 1;
            let state = session.state();
            let is_probed = turn.is_multiple_of(turns)
                || state == Some(State::Working)
                || session.life() == Life::Suspended
                || name.place().is_some_and(|place| in_view.contains(&place));
            let mut life =
                |agent| self.probes.entry(agent).or_insert_with(|| Probe::new(agent)).life();
            let Checkout { git_folder, is_linked, branch, .. } = &session.identity().checkout;
            // Only in a linked worktree is the branch likely to be the session's name.
            let git_folder = git_folder.as_ref().filter(|_| *is_linked && is_probed);
            session.relies_on_transcript()
                || git_folder.is_some_and(|folder| project::branch(folder) != *branch)
                || (state == Some(State::Done) && now.since(session.since()) < JUST_DONE)
                || session.ended().is_some()
                || session.parked().is_some()
                || session
                    .process()
                    .or(session.relay())
                    .is_some_and(|agent| is_probed && life(agent) != session.life())
                || of(session)
                    .any(|process| !sources.reports_exit_of(process) && process::is_gone(process))
        });
    }
}
