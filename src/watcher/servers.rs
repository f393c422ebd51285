//! Keeps the picture of each tmux server up to date.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::Watcher;
use super::follower::{extra, follow};
use super::records::TMUX_PATIENCE;
use super::sources::Wake;
use crate::board::View;
use crate::core::{Agent, Phase, Session, State, Time, WallTime};
use crate::draw::bar::Bar;
use crate::store::{self, Name, Written};
use crate::sys::{self, child, log};
use crate::tmux::snapshot::Snapshot;
use crate::tmux::{Server, dress, hooks};

/// For a title that is a witness, and for a user whose first key must release a hook.
pub const CLOSE_POLL: Duration = Duration::from_millis(200);
/// For a resting Codex in front of the user: only its title tells of `/new`.
const TITLE_POLL: Duration = Duration::from_millis(500);
/// For labels that hold a window's number: renumbering fires no hook.
const LOOSE_POLL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Followed {
    /// The server has not answered, so nothing more is asked of it until it does.
    pub stalled: bool,
    leaving: Arc<AtomicBool>,
    next_poll: Option<Time>,
    pub bar: Bar,
    /// The line that we last wrote, and when.
    pub pushed: Option<(String, Time)>,
    last_input: WallTime,
}

impl Followed {
    pub fn poll_now(&mut self) {
        self.next_poll = Some(Time(0));
    }

    fn poll_by(&mut self, time: Time) {
        self.next_poll = Some(self.next_poll.map_or(time, |planned| planned.min(time)));
    }

    /// After a visit to one of its records, whose pane was last written at `written`.
    pub fn note(&mut self, result: Result<()>, written: Time, now: Time) {
        self.check(result);
        if now.since(written) < CLOSE_POLL {
            // The write's own hook brings a snapshot, unless a session's hook hides ours.
            self.poll_by(now + CLOSE_POLL);
        }
    }

    pub fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        if result.as_ref().is_err_and(|error| error.is::<child::TimedOut>()) {
            (self.stalled, self.pushed) = (true, None);
            self.poll_now();
        }
        log::failure(result)
    }
}

impl Watcher {
    pub(super) fn follow_server(&mut self, server: Server) {
        if self.followed.contains_key(&server.id) {
            return;
        }
        let followed = Followed::default();
        let (own, sender, leaving) =
            (server.clone(), self.sources.sender(), followed.leaving.clone());
        std::thread::spawn(move || {
            while log::failure(follow(&own, &sender, &leaving)).is_none() {
                std::thread::sleep(LOOSE_POLL);
            }
            sender.send(Wake::ServerGone(own.id));
        });
        self.followed.insert(server.id.clone(), followed);
        self.board.servers.insert(server.id.clone(), View { server, snapshot: None });
    }

    pub(super) fn drop_server(&mut self, id: &str) {
        self.followed.remove(id);
        self.board.servers.remove(id);
        store::unregister(id);
        let names = self
            .board
            .records
            .keys()
            .filter(|name| name.place().is_some_and(|(server, _)| server == id));
        self.due.extend(names.map(|name| (name.clone(), Time(0))));
        self.changed = true;
    }

    pub(super) fn take_snapshot(&mut self, id: &str, mut snapshot: Snapshot) {
        let (Some(view), Some(followed)) =
            (self.board.servers.get_mut(id), self.followed.get_mut(id))
        else {
            return;
        };
        let old = view.snapshot.as_ref();
        followed.stalled = false;
        if old.is_some_and(|old| old.taken > snapshot.taken) {
            return;
        }
        old.inspect(|old| snapshot.keep_times_of(old));
        view.server.pid = snapshot.pid;
        if old.is_none() || snapshot.extra.starts_with('!') {
            let set = hooks::set_for_watcher(snapshot.version);
            followed.check(view.server.run_until(set, child::within(TMUX_PATIENCE)));
        }
        if old.is_none_or(|old| (&old.extra, &old.options) != (&snapshot.extra, &snapshot.options))
        {
            let server = view.server.clone();
            self.dressing.retain(|thread| !thread.is_finished());
            self.dressing.push(std::thread::spawn(move || {
                _ = log::failure(dress::apply(&server, dress::Goal::Keep))
            }));
        }
        for (name, record) in &self.board.records {
            let Some((_, pane_id)) = name.place().filter(|(server, _)| *server == id) else {
                continue;
            };
            let pane = snapshot.panes.get(pane_id);
            let agrees = pane.is_some_and(|pane| {
                !pane.dead
                    && pane.state == record.state()
                    && record.written == Written::Word(pane.state)
                    && Some(pane.pid) == record.shell
            });
            let watched = snapshot.clients_at(pane_id).next().is_some();
            let uses_title = record.sessions.iter().any(|session| session.agent == Agent::Codex);
            if !agrees || watched || uses_title || record.sessions.is_empty() {
                self.due.insert(name.clone(), Time(0));
            }
        }
        self.changed |=
            old.is_none_or(|old| Snapshot { taken: snapshot.taken, ..old.clone() } != snapshot);
        view.snapshot = Some(snapshot);
    }

    pub(super) fn next_poll(&self) -> Option<Time> {
        self.followed.values().filter_map(|followed| followed.next_poll).min()
    }

    pub(super) fn poll_servers(&mut self) {
        let now = sys::now();
        let is_due =
            |followed: &mut Followed| followed.next_poll.take_if(|due| *due <= now).is_some();
        let due: Vec<_> = self
            .followed
            .iter_mut()
            .filter_map(|(id, followed)| is_due(followed).then(|| id.clone()))
            .collect();
        for id in due {
            let (Some(view), Some(followed)) =
                (self.board.servers.get(&id), self.followed.get_mut(&id))
            else {
                continue;
            };
            if followed.stalled {
                // The signal waits in the socket, and brings a snapshot once the server goes on.
                let _ = view
                    .server
                    .run_until([hooks::signal()], child::within(Duration::from_millis(50)));
                followed.poll_by(now + LOOSE_POLL);
            } else if view.snapshot.is_some() {
                let taken = Snapshot::take(&view.server, &extra(), child::within(TMUX_PATIENCE));
                if taken.as_ref().is_err_and(|error| view.server.has_ended(&error.to_string())) {
                    self.drop_server(&id);
                } else if let Some(snapshot) = followed.check(taken) {
                    self.take_snapshot(&id, snapshot);
                    self.plan_polls(now);
                }
            }
        }
    }

    pub(super) fn plan_polls(&mut self, now: Time) {
        let needs_close_look = |session: &Session| {
            let at_work = session.phase == Phase::Turn
                || session.state() == Some(State::Working)
                || !session.dialogs.is_empty();
            session.holds().any(|hold| hold.hides_dialog)
                || (session.agent == Agent::Codex
                    && at_work
                    && session.state() != Some(State::Idle))
        };
        for (name, _) in self.board.sessions().filter(|(_, session)| needs_close_look(session)) {
            if let Some(followed) =
                name.place().and_then(|(server, _)| self.followed.get_mut(server))
            {
                followed.poll_by(now + CLOSE_POLL);
            }
        }
        for (name, _) in self.board.sessions().filter(|(_, session)| session.title_mark.is_some()) {
            if let Some((server, pane)) = name.place()
                && let Some(followed) = self.followed.get_mut(server)
                && let Some(snapshot) = &self.board.servers[server].snapshot
                && snapshot.clients_at(pane).next().is_some()
            {
                followed.poll_by(now + TITLE_POLL);
            }
        }
        for (id, followed) in
            self.followed.iter_mut().filter(|(_, followed)| followed.bar.has_locations)
        {
            let attached = self.board.servers[id]
                .snapshot
                .as_ref()
                .is_some_and(|snapshot| !snapshot.clients.is_empty());
            let shown = followed.pushed.as_ref().is_some_and(|(line, _)| line.contains(':'));
            if attached && shown {
                followed.poll_by(now + LOOSE_POLL);
            }
        }
    }

    /// A user who comes back to a pane that is already on screen fires no hook, but types.
    pub(super) fn check_clients(&mut self) {
        for (id, followed) in &mut self.followed {
            let View { server, snapshot } = &self.board.servers[id];
            let waits = |pane: &str| {
                let front = self
                    .board
                    .records
                    .get(&Name::of_pane(server, pane))
                    .and_then(|record| record.front());
                front.is_some_and(|front| front.state() <= Some(State::Done) && !front.seen)
            };
            let clients = snapshot
                .iter()
                .flat_map(|snapshot| &snapshot.clients)
                .filter(|client| waits(&client.pane));
            let input = clients
                .filter_map(|client| std::fs::metadata(&client.tty).ok()?.accessed().ok())
                .map(WallTime::from)
                .max();
            if input
                .is_some_and(|input| std::mem::replace(&mut followed.last_input, input) != input)
            {
                followed.poll_now();
            }
        }
    }

    pub(super) fn leave_servers(&mut self) {
        self.dressing.drain(..).for_each(|thread| _ = thread.join());
        for (id, followed) in &self.followed {
            followed.leaving.store(true, Ordering::Relaxed);
            let view = &self.board.servers[id];
            let version =
                view.snapshot.as_ref().map(|snapshot| snapshot.version).unwrap_or_default();
            let unset = hooks::unset_for_watcher(version);
            let _ =
                view.server.run_until(unset.chain([hooks::signal()]), child::within(TMUX_PATIENCE));
        }
    }
}
