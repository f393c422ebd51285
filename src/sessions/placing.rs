//! Decides which pane a process runs in. `$TMUX_PANE` can be missing, or left over from a parent.

use std::collections::HashMap;
use std::time::Instant;

use super::store;
use crate::core::Process;
use crate::sys::{process, tty};
use crate::tmux::{PaneProcess, Place, Server};

/// In the hundredths of a second in which Linux gives a start time.
const CONTAINER_STARTS: u64 = 500;

/// Asks each server for its panes at most once.
pub struct Placing {
    /// By id. `None` for a server that did not answer.
    panes: HashMap<String, Option<Vec<PaneProcess>>>,
    deadline: Instant,
}

impl Placing {
    pub fn until(deadline: Instant) -> Placing {
        Placing { panes: HashMap::new(), deadline }
    }

    /// `hint` is the pane that its variables name. It stands where tmux does not answer.
    pub fn pane_of(&mut self, agent: Process, hint: Option<Place>) -> Option<Place> {
        let line: Vec<_> = process::lineage(agent.pid).map(|above| above.pid).collect();
        let Some(server) =
            server_above(&line, hint.as_ref()).or(hint.clone().map(|hint| hint.server))
        else {
            return process::inner_pid(agent.pid).and_then(|_| self.client_of_container(&line));
        };
        let Some(panes) = self.panes_of(&server) else { return hint };
        let is_hinted =
            |pane: &&PaneProcess| hint.as_ref().is_some_and(|hint| hint.pane == pane.id);
        let pane =
            panes.iter().find(|pane| line.contains(&pane.pid)).or(panes.iter().find(is_hinted))?;
        is_shown_in(pane, &line).then(|| Place { server, pane: pane.id.clone() })
    }

    fn panes_of(&mut self, server: &Server) -> &Option<Vec<PaneProcess>> {
        let ask = || PaneProcess::all(server, self.deadline).ok();
        self.panes.entry(server.id.clone()).or_insert_with(ask)
    }

    /// A container's terminal is made for a client such as `docker run`, which is no ancestor. That
    /// client began just before it, and passes on its own size and keys. Only a sole match counts.
    fn client_of_container(&mut self, line: &[u32]) -> Option<Place> {
        let terminal = process::terminal(line[0])?;
        let first = line
            .iter()
            .take_while(|pid| process::terminal(**pid).as_ref() == Some(&terminal))
            .last()?;
        let (began, size) = (process::find(*first)?.start, tty::size_for(*first)?);
        let is_client = |pane: &&PaneProcess| {
            let front = process::foreground(pane.pid).and_then(process::find);
            // A shell that has just opened reads single keys too, but runs nothing.
            let front = front.filter(|it| it.pid != pane.pid || !process::is_shell(it.pid));
            let is_near = front
                .and_then(|front| began.checked_sub(front.start))
                .is_some_and(|later| later < CONTAINER_STARTS);
            is_near && tty::is_raw(&pane.tty) && tty::size(&pane.tty) == Some(size)
        };
        let mut found = Vec::new();
        for server in store::servers() {
            let panes = self.panes_of(&server).iter().flatten().filter(is_client);
            found.extend(panes.map(|pane| Place { server: server.clone(), pane: pane.id.clone() }));
        }
        found.pop().filter(|_| found.is_empty())
    }
}

/// `line` is a process and its ancestors.
fn server_above(line: &[u32], hint: Option<&Place>) -> Option<Server> {
    let at = line.iter().position(|pid| process::executable(*pid, "tmux").is_some())?;
    let named = |pid: &u32| Server::named(&process::variable(*pid, "TMUX")?);
    let named = hint
        .map(|hint| hint.server.clone())
        .into_iter()
        .chain(line[..at].iter().rev().filter_map(named));
    let mut all = named.chain(store::servers()).chain(Server::discover());
    all.find(|server| server.running_pid() == Some(line[at]))
}

/// It uses the pane's terminal, or a program that has the pane's keyboard passes its own terminal on,
/// as Neovim does. An editor with windows of its own leaves the pane's terminal in line mode.
fn is_shown_in(pane: &PaneProcess, line: &[u32]) -> bool {
    let foreground = process::foreground(pane.pid);
    let is_relayed = match line.iter().position(|pid| tty::is_used_by(&pane.tty, *pid)) {
        Some(0) => {
            // An editor in the background hands its terminal down to an agent that never shows in it.
            let by_shells = || {
                line[1..]
                    .iter()
                    .take_while(|pid| **pid != pane.pid)
                    .all(|pid| process::is_shell(*pid))
            };
            let prints = process::terminal(line[0]).as_ref() == Some(&pane.tty);
            return prints || process::group(line[0]) == foreground || by_shells();
        }
        Some(nearest) => process::group(line[nearest]) == foreground,
        // A container's processes descend from its engine, but get their size from the pane.
        None => {
            let has_client = foreground.is_some_and(|front| !process::is_shell(front));
            has_client && line.first().and_then(|pid| tty::size_for(*pid)) == tty::size(&pane.tty)
        }
    };
    is_relayed && tty::is_raw(&pane.tty)
}
