//! Finds the one session that a `TARGET` names.

use anyhow::{Result, bail};

use super::Row;
use crate::core::text;
use crate::tmux::{Pane, Server};

const MOST_LISTED: usize = 20;

pub fn find<'a>(rows: &[Row<'a>], target: &str) -> Result<Row<'a>> {
    let mut found = matching(rows, target);
    // Pane ids and locations repeat across servers, and mean the one that the user is in.
    let here = Server::around_us().filter(|_| target.contains(['%', ':']));
    let is_here = |row: &Row| here.as_ref().is_some_and(|here| row.is_in(here));
    if found.iter().any(is_here) {
        found.retain(is_here);
    }
    let target = text::line(target);
    match found.len() {
        1 => Ok(found.remove(0)),
        0 if rows.is_empty() => bail!("no session matches {target:?}: there are no sessions"),
        0 => bail!("no session matches {target:?}. There are:\n{}", candidates(rows)),
        _ => bail!("{target:?} matches several sessions:\n{}", candidates(&found)),
    }
}

/// Each way to write a pane's place.
pub fn places(pane: &Pane) -> Vec<String> {
    let names = [pane.window.to_string(), pane.window_name.clone()]
        .map(|it| format!("{}:{it}", pane.session));
    let at = names.into_iter().flat_map(|name| [format!("{name}.{}", pane.index), name]);
    at.chain([pane.id.clone()]).collect()
}

/// Of the pane that shows this row.
pub fn places_of(row: &Row) -> Vec<String> {
    let all = row.pane.map_or_else(|| Vec::from_iter(row.pane_id.map(String::from)), places);
    if row.in_front { all } else { Vec::new() }
}

/// The rows that match in the most exact way that any does.
fn matching<'a>(rows: &[Row<'a>], target: &str) -> Vec<Row<'a>> {
    let id = |row: &Row<'a>| row.session().and_then(|session| session.identity().id.as_deref());
    let ways: [&dyn Fn(&Row<'a>) -> bool; 4] = [
        &|row| places_of(row).iter().any(|place| place == target),
        &|row| id(row) == Some(target),
        &|row| row.project() == target,
        &|row| id(row).is_some_and(|id| id.starts_with(target)),
    ];
    let found =
        ways.iter().map(|way| rows.iter().filter(|row| way(row)).cloned().collect::<Vec<_>>());
    found.filter(|_| !target.is_empty()).find(|found| !found.is_empty()).unwrap_or_default()
}

/// One line for each, starting with a target that names it.
pub fn candidates(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let entry = row.entry();
        let id = entry.session_id.map(|id| id.chars().take(13).collect());
        let names: Vec<String> = [entry.pane, entry.location, id].into_iter().flatten().collect();
        format!("  {}  {}  {}  ({})", names.join("  "), entry.project, entry.title, entry.state)
    };
    let more =
        rows.len().checked_sub(MOST_LISTED + 1).map(|more| format!("  and {} more", more + 1));
    rows.iter().take(MOST_LISTED).map(line).chain(more).collect::<Vec<_>>().join("\n")
}
