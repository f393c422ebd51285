//! The watcher's threads for away mode. Each ends by itself.

use std::collections::HashMap;
use std::process::Child;
use std::thread::JoinHandle;

use super::{delivery, inbox, ledger};
use crate::ping::channel::Route;
use crate::sessions::Modes;
use crate::sys::{self, process};

#[derive(Default)]
pub struct AwayThreads {
    delivery: Option<JoinHandle<()>>,
    /// By channel.
    inboxes: HashMap<&'static str, Option<JoinHandle<()>>>,
    /// A machine that sleeps answers nobody.
    keeping_awake: Option<Child>,
}

fn ensure(thread: &mut Option<JoinHandle<()>>, work: impl FnOnce() + Send + 'static) {
    if thread.as_ref().is_none_or(JoinHandle::is_finished) {
        *thread = Some(sys::spawn(work));
    }
}

impl AwayThreads {
    /// For the replies that wait, which `reply` can add while away mode is off.
    pub fn deliver(&mut self) {
        if !ledger::current().replies.is_empty() {
            ensure(&mut self.delivery, delivery::run);
        }
    }

    /// Starts those that are needed and not running.
    pub fn start(&mut self, modes: Modes, routes: &[Route]) {
        if !modes.is_away() {
            self.keeping_awake.take().map(|mut child| (child.kill(), child.wait()));
            return;
        }
        ensure(&mut self.delivery, delivery::run);
        self.keeping_awake = self.keeping_awake.take().or_else(process::keep_awake);
        for &Route { name, .. } in routes.iter().filter(|route| route.channel.inbox().is_some()) {
            ensure(self.inboxes.entry(name).or_default(), move || inbox::read(name));
        }
    }

    pub fn is_busy(&self) -> bool {
        self.delivery.as_ref().is_some_and(|delivery| !delivery.is_finished())
            || inbox::is_giving_way()
    }
}
