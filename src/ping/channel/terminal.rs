//! A bell or a notification sequence, written to each attached terminal. It works over SSH.
//!
//! It goes to the client's own tty: tmux drops these sequences when a pane prints them.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;

use super::route::UNSEEN;
use super::{Channel, Files, Ping, Registration, Route};
use crate::core::text;
use crate::tmux::Screens;

pub const CHANNEL: Registration = Registration { keys: &["terminal"], routes, pairing: None };

fn routes(files: &Files) -> Result<Vec<Route>> {
    let route = |escape| Route::local("terminal", Terminal { escape, closable: Mutex::default() });
    Ok(files.setting("terminal")?.map(route).into_iter().collect())
}

/// What is written to a terminal to make it notify.
#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Escape {
    Auto,
    Bell,
    Osc9,
    Osc99,
    Osc777,
}

struct Terminal {
    escape: Escape,
    /// The tags and ttys of the pings that a terminal can take back.
    closable: Mutex<Vec<(String, PathBuf)>>,
}

impl Channel for Terminal {
    fn advice(&self, screens: &Screens) -> Option<&'static str> {
        (screens.clients.is_empty() && screens.tty.is_none()).then_some(UNSEEN)
    }

    fn send(&self, ping: &Ping) -> Result<()> {
        let clients = ping.screens.clients.iter().map(|(_, client)| {
            // A control client's tty carries tmux's protocol. It is given what its pane prints.
            let tty = if client.control { &client.pane_tty } else { &client.tty };
            (PathBuf::from(tty), client.terminal.as_str())
        });
        let own = ping.screens.tty.clone().filter(|_| ping.screens.clients.is_empty());
        let mut closable = self.closable.lock();
        closable.retain(|(tag, _)| *tag != ping.tag);
        let mut result = Ok(());
        for (tty, terminal) in clients.chain(own.map(|tty| (tty, ""))) {
            let escape =
                if self.escape == Escape::Auto { understood_by(terminal) } else { self.escape };
            result = result.and(write(&tty, &sequence(escape, ping)));
            closable.extend((escape == Escape::Osc99).then(|| (ping.tag.clone(), tty)));
        }
        result
    }

    fn withdraw(&self, tag: &str) -> Result<()> {
        let mut closable = self.closable.lock();
        let ttys = closable.extract_if(.., |(sent, _)| sent == tag);
        ttys.map(|(_, tty)| write(&tty, &format!("\x1b]99;i={tag}:p=close;\x1b\\")))
            .fold(Ok(()), Result::and)
    }
}

fn understood_by(terminal: &str) -> Escape {
    let is = |names: &[&str]| names.iter().any(|name| terminal.to_lowercase().contains(name));
    match () {
        () if is(&["kitty"]) => Escape::Osc99,
        () if is(&["wezterm", "ghostty", "foot", "rxvt", "konsole"]) => Escape::Osc777,
        () if is(&["iterm"]) => Escape::Osc9,
        () => Escape::Bell,
    }
}

fn sequence(escape: Escape, ping: &Ping) -> String {
    let (title, body, id) = (text::line(&ping.title), text::line(&ping.body()), &ping.tag);
    match escape {
        Escape::Auto | Escape::Bell => "\x07".into(),
        // A digit and `;` at the start would be a progress code.
        Escape::Osc9 => format!("\x1b]9;{}: {body}\x07", title.replace(';', ",")),
        Escape::Osc777 => {
            format!("\x1b]777;notify;{};{}\x1b\\", title.replace(';', ","), body.replace(';', ","))
        }
        Escape::Osc99 => {
            let [title, body] = [title, body].map(|text| BASE64_STANDARD.encode(text));
            format!(
                "\x1b]99;i={id}:d=0:e=1;{title}\x1b\\\x1b]99;i={id}:d=1:e=1:p=body;{body}\x1b\\"
            )
        }
    }
}

fn write(tty: &Path, sequence: &str) -> Result<()> {
    // Without O_NOCTTY, the watcher would get this terminal as its own.
    let opened =
        OpenOptions::new().write(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(tty);
    opened
        .and_then(|mut tty| tty.write_all(sequence.as_bytes()))
        .with_context(|| format!("cannot write to {}", tty.display()))
}
