//! Replies on their way, and how far each inbox has been read.
//!
//! They share one file, so that taking a message and marking it as read is one step.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::delivery::Delivery;
use crate::core::{Offset, Process, Time};
use crate::ping::channel::Posted;
use crate::sessions::Modes;
use crate::sessions::store::{Address, Key};
use crate::sys::{self, notes};

const NOTE: &str = "replies";
const MOST_WAITING: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub replies: Vec<Reply>,
    /// By channel.
    pub inboxes: HashMap<String, Bookmark>,
    /// Counts the changes, so that an older copy is known as one.
    revision: u64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The away period that it was set for. In any other, nobody knows what has been read.
    pub away_since: Option<Time>,
    /// Messages from before this are not passed on.
    pub counts_from: Time,
    /// The bookmark before this one was lost, so those messages may have been passed on already.
    pub was_lost: bool,
    pub cursor: Value,
    /// Other machines have been told to stop reading.
    pub is_claimed: bool,
    /// The message that told them. Those before it were theirs.
    pub claim: Option<Posted>,
    /// Of the service's clock, once that is known.
    pub clock: Option<Offset>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Sender {
    /// A `reply` command, which waits for its receipt.
    Command(Process),
    Phone {
        channel: String,
        message: String,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub id: String,
    pub from: Sender,
    pub to: Key,
    /// The session's name, for the receipt.
    pub name: String,
    /// The away period that it was sent in. It lapses with that.
    pub away_since: Option<Time>,
    pub delivery: Delivery,
    /// When its stage last changed.
    pub changed: Time,
}

impl Reply {
    pub fn new(from: Sender, to: Address, name: String, words: &str) -> Result<Reply> {
        let delivery = Delivery::new(words, to.session_id).map_err(anyhow::Error::msg)?;
        let waiting = current().replies.len();
        ensure!(waiting < MOST_WAITING, "{waiting} replies are waiting already");
        let (id, away_since) = (sys::token(), Modes::load().away_since);
        Ok(Reply { id, from, to: to.key, name, away_since, delivery, changed: sys::now() })
    }

    pub fn receipt(&self) -> String {
        self.delivery.receipt(&self.name)
    }
}

/// The watcher's own copy, which stands in for a file that was deleted, damaged or put back.
static REMEMBERED: Mutex<Option<Ledger>> = Mutex::new(None);

/// Only for the watcher: it alone advances replies, so any other process's copy goes stale.
pub fn keep_in_memory() {
    *REMEMBERED.lock() = Some(notes::current(NOTE));
}

fn newer(stored: Ledger, remembered: &Option<Ledger>) -> Ledger {
    remembered.clone().filter(|own| own.revision > stored.revision).unwrap_or(stored)
}

pub fn current() -> Ledger {
    let remembered = REMEMBERED.lock();
    newer(notes::current(NOTE), &remembered)
}

pub fn change<T>(edit: impl FnOnce(&mut Ledger) -> T) -> Result<T> {
    let mut remembered = REMEMBERED.lock();
    let (result, changed) = notes::update(NOTE, |ledger: &mut Ledger| {
        *ledger = newer(std::mem::take(ledger), &remembered);
        let before = ledger.clone();
        let result = edit(ledger);
        ledger.revision += u64::from(*ledger != before);
        (result, ledger.clone())
    })?;
    *remembered = remembered.is_some().then_some(changed);
    Ok(result)
}

pub fn forget(id: &str) -> Result<()> {
    change(|ledger| ledger.replies.retain(|reply| reply.id != id))
}
