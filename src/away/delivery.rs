//! Takes each reply through its stages, and tells its sender what came of it.

use std::time::Duration;

use anyhow::{Context, Result};

use super::handing::{due_stage, hand_over};
use super::ledger::{self, Reply, Sender};
use crate::core::Time;
use crate::core::delivery::{Delivery, Stage};
use crate::hosts::Host;
use crate::hosts::protocol::{Action, Id, Response};
use crate::ping::channel::http;
use crate::ping::door;
use crate::ping::settings::Settings;
use crate::sessions::{Board, Changes, Modes};
use crate::sys::{self, log, process};

/// A receipt that cannot be sent for this long is dropped.
const RECEIPT_KEPT: Duration = Duration::from_secs(3600);
/// Longer than a request to a host can take, so only a watcher that was killed leaves a reply so long.
const FAR_RESPONSE: Duration = Duration::from_secs(45);
const UNCONFIRMED: &str = "its host has not said what became of it; look before you send it again";

pub fn run() {
    // A `reply` command takes its own receipt.
    let is_ours = |reply: &Reply| !reply.delivery.is_over() || !has_listener(reply);
    let has_work = || Modes::load().is_away() || ledger::current().replies.iter().any(is_ours);
    let Some(changes) = has_work().then(Changes::of_notes) else { return };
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
    settings
        .inbox(channel)
        .map_or(Ok(()), |inbox| door::say(inbox, &reply.receipt(), Some(message)))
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
    let was_handed = matches!(reply.delivery.stage, Stage::Handed(_));
    let mut next = match (reply.to.far(), &reply.delivery.stage, board.absence_of(&reply.to)) {
        // Only the far side's response can say what became of it.
        (Some(_), Stage::Handed(at), _) if sys::now().since(*at) < FAR_RESPONSE => return Ok(()),
        (Some(_), Stage::Handed(_), _) => Stage::Failed(UNCONFIRMED.into()),
        (_, Stage::New, Some(why)) => Stage::Failed(why),
        (_, stage, Some(_)) => stage.clone(),
        _ => due_stage(&board, &reply.to, &reply.delivery),
    };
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
    match (next, board.far(&reply.to)) {
        (Stage::Waiting, _) => tell(reply),
        (Stage::Handed(_), Some(far)) => {
            let (host, id, reply) = (far.host.clone(), far.id.clone(), reply.clone());
            sys::spawn(move || log::failure(hand_to_host(&host, &id, reply)));
            Ok(())
        }
        (Stage::Handed(_), None) => hand_over(&board, &reply.to, &reply.delivery.text)
            .or_else(|why| set_stage(reply, Stage::Failed(format!("{why:#}")))),
        _ => Ok(()),
    }
}

fn hand_to_host(host: &Host, session: &Id, mut reply: Reply) -> Result<()> {
    let delivery = Delivery { stage: Stage::Waiting, ..reply.delivery.clone() };
    let stage = match host.ask(session, Action::Reply(delivery)) {
        Ok(Response::Stage(stage @ (Stage::Delivered | Stage::Failed(_)))) => stage,
        // A turn had just begun there, and nothing was typed.
        Ok(Response::Stage(Stage::Waiting)) => {
            std::thread::sleep(Duration::from_secs(1));
            Stage::Waiting
        }
        Ok(_) => Stage::Failed(UNCONFIRMED.into()),
        Err(why) => Stage::Failed(format!("{why:#}")),
    };
    set_stage(&mut reply, stage)
}
