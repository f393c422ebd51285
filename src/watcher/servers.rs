//! Keeps the picture of each tmux server up to date.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::agenda::Agenda;
use super::sources::{Sender, Wake};
use crate::core::Time;
use crate::sessions::reconcile::uses_title;
use crate::sessions::store::{self, Name};
use crate::sessions::{Board, Heard, View};
use crate::sys::{self, child, log, tty};
use crate::tmux::fitting::Variables;
use crate::tmux::follow::follow;
use crate::tmux::{
    Client, Command, Place, Reader, Server, Snapshot, Standby, hooks, status_line, titles,
};
use crate::ui::bar::Bar;

/// The bar of every other server waits this long, once, for one that has stopped.
pub const TMUX_TIMEOUT: Duration = Duration::from_millis(500);
/// For a user whose first key must release a hook.
const FAST_POLL: Duration = Duration::from_millis(200);
/// For a title that is a witness, where a hook of the user's hides the one that tells of it.
const TITLE_POLL: Duration = Duration::from_millis(800);
/// After a write, so that it takes no processor from the drawing.
const STANDBY_AFTER: Duration = Duration::from_millis(30);
/// For what fires no hook of ours: renumbering, and an event that the user's session has its own hook for.
const SLOW_POLL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Followed {
    /// The server has not answered, so nothing more is asked of it until it does.
    stalled: bool,
    /// Its first snapshot has come, and its panes have not been searched for agents yet.
    pub is_new: bool,
    leaving: Arc<AtomicBool>,
    /// When we last wrote, if no snapshot has come since. The write's own hook brings one, unless a
    /// session's hook hides ours.
    unconfirmed: Option<Time>,
    next_poll: Option<Time>,
    pub bar: Bar,
    /// The summary that we last wrote, and when.
    pub written: Option<(String, Time)>,
    /// The layouts that we last wrote.
    pub layouts: Variables,
    /// By pane, the pattern that tmux holds each title against.
    pub titles: HashMap<String, String>,
    standby: Option<Standby>,
    standby_due: Option<Time>,
    last_input: Option<SystemTime>,
}

impl Followed {
    pub fn poll_by(&mut self, time: Time) {
        self.next_poll = Some(self.next_poll.map_or(time, |planned| planned.min(time)));
    }

    fn poll_due(&self) -> Option<Time> {
        self.next_poll.into_iter().chain(self.unconfirmed.map(|at| at + FAST_POLL)).min()
    }

    pub fn write(&mut self, server: &Server, commands: &[Command]) -> Result<()> {
        let ready = self.standby.take().and_then(|mut it| it.is_ready().then_some(it));
        let client = ready.map_or_else(|| Standby::start(server), Ok);
        let ran = client.and_then(|client| client.run(commands, child::within(TMUX_TIMEOUT)));
        self.standby_due = Some(sys::now() + STANDBY_AFTER);
        self.unconfirmed = Some(sys::now());
        ran.inspect_err(|error| self.note_failure(error))
    }

    fn keep_hooks(&mut self, server: &Server, snapshot: &Snapshot, is_first: bool) {
        let (version, deadline) = (snapshot.version, child::within(TMUX_TIMEOUT));
        let mut titled = self.titles.keys().filter_map(|pane| snapshot.live_pane(pane));
        if is_first {
            self.check(server.run_until(hooks::set_for_watcher(version), deadline));
        } else if snapshot.lacks_hook() || titled.any(|pane| pane.is_title_silent) {
            self.check(hooks::restore(server, version, !self.titles.is_empty(), deadline));
        }
        if snapshot.lacks_hook() {
            self.poll_by(sys::now() + SLOW_POLL);
        }
    }

    /// After a visit to one of its records, whose pane was last written at `written`.
    pub fn note_visit(&mut self, result: Result<()>, written: Time, now: Time) {
        self.check(result);
        if now.since(written) < FAST_POLL {
            self.unconfirmed = self.unconfirmed.max(Some(written));
        }
    }

    pub fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.note_failure(error)).ok()
    }

    fn note_failure(&mut self, error: &anyhow::Error) {
        if error.is::<child::TimedOut>() {
            (self.stalled, self.next_poll) = (true, Some(Time(0)));
            (self.written, self.layouts) = (None, Variables::new());
            self.titles.values_mut().for_each(String::clear);
        }
        log::write(format_args!("{error:#}"));
    }
}

/// It has an entry for each server on the board.
pub struct Servers {
    followed: HashMap<String, Followed>,
    sender: Sender,
    /// By pid, the clients in other machines' panes. Each that is in view there has the time of the last input.
    pub views: HashMap<u32, Option<Time>>,
    /// The threads that put the summary back into a status line.
    repairs: Vec<JoinHandle<()>>,
}

impl Servers {
    pub fn new(sender: Sender) -> Servers {
        Servers { followed: HashMap::new(), sender, views: HashMap::new(), repairs: Vec::new() }
    }

    pub fn answering(&mut self, id: &str) -> Option<&mut Followed> {
        self.followed.get_mut(id).filter(|followed| !followed.stalled)
    }

    pub fn add(&mut self, board: &mut Board, server: Server) {
        if self.followed.contains_key(&server.id) {
            return;
        }
        let leaving = self.followed.entry(server.id.clone()).or_default().leaving.clone();
        board.servers.insert(server.id.clone(), View { server: server.clone(), snapshot: None });
        let sender = self.sender.clone();
        sys::spawn(move || {
            let take =
                |snapshot| sender.send(Wake::Snapshot(server.id.clone(), Box::new(snapshot)));
            while log::failure(follow(&server, || !leaving.load(Ordering::Relaxed), take)).is_none()
            {
                std::thread::sleep(SLOW_POLL);
            }
            sender.send(Wake::ServerGone(server.id));
        });
    }

    pub fn forget(&mut self, board: &mut Board, agenda: &mut Agenda, id: &str) {
        self.followed.remove(id);
        board.servers.remove(id);
        store::unregister(id);
        let in_server = board.records.keys().filter(|name| name.pane_in(id).is_some());
        in_server.for_each(|name| agenda.visit_now(name));
        agenda.redraw = true;
    }

    pub fn update(&mut self, board: &mut Board, agenda: &mut Agenda, id: &str, mut new: Snapshot) {
        let Some((view, followed)) = board.servers.get_mut(id).zip(self.followed.get_mut(id))
        else {
            return;
        };
        let old = view.snapshot.as_ref();
        followed.stalled = false;
        if old.is_some_and(|old| old.taken > new.taken) {
            return;
        }
        followed.unconfirmed.take_if(|written| *written < new.taken);
        new.clients
            .iter_mut()
            .for_each(|client| client.focused &= self.views.get(&client.pid) != Some(&None));
        old.inspect(|old| new.keep_times_of(old));
        for client in &mut new.clients {
            client.active = client
                .active
                .max(self.views.get(&client.pid).copied().flatten().unwrap_or_default());
        }
        view.server.pid = new.pid;
        followed.is_new |= old.is_none_or(|old| old.is_set_up != new.is_set_up);
        for pane in new.panes.values() {
            let before = old.and_then(|old| old.live_pane(&pane.id)?.report.as_ref());
            let report = pane.report.as_ref().filter(|_| !pane.dead);
            if report != before {
                let place = Place { server: view.server.clone(), pane: pane.id.clone() };
                agenda.reports.push(Heard::reported(Some(place), report, None));
            }
        }
        followed.keep_hooks(&view.server, &new, old.is_none());
        if old.is_none_or(|old| (&old.setup, &old.options) != (&new.setup, &new.options)) {
            let server = view.server.clone();
            let repair =
                move || _ = log::failure(status_line::apply(&server, status_line::Goal::Keep));
            self.repairs.retain(|thread| !thread.is_finished());
            self.repairs.push(sys::spawn(repair));
        }
        for (name, record) in &board.records {
            let Some(pane) = name.pane_in(id) else { continue };
            // Its agent may have been suspended just before the user left.
            let was_shown = old.is_some_and(|old| old.shows(pane));
            let may_differ = new.shows(pane) || was_shown || record.sessions.iter().any(uses_title);
            if may_differ || !record.agrees_with(new.facts(pane)) {
                agenda.visit_now(name);
            }
        }
        agenda.redraw |= old.is_none_or(|old| Snapshot { taken: new.taken, ..old.clone() } != new);
        view.snapshot = Some(new);
    }

    pub fn next_poll(&self) -> Option<Time> {
        self.followed.values().flat_map(|it| it.poll_due().into_iter().chain(it.standby_due)).min()
    }

    pub fn start_standbys(&mut self, board: &Board) {
        for (id, followed) in &mut self.followed {
            let View { server, snapshot } = &board.servers[id];
            let is_due = followed.standby_due.take_if(|due| *due <= sys::now()).is_some();
            if snapshot.as_ref().is_none_or(|it| it.panes.is_empty() || it.ends_unattached) {
                followed.standby = None;
            } else if is_due && !followed.stalled {
                followed.standby = Standby::start(server).ok();
            }
        }
    }

    pub fn poll_all_now(&mut self) {
        self.followed.values_mut().for_each(|followed| followed.poll_by(Time(0)));
    }

    pub fn poll_due(&mut self, board: &mut Board, agenda: &mut Agenda) {
        let now = sys::now();
        let is_due = |it: &mut Followed| {
            let is_due = it.poll_due().is_some_and(|due| due <= now);
            if is_due {
                // One that is planned for later is for a reason of its own.
                it.next_poll.take_if(|due| *due <= now);
                it.unconfirmed = None;
            }
            is_due
        };
        let due = self.followed.iter_mut().filter_map(|(id, it)| is_due(it).then(|| id.clone()));
        for id in due.collect::<Vec<_>>() {
            let Some((view, followed)) = board.servers.get(&id).zip(self.followed.get_mut(&id))
            else {
                continue;
            };
            if followed.stalled {
                // The signal waits in the socket, and brings a snapshot once the server goes on.
                let _ = view
                    .server
                    .run_until([hooks::signal()], child::within(Duration::from_millis(50)));
                followed.poll_by(now + SLOW_POLL);
            } else if view.snapshot.is_some() {
                let taken =
                    Snapshot::take(&view.server, Reader::Watcher, child::within(TMUX_TIMEOUT));
                if taken.as_ref().is_err_and(|error| view.server.has_ended(&error.to_string())) {
                    self.forget(board, agenda, &id);
                } else if let Some(snapshot) = followed.check(taken) {
                    self.update(board, agenda, &id, snapshot);
                    self.plan_polls(board, now);
                }
            }
        }
    }

    /// For the changes that fire no tmux hook.
    pub fn plan_polls(&mut self, board: &Board, now: Time) {
        for (name, session) in board.sessions() {
            let Some((id, pane)) = name.place() else { continue };
            let Some(followed) = self.followed.get_mut(id) else { continue };
            let is_silent = || {
                let snapshot = board.view(name).and_then(|view| view.snapshot.as_ref());
                snapshot.and_then(|it| it.live_pane(pane)).is_some_and(|pane| pane.is_title_silent)
            };
            if session.holds().any(|hold| hold.hides_dialog) {
                followed.poll_by(now + FAST_POLL);
            } else if uses_title(session) && session.is_mid_turn() && is_silent() {
                followed.poll_by(now + TITLE_POLL);
            }
        }
    }

    /// A user who comes back to a pane that is already on screen fires no hook, but types.
    pub fn check_clients(&mut self, board: &Board) {
        for (id, followed) in &mut self.followed {
            let View { server, snapshot } = &board.servers[id];
            let last_input = |client: &Client| {
                let waits = board.records.get(&Name::of_pane(server, &client.pane))?.waits();
                waits.then(|| std::fs::metadata(&client.tty).ok()?.accessed().ok())?
            };
            // Renumbering redraws the window list.
            let is_drawn_on = |client: &Client| tty::had_output(client.tty.as_ref());
            if followed.bar.has_locations
                && snapshot.iter().flat_map(|it| &it.clients).any(is_drawn_on)
            {
                followed.poll_by(sys::now() + SLOW_POLL);
            }
            let input = snapshot.iter().flat_map(|it| &it.clients).filter_map(last_input).max();
            if input.is_some() && std::mem::replace(&mut followed.last_input, input) != input {
                followed.poll_by(Time(0));
            }
        }
    }

    pub fn leave(&mut self, board: &Board) {
        self.repairs.drain(..).for_each(|thread| _ = thread.join());
        for (id, followed) in &self.followed {
            followed.leaving.store(true, Ordering::Relaxed);
            let View { server, snapshot } = &board.servers[id];
            let unset = hooks::unset_for_watcher(snapshot.as_ref().map_or_default(|it| it.version));
            let titles = followed.titles.keys().map(|pane| titles::expect(pane, None));
            let _ = server.run_until(
                unset.chain(titles).chain([hooks::signal()]),
                child::within(TMUX_TIMEOUT),
            );
        }
    }
}
