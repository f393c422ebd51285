//! The four words of `@claude_state`.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Ordered from most to least urgent.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    NeedsYou,
    Done,
    Working,
    Idle,
}

impl State {
    pub const ALL: [State; 4] = [State::NeedsYou, State::Done, State::Working, State::Idle];

    pub fn word(self) -> &'static str {
        match self {
            State::NeedsYou => "needs-you",
            State::Done => "done",
            State::Working => "working",
            State::Idle => "idle",
        }
    }

    pub fn from_word(word: &str) -> Option<State> {
        State::ALL.into_iter().find(|state| state.word() == word)
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.word())
    }
}
