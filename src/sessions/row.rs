//! One session, or one pane with a state, as the user sees it.

use std::path::PathBuf;

use serde::Serialize;

use super::project;
use super::store::{Address, Key, Name};
use crate::core::{NO_AGENT, Session, State, Time};
use crate::sys::{self, process};
use crate::tmux::{Pane, Place, Server};

#[derive(Clone)]
pub struct Row<'a> {
    pub state: State,
    /// `None` for a pane whose state another program wrote.
    pub owner: Option<(&'a Name, &'a Session)>,
    pub server: Option<&'a Server>,
    pub pane_id: Option<&'a str>,
    pub pane: Option<&'a Pane>,
    /// Of the sessions in its pane, it is the one whose state the pane shows.
    pub in_front: bool,
}

/// A row as `list --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub state: State,
    pub seen: bool,
    pub agent: String,
    pub session_id: Option<String>,
    pub pane: Option<String>,
    pub location: Option<String>,
    pub socket: Option<String>,
    pub project: String,
    pub title: String,
    pub detail: String,
    pub cwd: Option<String>,
    #[serde(serialize_with = "rfc3339")]
    pub since: Time,
    /// `false` for a state that another program wrote: tmux does not say when.
    #[serde(skip)]
    pub dated: bool,
}

fn rfc3339<S: serde::Serializer>(time: &Time, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&sys::wall_offset().to_wall(*time).to_rfc3339())
}

fn agent_name(session: &Session) -> &str {
    let app = session.identity().reporter.as_ref().and_then(|reporter| reporter.app.as_deref());
    let mut all = crate::agent::ALL.iter().map(|agent| agent.about());
    all.find(|about| Some(about.app) == app).map_or(&session.identity().agent, |about| about.name)
}

impl<'a> Row<'a> {
    pub fn session(&self) -> Option<&'a Session> {
        self.owner.map(|(_, session)| session)
    }

    pub fn key(&self) -> Option<Key> {
        let Some((name, session)) = self.owner else {
            return Some(Key { record: Name::of_pane(self.server?, self.pane_id?), process: None });
        };
        Some(Key::new(name, session))
    }

    pub fn address(&self) -> Option<Address> {
        Some(Address { key: self.key()?, session_id: self.session()?.identity().id.clone() })
    }

    pub fn seen(&self) -> bool {
        self.state == State::Done
            && self.session().map_or(self.pane.is_some_and(|pane| pane.seen), Session::seen)
    }

    /// It needs you, or it is done and you have not looked.
    pub fn waits(&self) -> bool {
        self.state <= State::Done && !self.seen()
    }

    pub fn since(&self) -> Option<Time> {
        self.session().map(Session::since)
    }

    /// The most urgent sorts first.
    pub fn urgency(&self) -> impl Ord + use<'a> {
        let location = self.pane.map(|pane| (&pane.session, pane.window, pane.index));
        (self.state, self.seen(), self.since().unwrap_or(Time(u64::MAX)), location)
    }

    pub fn is_in(&self, server: &Server) -> bool {
        self.server.is_some_and(|own| own.id == server.id)
    }

    pub fn place(&self) -> Option<Place> {
        Some(Place { server: self.server?.clone(), pane: self.pane_id?.into() })
    }

    fn cwd(&self) -> Option<PathBuf> {
        self.session()
            .and_then(|session| session.identity().cwd.clone())
            .or_else(|| process::cwd(self.pane?.pid))
    }

    pub fn project(&self) -> String {
        let known = self.session().map(|session| &session.identity().project);
        let known = known.filter(|name| !name.is_empty()).cloned();
        known.or_else(|| self.cwd().as_deref().map(project::name)).unwrap_or_else(|| self.title())
    }

    pub fn title(&self) -> String {
        let own = self.session().map(Session::title).filter(|title| !title.is_empty());
        own.or_else(|| Some(self.pane?.window_name.clone())).unwrap_or_default()
    }

    pub fn entry(&self) -> Entry {
        let started = || {
            let made = std::fs::metadata(&self.server?.socket).ok()?.modified().ok()?;
            Some(sys::wall_offset().to_time(made.into()))
        };
        Entry {
            state: self.state,
            seen: self.seen(),
            agent: self.session().map_or(NO_AGENT, agent_name).into(),
            session_id: self.session().and_then(|session| session.identity().id.clone()),
            pane: self.pane_id.map(String::from),
            location: self.pane.map(Pane::location),
            socket: self.server.map(|server| server.socket.to_string_lossy().into()),
            project: self.project(),
            title: self.title(),
            detail: self.session().map(Session::detail).unwrap_or_default(),
            cwd: self.cwd().map(|cwd| cwd.to_string_lossy().into()),
            since: self.since().or_else(started).unwrap_or_default(),
            dated: self.owner.is_some(),
        }
    }
}
