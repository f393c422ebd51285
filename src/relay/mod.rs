//! `run`: passes a command's terminal through, and shows what the programs in it report.

pub mod job;
pub mod leader;
pub mod listener;
mod reporter;
pub mod terminal;
