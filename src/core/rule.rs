//! The rule: the witness says whether, the hooks say why.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{DialogKind, Life, Offset, Outcome, Phase, Session, State, Task, TaskKind};
use super::{Time, WallTime};

/// A witness shows rest for less than this between two turns, or ahead of a `Stop`.
pub const FLIP: Duration = Duration::from_millis(400);
/// A state that came and went within this time, with no hook, never happened.
const BLIP: Duration = Duration::from_secs(2);
/// An exit this soon after `Stop` is the end of a headless run.
const HEADLESS_EXIT: Duration = Duration::from_secs(3);
/// An agent's status reaches its file within this time of the stamp that it carries.
const WRITE_DELAY: Duration = Duration::from_millis(400);

/// What the agent itself says it is doing: Claude Code in its registry, Codex in its pane title.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    pub status: Status,
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Busy,
    Waiting,
    /// The user opened a menu of their own.
    Menu,
    /// At rest, with a background shell.
    Shell,
    Idle,
}

/// What was found by looking, as opposed to what hooks have said.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub life: Life,
    pub witness: Option<Witness>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub state: Option<State>,
    pub since: Time,
    /// The previous state and its `since`, until a hook backs the change.
    pub(super) before: Option<(State, Time)>,
    /// An event has come since the state was last decided.
    #[serde(skip)]
    pub(super) backed: bool,
    /// When the session began to look idle while it shows `working`.
    doubted: Option<Time>,
}

impl Session {
    /// Dates a status that the agent has stamped by the wall clock. A stamp is converted only when
    /// it is first seen, so a later step of that clock cannot move it.
    pub fn date(&mut self, status: Status, stamp: WallTime, clock: Offset, now: Time) -> Witness {
        let is_known = self.witness_stamp.replace(stamp) == Some(stamp);
        let claimed = clock.to_time(stamp).min(now);
        match self.witness {
            Some(known) if is_known && known.status == status => known,
            // It was not there at our last look, so its stamp is from before a step.
            Some(known) if Some(claimed + WRITE_DELAY) < self.heard.max(Some(known.since)) => {
                Witness { status, since: now }
            }
            _ => Witness { status, since: claimed },
        }
    }

    /// Decides the state. Returns when to decide again if nothing else happens.
    pub fn settle(&mut self, facts: Facts, now: Time) -> Option<Time> {
        // The witness may have changed its word long before anybody looked.
        let news =
            facts.witness.filter(|_| facts.witness != self.witness && facts.life == self.life);
        let began =
            news.map_or(now, |news| news.since.max(self.heard.unwrap_or_default()).min(now));
        (self.life, self.witness) = (facts.life, facts.witness);
        if self.life == Life::Gone {
            self.ended = self.ended.or(Some(now));
        }
        let closing = facts.witness.and_then(|witness| self.close_what_is_over(witness, now));
        let verdict = self.verdict();
        let patience = self.patience(verdict, now).filter(|until| *until > now);
        self.show(if patience.is_some() { Some(State::Working) } else { verdict }, began);
        [closing, patience, self.ask_again.take().filter(|time| *time > now)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Whether it exited straight after a finished turn, as `claude -p` does.
    pub fn finished_and_left(&self) -> bool {
        self.turn.outcome == Some(Outcome::Done)
            && self.phase == Phase::Stopped
            && self.ended.is_some_and(|ended| ended.since(self.turn.stopped) < HEADLESS_EXIT)
    }

    fn verdict(&self) -> Option<State> {
        if self.ended.is_some() || self.spare {
            return None;
        }
        Some(match self.witness {
            _ if self.life == Life::Suspended => State::Idle,
            _ if self.dialogs.iter().any(|dialog| dialog.hold.is_some()) => State::NeedsYou,
            _ if self.stop_hold.is_some() => State::Done,
            Some(witness) => self.witnessed(witness.status),
            None => self.by_hooks_alone(),
        })
    }

    fn witnessed(&self, status: Status) -> State {
        let form_open = self.dialogs.iter().any(|dialog| dialog.kind == DialogKind::Form);
        match status {
            Status::Waiting => State::NeedsYou,
            Status::Busy if form_open => State::NeedsYou,
            Status::Busy if !self.rests_with_its_team() => State::Working,
            Status::Shell if !self.tasks.iter().any(Task::has_shell) => State::Working,
            Status::Busy | Status::Shell | Status::Menu if self.has_job() => State::Working,
            _ => self.at_rest(),
        }
    }

    /// A teammate in a pane of its own keeps its lead busy even while both rest.
    fn rests_with_its_team(&self) -> bool {
        self.phase != Phase::Turn
            && !self.compacting
            && self.mates.iter().any(|mate| mate.process.is_some())
    }

    fn by_hooks_alone(&self) -> State {
        match self.phase {
            _ if !self.dialogs.is_empty() => State::NeedsYou,
            _ if self.compacting => State::Working,
            Phase::Idle => State::Idle,
            Phase::Turn => State::Working,
            Phase::Waited => State::Done,
            Phase::Stopped if self.has_job() && self.turn.outcome != Some(Outcome::Failed) => {
                State::Working
            }
            Phase::Stopped => self.at_rest(),
        }
    }

    fn at_rest(&self) -> State {
        match self.turn.outcome {
            Some(Outcome::Done) => State::Done,
            Some(Outcome::Failed) => State::NeedsYou,
            None => State::Idle,
        }
    }

    /// Drops the dialogs and tasks that the witness has since seen the end of.
    fn close_what_is_over(&mut self, witness: Witness, now: Time) -> Option<Time> {
        if matches!(witness.status, Status::Waiting | Status::Menu) {
            return None;
        }
        if witness.status == Status::Idle {
            self.tasks
                .retain(|task| task.kind == TaskKind::Teammate || task.since >= witness.since);
        }
        let over = |dialog: &super::Dialog| {
            dialog.at < witness.since && !dialog.hold.as_ref().is_some_and(|hold| hold.hides_dialog)
        };
        // With several, `busy` may be only the gap before the next one.
        let several = self.dialogs.iter().filter(|dialog| over(dialog)).count() > 1;
        if several && witness.status == Status::Busy && now < witness.since + FLIP {
            return Some(witness.since + FLIP);
        }
        self.dialogs.retain(|dialog| !over(dialog));
        None
    }

    /// Until when to go on showing `working` in spite of the verdict.
    fn patience(&mut self, verdict: Option<State>, now: Time) -> Option<Time> {
        let resting = matches!(verdict, Some(State::Idle | State::Done))
            && self.life == Life::Running
            && self.stop_hold.is_none();
        let unexplained = resting
            && verdict == Some(State::Idle)
            && (self.shown.state == Some(State::Working) || self.expects_turn > Some(now))
            && self.phase != Phase::Idle;
        self.shown.doubted = unexplained.then(|| self.shown.doubted.unwrap_or(now));
        let until = self.shown.doubted.map(|doubted| doubted + FLIP).max(self.expects_turn);
        until.filter(|_| resting)
    }

    fn show(&mut self, state: Option<State>, now: Time) {
        let shown = &mut self.shown;
        let backed = std::mem::take(&mut shown.backed);
        if state == shown.state {
            return;
        }
        let returns = |(before, _): &(State, Time)| Some(*before) == state;
        // No turn ends without a hook, so a `done` that comes back is the same one.
        let brief = state == Some(State::Done) || now.since(shown.since) < BLIP;
        let blip = shown.before.filter(returns).filter(|_| brief);
        shown.before = shown.state.filter(|_| !backed).map(|state| (state, shown.since));
        shown.since = blip.map_or(now, |(_, since)| since);
        shown.state = state;
    }
}
