//! A Slack incoming webhook.

use anyhow::Result;
use serde_json::json;

use super::http::Call;
use super::{Channel, Ping, escape_markup};
use crate::config::Url;

pub struct Slack(pub Url);

impl Channel for Slack {
    fn send(&mut self, ping: &Ping) -> Result<()> {
        // Escaping also disarms mentions, which are written `<!channel>`.
        let text = escape_markup(&format!("{}\n{}", ping.title, ping.long_body(3000)));
        let message = json!({"text": text, "mrkdwn": false, "unfurl_links": false});
        Call::post(self.0.0.clone(), message).json().map(drop)
    }
}
