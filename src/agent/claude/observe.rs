//! What Claude Code says outside its hooks: in its registry, its transcript and its children.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::registry::{self, Entry, Unread};
use crate::agent::json::Object;
use crate::agent::transcript;
use crate::core::{Event, Parked, Phase, Session, State, Status, Time, Witness};
use crate::sys::{clock, process};

/// A worker shows in the registry about half a second after its session was parked.
const WORKER_STARTS: Duration = Duration::from_secs(5);

pub fn observe(session: &mut Session, now: Time) -> Option<Witness> {
    follow_tasks(session);
    let witness = witness(session, now);
    let at_rest =
        witness.is_none_or(|witness| !matches!(witness.status, Status::Busy | Status::Waiting));
    let cut_short = if session.turn.outcome.is_some() {
        // Another hook or a queued prompt kept the turn going after `Stop`, and Esc then ended it.
        let comes_to_rest = witness.is_some() && at_rest && session.state() != Some(State::Done);
        comes_to_rest && last_input(session).is_some_and(|(at, _)| at > session.turn.stopped)
    } else {
        let since = session.heard.unwrap_or(now);
        session.relies_on_transcript()
            && last_input(session).is_some_and(|(at, interruption)| interruption && at > since)
    };
    if cut_short {
        let phase = session.phase;
        session.apply(Event::Interrupted, now);
        // The turn's own `Stop` may yet come, so this rest is in doubt like any other.
        session.phase = if phase == Phase::Stopped { Phase::Turn } else { Phase::Idle };
    }
    witness
}

fn witness(session: &mut Session, now: Time) -> Option<Witness> {
    let folder = session.registry.clone()?;
    let entry = match registry::read(&folder, session.process?) {
        Ok(entry) => entry,
        Err(Unread::Torn(until)) => {
            session.ask_again = Some(until);
            return session.witness;
        }
        Err(_) => return None,
    };
    if session.heard.is_none() {
        session.id.clone_from(&entry.session_id);
    }
    if entry.session_id.is_none() || entry.session_id != session.id {
        return None;
    }
    (session.name, session.job, session.spare) =
        (entry.name.clone(), entry.job.clone(), entry.spare);
    let Some(job) = entry.parked_job.clone() else {
        session.parked = None;
        return dated(session, &entry, now);
    };
    let known =
        session.parked.take().filter(|parked| parked.job == job).and_then(|parked| parked.worker);
    let worker = worker(&folder, &job, known.map(|worker| worker.pid));
    session.parked =
        Some(Parked { job, worker: worker.as_ref().map(|(process, _)| *process).or(known) });
    match worker {
        Some((_, worker)) => dated(session, &worker, now).or(session.witness),
        None if clock::wall().distance(entry.updated) < WORKER_STARTS
            || known.is_some_and(|known| !process::is_gone(known)) =>
        {
            session.witness.or_else(|| dated(session, &entry, now))
        }
        // A parked session's own status has gone stale.
        None => Some(session.date(Status::Idle, entry.updated, clock::offset(), now)),
    }
}

fn dated(session: &mut Session, entry: &Entry, now: Time) -> Option<Witness> {
    entry.status.map(|(status, stamp)| session.date(status, stamp, clock::offset(), now))
}

fn worker(folder: &Path, job: &str, known: Option<u32>) -> Option<(crate::core::Process, Entry)> {
    let works = |pid| {
        let process = process::find(pid)?;
        let entry = registry::read(folder, process).ok()?;
        (entry.job.as_deref() == Some(job)).then_some((process, entry))
    };
    known.and_then(works).or_else(|| registry::pids(folder).find_map(works))
}

/// A background shell is the agent's child, with its command somewhere in its arguments.
fn follow_tasks(session: &mut Session) {
    session.tasks.retain(|task| !task.process.is_some_and(process::is_gone));
    session.mates.retain(|mate| !mate.process.is_some_and(process::is_gone));
    let Some(agent) = session.process else { return };
    let is_new = |task: &crate::core::Task| {
        task.has_shell() && task.process.is_none() && Some(task.since) == session.heard
    };
    if !session.tasks.iter().any(is_new) {
        return;
    }
    // Quoting changes everything else.
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
    let free = |child: &crate::core::Process| {
        !session.tasks.iter().any(|task| task.process == Some(*child))
    };
    let children = process::children(agent.pid).into_iter().filter_map(process::find).filter(free);
    let mut children: Vec<_> =
        children.map(|child| (child, letters(&process::arguments(child.pid).concat()))).collect();
    let mut new: Vec<_> = session.tasks.iter_mut().filter(|task| is_new(task)).collect();
    // The longest first, so that `make` does not take the shell of `make test`.
    new.sort_by_key(|task| std::cmp::Reverse(task.what.len()));
    for task in new {
        let command = letters(&task.what);
        let matching =
            children.iter().enumerate().filter(|(_, (_, words))| words.contains(&command));
        let newest = matching.max_by_key(|(_, (child, _))| child.start).map(|(index, _)| index);
        task.process = newest.map(|index| children.remove(index).0);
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
fn last_input(session: &Session) -> Option<(Time, bool)> {
    transcript::search_new(session, &["\"user\""], |entry| {
        let words = is_main(entry, "user").then(|| words(entry).unwrap_or_default())?;
        // Local commands, such as /model, write entries that start no turn.
        let local =
            words.starts_with('<') || (entry.flag("isMeta") && !words.starts_with("Stop hook"));
        (!local)
            .then(|| (transcript::time(entry), words.starts_with("[Request interrupted by user")))
    })
}

fn calls_tool(entry: &Object) -> bool {
    let mut blocks = entry.object("message").objects("content");
    is_main(entry, "assistant") && blocks.any(|block| block.is("type", "tool_use"))
}

pub fn used_tools(session: &Session) -> Option<bool> {
    transcript::search(session.transcript.as_deref(), &["\"user\"", "\"tool_use\""], |entry| {
        let asked = is_main(entry, "user") && !entry.flag("isMeta");
        let by_task = || words(entry).is_none_or(|words| words.starts_with("<task-notification>"));
        calls_tool(entry).then_some(true).or_else(|| asked.then(by_task))
    })
}

/// How many times in a row `Stop` hooks have sent it back. Only the transcript tells of a tool
/// call, and of other people's hooks, but it may lag behind our own count.
pub fn times_sent_back(session: &Session) -> u32 {
    let feedback = RefCell::new(BTreeSet::new());
    let markers = ["\"user\"", "\"tool_use\""];
    let ended_by_tool = transcript::search(session.transcript.as_deref(), &markers, |entry| {
        let words = is_main(entry, "user").then(|| words(entry)).flatten();
        if entry.flag("isMeta") && words.as_ref().is_some_and(|text| text.starts_with("Stop hook"))
        {
            feedback.borrow_mut().insert(entry.any_text(&["uuid", "timestamp"]));
        }
        let prompted = words.is_some() && !entry.flag("isMeta");
        (prompted || calls_tool(entry)).then_some(!prompted)
    });
    match feedback.into_inner().len() as u32 {
        0 if ended_by_tool == Some(true) => 0,
        seen => seen.max(session.turn.sent_back),
    }
}
