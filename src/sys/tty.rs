//! Questions about a terminal, by its path.

use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rustix::termios::{LocalModes, tcgetattr};

use super::process;

/// Linux updates a terminal's time of change only every eight seconds.
const RECENT: Duration = Duration::from_secs(10);

/// Always true in the first two seconds after any output, and never after ten.
pub fn had_output(tty: &Path) -> bool {
    let written = tty.metadata().and_then(|file| file.modified());
    written.is_ok_and(|written| super::wall_now().distance(written.into()) < RECENT)
}

/// Whether its program reads single keys, as an editor or a relay does.
pub fn is_raw(tty: &Path) -> bool {
    let mut options = std::fs::File::options();
    let file = options.read(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(tty);
    file.is_ok_and(|file| {
        tcgetattr(file).is_ok_and(|it| !it.local_modes.contains(LocalModes::ICANON))
    })
}

/// Whether it is the process's controlling terminal, or its output.
pub fn is_used_by(tty: &Path, pid: u32) -> bool {
    tty.metadata().is_ok_and(|file| process::controlling_terminal(pid) == Some(file.rdev()))
        || process::terminal(pid).as_deref() == Some(tty)
}
