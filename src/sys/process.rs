//! Questions about single processes.

use std::path::Path;

use super::environment::Variables;
pub use super::os::{Probe, keep_awake, was_started_at, yield_to_others};
pub use super::os::{
    arguments, children, cwd, executable, exit_signal, foreground, group, is_wsl, terminal,
};
use crate::core::{Life, Process};

#[derive(Clone, Copy, Debug)]
pub struct Info {
    pub process: Process,
    pub parent: u32,
    pub life: Life,
}

/// `None` if it has ended.
pub fn info(pid: u32) -> Option<Info> {
    super::os::info(pid).filter(|info| info.life != Life::Gone)
}

pub fn find(pid: u32) -> Option<Process> {
    info(pid).map(|info| info.process)
}

pub fn life(process: Process) -> Life {
    info(process.pid).filter(|info| info.process == process).map_or(Life::Gone, |info| info.life)
}

pub fn is_gone(process: Process) -> bool {
    life(process) == Life::Gone
}

/// Those that were set and not empty when the process started.
pub fn variables(pid: u32) -> Variables {
    let pairs = super::os::environment(pid);
    let pairs = pairs.iter().filter_map(|pair| pair.split_once('='));
    pairs
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

pub fn variable(pid: u32, name: &str) -> Option<String> {
    variables(pid).remove(name)
}

/// The process `pid`, then its parent, and so on.
pub fn lineage(pid: u32) -> impl Iterator<Item = Process> {
    let mut next = pid;
    let step = move || info(next).inspect(|info| next = info.parent).map(|info| info.process);
    std::iter::from_fn(step).take(64)
}

/// Whether it is the program `name`, or a script of that name under an interpreter.
pub fn runs(pid: u32, name: &str) -> bool {
    let stem = |word: &String| {
        Path::new(word).file_stem().and_then(|stem| stem.to_str()).map(String::from)
    };
    let words = arguments(pid);
    let mut stems = words.iter().filter(|word| !word.starts_with('-')).filter_map(stem);
    let interprets = |program: &str| {
        ["node", "bun", "python", "Python"].iter().any(|known| program.starts_with(known))
    };
    stems.next().is_some_and(|program| {
        program == name || (interprets(&program) && stems.next().as_deref() == Some(name))
    })
}

/// Every process. For `install` and `doctor` only: it is slow.
pub fn all() -> Vec<u32> {
    super::os::pids()
}
