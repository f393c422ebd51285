//! Cursor, by its documentation. It also runs Claude Code's hooks, under either set of names.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::adapter::*;
use super::json::Object;
use super::screen;
use crate::core::{Answer, Event, Identity, Process, Report};
use crate::setup::edit::Edit;
use crate::setup::hooks::{hooks, through_sh};
use crate::setup::json_hooks::{self, Shape};
use crate::sys::{dirs, process};
use crate::tmux::Capture;

/// One event that Cursor does not know voids the whole file, so these are all documented ones.
const EVENTS: &str = "sessionStart sessionEnd beforeSubmitPrompt afterAgentResponse stop+";

pub struct Cursor;

impl Agent for Cursor {
    fn about(&self) -> &'static About {
        &About {
            name: "cursor",
            program: "cursor-agent",
            app: "cursor",
            home: || dirs::home().join(".cursor"),
            hosting: Hosting::SeveralInAProcess,
            ..About::USUAL
        }
    }

    fn prompt(&self, screen: &Capture) -> Option<String> {
        screen::prompt(screen, '→')
    }

    /// By the payload alone: a Claude Code started under Cursor inherits Cursor's variables.
    fn claims(&self, payload: &Object) -> bool {
        payload.raw("cursor_version").is_some()
    }

    fn report(&self, input: &HookInput) -> Result<Option<Report>> {
        let HookInput { event: name, payload, .. } = *input;
        let event = match name.to_lowercase().as_str() {
            "sessionstart" => Event::Started,
            "sessionend" => Event::Ended,
            "beforesubmitprompt" | "userpromptsubmit" => {
                Event::Prompted(payload.text("prompt").unwrap_or_default())
            }
            "pretooluse" | "posttooluse" => Event::ToolUsed(None),
            "afteragentresponse" => Event::Said(payload.text("text").unwrap_or_default()),
            "stop" if payload.is("status", "aborted") => Event::Interrupted,
            "stop" if payload.is("status", "error") => {
                Event::Failed("the turn ended in an error".into())
            }
            "stop" => Event::stopped(None, None),
            // That includes `preCompact`, after which nothing says that it is over.
            _ => return Ok(None),
        };
        let roots: Vec<PathBuf> = payload.get("workspace_roots").unwrap_or_default();
        let report = common_report(payload, event);
        Ok(Some(Report {
            session_id: payload.text("conversation_id").or(report.session_id),
            cwd: roots.into_iter().next().or(report.cwd),
            ..report
        }))
    }

    fn origin(&self, _: &Report, caller: &Caller) -> Origin {
        // The command-line agent and the editor each run from a path with its name in it.
        let has_name = |found: Process, names: &[&str]| {
            let words = process::arguments(found.pid).into_iter().take_while(|word| word != "-c");
            let mut paths = words.filter(|word| !word.starts_with('-')).take(2);
            paths
                .any(|path| path.to_lowercase().split(['/', ' ']).any(|part| names.contains(&part)))
        };
        let process =
            caller.ancestor(|found| has_name(found, &["cursor", "cursor-agent", "cursor.app"]));
        // The editor has windows of its own, even if it was started from a pane.
        let is_editor = process.is_some_and(|found| !has_name(found, &["cursor-agent"]));
        Origin {
            process,
            registry: None,
            pane: if is_editor { Pane::Absent } else { Pane::Inherited },
        }
    }

    /// Its screen has never been recorded, so nothing is read from it.
    fn launched(&self, _: Process) -> Option<Identity> {
        None
    }

    fn wait(&self, event: &Event, in_pane: bool) -> Wait {
        if !in_pane && matches!(event, Event::Stopped { .. }) { Wait::Yes } else { Wait::No }
    }

    fn output(&self, _: &Object, answer: Option<&Answer>) -> Option<serde_json::Value> {
        let Some(Answer::Text(reply)) = answer else { return Some(json!({})) };
        Some(json!({"followup_message": reply}))
    }

    fn edits(&self, _: &Setup) -> Vec<Edit> {
        // Cursor demands JSON even where the program is missing.
        let all = hooks(EVENTS, &through_sh("cursor").replace("|| exit 0", "|| exec echo {}"));
        vec![json_hooks::edit((self.about().home)().join("hooks.json"), Shape::Flat, all, EVENTS)]
    }
}
