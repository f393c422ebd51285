//! `list`: every session, as a table or as JSON, once or live.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;

use crate::core::State;
use crate::sessions::{Board, Changes, Entry, watcher_link};
use crate::sys;
use crate::ui::table::{self, terminal_size};

#[derive(clap::Args)]
pub struct List {
    /// Print a JSON array; with --watch, one on a line for each change
    #[arg(long)]
    json: bool,
    /// Only sessions in these states
    #[arg(long, value_name = "STATE", value_delimiter = ',')]
    state: Vec<State>,
    /// Keep the list up to date until interrupted
    #[arg(long)]
    watch: bool,
}

impl List {
    pub fn run(self) -> Result<()> {
        if !self.watch {
            return super::words::say(self.render(&self.entries(), usize::MAX)?);
        }
        let (changes, live) = (Changes::subscribe(), !self.json && io::stdout().is_terminal());
        let (mut entries, mut printed) = (self.entries(), None);
        loop {
            if live {
                let height =
                    terminal_size().map_or(usize::MAX, |(_, height)| height.saturating_sub(1));
                let table = self.render(&entries, height)?.replace('\n', "\x1b[K\n");
                writeln!(io::stdout(), "\x1b[H{table}\x1b[K\x1b[J")?;
            } else if printed.as_ref() != Some(&entries) {
                super::words::say(self.render(&entries, usize::MAX)?)?;
                printed = Some(entries.clone());
            }
            // On a terminal the ages move on by themselves.
            let patience = if live { Duration::from_secs(1) } else { Changes::LONGEST };
            if changes.wait(patience) || !live || !watcher_link::is_running() {
                entries = self.entries();
            }
        }
    }

    fn entries(&self) -> Vec<Entry> {
        let mut entries = Board::load().entries();
        entries.retain(|entry| self.state.is_empty() || self.state.contains(&entry.state));
        entries
    }

    fn render(&self, entries: &[Entry], height: usize) -> Result<String> {
        if self.json {
            let write =
                if self.watch { serde_json::to_string } else { serde_json::to_string_pretty };
            return Ok(write(entries)?);
        }
        if entries.is_empty() {
            return Ok("No sessions.".into());
        }
        let columns =
            terminal_size().map(|(width, _)| width).or_else(|| sys::var("COLUMNS")?.parse().ok());
        let colour = io::stdout().is_terminal() && sys::var("NO_COLOR").is_none();
        let lines = table::lines(entries, columns.unwrap_or(usize::MAX), colour, sys::now());
        Ok(lines[..lines.len().min(height)].join("\n"))
    }
}
