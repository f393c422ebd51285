//! Moves a tmux client to a pane, and remembers where it came from.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::nesting::{self, Nesting};
use super::{Board, Row, store};
use crate::sys::{self, child, log, notes};
use crate::tmux::{self, Client, Place, Server, Snapshot};

/// One client's jumps in a row: the pane that it set out from, and those that it went to.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trip {
    pub origin: String,
    pub visited: Vec<String>,
}

fn key(server: &Server, client: &Client) -> String {
    format!("{} {}", server.id, client.name)
}

impl Trip {
    /// The latest one, even if the client has since moved on by other means.
    pub fn last(server: &Server, client: &Client) -> Option<Trip> {
        notes::current::<BTreeMap<String, Trip>>("trips").remove(&key(server, client))
    }

    /// The one that the client is on, or a new one from where it is.
    pub fn current(server: &Server, client: &Client) -> Trip {
        let going_on =
            Trip::last(server, client).filter(|trip| trip.visited.last() == Some(&client.pane));
        going_on.unwrap_or(Trip { origin: client.pane.clone(), visited: Vec::new() })
    }

    pub fn go(mut self, server: &Server, client: &Client, pane: &str) -> Result<()> {
        Place { server: server.clone(), pane: pane.into() }.show_in(&client.name)?;
        if self.visited.iter().any(|visited| visited == pane) {
            self.visited.clear();
        }
        self.visited.push(pane.into());
        log::failure(notes::update("trips", |trips: &mut BTreeMap<String, Trip>| {
            trips.retain(|key, _| {
                store::server(key.split(' ').next().unwrap_or_default()).is_some()
            });
            trips.insert(key(server, client), self);
        }));
        Ok(())
    }
}

/// Shows the pane in the client that was used last, and returns that client.
pub fn show(place: &Place) -> Result<Client> {
    ensure!(place.server.is_current(), "that tmux server has ended");
    let snapshot = Snapshot::take(&place.server, "", child::within(tmux::TIMEOUT))?;
    let client = snapshot.likely_client(None).context("no client is attached")?;
    Trip::current(&place.server, client).go(&place.server, client, &place.pane)?;
    Ok(client.clone())
}

fn is_outside_tmux() -> bool {
    sys::var("TMUX").is_none() && std::io::stdin().is_terminal()
}

/// The client with this name, or else the one that this command was most likely typed in.
/// A terminal outside tmux has none, and is attached instead.
pub fn caller<'a>(board: &'a Board, name: Option<&str>) -> Option<(&'a Server, &'a Client)> {
    let view = board
        .servers
        .get(&Server::current().filter(|_| name.is_some() || !is_outside_tmux())?.id)?;
    let snapshot = view.snapshot.as_ref()?;
    let client = match name {
        Some(name) => snapshot.clients.iter().find(|client| client.name == name),
        None => snapshot.likely_client(sys::var("TMUX_PANE").as_deref()),
    };
    Some((&view.server, client?))
}

/// The clients to move on the way to a row, with the pane for each, and then the pane in our own server.
pub fn way_to(board: &Board, row: &Row) -> Result<(Vec<(String, Place)>, Place)> {
    let mut place = row.place().with_context(|| format!("{} has no pane", row.name))?;
    let Some(own) = Server::around_us().filter(|own| !row.is_in(own)) else {
        return Ok((Vec::new(), place));
    };
    let elsewhere = format!(
        "{} is in another tmux server: tmux -S {} attach",
        row.name,
        place.server.socket.display()
    );
    let mut steps = Vec::new();
    for Nesting { client, runs_in } in
        nesting::chain(board, &place.server, &own).context(elsewhere.clone())?
    {
        steps.push((client, std::mem::replace(&mut place, runs_in.context(elsewhere.clone())?)));
    }
    Ok((steps, place))
}

pub fn go(board: &Board, row: &Row, caller: Option<(&Server, &Client)>) -> Result<()> {
    let (steps, place) = way_to(board, row)?;
    steps.iter().try_for_each(|(client, inner)| inner.show_in(client))?;
    match caller {
        Some((own, client)) if own.id == place.server.id => {
            Trip::current(own, client).go(own, client, &place.pane)
        }
        None if is_outside_tmux() => place.attach(),
        _ => show(&place).map(drop),
    }
}
