//! `wait`: for scripts.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use super::exit::Exit;
use super::words::say;
use crate::core::{Life, Session, State, Waiter};
use crate::sessions::store::{self, Key, Name};
use crate::sessions::{Arrival, Board, Changes, Row, target, watcher_link};
use crate::sys::{self, process};
use crate::tmux::Server;

/// How long an agent that was just launched may take to be running at all, and then to report.
const STARTS_WITHIN: Duration = Duration::from_secs(2);
const REPORTS_WITHIN: Duration = Duration::from_secs(30);
const LOOK_AGAIN: Duration = Duration::from_millis(250);
const GONE: u8 = 3;
/// The same as the `timeout` program's.
const TIMED_OUT: u8 = 124;

#[derive(clap::Args)]
pub struct Wait {
    /// A session's name, a pane id, session:window[.pane] or a session id [default: the only session]
    target: Option<String>,
    /// The states to wait for
    #[arg(long, value_name = "STATE", value_delimiter = ',')]
    #[arg(default_value = "done,needs-you,idle")]
    until: Vec<State>,
    /// Give up after this long, such as 90s or 1h
    #[arg(long, value_name = "DURATION", value_parser = super::words::duration)]
    timeout: Option<Duration>,
    /// Take the state of this moment, even if a turn is about to begin
    #[arg(long)]
    now: bool,
}

/// What is waited on. At first it may be nothing, or a pane whose agent has not reported yet.
#[derive(Default)]
struct Subject {
    record: Option<Name>,
    session: Option<Key>,
}

impl Subject {
    /// Until a turn begins, another agent may take the pane: the one that was just launched.
    fn follow_pane(&mut self, board: &Board, rows: &[Row]) {
        let Some(name) = &self.record else { return };
        let is_suspended =
            |key: &Key| board.session(key).is_some_and(|it| it.life() == Life::Suspended);
        let front = rows
            .iter()
            .filter(|row| row.in_front)
            .find_map(|row| row.key().filter(|key| key.record == *name));
        let left = || {
            let session =
                board.records.get(name)?.sessions.iter().find(|it| it.finished_and_left())?;
            Some(Key::new(name, session))
        };
        if !self.session.as_ref().is_some_and(is_suspended) {
            self.session = front.or_else(left).or(self.session.take());
        }
    }
}

impl Wait {
    pub fn run(self) -> Result<Exit> {
        let (changes, began) = (Changes::subscribe(), Instant::now());
        let mut waiter = Waiter::new(self.until.clone(), self.now, sys::now());
        let mut subject = Subject::default();
        loop {
            let board = Board::load();
            let (rows, left) = (
                board.rows(),
                self.timeout.unwrap_or(Duration::MAX).saturating_sub(began.elapsed()),
            );
            if subject.record.is_none() {
                subject = self.find(&board, &rows)?;
            }
            if !waiter.has_worked() {
                subject.follow_pane(&board, &rows);
            }
            let Some(key) = &subject.session else {
                let absence =
                    self.target.as_ref().and_then(|target| target::absence(&board, target));
                let is_expected =
                    subject.record.is_some() || absence.is_some() || is_launching(&board);
                let patience = if is_expected { REPORTS_WITHIN } else { STARTS_WITHIN };
                if self.now || began.elapsed() > patience || (left.is_zero() && !is_expected) {
                    let named = self.target.as_ref().map(|target| target::unknown(&board, target));
                    return Err(named.unwrap_or(anyhow!("there are no sessions")));
                } else if left.is_zero() {
                    return fail(
                        TIMED_OUT,
                        &format!(
                            "timed out; {}",
                            absence.as_deref().unwrap_or("no agent has reported yet")
                        ),
                    );
                }
                changes.wait(left.min(LOOK_AGAIN));
                continue;
            };

            if let Some(why) = board.absence_of(key) {
                if left.is_zero() {
                    return fail(TIMED_OUT, &format!("timed out; {why}"));
                }
                changes.wait(left);
                continue;
            }
            let (row, session) =
                (rows.iter().find(|row| row.key().as_ref() == Some(key)), board.session(key));
            let has_finished = row.is_none() && session.is_some_and(Session::finished_and_left);
            let state = row.map(|row| row.state).or(has_finished.then_some(State::Done));
            let is_entered = row.is_some_and(Row::is_entered);
            if let Some(state) =
                state.filter(|it| waiter.is_reached(*it, session, is_entered, sys::now()))
            {
                return say(state).map(|()| Exit::SUCCESS);
            }
            // `/clear` ends a session and starts the next in the same process.
            let may_return =
                session.and_then(Session::process).is_some_and(|agent| !process::is_gone(agent));
            match row.map(|row| row.state).or(may_return.then_some(State::Idle)) {
                None => return fail(GONE, "the session is gone"),
                Some(state) if left.is_zero() => {
                    let why =
                        if self.until.contains(&state) { ", and no turn has begun" } else { "" };
                    return fail(TIMED_OUT, &format!("timed out; the session is {state}{why}"));
                }
                Some(_) => changes.wait(if is_entered { left.min(4 * LOOK_AGAIN) } else { left }),
            };
        }
    }

    fn find(&self, board: &Board, rows: &[Row]) -> Result<Subject> {
        let row = match (&self.target, rows) {
            (Some(target), _) => target::try_find(rows, target)?,
            (None, [] | [_]) => rows.first().cloned(),
            (None, _) => {
                bail!("there are several sessions, so name one:\n{}", target::candidates(rows))
            }
        };
        if let Some(row) = row {
            row.server.map(have_watched).transpose()?;
            return Ok(Subject { record: row.key().map(|key| key.record), session: row.key() });
        }
        let pane =
            self.target.as_ref().and_then(|target| target::pane_without_state(board, target));
        pane.map(|(server, _)| have_watched(server)).transpose()?;
        Ok(Subject {
            record: pane.map(|(server, pane)| Name::of_pane(server, &pane.id)),
            session: None,
        })
    }
}

fn fail(code: u8, why: &str) -> Result<Exit> {
    eprintln!("claude-state: {why}");
    Ok(Exit(code))
}

fn have_watched(server: &Server) -> Result<()> {
    if store::server(&server.id).is_none() {
        store::register(server)?;
        watcher_link::notify_all();
    }
    Ok(())
}

/// Whether an agent runs in a pane that has no state yet.
fn is_launching(board: &Board) -> bool {
    let mut panes = board.servers.values().flat_map(|view| view.live_panes());
    panes.any(|(server, pane)| pane.state.is_none() && Arrival::launched(server, pane).is_some())
}
