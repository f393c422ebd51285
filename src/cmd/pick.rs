//! `pick`: the picker, in this terminal or in a popup.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};

use crate::sessions::{Board, View, navigate};
use crate::sys::launcher;
use crate::tmux::Server;
use crate::ui::picker;

#[derive(clap::Args)]
pub struct Pick {
    /// The tmux client to move [default: the one in use]
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
}

impl Pick {
    pub fn run(self) -> Result<()> {
        if !io::stdout().is_terminal() {
            return self.open_popup();
        }
        let Some((board, key)) = picker::choose()? else { return Ok(()) };
        let row = board.row(&key).context("that session has ended")?;
        navigate::go(&board, &row, navigate::caller(&board, self.client.as_deref()))
    }

    fn open_popup(&self) -> Result<()> {
        let mut board = Board::default();
        board.servers.extend(
            Server::current().and_then(View::ask).map(|view| (view.server.id.clone(), view)),
        );
        let caller = navigate::caller(&board, self.client.as_deref());
        let (server, client) = caller.context("pick needs a terminal or a tmux client")?;
        let (own, name) = (launcher::quoted(), shlex::try_quote(&client.name)?);
        let line = format!("exec {own} pick --client {name}");
        match board.snapshot(server).and_then(|snapshot| snapshot.panes.get(&client.pane)) {
            // tmux draws no popup for a control client.
            Some(pane) if client.control => server.new_window(&pane.session, None, &line).map(drop),
            _ => server.popup(&client.name, &line, client.width < 110 || client.height < 36),
        }
    }
}
