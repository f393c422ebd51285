//! `hook`: whatever it is given, it exits 0, soon, and prints only what the agent asks for.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use serde_json::Value;

use crate::agent::json::Object;
use crate::agent::{adapter, cursor};
use crate::away::hold;
use crate::config::Config;
use crate::core::{Agent, Event};
use crate::modes::Modes;
use crate::seat;
use crate::sys::{self, child, log};
use crate::track::{self, QUIET};
use crate::wake::{self, Request};

const MOST_BYTES: usize = 64 << 20;
const READ_DEADLINE: Duration = Duration::from_millis(500);
const DEADLINE: Duration = Duration::from_millis(800);

#[derive(clap::Args, Default)]
pub struct Hook {
    /// Stands in for a missing hook_event_name
    event: Option<String>,
    /// The agent that wrote the payload [default: claude]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl Hook {
    pub fn leniently(mut words: impl Iterator<Item = String>) -> Hook {
        let mut hook = Hook::default();
        while let Some(word) = words.next() {
            match word.strip_prefix("--agent=") {
                Some(name) => hook.agent = Some(name.into()),
                None if word == "--agent" => hook.agent = words.next(),
                None if word.starts_with('-') || hook.event.is_some() => {
                    log::write(format_args!("hook: ignored the argument {word:?}"))
                }
                None => hook.event = Some(word),
            }
        }
        hook
    }

    pub fn run(self) {
        std::panic::set_hook(Box::new(|panic| log::write(panic)));
        let answer = std::panic::catch_unwind(|| log::failure(self.handle().context("hook")))
            .ok()
            .flatten()
            .flatten();
        let demanded = (self.agent.as_deref() == Some("cursor")).then(|| serde_json::json!({}));
        if let Some(answer) = answer.or(demanded) {
            let _ = super::say(answer);
        }
    }

    fn handle(&self) -> Result<Option<Value>> {
        let (began, mut bytes) = (Instant::now(), Vec::new());
        // What has come by the deadline may be whole, though the pipe never closes.
        child::read_until(std::io::stdin(), &mut bytes, MOST_BYTES, began + READ_DEADLINE);
        ensure!(bytes.len() <= MOST_BYTES, "dropped a payload of more than 64 MB");
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let payload = match text.trim().is_empty() && self.event.is_some() {
            true => Object::default(),
            false => Object::parse(text).context("dropped a payload that is no JSON object")?,
        };
        let agent = match self.agent.as_deref().map(|name| Agent::from_str(name, true)) {
            _ if cursor::wrote(&payload) => Agent::Cursor,
            Some(Err(_)) => {
                bail!("ignored the unknown agent {:?}", self.agent.as_deref().unwrap_or_default())
            }
            named => named.and_then(Result::ok).unwrap_or_default(),
        };
        let event = payload
            .text("hook_event_name")
            .or(self.event.clone())
            .context("dropped a payload that names no event")?;
        let Some(report) =
            adapter(agent).report(&event, &payload)?.filter(|_| sys::var(QUIET).is_none())
        else {
            return Ok(None);
        };
        let Some((arrival, report)) = seat::find(agent, report, began + DEADLINE) else {
            return Ok(None);
        };

        // Through Claude Code's settings, Cursor would read an answer in another format.
        let may_hold = agent != Agent::Cursor || self.agent.is_some();
        let hides_dialog = adapter(agent)
            .can_hold(&report, arrival.place.is_some())
            .filter(|_| may_hold && Modes::load().is_away());
        let (key, hold) = (arrival.key(), hides_dialog.and_then(hold::new));
        log::failure(track::hear(arrival, report.clone(), began + DEADLINE, |session| {
            hold.iter().for_each(|hold| hold::attach(session, &report, hold.clone()));
        }));
        if matches!(report.event, Event::Stopped { .. })
            && Config::load().is_ok_and(|config| config.pings.summary)
            && let Some(account) = adapter(agent).account(key.process)
        {
            log::failure(wake::deliver(Request::Account(key.clone(), account), began + DEADLINE));
        }
        let Some(hold) = hold else { return Ok(None) };
        Ok(hold::wait(&key, &hold.token)?
            .and_then(|answer| adapter(agent).answer(&payload, &answer)))
    }
}
