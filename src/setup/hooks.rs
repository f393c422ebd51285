//! The entries that we add to an agent's list of hooks, and what `doctor` finds.

use crate::sys::launcher;

/// Seconds. Longer than a hook waits for the phone.
const WAITING_TIMEOUT: u32 = 86_400;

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
pub fn hooks(events: &'static str, command: &str) -> Vec<Hook> {
    let hook = |word: &'static str| {
        let (event, matcher) =
            word.split_once(':').map_or((word, None), |(event, tool)| (event, Some(tool)));
        let timeout = event.ends_with('+').then_some(WAITING_TIMEOUT);
        Hook { event: event.trim_end_matches('+'), matcher, command: command.into(), timeout }
    };
    events.split_whitespace().map(hook).collect()
}

/// For an agent that runs its hooks with no shell, or with the user's own, which may be fish.
pub fn through_sh(agent: &str) -> String {
    // Some put the value of a plain `$PATH` into the text, where a quote in it would break the line.
    let line = launcher::line(&format!("hook --agent {agent}"));
    let line = line.replace("$PATH", "${PATH-}").replace("$HOME/", "${HOME-}/");
    format!("sh -c {}", crate::tmux::quote(&line))
}
