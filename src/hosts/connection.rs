//! Starts `claude-state serve` on another machine, and reads its stream within the limits.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::OFlags;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::protocol::{self, FromFar, FromNear, Hello, Id, MOST_LINE_BYTES, SPEAKS};
use super::{HostName, Way};
use crate::core::{Time, secrets, text};
use crate::sys::process::Variables;
use crate::sys::{self, child, launcher, socket};

const GREETS_WITHIN: Duration = Duration::from_secs(20);
const MISSING: &str = "claude-state is missing";
/// A login's `PATH` is longer than that of a command over SSH.
const MORE_FOLDERS: &str = ":/usr/local/bin:/opt/homebrew/bin:$HOME/bin:$HOME/.nix-profile/bin";
/// What may come within `PERIOD`. Each line counts for at least `LINE_COST` bytes.
const MOST_IN_A_PERIOD: usize = 64 << 20;
const LINE_COST: usize = 4 << 10;
const PERIOD: Duration = Duration::from_secs(10);
const COMPLAINT_BYTES: usize = 4096;

/// Why there is no link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{what}")]
pub struct Trouble {
    pub what: String,
    /// Set where trying again will not help.
    pub fix: Option<String>,
}

impl Trouble {
    /// As a sentence about this host.
    pub fn of(&self, host: &HostName) -> String {
        format!("{host} is out of reach: {self}")
    }

    pub fn passing(what: impl Into<String>) -> Trouble {
        Trouble { what: what.into(), fix: None }
    }

    pub fn lasting(what: impl Into<String>, fix: impl Into<String>) -> Trouble {
        Trouble { what: what.into(), fix: Some(fix.into()) }
    }

    pub fn misbehaves(what: &str) -> Trouble {
        Trouble::lasting(format!("it sent {what}"), "check the claude-state there, and update it")
    }
}

pub struct Connection<'a> {
    child: Child,
    output: ChildStdout,
    errors: Option<ChildStderr>,
    /// A byte on it says that the clock may have jumped, as after a sleep.
    bell: Option<BorrowedFd<'a>>,
    /// The command, for the user to try.
    command: String,
    unread: Vec<u8>,
    /// How much of `unread` has been taken.
    taken: usize,
    /// The end of its stderr.
    complaint: Vec<u8>,
    spent: (Time, usize),
    /// Of the program there.
    pub version: String,
}

impl<'a> Connection<'a> {
    /// A write to the returned end fails rather than waits. `variables` replace our own.
    pub fn open(
        name: &HostName,
        way: &Way,
        variables: Variables,
        bell: Option<BorrowedFd<'a>>,
    ) -> Result<(Connection<'a>, ChildStdin, Hello), Trouble> {
        let words = way.to_shell(name);
        let cannot_run = |error: io::Error| {
            Trouble::lasting(
                format!("cannot run {}: {error}", words[0]),
                "install it, or give its whole path",
            )
        };
        let mut child = spawn(&words, variables).map_err(cannot_run)?;
        let (input, output, errors) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (mut input, output) = input.zip(output).ok_or(Trouble::passing("it has no pipes"))?;
        let command =
            shlex::try_join(way.words(name).iter().map(String::as_str)).unwrap_or_default();
        let (unread, taken, complaint, spent, version) = Default::default();
        let mut connection = Connection {
            child,
            output,
            errors,
            bell,
            command,
            unread,
            taken,
            complaint,
            spent,
            version,
        };

        let _ = rustix::fs::fcntl_setfl(&input, OFlags::NONBLOCK);
        let script = format!(
            "PATH=\"$PATH{}{MORE_FOLDERS}\"; echo; claude-state --version 2>/dev/null || {{ echo {MISSING}; exit; }}; exec claude-state serve\n",
            launcher::usual()
        );
        // Where a write fails, the read after it says why.
        let (_, deadline) = (input.write_all(script.as_bytes()), sys::now() + GREETS_WITHIN);
        connection.await_greeting(deadline)?;
        let hello = FromNear::Hello { version: protocol::VERSION, machine: Id::of_this_machine() };
        let _ = input.write_all(&socket::json_line(&hello));
        match connection.next(deadline)?.0 {
            FromFar::Hello(hello) => Ok((connection, input, hello)),
            _ => Err(Trouble::misbehaves("no hello")),
        }
    }

    /// A shell's start-up files may print anything before it.
    fn await_greeting(&mut self, deadline: Time) -> Result<(), Trouble> {
        loop {
            let line = text::line(&String::from_utf8_lossy(self.line(deadline)?));
            if line == MISSING {
                let fix = "install it there in ~/.local/bin or ~/.cargo/bin, and run `claude-state install`";
                return Err(Trouble::lasting("it has no claude-state that runs", fix));
            }
            let Some(rest) = line.strip_prefix("claude-state ") else { continue };
            let (version, streams) = rest.split_once(SPEAKS).unzip();
            self.version = text::clip(version.unwrap_or(rest), 20);
            let Some(streams) = streams else { continue };
            let streams: Vec<u32> = streams.split(' ').filter_map(|it| it.parse().ok()).collect();
            return match streams.iter().min() {
                _ if streams.contains(&protocol::VERSION) => Ok(()),
                Some(&oldest) if oldest > protocol::VERSION => Err(self.mismatch("new", "here")),
                _ => Err(self.mismatch("old", "there")),
            };
        }
    }

    fn mismatch(&self, age: &str, place: &str) -> Trouble {
        let what = format!(
            "its claude-state {} is too {age} for this {}",
            self.version,
            env!("CARGO_PKG_VERSION")
        );
        Trouble::lasting(what, format!("update claude-state {place}"))
    }

    /// With its size in bytes.
    pub fn next(&mut self, deadline: Time) -> Result<(FromFar, usize), Trouble> {
        let line = self.line(deadline)?;
        let told = str::from_utf8(line).ok().and_then(|line| serde_json::from_str(line).ok());
        told.map(|told| (told, line.len()))
            .ok_or_else(|| Trouble::misbehaves("a line that is no part of the stream"))
    }

    fn line(&mut self, deadline: Time) -> Result<&[u8], Trouble> {
        let mut searched = self.taken;
        loop {
            let end = memchr::memchr(b'\n', &self.unread[searched..]).map(|end| searched + end);
            if end.unwrap_or(self.unread.len()) - self.taken > MOST_LINE_BYTES {
                return Err(Trouble::misbehaves("a line of more than 1 MB"));
            }
            if let Some(end) = end {
                self.spend(LINE_COST)?;
                let start = std::mem::replace(&mut self.taken, end + 1);
                return Ok(&self.unread[start..end]);
            }
            self.unread.drain(..std::mem::take(&mut self.taken));
            searched = self.unread.len();
            self.read(deadline)?;
        }
    }

    fn read(&mut self, deadline: Time) -> Result<(), Trouble> {
        let left = deadline.since(sys::now());
        let pipes = [Some(self.output.as_fd()), self.errors.as_ref().map(AsFd::as_fd), self.bell];
        let mut sources: Vec<_> =
            pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        child::readable(&mut sources, child::within(left));
        // What has lain in the pipe during a sleep is no sign of life.
        if sys::now() >= deadline {
            return Err(Trouble::passing("it does not answer"));
        }
        let mut is_ready = sources.iter().map(|source| !source.revents().is_empty());
        let [has_output, has_errors, has_rung] =
            pipes.map(|pipe| pipe.is_some() && is_ready.next() == Some(true));
        let mut bytes = [0; 16 << 10];
        if let Some(bell) = self.bell.filter(|_| has_rung)
            && rustix::io::read(bell, &mut bytes) == Ok(0)
        {
            return Err(Trouble::passing("it was removed"));
        }
        if has_errors {
            self.read_complaint()?;
        }
        if has_output {
            let size = rustix::io::read(&self.output, &mut bytes).unwrap_or(0);
            if size == 0 {
                return Err(self.why_it_ended());
            }
            self.unread.extend(&bytes[..size]);
            self.spend(size)?;
        }
        Ok(())
    }

    fn read_complaint(&mut self) -> Result<(), Trouble> {
        let mut bytes = [0; COMPLAINT_BYTES];
        let size = self.errors.iter().flat_map(|errors| rustix::io::read(errors, &mut bytes)).sum();
        self.errors.take_if(|_| size == 0);
        self.complaint.drain(..self.complaint.len().saturating_sub(COMPLAINT_BYTES));
        self.complaint.extend(&bytes[..size]);
        self.spend(COMPLAINT_BYTES)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Trouble> {
        let (now, (since, spent)) = (sys::now(), self.spent);
        self.spent = if now.since(since) > PERIOD { (now, bytes) } else { (since, spent + bytes) };
        (self.spent.1 <= MOST_IN_A_PERIOD).ok_or_else(|| Trouble::misbehaves("too much at once"))
    }

    fn why_it_ended(&mut self) -> Trouble {
        if let Some(errors) = &self.errors {
            let deadline = child::within(Duration::from_millis(200));
            child::read_until(errors, &mut self.complaint, 4 * COMPLAINT_BYTES, deadline);
        }
        let (said, command) = (String::from_utf8_lossy(&self.complaint), &self.command);
        let last = said
            .lines()
            .map(|line| text::line(&secrets::mask(line)))
            .rfind(|line| !line.is_empty());
        let last = text::clip(&last.unwrap_or("the link has closed".into()), 200);
        match () {
            () if said.contains("unrecognized subcommand") => self.mismatch("old", "there"),
            () if said.contains("HOST IDENTIFICATION HAS CHANGED") => Trouble::lasting(
                "its host key has changed",
                format!("run `{command}`, which says what to check"),
            ),
            () if said.contains("Host key verification failed") => Trouble::lasting(
                "its host key is not known",
                format!("run `{command}` once, and check the key that it shows"),
            ),
            () if said.contains("Permission denied (")
                || said.contains("authentication failures") =>
            {
                let fix = format!(
                    "`{command}` has to get in with no prompt: use `ssh-copy-id`, and `ssh-add` for a key with a passphrase"
                );
                Trouble::lasting(last, fix)
            }
            () => Trouble::passing(last),
        }
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        // Not its group: a jump host's connection may be shared with the user's own logins. Such a
        // proxy ends when its pipes close, and so does a command that runs as another user.
        let (pid, _) = (Pid::from_child(&self.child), self.child.kill());
        sys::spawn(move || {
            rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::empty())
        });
    }
}

/// With no terminal and no helper to ask with, so that not even a jump host can prompt.
fn spawn(words: &[String], mut variables: Variables) -> io::Result<Child> {
    variables.retain(|name, _| {
        !["TMUX", "TMUX_PANE", "DISPLAY", "WAYLAND_DISPLAY", "SSH_ASKPASS"].contains(&&**name)
    });
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .current_dir(sys::dirs::home())
        .env_clear()
        .envs(variables)
        .env("SSH_ASKPASS_REQUIRE", "never");
    // SAFETY: `setsid` is safe between a fork and an exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}
