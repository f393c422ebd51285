//! `run --job`: the command's own run is the state. It has the terminal itself, so nothing is relayed.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;

use libc::{SIGCHLD, SIGINT, SIGQUIT};

use super::leader::{self, PASSED_ON};
use super::reporter::Reporter;
use crate::core::program_status::Entry;
use crate::sys::process;
use crate::sys::signals::{self, Signals};

pub fn run(words: &[OsString]) -> ! {
    let taken = Signals::new(PASSED_ON.into_iter().chain([SIGCHLD])).block(true);
    let child = taken.unblock_in(&mut leader::command(words)).spawn().map(|child| child.id());
    let child = child.unwrap_or_else(|error| leader::cannot_run(words, error)).cast_signed();
    let (reporter, line) = (Reporter::start(words), words.join(" ".as_ref()));
    let show = |state, how: &str| {
        reporter
            .show(Entry::root(state, "", &format!("{} {how}", line.display())), state != "working");
    };
    show("working", "");
    let (own, mut interrupted) = (std::process::id(), false);
    let status = loop {
        let number = taken.wait();
        interrupted |= number == SIGINT;
        match signals::change_of(child).filter(|status| status.stopped_signal().is_none()) {
            Some(status) => break status,
            // The keyboard has sent these to the command too.
            None if matches!(number, SIGINT | SIGQUIT)
                && process::foreground(own) == process::group(own) => {}
            None if number == SIGCHLD => {}
            None => signals::send(child, number),
        }
    };
    match (status.code(), status.signal()) {
        (Some(0), _) => show("done", "finished"),
        _ if interrupted || status.signal() == Some(SIGINT) => show("idle", "was interrupted"),
        (Some(code), _) => show("error", &format!("failed with exit code {code}")),
        (None, number) => show("error", &format!("was ended by signal {}", number.unwrap_or(0))),
    }
    reporter.finish();
    signals::exit_as(status)
}
