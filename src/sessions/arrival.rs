//! A session as it first appears, and a hook's report on its way into a record.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::placing::Placing;
use super::project;
use super::store::{Key, Name};
use crate::agent::{self, Hosting, Pane, QUIET, transcript};
use crate::core::program_status::Entry;
use crate::core::{Event, Identity, NO_AGENT, Process, Record, Report, Reporter, Session, Time};
use crate::sys::{self, process};
use crate::tmux::{self, Place, Server};

#[derive(Clone, Serialize, Deserialize)]
pub struct Arrival {
    pub place: Option<Place>,
    pub identity: Identity,
    /// It cannot be another agent's child, whatever its ancestors are.
    pub independent: bool,
}

impl Arrival {
    pub fn key(&self) -> Key {
        let Identity { process, id, .. } = &self.identity;
        let is_alone = process.is_some()
            && agent::of(&self.identity).about().hosting == Hosting::OneInEachProcess;
        let record = match &self.place {
            Some(place) => Name::of_pane(&place.server, &place.pane),
            None => Name::without_pane(
                process.or(self.identity.reporter.as_ref().and_then(|it| it.relay)),
                id.as_deref().filter(|_| !is_alone),
            ),
        };
        Key { record, process: *process }
    }

    /// An agent that has a status file, though no hook of it has reached us.
    pub fn discover(registry: &Path, pid: u32, placing: &mut Placing) -> Option<Arrival> {
        let process = process::find(pid)?;
        let (agent, (found, pane)) = agent::ALL
            .iter()
            .find_map(|agent| Some((agent, agent.discover(registry, process)?)))?;
        let (variables, independent) = (process::variables(pid), !matches!(pane, Pane::Inherited));
        let hint = Place::inherited(|name| variables.get(name).cloned(), true);
        let place = (!independent).then(|| placing.pane_of(process, hint)).flatten();
        let (agent, registry) = (agent.about().name.into(), Some(registry.into()));
        let mut identity = Identity { agent, process: Some(process), registry, ..found };
        identity.cwd.take().into_iter().for_each(|cwd| project::enter(&mut identity, cwd));
        (!variables.contains_key(QUIET)).then_some(Arrival { place, identity, independent })
    }

    /// The agent that has the keyboard of this pane, whether or not it has reported yet.
    pub fn launched(server: &Server, pane: &tmux::Pane) -> Option<Arrival> {
        let foreground = process::foreground(pane.pid)?;
        let mut family = process::family(pane.pid).filter_map(process::find);
        let (agent, process, found) = family.find_map(|process| {
            let agent = agent::running_as(process.pid)?;
            let found = agent.launched(process)?;
            let in_front = process::lineage(process.pid)
                .filter(|above| above.pid != pane.pid || *above == process)
                .any(|above| process::group(above.pid) == Some(foreground));
            (in_front && process::terminal(process.pid).as_ref() == Some(&pane.tty))
                .then_some((agent, process, found))
        })?;
        let mut identity = Identity {
            agent: agent.about().name.into(),
            process: Some(process),

            launched: true,
            inner_pid: process::inner_pid(process.pid),
            ..found
        };
        process::cwd(process.pid).into_iter().for_each(|cwd| project::enter(&mut identity, cwd));
        let place = Some(Place { server: server.clone(), pane: pane.id.clone() });
        Some(Arrival { place, identity, independent: false })
    }

    /// Adds it to the record, unless another agent started it.
    pub fn join(self, record: &mut Record) -> Option<&mut Session> {
        let process = self.identity.process;
        if record.session(process).is_none_or(|known| known.identity().agent != self.identity.agent)
        {
            if !self.independent && process.is_some_and(|process| is_nested(process, record)) {
                return None;
            }
            // What was taken for an agent, and started this one, was only its wrapper.
            let line: Vec<_> =
                process.iter().flat_map(|it| process::lineage(it.pid)).map(Some).collect();
            record.sessions.retain(|known| {
                known.process() != process
                    && !(known.is_only_launched() && line.contains(&known.process()))
            });
            record.sessions.push(Session::new(self.identity));
        }
        record.session(process)
    }
}

fn is_nested(process: Process, record: &Record) -> bool {
    process::lineage(process.pid).skip(1).any(|above| {
        record.sessions.iter().any(|it| it.process() == Some(above) && !it.is_only_launched())
            || agent::ALL.iter().any(|agent| agent.owns(above))
    })
}

/// One hook's report, with the session that it is about.
#[derive(Clone, Serialize, Deserialize)]
pub struct Heard {
    pub arrival: Arrival,
    pub report: Report,
    pub at: Time,
}

impl Heard {
    /// A program status report, or the end of all of them. `relay` is the `run` that read it.
    pub fn reported(place: Option<Place>, entry: Option<&Entry>, relay: Option<Process>) -> Heard {
        let reporter = Some(Reporter { app: entry.and_then(|entry| entry.app.clone()), relay });
        let identity = Identity { agent: NO_AGENT.into(), reporter, ..Identity::default() };
        let report = Report::new(entry.map_or(Event::Ended, Entry::event));
        Heard { arrival: Arrival { place, identity, independent: true }, report, at: sys::now() }
    }

    /// Returns the session, unless the report is not for this record to keep.
    pub fn apply(self, record: &mut Record) -> Option<&mut Session> {
        let Heard {
            arrival,
            report: Report { session_id, cwd, transcript, event, is_overheard },
            at,
        } = self;
        if is_overheard && record.session(arrival.identity.process)?.identity().id != session_id {
            return None;
        }
        record.heard = at;
        let Identity { process, title_mark, reporter, project, .. } = arrival.identity.clone();
        let session =
            if event.opens_session() { arrival.join(record) } else { record.session(process) }?;
        let mut identity = Identity { title_mark, reporter, ..session.identity().clone() };
        if let Some(cwd) = cwd.filter(|cwd| identity.cwd.as_ref() != Some(cwd)) {
            project::enter(&mut identity, cwd);
        }
        if !project.is_empty() {
            identity.project = project;
        }
        (identity.id, identity.transcript) =
            (session_id.or(identity.id), transcript.or(identity.transcript));
        if let Some(path) =
            identity.transcript.as_deref().filter(|_| !matches!(event, Event::Aside(_)))
        {
            identity.transcript_size = transcript::size(path);
        }
        session.hear(identity, event, at);
        Some(session)
    }
}
