//! Telegram's Bot API, for the one paired chat.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, FromArgMatches};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::{self, Call, Refused, Url};
use super::inbox::claim_text;
use super::pairing::{self, Paired, Pairing};
use super::route::swap_sent;
use super::{Button, Channel, Content, Files, Inbox, Incoming, Ping, Posted};
use super::{Registration, Route, Take, When};
use crate::core::text;
use crate::sys::toml_file::TomlFile;
use crate::sys::{self, notes};

const NAME: &str = "telegram";
const SERVER: &str = "https://api.telegram.org";
/// The limit is 4096 UTF-16 units, and no text has more of those than bytes.
const MOST_BYTES: usize = 4096;
const POLL_SECONDS: u64 = 25;
/// Polls in a row that another reader may end. One that has lost its claim ends only one or two.
const MOST_CONFLICTS: u32 = 3;

pub const CHANNEL: Registration = Registration {
    keys: &[NAME],
    routes,
    pairing: Some(Pairing { command: || Flags::augment_args(clap::Command::new(NAME)), run: pair }),
};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    server: Option<Url>,
    when: Option<When>,
    detail: Option<bool>,
    /// Version 0.1 took these without using them.
    #[serde(rename = "token", alias = "topic")]
    _unused: Option<IgnoredAny>,
}

/// As it is stored among the pairings.
#[derive(Serialize, Deserialize)]
struct Telegram {
    server: Url,
    token: String,
    chat: i64,
    user: i64,
}

fn routes(files: &Files) -> Result<Vec<Route>> {
    let Settings { when, detail, .. } = files.setting(NAME)?.unwrap_or_default();
    let route = |bot: Telegram| Route::local(NAME, bot).paired(files, when, detail);
    Ok(files.pairings.get(&[NAME])?.map(route).into_iter().collect())
}

/// The message that is still to be withdrawn, by tag.
type Sent = HashMap<String, i64>;

impl Telegram {
    fn call(&self, method: &str, body: Value) -> Result<Value> {
        let within = http::TIMEOUT + Duration::from_secs(body["timeout"].as_u64().unwrap_or(0));
        let url = format!("{}/bot{}/{method}", self.server.0, self.token);
        Ok(Call { within, ..Call::post(url, body) }.json()?["result"].take())
    }

    /// Waits for updates. Asking with an `offset` confirms all before it.
    fn updates(&self, offset: Option<i64>, wait: bool) -> Result<Vec<Value>> {
        let timeout = if wait { POLL_SECONDS } else { 0 };
        let query = json!({"offset": offset.unwrap_or(0), "timeout": timeout, "allowed_updates": ["message", "callback_query"]});
        Ok(serde_json::from_value(self.call("getUpdates", query)?)?)
    }

    /// A bot cannot read what it has sent, so the claim is the description of its `/status` command.
    fn claimed_text(&self) -> Result<Option<String>> {
        let commands =
            self.call("getMyCommands", json!({"scope": {"type": "all_private_chats"}}))?;
        Ok(commands[0]["description"].as_str().map(String::from))
    }

    /// The next updates, or `None` if they are another reader's.
    fn own_updates(&self, offset: Option<i64>) -> Result<Option<Vec<Value>>> {
        static CONFLICTS: AtomicU32 = AtomicU32::new(0);
        let (updates, before) = (self.updates(offset, true), CONFLICTS.swap(0, Ordering::Relaxed));
        let is_lost = match &updates {
            Err(error) if error.to_string().contains("terminated by other getUpdates") => {
                let is_lost =
                    before == MOST_CONFLICTS || self.claimed_text()? != Some(claim_text());
                CONFLICTS.store(if is_lost { 0 } else { before + 1 }, Ordering::Relaxed);
                is_lost
            }
            Ok(some) if !some.is_empty() => self.claimed_text()?.is_some_and(|it| is_others(&it)),
            _ => false,
        };
        if is_lost { Ok(None) } else { updates.map(Some) }
    }

    /// With no `parse_mode`, text is only text.
    fn message(&self, words: &str) -> Value {
        json!({"chat_id": self.chat, "text": text::shorten(words, MOST_BYTES), "link_preview_options": {"is_disabled": true}})
    }

    fn content(&self, update: &Value) -> Content {
        let (tap, message) = (&update["callback_query"], &update["message"]);
        let is_paired =
            |from: &Value, chat: &Value| from["id"] == self.user && chat["id"] == self.chat;
        if is_paired(&tap["from"], &tap["message"]["chat"]) {
            return Content::Tap(tap["data"].as_str().unwrap_or_default().into());
        }
        if !is_paired(&message["from"], &message["chat"]) {
            return Content::Ignored;
        }
        let Some(words) = message["text"].as_str() else { return Content::NOT_TEXT };
        let quoted = message["reply_to_message"]["message_id"].as_i64();
        // A message that was answered stays, as part of the chat.
        let _ = notes::update(NAME, |sent: &mut Sent| sent.retain(|_, id| Some(*id) != quoted));
        Content::Text { words: words.into(), quotes: quoted.map(|id| id.to_string()) }
    }

    fn delete(&self, message: Option<i64>) -> Result<()> {
        message.map_or(Ok(()), |id| {
            self.call("deleteMessage", json!({"chat_id": self.chat, "message_id": id})).map(drop)
        })
    }
}

fn is_others(claim: &str) -> bool {
    matches!(Content::of_own(claim), Content::Claim)
}

impl Channel for Telegram {
    fn send(&self, ping: &Ping) -> Result<()> {
        self.post(ping).map(drop)
    }

    fn withdraw(&self, tag: &str) -> Result<()> {
        self.delete(swap_sent(NAME, tag, None)?)
    }

    fn inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
    }
}

impl Inbox for Telegram {
    fn post(&self, ping: &Ping) -> Result<Posted> {
        let (title, body) = (text::shorten(&ping.title, 200), ping.long_body(MOST_BYTES));
        let mut message = self.message(&format!("{title}\n{body}"));
        if !ping.buttons.is_empty() {
            let row =
                |button: &Button| json!([{"text": button.label, "callback_data": button.data}]);
            let rows = ping.buttons.iter().map(row);
            message["reply_markup"] = json!({"inline_keyboard": rows.collect::<Vec<_>>()});
        }
        let posted = self.call("sendMessage", message)?;
        let id = posted["message_id"].as_i64().unwrap_or_default();
        let _ = swap_sent(NAME, &ping.tag, Some(id)).and_then(|replaced| self.delete(replaced));
        Ok(Posted { id: id.to_string(), second: posted["date"].as_u64() })
    }

    fn claim(&self) -> Result<Option<Posted>> {
        let before = self.claimed_text()?;
        if before != Some(claim_text()) {
            let commands = json!([{"command": "status", "description": claim_text()}]);
            self.call(
                "setMyCommands",
                json!({"commands": commands, "scope": {"type": "all_private_chats"}}),
            )?;
        }
        // The other machine may have acted on a message that it has not yet confirmed.
        let after_all =
            Posted { id: i64::MAX.to_string(), second: Some(sys::wall_now().seconds()) };
        Ok(before.is_some_and(|it| is_others(&it)).then_some(after_all))
    }

    fn read(&self, cursor: Value, _: Duration, take: Take) -> Result<()> {
        let Some(updates) = self.own_updates(cursor.as_i64())? else {
            return take(Incoming {
                id: String::new(),
                second: None,
                cursor,
                content: Content::Claim,
            });
        };
        for update in updates {
            let (tap, message) = (update["callback_query"]["id"].as_str(), &update["message"]);
            take(Incoming {
                id: tap.map_or_else(|| message["message_id"].to_string(), String::from),
                second: message["date"].as_u64(),
                // After a quiet week ids start anew, so this follows the newest and not the highest.
                cursor: update["update_id"].as_i64().map(|id| id + 1).into(),
                content: self.content(&update),
            })?;
        }
        Ok(())
    }

    fn say(&self, words: &str, in_reply_to: Option<&str>) -> Result<()> {
        let mut message = self.message(words);
        if let Some(id) = in_reply_to.and_then(|id| id.parse::<i64>().ok()) {
            message["reply_parameters"] =
                json!({"message_id": id, "allow_sending_without_reply": true});
        }
        self.call("sendMessage", message).map(drop)
    }

    fn acknowledge(&self, tap: &str, words: &str) -> Result<()> {
        self.call("answerCallbackQuery", json!({"callback_query_id": tap, "text": words})).map(drop)
    }

    /// Both sides of a chat share one count of messages.
    fn precedes(&self, ours: &Posted, theirs: &Incoming) -> bool {
        ours.id.parse::<i64>().ok() < theirs.id.parse().ok()
    }
}

/// Bind one private chat with your own bot. Its token is read from stdin
#[derive(Args)]
struct Flags {
    /// Another Bot API server
    #[arg(long, value_name = "URL", value_parser = Url::parse)]
    server: Option<Url>,
}

fn pair(flags: &clap::ArgMatches, config: &TomlFile) -> Result<Paired> {
    let settings: Settings = config.get(&["pings", NAME])?.unwrap_or_default();
    let server =
        Flags::from_arg_matches(flags)?.server.or(settings.server).unwrap_or(Url(SERVER.into()));
    let token = pairing::read_secret("The bot's token, from @BotFather")?;
    let valid = token.contains(':')
        && token.chars().all(|c| c.is_ascii_alphanumeric() || ":-_".contains(c));
    ensure!(valid, "that is no bot token: one looks like 123456:ABC-def");
    let mut bot = Telegram { server, token, chat: 0, user: 0 };
    let me = bot.call("getMe", json!({})).context("Telegram does not take the token")?;
    // A machine in away mode would take the answer to the link.
    bot.claim()?;
    let (code, name) = (sys::token(), me["username"].as_str().unwrap_or_default());
    let link = format!("https://t.me/{name}?start={code}");
    pairing::show_link("Open this on your phone, and press Start:", &link)?;
    let (began, mut offset) = (Instant::now(), None);
    while began.elapsed() < pairing::WAITS {
        for update in bot.updates(offset, true).or_else(wait_out)? {
            offset = update["update_id"].as_i64().map(|id| id + 1);
            let message = &update["message"];
            let is_start =
                message["text"] == format!("/start {code}") && message["chat"]["type"] == "private";
            let ids = message["chat"]["id"].as_i64().zip(message["from"]["id"].as_i64());
            let Some(ids) = ids.filter(|_| is_start) else { continue };
            (bot.chat, bot.user) = ids;
            // That confirms the update. If it fails, the cursor does the same later.
            let _ = bot.updates(offset, false);
            let _ = bot.say("Paired with claude-state. In away mode, reply to a message to answer its session, or send /status.", None);
            // Message ids start anew in another chat.
            notes::update(NAME, Sent::clear)?;
            pairing::store(NAME, &bot)?;
            return Ok(Paired { route: NAME, cursor: offset.into(), message: pairing::READY });
        }
    }
    bail!("the link was not opened within ten minutes")
}

/// A long poll can time out or break, and another reader of the bot can end it. None of that is
/// final, but a wrong token is, and so is a webhook, beside which no poll works.
fn wait_out(error: anyhow::Error) -> Result<Vec<Value>> {
    let pause = http::retry_pause(&error, 0);
    let is_final = Refused::of(&error).is_some_and(|refused| match refused.status {
        Some(409) => error.to_string().contains("can't use getUpdates"),
        _ => pause.is_none(),
    });
    ensure!(!is_final, error);
    std::thread::sleep(pause.unwrap_or(http::backoff(0)));
    Ok(Vec::new())
}
