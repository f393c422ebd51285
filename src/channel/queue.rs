//! A thread for each channel, so that a slow one delays neither the bar nor the others.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::http::Retry;
use super::{Channel, Ping, Policy, Route};
use crate::core::{Time, text};
use crate::sys::{self, files, log};

const MOST_WAITING: usize = 256;
/// While away, a ping outlasts a network that is down for this long.
const AWAY_PATIENCE: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(60);

/// The last failure of each channel that has not worked since, for `doctor`.
pub type Failures = BTreeMap<String, (Time, String)>;

pub fn failures() -> Failures {
    files::current("failures")
}

pub fn note_result<T>(channel: &str, result: &Result<T>) {
    log::failure(files::update("failures", |failures: &mut Failures| match result {
        Ok(_) => _ = failures.remove(channel),
        Err(error) => {
            _ = failures.insert(channel.into(), (sys::now(), text::line(&format!("{error:#}"))))
        }
    }));
}

struct Job {
    tag: String,
    /// `None` withdraws.
    ping: Option<Ping>,
    expires: Instant,
    /// Counts the jobs that are not finished.
    _pending: Arc<()>,
}

pub struct Queue {
    pub name: &'static str,
    policy: Policy,
    jobs: mpsc::Sender<Job>,
}

impl Queue {
    pub fn start(route: Route) -> Queue {
        let (jobs, incoming) = mpsc::channel();
        std::thread::spawn(move || work(route.name, route.channel, &incoming));
        Queue { name: route.name, policy: route.policy, jobs }
    }

    /// `pending` has more than one owner for as long as any job is unfinished.
    pub fn send(&self, ping: &Ping, pending: &Arc<()>) {
        if self.policy.admits(ping) {
            let patience = if ping.away { AWAY_PATIENCE } else { PATIENCE };
            self.push(&ping.tag, Some(self.policy.dress(ping)), patience, pending);
        }
    }

    pub fn withdraw(&self, tag: &str, pending: &Arc<()>) {
        self.push(tag, None, PATIENCE, pending);
    }

    fn push(&self, tag: &str, ping: Option<Ping>, patience: Duration, pending: &Arc<()>) {
        let _ = self.jobs.send(Job {
            tag: tag.into(),
            ping,
            expires: Instant::now() + patience,
            _pending: pending.clone(),
        });
    }
}

fn work(name: &str, mut channel: Box<dyn Channel>, incoming: &Receiver<Job>) {
    let (mut waiting, mut tries) = (VecDeque::<Job>::new(), 0);
    loop {
        if waiting.is_empty() {
            let Ok(job) = incoming.recv() else { return };
            waiting.push_back(job);
        }
        for job in incoming.try_iter() {
            // After a failure, a ping that has been overtaken is no longer worth sending.
            waiting.retain(|old| tries == 0 || old.tag != job.tag);
            waiting.drain(..waiting.len().saturating_sub(MOST_WAITING));
            waiting.push_back(job);
        }
        let Some(job) = waiting.pop_front() else { continue };
        let result = match &job.ping {
            Some(ping) => channel.send(ping),
            None => channel.withdraw(&job.tag),
        };
        if job.ping.is_some() {
            note_result(name, &result);
        }
        let pause = result.as_ref().err().and_then(|error| Retry::pause(error, tries));
        tries = if pause.is_some() { tries + 1 } else { 0 };
        if let Some(pause) = pause.filter(|pause| Instant::now() + *pause < job.expires) {
            std::thread::sleep(pause);
            waiting.push_front(job);
        }
    }
}
