//! The environment in which the watcher reaches a host: the user's own, with an SSH agent that answers.

use std::os::unix::net::UnixStream;

use anyhow::Result;

use super::{View, store};
use crate::sys::process::{self, Variables};
use crate::sys::{self, notes};
use crate::tmux::Server;

const AGENT: &str = "SSH_AUTH_SOCK";
const NOTE: &str = "ssh-agent";

/// The tmux server's. It may have outlived its agent, so its clients' agents come first.
pub fn current() -> Variables {
    let server = Server::current()
        .into_iter()
        .chain(store::servers())
        .find_map(|it| View::ask(it)?.snapshot);
    let mut variables = server.as_ref().and_then(|it| it.pid).map_or_default(process::variables);
    let mut clients = server.map_or_default(|it| it.clients);
    clients.sort_by_key(|client| std::cmp::Reverse(client.active));
    let of_clients = clients.iter().filter_map(|client| process::variable(client.pid, AGENT));
    let mut agents = notes::current::<Option<String>>(NOTE)
        .into_iter()
        .chain(of_clients)
        .chain(variables.remove(AGENT));
    variables.extend(
        agents.find(|path| UnixStream::connect(path).is_ok()).map(|path| (AGENT.into(), path)),
    );
    variables.extend(process::variables(std::process::id()));
    variables
}

/// For a command that the user has typed: its agent is the one that they mean.
pub fn note_agent() -> Result<()> {
    sys::var(AGENT).map_or(Ok(()), |path| notes::update(NOTE, |known| *known = Some(path)))
}
