//! One round of the watcher: waits for what is next, and has it dealt with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

use super::accounts::NewProcesses;
use super::agenda::Agenda;
use super::followers::Followers;
use super::hosts::Hosts;
use super::panes::{self, Reach};
use super::processes::{self, Processes};
use super::records::Records;
use super::servers::Servers;
use super::sources::{Sources, Wake};
use super::{calls, drawing};
use crate::away::AwayThreads;
use crate::core::{Session, Time};
use crate::ping::settings::Settings;
use crate::ping::{Dispatcher, trial};
use crate::sessions::watcher_link::{Binary, Request};
use crate::sessions::{Board, Modes, store};
use crate::sys::{self, files, state_folder};

/// How often what has no event is looked at, such as Ctrl-Z.
const TICK: Duration = Duration::from_millis(800);
/// For an answer or an interruption that shows only on the screen.
const FAST_LOOK: Duration = Duration::from_millis(250);
/// With no session or nothing going on, a tick only has to notice an agent that starts.
const SLOW_TICK: Duration = Duration::from_secs(2);
/// A wait that took this long means that the machine has slept.
const SLEEP: Duration = Duration::from_secs(5);
/// How often every process and every silent pane is searched for agents.
const SEARCH: Duration = Duration::from_secs(300);
/// How long after an event everything is compared with its source, in case another was lost.
/// Such a sweep also goes with each search.
const SWEEP: Duration = Duration::from_secs(30);
/// After this long with no event, no output and nothing that has to be polled, ticks are slow.
const QUIET_AFTER: Duration = Duration::from_secs(3);

pub struct Watcher {
    pub records: Records,
    sources: Sources,
    processes: Processes,
    new_processes: NewProcesses,
    away: AwayThreads,
    hosts: Hosts,
    followers: Followers,
    /// The registries that `sources` reports changes in.
    watched: BTreeSet<PathBuf>,
    /// The other registries: those that do not exist yet, or for which no file watch was left.
    unwatched: BTreeSet<PathBuf>,
    test_pings: Vec<JoinHandle<()>>,
    next_tick: Time,
    next_look: Option<Time>,
    next_sweep: Time,
    last_activity: Time,
    next_search: Time,
    pub folder_has_moved: bool,
    /// A newer program, which takes over.
    pub successor: Option<PathBuf>,
}

impl Watcher {
    pub fn new(sources: Sources) -> Watcher {
        let (servers, pings) = (Servers::new(sources.sender()), Dispatcher::start());
        let mut hosts = Hosts::new(sources.sender());
        hosts.configure(&pings.settings.config.hosts);
        calls::listen(hosts.links.clone(), sources.sender());
        Watcher {
            hosts,
            followers: Followers::new(),
            records: Records {
                board: Board::default(),
                agenda: Agenda::default(),
                servers,
                pings,
                unwritten: Vec::new(),
            },
            sources,
            processes: Processes::default(),
            new_processes: NewProcesses::default(),
            away: AwayThreads::default(),
            watched: BTreeSet::new(),
            unwatched: BTreeSet::new(),
            test_pings: Vec::new(),
            next_tick: Time(0),
            next_look: None,
            next_sweep: Time(0),
            next_search: Time(0),
            last_activity: sys::now(),
            folder_has_moved: false,
            successor: None,
        }
    }

    pub fn is_needed(&self) -> bool {
        let Records { board, agenda, pings, .. } = &self.records;
        let is_testing = self.test_pings.iter().any(|thread| !thread.is_finished());
        let is_busy = pings.modes.is_away()
            || self.away.is_busy()
            || pings.has_work()
            || is_testing
            || self.followers.is_needed()
            || !board.hosts.is_empty()
            || board.has_set_up_server();
        is_busy
            || !(board.records.is_empty() && agenda.visits.is_empty() && board.rows().is_empty())
    }

    /// There is nothing to watch but the panes, for an agent that starts.
    fn only_waits(&self) -> bool {
        let Records { board, pings, .. } = &self.records;
        board.records.is_empty() && board.has_set_up_server() && pings.modes == Modes::default()
    }

    fn note_activity(&mut self) {
        self.last_activity = sys::now();
        if !self.only_waits() {
            self.next_tick = self.next_tick.min(self.last_activity + TICK);
        }
    }

    pub fn step(&mut self, own: &Binary) {
        let Records { agenda, servers, pings, .. } = &self.records;
        let planned = [
            self.next_look,
            servers.next_poll(),
            pings.next_flush(sys::now()),
            self.followers.next_due(),
        ]
        .into_iter()
        .flatten();
        let planned = planned.chain(agenda.visits.values().copied());
        let soonest = planned.fold(self.next_tick.min(self.next_sweep), Time::min);
        let before = sys::now();
        for wake in self.sources.wait(soonest.since(before).min(SLOW_TICK)) {
            self.handle(wake, own);
            self.note_activity();
            if !self.only_waits() {
                self.next_sweep = self.next_sweep.min(self.last_activity + SWEEP);
            }
        }
        let now = sys::now();
        if now.since(before) > SLEEP {
            self.hosts.hurry();
        }
        let is_quiet = self.only_waits() || now.since(self.last_activity) > QUIET_AFTER;
        let searches = now >= self.next_search;
        if searches {
            (self.next_search, self.next_sweep) = (now + SEARCH, now);
            store::note_registries();
        }
        if now >= self.next_sweep {
            (self.next_sweep, self.next_tick) = (self.next_search, now);
            self.sweep();
        }
        if now >= self.next_tick || self.next_look.is_some_and(|look| now >= look) {
            let mut reach = Reach::Typed;
            if now >= self.next_tick {
                self.next_tick = now + if is_quiet { SLOW_TICK } else { TICK };
                self.tick(now);
                reach = if searches { Reach::All } else { Reach::Printing };
            }
            if panes::check(&mut self.records, reach) && reach != Reach::All {
                self.note_activity();
            }
            self.next_look = panes::awaits_keys(&self.records.board).then_some(now + FAST_LOOK);
        }
        let records = &mut self.records;
        self.hosts.take_news(records);
        records.servers.poll_due(&mut records.board, &mut records.agenda);
        std::mem::take(&mut records.agenda.reports)
            .into_iter()
            .for_each(|heard| records.take_unsaved(heard));
        let now = sys::now();
        let due: Vec<_> = records.agenda.visits.extract_if(.., |_, due| *due <= now).collect();
        if !due.is_empty() {
            records.pings.settings = Settings::current();
        }
        due.iter().for_each(|(name, _)| records.visit_before_drawing(name));
        self.hosts.update(records);
        let redraws = std::mem::take(&mut records.agenda.redraw);
        if redraws {
            drawing::draw(records);
        }
        self.sources.release_hooks();
        if redraws {
            drawing::announce(records);
            if !records.board.records.is_empty() {
                self.next_look = self
                    .next_look
                    .or(panes::awaits_keys(&records.board).then_some(now + FAST_LOOK));
            }
            self.processes.watch_exits(&records.board, &mut self.sources);
            self.unwatched = &records.board.registries() - &self.watched;
            self.watch_registries();
        }
        self.records.servers.start_standbys(&self.records.board);
        self.records.pings.flush(&self.records.board);
        self.followers.update(&mut self.records, redraws);
    }

    fn handle(&mut self, wake: Wake, own: &Binary) {
        let Records { board, agenda, servers, .. } = &mut self.records;
        match wake {
            Wake::Request(envelope) => {
                if envelope.from.is_newer_than(own) {
                    self.successor = Some(envelope.from.path);
                }
                self.serve(serde_json::from_str(envelope.request.get()).unwrap_or(Request::Sweep));
            }
            Wake::File(path) => {
                if self.file_changed(&path).is_none() {
                    self.unwatched.extend(self.watched.take(&path));
                }
            }
            Wake::EventsLost => self.next_sweep = Time(0),
            Wake::Exit(process) => {
                agenda.visit_where(board, |_, session| {
                    processes::of(session).any(|own| own == process)
                });
                if self.processes.shells.contains_key(&process.pid) {
                    servers.poll_all_now();
                }
            }
            Wake::Snapshot(id, snapshot) => servers.update(board, agenda, &id, *snapshot),
            Wake::ServerGone(id) => servers.forget(board, agenda, &id),
            Wake::Hosts => {}
            Wake::Follower(number, event) => self.followers.hear(number, event, &mut self.records),
        }
    }

    fn serve(&mut self, request: Request) {
        match request {
            Request::Sweep => self.next_sweep = Time(0),
            Request::Visit(name) => self.records.agenda.visit_now(&name),
            Request::Unsaved(heard) => self.records.take_unsaved(*heard),
            Request::Account(key, account) => {
                _ = self.records.pings.accounts.insert(key.tag(), account)
            }
            Request::TestPing(id, screens) => {
                self.test_pings.retain(|thread| !thread.is_finished());
                self.test_pings.push(sys::spawn(|| trial::run(id, screens)));
            }
        }
    }

    /// `None` if it is no status file. It may be the registry itself, whose watch goes with it.
    fn file_changed(&mut self, path: &Path) -> Option<()> {
        let file_name = path.file_name()?.to_str()?;
        let (pid, Records { board, agenda, .. }) = (files::pid_in(file_name)?, &mut self.records);
        agenda.visit_where(board, |_, it| {
            // One with no status yet may be about to show this process, as its worker.
            let is_open =
                it.parked().is_some() || (it.identity().launched && it.witness().is_none());
            is_open || it.identity().inner_pid.or(it.process().map(|own| own.pid)) == Some(pid)
        });
        self.records.adopt(path.parent()?, &[file_name.into()]);
        Some(())
    }

    /// Watches each registry once it exists, and until then looks for it.
    fn watch_registries(&mut self) {
        // Asking to watch one that is missing would wake another thread on every tick.
        let existing: Vec<_> = self.unwatched.iter().filter(|it| it.is_dir()).cloned().collect();
        for folder in existing {
            if self.sources.watch(&folder) {
                self.watched.extend(self.unwatched.take(&folder));
            } else {
                self.note_activity();
            }
            let Records { board, agenda, .. } = &mut self.records;
            agenda.visit_where(board, |_, it| it.identity().registry.as_ref() == Some(&folder));
            self.records.adopt(&folder, &files::names(&folder));
        }
    }

    fn sweep(&mut self) {
        let Records { board, agenda, servers, pings, .. } = &mut self.records;
        pings.modes = Modes::load();
        self.away.deliver();
        store::servers().for_each(|server| servers.add(board, server));
        // A full disk may have kept one from being noted.
        board.servers.values().for_each(|view| _ = store::register(&view.server));
        servers.poll_all_now();
        let unknown = store::read_all(|name| !board.records.contains_key(name));
        board.records.extend(unknown);
        store::names()
            .chain(board.records.keys().cloned())
            .for_each(|name| agenda.visit_now(&name));
        (board.noted_registries, agenda.redraw) = (store::registries(), true);
        self.unwatched.append(&mut self.watched);
        sys::memory::give_back();
    }

    fn tick(&mut self, now: Time) {
        let Records { board, agenda, servers, pings, .. } = &mut self.records;
        self.processes.check(board, &self.sources, agenda, now);
        self.processes.find_services(board, agenda, now);
        self.unwatched.extend(self.new_processes.note_registries(board, now));
        servers.check_clients(board);
        self.folder_has_moved = state_folder::has_moved();
        pings.forget_ended(board);
        pings.settings = Settings::current();
        self.hosts.configure(&pings.settings.config.hosts);
        self.away.start(pings.modes, &pings.settings.routes);
        agenda.redraw |= pings.modes.muted_until.take_if(|until| *until <= now).is_some();
        let has_no_event = |it: &Session| {
            it.relies_on_transcript() || !it.tasks().is_empty() || it.parked().is_some()
        };
        if board.sessions().any(|(_, it)| has_no_event(it)) {
            self.note_activity();
        }
        self.watch_registries();
    }
}
