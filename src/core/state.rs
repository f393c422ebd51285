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

/// A state, with what else decides how it is drawn. Ordered from most to least urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Dialog,
    Failure,
    /// `done`, with a reply that ends in a question.
    Question,
    Done,
    SeenQuestion,
    Seen,
    Working,
    Idle,
}

impl Standing {
    pub fn state(self) -> State {
        match self {
            Standing::Dialog | Standing::Failure => State::NeedsYou,
            Standing::Working => State::Working,
            Standing::Idle => State::Idle,
            _ => State::Done,
        }
    }

    /// It needs you, or it is done and you have not looked.
    pub fn waits(self) -> bool {
        self <= Standing::Done
    }

    pub fn is_seen(self) -> bool {
        matches!(self, Standing::SeenQuestion | Standing::Seen)
    }

    pub fn is_question(self) -> bool {
        matches!(self, Standing::Question | Standing::SeenQuestion)
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.word())
    }
}
