//! What is known about one session.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Witness;
use super::moment::Pinged;
use super::rule::Shown;
use super::{Aside, Dialog, Hold, State, Task, TaskKind, Time, WallTime};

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
    /// How many times in a row a `Stop` hook has sent the agent back to work.
    pub sent_back: u32,
    /// The agent would ignore one more of those.
    pub is_final: bool,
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
    /// The transcript's size in bytes at the latest hook.
    pub transcript_size: u64,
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
    /// When the conversation began. Zero if that was before we first saw it.
    pub began: Time,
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
    /// The agent's own time for `witness`, which tells a new status from the same one read again.
    pub witness_stamp: Option<WallTime>,
    /// The witness could not be read just now, and is to be asked again by then.
    #[serde(skip)]
    pub ask_again: Option<Time>,
    pub shown: Shown,
    pub seen: bool,
    pub pinged: Pinged,
    pub asides: Vec<Aside>,
}

impl Session {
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
