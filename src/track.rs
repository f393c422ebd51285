//! Brings a record up to date and writes its pane. The hook, the watcher and `list` all use this.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::agent::claude::{self, registry};
use crate::agent::{Title, adapter, codex, transcript};
use crate::core::{Agent, Event, Facts, Life, Process, Report, Session, Time};
use crate::project;
use crate::store::{self, Key, Locked, Name, Record, Written};
use crate::sys::{self, child, log, process};
use crate::tmux::snapshot::Snapshot;
use crate::tmux::{self, Server};
use crate::wake::{self, Request};

/// Set for the runs that write ping summaries. They are no session of the user's.
pub const QUIET: &str = "CLAUDE_STATE_QUIET";
/// Hooks queue for a pane's lock, so only the first may wait long for a stopped server.
const STALLED_PATIENCE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub server: Server,
    pub pane: String,
}

impl Place {
    /// From `$TMUX` and `$TMUX_PANE`, as `variable` gives them.
    pub fn inherited(variable: impl Fn(&str) -> Option<String>, by_agent: bool) -> Option<Place> {
        let pane = variable("TMUX_PANE").filter(|pane| tmux::is_pane_id(pane))?;
        let server = Server::named(&variable("TMUX")?)?;
        // An agent that outlived its server has no pane in the next one on that socket.
        let outlived = by_agent && server.pid.is_some_and(|pid| process::find(pid).is_none());
        (!outlived).then_some(Place { server, pane })
    }

    pub fn of(name: &Name) -> Option<Place> {
        let (server, pane) = name.place()?;
        Some(Place { server: store::server(server)?, pane: pane.into() })
    }
}

/// A session as it first appears, and where it belongs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Arrival {
    pub place: Option<Place>,
    pub session: Session,
    /// It cannot be another agent's child, whatever its ancestors are.
    pub independent: bool,
}

impl Arrival {
    pub fn key(&self) -> Key {
        let Session { agent, process, id, .. } = &self.session;
        let has_one_session = *agent == Agent::Claude && process.is_some();
        let record = match &self.place {
            Some(place) => Name::of_pane(&place.server, &place.pane),
            None => Name::without_pane(*process, id.as_deref().filter(|_| !has_one_session)),
        };
        Key { record, process: *process }
    }

    /// A Claude Code that is in the registry, though no hook of it has reached us.
    pub fn from_registry(folder: &Path, pid: u32) -> Option<Arrival> {
        let agent = process::find(pid)?;
        let entry = registry::read(folder, agent)
            .ok()
            .filter(|entry| entry.status.is_some() && !entry.spare)?;
        if process::variable(pid, QUIET).is_some() || claude::team(agent).is_some() {
            return None;
        }
        let place = Place::inherited(|name| process::variable(pid, name), true)
            .filter(|_| !entry.background);
        let session = Session {
            id: entry.session_id,
            process: Some(agent),
            project: entry.cwd.as_deref().map(project::name).unwrap_or_default(),
            cwd: entry.cwd,
            registry: Some(folder.into()),
            ..Session::default()
        };
        Some(Arrival { place, session, independent: entry.background })
    }

    /// Adds it to the record, unless another agent started it.
    pub fn join(self, record: &mut Record) -> Option<&mut Session> {
        let process = self.session.process;
        if record.session(process).is_none_or(|known| known.agent != self.session.agent) {
            if !self.independent && process.is_some_and(|process| is_nested(process, record)) {
                return None;
            }
            record.sessions.retain(|known| known.process != process);
            record.sessions.push(self.session);
        }
        record.session(process)
    }
}

fn is_nested(agent: Process, record: &Record) -> bool {
    let folder = registry::folder();
    process::lineage(agent.pid).skip(1).any(|above| {
        record.sessions.iter().any(|session| session.process == Some(above))
            || registry::read(&folder, above).is_ok()
            || codex::is_server(above)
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
        let Heard { arrival, report, at } = self;
        record.heard = at;
        let mark = arrival.session.title_mark.clone();
        let session = match report.event.opens_session() {
            true => arrival.join(record)?,
            false => record.session(arrival.session.process)?,
        };
        if let Some(cwd) = report.cwd.as_ref().filter(|cwd| session.cwd.as_ref() != Some(cwd)) {
            session.project = project::name(cwd);
        }
        session.title_mark = mark;
        let is_aside = matches!(report.event, Event::Aside(_));
        session.hear(report, at);
        if let Some(path) = session.transcript.as_deref().filter(|_| !is_aside) {
            session.transcript_size = transcript::size(path);
        }
        Some(session)
    }
}

/// Records a report and shows the result in the pane. `then` may add to the session before that.
pub fn hear(
    mut arrival: Arrival,
    report: Report,
    deadline: Instant,
    then: impl FnOnce(&mut Session),
) -> Result<()> {
    let name = arrival.key().record;
    let changes_state = report.event.opens_session() || report.event == Event::Ended;
    if !changes_state && !name.exists() {
        return Ok(());
    }
    let mut locked = match Locked::open(&name, deadline) {
        Err(error) if error.kind() != ErrorKind::WouldBlock => {
            log::write(format_args!(
                "cannot open a record in {}: {error}",
                store::folder().display()
            ));
            // With no watcher, nobody would see the registry change after this hook.
            arrival.session.registry.take_if(|_| !wake::is_running());
            Locked::in_memory(&name)
        }
        opened => opened?,
    };
    if locked.blank && !changes_state {
        return Ok(());
    }
    let server = arrival.place.as_ref().map(|place| place.server.clone());
    let unregistered = server
        .as_ref()
        .is_some_and(|server| locked.blank && log::failure(store::register(server)).is_none());
    let heard = Heard { arrival, report, at: sys::now() };
    heard.clone().apply(&mut locked.record).map(then);
    refresh(&mut locked.record, None, heard.at);
    let published = publish(&mut locked, server.as_ref(), deadline);
    if locked.unsaved || unregistered {
        return wake::deliver(Request::Unsaved(Box::new(heard)), deadline).and(published);
    }
    drop(locked);
    wake::watcher(Some(&name));
    published
}

/// Looks at each session's witnesses and decides its state. Returns when to do so again.
pub fn refresh(record: &mut Record, title: Option<Title>, now: Time) -> Option<Time> {
    record.sessions.iter_mut().filter_map(|session| refresh_session(session, title, now)).min()
}

pub fn refresh_session(session: &mut Session, title: Option<Title>, now: Time) -> Option<Time> {
    let life = session.process.map_or(Life::Running, process::life);
    for hold in session.holds_mut() {
        hold.take_if(|hold| process::is_gone(hold.hook));
    }
    let witness = match life {
        Life::Gone => None,
        _ => adapter(session.agent).observe(session, title, now),
    };
    if let Some(worker) = session.parked.as_ref().and_then(|parked| parked.worker) {
        let record = store::read(&Name::without_pane(Some(worker), None));
        session.follow(record.and_then(|mut record| record.sessions.pop()).unwrap_or_default());
    }
    session.settle(Facts { life, witness }, now)
}

/// Applies what a snapshot says about the record's pane. `None` means that the server has ended.
/// Returns the pane's title.
pub fn check_pane<'a>(
    record: &mut Record,
    pane: &str,
    snapshot: Option<&'a Snapshot>,
) -> Option<Title<'a>> {
    let found = snapshot.and_then(|snapshot| snapshot.live_pane(pane));
    let is_news = snapshot.is_none_or(|snapshot| snapshot.taken > record.written_at);
    if is_news {
        let respawned = record.shell.zip(found).is_some_and(|(shell, pane)| shell != pane.pid);
        if found.is_none() || respawned {
            record.sessions.retain(|session| session.process.is_some());
        }
        record.shell = found.map(|pane| pane.pid);
        let in_tmux = snapshot.and_then(|snapshot| snapshot.panes.get(pane));
        record.closed = in_tmux.is_none();
        record.written = Written::Word(in_tmux.and_then(|pane| pane.state));
    }
    Some(Title(&found?.title, snapshot?.taken))
}

/// Saves the record, and writes the pane's option if its word has changed.
pub fn publish(locked: &mut Locked, server: Option<&Server>, deadline: Instant) -> Result<()> {
    let (word, before) = (locked.record.state(), locked.record.written);
    let name = locked.name.clone();
    let target =
        server.zip(name.place()).filter(|_| !locked.record.closed && before != Written::Word(word));
    let Some((server, (_, pane))) = target else { return locked.save() };
    // Saved first, so that the event outlives a hook that is killed while tmux runs.
    locked.record.written = Written::Unknown;
    let saved = locked.save();
    let deadline = if before == Written::Stalled {
        deadline.min(child::within(STALLED_PATIENCE))
    } else {
        deadline
    };
    let ran = server
        .run_until([tmux::set_pane(pane, tmux::STATE, word.map(|state| state.word()))], deadline);
    locked.record.written = match &ran {
        Ok(_) => Written::Word(word),
        Err(error) if error.is::<child::TimedOut>() => Written::Stalled,
        Err(_) => Written::Unknown,
    };
    locked.record.written_at = sys::now();
    saved.and(locked.save()).and(ran.map(drop))
}
