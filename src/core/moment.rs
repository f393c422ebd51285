//! When a session pings, and what the ping says.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Aside, DialogKind, Outcome, Phase, Session, State, TaskKind, Time, text};

/// Another hook may still grant the permission, in which case nobody is needed.
const DIALOG_SETTLES: Duration = Duration::from_millis(650);
/// Long enough for the transcript to be written and for sessions that end together to meet.
const TURN_SETTLES: Duration = Duration::from_millis(300);

/// Ordered from most to least urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    NeedsYou,
    Failed,
    Reminder,
    Done,
    Subagent,
    Cwd,
}

impl Kind {
    pub fn is_urgent(self) -> bool {
        self <= Kind::Reminder
    }
}

/// What has been sent. It is in the record, so that a new watcher repeats nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pinged {
    moment: Time,
    handled: Time,
    reminded: bool,
    /// The `since` of the job that was last reminded of.
    job: Time,
    /// A ping is out, and has not been withdrawn.
    standing: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Manners {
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

struct Moment {
    kind: Kind,
    at: Time,
    due: Time,
}

impl Session {
    /// Advances the ping schedule. What it returns counts as done.
    pub fn next_ping(&mut self, manners: Manners, now: Time) -> Step {
        let Some(moment) = self.moment() else { return self.without_a_moment(manners, now) };
        let attended = manners.looking || (moment.kind == Kind::Done && self.seen);
        if moment.at > self.pinged.moment {
            if now < moment.due {
                return Step::WaitUntil(moment.due);
            }
            self.pinged =
                Pinged { moment: moment.at, handled: now, reminded: false, ..self.pinged };
            if !attended {
                return self.stand(Step::Send(moment.kind));
            }
        } else if !attended && manners.away_since.is_some_and(|since| since > self.pinged.handled) {
            self.pinged.handled = now;
            return self.stand(Step::Recap(moment.kind));
        }
        if attended && !self.pinged.reminded && std::mem::take(&mut self.pinged.standing) {
            return Step::Withdraw;
        }
        let open = moment.kind != Kind::Done || (!self.seen && self.question().is_some());
        if !open || self.ended.is_some() || self.pinged.reminded || manners.remind_after.is_zero() {
            let stale =
                self.seen && moment.kind == Kind::Done && std::mem::take(&mut self.pinged.standing);
            return if stale { Step::Withdraw } else { Step::Nothing };
        }
        let due = self.pinged.moment + manners.remind_after;
        if now < due {
            return Step::WaitUntil(due);
        }
        self.pinged.reminded = true;
        self.stand(Step::Send(Kind::Reminder))
    }

    fn without_a_moment(&mut self, manners: Manners, now: Time) -> Step {
        let held = self.state() == Some(State::Working) && self.phase != Phase::Turn;
        let oldest_job =
            self.tasks.iter().filter(|task| task.is_job()).map(|task| task.since).min();
        let job = oldest_job.filter(|_| held && !manners.remind_job_after.is_zero());
        if job != Some(self.pinged.job) && std::mem::take(&mut self.pinged.standing) {
            return Step::Withdraw;
        }
        match job.filter(|since| *since > self.pinged.job) {
            Some(since) if now < since + manners.remind_job_after => {
                Step::WaitUntil(since + manners.remind_job_after)
            }
            Some(since) => {
                self.pinged.job = since;
                self.stand(Step::Send(Kind::Reminder))
            }
            None => Step::Nothing,
        }
    }

    /// Whether a ping would be left on screen for nothing if the session were dropped.
    pub fn has_stale_ping(&self) -> bool {
        self.pinged.standing && !self.finished_and_left()
    }

    /// Identifies the dialog or the finished turn that the session pings about, by when it came.
    pub fn waits_since(&self) -> Option<Time> {
        self.moment().map(|moment| moment.at)
    }

    fn stand(&mut self, step: Step) -> Step {
        self.pinged.standing = true;
        step
    }

    fn moment(&self) -> Option<Moment> {
        let ended = |kind| {
            let due = self.turn.stopped.max(self.shown.since) + TURN_SETTLES;
            Some(Moment { kind, at: self.turn.stopped, due })
        };
        match self.state() {
            Some(State::NeedsYou) if self.has_failed() => ended(Kind::Failed),
            Some(State::NeedsYou) => {
                let named = self.dialogs.iter().filter(|dialog| dialog.kind != DialogKind::Notice);
                let at = named.map(|dialog| dialog.at).max().unwrap_or(self.shown.since);
                Some(Moment {
                    kind: Kind::NeedsYou,
                    at,
                    due: at.max(self.shown.since) + DIALOG_SETTLES,
                })
            }
            Some(State::Done)
                if self.turn.outcome == Some(Outcome::Done) && !self.more_rounds_follow() =>
            {
                ended(Kind::Done)
            }
            None if self.finished_and_left() => ended(Kind::Done),
            _ => None,
        }
    }

    fn more_rounds_follow(&self) -> bool {
        let monitor = self.tasks.iter().any(|task| {
            task.kind == TaskKind::Monitor && Some(&task.id) == self.turn.notified_by.as_ref()
        });
        monitor || (self.turn.scheduled && !self.schedules.is_empty())
    }

    fn question(&self) -> Option<String> {
        text::closing_question(&self.turn.message)
    }

    /// The words before the colon, and those after it.
    pub fn ping_body(
        &self,
        kind: Kind,
        used_tools: impl FnOnce() -> bool,
    ) -> (&'static str, String) {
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
            Kind::Failed => ("Stopped", open()),
            Kind::Done if self.question().is_none() => (
                if used_tools() { "Done" } else { "Replied" },
                text::first_sentence(&self.turn.message),
            ),
            _ => ("Needs input", open()),
        }
    }
}

impl Aside {
    pub fn ping(self) -> (Kind, &'static str, String) {
        match self {
            Aside::SubagentDone(kind) => (Kind::Subagent, "Subagent done", kind),
            Aside::MovedTo(folder) => (Kind::Cwd, "Working dir", folder),
        }
    }
}
