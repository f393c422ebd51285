//! Keeps each server's `@claude_summary` and `@claude_seen`.

use std::collections::BTreeSet;
use std::time::Duration;

use tmux_interface::{RefreshClient, TmuxCommand};

use super::Watcher;
use super::records::TMUX_PATIENCE;
use crate::board::{Row, View};
use crate::changes::Changes;
use crate::core::{State, Time};
use crate::draw::bar::Bar;
use crate::sys::{self, child};
use crate::tmux;
use crate::tmux::snapshot::Snapshot;

/// Brings `@claude_seen` in line, for tabs and borders. For a pane with no record it is the flag itself.
fn seen_marks<'a>(
    rows: impl Iterator<Item = &'a Row<'a>>,
    snapshot: &Snapshot,
    away: bool,
    idle_after: Duration,
    now: Time,
) -> Vec<TmuxCommand<'static>> {
    let looked_at = |row: &Row, pane| {
        row.owner.is_none()
            && row.state == State::Done
            && !away
            && snapshot.is_looked_at(pane, idle_after, now)
    };
    let seen: BTreeSet<_> = rows
        .filter_map(|row| {
            row.pane_id.filter(|pane| row.in_front && (row.seen() || looked_at(row, *pane)))
        })
        .collect();
    let wrong = snapshot.panes.values().filter(|pane| pane.seen != seen.contains(pane.id.as_str()));
    // The rest follow with the next snapshot: one command takes only so many.
    wrong
        .take(50)
        .map(|pane| tmux::set_pane(&pane.id, tmux::SEEN, (!pane.seen).then_some("1")))
        .collect()
}

impl Watcher {
    pub(super) fn draw(&mut self) {
        let (rows, now) = (self.board.rows(), sys::now());
        for (id, followed) in self.followed.iter_mut().filter(|(_, followed)| !followed.stalled) {
            let View { server, snapshot: Some(snapshot) } = &self.board.servers[id] else {
                continue;
            };
            let here =
                || rows.iter().filter(|row| row.server.is_some_and(|server| server.id == *id));
            let bar = Bar::new(here(), snapshot, self.modes, now);
            let line = bar.styled(snapshot, None);
            let mut commands = Vec::new();
            // A snapshot from before our write does not count against it.
            let held = match &followed.pushed {
                Some((pushed, at)) if snapshot.taken < *at + Duration::from_secs(1) => pushed,
                _ => &snapshot.summary,
            };
            let rewrite = line != *held;
            commands.extend(rewrite.then(|| tmux::set_global(tmux::SUMMARY, Some(&line))));
            commands.extend(seen_marks(
                here(),
                snapshot,
                self.modes.is_away(),
                self.pings.config().idle_after,
                now,
            ));
            if rewrite || bar != followed.bar {
                let waiting = snapshot.clients.iter().filter(|client| client.runs_summary);
                commands.extend(waiting.map(|client| {
                    RefreshClient::new().status_line().target_client(client.name.clone()).build()
                }));
            }
            followed.bar = bar;
            if rewrite || followed.pushed.is_none() {
                followed.pushed = Some((line, now));
            }
            if !commands.is_empty() {
                followed.check(server.run_until(commands, child::within(TMUX_PATIENCE)));
            }
        }
        self.pings.show_status(self.modes, || crate::away::overview(&rows, false));
        Changes::announce();
        self.plan_polls(now);
    }
}
