//! Replies on their way, and how far each inbox has been read.
//!
//! They share one file, so that taking a message and marking it as read is one step.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::core::{Time, text};
use crate::store::Address;
use crate::sys::{self, files};

/// What tmux takes in one command, with room to spare.
const MOST_BYTES: usize = 8000;
const MOST_WAITING: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub replies: Vec<Reply>,
    pub last_pinged: Option<Address>,
    pub telegram_offset: Option<i64>,
    /// The ids of the latest ntfy messages, with their times in seconds.
    pub ntfy_read: Vec<(u64, String)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Sender {
    Command,
    /// With the id of the user's message.
    Telegram(i64),
    Ntfy,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub id: String,
    pub from: Sender,
    pub to: Address,
    /// The session's project, for the receipt.
    pub name: String,
    pub text: String,
    pub stage: Stage,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    New,
    /// The agent works, and the sender has been told.
    Waiting,
    /// Saved before anything is typed, so that nothing is ever typed twice.
    Handed(Time),
    /// `Ok` once the agent has it, else why not.
    Over(Result<(), String>, Time),
}

impl Reply {
    pub fn new(from: Sender, to: Address, name: String, words: &str) -> Result<Reply> {
        let text = text::lines(words).trim().to_owned();
        ensure!(!text.is_empty(), "the reply is empty");
        ensure!(text.len() <= MOST_BYTES, "the reply is longer than {MOST_BYTES} bytes");
        ensure!(
            current().replies.len() < MOST_WAITING,
            "{MOST_WAITING} replies are waiting already"
        );
        Ok(Reply { id: sys::token(), from, to, name, text, stage: Stage::New })
    }

    /// What to tell the sender at this stage.
    pub fn receipt(&self) -> Option<String> {
        match &self.stage {
            Stage::Waiting => {
                Some(format!("{} is working. Your reply waits for the end of its turn.", self.name))
            }
            Stage::Over(Ok(()), _) => Some(format!("Delivered to {}.", self.name)),
            Stage::Over(Err(why), _) => Some(format!("Not delivered to {}: {why}.", self.name)),
            Stage::New | Stage::Handed(_) => None,
        }
    }
}

pub fn current() -> Ledger {
    files::current("replies")
}

pub fn change<T>(edit: impl FnOnce(&mut Ledger) -> T) -> Result<T> {
    files::update("replies", edit)
}

pub fn forget(id: &str) -> Result<()> {
    change(|ledger| ledger.replies.retain(|reply| reply.id != id))
}
