//! Away mode: hooks that wait for a phone, and replies on their way to a session.

pub mod courier;
pub mod hold;
mod inbox;
pub mod ledger;
mod prompt;
mod typing;

use std::collections::BTreeMap;
use std::process::Child;
use std::thread::JoinHandle;

use anyhow::Result;

use crate::board::Row;
use crate::config::{Pairings, When};
use crate::core::{Session, secrets};
use crate::modes::Modes;
use crate::ping::channel::{Reach, Route};
use crate::ping::settings::Settings;
use crate::sys::{self, process};

/// The watcher's threads for away mode. Each ends by itself.
pub struct AwayThreads {
    courier: Option<JoinHandle<()>>,
    /// By channel.
    inboxes: BTreeMap<&'static str, Option<JoinHandle<()>>>,
    /// A machine that sleeps answers nobody.
    keeping_awake: Option<Child>,
}

impl AwayThreads {
    pub fn new() -> AwayThreads {
        ledger::keep_in_memory();
        AwayThreads { courier: None, inboxes: BTreeMap::new(), keeping_awake: None }
    }

    /// Starts those that are needed and not running.
    pub fn start(&mut self, modes: Modes, routes: &[Route]) {
        fn ensure(thread: &mut Option<JoinHandle<()>>, work: impl FnOnce() + Send + 'static) {
            if thread.as_ref().is_none_or(JoinHandle::is_finished) {
                *thread = Some(std::thread::spawn(work));
            }
        }
        if modes.is_away() || self.courier.is_none() {
            ensure(&mut self.courier, courier::run);
        }
        if !modes.is_away() {
            self.keeping_awake.take().map(|mut child| (child.kill(), child.wait()));
            return;
        }
        self.keeping_awake = self.keeping_awake.take().or_else(process::keep_awake);
        for &Route { name, .. } in routes.iter().filter(|route| route.channel.inbox().is_some()) {
            ensure(self.inboxes.entry(name).or_default(), move || inbox::read(name));
        }
    }

    pub fn is_busy(&self) -> bool {
        self.courier.as_ref().is_some_and(|courier| !courier.is_finished())
    }
}

/// Turns away mode on or off, and says how things stand.
pub fn switch(on: bool) -> Result<String> {
    let running = Modes::load().away_since;
    let since = running.unwrap_or_else(sys::now);
    if on && running.is_none() {
        inbox::begin(since)?;
    }
    Modes::change(|modes| modes.away_since = on.then_some(since))?;
    Ok(status())
}

pub fn status() -> String {
    let (modes, now) = (Modes::load(), sys::now());
    let Some(since) = modes.away_since else { return "Away mode is off.".into() };
    let mut routes = Settings::current().routes();
    routes.retain(|Route { policy, .. }| {
        policy.when != When::Reminders && (policy.answerable || policy.reach != Reach::ThisMachine)
    });
    let names: Vec<_> = routes.iter().map(|route| route.name).collect();
    let mut lines =
        vec![format!("Away mode is on (for {}).", crate::core::text::age(now.since(since)))];
    lines.push(match names.is_empty() {
        true => "Nothing reaches your phone yet: run `claude-state pair telegram` or `claude-state pair ntfy`.".into(),
        false => format!("Sending to: {}.", names.join(", ")),
    });
    let topic = Pairings::load().unwrap_or_default().ntfy;
    lines.extend(
        topic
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
        let place = row.pane.map(|pane| format!(" ({})", pane.location())).unwrap_or_default();
        let (project, masked) =
            (row.project(), row.session().filter(|_| detail).map(Session::masked));
        let more = masked.iter().flat_map(|session| [session.title(), session.detail()]);
        let more: String = more
            .filter(|text| !text.is_empty() && *text != project)
            .map(|text| format!("\n    {}", crate::core::text::clip(&secrets::mask(&text), 80)))
            .collect();
        format!("{} {project}{place}: {}{more}", glyphs.glyph(row.state, false), row.state)
    };
    if rows.is_empty() {
        "No sessions.".into()
    } else {
        rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
