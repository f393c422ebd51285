//! One folder for each agent. Nothing outside this folder names one.

mod adapter;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod hermes;
pub mod json;
mod opencode;
mod pi;
mod plugin;
mod qwen;
mod screen;
mod tool;
pub mod transcript;

use crate::sys::process::{self, CommandLine};
pub use adapter::{
    Account, Agent, Caller, HookInput, Hosting, Look, Pane, QUIET, STANDS_IN_FOR, Setup, Wait,
};
pub use claude::plugin_hooks;

/// The first is assumed where no agent is named.
pub const ALL: &[&dyn Agent] = &[
    &claude::Claude,
    &codex::Codex,
    &hermes::Hermes,
    &cursor::Cursor,
    &opencode::OpenCode,
    &pi::Pi,
    &gemini::Gemini,
    &copilot::Copilot,
    &qwen::Qwen,
];

pub fn named(name: &str) -> Option<&'static dyn Agent> {
    ALL.iter().copied().find(|agent| agent.about().name.eq_ignore_ascii_case(name))
}

pub fn of(session: &crate::core::Identity) -> &'static dyn Agent {
    named(&session.agent).unwrap_or(ALL[0])
}

/// The agent whose program this process runs.
pub fn running_as(pid: u32) -> Option<&'static dyn Agent> {
    let command = CommandLine::of(pid);
    ALL.iter().copied().find(|agent| agent.is_program(&command))
}

/// Those on this machine, or else the first.
pub fn installed() -> Vec<&'static dyn Agent> {
    let found: Vec<_> = ALL.iter().copied().filter(|agent| agent.is_installed()).collect();
    if found.is_empty() { vec![ALL[0]] } else { found }
}

/// Whether a hook that names no agent was run by one that has hooks of its own to report with.
pub fn is_borrowed(caller: &Caller) -> bool {
    let above = || running_as(caller.ancestor(|it| !process::is_shell(it.pid))?.pid);
    let mark = |agent: &dyn Agent| agent.about().borrows_hooks.and_then(caller.variable);
    // The variable is inherited by whatever that agent starts, so its process has to be the one above.
    ALL.iter().any(|agent| mark(*agent).is_some())
        && above().and_then(mark).is_some()
        && (caller.variable)("CLAUDE_PROJECT_DIR").is_some()
}

/// Programs that are built on pi's screen, such as Kimi Code, send no program status reports inside tmux without it.
pub const ASKS_FOR_REPORTS: [(&str, &str); 1] = [("PI_PROGRAM_STATUS", "1")];
