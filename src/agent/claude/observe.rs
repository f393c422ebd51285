//! What Claude Code says outside its hooks: in its registry, its transcript and its children.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::registry::{self, Entry, ReadError};
use crate::agent::json::Object;
use crate::agent::{Look, transcript};
use crate::core::{Observation, Parked, Process, Session, State, Status, Task, Time, Witness};
use crate::sys::{files, process};

/// A worker shows in the registry about half a second after its session was parked.
const WORKER_STARTS: Duration = Duration::from_secs(5);

const PROMPTS_AND_CALLS: [&str; 2] = ["\"user\"", "\"tool_use\""];

pub fn observe(session: &mut Session, look: Look) -> Option<Witness> {
    find_task_processes(session, look.now);
    let witness = witness(session, look);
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

fn witness(session: &mut Session, Look { now, clock, .. }: Look) -> Option<Witness> {
    let (folder, known) = (session.identity().registry.clone()?, session.witness());
    let entry = match registry::read(&folder, session.process()?) {
        Err(ReadError::Torn(until)) => {
            session.observe(Observation::Unreadable(until), now);
            return known;
        }
        entry => entry.ok()?,
    };
    let is_its_own =
        |id: &String| session.heard().is_none() || session.identity().id.as_ref() == Some(id);
    let (id, Entry { name, job, spare, .. }) =
        (entry.session_id.clone().filter(is_its_own)?, entry.clone());
    session.observe(Observation::Registered { id, name, job, spare }, now);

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
        (entry.job.as_deref() == Some(job)).then_some((process, entry))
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

/// The start of the text of a `user` entry. A tool's result has none.
fn words(entry: &Object) -> Option<String> {
    let message = entry.object("message");
    match message.raw("content")?.starts_with('"') {
        true => message.text("content"),
        false => message.objects("content").find_map(|block| block.text("text")),
    }
}

fn is_main(entry: &Object, role: &str) -> bool {
    entry.is("type", role) && !entry.flag("isSidechain") && !entry.flag("isCompactSummary")
}

/// When the model was last given something to answer, and whether that was an interruption.
/// `None` if that was before the latest hook.
fn last_input(session: &Session, look: Look) -> Option<(Time, bool)> {
    transcript::search_new(session.identity(), &["\"user\""], &|entry| {
        let words = is_main(entry, "user").then(|| words(entry).unwrap_or_default())?;
        // Local commands, such as /model, write entries that start no turn.
        let local =
            words.starts_with('<') || (entry.flag("isMeta") && !words.starts_with("Stop hook"));
        (!local).then(|| {
            (transcript::time(entry, look.clock), words.starts_with("[Request interrupted by user"))
        })
    })
}

fn calls_tool(entry: &Object) -> bool {
    let mut blocks = entry.object("message").objects("content");
    is_main(entry, "assistant") && blocks.any(|block| block.is("type", "tool_use"))
}

pub fn used_tools(session: &Session) -> Option<bool> {
    transcript::search(session.identity().transcript.as_deref(), &PROMPTS_AND_CALLS, &|entry| {
        let asked = is_main(entry, "user") && !entry.flag("isMeta");
        let by_task = || words(entry).is_none_or(|words| words.starts_with("<task-notification>"));
        calls_tool(entry).then_some(true).or_else(|| asked.then(by_task))
    })
}

/// How many times in a row `Stop` hooks have continued the turn. Only the transcript tells of a tool
/// call, and of other people's hooks, but it may lag behind our own count.
pub fn times_continued(session: &Session) -> u32 {
    let feedback = RefCell::new(BTreeSet::new());
    let path = session.identity().transcript.as_deref();
    let ended_by_tool = transcript::search(path, &PROMPTS_AND_CALLS, &|entry| {
        let words = is_main(entry, "user").then(|| words(entry)).flatten();
        if entry.flag("isMeta") && words.iter().any(|text| text.starts_with("Stop hook")) {
            feedback.borrow_mut().insert(entry.any_text(&["uuid", "timestamp"]));
        }
        let prompted = words.is_some() && !entry.flag("isMeta");
        (prompted || calls_tool(entry)).then_some(!prompted)
    });
    match feedback.into_inner().len() as u32 {
        0 if ended_by_tool == Some(true) => 0,
        seen => seen.max(session.turn().continued),
    }
}
