//! `set`: any program's own word in its pane.

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

use crate::core::{Event, Identity, Life, NO_AGENT, Report, State, text};
use crate::sessions::store::{self, Name};
use crate::sessions::{Arrival, intake, placing::Placing, sandbox};
use crate::sys::{self, child, process};
use crate::tmux::{self, Place};

#[derive(clap::Args)]
pub struct Set {
    /// The state, or none to clear it
    #[arg(value_parser = PossibleValuesParser::new(State::ALL.map(State::word).into_iter().chain(["none"])))]
    state: String,
    /// The detail that list and pings show
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    why: Option<String>,
}

impl Set {
    pub fn run(self) -> Result<()> {
        if let Some(printed) = sandbox::hand_out(b"") {
            eprint!("{printed}");
            return Ok(());
        }
        let (client, deadline) =
            (sandbox::client().and_then(process::find), child::within(tmux::TIMEOUT));
        let place = match client {
            None => Place::inherited(sys::var, false),
            Some(client) => Placing::until(deadline).pane_of(
                client,
                Place::inherited(|name| process::variable(client.pid, name), true),
            ),
        };
        let place = place.context("this is no tmux pane: TMUX and TMUX_PANE do not name one")?;
        let why = text::line(&self.why.unwrap_or_default());
        let event =
            State::from_word(&self.state).map_or(Event::Ended, |state| Event::Set(state, why));
        if let Some(agent) = holder(&place).filter(|_| event != Event::Ended) {
            let why = format!(
                "claude-state: nothing was set: {agent} runs in this pane, and the pane shows its state"
            );
            // Only stdout leads back into a sandbox.
            if client.is_none() {
                eprintln!("{why}");
            }
            return client.map_or(Ok(()), |_| super::words::say(why));
        }
        let report = Report {
            cwd: process::cwd(client.map_or(std::process::id(), |it| it.pid)),
            ..Report::new(event)
        };
        let identity = Identity { agent: NO_AGENT.into(), ..Identity::default() };
        let arrival = Arrival { place: Some(place), identity, independent: true };
        intake::hear(arrival, report, deadline, |_| {})
    }
}

/// The name of the agent whose state the pane shows, if one runs there.
fn holder(place: &Place) -> Option<String> {
    let record = store::read(&Name::of_pane(&place.server, &place.pane))?;
    let session = record.front()?;
    let app = session.identity().reporter.as_ref().map(|reporter| reporter.app.clone());
    let runs = process::life(session.process().or(session.relay())?) == Life::Running;
    app.unwrap_or(Some(session.identity().agent.clone())).filter(|_| runs)
}
