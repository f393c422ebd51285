//! One adapter for each agent: its payloads as the core's events, and its second witness.

pub mod claude;
pub mod codex;
pub mod cursor;
pub mod hermes;
pub mod json;
mod tool;
pub mod transcript;

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::core::{Agent, Answer, Process, Report, Session, Time, Witness};
use crate::sys::environment::Variables;
use crate::sys::process;
use json::Object;

pub trait Adapter {
    /// `None` for an event that says nothing about the state.
    fn report(&self, event: &str, payload: &Object) -> Result<Option<Report>>;

    /// The agent behind the hook that is running.
    fn origin(&self, report: &Report) -> Origin;

    /// Looks at what the agent says outside its hooks. It may apply events that no hook sends.
    fn observe(&self, _: &mut Session, _title: Option<Title>, _now: Time) -> Option<Witness> {
        None
    }

    /// Whether the latest turn used a tool, where the hooks did not say.
    fn used_tools(&self, _: &Session) -> Option<bool> {
        None
    }

    /// Whether a hook for this report can wait and then answer. If so, whether that hides a dialog.
    fn can_hold(&self, _: &Report, _in_pane: bool) -> Option<bool> {
        None
    }

    /// Whether the agent would act on one more reply from the `Stop` hook that is running.
    fn can_send_back(&self, _: &mut Session) -> bool {
        true
    }

    /// How to reach a model as the session behind the running hook does.
    fn account(&self, _agent: Option<Process>) -> Option<Account> {
        None
    }

    /// One line about a reply, from a small model.
    fn summarise(&self, _: &Account, _reply: &str, _model: &str) -> Result<String> {
        anyhow::bail!("this agent writes no summaries")
    }

    /// What a waiting hook prints.
    fn answer(&self, _payload: &Object, _: &Answer) -> Option<serde_json::Value> {
        None
    }
}

pub fn adapter(agent: Agent) -> &'static dyn Adapter {
    match agent {
        Agent::Claude | Agent::Other => &claude::Claude,
        Agent::Codex => &codex::Codex,
        Agent::Hermes => &hermes::Hermes,
        Agent::Cursor => &cursor::Cursor,
    }
}

/// All that decides which key and which endpoint an agent's program uses.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub variables: Variables,
    pub folder: PathBuf,
}

/// A pane's title, and a time no later than when it was read.
#[derive(Clone, Copy)]
pub struct Title<'a>(pub &'a str, pub Time);

#[derive(Default)]
pub struct Origin {
    /// `None` for events fed by hand.
    pub process: Option<Process>,
    pub registry: Option<PathBuf>,
    pub seat: Seat,
}

#[derive(Default)]
pub enum Seat {
    /// `$TMUX_PANE` names its pane, if it has one.
    #[default]
    Inherited,
    /// It has no pane, whatever it inherited.
    Detached,
    /// The process serves many sessions. This one is in the pane with this in its title, if any.
    Titled(String),
    /// It is a teammate, and its events belong to the session with this id.
    Team { lead: String, name: String },
}

/// The agent that runs this hook, perhaps through a shell or two.
fn calling(is_agent: impl Fn(Process) -> bool) -> Option<Process> {
    process::lineage(std::os::unix::process::parent_id()).take(4).find(|process| is_agent(*process))
}

/// The fields that Claude Code, Codex and Hermes all have.
fn common_report(payload: &Object, event: crate::core::Event) -> Report {
    Report {
        session_id: payload.text("session_id").map(|id| crate::core::text::line(&id)),
        cwd: payload.text("cwd").map(PathBuf::from),
        transcript: payload.text("transcript_path").map(PathBuf::from),
        event,
    }
}

/// An API error in plain words, from the agent's name for it or its HTTP status.
fn plain_error(kind: &str, status: Option<u16>) -> String {
    match (kind, status) {
        ("rate_limit" | "usage_limit_exceeded", _) | (_, Some(429)) => "rate limited",
        ("overloaded" | "server_overloaded", _) | (_, Some(503 | 529)) => "the API is overloaded",
        ("authentication_failed" | "unauthorized", _) | (_, Some(401 | 403)) => "not signed in",
        ("billing_error", _) | (_, Some(402)) => "billing problem",
        ("max_output_tokens", _) => "the reply grew too long",
        ("invalid_request" | "bad_request", _) | (_, Some(400..500)) => "the request was refused",
        ("server_error" | "internal_server_error", _) | (_, Some(500..)) => "server error",
        ("" | "unknown" | "other", _) => "API error",
        (other, _) => return crate::core::text::line(&other.replace('_', " ")),
    }
    .into()
}
