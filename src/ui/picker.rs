//! A live list with a preview.
//!
//! tmux's own chooser cannot sort by urgency or filter as you type, so this draws its own.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::terminal;

use super::table::{Layout, Table, terminal_size};
use crate::core::text;
use crate::sessions::store::Key;
use crate::sessions::{Board, Changes, Entry, Row, navigate};
use crate::sys::{self, child};

const KEYS: &str = "type to filter · ↑↓ move · Enter go · Esc close";
/// The ages and the preview move on by themselves.
const REDRAW: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Picker {
    filter: String,
    /// By key, so that the choice stays put when the list is sorted anew.
    chosen: Option<Key>,
    notice: String,
}

/// Returns the session that the user chose, with the board that it is on.
pub fn choose() -> Result<Option<(Board, Key)>> {
    let _screen = Screen::take()?;
    let (mut board, mut picker) = (Board::load(), Picker::default());
    let (sender, inputs) = mpsc::channel();
    let for_changes = sender.clone();
    std::thread::spawn(move || while sender.send(Some(event::read())).is_ok() {});
    std::thread::spawn(move || {
        let changes = Changes::subscribe();
        while for_changes.send(None).is_ok() {
            changes.wait(Changes::LONGEST);
            std::thread::sleep(Duration::from_millis(30));
        }
    });
    loop {
        let rows = picker.matching(&board);
        let at = rows.iter().position(|(row, _)| row.key() == picker.chosen).unwrap_or(0);
        picker.chosen = rows.get(at).and_then(|(row, _)| row.key());
        picker.draw(&rows, at)?;
        let key = match inputs.recv_timeout(REDRAW) {
            Ok(Some(input)) => input?,
            Ok(None) => {
                board = Board::load();
                continue;
            }
            Err(_) => continue,
        };
        let Event::Key(KeyEvent { code, modifiers, .. }) = key else { continue };
        let (control, count) = (modifiers.contains(KeyModifiers::CONTROL), rows.len().max(1));
        let step = |by: usize| rows.get((at + by) % count).and_then(|(row, _)| row.key());
        picker.notice.clear();
        match (code, control) {
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), true) => return Ok(None),
            (KeyCode::Down | KeyCode::Tab, _) | (KeyCode::Char('n' | 'j'), true) => {
                picker.chosen = step(1)
            }
            (KeyCode::Up | KeyCode::BackTab, _) | (KeyCode::Char('p' | 'k'), true) => {
                picker.chosen = step(count - 1)
            }
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => _ = picker.filter.pop(),
            (KeyCode::Char('u'), true) => picker.filter.clear(),
            (KeyCode::Char(c), false) => {
                (picker.filter, picker.chosen) = (format!("{}{c}", picker.filter), None)
            }
            (KeyCode::Enter, _) => match rows.get(at).map(|(row, _)| navigate::way_to(&board, row))
            {
                Some(Ok(_)) => return Ok(picker.chosen.map(|key| (board, key))),
                Some(Err(why)) => picker.notice = why.to_string(),
                None => {}
            },
            _ => {}
        }
    }
}

impl Picker {
    /// The rows that have every word of the filter somewhere.
    fn matching<'a>(&self, board: &'a Board) -> Vec<(Row<'a>, Entry)> {
        let filter = self.filter.to_lowercase();
        let matches = |entry: &Entry| {
            let location = entry.location.as_deref().unwrap_or_default();
            let fields = [entry.state.word(), &entry.agent, location, &entry.project, &entry.title];
            let all = format!("{} {}", fields.join(" "), entry.detail).to_lowercase();
            filter.split_whitespace().all(|word| all.contains(word))
        };
        let rows = board.rows().into_iter().map(|row| (row.clone(), row.entry()));
        rows.filter(|(_, entry)| matches(entry)).collect()
    }

    fn draw(&self, rows: &[(Row, Entry)], at: usize) -> Result<()> {
        let (width, height) = terminal_size().unwrap_or((80, 24));
        let entries: Vec<_> = rows.iter().map(|(_, entry)| entry.clone()).collect();
        let layout = Layout { width: width.saturating_sub(2), colour: true };
        let table = Table::new(&entries, layout, sys::now());
        let per_row = table.rows.iter().map(Vec::len).max().unwrap_or(1);
        let room = (height.saturating_sub(3) / 2 / per_row).max(1);
        let hint = if self.notice.is_empty() { KEYS } else { &self.notice };
        let hint = text::clip(hint, width.saturating_sub(text::width(&self.filter) + 5));
        let mut lines = vec![
            format!("> {}\x1b[7m \x1b[0m  \x1b[2m{hint}", self.filter),
            format!("  {}", table.header),
        ];
        let first = (at + 1).saturating_sub(room);
        for (index, row) in table.rows.iter().enumerate().skip(first).take(room) {
            let margin = if index == at { "\x1b[1m▌\x1b[22m " } else { "  " };
            lines.extend(row.iter().map(|line| format!("{margin}{line}")));
        }
        lines.extend(rows.is_empty().then(|| "  No sessions.".into()));
        lines.push(format!("\x1b[2m{}", "─".repeat(width)));
        let preview = rows.get(at).and_then(|(row, _)| preview(row)).unwrap_or_default();
        let preview: Vec<_> = preview.lines().filter(|line| !line.trim().is_empty()).collect();
        let shown = &preview[preview.len().saturating_sub(height.saturating_sub(lines.len()))..];
        // Each line is cleared before it is drawn: at the right edge, clearing after would eat a cell.
        let list: String =
            lines.iter().take(height).map(|line| format!("\x1b[2K{line}\x1b[0m\r\n")).collect();
        let mut out = io::stdout().lock();
        out.write_all(format!("\x1b[0m\x1b[H{list}\x1b[J{}", shown.join("\r\n")).as_bytes())?;
        Ok(out.flush()?)
    }
}

fn preview(row: &Row) -> Option<String> {
    Some(row.place()?.capture(child::within(Duration::from_millis(300))).ok()?.text)
}

/// Raw keys, the other screen, no cursor and no wrapping, until it is dropped.
struct Screen;

impl Screen {
    fn take() -> Result<Screen> {
        terminal::enable_raw_mode()?;
        write!(io::stdout(), "\x1b[?1049h\x1b[?25l\x1b[?7l")?;
        Ok(Screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ =
            write!(io::stdout(), "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l").and(io::stdout().flush());
        let _ = terminal::disable_raw_mode();
    }
}
