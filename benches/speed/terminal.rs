//! Times what reaches the user's screen.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::{Home, Tmux, signal};

/// In milliseconds.
pub fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// A client on a pty of our own, so that nothing stands between it and the clock.
pub struct Terminal {
    pid: u32,
    keys: File,
    pub output: Mutex<Receiver<Vec<u8>>>,
}

impl Terminal {
    pub fn attach(tmux: &Tmux) -> Terminal {
        Terminal::run(tmux.home, &mut tmux.command(&["attach", "-t", "work"]))
    }

    pub fn run(home: &Home, command: &mut Command) -> Terminal {
        let (mut master, mut slave, mut size) =
            (0, 0, libc::winsize { ws_row: 40, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 });
        // SAFETY: the pointers are valid for the call, and the two descriptors are then ours alone.
        let (keys, slave) = unsafe {
            assert_eq!(
                libc::openpty(
                    &mut master,
                    &mut slave,
                    std::ptr::null_mut(),
                    std::ptr::null_mut(),
                    &raw mut size
                ),
                0
            );
            (File::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
        };
        let own_terminal = || {
            Ok(rustix::process::setsid()
                .and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?)
        };
        // SAFETY: both calls are allowed between fork and exec.
        unsafe { command.pre_exec(own_terminal) };
        let pid = home.keep(command.stdin(slave.try_clone().unwrap()).stdout(slave));
        let (mut screen, (sender, output), mut chunk) =
            (keys.try_clone().unwrap(), mpsc::channel(), [0; 65536]);
        std::thread::spawn(move || {
            while screen
                .read(&mut chunk)
                .is_ok_and(|size| size > 0 && sender.send(chunk[..size].to_vec()).is_ok())
            {
            }
        });
        Terminal { pid, keys, output: output.into() }
    }

    /// Since the last call.
    pub fn bytes_written(&self) -> usize {
        self.output.lock().unwrap().try_iter().map(|chunk| chunk.len()).sum()
    }

    pub fn press(&self, keys: &str) {
        (&self.keys).write_all(keys.as_bytes()).unwrap();
    }

    pub fn bare_set(&self, tmux: &Tmux) -> f64 {
        let left = |text| tmux.set("status-left", text);
        self.measure("bare", || left("bare"), || left(""))
    }

    pub fn compare(
        &self,
        name: &str,
        bare: f64,
        shown: &str,
        cause: impl Fn() + Sync,
        undo: impl Fn(),
    ) {
        let ours = self.measure(shown, cause, undo);
        println!("  {name:<24}{ours:6.2} ms  {:.2} x tmux set -g ({bare:.2} ms)", ours / bare);
    }

    /// The median time from `cause` until `shown` is written to the terminal.
    fn measure(&self, shown: &str, cause: impl Fn() + Sync, undo: impl Fn()) -> f64 {
        let once = |_| {
            sleep(Duration::from_millis(300));
            self.bytes_written();
            // On a thread, since the screen can change before the cause has ended.
            let took = std::thread::scope(|scope| {
                let (began, mut written) = (Instant::now(), Vec::new());
                scope.spawn(&cause);
                while !String::from_utf8_lossy(&written).contains(shown) {
                    written.extend(
                        self.output
                            .lock()
                            .unwrap()
                            .recv_timeout(Duration::from_secs(10))
                            .expect(shown),
                    );
                }
                began.elapsed()
            });
            undo();
            took
        };
        median((0..15).map(once).collect())
    }
}

/// tmux would go on trying to draw to a client that nobody reads.
impl Drop for Terminal {
    fn drop(&mut self) {
        signal(self.pid, rustix::process::Signal::KILL);
    }
}
