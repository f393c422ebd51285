//! `config.toml`, which the user writes, and the pairings, which `pair` does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};

use crate::sys::{dirs, files};

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// More commands that run for ever.
    pub services: Vec<String>,
    pub pings: Pings,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pings {
    pub desktop: bool,
    pub sound: bool,
    pub terminal: Option<Escape>,
    pub tmux: bool,
    pub command: Vec<String>,
    pub ntfy: Option<Remote>,
    pub slack: Option<Webhook>,
    pub discord: Option<Webhook>,
    pub telegram: Option<Remote>,
    #[serde(with = "humantime_serde")]
    pub remind_after: Duration,
    #[serde(with = "humantime_serde")]
    pub remind_job_after: Duration,
    #[serde(with = "humantime_serde")]
    pub idle_after: Duration,
    pub subagents: bool,
    pub cwd: bool,
    pub summary: bool,
    pub summary_model: String,
}

impl Default for Pings {
    fn default() -> Pings {
        Pings {
            desktop: false,
            sound: true,
            terminal: None,
            tmux: false,
            command: Vec::new(),
            ntfy: None,
            slack: None,
            discord: None,
            telegram: None,
            remind_after: Duration::from_secs(5 * 60),
            remind_job_after: Duration::from_secs(30 * 60),
            idle_after: Duration::from_secs(60),
            subagents: false,
            cwd: false,
            summary: false,
            summary_model: "haiku".into(),
        }
    }
}

impl Pings {
    /// For a file that cannot be read: it may have said that no detail is to leave the machine.
    pub fn reticent() -> Pings {
        let paired = Some(Remote { detail: Some(false), ..Remote::default() });
        Pings { ntfy: paired.clone(), telegram: paired, ..Pings::default() }
    }
}

/// What is written to a terminal to make it notify.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Escape {
    Auto,
    Bell,
    Osc9,
    Osc99,
    Osc777,
}

/// Which pings a channel that leaves the machine gets.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum When {
    Always,
    Reminders,
    Away,
}

/// Without a topic, it only says how the paired channel is used.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remote {
    pub server: Option<Url>,
    pub topic: Option<Topic>,
    pub token: Option<String>,
    pub when: Option<When>,
    pub detail: Option<bool>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: Url,
    pub when: Option<When>,
    pub detail: Option<bool>,
}

/// It may be a secret, so it has no `Display` and no `Debug`.
#[derive(Clone, PartialEq, Serialize)]
pub struct Url(pub String);

impl std::str::FromStr for Url {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Url, &'static str> {
        let parsed = text.trim().parse::<ureq::http::Uri>().ok();
        let is_web = parsed.is_some_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
        is_web
            .then(|| Url(text.trim().trim_end_matches('/').into()))
            .ok_or("expected a URL that starts with https://")
    }
}

impl<'de> Deserialize<'de> for Url {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Url, D::Error> {
        String::deserialize(input)?.parse().map_err(D::Error::custom)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Topic(pub String);

impl TryFrom<String> for Topic {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Topic, &'static str> {
        let valid = (1..=64).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        valid.then_some(Topic(name)).ok_or("a topic is 1 to 64 letters, digits, - and _")
    }
}

impl Config {
    pub fn path() -> PathBuf {
        dirs::config().join("config.toml")
    }

    pub fn load() -> Result<Config> {
        read(&Config::path())
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pairings {
    pub telegram: Option<Telegram>,
    pub ntfy: Option<Ntfy>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Telegram {
    pub server: Url,
    pub token: String,
    pub chat: i64,
    pub user: i64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ntfy {
    pub server: Url,
    pub topic: Topic,
    pub token: Option<String>,
    /// The server refused anonymous access when it was paired, so answers can be trusted.
    pub answers: bool,
}

impl Pairings {
    pub fn path() -> PathBuf {
        dirs::data().join("pairings.toml")
    }

    pub fn load() -> Result<Pairings> {
        read(&Pairings::path())
    }

    pub fn save(&self) -> Result<()> {
        files::replace(&Pairings::path(), toml_edit::ser::to_string_pretty(self)?.as_bytes())
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = files::read_text(path)?.unwrap_or_default();
    toml_edit::de::from_str(&text)
        .map_err(|error| mistake(path, &text, error.span(), error.message()))
}

pub fn line_of(text: &str, span: Option<std::ops::Range<usize>>) -> usize {
    text.as_bytes()[..span.map_or(0, |span| span.start)].split(|&byte| byte == b'\n').count()
}

/// Names the line and never quotes a value from it: that could be a token.
fn mistake(
    path: &Path,
    text: &str,
    span: Option<std::ops::Range<usize>>,
    message: &str,
) -> anyhow::Error {
    let line = line_of(text, span);
    let message = match (message.split_once('"'), message.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) if before.ends_with("string ") => {
            format!("{}{after}", before.trim_end())
        }
        _ => crate::core::secrets::mask(message),
    };
    anyhow!("{}:{line}: {}", dirs::short(path), crate::core::text::line(&message))
}
