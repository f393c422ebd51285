//! A queue and a thread for each channel, so that a slow one delays neither the bar nor the others.
//!
//! A ping that waits is also in a file, from which the next watcher sends it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Condvar, Mutex};

use super::channel::{Reach, Route, http};
use super::door;
use super::news::{News, Subject};
use super::settings::Settings;
use crate::core::{Time, text};
use crate::sessions::Modes;
use crate::sys::{self, files, log, notes, state_folder};

const MOST_WAITING: usize = 256;
/// For how long a ping is tried again.
const RETRIED: Duration = Duration::from_secs(60);
const RETRIED_WHILE_AWAY: Duration = Duration::from_secs(3600);

/// The last failure of each channel that has not worked since, for `doctor`.
pub type Failures = BTreeMap<String, (Time, String)>;

pub fn failures() -> Failures {
    notes::current("failures")
}

pub fn note_result<T>(channel: &str, result: &Result<T>) {
    let failure = result.as_ref().err().map(|why| (sys::now(), text::line(&format!("{why:#}"))));
    log::failure(notes::update("failures", |failures: &mut Failures| match failure {
        Some(failure) => failures.insert(channel.into(), failure),
        None => failures.remove(channel),
    }));
}

pub fn folder(name: &str) -> PathBuf {
    state_folder::path().join("outbox").join(name)
}

/// A ping and its file, which goes when this is dropped, unless the process ends first.
struct QueuedPing {
    news: News,
    queued: Time,
    file: PathBuf,
}

impl Drop for QueuedPing {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.file);
    }
}

enum Job {
    Send(Box<QueuedPing>),
    Withdraw(String, Time),
    Status(Option<String>),
}

impl Job {
    /// Whether it is no longer worth doing, now that `newer` waits.
    fn is_overtaken_by(&self, newer: &Job) -> bool {
        match (self, newer) {
            (Job::Send(old), Job::Send(new)) => {
                old.news.tag == new.news.tag && matches!(old.news.subject, Subject::Waiting { .. })
            }
            (Job::Send(old), Job::Withdraw(tag, _)) => old.news.tag == *tag,
            (Job::Withdraw(old, _), Job::Withdraw(tag, _)) => old == tag,
            (Job::Status(_), Job::Status(_)) => true,
            _ => false,
        }
    }
}

#[derive(Default)]
struct Waiting {
    jobs: VecDeque<Job>,
    /// The thread has a job in hand.
    busy: bool,
    /// No further job is begun.
    paused: bool,
}

#[derive(Default)]
struct Queue {
    waiting: Mutex<Waiting>,
    changed: Condvar,
}

/// It starts paused, so that the pings that an earlier watcher left can first be withdrawn.
#[derive(Default)]
pub struct Outbox {
    queues: HashMap<&'static str, Arc<Queue>>,
    paused: bool,
}

impl Outbox {
    pub fn open() -> Outbox {
        let mut outbox = Outbox { queues: HashMap::new(), paused: true };
        for route in &Settings::current().routes {
            let folder = folder(route.name);
            let mut names = files::names(&folder);
            names.sort();
            for file in names.into_iter().map(|name| folder.join(name)) {
                if let Some((news, queued)) = files::load(&file) {
                    outbox.push(route.name, Job::Send(Box::new(QueuedPing { news, queued, file })));
                }
            }
        }
        outbox
    }

    pub fn set_paused(&mut self, paused: bool) {
        if std::mem::replace(&mut self.paused, paused) != paused {
            for queue in self.queues.values() {
                queue.waiting.lock().paused = paused;
                queue.changed.notify_one();
            }
        }
    }

    /// Whether a job is being done, or will be.
    pub fn is_sending(&self) -> bool {
        let mut all = self.queues.values().map(|queue| queue.waiting.lock());
        all.any(|waiting| waiting.busy || !(waiting.paused || waiting.jobs.is_empty()))
    }

    pub fn send(&mut self, news: &News, routes: &[Route], modes: Modes) {
        for route in routes.iter().filter(|route| news.is_for(route, modes)) {
            let queued = sys::now();
            let file = folder(route.name).join(format!("{}-{}", queued.0, &sys::token()[..8]));
            log::failure(files::save(&file, &(news, queued)));
            let ping = QueuedPing { news: news.clone(), queued, file };
            self.push(route.name, Job::Send(Box::new(ping)));
        }
    }

    pub fn withdraw(&mut self, tag: &str, routes: &[Route]) {
        for route in routes {
            self.push(route.name, Job::Withdraw(tag.into(), sys::now()));
        }
    }

    pub fn show_status(&mut self, channel: &'static str, status: Option<String>) {
        self.push(channel, Job::Status(status));
    }

    fn push(&mut self, channel: &'static str, job: Job) {
        let queue = self.queues.entry(channel).or_insert_with(|| {
            let queue = Arc::new(Queue::default());
            queue.waiting.lock().paused = self.paused;
            let own = queue.clone();
            sys::spawn(move || work(channel, &own));
            queue
        });
        let jobs = &mut queue.waiting.lock().jobs;
        jobs.retain(|old| !old.is_overtaken_by(&job));
        if jobs.len() >= MOST_WAITING {
            // A ping is given up last.
            jobs.remove(jobs.iter().position(|old| !matches!(old, Job::Send(_))).unwrap_or(0));
        }
        jobs.push_back(job);
        queue.changed.notify_one();
    }
}

fn work(channel: &str, queue: &Queue) {
    let mut tries = 0;
    loop {
        let mut waiting = queue.waiting.lock();
        queue.changed.wait_while(&mut waiting, |waiting| waiting.paused || waiting.jobs.is_empty());
        let Some(job) = waiting.jobs.pop_front() else { continue };
        waiting.busy = true;
        drop(waiting);

        let modes = Modes::load();
        let result =
            Settings::current().route(channel).map_or(Ok(()), |route| attempt(route, &job, modes));
        let pause = result.err().and_then(|error| http::retry_pause(&error, tries));
        tries = if pause.is_some() { tries + 1 } else { 0 };

        let expires = match &job {
            Job::Send(ping) if ping.news.is_away(modes) => ping.queued + RETRIED_WHILE_AWAY,
            Job::Send(ping) => ping.queued + RETRIED,
            Job::Withdraw(_, queued) => *queued + RETRIED,
            Job::Status(_) => Time(0),
        };
        let mut waiting = queue.waiting.lock();
        if pause.is_some_and(|pause| sys::now() + pause < expires)
            && !waiting.jobs.iter().any(|newer| job.is_overtaken_by(newer))
        {
            waiting.jobs.push_front(job);
        } else {
            drop(job);
        }
        waiting.busy = false;
        drop(waiting);
        std::thread::sleep(pause.unwrap_or_default());
    }
}

fn attempt(route: &Route, job: &Job, modes: Modes) -> Result<()> {
    match job {
        Job::Withdraw(tag, _) => route.channel.withdraw(tag),
        Job::Status(status) => {
            door::show_status(route, status.as_deref().filter(|_| modes.is_away()))
        }
        Job::Send(ping) => {
            if modes.is_muted(sys::now()) || !ping.news.is_for(route, modes) {
                return Ok(());
            }
            // Only a service can be out of reach. Here, a ping that was begun counts as shown.
            if route.reach == Reach::ThisMachine {
                let _ = std::fs::remove_file(&ping.file);
            }
            let result = door::send(route, &ping.news, modes);
            note_result(route.name, &result);
            result
        }
    }
}
