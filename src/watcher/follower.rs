//! A thread for each tmux server, which brings a snapshot after each change.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use tmux_interface::WaitFor;

use super::servers::CLOSE_POLL;
use super::sources::{Sender, Wake};
use crate::sys;
use crate::tmux::hooks::{self, CHANNEL};
use crate::tmux::snapshot::{self, Snapshot};
use crate::tmux::{self, Server, Version, dress};

/// A mark for each of our hooks that is missing, then the formats that we add to.
pub fn extra() -> String {
    let missing = hooks::slots(Version::default()).map(|slot| format!("#{{?{slot},,!}}"));
    format!("{}.{}", missing.collect::<String>(), dress::fingerprint())
}

/// Each round asks for a snapshot and waits for the next signal in one client, so that no change
/// can fall between the two. Unlike a control client, a waiter does not count as attached.
pub fn follow(server: &Server, sender: &Sender, leaving: &AtomicBool) -> Result<()> {
    let extra = extra();
    while server.is_current() && !leaving.load(Ordering::Relaxed) {
        let (taken, began) = (sys::now(), Instant::now());
        let (separator, end) = (tmux::new_separator(), tmux::new_separator());
        let chain = snapshot::commands(&extra, &separator)
            .into_iter()
            .chain([tmux::print(&end), WaitFor::new().channel(CHANNEL).build()]);
        let mut command = server.command(chain);
        let mut client =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut lines = client
            .stdout
            .take()
            .map(|out| BufReader::new(out).split(b'\n'))
            .into_iter()
            .flatten()
            .map_while(Result::ok);
        let mut printed = String::new();
        let complete = lines.any(|line| {
            line == end.as_bytes() || {
                printed += &(String::from_utf8_lossy(&line) + "\n");
                false
            }
        });
        let took = began.elapsed();
        if complete {
            sender.send(Wake::Snapshot(
                server.id.clone(),
                Box::new(Snapshot::parse(&printed, &separator, taken)),
            ));
        }
        let said = String::from_utf8_lossy(&client.wait_with_output()?.stderr).into_owned();
        if server.has_ended(&said) {
            break;
        }
        // Lets the write that woke us reach the screen first, and bounds our load on the server.
        let rest = (2 * took).clamp(Duration::from_millis(10), CLOSE_POLL);
        std::thread::sleep(if complete { rest } else { CLOSE_POLL });
    }
    Ok(())
}
