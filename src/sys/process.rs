//! Questions about single processes.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

pub use super::os::{Probe, arguments, children, cwd, executable, exit_signal, foreground, group};
pub use super::os::{
    controlling_terminal, inner_pid, listens, may_be_sandboxed, peer, processor_time,
};
pub use super::os::{keep_awake, newest_pid, pids, terminal, was_started_at, yield_to_others};
use crate::core::{Life, Process};

pub type Variables = BTreeMap<String, String>;

/// `None` if it has ended.
fn info(pid: u32) -> Option<(Process, u32, Life)> {
    super::os::info(pid).filter(|(.., life)| *life != Life::Gone)
}

pub fn find(pid: u32) -> Option<Process> {
    info(pid).map(|(process, ..)| process)
}

pub fn life(process: Process) -> Life {
    info(process.pid).filter(|(found, ..)| *found == process).map_or(Life::Gone, |(.., life)| life)
}

pub fn is_gone(process: Process) -> bool {
    life(process) == Life::Gone
}

/// Those that were set and not empty when the process started.
pub fn variables(pid: u32) -> Variables {
    let pairs = super::os::environment(pid);
    let pairs = pairs.iter().filter_map(|pair| pair.split_once('='));
    let set = pairs.filter(|(_, value)| !value.is_empty());
    set.map(|(name, value)| (name.into(), value.into())).collect()
}

pub fn variable(pid: u32, name: &str) -> Option<String> {
    variables(pid).remove(name)
}

/// The process `pid`, then its parent, and so on.
pub fn lineage(pid: u32) -> impl Iterator<Item = Process> {
    let line = std::iter::successors(info(pid), |(_, parent, _)| info(*parent));
    line.map(|(process, ..)| process).take(64)
}

/// The first process on its terminal, such as a login's shell.
pub fn session_leader(pid: u32) -> Option<Process> {
    let leader =
        rustix::process::getsid(Some(rustix::process::Pid::from_raw(pid.try_into().ok()?)?))
            .ok()?;
    find(leader.as_raw_nonzero().get().cast_unsigned())
}

/// The process `pid` and what is below it, nearest first.
pub fn family(pid: u32) -> impl Iterator<Item = u32> {
    let mut queue = VecDeque::from([pid]);
    std::iter::from_fn(move || queue.pop_front().inspect(|next| queue.extend(children(*next))))
        .take(256)
}

/// The number of a set of process ids, from a text that ends in Linux's name for it, `pid:[NUMBER]`.
pub fn namespace_in(name: &str) -> Option<u64> {
    let number = name.rsplit_once("pid:[")?.1.strip_suffix(']')?.parse().ok();
    // The kernel gives out no smaller ones.
    number.filter(|number| *number > 1 << 31)
}

pub fn namespace(pid: u32) -> Option<u64> {
    namespace_in(std::fs::read_link(format!("/proc/{pid}/ns/pid")).ok()?.to_str()?)
}

pub fn is_shell(pid: u32) -> bool {
    let name =
        arguments(pid).first().and_then(|word| Some(word.rsplit(['/', '-']).next()?.to_owned()));
    name.is_some_and(|name| {
        "sh bash dash zsh fish ksh tcsh csh nu".split(' ').any(|shell| shell == name)
    })
}

/// A process's arguments, read once for several questions.
pub struct CommandLine(pub Vec<String>);

impl CommandLine {
    pub fn of(pid: u32) -> CommandLine {
        CommandLine(arguments(pid))
    }

    /// Whether it is the program `name`, or a script of that name under an interpreter.
    pub fn runs(&self, name: &str) -> bool {
        let words = self.0.iter().filter(|word| !word.starts_with('-'));
        let mut stems = words.filter_map(|word| Path::new(word).file_stem()?.to_str());
        let interprets = |program: &str| {
            ["node", "bun", "python", "Python"].iter().any(|known| program.starts_with(known))
        };
        stems.next().is_some_and(|program| {
            program == name || (interprets(program) && stems.next() == Some(name))
        })
    }
}

pub fn runs(pid: u32, name: &str) -> bool {
    CommandLine::of(pid).runs(name)
}
