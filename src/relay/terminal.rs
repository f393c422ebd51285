//! Runs a command on a terminal of its own, and passes bytes, size and signals between that and ours.

use std::ffi::OsString;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGWINCH};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios, isatty};

use super::leader::{self, PASSED_ON};
use super::listener::Listener;
use super::reporter::Reporter;
use crate::agent;
use crate::core::program_status::Entry;
use crate::sys::signals::{self, Signals};
use crate::sys::{self, child};

const ANSWER: &[u8] = b"\x1b]7501;?\x1b\\";

struct Relay {
    /// Our end of the command's terminal.
    inner: Arc<OwnedFd>,
    leader: i32,
    /// Of our own terminal, to be put back.
    modes: Termios,
    /// The numbers of the signals that the relay itself acts on.
    signals: PipeReader,
    /// Until when an answer from our own terminal would be a second one.
    answered: Arc<Mutex<Instant>>,
    listener: Listener,
    shown: Option<Entry>,
}

/// With no terminal, or after any failure to set one up, this process simply becomes the command.
pub fn run(words: &[OsString]) -> ! {
    let taken = Signals::new(PASSED_ON.into_iter().chain([SIGCHLD, SIGCONT, SIGWINCH]));
    let has_terminal =
        isatty(stdout()) && termios::tcgetpgrp(stdin()) == Ok(rustix::process::getpgrp());
    let Some(mut relay) =
        has_terminal.then(|| Relay::start(words, taken.block(true)).ok()).flatten()
    else {
        taken.block(false);
        leader::cannot_run(words, leader::command(words).exec())
    };
    let reporter = Reporter::start(words);
    let status = relay.pass_output(&reporter);
    relay.listener.reports.note_prompt();
    relay.report(&reporter);
    drop(relay);
    reporter.finish();
    signals::exit_as(status)
}

impl Relay {
    fn start(words: &[OsString], taken: Signals) -> io::Result<Relay> {
        let (inner, modes) =
            (pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?, termios::tcgetattr(stdin())?);
        rustix::io::fcntl_setfd(&inner, FdFlags::CLOEXEC)?;
        pty::grantpt(&inner).and_then(|()| pty::unlockpt(&inner))?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = rustix::fs::open(pty::ptsname(&inner, Vec::new())?, flags, Mode::empty())?;
        termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
        termios::tcsetwinsize(&theirs, termios::tcgetwinsize(stdout())?)?;
        rustix::fs::fcntl_setfl(&inner, OFlags::NONBLOCK)?;
        let ((signals, mut to_relay), mut command) =
            (io::pipe()?, Command::new(std::env::current_exe()?));
        let outer = termios::ttyname(stdin(), Vec::new())?;
        command.args(["run", "--lead", &outer.to_string_lossy(), "--"]).args(words);
        command.envs(
            agent::ASKS_FOR_REPORTS
                .into_iter()
                .filter(|(name, _)| std::env::var_os(name).is_none()),
        );
        command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?);
        if isatty(stderr()) {
            command.stderr(theirs);
        }
        // SAFETY: both calls are allowed between fork and exec.
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::setsid()
                    .and_then(|_| rustix::process::ioctl_tiocsctty(stdin()))?)
            })
        };
        let leader = taken.unblock_in(&mut command).spawn()?.id().cast_signed();
        let (inner, answered) = (Arc::new(inner), Arc::new(Mutex::new(Instant::now())));
        let relay = Relay {
            inner: inner.clone(),
            leader,
            modes,
            signals,
            answered: answered.clone(),
            listener: Listener::default(),
            shown: None,
        };
        relay.take_terminal();
        sys::spawn(move || pass_input(&inner, &answered));
        sys::spawn(move || {
            loop {
                match taken.wait() {
                    number if PASSED_ON.contains(&number) => signals::send(leader, number),
                    number => _ = to_relay.write(&[number as u8]),
                }
            }
        });
        Ok(relay)
    }

    fn take_terminal(&self) {
        let mut raw = self.modes.clone();
        raw.make_raw();
        let _ = termios::tcsetattr(stdin(), OptionalActions::Drain, &raw);
        self.pass_size();
    }

    fn give_terminal_back(&self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Drain, &self.modes);
    }

    fn pass_size(&self) {
        let _ = termios::tcgetwinsize(stdout())
            .and_then(|size| termios::tcsetwinsize(&self.inner, size));
    }

    /// Until the command ends.
    fn pass_output(&mut self, reporter: &Reporter) -> ExitStatus {
        let (mut buffer, mut is_open) = (vec![0; 64 * 1024], true);
        loop {
            let due = self.listener.settle(Instant::now());
            self.report(reporter);
            let mut sources = [
                PollFd::new(&self.signals, PollFlags::IN),
                PollFd::new(&self.inner, PollFlags::IN),
            ];
            let watched = &mut sources[..=usize::from(is_open)];
            child::readable(
                watched,
                due.unwrap_or_else(|| child::within(Duration::from_secs(86_400))),
            );
            let ([has_signal, has_output], mut number) =
                (sources.map(|it| !it.revents().is_empty()), [0]);
            if has_output {
                is_open = matches!(
                    self.pass_chunk(&mut buffer),
                    Ok(1..) | Err(Errno::AGAIN | Errno::INTR)
                );
            }
            match has_signal.then(|| self.signals.read(&mut number)).map(|_| number[0].into()) {
                Some(SIGWINCH) => self.pass_size(),
                Some(SIGCONT) => self.take_terminal(),
                Some(_) => {
                    let Some(status) = signals::change_of(self.leader) else { continue };
                    // A process that the command left behind may go on printing for ever.
                    (0..256).find(|_| !matches!(self.pass_chunk(&mut buffer), Ok(1..)));
                    if status.stopped_signal().is_none() {
                        return status;
                    }
                    self.suspend();
                }
                None => {}
            }
        }
    }

    fn pass_chunk(&mut self, buffer: &mut [u8]) -> rustix::io::Result<usize> {
        let size = rustix::io::read(&self.inner, &mut *buffer)?;
        let read = AssertUnwindSafe(|| self.listener.read(&buffer[..size], Instant::now()));
        // Before the question goes on: a program gives up if its next question is answered first.
        if catch_unwind(read).unwrap_or(false) {
            *self.answered.lock() = child::within(Duration::from_secs(2));
            let _ = rustix::io::write(&self.inner, ANSWER);
        }
        write_all(stdout(), &buffer[..size]);
        Ok(size)
    }

    fn report(&mut self, reporter: &Reporter) {
        let shown = self.listener.reports.shown();
        if shown != self.shown {
            self.shown = shown.clone();
            reporter.show(shown, false);
        }
    }

    /// Stops as Ctrl-Z would have stopped the command's whole job, until the shell continues it.
    fn suspend(&self) {
        self.give_terminal_back();
        signals::send(0, libc::SIGTSTP);
        self.take_terminal();
        signals::send(self.leader, SIGCONT);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.give_terminal_back();
    }
}

fn pass_input(inner: &OwnedFd, answered: &Mutex<Instant>) {
    let mut buffer = [0; 4096];
    loop {
        match rustix::io::read(stdin(), &mut buffer) {
            Ok(size @ 1..) if Instant::now() < *answered.lock() => {
                write_all(inner.as_fd(), &without_answer(&buffer[..size]))
            }
            Ok(size @ 1..) => write_all(inner.as_fd(), &buffer[..size]),
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)], None)
            }
            _ => return,
        }
    }
}

/// Our own terminal may understand reports too, and the program would take its answer for keys.
fn without_answer(input: &[u8]) -> Vec<u8> {
    let Some(start) = memchr::memmem::find(input, &ANSWER[..8]) else { return input.into() };
    let length = memchr::memchr2(0x07, b'\\', &input[start..]).map_or(0, |last| last + 1);
    [&input[..start], &input[start + length..]].concat()
}

/// The descriptor may not block: an earlier program can have left our terminal so.
fn write_all(to: BorrowedFd, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match rustix::io::write(to, bytes) {
            Ok(size) => bytes = &bytes[size..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(&to, PollFlags::OUT)], None)
            }
            Err(_) => return,
        }
    }
}
