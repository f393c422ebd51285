//! The table of `list` and `pick`.

use crate::core::{State, Time, text};
use crate::sessions::Entry;

/// Below this, a session takes two lines.
const NARROW: usize = 72;
const HEADER: [&str; 7] = ["STATE", "FOR", "WHERE", "AGENT", "PROJECT", "TITLE", "DETAIL"];
const GAP: &str = "  ";

#[derive(Clone, Copy)]
pub struct Layout {
    pub width: usize,
    pub colour: bool,
}

/// Columns and lines of stdout, if it is a terminal.
pub fn terminal_size() -> Option<(usize, usize)> {
    let size =
        rustix::termios::tcgetwinsize(std::io::stdout()).ok().filter(|size| size.ws_col > 0)?;
    Some((size.ws_col.into(), size.ws_row.into()))
}

pub struct Table {
    pub header: String,
    /// The lines of each entry.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(entries: &[Entry], layout: Layout, now: Time) -> Table {
        let (narrow, usual) = (layout.width < NARROW, crate::agent::ALL[0].about().name);
        let mixed = entries.iter().any(|entry| entry.agent != usual);
        let shown = |column: usize| (column != 3 || (mixed && !narrow)) && (column < 5 || !narrow);
        let pick = |cells: [String; 7]| {
            (0..7).zip(cells).filter_map(|(column, cell)| shown(column).then_some(cell)).collect()
        };
        let header: Vec<String> = pick(HEADER.map(String::from));
        let cells: Vec<Vec<String>> = entries.iter().map(|entry| pick(cells(entry, now))).collect();
        let widths = widths(std::iter::once(&header).chain(&cells), layout.width);
        let line = |cells: &[String]| {
            let padded: Vec<_> =
                cells.iter().zip(&widths).map(|(cell, width)| text::pad(cell, *width)).collect();
            text::clip(padded.join(GAP).trim_end(), layout.width)
        };
        let paint = |text: &str, code: &str| {
            if layout.colour { format!("\x1b[{code}m{text}\x1b[22;39m") } else { text.into() }
        };
        let row = |(entry, cells): (&Entry, &Vec<String>)| {
            let word = entry.state.word();
            let first = line(cells).replacen(word, &paint(word, colour(entry)), 1);
            let more = if entry.detail.is_empty() { &entry.title } else { &entry.detail };
            let second = (narrow && !more.is_empty())
                .then(|| text::clip(&format!("{GAP}{more}"), layout.width));
            std::iter::once(first).chain(second).collect()
        };
        let rows = entries.iter().zip(&cells).map(row).collect();
        Table { header: paint(&line(&header), "2"), rows }
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.header).chain(self.rows.iter().flatten()).map(String::as_str)
    }
}

fn cells(entry: &Entry, now: Time) -> [String; 7] {
    [
        entry.state.word().into(),
        if entry.dated { text::age(now.since(entry.since)) } else { "-".into() },
        text::line(entry.location.as_deref().or(entry.pane.as_deref()).unwrap_or("-")),
        entry.agent.clone(),
        entry.project.clone(),
        entry.title.clone(),
        entry.detail.clone(),
    ]
}

fn colour(entry: &Entry) -> &'static str {
    match entry.state {
        State::NeedsYou => "1;31",
        State::Done if entry.seen => "32",
        State::Done => "1;32",
        State::Working => "36",
        State::Idle => "2",
    }
}

/// Takes columns from the widest until the table fits. The last, the detail, counts for half.
fn widths<'a>(rows: impl Iterator<Item = &'a Vec<String>>, width: usize) -> Vec<usize> {
    let mut widths: Vec<usize> = Vec::new();
    for cells in rows {
        widths.resize(cells.len(), 0);
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = text::width(cell).max(*width);
        }
    }
    let last = widths.len() - 1;
    let needed = widths.iter().sum::<usize>() + GAP.len() * last;
    for _ in width..needed {
        let weight = |column: &usize| {
            if *column == last && last > 4 { widths[last] / 2 } else { widths[*column] }
        };
        let widest = (2..=last).max_by_key(weight).unwrap_or(last);
        widths[widest] = widths[widest].saturating_sub(1);
    }
    widths
}
