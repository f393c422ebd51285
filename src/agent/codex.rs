//! Codex. Its pane title and its transcript are the second witness.

use anyhow::{Result, bail};

use super::json::Object;
use super::{Adapter, Origin, Seat, Title, common_report, plain_error, tool, transcript};
use crate::core::{
    Answer, DialogKind, Event, Phase, Process, Report, Session, Status, Time, Witness,
};
use crate::sys::process;

/// A title holds this many characters of the session id.
const ID_IN_TITLE: usize = 29;

pub struct Codex;

pub fn home() -> std::path::PathBuf {
    crate::sys::dirs::from_var("CODEX_HOME", ".codex")
}

/// A server runs the hooks of many sessions, all with the environment of whoever started it.
pub fn is_server(process: Process) -> bool {
    process::runs(process.pid, "codex")
        && process::arguments(process.pid).iter().any(|word| word == "app-server")
}

/// The Codex that is on screen in the pane whose first process is `shell`.
pub fn in_front(shell: u32) -> Option<Process> {
    let mut generation = vec![process::foreground(shell)?];
    let mut found = None;
    // The deepest: under npm a launcher stands between.
    for _ in 0..3 {
        let is_client = |found: &Process| process::runs(found.pid, "codex") && !is_server(*found);
        found = generation.iter().filter_map(|pid| process::find(*pid)).find(is_client).or(found);
        if found.is_some_and(|found| process::executable(found.pid, "codex").is_some()) {
            break;
        }
        generation = generation.into_iter().flat_map(process::children).collect();
    }
    found
}

impl Adapter for Codex {
    fn report(&self, name: &str, payload: &Object) -> Result<Option<Report>> {
        let asks = payload.is("tool_name", "request_user_input");
        let event = match name {
            "PermissionRequest" if nobody_is_asked(payload) => return Ok(None),
            "PermissionRequest" => Event::Asked(tool::dialog(payload)),
            // A subagent has the parent's session id, and may go on after the parent's turn.
            _ if payload.raw("agent_id").is_some() => return Ok(None),
            "SessionStart" if payload.is("source", "compact") => return Ok(None),
            "SessionStart" => Event::Started,
            "UserPromptSubmit" => Event::Prompted(payload.text("prompt").unwrap_or_default()),
            "PreToolUse" if asks => Event::Asked(tool::dialog(payload)),
            "PreToolUse" | "PostToolUse" => Event::ToolUsed { by: None },
            "Stop" => Event::stopped(payload.text("last_assistant_message"), None),
            "Interrupt" => Event::Interrupted,
            "PreCompact" => Event::CompactionBegan,
            "PostCompact" => Event::CompactionEnded,
            "SessionEnd" => Event::Ended,
            _ => bail!("ignored the unknown Codex event {name:?}"),
        };
        Ok(Some(common_report(payload, event)))
    }

    fn origin(&self, report: &Report) -> Origin {
        let process = super::calling(|process| process::runs(process.pid, "codex"));
        let seat = match (process.is_some_and(is_server), &report.session_id) {
            (false, _) => Seat::Inherited,
            (true, Some(id)) => Seat::Titled(id.chars().take(ID_IN_TITLE).collect()),
            (true, None) => Seat::Detached,
        };
        Origin { process, registry: None, seat }
    }

    fn observe(&self, session: &mut Session, title: Option<Title>, now: Time) -> Option<Witness> {
        let known = session.witness;
        let fresh = title.filter(|title| known.is_none_or(|known| title.1 >= known.since));
        if let Some(Title(title, _)) = fresh.filter(|title| Some(title.1) > session.heard)
            && let Some(mark) = &session.title_mark
            && !title.contains(mark)
        {
            // After /new or /quit, the server sends `SessionEnd` a minute late.
            let event = if title.is_empty() { Event::Ended } else { Event::Started };
            session.apply(event, now);
            (session.id, session.title_mark, session.transcript) = (None, None, None);
        }
        let witness = match fresh
            .map(|Title(title, read)| Witness { status: status(title), since: read })
        {
            // Only a title that has shown activity proves that Codex keeps it up to date.
            Some(seen) if known.is_none() && seen.status == Status::Idle => None,
            // A turn's spinner began with its prompt, however late it is seen: it closes no dialog.
            Some(seen)
                if seen.status == Status::Busy
                    && session.phase == Phase::Turn
                    && known.is_none_or(|known| known.status == Status::Idle) =>
            {
                let began = known.map_or(Time(0), |known| known.since).max(session.turn.prompted);
                Some(Witness { since: began, ..seen })
            }
            Some(seen) if known.is_none_or(|known| known.status != seen.status) => Some(seen),
            _ => known,
        };
        if session.phase == Phase::Turn
            && witness.is_none_or(|witness| witness.status == Status::Idle)
            && let Some(why) = failure(session)
        {
            session.apply(Event::Failed(why), now);
        }
        witness
    }

    fn used_tools(&self, session: &Session) -> Option<bool> {
        transcript::search(session.transcript.as_deref(), &["_call\"", "task_started"], |entry| {
            let kind = entry.object("payload").text("type")?;
            (kind.ends_with("_call") || kind == "task_started").then(|| kind != "task_started")
        })
    }

    fn can_hold(&self, report: &Report, _: bool) -> Option<bool> {
        matches!(&report.event, Event::Asked(dialog) if dialog.kind == DialogKind::Permission)
            .then_some(true)
    }

    fn answer(&self, payload: &Object, answer: &Answer) -> Option<serde_json::Value> {
        tool::answer(payload, answer)
    }
}

fn status(title: &str) -> Status {
    let is_spinner = |c| ('\u{2801}'..='\u{28ff}').contains(&c);
    if ["[ ! ] Action Required", "[ . ] Action Required"].iter().any(|sign| title.contains(sign)) {
        Status::Waiting
    } else if title.contains(is_spinner) {
        Status::Busy
    } else {
        Status::Idle
    }
}

/// With `--approve-for-me` a model decides, and the payload is the same.
fn nobody_is_asked(payload: &Object) -> bool {
    let path = payload.text("transcript_path");
    let reviewer =
        transcript::search(path.as_deref().map(AsRef::as_ref), &["turn_context"], |entry| {
            entry
                .is("type", "turn_context")
                .then(|| entry.object("payload").text("approvals_reviewer"))
        });
    reviewer.flatten().is_some_and(|reviewer| reviewer != "user")
}

/// No hook fires when a turn dies of an API error.
fn failure(session: &Session) -> Option<String> {
    transcript::search_new(session, &["task_started", "task_complete"], |entry| {
        let payload = entry.object("payload");
        let kind = payload.text("type").filter(|kind| kind.starts_with("task_"))?;
        let failed = kind == "task_complete" && transcript::time(entry) >= session.turn.prompted;
        Some(payload.raw("error").filter(|_| failed).map(|_| {
            let info: serde_json::Value =
                payload.object("error").get("codex_error_info").unwrap_or_default();
            let status = info
                .as_object()
                .and_then(|info| info.values().next()?["http_status_code"].as_u64());
            plain_error(
                info.as_str().unwrap_or_default(),
                status.and_then(|status| status.try_into().ok()),
            )
        }))
    })?
}
