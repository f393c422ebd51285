//! The far end of the links: tells each machine that follows this one of every change.
//!
//! Only this machine's own sessions are told of, so two hosts that list each other make no loop.

use std::collections::HashMap;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use super::records::Records;
use super::sources::FollowerEvent;
use crate::core::{Presence, Session, Skew, Time};
use crate::hosts::protocol::{self, FarSession, FromFar, FromNear, Hello, Id, Terminal};
use crate::sessions::store::Key;
use crate::sessions::{Board, Modes, Row, terminals};
use crate::sys::{self, launcher, log, notes, socket};

/// How long a ping waits for the machines to say where the user is, and how long their answers hold.
const ANSWERS_WITHIN: Duration = Duration::from_secs(2);
const ANSWER_HOLDS: Duration = Duration::from_secs(1);
/// Another machine's away mode outlasts its link by this, so that a phone's buttons survive a short break.
const AWAY_OUTLASTS: Duration = Duration::from_mins(10);
const AWAY: &str = "away-elsewhere";

struct Follower {
    output: SyncSender<Vec<u8>>,
    /// `None` until its hello.
    machine: Option<Id>,
    /// It has had the whole picture.
    is_told: bool,
    pings: HashMap<Id, Id>,
    views: HashMap<u32, Option<Time>>,
    presence: Option<(Presence, Time)>,
    /// When it was asked for that, if it has not answered.
    asked: Option<Time>,
}

#[derive(Default)]
pub struct Followers {
    /// By the number of the connection.
    all: HashMap<u64, Follower>,
    /// As last told, before they were mirrored.
    sessions: HashMap<Id, FarSession>,
    terminals: Vec<Terminal>,
    /// The machines that are away: each one's period, and when it was last linked.
    away: HashMap<Id, (Time, Time)>,
    /// Since when pings have waited for a machine.
    deciding: Option<Time>,
    next_beat: Time,
}

impl Followers {
    pub fn new() -> Followers {
        let away = notes::current::<HashMap<Id, Time>>(AWAY).into_iter();
        Followers {
            away: away.map(|(machine, period)| (machine, (period, sys::now()))).collect(),
            ..Followers::default()
        }
    }

    pub fn is_needed(&self) -> bool {
        !self.all.is_empty() || !self.away.is_empty()
    }

    pub fn next_due(&self) -> Option<Time> {
        let beat = (!self.all.is_empty()).then_some(self.next_beat);
        beat.into_iter().chain(self.deciding.map(|since| since + ANSWERS_WITHIN)).min()
    }

    pub fn hear(&mut self, number: u64, event: FollowerEvent, records: &mut Records) {
        let now = sys::now();
        match (event, self.all.get_mut(&number)) {
            (FollowerEvent::Joined(output), _) => {
                let (machine, is_told, pings, views, presence, asked) = Default::default();
                self.all.insert(
                    number,
                    Follower { output, machine, is_told, pings, views, presence, asked },
                );
            }
            (FollowerEvent::Said(FromNear::Hello { machine, .. }), Some(follower)) => {
                let program = launcher::path().to_string_lossy().into();
                let own = Id::of_this_machine();
                follower.send(socket::json_line(&FromFar::Hello(Hello {
                    machine: own.clone(),
                    now,
                    program,
                })));
                if machine != own {
                    records.pings.handover.note_follower(&machine);
                    (follower.machine, records.agenda.redraw) = (Some(machine), true);
                }
            }
            (
                FollowerEvent::Said(FromNear::Away(period)),
                Some(Follower { machine: Some(machine), .. }),
            ) => {
                let before = self.away.remove(machine).map(|(period, _)| period);
                self.away.extend(period.map(|period| (machine.clone(), (period, now))));
                if before != period {
                    self.note_away(period.is_some());
                }
            }
            (FollowerEvent::Said(FromNear::Views(views)), Some(follower)) => {
                let ago = |age: Duration| Time(now.0.saturating_sub(age.as_millis() as u64));
                follower.views =
                    views.into_iter().map(|(pid, input)| (pid, input.map(ago))).collect();
            }
            (FollowerEvent::Said(FromNear::Presence(presence)), Some(follower)) => {
                (follower.presence, follower.asked) = (Some((presence, now)), None);
            }
            (FollowerEvent::Left, _) => _ = self.all.remove(&number),
            (FollowerEvent::Said(_), _) => {}
        }
    }

    fn note_away(&self, has_begun: bool) {
        let periods = self.away.iter().map(|(machine, (period, _))| (machine.clone(), *period));
        log::failure(notes::update(AWAY, |all: &mut HashMap<_, _>| *all = periods.collect()));
        log::failure(Modes::change(|modes| {
            let since = if has_begun { Some(sys::now()) } else { modes.away_elsewhere };
            modes.away_elsewhere = since.filter(|_| !self.away.is_empty());
        }));
    }

    /// After each round of the watcher. `has_drawn` says that the board has changed.
    pub fn update(&mut self, records: &mut Records, has_drawn: bool) {
        let now = sys::now();
        self.all.retain(|_, it| {
            it.asked.is_none_or(|asked| now.since(asked) < protocol::LONGEST_SILENCE)
        });
        self.expire_away(records, now);
        let views = self.all.values().flat_map(|it| it.views.clone()).collect();
        if records.servers.views != views {
            records.servers.views = views;
            records.servers.poll_all_now();
        }
        self.decide_pings(records, now);
        let changes = if has_drawn && !self.all.is_empty() {
            self.changes(&records.board)
        } else {
            Vec::new()
        };
        let handover = &mut records.pings.handover;
        let (has_new_pings, beats) =
            (std::mem::take(&mut handover.has_changed), now >= self.next_beat);
        self.all.retain(|_, follower| {
            let Some(machine) = follower.machine.as_ref().filter(|_| follower.is_told || has_drawn)
            else {
                return true;
            };
            let mut lines = if follower.is_told {
                changes.clone()
            } else {
                whole(&self.sessions, &self.terminals)
            };
            if has_new_pings || !follower.is_told {
                let before = std::mem::replace(&mut follower.pings, handover.standing_at(machine));
                let gone = before
                    .keys()
                    .filter(|tag| !follower.pings.contains_key(tag))
                    .cloned()
                    .map(FromFar::Withdrawn);
                let new = follower.pings.iter().filter(|(tag, id)| before.get(tag) != Some(id));
                let new = new.filter_map(|(tag, _)| {
                    Some(FromFar::Ping(tag.clone(), handover.to_send(tag)?.into()))
                });
                lines.extend(gone.chain(new).flat_map(|told| socket::json_line(&told)));
            }
            follower.is_told = true;
            (lines.is_empty() && !beats)
                || follower.send([lines, socket::json_line(&FromFar::Now(now))].concat())
        });
        if beats {
            self.next_beat = now + protocol::BEAT;
        }
    }

    fn expire_away(&mut self, records: &Records, now: Time) {
        for machine in self.all.values().filter_map(|follower| follower.machine.as_ref()) {
            self.away.entry(machine.clone()).and_modify(|(_, linked)| *linked = now);
        }
        let expired =
            self.away.extract_if(|_, (_, linked)| now.since(*linked) > AWAY_OUTLASTS).count();
        if expired > 0 || (self.away.is_empty() && records.pings.modes.away_elsewhere.is_some()) {
            self.note_away(false);
        }
    }

    fn decide_pings(&mut self, records: &mut Records, now: Time) {
        if !records.pings.handover.is_undecided() {
            self.deciding = None;
            return;
        }
        let is_first = self.deciding.is_none();
        let since = *self.deciding.get_or_insert(now);
        let mut linked: Vec<_> =
            self.all.values_mut().filter(|follower| follower.is_told).collect();
        if is_first && !linked.is_empty() {
            records.servers.poll_all_now();
            for follower in &mut linked {
                follower.presence.take_if(|(_, at)| now.since(*at) > ANSWER_HOLDS);
                if follower.presence.is_none() && follower.asked.is_none() {
                    follower.asked = Some(now);
                    follower.send(socket::json_line(&FromFar::WhoIsThere));
                }
            }
            return;
        }
        if now.since(since) < ANSWERS_WITHIN
            && linked.iter().any(|follower| follower.presence.is_none())
        {
            return;
        }
        let answers = linked.iter().filter_map(|it| Some((it.machine.as_ref()?, it.presence?.0)));
        // One that does not answer gets the ping when it is back, if no machine can send it now.
        let absent =
            self.away.keys().min().or(records.pings.handover.last_follower.as_ref()).cloned();
        let absent = absent.filter(|it| answers.clone().all(|(machine, _)| machine != it));
        let all = absent.iter().map(|machine| (machine, Presence::default())).chain(answers);
        let chosen = records.presence().choose(all);
        records.pings.handover.decide(chosen).into_iter().for_each(|news| records.pings.take(news));
        self.deciding = None;
    }

    fn changes(&mut self, board: &Board) -> Vec<u8> {
        let mut rows = board.rows();
        rows.retain(|row| row.far.is_none());
        // `wait` takes such a session for done.
        let left =
            board.sessions().filter(|(_, it)| it.state().is_none() && it.finished_and_left());
        let left = left.map(|(name, it)| {
            (Key::new(name, it), FarSession { session: it.clone(), ..FarSession::default() })
        });
        let all = rows.iter().filter_map(|row| Some((row.key()?, describe(row)))).chain(left);
        let all =
            all.take(protocol::MOST_SESSIONS).map(|(key, session)| (Id::of(&key.tag()), session));
        let before = std::mem::replace(&mut self.sessions, all.collect());
        let gone =
            before.keys().filter(|id| !self.sessions.contains_key(id)).cloned().map(FromFar::Gone);
        let changed = self.sessions.iter().filter(|(id, session)| before.get(id) != Some(session));
        let mut told: Vec<_> = gone.chain(changed.map(mirrored)).collect();
        let terminals = terminals::own(board, &rows);
        if terminals != self.terminals {
            told.push(FromFar::Terminals(terminals.clone()));
            self.terminals = terminals;
        }
        told.iter().flat_map(socket::json_line).collect()
    }
}

impl Follower {
    /// `false` if it has stopped reading.
    fn send(&self, lines: Vec<u8>) -> bool {
        self.output.try_send(lines).is_ok()
    }
}

fn mirrored((id, session): (&Id, &FarSession)) -> FromFar {
    FromFar::Session(id.clone(), session.mirror(Skew::default()).into())
}

fn whole(sessions: &HashMap<Id, FarSession>, terminals: &[Terminal]) -> Vec<u8> {
    let all = sessions.iter().map(mirrored).chain([FromFar::Terminals(terminals.into())]);
    all.flat_map(|told| socket::json_line(&told)).collect()
}

fn describe(row: &Row) -> FarSession {
    let of_pane = || {
        let entry = row.entry();
        Session::of_pane((*row.identity).clone(), row.state, entry.seen, entry.since)
    };
    FarSession {
        name: row.name.to_string(),
        session: row.session().cloned().unwrap_or_else(of_pane),
        server: row.server.map(|server| Id::of(&server.id)),
        location: row.location(),
        window_name: row.pane.map(|pane| pane.window_name.clone()),
        in_front: row.in_front,
        is_entered: row.is_entered(),
    }
}
