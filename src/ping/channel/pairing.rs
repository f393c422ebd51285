//! What `pair` needs of a channel, and what such a channel needs to talk to the user.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use serde::Serialize;
use toml_edit::DocumentMut;

use crate::sys::toml_file::TomlFile;
use crate::sys::{dirs, files};

/// How long `pair` waits for the user.
pub const WAITS: Duration = Duration::from_mins(10);
pub const READY: &str = "Paired. Run `claude-state away start` when you leave.";

pub struct Pairing {
    /// The subcommand of `pair`.
    pub command: fn() -> clap::Command,
    /// Pairs, with the configuration at hand, and stores the result with [`store`].
    pub run: fn(&clap::ArgMatches, &TomlFile) -> Result<Paired>,
}

pub struct Paired {
    /// The name of the route that it makes.
    pub route: &'static str,
    /// Where its inbox is to be read from.
    pub cursor: serde_json::Value,
    /// What to tell the user.
    pub message: &'static str,
}

pub fn pairings_path() -> PathBuf {
    dirs::data().join("pairings.toml")
}

pub fn store(key: &str, pairing: &impl Serialize) -> Result<()> {
    let mut all: DocumentMut = files::read_text(&pairings_path())?.unwrap_or_default().parse()?;
    all.insert(key, toml_edit::ser::to_document(pairing)?.into_item());
    files::replace(&pairings_path(), all.to_string().as_bytes())
}

pub fn tell(words: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{words}")?)
}

pub fn show_link(invitation: &str, link: &str) -> Result<()> {
    // Black on white, whatever the terminal's colours are.
    let (on, off) = if io::stdout().is_terminal() { ("\x1b[30;107m", "\x1b[0m") } else { ("", "") };
    let code = QrCode::new(link)?.render::<Dense1x2>().build();
    let code: String = code.lines().map(|line| format!("{on}{line}{off}\n")).collect();
    tell(&format!("{invitation}\n\n{code}\n{link}\n"))
}

/// One line of stdin, not echoed. An argument would show in the list of processes.
pub fn read_secret(prompt: &str) -> Result<String> {
    let line = match io::stdin().is_terminal() {
        true => rpassword::prompt_password(format!("{prompt}: "))?,
        false => io::stdin().lines().next().transpose()?.unwrap_or_default(),
    };
    ensure!(!line.trim().is_empty(), "nothing came on stdin");
    Ok(line.trim().into())
}
