//! A session as it first appears, and a hook's report on its way into a record.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::project;
use super::store::{Key, Name};
use crate::agent::{self, Hosting, Pane, QUIET, transcript};
use crate::core::{Event, Identity, Process, Record, Report, Session, Time};
use crate::sys::process;
use crate::tmux::Place;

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
            None => Name::without_pane(*process, id.as_deref().filter(|_| !is_alone)),
        };
        Key { record, process: *process }
    }

    /// An agent that has a status file, though no hook of it has reached us.
    pub fn discover(registry: &Path, pid: u32) -> Option<Arrival> {
        let process = process::find(pid)?;
        let (agent, (found, pane)) = agent::ALL
            .iter()
            .find_map(|agent| Some((agent, agent.discover(registry, process)?)))?;
        let (variables, independent) = (process::variables(pid), !matches!(pane, Pane::Inherited));
        let place =
            Place::inherited(|name| variables.get(name).cloned(), true).filter(|_| !independent);
        let identity = Identity {
            agent: agent.about().name.into(),
            process: Some(process),
            project: found.cwd.as_deref().map(project::name).unwrap_or_default(),
            registry: Some(registry.into()),
            ..found
        };
        (!variables.contains_key(QUIET)).then_some(Arrival { place, identity, independent })
    }

    /// Adds it to the record, unless another agent started it.
    pub fn join(self, record: &mut Record) -> Option<&mut Session> {
        let process = self.identity.process;
        if record.session(process).is_none_or(|known| known.identity().agent != self.identity.agent)
        {
            if !self.independent && process.is_some_and(|process| is_nested(process, record)) {
                return None;
            }
            record.sessions.retain(|known| known.process() != process);
            record.sessions.push(Session::new(self.identity));
        }
        record.session(process)
    }
}

fn is_nested(process: Process, record: &Record) -> bool {
    process::lineage(process.pid).skip(1).any(|above| {
        record.sessions.iter().any(|session| session.process() == Some(above))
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
    /// Returns the session, unless the report is not for this record to keep.
    pub fn apply(self, record: &mut Record) -> Option<&mut Session> {
        let Heard { arrival, report: Report { session_id, cwd, transcript, event }, at } = self;
        record.heard = at;
        let (process, title_mark) = (arrival.identity.process, arrival.identity.title_mark.clone());
        let session =
            if event.opens_session() { arrival.join(record) } else { record.session(process) }?;
        let mut identity = Identity { title_mark, ..session.identity().clone() };
        if let Some(cwd) = cwd.filter(|cwd| identity.cwd.as_ref() != Some(cwd)) {
            (identity.project, identity.cwd) = (project::name(&cwd), Some(cwd));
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
