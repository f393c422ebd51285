//! Decides which pane a process runs in. `$TMUX_PANE` can be missing, or left over from a parent.

use std::collections::BTreeMap;
use std::time::Instant;

use super::store;
use crate::core::Process;
use crate::sys::{process, tty};
use crate::tmux::{PaneProcess, Place, Server};

/// Asks each server for its panes at most once.
pub struct Placing {
    /// By id. `None` for a server that did not answer.
    panes: BTreeMap<String, Option<Vec<PaneProcess>>>,
    deadline: Instant,
}

impl Placing {
    pub fn until(deadline: Instant) -> Placing {
        Placing { panes: BTreeMap::new(), deadline }
    }

    /// `hint` is the pane that its variables name. It stands where tmux does not answer.
    pub fn pane_of(&mut self, agent: Process, hint: Option<Place>) -> Option<Place> {
        let line: Vec<_> = process::lineage(agent.pid).map(|above| above.pid).collect();
        let server = server_above(&line, hint.as_ref()).or(hint.clone().map(|hint| hint.server))?;
        let ask = || PaneProcess::all(&server, self.deadline).ok();
        let Some(panes) = self.panes.entry(server.id.clone()).or_insert_with(ask) else {
            return hint;
        };
        let is_hinted =
            |pane: &&PaneProcess| hint.as_ref().is_some_and(|hint| hint.pane == pane.id);
        let pane =
            panes.iter().find(|pane| line.contains(&pane.pid)).or(panes.iter().find(is_hinted))?;
        is_shown_in(pane, &line).then(|| Place { server, pane: pane.id.clone() })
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
        Some(0) => return true,
        Some(nearest) => process::group(line[nearest]) == foreground,
        // A container's processes descend from its engine, and not from the command in the pane.
        None => {
            line.iter().take(1).any(|pid| process::inner_pid(*pid).is_some())
                && foreground != Some(pane.pid)
        }
    };
    is_relayed && tty::is_raw(&pane.tty)
}
