//! Telegram's Bot API, for the one paired chat.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::{self, Call};
use super::{Channel, Ping};
use crate::config;
use crate::core::text;
use crate::store::Address;
use crate::sys::files;

pub const SERVER: &str = "https://api.telegram.org";
/// The limit is 4096 UTF-16 units, and no text has more of those than bytes.
const MOST_BYTES: usize = 4096;
const MOST_REMEMBERED: usize = 500;
const POLL_SECONDS: u64 = 25;

pub struct Telegram(pub config::Telegram);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Sent {
    /// The message that is still to be withdrawn, by tag.
    standing: BTreeMap<String, i64>,
    /// Whom a reply to each message is for.
    addresses: BTreeMap<i64, Address>,
}

impl Telegram {
    pub fn call(&self, method: &str, body: Value) -> Result<Value> {
        let within = http::USUAL + Duration::from_secs(body["timeout"].as_u64().unwrap_or(0));
        let call = Call {
            within,
            ..Call::post(format!("{}/bot{}/{method}", self.0.server.0, self.0.token), body)
        };
        Ok(call.json()?["result"].take())
    }

    /// Waits for updates. Asking with an `offset` confirms all before it.
    pub fn updates(&self, offset: Option<i64>, wait: bool) -> Result<Vec<Value>> {
        let timeout = if wait { POLL_SECONDS } else { 0 };
        let query = json!({"offset": offset.unwrap_or(0), "timeout": timeout, "allowed_updates": ["message", "callback_query"]});
        Ok(serde_json::from_value(self.call("getUpdates", query)?)?)
    }

    /// With no `parse_mode`, text is only text.
    fn message(&self, words: &str) -> Value {
        json!({"chat_id": self.0.chat, "text": text::shorten(words, MOST_BYTES), "link_preview_options": {"is_disabled": true}})
    }

    pub fn say(&self, words: &str, reply_to: Option<i64>) -> Result<()> {
        let mut message = self.message(words);
        if let Some(id) = reply_to {
            message["reply_parameters"] =
                json!({"message_id": id, "allow_sending_without_reply": true});
        }
        self.call("sendMessage", message).map(drop)
    }

    /// The session that one of our messages is about. The message then stays, as part of the chat.
    pub fn answered(message: i64) -> Result<Option<Address>> {
        files::update("telegram", |sent: &mut Sent| {
            sent.standing.retain(|_, standing| *standing != message);
            sent.addresses.get(&message).cloned()
        })
    }

    /// Message ids start anew in another chat.
    pub fn forget_messages() -> Result<()> {
        files::update("telegram", |sent: &mut Sent| *sent = Sent::default())
    }

    fn delete(&self, message: Option<i64>) -> Result<()> {
        message.map_or(Ok(()), |id| {
            self.call("deleteMessage", json!({"chat_id": self.0.chat, "message_id": id})).map(drop)
        })
    }
}

impl Channel for Telegram {
    fn send(&mut self, ping: &Ping) -> Result<()> {
        let mut message = self.message(&format!(
            "{}\n{}",
            text::shorten(&ping.title, 200),
            ping.long_body(MOST_BYTES)
        ));
        if !ping.buttons.is_empty() {
            let rows = ping
                .buttons
                .iter()
                .map(|button| json!([{"text": button.label, "callback_data": button.data}]));
            message["reply_markup"] = json!({"inline_keyboard": rows.collect::<Vec<_>>()});
        }
        let id = self.call("sendMessage", message)?["message_id"].as_i64().unwrap_or_default();
        let replaced = files::update("telegram", |sent: &mut Sent| {
            if sent.addresses.len() >= MOST_REMEMBERED {
                sent.addresses.pop_first();
            }
            sent.addresses.extend(ping.address.clone().map(|address| (id, address)));
            let replaced = sent.standing.remove(&ping.tag);
            super::remember(&mut sent.standing, Some((ping.tag.clone(), id)));
            replaced
        })?;
        let _ = self.delete(replaced);
        Ok(())
    }

    fn withdraw(&mut self, tag: &str) -> Result<()> {
        self.delete(files::update("telegram", |sent: &mut Sent| sent.standing.remove(tag))?)
    }
}
