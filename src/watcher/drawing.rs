//! Keeps each server's `@claude_summary` and `@claude_seen`.

use std::collections::BTreeSet;
use std::time::Duration;

use super::records::Records;
use super::servers::TMUX_TIMEOUT;
use crate::core::State;
use crate::sessions::{Changes, Row, View, nesting};
use crate::sys::{self, child};
use crate::tmux::{self, Command, Pane, Snapshot};
use crate::ui::bar::Bar;

pub fn draw(Records { board, servers, pings, .. }: &mut Records) {
    let modes = pings.modes;
    let (rows, now, idle_after) = (board.rows(), sys::now(), pings.config().idle_after);
    for (id, View { server, snapshot }) in &board.servers {
        let Some((snapshot, followed)) = snapshot.as_ref().zip(servers.answering(id)) else {
            continue;
        };
        let mut here = nesting::rows_for_bar(board, &rows, server);
        let bar = Bar::new(&here, server, snapshot, modes);
        here.retain(|row| row.is_in(server));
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
        commands.extend(seen_marks(&here, snapshot, is_looked_at));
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
    pings.show_status(|| crate::away::overview(&rows, false));
    Changes::announce();
    servers.plan_polls(board, now);
}

/// Tabs and borders read `@claude_seen`. For a pane with no record, nothing else holds that fact.
fn seen_marks(rows: &[Row], snapshot: &Snapshot, looks_at: impl Fn(&str) -> bool) -> Vec<Command> {
    let is_seen = |row: &Row, pane| {
        row.seen() || (row.owner.is_none() && row.state == State::Done && looks_at(pane))
    };
    let shown = rows.iter().filter(|row| row.in_front);
    let seen: BTreeSet<_> =
        shown.filter_map(|row| row.pane_id.filter(|id| is_seen(row, id))).collect();
    let wrong = snapshot.panes.values().filter(|pane| pane.seen != seen.contains(pane.id.as_str()));
    // The rest follow with the next snapshot: one command takes only so many.
    let flip = |pane: &Pane| tmux::set_pane(&pane.id, tmux::SEEN, (!pane.seen).then_some("1"));
    wrong.take(50).map(flip).collect()
}
