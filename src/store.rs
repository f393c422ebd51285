//! The records: one small file for each pane with an agent, and for each session without a pane.
//!
//! A record is disposable. It is rewritten in place, so its own lock can guard it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::core::{Life, Process, Session, State, Time};
use crate::sys::{self, child, files, state_folder};
use crate::tmux::Server;

const MOST_BYTES: u64 = 8 << 20;

/// A record's file name. For a pane it is the server's id and then the pane's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name(pub String);

impl Name {
    pub fn of_pane(server: &Server, pane: &str) -> Name {
        Name(format!("{}{pane}", server.id))
    }

    /// `id` is for processes that serve several sessions.
    pub fn without_pane(process: Option<Process>, id: Option<&str>) -> Name {
        let process = process.map(|process| format!("{}-{}", process.pid, process.start));
        Name(format!(
            "loose-{}-{}",
            process.unwrap_or_default(),
            id.map(sys::digest).unwrap_or_default()
        ))
    }

    /// The server's id and the pane's.
    pub fn place(&self) -> Option<(&str, &str)> {
        self.0.find('%').map(|pane| self.0.split_at(pane))
    }

    fn path(&self) -> PathBuf {
        folder().join(&self.0)
    }

    pub fn exists(&self) -> bool {
        self.path().exists()
    }
}

/// Names one session. A session id cannot: two panes can share one, and `/clear` changes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub record: Name,
    pub process: Option<Process>,
}

impl Key {
    /// Short, and fit for any service's ids.
    pub fn tag(&self) -> String {
        sys::digest(&format!("{} {}", self.record.0, self.process.map_or(0, |process| process.pid)))
    }
}

/// The one session that an answer is for. After `/clear` the id differs, and it is another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub key: Key,
    pub session_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// One for each process. There are several only while an agent is suspended or has just ended.
    pub sessions: Vec<Session>,
    /// When a hook last reported.
    pub heard: Time,
    pub written: Written,
    /// When the pane's option was last written, or tried.
    pub written_at: Time,
    /// The pane's first process. It changes when the pane is respawned.
    pub shell: Option<u32>,
    /// The pane has closed, and these sessions live on without it.
    pub closed: bool,
}

/// What `@claude_state` holds, as far as we know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Written {
    #[default]
    Unknown,
    /// The server did not answer.
    Stalled,
    Word(Option<State>),
}

impl Record {
    /// The session that the pane shows: a running agent if there is one, else the last to report.
    pub fn front(&self) -> Option<&Session> {
        let rank = |session: &&Session| {
            (session.process.is_some() && session.life == Life::Running, session.heard)
        };
        self.sessions.iter().filter(|session| session.state().is_some()).max_by_key(rank)
    }

    pub fn state(&self) -> Option<State> {
        self.front()?.state()
    }

    pub fn session(&mut self, process: Option<Process>) -> Option<&mut Session> {
        self.sessions.iter_mut().find(|session| session.process == process)
    }
}

pub fn folder() -> PathBuf {
    state_folder::path().join("records")
}

fn parse(bytes: &[u8]) -> Option<Record> {
    // A shorter record is written first and cut to size afterwards, so the end may be stale.
    let text = str::from_utf8(bytes.split(|&byte| byte == b'\n').next()?).ok()?;
    serde_json::from_str(text).ok()
}

/// Without the lock, which a hook may hold for as long as tmux takes.
pub fn read(name: &Name) -> Option<Record> {
    let attempt = || files::read_start(&File::open(name.path()).ok()?, MOST_BYTES).ok();
    parse(&attempt()?).or_else(|| parse(&attempt()?))
}

pub fn names() -> impl Iterator<Item = Name> {
    files::names(&folder()).into_iter().map(Name)
}

pub fn read_all(wanted: impl Fn(&Name) -> bool) -> BTreeMap<Name, Record> {
    names().filter(wanted).filter_map(|name| Some((name.clone(), read(&name)?))).collect()
}

/// A record that nobody else can change until this is dropped.
pub struct Locked {
    pub name: Name,
    pub record: Record,
    /// The file was new or damaged.
    pub blank: bool,
    /// The file does not hold `record`, and cannot be made to.
    pub unsaved: bool,
    file: Option<File>,
    stored: Vec<u8>,
}

impl Locked {
    pub fn open(name: &Name, deadline: Instant) -> io::Result<Locked> {
        loop {
            let file = files::open_private(&name.path())?;
            files::lock(&file, deadline)?;
            // Whoever had the lock may have removed the file.
            if file.metadata()?.nlink() > 0 {
                let stored = files::read_start(&file, MOST_BYTES)?;
                let record = parse(&stored);
                let blank = record.is_none();
                return Ok(Locked {
                    name: name.clone(),
                    record: record.unwrap_or_default(),
                    blank,
                    unsaved: false,
                    file: Some(file),
                    stored,
                });
            }
        }
    }

    /// For when the folder cannot be written: the pane can still show the event.
    pub fn in_memory(name: &Name) -> Locked {
        Locked {
            name: name.clone(),
            record: Record::default(),
            blank: true,
            unsaved: true,
            file: None,
            stored: Vec::new(),
        }
    }

    pub fn save(&mut self) -> Result<()> {
        let mut bytes = serde_json::to_vec(&self.record)?;
        bytes.push(b'\n');
        if let Some(file) = self.file.as_ref().filter(|_| bytes != self.stored) {
            let cut = || {
                if bytes.len() < self.stored.len() {
                    file.set_len(bytes.len() as u64)
                } else {
                    Ok(())
                }
            };
            let written = file.write_all_at(&bytes, 0).and_then(|()| cut());
            self.unsaved = written.is_err();
            if self.unsaved {
                // No record is better than a stale one. The watcher has the right one in memory.
                let _ = file.set_len(0);
                self.stored.clear();
            }
            written.with_context(|| format!("cannot write {}", self.name.path().display()))?;
            self.stored = bytes;
        }
        Ok(())
    }

    pub fn remove(self) {
        let _ = fs::remove_file(self.name.path());
    }
}

/// Changes one session, if it is still there. The caller tells the watcher.
pub fn change<T>(key: &Key, edit: impl FnOnce(&mut Session) -> T) -> Result<Option<T>> {
    if !key.record.exists() {
        return Ok(None);
    }
    let mut locked = Locked::open(&key.record, child::within(Duration::from_secs(2)))?;
    let result = locked.record.session(key.process).map(edit);
    locked.save()?;
    Ok(result)
}

fn server_path(id: &str) -> PathBuf {
    state_folder::path().join("servers").join(id)
}

/// Notes a server, so that others find it whatever its socket is called.
pub fn register(server: &Server) -> Result<()> {
    if self::server(&server.id).is_some_and(|known| known.pid.is_some() || server.pid.is_none()) {
        return Ok(());
    }
    files::save(&server_path(&server.id), server)
}

pub fn unregister(id: &str) {
    let _ = fs::remove_file(server_path(id));
}

pub fn server(id: &str) -> Option<Server> {
    files::load(&server_path(id))
}

pub fn servers() -> impl Iterator<Item = Server> {
    files::names(&server_path("")).into_iter().filter_map(|id| server(&id))
}

/// The folders of status files that are in use beside the usual one. The watcher's own
/// environment names none.
pub fn registries() -> BTreeSet<PathBuf> {
    files::current("registries")
}

pub fn note_registry(folder: PathBuf) -> Result<()> {
    files::update("registries", |known: &mut BTreeSet<PathBuf>| _ = known.insert(folder))
}
