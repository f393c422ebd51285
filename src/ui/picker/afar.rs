//! Reads and types into other machines' panes on threads, so that a slow link never holds up the list.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use anyhow::Result;

use crate::hosts::Host;
use crate::hosts::protocol::{Action, Id, Response};
use crate::sessions::far::Far;
use crate::sessions::store::Key;
use crate::sys;
use crate::tmux::{Capture, Keystroke};

/// In bytes, well within what one tmux command takes.
pub const MOST_TYPED: usize = 4000;

pub enum Outcome {
    Screen(Key, Option<Capture>),
    Failed(anyhow::Error),
}

type Report = Arc<dyn Fn(Outcome) + Send + Sync>;
type Job = (Host, Id, Action);

pub struct Afar {
    report: Report,
    /// The queue of the session that was last acted on, and every thread that may still be at work.
    queue: Option<(Id, Sender<Job>)>,
    threads: Vec<JoinHandle<()>>,
    /// The sessions whose screens are on their way.
    asked: Vec<Key>,
    screen: Option<(Key, Capture)>,
}

impl Afar {
    pub fn new(report: impl Fn(Outcome) + Send + Sync + 'static) -> Afar {
        Afar {
            report: Arc::new(report),
            queue: None,
            threads: Vec::new(),
            asked: Vec::new(),
            screen: None,
        }
    }

    /// The latest that has come.
    pub fn screen(&self, key: &Key) -> Option<&Capture> {
        self.screen.as_ref().filter(|(of, _)| of == key).map(|(_, screen)| screen)
    }

    pub fn ask_for_screen(&mut self, key: Key, far: Far) {
        if self.asked.contains(&key) {
            return;
        }
        self.asked.push(key.clone());
        let (host, id, report) = (far.host.clone(), far.id.clone(), self.report.clone());
        sys::spawn(move || match host.ask(&id, Action::Capture) {
            Ok(Response::Screen(screen)) => report(Outcome::Screen(key, Some(screen))),
            _ => report(Outcome::Screen(key, None)),
        });
    }

    pub fn note_screen(&mut self, key: Key, screen: Option<Capture>, is_chosen: bool) {
        self.asked.retain(|asked| *asked != key);
        if is_chosen {
            self.screen = screen.map(|screen| (key, screen));
        }
    }

    /// In order. After a failure, what was already waiting is dropped: it was meant to follow that.
    pub fn act(&mut self, far: Far, action: Action) {
        let (_, queue) = match self.queue.take().filter(|(id, _)| id == far.id) {
            Some(same) => self.queue.insert(same),
            None => {
                let ((queue, jobs), report) = (mpsc::channel(), self.report.clone());
                self.threads.push(sys::spawn(move || {
                    while let Ok(first) = jobs.recv() {
                        let all = join_texts([first].into_iter().chain(jobs.try_iter()));
                        if let Err(why) = run(all) {
                            jobs.try_iter().count();
                            report(Outcome::Failed(why));
                        }
                    }
                }));
                self.queue.insert((far.id.clone(), queue))
            }
        };
        let _ = queue.send((far.host.clone(), far.id.clone(), action));
    }
}

impl Drop for Afar {
    fn drop(&mut self) {
        self.queue = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

fn run(jobs: Vec<Job>) -> Result<()> {
    jobs.into_iter().try_for_each(|(host, id, action)| host.ask(&id, action).map(drop))
}

/// What was typed during one round trip goes in the next.
fn join_texts(jobs: impl Iterator<Item = Job>) -> Vec<Job> {
    let mut joined: Vec<Job> = Vec::new();
    for job in jobs {
        match (joined.last_mut(), &job.2) {
            (
                Some((.., Action::Key { key: Keystroke::Text(typed), .. })),
                Action::Key { key: Keystroke::Text(more), .. },
            ) if typed.len() < MOST_TYPED => *typed += more,
            _ => joined.push(job),
        }
    }
    joined
}
