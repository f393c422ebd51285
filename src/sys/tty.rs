//! Questions about a terminal, by its path.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rustix::termios::{LocalModes, tcgetattr, tcgetwinsize};

use super::process;

/// Linux updates a terminal's time of change only every eight seconds.
const RECENT: Duration = Duration::from_secs(11);

/// Always true in the first three seconds after any output, and never after eleven.
pub fn had_output(tty: &Path) -> bool {
    let written = tty.metadata().and_then(|file| file.modified());
    written.is_ok_and(|written| super::wall_now().distance(written.into()) < RECENT)
}

/// The same for input that its program has read.
pub fn had_input(tty: &Path) -> bool {
    let read = tty.metadata().and_then(|file| file.accessed());
    read.is_ok_and(|read| super::wall_now().distance(read.into()) < RECENT)
}

pub fn open(tty: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(tty).ok()
}

/// Whether its program reads single keys, as an editor or a relay does.
pub fn is_raw(tty: &Path) -> bool {
    let modes = open(tty).and_then(|file| tcgetattr(file).ok());
    modes.is_some_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
}

/// Whether the process, or one below it, seems to be asking something on its terminal.
pub fn awaits_input(pid: u32) -> bool {
    let modes = process::terminal(pid).and_then(|tty| tcgetattr(open(&tty)?).ok());
    // Only Linux says where a process sleeps.
    let reads = |pid| {
        std::fs::read(format!("/proc/{pid}/wchan"))
            .is_ok_and(|it| it == b"wait_woken" || it == b"n_tty_read")
    };
    modes.is_some_and(|it| !it.local_modes.contains(LocalModes::ICANON | LocalModes::ECHO))
        || process::family(pid).any(reads)
}

/// The size of the terminal that a process prints to, even one in a container.
pub fn size_for(pid: u32) -> Option<(u16, u16)> {
    let named = process::terminal(pid)?;
    size(format!("/proc/{pid}/fd/1").as_ref()).or_else(|| size(&named))
}

/// Columns and lines.
pub fn size(tty: &Path) -> Option<(u16, u16)> {
    tcgetwinsize(open(tty)?).ok().map(|size| (size.ws_col, size.ws_row))
}

/// Whether it is the process's controlling terminal, or its output.
pub fn is_used_by(tty: &Path, pid: u32) -> bool {
    tty.metadata().is_ok_and(|file| process::controlling_terminal(pid) == Some(file.rdev()))
        || process::terminal(pid).as_deref() == Some(tty)
}
