//! Processes on Linux, from `/proc`.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::str::Split;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::files;
use crate::core::{Life, Process, WallTime};

pub const STEADY_CLOCK: rustix::time::ClockId = rustix::time::ClockId::Boottime;

static PID_NAMESPACE: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| fs::read_link("/proc/self/ns/pid").ok());

/// These files have no size, so `fs::read` would ask for it in vain and then read them in tiny pieces.
fn bytes(path: impl AsRef<Path>) -> std::io::Result<Vec<u8>> {
    files::read_start(&File::open(path)?, u64::MAX)
}

fn text(path: impl AsRef<Path>) -> std::io::Result<String> {
    bytes(path).map(String::from_utf8_lossy_owned)
}

/// Differs between any two places in which a pid can mean two processes.
pub fn boot_identity() -> String {
    let [machine, boot] = ["/etc/machine-id", "/proc/sys/kernel/random/boot_id"]
        .map(|file| text(file).unwrap_or_default());
    format!("{machine} {boot} {}", PID_NAMESPACE.as_deref().unwrap_or("".as_ref()).display())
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

/// The device number of its controlling terminal, or 0.
pub fn controlling_terminal(pid: u32) -> Option<u64> {
    stat(pid, |mut fields| fields.nth(4)?.parse().ok())
}

/// The pid that it has for itself, if it is in a sandbox with process ids of its own.
pub fn inner_pid(pid: u32) -> Option<u32> {
    let status = text(format!("/proc/{pid}/status")).ok()?;
    let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:"))?;
    pids.split_whitespace().skip(1).last()?.parse().ok()
}

/// Whether this process may be in such a sandbox. The machine's own namespace has a fixed number.
pub fn may_be_sandboxed() -> bool {
    PID_NAMESPACE.as_ref().is_some_and(|name| name != Path::new("pid:[4026531836]"))
}

/// The process at the other end, if it is this user's and can be seen from here.
pub fn peer(stream: &UnixStream) -> Option<u32> {
    let (mut found, mut size) =
        (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as u32);
    let (socket, into) = (stream.as_raw_fd(), (&raw mut found).cast());
    // SAFETY: `size` is that of `found`. rustix's call cannot give the pid 0 of an unseen process.
    unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, into, &mut size) };
    (found.pid > 0 && found.uid == rustix::process::geteuid().as_raw()).then_some(found.pid as u32)
}

/// The processor time that it and its finished children have used.
pub fn processor_time(pid: u32) -> Option<Duration> {
    let ticks = stat(pid, |fields| {
        fields.skip(11).take(4).map(|it| it.parse::<u64>().ok()).sum::<Option<u64>>()
    })?;
    // The kernel reports these in hundredths of a second.
    Some(Duration::from_millis(ticks * 10))
}

/// Whether it has a TCP port open for connections.
pub fn listens(pid: u32) -> bool {
    let folder = PathBuf::from(format!("/proc/{pid}/fd"));
    let inode = |name: &String| {
        let link = fs::read_link(folder.join(name)).ok()?;
        Some(link.to_str()?.strip_prefix("socket:[")?.trim_end_matches(']').to_owned())
    };
    let own: Vec<_> = files::names(&folder).iter().filter_map(inode).collect();
    let is_listening = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        fields.get(3) == Some(&"0A")
            && own.iter().any(|inode| fields.get(9) == Some(&inode.as_str()))
    };
    let table = |name| text(format!("/proc/{pid}/net/{name}")).unwrap_or_default();
    !own.is_empty() && ["tcp", "tcp6"].into_iter().any(|name| table(name).lines().any(is_listening))
}

/// The process group that has the keyboard of this process's terminal.
pub fn foreground(pid: u32) -> Option<u32> {
    stat(pid, |mut fields| fields.nth(5)?.parse().ok())
}

/// Whether a status file with these start times, the kernel's and the wall clock's, is its own.
pub fn was_started_at(process: Process, proc_start: Option<&str>, _: Option<WallTime>) -> bool {
    proc_start.and_then(|start| start.parse().ok()).is_none_or(|start: u64| start == process.start)
}

fn words(pid: u32, file: &str) -> Vec<String> {
    let bytes = bytes(format!("/proc/{pid}/{file}")).unwrap_or_default();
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
    let text: String = lists.filter_map(|list| text(list).ok()).collect();
    text.split(' ').filter_map(|pid| pid.parse().ok()).collect()
}

/// Pids are given out in order, and start again from the lowest when they run out.
pub fn newest_pid() -> Option<u32> {
    // Opening it costs more than reading it, and the watcher asks for as long as it runs.
    static LOAD: LazyLock<Option<File>> = LazyLock::new(|| File::open("/proc/loadavg").ok());
    let mut bytes = [0; 128];
    let size = LOAD.as_ref()?.read_at(&mut bytes, 0).ok()?;
    let line = str::from_utf8(&bytes[..size]).ok()?;
    line.trim_end().rsplit(' ').next()?.parse().ok().filter(|pid| *pid > 0)
}

pub fn pids() -> Vec<u32> {
    files::names(Path::new("/proc")).iter().filter_map(|name| name.parse().ok()).collect()
}

/// Becomes readable when the process ends.
pub fn exit_signal(pid: u32) -> Option<OwnedFd> {
    pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()
}
