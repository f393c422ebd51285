//! Keeps each server's summary, and the marks on its panes.

use std::collections::BTreeMap;
use std::time::Duration;

use super::records::Records;
use super::servers::{Followed, TMUX_TIMEOUT};
use crate::away::{self, Detail};
use crate::core::{Observation, Standing};
use crate::sessions::{Changes, Row, View, nesting, store};
use crate::sys::{self, child, log};
use crate::tmux::fitting::Layouts;
use crate::tmux::{self, Command, Server, Snapshot};
use crate::ui::bar::Bar;

/// One command takes about 16 KB, and the summary and the panes' marks need their part of that.
const LAYOUT_BYTES: usize = 4000;

pub fn draw(Records { board, servers, pings, agenda }: &mut Records) {
    let modes = pings.modes;
    let (rows, now, idle_after) = (board.rows(), sys::now(), pings.config().idle_after);
    for (id, View { server, snapshot }) in &board.servers {
        let Some((snapshot, followed)) = snapshot.as_ref().zip(servers.answering(id)) else {
            continue;
        };
        let mut here = nesting::rows_for_bar(board, &rows, server);
        let bar = Bar::new(&here, &board.hosts, server, snapshot, modes);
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
        if snapshot.is_set_up {
            commands.extend(write_layouts(bar.layouts(snapshot), followed, server));
        }
        let attention = |pane: &str| snapshot.attention(pane, idle_after, now);
        let foreign =
            here.iter().filter(|row| row.owner.is_none() && row.standing() == Standing::Done);
        let undecided = foreign.filter_map(|row| attention(row.pane_id?).undecided_until());
        undecided.for_each(|time| followed.poll_by(time));
        let is_looked_at = |pane: &str| modes.user_left().is_none() && attention(pane).is_looking();
        commands.extend(pane_marks(&here, snapshot, is_looked_at));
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
    for row in rows.iter().filter(|row| row.name.is_own) {
        if let Some(key) = row.session().filter(|it| !it.keeps_own_name()).and(row.key()) {
            log::failure(store::change(&key, |session| {
                session.observe(Observation::NamedApart, now)
            }));
            agenda.visit_now(&key.record);
        }
    }
    pings.show_status(|reach| {
        away::overview(&rows, &board.hosts, Detail::on(reach).min(Detail::Names))
    });
    Changes::announce();
    servers.plan_polls(board, now);
}

/// Returns the commands that go with the summary's own, so that the clients are drawn once.
fn write_layouts(layouts: Layouts, followed: &mut Followed, server: &Server) -> Vec<Command> {
    let before = followed.layouts.replace(layouts.clone());
    let is_known = |option: &(String, Option<&str>)| {
        before.iter().flat_map(Layouts::options).any(|known| known == *option)
    };
    let (mut commands, mut bytes) = (Vec::new(), 0);
    for (name, value) in layouts.options().filter(|option| !is_known(option)) {
        commands.push(tmux::set_global(&name, value));
        bytes += value.map_or(0, str::len);
        if bytes > LAYOUT_BYTES {
            followed.check(
                server.run_until(std::mem::take(&mut commands), child::within(TMUX_TIMEOUT)),
            );
            bytes = 0;
        }
    }
    commands
}

/// Tabs and borders read these. For a pane with no record, nothing else says whether it was seen.
fn pane_marks(rows: &[Row], snapshot: &Snapshot, looks_at: impl Fn(&str) -> bool) -> Vec<Command> {
    let standing = |row: &Row, pane| match row.standing() {
        Standing::Done if row.owner.is_none() && looks_at(pane) => Standing::Seen,
        standing => standing,
    };
    let shown: BTreeMap<_, _> =
        rows.iter().filter_map(|row| Some((row.pane_id?, standing(row, row.pane_id?)))).collect();
    let marks = snapshot.panes.values().flat_map(|pane| {
        let standing = shown.get(pane.id.as_str()).copied().unwrap_or(Standing::Idle);
        let marks = [
            (tmux::SEEN, pane.seen, standing.is_seen()),
            (tmux::QUESTION, pane.is_question, standing.is_question()),
        ];
        let wrong = marks.into_iter().filter(|(_, is_set, wanted)| is_set != wanted);
        wrong.map(|(option, _, wanted)| tmux::set_pane(&pane.id, option, wanted.then_some("1")))
    });
    // The rest follow with the next snapshot: one command takes only so many.
    marks.take(50).collect()
}
