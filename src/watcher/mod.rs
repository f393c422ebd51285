//! The watcher, one for each user: whatever needs time or the whole picture.
//!
//! One thread decides, and everything that can block for long has a thread of its own.

mod compose;
mod crowd;
mod drawing;
mod follower;
mod pings;
mod records;
mod servers;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::away;
use crate::board::Board;
use crate::core::{Process, Time};
use crate::modes::Modes;
use crate::store::{self, Name};
use crate::sys::process::Probe;
use crate::sys::{self, log};
use crate::wake::{self, Binary};
use sources::{Sources, Wake};

/// How often what has no event is looked at, such as Ctrl-Z.
const TICK: Duration = Duration::from_millis(800);
/// How often everything is compared with its source, in case an event was lost.
const SWEEP: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(1);
/// How long a channel that hangs or keeps failing can hold a leaving watcher.
const LAST_PINGS: Duration = Duration::from_secs(20);

struct Watcher {
    board: Board,
    sources: Sources,
    followed: BTreeMap<String, servers::Followed>,
    /// When each record is next to be looked at.
    due: BTreeMap<Name, Time>,
    modes: Modes,
    pings: pings::Pings,
    phone: away::Errands,
    registries: BTreeSet<PathBuf>,
    /// The first processes of panes whose state was fed by hand, by pid.
    shells: BTreeMap<u32, Option<Process>>,
    probes: BTreeMap<Process, Probe>,
    dressing: Vec<JoinHandle<()>>,
    ticks: usize,
    next_tick: Time,
    next_sweep: Time,
    /// The board has changed since it was drawn.
    changed: bool,
    successor: Option<PathBuf>,
}

/// Stdin is the watcher's lock, already taken by whoever started it.
pub fn run() -> Result<()> {
    detach();
    let lock = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    anyhow::ensure!(lock.metadata()?.is_file(), "the watcher starts by itself when it is needed");
    std::panic::set_hook(Box::new(|panic| log::write(panic)));
    let own = Binary::own();
    let sources = Sources::open()?;
    let mut watcher = Watcher {
        board: Board::default(),
        pings: pings::Pings::new(sources.sender()),
        sources,
        followed: BTreeMap::new(),
        due: BTreeMap::new(),
        modes: Modes::default(),
        phone: away::Errands::default(),
        registries: BTreeSet::new(),
        shells: BTreeMap::new(),
        probes: BTreeMap::new(),
        dressing: Vec::new(),
        ticks: 0,
        next_tick: Time(0),
        next_sweep: Time(0),
        changed: false,
        successor: None,
    };
    let mut needed = Instant::now();
    // Without its lock file, another watcher can start and nobody can reach this one.
    while lock.metadata()?.nlink() > 0 {
        watcher.step(&own);
        if watcher.is_needed() && watcher.successor.is_none() {
            needed = Instant::now();
        }
        let linger = if watcher.successor.is_some() { Duration::ZERO } else { LINGER };
        if needed.elapsed() > if watcher.pings.is_sending() { LAST_PINGS } else { linger } {
            break;
        }
    }
    let (successor, orphaned) = (watcher.successor.take(), lock.metadata()?.nlink() == 0);
    watcher.leave_servers();
    drop(watcher);
    lock.unlock()?;
    // A hook that came while we were leaving found the lock taken, and counts on us.
    if !orphaned
        && (successor.is_some() || store::names().next().is_some() || Modes::load().is_away())
    {
        wake::start(&successor.unwrap_or(own.path))?;
    }
    Ok(())
}

/// Lets go of the terminal and the descriptors of whichever agent's hook started us.
fn detach() {
    let _ = rustix::process::setsid();
    sys::process::yield_to_others();
    let inherited =
        sys::files::names("/dev/fd".as_ref()).into_iter().filter_map(|name| name.parse().ok());
    for descriptor in inherited.filter(|descriptor| *descriptor > 2) {
        // SAFETY: nothing in this process has opened a file yet, so nothing owns these.
        unsafe { libc::close(descriptor) };
    }
    // Each agent takes two descriptors.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: Some(limit.maximum.unwrap_or(10_240).min(10_240)), ..limit },
    );
}

impl Watcher {
    fn is_needed(&self) -> bool {
        self.modes.is_away()
            || !self.board.records.is_empty()
            || !self.due.is_empty()
            || self.phone.is_busy()
            || !self.board.rows().is_empty()
    }

    fn step(&mut self, own: &Binary) {
        let soonest =
            [self.next_tick, self.next_sweep].into_iter().chain(self.due.values().copied());
        let soonest = soonest
            .chain(self.next_poll())
            .chain(self.pings.next_flush())
            .min()
            .unwrap_or_default();
        for wake in self.sources.wait(soonest.since(sys::now()).min(TICK)) {
            self.handle(wake, own);
        }
        let now = sys::now();
        if now >= self.next_sweep {
            (self.next_sweep, self.next_tick) = (now + SWEEP, now);
            self.sweep();
        }
        if now >= self.next_tick {
            self.next_tick = now + TICK;
            self.tick(now);
        }
        self.poll_servers();
        self.visit_due_records();
        if std::mem::take(&mut self.changed) {
            self.draw();
            self.follow_processes();
            self.watch_folders();
        }
        self.pings.flush(&self.board, self.modes);
    }

    fn handle(&mut self, wake: Wake, own: &Binary) {
        match wake {
            Wake::Poke(poke) => {
                if poke.from.is_newer_than(own) {
                    self.successor = Some(poke.from.path);
                }
                match poke.record {
                    Some(name) => self.visit_soon(&name),
                    None => self.next_sweep = Time(0),
                }
            }
            Wake::File(path) => self.file_changed(&path),
            Wake::Lost => self.next_sweep = Time(0),
            Wake::Exit(process) => self.process_ended(process),
            Wake::Snapshot(server, snapshot) => self.take_snapshot(&server, *snapshot),
            Wake::ServerGone(server) => self.drop_server(&server),
            Wake::Summary(ping) => self.pings.summarised(*ping),
        }
    }

    fn sweep(&mut self) {
        self.modes = Modes::load();
        self.pings.configure();
        store::servers().for_each(|server| self.follow_server(server));
        self.followed.values_mut().for_each(servers::Followed::poll_now);
        let names: Vec<_> = store::names().chain(self.board.records.keys().cloned()).collect();
        for name in names {
            if let Some(record) =
                store::read(&name).filter(|_| !self.board.records.contains_key(&name))
            {
                self.board.records.insert(name.clone(), record);
            }
            self.visit_soon(&name);
        }
        self.registries.clear();
        self.watch_folders();
        self.phone.start(self.modes, self.pings.pairings());
        self.changed = true;
    }

    fn tick(&mut self, now: Time) {
        self.check_processes(now);
        self.check_clients();
        self.pings.configure();
        self.phone.start(self.modes, self.pings.pairings());
        self.watch_folders();
        self.changed |= self.modes.muted_until.take_if(|until| *until <= now).is_some();
    }
}
