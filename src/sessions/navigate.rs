//! Moves a tmux client to a pane, and remembers where it came from.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::far::Far;
use super::nesting::{self, Nesting};
use super::{Board, Row, store};
use crate::hosts::protocol::Action;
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
        notes::current::<HashMap<String, Trip>>("trips").remove(&key(server, client))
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
        log::failure(notes::update("trips", |trips: &mut HashMap<String, Trip>| {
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
    let snapshot =
        Snapshot::take(&place.server, tmux::Reader::Command, child::within(tmux::TIMEOUT))?;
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
    let leads_there = || Some(row.far?.host.terminal_for(row.far?.id)?.1.clone());
    let mut place =
        row.place().or_else(leads_there).with_context(|| format!("{} has no pane", row.name))?;
    let Some(own) = Server::around_us().filter(|own| own.id != place.server.id) else {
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

/// Whether it is in a tmux on another machine, to which no pane here is attached.
pub fn needs_window(row: &Row) -> bool {
    row.far.is_some_and(|far| far.told.server.is_some() && far.host.terminal_for(far.id).is_none())
}

/// Attaches to a far session's tmux, in a new window or in this terminal.
fn attach_far(
    board: &Board,
    Far { host, id, .. }: Far,
    caller: Option<(&Server, &Client)>,
) -> Result<()> {
    let words = host.way.to_session(&host.name, &host.program, id);
    if caller.is_none() && is_outside_tmux() {
        return Err(Command::new(&words[0]).args(&words[1..]).exec())
            .context(format!("cannot run {}", words[0]));
    }
    let (server, client) =
        caller.or_else(|| board.last_used_client()).context("no client is attached")?;
    let session = board
        .snapshot(server)
        .and_then(|it| it.panes.get(&client.pane))
        .context("its pane has closed")?;
    // A window that closed at once would take the reason with it. A link that broke leaves the far
    // tmux's screen behind, which would look live.
    let script = r#"unset TMUX TMUX_PANE
        "$@" || { printf '\033[?1049l\033[?1000l\nThe link has ended. Press Enter. '; read -r _; }"#;
    let line = shlex::try_join(
        ["sh", "-c", script, "sh"].into_iter().chain(words.iter().map(String::as_str)),
    )?;
    let pane = server.new_window(&session.session, Some(&host.name), &line)?;
    Trip::current(server, client).go(server, client, &pane)
}

pub fn go(board: &Board, row: &Row, caller: Option<(&Server, &Client)>) -> Result<()> {
    match row.far.map(|far| (far, far.host.terminal_for(far.id))) {
        Some((far, None)) if needs_window(row) => return attach_far(board, far, caller),
        Some((far, Some((terminal, _)))) if far.shown_in().is_none() => {
            _ = far.ask(Action::Show(terminal.process.pid))?
        }
        _ => {}
    }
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
