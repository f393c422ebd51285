//! A tmux client that is started ahead of its commands, and takes them on its stdin.
//!
//! Starting a client takes most of a call's time. Commands on stdin also have no limit of size, so
//! everything that has changed is written, and drawn, at once.

use std::io::{ErrorKind, Write};
use std::process::{Child, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags};
use tmux_interface::SourceFile;

use super::{Command, Server, quote};
use crate::sys::child::{self, TimedOut};

/// A server does not end by itself while this is connected.
pub struct Standby(Child);

impl Standby {
    pub fn start(server: &Server) -> Result<Standby> {
        let mut tmux = server.bare_command([SourceFile::new().path("-").build()]);
        let spawned =
            tmux.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        spawned.map(Standby).context("cannot run tmux")
    }

    pub fn is_ready(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    pub fn run(mut self, commands: &[Command], deadline: Instant) -> Result<()> {
        let (mut input, script) = (self.0.stdin.take().context("no pipe")?, script(commands));
        rustix::fs::fcntl_setfl(&input, rustix::fs::OFlags::NONBLOCK)?;
        let mut rest = script.as_bytes();
        while !rest.is_empty() {
            match input.write(rest) {
                Ok(size) => rest = &rest[size..],
                Err(error) if error.kind() != ErrorKind::WouldBlock => break,
                Err(_) if child::readable(&mut [PollFd::new(&input, PollFlags::OUT)], deadline) => {
                }
                Err(_) => {
                    // Before its input ends, so that it does not run half of it.
                    let _ = self.0.kill();
                    return Err(TimedOut).context("tmux");
                }
            }
        }
        drop(input);
        child::finish(&mut self.0, "tmux", deadline).map(drop)
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// One command on each line, so that one that fails does not stop the rest.
fn script(commands: &[Command]) -> String {
    let word = |word: &str| quote(&word.replace(char::is_control, " "));
    let line = |command: &Command| {
        command.to_vec().iter().map(|it| word(it) + " ").collect::<String>() + "\n"
    };
    commands.iter().map(line).collect()
}
