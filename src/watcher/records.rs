//! Keeps each record, and its pane, true to the registry and the agent's process.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::Watcher;
use crate::agent::claude::registry;
use crate::core::{Agent, Life, Process, Session, State, Time};
use crate::store::{self, Key, Locked, Name, Record, Written};
use crate::sys::process::Probe;
use crate::sys::{self, child, log, process};
use crate::tmux::snapshot::Snapshot;
use crate::track::{self, Arrival, Heard};

/// The bar of every other server waits this long, once, for one that has stopped.
pub const TMUX_PATIENCE: Duration = Duration::from_millis(500);
/// With more sessions than this, those at rest and out of view take turns.
const PROBED_EACH_TICK: usize = 16;
/// How soon a record that met a full disk is saved again.
const SAVE_RETRY: Duration = Duration::from_secs(1);
const LOCK_RETRY: Duration = Duration::from_millis(5);
/// An ended session is kept for `/clear`, which starts it again, and for its last ping.
const ENDED_KEPT: Duration = Duration::from_secs(1);
/// With no pane and no registry entry, only silence says that a session is over.
const SILENT_KEPT: Duration = Duration::from_secs(24 * 3600);

impl Watcher {
    pub(super) fn visit_soon(&mut self, name: &Name) {
        self.due.insert(name.clone(), Time(0));
    }

    fn visit_where(&mut self, wanted: impl Fn(&Session) -> bool) {
        let names = self.board.sessions().filter(|(_, session)| wanted(session));
        self.due.extend(names.map(|(name, _)| (name.clone(), Time(0))));
    }

    pub(super) fn visit_due_records(&mut self) {
        let now = sys::now();
        let due: Vec<_> =
            self.due.extract_if(.., |_, due| *due <= now).map(|(name, _)| name).collect();
        if !due.is_empty() {
            self.pings.configure();
        }
        for name in &due {
            self.visit(name, None);
        }
    }

    /// Applies an event that met a full disk to the record in memory, which then stands in for the file.
    pub(super) fn take_unsaved(&mut self, heard: Heard) {
        if let Some(place) = &heard.arrival.place {
            self.follow_server(place.server.clone());
        }
        let name = heard.arrival.key().record;
        let stored = store::read(&name);
        let record = self.board.records.entry(name.clone()).or_default();
        match stored.filter(|stored| stored.heard >= heard.at) {
            Some(stored) => *record = stored,
            None => _ = heard.apply(record),
        }
        // The hook has written the pane by what little it knew.
        (record.written, record.written_at) = (Written::Unknown, sys::now());
        self.changed = true;
        self.visit_soon(&name);
    }

    fn visit(&mut self, name: &Name, arrival: Option<Arrival>) {
        let known = self.board.records.get(name);
        if known.is_none() && arrival.is_none() && !name.exists() {
            return;
        }
        let mut locked = match Locked::open(name, Instant::now()) {
            Ok(locked) => locked,
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                self.due.insert(name.clone(), sys::now() + LOCK_RETRY);
                return;
            }
            Err(_) => Locked::in_memory(name),
        };
        if locked.blank || known.is_some_and(|known| known.heard > locked.record.heard) {
            locked.record = known.cloned().unwrap_or_default();
        }
        let known = known.map(|known| known.sessions.clone()).unwrap_or_default();
        for before in &known {
            // Only the watcher writes this, and its last write may have met a full disk.
            if let Some(session) = locked.record.session(before.process) {
                session.pinged.clone_from(&before.pinged);
            }
        }
        if let Some(arrival) = arrival {
            arrival.join(&mut locked.record);
            locked.record.written_at = sys::now();
        }
        let again = self.update(&mut locked);
        let again = again.into_iter().chain(locked.unsaved.then(|| sys::now() + SAVE_RETRY)).min();
        self.due.extend(again.map(|again| (name.clone(), again)));
        for dropped in known.iter().filter(|before| {
            before.has_stale_ping() && locked.record.session(before.process).is_none()
        }) {
            self.pings.withdraw(&Key { record: name.clone(), process: dropped.process }.tag());
        }
        let record = &locked.record;
        if record.sessions.is_empty()
            && (name.place().is_none() || record.closed || self.is_confirmed(name, record))
        {
            locked.remove();
            self.due.remove(name);
            self.changed |= self.board.records.remove(name).is_some();
        } else if self.board.records.get(name) != Some(record) {
            let works = record.sessions.iter().any(|session| session.job.is_some());
            self.board.records.insert(name.clone(), locked.record);
            self.changed = true;
            if works {
                self.visit_where(|session| session.parked.is_some());
            }
        }
    }

    /// A write that seemed lost can land late, so a pane's record goes only once tmux agrees.
    fn is_confirmed(&self, name: &Name, record: &Record) -> bool {
        let snapshot =
            name.place().and_then(|(server, _)| self.board.servers.get(server)?.snapshot.as_ref());
        record.written == Written::Word(None)
            && snapshot.is_some_and(|snapshot| snapshot.taken > record.written_at)
    }

    /// Returns when to look again.
    fn update(&mut self, locked: &mut Locked) -> Option<Time> {
        let (name, now) = (locked.name.clone(), sys::now());
        let place = name.place();
        if let Some(server) = place
            .filter(|(id, _)| !self.followed.contains_key(*id))
            .and_then(|(id, _)| store::server(id))
        {
            self.follow_server(server);
        }
        let view = place.and_then(|(server, _)| self.board.servers.get(server));
        let snapshot = view.and_then(|view| view.snapshot.as_ref());
        let record = &mut locked.record;
        let answered = view.is_none() || snapshot.is_some();
        let title = place
            .filter(|_| answered)
            .and_then(|(_, pane)| track::check_pane(record, pane, snapshot));
        let mut again: Vec<Time> = track::refresh(record, title, now).into_iter().collect();

        let at_pane = snapshot.zip(place.map(|(_, pane)| pane));
        let idle_after = self.pings.config().idle_after;
        let looking = !self.modes.is_away()
            && at_pane.is_some_and(|(snapshot, pane)| snapshot.is_looked_at(pane, idle_after, now));
        let (front, loose) =
            (record.front().map(|front| front.process), place.is_none() || record.closed);
        record.sessions.retain_mut(|session| {
            let looking = looking && front.is_none_or(|front| front == session.process);
            // Only a picture from after the turn's end says who saw it.
            let is_fresh = snapshot.is_some_and(|snapshot| snapshot.taken >= session.shown.since);
            session.seen |= looking && is_fresh && session.state() == Some(State::Done);
            if let Some((snapshot, pane)) = at_pane {
                release_hidden_dialogs(session, snapshot, pane);
            }
            let key = Key { record: name.clone(), process: session.process };
            let silent = loose
                && session.witness.is_none()
                && session.heard.is_some_and(|heard| now.since(heard) > SILENT_KEPT);
            let double = loose && self.board.is_double(session);
            let ping_due = if double {
                None
            } else {
                self.pings.consider(&key, session, looking, self.modes, now)
            };
            let leaves = session.ended.map(|ended| ended + ENDED_KEPT);
            again.extend(ping_due.into_iter().chain(leaves.filter(|leaves| *leaves > now)));
            !(silent
                || (double && session.job.is_none())
                || (leaves.is_some_and(|leaves| leaves <= now) && !still_registered(session)))
        });

        let followed = view
            .and_then(|view| self.followed.get_mut(&view.server.id))
            .filter(|followed| !followed.stalled);
        let server = view.map(|view| &view.server).filter(|_| followed.is_some());
        let published = track::publish(locked, server, child::within(TMUX_PATIENCE));
        if let Some(followed) = followed {
            followed.note(published, locked.record.written_at, now);
        } else {
            log::failure(published);
        }
        again.into_iter().min()
    }

    pub(super) fn file_changed(&mut self, path: &Path) {
        let pid = path.file_name().and_then(|name| registry::pid_of(name.to_str()?));
        let (Some(pid), Some(folder)) = (pid, path.parent()) else {
            // The folder itself may have gone, and its watch with it.
            self.registries.remove(path);
            return;
        };
        self.visit_where(|session| {
            session.parked.is_some() || session.process.is_some_and(|process| process.pid == pid)
        });
        self.adopt(folder, [pid].into_iter());
    }

    fn adopt(&mut self, folder: &Path, pids: impl Iterator<Item = u32>) {
        for arrival in self.board.strangers(folder, pids) {
            if let Some(place) = &arrival.place {
                log::failure(store::register(&place.server));
                self.follow_server(place.server.clone());
            }
            self.visit(&arrival.key().record, Some(arrival));
        }
    }

    /// Watches each registry once it exists, and until then looks for it.
    pub(super) fn watch_folders(&mut self) {
        for folder in &self.board.registries() - &self.registries {
            if self.sources.watch(&folder) {
                self.registries.insert(folder.clone());
            }
            if folder.is_dir() {
                self.visit_where(|session| session.registry.as_ref() == Some(&folder));
                self.adopt(&folder, registry::pids(&folder));
            }
        }
    }

    pub(super) fn follow_processes(&mut self) {
        let mut processes: BTreeSet<_> =
            self.board.sessions().flat_map(|(_, session)| processes(session)).collect();
        // Respawning a pane fires no tmux hook.
        let by_hand =
            |record: &&Record| record.sessions.iter().any(|session| session.process.is_none());
        let shells: BTreeSet<_> =
            self.board.records.values().filter(by_hand).filter_map(|record| record.shell).collect();
        self.shells.retain(|pid, _| shells.contains(pid));
        for pid in shells {
            processes.extend(*self.shells.entry(pid).or_insert_with(|| process::find(pid)));
        }
        self.probes.retain(|agent, _| processes.contains(agent));
        self.sources.follow(&processes);
    }

    pub(super) fn process_ended(&mut self, process: Process) {
        self.visit_where(|session| processes(session).any(|followed| followed == process));
        if self.shells.contains_key(&process.pid) {
            self.followed.values_mut().for_each(super::servers::Followed::poll_now);
        }
    }

    /// No event says that a process was stopped, or that a transcript has grown.
    pub(super) fn check_processes(&mut self, now: Time) {
        let clients = self.board.clients();
        let in_view: Vec<_> =
            clients.iter().map(|(server, client)| Name::of_pane(server, &client.pane)).collect();
        let turns = self.board.records.len().div_ceil(PROBED_EACH_TICK);
        self.ticks += 1;
        for (index, (name, session)) in self.board.sessions().enumerate() {
            let probed = (index + self.ticks).is_multiple_of(turns)
                || session.state() == Some(State::Working)
                || in_view.contains(name);
            let just_done = session.state() == Some(State::Done)
                && now.since(session.shown.since) < 2 * super::TICK;
            let mut life =
                |agent| self.probes.entry(agent).or_insert_with(|| Probe::new(agent)).life();
            let ended_unseen =
                |process| !self.sources.follows(process) && process::is_gone(process);
            if session.relies_on_transcript()
                || just_done
                || session.ended.is_some()
                || session.parked.is_some()
                || session.process.is_some_and(|agent| probed && life(agent) != session.life)
                || processes(session).any(ended_unseen)
            {
                self.due.insert(name.clone(), Time(0));
            }
        }
    }
}

fn processes(session: &Session) -> impl Iterator<Item = Process> {
    let tasks = session.tasks.iter().filter_map(|task| task.process);
    let mates = session.mates.iter().filter_map(|mate| mate.process);
    let agent = session.process.filter(|_| session.life != Life::Gone);
    agent.into_iter().chain(tasks).chain(mates).chain(session.holds().map(|hold| hold.hook))
}

/// Dropping it now would have it adopted again.
fn still_registered(session: &Session) -> bool {
    session.agent == Agent::Claude && session.life != Life::Gone && session.witness.is_some()
}

/// Whoever is at the pane cannot see these dialogs until their hooks let go.
fn release_hidden_dialogs(session: &mut Session, snapshot: &Snapshot, pane: &str) {
    let active = snapshot.clients_at(pane).map(|client| client.active).max();
    for dialog in &mut session.dialogs {
        dialog
            .hold
            .take_if(|hold| hold.hides_dialog && hold.answer.is_none() && active > Some(dialog.at));
    }
}
