//! `hook`: whatever it is given, it exits 0, soon, and prints only what the agent asks for.

use std::os::unix::process::parent_id;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::agent::json::Object;
use crate::agent::{self, Agent, Caller, HookInput, QUIET, Wait};
use crate::away::{hold, typing};
use crate::core::{Answer, Event};
use crate::ping::settings::Settings;
use crate::sessions::watcher_link::{self, Request};
use crate::sessions::{Arrival, Modes, intake, locate::locate, sandbox};
use crate::sys::{self, child, log, process};

const MOST_BYTES: usize = 64 << 20;
const READ_DEADLINE: Duration = Duration::from_millis(500);
const DEADLINE: Duration = Duration::from_millis(800);

#[derive(clap::Args, Default)]
pub struct Hook {
    /// Stands in for a missing hook_event_name
    event: Option<String>,
    #[arg(help = format!("The agent that wrote the payload [default: {}]", agent::ALL[0].about().name))]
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
        let answer = std::panic::catch_unwind(|| log::failure(self.handle().context("hook"))?);
        let answer = answer.ok().flatten();
        let demanded = self.named().and_then(|agent| agent.output(&Object::default(), None));
        if let Some(answer) = answer.or(demanded) {
            let _ = super::words::say(answer);
        }
    }

    fn named(&self) -> Option<&'static dyn Agent> {
        self.agent.as_deref().map_or(Some(agent::ALL[0]), agent::named)
    }

    fn handle(&self) -> Result<Option<Value>> {
        let (began, mut bytes) = (Instant::now(), Vec::new());
        // What has come by the deadline may be whole, though the pipe never closes.
        child::read_until(std::io::stdin(), &mut bytes, MOST_BYTES, began + READ_DEADLINE);
        ensure!(bytes.len() <= MOST_BYTES, "dropped a payload of more than 64 MB");
        if let Some(printed) = sandbox::hand_out(&bytes) {
            return Ok(serde_json::from_str(&printed).ok());
        }
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let payload = match text.trim().is_empty() && self.event.is_some() {
            true => Object::default(),
            false => Object::parse(text).context("dropped a payload that is no JSON object")?,
        };
        let (named, deadline) = (self.named(), began + DEADLINE);
        let agent = agent::ALL.iter().copied().find(|agent| agent.claims(&payload)).or(named);
        let agent = agent.with_context(|| {
            format!("ignored the unknown agent {:?}", self.agent.as_deref().unwrap_or_default())
        })?;
        let event = payload.text("hook_event_name").or(self.event.clone());
        let event = event.context("dropped a payload that names no event")?;
        let config = || Settings::without_pairings().unwrap_or_default().config;
        let input = HookInput { event: &event, payload: &payload, services: &|| config().services };
        let report = agent.report(&input)?.filter(|_| sys::var(QUIET).is_none());
        let client = sandbox::client();
        let variable =
            |name: &str| client.map_or_else(|| sys::var(name), |pid| process::variable(pid, name));
        let parent =
            client.map_or(Some(parent_id()), |pid| Some(process::lineage(pid).nth(1)?.pid));
        let caller = Caller {
            parent: parent.context("its sandbox has ended")?,
            is_sandboxed: client.is_some(),
            variable: &variable,
        };
        let report = report.filter(|_| self.agent.is_some() || !agent::is_borrowed(&caller));
        let Some((arrival, report)) =
            report.and_then(|report| locate(agent, report, &caller, deadline))
        else {
            return Ok(None);
        };

        // Run from another agent's settings, it would read an answer in that agent's format.
        let is_named = named.is_some_and(|named| named.about().name == agent.about().name);
        let wait = agent.wait(&report.event, arrival.place.is_some());
        let waits = is_named && wait != Wait::No && Modes::load().user_left().is_some();
        let (key, hold) =
            (arrival.key(), waits.then(|| hold::new(wait == Wait::HidingTheDialog)).flatten());
        let asked = hold.as_ref().map(|_| arrival.clone());
        let has_stopped = matches!(report.event, Event::Stopped { .. });
        log::failure(intake::hear(arrival, report.clone(), deadline, |session| {
            let Some(hold) = &hold else { return };
            if has_stopped {
                agent.prepare_reply(session, sys::now());
            }
            session.attach_hold(&report.event, hold.clone());
        }));
        // A sandboxed session's account is not used outside its sandbox.
        if has_stopped
            && client.is_none()
            && config().pings.summary
            && let Some(account) = agent.account(key.process)
        {
            log::failure(watcher_link::deliver(Request::Account(key.clone(), account), deadline));
        }
        let answer = hold
            .map(|hold| hold::wait(&key, &hold.token, agent.about().longest_wait))
            .transpose()?
            .flatten();
        let Some((answer, arrival)) = answer.zip(asked) else { return Ok(None) };
        let output = agent.output(&payload, Some(&answer));
        if output.is_none()
            && log::failure(press(agent, &arrival, &report.event, &payload, &answer)).is_none()
        {
            // The dialog may still be open, and then has to ping again.
            intake::hear(arrival, report, child::within(DEADLINE), |_| {})?;
        }
        Ok(output)
    }
}

fn press(
    agent: &dyn Agent,
    arrival: &Arrival,
    event: &Event,
    payload: &Object,
    answer: &Answer,
) -> Result<()> {
    let Event::Asked(dialog) = event else { bail!("it takes no reply through a hook") };
    let (place, process) =
        arrival.place.as_ref().zip(arrival.identity.process).context("it has no pane")?;
    typing::press(place, agent, process, |screen| agent.answer_key(dialog, payload, answer, screen))
}
