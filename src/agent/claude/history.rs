//! What Claude Code's transcript says about the latest turn.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::PathBuf;

use crate::agent::json::Object;
use crate::agent::{Look, transcript};
use crate::core::{Event, Session, Time, text};
use crate::sys::files;

const INTERRUPTED: &str = "[Request interrupted by user";
const PROMPTS_AND_CALLS: [&str; 2] = ["\"user\"", "\"tool_use\""];

/// The start of the text of an entry. A tool's result has none.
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

/// The words of an entry that gives the model something to answer.
fn input(entry: &Object) -> Option<String> {
    let words = is_main(entry, "user").then(|| words(entry).unwrap_or_default())?;
    // Local commands, such as /model, write entries that start no turn.
    let local = words.starts_with('<') || (entry.flag("isMeta") && !words.starts_with("Stop hook"));
    (!local).then_some(words)
}

/// When the model was last given something to answer, and whether that was an interruption.
/// `None` if that was before the latest hook.
pub fn last_input(session: &Session, look: Look) -> Option<(Time, bool)> {
    transcript::search_new(session.identity(), &["\"user\""], &|entry| {
        Some((transcript::time(entry, look.clock), input(entry)?.starts_with(INTERRUPTED)))
    })
}

fn calls_tool(entry: &Object) -> bool {
    // A user's content may be a string, which is no list of blocks.
    is_main(entry, "assistant")
        && entry.object("message").objects("content").any(|block| block.is("type", "tool_use"))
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
    let feedback = RefCell::new(HashSet::new());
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

/// How many times in a row the latest request has been made. No hook tells of a retry.
pub fn attempts(session: &Session) -> usize {
    let requests = RefCell::new(HashSet::new());
    transcript::search_new(session.identity(), &["\"api-request", "\"parentUuid\""], &|entry| {
        // A longer search starts from the end again, so each request is known by its id.
        if entry.is("type", "api-request") && entry.is("querySource", "repl_main_thread") {
            requests.borrow_mut().insert(entry.text("id"));
        }
        (entry.keys().any(|key| key == "parentUuid") || entry.is("type", "api-request-blob"))
            .then_some(())
    });
    requests.into_inner().len()
}

/// Where no hook has named it. The folder's name is made from the project's path in ways that vary.
fn find(session: &Session) -> Option<PathBuf> {
    let (own, projects) =
        (session.identity(), session.identity().registry.as_ref()?.with_file_name("projects"));
    let name = format!("{}.jsonl", own.id.as_ref()?);
    files::names(&projects)
        .iter()
        .map(|project| projects.join(project).join(&name))
        .find(|file| file.is_file())
}

/// The event that hooks would have reported last, and when. `Prompted` is any turn that is not over.
pub fn last_event(session: &Session, look: Look) -> Option<(Event, Time)> {
    transcript::search(find(session).as_deref(), &["\"user\"", "\"assistant\""], &|entry| {
        let reply = is_main(entry, "assistant")
            .then(|| words(entry))
            .flatten()
            .filter(|_| !calls_tool(entry));
        let event = match (reply, input(entry)) {
            (Some(reply), _) if entry.flag("isApiErrorMessage") => {
                Event::Failed(text::line(&reply))
            }
            (Some(reply), _) => Event::stopped(Some(reply), None),
            (_, Some(words)) if words.starts_with(INTERRUPTED) => Event::Interrupted,
            (_, None) if !is_main(entry, "assistant") => return None,
            _ => Event::Prompted(String::new()),
        };
        Some((event, transcript::time(entry, look.clock)))
    })
}

/// Whether it has said, since the turn met its usage limit, that it goes on by itself or no longer will.
pub fn resumes(session: &Session, look: Look) -> Option<bool> {
    transcript::search(session.identity().transcript.as_deref(), &["utomatic"], &|entry| {
        // After its own menu, it is the output of a local command.
        let output = || words(entry).filter(|words| words.starts_with("<local-command-stdout>"));
        let notice = if entry.is("type", "system") { entry.text("content") } else { output() };
        let notice = notice
            .filter(|_| transcript::time(entry, look.clock) >= session.turn().prompted)?
            .to_lowercase();
        notice.contains("continu").then(|| !notice.contains("cancel"))
    })
}
