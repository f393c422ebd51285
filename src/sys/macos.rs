//! Processes on macOS, from `sysinfo`.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::child;
use super::process::Info;
use crate::core::{Life, Process, Time};

/// A Mac's name changes with its network, and its home is its own.
pub fn host() -> String {
    "local".into()
}

pub fn yield_to_others() {}

pub fn is_wsl() -> bool {
    false
}

fn ask<T>(
    pid: u32,
    about: ProcessRefreshKind,
    pick: impl FnOnce(&sysinfo::Process) -> Option<T>,
) -> Option<T> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(pid));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, about);
    pick(system.process(pid)?)
}

pub fn info(pid: u32) -> Option<Info> {
    ask(pid, ProcessRefreshKind::nothing(), |found| {
        let life = match found.status() {
            ProcessStatus::Stop => Life::Suspended,
            ProcessStatus::Zombie => Life::Gone,
            _ => Life::Running,
        };
        let parent = found.parent().map_or(0, Pid::as_u32);
        Some(Info { process: Process { pid, start: found.start_time() }, parent, life })
    })
}

pub struct Probe(Process);

impl Probe {
    pub fn new(process: Process) -> Probe {
        Probe(process)
    }

    pub fn life(&self) -> Life {
        super::process::life(self.0)
    }
}

fn printed(program: &str, arguments: &[&str]) -> String {
    let deadline = child::within(Duration::from_millis(300));
    child::run(Command::new(program).args(arguments), None, deadline).unwrap_or_default()
}

pub fn terminal(pid: u32) -> Option<PathBuf> {
    let name = printed("/bin/ps", &["-o", "tty=", "-p", &pid.to_string()]);
    name.starts_with("tty").then(|| PathBuf::from("/dev").join(name.trim()))
}

pub fn group(pid: u32) -> Option<u32> {
    numbers("/bin/ps", &["-o", "pgid=", "-p", &pid.to_string()]).pop()
}

fn numbers(program: &str, arguments: &[&str]) -> Vec<u32> {
    printed(program, arguments).split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

pub fn foreground(pid: u32) -> Option<u32> {
    numbers("/bin/ps", &["-o", "tpgid=", "-p", &pid.to_string()]).pop()
}

/// A process that reuses the pid started after the entry was made.
pub fn was_started_at(process: Process, _: Option<&str>, started: Option<Time>) -> bool {
    started.is_none_or(|started| process.start <= started.0 / 1000)
}

pub fn arguments(pid: u32) -> Vec<String> {
    let about = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    ask(pid, about, |found| {
        Some(found.cmd().iter().map(|word| word.to_string_lossy().into()).collect())
    })
    .unwrap_or_default()
}

pub fn variable(pid: u32, name: &str) -> Option<String> {
    let value = |pair: &std::ffi::OsString| {
        Some(pair.to_str()?.strip_prefix(name)?.strip_prefix('=')?.to_owned())
    };
    let about = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    ask(pid, about, |found| found.environ().iter().find_map(value))
        .filter(|value| !value.is_empty())
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    ask(pid, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |found| {
        Some(found.cwd()?.into())
    })
}

pub fn executable(pid: u32, name: &str) -> Option<PathBuf> {
    let about = ProcessRefreshKind::nothing().with_exe(UpdateKind::Always);
    ask(pid, about, |found| {
        found.exe().filter(|path| path.ends_with(name) && path.exists()).map(PathBuf::from)
    })
}

pub fn children(pid: u32) -> Vec<u32> {
    numbers("/usr/bin/pgrep", &["-P", &pid.to_string()])
}

pub fn pids() -> Vec<u32> {
    numbers("/bin/ps", &["-x", "-o", "pid="])
}

/// Exits are noticed by polling.
pub fn exit_signal(_: u32) -> Option<OwnedFd> {
    None
}
