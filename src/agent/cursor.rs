//! Cursor, by its documentation. It also runs Claude Code's hooks, under either set of names.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::json::Object;
use super::{Adapter, Origin, common_report};
use crate::core::{Answer, Event, Report};
use crate::sys::process;

pub struct Cursor;

pub fn home() -> PathBuf {
    crate::sys::dirs::home().join(".cursor")
}

/// By the payload alone: a Claude Code started under Cursor inherits Cursor's variables.
pub fn wrote(payload: &Object) -> bool {
    payload.raw("cursor_version").is_some()
}

impl Adapter for Cursor {
    fn report(&self, name: &str, payload: &Object) -> Result<Option<Report>> {
        let event = match name.to_lowercase().as_str() {
            "sessionstart" => Event::Started,
            "sessionend" => Event::Ended,
            "beforesubmitprompt" | "userpromptsubmit" => {
                Event::Prompted(payload.text("prompt").unwrap_or_default())
            }
            "pretooluse" | "posttooluse" => Event::ToolUsed { by: None },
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

    fn origin(&self, _: &Report) -> Origin {
        // The command-line agent and the editor both run from a path with the name in it.
        let is_cursor = |pid| {
            let arguments = process::arguments(pid);
            let mut paths = arguments
                .iter()
                .take_while(|word| *word != "-c")
                .filter(|word| !word.starts_with('-'))
                .take(2);
            paths.any(|path| {
                path.to_lowercase()
                    .split(['/', ' '])
                    .any(|part| ["cursor", "cursor-agent", "cursor.app"].contains(&part))
            })
        };
        Origin { process: super::calling(|process| is_cursor(process.pid)), ..Origin::default() }
    }

    fn can_hold(&self, report: &Report, in_pane: bool) -> Option<bool> {
        (!in_pane && matches!(report.event, Event::Stopped { .. })).then_some(false)
    }

    fn answer(&self, _: &Object, answer: &Answer) -> Option<serde_json::Value> {
        let Answer::Text(reply) = answer else { return None };
        Some(json!({"followup_message": reply}))
    }
}
