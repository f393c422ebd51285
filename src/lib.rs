//! The state of every coding agent, in the tmux status bar. `docs/architecture.md` has the map.
//!
//! This is the inside of the `claude-state` program, and no stable interface.

pub mod agent;
mod away;
mod board;
mod changes;
pub mod cmd;
mod config;
pub mod core;
mod draw;
mod modes;
mod navigate;
mod ping;
mod project;
mod seat;
pub mod setup;
mod store;
mod sys;
mod target;
pub mod tmux;
mod track;
mod wake;
mod watcher;
