//! What is known about one session. Only the core can change it, and does so on an event.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    Aside, Dialog, Hold, Life, Parked, Process, Sight, State, Task, TaskKind, Time, Witness,
};

/// Stands in for an agent's name, for any program that reports with `set` or writes the pane's option.
pub const NO_AGENT: &str = "other";

/// Which session it is, and where its files are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub agent: String,
    pub id: Option<String>,
    /// `None` for events that are fed by hand.
    pub process: Option<Process>,
    pub cwd: Option<PathBuf>,
    pub project: String,
    pub checkout: Checkout,
    pub transcript: Option<PathBuf>,
    /// In bytes, at the latest hook.
    pub transcript_size: u64,
    /// The folder in which the agent keeps a status file for each of its processes.
    pub registry: Option<PathBuf>,
    /// The part of a pane's title by which its pane was found.
    pub title_mark: Option<String>,
    /// The id under which it is the worker of a parked session.
    pub job: Option<String>,
    /// It was found among a pane's processes, before any hook or status file.
    pub launched: bool,
    /// The pid that it has for itself, in a sandbox.
    pub inner_pid: Option<u32>,
    /// Set where the state comes from program status reports, or from `run --job`.
    pub reporter: Option<Reporter>,
}

/// The folder that a session works in, with all below it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkout {
    pub root: PathBuf,
    /// Where git keeps its `HEAD`. `None` outside a repository.
    pub git_folder: Option<PathBuf>,
    /// It was made by `git worktree add`.
    pub is_linked: bool,
    pub branch: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reporter {
    /// The name that the reporting program gives itself.
    pub app: Option<String>,
    /// The `run` that passes the reports on, until it exits.
    pub relay: Option<Process>,
}

/// Where the hooks alone say that the session is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Idle,
    Turn,
    Stopped,
    /// The agent has reported a minute at its prompt.
    Waited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Done,
    Failed,
    /// It has met a usage limit, and goes on by itself at the reset.
    Paused,
}

/// The latest turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// The start of its prompt.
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
    /// How many times in a row a `Stop` hook has continued it.
    pub continued: u32,
    /// The agent would ignore a hook that tried that once more.
    pub is_final: bool,
    /// A usage limit ended it.
    pub met_limit: bool,
    /// The reply ends in a question.
    pub asks: bool,
    /// Why a request to the model is being made again.
    pub retry: Option<String>,
    /// The user has just refused something, which may end it.
    pub is_refused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Teammate {
    pub name: String,
    pub resting: bool,
    /// Only for one that has a pane of its own.
    pub process: Option<Process>,
}

/// The state that was last decided.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Shown {
    pub state: Option<State>,
    pub since: Time,
    /// The previous state and its `since`, until a hook confirms the change.
    pub before: Option<(State, Time)>,
    /// A hook has reported since the state was last decided.
    #[serde(skip)]
    pub hook_confirmed: bool,
    /// When the session began to look idle while it shows `working`.
    pub idle_since: Option<Time>,
}

/// Which pings have been sent. It is in the record, so that a new watcher repeats none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pinged {
    /// When the dialog or the finished turn came that was last dealt with, and when that was done.
    pub cause: Time,
    pub handled: Time,
    pub reminded: bool,
    /// The `since` of the job that was last reminded of.
    pub job: Time,
    /// A ping is out, and has not been withdrawn.
    pub standing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub(super) identity: Identity,
    pub(super) life: Life,
    /// Its title in the agent, and whether the user chose that.
    pub(super) name: Option<String>,
    pub(super) is_user_named: bool,
    /// See [`super::names::Naming::keeps_own`].
    pub(super) keeps_own_name: bool,
    pub(super) first_request: Option<String>,
    pub(super) parked: Option<Parked>,
    /// The agent started it ahead of need, and it is not yet the user's.
    pub(super) spare: bool,
    /// When a hook last reported. `None` for a session that was found by its status file.
    pub(super) heard: Option<Time>,
    /// When the conversation began. Zero if that was before we first saw it.
    pub(super) began: Time,
    pub(super) phase: Phase,
    pub(super) turn: Turn,
    /// See [`super::Event::Queued`].
    pub(super) queued: Option<String>,
    /// The agent shows another conversation than this one.
    pub(super) is_off_screen: bool,
    pub(super) compacting: bool,
    pub(super) dialogs: Vec<Dialog>,
    pub(super) tasks: Vec<Task>,
    /// The prompts of scheduled turns.
    pub(super) schedules: Vec<String>,
    pub(super) teammates: Vec<Teammate>,
    /// A turn is about to begin, and the witness has until then to say so.
    pub(super) expects_turn: Option<Time>,
    /// A `Stop` hook that waits for a reply.
    pub(super) stop_hold: Option<Hold>,
    pub(super) ended: Option<Time>,
    pub(super) witness: Option<Witness>,
    /// The latest look at its screen, and since when it has shown that.
    pub(super) sight: Option<(Sight, Time)>,
    /// It has shown its prompt for a while, so any later choice is a menu that the user opened.
    pub(super) has_started: bool,
    /// Its latest hook said that a conversation has begun.
    pub(super) has_announced_start: bool,
    #[serde(skip)]
    pub(super) read_again: Option<Time>,
    pub(super) shown: Shown,
    pub(super) seen: bool,
    pub(super) unread_at: Option<Time>,
    pub(super) muted_until: Option<Time>,
    pub(super) pinged: Pinged,
    pub(super) asides: Vec<Aside>,
}

/// Read-only access to fields, as `method: type = field`.
macro_rules! getters {
    ($($method:ident: $kind:ty = $($field:ident).+,)*) => {
        $(pub fn $method(&self) -> $kind { self.$($field).+ })*
    };
}

/// The same by reference, for fields with their method's name.
macro_rules! borrowers {
    ($($field:ident: $kind:ty),*) => { $(pub fn $field(&self) -> &$kind { &self.$field })* };
}

impl Session {
    getters! {
            state: Option<State> = shown.state,
            since: Time = shown.since,
            process: Option<Process> = identity.process,
            life: Life = life,
            heard: Option<Time> = heard,
            began: Time = began,
            ended: Option<Time> = ended,
            phase: Phase = phase,
            witness: Option<Witness> = witness,
            seen: bool = seen,
    keeps_own_name: bool = keeps_own_name,
        }
    borrowers! { identity: Identity, turn: Turn, dialogs: [Dialog], tasks: [Task] }
    borrowers! { parked: Option<Parked>, sight: Option<(Sight, Time)> }

    pub fn new(identity: Identity) -> Session {
        Session { identity, ..Session::default() }
    }

    /// Whether an end of this turn could show in the transcript and nowhere else.
    pub fn relies_on_transcript(&self) -> bool {
        let unwitnessed = self.witness.is_none() || self.has_teammate_in_pane();
        unwitnessed && self.identity.transcript.is_some() && self.phase == Phase::Turn
    }

    pub fn is_mid_turn(&self) -> bool {
        let is_open = self.phase == Phase::Turn || !self.dialogs.is_empty();
        self.state() == Some(State::Working) || (is_open && self.state() != Some(State::Idle))
    }

    pub fn holds(&self) -> impl Iterator<Item = &Hold> {
        self.dialogs.iter().filter_map(|dialog| dialog.hold.as_ref()).chain(&self.stop_hold)
    }

    pub fn relay(&self) -> Option<Process> {
        self.identity.reporter.as_ref()?.relay
    }

    /// The processes, beside the agent, whose exit changes the session.
    pub fn helpers(&self) -> impl Iterator<Item = Process> {
        let tasks = self.tasks.iter().filter_map(|task| task.process);
        let teammates = self.teammates.iter().filter_map(|teammate| teammate.process);
        tasks.chain(teammates).chain(self.holds().map(|hold| hold.hook)).chain(self.relay())
    }

    pub(super) fn has_teammate_in_pane(&self) -> bool {
        self.teammates.iter().any(|teammate| teammate.process.is_some())
    }

    pub(super) fn has_job(&self) -> bool {
        self.tasks.iter().any(Task::is_job) || self.team_works()
    }

    /// `Stop` lists teammates without their names, so they are counted.
    pub(super) fn team_works(&self) -> bool {
        let listed = self.tasks.iter().filter(|task| task.kind == TaskKind::Teammate).count();
        listed > self.teammates.iter().filter(|teammate| teammate.resting).count()
            || self.teammates.iter().any(|teammate| !teammate.resting && teammate.process.is_some())
    }
}
