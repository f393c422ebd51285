//! ntfy: sending, and reading what the phone posts back.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::{Body, http::Response};

use super::http::Call;
use super::{Button, Channel, Ping};
use crate::config::{self, Url};
use crate::core::text;
use crate::sys::files;

pub const PUBLIC_SERVER: &str = "https://ntfy.sh";
pub const PAIRED: &str = "ntfy (paired)";
/// The tag of the one message that shows every session.
pub const STATUS: &str = "status";
/// What a button posts starts with this.
pub const TAP: &str = "claude-state:";
/// The stream names no sender, so our own messages carry this. Apps show it as an emoji.
const OUR_TAG: &str = "robot";
/// From 4096 bytes on, a message becomes an attachment. The whole request has 8 KiB.
const MOST_BYTES: usize = 3500;
const MOST_BUTTONS: usize = 3;
/// A connection that a sleep has broken says nothing, so each one is given up after this.
const STREAM_LASTS: Duration = Duration::from_secs(50);

/// For users with no tier, the server mixes up who sent requests that come from one address at
/// once: it refuses one with a token, or admits one without.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// How many messages each tag has on the phone.
type Sent = BTreeMap<String, usize>;

pub struct Ntfy(pub config::Ntfy);

#[derive(Deserialize)]
pub struct Message {
    pub id: String,
    pub time: u64,
    #[serde(default)]
    pub message: String,
    event: String,
    #[serde(default)]
    tags: Vec<String>,
}

impl Ntfy {
    pub fn configured(settings: &config::Remote) -> Option<Ntfy> {
        let server = settings.server.clone().unwrap_or(Url(PUBLIC_SERVER.into()));
        Some(Ntfy(config::Ntfy {
            server,
            topic: settings.topic.clone()?,
            token: settings.token.clone(),
            answers: false,
        }))
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.0.server.0, self.0.topic.0)
    }

    fn call(&self, call: Call) -> Result<Response<Body>> {
        let _turn = ONE_AT_A_TIME.lock();
        Call { token: self.0.token.as_deref(), ..call }.checked()
    }

    fn publish(&self, mut message: Value) -> Result<()> {
        message["topic"] = self.0.topic.0.as_str().into();
        message["tags"] = json!([OUR_TAG]);
        self.call(Call::post(self.0.server.0.clone(), message)).map(drop)
    }

    pub fn say(&self, words: &str) -> Result<()> {
        self.publish(json!({"message": text::shorten(words, MOST_BYTES)}))
    }

    /// Whether the server keeps strangers from both reading and writing the topic.
    pub fn is_private(&self) -> Result<bool> {
        let refused = |call: Call| -> Result<bool> {
            let _turn = ONE_AT_A_TIME.lock();
            let status = call.open()?.status();
            anyhow::ensure!(status.is_success() || status == 401 || status == 403, "HTTP {status}");
            Ok(!status.is_success())
        };
        let probe = json!({"topic": self.0.topic.0, "message": "Access check", "tags": [OUR_TAG], "priority": 1, "cache": "no"});
        Ok(refused(Call::new("GET", format!("{}/json?poll=1&since=none", self.url())))?
            && refused(Call::post(self.0.server.0.clone(), probe))?)
    }

    /// What others have posted from the second `since` on, as it comes. It ends within a minute.
    pub fn messages(&self, since: u64) -> Result<impl Iterator<Item = Message> + use<>> {
        let call = Call {
            within: STREAM_LASTS,
            ..Call::new("GET", format!("{}/json?since={since}", self.url()))
        };
        let lines = BufReader::new(self.call(call)?.into_body().into_reader())
            .lines()
            .map_while(Result::ok);
        let messages = lines.filter_map(|line| serde_json::from_str::<Message>(&line).ok());
        Ok(messages.filter(|message| {
            message.event == "message" && !message.tags.iter().any(|tag| tag == OUR_TAG)
        }))
    }

    fn action(&self, button: &Button) -> Value {
        let authorization = format!("Bearer {}", self.0.token.as_deref().unwrap_or_default());
        let headers = json!({"Authorization": authorization, "Priority": "1"});
        let body = format!("{TAP}{}", button.data);
        json!({"action": "http", "label": button.label, "url": self.url(), "body": body, "headers": headers, "clear": true})
    }

    fn ledger(&self) -> String {
        format!("ntfy-{}", crate::sys::digest(&self.url()))
    }

    fn delete(&self, tag: &str, parts: std::ops::Range<usize>) -> Result<()> {
        let mut calls =
            parts.map(|part| Call::new("DELETE", format!("{}/{tag}-{part}", self.url())));
        calls.try_for_each(|call| self.call(call).map(drop))
    }
}

impl Channel for Ntfy {
    fn send(&mut self, ping: &Ping) -> Result<()> {
        let buttons = if self.0.answers { &ping.buttons[..] } else { &[] };
        let mut rows = buttons
            .chunks(MOST_BUTTONS)
            .map(|row| row.iter().map(|button| self.action(button)).collect::<Vec<_>>());
        let (title, body) = (text::shorten(&ping.title, 200), ping.long_body(MOST_BYTES));
        let priority = if ping.tag == STATUS {
            1
        } else if ping.kind.is_urgent() {
            4
        } else {
            3
        };
        let first = json!({"message": body, "priority": priority, "actions": rows.next().unwrap_or_default()});
        let more =
            rows.map(|row| json!({"message": "More options", "priority": 2, "actions": row}));
        let mut parts = 0;
        for mut message in std::iter::once(first).chain(more) {
            (message["title"], message["sequence_id"]) =
                (title.as_str().into(), format!("{}-{parts}", ping.tag).into());
            self.publish(message)?;
            parts += 1;
        }
        let before = files::update(&self.ledger(), |sent: &mut Sent| {
            let before = sent.remove(&ping.tag);
            super::remember(sent, Some((ping.tag.clone(), parts)));
            before
        })?;
        let _ = self.delete(&ping.tag, parts..before.unwrap_or(0));
        Ok(())
    }

    fn withdraw(&mut self, tag: &str) -> Result<()> {
        let parts = files::update(&self.ledger(), |sent: &mut Sent| sent.remove(tag))?;
        self.delete(tag, 0..parts.unwrap_or(0))
    }
}
