//! Finds the session and the pane behind a running hook.

use std::time::Instant;

use super::{Arrival, store};
use crate::agent::{Agent, Caller, Pane};
use crate::core::{Event, Identity, Process, Report, Session};
use crate::tmux::{Place, Server};

type Located = Option<(Arrival, Report)>;

/// A teammate's event is rewritten as an event of its lead's session.
pub fn locate(agent: &dyn Agent, report: Report, caller: &Caller, deadline: Instant) -> Located {
    let origin = agent.origin(&report, caller);
    let (agent, id, process) =
        (agent.about().name.into(), report.session_id.clone(), origin.process);
    let mut identity =
        Identity { agent, id, process, registry: origin.registry, ..Identity::default() };
    let independent = !matches!(origin.pane, Pane::Inherited);
    let place = match origin.pane {
        Pane::Inherited => Place::inherited(caller.variable, process.is_some()),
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
