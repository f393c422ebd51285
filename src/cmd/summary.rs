//! `summary`: the bar, for `#(claude-state summary)`.

use anyhow::Result;

use crate::sessions::{Board, Modes, Row, View, store, watcher_link};
use crate::sys::{self, log};
use crate::tmux::Server;
use crate::ui::bar::{self, Bar};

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
        let here = |name: &store::Name| name.pane_in(&server.id).is_some();
        let view = View::ask_meanwhile(server.clone(), || board.records = store::read_all(here));
        board.servers.extend(view.map(|view| (server.id.clone(), view)));
        board.records.retain(|_, record| record.front().is_some());
        let Some(snapshot) = board.snapshot(&server) else { return Ok(()) };
        // tmux has the states, whoever wrote them. A record adds the label, the age and the seen flag.
        let state = |row: &Row| row.pane.filter(|pane| row.in_front && !pane.dead)?.state;
        let as_shown = |row| Some(Row { state: state(&row)?, ..row });
        let mut rows: Vec<_> = board.rows().into_iter().filter_map(as_shown).collect();
        rows.sort_by_key(Row::urgency);
        if !rows.is_empty() && (!watcher_link::is_running() || store::server(&server.id).is_none())
        {
            log::failure(store::register(&server));
            watcher_link::notify_all();
        }
        let bar = Bar::new(&rows, snapshot, Modes::load(), sys::now());
        let styled = || bar::for_job(&bar.styled(snapshot, self.width));
        let line = if self.plain { bar.plain(snapshot, self.width) } else { styled() };
        // Even an empty line: with no output at all, tmux keeps showing the last.
        super::words::say(line)
    }
}
