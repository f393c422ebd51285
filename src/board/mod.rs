//! The whole picture: every session and every pane with a state, most urgent first.

mod row;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agent::claude::registry;
use crate::core::{Agent, Session, Time};
use crate::store::{self, Key, Name, Record};
use crate::sys::{self, child};
use crate::tmux::Server;
use crate::tmux::snapshot::{Client, Snapshot};
use crate::track::{self, Arrival};
use crate::wake;

pub use row::{Entry, Row};

#[derive(Default)]
pub struct Board {
    pub records: BTreeMap<Name, Record>,
    /// By id. A server that has ended is not here.
    pub servers: BTreeMap<String, View>,
    /// See [`store::registries`].
    pub noted_registries: BTreeSet<PathBuf>,
}

pub struct View {
    pub server: Server,
    /// `None` while the server has not answered.
    pub snapshot: Option<Snapshot>,
}

impl Board {
    /// As [`Board::look`], and starts the watcher if there is something to watch.
    pub fn load() -> Board {
        let board = Board::look();
        if !wake::is_running() && !board.rows().is_empty() {
            Board::note_own_registry();
            wake::watcher(None);
        }
        board
    }

    /// Tells the watcher of the registry that this process's environment names.
    pub fn note_own_registry() {
        if sys::var("CLAUDE_CONFIG_DIR").is_some() {
            sys::log::failure(store::note_registry(registry::folder()));
        }
    }

    /// Looks at everything afresh and changes nothing, so it is right without the watcher.
    pub fn look() -> Board {
        let mut servers = BTreeMap::new();
        for server in Server::discover().chain(store::servers()).chain(Server::around_us()) {
            servers.insert(server.id.clone(), server);
        }
        let watched = wake::is_running();
        let mut board = Board::default();
        std::thread::scope(|scope| {
            let asking: Vec<_> =
                servers.values().map(|server| scope.spawn(|| View::ask(server.clone()))).collect();
            board.records = store::read_all(|_| true);
            board.noted_registries = store::registries();
            board.adopt(servers.keys().cloned().collect());
            // While tmux answers. Codex's records need the titles, and are done again below.
            board.records.values_mut().for_each(|record| look(record, None, watched));
            let views = asking.into_iter().filter_map(|thread| thread.join().ok()?);
            board.servers.extend(views.map(|view| (view.server.id.clone(), view)));
        });
        for (name, record) in &mut board.records {
            let Some((server, pane)) = name.place() else { continue };
            let snapshot = match board.servers.get(server) {
                Some(View { snapshot: None, .. }) => continue,
                view => view.and_then(|view| view.snapshot.as_ref()),
            };
            let title = track::check_pane(record, pane, snapshot);
            if record.sessions.iter().any(|session| session.agent == Agent::Codex) {
                look(record, title, watched);
            }
        }
        board
    }

    /// `asked` has the ids of the servers whose answer is already on its way.
    fn adopt(&mut self, mut asked: BTreeSet<String>) {
        for folder in self.registries() {
            for arrival in self.strangers(&folder, registry::pids(&folder)) {
                if let Some(place) = &arrival.place
                    && asked.insert(place.server.id.clone())
                {
                    let view = View::ask(place.server.clone());
                    self.servers.extend(view.map(|view| (place.server.id.clone(), view)));
                }
                let record = self.records.entry(arrival.key().record).or_default();
                arrival.join(record);
            }
        }
    }

    pub fn sessions(&self) -> impl Iterator<Item = (&Name, &Session)> {
        self.records
            .iter()
            .flat_map(|(name, record)| record.sessions.iter().map(move |session| (name, session)))
    }

    pub fn session(&self, key: &Key) -> Option<&Session> {
        self.records
            .get(&key.record)?
            .sessions
            .iter()
            .find(|session| session.process == key.process)
    }

    /// The folders in which Claude Code keeps its status. Each `CLAUDE_CONFIG_DIR` has one.
    pub fn registries(&self) -> BTreeSet<PathBuf> {
        let used: BTreeSet<_> =
            self.sessions().filter_map(|(_, session)| session.registry.as_ref()).collect();
        used.into_iter()
            .chain(&self.noted_registries)
            .cloned()
            .chain([registry::folder()])
            .collect()
    }

    /// Those of `pids` that are running sessions with no record.
    pub fn strangers(&self, folder: &Path, pids: impl Iterator<Item = u32>) -> Vec<Arrival> {
        let known: BTreeSet<_> =
            self.sessions().filter_map(|(_, session)| Some(session.process?.pid)).collect();
        pids.filter(|pid| !known.contains(pid))
            .filter_map(|pid| Arrival::from_registry(folder, pid))
            .collect()
    }

    /// Whether a session without a pane is only another view of one that is shown elsewhere.
    pub fn is_double(&self, session: &Session) -> bool {
        self.sessions().any(|(_, other)| {
            let parked = other.parked.as_ref().filter(|_| other.ended.is_none());
            let same = (other.agent, &other.id) == (session.agent, &session.id)
                && (other.process == session.process || session.agent == Agent::Codex);
            (same && other.heard > session.heard)
                || parked.is_some_and(|parked| Some(&parked.job) == session.job.as_ref())
        })
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        for (name, record) in &self.records {
            let place = name.place().filter(|_| !record.closed);
            let view = place.and_then(|(server, _)| self.servers.get(server));
            let (pane_id, front) = (place.map(|(_, pane)| pane), record.front());
            let pane = view.and_then(|view| view.snapshot.as_ref()?.panes.get(pane_id?));
            for session in
                record.sessions.iter().filter(|session| place.is_some() || !self.is_double(session))
            {
                let in_front = front.is_some_and(|front| std::ptr::eq(front, session));
                let (owner, server) = (Some((name, session)), view.map(|view| &view.server));
                rows.extend(session.state().map(|state| Row {
                    state,
                    owner,
                    server,
                    pane_id,
                    pane,
                    in_front,
                }));
            }
        }
        for View { server, snapshot } in self.servers.values() {
            let panes = snapshot
                .iter()
                .flat_map(|snapshot| snapshot.panes.values())
                .filter(|pane| !pane.dead);
            for (state, pane) in panes.filter_map(|pane| Some((pane.state?, pane))) {
                if !self.records.contains_key(&Name::of_pane(server, &pane.id)) {
                    let pane_id = Some(pane.id.as_str());
                    rows.push(Row {
                        state,
                        owner: None,
                        server: Some(server),
                        pane_id,
                        pane: Some(pane),
                        in_front: true,
                    });
                }
            }
        }
        rows.sort_by_key(|row| {
            let location = row.pane.map(|pane| (&pane.session, pane.window, pane.index));
            (row.state, row.seen(), row.since().unwrap_or(Time(u64::MAX)), location)
        });
        rows
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.rows().iter().map(Row::entry).collect()
    }

    pub fn clients(&self) -> Vec<(Server, Client)> {
        let views =
            self.servers.values().filter_map(|view| Some((&view.server, view.snapshot.as_ref()?)));
        views
            .flat_map(|(server, snapshot)| {
                snapshot.clients.iter().map(|client| (server.clone(), client.clone()))
            })
            .collect()
    }

    pub fn snapshot(&self, server: &Server) -> Option<&Snapshot> {
        self.servers.get(&server.id)?.snapshot.as_ref()
    }
}

/// With no watcher, nobody has been counting how long a state has been in doubt.
fn look(record: &mut Record, title: Option<crate::agent::Title>, watched: bool) {
    if let Some(later) = track::refresh(record, title, sys::now()).filter(|_| !watched) {
        let heard = record.sessions.iter().filter_map(|session| session.heard).max();
        if heard.is_none_or(|heard| sys::now().since(heard) > crate::core::FLIP) {
            track::refresh(record, title, later);
        }
    }
}

impl View {
    /// `None` if the server has ended.
    pub fn ask(server: Server) -> Option<View> {
        if !server.is_current() {
            return None;
        }
        match Snapshot::take(&server, "", child::within(Duration::from_secs(1))) {
            Err(error) if server.has_ended(&error.to_string()) => None,
            answer => Some(View { server, snapshot: answer.ok() }),
        }
    }

    /// Does `work` while tmux answers.
    pub fn ask_meanwhile(server: Server, work: impl FnOnce()) -> Option<View> {
        std::thread::scope(|scope| {
            let asking = scope.spawn(|| View::ask(server));
            work();
            asking.join().ok()?
        })
    }
}
