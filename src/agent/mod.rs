//! One folder for each agent. Nothing outside this folder names one.

mod adapter;
mod claude;
mod codex;
mod cursor;
mod hermes;
pub mod json;
pub mod screen;
mod tool;
pub mod transcript;

pub use adapter::{Account, Agent, Caller, HookInput, Hosting, Look, Pane, QUIET, Setup, Wait};
pub use claude::plugin_hooks;

/// The first is assumed where no agent is named.
pub const ALL: &[&dyn Agent] = &[&claude::Claude, &codex::Codex, &hermes::Hermes, &cursor::Cursor];

pub fn named(name: &str) -> Option<&'static dyn Agent> {
    ALL.iter().copied().find(|agent| agent.about().name.eq_ignore_ascii_case(name))
}

pub fn of(session: &crate::core::Identity) -> &'static dyn Agent {
    named(&session.agent).unwrap_or(ALL[0])
}

/// Those on this machine, or else the first.
pub fn installed() -> Vec<&'static dyn Agent> {
    let found: Vec<_> = ALL.iter().copied().filter(|agent| agent.is_installed()).collect();
    if found.is_empty() { vec![ALL[0]] } else { found }
}
