//! What is found out by looking at an agent, as opposed to what its hooks report.

use serde::{Deserialize, Serialize};

use super::{Time, WallTime};

/// The start time tells a reused pid apart. Its unit is the system's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

/// What the agent itself says that it is doing, in a status file or in its pane's title.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    pub status: Status,
    pub since: Time,
    /// The agent's own time for it, which tells a new status from the same one read again.
    pub stamp: Option<WallTime>,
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

/// The user sent the conversation to the background, where another process, the worker, runs it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parked {
    pub job: String,
    pub worker: Option<Process>,
}

/// What one look at an agent's screen shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sight {
    /// A choice that has to be made before the agent starts, and what it asks.
    Asks(String),
    /// Its ordinary prompt, which it shows both at work and at rest.
    Prompt,
    Works,
    Rests,
}

pub enum Observation {
    /// The background task that this process runs has turned out to be a service.
    Serves(Process),
    /// Whether the agent will go on by itself when its usage limit is reset.
    Resumes(bool),
    /// Its status file is shared with another process, so it says nothing about this one.
    RegistryShared,
    /// The agent's status file. `job` is set for a worker, and `spare` for one with no work yet.
    Registered {
        id: String,
        name: Option<String>,
        is_user_named: bool,
        job: Option<String>,
        spare: bool,
    },
    /// The reply of the turn that has ended, which its hook did not have.
    Replied(String),
    Branch(Option<String>),
    /// It was given another name than its project's, to tell it from a sibling.
    NamedApart,
    /// Why a request to the model is being made again, if one is.
    Retry(Option<String>),
    /// A file of the agent's is being written, and has to be read again by this time.
    Unreadable(Time),
    Parked(Option<Parked>),
    /// The process that runs the background task with this index.
    TaskRuns(usize, Process),
    /// A task, a teammate, a waiting hook or a relay has exited.
    Exited(Process),
    /// The transcript shows that the user interrupted the turn.
    Interrupted,
    /// `Stop` hooks have continued the turn `count` times in a row. If `is_limit`, no more can.
    Continued {
        count: u32,
        is_limit: bool,
    },
}
