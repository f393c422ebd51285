//! How each event changes a session.

use std::time::Duration;

use super::session::Teammate;
use super::{DEBOUNCE, Dialog, DialogKind, Event, Identity, Observation, Outcome, Phase};
use super::{Session, State, Task, Time, Turn, text};

/// A lead takes up to a second to wake for a teammate's report.
const LEAD_WAKES: Duration = Duration::from_secs(2);
/// When both the plugin and `install` have added hooks, each event comes twice within this time.
const ECHO: Duration = Duration::from_secs(1);
const MOST_QUEUED: usize = 32;
/// Far more than a title shows, so that a credential at the title's end is kept whole for masking.
const FIRST_REQUEST_BYTES: usize = 400;

fn enqueue<T>(queue: &mut Vec<T>, item: T) {
    if queue.len() == MOST_QUEUED {
        queue.remove(0);
    }
    queue.push(item);
}

impl Session {
    /// Applies a hook's report. `identity` is the session's own, as that hook has found it to be.
    pub fn hear(&mut self, identity: Identity, event: Event, now: Time) {
        let is_prompt = matches!(event, Event::Prompted(_) | Event::Queued(_) | Event::Busy);
        // Some agents say nothing of a new conversation before its first prompt.
        if is_prompt && self.identity.id.is_some() && self.identity.id != identity.id {
            self.apply(Event::Started, now);
        }
        (self.identity, self.has_announced_start) = (identity, event == Event::Started);
        if self.is_only_launched() {
            self.dialogs.clear();
        }
        if self.heard.replace(now).is_none() && self.witness.is_none() {
            self.began = now;
        }
        if event.opens_session() {
            self.ended = None;
        }
        self.apply(event, now);
    }

    pub fn apply(&mut self, event: Event, now: Time) {
        if !matches!(event, Event::Aside(_) | Event::Waited) {
            (self.shown.before, self.shown.hook_confirmed) = (None, true);
        }
        match event {
            Event::Started => {
                self.come_to_rest(Phase::Idle, None);
                (self.turn, self.began) = (Turn::default(), now);
                // The user's name for it outlives `/clear`.
                (self.name, self.first_request) =
                    (self.name.take().filter(|_| self.is_user_named), None);
                self.tasks.retain(Task::has_shell);
                self.teammates.clear();
                (self.queued, self.is_off_screen) = (None, false);
            }
            Event::Prompted(prompt) => {
                let prompt = text::line(&prompt);
                self.dialogs.clear();
                self.begin_turn(now);
                self.turn.scheduled = self.schedules.contains(&prompt);
                if self.first_request.is_none() && !prompt.is_empty() {
                    self.first_request = Some(text::shorten(&prompt, FIRST_REQUEST_BYTES));
                }
                self.turn.prompt = prompt;
            }
            Event::Queued(prompt) => self.queued = Some(text::line(&prompt)),
            Event::Busy if self.phase == Phase::Turn => {
                (self.turn.retry, self.turn.is_refused) = (None, false)
            }
            Event::Busy => {
                let prompt = self.queued.take().unwrap_or_default();
                self.apply(Event::Prompted(prompt), now);
            }
            Event::Settled if self.phase != Phase::Turn => {}
            Event::Settled => match self.turn.retry.clone() {
                Some(why) => self.apply(Event::Failed(why), now),
                None if self.turn.is_refused => self.apply(Event::Interrupted, now),
                None => self.apply(Event::stopped(None, None), now),
            },
            // A turn goes on out of sight, and is still the one to tell of.
            Event::Switched(id) if id == self.identity.id || self.is_mid_turn() => {
                self.is_off_screen = id != self.identity.id
            }
            Event::Switched(id) => {
                self.apply(Event::Started, now);
                (self.identity.id, self.name) = (id, None);
            }
            Event::Named(name) => (self.is_user_named, self.name) = (name.is_some(), name),
            Event::Closed { by, is_refused } => {
                self.dialogs.retain(|dialog| dialog.by.as_ref() != Some(&by));
                self.turn.is_refused = is_refused;
            }
            Event::Notified(task) => {
                self.dialogs.retain(|dialog| dialog.by.is_some());
                self.begin_turn(now);
                self.turn.notified_by = Some(task);
            }
            Event::ToolUsed(by) => self.use_tool(by),
            Event::Asked(dialog) => self.open(Dialog { at: now, ..dialog }),
            Event::Answered(kind) => {
                if let Some(newest) = self.dialogs.iter().rposition(|dialog| dialog.kind == kind) {
                    self.dialogs.remove(newest);
                }
                self.dialogs.retain(|dialog| dialog.kind != DialogKind::Notice);
                self.phase = Phase::Turn;
            }
            Event::Said(reply) => (self.turn.message, self.turn.retry) = (reply, None),
            Event::Stopped { reply, tasks, schedules, tools } => {
                self.turn.used_tools = tools.or(self.turn.used_tools);
                self.schedules = schedules;
                self.stop(reply, tasks, now);
            }
            Event::Retrying(why) => self.turn.retry = Some(why),
            Event::Failed(why) => self.end_turn(Some(Outcome::Failed), why, now),
            Event::MetLimit(when) => {
                self.end_turn(Some(Outcome::Paused), when, now);
                self.turn.met_limit = true;
            }
            Event::Interrupted => self.come_to_rest(Phase::Idle, None),
            Event::Waited => {
                if !self.has_job() && matches!(self.turn.outcome, None | Some(Outcome::Done)) {
                    self.come_to_rest(Phase::Waited, self.turn.outcome);
                }
            }
            Event::CompactionBegan => self.compacting = true,
            Event::CompactionEnded => self.compacting = false,
            Event::Teammate { name, resting, process } => {
                self.teammates.retain(|teammate| teammate.name != name);
                enqueue(&mut self.teammates, Teammate { name, resting, process });
                if resting {
                    // The lead reads the report in a turn that has no prompt.
                    self.phase = Phase::Turn;
                    self.expects_turn = Some(now + LEAD_WAKES);
                }
            }
            Event::Messaged(to) => {
                let woken =
                    self.teammates.iter_mut().filter(|teammate| to == "*" || teammate.name == to);
                woken.for_each(|teammate| teammate.resting = false);
            }
            Event::Aside(aside) => {
                if !self.asides.contains(&aside) {
                    enqueue(&mut self.asides, aside);
                }
            }
            Event::Set(state, why) => self.set(state, why, now),
            Event::Ended => self.ended = self.ended.or(Some(now)),
        }
    }

    fn begin_turn(&mut self, now: Time) {
        self.phase = Phase::Turn;
        self.compacting = false;
        self.turn = Turn { prompted: now, ..Turn::default() };
        self.expects_turn = Some(now + DEBOUNCE);
    }

    fn use_tool(&mut self, by: Option<String>) {
        self.dialogs.retain(|dialog| dialog.by != by && dialog.kind != DialogKind::Notice);
        self.phase = Phase::Turn;
        (self.turn.used_tools, self.turn.continued, self.turn.retry) = (Some(true), 0, None);
    }

    fn open(&mut self, dialog: Dialog) {
        let known = |open: &Dialog| dialog.kind == DialogKind::Notice || open.is_same(&dialog);
        if !self.dialogs.iter().any(known) {
            self.dialogs.retain(|open| open.kind != DialogKind::Notice);
            enqueue(&mut self.dialogs, dialog);
        }
    }

    pub fn observe(&mut self, observation: Observation, now: Time) {
        match observation {
            Observation::Registered { id, name, is_user_named, job, spare } => {
                // Only with hooks turned off is this the first news of a `/clear`.
                if self.identity.id.as_ref().is_some_and(|known| *known != id) {
                    self.apply(Event::Started, now);
                }
                (self.identity.id, self.identity.job) = (Some(id), job);
                (self.name, self.is_user_named, self.spare) = (name, is_user_named, spare);
            }
            Observation::Replied(reply) => {
                (self.turn.asks, self.turn.message) =
                    (text::closing_question(&reply).is_some(), reply);
            }
            Observation::Branch(branch) => self.identity.checkout.branch = branch,
            Observation::NamedApart => self.keeps_own_name = true,
            Observation::Retry(why) => self.turn.retry = why,
            Observation::Serves(shell) => {
                self.tasks.iter_mut().for_each(|task| task.service |= task.process == Some(shell));
                if self.phase == Phase::Stopped && self.turn.outcome.is_none() && !self.has_job() {
                    self.turn.outcome = Some(Outcome::Done);
                }
            }
            Observation::Resumes(resumes) => {
                self.turn.outcome = Some(if resumes { Outcome::Paused } else { Outcome::Failed })
            }
            Observation::RegistryShared => self.identity.registry = None,
            Observation::Exited(process) if self.relay() == Some(process) => {
                self.identity.reporter.iter_mut().for_each(|reporter| reporter.relay = None);
                // As the protocol has it, only a result outlives its program.
                if self.turn.outcome.is_none() {
                    self.apply(Event::Ended, now);
                }
            }
            Observation::Unreadable(until) => self.read_again = Some(until),
            Observation::Parked(parked) => {
                // What was copied from a worker goes with it.
                if self.heard.is_none() && self.parked.is_some() && parked.is_none() {
                    self.apply(Event::Started, now);
                }
                self.parked = parked;
            }
            Observation::TaskRuns(index, process) => self.tasks[index].process = Some(process),
            Observation::Exited(process) => {
                self.tasks.retain(|task| task.process != Some(process));
                self.teammates.retain(|teammate| teammate.process != Some(process));
                let holds = self.dialogs.iter_mut().map(|dialog| &mut dialog.hold);
                for hold in holds.chain([&mut self.stop_hold]) {
                    hold.take_if(|hold| hold.hook == process);
                }
            }
            Observation::Interrupted => {
                // After a `Stop`, the turn may yet end with another, so `idle` is not shown at once.
                let phase = if self.phase == Phase::Stopped { Phase::Turn } else { Phase::Idle };
                self.apply(Event::Interrupted, now);
                self.phase = phase;
            }
            Observation::Continued { count, is_limit } => {
                (self.turn.continued, self.turn.is_final) = (count, is_limit)
            }
        }
    }

    fn stop(&mut self, reply: Option<String>, mut tasks: Vec<Task>, now: Time) {
        for task in &mut tasks {
            let known = self.tasks.iter().find(|known| known.id == task.id);
            task.service |= known.is_some_and(|known| known.service);
            task.since = known.map_or(now, |known| known.since);
            task.process = task.process.or(known.and_then(|known| known.process));
        }
        self.tasks = tasks;
        // A background subagent's dialog outlives the main turn.
        let mut dialogs = std::mem::take(&mut self.dialogs);
        dialogs.retain(|dialog| self.tasks.iter().any(|task| Some(&task.id) == dialog.by.as_ref()));
        let outcome = (!self.tasks.iter().any(Task::is_job)).then_some(Outcome::Done);
        let said = (self.phase == Phase::Turn || self.turn.outcome == Some(Outcome::Done))
            .then(|| self.turn.message.clone());
        self.end_turn(outcome, reply.or(said).unwrap_or_default(), now);
        self.dialogs = dialogs;
        if self.team_works() {
            self.expects_turn = Some(now + DEBOUNCE);
        }
    }

    fn end_turn(&mut self, outcome: Option<Outcome>, message: String, now: Time) {
        let echo = self.phase == Phase::Stopped
            && (self.turn.outcome, &self.turn.message) == (outcome, &message)
            && now.since(self.turn.stopped) < ECHO;
        if !echo {
            (self.turn.stopped, self.turn.message, self.seen) = (now, message, false);
            (self.turn.met_limit, self.turn.retry) = (false, None);
            self.turn.asks = text::closing_question(&self.turn.message).is_some();
        }
        self.come_to_rest(Phase::Stopped, outcome);
    }

    pub(super) fn come_to_rest(&mut self, phase: Phase, outcome: Option<Outcome>) {
        (self.phase, self.turn.outcome) = (phase, outcome);
        (self.compacting, self.expects_turn) = (false, None);
        self.dialogs.clear();
    }

    fn set(&mut self, state: State, why: String, now: Time) {
        if self.state() == Some(state) && self.turn.message == why {
            return;
        }
        self.come_to_rest(Phase::Idle, None);
        match state {
            State::NeedsYou => {
                self.apply(Event::Asked(Dialog::new(DialogKind::Question, &why)), now)
            }
            State::Done => self.end_turn(Some(Outcome::Done), why.clone(), now),
            State::Working => self.begin_turn(now),
            State::Idle => {}
        }
        self.turn.message = why;
    }

    /// Takes over what the hooks of a parked session's worker have said.
    pub fn copy_from_worker(&mut self, worker: Session) {
        self.seen &= self.turn.stopped == worker.turn.stopped;
        // A worker starts at rest, and takes the turn up a moment later with no prompt.
        if worker.phase != Phase::Idle {
            self.phase = worker.phase;
        }
        (self.turn, self.compacting) = (worker.turn, worker.compacting);
        (self.dialogs, self.tasks, self.schedules) =
            (worker.dialogs, worker.tasks, worker.schedules);
    }
}

#[cfg(test)]
impl Session {
    /// A session with no process, after these events at time 10.
    pub(super) fn after(events: impl IntoIterator<Item = Event>) -> Session {
        let mut session = Session::default();
        events.into_iter().for_each(|event| session.hear(Identity::default(), event, Time(10)));
        session.settle(super::Life::Running, None, Time(10));
        session
    }
}
