//! Takes a snapshot of a server after each change in it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tmux_interface::WaitFor;

use super::command::{new_separator, print};
use super::{Reader, Server, Snapshot, hooks, snapshot};
use crate::sys;

const LONGEST_REST: Duration = Duration::from_millis(200);

/// Gives `take` each snapshot, until the server ends or `goes_on` says no.
///
/// One client takes the snapshot and then waits for the next signal, so that no change can fall
/// between the two. Unlike a control client, a client that waits does not count as attached.
pub fn follow(server: &Server, goes_on: impl Fn() -> bool, take: impl Fn(Snapshot)) -> Result<()> {
    while server.is_current() && goes_on() {
        let (taken, began) = (sys::now(), Instant::now());
        let (separator, end) = (new_separator(), new_separator());
        let wait = [print(&end), WaitFor::new().channel(hooks::CHANNEL).build()];
        let mut command =
            server.command(snapshot::commands(Reader::Watcher, &separator).into_iter().chain(wait));
        let mut client =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (mut output, mut printed) =
            (BufReader::new(client.stdout.take().context("no pipe")?), Vec::new());
        let end = format!("{end}\n");
        while !printed.ends_with(end.as_bytes())
            && output.read_until(b'\n', &mut printed).is_ok_and(|size| size > 0)
        {}
        // Lets the write that woke us reach the screen first, and bounds our load on the server.
        let mut rest = LONGEST_REST;
        if let Some(printed) = printed.strip_suffix(end.as_bytes()) {
            rest = (2 * began.elapsed()).clamp(Duration::from_millis(10), LONGEST_REST);
            take(Snapshot::parse(&String::from_utf8_lossy(printed), &separator, taken));
        }
        if server.has_ended(&String::from_utf8_lossy(&client.wait_with_output()?.stderr)) {
            break;
        }
        std::thread::sleep(rest);
    }
    Ok(())
}
