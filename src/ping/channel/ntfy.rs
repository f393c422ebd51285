//! ntfy: sending within the server's daily limit, and reading what the phone posts back.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, FromArgMatches};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ureq::{Body, http::Response};

use super::http::{Call, Refused, Url};
use super::inbox::claim_text;
use super::pairing::{self, Paired, Pairing};
use super::route::swap_sent;
use super::{Button, Channel, Content, Files, Inbox, Incoming, Ping, Posted};
use super::{Registration, Route, Take, When};
use crate::core::text;
use crate::sys::toml_file::TomlFile;
use crate::sys::{self, notes};

const NAME: &str = "ntfy";
const PAIRED: &str = "ntfy (paired)";
const PUBLIC_SERVER: &str = "https://ntfy.sh";
/// The tag of the one message that shows every session.
const STATUS: &str = "status";
/// What a button posts starts with this.
const TAP: &str = "claude-state:";
/// The stream names no sender, so our own messages carry this. Apps show it as an emoji.
const OUR_TAG: &str = "robot";
/// From 4096 bytes on, a message becomes an attachment. The whole request has 8 KiB.
const MOST_BYTES: usize = 3500;
const MOST_BUTTONS: usize = 3;
/// A connection that a sleep has broken says nothing, so each one is given up after this.
const STREAM_LASTS: Duration = Duration::from_secs(50);
/// The public service's messages for a day. It is assumed of a server that does not give its own.
const USUAL_LIMIT: u64 = 250;
const LIMIT_REACHED: u64 = 42908;
const LIMIT_MESSAGE: &str =
    "the server's limit of messages for the day is reached, so nothing is sent until midnight UTC";
/// After a burst, the server allows one request in this time. Its refusal does not say so.
const REQUEST_INTERVAL: Duration = Duration::from_secs(5);

/// For users with no tier, the server mixes up who sent requests that come from one address at
/// once: it refuses one with a token, or admits one without.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// What one server has taken from one account today. Withdrawals count as messages.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Usage {
    /// Since the Unix epoch. The server starts counting anew at midnight UTC.
    day: u64,
    messages: u64,
    limit_reached: bool,
}

/// The ids that have been read of the latest second. A stream can only be resumed by the second.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    second: u64,
    ids: Vec<String>,
}

#[derive(Deserialize)]
struct Event {
    id: String,
    time: u64,
    event: String,
    #[serde(default)]
    message: String,
    #[serde(default)]
    tags: Vec<String>,
}

pub const CHANNEL: Registration = Registration {
    keys: &[NAME],
    routes,
    pairing: Some(Pairing { command: || Flags::augment_args(clap::Command::new(NAME)), run: pair }),
};

/// Without a topic, it only says how the paired topic is used.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    server: Option<Url>,
    topic: Option<Topic>,
    token: Option<String>,
    when: Option<When>,
    detail: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Topic(String);

impl TryFrom<String> for Topic {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Topic, &'static str> {
        let valid = (1..=64).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        valid.then_some(Topic(name)).ok_or("a topic is 1 to 64 letters, digits, - and _")
    }
}

/// As it is stored among the pairings.
#[derive(Clone, Serialize, Deserialize)]
struct Ntfy {
    server: Url,
    topic: Topic,
    token: Option<String>,
    /// The server refused anonymous access when it was paired, so answers can be trusted.
    answers: bool,
}

fn routes(files: &Files) -> Result<Vec<Route>> {
    let Settings { server, topic, token, when, detail } = files.setting(NAME)?.unwrap_or_default();
    let (server, when_paired) =
        (server.unwrap_or(Url(PUBLIC_SERVER.into())), when.filter(|_| topic.is_none()));
    let own = topic.map(|topic| Route::local(NAME, Ntfy { server, topic, token, answers: false }));
    let paired = files.pairings.get::<Ntfy>(&[NAME])?.map(|topic| Route::local(PAIRED, topic));
    let own = own.map(|route| route.outside(when, detail));
    let paired = paired.map(|route| route.paired(files, when_paired, detail));
    Ok(own.into_iter().chain(paired).collect())
}

impl Ntfy {
    fn url(&self) -> String {
        format!("{}/{}", self.server.0, self.topic.0)
    }

    fn call(&self, call: Call) -> Result<Response<Body>> {
        self.call_as(self.token.as_deref(), call)
    }

    fn call_as(&self, token: Option<&str>, call: Call) -> Result<Response<Body>> {
        let _turn = ONE_AT_A_TIME.lock();
        Call { token, ..call }.checked().map_err(|mut error| {
            let refused = error.downcast_mut::<Refused>();
            if let Some(refused) = refused.filter(|refused| refused.status == Some(429)) {
                refused.pause = refused.pause.max(Some(REQUEST_INTERVAL));
            }
            error
        })
    }

    fn usage<T>(&self, token: Option<&str>, change: impl FnOnce(&mut Usage) -> T) -> Result<T> {
        let account = sys::digest(&format!("{} {token:?}", self.server.0));
        notes::update(&format!("ntfy-usage-{account}"), |usage: &mut Usage| {
            let day = sys::wall_now().seconds() / 86_400;
            if usage.day < day {
                *usage = Usage { day, ..Usage::default() };
            }
            change(usage)
        })
    }

    /// Makes a request that counts as a message. Past the day's limit none is made, since the
    /// public service bans an address that goes on.
    fn spend(&self, token: Option<&str>, call: Call) -> Result<Value> {
        ensure!(!self.usage(token, |usage| usage.limit_reached).unwrap_or(false), LIMIT_MESSAGE);
        let response = self.call_as(token, call);
        let refused = response.as_ref().err().and_then(Refused::of);
        let limit_reached = refused.is_some_and(|refused| refused.answer["code"] == LIMIT_REACHED);
        let _ = self.usage(token, |usage| {
            usage.messages += u64::from(response.is_ok());
            usage.limit_reached |= limit_reached;
        });
        ensure!(!limit_reached, LIMIT_MESSAGE);
        Ok(serde_json::from_reader(response?.into_body().into_reader()).unwrap_or_default())
    }

    /// The share of the day's messages that is used, in percent.
    fn used_percent(&self) -> u64 {
        let usage = self.usage(self.token.as_deref(), |usage| usage.clone()).unwrap_or_default();
        if usage.limit_reached {
            return 100;
        }
        // The server also counts what others send from this address or account.
        let ask = || {
            let call = Call::new("GET", format!("{}/v1/account", self.server.0));
            let body = self.call(call).ok()?.into_body().into_reader();
            let account: Value = serde_json::from_reader(body).ok()?;
            account["stats"]["messages"].as_u64().zip(account["limits"]["messages"].as_u64())
        };
        let (used, limit) = ask().unwrap_or((usage.messages, USUAL_LIMIT));
        used.saturating_mul(100).checked_div(limit).unwrap_or(0)
    }

    /// Withdrawals and the status get only the first quarter of the day's messages.
    fn has_spare_messages(&self) -> bool {
        self.used_percent() < 25
    }

    fn request(&self, query: &str, mut message: Value) -> Call<'_> {
        message["topic"] = self.topic.0.as_str().into();
        message["tags"] = json!([OUR_TAG]);
        Call::post(format!("{}{query}", self.server.0), message)
    }

    fn publish(&self, query: &str, message: Value) -> Result<Value> {
        self.spend(self.token.as_deref(), self.request(query, message))
    }

    /// Whether the server keeps strangers from both reading and writing the topic.
    fn is_private(&self) -> Result<bool> {
        let is_refused = |result: Result<()>| match result {
            Ok(()) => Ok(false),
            Err(error) => match Refused::of(&error).and_then(|refused| refused.status) {
                Some(401 | 403) => Ok(true),
                _ => Err(error),
            },
        };
        let read = Call::new("GET", format!("{}/json?poll=1&since=none", self.url()));
        let write = json!({"message": "Access check", "priority": 1, "cache": "no"});
        Ok(is_refused(self.call_as(None, read).map(drop))?
            && is_refused(self.spend(None, self.request("", write)).map(drop))?)
    }

    fn stop_taking_answers(&self) -> Result<()> {
        pairing::store(NAME, &Ntfy { answers: false, ..self.clone() })?;
        let why =
            "Anyone can use this topic now, so answers are no longer accepted. Pair it again.";
        self.say(why, None)?;
        bail!(why)
    }

    fn action(&self, button: &Button) -> Value {
        let authorization = format!("Bearer {}", self.token.as_deref().unwrap_or_default());
        let headers = json!({"Authorization": authorization, "Priority": "1"});
        let body = format!("{TAP}{}", button.data);
        json!({"action": "http", "label": button.label, "url": self.url(), "body": body, "headers": headers, "clear": true})
    }

    /// Notes how many messages a tag has now, and returns how many it had.
    fn note_sent(&self, tag: &str, parts: usize) -> usize {
        let note = format!("ntfy-{}", sys::digest(&self.url()));
        swap_sent(&note, tag, (parts > 0).then_some(parts)).ok().flatten().unwrap_or(0)
    }

    fn delete(&self, tag: &str, part: usize) -> Result<()> {
        let call = Call::new("DELETE", format!("{}/{tag}-{part}", self.url()));
        self.spend(self.token.as_deref(), call).map(drop)
    }

    /// Deletes the messages of a tag after the first `kept`, while there are messages to spare.
    fn keep_only(&self, tag: &str, kept: usize) -> Result<()> {
        let mut parts = (kept..self.note_sent(tag, kept)).take_while(|_| self.has_spare_messages());
        parts.try_for_each(|part| self.delete(tag, part))
    }
}

impl Channel for Ntfy {
    fn send(&self, ping: &Ping) -> Result<()> {
        self.post(ping).map(drop)
    }

    fn withdraw(&self, tag: &str) -> Result<()> {
        self.keep_only(tag, 0)
    }

    fn inbox(&self) -> Option<&dyn Inbox> {
        self.answers.then_some(self)
    }

    fn status_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(if self.server.0 == PUBLIC_SERVER { 15 * 60 } else { 15 }))
    }

    fn show_status(&self, status: Option<&str>) -> Result<()> {
        let Some(status) = status.filter(|_| self.has_spare_messages()) else {
            // One that is no longer updated would go stale.
            let is_due = self.note_sent(STATUS, 0) > 0 && self.used_percent() < 50;
            return if is_due { self.delete(STATUS, 0) } else { Ok(()) };
        };
        let message = text::shorten(status, MOST_BYTES);
        let id = format!("{STATUS}-0");
        // With `up`, it is not pushed to an iPhone, which would show each update as a new message,
        // and so it does not count against the limit of the server's `upstream-base-url`.
        let update =
            json!({"title": "Sessions", "message": message, "priority": 1, "sequence_id": id});
        self.publish("/?up=1", update)?;
        self.note_sent(STATUS, 1);
        Ok(())
    }
}

fn posted(message: &Value) -> Posted {
    Posted {
        id: message["id"].as_str().unwrap_or_default().into(),
        second: message["time"].as_u64(),
    }
}

impl Inbox for Ntfy {
    fn post(&self, ping: &Ping) -> Result<Posted> {
        let buttons = if self.answers { &ping.buttons[..] } else { &[] };
        let actions: Vec<_> = buttons.iter().map(|button| self.action(button)).collect();
        let mut rows = actions.chunks(MOST_BUTTONS);
        let (title, body) = (text::shorten(&ping.title, 200), ping.long_body(MOST_BYTES));
        let publish = |part: usize, message: &str, priority: u8, actions: &[Value]| {
            let id = format!("{}-{part}", ping.tag);
            self.publish("", json!({"title": title, "message": message, "priority": priority, "actions": actions, "sequence_id": id}))
        };
        let priority = if ping.kind.is_urgent() { 4 } else { 3 };
        let first = publish(0, &body, priority, rows.next().unwrap_or_default())?;
        let mut parts = 1;
        for row in rows {
            publish(parts, "More options", 2, row)?;
            parts += 1;
        }
        let _ = self.keep_only(&ping.tag, parts);
        Ok(posted(&first))
    }

    fn claim(&self) -> Result<Option<Posted>> {
        // `up` keeps it from an iPhone, as it does the status.
        let claim = json!({"message": claim_text(), "priority": 1, "sequence_id": "claim"});
        Ok(Some(posted(&self.publish("/?up=1", claim)?)))
    }

    fn read(&self, cursor: Value, age: Duration, take: Take) -> Result<()> {
        if !self.is_private()? {
            return self.stop_taking_answers();
        }
        let mut cursor: Position = serde_json::from_value(cursor).unwrap_or_default();
        // An age needs no agreement between our clock and the server's.
        let by_age = sys::wall_now().seconds().saturating_sub(age.as_secs()) > cursor.second;
        let since =
            if by_age { format!("{}s", age.as_secs() + 1) } else { cursor.second.to_string() };
        let url = format!("{}/json?since={since}", self.url());
        let stream = self.call(Call { within: STREAM_LASTS, ..Call::new("GET", url) })?;
        let lines = BufReader::new(stream.into_body().into_reader()).lines().map_while(Result::ok);
        for event in lines.filter_map(|line| serde_json::from_str::<Event>(&line).ok()) {
            let is_read = event.time < cursor.second || cursor.ids.contains(&event.id);
            let content = match (event.event.as_str(), event.message.strip_prefix(TAP)) {
                ("open", _) => Content::Clock,
                (kind, _) if kind != "message" || is_read => continue,
                _ if event.tags.iter().any(|tag| tag == OUR_TAG) => Content::of_own(&event.message),
                (_, Some(data)) => Content::Tap(data.into()),
                _ => Content::Text { words: event.message, quotes: None },
            };
            if !matches!(content, Content::Clock) {
                if event.time > cursor.second {
                    cursor = Position { second: event.time, ids: Vec::new() };
                }
                cursor.ids.push(event.id.clone());
            }
            let (id, second) = (event.id, Some(event.time));
            take(Incoming { id, second, cursor: json!(cursor), content })?;
        }
        Ok(())
    }

    fn say(&self, words: &str, _: Option<&str>) -> Result<()> {
        self.publish("", json!({"message": text::shorten(words, MOST_BYTES)})).map(drop)
    }

    /// The stream has both sides' messages, in order.
    fn precedes(&self, ours: &Posted, theirs: &Incoming) -> bool {
        Position::deserialize(&theirs.cursor).is_ok_and(|read| read.ids.contains(&ours.id))
    }
}

/// Make an unguessable topic, and show it as a QR code
#[derive(Args)]
struct Flags {
    /// Your own server [default: that of the configuration, else https://ntfy.sh]
    #[arg(long, value_name = "URL", value_parser = Url::parse)]
    server: Option<Url>,
    /// Read an access token from stdin
    #[arg(long)]
    with_token: bool,
}

fn pair(flags: &clap::ArgMatches, config: &TomlFile) -> Result<Paired> {
    let Flags { server, with_token } = Flags::from_arg_matches(flags)?;
    let settings: Settings = config.get(&["pings", NAME])?.unwrap_or_default();
    let usual = settings.server.unwrap_or(Url(PUBLIC_SERVER.into()));
    let server = server.unwrap_or(usual.clone());
    // A token is for its own server only.
    let known_token = settings.token.filter(|_| server == usual);
    let token = if with_token { Some(pairing::read_secret("Access token")?) } else { known_token };
    let topic = Topic(format!("claude-state-{}", sys::token()));
    let mut ntfy = Ntfy { server, topic, token, answers: false };
    ntfy.say("Paired with claude-state.", None)
        .context("the server does not take messages for a new topic")?;
    ntfy.answers = ntfy.token.is_some() && ntfy.is_private()?;
    let iphone = " An iPhone gets messages at once only if the server has `upstream-base-url` set.";
    let iphone = if ntfy.server.0 == PUBLIC_SERVER { "" } else { iphone };
    pairing::show_link(&format!("Subscribe to this topic in the ntfy app.{iphone}"), &ntfy.url())?;
    pairing::store(NAME, &ntfy)?;
    let message = match ntfy.answers {
        true => "Paired. The server keeps strangers out, so you can answer from the topic.",
        false => {
            "Paired, to send only: anyone who learns this topic could forge an answer.\nFor answers, use a server that refuses anonymous access, with --server and --with-token."
        }
    };
    Ok(Paired { route: PAIRED, cursor: Value::Null, message })
}
