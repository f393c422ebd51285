//! A message in the status line of every attached client.

use anyhow::Result;

use super::{Channel, Ping, Screens};

pub struct TmuxMessage;

impl Channel for TmuxMessage {
    fn advice(&self, screens: &Screens) -> Option<&'static str> {
        screens.clients.is_empty().then_some(super::UNSEEN)
    }

    fn send(&mut self, ping: &Ping) -> Result<()> {
        let line = format!("{}: {}", ping.title, ping.body());
        ping.screens
            .clients
            .iter()
            .map(|(server, client)| server.tell(&client.name, &line))
            .fold(Ok(()), Result::and)
    }
}
