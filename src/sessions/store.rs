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

use crate::core::{Identity, Process, Record, Session, Written};
use crate::sys::{self, child, files, notes, state_folder};
use crate::tmux::{Place, Server};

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
        let (process, id) = (process.unwrap_or_default(), id.map_or_default(sys::digest));
        Name(format!("loose-{process}-{id}"))
    }

    /// The server's id and the pane's.
    pub fn place(&self) -> Option<(&str, &str)> {
        self.0.find('%').map(|pane| self.0.split_at(pane))
    }

    /// The pane's id, if it is in the server with this id.
    pub fn pane_in(&self, server: &str) -> Option<&str> {
        self.0.strip_prefix(server).filter(|pane| pane.starts_with('%'))
    }

    pub fn pane(&self) -> Option<Place> {
        let (id, pane) = self.place()?;
        Some(Place { server: server(id)?, pane: pane.into() })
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
    pub fn new(record: &Name, session: &Session) -> Key {
        Key { record: record.clone(), process: session.process() }
    }

    /// Identifies its pings. It is short, and fit for any service's ids.
    pub fn tag(&self) -> String {
        sys::digest(&format!("{} {}", self.record.0, self.process.map_or(0, |process| process.pid)))
    }
}

/// The one session that an answer is for. After `/clear`, the same process has another address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub key: Key,
    pub session_id: Option<String>,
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

pub fn identities() -> Vec<Identity> {
    let sessions = read_all(|_| true).into_values().flat_map(|record| record.sessions);
    sessions.map(|session| session.identity().clone()).collect()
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
                let (blank, record) = (record.is_none(), record.unwrap_or_default());
                let (name, file) = (name.clone(), Some(file));
                return Ok(Locked { name, record, blank, unsaved: false, file, stored });
            }
        }
    }

    /// For when the folder cannot be written: the pane can still show the event.
    pub fn in_memory(name: &Name) -> Locked {
        let (name, record) = (name.clone(), Record::default());
        Locked { name, record, blank: true, unsaved: true, file: None, stored: Vec::new() }
    }

    /// Whether its pane may show another word than it should.
    pub fn needs_write(&self) -> bool {
        let Record { written, closed, .. } = self.record;
        self.name.place().is_some() && !closed && written != Written::Word(self.record.state())
    }

    pub fn save(&mut self) -> Result<()> {
        let mut bytes = serde_json::to_vec(&self.record)?;
        bytes.push(b'\n');
        if let Some(file) = self.file.as_ref().filter(|_| bytes != self.stored) {
            let shrinks = bytes.len() < self.stored.len();
            let cut = |()| if shrinks { file.set_len(bytes.len() as u64) } else { Ok(()) };
            let written = file.write_all_at(&bytes, 0).and_then(cut);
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

/// The agents' folders of status files, here and in the environments that [`note_registries`] has seen.
pub fn registries() -> BTreeSet<PathBuf> {
    own_registries().chain(notes::current::<BTreeSet<PathBuf>>("registries")).collect()
}

fn own_registries() -> impl Iterator<Item = PathBuf> {
    crate::agent::ALL.iter().filter_map(|agent| agent.registry())
}

/// For the watcher, which keeps none of the variables that move such a folder, and for `list`,
/// which has no time to search.
pub fn note_registries() {
    let others = crate::agent::ALL.iter().flat_map(|agent| agent.other_registries());
    add_registries(own_registries().chain(others).collect());
}

pub fn add_registries(folders: Vec<PathBuf>) {
    sys::log::failure(notes::update("registries", |known: &mut BTreeSet<_>| known.extend(folders)));
}
