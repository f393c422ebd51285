//! A pane's screen, made to fit a smaller space with nothing of its text cut off.

use ansi_to_tui::IntoText;
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};

use crate::core::text;

type Cell = (String, Style);

/// The end of `screen`, which has SGR codes. `cursor` is its column and line, where it is to be drawn.
pub fn fit(
    screen: &str,
    cursor: Option<(usize, usize)>,
    width: usize,
    height: usize,
) -> Vec<Line<'static>> {
    let parsed = screen.into_text().unwrap_or_default();
    let cells = |line: &Line| {
        line.styled_graphemes(Style::new()).map(|it| (it.symbol.into(), it.style)).collect()
    };
    let mut lines: Vec<Vec<Cell>> = parsed.lines.iter().map(cells).collect();
    if let Some((column, line)) = cursor.and_then(|(column, at)| Some((column, lines.get_mut(at)?)))
    {
        draw_cursor(line, column);
    }
    let mut lines: Vec<_> =
        lines.into_iter().flat_map(|line| wrap(narrow(line, width), width)).collect();
    lines.dedup_by(|next, line| next.is_empty() && line.is_empty());
    lines.pop_if(|last| last.is_empty());
    if lines.len() > height {
        lines.retain(|line| !line.is_empty());
    }
    let line = |cells: Vec<Cell>| {
        cells.into_iter().map(|(symbol, style)| Span::styled(symbol, style)).collect()
    };
    lines.split_off(lines.len().saturating_sub(height)).into_iter().map(line).collect()
}

fn columns(cells: &[Cell]) -> usize {
    cells.iter().map(|(symbol, _)| text::width(symbol)).sum()
}

fn draw_cursor(line: &mut Vec<Cell>, column: usize) {
    line.extend(vec![(" ".into(), Style::new()); (column + 1).saturating_sub(columns(line))]);
    if let Some(at) = (0..line.len()).find(|at| columns(&line[..=*at]) > column) {
        line[at].1 = line[at].1.add_modifier(Modifier::REVERSED);
    }
}

/// Shortens the rules and the runs of spaces in a line that is too wide.
fn narrow(mut line: Vec<Cell>, width: usize) -> Vec<Cell> {
    while line
        .pop_if(|(symbol, style)| {
            symbol.trim().is_empty() && !style.add_modifier.contains(Modifier::REVERSED)
        })
        .is_some()
    {}
    let is_filler =
        |symbol: &str| symbol == " " || symbol.starts_with(|c| ('─'..='▟').contains(&c));
    let (mut excess, mut kept) = (columns(&line).saturating_sub(width), Vec::<Cell>::new());
    for cell in line.into_iter().rev() {
        let repeats =
            kept.len() > 1 && kept[kept.len() - 2..].iter().all(|(symbol, _)| *symbol == cell.0);
        if excess > 0 && repeats && is_filler(&cell.0) {
            excess -= 1;
        } else {
            kept.push(cell);
        }
    }
    kept.into_iter().rev().collect()
}

fn wrap(line: Vec<Cell>, width: usize) -> Vec<Vec<Cell>> {
    let (mut lines, mut current, mut used) = (Vec::new(), Vec::new(), 0);
    for cell in line {
        used += text::width(&cell.0);
        if used > width {
            lines.push(std::mem::take(&mut current));
            used = text::width(&cell.0);
        }
        current.push(cell);
    }
    lines.into_iter().chain([current]).collect()
}
