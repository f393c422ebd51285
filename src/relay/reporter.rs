//! Writes what a relay has learnt into the pane's record, on a thread of its own: tmux may be slow.

use std::ffi::OsString;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crate::core::program_status::Entry;
use crate::core::text;
use crate::sessions::placing::Placing;
use crate::sessions::{Heard, intake};
use crate::sys::{self, child, log, process};
use crate::tmux::{self, Place};

/// A program that reports without pause changes the pane only this often.
const PAUSE: Duration = Duration::from_millis(50);
/// How long the last report may delay the user's prompt.
const LAST_REPORT: Duration = Duration::from_millis(500);

pub struct Reporter {
    /// With whether the report is to outlast this process, whatever its state.
    reports: Sender<(Option<Entry>, bool)>,
    finished: Receiver<()>,
}

impl Reporter {
    pub fn start(words: &[OsString]) -> Reporter {
        let ((reports, queue), (alive, finished)) = (mpsc::channel(), mpsc::channel());
        let host = host_in(words);
        // With no thread, the command still runs.
        let _ = std::thread::Builder::new().spawn(move || {
            write_all(&queue, host);
            drop(alive);
        });
        Reporter { reports, finished }
    }

    pub fn show(&self, entry: Option<Entry>, lasts: bool) {
        let _ = self.reports.send((entry, lasts));
    }

    pub fn finish(self) {
        drop(self.reports);
        let _ = self.finished.recv_timeout(LAST_REPORT);
    }
}

fn write_all(queue: &Receiver<(Option<Entry>, bool)>, host: Option<String>) {
    let (own, mut place) = (process::find(std::process::id()), None);
    while let Ok(first) = queue.recv() {
        let ((entry, lasts), deadline) =
            (queue.try_iter().last().unwrap_or(first), child::within(tmux::TIMEOUT));
        let find = || Placing::until(deadline).pane_of(own?, Place::inherited(sys::var, true));
        let place = place.get_or_insert_with(find).clone();
        let relay = own.filter(|_| !lasts || place.is_none());
        let Heard { mut arrival, mut report, .. } = Heard::reported(place, entry.as_ref(), relay);
        report.cwd = std::env::current_dir().ok().filter(|_| host.is_none());
        arrival.identity.project = host.clone().unwrap_or_default();
        log::failure(intake::hear(arrival, report, deadline, |_| {}));
        std::thread::sleep(if lasts { Duration::ZERO } else { PAUSE });
    }
}

/// The machine that an `ssh` goes to. It names the session better than the folder here does.
fn host_in(words: &[OsString]) -> Option<String> {
    const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
    let mut rest = words[1..].iter().map(|word| word.to_string_lossy());
    Path::new(&words[0]).ends_with("ssh").then_some(())?;
    loop {
        let word = rest.next()?;
        let Some(flags) = word.strip_prefix('-') else {
            return word.rsplit(['@', '/']).next().map(text::line);
        };
        if flags.find(|flag| WITH_VALUE.contains(flag)).is_some_and(|at| at + 1 == flags.len()) {
            rest.next();
        }
    }
}
