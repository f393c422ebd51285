//! Processes on macOS, from `libproc`, `sysctl` and `kqueue`. No question starts a child process.

use std::ffi::{CStr, OsStr, c_int};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};
use std::time::Duration;

use super::procargs::Procargs;
use crate::core::{Life, Process, WallTime};

/// On macOS this one goes on during sleep.
pub const STEADY_CLOCK: rustix::time::ClockId = rustix::time::ClockId::Monotonic;
/// The kinds of list in `<sys/proc_info.h>`.
const PROC_UID_ONLY: u32 = 4;
const PROC_PPID_ONLY: u32 = 6;

pub fn boot_identity() -> String {
    let (mut uuid, mut size) = ([0u8; 64], 64);
    let name = c"kern.bootsessionuuid".as_ptr();
    // SAFETY: `size` is the size of the buffer.
    unsafe { libc::sysctlbyname(name, uuid.as_mut_ptr().cast(), &mut size, null_mut(), 0) };
    String::from_utf8_lossy(&uuid).into()
}

/// Keeps the Mac from sleeping when idle, until the child is killed or this process ends.
pub fn keep_awake() -> Option<Child> {
    let mut caffeinate = Command::new("/usr/bin/caffeinate");
    caffeinate.args(["-i", "-s", "-w", &std::process::id().to_string()]).stdin(Stdio::null());
    caffeinate.spawn().ok()
}

pub fn yield_to_others() {}

/// # Safety
/// `T` is the plain C struct that belongs to `flavor`.
unsafe fn pid_info<T>(pid: u32, flavor: c_int) -> Option<T> {
    // SAFETY: zeroes are valid for a C struct, and the call is given its size.
    unsafe {
        let (mut info, size) = (std::mem::zeroed::<T>(), size_of::<T>() as c_int);
        let written = libc::proc_pidinfo(pid as c_int, flavor, 0, (&raw mut info).cast(), size);
        (written == size).then_some(info)
    }
}

fn bsd_info(pid: u32) -> Option<libc::proc_bsdinfo> {
    // SAFETY: the struct belongs to the flavor.
    unsafe { pid_info(pid, libc::PROC_PIDTBSDINFO) }
}

/// The process, its parent's pid, and whether it runs.
pub fn info(pid: u32) -> Option<(Process, u32, Life)> {
    let found = bsd_info(pid)?;
    let life = match found.pbi_status {
        libc::SSTOP => Life::Suspended,
        libc::SZOMB => Life::Gone,
        _ => Life::Running,
    };
    let start = found.pbi_start_tvsec * 1000 + found.pbi_start_tvusec / 1000;
    Some((Process { pid, start }, found.pbi_ppid, life))
}

pub struct Probe(Process);

impl Probe {
    pub fn new(process: Process) -> Probe {
        Probe(process)
    }

    pub fn life(&self) -> Life {
        let same = info(self.0.pid).filter(|(found, ..)| *found == self.0);
        same.map_or(Life::Gone, |(.., life)| life)
    }
}

pub fn terminal(pid: u32) -> Option<PathBuf> {
    const NO_DEVICE: u32 = u32::MAX;
    let device = Some(bsd_info(pid)?.e_tdev).filter(|device| *device != NO_DEVICE)?;
    // The low 24 bits are the minor number, which numbers the pseudo-terminals.
    Some(format!("/dev/ttys{:03}", device & 0xff_ffff).into())
}

pub fn controlling_terminal(pid: u32) -> Option<u64> {
    Some(bsd_info(pid)?.e_tdev.into())
}

/// macOS has one set of process ids, so it has no such sandboxes and no hooks from them.
pub fn inner_pid(_: u32) -> Option<u32> {
    None
}

pub fn may_be_sandboxed() -> bool {
    false
}

pub fn peer(_: &std::os::unix::net::UnixStream) -> Option<u32> {
    None
}

/// The processor time that it has used.
pub fn processor_time(pid: u32) -> Option<Duration> {
    // SAFETY: the struct belongs to the flavor.
    let task: libc::proc_taskinfo = unsafe { pid_info(pid, libc::PROC_PIDTASKINFO) }?;
    // A tick is a nanosecond on Intel, and 125/3 of one on Apple's processors.
    let (ticks, is_arm) =
        (task.pti_total_user + task.pti_total_system, cfg!(target_arch = "aarch64"));
    Some(Duration::from_nanos(if is_arm { ticks * 125 / 3 } else { ticks }))
}

/// The start of `socket_fdinfo` in `<sys/proc_info.h>`, and more room than its rest takes.
#[repr(C)]
struct SocketInfo {
    file: [u64; 3],
    stat: libc::vinfo_stat,
    handles: [u64; 2],
    kind: c_int,
    protocol: c_int,
    family: c_int,
    options: i16,
    rest: [u8; 1024],
}

/// Whether it has a TCP port open for connections.
pub fn listens(pid: u32) -> bool {
    const PROC_PIDFDSOCKETINFO: c_int = 3;
    let mut open = [libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; 1024];
    let (pid, size) = (pid as c_int, size_of_val(&open) as c_int);
    // SAFETY: the call is given the buffer's size.
    unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, open.as_mut_ptr().cast(), size) };
    open.iter().filter(|it| it.proc_fdtype == libc::PROX_FDTYPE_SOCKET as u32).any(|socket| {
        // SAFETY: zeroes are valid for a C struct, and the call is given its size.
        let info = unsafe {
            let (mut info, size) =
                (std::mem::zeroed::<SocketInfo>(), size_of::<SocketInfo>() as c_int);
            libc::proc_pidfdinfo(
                pid,
                socket.proc_fd,
                PROC_PIDFDSOCKETINFO,
                (&raw mut info).cast(),
                size,
            );
            info
        };
        [libc::AF_INET, libc::AF_INET6].contains(&info.family)
            && c_int::from(info.options) & libc::SO_ACCEPTCONN != 0
    })
}

pub fn group(pid: u32) -> Option<u32> {
    Some(bsd_info(pid)?.pbi_pgid)
}

pub fn foreground(pid: u32) -> Option<u32> {
    Some(bsd_info(pid)?.e_tpgid).filter(|group| *group != 0)
}

/// A process that reuses the pid started after the entry was made.
pub fn was_started_at(process: Process, _: Option<&str>, started: Option<WallTime>) -> bool {
    started.is_none_or(|started| process.start <= started.0)
}

fn procargs(pid: u32) -> Procargs {
    // SAFETY: the call only reads a limit. A smaller buffer would get just the end of the block.
    let mut size = unsafe { libc::sysconf(libc::_SC_ARG_MAX) }.max(0) as usize;
    let mut block = vec![0u8; size];
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    // SAFETY: `size` is within the buffer, and `name` has three parts.
    let failed = unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, block.as_mut_ptr().cast(), &mut size, null_mut(), 0)
    };
    Procargs::parse(&block[..if failed == 0 { size } else { 0 }])
}

pub fn arguments(pid: u32) -> Vec<String> {
    procargs(pid).arguments
}

pub fn environment(pid: u32) -> Vec<String> {
    procargs(pid).environment
}

fn path(bytes: &[u8]) -> Option<PathBuf> {
    let text = CStr::from_bytes_until_nul(bytes).ok().filter(|text| !text.is_empty())?;
    Some(OsStr::from_bytes(text.to_bytes()).into())
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    // SAFETY: the struct belongs to the flavor.
    let found: libc::proc_vnodepathinfo = unsafe { pid_info(pid, libc::PROC_PIDVNODEPATHINFO) }?;
    path(&found.pvi_cdir.vip_path.as_flattened().iter().map(|c| *c as u8).collect::<Vec<_>>())
}

/// Its program, if that has this name and the process is the user's own.
pub fn executable(pid: u32, name: &str) -> Option<PathBuf> {
    bsd_info(pid).filter(|found| found.pbi_uid == rustix::process::geteuid().as_raw())?;
    let mut bytes = [0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the call is given the buffer's size.
    unsafe { libc::proc_pidpath(pid as c_int, bytes.as_mut_ptr().cast(), bytes.len() as u32) };
    path(&bytes).filter(|path| path.ends_with(name) && path.exists())
}

fn list(kind: u32, of: u32) -> Vec<u32> {
    // SAFETY: with no buffer, the call only says how many bytes any list can take.
    let size = unsafe { libc::proc_listpids(kind, of, null_mut(), 0) }.max(0);
    let mut pids = vec![0u32; size as usize / size_of::<u32>()];
    // SAFETY: the call is given the buffer's size.
    unsafe { libc::proc_listpids(kind, of, pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as _) };
    pids.retain(|pid| *pid != 0);
    pids
}

pub fn children(pid: u32) -> Vec<u32> {
    list(PROC_PPID_ONLY, pid)
}

pub fn newest_pid() -> Option<u32> {
    None
}

pub fn pids() -> Vec<u32> {
    list(PROC_UID_ONLY, rustix::process::geteuid().as_raw())
}

/// Becomes readable when the process ends. Children do not inherit a kqueue.
pub fn exit_signal(pid: u32) -> Option<OwnedFd> {
    let exit = libc::kevent {
        ident: pid as usize,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD,
        fflags: libc::NOTE_EXIT,
        data: 0,
        udata: null_mut(),
    };
    // SAFETY: the descriptor is new, and the call reads one event and writes none.
    unsafe {
        let queue = OwnedFd::from_raw_fd(Some(libc::kqueue()).filter(|queue| *queue >= 0)?);
        (libc::kevent(queue.as_raw_fd(), &exit, 1, null_mut(), 0, null()) == 0).then_some(queue)
    }
}
