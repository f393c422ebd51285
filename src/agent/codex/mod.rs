//! Codex. Its pane's title and its transcript are the witness beside its hooks.

mod setup;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::adapter::*;
use super::json::Object;
use super::screen;
use super::{tool, transcript};
use crate::core::{
    Answer, DialogKind, Event, Identity, Phase, Process, Report, Session, Status, TitleSigns,
    Witness,
};
use crate::setup::edit::Edit;
use crate::setup::hooks::Finding;
use crate::sys::{child, process};
use crate::tmux::Capture;

/// A title holds this many characters of the session id.
const ID_IN_TITLE: usize = 29;
const TITLE: TitleSigns = TitleSigns {
    waits: |title| {
        title.contains("[ ! ] Action Required") || title.contains("[ . ] Action Required")
    },
    works: |title| title.contains(|c| ('\u{2801}'..='\u{28ff}').contains(&c)),
};

pub struct Codex;

/// A server runs the hooks of many sessions, all with the environment of whoever started it.
fn is_server(process: Process) -> bool {
    process::runs(process.pid, "codex")
        && process::arguments(process.pid).iter().any(|word| word == "app-server")
}

/// The Codex that is on screen in the pane whose first process is `shell`.
fn in_front(shell: u32) -> Option<Process> {
    let mut generation = vec![process::foreground(shell)?];
    let mut found = None;
    // The deepest one, since npm's `codex` is a script that starts the real program.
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

impl Agent for Codex {
    fn about(&self) -> &'static About {
        &About {
            name: "codex",
            program: "codex",
            app: "codex",
            home: setup::home,
            hosting: Hosting::InAServer,
            advice: Some("Codex stays silent until you trust the hooks: start it, and it asks."),
            folded_paste: r"\[Pasted Content \d+[^\[\]]*\]",
            title: Some(TITLE),
            ..About::USUAL
        }
    }

    fn prompt(&self, screen: &Capture) -> Option<String> {
        screen::prompt(screen, '›')
    }

    fn report(&self, input: &HookInput) -> Result<Option<Report>> {
        let HookInput { event: name, payload, .. } = *input;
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
            "PreToolUse" | "PostToolUse" => Event::ToolUsed(None),
            "Stop" => Event::stopped(payload.text("last_assistant_message"), None),
            "Interrupt" => Event::Interrupted,
            "PreCompact" => Event::CompactionBegan,
            "PostCompact" => Event::CompactionEnded,
            "SessionEnd" => Event::Ended,
            _ => bail!("ignored the unknown Codex event {name:?}"),
        };
        Ok(Some(common_report(payload, event)))
    }

    fn origin(&self, report: &Report, caller: &Caller) -> Origin {
        let process = caller.ancestor(|process| process::runs(process.pid, "codex"));
        let pane = match (process.is_some_and(is_server), &report.session_id) {
            (false, _) => Pane::Inherited,
            (true, Some(id)) => {
                Pane::Titled { mark: id.chars().take(ID_IN_TITLE).collect(), in_front }
            }
            (true, None) => Pane::Absent,
        };
        Origin { process, registry: None, pane }
    }

    fn observe(&self, session: &mut Session, look: Look) -> Option<Witness> {
        let witness = session.read_title(&TITLE, look.title, look.now);
        if session.phase() == Phase::Turn
            && witness.is_none_or(|witness| witness.status == Status::Idle)
            && let Some(why) = failure(session, look)
        {
            session.apply(Event::Failed(why), look.now);
        }
        witness
    }

    /// npm's `codex` is a script that starts the real program.
    fn launched(&self, process: Process) -> Option<Identity> {
        let is_real = process::executable(process.pid, "codex").is_some();
        (is_real && !is_server(process)).then(Identity::default)
    }

    fn used_tools(&self, session: &Session) -> Option<bool> {
        let path = session.identity().transcript.as_deref();
        transcript::search(path, &["_call\"", "task_started"], &|entry| {
            let kind = entry.object("payload").text("type")?;
            (kind.ends_with("_call") || kind == "task_started").then(|| kind != "task_started")
        })
    }

    fn owns(&self, process: Process) -> bool {
        is_server(process)
    }

    fn wait(&self, event: &Event, _: bool) -> Wait {
        match event {
            Event::Asked(dialog) if dialog.kind == DialogKind::Permission => Wait::HidingTheDialog,
            _ => Wait::No,
        }
    }

    fn output(&self, payload: &Object, answer: Option<&Answer>) -> Option<serde_json::Value> {
        tool::output(payload, answer)
    }

    fn queue_reply(&self, session: &Session, reply: &str) -> Option<Result<()>> {
        // After an interruption Codex holds its queue until the user's next turn.
        let thread = session.identity().id.as_ref().filter(|_| session.phase() != Phase::Idle)?;
        let pid = session.process()?.pid;
        let mut codex = Command::new(process::executable(pid, "codex").unwrap_or("codex".into()));
        codex.args(["queue", "--thread", thread, &format!("--message={reply}")]);
        codex.envs(process::variable(pid, "CODEX_HOME").map(|home| ("CODEX_HOME", home)));
        let queued = child::run(&mut codex, None, child::within(Duration::from_secs(10)));
        Some(queued.map(drop).context("codex queue failed"))
    }

    fn edits(&self, _: &Setup) -> Vec<Edit> {
        setup::edits()
    }

    fn check(&self, _: &Setup) -> Vec<Finding> {
        vec![setup::check_trust()]
    }
}

/// With `--approve-for-me` a model decides, and the payload is the same.
fn nobody_is_asked(payload: &Object) -> bool {
    let path = payload.text("transcript_path").map(PathBuf::from);
    let reviewer = transcript::search(path.as_deref(), &["turn_context"], &|entry| {
        let reviewer = || entry.object("payload").text("approvals_reviewer");
        entry.is("type", "turn_context").then(reviewer)
    });
    reviewer.flatten().is_some_and(|reviewer| reviewer != "user")
}

/// No hook fires when a turn dies of an API error.
fn failure(session: &Session, look: Look) -> Option<String> {
    transcript::search_new(session.identity(), &["task_started", "task_complete"], &|entry| {
        let payload = entry.object("payload");
        let kind = payload.text("type").filter(|kind| kind.starts_with("task_"))?;
        let ended = kind == "task_complete"
            && transcript::time(entry, look.clock) >= session.turn().prompted;
        let info: serde_json::Value =
            payload.object("error").get("codex_error_info").unwrap_or_default();
        let status =
            info.as_object().and_then(|info| info.values().next()?["http_status_code"].as_u64());
        let status = status.and_then(|status| status.try_into().ok());
        let why = plain_error(info.as_str().unwrap_or_default(), status);
        Some((ended && payload.raw("error").is_some()).then_some(why))
    })?
}
