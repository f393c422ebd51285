//! Finds tmux servers, and runs commands in one.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tmux_interface::{DisplayMessage, DisplayPopup, NewWindow, TmuxCommand};

use super::Version;
use super::command::{MESSAGE, literal, print, set_global};
use crate::sys::{self, child, files, process};

/// How long a command waits for a server that may be stopped.
pub const TIMEOUT: Duration = Duration::from_secs(2);

pub trait Commands<'a>: IntoIterator<Item = TmuxCommand<'a>> {}
impl<'a, All: IntoIterator<Item = TmuxCommand<'a>>> Commands<'a> for All {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Server {
    /// Made from the socket file, which is new at each start, so a restarted server has another id.
    pub id: String,
    pub socket: PathBuf,
    pub pid: Option<u32>,
}

impl Server {
    fn at(socket: &Path, pid: Option<u32>) -> Option<Server> {
        if socket.parent().is_some_and(|folder| check_socket_folder(folder).is_err()) {
            return None;
        }
        let file = fs::metadata(socket).ok().filter(|file| file.file_type().is_socket())?;
        let id = format!("{:x}-{:x}{:08x}", file.ino(), file.mtime(), file.mtime_nsec());
        Some(Server { id, socket: socket.into(), pid })
    }

    /// From a value of `$TMUX`, which is `socket,pid,session`.
    pub fn named(variable: &str) -> Option<Server> {
        match variable.rsplitn(3, ',').collect::<Vec<_>>()[..] {
            [_, pid, socket] => {
                Server::at(socket.as_ref(), pid.parse().ok().filter(|pid| *pid > 1))
            }
            _ => Server::at(variable.as_ref(), None),
        }
    }

    /// The server that this process runs in.
    pub fn around_us() -> Option<Server> {
        Server::named(&sys::var("TMUX")?)
    }

    /// The server that a plain `tmux` would talk to.
    pub fn current() -> Option<Server> {
        Server::around_us().or_else(|| Server::at(&socket_folder().join("default"), None))
    }

    /// Every socket in tmux's own folder. Some may be left over from a server that has ended.
    pub fn discover() -> impl Iterator<Item = Server> {
        let folder = socket_folder();
        let names = files::names(&folder).into_iter();
        names.filter_map(move |name| Server::at(&folder.join(name), None))
    }

    /// Whether its socket is still there, and has not been replaced by a later server's.
    pub fn is_current(&self) -> bool {
        Server::at(&self.socket, None).is_some_and(|now| now.id == self.id)
    }

    /// `None` if it has ended or does not answer at once.
    pub fn running_pid(&self) -> Option<u32> {
        let ask = || {
            let deadline = child::within(Duration::from_millis(200));
            self.run_until([print("#{pid}")], deadline).ok()?.trim().parse().ok()
        };
        let pid = self.is_current().then(|| self.pid.or_else(ask))?;
        pid.filter(|pid| process::find(*pid).is_some())
    }

    /// Whether a failure means that the server has ended, as opposed to not answering.
    pub fn has_ended(&self, said: &str) -> bool {
        (said.starts_with("no server running") || said.starts_with("error connecting to"))
            && self.pid.is_none_or(|pid| process::executable(pid, "tmux").is_none())
    }

    /// The commands as one chain, in which every argument stays one argument.
    pub(super) fn command<'a>(&self, commands: impl Commands<'a>) -> Command {
        // A client of another version may be refused, so the server's own program comes first.
        let program = self.pid.and_then(|pid| process::executable(pid, "tmux"));
        let mut tmux = Command::new(program.unwrap_or_else(|| "tmux".into()));
        // Without -u, a C locale turns tabs and non-ASCII in the answer into `_`.
        tmux.arg0("tmux").args(["-u", "-S"]).arg(&self.socket);
        for (index, command) in commands.into_iter().enumerate() {
            tmux.args((index > 0).then_some(";"));
            for word in command.to_vec() {
                let escaped = word.strip_suffix(';').map(|start| format!("{start}\\;"));
                tmux.arg(escaped.as_deref().unwrap_or(&word));
            }
        }
        tmux
    }

    pub(super) fn bare_command<'a>(&self, commands: impl Commands<'a>) -> Command {
        let mut tmux = self.command(commands);
        if tmux.get_program() != "tmux" {
            // A client loads its locale and sends the server each variable, and we need neither.
            tmux.env_clear()
                .envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        }
        tmux
    }

    pub fn run_until<'a>(&self, commands: impl Commands<'a>, deadline: Instant) -> Result<String> {
        child::run(&mut self.bare_command(commands), None, deadline)
    }

    pub fn run<'a>(&self, commands: impl Commands<'a>) -> Result<String> {
        self.run_until(commands, child::within(TIMEOUT))
    }

    /// Shows a line of text in a client's status line.
    pub fn tell(&self, client: &str, text: &str) -> Result<()> {
        let show = DisplayMessage::new().delay(3000).message(format!("#{{{MESSAGE}}}"));
        // 3.2a takes no argument to -c, but finds the client through -t.
        let is_old = Version::parse(&self.run([print("#{version}")])?) < Version(3, 3);
        let show = if is_old { show.target_pane(client) } else { show.target_client(client) };
        let text = literal(&crate::core::text::line(text));
        self.run([set_global(MESSAGE, Some(&text)), show.build(), set_global(MESSAGE, None)])
            .map(drop)
    }

    /// Runs a shell line in a popup over a client, and returns when the user has closed it.
    pub fn popup(&self, client: &str, line: &str, is_small: bool) -> Result<()> {
        let mut popup = DisplayPopup::new().target_client(client).close_on_exit().build();
        // The builder takes no percentages.
        let (width, height) = if is_small { ("100%", "100%") } else { ("90%", "85%") };
        popup.push_option("-w", width).push_option("-h", height).push_param(line);
        self.run_until([popup], child::within(Duration::from_secs(86_400))).map(drop)
    }

    /// Returns its pane's id.
    pub fn new_window(&self, session: &str, name: Option<&str>, line: &str) -> Result<String> {
        let window = NewWindow { window_name: name.map(Into::into), ..NewWindow::new() };
        let window = window.target_window(format!("={session}:")).print().format("#{pane_id}");
        Ok(self.run([window.shell_command(line).build()])?.trim().into())
    }
}

fn socket_folder_name() -> String {
    format!("tmux-{}", rustix::process::getuid().as_raw())
}

pub fn socket_folder() -> PathBuf {
    Path::new(&sys::var("TMUX_TMPDIR").unwrap_or_else(|| "/tmp".into())).join(socket_folder_name())
}

/// Anyone can make `/tmp/tmux-UID` first and serve in it, so tmux refuses such a folder. So do we.
pub fn check_socket_folder(folder: &Path) -> Result<()> {
    let found = folder.ends_with(socket_folder_name()).then(|| folder.symlink_metadata().ok());
    let is_safe = found.flatten().is_none_or(|found| {
        let is_own = found.uid() == rustix::process::getuid().as_raw();
        found.is_dir() && is_own && found.mode() & 0o007 == 0
    });
    let why = "is another user's, or open to others, so no tmux server in it is used";
    anyhow::ensure!(is_safe, "{} {why}", folder.display());
    Ok(())
}
