//! The one door to tmux.

pub mod dress;
pub mod hooks;
pub mod keys;
pub mod options;
pub mod snapshot;

use std::borrow::Cow;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tmux_interface::{DisplayMessage, SetOption, TmuxCommand};

use crate::sys::{self, child, files, process};

pub const STATE: &str = "@claude_state";
pub const SEEN: &str = "@claude_seen";
pub const SUMMARY: &str = "@claude_summary";
/// Holds a message for a moment: through an option, its text is never expanded as a format.
pub const MESSAGE: &str = "@claude_message";
/// The formats of a client's status lines. With no index, `status-format` is empty on tmux 3.4 and older.
pub const STATUS_FORMATS: &str = "#{status-left}#{status-right}#{status-format[0]}\
    #{status-format[1]}#{status-format[2]}#{status-format[3]}#{status-format[4]}";
/// How long a command waits for a server that may be stopped.
pub const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Server {
    /// From the socket file, which each start makes anew: two runs never share one.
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
        files::names(&folder)
            .into_iter()
            .filter_map(move |name| Server::at(&folder.join(name), None))
    }

    /// Whether the socket is still the one of this run.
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
    pub fn command<'a>(&self, commands: impl IntoIterator<Item = TmuxCommand<'a>>) -> Command {
        // A client of another version may be refused, so the server's own program comes first.
        let program = self.pid.and_then(|pid| process::executable(pid, "tmux"));
        let mut tmux = Command::new(program.unwrap_or_else(|| "tmux".into()));
        // Without -u, a C locale turns tabs and non-ASCII in the answer into `_`.
        tmux.arg0("tmux").args(["-u", "-S"]).arg(&self.socket);
        for (index, command) in commands.into_iter().enumerate() {
            tmux.args((index > 0).then_some(";"));
            for word in command.to_vec() {
                tmux.arg(
                    word.strip_suffix(';')
                        .map_or(word.clone(), |start| Cow::from(format!("{start}\\;")))
                        .as_ref(),
                );
            }
        }
        tmux
    }

    pub fn run_until<'a>(
        &self,
        commands: impl IntoIterator<Item = TmuxCommand<'a>>,
        deadline: Instant,
    ) -> Result<String> {
        let mut tmux = self.command(commands);
        if tmux.get_program() != "tmux" {
            // A client loads its locale and sends the server each variable, and we need neither.
            tmux.env_clear()
                .envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        }
        child::run(&mut tmux, None, deadline)
    }

    pub fn run<'a>(&self, commands: impl IntoIterator<Item = TmuxCommand<'a>>) -> Result<String> {
        self.run_until(commands, child::within(PATIENCE))
    }

    /// Shows a line of text in a client's status line.
    pub fn tell(&self, client: &str, text: &str) -> Result<()> {
        // 3.2a takes no argument to -c, but finds the client through -t.
        let flag = if Version::parse(&self.run([print("#{version}")])?) < Version(3, 3) {
            "-t"
        } else {
            "-c"
        };
        let show =
            command("display-message", &["-d", "3000", flag, client, &format!("#{{{MESSAGE}}}")]);
        let text = literal(&crate::core::text::line(text));
        self.run([set_global(MESSAGE, Some(&text)), show, set_global(MESSAGE, None)]).map(drop)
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
    anyhow::ensure!(
        is_safe,
        "{} is another user's, or open to others, so no tmux server in it is used",
        folder.display()
    );
    Ok(())
}

/// Stands between values in what tmux prints. It is new for each call, so no text can hold it.
pub fn new_separator() -> String {
    format!("~{}", &sys::token()[..10])
}

/// A pane id. Anything else as a target could reach another pane.
pub fn is_pane_id(text: &str) -> bool {
    text.strip_prefix('%').is_some_and(|number| {
        number.bytes().all(|byte| byte.is_ascii_digit()) && (1..10).contains(&number.len())
    })
}

/// Text that an option shows as it is.
pub fn literal(text: &str) -> String {
    text.replace('#', "##")
}

/// One argument in a line that tmux parses.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r#"'"'"'"#))
}

/// For the commands and flags that `tmux_interface` lacks.
pub fn command(name: &'static str, words: &[&str]) -> TmuxCommand<'static> {
    let mut command = TmuxCommand::with_name(name);
    for word in words {
        command.push_param(word.to_string());
    }
    command
}

pub fn print(format: &str) -> TmuxCommand<'static> {
    DisplayMessage::new().print().message(format.to_owned()).build()
}

fn set(scope: SetOption<'static>, option: &str, value: Option<&str>) -> TmuxCommand<'static> {
    let named = scope.option(option.to_owned());
    match value {
        Some(value) => named.value(value.to_owned()).build(),
        None => named.unset().build(),
    }
}

pub fn set_global(option: &str, value: Option<&str>) -> TmuxCommand<'static> {
    set(SetOption::new().global(), option, value)
}

/// Quietly, so that a pane that has closed does not end the chain.
pub fn set_pane(pane: &str, option: &str, value: Option<&str>) -> TmuxCommand<'static> {
    set(SetOption::new().pane().quiet().target_pane(pane.to_owned()), option, value)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// From `3.3a`, `next-3.7` and the like. A build with no number is taken to be new.
    pub fn parse(text: &str) -> Version {
        let mut numbers =
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
        Version(numbers.next().unwrap_or(u32::MAX), numbers.next().unwrap_or(0))
    }

    /// Takes out the backslash that 3.4 prints before a `$` that looks like a variable.
    pub fn unescape(self, printed: &str) -> String {
        if self != Version(3, 4) {
            return printed.into();
        }
        let variable = |rest: &str| {
            rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '{')
        };
        let mut parts = printed.split("\\$");
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| text + if variable(part) { "$" } else { "\\$" } + part)
    }
}
