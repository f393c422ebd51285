//! When a session pings, and what the ping says.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::session::Pinged;
use super::{Aside, DialogKind, Outcome, Phase, Session, State, TaskKind, Time, text};

/// Another hook may still grant the permission, in which case nobody is needed.
const DIALOG_SETTLES: Duration = Duration::from_millis(650);
/// Long enough for the transcript to be written and for sessions that end together to meet.
const TURN_SETTLES: Duration = Duration::from_millis(300);

/// Ordered from most to least urgent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    NeedsYou,
    Failed,
    Reminder,
    #[default]
    Done,
    Subagent,
    Cwd,
}

impl Kind {
    pub fn is_urgent(self) -> bool {
        self <= Kind::Reminder
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PingContext {
    /// Zero turns a reminder off.
    pub remind_after: Duration,
    pub remind_job_after: Duration,
    /// The user has this pane in front of them.
    pub looking: bool,
    pub away_since: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Send(Kind),
    /// Away mode began while this was waiting.
    Recap(Kind),
    Withdraw,
    WaitUntil(Time),
    Nothing,
}

/// What a session pings about: a dialog, a failure or a finished turn.
struct Cause {
    kind: Kind,
    at: Time,
    due: Time,
}

impl Session {
    /// The next step of the ping schedule. The session notes it as taken, so the caller has to take it.
    pub fn next_ping(&mut self, context: PingContext, now: Time) -> Step {
        if self.is_muted(now) && std::mem::take(&mut self.pinged.standing) {
            return Step::Withdraw;
        }
        let Some(cause) = self.cause() else { return self.next_job_reminder(context, now) };
        let attended = context.looking || (cause.kind == Kind::Done && self.seen);
        if cause.at > self.pinged.cause {
            if now < cause.due {
                return Step::WaitUntil(cause.due);
            }
            self.pinged = Pinged { cause: cause.at, handled: now, reminded: false, ..self.pinged };
            if !attended {
                return self.mark_sent(Step::Send(cause.kind));
            }
        } else if !attended && context.away_since.is_some_and(|since| since > self.pinged.handled) {
            self.pinged.handled = now;
            return self.mark_sent(Step::Recap(cause.kind));
        }
        if attended && !self.pinged.reminded && std::mem::take(&mut self.pinged.standing) {
            return Step::Withdraw;
        }
        let asks = !self.seen && self.turn.asks;
        let open = if cause.kind == Kind::Done { asks } else { !self.is_paused() };
        if !open || self.ended.is_some() || self.pinged.reminded || context.remind_after.is_zero() {
            let stale =
                self.seen && cause.kind == Kind::Done && std::mem::take(&mut self.pinged.standing);
            return if stale { Step::Withdraw } else { Step::Nothing };
        }
        let due = self.pinged.cause + context.remind_after;
        if now < due {
            return Step::WaitUntil(due);
        }
        self.pinged.reminded = true;
        self.mark_sent(Step::Send(Kind::Reminder))
    }

    fn next_job_reminder(&mut self, context: PingContext, now: Time) -> Step {
        let held = self.state() == Some(State::Working) && self.phase != Phase::Turn;
        let oldest_job =
            self.tasks.iter().filter(|task| task.is_job()).map(|task| task.since).min();
        let job = oldest_job.filter(|_| held && !context.remind_job_after.is_zero());
        if job != Some(self.pinged.job) && std::mem::take(&mut self.pinged.standing) {
            return Step::Withdraw;
        }
        match job.filter(|since| *since > self.pinged.job) {
            Some(since) if now < since + context.remind_job_after => {
                Step::WaitUntil(since + context.remind_job_after)
            }
            Some(since) => {
                self.pinged.job = since;
                self.mark_sent(Step::Send(Kind::Reminder))
            }
            None => Step::Nothing,
        }
    }

    pub fn take_asides(&mut self) -> Vec<Aside> {
        std::mem::take(&mut self.asides)
    }

    /// Whether a ping would be left on screen for nothing if the session were dropped.
    pub fn has_stale_ping(&self) -> bool {
        self.pinged.standing && !self.finished_and_left()
    }

    /// Identifies the dialog or the finished turn that the session pings about, by when it came.
    pub fn waits_since(&self) -> Option<Time> {
        self.cause().map(|cause| cause.at)
    }

    fn mark_sent(&mut self, step: Step) -> Step {
        self.pinged.standing = true;
        step
    }

    fn cause(&self) -> Option<Cause> {
        let is_last_round = self.turn.outcome == Some(Outcome::Done) && !self.more_rounds_follow();
        let ended = |kind| {
            let due = self.turn.stopped.max(self.shown.since) + TURN_SETTLES;
            Some(Cause { kind, at: self.turn.stopped, due })
        };
        match self.state() {
            Some(State::NeedsYou) if self.has_failed() => ended(Kind::Failed),
            Some(State::Idle) if self.is_paused() => ended(Kind::Failed),
            Some(State::NeedsYou) => {
                let named = self.dialogs.iter().filter(|dialog| dialog.kind != DialogKind::Notice);
                let at = named.map(|dialog| dialog.at).max().unwrap_or(self.shown.since);
                let due = at.max(self.shown.since) + DIALOG_SETTLES;
                Some(Cause { kind: Kind::NeedsYou, at, due })
            }
            Some(State::Done) if is_last_round => ended(Kind::Done),
            None if self.finished_and_left() => ended(Kind::Done),
            _ => None,
        }
    }

    fn is_paused(&self) -> bool {
        self.turn.outcome == Some(Outcome::Paused) && self.dialogs.is_empty()
    }

    fn more_rounds_follow(&self) -> bool {
        let monitor = self.tasks.iter().any(|task| {
            task.kind == TaskKind::Monitor && Some(&task.id) == self.turn.notified_by.as_ref()
        });
        monitor || (self.turn.scheduled && !self.schedules.is_empty())
    }

    /// The words before the colon, and those after it.
    pub fn ping_body(&self, kind: Kind, used_tools: bool) -> (&'static str, String) {
        let open = || match self.state() {
            Some(State::NeedsYou) if self.has_failed() => self.turn.message.clone(),
            Some(State::NeedsYou) => self.waits_for("approve "),
            _ => self.question().unwrap_or_default(),
        };
        match kind {
            Kind::Reminder if self.state() == Some(State::Working) => {
                ("Still waiting on", self.jobs())
            }
            Kind::Reminder => ("Still needs input", open()),
            Kind::Failed if self.is_paused() => ("Paused", self.turn.message.clone()),
            Kind::Failed => ("Stopped", open()),
            Kind::Done if self.question().is_none() => (
                if used_tools { "Done" } else { "Replied" },
                text::first_sentence(&self.turn.message),
            ),
            _ => ("Needs input", open()),
        }
    }
}

impl Aside {
    /// Its kind, the words before the colon, and those after it.
    pub fn ping(&self) -> (Kind, &'static str, &str) {
        match self {
            Aside::SubagentDone(kind) => (Kind::Subagent, "Subagent done", kind),
            Aside::MovedTo(folder) => (Kind::Cwd, "Working dir", folder),
        }
    }
}
