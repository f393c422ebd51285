//! The pings that have reached a phone, so that an answer can be matched to its question.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::channel::Posted;
use super::news::{News, Subject};
use crate::core::Time;
use crate::sessions::store::Address;
use crate::sys::{self, log, notes};

const MOST_REMEMBERED: usize = 500;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub posted: Posted,
    /// When the service had taken it.
    pub at: Time,
    pub to: Address,
    pub project: String,
    pub name: String,
    /// See `Session::waits_since`. `None` for news that waits for nothing.
    pub question: Option<Time>,
}

fn note(channel: &str) -> String {
    format!("shown-{}", sys::digest(channel))
}

/// An answer can come before the call that posted its question has returned, so readers take turns
/// with that call.
fn in_turn<T>(channel: &str, work: impl FnOnce() -> T) -> T {
    static TURNS: LazyLock<Mutex<HashMap<String, Arc<Mutex<()>>>>> = LazyLock::new(Mutex::default);
    let turn = TURNS.lock().entry(channel.into()).or_default().clone();
    let _held = turn.lock();
    work()
}

/// Runs `post`, and remembers the ping if that succeeds.
pub fn post(channel: &str, news: &News, post: impl FnOnce() -> Result<Posted>) -> Result<()> {
    in_turn(channel, || {
        let posted = post()?;
        let Some((to, session)) = news.address().zip(news.session()) else { return Ok(()) };
        let question =
            session.waits_since().filter(|_| matches!(news.subject, Subject::Waiting { .. }));
        let (project, name) = (session.project().into(), news.name.clone());
        log::failure(notes::update(&note(channel), |all: &mut Vec<Shown>| {
            all.drain(..all.len().saturating_sub(MOST_REMEMBERED));
            all.push(Shown { posted, at: sys::now(), to, project, name, question });
        }));
        Ok(())
    })
}

/// Oldest first.
pub fn all(channel: &str) -> Vec<Shown> {
    in_turn(channel, || notes::current(&note(channel)))
}

/// For a channel that is paired anew, in which the same ids will mean other messages.
pub fn forget(channel: &str) -> Result<()> {
    notes::update(&note(channel), Vec::<Shown>::clear)
}

/// For a ping that never arrived after all.
pub fn take_back(channel: &str, id: &str) -> Result<()> {
    in_turn(channel, || {
        notes::update(&note(channel), |all: &mut Vec<Shown>| all.retain(|it| it.posted.id != id))
    })
}
