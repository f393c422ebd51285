//! Serves the watcher's socket: commands that ask about the hosts, and machines that follow this one.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;

use anyhow::Result;

use super::hosts::Links;
use super::sources::{FollowerEvent, Sender, Wake};
use crate::hosts::watcher_socket::{Call, NAME};
use crate::sys::{self, log, process, socket};

/// How many changes may wait for a follower before it is given up.
const MOST_BEHIND: usize = 1024;

pub fn listen(links: Links, sender: Sender) {
    let Some(listener) = log::failure(socket::listen(NAME).map_err(Into::into)) else { return };
    let own = process::namespace(std::process::id());
    // A sandbox that shares the home must not reach other machines through it.
    let is_outside = move |stream: &UnixStream| {
        process::peer(stream).is_none_or(|pid| process::namespace(pid) == own)
    };
    sys::spawn(move || {
        for (number, stream) in
            (0..).zip(listener.incoming().map_while(Result::ok).filter(is_outside))
        {
            let (links, sender) = (links.clone(), sender.clone());
            let _ =
                std::thread::Builder::new().spawn(move || serve(number, &stream, &links, &sender));
        }
    });
}

fn serve(number: u64, mut stream: &UnixStream, links: &Links, sender: &Sender) -> Result<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let all = links.lock().clone();
    let answer = match serde_json::from_str(&lines.next().unwrap_or_default())? {
        Call::Hosts => socket::json_line(&all.values().map(|link| link.host()).collect::<Vec<_>>()),
        Call::Retry => socket::json_line(&all.values().for_each(|link| link.hurry())),
        Call::Ask(host, session, action) => {
            let link = all.get(&host).ok_or(format!("{host} is no host any more"));
            socket::json_line(&link.and_then(|link| link.ask(session, action)))
        }
        Call::Follow => {
            let (mut output, (queue, queued)) =
                (stream.try_clone()?, mpsc::sync_channel::<Vec<u8>>(MOST_BEHIND));
            sys::spawn(move || {
                let _ = queued.iter().try_for_each(|lines| output.write_all(&lines));
                output.shutdown(Shutdown::Both)
            });
            let said =
                lines.filter_map(|line| serde_json::from_str(&line).ok()).map(FollowerEvent::Said);
            let events =
                [FollowerEvent::Joined(queue)].into_iter().chain(said).chain([FollowerEvent::Left]);
            events.for_each(|event| sender.send(Wake::Follower(number, event)));
            return Ok(());
        }
    };
    Ok(stream.write_all(&answer)?)
}
