//! Signals, taken one at a time by a thread that waits for them.

use std::ffi::c_int;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;

use rustix::process::{Resource, Rlimit, setrlimit};

#[derive(Clone, Copy)]
pub struct Signals(libc::sigset_t);

impl Signals {
    pub fn new(numbers: impl IntoIterator<Item = c_int>) -> Signals {
        // SAFETY: the set is made valid before it is added to.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            numbers.into_iter().for_each(|number| _ = libc::sigaddset(&mut set, number));
            Signals(set)
        }
    }

    /// In this thread, and in those that it starts.
    pub fn block(self, blocked: bool) -> Signals {
        let how = if blocked { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK };
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(how, &self.0, null_mut()) };
        self
    }

    /// A child would otherwise inherit the block.
    pub fn unblock_in(self, command: &mut Command) -> &mut Command {
        // SAFETY: changing the mask is allowed between fork and exec.
        unsafe {
            command.pre_exec(move || {
                self.block(false);
                Ok(())
            })
        }
    }

    /// They have to be blocked.
    pub fn wait(self) -> c_int {
        let mut number = 0;
        // SAFETY: the set is valid.
        unsafe { libc::sigwait(&self.0, &mut number) };
        number
    }
}

/// As `kill` has it: a negative `pid` is a process group, and 0 is our own.
pub fn send(pid: i32, number: c_int) {
    // SAFETY: the call takes only numbers.
    unsafe { libc::kill(pid, number) };
}

/// Whether the child has stopped or ended since this was last asked.
pub fn change_of(child: i32) -> Option<ExitStatus> {
    let mut status = 0;
    // SAFETY: `status` is valid for the call.
    let changed = unsafe { libc::waitpid(child, &mut status, libc::WNOHANG | libc::WUNTRACED) };
    (changed == child).then(|| ExitStatus::from_raw(status))
}

/// Ends this process as the child ended, so that a shell sees the same code or signal.
pub fn exit_as(status: ExitStatus) -> ! {
    if let Some(number) = status.signal() {
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        // SAFETY: no handler of ours depends on the signal.
        unsafe { libc::signal(number, libc::SIG_DFL) };
        Signals::new([number]).block(false);
        send(std::process::id().cast_signed(), number);
    }
    std::process::exit(status.code().or(status.signal().map(|number| 128 + number)).unwrap_or(1))
}
