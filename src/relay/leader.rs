//! The process between the relay and the command, which leads the session of the command's terminal.
//!
//! The system drops Ctrl-Z for a command that leads its own session, so something has to stand above it.

use std::ffi::{OsString, c_int};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use libc::{
    SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTTOU, SIGUSR1, SIGUSR2,
};
use rustix::process::{getpid, setpgid};

use crate::sys::signals::{self, Signals};

/// Whoever sends one of these to `run` means the command.
pub const PASSED_ON: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Ends with the code that a shell gives for a command that cannot be run.
pub fn cannot_run(words: &[OsString], error: io::Error) -> ! {
    eprintln!("claude-state: cannot run {}: {error}", words[0].display());
    std::process::exit(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

pub fn lead(words: &[OsString]) -> ! {
    let taken = Signals::new(PASSED_ON.into_iter().chain([SIGCHLD, SIGTTOU])).block(true);
    let mut command = command(words);
    // SAFETY: both calls are allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            setpgid(None, None)?;
            Ok(rustix::termios::tcsetpgrp(rustix::stdio::stdin(), getpid())?)
        })
    };
    let child = taken.unblock_in(&mut command).spawn().map(|child| child.id().cast_signed());
    let child = child.unwrap_or_else(|error| cannot_run(words, error));
    loop {
        match (taken.wait(), signals::change_of(child)) {
            (_, Some(status)) if status.stopped_signal().is_none() => signals::exit_as(status),
            (_, Some(_)) => {
                // The relay sees this stop, and continues us when it is continued itself.
                signals::send(std::process::id().cast_signed(), SIGSTOP);
                signals::send(-child, SIGCONT);
            }
            (SIGCHLD | SIGTTOU, None) => {}
            (number, None) => signals::send(-child, number),
        }
    }
}
