//! A message in the status line of every attached client.

use anyhow::Result;

use super::{Channel, Ping};

pub struct TmuxMessage;

impl Channel for TmuxMessage {
    fn send(&mut self, ping: &Ping) -> Result<()> {
        let line = format!("{}: {}", ping.title, ping.body());
        ping.clients
            .iter()
            .map(|(server, client)| server.tell(&client.name, &line))
            .fold(Ok(()), Result::and)
    }
}
