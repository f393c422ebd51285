//! The watcher's threads for away mode. Each ends by itself.

use std::collections::BTreeMap;
use std::process::Child;
use std::thread::JoinHandle;

use super::{delivery, inbox};
use crate::ping::channel::Route;
use crate::sessions::Modes;
use crate::sys::process;

#[derive(Default)]
pub struct AwayThreads {
    delivery: Option<JoinHandle<()>>,
    /// By channel.
    inboxes: BTreeMap<&'static str, Option<JoinHandle<()>>>,
    /// A machine that sleeps answers nobody.
    keeping_awake: Option<Child>,
}

impl AwayThreads {
    /// Starts those that are needed and not running.
    pub fn start(&mut self, modes: Modes, routes: &[Route]) {
        fn ensure(thread: &mut Option<JoinHandle<()>>, work: impl FnOnce() + Send + 'static) {
            if thread.as_ref().is_none_or(JoinHandle::is_finished) {
                *thread = Some(std::thread::spawn(work));
            }
        }
        if modes.is_away() || self.delivery.is_none() {
            ensure(&mut self.delivery, delivery::run);
        }
        if !modes.is_away() {
            self.keeping_awake.take().map(|mut child| (child.kill(), child.wait()));
            return;
        }
        self.keeping_awake = self.keeping_awake.take().or_else(process::keep_awake);
        for &Route { name, .. } in routes.iter().filter(|route| route.channel.inbox().is_some()) {
            ensure(self.inboxes.entry(name).or_default(), move || inbox::read(name));
        }
    }

    pub fn is_busy(&self) -> bool {
        self.delivery.as_ref().is_some_and(|delivery| !delivery.is_finished())
    }
}
