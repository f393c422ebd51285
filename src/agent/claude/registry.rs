//! The files in which Claude Code keeps its own status, one for each process.
//!
//! They are undocumented. Where an entry is not understood, the hooks decide alone.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agent::Pane;
use crate::agent::json::Object;
use crate::core::{Process, Status, Time, WallTime, text};
use crate::sys::{self, dirs, files, process};

/// The entry point of the extension for editors.
pub const EDITOR: &str = "claude-vscode";
const MOST_BYTES: u64 = 1 << 20;
const WRITE_TAKES: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    pub name: Option<String>,
    pub is_user_named: bool,
    /// With the time at which the agent says that it began.
    pub status: Option<(Status, WallTime)>,
    pub job: Option<String>,
    pub parked_job: Option<String>,
    pub updated: WallTime,
    background: bool,
    in_editor: bool,
    /// Started ahead of need. It is no session of the user's.
    pub spare: bool,
    proc_start: Option<String>,
    /// The set of process ids in which its pid counts.
    namespace: Option<u64>,
    started: Option<WallTime>,
}

#[derive(Debug, PartialEq)]
pub enum ReadError {
    Missing,
    /// Caught in the middle of a write. If it is no better by this time, it is damaged.
    Torn(Time),
    Damaged,
}

pub fn home() -> PathBuf {
    dirs::from_var("CLAUDE_CONFIG_DIR", ".claude")
}

pub fn folder() -> PathBuf {
    home().join("sessions")
}

/// The folder of the account that a process uses.
pub fn home_of(pid: u32) -> Option<PathBuf> {
    let variables = process::variables(pid);
    let folder = |name| variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    folder("CLAUDE_CONFIG_DIR").or_else(|| Some(folder("HOME")?.join(".claude")))
}

/// The job that a `claude attach` shows. Such a process has no entry and no hooks.
pub fn attached_job(agent: Process) -> Option<String> {
    let mut words = process::arguments(agent.pid).into_iter().skip_while(|word| word != "attach");
    words.nth(1).filter(|job| job.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
}

/// A teammate in a pane of its own has no entry. Its arguments name its lead.
pub fn team(agent: Process) -> Option<Pane> {
    let arguments = process::arguments(agent.pid);
    let value = |flag| arguments.iter().skip_while(|word| *word != flag).nth(1).cloned();
    Some(Pane::OfLead { lead: value("--parent-session-id")?, name: value("--agent-name")? })
}

pub fn read(folder: &Path, process: Process) -> Result<Entry, ReadError> {
    read_as(folder, process, process.pid)
}

/// In a sandbox, the file is named after the pid that the process has there.
pub fn read_as(folder: &Path, process: Process, pid: u32) -> Result<Entry, ReadError> {
    let file = File::open(folder.join(format!("{pid}.json"))).map_err(|_| ReadError::Missing)?;
    let written =
        || file.metadata().and_then(|file| file.modified()).map_or(WallTime(0), WallTime::from);
    let bytes = files::read_start(&file, MOST_BYTES).map_err(|_| ReadError::Damaged)?;
    // After SIGKILL the file stays, and the pid may be another process's by now.
    // A sandbox that shows the machine's /proc writes the start time of the wrong process.
    let is_its_own = |it: &Entry| match it
        .namespace
        .zip(it.namespace.and_then(|_| process::namespace(process.pid)))
    {
        Some((written, own)) if written != own || pid != process.pid => written == own,
        _ => process::was_started_at(process, it.proc_start.as_deref(), it.started),
    };
    match Entry::parse(&String::from_utf8_lossy(&bytes), written) {
        Some(entry) => Some(entry).filter(is_its_own).ok_or(ReadError::Missing),
        None => match WRITE_TAKES.checked_sub(sys::wall_now().distance(written())) {
            Some(left) => Err(ReadError::Torn(sys::now() + left + Duration::from_millis(2))),
            None => Err(ReadError::Damaged),
        },
    }
}

impl Entry {
    pub fn pane(&self) -> Pane {
        if self.background || self.in_editor { Pane::Absent } else { Pane::Inherited }
    }

    /// `written` is the file's time, for an entry that gives none.
    fn parse(json: &str, written: impl FnOnce() -> WallTime) -> Option<Entry> {
        let entry = Object::parse(json).ok()?;
        let time = |key| entry.get::<f64>(key).map(|milliseconds| WallTime(milliseconds as u64));
        let updated = time("updatedAt").or_else(|| time("statusUpdatedAt")).unwrap_or_else(written);
        let status = entry.text("status").and_then(|status| match status.as_str() {
            "busy" => Some(Status::Busy),
            "waiting" if entry.is("waitingFor", "dialog open") => Some(Status::Menu),
            "waiting" => Some(Status::Waiting),
            "shell" => Some(Status::Shell),
            "idle" => Some(Status::Idle),
            _ => None,
        });
        let name = entry.text("name").filter(|_| !entry.is("nameSource", "derived"));
        Some(Entry {
            session_id: entry.text("sessionId"),
            cwd: entry.text("cwd").map(PathBuf::from),
            name: name.map(|name| text::line(&name)),
            is_user_named: entry.is("nameSource", "user"),
            status: status.map(|status| (status, time("statusUpdatedAt").unwrap_or(updated))),
            job: entry.text("jobId"),
            parked_job: entry.text("parkedJobId"),
            updated,
            in_editor: entry.is("entrypoint", EDITOR),
            background: entry.is("kind", "bg"),
            spare: entry.flag("spare"),
            proc_start: entry.raw("procStart").map(|start| start.trim_matches('"').into()),
            namespace: entry.text("pidDomain").as_deref().and_then(process::namespace_in),
            started: time("startedAt"),
        })
    }
}
