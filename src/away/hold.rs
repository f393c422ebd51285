//! A hook that waits for an answer from the phone.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::agent::Look;
use crate::core::{Answer, Hold, Session};
use crate::hosts::protocol::{Action, Response};
use crate::hosts::watcher_socket;
use crate::sessions::store::{self, Key};
use crate::sessions::{Board, Changes, Modes, reconcile, watcher_link};
use crate::sys::{self, process};

pub fn new(hides_dialog: bool) -> Option<Hold> {
    let hook = process::find(std::process::id())?;
    Some(Hold { token: sys::token(), hook, hides_dialog, answer: None })
}

fn waits(session: &Session, token: &str) -> bool {
    session.holds().any(|hold| hold.token == token && hold.answer.is_none())
}

/// Returns the answer, or none once the dialog was answered at the desk or away mode has ended.
/// Running out of time approves nothing.
pub fn wait(key: &Key, token: &str, longest: Duration) -> Result<Option<Answer>> {
    let (changes, began) = (Changes::subscribe(), Instant::now());
    let is_unanswered = || {
        let mut record = store::read(&key.record).unwrap_or_default();
        record
            .session(key.process)
            .is_some_and(|session| session.ended().is_none() && waits(session, token))
    };
    let agent_lives = || !key.process.is_some_and(process::is_gone);
    while is_unanswered()
        && Modes::load().user_left().is_some()
        && agent_lives()
        && began.elapsed() < longest
    {
        changes.wait(longest.saturating_sub(began.elapsed()));
        watcher_link::ensure_watcher();
    }
    let answer = store::change(key, |session| session.end_hold(token, sys::now()))?.flatten();
    if key.record.exists() {
        watcher_link::notify(&key.record);
    }
    Ok(answer)
}

/// Answers the dialog that a button is bound to. `None` if that is no longer open.
pub fn press(data: &str) -> Result<Option<Answer>> {
    press_here(data)?.map_or_else(|| press_on_host(data), |answer| Ok(Some(answer)))
}

pub fn press_on_host(data: &str) -> Result<Option<Answer>> {
    let board = Board { hosts: watcher_socket::hosts(), ..Board::default() };
    let Some(far) = board.far_dialog_of(data) else { return Ok(None) };
    Ok(match far.ask(Action::Press(data.into()))? {
        Response::Pressed(answer) => answer,
        _ => None,
    })
}

pub fn press_here(data: &str) -> Result<Option<Answer>> {
    let (token, choice) = data.split_once(':').unwrap_or_default();
    let is_away = Modes::load().user_left().is_some();
    let holder = store::read_all(|_| is_away).into_iter().find_map(|(name, record)| {
        // A parked session only shows a copy of its worker's dialogs.
        let mut own = record.sessions.iter().filter(|session| session.parked().is_none());
        Some(Key::new(&name, own.find(|session| waits(session, token))?))
    });
    let press = |session: &mut Session| {
        // The desk may have answered a moment ago.
        reconcile::refresh_session(session, Look::at(sys::now()));
        session.press(token, choice)
    };
    Ok(holder.map(|key| store::change(&key, press)).transpose()?.flatten().flatten())
}

pub fn receipt(answer: Option<&Answer>) -> &'static str {
    match answer {
        Some(Answer::Allow) => "Allowed.",
        Some(Answer::Deny) => "Denied.",
        Some(Answer::Text(_)) => "Answered.",
        None => "That is no longer open. Nothing was done.",
    }
}
