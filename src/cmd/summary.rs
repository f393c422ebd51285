//! `summary`: the bar, for `#(claude-state summary)`.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::core::{Record, Session};
use crate::hosts::watcher_socket;
use crate::sessions::{Board, Modes, Row, View, nesting, store, watcher_link};
use crate::sys::{log, process};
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
        let is_alone = store::servers().all(|other| other.id == server.id);
        let wanted =
            |name: &store::Name| !is_alone || name.place().is_none_or(|(id, _)| id == server.id);
        let read =
            || (board.records, board.hosts) = (store::read_all(wanted), watcher_socket::hosts());
        let view = View::ask_meanwhile(server.clone(), read);
        board.servers.extend(view.map(|view| (server.id.clone(), view)));
        // Another server is asked only if it may be nested in this one with a session that waits, or
        // has a sibling that bears on a name here.
        let project =
            |record: &Record| record.front().map(|it| it.identity().project.to_lowercase());
        let (own, others): (Vec<_>, Vec<_>) =
            board.records.iter().partition(|(name, _)| board.view(name).is_some());
        let own: BTreeSet<_> =
            own.into_iter().filter(|_| !is_alone).map(|(_, record)| project(record)).collect();
        let others = others
            .into_iter()
            .filter(|(_, record)| record.waits() || own.contains(&project(record)));
        let others: BTreeSet<_> =
            others.filter_map(|(name, _)| Some(name.place()?.0.to_owned())).collect();
        board.servers.extend(
            others.into_iter().filter_map(|id| Some((id.clone(), View::ask(store::server(&id)?)?))),
        );
        let is_there =
            |name: &store::Name| name.place().is_none_or(|(id, _)| board.servers.contains_key(id));
        board.records.retain(|name, record| record.front().is_some() && is_there(name));
        let Some(snapshot) = board.snapshot(&server) else { return Ok(()) };
        // tmux has the states, whoever wrote them. A record adds the label, the age and the seen flag.
        let lives =
            |row: &Row| !row.session().and_then(Session::process).is_some_and(process::is_gone);
        let state = |row: &Row| {
            row.pane.map_or_else(
                || lives(row).then_some(row.state),
                |pane| pane.state.filter(|_| !pane.dead),
            )
        };
        let as_shown = |row| Some(Row { state: state(&row)?, ..row });
        let mut rows: Vec<_> = board.rows().into_iter().filter_map(as_shown).collect();
        rows.sort_by_key(Row::urgency);
        let rows = nesting::rows_for_bar(&board, &rows, &server);
        let is_watched_for = snapshot.is_set_up || !rows.is_empty() || !board.hosts.is_empty();
        if is_watched_for && (!watcher_link::is_running() || store::server(&server.id).is_none()) {
            log::failure(store::register(&server));
            watcher_link::notify_all();
        }
        let bar = Bar::new(&rows, &board.hosts, &server, snapshot, Modes::load());
        let styled = || bar::for_job(&bar.styled(snapshot, self.width));
        let line = if self.plain { bar.plain(snapshot, self.width) } else { styled() };
        // Even an empty line: with no output at all, tmux keeps showing the last.
        super::words::say(line)
    }
}
