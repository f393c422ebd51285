//! Brings a record up to date and writes its pane. The hook, the watcher and `list` all use this.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::project;
use super::store::{self, Locked, Name};
use crate::agent::{self, Look};
use crate::core::{Life, Observation, Record, Session, Time, Title, Written};
use crate::sys::{self, child, process};
use crate::tmux::{self, Command, Server, Snapshot};

/// Hooks queue for a pane's lock, so only the first may wait long for a stopped server.
const STALLED_TIMEOUT: Duration = Duration::from_millis(50);

/// Looks at each session's processes and witness, and decides its state. Returns when to do so again.
pub fn refresh(record: &mut Record, look: Look) -> Option<Time> {
    let again = record.sessions.iter_mut().filter_map(|it| refresh_session(it, look)).min();
    record.drop_second_hand();
    again
}

pub fn refresh_session(session: &mut Session, look: Look) -> Option<Time> {
    for exited in session.helpers().filter(|helper| process::is_gone(*helper)).collect::<Vec<_>>() {
        session.observe(Observation::Exited(exited), look.now);
    }
    if let Some(git_folder) = &session.identity().checkout.git_folder {
        session.observe(Observation::Branch(project::branch(git_folder)), look.now);
    }
    let process = session.process().or(session.relay()).filter(|it| Some(*it) != look.running);
    let life = process.map_or(Life::Running, process::life);
    // A relay that has only just exited is noticed at the next look, and may leave a result.
    let life = if life == Life::Gone && session.process().is_none() { Life::Running } else { life };
    let agent = agent::of(session.identity());
    let witness = (life != Life::Gone).then(|| agent.observe(session, look));
    if let Some(worker) = session.parked().as_ref().and_then(|parked| parked.worker) {
        let record = store::read(&Name::without_pane(Some(worker), None));
        session.copy_from_worker(
            record.and_then(|mut record| record.sessions.pop()).unwrap_or_default(),
        );
    }
    session.settle(life, witness.flatten(), look.now)
}

/// Applies what a snapshot says about the record's pane, and returns the pane's title.
/// `None` for the snapshot means that the server has ended.
pub fn check_pane<'a>(
    record: &mut Record,
    pane: &str,
    snapshot: Option<&'a Snapshot>,
) -> Option<Title<'a>> {
    let as_of = snapshot.map_or(Time(u64::MAX), |snapshot| snapshot.taken);
    record.note_pane(snapshot.and_then(|snapshot| snapshot.facts(pane)), as_of);
    Some(Title(&snapshot?.live_pane(pane)?.title, as_of))
}

/// Whether its state depends on its pane's title.
pub fn uses_title(session: &Session) -> bool {
    agent::of(session.identity()).about().title.is_some()
}

/// Saves the record, and writes the pane's option if its word has changed.
pub fn publish(locked: &mut Locked, server: Option<&Server>, deadline: Instant) -> Result<()> {
    let Some(server) = server.filter(|_| locked.needs_write()) else { return locked.save() };
    let is_stalled = locked.record.written == Written::Stalled;
    let deadline = if is_stalled { deadline.min(child::within(STALLED_TIMEOUT)) } else { deadline };
    let ran = server.run_until(begin_write(locked), deadline).map(drop);
    end_write(locked, &ran).and(ran)
}

/// Returns the commands that write the pane. The record has to stay locked until [`end_write`].
pub fn begin_write(locked: &mut Locked) -> Vec<Command> {
    // Saved first, so that the event outlives a process that is killed while tmux runs.
    locked.record.written = Written::Unknown;
    let _ = locked.save();
    let pane = locked.name.place().into_iter();
    pane.flat_map(|(_, pane)| tmux::set_state(pane, locked.record.state())).collect()
}

pub fn end_write(locked: &mut Locked, ran: &Result<()>) -> Result<()> {
    locked.record.written = match ran {
        Ok(()) => Written::Word(locked.record.state()),
        Err(error) if error.is::<child::TimedOut>() => Written::Stalled,
        Err(_) => Written::Unknown,
    };
    locked.record.written_at = sys::now();
    locked.save()
}
