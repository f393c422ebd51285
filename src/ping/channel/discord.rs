//! A Discord webhook.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::http::{Call, Url};
use super::route::remember;
use super::{Channel, Ping, Registration, Route};
use crate::core::text;
use crate::sys::notes;

const MOST_CHARACTERS: usize = 2000;
/// Discord may block a client that does not name itself in this form.
const USER_AGENT: &str =
    concat!("DiscordBot (https://docs.rs/claude-state, ", env!("CARGO_PKG_VERSION"), ")");
const SUPPRESS_EMBEDS: u32 = 1 << 2;

/// The ids of our messages, by tag.
type Sent = BTreeMap<String, String>;

pub const CHANNEL: Registration = Registration {
    keys: &["discord"],
    routes: |files| Route::webhook(files, "discord", Discord),
    pairing: None,
};

struct Discord(Url);

impl Discord {
    /// The webhook's URL may name a thread in its query.
    fn url(&self, path: &str, query: &str) -> String {
        let (base, own) = self.0.0.split_once('?').unwrap_or((&self.0.0, ""));
        let query: Vec<_> = [own, query].into_iter().filter(|part| !part.is_empty()).collect();
        format!("{base}{path}?{}", query.join("&")).trim_end_matches('?').into()
    }
}

impl Channel for Discord {
    fn send(&self, ping: &Ping) -> Result<()> {
        let content =
            format!("**{}**\n{}", escape(&ping.title), escape(&ping.long_body(MOST_CHARACTERS)));
        let content = text::shorten(&content, MOST_CHARACTERS);
        let message = json!({"content": content, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS});
        // Without `wait`, a lost message gives no error.
        let sent = call(Call::post(self.url("", "wait=true"), message))?;
        let _ = self.withdraw(&ping.tag);
        let id = sent["id"].as_str().map(|id| (ping.tag.clone(), id.to_owned()));
        notes::update("discord", |sent: &mut Sent| remember(sent, id))
    }

    fn withdraw(&self, tag: &str) -> Result<()> {
        let Some(id) = notes::update("discord", |sent: &mut Sent| sent.remove(tag))? else {
            return Ok(());
        };
        call(Call::new("DELETE", self.url(&format!("/messages/{id}"), ""))).map(drop)
    }
}

fn call(call: Call) -> Result<serde_json::Value> {
    Call { user_agent: USER_AGENT, ..call }.json()
}

fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| "\\*_~`|<>#[]".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}
