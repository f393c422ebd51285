//! The terminals that lead from one machine's panes to another machine's sessions.

use std::collections::HashMap;

use super::store::Key;
use super::{Board, Row};
use crate::core::logins::{self, Caller, End};
use crate::core::{Process, Skew};
use crate::hosts::Host;
use crate::hosts::protocol::{Id, MOST_TERMINALS, Terminal};
use crate::sys::{self, process, tty};
use crate::tmux::{Pane, Place, Server};

/// This machine's tmux clients, and the terminals of its sessions outside tmux.
pub fn own(board: &Board, rows: &[Row]) -> Vec<Terminal> {
    let terminal = |process: Process, size, server, shows: Option<Key>| {
        let began = sys::start_of(process::session_leader(process.pid).unwrap_or(process));
        Some(Terminal { process, size, began, server, shows: shows.map(|key| Id::of(&key.tag())) })
    };
    let clients = board.clients().into_iter().filter_map(|(server, client)| {
        let row = rows
            .iter()
            .find(|row| row.in_front && row.is_in(&server) && row.pane_id == Some(&client.pane));
        let size = (client.width.try_into().ok()?, client.height.try_into().ok()?);
        terminal(process::find(client.pid)?, size, Some(Id::of(&server.id)), row.and_then(Row::key))
    });
    let outside = board.sessions().filter(|(name, _)| name.place().is_none()).filter_map(
        |(name, session)| {
            let process = session.process()?;
            terminal(process, tty::size_for(process.pid)?, None, Some(Key::new(name, session)))
        },
    );
    clients.chain(outside).take(MOST_TERMINALS).collect()
}

/// The pane here that each of a host's terminals is in, by its pid. `clock` is for that host's times.
pub fn find_panes(board: &Board, host: &Host, clock: Skew) -> HashMap<u32, Place> {
    let panes: Vec<_> = board.servers.values().flat_map(|view| view.live_panes()).collect();
    let place =
        |(server, pane): (&Server, &Pane)| Place { server: server.clone(), pane: pane.id.clone() };
    let mut found = host.shown_in.clone();
    found.retain(|pid, known| {
        host.terminals.iter().any(|it| it.process.pid == *pid)
            && panes.iter().any(|pane| place(*pane) == *known)
    });
    // Where the two share a kernel, the terminal may be the pane's own.
    for Terminal { process, .. } in host.terminals.iter().filter(|it| !process::is_gone(it.process))
    {
        let own = process::terminal(process.pid);
        found.extend(
            panes
                .iter()
                .find(|(_, pane)| Some(&pane.tty) == own.as_ref())
                .map(|pane| (process.pid, place(*pane))),
        );
    }
    let open: Vec<_> =
        host.terminals.iter().filter(|it| !found.contains_key(&it.process.pid)).collect();
    if open.is_empty() {
        return found;
    }
    let free = panes.into_iter().filter(|pane| !found.values().any(|taken| *taken == place(*pane)));
    let (places, callers): (Vec<_>, Vec<_>) =
        free.filter_map(|pane| Some((place(pane), caller(board, host, pane.1)?))).unzip();
    let ends: Vec<_> =
        open.iter().map(|it| End { size: it.size, began: clock.to_ours(it.began) }).collect();
    found.extend(
        logins::pair(&ends, &callers)
            .into_iter()
            .map(|(far, near)| (open[far].process.pid, places[near].clone())),
    );
    found
}

/// The command in a pane's foreground that may lead to this host.
fn caller(board: &Board, host: &Host, pane: &Pane) -> Option<Caller> {
    let size =
        tty::size(&pane.tty).filter(|size| host.terminals.iter().any(|it| it.size == *size))?;
    process::family(process::foreground(pane.pid)?).find_map(|pid| {
        let words = process::arguments(pid);
        let names_host = host.way.is_named_by(&host.name, &words)?;
        let names_another =
            || board.hosts.iter().any(|it| it.way.is_named_by(&it.name, &words) == Some(true));
        let end = End { size, began: sys::start_of(process::find(pid)?) };
        (names_host || !names_another()).then_some(Caller { end, names_host })
    })
}
