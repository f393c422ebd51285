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

#[derive(Clone, PartialEq)]
struct Listing {
    entries: Vec<Entry>,
    /// Of the hosts whose sessions are missing.
    absences: Vec<String>,
}

impl List {
    pub fn run(self) -> Result<()> {
        if !self.watch {
            return self.print(&self.look());
        }
        let (changes, live) = (Changes::subscribe(), !self.json && io::stdout().is_terminal());
        let (mut listing, mut printed) = (self.look(), None);
        loop {
            if live {
                let height =
                    terminal_size().map_or(usize::MAX, |(_, height)| height.saturating_sub(1));
                let table = self.render(&listing, height)?.replace('\n', "\x1b[K\n");
                writeln!(io::stdout(), "\x1b[H{table}\x1b[K\x1b[J")?;
            } else if printed.as_ref() != Some(&listing) {
                self.print(&listing)?;
                printed = Some(listing.clone());
            }
            // On a terminal the ages move on by themselves.
            let patience = if live { Duration::from_secs(1) } else { Changes::LONGEST };
            if changes.wait(patience) || !live || !watcher_link::is_running() {
                listing = self.look();
            }
        }
    }

    fn look(&self) -> Listing {
        let board = Board::load();
        let mut entries = board.entries();
        entries.retain(|entry| self.state.is_empty() || self.state.contains(&entry.state));
        Listing { entries, absences: board.absences() }
    }

    fn print(&self, listing: &Listing) -> Result<()> {
        listing
            .absences
            .iter()
            .filter(|_| self.json)
            .for_each(|why| eprintln!("claude-state: {why}"));
        super::words::say(self.render(listing, usize::MAX)?)
    }

    fn render(&self, Listing { entries, absences }: &Listing, height: usize) -> Result<String> {
        if self.json {
            let write =
                if self.watch { serde_json::to_string } else { serde_json::to_string_pretty };
            return Ok(write(entries)?);
        }

        let columns =
            terminal_size().map(|(width, _)| width).or_else(|| sys::var("COLUMNS")?.parse().ok());
        let colour = io::stdout().is_terminal() && sys::var("NO_COLOR").is_none();
        let mut lines = table::lines(entries, columns.unwrap_or(usize::MAX), colour, sys::now());
        if entries.is_empty() {
            lines = vec!["No sessions.".into()];
        }
        lines.truncate(height.saturating_sub(absences.len()));
        Ok([&lines[..], absences].concat().join("\n"))
    }
}
