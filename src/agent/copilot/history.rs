//! What Copilot's transcript says about the latest turn.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::agent::adapter::plain_error;
use crate::agent::{Look, tool, transcript};
use crate::core::{DialogKind, Event, Phase, Session};
use crate::sys::child;

/// It writes its transcript a moment after it has run a hook.
pub const LAG: Duration = Duration::from_millis(500);

/// For a hook that Copilot does not wait for.
pub fn soon<T>(look: impl Fn() -> Option<T>) -> Option<T> {
    let deadline = child::within(LAG);
    loop {
        match look() {
            None if Instant::now() < deadline => std::thread::sleep(LAG / 25),
            found => return found,
        }
    }
}

/// The message that ended the latest turn, once it is there.
pub fn reply(session: &Session, look: Look) -> Option<String> {
    transcript::search(
        session.identity().transcript.as_deref(),
        &["\"assistant.message\""],
        &|entry| {
            let message = entry.object("data");
            let is_own = entry.raw("agentId").or(message.raw("parentToolCallId")).is_none();
            let is_last = message.objects("toolRequests").next().is_none()
                && transcript::time(entry, look.clock) >= session.turn().prompted;
            Some(message.text("content").filter(|_| is_own && is_last))
        },
    )?
}

/// Of the tool that was started last, if that is the one that asks.
pub fn question(path: Option<&Path>) -> Option<String> {
    transcript::search(path, &["\"tool.execution_"], &|entry| {
        let call = entry.object("data");
        Some(call.object("arguments").any_text(&["message", "question"]).filter(|_| {
            call.is("toolName", "ask_user") && entry.is("type", "tool.execution_start")
        }))
    })?
}

/// All of the request that waits for permission, with its call's id. `None` unless exactly one does.
pub fn open_request(path: Option<&Path>) -> Option<String> {
    let mut open = open_requests(path);
    open.pop_first().filter(|_| open.is_empty())?
}

/// `None` stands for those that are too long to show.
fn open_requests(path: Option<&Path>) -> BTreeSet<Option<String>> {
    let (closed, open) = (RefCell::new(BTreeSet::new()), RefCell::new(BTreeSet::new()));
    transcript::search(path, &["\"permission.", "\"assistant.turn_start\""], &|entry| {
        let (data, id) = (entry.object("data"), entry.object("data").text("requestId"));
        if entry.is("type", "permission.completed") {
            closed.borrow_mut().insert(id);
        } else if entry.is("type", "permission.requested") && !closed.borrow().contains(&id) {
            let (request, raw) = (data.object("permissionRequest"), data.raw("permissionRequest")?);
            open.borrow_mut().insert(tool::request("Copilot asks", &request, raw));
        }
        entry.is("type", "assistant.turn_start").then_some(())
    });
    open.into_inner()
}

/// What has happened since the latest hook, and fired none.
pub fn unreported(session: &Session, look: Look) -> Option<Event> {
    let kinds = [
        "\"abort\"",
        "\"session.error\"",
        "\"permission.",
        "\"human_response.recorded\"",
        "\"assistant.message\"",
    ];
    let asked = session.dialogs().last().map(|dialog| (dialog.kind, dialog.at));
    let path = session.identity().transcript.as_deref();
    transcript::search(path, &kinds, &|entry| {
        let (data, at) = (entry.object("data"), transcript::time(entry, look.clock));
        let answered = |kind| {
            asked
                .filter(|(open, since)| *open == kind && at + LAG >= *since)
                .map(|_| Event::Answered(kind))
        };
        match entry.text("type")?.as_str() {
            _ if at < session.turn().prompted => Some(None),
            // A subagent's failure is not the turn's.
            "abort" | "session.error" if entry.raw("agentId").is_some() => None,
            "abort" => Some(Some(Event::Interrupted)),
            "session.error" => Some(Some(Event::Failed(plain_error("", data.get("statusCode"))))),
            "permission.completed" if data.object("result").is("kind", "cancelled") => None,
            "permission.completed" => {
                Some(answered(DialogKind::Permission).filter(|_| open_requests(path).is_empty()))
            }
            "human_response.recorded" => Some(answered(DialogKind::Question)),
            "assistant.message"
                if session.phase() == Phase::Turn
                    && session.turn().retry.is_some()
                    && Some(at) > session.heard() =>
            {
                Some(Some(Event::Busy))
            }
            _ => Some(None),
        }
    })?
}
