//! Finds the session and the pane behind a running hook.

use std::time::Instant;

use super::placing::Placing;
use super::{Arrival, store};
use crate::agent::{Agent, Caller, Pane};
use crate::core::{Event, Identity, Process, Report, Session};
use crate::sys::process;
use crate::tmux::{Place, Server};

type Located = Option<(Arrival, Report)>;

/// A teammate's event is rewritten as an event of its lead's session.
pub fn locate(agent: &dyn Agent, report: Report, caller: &Caller, deadline: Instant) -> Located {
    let origin = agent.origin(&report, caller);
    let (agent, id, process) =
        (agent.about().name.into(), report.session_id.clone(), origin.process);
    let mut identity =
        Identity { agent, id, process, registry: origin.registry, ..Identity::default() };
    identity.inner_pid =
        process.filter(|_| caller.is_sandboxed).and_then(|it| process::inner_pid(it.pid));
    let independent = !matches!(origin.pane, Pane::Inherited);
    let place = match origin.pane {
        Pane::Inherited => {
            running_in(&identity, Place::inherited(caller.variable, process.is_some()), deadline)
        }
        Pane::Absent => None,
        Pane::Titled { mark, in_front } => {
            // A title outlives an agent that was killed, so the agent has to be there too.
            let mut panes =
                servers().into_iter().flat_map(|server| Place::titled(&server, &mark, deadline));
            panes.find_map(|(place, shell)| Some((place, in_front(shell)?))).map(
                |(place, agent)| {
                    (identity.process, identity.title_mark) = (Some(agent), Some(mark.clone()));
                    place
                },
            )
        }
        Pane::OfLead { lead, name } => return for_lead(&lead, name, process, report.event),
    };
    Some((Arrival { place, identity, independent }, report))
}

/// A session stays where it was first found, so only its first hook has to ask tmux.
fn running_in(identity: &Identity, hint: Option<Place>, deadline: Instant) -> Option<Place> {
    let Some(agent) = identity.process else { return hint };
    let is_recorded = |place: &Option<Place>| {
        let key =
            Arrival { place: place.clone(), identity: identity.clone(), independent: false }.key();
        store::read(&key.record).is_some_and(|mut record| record.session(key.process).is_some())
    };
    let known = [hint.clone(), None].into_iter().find(is_recorded);
    known.unwrap_or_else(|| Placing::until(deadline).pane_of(agent, hint))
}

/// The one that we run in comes first.
fn servers() -> Vec<Server> {
    let mut servers: Vec<Server> = Vec::new();
    for server in Server::around_us().into_iter().chain(store::servers()).chain(Server::discover())
    {
        if server.is_current() && servers.iter().all(|known| known.id != server.id) {
            servers.push(server);
        }
    }
    servers
}

/// No hook fires when a teammate starts on a new task, so a state in its own pane would go stale.
/// Its pane therefore shows none, and its events count for its lead's session.
fn for_lead(lead: &str, name: String, process: Option<Process>, event: Event) -> Located {
    let teammate = |resting| Event::Teammate { name, resting, process };
    let report = Report::new(match event {
        Event::Started | Event::Prompted(_) | Event::Notified(_) => teammate(false),
        Event::Teammate { .. } | Event::Failed(_) => teammate(true),
        Event::Messaged(to) => Event::Messaged(to),
        _ => return None,
    });
    let leads = |session: &&Session| {
        session.identity().id.as_deref() == Some(lead)
            || session.helpers().any(|helper| Some(helper) == process)
    };
    store::read_all(|_| true).into_iter().find_map(|(name, record)| {
        let identity = record.sessions.iter().find(leads)?.identity().clone();
        Some((Arrival { place: name.pane(), identity, independent: true }, report.clone()))
    })
}
