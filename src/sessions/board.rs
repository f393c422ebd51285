//! The whole picture: every session and every pane with a state, most urgent first.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::placing::Placing;
use super::reconcile::{self, uses_title};
use super::store::{self, Key, Name};
use super::{Arrival, Entry, Row, row, watcher_link};
use crate::agent::{self, Hosting, Look};
use crate::core::names::SessionName;
use crate::core::{DEBOUNCE, Record, Session, Title};
use crate::hosts::{Host, watcher_socket};
use crate::sys::{self, child, files};
use crate::tmux::{Client, Pane, Reader, Server, Snapshot};

#[derive(Default)]
pub struct Board {
    pub records: BTreeMap<Name, Record>,
    /// By id. A server that has ended is not here.
    pub servers: BTreeMap<String, View>,
    /// See [`store::registries`].
    pub noted_registries: BTreeSet<PathBuf>,
    /// By name.
    pub hosts: Vec<Host>,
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
        let is_watched_for =
            || board.has_set_up_server() || !board.hosts.is_empty() || !board.rows().is_empty();
        if !watcher_link::is_running() && is_watched_for() {
            store::note_registries();
            watcher_link::notify_all();
        }
        board
    }

    /// Looks at everything afresh and changes nothing, so for this machine it is right without the watcher.
    pub fn look() -> Board {
        Board::look_here_and(watcher_socket::hosts)
    }

    /// Without the other machines.
    pub fn look_here() -> Board {
        Board::look_here_and(Vec::new)
    }

    fn look_here_and(hosts: fn() -> Vec<Host>) -> Board {
        let mut servers = BTreeMap::new();
        for server in Server::discover().chain(store::servers()).chain(Server::around_us()) {
            servers.insert(server.id.clone(), server);
        }
        let watched = watcher_link::is_running();
        let mut board = Board::default();
        std::thread::scope(|scope| {
            let asking: Vec<_> =
                servers.values().map(|server| scope.spawn(|| View::ask(server.clone()))).collect();
            board.records = store::read_all(|_| true);
            board.noted_registries = store::registries();
            board.adopt(servers.keys().cloned().collect());
            // While tmux answers. Those that need their pane's title are done again below.
            board.records.values_mut().for_each(|record| look(record, None, watched));
            board.hosts = hosts();
            let views = asking.into_iter().filter_map(|thread| thread.join().ok()?);
            board.servers.extend(views.map(|view| (view.server.id.clone(), view)));
        });
        // A first hook may have come between the two looks, and its state would pass for another program's.
        let with_state = board
            .servers
            .values()
            .flat_map(View::live_panes)
            .filter(|(_, pane)| pane.state.is_some());
        let names = with_state.map(|(server, pane)| Name::of_pane(server, &pane.id));
        let late: Vec<_> = names.filter(|name| !board.records.contains_key(name)).collect();
        board.records.extend(
            late.into_iter().filter_map(|name| store::read(&name).map(|record| (name, record))),
        );
        for (name, record) in &mut board.records {
            let Some((server, pane)) = name.place() else { continue };
            let snapshot = match board.servers.get(server) {
                Some(View { snapshot: None, .. }) => continue,
                view => view.and_then(|view| view.snapshot.as_ref()),
            };
            let title = reconcile::check_pane(record, pane, snapshot);
            if record.sessions.iter().any(uses_title) {
                look(record, title, watched);
            }
        }
        board
    }

    /// `asked` has the ids of the servers whose answer is already on its way.
    fn adopt(&mut self, mut asked: HashSet<String>) {
        for folder in self.registries() {
            for arrival in self.untracked(&folder, &files::names(&folder)) {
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

    /// An agent can start in such a server at any time, so the watcher has to stay.
    pub fn has_set_up_server(&self) -> bool {
        self.servers.values().flat_map(|view| &view.snapshot).any(|snapshot| snapshot.is_set_up)
    }

    pub fn sessions(&self) -> impl Iterator<Item = (&Name, &Session)> {
        self.records
            .iter()
            .flat_map(|(name, record)| record.sessions.iter().map(move |session| (name, session)))
    }

    pub fn session(&self, key: &Key) -> Option<&Session> {
        if let Some(far) = self.far(key) {
            return Some(&far.told.session);
        }
        let sessions = &self.records.get(&key.record)?.sessions;
        sessions.iter().find(|session| session.process() == key.process)
    }

    /// The folders in which agents keep their status files.
    pub fn registries(&self) -> BTreeSet<PathBuf> {
        let used = self.sessions().filter_map(|(_, session)| session.identity().registry.as_ref());
        BTreeSet::from_iter(used.chain(&self.noted_registries)).into_iter().cloned().collect()
    }

    /// The running sessions that these files of a registry stand for, and that have no record.
    pub fn untracked(&self, registry: &Path, file_names: &[String]) -> Vec<Arrival> {
        let known: HashSet<_> =
            self.sessions().filter_map(|(_, session)| Some(session.process()?.pid)).collect();
        let pids = file_names.iter().filter_map(|name| files::pid_in(name));
        let mut placing = Placing::until(child::within(Duration::from_secs(1)));
        let unknown = pids.filter(|pid| !known.contains(pid));
        unknown.filter_map(|pid| Arrival::discover(registry, pid, &mut placing)).collect()
    }

    /// Whether a session without a pane is only another view of one that is shown elsewhere.
    pub fn is_duplicate(&self, session: &Session) -> bool {
        let (own, in_any_process) = (
            session.identity(),
            agent::of(session.identity()).about().hosting == Hosting::InAServer,
        );
        self.sessions().any(|(_, other)| {
            let parked = other.parked().as_ref().filter(|_| other.ended().is_none());
            let same = (&other.identity().agent, &other.identity().id) == (&own.agent, &own.id)
                && (other.process() == own.process || in_any_process);
            (same && other.heard() > session.heard())
                || parked.is_some_and(|parked| Some(&parked.job) == own.job.as_ref())
        })
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Vec::from_iter(self.far_rows());
        for (name, record) in &self.records {
            let place = name.place().filter(|_| !record.closed);
            let view = place.and_then(|(server, _)| self.servers.get(server));
            let (pane_id, front) = (place.map(|(_, pane)| pane), record.front());
            let pane = view.and_then(|view| view.snapshot.as_ref()?.panes.get(pane_id?));
            let is_repeated = |it: &Session| match place {
                Some(_) => it.identity().reporter.is_some() && self.is_told_from_afar(name),
                None => self.is_duplicate(it),
            };
            for session in record.sessions.iter().filter(|it| !is_repeated(it)) {
                let in_front = front.is_some_and(|front| std::ptr::eq(front, session));
                let (owner, server) = (Some((name, session)), view.map(|view| &view.server));
                let (identity, name) = (Cow::Borrowed(session.identity()), SessionName::default());
                let row = |state| Row {
                    state,
                    owner,
                    far: None,
                    server,
                    pane_id,
                    pane,
                    in_front,
                    identity,
                    name,
                };
                rows.extend(session.state().map(row));
            }
        }
        // The panes whose state another program wrote.
        for View { server, snapshot } in self.servers.values() {
            for pane in snapshot.iter().flat_map(|snapshot| snapshot.panes.values()) {
                let Some(state) = pane.state.filter(|_| !pane.dead) else { continue };
                if !self.records.contains_key(&Name::of_pane(server, &pane.id)) {
                    let (identity, name) =
                        (Cow::Owned(row::identity_of(pane)), SessionName::default());
                    let (server, pane_id, pane) = (Some(server), Some(&*pane.id), Some(pane));
                    rows.push(Row {
                        state,
                        owner: None,
                        far: None,
                        server,
                        pane_id,
                        pane,
                        in_front: true,
                        identity,
                        name,
                    });
                }
            }
        }
        for (at, name) in row::names(&rows, |_| None).into_iter().enumerate() {
            rows[at].name = name;
        }
        rows.sort_by_cached_key(Row::urgency);
        rows
    }

    pub fn row(&self, key: &Key) -> Option<Row<'_>> {
        self.rows().into_iter().find(|row| row.key().as_ref() == Some(key))
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.rows().iter().map(Row::entry).collect()
    }

    pub fn clients(&self) -> Vec<(Server, Client)> {
        let mut clients = Vec::new();
        for View { server, snapshot } in self.servers.values() {
            let attached = snapshot.iter().flat_map(|snapshot| &snapshot.clients);
            clients.extend(attached.map(|client| (server.clone(), client.clone())));
        }
        clients
    }

    /// For each client, the ids of its server and of the pane that it shows.
    pub fn panes_in_view(&self) -> impl Iterator<Item = (&str, &str)> {
        self.servers.iter().flat_map(|(id, view)| {
            let clients = view.snapshot.iter().flat_map(|snapshot| &snapshot.clients);
            clients.map(|client| (id.as_str(), client.pane.as_str()))
        })
    }

    pub fn last_used_client(&self) -> Option<(&Server, &Client)> {
        let last = |view: &'_ View| view.snapshot.as_ref()?.likely_client(None).map(|it| it.active);
        let view = self.servers.values().max_by_key(|view| last(view))?;
        Some((&view.server, view.snapshot.as_ref()?.likely_client(None)?))
    }

    /// The server of a pane's record.
    pub fn view(&self, name: &Name) -> Option<&View> {
        self.servers.get(name.place()?.0)
    }

    pub fn snapshot(&self, server: &Server) -> Option<&Snapshot> {
        self.servers.get(&server.id)?.snapshot.as_ref()
    }
}

/// A change to `idle` is held back for a moment. With no watcher to have begun that wait, it counts
/// as over, unless a hook has only just reported.
fn look(record: &mut Record, title: Option<Title>, watched: bool) {
    let look = Look { title, ..Look::at(sys::now()) };
    let later = reconcile::refresh(record, look).filter(|_| !watched);
    if let Some(now) = later.filter(|_| look.now.since(record.heard) > DEBOUNCE) {
        reconcile::refresh(record, Look { now, ..look });
    }
}

impl View {
    /// `None` if the server has ended.
    pub fn ask(server: Server) -> Option<View> {
        if !server.is_current() {
            return None;
        }
        match Snapshot::take(&server, Reader::Command, child::within(Duration::from_secs(1))) {
            Err(error) if server.has_ended(&error.to_string()) => None,
            answer => Some(View { server, snapshot: answer.ok() }),
        }
    }

    pub fn live_panes(&self) -> impl Iterator<Item = (&Server, &Pane)> {
        let panes = self.snapshot.iter().flat_map(|snapshot| snapshot.panes.values());
        panes.filter(|pane| !pane.dead).map(|pane| (&self.server, pane))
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
