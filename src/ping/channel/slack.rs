//! A Slack incoming webhook.

use anyhow::Result;
use serde_json::json;

use super::http::{Call, Url};
use super::route::escape_markup;
use super::{Channel, Ping, Registration, Route};

pub const CHANNEL: Registration = Registration {
    keys: &["slack"],
    routes: |files| Route::webhook(files, "slack", Slack),
    pairing: None,
};

struct Slack(Url);

impl Channel for Slack {
    fn send(&self, ping: &Ping) -> Result<()> {
        // Escaping also disarms mentions, which are written `<!channel>`.
        let text = escape_markup(&format!("{}\n{}", ping.title, ping.long_body(3000)));
        let message = json!({"text": text, "mrkdwn": false, "unfurl_links": false});
        Call::post(self.0.0.clone(), message).json().map(drop)
    }
}
