//! What is known about one session, and how each event changes that.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::moment::Pinged;
use super::rule::{FLIP, Shown};
use super::{Aside, Dialog, DialogKind, Event, Hold, Report, State, Task, TaskKind, Time};
use super::{Witness, text};

/// A lead takes up to a second to wake for a teammate's report.
const LEAD_WAKES: Duration = Duration::from_secs(2);
/// With the plugin beside `install`, every event comes twice within this time.
const ECHO: Duration = Duration::from_secs(1);
const MOST_QUEUED: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    #[default]
    Claude,
    Codex,
    Hermes,
    Cursor,
    /// Any program that reports with `set`.
    #[value(skip)]
    Other,
}

/// The start time tells a reused pid apart. Its unit is the system's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub start: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Life {
    #[default]
    Running,
    Suspended,
    Gone,
}

/// Where the hooks alone say the session is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Idle,
    Turn,
    Stopped,
    Waited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Done,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mate {
    pub name: String,
    pub resting: bool,
    pub process: Option<Process>,
}

/// The conversation was sent to the background, and goes on in a worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parked {
    pub job: String,
    pub worker: Option<Process>,
}

/// The latest turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The start of the latest prompt, and when it came.
    pub prompt: String,
    pub prompted: Time,
    pub stopped: Time,
    pub outcome: Option<Outcome>,
    /// The reply, or the error in plain words.
    pub message: String,
    /// `None` where only the transcript can tell.
    pub used_tools: Option<bool>,
    /// A schedule began it.
    pub scheduled: bool,
    /// The background task that began it.
    pub notified_by: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub agent: Agent,
    pub id: Option<String>,
    pub process: Option<Process>,
    pub life: Life,
    pub cwd: Option<PathBuf>,
    pub project: String,
    pub name: Option<String>,
    pub first_request: Option<String>,
    pub transcript: Option<PathBuf>,
    /// The folder in which the agent keeps its own status.
    pub registry: Option<PathBuf>,
    /// The id under which this session works for a parked one.
    pub job: Option<String>,
    pub parked: Option<Parked>,
    /// Started ahead of need, and not yet the user's.
    pub spare: bool,
    /// Its pane was found by this part of the pane's title.
    pub title_mark: Option<String>,

    /// When a hook last reported. `None` for a session found in the registry.
    pub heard: Option<Time>,
    pub phase: Phase,
    pub turn: Turn,
    pub compacting: bool,
    pub dialogs: Vec<Dialog>,
    pub tasks: Vec<Task>,
    /// The prompts of scheduled turns.
    pub schedules: Vec<String>,
    pub mates: Vec<Mate>,
    /// A turn is about to begin, and the witness has until then to say so.
    pub expects_turn: Option<Time>,
    pub stop_hold: Option<Hold>,
    pub ended: Option<Time>,

    pub witness: Option<Witness>,
    /// The witness could not be read just now, and is to be asked again by then.
    #[serde(skip)]
    pub ask_again: Option<Time>,
    pub shown: Shown,
    pub seen: bool,
    pub pinged: Pinged,
    pub asides: Vec<Aside>,
}

impl Session {
    pub fn hear(&mut self, report: Report, now: Time) {
        self.id = report.session_id.or(self.id.take());
        self.cwd = report.cwd.or(self.cwd.take());
        self.transcript = report.transcript.or(self.transcript.take());
        self.heard = Some(now);
        if report.event.opens_session() {
            self.ended = None;
        }
        self.apply(report.event, now);
    }

    pub fn apply(&mut self, event: Event, now: Time) {
        if !matches!(event, Event::Aside(_) | Event::Waited) {
            (self.shown.before, self.shown.backed) = (None, true);
        }
        match event {
            Event::Started => {
                self.come_to_rest(Phase::Idle, None);
                self.turn = Turn::default();
                (self.name, self.first_request) = (None, None);
                self.tasks.retain(Task::has_shell);
                self.mates.clear();
            }
            Event::Prompted(prompt) => {
                let prompt = text::line(&prompt);
                self.dialogs.clear();
                self.begin_turn(now);
                self.turn.scheduled = self.schedules.contains(&prompt);
                if self.first_request.is_none() && !prompt.is_empty() {
                    self.first_request = Some(text::first_words(&prompt));
                }
                self.turn.prompt = prompt;
            }
            Event::Notified(task) => {
                self.dialogs.retain(|dialog| dialog.by.is_some());
                self.begin_turn(now);
                self.turn.notified_by = Some(task);
            }
            Event::ToolUsed { by } => self.use_tool(by),
            Event::Asked(dialog) => self.open(Dialog { at: now, ..dialog }),
            Event::Answered(kind) => {
                if let Some(newest) = self.dialogs.iter().rposition(|dialog| dialog.kind == kind) {
                    self.dialogs.remove(newest);
                }
                self.dialogs.retain(|dialog| dialog.kind != DialogKind::Notice);
                self.phase = Phase::Turn;
            }
            Event::Said(reply) => self.turn.message = reply,
            Event::Stopped { reply, tasks, schedules, tools } => {
                self.turn.used_tools = tools.or(self.turn.used_tools);
                self.schedules = schedules;
                self.stop(reply, tasks, now);
            }
            Event::Failed(why) => self.end_turn(Some(Outcome::Failed), why, now),
            Event::Interrupted => self.come_to_rest(Phase::Idle, None),
            Event::Waited => {
                if !self.has_job() && self.turn.outcome != Some(Outcome::Failed) {
                    self.come_to_rest(Phase::Waited, self.turn.outcome);
                }
            }
            Event::CompactionBegan => self.compacting = true,
            Event::CompactionEnded => self.compacting = false,
            Event::Teammate { name, resting, process } => {
                self.mates.retain(|mate| mate.name != name);
                enqueue(&mut self.mates, Mate { name, resting, process });
                if resting {
                    // The lead reads the report in a turn that has no prompt.
                    self.phase = Phase::Turn;
                    self.expects_turn = Some(now + LEAD_WAKES);
                }
            }
            Event::Messaged(to) => {
                let woken = self.mates.iter_mut().filter(|mate| to == "*" || mate.name == to);
                woken.for_each(|mate| mate.resting = false);
            }
            Event::Aside(aside) => {
                if !self.asides.contains(&aside) {
                    enqueue(&mut self.asides, aside);
                }
            }
            Event::Set { state, why } => self.set(state, why, now),
            Event::Ended => self.ended = self.ended.or(Some(now)),
        }
    }

    fn begin_turn(&mut self, now: Time) {
        self.phase = Phase::Turn;
        self.compacting = false;
        self.turn = Turn { prompted: now, ..Turn::default() };
        self.expects_turn = Some(now + FLIP);
    }

    fn use_tool(&mut self, by: Option<String>) {
        self.dialogs.retain(|dialog| dialog.by != by && dialog.kind != DialogKind::Notice);
        self.phase = Phase::Turn;
        self.turn.used_tools = Some(true);
    }

    fn open(&mut self, dialog: Dialog) {
        let known = |open: &Dialog| dialog.kind == DialogKind::Notice || open.is_same(&dialog);
        if !self.dialogs.iter().any(known) {
            self.dialogs.retain(|open| open.kind != DialogKind::Notice);
            enqueue(&mut self.dialogs, dialog);
        }
    }

    /// Closes a dialog that was answered from the phone.
    pub fn answer_dialog(&mut self, index: usize, now: Time) {
        self.dialogs.remove(index);
        if self.dialogs.is_empty() {
            self.phase = Phase::Turn;
        }
        // The next one that a hook waits for has not had its buttons yet.
        if let Some(next) = self.dialogs.iter_mut().rfind(|dialog| dialog.hold.is_some()) {
            next.at = now;
        }
    }

    fn stop(&mut self, reply: Option<String>, mut tasks: Vec<Task>, now: Time) {
        for task in &mut tasks {
            let known = self.tasks.iter().find(|known| known.id == task.id);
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
            self.expects_turn = Some(now + FLIP);
        }
    }

    fn end_turn(&mut self, outcome: Option<Outcome>, message: String, now: Time) {
        let echo = self.phase == Phase::Stopped
            && (self.turn.outcome, &self.turn.message) == (outcome, &message)
            && now.since(self.turn.stopped) < ECHO;
        if !echo {
            (self.turn.stopped, self.turn.message, self.seen) = (now, message, false);
        }
        self.come_to_rest(Phase::Stopped, outcome);
    }

    fn come_to_rest(&mut self, phase: Phase, outcome: Option<Outcome>) {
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
    pub fn follow(&mut self, worker: Session) {
        self.seen &= self.turn.stopped == worker.turn.stopped;
        // A worker starts at rest, and takes the turn up a moment later with no prompt.
        if worker.phase != Phase::Idle {
            self.phase = worker.phase;
        }
        (self.turn, self.compacting) = (worker.turn, worker.compacting);
        (self.dialogs, self.tasks, self.schedules) =
            (worker.dialogs, worker.tasks, worker.schedules);
    }

    pub fn state(&self) -> Option<State> {
        self.shown.state
    }

    /// Whether an end of this turn could show in the transcript and nowhere else.
    pub fn relies_on_transcript(&self) -> bool {
        let unwitnessed =
            self.witness.is_none() || self.mates.iter().any(|mate| mate.process.is_some());
        unwitnessed && self.transcript.is_some() && self.phase == Phase::Turn
    }

    pub fn has_job(&self) -> bool {
        self.tasks.iter().any(Task::is_job) || self.team_works()
    }

    /// `Stop` lists teammates without their names, so they are counted.
    pub(super) fn team_works(&self) -> bool {
        let listed = self.tasks.iter().filter(|task| task.kind == TaskKind::Teammate).count();
        listed > self.mates.iter().filter(|mate| mate.resting).count()
            || self.mates.iter().any(|mate| !mate.resting && mate.process.is_some())
    }

    pub fn holds(&self) -> impl Iterator<Item = &Hold> {
        self.dialogs.iter().filter_map(|dialog| dialog.hold.as_ref()).chain(&self.stop_hold)
    }

    pub fn holds_mut(&mut self) -> impl Iterator<Item = &mut Option<Hold>> {
        self.dialogs.iter_mut().map(|dialog| &mut dialog.hold).chain([&mut self.stop_hold])
    }
}

fn enqueue<T>(queue: &mut Vec<T>, item: T) {
    if queue.len() == MOST_QUEUED {
        queue.remove(0);
    }
    queue.push(item);
}
