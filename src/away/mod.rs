//! Away mode: hooks that wait for a phone, and replies on their way to a session.

pub mod courier;
pub mod hold;
mod inbox;
pub mod ledger;
mod prompt;
mod typing;

use std::thread::JoinHandle;

use anyhow::Result;

use crate::board::Row;
use crate::channel::{self, Ping};
use crate::config::{Config, Pairings};
use crate::core::moment::Kind;
use crate::core::secrets;
use crate::modes::Modes;
use crate::sys;

/// The watcher's threads for away mode. Each ends by itself.
#[derive(Default)]
pub struct Errands {
    courier: Option<JoinHandle<()>>,
    telegram: Option<JoinHandle<()>>,
    ntfy: Option<JoinHandle<()>>,
}

impl Errands {
    /// Starts those that are needed and not running.
    pub fn start(&mut self, modes: Modes, pairings: &Pairings) {
        let ensure = |thread: &mut Option<JoinHandle<()>>, needed: bool, work: fn()| {
            if needed && thread.as_ref().is_none_or(JoinHandle::is_finished) {
                *thread = Some(std::thread::spawn(work));
            }
        };
        let away = modes.is_away();
        let first_look = self.courier.is_none();
        ensure(&mut self.courier, away || first_look, courier::run);
        ensure(&mut self.telegram, away && pairings.telegram.is_some(), inbox::read_telegram);
        ensure(
            &mut self.ntfy,
            away && pairings.ntfy.as_ref().is_some_and(|topic| topic.answers),
            inbox::read_ntfy,
        );
    }

    pub fn is_busy(&self) -> bool {
        self.courier.as_ref().is_some_and(|courier| !courier.is_finished())
    }
}

/// Turns away mode on or off, and says how things stand.
pub fn switch(on: bool) -> Result<String> {
    Modes::change(|modes| modes.away_since = on.then(|| modes.away_since.unwrap_or(sys::now())))?;
    Ok(status())
}

pub fn status() -> String {
    let (modes, now) = (Modes::load(), sys::now());
    let Some(since) = modes.away_since else { return "Away mode is off.".into() };
    let pairings = Pairings::load().unwrap_or_default();
    let probe = Ping {
        away: true,
        audience: channel::Audience::Away,
        ..Ping::new("", Kind::Done, "", "", "")
    };
    let routes = channel::routes(&Config::load().unwrap_or_default().pings, &pairings);
    let names: Vec<_> =
        routes.iter().filter(|route| route.policy.admits(&probe)).map(|route| route.name).collect();
    let mut lines =
        vec![format!("Away mode is on (for {}).", crate::core::text::age(now.since(since)))];
    lines.push(match names.is_empty() {
        true => "Nothing reaches your phone yet: run `claude-state pair telegram` or `claude-state pair ntfy`.".into(),
        false => format!("Sending to: {}.", names.join(", ")),
    });
    lines.extend(
        pairings
            .ntfy
            .filter(|topic| !topic.answers)
            .map(|_| "The ntfy topic is public, so it only sends.".into()),
    );
    lines.extend(modes.is_muted(now).then(|| "Pings are muted: run `claude-state unmute`.".into()));
    lines.join("\n")
}

/// Every session's state, most urgent first, for a phone.
pub fn overview(rows: &[Row], detail: bool) -> String {
    let glyphs = crate::tmux::options::Options::default();
    let line = |row: &Row| {
        let entry = row.entry();
        let place = entry.location.map(|location| format!(" ({location})")).unwrap_or_default();
        let more = [entry.title, entry.detail]
            .into_iter()
            .filter(|text| detail && !text.is_empty() && *text != entry.project);
        let more: String = more
            .map(|text| format!("\n    {}", crate::core::text::clip(&secrets::mask(&text), 80)))
            .collect();
        format!("{} {}{place}: {}{more}", glyphs.glyph(row.state, false), entry.project, row.state)
    };
    if rows.is_empty() {
        "No sessions.".into()
    } else {
        rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
