//! Reads what the user sends from Telegram and ntfy, for as long as away mode is on.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::ledger::{self, Ledger, Reply, Sender};
use super::{courier, hold};
use crate::board::{Board, Row};
use crate::channel::http::{self, Retry};
use crate::channel::ntfy::{self, Ntfy};
use crate::channel::queue;
use crate::channel::telegram::Telegram;
use crate::config::{Config, Pairings};
use crate::core::Time;
use crate::modes::Modes;
use crate::store::Address;
use crate::sys::log;
use crate::target;

const OFF: &str = "Away mode was off when you sent this, so it went nowhere.";

/// Runs `round` until away mode ends, and pauses after each failure.
fn keep_reading(name: &str, round: impl Fn(Pairings, Time) -> Result<bool>) {
    let mut tries = 0;
    while let Some(since) = Modes::load().away_since {
        let began = Instant::now();
        let result = Pairings::load().and_then(|pairings| round(pairings, since));
        queue::note_result(name, &result);
        tries = match result {
            Ok(false) => return,
            Ok(true) => 0,
            Err(error) => {
                std::thread::sleep(Retry::pause(&error, tries).unwrap_or(http::backoff(tries)));
                tries + 1
            }
        };
        // A server that hangs up at once must not be hammered.
        std::thread::sleep(Duration::from_millis(200).saturating_sub(began.elapsed()));
    }
}

/// Whether something sent in this second was sent in the away mode that is on now.
fn counts(second: u64) -> bool {
    Modes::load()
        .away_since
        .is_some_and(|since| second >= crate::sys::clock::offset().to_wall(since).seconds())
}

pub fn read_telegram() {
    keep_reading("telegram inbox", |pairings, _| {
        let Some(bot) = pairings.telegram.map(Telegram) else { return Ok(false) };
        for update in bot.updates(ledger::current().telegram_offset, true)? {
            // After a quiet week ids start anew, so the offset follows the newest and not the highest.
            let mark = |ledger: &mut Ledger| {
                ledger.telegram_offset = update["update_id"].as_i64().map(|id| id + 1)
            };
            take_update(&bot, &update, mark)?;
        }
        Ok(true)
    });
}

fn take_update(bot: &Telegram, update: &Value, mark: impl FnOnce(&mut Ledger)) -> Result<()> {
    let (tap, message) = (&update["callback_query"], &update["message"]);
    let is_paired =
        |from: &Value, chat: &Value| from["id"] == bot.0.user && chat["id"] == bot.0.chat;
    if is_paired(&tap["from"], &tap["message"]["chat"]) {
        let said = hold::press(tap["data"].as_str().unwrap_or_default())?;
        log::failure(
            bot.call("answerCallbackQuery", json!({"callback_query_id": tap["id"], "text": said})),
        );
    } else if is_paired(&message["from"], &message["chat"]) {
        let from = Sender::Telegram(message["message_id"].as_i64().unwrap_or_default());
        let quoted = message["reply_to_message"]["message_id"].as_i64();
        let words = message["text"].as_str();
        let reply = match (words, quoted) {
            _ if !counts(message["date"].as_u64().unwrap_or(0)) => Err(anyhow::anyhow!(OFF)),
            (None, _) => Err(anyhow::anyhow!("Only text can be passed on.")),
            (Some(words), Some(quoted)) if !asks_for_status(words) => {
                reply_to(from, Telegram::answered(quoted)?, words)
            }
            (Some(words), _) => understand(from, words),
        };
        return accept(from, reply, mark);
    }
    ledger::change(mark)
}

pub fn read_ntfy() {
    keep_reading("ntfy inbox", |mut pairings, since| {
        let Some(topic) = pairings.ntfy.clone().filter(|topic| topic.answers).map(Ntfy) else {
            return Ok(false);
        };
        if !topic.is_private()? {
            pairings.ntfy.iter_mut().for_each(|topic| topic.answers = false);
            pairings.save()?;
            topic.say(
                "Anyone can use this topic now, so answers are no longer accepted. Pair it again.",
            )?;
            return Ok(false);
        }
        let last_read = ledger::current().ntfy_read.last().map_or(0, |(second, _)| *second);
        for message in
            topic.messages(last_read.max(crate::sys::clock::offset().to_wall(since).seconds()))?
        {
            let id = (message.time, message.id);
            if ledger::current().ntfy_read.contains(&id) {
                continue;
            }
            let reply = match message.message.strip_prefix(ntfy::TAP) {
                _ if !counts(message.time) => Err(anyhow::anyhow!(OFF)),
                Some(data) => Err(anyhow::anyhow!(hold::press(data)?)),
                None => understand(Sender::Ntfy, &message.message),
            };
            accept(Sender::Ntfy, reply, |ledger| {
                ledger.ntfy_read.retain(|(second, _)| *second >= id.0);
                ledger.ntfy_read.push(id);
            })?;
        }
        Ok(true)
    });
}

/// Queues the reply and marks the message as read, in one step. An error is what to answer instead.
fn accept(from: Sender, reply: Result<Reply>, mark: impl FnOnce(&mut Ledger)) -> Result<()> {
    let (reply, answer) =
        reply.map_or_else(|answer| (None, Some(answer)), |reply| (Some(reply), None));
    ledger::change(|ledger| {
        mark(ledger);
        ledger.replies.extend(reply);
    })?;
    if let Some(answer) = answer {
        log::failure(courier::tell(from, &answer.to_string()));
    }
    Ok(())
}

fn asks_for_status(words: &str) -> bool {
    matches!(words.trim().split('@').next(), Some("/status" | "/start" | "/help"))
}

fn reply_to(from: Sender, address: Option<Address>, words: &str) -> Result<Reply> {
    let Some(address) = address else {
        bail!("That message is about no session. Reply to a session's own message.")
    };
    let name = Board::load()
        .session(&address.key)
        .map_or("that session".into(), |session| session.project.clone());
    Reply::new(from, address, name, words)
}

/// A message that replies to nothing: `/status`, `TARGET: text`, or text for the one session that waits.
fn understand(from: Sender, words: &str) -> Result<Reply> {
    let board = Board::load();
    let mut rows = board.rows();
    if asks_for_status(words) {
        let pings = Config::load()?.pings;
        let settings = if from == Sender::Ntfy { pings.ntfy } else { pings.telegram };
        bail!(super::overview(
            &rows,
            settings.and_then(|settings| settings.detail).unwrap_or(true)
        ));
    }
    rows.retain(|row| row.owner.is_some());
    let to = |row: &Row, words| {
        Reply::new(from, row.address().expect("it has an owner"), row.project(), words)
    };
    let (name, rest) = words.split_once(": ").unwrap_or_default();
    // A word such as "a" or "add" is the start of many an id.
    let mut named = target::matching(&rows, name);
    named.retain(|row| name.len() >= 8 || name.contains([':', '%']) || row.project() == name);
    let waiting: Vec<_> = rows.iter().filter(|row| row.waits()).cloned().collect();
    let last = ledger::current().last_pinged;
    match (&named[..], &waiting[..]) {
        ([row], _) => to(row, rest),
        ([], [row]) if last.is_none() || last == row.address() => to(row, words),
        ([], []) if last.is_some() => reply_to(from, last, words),
        _ if rows.is_empty() => bail!("There are no sessions."),
        _ => {
            let choices = [&named, &waiting, &rows]
                .into_iter()
                .find(|rows| !rows.is_empty())
                .unwrap_or(&rows);
            bail!(
                "Which session? Send it again as \"NAME: text\", with a project or a place from these:\n{}",
                super::overview(choices, false)
            )
        }
    }
}
