//! Keeps each server's summary, and the states and marks of its panes.

use std::collections::HashMap;
use std::time::Duration;

use super::records::Records;
use super::servers::Followed;
use crate::away::{self, Detail};
use crate::core::{Observation, Standing};
use crate::sessions::{Board, Changes, Row, View, nesting, reconcile, store};
use crate::sys::{self, log};
use crate::tmux::{self, Command, Snapshot, fitting, hooks, titles};
use crate::ui::bar::Bar;

/// One write to each server: the panes whose state has changed, and the bar.
pub fn draw(records: &mut Records) {
    let Records { board, servers, pings, agenda, unwritten } = records;
    let (rows, now, mut writes) = (board.rows(), sys::now(), Vec::new());
    for (id, View { server, snapshot }) in &board.servers {
        let Some((snapshot, followed)) = snapshot.as_ref().zip(servers.answering(id)) else {
            continue;
        };
        let mut panes: Vec<_> =
            unwritten.extract_if(.., |it| it.name.pane_in(id).is_some()).collect();
        let mut commands: Vec<_> = panes.iter_mut().flat_map(reconcile::begin_write).collect();
        let mut here = nesting::rows_for_bar(board, &rows, server);
        let bar = Bar::new(&here, &board.hosts, server, snapshot, pings.modes);
        here.retain(|row| row.is_in(server));
        let titles = expected_titles(board, id, snapshot, followed);
        commands.extend(bar_commands(bar, snapshot, followed));
        let attention = |pane: &str| snapshot.attention(pane, pings.config().idle_after, now);
        let foreign =
            here.iter().filter(|row| row.owner.is_none() && row.standing() == Standing::Done);
        let undecided = foreign.filter_map(|row| attention(row.pane_id?).undecided_until());
        undecided.for_each(|time| followed.poll_by(time));
        let is_looked_at =
            |pane: &str| pings.modes.user_left().is_none() && attention(pane).is_looking();
        commands.extend(pane_marks(&here, snapshot, is_looked_at));
        commands.extend(titles);
        if !commands.is_empty() {
            writes.push((panes, followed.write(server, &commands)));
        }
    }
    let newly_named = rows
        .iter()
        .filter(|row| row.name.is_own && row.session().is_some_and(|it| !it.keeps_own_name()));
    let newly_named: Vec<_> = newly_named.filter_map(Row::key).collect();
    // Those of a server that has stopped meanwhile are written when it answers again.
    unwritten.drain(..).for_each(|mut locked| _ = log::failure(locked.save()));
    newly_named.iter().for_each(|key| agenda.visit_now(&key.record));
    writes.into_iter().for_each(|(panes, ran)| records.note_written(panes, &ran));
    for key in newly_named {
        log::failure(store::change(&key, |it| it.observe(Observation::NamedApart, now)));
    }
}

/// What follows from a drawing, and can wait until the hooks have been let go.
pub fn announce(Records { board, servers, pings, .. }: &mut Records) {
    pings.show_status(|reach| {
        away::overview(&board.rows(), &board.hosts, Detail::on(reach).min(Detail::Names))
    });
    Changes::announce();
    servers.plan_polls(board, sys::now());
}

fn bar_commands(bar: Bar, snapshot: &Snapshot, followed: &mut Followed) -> Vec<Command> {
    let line = bar.styled(snapshot, None);
    // A snapshot from before our write does not count against it.
    let is_stale = match &followed.written {
        Some((written, at)) if snapshot.taken < *at + Duration::from_secs(1) => line != *written,
        _ => line != snapshot.summary,
    };
    let mut commands = Vec::new();
    if snapshot.is_set_up {
        let layouts = bar.layouts(snapshot, !followed.titles.is_empty()).variables();
        commands = fitting::write(&layouts, &followed.layouts);
        followed.layouts = layouts;
    }
    // Only an option makes tmux draw the new layouts.
    if is_stale || !commands.is_empty() {
        commands.push(tmux::set_global(tmux::SUMMARY, Some(&line)));
    }
    if is_stale || bar != followed.bar {
        let waiting = snapshot.clients.iter().filter(|client| client.runs_summary);
        commands.extend(waiting.map(|client| tmux::refresh_status(&client.name)));
    }
    followed.bar = bar;
    if is_stale || followed.written.is_none() {
        followed.written = Some((line, sys::now()));
    }
    commands
}

/// For the panes whose title is a witness.
fn expected_titles(
    board: &Board,
    id: &str,
    snapshot: &Snapshot,
    followed: &mut Followed,
) -> Vec<Command> {
    let titled = board.sessions().filter(|(_, session)| reconcile::uses_title(session));
    let panes = titled.filter_map(|(name, _)| snapshot.live_pane(name.pane_in(id)?));
    let patterns: HashMap<_, _> =
        panes.map(|pane| (pane.id.clone(), titles::pattern(&pane.title))).collect();
    let before = std::mem::replace(&mut followed.titles, patterns);
    let gone = before.keys().filter(|pane| !followed.titles.contains_key(*pane));
    let changed =
        followed.titles.iter().filter(|(pane, pattern)| before.get(*pane) != Some(pattern));
    let mut commands: Vec<_> =
        changed.map(|(pane, pattern)| titles::expect(pane, Some(pattern))).collect();
    if before.is_empty() != followed.titles.is_empty() {
        commands.push(hooks::follow_titles(before.is_empty()));
    }
    // A title may have changed since the snapshot.
    commands.extend((!commands.is_empty()).then(hooks::signal));
    commands.into_iter().chain(gone.map(|pane| titles::expect(pane, None))).collect()
}

/// Tabs and borders read these. For a pane with no record, nothing else says whether it was seen.
fn pane_marks(rows: &[Row], snapshot: &Snapshot, looks_at: impl Fn(&str) -> bool) -> Vec<Command> {
    let standing = |row: &Row, pane| match row.standing() {
        Standing::Done if row.owner.is_none() && looks_at(pane) => Standing::Seen,
        standing => standing,
    };
    let shown: HashMap<_, _> =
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
    marks.collect()
}
