//! `jump`: to the pane that waits, and back.

use anyhow::{Context, Result};

use crate::sessions::navigate::{Trip, caller, go, needs_window, way_to};
use crate::sessions::{Board, target};
use crate::tmux::{Place, Server};

#[derive(clap::Args)]
pub struct Jump {
    /// A session's name, a pane id, session:window[.pane] or a session id
    target: Option<String>,
    /// Return to where you were before you jumped
    #[arg(long, conflicts_with = "target")]
    back: bool,
    /// The tmux client to move, which also gets any message [default: the one in use]
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
}

impl Jump {
    pub fn run(self) -> Result<()> {
        let board = Board::load();
        let outcome = self.jump(&board);
        match (&self.client, Server::current()) {
            // From a key, anything printed would cover the pane.
            (Some(client), Some(server)) => {
                let message = outcome.unwrap_or_else(|error| Some(format!("{error:#}")));
                message.map_or(Ok(()), |message| server.tell(client, &message))
            }
            _ => outcome?.map_or(Ok(()), super::words::say),
        }
    }

    /// Returns what to say if there was nowhere to go.
    fn jump(&self, board: &Board) -> Result<Option<String>> {
        let (rows, caller) = (board.rows(), caller(board, self.client.as_deref()));
        if self.back {
            let (server, client) = caller.context("no tmux client is attached")?;
            let Some(trip) = Trip::last(server, client) else {
                return Ok(Some("No jump to go back from.".into()));
            };
            let here = Trip { origin: client.pane.clone(), visited: Vec::new() };
            return here.go(server, client, &trip.origin).map(|()| None).context("cannot go back");
        }
        if let Some(target) = &self.target {
            return go(board, &target::find(board, target)?, caller).map(|()| None);
        }
        let waiting: Vec<_> = rows.iter().filter(|row| row.waits() && row.in_front).collect();
        // Each with the pane of our own server through which it is seen.
        let (mut others, mut out_of_reach) = (Vec::new(), None);
        for row in &waiting {
            if needs_window(row) {
                others.push((row, String::new()));
                continue;
            }
            let Ok((steps, place)) = way_to(board, row) else {
                out_of_reach.get_or_insert(row);
                continue;
            };
            let is_shown = |(client, inner): &(String, Place)| {
                board
                    .snapshot(&inner.server)
                    .is_some_and(|it| it.clients_at(&inner.pane).any(|at| at.name == *client))
            };
            if !(caller.is_some_and(|(_, client)| client.pane == place.pane)
                && steps.iter().all(is_shown)
                && row.far.is_none_or(|far| far.shown_in().is_some()))
            {
                others.push((row, place.pane));
            }
        }
        let visited = caller.map(|(server, client)| Trip::current(server, client).visited);
        let unvisited =
            others.iter().find(|(_, pane)| !visited.iter().flatten().any(|it| it == pane));
        match unvisited.or(others.first()).map(|(row, _)| *row).or(out_of_reach) {
            Some(next) => go(board, next, caller).map(|()| None),
            None if waiting.is_empty() => Ok(Some("Nothing is waiting.".into())),
            None => Ok(Some("Nothing else is waiting.".into())),
        }
    }
}
