//! The two switches that hold for every session: away and mute.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::core::Time;
use crate::sys::notes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Modes {
    pub away_since: Option<Time>,
    /// Since when away mode has been on at a machine that follows this one.
    pub away_elsewhere: Option<Time>,
    pub muted_until: Option<Time>,
}

impl Modes {
    pub fn load() -> Modes {
        notes::current("modes")
    }

    pub fn change(edit: impl FnOnce(&mut Modes)) -> Result<()> {
        notes::update("modes", edit)?;
        super::watcher_link::notify_all();
        Ok(())
    }

    pub fn is_away(self) -> bool {
        self.away_since.is_some()
    }

    /// When the user went away, from this machine or another. Hooks then wait, and nothing counts as seen.
    pub fn user_left(self) -> Option<Time> {
        self.away_since.max(self.away_elsewhere)
    }

    pub fn is_muted(self, now: Time) -> bool {
        self.muted_until.is_some_and(|until| now < until)
    }
}
