//! One pane of one server: reading it, typing into it and going to it.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tmux_interface::{AttachSession, CapturePane, DisplayMessage, ListPanes, PasteBuffer};
use tmux_interface::{SelectPane, SelectWindow, SendKeys, SetBuffer, SwitchClient};

use super::{Client, Server};
use crate::sys::{self, process};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub server: Server,
    pub pane: String,
}

/// Where on this machine a ping can be shown, and where a click on it leads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Screens {
    pub place: Option<Place>,
    pub clients: Vec<(Server, Client)>,
    /// In place of that, the target for a session on another machine.
    pub far_target: Option<String>,
    /// The terminal of a session outside tmux.
    pub tty: Option<PathBuf>,
}

/// A pane's first process and its terminal.
pub struct PaneProcess {
    pub id: String,
    pub pid: u32,
    pub tty: PathBuf,
}

impl PaneProcess {
    pub fn all(server: &Server, deadline: Instant) -> Result<Vec<PaneProcess>> {
        let list = ListPanes::new().all().format("#{pane_id} #{pane_pid} #{pane_tty}").build();
        let pane = |line: &str| {
            let [id, pid, tty] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some(PaneProcess { id: id.into(), pid: pid.parse().ok()?, tty: tty.into() })
        };
        Ok(server.run_until([list], deadline)?.lines().filter_map(pane).collect())
    }
}

/// What a pane shows at one moment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Capture {
    /// With the escape sequences for its styles.
    pub text: String,
    pub title: String,
    pub cursor_line: usize,
    pub cursor_column: usize,
    pub shows_cursor: bool,
    /// The pid of its first process.
    pub shell: u32,
    pub in_copy_mode: bool,
    /// Its input is neither off nor shared with other panes.
    pub has_own_input: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Keystroke {
    /// By tmux's name for it, such as `Enter` or `C-c`.
    Named(String),
    Text(String),
    Paste(String),
}

impl Place {
    /// From `$TMUX` and `$TMUX_PANE`, as `variable` gives them.
    pub fn inherited(variable: impl Fn(&str) -> Option<String>, by_agent: bool) -> Option<Place> {
        // Anything but a pane id could, as a target, reach another pane.
        let is_number =
            |n: &str| (1..10).contains(&n.len()) && n.bytes().all(|b| b.is_ascii_digit());
        let pane =
            variable("TMUX_PANE").filter(|pane| pane.strip_prefix('%').is_some_and(is_number))?;
        let server = Server::named(&variable("TMUX")?)?;
        // An agent that outlived its server has no pane in the next one on that socket.
        let outlived = by_agent && server.pid.is_some_and(|pid| process::find(pid).is_none());
        (!outlived).then_some(Place { server, pane })
    }

    /// The panes with `mark` in their title, each with the pid of its first process.
    pub fn titled(server: &Server, mark: &str, deadline: Instant) -> Vec<(Place, u32)> {
        let list = ListPanes::new().all().format("#{pane_id} #{pane_pid} #{pane_title}").build();
        let pane = |line: &str| {
            let mut fields = line.split(' ');
            let place = Place { server: server.clone(), pane: fields.next()?.into() };
            Some((place, fields.next()?.parse().ok()?))
        };
        let printed = server.run_until([list], deadline).unwrap_or_default();
        printed.lines().filter(|line| line.contains(mark)).filter_map(pane).collect()
    }

    pub fn capture(&self, deadline: Instant) -> Result<Capture> {
        let format = "#{pane_pid} #{cursor_x} #{cursor_y} #{cursor_flag} #{pane_in_mode} #{pane_input_off}#{pane_synchronized} #{pane_title}";
        let facts = DisplayMessage::new().print().target_pane(&self.pane).message(format).build();
        let screen = CapturePane::new().escape_sequences().stdout().target_pane(&self.pane).build();
        let printed = self.server.run_until([facts, screen], deadline)?;
        let parse = |(facts, text): (&str, &str)| {
            let [shell, column, cursor, shown, mode, input, title] =
                facts.splitn(7, ' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let (shell, cursor_line) = (shell.parse().ok()?, cursor.parse().ok()?);
            let (in_copy_mode, has_own_input) = (mode != "0", !input.contains('1'));
            let (text, title) = (text.into(), title.into());
            Some(Capture {
                text,
                title,
                cursor_line,
                cursor_column: column.parse().ok()?,
                shows_cursor: shown == "1",
                shell,
                in_copy_mode,
                has_own_input,
            })
        };
        printed.split_once('\n').and_then(parse).context("its pane has closed")
    }

    pub fn paste(&self, text: &str) -> Result<()> {
        let name = format!("claude-state-{}", sys::token());
        let mut copy = SetBuffer::new().buffer_name(&name).build();
        copy.push_param("--").push_param(text);
        let paste = PasteBuffer::new().bracket_codes().delete().buffer_name(&name);
        self.server.run([copy, paste.target_pane(&self.pane).build()]).map(drop)
    }

    pub fn send(&self, key: &Keystroke) -> Result<()> {
        let keys = SendKeys::new().target_pane(&self.pane);
        let (mut command, text) = match key {
            Keystroke::Named(name) => (keys.build(), name),
            Keystroke::Text(text) => (keys.disable_lookup().build(), text),
            Keystroke::Paste(text) => return self.paste(text),
        };
        command.push_param("--").push_param(text);
        self.server.run([command]).map(drop)
    }

    pub fn show_in(&self, client: &str) -> Result<()> {
        self.server
            .run([SwitchClient::new().target_client(client).target_session(&self.pane).build()])
            .map(drop)
    }

    /// Replaces this process with a client that shows the pane. It returns only on a failure.
    pub fn attach(&self) -> Result<()> {
        let window = SelectWindow::new().target_window(&self.pane).build();
        self.server.run([window, SelectPane::new().target_pane(&self.pane).build()])?;
        let attach = AttachSession::new().target_session(&self.pane).build();
        Err(self.server.command([attach]).exec()).context("cannot run tmux")
    }
}
