//! The watcher, one for each user: whatever needs time or the whole picture.
//!
//! One thread decides, and everything that can block for long has a thread of its own.

mod drawing;
mod follower;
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
use crate::ping::{Dispatcher, trial};
use crate::store::{self, Name};
use crate::sys::process::Probe;
use crate::sys::{self, log, state_folder};
use crate::wake::{self, Binary, Request};
use sources::{Sources, Wake};

/// How often what has no event is looked at, such as Ctrl-Z.
const TICK: Duration = Duration::from_millis(800);
/// How often everything is compared with its source, in case an event was lost.
const SWEEP: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(1);
/// How long a channel that hangs can keep a watcher from giving way to its successor.
const LAST_PINGS: Duration = Duration::from_secs(20);

struct Watcher {
    board: Board,
    sources: Sources,
    followed: BTreeMap<String, servers::Followed>,
    /// When each record is next to be looked at.
    due: BTreeMap<Name, Time>,
    modes: Modes,
    pings: Dispatcher,
    phone: away::AwayThreads,
    registries: BTreeSet<PathBuf>,
    /// The first processes of panes whose state was fed by hand, by pid.
    shells: BTreeMap<u32, Option<Process>>,
    probes: BTreeMap<Process, Probe>,
    dressing: Vec<JoinHandle<()>>,
    test_pings: Vec<JoinHandle<()>>,
    ticks: usize,
    next_tick: Time,
    next_sweep: Time,
    /// The board has changed since it was drawn.
    changed: bool,
    folder_has_moved: bool,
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
    std::thread::spawn(state_folder::remove_unused);
    wake::retire_version_0_1();
    let mut watcher = Watcher {
        board: Board::default(),
        pings: Dispatcher::start(),
        sources,
        followed: BTreeMap::new(),
        due: BTreeMap::new(),
        modes: Modes::default(),
        phone: away::AwayThreads::new(),
        registries: BTreeSet::new(),
        shells: BTreeMap::new(),
        probes: BTreeMap::new(),
        dressing: Vec::new(),
        test_pings: Vec::new(),
        ticks: 0,
        next_tick: Time(0),
        next_sweep: Time(0),
        changed: false,
        folder_has_moved: false,
        successor: None,
    };
    let mut needed = Instant::now();
    // Without its lock file, another watcher can start and nobody can reach this one.
    let is_orphaned = |watcher: &Watcher| {
        watcher.folder_has_moved || lock.metadata().is_ok_and(|lock| lock.nlink() == 0)
    };
    while !is_orphaned(&watcher) {
        watcher.step(&own);
        let gives_way = watcher.successor.is_some();
        watcher.pings.outbox.set_paused(gives_way);
        if watcher.is_needed() && !gives_way {
            needed = Instant::now();
        }
        let wait = match gives_way {
            true if watcher.pings.outbox.is_sending() => LAST_PINGS,
            true => Duration::ZERO,
            false => LINGER,
        };
        if needed.elapsed() > wait {
            break;
        }
    }
    let (successor, orphaned) = (watcher.successor.take(), is_orphaned(&watcher));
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
            || self.pings.has_work()
            || self.test_pings.iter().any(|thread| !thread.is_finished())
            || !self.board.rows().is_empty()
    }

    fn step(&mut self, own: &Binary) {
        let soonest =
            [self.next_tick, self.next_sweep].into_iter().chain(self.due.values().copied());
        let soonest = soonest
            .chain(self.next_poll())
            .chain(self.pings.next_flush(sys::now()))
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
                self.serve(serde_json::from_str(poke.request.get()).unwrap_or(Request::Sweep));
            }
            Wake::File(path) => self.file_changed(&path),
            Wake::Lost => self.next_sweep = Time(0),
            Wake::Exit(process) => self.process_ended(process),
            Wake::Snapshot(server, snapshot) => self.take_snapshot(&server, *snapshot),
            Wake::ServerGone(server) => self.drop_server(&server),
        }
    }

    fn serve(&mut self, request: Request) {
        match request {
            Request::Sweep => self.next_sweep = Time(0),
            Request::Visit(name) => self.visit_soon(&name),
            Request::Unsaved(heard) => self.take_unsaved(*heard),
            Request::Account(key, account) => self.pings.note_account(&key, account),
            Request::TestPing(id, screens) => {
                self.test_pings.retain(|thread| !thread.is_finished());
                self.test_pings.push(std::thread::spawn(|| trial::run(id, screens)));
            }
        }
    }

    fn sweep(&mut self) {
        self.modes = Modes::load();
        self.pings.configure();
        store::servers().for_each(|server| self.follow_server(server));
        // A full disk may have kept one from being noted.
        self.board.servers.values().for_each(|view| _ = store::register(&view.server));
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
        self.board.noted_registries = store::registries();
        self.watch_folders();
        self.phone.start(self.modes, self.pings.routes());
        self.changed = true;
    }

    fn tick(&mut self, now: Time) {
        self.check_processes(now);
        self.check_clients();
        self.folder_has_moved = state_folder::has_moved();
        self.pings.forget_ended(&self.board);
        self.pings.configure();
        self.phone.start(self.modes, self.pings.routes());
        self.watch_folders();
        self.changed |= self.modes.muted_until.take_if(|until| *until <= now).is_some();
    }
}
