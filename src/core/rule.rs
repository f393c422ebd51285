//! The rule that decides a state: the agent's own status says whether it works, the hooks say why.

use std::time::Duration;

use super::{DialogKind, Life, Offset, Outcome, Phase, Session, State, Status, Task, TaskKind};
use super::{Time, WallTime, Witness};

/// Between two turns, or just before its `Stop` hook, an agent looks idle for less than this.
pub const DEBOUNCE: Duration = Duration::from_millis(400);
/// A state that comes and goes within this time, with no hook, does not reset the previous one's age.
const BLIP: Duration = Duration::from_secs(2);
/// An exit this soon after `Stop` is the end of a headless run.
const HEADLESS_EXIT: Duration = Duration::from_secs(3);
/// An agent's status reaches its file within this time of the stamp that it carries.
const WRITE_DELAY: Duration = Duration::from_millis(400);

impl Session {
    /// Dates a status that the agent has stamped by the wall clock. A stamp is converted only when
    /// it is first seen, so a later step of that clock cannot move it.
    pub fn date(&self, status: Status, stamp: WallTime, clock: Offset, now: Time) -> Witness {
        let (claimed, stamp) = (clock.to_time(stamp).min(now), Some(stamp));
        let since = match self.witness {
            Some(known) if (known.status, known.stamp) == (status, stamp) => known.since,
            // It was not there at our last look, so its stamp is from before a step.
            Some(known) if Some(claimed + WRITE_DELAY) < self.heard.max(Some(known.since)) => now,
            _ => claimed,
        };
        Witness { status, since, stamp }
    }

    /// Decides the state. Returns when to decide again if nothing else happens.
    pub fn settle(&mut self, life: Life, witness: Option<Witness>, now: Time) -> Option<Time> {
        // The status may have changed long before anybody looked.
        let news = witness.filter(|_| witness != self.witness && life == self.life);
        let began =
            news.map_or(now, |news| news.since.max(self.heard.unwrap_or_default()).min(now));
        (self.life, self.witness) = (life, witness);
        self.ended = self.ended.or((life == Life::Gone).then_some(now));
        let closing = witness.and_then(|witness| self.close_what_is_over(witness, now));
        let verdict = self.verdict();
        let debounce = self.debounce_until(verdict, now).filter(|until| *until > now);
        self.show(if debounce.is_some() { Some(State::Working) } else { verdict }, began);
        let read_again = self.read_again.take().filter(|time| *time > now);
        [closing, debounce, read_again].into_iter().flatten().min()
    }

    /// Whether it exited straight after a finished turn, as a headless run does.
    pub fn finished_and_left(&self) -> bool {
        self.turn.outcome == Some(Outcome::Done)
            && self.phase == Phase::Stopped
            && self.ended.is_some_and(|ended| ended.since(self.turn.stopped) < HEADLESS_EXIT)
    }

    fn verdict(&self) -> Option<State> {
        if self.ended.is_some() || self.spare {
            return None;
        }
        if self.is_only_launched() {
            return self
                .by_screen_alone()
                .map(|state| if self.life == Life::Running { state } else { State::Idle });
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
        self.phase != Phase::Turn && !self.compacting && self.has_teammate_in_pane()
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
            Some(Outcome::Paused) | None => State::Idle,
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
        if several && witness.status == Status::Busy && now < witness.since + DEBOUNCE {
            return Some(witness.since + DEBOUNCE);
        }
        self.dialogs.retain(|dialog| !over(dialog));
        None
    }

    /// Until when to go on showing `working` in spite of the verdict.
    fn debounce_until(&mut self, verdict: Option<State>, now: Time) -> Option<Time> {
        let resting = matches!(verdict, Some(State::Idle | State::Done))
            && self.life == Life::Running
            && self.stop_hold.is_none();
        let unexplained = resting
            && verdict == Some(State::Idle)
            && (self.shown.state == Some(State::Working) || self.expects_turn > Some(now))
            && self.phase != Phase::Idle;
        self.shown.idle_since = unexplained.then(|| self.shown.idle_since.unwrap_or(now));
        let until =
            self.shown.idle_since.map(|idle_since| idle_since + DEBOUNCE).max(self.expects_turn);
        until.filter(|_| resting)
    }

    fn show(&mut self, state: Option<State>, now: Time) {
        let shown = &mut self.shown;
        let hook_confirmed = std::mem::take(&mut shown.hook_confirmed);
        if state == shown.state {
            return;
        }
        let returns = |(before, _): &(State, Time)| Some(*before) == state;
        // No turn ends without a hook, so a `done` that comes back is the same one.
        let brief = state == Some(State::Done) || now.since(shown.since) < BLIP;
        let blip = shown.before.filter(returns).filter(|_| brief);
        shown.before = shown.state.filter(|_| !hook_confirmed).map(|state| (state, shown.since));
        shown.since = blip.map_or(now, |(_, since)| since);
        shown.state = state;
    }
}
