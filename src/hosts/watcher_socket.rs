//! How commands reach the links, which only the watcher holds. So nothing stale outlives it in a file.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::protocol::{Action, Id, Response};
use super::{Host, HostName, Way};
use crate::sys::{socket, state_folder};

pub const NAME: &str = "hosts.socket";
const ANSWERS_WITHIN: Duration = Duration::from_secs(1);

/// The first line on a connection.
#[derive(Serialize, Deserialize)]
pub enum Call {
    Hosts,
    /// Try again now those that are out of reach.
    Retry,
    Ask(HostName, Id, Action),
    /// From `serve`: the rest is another machine's stream.
    Follow,
}

pub fn open(call: &Call) -> Result<UnixStream> {
    let mut stream = socket::connect(state_folder::path(), NAME)?;
    stream.set_write_timeout(Some(ANSWERS_WITHIN))?;
    stream.write_all(&socket::json_line(call))?;
    Ok(stream)
}

fn call<T: DeserializeOwned>(call: &Call, patience: Duration) -> Result<T> {
    let (stream, mut line) = (open(call)?, String::new());
    stream.set_read_timeout(Some(patience + ANSWERS_WITHIN))?;
    BufReader::with_capacity(64 << 10, stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// Every host that is configured. One that the watcher does not know yet has no sessions.
pub fn hosts() -> Vec<Host> {
    let known = || call::<Vec<Host>>(&Call::Hosts, Duration::ZERO).unwrap_or_default();
    let Ok(ways) = Way::configured() else { return known() };
    let mut known = if ways.is_empty() { Vec::new() } else { known() };
    let find = |(name, way)| {
        let found = known.iter().position(|host| host.name == name && host.way == way);
        found.map_or_else(|| Host::new(name, way), |at| known.swap_remove(at))
    };
    ways.into_iter().map(find).collect()
}

pub fn retry() {
    let _ = call::<()>(&Call::Retry, Duration::ZERO);
}

impl Host {
    /// Has that machine do something with one of its sessions, at most once.
    pub fn ask(&self, session: &Id, action: Action) -> Result<Response> {
        let (patience, ask) =
            (action.patience(), Call::Ask(self.name.clone(), session.clone(), action));
        let response: Result<_, String> =
            call(&ask, patience).context("the watcher does not answer")?;
        response.map_err(|why| anyhow!(why))
    }
}
