//! A message in the status line of every attached client.

use anyhow::Result;

use super::route::UNSEEN;
use super::{Channel, Files, Ping, Registration, Route};
use crate::tmux::Screens;

pub const CHANNEL: Registration = Registration { keys: &["tmux"], routes, pairing: None };

fn routes(files: &Files) -> Result<Vec<Route>> {
    let is_on = files.setting("tmux")? == Some(true);
    Ok(is_on.then(|| Route::local("tmux", TmuxMessage)).into_iter().collect())
}

struct TmuxMessage;

impl Channel for TmuxMessage {
    fn advice(&self, screens: &Screens) -> Option<&'static str> {
        screens.clients.is_empty().then_some(UNSEEN)
    }

    fn send(&self, ping: &Ping) -> Result<()> {
        let line = format!("{}: {}", ping.title, ping.body());
        let told =
            ping.screens.clients.iter().map(|(server, client)| server.tell(&client.name, &line));
        told.fold(Ok(()), Result::and)
    }
}
