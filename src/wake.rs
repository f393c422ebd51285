//! Tells the watcher that something has changed, and starts it if it is missing.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{EventKindMask, RecursiveMode, Watcher};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::core::WallTime;
use crate::store::Name;
use crate::sys::{dirs, files, log};

/// Which build of the program this is. The greater is the newer.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Binary {
    version: Vec<u32>,
    built: WallTime,
    pub path: PathBuf,
}

impl Binary {
    pub fn own() -> Binary {
        let path = std::env::current_exe().unwrap_or_default();
        let built = fs::metadata(&path)
            .and_then(|file| file.modified())
            .map_or(WallTime(0), WallTime::from);
        let version =
            env!("CARGO_PKG_VERSION").split('.').filter_map(|part| part.parse().ok()).collect();
        Binary { version, built, path }
    }

    pub fn is_newer_than(&self, other: &Binary) -> bool {
        (&self.version, self.built) > (&other.version, other.built)
    }
}

/// One line on the watcher's pipe. With no record, everything is looked at.
#[derive(Serialize, Deserialize)]
pub struct Poke {
    pub record: Option<Name>,
    pub from: Binary,
}

pub fn pipe_path() -> PathBuf {
    dirs::state().join("watcher.pipe")
}

/// A pipe that nobody reads cannot be opened, so this also says whether a watcher runs.
fn pipe() -> io::Result<File> {
    OpenOptions::new().write(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(pipe_path())
}

pub fn is_running() -> bool {
    pipe().is_ok()
}

pub fn watcher(record: Option<&Name>) {
    let poke = Poke { record: record.cloned(), from: Binary::own() };
    let line = serde_json::to_string(&poke).unwrap_or_default() + "\n";
    match pipe().and_then(|mut pipe| pipe.write(line.as_bytes())) {
        Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
            log::failure(start(&poke.from.path));
        }
        _ => {}
    }
}

/// Starts the watcher if there is none, without making a running one look at anything.
pub fn ensure_watcher() {
    if !is_running() {
        watcher(None);
    }
}

/// A watcher whose lock file is gone leaves at once, and starts no successor.
pub fn stop_watcher() {
    let _ = fs::remove_file(lock_path());
    let deadline = crate::sys::child::within(Duration::from_secs(3));
    while pipe().and_then(|mut pipe| pipe.write(b"\n")).is_ok()
        && std::time::Instant::now() < deadline
    {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn lock_path() -> PathBuf {
    dirs::state().join("watcher.lock")
}

/// The watcher gets its lock as its stdin, so that of many who try at once only one starts it.
pub fn start(program: &Path) -> Result<()> {
    let lock = files::open_private(&lock_path()).context("cannot start the watcher")?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let mut command = Command::new(program);
    command.arg("watch").current_dir("/").stdin(lock).stdout(Stdio::null()).stderr(Stdio::null());
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| belongs_to_session(&name.to_string_lossy()))
    {
        command.env_remove(name);
    }
    command.spawn().map(drop).context("cannot start the watcher")
}

fn belongs_to_session(variable: &str) -> bool {
    const SETTINGS: [&str; 5] = [
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_USE_",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CODEX_HOME",
        "HERMES_HOME",
    ];
    ["TMUX", "TMUX_PANE", "PWD", "OLDPWD", "AI_AGENT"].contains(&variable)
        || (["CLAUDE", "CODEX_", "HERMES_", "CURSOR_"]
            .iter()
            .any(|prefix| variable.starts_with(prefix))
            && !SETTINGS.iter().any(|kept| variable.starts_with(kept)))
}

/// Sees writes, and not the reads that they cause.
pub fn file_watcher(handler: impl notify::EventHandler) -> Result<notify::RecommendedWatcher> {
    let writes = EventKindMask::CREATE
        | EventKindMask::REMOVE
        | EventKindMask::MODIFY_DATA
        | EventKindMask::MODIFY_NAME;
    let config = notify::Config::default().with_event_kinds(writes);
    notify::RecommendedWatcher::new(handler, config).context("cannot watch files")
}

/// For commands that wait: wakes at each change of a record, a mode or the watcher's picture.
pub struct Changes {
    _watcher: notify::RecommendedWatcher,
    events: Receiver<()>,
}

impl Changes {
    /// A watcher that was killed says nothing, so every wait ends after this.
    pub const LONGEST: Duration = Duration::from_secs(10);

    pub fn follow() -> Result<Changes> {
        let (sender, events) = mpsc::sync_channel(1);
        let mut watcher = file_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.paths == [log::path()]) {
                let _ = sender.try_send(());
            }
        })?;
        files::make_private_dir(&crate::store::folder())?;
        watcher
            .watch(dirs::state(), RecursiveMode::Recursive)
            .context("cannot watch the records")?;
        Ok(Changes { _watcher: watcher, events })
    }

    pub fn wait(&self, at_most: Duration) -> bool {
        self.events.recv_timeout(at_most.min(Changes::LONGEST)).is_ok()
    }

    /// For changes that are in no file, such as a pane that was moved.
    pub fn announce() {
        let _ = files::open_private(&dirs::state().join("changed"))
            .and_then(|mut file| file.write_all(b"."));
    }
}
