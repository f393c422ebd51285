//! The one line for the status bar, in each of the layouts that it can have.

use unicode_width::UnicodeWidthChar;

use crate::core::names::SessionName;
use crate::core::{Standing, text};
use crate::hosts::Host;
use crate::sessions::{Modes, Row, names, target};
use crate::tmux::fitting::{Layouts, MOST_LAYOUTS};
use crate::tmux::{Client, Server, Snapshot, Version, literal};

const MARK_STYLE: &str = "fg=colour16,bg=colour222";
const ABSENT_STYLE: &str = "fg=colour231,bg=colour240";
const MOST_HOSTS_NAMED: usize = 2;
const LABEL_COLUMNS: usize = 20;
const WIDEST: usize = 500;

#[derive(Clone, Debug, PartialEq)]
struct Item {
    standing: Standing,
    label: String,
    /// Where a click goes: a pane of this server, or `%h` and a target on another machine.
    pane: Option<String>,
}

/// A piece of the line, with one column of padding on each side.
#[derive(Clone)]
struct Chip<'a> {
    text: String,
    style: &'a str,
    /// Where a click goes.
    pane: Option<&'a str>,
}

/// How many of the items are named, and how many counts stand for the rest.
#[derive(Clone, Copy)]
struct Layout {
    named: usize,
    counts: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bar {
    items: Vec<Item>,
    marks: Vec<&'static str>,
    /// The hosts whose sessions are missing.
    absent: Vec<String>,
    /// A label says where its pane is.
    pub has_locations: bool,
}

impl Bar {
    /// `shown` is from `nesting::rows_for_bar`, and the snapshot is that of `server`.
    pub fn new(
        shown: &[Row],
        hosts: &[Host],
        server: &Server,
        snapshot: &Snapshot,
        modes: Modes,
    ) -> Bar {
        let names = match snapshot.options.get("label") {
            "project" => shown.iter().map(|row| row.name.clone()).collect(),
            kind => names(shown, |row| row.label(kind)),
        };
        let columns = |row: &Row| LABEL_COLUMNS + row.far.map_or(0, |far| far.host.name.len() + 1);
        let cut: Vec<_> = names
            .iter()
            .zip(shown)
            .map(|(name, row)| text::clip(&name.word, columns(row)) + &name.place)
            .collect();
        let label = |name: &SessionName, short: &String| {
            let is_ambiguous =
                short.contains('…') && cut.iter().filter(|it| *it == short).count() > 1;
            if is_ambiguous {
                text::clip(&name.word, 6 * LABEL_COLUMNS) + &name.place
            } else {
                short.clone()
            }
        };
        let item = |(at, row): (usize, &Row)| Item {
            standing: row.standing(),
            label: text::line(&label(&names[at], &cut[at])),
            pane: row.pane.filter(|_| row.is_in(server)).map(|pane| pane.id.clone()).or_else(
                || row.far.and(row.key()).map(|key| format!("%h{}", target::short_tag(&key))),
            ),
        };
        let muted = modes.is_muted(crate::sys::now()) && !shown.is_empty();
        let marks = [modes.user_left().is_some().then_some("away"), muted.then_some("muted")];
        Bar {
            items: shown.iter().enumerate().map(item).collect(),
            marks: marks.into_iter().flatten().collect(),
            absent: hosts
                .iter()
                .filter(|host| host.absence().is_some())
                .map(|host| text::clip(&host.name, LABEL_COLUMNS))
                .collect(),
            has_locations: cut
                .iter()
                .zip(shown)
                .any(|(label, row)| label.contains(':') && row.far.is_none()),
        }
    }

    pub fn plain(&self, snapshot: &Snapshot, width: Option<usize>) -> String {
        let width = width.unwrap_or_else(|| share(snapshot));
        let chips = self.fit(snapshot, width.saturating_add(2));
        chips.into_iter().map(|chip| chip.text).collect::<Vec<_>>().join("  ")
    }

    /// As the value of an option.
    pub fn styled(&self, snapshot: &Snapshot, width: Option<usize>) -> String {
        draw(snapshot, &self.fit(snapshot, width.unwrap_or_else(|| share(snapshot)).min(WIDEST)))
    }

    /// For the status line to choose from, by the room that it has. `may_spin` means that a pane's title
    /// may have the line drawn many times a second.
    pub fn layouts(&self, snapshot: &Snapshot, may_spin: bool) -> Layouts {
        let widest = snapshot.drawn_clients().map(|client| client.width).max().unwrap_or(80);
        let mut limit = snapshot.options.get("width").parse().unwrap_or(widest).min(WIDEST / 2);
        let (mut all, mut naming_one) = (Vec::new(), None);
        for layout in self.ladder(limit) {
            let chips = self.chips(snapshot, layout);
            if columns(&chips) <= limit {
                limit = columns(&chips).saturating_sub(1);
                naming_one = if layout.named == 1 { Some(chips.clone()) } else { naming_one };
                all.push(chips);
            }
        }
        // The narrow ones differ most, so it is among the wide that some are left out.
        while all.len() > MOST_LAYOUTS {
            let gap = |at: &usize| {
                (columns(&all[at - 1]) - columns(&all[at + 1])) * 1000 / columns(&all[*at])
            };
            all.remove((1..all.len() - 1).min_by_key(gap).unwrap_or(0));
        }
        let waits = self.items.first().is_some_and(|first| first.standing.waits());
        let last_resort = naming_one.filter(|_| waits).or(all.last().cloned()).unwrap_or_default();
        let room =
            |client: &Client| client.width.saturating_sub(client.ceiling.unwrap_or(usize::MAX));
        let sure_room = snapshot.drawn_clients().map(room).min().unwrap_or(usize::MAX);
        Layouts {
            screen: widest,
            sure_room: if may_spin { sure_room } else { 0 },
            fitting: all.iter().map(|chips| (draw(snapshot, chips), columns(chips))).collect(),
            last_resort: draw(snapshot, &last_resort),
        }
    }

    fn fit<'a>(&'a self, snapshot: &'a Snapshot, width: usize) -> Vec<Chip<'a>> {
        let mut all = self.ladder(width).map(|layout| self.chips(snapshot, layout));
        all.find(|chips| columns(chips) <= width).unwrap_or_default()
    }

    /// From the best layout to the worst: names fold into counts, and then the counts go.
    fn ladder(&self, width: usize) -> impl Iterator<Item = Layout> {
        // A few of many panes at work are not worth naming. A few of many that wait are.
        let may_cut = |&named: &usize| {
            let (last, next) = (self.items[named - 1].standing, self.items.get(named));
            last.waits() || next.is_none_or(|next| next.standing != last)
        };
        // A chip has at least its padding, a space and a column for each ASCII letter.
        let mut least = 0;
        let may_fit = |item: &&Item| {
            least += 3 + item.label.bytes().filter(u8::is_ascii).count();
            least <= width
        };
        let cuts = (1..=self.items.iter().take_while(may_fit).count()).rev().filter(may_cut);
        let with_every_count = cuts.map(|named| Layout { named, counts: usize::MAX });
        // The name of the first that waits is worth more than the counts of those that do not.
        let waits = self.items.first().is_some_and(|first| first.standing.waits());
        let kept =
            self.groups(usize::from(waits)).filter(|group| group[0].standing.waits()).count();
        let with_one_name =
            (kept..self.groups(usize::from(waits)).count()).rev().filter(move |_| waits);
        let with_no_name = (1..=self.groups(0).count().max(1)).rev();
        with_every_count
            .chain(with_one_name.map(|counts| Layout { named: 1, counts }))
            .chain(with_no_name.map(|counts| Layout { named: 0, counts }))
    }

    /// Of the items that are not named, those that are counted together.
    fn groups(&self, named: usize) -> impl Iterator<Item = &[Item]> {
        let look = |item: &Item| {
            (item.standing.state(), item.standing.is_question(), item.standing.is_seen())
        };
        self.items[named..].chunk_by(move |a, b| look(a) == look(b))
    }

    fn chips<'a>(&'a self, snapshot: &'a Snapshot, layout: Layout) -> Vec<Chip<'a>> {
        let ascii = snapshot.drawn_clients().any(|client| !client.utf8);
        let options = &snapshot.options;
        let chip = |item: &'a Item, after: String| {
            let plain =
                || after.replace('…', "~").replace('×', "x").replace(|c: char| !c.is_ascii(), "?");
            let text = format!(
                "{}{}",
                options.glyph(item.standing, ascii),
                if ascii { plain() } else { after }
            );
            Chip { text, style: options.style(item.standing), pane: item.pane.as_deref() }
        };
        let names =
            self.items[..layout.named].iter().map(|item| chip(item, format!(" {}", item.label)));
        let counts = self
            .groups(layout.named)
            .take(layout.counts)
            .map(|group| chip(&group[0], format!("×{}", group.len())));
        let mark = |mark: &&str| Chip { text: mark.to_string(), style: MARK_STYLE, pane: None };
        let (cross, times) = if ascii { ("x", "x") } else { ("✗", "×") };
        let absent = match self.absent.len() {
            ..=MOST_HOSTS_NAMED if layout.named > 0 || layout.counts >= self.groups(0).count() => {
                self.absent
                    .iter()
                    .map(|host| format!("{cross} {}", host.replace('…', "~")))
                    .collect()
            }
            0 => Vec::new(),
            count => vec![format!("{cross}{times}{count}")],
        };
        let absent = absent.into_iter().map(|text| Chip { text, style: ABSENT_STYLE, pane: None });
        names.chain(counts).chain(absent).chain(self.marks.iter().map(mark)).collect()
    }
}

/// tmux makes room for each part of a joined emoji, where a terminal draws them as one.
fn columns(chips: &[Chip]) -> usize {
    let parts = |text: &str| text.chars().filter_map(UnicodeWidthChar::width).sum();
    chips.iter().map(|chip| text::width(&chip.text).max(parts(&chip.text)) + 2).sum()
}

fn draw(snapshot: &Snapshot, chips: &[Chip]) -> String {
    let clicks = snapshot.version >= Version(3, 4) && snapshot.options.is_on("click");
    let draw = |chip: &Chip| {
        let drawn = format!("#[{}] {} #[default]", chip.style, literal(&chip.text));
        match chip.pane.filter(|_| clicks) {
            Some(pane) => format!("#[range=user|cs{pane}]{drawn}#[norange]"),
            None => drawn,
        }
    };
    let line: String = chips.iter().map(draw).collect();
    match line.strip_suffix("#[default]#[norange]") {
        _ if line.is_empty() => line,
        Some(start) => format!("#[default]{start}#[norange]#[default]"),
        None => format!("#[default]{line}"),
    }
}

/// The columns for a line that is placed by hand, or on a status line of its own. A format cannot
/// measure what it is itself a part of.
fn share(snapshot: &Snapshot) -> usize {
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
