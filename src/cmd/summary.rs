//! `summary`: the bar, for `#(claude-state summary)`.

use anyhow::Result;

use crate::board::{Board, View};
use crate::draw::bar::{self, Bar};
use crate::modes::Modes;
use crate::sys::{self, log};
use crate::tmux::Server;
use crate::{store, wake};

#[derive(clap::Args)]
pub struct Summary {
    /// The most columns to take [default: a share of the narrowest client]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// Leave out tmux's styles
    #[arg(long)]
    plain: bool,
}

impl Summary {
    pub fn run(self) -> Result<()> {
        let Some(server) = Server::current() else { return Ok(()) };
        let mut board = Board::default();
        let here = |name: &store::Name| name.place().is_some_and(|(id, _)| id == server.id);
        let view = View::ask_meanwhile(server.clone(), || board.records = store::read_all(here));
        let Some(View { snapshot: Some(snapshot), .. }) = view else { return Ok(()) };
        // tmux has the states, whoever wrote them. A record adds the label, the age and the seen flag.
        board.records.retain(|name, record| {
            let state = name.place().and_then(|(_, pane)| snapshot.live_pane(pane)?.state);
            let front = record.front().map(|front| front.process);
            record.sessions.retain(|session| Some(session.process) == front);
            record.sessions.iter_mut().for_each(|session| session.shown.state = state);
            front.is_some()
        });
        let view = View { server: server.clone(), snapshot: Some(snapshot) };
        board.servers.insert(server.id.clone(), view);
        let (rows, snapshot) = (board.rows(), board.snapshot(&server).expect("it was just added"));
        if !rows.is_empty() && (!wake::is_running() || store::server(&server.id).is_none()) {
            log::failure(store::register(&server));
            wake::watcher(None);
        }
        let bar = Bar::new(rows.iter(), snapshot, Modes::load(), sys::now());
        let line = if self.plain {
            bar.plain(snapshot, self.width)
        } else {
            bar::for_job(&bar.styled(snapshot, self.width))
        };
        // Even an empty line: with no output at all, tmux keeps showing the last.
        super::say(line)
    }
}
