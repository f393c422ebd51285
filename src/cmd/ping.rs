//! `ping test`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::words::say;
use crate::ping::settings::Settings;
use crate::ping::trial::{self, Outcome};
use crate::sessions::watcher_link::{self, Request};
use crate::sessions::{Board, Changes};
use crate::sys::{self, child, dirs, environment, log, process};
use crate::tmux::Screens;

/// Longer than any channel takes to give up.
const TEST_TAKES: Duration = Duration::from_secs(45);

#[derive(clap::Subcommand)]
pub enum Ping {
    /// Send one ping through each channel, and report each result
    Test,
}

pub fn test() -> Result<()> {
    let routes = Settings::load()?.routes;
    ensure!(!routes.is_empty(), "no channel is on: run `claude-state install --pings`");
    log::failure(environment::note_as_the_users());
    let (id, changes, deadline) = (sys::token(), Changes::subscribe(), child::within(TEST_TAKES));
    let tty = process::terminal(std::process::id());
    let screens = Screens { clients: Board::load().clients(), tty, ..Screens::default() };
    let request = Request::TestPing(id.clone(), screens);
    watcher_link::deliver(request, child::within(Duration::from_secs(5)))?;
    let results = loop {
        if let Some(results) = trial::results(&id)? {
            break results;
        }
        ensure!(Instant::now() < deadline, "the watcher did not report: run `claude-state doctor`");
        changes.wait(Duration::from_secs(1));
    };
    ensure!(
        !results.is_empty(),
        "the watcher does not read {}: give the tmux server this shell's XDG_CONFIG_HOME and XDG_DATA_HOME",
        dirs::short(&dirs::config_file())
    );
    let mut failures = 0;
    for (name, outcome) in results {
        failures += usize::from(matches!(outcome, Outcome::Failed(_)));
        say(match outcome {
            Outcome::Sent(None) => format!("{name}: ok"),
            Outcome::Sent(Some(advice)) => format!("{name}: {advice}"),
            Outcome::Failed(why) => format!("{name}: failed: {why}"),
        })?;
    }
    ensure!(failures == 0, "{failures} of the channels failed");
    Ok(())
}
