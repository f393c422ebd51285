//! The configuration and the pairings as they are now, for every thread of the watcher.

use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, PoisonError};

use super::channel::{self, Route};
use crate::config::{self, Config, Pairings};
use crate::sys::log;

/// Changes whenever a file does.
type Stamp = Option<(u64, u64, i64, i64)>;

pub struct Settings {
    pub pings: config::Pings,
    pairings: Pairings,
    stamps: [Stamp; 2],
}

impl Settings {
    /// Reads the files again if they have changed. A mistake leaves the last good settings in force.
    pub fn current() -> Arc<Settings> {
        static LAST: Mutex<Option<Arc<Settings>>> = Mutex::new(None);
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        let stamps = [Config::path(), Pairings::path()].map(|path| {
            let file = path.metadata().ok()?;
            Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
        });
        if let Some(same) = last.as_ref().filter(|last| last.stamps == stamps) {
            return same.clone();
        }
        let (pings, pairings) = last.as_ref().map_or_else(
            || (config::Pings::reticent(), Pairings::default()),
            |last| (last.pings.clone(), last.pairings.clone()),
        );
        let pings = log::failure(Config::load()).map_or(pings, |config| config.pings);
        let pairings = log::failure(Pairings::load()).unwrap_or(pairings);
        last.insert(Arc::new(Settings { pings, pairings, stamps })).clone()
    }

    pub fn routes(&self) -> Vec<Route> {
        channel::routes(&self.pings, &self.pairings)
    }

    pub fn route(&self, name: &str) -> Option<Route> {
        self.routes().into_iter().find(|route| route.name == name)
    }
}
