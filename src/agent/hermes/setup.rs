//! Setting up Hermes.

use std::path::PathBuf;

use serde_json::Value;

use crate::setup::edit::{self, Edit};
use crate::setup::hooks::{Finding, hooks, through_sh};
use crate::setup::yaml_hooks;
use crate::sys::{dirs, files};

/// Hermes asks for consent once for each, and again when a command changes.
const EVENTS: &str = "pre_llm_call post_llm_call on_session_end on_session_reset \
    on_session_finalize pre_api_request api_request_error pre_approval_request \
    post_approval_response pre_tool_call:clarify post_tool_call:clarify";

pub fn home() -> PathBuf {
    dirs::from_var("HERMES_HOME", ".hermes")
}

pub fn edit() -> Edit {
    let ours = |text: &str| yaml_hooks::split(text).unwrap_or_default().1;
    let has_all = |ours: Vec<(String, Value)>| {
        hooks(EVENTS, "").iter().all(|hook| ours.iter().any(|(event, _)| event == hook.event))
    };
    Edit {
        path: home().join("config.yaml"),
        what: "the hooks",
        add: edit::text(|text| yaml_hooks::rewrite(text, &hooks(EVENTS, &through_sh("hermes")))),
        remove: edit::text(|text| yaml_hooks::rewrite(text, &[])),
        is_in: Box::new(move |text| has_all(ours(text))),
        command: Box::new(move |text| Some(ours(text).first()?.1["command"].as_str()?.into())),
    }
}

pub fn check_consent() -> Finding {
    let text = files::read_text(&edit().path).ok().flatten().unwrap_or_default();
    let (settings, ours) = yaml_hooks::split(&text).unwrap_or_default();
    let list: Value = files::load(&home().join("shell-hooks-allowlist.json")).unwrap_or_default();
    let allowed = |(event, hook): &(String, Value)| {
        let mut approvals = list["approvals"].as_array().into_iter().flatten();
        approvals.any(|given| given["event"] == **event && given["command"] == hook["command"])
    };
    if settings["hooks_auto_accept"] == true || ours.iter().all(allowed) {
        return Finding::Good("Hermes allows the hooks".into());
    }
    let fix = "start hermes, and answer y for each claude-state hook";
    Finding::bad("Hermes does not allow the hooks yet", fix)
}
