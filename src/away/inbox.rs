//! Reads what the user sends from a phone, for as long as away mode is on.

use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::RwLock;

use super::addressing::{Addressed, Text};
use super::hold;
use super::ledger::{self, Bookmark, Reply};
use crate::core::{Offset, Time, WallTime};
use crate::ping::channel::{Content, Inbox, Incoming, Posted, Route, http};
use crate::ping::settings::Settings;
use crate::ping::shown::{self, Shown};
use crate::ping::{door, outbox};
use crate::sessions::Modes;
use crate::sys::{self, log};

/// Services give their times in whole seconds, so a smaller difference between clocks cannot be seen.
const SAME_CLOCK: Duration = Duration::from_secs(3);

/// Held by each reader that has yet to tell the phone that it gave way.
static GIVING_WAY: RwLock<()> = RwLock::new(());

/// Sets the bookmarks for an away period that begins now.
pub fn begin(away_since: Time) -> Result<()> {
    let settings = Settings::current();
    let counts_from = ledger::change(|ledger| {
        let begin = |route: &Route| {
            // With no bookmark, a message of this same second may have been passed on already.
            let is_new = !ledger.inboxes.contains_key(route.name);
            let counts_from = if is_new { next_second() } else { away_since };
            let bookmark = ledger.inboxes.entry(route.name.into()).or_default();
            (bookmark.away_since, bookmark.counts_from) = (Some(away_since), counts_from);
            (bookmark.was_lost, bookmark.is_claimed) = (false, false);
            counts_from
        };
        settings.routes.iter().filter(|route| route.channel.inbox().is_some()).map(begin).max()
    })?;
    for route in &settings.routes {
        // If the service is out of reach, the reader does it later.
        route.channel.inbox().map(|inbox| claim(route.name, inbox));
    }
    std::thread::sleep(counts_from.unwrap_or_default().since(sys::now()));
    Ok(())
}

/// Returns the bookmark, which then has the claim.
fn claim(channel: &str, inbox: &dyn Inbox) -> Result<Bookmark> {
    let claim = inbox.claim()?;
    ledger::change(|ledger| {
        let bookmark = ledger.inboxes.entry(channel.into()).or_default();
        (bookmark.is_claimed, bookmark.claim) = (true, claim);
        bookmark.clone()
    })
}

/// Two machines must never act on one message, or on each other's.
fn give_way(channel: &str, inbox: &dyn Inbox) -> Result<()> {
    let why = format!(
        "Another machine or program has begun to read {channel}, so away mode is now off at the one that did before. To answer two machines, add one to the other with `claude-state host add`."
    );
    let _staying = GIVING_WAY.read();
    let failure = Err(anyhow::Error::msg(why.clone()));
    outbox::note_result(&format!("{channel} inbox"), &failure);
    Modes::change(|modes| modes.away_since = None)?;
    // Last, so that it is true when it is read, and a slow service cannot keep away mode on.
    log::failure(door::say(inbox, &why, None));
    failure
}

/// The watcher has to stay for this, though away mode is off.
pub fn is_giving_way() -> bool {
    GIVING_WAY.is_locked()
}

/// A moment after the wall clock's next whole second begins.
fn next_second() -> Time {
    sys::wall_offset().to_time(WallTime::from_seconds(sys::wall_now().seconds() + 1))
        + Duration::from_millis(5)
}

/// Reads one channel until away mode ends, and pauses after each failure.
pub fn read(channel: &str) {
    let mut tries = 0;
    while let Some(away_since) = Modes::load().away_since {
        let (began, settings) = (Instant::now(), Settings::current());
        let Some(inbox) = settings.inbox(channel) else {
            return;
        };
        let result = bookmark(channel, inbox, away_since).and_then(|bookmark| {
            let bookmark = if bookmark.is_claimed { bookmark } else { claim(channel, inbox)? };
            let age = sys::now().since(bookmark.counts_from);
            inbox.read(bookmark.cursor, age, &mut |incoming| take(channel, inbox, &incoming))
        });
        outbox::note_result(&format!("{channel} inbox"), &result);
        // A server that hangs up at once must not be hammered.
        let pause = match &result {
            Ok(()) => Duration::from_millis(200).saturating_sub(began.elapsed()),
            Err(error) => http::retry_pause(error, tries).unwrap_or(http::backoff(tries)),
        };
        tries = if result.is_ok() { 0 } else { tries + 1 };
        std::thread::sleep(pause);
    }
}

/// If the bookmark was lost, reading starts anew from now: no message may be passed on twice.
fn bookmark(channel: &str, inbox: &dyn Inbox, away_since: Time) -> Result<Bookmark> {
    let known = ledger::current().inboxes.remove(channel);
    if let Some(known) = known.filter(|known| known.away_since >= Some(away_since)) {
        return Ok(known);
    }
    let (away_since, counts_from) = (Some(away_since), next_second());
    let fresh = Bookmark { away_since, counts_from, was_lost: true, ..Bookmark::default() };
    ledger::change(|ledger| ledger.inboxes.insert(channel.into(), fresh.clone()))?;
    std::thread::sleep(counts_from.since(sys::now()));
    let notice =
        "The notes of what you have sent were lost. If a message got no receipt, send it again.";
    log::failure(door::say(inbox, notice, None));
    Ok(fresh)
}

/// A service's clock, from what it showed just now. Our own is more exact, where they agree.
fn service_clock(second: u64, at: Time) -> Offset {
    let (theirs, own) = (WallTime::from_seconds(second), sys::wall_offset());
    if own.to_wall(at).distance(theirs) < SAME_CLOCK { own } else { Offset::between(theirs, at) }
}

/// What to do with a message.
enum Outcome {
    Pass(Box<Reply>),
    Answer(String),
    /// The button may be one of another machine's dialogs.
    PressAfar(String),
    GiveWay,
    Nothing,
}

/// Queues the reply and moves the bookmark past its message, in one step.
fn take(channel: &str, inbox: &dyn Inbox, incoming: &Incoming) -> Result<()> {
    let outcome = understand(channel, inbox, incoming)
        .unwrap_or_else(|why| Outcome::Answer(format!("Not passed on: {why:#}.")));
    let saved = ledger::change(|ledger| {
        let bookmark = ledger.inboxes.entry(channel.into()).or_default();
        bookmark.cursor = incoming.cursor.clone();
        if let (Content::Clock, Some(second)) = (&incoming.content, incoming.second) {
            bookmark.clock = Some(service_clock(second, sys::now()));
        }
        if let Outcome::Pass(reply) = &outcome {
            ledger.replies.push(*reply.clone());
        }
    });
    match outcome {
        Outcome::GiveWay => return give_way(channel, inbox),
        _ if saved.is_err() => {}
        Outcome::Answer(words) => _ = log::failure(door::answer(inbox, &words, incoming)),
        Outcome::PressAfar(data) => press_afar(channel.into(), data, incoming.clone()),
        Outcome::Pass(_) | Outcome::Nothing => {}
    }
    saved
}

/// On a thread of its own, so that a slow host holds up no other message.
fn press_afar(channel: String, data: String, tap: Incoming) {
    sys::spawn(move || {
        let words = hold::press_on_host(&data).map_or_else(
            |why| format!("Not passed on: {why:#}."),
            |it| hold::receipt(it.as_ref()).into(),
        );
        let settings = Settings::current();
        settings.inbox(&channel).map(|inbox| log::failure(door::answer(inbox, &words, &tap)))
    });
}

fn understand(channel: &str, inbox: &dyn Inbox, incoming: &Incoming) -> Result<Outcome> {
    const OFF: &str = "Away mode was off when you sent this, so it went nowhere.";
    const NOT_READY: &str =
        "Away mode is ready only now, so that went nowhere. Send /status to see what waits.";
    if let Content::Undelivered { id, why } = &incoming.content {
        outbox::note_result::<()>(channel, &Err(anyhow::Error::msg(why.clone())));
        log::failure(shown::take_back(channel, id));
    }
    if matches!(incoming.content, Content::Clock | Content::Ignored | Content::Undelivered { .. }) {
        return Ok(Outcome::Nothing);
    }
    let is_claim = matches!(incoming.content, Content::Claim);
    let Some(away_since) = Modes::load().away_since else {
        return Ok(if is_claim { Outcome::Nothing } else { Outcome::Answer(OFF.into()) });
    };
    let (bookmark, shown) = (bookmark(channel, inbox, away_since)?, shown::all(channel));
    let follows = |ours: &Posted| {
        incoming.second.is_none() || came_before(inbox, ours, ours.second, incoming)
    };
    let is_ours = bookmark.claim.as_ref().is_none_or(follows);
    let from_last_ping =
        || shown.last().and_then(|last| Some(service_clock(last.posted.second?, last.at)));
    let clock = bookmark.clock.or_else(from_last_ping).unwrap_or_else(sys::wall_offset);
    let end_of = |second| clock.to_time(WallTime::from_seconds(second + 1));
    let written = incoming.second.map_or(sys::now(), end_of);
    let is_early = written <= bookmark.counts_from;
    let could_be_read = |Shown { posted, at, .. }: &Shown| {
        let second = posted.second.or(Some(clock.to_wall(*at).seconds()));
        *at >= away_since && came_before(inbox, posted, second, incoming)
    };
    Ok(match &incoming.content {
        Content::Claim if is_ours => Outcome::GiveWay,
        Content::Claim => Outcome::Nothing,
        _ if bookmark.was_lost && (is_early || !is_ours) => Outcome::Nothing,
        _ if is_early => Outcome::Answer(OFF.into()),
        _ if !is_ours => Outcome::Answer(NOT_READY.into()),
        Content::Tap(data) => match hold::press_here(data)? {
            Some(answer) => Outcome::Answer(hold::receipt(Some(&answer)).into()),
            None => Outcome::PressAfar(data.clone()),
        },
        Content::Text { words, quotes } => {
            let text =
                Text { channel, id: &incoming.id, words, quotes: quotes.as_deref(), written };
            match text.address(&shown, could_be_read)? {
                Addressed::Reply(reply) => Outcome::Pass(reply),
                Addressed::Answer(words) => Outcome::Answer(words),
            }
        }
        Content::Unclear(why) => Outcome::Answer((*why).into()),
        Content::Clock | Content::Ignored | Content::Undelivered { .. } => Outcome::Nothing,
    })
}

/// By the service's own account of the order, which no clock of ours can upset.
fn came_before(inbox: &dyn Inbox, ours: &Posted, second: Option<u64>, theirs: &Incoming) -> bool {
    second < theirs.second || (second == theirs.second && inbox.precedes(ours, theirs))
}
