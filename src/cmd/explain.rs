//! The part of `doctor` that says why a pane has its state, or has none.

use anyhow::Result;

use super::words::say;
use crate::agent;
use crate::core::{Life, Session, Sight, Time, text};
use crate::sessions::{Arrival, Board, Row, View, target};
use crate::setup::hooks::Finding;
use crate::sys::{self, child, process};
use crate::tmux::{self, Pane, Place, Server};

const THROUGH_RUN: &str =
    "start it as `claude-state run COMMAND`, which shows what reports from inside";

pub fn explain(target: &str) -> Result<()> {
    let board = Board::load();
    let unknown = match target::find(&board, target) {
        Ok(row) => return explain_row(&row),
        Err(unknown) => unknown,
    };
    let (server, pane) = target::pane_without_state(&board, target).ok_or(unknown)?;
    say(format_args!("{} ({}) has no state", pane.id, pane.location()))?;
    match suspicion(server, pane) {
        Some((what, fix)) => say(format_args!("  process  {what}\n  fix      {fix}")),
        None => say("  process  no agent that is known runs in its foreground"),
    }
}

fn explain_row(row: &Row) -> Result<()> {
    let entry = row.entry();
    if let Some(far) = row.far {
        let (name, host, there) = (entry.name, &far.host.name, &far.told.name);
        return say(format_args!(
            "{name} is {}, as {host} says. For why, run `claude-state doctor {there}` there",
            row.state
        ));
    }
    let place = entry
        .pane
        .zip(entry.location)
        .map_or("with no pane".into(), |(id, at)| format!("in {id} ({at})"));
    say(format_args!("{} {place} is {}", entry.name, row.state))?;
    let Some(session) = row.session() else {
        return say("  option   another program wrote @claude_state");
    };
    let detail = Some(("detail", entry.detail)).filter(|(_, detail)| !detail.is_empty());
    let option = row.pane.map(|pane| ("option", pane.state.map_or("unset", |it| it.word()).into()));
    let mut lines = sources(session).into_iter().chain(detail).chain(option);
    lines.try_for_each(|(source, says)| say(format_args!("  {source:<8} {says}")))
}

/// In the order of their weight.
fn sources(session: &Session) -> Vec<(&'static str, String)> {
    let (own, ago) = (session.identity(), |time: Time| text::age(sys::now().since(time)));
    if let Some(reporter) = &own.reporter {
        let through = reporter.relay.map(|relay| format!(", through `run` with pid {}", relay.pid));
        let from = reporter.app.as_deref().unwrap_or("a program");
        return vec![(
            "reports",
            format!("from {from}{}, {} ago", through.unwrap_or_default(), ago(session.since())),
        )];
    }
    let process = own.process.map_or("none: the state was fed by hand".into(), |agent| {
        let life = if session.life() == Life::Running { "runs" } else { "is suspended" };
        let sandbox = own.inner_pid.map(|pid| format!(" in a sandbox, as pid {pid}"));
        format!("{} with pid {} {life}{}", own.agent, agent.pid, sandbox.unwrap_or_default())
    });
    let status = session.witness().map_or("none that can be read".into(), |witness| {
        let source = if session.parked().is_some() {
            "its background worker"
        } else if own.registry.is_some() {
            "its registry entry"
        } else {
            "its title"
        };
        format!("{source} says {:?}, since {} ago", witness.status, ago(witness.since))
            .to_lowercase()
    });
    let hooks = session.heard().map_or("none has reported".into(), |heard| {
        format!("the last, {} ago, left it {}", ago(heard), session.by_hooks())
    });
    let screen = match session.sight().as_ref().filter(|_| session.witness().is_none()) {
        None => "not used".into(),
        Some((Sight::Asks(what), _)) => format!("asks: {}", text::line(what)),
        Some((Sight::Works, _)) => "shows it at work".into(),
        Some((Sight::Prompt | Sight::Rests, _)) => "shows its prompt".into(),
    };
    let mut lines =
        vec![("process", process), ("status", status), ("hooks", hooks), ("screen", screen)];
    let kind = |service| if service { "service" } else { "job" };
    lines.extend(session.tasks().iter().map(|task| (kind(task.service), task.what.clone())));
    lines
}

pub fn panes_without_state() -> Vec<Finding> {
    let board = Board::look();
    let stateless =
        board.servers.values().flat_map(View::live_panes).filter(|(_, pane)| pane.state.is_none());
    let note = |(server, pane): (&Server, &Pane)| {
        let (what, fix) = suspicion(server, pane)?;
        Some(Finding::Note(format!(
            "pane {} ({}) has no state, but {what}\n      fix: {fix}",
            pane.id,
            pane.location()
        )))
    };
    stateless.filter_map(note).collect()
}

/// Why a pane with no state seems to run an agent, and what to do about it.
fn suspicion(server: &Server, pane: &Pane) -> Option<(String, String)> {
    if let Some(Arrival { identity, .. }) = Arrival::launched(server, pane) {
        let what = format!("{} runs in it, and has reported nothing", identity.agent);
        return Some((
            what,
            format!(
                "unless it is in a menu, run `claude-state install --agent {}` and restart it",
                identity.agent
            ),
        ));
    }
    let front = process::foreground(pane.pid)?;
    let words = process::arguments(front);
    let program = text::line(words.first()?.rsplit('/').next()?);
    let screen = Place { server: server.clone(), pane: pane.id.clone() }
        .capture(child::within(tmux::TIMEOUT))
        .ok()?;
    // A teammate's pane has no state by design, a nested tmux has panes of its own, and a shell
    // at its prompt may have an agent's last screen above it.
    let is_shell = front == pane.pid && process::is_shell(front);
    let is_explained = is_shell
        || program == "tmux"
        || process::family(front).any(|pid| agent::running_as(pid).is_some());
    agent::ALL.iter().find(|agent| !is_explained && agent.read_screen(&screen).is_some())?;
    let fix = match program == "claude-state" {
        true => {
            "restart the agent inside it; one that still sends no program status reports cannot be seen"
        }
        false => THROUGH_RUN,
    };
    Some((format!("its screen looks like an agent's, behind `{program}`"), fix.into()))
}
