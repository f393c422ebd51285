//! Sockets in a state folder, and lines of JSON.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};
use serde::Serialize;

/// What a socket's path can have on every system.
const LONGEST_PATH: usize = 100;

fn by_short_path<T>(
    folder: &Path,
    name: &str,
    open: fn(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    if folder.join(name).as_os_str().len() <= LONGEST_PATH {
        return open(folder.join(name));
    }
    let folder = File::open(folder)?;
    open(format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into())
}

pub fn listen(name: &str) -> io::Result<UnixListener> {
    let _ = std::fs::remove_file(super::state_folder::path().join(name));
    by_short_path(super::state_folder::path(), name, UnixListener::bind)
}

pub fn connect(folder: &Path, name: &str) -> io::Result<UnixStream> {
    by_short_path(folder, name, UnixStream::connect)
}

/// Fails rather than waits if the listener has stopped accepting.
pub fn connect_at_once(name: &str) -> io::Result<OwnedFd> {
    by_short_path(super::state_folder::path(), name, |path| {
        let socket = net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
        rustix::io::ioctl_fionbio(&socket, true)?;
        net::connect(&socket, &SocketAddrUnix::new(path)?)?;
        Ok(socket)
    })
}

pub fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).unwrap_or_default();
    line.push(b'\n');
    line
}
