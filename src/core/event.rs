//! What an agent can tell us, in terms that hold for every agent.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Process, State, Time};

/// One hook payload, translated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    pub transcript: Option<PathBuf>,
    pub event: Event,
    /// It is of a conversation that the agent does not show, and counts only if that is the session's.
    pub is_overheard: bool,
}

impl Report {
    pub fn new(event: Event) -> Report {
        Report { session_id: None, cwd: None, transcript: None, event, is_overheard: false }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// A new, resumed or cleared conversation.
    Started,
    /// The user, or a schedule, began a turn.
    Prompted(String),
    /// The user sent a prompt, which begins a turn only if `Busy` follows.
    Queued(String),
    /// It works, in a new turn or in the same one.
    Busy,
    /// It is at rest. What came before says how the turn ended.
    Settled,
    /// It now shows the conversation with this id, or none.
    Switched(Option<String>),
    /// The user gave the conversation this name.
    Named(Option<String>),
    /// The background task with this id began a turn.
    Notified(String),
    /// A tool ran for the main agent, or for the subagent with this id.
    ToolUsed(Option<String>),
    Asked(Dialog),
    /// The newest dialog of this kind was closed.
    Answered(DialogKind),
    /// The dialog with this `by` was closed.
    Closed {
        by: String,
        is_refused: bool,
    },
    /// The reply, from agents that send it ahead of the end of the turn.
    Said(String),
    Stopped {
        reply: Option<String>,
        tasks: Vec<Task>,
        schedules: Vec<String>,
        tools: Option<bool>,
    },
    /// A request to the model failed for this reason, and is made again.
    Retrying(String),
    Failed(String),
    /// A usage limit ended the turn. The text says when it is reset.
    MetLimit(String),
    Interrupted,
    /// The agent has been at its prompt for a minute.
    Waited,
    CompactionBegan,
    CompactionEnded,
    /// `process` is that of a teammate in a pane of its own.
    Teammate {
        name: String,
        resting: bool,
        process: Option<Process>,
    },
    /// A message went to the teammate with this name, or to all of them with `*`.
    Messaged(String),
    Aside(Aside),
    /// A state and its detail, from `claude-state set`.
    Set(State, String),
    Ended,
}

impl Event {
    /// A turn that ended with nothing left in the background.
    pub fn stopped(reply: Option<String>, tools: Option<bool>) -> Event {
        Event::Stopped { reply, tasks: Vec::new(), schedules: Vec::new(), tools }
    }

    pub fn changes_state(&self) -> bool {
        self.opens_session() || *self == Event::Ended
    }

    /// Whether the event says enough to list a session that was not known.
    pub fn opens_session(&self) -> bool {
        !matches!(self, Event::Ended | Event::Aside(_) | Event::Teammate { .. })
    }
}

/// Something that changes no state, and that the user can choose to be pinged about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Aside {
    SubagentDone(String),
    MovedTo(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DialogKind {
    Permission,
    Question,
    Form,
    /// Something is open, and the event does not say what.
    Notice,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dialog {
    pub kind: DialogKind,
    /// One line: the command, the file, the question.
    pub subject: String,
    /// Everything that an answer would agree to, unless that is too long for a phone.
    pub request: Option<String>,
    /// The choices, for a question that takes exactly one.
    pub options: Vec<String>,
    /// The subagent that asks, or the id of the request.
    pub by: Option<String>,
    pub at: Time,
    pub hold: Option<Hold>,
}

impl Dialog {
    pub fn new(kind: DialogKind, subject: &str) -> Dialog {
        let subject = super::text::line(subject);
        Dialog { kind, subject, request: None, options: vec![], by: None, at: Time(0), hold: None }
    }

    pub fn is_same(&self, other: &Dialog) -> bool {
        (self.kind, &self.subject, &self.request, &self.by)
            == (other.kind, &other.subject, &other.request, &other.by)
    }
}

/// A hook of ours that waits for an answer from the phone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// Unguessable. It binds a button to this hook.
    pub token: String,
    pub hook: Process,
    /// The agent does not draw its dialog while the hook waits.
    pub hides_dialog: bool,
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Allow,
    Deny,
    /// The chosen option of a question, or a reply.
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskKind {
    Shell,
    Monitor,
    Teammate,
    Other,
}

/// Something that goes on in the background after a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub kind: TaskKind,
    /// Its command, else its description.
    pub what: String,
    /// It runs for ever, so nobody waits for it.
    pub service: bool,
    pub process: Option<Process>,
    pub since: Time,
}

impl Task {
    pub fn has_shell(&self) -> bool {
        matches!(self.kind, TaskKind::Shell | TaskKind::Monitor)
    }

    /// Teammates are left out: they count by whether they rest.
    pub fn is_job(&self) -> bool {
        !self.service && self.kind != TaskKind::Teammate
    }
}
