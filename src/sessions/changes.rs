//! For commands that wait: wakes at each change of a record, a mode or the watcher's picture.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::sys::{files, log, state_folder};

/// How often to look when the system has no file watches left.
const POLL: Duration = Duration::from_millis(250);

/// Sees writes, and not the reads that they cause.
pub fn file_watcher(handler: impl notify::EventHandler) -> Result<RecommendedWatcher> {
    use EventKindMask as Mask;
    let writes = Mask::CREATE | Mask::REMOVE | Mask::MODIFY_DATA | Mask::MODIFY_NAME;
    let config = notify::Config::default().with_event_kinds(writes);
    RecommendedWatcher::new(handler, config).context("cannot watch files")
}

pub struct Changes(Option<(RecommendedWatcher, Receiver<()>)>);

impl Changes {
    /// A watcher that was killed says nothing, so every wait ends after this.
    pub const LONGEST: Duration = Duration::from_secs(10);

    pub fn subscribe() -> Changes {
        Changes::watching(RecursiveMode::Recursive)
    }

    /// Not of the records, which every hook writes to: the watcher announces what is new in them.
    pub fn of_notes() -> Changes {
        Changes::watching(RecursiveMode::NonRecursive)
    }

    fn watching(depth: RecursiveMode) -> Changes {
        let watch = || {
            let (sender, events) = mpsc::sync_channel(1);
            let mut watcher = file_watcher(move |event: notify::Result<notify::Event>| {
                if !event.is_ok_and(|event| event.paths == [log::path()]) {
                    let _ = sender.try_send(());
                }
            })?;
            files::make_private_dir(&super::store::folder())?;
            watcher.watch(state_folder::path(), depth)?;
            anyhow::Ok((watcher, events))
        };
        Changes(watch().ok())
    }

    /// Returns whether something may have changed.
    pub fn wait(&self, at_most: Duration) -> bool {
        let Some((_, events)) = &self.0 else {
            std::thread::sleep(at_most.min(POLL));
            return true;
        };
        events.recv_timeout(at_most.min(Changes::LONGEST)).is_ok()
    }

    /// For changes that are in no file, such as a pane that was moved. It needs no disk space.
    pub fn announce() {
        let file = files::open_private(&state_folder::path().join("changed"));
        let _ = file.and_then(|file| file.set_len(1));
    }
}
