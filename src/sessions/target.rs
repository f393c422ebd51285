//! Finds the one session that a `TARGET` names. Whatever is printed for a session names it.

use anyhow::{Result, bail};

use super::store::Key;
use super::{Board, Row};
use crate::core::names::SessionName;
use crate::core::{Session, text};
use crate::tmux::options::LABELS;
use crate::tmux::{Pane, Server};

const MOST_LISTED: usize = 20;
/// A shorter start of an id is too easily a window's number or a word.
const SHORTEST_ID: usize = 6;
const SHORT_TAG: usize = 11;

pub fn find<'a>(board: &'a Board, target: &str) -> Result<Row<'a>> {
    try_find(&board.rows(), target)?.ok_or_else(|| unknown(board, target))
}

/// If the target is on a host whose sessions are missing, why they are.
pub fn absence(board: &Board, target: &str) -> Option<String> {
    board.host(target.trim().split_once(':')?.0)?.absence()
}

/// `None` if no session matches. Several are an error.
pub fn try_find<'a>(rows: &[Row<'a>], target: &str) -> Result<Option<Row<'a>>> {
    let mut found = matching(rows, target.trim());
    // Pane ids and locations repeat across servers, and mean the one that the user is in.
    let here = Server::around_us().filter(|_| target.contains(['%', ':']));
    let is_here = |row: &Row| here.as_ref().is_some_and(|here| row.is_in(here));
    if found.iter().any(is_here) {
        found.retain(is_here);
    }
    if found.len() > 1 {
        bail!("{:?} matches several sessions:\n{}", text::line(target), candidates(&found));
    }
    Ok(found.pop())
}

pub fn unknown(board: &Board, target: &str) -> anyhow::Error {
    if let Some(why) = absence(board, target) {
        return anyhow::anyhow!(why);
    }
    let rows = &board.rows()[..];
    let others = match rows {
        [] => ": there are no sessions".into(),
        _ => format!(". There are:\n{}", candidates(rows)),
    };
    anyhow::anyhow!("no session matches {:?}{others}", text::line(target))
}

/// The pane with this id or location, in the server that a plain `tmux` would talk to.
pub fn pane_without_state<'a>(board: &'a Board, target: &str) -> Option<(&'a Server, &'a Pane)> {
    let is_named = |pane: &Pane| pane.state.is_none() && places(pane).iter().any(|it| it == target);
    board.servers.get(&Server::current()?.id)?.live_panes().find(|(_, pane)| is_named(pane))
}

/// Each way to write a pane's place.
fn places(pane: &Pane) -> Vec<String> {
    let links = [(&pane.session, pane.window)]
        .into_iter()
        .chain(pane.links.iter().map(|(session, window)| (session, *window)));
    let windows = links.flat_map(|(session, window)| {
        [format!("{session}:{window}"), format!("{session}:{}", pane.window_name)]
    });
    let at = windows.flat_map(|window| [format!("{window}.{}", pane.index), window]);
    at.chain([pane.id.clone()]).collect()
}

/// Of the pane that shows this row.
pub fn places_of(row: &Row) -> Vec<String> {
    let far = || {
        let window = row.location().and_then(|it| Some(it.rsplit_once('.')?.0.to_owned()));
        row.location().into_iter().chain(window).chain(row.pane_id.map(String::from)).collect()
    };
    let all = row.pane.map_or_else(far, places);
    if row.in_front { all } else { Vec::new() }
}

/// The words that could be its name, now or later. None of a far session's can be a local one's.
pub fn aliases<'a>(row: &Row<'a>) -> impl Iterator<Item = String> + use<'a> {
    let (given, far) = (row.session().and_then(Session::given_name).map(String::from), row.far);
    let words = given.into_iter().chain(row.worktree()).chain([row.project()]);
    words.map(move |word| far.map_or_else(|| word.clone(), |far| far.prefixed(&word)))
}

/// A target that fits into a tmux range, and that no other session can come to have.
pub fn short_tag(key: &Key) -> String {
    key.tag()[16 - SHORT_TAG..].into()
}

/// The rows that match in the most exact way that any does.
fn matching<'a>(rows: &[Row<'a>], target: &str) -> Vec<Row<'a>> {
    let lower = target.to_lowercase();
    // A text that was cut for want of room has an ellipsis, or a tilde where there is no UTF-8.
    let is_it = |text: &str| {
        let text = text.to_lowercase();
        let cut = lower.split_once(['…', '~']).filter(|(start, _)| !start.is_empty());
        text == lower
            || cut.is_some_and(|(start, end)| text.starts_with(start) && text.ends_with(end))
    };
    let id = |at: usize| rows[at].identity.id.as_deref().unwrap_or_default().to_lowercase();
    let labels =
        std::cell::LazyCell::new(|| LABELS.map(|kind| super::names(rows, |row| row.label(kind))));
    let is_label = |name: &SessionName| is_it(&name.word) || is_it(&name.to_string());
    let is_tag = target.len() >= SHORT_TAG && target.bytes().all(|byte| byte.is_ascii_hexdigit());
    let ways: [&dyn Fn(usize) -> bool; 8] = [
        &|at| is_tag && rows[at].key().is_some_and(|key| key.tag().ends_with(target)),
        &|at| places_of(&rows[at]).iter().any(|place| place == target),
        &|at| is_it(&rows[at].name.to_string()),
        &|at| places_of(&rows[at]).iter().any(|place| is_it(place)),
        &|at| id(at) == lower,
        &|at| aliases(&rows[at]).any(|alias| is_it(&alias)),
        &|at| target.chars().count() >= SHORTEST_ID && id(at).starts_with(&lower),
        &|at| labels.iter().any(|names| is_label(&names[at])),
    ];
    let found = ways.iter().map(|way| {
        (0..rows.len()).filter(|at| way(*at)).map(|at| rows[at].clone()).collect::<Vec<_>>()
    });
    found.filter(|_| !target.is_empty()).find(|found| !found.is_empty()).unwrap_or_default()
}

/// One line for each, starting with a target that names it.
pub fn candidates(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let entry = row.entry();
        let id = entry.session_id.map(|id| id.chars().take(13).collect());
        let names: Vec<String> =
            [Some(entry.name), entry.pane, entry.location, id].into_iter().flatten().collect();
        format!("  {}  {}  ({})", names.join("  "), entry.title, entry.state)
    };
    let more =
        rows.len().checked_sub(MOST_LISTED + 1).map(|more| format!("  and {} more", more + 1));
    rows.iter().take(MOST_LISTED).map(line).chain(more).collect::<Vec<_>>().join("\n")
}
