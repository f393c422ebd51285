//! The core and the agents' adapters, in virtual time.

mod fuzz;
mod layers;
mod mail;
mod names;
mod pings;
mod properties;
mod replay;
mod routing;

use claude_state::agent::json::Object;
use claude_state::agent::{self, Agent, HookInput};
use claude_state::core::schedule::{PingContext, Step};
use claude_state::core::{Attention, Life, Report, Session, Status, Time, Witness};
use serde_json::Value;

fn translate(agent: &dyn Agent, payload: &Value) -> Option<Report> {
    let (event, text) = (payload["hook_event_name"].as_str()?, payload.to_string());
    agent
        .report(&HookInput { event, payload: &Object::parse(&text).unwrap(), services: &Vec::new })
        .unwrap()
}

/// Every change of a session's state or detail, and every ping, with its time.
#[derive(Clone, Default)]
struct Story {
    lines: Vec<(Time, String)>,
    shown: String,
}

impl Story {
    /// Returns when the next ping is due.
    fn note(&mut self, session: &mut Session, context: PingContext, now: Time) -> Option<Time> {
        let word = session.state().map_or("none", |state| state.word());
        let shown = format!("{word} {}", session.detail()).trim().to_owned();
        if shown != self.shown {
            self.lines.push((now, shown.clone()));
            self.shown = shown;
        }
        loop {
            let line = match session.next_ping(context, now) {
                Step::Send(kind) | Step::Recap(kind) => {
                    let (lead, text) =
                        session.ping_body(kind, session.turn().used_tools == Some(true));
                    format!("ping {lead}: {text}")
                }
                Step::Withdraw => "ping withdrawn".into(),
                Step::WaitUntil(due) => return Some(due),
                Step::Nothing => return None,
            };
            self.lines.push((now, line));
        }
    }
}

/// One session of Claude Code, the facts that the core is given about it, and a clock.
#[derive(Clone, Default)]
struct Player {
    session: Session,
    life: Life,
    witness: Option<Witness>,
    context: PingContext,
    now: Time,
    due: Option<Time>,
    story: Story,
}

impl Player {
    fn wait(&mut self, milliseconds: u64) -> &mut Player {
        let end = Time(self.now.0 + milliseconds);
        while let Some(due) = self.due.filter(|due| *due <= end) {
            assert!(due > self.now, "a deadline must lie ahead");
            self.now = due;
            self.settle();
        }
        self.now = end;
        self
    }

    fn hear(&mut self, payload: Value) -> &mut Player {
        if let Some(report) = translate(agent::named("claude").unwrap(), &payload) {
            self.session.hear(self.session.identity().clone(), report.event, self.now);
        }
        self.settle()
    }

    fn witness(&mut self, status: Status) -> &mut Player {
        self.witness = Some(Witness { status, since: self.now, stamp: None });
        self.settle()
    }

    fn look(&mut self) -> &mut Player {
        self.session.note_attention(Attention {
            arrived: Some(Time(0)),
            last_input: None,
            as_of: self.now,
        });
        self.settle()
    }

    fn settle(&mut self) -> &mut Player {
        let due = self.session.settle(self.life, self.witness, self.now);
        self.due =
            due.into_iter().chain(self.story.note(&mut self.session, self.context, self.now)).min();
        self
    }

    fn pings(&self) -> Vec<&str> {
        self.story.lines.iter().filter_map(|(_, line)| line.strip_prefix("ping ")).collect()
    }
}
