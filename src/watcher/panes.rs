//! Starts from the panes: notices the agents that have not reported, and looks at their screens.
//!
//! An agent prints as it starts, so a pane that has been silent costs one look at its terminal's time.

use std::collections::HashSet;

use super::records::Records;
use super::servers::TMUX_TIMEOUT;
use crate::agent;
use crate::core::{Life, Session};
use crate::sessions::store::{self, Key, Name};
use crate::sessions::{Arrival, Board, View, reconcile::uses_title};
use crate::sys::{self, child, log, process, tty};
use crate::tmux::{Pane, Place, Snapshot, Version};

/// The first tmux that may read program status reports. No hook tells of one.
const READS_REPORTS: Version = Version(3, 9);

/// Which panes a round looks at.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Those in which a key may just have ended a turn or a dialog that only the screen tells of.
    Typed,
    Printing,
    All,
}

/// Returns whether any pane was within the reach.
pub fn check(records: &mut Records, reach: Reach) -> bool {
    let mut active = Vec::new();
    for view in records.board.servers.values() {
        let Some((snapshot, followed)) =
            view.snapshot.as_ref().zip(records.servers.answering(&view.server.id))
        else {
            continue;
        };
        let (all, before) =
            (reach == Reach::All || std::mem::take(&mut followed.is_new), active.len());
        let is_active = if reach == Reach::Typed { tty::had_input } else { tty::had_output };
        let settled = if all { HashSet::new() } else { settled(&records.board, view, snapshot) };
        let is_due = |pane: &Pane| match settled.contains(&*pane.id) {
            // The next key may be Ctrl-Z.
            true => snapshot.shows(&pane.id) && tty::had_input(&pane.tty),
            false => all || is_active(&pane.tty),
        };
        let panes = snapshot.panes.values().filter(|pane| !pane.dead && is_due(pane));
        active.extend(panes.map(|pane| (view.server.clone(), pane.clone(), snapshot.is_set_up)));
        if active.len() > before && snapshot.version >= READS_REPORTS {
            followed.poll_by(sys::now());
        }
    }

    let is_any = !active.is_empty();
    for (server, pane, is_set_up) in active {
        let name = Name::of_pane(&server, &pane.id);
        let running = |records: &Records| {
            records.board.records.get(&name)?.sessions.iter().rfind(|it| runs(it)).cloned()
        };
        if is_set_up
            && running(records).is_none()
            && let Some(arrival) = Arrival::launched(&server, &pane)
        {
            records.visit(&name, Some(arrival));
        }
        let Some(session) = running(records) else { continue };

        if reads_screen(&session) {
            look_at_screen(
                records,
                &Place { server, pane: pane.id },
                &Key::new(&name, &session),
                &session,
            );
        }
    }
    is_any
}

/// The panes whose output says nothing. No agent can start there, and the one that runs has nothing on
/// its screen to be read: it rests, or tmux tells of its title.
fn settled<'a>(board: &'a Board, view: &View, snapshot: &Snapshot) -> HashSet<&'a str> {
    let is_settled =
        |it: &Session| runs(it) && !reads_screen(it) && (!it.is_mid_turn() || uses_title(it));
    let sessions = board.sessions().filter(|(_, it)| is_settled(it));
    let panes = sessions.filter_map(|(name, _)| name.pane_in(&view.server.id));
    panes.filter(|_| snapshot.version < READS_REPORTS).collect()
}

/// Whether such a key could come at any moment.
pub fn awaits_keys(board: &Board) -> bool {
    board
        .sessions()
        .any(|(name, it)| name.place().is_some() && it.heard().is_some() && reads_screen(it))
}

fn runs(session: &Session) -> bool {
    session.process().is_some() && session.life() == Life::Running && session.ended().is_none()
}

fn reads_screen(session: &Session) -> bool {
    session.needs_screen()
        && (session.heard().is_none() || !agent::of(session.identity()).about().reports_everything)
}

fn look_at_screen(
    records: &mut Records,
    place: &Place,
    key: &Key,
    session: &Session,
) -> Option<()> {
    // Inside an editor's terminal, the pane's screen is the editor's.
    let tty = &records.board.snapshot(&place.server)?.panes.get(&place.pane)?.tty;
    process::terminal(key.process?.pid).filter(|own| own == tty)?;
    let (now, followed) = (sys::now(), records.servers.answering(&place.server.id)?);
    let screen = followed.check(place.capture(child::within(TMUX_TIMEOUT)))?;
    let sight = agent::of(session.identity()).read_screen(&screen);
    // A hook that came meanwhile knows better.
    let note =
        |own: &mut Session| (own.heard() == session.heard()).then(|| own.note_screen(sight, now));
    log::failure(store::change(key, note));
    records.agenda.visit_now(&key.record);
    Some(())
}
