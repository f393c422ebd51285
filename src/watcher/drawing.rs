//! Keeps each server's `@claude_summary` and `@claude_seen`.

use std::collections::BTreeSet;
use std::time::Duration;

use super::records::Records;
use super::servers::TMUX_TIMEOUT;
use crate::core::State;
use crate::sessions::{Changes, Row, View};
use crate::sys::{self, child};
use crate::tmux::{self, Command, Snapshot};
use crate::ui::bar::Bar;

pub fn draw(Records { board, servers, pings, modes, .. }: &mut Records) {
    let (rows, now, idle_after) = (board.rows(), sys::now(), pings.config().idle_after);
    for (id, View { server, snapshot }) in &board.servers {
        let Some((snapshot, followed)) = snapshot.as_ref().zip(servers.answering(id)) else {
            continue;
        };
        let here = || rows.iter().filter(|row| row.server.is_some_and(|server| server.id == *id));
        let bar = Bar::new(here(), snapshot, *modes, now);
        let line = bar.styled(snapshot, None);
        // A snapshot from before our write does not count against it.
        let is_stale = match &followed.written {
            Some((written, at)) if snapshot.taken < *at + Duration::from_secs(1) => {
                line != *written
            }
            _ => line != snapshot.summary,
        };
        let mut commands =
            Vec::from_iter(is_stale.then(|| tmux::set_global(tmux::SUMMARY, Some(&line))));
        let is_looked_at =
            |pane: &str| !modes.is_away() && snapshot.attention(pane, idle_after, now).looking;
        commands.extend(seen_marks(here(), snapshot, is_looked_at));
        if is_stale || bar != followed.bar {
            let waiting = snapshot.clients.iter().filter(|client| client.runs_summary);
            commands.extend(waiting.map(|client| tmux::refresh_status(&client.name)));
        }
        followed.bar = bar;
        if is_stale || followed.written.is_none() {
            followed.written = Some((line, now));
        }
        if !commands.is_empty() {
            followed.check(server.run_until(commands, child::within(TMUX_TIMEOUT)));
        }
    }
    pings.show_status(*modes, || crate::away::overview(&rows, false));
    Changes::announce();
    servers.plan_polls(board, now);
}

/// Tabs and borders read `@claude_seen`. For a pane with no record, nothing else holds that fact.
fn seen_marks<'a>(
    rows: impl Iterator<Item = &'a Row<'a>>,
    snapshot: &Snapshot,
    is_looked_at: impl Fn(&str) -> bool,
) -> Vec<Command> {
    let is_seen = |row: &Row, pane| {
        row.seen() || (row.owner.is_none() && row.state == State::Done && is_looked_at(pane))
    };
    let seen: BTreeSet<_> = rows
        .filter_map(|row| row.pane_id.filter(|pane| row.in_front && is_seen(row, pane)))
        .collect();
    let wrong = snapshot.panes.values().filter(|pane| pane.seen != seen.contains(pane.id.as_str()));
    // The rest follow with the next snapshot: one command takes only so many.
    wrong
        .take(50)
        .map(|pane| tmux::set_pane(&pane.id, tmux::SEEN, (!pane.seen).then_some("1")))
        .collect()
}
