//! The watcher, one for each user: whatever needs time or the whole picture.
//!
//! One thread decides, and everything that can block for long has a thread of its own.

mod accounts;
mod agenda;
mod calls;
mod drawing;
mod event_loop;
mod followers;
mod hosts;
mod link;
mod panes;
mod processes;
mod records;
mod servers;
mod sources;

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::away::ledger;
use crate::sessions::watcher_link::{self, Binary};
use crate::sessions::{Modes, sandbox, store};
use crate::sys::{self, log, state_folder};
use event_loop::Watcher;
use sources::Sources;

/// How long it stays with nothing to watch.
const LINGER: Duration = Duration::from_secs(1);
/// How long a channel that hangs can keep a watcher from giving way to its successor.
const LAST_PINGS: Duration = Duration::from_secs(20);

/// Stdin is the watcher's lock, already taken by whoever started it.
pub fn run() -> Result<()> {
    detach();
    sys::memory::use_one_heap();
    let lock = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    anyhow::ensure!(lock.metadata()?.is_file(), "the watcher starts by itself when it is needed");
    std::panic::set_hook(Box::new(|panic| log::write(panic)));
    let (own, sources) = (Binary::own(), Sources::open()?);
    sys::spawn(state_folder::remove_unused);
    watcher_link::retire_version_0_1();
    ledger::keep_in_memory();
    sys::spawn(sandbox::serve);
    let (mut watcher, mut needed) = (Watcher::new(sources), Instant::now());
    // Without its lock file, another watcher can start and nobody can reach this one.
    let is_orphaned = |watcher: &Watcher| {
        watcher.folder_has_moved || lock.metadata().is_ok_and(|lock| lock.nlink() == 0)
    };
    while !is_orphaned(&watcher) {
        watcher.step(&own);
        let gives_way = watcher.successor.is_some();
        watcher.records.pings.outbox.set_paused(gives_way);
        if watcher.is_needed() && !gives_way {
            needed = Instant::now();
        }
        let wait = match gives_way {
            true if watcher.records.pings.outbox.is_sending() => LAST_PINGS,
            true => Duration::ZERO,
            false => LINGER,
        };
        if needed.elapsed() > wait {
            break;
        }
    }
    let (successor, orphaned) = (watcher.successor.take(), is_orphaned(&watcher));
    watcher.records.servers.leave(&watcher.records.board);
    drop(watcher);
    lock.unlock()?;
    // A hook that came while we were leaving found the lock taken, and counts on us.
    if !orphaned
        && (successor.is_some() || store::names().next().is_some() || Modes::load().is_away())
    {
        watcher_link::start(&successor.unwrap_or(own.path))?;
    }
    Ok(())
}

/// Lets go of the terminal and the descriptors of whichever agent's hook started us.
fn detach() {
    let _ = rustix::process::setsid();
    sys::process::yield_to_others();
    sys::signals::Signals::new(1..32).block(false);
    let inherited =
        sys::files::names("/dev/fd".as_ref()).into_iter().filter_map(|name| name.parse().ok());
    for descriptor in inherited.filter(|descriptor| *descriptor > 2) {
        // SAFETY: nothing in this process has opened a file yet, so nothing owns these.
        unsafe { libc::close(descriptor) };
    }
    // Each agent takes two descriptors.
    let limit = getrlimit(Resource::Nofile);
    let current = Some(limit.maximum.unwrap_or(10_240).min(10_240));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}
