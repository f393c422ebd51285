//! The state of every coding agent, in the tmux status bar. `docs/architecture.md` has the map.
//!
//! This is the inside of the `claude-state` program, and no stable interface.

pub mod agent;
mod away;
pub mod cmd;
pub mod core;
pub mod hosts;
pub mod mail;
mod ping;
pub mod relay;
pub mod sessions;
pub mod setup;
pub mod sys;
pub mod tmux;
mod ui;
mod watcher;
