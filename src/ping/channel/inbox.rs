//! What a channel that can be answered has, beyond sending.

use crate::sys::{self, state_folder};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Ping;

pub type Take<'a> = &'a mut dyn FnMut(Incoming) -> Result<()>;

pub trait Inbox {
    /// As `Channel::send`, and returns what an answer would refer to.
    fn post(&self, ping: &Ping) -> Result<Posted>;

    /// Tells other machines that read the same messages to stop. Only those after the one that is
    /// returned are this machine's.
    fn claim(&self) -> Result<Option<Posted>>;

    /// Hands each message after `cursor` to `take` as it comes, and returns within a minute.
    /// `cursor` is that of the last one taken, or null. Messages older than `age` may be left out.
    fn read(&self, cursor: Value, age: Duration, take: Take) -> Result<()>;

    /// Sends plain text, as a reply to the user's message with this id where the service has replies.
    fn say(&self, words: &str, in_reply_to: Option<&str>) -> Result<()>;

    /// Asks the service now whether answers can come. Returns what the user has to do first or soon.
    fn check(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Says what came of the tap with this id.
    fn acknowledge(&self, _tap: &str, words: &str) -> Result<()> {
        self.say(words, None)
    }

    /// Whether a message of ours came before one of the user's that has the same second.
    fn precedes(&self, ours: &Posted, theirs: &Incoming) -> bool;
}

/// A message of ours that the service has taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Posted {
    pub id: String,
    /// In Unix seconds, on the service's clock.
    pub second: Option<u64>,
}

#[derive(Clone)]
pub struct Incoming {
    pub id: String,
    /// In Unix seconds, on the service's clock.
    pub second: Option<u64>,
    /// Where to go on reading after this one. Only the channel understands it.
    pub cursor: Value,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    /// `quotes` is the id of the message that it replies to.
    Text { words: String, quotes: Option<String> },
    /// The data of a button.
    Tap(String),
    /// Nothing can be passed on, and the sender is told this.
    Unclear(&'static str),
    /// The service has given up on our message with this id.
    Undelivered { id: String, why: String },
    /// It only tells the service's time.
    Clock,
    /// Another machine, or another program, reads these messages from now on.
    Claim,
    /// Our own message, or a stranger's.
    Ignored,
}

const CLAIM: &str = "Away mode is on at machine ";

/// A claim as a message. It names this machine without saying anything about it.
pub fn claim_text() -> String {
    format!("{CLAIM}{}.", &sys::digest(&state_folder::path().to_string_lossy())[..8])
}

impl Content {
    pub const NOT_TEXT: Content = Content::Unclear("Only text can be passed on.");

    /// For a message that this program has sent, from whichever machine.
    pub fn of_own(text: &str) -> Content {
        let own = claim_text();
        let is_claim = text.starts_with(CLAIM) && text.len() == own.len();
        if is_claim && text != own { Content::Claim } else { Content::Ignored }
    }
}
