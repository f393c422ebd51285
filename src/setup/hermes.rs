//! Setting up Hermes.

use std::path::PathBuf;

use serde_json::Value;

use super::edit::{self, Edit};
use super::{Finding, Setup, hooks, through_sh, yaml_hooks};
use crate::agent::hermes;
use crate::core::Agent;
use crate::sys::files;

/// Hermes asks for consent once for each, and again when a command changes.
const EVENTS: &str = "pre_llm_call post_llm_call on_session_end on_session_reset \
    on_session_finalize pre_api_request api_request_error pre_approval_request \
    post_approval_response pre_tool_call:clarify post_tool_call:clarify";

pub struct Hermes;

fn config() -> PathBuf {
    hermes::home().join("config.yaml")
}

impl Setup for Hermes {
    fn agent(&self) -> Agent {
        Agent::Hermes
    }

    fn traces(&self) -> (PathBuf, &'static str) {
        (hermes::home(), "hermes")
    }

    fn edits(&self, _: bool) -> Vec<Edit> {
        let all = hooks(EVENTS, &through_sh(Agent::Hermes));
        let has_all = |ours: &[(String, Value)]| {
            hooks(EVENTS, "").iter().all(|hook| ours.iter().any(|(event, _)| event == hook.event))
        };
        vec![Edit {
            path: config(),
            what: "the hooks",
            add: edit::text(move |text| yaml_hooks::rewrite(text, &all)),
            remove: edit::text(|text| yaml_hooks::rewrite(text, &[])),
            command: Box::new(|text| {
                Some(yaml_hooks::split(text).ok()?.1.first()?.1["command"].as_str()?.into())
            }),
            is_in: Box::new(move |text| {
                yaml_hooks::split(text).is_ok_and(|(_, ours)| has_all(&ours))
            }),
        }]
    }

    fn advice(&self) -> Option<&'static str> {
        Some("Hermes stays silent until you allow the hooks: start it, and it asks once for each.")
    }

    fn check(&self) -> Vec<Finding> {
        let text = files::read_text(&config()).ok().flatten().unwrap_or_default();
        let (settings, ours) = yaml_hooks::split(&text).unwrap_or_default();
        let list: Value =
            files::load(&hermes::home().join("shell-hooks-allowlist.json")).unwrap_or_default();
        let allowed = |(event, hook): &(String, Value)| {
            let mut approvals = list["approvals"].as_array().into_iter().flatten();
            approvals.any(|approval| {
                approval["event"] == **event && approval["command"] == hook["command"]
            })
        };
        vec![match settings["hooks_auto_accept"] == true || ours.iter().all(allowed) {
            true => Finding::Good("Hermes allows the hooks".into()),
            false => Finding::bad(
                "Hermes does not allow the hooks yet",
                "start hermes, and answer y for each claude-state hook",
            ),
        }]
    }
}
