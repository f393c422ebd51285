//! What Claude Code says outside its hooks: in its registry, its transcript and its children.

use std::path::Path;
use std::time::Duration;

use super::history::{self, last_input};
use super::registry::{self, Entry, ReadError};
use crate::agent::Look;
use crate::core::{
    DEBOUNCE, Event, Observation, Parked, Process, Session, State, Status, Task, TaskKind, Time,
    Witness, services, text,
};
use crate::sys::{files, process};

/// A worker shows in the registry about half a second after its session was parked.
const WORKER_STARTS: Duration = Duration::from_secs(5);

/// How long the transcript may lag behind a hook.
const TRANSCRIPT_LAGS: Duration = Duration::from_secs(2);

pub fn observe(session: &mut Session, look: Look) -> Option<Witness> {
    find_task_processes(session, look.now);
    let witness = witness(session, look);
    if session.heard().is_none() && session.parked().is_none() {
        return without_hooks(session, witness, look);
    }
    if witness.is_some_and(|it| it.status == Status::Busy) {
        let attempt = Some(history::attempts(session)).filter(|count| *count > 1);
        session
            .observe(Observation::Retry(attempt.map(|count| format!("attempt {count}"))), look.now);
    }
    if session.turn().met_limit && session.turn().outcome.is_some() {
        note_limit(session, witness, look);
        return witness;
    }
    let interrupted = if session.turn().outcome.is_some() {
        // Another hook or a queued prompt kept the turn going after `Stop`, and Esc then ended it.
        let rests = witness.is_some_and(|it| !matches!(it.status, Status::Busy | Status::Waiting));
        rests
            && session.state() != Some(State::Done)
            && last_input(session, look).is_some_and(|(at, _)| at > session.turn().stopped)
    } else {
        let since = session.heard().unwrap_or(look.now);
        session.relies_on_transcript()
            && last_input(session, look)
                .is_some_and(|(at, interruption)| interruption && at > since)
    };
    if interrupted {
        session.observe(Observation::Interrupted, look.now);
    }
    witness
}

/// With hooks turned off, only the transcript tells a finished turn from an interrupted one.
fn without_hooks(session: &mut Session, witness: Option<Witness>, look: Look) -> Option<Witness> {
    let works = |it: Witness| matches!(it.status, Status::Busy | Status::Waiting);
    let (known, now) = (session.witness(), look.now);
    let is_new = |rest: &Witness| {
        known.is_some_and(|known| known != *rest || now < rest.since + TRANSCRIPT_LAGS)
    };
    let Some(rest) = witness.filter(|it| !works(*it)).filter(is_new) else { return witness };
    session.observe(Observation::Unreadable(now + DEBOUNCE / 4), now);
    // An older entry is of an earlier turn: a local command such as /context also shows as busy.
    let is_of_this_turn =
        |at: Time| at > session.turn().stopped && at + TRANSCRIPT_LAGS > rest.since;
    match history::last_event(session, look).filter(|(_, at)| is_of_this_turn(*at)) {
        Some((Event::Prompted(_), _)) | None if now < rest.since + DEBOUNCE => {
            return known.filter(|known| works(*known)).or(witness);
        }
        Some((Event::Prompted(_), _)) => session.apply(Event::Interrupted, now),
        Some((Event::Stopped { reply, schedules, tools, .. }, _))
            if rest.status == Status::Shell =>
        {
            let tasks = session.process().map_or_default(background_shells);
            session.apply(Event::Stopped { reply, tasks, schedules, tools }, now)
        }
        Some((event, _)) => session.apply(event, now),
        None => {}
    }
    witness
}

/// Its shell tool runs each command as `SHELL -c '… && eval COMMAND …'`, after any `eval` of its own.
fn background_shells(agent: Process) -> Vec<Task> {
    let task = |shell: Process| {
        let words = shlex::split(process::arguments(shell.pid).last()?)?;
        let command = words.get(words.iter().rposition(|word| word == "eval")? + 1)?;
        let (what, service) = (text::line(command), services::is_service(command, &[]));
        let (id, process) = (shell.pid.to_string(), Some(shell));
        Some(Task { id, kind: TaskKind::Shell, what, service, process, since: Time(0) })
    };
    process::children(agent.pid).into_iter().filter_map(process::find).filter_map(task).collect()
}

/// At some limits it asks what to do instead of waiting, and older versions just stop.
fn note_limit(session: &mut Session, witness: Option<Witness>, look: Look) {
    let asks = witness.is_some_and(|it| it.status == Status::Menu);
    let told_by =
        witness.map_or_default(|it| it.since).max(session.turn().stopped) + TRANSCRIPT_LAGS;
    let observation = match history::resumes(session, look) {
        Some(false) => Observation::Interrupted,
        None if !asks && look.now < told_by => {
            Observation::Unreadable(told_by.min(look.now + DEBOUNCE))
        }
        resumes => Observation::Resumes(resumes.is_some()),
    };
    session.observe(observation, look.now);
}

/// Two sandboxes that share a home can give their agents the same pid, and so the same file.
fn has_namesake(agent: Process, inner: u32, folder: &Path) -> bool {
    let is_namesake = |pid: &u32| {
        process::runs(*pid, "claude")
            && process::inner_pid(*pid) == Some(inner)
            && registry::home_of(*pid).as_deref() == folder.parent()
    };
    process::pids().iter().filter(|pid| **pid != agent.pid).any(is_namesake)
}

/// A `claude attach` has the status of the worker that it shows.
fn attached(session: &mut Session, folder: &Path, look: Look) -> Option<Witness> {
    let (job, before) = (
        session.process().and_then(registry::attached_job),
        session.parked().as_ref().and_then(|it| it.worker),
    );
    let found = job.and_then(|job| worker(folder, &job, before));
    let parked = found.as_ref().and_then(|(worker, entry)| {
        Some(Parked { job: entry.job.clone()?, worker: Some(*worker) })
    });
    session.observe(Observation::Parked(parked), look.now);
    let Entry { session_id, name, is_user_named, status, .. } = found?.1;
    session.observe(
        Observation::Registered { id: session_id?, name, is_user_named, job: None, spare: false },
        look.now,
    );
    status
        .map(|(status, stamp)| session.date(status, stamp, look.clock, look.now))
        .or(session.witness())
}

fn witness(session: &mut Session, look: Look) -> Option<Witness> {
    let (folder, known) = (session.identity().registry.clone()?, session.witness());
    let (agent, inner, Look { now, clock, .. }) =
        (session.process()?, session.identity().inner_pid, look);
    if inner.is_some_and(|inner| has_namesake(agent, inner, &folder)) {
        session.observe(Observation::RegistryShared, now);
        return None;
    }
    let entry = match registry::read_as(&folder, agent, inner.unwrap_or(agent.pid)) {
        Err(ReadError::Missing) if session.identity().launched && session.heard().is_none() => {
            return attached(session, &folder, look);
        }
        Err(ReadError::Torn(until)) => {
            session.observe(Observation::Unreadable(until), now);
            return known;
        }
        entry => entry.ok()?,
    };
    let is_its_own =
        |id: &String| session.heard().is_none() || session.identity().id.as_ref() == Some(id);
    let (id, Entry { name, is_user_named, job, spare, .. }) =
        (entry.session_id.clone().filter(is_its_own)?, entry.clone());
    session.observe(Observation::Registered { id, name, is_user_named, job, spare }, now);

    let parked =
        session.parked().as_ref().filter(|parked| Some(&parked.job) == entry.parked_job.as_ref());
    let before = parked.and_then(|parked| parked.worker);
    let found = entry.parked_job.as_ref().and_then(|job| worker(&folder, job, before));
    let worker = found.as_ref().map(|(process, _)| *process).or(before);
    let parked = entry.parked_job.clone().map(|job| Parked { job, worker });
    session.observe(Observation::Parked(parked), now);
    let dated =
        |entry: &Entry| entry.status.map(|(status, stamp)| session.date(status, stamp, clock, now));
    let may_start = clock.to_wall(now).distance(entry.updated) < WORKER_STARTS;
    match found {
        _ if entry.parked_job.is_none() => dated(&entry),
        Some((_, worker)) => dated(&worker).or(known),
        None if may_start || before.is_some_and(|before| !process::is_gone(before)) => {
            known.or_else(|| dated(&entry))
        }
        // A parked session's own status has gone stale.
        None => Some(session.date(Status::Idle, entry.updated, clock, now)),
    }
}

fn worker(folder: &Path, job: &str, known: Option<Process>) -> Option<(Process, Entry)> {
    let works = |pid| {
        let process = process::find(pid)?;
        let entry = registry::read(folder, process).ok()?;
        // `claude attach` also takes the start of an id, or a whole session id.
        let is_it =
            entry.job.as_ref().is_some_and(|own| own.starts_with(job) || job.starts_with(own));
        is_it.then_some((process, entry))
    };
    let any = || files::names(folder).iter().filter_map(|name| files::pid_in(name)).find_map(works);
    known.and_then(|known| works(known.pid)).or_else(any)
}

/// A background shell is the agent's child, with its command somewhere in its arguments.
fn find_task_processes(session: &mut Session, now: Time) {
    // Only letters and digits are compared, since quoting changes the rest.
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
    let is_new = |task: &Task| {
        task.has_shell() && task.process.is_none() && Some(task.since) == session.heard()
    };
    let new = session.tasks().iter().enumerate().filter(|(_, task)| is_new(task));
    let mut new: Vec<_> = new.map(|(index, task)| (index, letters(&task.what))).collect();
    let Some(agent) = session.process().filter(|_| !new.is_empty()) else { return };
    let children = process::children(agent.pid).into_iter().filter_map(process::find);
    let children: Vec<_> =
        children.map(|child| (child, letters(&process::arguments(child.pid).concat()))).collect();
    // The longest first, so that `make` does not take the shell of `make test`.
    new.sort_by_key(|(_, command)| std::cmp::Reverse(command.len()));
    for (index, command) in new {
        let is_free = |child| !session.tasks().iter().any(|task| task.process == Some(child));
        let matching =
            children.iter().filter(|(child, words)| is_free(*child) && words.contains(&command));
        if let Some((child, _)) = matching.max_by_key(|(child, _)| child.start) {
            session.observe(Observation::TaskRuns(index, *child), now);
        }
    }
}
