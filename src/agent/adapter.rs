//! All that the rest of the program asks of an agent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::json::Object;
use super::screen;
use crate::core::{
    Answer, Dialog, Event, Identity, Offset, Process, Report, Session, Sight, Time, Title,
    TitleSigns, Witness, text,
};
use crate::setup::edit::Edit;
use crate::setup::hooks::Finding;
use crate::sys::process::{self, CommandLine, Variables};
use crate::tmux::Capture;

/// Set for the runs that write ping summaries. They are no session of the user's.
pub const QUIET: &str = "CLAUDE_STATE_QUIET";

/// Holds the pid of the sandboxed process that a hook stands in for.
pub const STANDS_IN_FOR: &str = "CLAUDE_STATE_FOR";

/// Only `about`, `report`, `prompt` and `edits` have to be written. The rest is for an agent that can do more.
pub trait Agent: Sync {
    fn about(&self) -> &'static About;

    /// `None` for an event that says nothing about the state.
    fn report(&self, input: &HookInput) -> Result<Option<Report>>;

    /// Whether it wrote this payload, whichever agent's settings the hook was run from.
    fn claims(&self, _payload: &Object) -> bool {
        false
    }

    /// The process behind the hook that is running, and how its pane is found.
    fn origin(&self, _: &Report, caller: &Caller) -> Origin {
        Origin {
            process: caller.outermost(|pid| self.is_program(&CommandLine::of(pid))),
            ..Origin::default()
        }
    }

    /// Whether this process is the agent, or a wrapper of its own around it.
    fn is_program(&self, command: &CommandLine) -> bool {
        command.runs(self.about().program)
    }

    /// Its own status, from outside its hooks. It may also apply what no hook reports.
    fn observe(&self, session: &mut Session, look: Look) -> Option<Witness> {
        session.read_title(self.about().title.as_ref()?, look.title, look.now)
    }

    /// The session of its program, found in a pane. `None` if that process is to be passed over.
    fn launched(&self, _: Process) -> Option<Identity> {
        Some(Identity::default())
    }

    /// What its ordinary prompt holds, if the cursor is in that.
    fn prompt(&self, screen: &Capture) -> Option<String>;

    /// What its screen says, for a session that has no status of its own.
    fn read_screen(&self, screen: &Capture) -> Option<Sight> {
        self.prompt(screen)
            .map(|_| Sight::Prompt)
            .or_else(|| screen::choice(screen).map(Sight::Asks))
    }

    /// The variables that its hook reads, which a hook in a sandbox hands out.
    fn hook_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the latest turn used a tool, where the hooks did not say.
    fn used_tools(&self, _: &Session) -> Option<bool> {
        None
    }

    /// The folder in which it keeps a status file, `PID.json`, for each of its processes.
    fn registry(&self) -> Option<PathBuf> {
        None
    }

    /// Further such folders, of other accounts. Finding them may take a look at every process.
    fn other_registries(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The one that this process uses, if it is this agent and the user's.
    fn registry_of(&self, _pid: u32) -> Option<PathBuf> {
        None
    }

    /// The session of a process that has a status file in `registry`, though no hook has reported.
    fn discover(&self, _registry: &Path, _: Process) -> Option<(Identity, Pane)> {
        None
    }

    /// Whether this process is one of its own. An agent that such a process starts takes no pane.
    fn owns(&self, _: Process) -> bool {
        false
    }

    /// Whether the hook for this event can wait for an answer from the phone.
    fn wait(&self, _: &Event, _in_pane: bool) -> Wait {
        Wait::No
    }

    /// Called as a `Stop` hook begins to wait, to note whether a reply would still be acted on.
    fn prepare_reply(&self, _: &mut Session, _now: Time) {}

    /// What a hook prints: the answer that it waited for, or what the agent demands of every hook.
    fn output(&self, _payload: &Object, _: Option<&Answer>) -> Option<serde_json::Value> {
        None
    }

    /// For an agent that takes no answer from a hook: the key that gives it, if this very dialog is on screen.
    fn answer_key(
        &self,
        _: &Dialog,
        _payload: &Object,
        _: &Answer,
        _: &Capture,
    ) -> Option<&'static str> {
        None
    }

    /// Hands a reply over without typing it. `None` means that it has to be typed.
    fn queue_reply(&self, _: &Session, _reply: &str) -> Option<Result<()>> {
        None
    }

    /// How to reach a model as the session behind the running hook does.
    fn account(&self, _: Option<Process>) -> Option<Account> {
        None
    }

    /// One line about a reply, from a small model.
    fn summarise(&self, _: &Account, _reply: &str, _model: &str) -> Result<String> {
        anyhow::bail!("this agent writes no summaries")
    }

    /// What `install` changes. The first edit adds the hooks.
    fn edits(&self, setup: &Setup) -> Vec<Edit>;

    /// Fails, with what to do, if the hooks would do harm in the version that is installed.
    fn check_version(&self) -> Result<()> {
        Ok(())
    }

    /// What `doctor` checks beyond whether the edits are in place.
    fn check(&self, _: &Setup) -> Vec<Finding> {
        Vec::new()
    }

    /// Whether a plugin of ours runs `init`, so that tmux's configuration need not.
    fn sets_up_tmux(&self) -> bool {
        false
    }

    fn is_installed(&self) -> bool {
        (self.about().home)().is_dir() || which::which(self.about().program).is_ok()
    }
}

pub struct About {
    /// For `--agent`, and in `list`.
    pub name: &'static str,
    pub program: &'static str,
    /// What it calls itself in program status reports.
    pub app: &'static str,
    /// The folder of its settings.
    pub home: fn() -> PathBuf,
    pub hosting: Hosting,
    /// What the user still has to do after `install`.
    pub advice: Option<&'static str>,
    /// Where its pane's title says whether it works.
    pub title: Option<TitleSigns>,
    /// How long a hook may wait for the phone. It is within the time for which the agent would wait.
    pub longest_wait: Duration,
    /// Its hooks leave no moment out, so its screen is not read once they have begun.
    pub reports_everything: bool,
    /// A variable that it gives its hooks, if it may run those that were written for another agent.
    pub borrows_hooks: Option<&'static str>,
    /// A pattern for what its prompt shows in place of a long paste.
    pub folded_paste: &'static str,
    /// The end of its title while it shows a view whose prompt is not the session's.
    pub other_view: Option<&'static str>,
}

impl About {
    /// What most agents have in common, to be filled in.
    pub const USUAL: About = About {
        name: "",
        program: "",
        app: "",
        home: PathBuf::new,
        hosting: Hosting::OneInEachProcess,
        advice: None,
        title: None,
        longest_wait: Duration::from_hours(12),
        reports_everything: false,
        borrows_hooks: None,
        folded_paste: r"\[Pasted text #\d+[^\[\]]*\]",
        other_view: None,
    };
}

/// How its sessions map to processes.
#[derive(PartialEq)]
pub enum Hosting {
    OneInEachProcess,
    SeveralInAProcess,
    /// A server runs the hooks of all. Only a pane's title tells which it shows, and what that does.
    InAServer,
}

pub struct HookInput<'a> {
    pub event: &'a str,
    pub payload: &'a Object<'a>,
    /// Reads the user's own list of commands that run for ever.
    pub services: &'a dyn Fn() -> Vec<String>,
}

/// Who started the running hook, and with which variables.
pub struct Caller<'a> {
    pub parent: u32,
    /// The hook runs in a sandbox, so a pid in one of its variables means another process here.
    pub is_sandboxed: bool,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Caller<'_> {
    /// There may be a shell or two between an agent and its hook.
    pub fn ancestor(&self, is_agent: impl Fn(Process) -> bool) -> Option<Process> {
        process::lineage(self.parent).take(4).find(|process| is_agent(*process))
    }

    /// An agent may start itself again below a wrapper, which is the process that its pane's shell knows.
    pub fn outermost(&self, is_agent: impl Fn(u32) -> bool) -> Option<Process> {
        let nearest = self.ancestor(|found| is_agent(found.pid))?;
        let is_wrapper = |above: &Process| {
            is_agent(above.pid) && process::group(above.pid) == process::group(nearest.pid)
        };
        process::lineage(nearest.pid).skip(1).take_while(is_wrapper).last().or(Some(nearest))
    }
}

#[derive(Default)]
pub struct Origin {
    /// `None` for events that are fed by hand.
    pub process: Option<Process>,
    pub registry: Option<PathBuf>,
    pub pane: Pane,
}

/// How a session's pane is found.
#[derive(Default)]
pub enum Pane {
    /// It is the pane in which its process runs. `$TMUX_PANE` is only a hint.
    #[default]
    Inherited,
    /// It has none, whatever it inherited.
    Absent,
    /// It has `mark` in its title. `in_front` finds the agent there from the pane's first process.
    Titled { mark: String, in_front: fn(u32) -> Option<Process> },
    /// The session is a teammate, and its events count for the session with the id `lead`.
    OfLead { lead: String, name: String },
}

/// The circumstances of one look at a session.
#[derive(Clone, Copy)]
pub struct Look<'a> {
    pub title: Option<Title<'a>>,
    pub now: Time,
    pub clock: Offset,
    /// A process that need not be looked at, since it was found just now.
    pub running: Option<Process>,
}

impl Look<'_> {
    pub fn at(now: Time) -> Look<'static> {
        Look { title: None, now, clock: crate::sys::wall_offset(), running: None }
    }
}

#[derive(PartialEq)]
pub enum Wait {
    No,
    Yes,
    /// The agent does not draw its dialog until the hook has ended.
    HidingTheDialog,
}

/// All that decides which key and which endpoint an agent's program uses.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub variables: Variables,
    pub folder: PathBuf,
}

#[derive(Default)]
pub struct Setup {
    /// Also hook the events that stand in for an agent's own status.
    pub hooks_only: bool,
    /// The sessions that have a record.
    pub sessions: Vec<Identity>,
}

/// From the fields that most agents' payloads have.
pub fn common_report(payload: &Object, event: Event) -> Report {
    Report {
        session_id: payload.text("session_id").map(|id| text::line(&id)),
        cwd: payload.text("cwd").map(PathBuf::from),
        transcript: payload.text("transcript_path").map(PathBuf::from),
        event,
        is_overheard: false,
    }
}

/// An API error in plain words, from the agent's name for it or its HTTP status.
pub fn plain_error(kind: &str, status: Option<u16>) -> String {
    match (kind, status) {
        ("rate_limit" | "usage_limit_exceeded", _) | (_, Some(429)) => "rate limited",
        ("overloaded" | "server_overloaded", _) | (_, Some(503 | 529)) => "the API is overloaded",
        ("authentication_failed" | "unauthorized", _) | (_, Some(401 | 403)) => "not signed in",
        ("billing_error", _) | (_, Some(402)) => "billing problem",
        ("max_output_tokens", _) => "the reply grew too long",
        ("invalid_request" | "bad_request", _) | (_, Some(400..500)) => "the request was refused",
        ("server_error" | "internal_server_error", _) | (_, Some(500..)) => "server error",
        ("" | "unknown" | "other", _) => "API error",
        (other, _) => return text::line(&other.replace('_', " ")),
    }
    .into()
}

/// The same from an error's text, which often starts with the status or has it as a field.
pub fn error_in(message: &str) -> String {
    let numbers = message
        .split(|c: char| !c.is_ascii_alphanumeric())
        .take(24)
        .filter_map(|word| word.parse().ok());
    plain_error("", numbers.into_iter().find(|number| (400..600).contains(number)))
}
