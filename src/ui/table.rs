//! The table of `list` and `pick`.

use crate::core::{Standing, Time, text};
use crate::sessions::Entry;

/// Below this, `list` gives a session two lines.
const NARROW: usize = 72;
const GAP: &str = "  ";

#[derive(Clone, Copy, PartialEq)]
enum Column {
    State,
    For,
    Name,
    Where,
    Agent,
    Project,
    Branch,
    Title,
    Detail,
}

use Column::*;

impl Column {
    const ALL: [Column; 9] = [State, For, Name, Where, Agent, Project, Branch, Title, Detail];

    fn heading(self) -> &'static str {
        ["STATE", "FOR", "NAME", "WHERE", "AGENT", "PROJECT", "BRANCH", "TITLE", "DETAIL"]
            [self as usize]
    }

    /// Whether it says anything of this session that the name does not.
    fn says_more(self, entry: &Entry) -> bool {
        match self {
            Agent => entry.agent != crate::agent::ALL[0].about().name,
            Project => {
                let host = entry.host.as_ref().map_or(0, |host| host.len() + 1);
                !entry.name[host..].starts_with(&entry.project)
            }
            Branch => entry.branch.is_some(),
            _ => true,
        }
    }

    fn cell(self, entry: &Entry, has_title: bool, now: Time) -> String {
        match self {
            State => entry.state.word().into(),
            For if entry.dated => text::age(now.since(entry.since)),
            For => "-".into(),
            Name => text::line(&entry.name),
            Where => text::line(entry.location.as_deref().or(entry.pane.as_deref()).unwrap_or("-")),
            Agent => entry.agent.clone(),
            Project => entry.project.clone(),
            Branch => entry.branch.clone().unwrap_or("-".into()),
            Title => entry.title.clone(),
            Detail => {
                let words = if entry.detail.is_empty() && !has_title {
                    &entry.title
                } else {
                    &entry.detail
                };
                format!("{}{words}", if entry.muted { "(muted) " } else { "" })
            }
        }
    }
}

/// Columns and lines of stdout, if it is a terminal.
pub fn terminal_size() -> Option<(usize, usize)> {
    let size =
        rustix::termios::tcgetwinsize(std::io::stdout()).ok().filter(|size| size.ws_col > 0)?;
    Some((size.ws_col.into(), size.ws_row.into()))
}

pub struct Table {
    pub header: String,
    /// One line for each entry, which starts with its state.
    pub rows: Vec<String>,
}

impl Table {
    fn for_list(entries: &[&Entry], width: usize, now: Time) -> Table {
        let least_width = |column| match column {
            Branch => 40,
            Where => 56,
            Agent | Detail => NARROW,
            Title => 110,
            Project => 130,
            _ => 0,
        };
        Table::new(entries, width, least_width, now)
    }

    /// What waits matters most here, and the preview's heading has the rest.
    pub fn for_picker(entries: &[&Entry], width: usize, now: Time) -> Table {
        let least_width = |column| match column {
            Agent => 70,
            Where => 90,
            Title => 120,
            Branch | Project => 150,
            _ => 0,
        };
        Table::new(entries, width, least_width, now)
    }

    fn new(entries: &[&Entry], width: usize, least_width: fn(Column) -> usize, now: Time) -> Table {
        let is_shown = |column: &Column| {
            width >= least_width(*column) && entries.iter().any(|it| column.says_more(it))
        };
        let columns: Vec<_> = Column::ALL.into_iter().filter(is_shown).collect();
        let header: Vec<String> = columns.iter().map(|column| column.heading().into()).collect();
        let cells = |entry: &&Entry| {
            columns.iter().map(|it| it.cell(entry, columns.contains(&Title), now)).collect()
        };
        let cells: Vec<Vec<String>> = entries.iter().map(cells).collect();
        let widths = widths(&columns, std::iter::once(&header).chain(&cells), width);
        let line = |cells: &Vec<String>| {
            let padded: Vec<_> =
                cells.iter().zip(&widths).map(|(cell, width)| text::pad(cell, *width)).collect();
            text::clip(padded.join(GAP).trim_end(), width)
        };
        Table { header: line(&header), rows: cells.iter().map(line).collect() }
    }
}

/// As `list` prints it.
pub fn lines(entries: &[Entry], width: usize, colour: bool, now: Time) -> Vec<String> {
    let table = Table::for_list(&Vec::from_iter(entries), width, now);
    let paint = |text: &str, code: &str| {
        if colour { format!("\x1b[{code}m{text}\x1b[22;39m") } else { text.into() }
    };
    let mut lines = vec![paint(&table.header, "2")];
    for (entry, line) in entries.iter().zip(&table.rows) {
        let word = entry.state.word();
        lines.push(line.replacen(word, &paint(word, style_code(entry.standing)), 1));
        let more = (width < NARROW)
            .then(|| Detail.cell(entry, false, now))
            .filter(|more| !more.is_empty());
        lines.extend(more.map(|more| text::clip(&format!("{GAP}{more}"), width)));
    }
    lines
}

/// In the terminal's own colours, as the parameters of an SGR sequence.
pub fn style_code(standing: Standing) -> &'static str {
    match standing {
        Standing::Dialog | Standing::Failure => "1;31",
        Standing::Question => "1;33",
        Standing::Done => "1;32",
        Standing::SeenQuestion | Standing::Seen => "32",
        Standing::Working => "36",
        Standing::Idle => "2",
    }
}

/// Takes from the widest until the table fits. The name and the detail count for half.
fn widths<'a>(
    columns: &[Column],
    rows: impl Iterator<Item = &'a Vec<String>>,
    width: usize,
) -> Vec<usize> {
    let mut widths = vec![0; columns.len()];
    for cells in rows {
        widths
            .iter_mut()
            .zip(cells)
            .for_each(|(width, cell)| *width = text::width(cell).max(*width));
    }
    let needed =
        widths.iter().map(|width| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len());
    for _ in width..needed {
        let weight = |at: &usize| {
            if matches!(columns[*at], Name | Detail) { widths[*at] / 2 } else { widths[*at] }
        };
        let Some(widest) = (2..columns.len()).filter(|at| widths[*at] > 0).max_by_key(weight)
        else {
            break;
        };
        widths[widest] -= 1;
    }
    widths
}
