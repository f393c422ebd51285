//! Processes on Linux, from `/proc`.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::str::Split;

use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::files;
use crate::core::{Life, Process, WallTime};

pub const STEADY_CLOCK: rustix::time::ClockId = rustix::time::ClockId::Boottime;

/// Differs between any two places in which a pid can mean two processes.
pub fn boot_identity() -> String {
    let [machine, boot] = ["/etc/machine-id", "/proc/sys/kernel/random/boot_id"]
        .map(|file| fs::read_to_string(file).unwrap_or_default());
    format!("{machine} {boot} {}", fs::read_link("/proc/self/ns/pid").unwrap_or_default().display())
}

/// A Linux machine that sleeps when idle is left to its own settings.
pub fn keep_awake() -> Option<std::process::Child> {
    None
}

/// From now on, waking this process never takes the processor from the hook that woke it.
pub fn yield_to_others() {
    // SAFETY: the parameter is valid for the call.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed()) };
}

/// Gives `pick` the fields of `stat` from the third on. The second, the program's name, can hold anything.
fn read_stat<T>(file: &File, pick: impl FnOnce(Split<char>) -> Option<T>) -> Option<T> {
    let mut bytes = [0; 1024];
    let size = file.read_at(&mut bytes, 0).ok()?;
    let name_end = bytes[..size].iter().rposition(|&byte| byte == b')')?;
    pick(str::from_utf8(bytes.get(name_end + 2..size)?).ok()?.split(' '))
}

fn stat<T>(pid: u32, pick: impl FnOnce(Split<char>) -> Option<T>) -> Option<T> {
    read_stat(&File::open(format!("/proc/{pid}/stat")).ok()?, pick)
}

fn life(state: &str) -> Life {
    match state {
        "T" => Life::Suspended,
        "Z" | "X" => Life::Gone,
        _ => Life::Running,
    }
}

/// The process, its parent's pid, and whether it runs.
pub fn info(pid: u32) -> Option<(Process, u32, Life)> {
    stat(pid, |mut fields| {
        let (life, parent) = (life(fields.next()?), fields.next()?.parse().ok()?);
        Some((Process { pid, start: fields.nth(17)?.parse().ok()? }, parent, life))
    })
}

/// For asking about one process again and again: its main thread's `stat`, kept open.
pub struct Probe(Option<File>);

impl Probe {
    pub fn new(process: Process) -> Probe {
        let file = File::open(format!("/proc/{0}/task/{0}/stat", process.pid)).ok();
        Probe(file.filter(|_| info(process.pid).is_some_and(|(found, ..)| found == process)))
    }

    pub fn life(&self) -> Life {
        let read = |file| read_stat(file, |mut fields| fields.next().map(life));
        self.0.as_ref().and_then(read).unwrap_or(Life::Gone)
    }
}

pub fn group(pid: u32) -> Option<u32> {
    stat(pid, |mut fields| fields.nth(2)?.parse().ok())
}

pub fn terminal(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/fd/1")).ok().filter(|path| path.starts_with("/dev/pts"))
}

/// The process group that has the keyboard of this process's terminal.
pub fn foreground(pid: u32) -> Option<u32> {
    stat(pid, |mut fields| fields.nth(5)?.parse().ok())
}

/// Whether a status file that gives these two start times, the kernel's and the wall clock's, is this process's.
pub fn was_started_at(process: Process, proc_start: Option<&str>, _: Option<WallTime>) -> bool {
    proc_start.and_then(|start| start.parse().ok()).is_none_or(|start: u64| start == process.start)
}

fn words(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
}

pub fn arguments(pid: u32) -> Vec<String> {
    words(pid, "cmdline")
}

/// As `NAME=value`, and as they were when the process started.
pub fn environment(pid: u32) -> Vec<String> {
    words(pid, "environ")
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// Its program, if that has this name and the process is the user's own.
/// The path runs it even after an upgrade has deleted it.
pub fn executable(pid: u32, name: &str) -> Option<PathBuf> {
    let link = PathBuf::from(format!("/proc/{pid}/exe"));
    let is_own = link.symlink_metadata().ok()?.uid() == rustix::process::geteuid().as_raw();
    let has_name = fs::read_link(&link).ok()?.file_name()?.to_str()?.starts_with(name);
    (is_own && has_name).then_some(link)
}

pub fn children(pid: u32) -> Vec<u32> {
    let threads = PathBuf::from(format!("/proc/{pid}/task"));
    let lists =
        files::names(&threads).into_iter().map(|thread| threads.join(thread).join("children"));
    let text: String = lists.filter_map(|list| fs::read_to_string(list).ok()).collect();
    text.split(' ').filter_map(|pid| pid.parse().ok()).collect()
}

pub fn pids() -> Vec<u32> {
    files::names(Path::new("/proc")).iter().filter_map(|name| name.parse().ok()).collect()
}

/// Becomes readable when the process ends.
pub fn exit_signal(pid: u32) -> Option<OwnedFd> {
    pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()
}
