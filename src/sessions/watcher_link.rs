//! Tells the watcher that something has changed, and starts it if it is missing.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags};
use serde::{Deserialize, Serialize};

use super::Heard;
use super::store::{self, Key, Name};
use crate::agent::Account;
use crate::core::WallTime;
use crate::sys::environment::TmuxEnvironment;
use crate::sys::{child, files, log, socket, state_folder};
use crate::tmux::{Screens, Server};

const PIPE: &str = "watcher.pipe";
const LOCK: &str = "watcher.lock";
/// The watcher closes each connection to it once it has dealt with what was on its pipe before.
pub const ROUND_SOCKET: &str = "round.socket";
/// A watcher that is busy elsewhere must not hold up an agent.
const ROUND_WITHIN: Duration = Duration::from_millis(20);

/// Which build of the program this is.
#[derive(Serialize, Deserialize)]
pub struct Binary {
    version: Vec<u32>,
    built: WallTime,
    pub path: PathBuf,
}

impl Binary {
    pub fn own() -> Binary {
        let path = std::env::current_exe().unwrap_or_default();
        let built = fs::metadata(&path).and_then(|file| file.modified());
        let built = built.map_or(WallTime(0), WallTime::from);
        let version =
            env!("CARGO_PKG_VERSION").split('.').filter_map(|part| part.parse().ok()).collect();
        Binary { version, built, path }
    }

    pub fn is_newer_than(&self, other: &Binary) -> bool {
        (&self.version, self.built) > (&other.version, other.built)
    }
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Look at everything.
    Sweep,
    Visit(Name),
    /// Apply this event, which its hook could not save.
    Unsaved(Box<Heard>),
    /// Summarise this session's turn through this account. It has secrets, so it is in no file.
    Account(Key, Account),
    /// Send a test ping, and note the results under this name.
    TestPing(String, Screens),
}

/// One line on the watcher's pipe.
#[derive(Serialize, Deserialize)]
pub struct Envelope<R> {
    pub from: Binary,
    pub request: R,
}

pub fn pipe_path() -> PathBuf {
    state_folder::path().join(PIPE)
}

/// A pipe that nobody reads cannot be opened, so this also says whether a watcher runs.
fn open_pipe(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

pub fn is_running() -> bool {
    open_pipe(&pipe_path()).is_ok()
}

/// The first newline ends any line that a killed sender left unfinished.
fn line(request: Request) -> Vec<u8> {
    let envelope = serde_json::to_string(&Envelope { from: Binary::own(), request });
    format!("\n{}\n", envelope.unwrap_or_default()).into()
}

/// Has the watcher look at one record.
pub fn notify(record: &Name) {
    send_or_start(Request::Visit(record.clone()));
}

/// As [`notify`], and waits a moment for it to be done.
pub fn notify_and_wait(record: &Name) {
    notify(record);
    if let Ok(stream) = socket::connect_at_once(ROUND_SOCKET) {
        child::readable(&mut [PollFd::new(&stream, PollFlags::IN)], child::within(ROUND_WITHIN));
    }
}

pub fn notify_all() {
    send_or_start(Request::Sweep);
}

/// A watcher that starts looks at everything, so it does not need the request.
fn send_or_start(request: Request) {
    let line = line(request);
    let written = open_pipe(&pipe_path()).and_then(|mut pipe| pipe.write(&line));
    if written.is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock) {
        log::failure(start(&Binary::own().path));
    }
}

/// For a request that is in no file: waits for the watcher to start and to take all of it.
pub fn deliver(request: Request, deadline: Instant) -> Result<()> {
    let pause = || {
        std::thread::sleep(Duration::from_millis(2));
        anyhow::ensure!(Instant::now() < deadline, "the watcher does not answer");
        Ok(())
    };
    let mut pipe = loop {
        match open_pipe(&pipe_path()) {
            Ok(pipe) => break pipe,
            Err(_) => start(&Binary::own().path).and_then(|()| pause())?,
        }
    };
    // A long line is written in parts. Where pipes have locks, this keeps two of those apart.
    let _ = files::lock(&pipe, deadline);
    let mut rest = &line(request)[..];
    while !rest.is_empty() {
        match pipe.write(rest) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => pause()?,
            written => rest = &rest[written?..],
        }
    }
    Ok(())
}

/// Starts the watcher if there is none, without making a running one look at anything.
pub fn ensure_watcher() {
    if !is_running() {
        notify_all();
    }
}

/// A watcher whose lock file is gone leaves at once, and starts no successor.
pub fn stop_watcher(state_folder: &Path) {
    let _ = fs::remove_file(state_folder.join(LOCK));
    let deadline = child::within(Duration::from_secs(3));
    while open_pipe(&state_folder.join(PIPE)).and_then(|mut pipe| pipe.write(b"\n")).is_ok()
        && Instant::now() < deadline
    {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = fs::remove_file(state_folder.join(PIPE));
}

/// That version's watcher has another folder, and would go on writing to the same panes.
pub fn retire_version_0_1() {
    let folder = state_folder::of_version_0_1();
    if folder.join(LOCK).exists() && folder != state_folder::path() {
        stop_watcher(&folder);
        let _ = fs::remove_dir_all(folder);
    }
}

/// The watcher gets its lock as its stdin, so that of many who try at once only one starts it.
pub fn start(program: &Path) -> Result<()> {
    // Two would write to the same panes, and this one could not see their processes.
    if super::sandbox::has_watcher_outside() {
        return Ok(());
    }
    let lock = files::open_private(&state_folder::path().join(LOCK));
    let lock = lock.context("cannot start the watcher")?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let mut servers =
        Server::around_us().into_iter().chain(store::servers()).chain(Server::current());
    let environment = TmuxEnvironment::of(servers.find_map(|server| server.running_pid()));
    let mut command = Command::new(program);
    command.arg("watch").current_dir("/").env_clear().envs(environment.for_watcher());
    command.stdin(lock).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().map(drop).context("cannot start the watcher")
}
