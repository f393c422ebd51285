//! Telegram's Bot API, for the one paired chat.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::http::{self, Call};
use super::{Channel, Content, Inbox, Incoming, Ping, Posted};
use crate::config;
use crate::core::text;
use crate::sys::files;

pub const SERVER: &str = "https://api.telegram.org";
/// The limit is 4096 UTF-16 units, and no text has more of those than bytes.
const MOST_BYTES: usize = 4096;
const POLL_SECONDS: u64 = 25;

pub struct Telegram(pub config::Telegram);

/// The message that is still to be withdrawn, by tag.
type Sent = BTreeMap<String, i64>;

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

    fn content(&self, update: &Value) -> Content {
        let (tap, message) = (&update["callback_query"], &update["message"]);
        let is_paired =
            |from: &Value, chat: &Value| from["id"] == self.0.user && chat["id"] == self.0.chat;
        if is_paired(&tap["from"], &tap["message"]["chat"]) {
            return Content::Tap(tap["data"].as_str().unwrap_or_default().into());
        }
        if !is_paired(&message["from"], &message["chat"]) {
            return Content::Ignored;
        }
        let Some(words) = message["text"].as_str() else { return Content::NotText };
        let quoted = message["reply_to_message"]["message_id"].as_i64();
        // A message that was answered stays, as part of the chat.
        let _ =
            files::update("telegram", |sent: &mut Sent| sent.retain(|_, id| Some(*id) != quoted));
        Content::Text { words: words.into(), quotes: quoted.map(|id| id.to_string()) }
    }

    /// Message ids start anew in another chat.
    pub fn forget_messages() -> Result<()> {
        files::update("telegram", |sent: &mut Sent| sent.clear())
    }

    fn delete(&self, message: Option<i64>) -> Result<()> {
        message.map_or(Ok(()), |id| {
            self.call("deleteMessage", json!({"chat_id": self.0.chat, "message_id": id})).map(drop)
        })
    }
}

impl Channel for Telegram {
    fn send(&mut self, ping: &Ping) -> Result<()> {
        self.post(ping).map(drop)
    }

    fn withdraw(&mut self, tag: &str) -> Result<()> {
        self.delete(files::update("telegram", |sent: &mut Sent| sent.remove(tag))?)
    }

    fn inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
    }
}

impl Inbox for Telegram {
    fn post(&self, ping: &Ping) -> Result<Posted> {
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
        let posted = self.call("sendMessage", message)?;
        let id = posted["message_id"].as_i64().unwrap_or_default();
        let replaced = files::update("telegram", |sent: &mut Sent| {
            let replaced = sent.remove(&ping.tag);
            super::remember(sent, Some((ping.tag.clone(), id)));
            replaced
        });
        let _ = self.delete(replaced.unwrap_or_default());
        Ok(Posted { id: id.to_string(), second: posted["date"].as_u64() })
    }

    fn read(
        &self,
        cursor: Value,
        _: Duration,
        take: &mut dyn FnMut(Incoming) -> Result<()>,
    ) -> Result<()> {
        for update in self.updates(cursor.as_i64(), true)? {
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
