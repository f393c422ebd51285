//! Moves a tmux client to a pane, and remembers where it came from.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tmux_interface::SwitchClient;

use crate::sys::{child, files, log};
use crate::tmux::snapshot::{Client, Snapshot};
use crate::tmux::{self, Server};
use crate::track::Place;

/// One client's run of jumps.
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
        files::current::<BTreeMap<String, Trip>>("trips").remove(&key(server, client))
    }

    /// The one that the client is on, or a new one from where it is.
    pub fn current(server: &Server, client: &Client) -> Trip {
        let going_on =
            Trip::last(server, client).filter(|trip| trip.visited.last() == Some(&client.pane));
        going_on.unwrap_or(Trip { origin: client.pane.clone(), visited: Vec::new() })
    }

    pub fn go(mut self, server: &Server, client: &Client, pane: &str) -> Result<()> {
        server
            .run([SwitchClient::new().target_client(&client.name).target_session(pane).build()])?;
        if self.visited.iter().any(|visited| visited == pane) {
            self.visited.clear();
        }
        self.visited.push(pane.into());
        log::failure(files::update("trips", |trips: &mut BTreeMap<String, Trip>| {
            trips.retain(|key, _| {
                crate::store::server(key.split(' ').next().unwrap_or_default()).is_some()
            });
            trips.insert(key(server, client), self);
        }));
        Ok(())
    }
}

/// Shows the pane in the client that was used last, and returns that client.
pub fn show(place: &Place) -> Result<Client> {
    anyhow::ensure!(place.server.is_current(), "that tmux server has ended");
    let snapshot = Snapshot::take(&place.server, "", child::within(tmux::PATIENCE))?;
    let client = snapshot.likely_client(None).context("no client is attached")?;
    Trip::current(&place.server, client).go(&place.server, client, &place.pane)?;
    Ok(client.clone())
}
