//! Claude Code.

mod observe;
pub mod payload;
pub mod registry;
mod summary;

use std::path::PathBuf;

use anyhow::Result;

use super::json::Object;
use super::{Account, Adapter, Origin, Seat, Title, tool};
use crate::core::{Answer, DialogKind, Event, Process, Report, Session, Time, Witness};
use crate::sys::{self, dirs, process};

pub struct Claude;

pub fn home() -> PathBuf {
    dirs::from_var("CLAUDE_CONFIG_DIR", ".claude")
}

impl Adapter for Claude {
    fn report(&self, event: &str, payload: &Object) -> Result<Option<Report>> {
        let services = || crate::config::Config::load().unwrap_or_default().services;
        payload::report(event, payload, services)
    }

    fn origin(&self, report: &Report) -> Origin {
        let folder = registry::folder();
        let registered = |process| registry::read(&folder, process).ok();
        let found = match sys::var("CLAUDE_PID").and_then(|pid| pid.parse().ok()) {
            Some(pid) => process::find(pid),
            None => super::calling(|process| {
                registered(process).is_some() || process::runs(process.pid, "claude")
            }),
        };
        let Some(agent) = found else { return Origin::default() };
        let entry = registered(agent);
        // Claude's shell tool inherits CLAUDE_PID too, but only hooks get CLAUDE_PROJECT_DIR.
        let is_hook = agent.pid == std::os::unix::process::parent_id()
            || sys::var("CLAUDE_PROJECT_DIR").is_some();
        if !is_hook && entry.as_ref().is_some_and(|entry| entry.session_id != report.session_id) {
            return Origin::default();
        }
        let seat = match entry {
            Some(entry) if entry.background => Seat::Detached,
            Some(_) => Seat::Inherited,
            None => team(agent).unwrap_or_default(),
        };
        Origin { process: Some(agent), registry: Some(folder), seat }
    }

    fn observe(&self, session: &mut Session, _: Option<Title>, now: Time) -> Option<Witness> {
        observe::observe(session, now)
    }

    fn used_tools(&self, session: &Session) -> Option<bool> {
        observe::used_tools(session)
    }

    fn can_hold(&self, report: &Report, in_pane: bool) -> Option<bool> {
        // A script is waiting for a headless run.
        let attended =
            !sys::var("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry.starts_with("sdk"));
        match &report.event {
            Event::Asked(dialog)
                if dialog.kind == DialogKind::Permission || !dialog.options.is_empty() =>
            {
                Some(dialog.by.is_some())
            }
            Event::Stopped { .. } if !in_pane => Some(false),
            _ => None,
        }
        .filter(|_| attended)
    }

    /// It overrides a hook that sends it back too many times with no tool call between.
    fn can_send_back(&self, session: &mut Session) -> bool {
        let limit = sys::var("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP").and_then(|cap| cap.parse().ok());
        let limit: i64 = limit.unwrap_or(8);
        session.turn.sent_back = observe::times_sent_back(session);
        limit <= 0 || i64::from(session.turn.sent_back) < limit
    }

    fn account(&self, agent: Option<Process>) -> Option<Account> {
        summary::account(agent)
    }

    fn summarise(&self, account: &Account, reply: &str, model: &str) -> Result<String> {
        summary::write(account, reply, model)
    }

    fn answer(&self, payload: &Object, answer: &Answer) -> Option<serde_json::Value> {
        tool::answer(payload, answer)
    }
}

/// A teammate in a pane of its own has no registry entry. Its arguments name its lead.
pub fn team(agent: Process) -> Option<Seat> {
    let arguments = process::arguments(agent.pid);
    let value = |flag| arguments.iter().skip_while(|word| *word != flag).nth(1).cloned();
    Some(Seat::Team { lead: value("--parent-session-id")?, name: value("--agent-name")? })
}
