//! The pure core, in virtual time.

mod pings;
mod properties;
mod replay;
mod routing;

use claude_state::agent::adapter;
use claude_state::agent::claude::payload;
use claude_state::agent::json::Object;
use claude_state::core::moment::{Manners, Step};
use claude_state::core::{Agent, Facts, Report, Session, Status, Time, Witness};
use serde_json::Value;

/// A session, what its witnesses say, and a clock. It does what the watcher does, with no I/O.
#[derive(Clone, Default)]
struct Player {
    session: Session,
    facts: Facts,
    manners: Manners,
    now: Time,
    due: Option<Time>,
    /// Every change of state or detail, and every ping, with its time.
    story: Vec<(u64, String)>,
    shown: String,
}

fn translate(agent: Agent, payload: &Value) -> Option<Report> {
    let (name, text) = (payload["hook_event_name"].as_str()?, payload.to_string());
    let object = Object::parse(&text).unwrap();
    match agent {
        Agent::Claude => payload::report(name, &object, Vec::new),
        _ => adapter(agent).report(name, &object),
    }
    .unwrap()
}

impl Player {
    fn advance_to(&mut self, time: u64) {
        while let Some(due) = self.due.filter(|due| due.0 <= time) {
            assert!(due > self.now, "a deadline must lie ahead");
            self.now = due;
            self.settle();
        }
        self.now = Time(time);
    }

    fn wait(&mut self, milliseconds: u64) -> &mut Player {
        self.advance_to(self.now.0 + milliseconds);
        self
    }

    fn hear(&mut self, payload: Value) -> &mut Player {
        if let Some(report) = translate(self.session.agent, &payload) {
            self.session.hear(report, self.now);
        }
        self.settle()
    }

    fn witness(&mut self, status: Status) -> &mut Player {
        self.facts.witness = Some(Witness { status, since: self.now });
        self.settle()
    }

    fn settle(&mut self) -> &mut Player {
        self.due = self.session.settle(self.facts, self.now);
        let word = self.session.state().map_or("none", |state| state.word());
        let shown = format!("{word} {}", self.session.detail()).trim().to_owned();
        if shown != self.shown {
            self.story.push((self.now.0, shown.clone()));
            self.shown = shown;
        }
        loop {
            let line = match self.session.next_ping(self.manners, self.now) {
                Step::Send(kind) | Step::Recap(kind) => {
                    let (lead, text) =
                        self.session.ping_body(kind, || self.session.turn.used_tools == Some(true));
                    format!("ping {lead}: {text}")
                }
                Step::Withdraw => "ping withdrawn".into(),
                Step::WaitUntil(due) => break self.due = self.due.into_iter().chain([due]).min(),
                Step::Nothing => break,
            };
            self.story.push((self.now.0, line));
        }
        self
    }

    fn pings(&self) -> Vec<&str> {
        self.story.iter().filter_map(|(_, line)| line.strip_prefix("ping ")).collect()
    }
}
