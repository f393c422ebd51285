//! Lets a hook in a sandbox with its own process ids reach the watcher outside, through the shared home.
//!
//! The kernel tells the watcher which process has connected, by the pid that it has outside. The
//! watcher then runs the same command there, on the connection as its input and output.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::agent::{self, QUIET, STANDS_IN_FOR};
use crate::sys::{self, log, process, socket, state_folder};

const SOCKET: &str = "sandbox.socket";

const ACCEPTS_WITHIN: Duration = Duration::from_millis(400);

/// The process in a sandbox for which this one runs.
pub fn client() -> Option<u32> {
    sys::var(STANDS_IN_FOR)?.parse().ok()
}

/// A connection to the watcher outside this sandbox. One with a tmux of its own has its own watcher.
fn connect() -> Option<UnixStream> {
    let mut others =
        (process::may_be_sandboxed() && client().is_none()).then(state_folder::others)?.peekable();
    // A sandbox may show the machine's own /proc, in which our pid is another.
    let own = std::process::id();
    let has_own_proc =
        || std::fs::read_link("/proc/self").is_ok_and(|it| it == Path::new(&own.to_string()));
    let has_tmux =
        || process::lineage(own).any(|above| process::executable(above.pid, "tmux").is_some());
    others.peek().filter(|_| !(has_own_proc() && has_tmux()))?;
    others.find_map(|folder| {
        let mut stream = socket::connect(&folder, SOCKET).ok()?;
        // A watcher that cannot see this process hangs up instead.
        stream
            .set_read_timeout(Some(ACCEPTS_WITHIN))
            .and_then(|()| stream.read_exact(&mut [0]))
            .ok()?;
        Some(stream)
    })
}

pub fn has_watcher_outside() -> bool {
    connect().is_some()
}

/// Has the watcher outside run our command line, and returns what that printed.
pub fn hand_out(input: &[u8]) -> Option<String> {
    let (mut stream, mut printed) = (connect()?, String::new());
    let _ = (
        stream.set_write_timeout(Some(ACCEPTS_WITHIN)),
        stream.write_all(input),
        stream.shutdown(Shutdown::Write),
    );
    // The command outside has its own deadlines, and may be waiting for the phone.
    let _ = (stream.set_read_timeout(None), stream.read_to_string(&mut printed));
    Some(printed)
}

/// For the watcher, on a thread of its own.
pub fn serve() {
    let Ok(listener) = socket::listen(SOCKET) else { return };
    for stream in listener.incoming().map_while(Result::ok) {
        if let Some(pid) = process::peer(&stream) {
            sys::spawn(move || log::failure(stand_in(pid, stream)));
        }
    }
}

fn stand_in(pid: u32, mut stream: UnixStream) -> anyhow::Result<()> {
    let (words, variables) = (process::arguments(pid), process::variables(pid));
    stream.write_all(b"+")?;
    if !words.get(1).is_some_and(|word| word == "hook" || word == "set") {
        return Ok(());
    }
    // Any other variable could make this program do something for the sandbox outside it.
    let names = agent::ALL.iter().flat_map(|agent| agent.hook_variables()).chain([&QUIET]);
    let mut command = Command::new("/proc/self/exe");
    command.args(&words[1..]).env(STANDS_IN_FOR, pid.to_string());
    command.envs(names.filter_map(|name| variables.get_key_value(*name)));
    let (input, output) = (OwnedFd::from(stream.try_clone()?), OwnedFd::from(stream));
    command.stdin(input).stdout(output).stderr(Stdio::null()).status()?;
    Ok(())
}
