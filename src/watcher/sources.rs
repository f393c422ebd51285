//! Everything that wakes the watcher, as one stream.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use notify::{RecursiveMode, Watcher};
use rustix::fs::OFlags;
use serde_json::value::RawValue;

use crate::core::Process;
use crate::hosts::protocol::FromNear;
use crate::sessions::file_watcher;
use crate::sessions::watcher_link::{self, Envelope};
use crate::sys::{log, process, socket};
use crate::tmux::Snapshot;

/// Any other token is the pid of a process that has exited.
const READABLE: Token = Token(0);

pub enum Wake {
    /// The request is left as JSON: a newer program may send one that this one does not know.
    Request(Envelope<Box<RawValue>>),
    File(PathBuf),
    EventsLost,
    Exit(Process),
    Snapshot(String, Box<Snapshot>),
    ServerGone(String),
    /// A link has read something.
    Hosts,
    /// With the number of its connection.
    Follower(u64, FollowerEvent),
}

/// Of a machine that has this one as a host.
pub enum FollowerEvent {
    /// Each item is whole lines for it. Dropping the sender ends the link.
    Joined(mpsc::SyncSender<Vec<u8>>),
    Said(FromNear),
    Left,
}

/// Wakes the watcher from another thread.
#[derive(Clone)]
pub struct Sender(mpsc::Sender<Wake>, Arc<PipeWriter>);

impl Sender {
    pub fn send(&self, wake: Wake) {
        let _ = (self.0.send(wake), (&*self.1).write(b"."));
    }
}

pub struct Sources {
    pipe: File,
    /// The start of a line whose end has not come through the pipe yet.
    unfinished: Vec<u8>,
    /// Other threads ring this, since a byte on `pipe` could land inside a long line.
    bell: PipeReader,
    /// `None` if it cannot be made. Hooks then write their panes themselves.
    round: Option<UnixListener>,
    /// Each is a hook that waits for the end of this round.
    waiting: Vec<UnixStream>,
    sender: Sender,
    queue: mpsc::Receiver<Wake>,
    /// `None` where the system has no file watches left. The folders are then polled.
    files: Option<notify::RecommendedWatcher>,
    exits: HashMap<Process, OwnedFd>,
    poll: Poll,
    events: Events,
}

impl Sources {
    pub fn open() -> Result<Sources> {
        let path = watcher_link::pipe_path();
        let _ = fs::remove_file(&path);
        let name = std::ffi::CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: `name` is a C string that outlives the call.
        unsafe { libc::mkfifo(name.as_ptr(), 0o600) };
        // Open for writing too, so that it never reports an end.
        let mut both_ways = OpenOptions::new();
        let pipe = both_ways.read(true).write(true).custom_flags(libc::O_NONBLOCK).open(&path);
        let pipe = pipe.with_context(|| format!("cannot make {}", path.display()))?;
        let (bell, rope) = std::io::pipe()?;
        for end in [bell.as_fd(), rope.as_fd()] {
            rustix::fs::fcntl_setfl(end, OFlags::NONBLOCK)?;
        }
        let (sender, queue) = mpsc::channel();
        let sender = Sender(sender, Arc::new(rope));
        let for_files = sender.clone();
        let files = file_watcher(move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => {
                event.paths.into_iter().for_each(|path| for_files.send(Wake::File(path)))
            }
            _ => for_files.send(Wake::EventsLost),
        });
        let (files, exits) = (log::failure(files), HashMap::new());
        let round = socket::listen(watcher_link::ROUND_SOCKET)
            .ok()
            .filter(|it| it.set_nonblocking(true).is_ok());
        let (poll, events) = (Poll::new()?, Events::with_capacity(256));
        for source in
            [pipe.as_fd(), bell.as_fd()].into_iter().chain(round.as_ref().map(AsFd::as_fd))
        {
            register(&poll, &source, READABLE)?;
        }
        Ok(Sources {
            poll,
            events,
            pipe,
            unfinished: Vec::new(),
            bell,
            round,
            waiting: Vec::new(),
            sender,
            queue,
            files,
            exits,
        })
    }

    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    pub fn watch(&mut self, folder: &Path) -> bool {
        self.files
            .as_mut()
            .is_some_and(|files| files.watch(folder, RecursiveMode::NonRecursive).is_ok())
    }

    /// Reports the exits of these processes, and of no others.
    pub fn report_exits_of(&mut self, processes: &HashSet<Process>) {
        self.exits.retain(|process, _| processes.contains(process));
        for process in processes {
            if !self.exits.contains_key(process) {
                // Checked afterwards, so that the handle cannot be of a process that reused the pid.
                let signal =
                    process::exit_signal(process.pid).filter(|_| !process::is_gone(*process));
                let signal = signal
                    .filter(|it| register(&self.poll, it, Token(process.pid as usize)).is_ok());
                self.exits.extend(signal.map(|signal| (*process, signal)));
            }
        }
    }

    pub fn reports_exit_of(&self, process: Process) -> bool {
        self.exits.contains_key(&process)
    }

    pub fn release_hooks(&mut self) {
        self.waiting.clear();
    }

    pub fn wait(&mut self, at_most: Duration) -> Vec<Wake> {
        if self.poll.poll(&mut self.events, Some(at_most)).is_err() || self.events.is_empty() {
            return Vec::new();
        }
        let pids: HashSet<_> = self.events.iter().map(|event| event.token().0 as u32).collect();
        let ended = self.exits.extract_if(|process, _| pids.contains(&process.pid));
        let ended: Vec<Process> = ended.map(|(process, _)| process).collect();
        // Before the pipe is read, which then has the request of each.
        self.waiting.extend(self.round.iter().flat_map(|it| it.incoming().map_while(Result::ok)));
        let mut lines = std::mem::take(&mut self.unfinished);
        let _ = (self.pipe.read_to_end(&mut lines), self.bell.read_to_end(&mut Vec::new()));
        let whole = lines.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        self.unfinished = lines.split_off(whole);
        let lines = String::from_utf8_lossy(&lines);
        let requests = lines.lines().filter_map(|line| serde_json::from_str(line).ok());
        let wakes = ended.into_iter().map(Wake::Exit).chain(requests.map(Wake::Request));
        wakes.chain(self.queue.try_iter()).collect()
    }
}

/// Until it is closed. Only news is reported, so whatever is there has to be read each time.
fn register(poll: &Poll, source: &impl AsRawFd, token: Token) -> std::io::Result<()> {
    poll.registry().register(&mut SourceFd(&source.as_raw_fd()), token, Interest::READABLE)
}
