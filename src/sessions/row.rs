//! One session, or one pane with a state, as the user sees it.

use std::borrow::Cow;

use serde::Serialize;

use super::far::{self, Far};
use super::project;
use super::store::{Address, Key, Name};
use crate::core::names::{self, Location, Naming, SessionName};
use crate::core::{Checkout, Identity, NO_AGENT, Session, Standing, State, Time, text};
use crate::sys::{self, process};
use crate::tmux::{Pane, Place, Server};

#[derive(Clone)]
pub struct Row<'a> {
    pub state: State,
    /// `None` for a pane whose state another program wrote.
    pub owner: Option<(&'a Name, &'a Session)>,
    /// Set for a session of another machine, which has no record and no pane here.
    pub far: Option<Far<'a>>,
    pub server: Option<&'a Server>,
    pub pane_id: Option<&'a str>,
    pub pane: Option<&'a Pane>,
    /// Of the sessions in its pane, it is the one whose state the pane shows.
    pub in_front: bool,
    /// The session's, or what the pane's folder says.
    pub identity: Cow<'a, Identity>,
    pub name: SessionName,
}

/// A row as `list --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub state: State,
    pub seen: bool,
    pub muted: bool,
    pub name: String,
    pub host: Option<String>,
    pub agent: String,
    pub session_id: Option<String>,
    pub pane: Option<String>,
    pub location: Option<String>,
    pub socket: Option<String>,
    pub project: String,
    pub branch: Option<String>,
    pub title: String,
    pub detail: String,
    pub cwd: Option<String>,
    #[serde(serialize_with = "rfc3339")]
    pub since: Time,
    /// `false` for a state that another program wrote: tmux does not say when.
    #[serde(skip)]
    pub dated: bool,
    #[serde(skip)]
    pub standing: Standing,
}

fn rfc3339<S: serde::Serializer>(time: &Time, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&sys::wall_offset().to_wall(*time).to_rfc3339())
}

fn agent_name(session: &Session) -> &str {
    let app = session.identity().reporter.as_ref().and_then(|reporter| reporter.app.as_deref());
    let mut all = crate::agent::ALL.iter().map(|agent| agent.about());
    all.find(|about| Some(about.app) == app).map_or(&session.identity().agent, |about| about.name)
}

/// Of a pane whose state another program wrote.
pub fn identity_of(pane: &Pane) -> Identity {
    let mut identity = Identity::default();
    process::cwd(pane.pid).into_iter().for_each(|cwd| project::enter(&mut identity, cwd));
    identity
}

/// `label` gives a word that stands in place of the usual ones, such as a title.
pub fn names(rows: &[Row], label: impl Fn(&Row) -> Option<String>) -> Vec<SessionName> {
    let label = |row: &Row| match row.far {
        Some(far) => Some(far.prefixed(&label(row).unwrap_or_else(|| far.told.name.clone()))),
        None => label(row),
    };
    let words: Vec<_> =
        rows.iter().map(|row| (label(row), row.project(), row.worktree())).collect();
    let all = rows.iter().zip(&words).map(|(row, (label, project, worktree))| {
        let location =
            row.pane.map(|it| Location { session: &it.session, window: it.window, pane: it.index });
        match label {
            Some(label) => Naming { project: label, location, ..Naming::default() },
            None => Naming {
                project,
                given: row.session().and_then(Session::given_name),
                worktree: worktree.as_deref(),
                branch: row.branch(),
                location,
                keeps_own: row.session().is_some_and(Session::keeps_own_name),
            },
        }
    });
    // The last digits of a digest are those that vary most.
    let tag = |at: usize| rows[at].key().map_or_default(|key| key.tag()[10..].into());
    names::choose(&all.collect::<Vec<_>>(), tag)
}

impl<'a> Row<'a> {
    pub fn session(&self) -> Option<&'a Session> {
        self.owner.map(|(_, session)| session).or(self.far.map(|far| &far.told.session))
    }

    pub fn key(&self) -> Option<Key> {
        if let Some(Far { host, id, .. }) = self.far {
            return Some(far::key(&host.name, id));
        }
        let Some((name, session)) = self.owner else {
            return Some(Key { record: Name::of_pane(self.server?, self.pane_id?), process: None });
        };
        Some(Key::new(name, session))
    }

    pub fn address(&self) -> Option<Address> {
        Some(Address { key: self.key()?, session_id: self.session()?.identity().id.clone() })
    }

    pub fn standing(&self) -> Standing {
        let seen = self.session().map_or(self.pane.is_some_and(|pane| pane.seen), Session::seen);
        match (self.state, seen, self.session().is_some_and(|it| it.turn().asks)) {
            (State::NeedsYou, ..) if self.session().is_some_and(Session::has_failed) => {
                Standing::Failure
            }
            (State::NeedsYou, ..) => Standing::Dialog,
            (State::Done, false, true) => Standing::Question,
            (State::Done, false, false) => Standing::Done,
            (State::Done, true, true) => Standing::SeenQuestion,
            (State::Done, true, false) => Standing::Seen,
            (State::Working, ..) => Standing::Working,
            (State::Idle, ..) => Standing::Idle,
        }
    }

    pub fn waits(&self) -> bool {
        self.standing().waits()
    }

    pub fn since(&self) -> Option<Time> {
        self.session().map(Session::since)
    }

    /// The most urgent sorts first.
    pub fn urgency(&self) -> impl Ord + use<'a> {
        let location = self.pane.map(|pane| (&pane.session, pane.window, pane.index));
        (self.standing(), self.since().unwrap_or(Time(u64::MAX)), location)
    }

    pub fn is_in(&self, server: &Server) -> bool {
        self.server.is_some_and(|own| own.id == server.id)
    }

    pub fn place(&self) -> Option<Place> {
        Some(Place { server: self.server?.clone(), pane: self.pane_id?.into() })
    }

    pub fn project(&self) -> String {
        let project = &self.identity.project;
        if project.is_empty() { self.title() } else { project.clone() }
    }

    pub fn branch(&self) -> Option<&str> {
        self.identity.checkout.branch.as_deref()
    }

    /// Of a linked worktree: its branch, or else its folder.
    pub fn worktree(&self) -> Option<String> {
        let Checkout { root, is_linked, branch, .. } = &self.identity.checkout;
        let folder = || Some(text::line(&root.file_name()?.to_string_lossy()));
        is_linked.then(|| branch.clone().or_else(folder))?
    }

    /// What `@claude-state-label` asks for, where that is not the name.
    pub fn label(&self, kind: &str) -> Option<String> {
        match kind {
            "title" => Some(self.title()),
            "branch" => self.branch().map(String::from),
            "window" => self.window_name(),
            "location" => self.pane.map(Pane::location).or_else(|| self.far?.told.location.clone()),
            _ => None,
        }
    }

    pub fn title(&self) -> String {
        let own = self.session().map(Session::title).filter(|title| !title.is_empty());
        own.or_else(|| self.window_name()).unwrap_or_default()
    }

    fn window_name(&self) -> Option<String> {
        self.pane
            .map(|pane| pane.window_name.clone())
            .or_else(|| self.far?.told.window_name.clone())
    }

    /// As a target.
    pub fn location(&self) -> Option<String> {
        let far = || self.far.and_then(|far| Some(far.prefixed(far.told.location.as_ref()?)));
        self.pane.map(Pane::location).or_else(far)
    }

    /// Enter was sent to its pane since its state began. The record was read while tmux was asked,
    /// so a pane that already works has had its Enter too.
    pub fn is_entered(&self) -> bool {
        let pane = self.pane.filter(|_| self.in_front);
        pane.is_some_and(|pane| pane.is_entered || pane.state == Some(State::Working))
            || self.far.is_some_and(|far| far.told.is_entered)
    }

    pub fn entry(&self) -> Entry {
        let started = || {
            let made = std::fs::metadata(&self.server?.socket).ok()?.modified().ok()?;
            Some(sys::wall_offset().to_time(made.into()))
        };
        Entry {
            state: self.state,
            seen: self.standing().is_seen(),
            muted: self.session().is_some_and(|session| session.is_muted(sys::now())),
            name: self.name.to_string(),
            branch: self.branch().map(String::from),
            standing: self.standing(),
            agent: self.session().map_or(NO_AGENT, agent_name).into(),
            session_id: self.session().and_then(|session| session.identity().id.clone()),
            pane: self.pane_id.map(String::from),
            location: self.location(),
            host: self.far.map(|far| far.host.name.to_string()),
            socket: self.server.map(|server| server.socket.to_string_lossy().into()),
            project: self.project(),
            title: self.title(),
            detail: self.session().map_or_default(Session::detail),
            cwd: self.identity.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into()),
            since: self.since().or_else(started).unwrap_or_default(),
            dated: self.session().is_some(),
        }
    }
}
