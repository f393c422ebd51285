//! Takes each reply through its stages, and tells its sender what came of it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::ledger::{self, Reply, Sender};
use super::typing;
use crate::agent;
use crate::core::delivery::Stage;
use crate::core::{Session, Time};
use crate::ping::channel::http;
use crate::ping::door;
use crate::ping::settings::Settings;
use crate::sessions::{Board, Changes, Modes, store};
use crate::sys::{self, log, process};

/// A receipt that cannot be sent for this long is dropped.
const RECEIPT_KEPT: Duration = Duration::from_secs(3600);
/// How long an agent may take to draw its prompt after its turn has ended.
const REDRAW: Duration = Duration::from_millis(300);

pub fn run() {
    // A `reply` command takes its own receipt.
    let is_ours = |reply: &Reply| !reply.delivery.is_over() || !has_listener(reply);
    let has_work = || Modes::load().is_away() || ledger::current().replies.iter().any(is_ours);
    let Some(changes) = has_work().then(Changes::subscribe) else { return };
    let mut next_receipt = Time(0);
    while has_work() {
        let (mut replies, mut busy) = (ledger::current().replies, Vec::new());
        for reply in &mut replies {
            // A session takes one reply at a time, in order.
            if !reply.delivery.is_over() && !busy.contains(&reply.to) {
                log::failure(advance(reply));
            }
            if !reply.delivery.is_over() {
                busy.push(reply.to.clone());
            } else if sys::now() >= next_receipt {
                next_receipt = finish(reply);
            }
        }
        changes.wait(if replies.is_empty() { Changes::LONGEST } else { Duration::from_secs(1) });
        // Each round looks at every server, so a stream of changes must not set the pace.
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether it came from a `reply` command that is still running.
fn has_listener(reply: &Reply) -> bool {
    matches!(reply.from, Sender::Command(command) if !process::is_gone(command))
}

fn tell(reply: &Reply) -> Result<()> {
    let (Sender::Phone { channel, message }, settings) = (&reply.from, Settings::current()) else {
        return Ok(());
    };
    let inbox = settings.route(channel).and_then(|route| route.channel.inbox());
    inbox.map_or(Ok(()), |inbox| door::say(inbox, &reply.receipt(), Some(message)))
}

/// Sends the last receipt. Returns when the next may be sent: a service may ask for a pause.
fn finish(reply: &Reply) -> Time {
    let pause = tell(reply).err().and_then(|error| http::retry_pause(&error, 1));
    if !(has_listener(reply) || pause.is_some()) || sys::now().since(reply.changed) > RECEIPT_KEPT {
        log::failure(ledger::forget(&reply.id));
    }
    sys::now() + pause.unwrap_or_default()
}

fn set_stage(reply: &mut Reply, stage: Stage) -> Result<()> {
    let mut changed = Reply { changed: sys::now(), ..reply.clone() };
    changed.delivery.stage = stage;
    let save = |known: &mut Reply| known.clone_from(&changed);
    let saved = ledger::change(|all| all.replies.iter_mut().find(|it| it.id == reply.id).map(save));
    saved?.map(|()| *reply = changed).context("the reply was lost")
}

fn advance(reply: &mut Reply) -> Result<()> {
    let board = Board::load();
    let session = board.session(&reply.to);
    let has_pane = board.records.get(&reply.to.record).is_some_and(|record| !record.closed)
        && reply.to.record.place().is_some();
    let was_handed = matches!(reply.delivery.stage, Stage::Handed(_));
    let mut next = reply.delivery.next_stage(session, has_pane, sys::now());
    if let (Stage::Handed(_), Some(session)) = (&next, session) {
        std::thread::sleep((session.since() + REDRAW).since(sys::now()));
    }
    let is_local = matches!(reply.from, Sender::Command(_)) && reply.away_since.is_none();
    if !was_handed
        && !is_local
        && Modes::load().away_since.is_none_or(|since| Some(since) != reply.away_since)
    {
        next = Stage::Failed("away mode was turned off".into());
    } else if !was_handed && matches!(reply.from, Sender::Command(_)) && !has_listener(reply) {
        next = Stage::Failed("it was withdrawn".into());
    }
    if next == reply.delivery.stage {
        return Ok(());
    }
    set_stage(reply, next.clone())?;
    match (next, session) {
        (Stage::Waiting, _) => tell(reply),
        (Stage::Handed(_), Some(session)) => hand_over(reply, session, has_pane)
            .or_else(|why| set_stage(reply, Stage::Failed(format!("{why:#}")))),
        _ => Ok(()),
    }
}

fn hand_over(reply: &Reply, session: &Session, has_pane: bool) -> Result<()> {
    let (text, agent) = (&reply.delivery.text, agent::of(session.identity()));
    if session.has_stop_hold() {
        let given = store::change(&reply.to, |session| session.give_reply(text))?;
        ensure!(given == Some(true), "its hook has stopped waiting");
        return Ok(());
    }
    let process = session.process().context("no agent process is known for it")?;
    agent.queue_reply(session, text).unwrap_or_else(|| {
        let place = reply.to.record.pane().filter(|_| has_pane);
        let place = place.context("it has no pane, and its turn did not end in away mode")?;
        typing::submit(&place, agent, process, text)
    })
}
