//! A hook that waits for an answer from the phone.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::agent::adapter;
use crate::changes::Changes;
use crate::core::{Answer, Event, Hold, Outcome, Report, Session};
use crate::modes::Modes;
use crate::ping::channel::Button;
use crate::store::{self, Key};
use crate::sys::{self, process};
use crate::wake;

/// Well within the timeout that `install` gives these hooks. Running out approves nothing.
const LONGEST: Duration = Duration::from_secs(12 * 3600);

pub fn new(hides_dialog: bool) -> Option<Hold> {
    Some(Hold {
        token: sys::token(),
        hook: process::find(std::process::id())?,
        hides_dialog,
        answer: None,
    })
}

/// Ties the hold to what the report has just opened. Of two hooks for one event, the first wins.
pub fn attach(session: &mut Session, report: &Report, hold: Hold) {
    let slot = match &report.event {
        Event::Asked(asked) => {
            let dialog = session.dialogs.iter_mut().find(|open| open.is_same(asked));
            dialog.map(|dialog| &mut dialog.hold)
        }
        _ if !adapter(session.agent).can_send_back(session) => {
            session.turn.is_final = true;
            None
        }
        _ => Some(&mut session.stop_hold).filter(|_| session.turn.outcome == Some(Outcome::Done)),
    };
    if let Some(slot) = slot {
        slot.get_or_insert(hold);
    }
}

/// Ends with the answer, or with none once the hold is gone: answered at the desk, or released.
pub fn wait(key: &Key, token: &str) -> Result<Option<Answer>> {
    let (changes, began) = (Changes::follow(), Instant::now());
    let unanswered = || {
        let mut record = store::read(&key.record)?;
        let session = record.session(key.process).filter(|session| session.ended.is_none())?;
        session.holds().find(|hold| hold.token == token).map(|hold| hold.answer.is_none())
    };
    let agent_lives = || !key.process.is_some_and(process::is_gone);
    while unanswered() == Some(true)
        && Modes::load().is_away()
        && agent_lives()
        && began.elapsed() < LONGEST
    {
        changes.wait(Changes::LONGEST);
        wake::ensure_watcher();
    }
    let answer = store::change(key, |session| take(session, token))?.flatten();
    if key.record.exists() {
        wake::watcher(Some(&key.record));
    }
    Ok(answer)
}

fn take(session: &mut Session, token: &str) -> Option<Answer> {
    let is_ours = |hold: &mut Hold| hold.token == token;
    if let Some(hold) = session.stop_hold.take_if(is_ours) {
        if let Some(Answer::Text(reply)) = &hold.answer {
            let sent_back = session.turn.sent_back + 1;
            session.apply(Event::Prompted(reply.clone()), sys::now());
            session.turn.sent_back = sent_back;
        }
        return hold.answer;
    }
    let index =
        session.dialogs.iter_mut().position(|dialog| dialog.hold.as_mut().is_some_and(is_ours))?;
    let answer = session.dialogs[index].hold.take()?.answer?;
    session.answer_dialog(index, sys::now());
    Some(answer)
}

/// Answers the dialog that a button is bound to, and says what came of it.
pub fn press(data: &str) -> Result<&'static str> {
    const TOO_LATE: &str = "That is no longer open. Nothing was done.";
    let (token, choice) = data.split_once(':').unwrap_or_default();
    let is_bound =
        |hold: &Hold| hold.token == token && hold.answer.is_none() && !process::is_gone(hold.hook);
    let records = store::read_all(|_| Modes::load().is_away());
    let holder = records.into_iter().find_map(|(name, record)| {
        let session = record
            .sessions
            .iter()
            .find(|session| session.parked.is_none() && session.holds().any(is_bound))?;
        Some(Key { record: name, process: session.process })
    });
    let Some(key) = holder else { return Ok(TOO_LATE) };
    let pressed = store::change(&key, |session| {
        // The desk may have answered a moment ago.
        crate::track::refresh_session(session, None, sys::now());
        let dialog =
            session.dialogs.iter_mut().find(|dialog| dialog.hold.as_ref().is_some_and(is_bound))?;
        let shown_whole = dialog.request.is_some();
        let answer = Button::answer(choice, &dialog.options)
            .filter(|answer| *answer != Answer::Allow || shown_whole)?;
        Some(dialog.hold.as_mut()?.answer.insert(answer).clone())
    })?;
    Ok(match pressed.flatten() {
        Some(Answer::Allow) => "Allowed.",
        Some(Answer::Deny) => "Denied.",
        Some(Answer::Text(_)) => "Answered.",
        None => TOO_LATE,
    })
}
