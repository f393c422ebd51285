//! tmux inside tmux, and what else the user cannot see from a server's own panes.

use super::{Board, Row};
use crate::sys::process;
use crate::tmux::{Place, Server};

pub struct Nesting {
    pub client: String,
    /// `None` for a client in a popup.
    pub runs_in: Option<Place>,
}

/// The clients through which `outer` shows a server that is nested in it, the innermost first.
pub fn chain(board: &Board, inner: &Server, outer: &Server) -> Option<Vec<Nesting>> {
    let mut chain: Vec<Nesting> = Vec::new();
    let mut at = board.servers.get(&inner.id)?;
    while at.server.id != outer.id && chain.len() < board.servers.len() {
        let (client, around) = at.snapshot.as_ref()?.clients.iter().find_map(|client| {
            let hosts = |pid| {
                board
                    .servers
                    .values()
                    .find(|view| view.snapshot.as_ref().is_some_and(|it| it.pid == Some(pid)))
            };
            let around = process::lineage(client.pid).find_map(|above| hosts(above.pid))?;
            (around.server.id != at.server.id).then_some((client, around))
        })?;
        let line: Vec<_> = process::lineage(client.pid).map(|above| above.pid).collect();
        let pane = around.snapshot.as_ref()?.panes.values().find(|pane| line.contains(&pane.pid));
        let runs_in =
            pane.map(|pane| Place { server: around.server.clone(), pane: pane.id.clone() });
        chain.push(Nesting { client: client.name.clone(), runs_in });
        at = around;
    }
    (at.server.id == outer.id).then_some(chain)
}

/// What this server's bar shows: its own panes, other machines' sessions, and whatever waits where
/// no other bar is in view.
pub fn rows_for_bar<'a>(board: &Board, rows: &[Row<'a>], server: &Server) -> Vec<Row<'a>> {
    let nested = board.servers.values().filter(|view| chain(board, &view.server, server).is_some());
    let nested: Vec<_> = nested.map(|view| &view.server).collect();
    let is_hidden = |row: &Row| row.pane_id.is_none() || nested.iter().any(|it| row.is_in(it));
    let shown = |row: &&Row| {
        row.in_front
            && if row.is_in(server) {
                row.pane.is_some()
            } else {
                row.far.is_some() || (row.waits() && is_hidden(row))
            }
    };
    rows.iter().filter(shown).cloned().collect()
}
