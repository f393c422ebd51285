//! The one way to run another program: with a deadline, and with none of our pipes.

use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::core::text;

const MOST_OUTPUT: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("no answer in time")]
pub struct TimedOut;

/// A deadline this far from now.
pub fn within(time: Duration) -> Instant {
    Instant::now() + time
}

/// Waits until one of `sources` can be read. `false` means that the deadline came first.
pub fn readable(sources: &mut [PollFd], deadline: Instant) -> bool {
    loop {
        let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
        match poll(sources, left.as_ref()) {
            Err(rustix::io::Errno::INTR) => {}
            ready => return ready.is_ok_and(|ready| ready > 0),
        }
    }
}

/// Reads until the end, or past `limit`. `false` means that the deadline came first.
pub fn read_until(source: impl AsFd, bytes: &mut Vec<u8>, limit: usize, deadline: Instant) -> bool {
    while bytes.len() <= limit {
        // What is there already is taken even after the deadline: we may be the slow one.
        if !readable(&mut [PollFd::new(&source, PollFlags::IN)], deadline) {
            return false;
        }
        bytes.reserve(16 * 1024);
        if !rustix::io::read(&source, rustix::buffer::spare_capacity(bytes)).is_ok_and(|n| n > 0) {
            break;
        }
    }
    true
}

/// Runs `command` to its end and returns its stdout. A failure names its stderr.
pub fn run(command: &mut Command, input: Option<&[u8]>, deadline: Instant) -> Result<String> {
    // A file, so that a child which never reads cannot block us.
    let stdin = input.map_or(Ok(Stdio::null()), |input| {
        let mut file = tempfile::tempfile()?;
        file.write_all(input)?;
        file.rewind()?;
        io::Result::Ok(file.into())
    })?;
    let program = command.get_program().to_string_lossy().into_owned();
    let spawned = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    finish(&mut spawned.with_context(|| format!("cannot run {program}"))?, &program, deadline)
}

/// The second half of [`run`], for a child whose stdout and stderr are pipes.
pub fn finish(child: &mut Child, program: &str, deadline: Instant) -> Result<String> {
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
    let (mut out, mut err) = (Vec::new(), Vec::new());
    // The exit is what counts, not the end of the pipes: a grandchild may keep those open.
    let exit = super::process::exit_signal(child.id());
    let (pipes, mut open) = ([stdout.as_fd(), stderr.as_fd()], [true, true]);
    let status = loop {
        let status = child.try_wait()?;
        let sources = pipes.iter().zip(open).filter_map(|(pipe, open)| open.then_some(*pipe));
        let sources = sources.chain(exit.as_ref().map(AsFd::as_fd));
        let mut sources =
            Vec::from_iter(sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        if status.is_none() {
            let soon = within(Duration::from_millis(2)).min(deadline);
            readable(&mut sources, if exit.is_some() { deadline } else { soon });
        }
        // Takes what is there now, and notes whether more may come.
        let drain = |pipe, into: &mut _| !read_until(pipe, into, MOST_OUTPUT, Instant::now());
        open = [open[0] && drain(pipes[0], &mut out), open[1] && drain(pipes[1], &mut err)];
        if let Some(status) = status {
            break status;
        }
        if Instant::now() >= deadline && child.try_wait()?.is_none() {
            child.kill()?;
            child.wait()?;
            return Err(TimedOut).context(program.to_owned());
        }
    };
    if !status.success() {
        let said = text::line(&String::from_utf8_lossy(&err));
        bail!("{}", if said.is_empty() { format!("{program}: {status}") } else { said });
    }
    Ok(String::from_utf8_lossy_owned(out))
}

/// As [`run`], for a program and its arguments, with no input.
pub fn run_words(words: &[impl AsRef<std::ffi::OsStr>], within_time: Duration) -> Result<String> {
    run(Command::new(&words[0]).args(&words[1..]), None, within(within_time))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, seconds: f32) -> Result<String> {
        let deadline = within(Duration::from_secs_f32(seconds));
        run(Command::new("sh").args(["-c", script]), Some(b"in"), deadline)
    }

    #[test]
    fn a_child_gives_its_output_its_error_or_a_timeout() {
        assert_eq!(shell("cat; head -c 200000 /dev/zero >&2", 20.0).unwrap(), "in");
        assert_eq!(shell("echo broken >&2; exit 1", 20.0).unwrap_err().to_string(), "broken");
        assert!(shell("exec sleep 60", 0.05).unwrap_err().is::<TimedOut>());
    }
}
