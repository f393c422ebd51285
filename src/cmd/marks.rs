//! `unread`, `dismiss`, `mute` and `unmute`.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::words::{duration, say};
use crate::core::Mark;
use crate::sessions::{Board, Modes, marks, target};
use crate::sys;

#[derive(clap::Args)]
#[command(override_usage = "claude-state mute [TARGET] [DURATION]")]
pub struct Mute {
    /// The one session to silence [default: all], and for how long, such as 30m [default: 1h]
    #[arg(num_args = 0..=2, value_name = "TARGET|DURATION")]
    words: Vec<String>,
}

impl Mute {
    pub fn run(self) -> Result<()> {
        let is_duration =
            |word: &str| word.parse::<f64>().is_ok_and(f64::is_finite) || duration(word).is_ok();
        let (target, length) = match &self.words[..] {
            [] => (None, None),
            [only] if is_duration(only) => (None, Some(only)),
            [target, rest @ ..] => (Some(target), rest.first()),
        };
        let length: Duration = length.map_or(Ok(marks::USUAL_MUTE), |length| duration(length))?;
        ensure!(
            !length.is_zero(),
            "a mute of no time does nothing: `claude-state unmute` ends one"
        );
        let (until, length) = (Some(sys::now() + length), humantime::format_duration(length));
        match target {
            Some(target) => say(format_args!(
                "{} is muted for {length}.",
                mark(target, Mark::MutedUntil(until))?
            )),
            None => {
                Modes::change(|modes| modes.muted_until = until)?;
                say(format_args!("Pings are muted for {length}."))
            }
        }
    }
}

pub fn unmute(target: Option<&str>) -> Result<()> {
    if let Some(target) = target {
        return say(format_args!("{} pings again.", mark(target, Mark::MutedUntil(None))?));
    }
    Modes::change(|modes| modes.muted_until = None)?;
    let board = Board::load();
    let muted = board
        .rows()
        .into_iter()
        .filter(|row| row.session().is_some_and(|it| it.is_muted(sys::now())));
    muted.into_iter().try_for_each(|row| marks::apply(&row, Mark::MutedUntil(None)))?;
    say("Pings are back on.")
}

/// Returns the session's name.
pub fn mark(target: &str, mark: Mark) -> Result<String> {
    let board = Board::load();
    let row = target::find(&board, target)?;
    marks::apply(&row, mark).map(|()| row.name.to_string())
}
