//! `ping test`, `mute` and `unmute`.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::say;
use crate::board::Board;
use crate::channel::{self, queue};
use crate::config::{Config, Pairings};
use crate::core::State;
use crate::core::moment::Kind;
use crate::modes::Modes;
use crate::sys::{self, process};

#[derive(clap::Subcommand)]
pub enum Ping {
    /// Send one ping through each channel, and report each result
    Test,
}

pub fn test() -> Result<()> {
    let routes = channel::routes(&Config::load()?.pings, &Pairings::load()?);
    ensure!(!routes.is_empty(), "no channel is on: run `claude-state install --pings`");
    let ping = channel::Ping {
        state: Some(State::Done),
        clients: Board::load().clients(),
        tty: process::terminal(std::process::id()),
        ..channel::Ping::new("test", Kind::Done, "claude-state", "Done", "This is a test ping.")
    };
    let mut failures = 0;
    for mut route in routes {
        let unseen = ping.clients.is_empty()
            && (route.name == "tmux" || (route.name == "terminal" && ping.tty.is_none()));
        let result = route.channel.send(&route.policy.dress(&ping));
        queue::note_result(route.name, &result);
        failures += usize::from(result.is_err());
        say(match result {
            Ok(()) if unseen => format!("{}: no terminal is attached to show it", route.name),
            Ok(()) => format!("{}: ok", route.name),
            Err(error) => format!("{}: failed: {error:#}", route.name),
        })?;
    }
    ensure!(failures == 0, "{failures} of the channels failed");
    Ok(())
}

pub fn mute(duration: Option<Duration>) -> Result<()> {
    Modes::change(|modes| modes.muted_until = duration.map(|duration| sys::now() + duration))?;
    say(duration.map_or("Pings are back on.".into(), |duration| {
        format!("Pings are muted for {}.", humantime::format_duration(duration))
    }))
}
