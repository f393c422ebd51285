//! `jump`: to the pane that waits, and back.

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, bail};
use tmux_interface::AttachSession;

use crate::board::{Board, Row};
use crate::navigate::Trip;
use crate::tmux::Server;
use crate::tmux::snapshot::Client;
use crate::{sys, target};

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
            _ => outcome?.map_or(Ok(()), super::say),
        }
    }

    /// Returns what to say if there was nowhere to go.
    fn jump(&self, board: &Board) -> Result<Option<String>> {
        let (rows, asker) = (board.rows(), asker(board, self.client.as_deref()));
        if self.back {
            let (server, client) = asker.context("no tmux client is attached")?;
            let Some(trip) = Trip::last(server, client) else {
                return Ok(Some("No jump to go back from.".into()));
            };
            let here = Trip { origin: client.pane.clone(), visited: Vec::new() };
            return here.go(server, client, &trip.origin).map(|()| None).context("cannot go back");
        }
        if let Some(target) = &self.target {
            return go(&target::find(&rows, target)?, asker).map(|()| None);
        }
        let (waiting, home): (Vec<_>, _) =
            (rows.iter().filter(|row| row.waits() && row.in_front).collect(), Server::around_us());
        let in_reach = |row: &&&Row| {
            row.server.is_some_and(|server| home.as_ref().is_none_or(|home| home.id == server.id))
        };
        let elsewhere =
            |row: &&&Row| asker.is_none_or(|(_, client)| row.pane_id != Some(&client.pane));
        let others: Vec<_> = waiting.iter().filter(in_reach).filter(elsewhere).collect();
        let visited =
            asker.map(|(server, client)| Trip::current(server, client).visited).unwrap_or_default();
        let unvisited =
            others.iter().find(|row| !visited.iter().any(|pane| row.pane_id == Some(pane)));
        match unvisited.or(others.first()).copied().or(waiting.iter().find(|row| !in_reach(row))) {
            Some(next) => go(next, asker).map(|()| None),
            None => Ok(Some(
                if waiting.is_empty() { "Nothing is waiting." } else { "Nothing else is waiting." }
                    .into(),
            )),
        }
    }
}

/// The client that asked. A terminal outside tmux has none, and is attached instead.
pub fn asker<'a>(board: &'a Board, name: Option<&str>) -> Option<(&'a Server, &'a Client)> {
    let outside = sys::var("TMUX").is_none() && name.is_none() && std::io::stdin().is_terminal();
    let view = board.servers.get(&Server::current().filter(|_| !outside)?.id)?;
    let snapshot = view.snapshot.as_ref()?;
    let client = match name {
        Some(name) => snapshot.clients.iter().find(|client| client.name == name),
        None => snapshot.likely_client(sys::var("TMUX_PANE").as_deref()),
    };
    Some((&view.server, client?))
}

/// A client cannot leave its server.
pub fn reachable<'a>(row: &Row<'a>) -> Result<(&'a Server, &'a str)> {
    let Some((server, pane)) = row.server.zip(row.pane_id) else {
        bail!("{} has no pane", row.project())
    };
    if Server::around_us().is_some_and(|own| own.id != server.id) {
        bail!(
            "{} is in another tmux server: tmux -S {} attach",
            row.project(),
            server.socket.display()
        );
    }
    Ok((server, pane))
}

pub fn go(row: &Row, asker: Option<(&Server, &Client)>) -> Result<()> {
    let (server, pane) = reachable(row)?;
    match asker {
        Some((own, client)) if own.id == server.id => {
            Trip::current(own, client).go(own, client, pane)
        }
        None if sys::var("TMUX").is_none() && std::io::stdin().is_terminal() => {
            let select = ["select-window", "select-pane"]
                .map(|name| crate::tmux::command(name, &["-t", pane]));
            server.run(select)?;
            Err(server.command([AttachSession::new().target_session(pane).build()]).exec())
                .context("cannot run tmux")
        }
        _ => crate::navigate::show(&crate::track::Place {
            server: server.clone(),
            pane: pane.into(),
        })
        .map(drop),
    }
}
