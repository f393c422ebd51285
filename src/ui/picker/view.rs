//! Draws the picker: the filter, the list, the chosen pane, and the keys.

use ansi_to_tui::IntoText;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};

use super::inbox::{Inbox, Item};
use super::preview;
use crate::core::{Time, text};
use crate::sessions::Entry;
use crate::tmux::Capture;
use crate::tmux::options::Options;
use crate::ui::table::{Table, style_code};

/// The most useful first: those that do not fit are left out.
const KEYS: [(&str, &str); 8] = [
    ("Tab", "answer"),
    ("Enter", "go"),
    ("Esc", "close"),
    ("^D", "dismiss"),
    ("^R", "unread"),
    ("^S", "mute"),
    ("↑↓", "move"),
    ("PgUp PgDn", "page"),
];
const LEAST_ROWS: u16 = 6;
/// The filter, the preview's heading and the keys.
const OTHER_LINES: u16 = 3;

pub struct Scene<'a> {
    /// Of the chosen session's pane.
    pub screen: Option<&'a Capture>,
    pub options: &'a Options,
    pub now: Time,
}

pub fn draw(frame: &mut Frame, inbox: &mut Inbox, scene: &Scene) {
    let Rect { width, height, .. } = frame.area();
    let room = height.saturating_sub(OTHER_LINES);
    let rows = (room / 3).max(LEAST_ROWS).min(room).min(inbox.total().clamp(1, 1000) as u16);
    let at = inbox.position().unwrap_or(0);
    let last_page = inbox.items().count().saturating_sub(rows.into());
    inbox.first = inbox.first.min(at).min(last_page).max((at + 1).saturating_sub(rows.into()));
    inbox.list_lines = 1..1 + rows;

    let columns = usize::from(width);
    let mut lines = vec![filter_line(inbox, columns)];
    lines.extend(
        list(inbox, scene, columns).chain(std::iter::repeat(Line::default())).take(rows.into()),
    );
    lines.push(heading(inbox, columns));
    lines.extend(match (scene.screen, inbox.chosen()) {
        (Some(screen), _) => {
            let cursor = (inbox.is_typing() && screen.shows_cursor)
                .then_some((screen.cursor_column, screen.cursor_line));
            preview::fit(&screen.text, cursor, columns, (room - rows).into())
        }
        (None, Some(item)) => preview::fit(&item.entry.detail, None, columns, (room - rows).into()),
        (None, None) => Vec::new(),
    });
    lines.resize(height.saturating_sub(1).into(), Line::default());
    lines.push(footer(inbox, columns));
    frame.render_widget(Text::from(lines), frame.area());
}

fn filter_line(inbox: &Inbox, columns: usize) -> Line<'static> {
    let waiting = inbox.items().filter(|item| item.entry.standing.waits()).count();
    let absent = match &inbox.absent[..] {
        [] => String::new(),
        [host] => format!("✗ {host} is out of reach · "),
        hosts => format!("✗ {} hosts are out of reach · ", hosts.len()),
    };
    let counts = format!(
        "{absent}{waiting} waiting · {}/{} ",
        inbox.position().map_or(0, |at| at + 1),
        inbox.items().count()
    );
    let cursor = if inbox.is_typing() { " ".into() } else { " ".reversed() };
    let hint = if inbox.filter.is_empty() && !inbox.is_typing() { "type to filter" } else { "" };
    let left = Line::from(vec!["> ".bold(), inbox.filter.clone().into(), cursor, hint.dim()]);
    let gap = " ".repeat(columns.saturating_sub(left.width() + text::width(&counts)));
    left + Span::from(gap) + counts.dim()
}

fn list<'a>(
    inbox: &'a Inbox,
    scene: &'a Scene,
    columns: usize,
) -> impl Iterator<Item = Line<'static>> {
    let entries: Vec<_> = inbox.items().map(|item| &item.entry).collect();
    let (table, chosen) =
        (Table::for_picker(&entries, columns.saturating_sub(4), scene.now), inbox.position());
    let none = entries
        .is_empty()
        .then(|| Line::from(if inbox.total() == 0 { "  No sessions." } else { "  None matches." }));
    let line = move |(at, (entry, row)): (usize, (&Entry, String))| {
        let (word, glyph) =
            (entry.state.word(), text::pad(scene.options.glyph(entry.standing, false), 1));
        let painted = format!("\x1b[{}m{glyph} {word}", style_code(entry.standing));
        let state = painted.into_text().unwrap_or_default().lines.into_iter().flatten();
        let rest = Span::from(row.strip_prefix(word).unwrap_or_default().to_owned());
        let (margin, rest) =
            if Some(at) == chosen { ("▌ ".blue(), rest.bold()) } else { ("  ".into(), rest) };
        [margin].into_iter().chain(state).chain([rest]).collect()
    };
    entries.into_iter().zip(table.rows).enumerate().skip(inbox.first).map(line).chain(none)
}

fn heading(inbox: &Inbox, columns: usize) -> Line<'static> {
    let about = |Item { entry, .. }: &Item| {
        let parts =
            [Some(&entry.name), entry.location.as_ref(), entry.branch.as_ref(), Some(&entry.title)];
        let mut shown: Vec<&str> = Vec::new();
        parts
            .into_iter()
            .flatten()
            .filter(|part| !part.is_empty())
            .for_each(|part| shown.extend((!shown.contains(&&**part)).then_some(&**part)));
        let typing = if inbox.is_typing() { "typing in " } else { "" };
        format!(" {typing}{} ", text::line(&shown.join(" · ")))
    };
    let words = text::clip(&inbox.chosen().map_or_default(about), columns.saturating_sub(4));
    let rule = "─".repeat(columns.saturating_sub(2 + text::width(&words)));
    let style =
        if inbox.is_typing() { Style::new().yellow().reversed() } else { Style::new().dim() };
    Line::styled(format!("──{words}{rule}"), style)
}

fn footer(inbox: &Inbox, columns: usize) -> Line<'static> {
    if !inbox.notice.is_empty() {
        return Line::from(format!(" {}", text::line(&inbox.notice))).yellow().bold();
    }
    let while_typing = [("^Q", "back to the list"), ("", "every other key goes to the agent")];
    let mut line = Line::default();
    for (key, what) in if inbox.is_typing() { &while_typing[..] } else { &KEYS } {
        let longer = line.clone() + format!(" {key}").bold() + format!(" {what} ").dim();
        line = if longer.width() <= columns + 1 { longer } else { line };
    }
    line
}
