//! The process between the relay and the command, which leads the session of the command's terminal.
//!
//! The system drops Ctrl-Z for a command that leads its own session, so something has to stand above it.

use std::ffi::{OsString, c_int};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;

use libc::{
    SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTTOU, SIGUSR1, SIGUSR2,
};
use rustix::process::{getpid, setpgid};
use rustix::stdio::stdin;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr, tcsetpgrp};

use crate::sys::signals::{self, Signals};
use crate::sys::tty;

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

/// If the relay was killed, our terminal has hung up and the user's is still raw.
fn restore_for_relay(outer: &Path, modes: &Termios) -> Option<()> {
    let outer = tty::open(outer).filter(|_| tcgetattr(stdin()).is_err())?;
    // A shell may have taken it back already.
    tcgetattr(&outer).ok().filter(|now| !now.local_modes.contains(LocalModes::ISIG))?;
    tcsetattr(outer, OptionalActions::Now, modes).ok()
}

/// `outer` is the user's terminal. Ours starts with the same modes.
pub fn lead(words: &[OsString], outer: &Path) -> ! {
    let modes = tcgetattr(stdin());
    let taken = Signals::new(PASSED_ON.into_iter().chain([SIGCHLD, SIGTTOU])).block(true);
    let mut command = command(words);
    // SAFETY: both calls are allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            setpgid(None, None)?;
            Ok(tcsetpgrp(stdin(), getpid())?)
        })
    };
    let child = taken.unblock_in(&mut command).spawn().map(|child| child.id().cast_signed());
    let child = child.unwrap_or_else(|error| cannot_run(words, error));
    loop {
        let number = taken.wait();
        modes.iter().for_each(|modes| _ = restore_for_relay(outer, modes));
        match (number, signals::change_of(child)) {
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
