//! What `install` changes, `uninstall` takes back and `doctor` checks.

mod claude;
mod claude_policy;
mod codex;
mod cursor;
pub mod edit;
mod hermes;
mod json_hooks;
mod json_text;
pub mod pings;
pub mod tmux_conf;
mod yaml_hooks;

use std::path::PathBuf;

use anyhow::Result;

use crate::core::Agent;
use crate::sys::launcher;
use edit::Edit;

pub use claude::plugin_hooks;

/// Seconds. Longer than a hook waits for the phone.
const WAITING_TIMEOUT: u32 = 86_400;

pub trait Setup {
    fn agent(&self) -> Agent;

    /// Its own folder, and its program's name.
    fn traces(&self) -> (PathBuf, &'static str);

    /// `hooks_only` asks for the events that stand in for a second witness.
    fn edits(&self, hooks_only: bool) -> Vec<Edit>;

    /// Fails, with what to do, if the hooks would do harm in the version that is installed.
    fn check_version(&self) -> Result<()> {
        Ok(())
    }

    /// What the user still has to do.
    fn advice(&self) -> Option<&'static str> {
        None
    }

    /// Checks beyond whether the edits are in place.
    fn check(&self) -> Vec<Finding> {
        Vec::new()
    }

    fn is_present(&self) -> bool {
        let (folder, program) = self.traces();
        folder.is_dir() || launcher::on_path(program).is_some()
    }
}

pub const AGENTS: [&dyn Setup; 4] =
    [&claude::Claude, &codex::Codex, &hermes::Hermes, &cursor::Cursor];

pub enum Finding {
    Good(String),
    Note(String),
    Bad { what: String, fix: String },
}

impl Finding {
    pub fn bad(what: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding::Bad { what: what.into(), fix: fix.into() }
    }
}

/// One entry in an agent's list of hooks.
#[derive(Clone)]
pub struct Hook {
    pub event: &'static str,
    pub matcher: Option<&'static str>,
    pub command: String,
    pub timeout: Option<u32>,
}

/// `events` are separated by spaces. `Event:tool` has a matcher, and `Event+` may wait for the phone.
fn hooks(events: &'static str, command: &str) -> Vec<Hook> {
    let hook = |word: &'static str| {
        let (event, matcher) =
            word.split_once(':').map_or((word, None), |(event, tool)| (event, Some(tool)));
        let timeout = event.ends_with('+').then_some(WAITING_TIMEOUT);
        Hook { event: event.trim_end_matches('+'), matcher, command: command.into(), timeout }
    };
    events.split_whitespace().map(hook).collect()
}

/// For an agent that runs its hooks with no shell, or with the user's own, which may be fish.
fn through_sh(agent: Agent) -> String {
    format!(
        "sh -c '{}'",
        launcher::line(&format!("hook --agent {}", agent.name())).replace('\'', r#"'"'"'"#)
    )
}

fn parse_json(text: &str) -> Result<serde_json::Value> {
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}
