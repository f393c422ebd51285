//! `jump`: to the pane that waits, and back.

use anyhow::{Context, Result};

use crate::sessions::navigate::{Trip, caller, go};
use crate::sessions::{Board, Row, target};
use crate::tmux::Server;

#[derive(clap::Args)]
pub struct Jump {
    /// A pane id, session:window[.pane], a session id or its start, or a project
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
            return go(&target::find(&rows, target)?, caller).map(|()| None);
        }
        let (waiting, home): (Vec<_>, _) =
            (rows.iter().filter(|row| row.waits() && row.in_front).collect(), Server::around_us());
        let in_reach = |row: &&&Row| home.as_ref().map_or(row.server.is_some(), |it| row.is_in(it));
        let elsewhere =
            |row: &&&Row| caller.is_none_or(|(_, client)| row.pane_id != Some(&client.pane));
        let others: Vec<_> = waiting.iter().filter(in_reach).filter(elsewhere).collect();
        let visited = caller
            .map(|(server, client)| Trip::current(server, client).visited)
            .unwrap_or_default();
        let unvisited =
            others.iter().find(|row| !visited.iter().any(|pane| row.pane_id == Some(pane)));
        match unvisited.or(others.first()).copied().or(waiting.iter().find(|row| !in_reach(row))) {
            Some(next) => go(next, caller).map(|()| None),
            None if waiting.is_empty() => Ok(Some("Nothing is waiting.".into())),
            None => Ok(Some("Nothing else is waiting.".into())),
        }
    }
}
