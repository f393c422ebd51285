//! Whose pane: finds where the session behind a running hook belongs.

use std::time::Instant;

use tmux_interface::ListPanes;

use crate::agent::{Seat, adapter, codex};
use crate::core::{Agent, Event, Process, Report, Session};
use crate::store;
use crate::sys;
use crate::tmux::Server;
use crate::track::{Arrival, Place};

/// The report is another where it belongs to a teammate's lead.
pub fn find(agent: Agent, report: Report, deadline: Instant) -> Option<(Arrival, Report)> {
    let origin = adapter(agent).origin(&report);
    let mut session = Session {
        agent,
        id: report.session_id.clone(),
        process: origin.process,
        registry: origin.registry,
        ..Session::default()
    };
    let independent = !matches!(origin.seat, Seat::Inherited);
    let place = match origin.seat {
        Seat::Inherited => Place::inherited(sys::var, origin.process.is_some()),
        Seat::Detached => None,
        Seat::Titled(mark) => titled(&mark, deadline).map(|(place, client)| {
            (session.process, session.title_mark) = (Some(client), Some(mark));
            place
        }),
        Seat::Team { lead, name } => return for_lead(&lead, name, origin.process, report.event),
    };
    Some((Arrival { place, session, independent }, report))
}

/// The pane with `mark` in its title, and the Codex in front there. A title outlives a killed Codex.
fn titled(mark: &str, deadline: Instant) -> Option<(Place, Process)> {
    let first = Server::around_us();
    let others = store::servers()
        .chain(Server::discover())
        .filter(|server| first.as_ref().is_none_or(|first| first.id != server.id));
    first.clone().into_iter().chain(others).filter(Server::is_current).find_map(|server| {
        let panes = ListPanes::new().all().format("#{pane_id} #{pane_pid} #{pane_title}").build();
        let printed = server.run_until([panes], deadline).ok()?;
        printed.lines().filter(|line| line.contains(mark)).find_map(|line| {
            let mut fields = line.split(' ');
            let (pane, shell) = (fields.next()?, fields.next()?.parse().ok()?);
            Some((Place { server: server.clone(), pane: pane.into() }, codex::in_front(shell)?))
        })
    })
}

/// No hook says when a teammate wakes, so its own pane shows nothing rather than a guess.
fn for_lead(
    lead: &str,
    name: String,
    process: Option<Process>,
    event: Event,
) -> Option<(Arrival, Report)> {
    let event = match event {
        Event::Started | Event::Prompted(_) | Event::Notified(_) => {
            Event::Teammate { name, resting: false, process }
        }
        Event::Teammate { .. } | Event::Failed(_) => {
            Event::Teammate { name, resting: true, process }
        }
        Event::Messaged(to) => Event::Messaged(to),
        _ => return None,
    };
    let (name, session) = store::read_all(|_| true).into_iter().find_map(|(name, record)| {
        let leads = |session: &Session| {
            session.id.as_deref() == Some(lead)
                || session.mates.iter().any(|mate| mate.process == process)
        };
        Some((name, record.sessions.into_iter().find(leads)?))
    })?;
    let report = Report { session_id: None, cwd: None, transcript: None, event };
    Some((Arrival { place: Place::of(&name), session, independent: true }, report))
}
