//! The folder of the records. Whoever uses the same folder shares one watcher and one away switch.
//!
//! So every process of a user has to arrive at the same folder, whatever its own environment says.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use super::environment::TmuxEnvironment;
use super::{dirs, files, os};

/// Every boot has a folder, and a running watcher writes to its own every few minutes.
const UNUSED_KEPT: Duration = Duration::from_secs(7 * 86_400);

/// Pids and times mean something only within one boot and one set of process ids. Machines that
/// share a home differ in those too, and a change of the host's name changes neither.
static NAME: LazyLock<String> = LazyLock::new(|| {
    super::digest(&format!("{} {}", os::boot_identity(), rustix::process::geteuid().as_raw()))
});

struct Location {
    /// Under `~/.local/state`, where everyone looks first. It may be a link to `folder`.
    usual: PathBuf,
    folder: PathBuf,
}

static LOCATION: LazyLock<Location> = LazyLock::new(locate);

pub fn path() -> &'static Path {
    &LOCATION.folder
}

/// The first process decides where the folder is, and leaves a link for the others.
fn locate() -> Location {
    let tmux = TmuxEnvironment::around_us();
    let named = |variable| {
        tmux.get_or_own(variable).map(PathBuf::from).filter(|folder| folder.is_absolute())
    };
    let inside = |root: PathBuf| root.join("claude-state").join(&*NAME);
    let usual = inside(named("HOME").unwrap_or_else(dirs::home).join(".local/state"));
    if let Some(moved) = named("XDG_STATE_HOME").map(inside)
        && usual.symlink_metadata().is_err()
        && files::make_private_dir(&moved).is_ok()
    {
        let _ = files::make_private_dir(usual.parent().unwrap_or(&usual));
        if std::os::unix::fs::symlink(&moved, &usual).is_err() && !usual.exists() {
            return Location { usual, folder: moved };
        }
    }
    Location { folder: follow(&usual), usual }
}

fn follow(usual: &Path) -> PathBuf {
    fs::read_link(usual).unwrap_or_else(|_| usual.into())
}

/// The folders of other boots and other sets of process ids that share this home.
pub fn others() -> impl Iterator<Item = PathBuf> {
    let names = files::names(LOCATION.usual.parent().unwrap_or(path())).into_iter();
    names.filter(|name| *name != *NAME).map(|name| LOCATION.usual.with_file_name(name))
}

/// Whether a process that starts now would use another folder, as when the link was deleted.
pub fn has_moved() -> bool {
    follow(&LOCATION.usual) != path() && locate().folder != path()
}

pub fn remove() {
    let _ = (fs::remove_dir_all(path()), fs::remove_file(&LOCATION.usual));
    for parent in [path(), &LOCATION.usual].into_iter().filter_map(Path::parent) {
        let _ = fs::remove_dir(parent);
    }
}

/// Where version 0.1 kept its records and ran its watcher.
pub fn of_version_0_1() -> PathBuf {
    let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "_");
    path().with_file_name(if cfg!(target_os = "macos") { "local" } else { &host })
}

/// Removes the folders of earlier boots, and the links to them.
pub fn remove_unused() {
    // `None` for a file that is missing.
    let is_old = |file: &Path| {
        let written = file.symlink_metadata().ok()?.modified().ok()?;
        Some(written.elapsed().is_ok_and(|age| age > UNUSED_KEPT))
    };
    for parent in [path(), &LOCATION.usual].into_iter().filter_map(Path::parent) {
        for name in files::names(parent).into_iter().filter(|name| *name != *NAME) {
            let other = parent.join(name);
            if is_old(&other) == Some(true) && is_old(&other.join("changed")) != Some(false) {
                let _ = fs::remove_dir_all(other);
            }
        }
    }
}
