//! Keeps each record, and its pane, true to the agent's status and its process.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::agenda::Agenda;
use super::servers::{Servers, TMUX_TIMEOUT};
use crate::agent::Look;
use crate::core::{Attention, Fate, Presence, State, Time, Written};
use crate::ping::Dispatcher;
use crate::sessions::store::{self, Key, Locked, Name};
use crate::sessions::{Arrival, Board, Heard, reconcile};
use crate::sys::{self, child, log, process};
use crate::tmux::Place;

/// How soon a record that met a full disk is saved again.
const SAVE_RETRY: Duration = Duration::from_secs(1);
const LOCK_RETRY: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq)]
enum Write {
    Now,
    WithTheBar,
}

pub struct Records {
    pub board: Board,
    pub agenda: Agenda,
    pub servers: Servers,
    pub pings: Dispatcher,
    /// The records whose panes are to be written together with the bar. They stay locked until then.
    pub unwritten: Vec<Locked>,
}

impl Records {
    /// None is paid to any pane while the user is away.
    pub fn attention(&self, place: &Place) -> Option<Attention> {
        let snapshot = self
            .board
            .snapshot(&place.server)
            .filter(|_| self.pings.modes.user_left().is_none())?;
        Some(snapshot.attention(&place.pane, self.pings.config().idle_after, sys::now()))
    }

    pub fn presence(&self) -> Presence {
        let mut presence = self.pings.presence();
        // What is typed into a client in another machine's pane counts for that machine.
        for (_, client) in
            self.board.clients().iter().filter(|(_, it)| !self.servers.views.contains_key(&it.pid))
        {
            let is_over_ssh = process::variable(client.pid, "SSH_CONNECTION").is_some();
            presence.note_input(sys::now().since(client.active), is_over_ssh);
        }
        presence
    }

    /// Applies an event that is in no file, as after a full disk, to the record in memory.
    /// The next visit saves it.
    pub fn take_unsaved(&mut self, heard: Heard) {
        if let Some(place) = &heard.arrival.place {
            self.servers.add(&mut self.board, place.server.clone());
        }
        let name = heard.arrival.key().record;
        let record = self.board.records.entry(name.clone()).or_default();
        match store::read(&name).filter(|stored| stored.heard >= heard.at) {
            Some(stored) => *record = stored,
            None => _ = heard.apply(record),
        }
        // The hook has written the pane without knowing the earlier events.
        (record.written, record.written_at) = (Written::Unknown, sys::now());
        self.agenda.redraw = true;
        self.agenda.visit_now(&name);
    }

    /// Makes a record for each of these status files that has none.
    pub fn adopt(&mut self, registry: &Path, file_names: &[String]) {
        for arrival in self.board.untracked(registry, file_names) {
            if let Some(place) = &arrival.place {
                log::failure(store::register(&place.server));
                self.servers.add(&mut self.board, place.server.clone());
            }
            self.visit(&arrival.key().record, Some(arrival));
        }
    }

    pub fn visit(&mut self, name: &Name, arrival: Option<Arrival>) {
        self.visit_and(name, arrival, Write::Now);
    }

    /// The next drawing writes the panes. Until then nothing else may lock a record.
    pub fn visit_before_drawing(&mut self, name: &Name) {
        self.visit_and(name, None, Write::WithTheBar);
    }

    fn visit_and(&mut self, name: &Name, arrival: Option<Arrival>, write: Write) {
        let known = self.board.records.get(name).cloned();
        if known.is_none() && arrival.is_none() && !name.exists() {
            return;
        }
        let mut locked = match Locked::open(name, Instant::now()) {
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                self.agenda.visits.insert(name.clone(), sys::now() + LOCK_RETRY);
                return;
            }
            opened => opened.unwrap_or_else(|_| Locked::in_memory(name)),
        };
        let before = known.clone().unwrap_or_default();
        if locked.blank || before.heard > locked.record.heard {
            locked.record = before.clone();
        }
        locked.record.keep_pings_of(&before);
        if let Some(arrival) = arrival {
            arrival.join(&mut locked.record);
            locked.record.written_at = sys::now();
        }
        let again = self.update(&mut locked);
        let view = self.board.view(name);
        let asked = view.and_then(|view| Some(view.snapshot.as_ref()?.taken));
        let followed = view.and_then(|view| self.servers.answering(&view.server.id));
        let is_put_off = write == Write::WithTheBar
            && followed.is_some()
            && asked.is_some()
            && locked.needs_write();
        if !is_put_off {
            let server = view.map(|view| &view.server).filter(|_| followed.is_some());
            let published = reconcile::publish(&mut locked, server, child::within(TMUX_TIMEOUT));
            match followed {
                Some(followed) => {
                    followed.note_visit(published, locked.record.written_at, sys::now())
                }
                None => _ = log::failure(published),
            }
        }
        let again = again.into_iter().chain(locked.unsaved.then(|| sys::now() + SAVE_RETRY)).min();
        self.agenda.visits.extend(again.map(|again| (name.clone(), again)));
        for session in before.sessions.iter().filter(|session| session.has_stale_ping()) {
            if locked.record.session(session.process()).is_none() {
                self.pings.withdraw(&Key::new(name, session).tag());
            }
        }
        if locked.record.is_finished(name.place().is_some(), asked) {
            locked.remove();
            self.agenda.visits.remove(name);
            self.agenda.redraw |= self.board.records.remove(name).is_some();
        } else if is_put_off || known.as_ref() != Some(&locked.record) {
            if locked.record.sessions.iter().any(|session| session.identity().job.is_some()) {
                self.agenda.visit_where(&self.board, |_, session| session.parked().is_some());
            }
            self.board.records.insert(name.clone(), locked.record.clone());
            self.unwritten.extend(is_put_off.then_some(locked));
            self.agenda.redraw = true;
        }
    }

    /// Returns when to visit it again.
    fn update(&mut self, locked: &mut Locked) -> Option<Time> {
        let (name, now) = (locked.name.clone(), sys::now());
        if let Some(place) = self.board.view(&name).is_none().then(|| name.pane()).flatten() {
            self.servers.add(&mut self.board, place.server);
        }
        let (record, view, pane) =
            (&mut locked.record, self.board.view(&name), name.place().map(|(_, pane)| pane));
        let snapshot = view.and_then(|view| view.snapshot.as_ref());
        let has_answered = view.is_none() || snapshot.is_some();
        let title = pane
            .filter(|_| has_answered)
            .and_then(|pane| reconcile::check_pane(record, pane, snapshot));
        let mut again = Vec::from_iter(reconcile::refresh(record, Look { title, ..Look::at(now) }));

        let idle_after = self.pings.config().idle_after;
        let attention =
            snapshot.zip(pane).map(|(snapshot, pane)| snapshot.attention(pane, idle_after, now));
        let (attention, has_pane) =
            (attention.unwrap_or_default(), pane.is_some() && !record.closed);
        let (front, mut undecided) = (record.front().map(|front| front.process()), None);
        record.sessions.retain_mut(|session| {
            let is_shown = front.is_none_or(|front| front == session.process());
            let arrived =
                attention.arrived.filter(|_| is_shown && self.pings.modes.user_left().is_none());
            let attention = Attention { arrived, ..attention };
            session.note_attention(attention);
            let waits = session.state() <= Some(State::Done) && !session.seen();
            undecided = undecided
                .or(attention.undecided_until().filter(|_| waits && session.state().is_some()));
            let is_duplicate = !has_pane && self.board.is_duplicate(session);
            // Whether to ping depends on whether the user stays.
            if !is_duplicate && undecided.is_none() {
                let is_told =
                    session.identity().reporter.is_some() && self.board.is_told_from_afar(&name);
                again.extend(match is_told {
                    true => self.pings.pass_over(&Key::new(&name, session), session),
                    false => self.pings.consider(
                        Key::new(&name, session),
                        session,
                        attention.is_looking(),
                    ),
                });
            }
            let fate = session.fate(has_pane, is_duplicate, now);
            if let Fate::KeepUntil(until) = fate {
                again.push(until);
            }
            fate != Fate::Drop
        });

        if let Some((time, followed)) =
            undecided.zip(view.and_then(|view| self.servers.answering(&view.server.id)))
        {
            followed.poll_by(time);
        }
        again.into_iter().min()
    }

    /// After the panes of one server were written.
    pub fn note_written(&mut self, panes: Vec<Locked>, ran: &Result<()>) {
        for mut locked in panes {
            log::failure(reconcile::end_write(&mut locked, ran));
            if locked.unsaved {
                self.agenda.visits.insert(locked.name.clone(), sys::now() + SAVE_RETRY);
            }
            self.board.records.insert(locked.name, locked.record);
        }
    }
}
