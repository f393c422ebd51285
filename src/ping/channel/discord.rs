//! A Discord webhook.

use anyhow::Result;
use serde_json::json;

use super::http::{Call, Url};
use super::route::swap_sent;
use super::{Channel, Ping, Registration, Route};
use crate::core::text;

const MOST_CHARACTERS: usize = 2000;
/// Discord may block a client that does not name itself in this form.
const USER_AGENT: &str =
    concat!("DiscordBot (https://docs.rs/claude-state, ", env!("CARGO_PKG_VERSION"), ")");
const SUPPRESS_EMBEDS: u32 = 1 << 2;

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
        let escape = |words: &str| text::backslashed(words, "\\*_~`|<>#[]");
        let [title, body] =
            [&ping.title, &ping.long_body(MOST_CHARACTERS)].map(|words| escape(words));
        let content = text::shorten(&format!("**{title}**\n{body}"), MOST_CHARACTERS);
        let message = json!({"content": content, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS});
        // Without `wait`, a lost message gives no error.
        let sent = call(Call::post(self.url("", "wait=true"), message))?;
        let _ = self.withdraw(&ping.tag);
        swap_sent("discord", &ping.tag, sent["id"].as_str().map(String::from)).map(drop)
    }

    fn withdraw(&self, tag: &str) -> Result<()> {
        let Some(id) = swap_sent::<String>("discord", tag, None)? else { return Ok(()) };
        call(Call::new("DELETE", self.url(&format!("/messages/{id}"), ""))).map(drop)
    }
}

fn call(call: Call) -> Result<serde_json::Value> {
    Call { user_agent: USER_AGENT, ..call }.json()
}
