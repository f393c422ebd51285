//! The one line for `status-right`.

use std::collections::HashMap;

use crate::core::{State, text};
use crate::sessions::{Modes, Row};
use crate::tmux::{Pane, Server, Snapshot, Version, literal};

const MARK_STYLE: &str = "fg=colour16,bg=colour222";
const LABEL_COLUMNS: usize = 20;
/// The line has to fit into one tmux command, which takes about 16 KB.
const WIDEST: usize = 500;

#[derive(Clone, Debug, PartialEq)]
struct Item {
    state: State,
    seen: bool,
    label: String,
    /// `None` for a session that is not in this server.
    pane: Option<String>,
}

/// A piece of the line, with one column of padding on each side.
struct Chip<'a> {
    text: String,
    style: &'a str,
    /// Where a click goes.
    pane: Option<&'a str>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bar {
    items: Vec<Item>,
    marks: Vec<&'static str>,
    /// A label says where its pane is.
    pub has_locations: bool,
}

impl Bar {
    /// `rows` are from `nesting::rows_for_bar`, and the snapshot is that of `server`.
    pub fn new(rows: &[Row], server: &Server, snapshot: &Snapshot, modes: Modes) -> Bar {
        let kind = snapshot.options.get("label");
        let label = |row: &Row| match (kind, row.pane) {
            ("title", _) => row.title(),
            ("window", Some(pane)) => pane.window_name.clone(),
            ("location", Some(pane)) => pane.location(),
            _ => row.project(),
        };
        let labelled: Vec<_> = rows
            .iter()
            .map(|row| {
                (
                    row,
                    row.pane.filter(|_| row.is_in(server)),
                    text::clip(&label(row), LABEL_COLUMNS),
                )
            })
            .collect();
        let mut twins: HashMap<&str, Vec<&Pane>> = HashMap::new();
        for (_, pane, label) in &labelled {
            twins.entry(label).or_default().extend(pane);
        }
        let item = |(row, pane, label): &(&Row, Option<&Pane>, String)| {
            let place = pane.map(|pane| telling_apart(pane, &twins[label.as_str()]));
            let (label, pane) =
                (label.clone() + &place.unwrap_or_default(), pane.map(|it| it.id.clone()));
            Item { state: row.state, seen: row.seen(), label, pane }
        };
        let muted = modes.is_muted(crate::sys::now()) && !labelled.is_empty();
        let marks = [modes.is_away().then_some("away"), muted.then_some("muted")];
        Bar {
            items: labelled.iter().map(item).collect(),
            marks: marks.into_iter().flatten().collect(),
            has_locations: kind == "location" || twins.len() < labelled.len(),
        }
    }

    pub fn plain(&self, snapshot: &Snapshot, width: Option<usize>) -> String {
        let width = width.unwrap_or_else(|| room(snapshot));
        let chips = self.fit(snapshot, width.saturating_add(2));
        chips.into_iter().map(|chip| chip.text).collect::<Vec<_>>().join("  ")
    }

    /// As the value of an option.
    pub fn styled(&self, snapshot: &Snapshot, width: Option<usize>) -> String {
        let clicks = snapshot.version >= Version(3, 4) && snapshot.options.is_on("click");
        let draw = |chip: Chip| {
            let drawn = format!("#[{}] {} #[default]", chip.style, literal(&chip.text));
            match chip.pane.filter(|_| clicks) {
                Some(pane) => format!("#[range=user|cs{pane}]{drawn}#[norange]"),
                None => drawn,
            }
        };
        let chips = self.fit(snapshot, width.unwrap_or_else(|| room(snapshot)).min(WIDEST));
        let line: String = chips.into_iter().map(draw).collect();
        match line.strip_suffix("#[default]#[norange]") {
            _ if line.is_empty() => line,
            Some(start) => format!("#[default]{start}#[norange]#[default]"),
            None => format!("#[default]{line}"),
        }
    }

    /// Names as many panes as fit, and counts the rest.
    fn fit<'a>(&'a self, snapshot: &'a Snapshot, width: usize) -> Vec<Chip<'a>> {
        // A few of many panes at work are not worth naming. A few of many that wait are.
        let may_cut = |&named: &usize| {
            let next = self.items.get(named).map(|item| item.state);
            let last = named.checked_sub(1).map(|last| self.items[last].state);
            next != last || last.is_none_or(|state| state <= State::Done)
        };
        let columns =
            |chips: &[Chip]| chips.iter().map(|chip| text::width(&chip.text) + 2).sum::<usize>();
        let layouts = (0..=self.items.len().min(width / 5)).rev().filter(may_cut);
        let mut layouts = layouts.map(|named| self.chips(snapshot, named));
        layouts.find(|chips| columns(chips) <= width).unwrap_or_else(|| {
            let mut chips = self.chips(snapshot, 0);
            while columns(&chips) > width {
                chips.pop();
            }
            chips
        })
    }

    fn chips<'a>(&'a self, snapshot: &'a Snapshot, named: usize) -> Vec<Chip<'a>> {
        let ascii = snapshot.drawn_clients().any(|client| !client.utf8);
        let options = &snapshot.options;
        let chip = |item: &'a Item, after: String| {
            let plain = || after.replace('…', "~").replace(|c: char| !c.is_ascii(), "?");
            let text = format!(
                "{}{}",
                options.glyph(item.state, ascii),
                if ascii { plain() } else { after }
            );
            Chip { text, style: options.style(item.state, item.seen), pane: item.pane.as_deref() }
        };
        let (named, counted) = self.items.split_at(named);
        let names = named.iter().map(|item| chip(item, format!(" {}", item.label)));
        let groups = counted.chunk_by(|a, b| a.state == b.state);
        let counts = groups.map(|group| chip(&group[0], group.len().to_string()));
        let mark = |mark: &&str| Chip { text: mark.to_string(), style: MARK_STYLE, pane: None };
        names.chain(counts).chain(self.marks.iter().map(mark)).collect()
    }
}

/// The shortest end of a location that no other pane with the same label shares.
fn telling_apart(pane: &Pane, twins: &[&Pane]) -> String {
    if twins.len() == 1 {
        return String::new();
    }
    let one_session = twins.iter().all(|twin| twin.session == pane.session);
    let session =
        if one_session { String::new() } else { format!(":{}", text::line(&pane.session)) };
    let in_window =
        twins.iter().filter(|twin| twin.window == pane.window && twin.session == pane.session);
    let index = if in_window.count() > 1 { format!(".{}", pane.index) } else { String::new() };
    format!("{session}:{}{index}", pane.window)
}

/// The columns that the line may take in the narrowest client.
fn room(snapshot: &Snapshot) -> usize {
    let screen = snapshot.drawn_clients().map(|client| client.width).min().unwrap_or(WIDEST);
    let own_line = snapshot.options.is_on("line");
    // The window list and the user's own segments keep 80 columns where there are that many.
    let share =
        if own_line { screen } else { screen.saturating_sub(80).clamp(screen / 3, screen / 2) };
    let wanted = snapshot.options.get("width").parse().unwrap_or(share).min(screen);
    wanted.min(snapshot.room.filter(|_| !own_line).unwrap_or(usize::MAX))
}

/// The output of `#(…)` is expanded once more than an option is, except for `#` before `[`.
pub fn for_job(styled: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in styled.char_indices() {
        escaped.push(c);
        if c == '#' && !styled[at..].trim_start_matches('#').starts_with('[') {
            escaped.push('#');
        }
    }
    escaped
}
