//! For agents that have no hooks, but load a script, which passes their events on.

use std::path::PathBuf;

use super::json::Object;
use crate::setup::edit::{self, Edit};
use crate::sys::{launcher, process};

/// `script` is the agent's own part, which calls `send` from `plugin.js`.
pub fn edit(path: PathBuf, agent: &str, script: &str) -> Edit {
    let command = launcher::line(&format!("hook --agent {agent}"));
    let start =
        include_str!("plugin.js").replace("COMMAND", &serde_json::json!(command).to_string());
    edit::own_file(path, "a script that passes its events on", start + script, command)
}

/// The agent does not wait for these hooks. One that outlives it would pass for an event that is fed by hand.
pub fn has_outlived_agent(payload: &Object) -> bool {
    let is_sandboxed = || crate::sys::var(super::adapter::STANDS_IN_FOR).is_some();
    payload.get("pid").is_some_and(|pid| process::find(pid).is_none() && !is_sandboxed())
}
