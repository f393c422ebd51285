//! `serve`: what another machine runs here, to follow this one's sessions and to act on them.
//!
//! The watcher's stream is passed through. Requests are carried out here, as by any other command.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::words::say;
use crate::away::{handing, hold};
use crate::core::{Session, Standing};
use crate::hosts::protocol::{self, Action, FromFar, FromNear, Id, Request, Response};
use crate::hosts::watcher_socket::{self, Call};
use crate::sessions::{Board, marks, watcher_link};
use crate::sys::{self, child, socket};
use crate::tmux::{self, Place};

const STARTS_WITHIN: Duration = Duration::from_secs(5);

pub fn run() -> Result<()> {
    let watcher = reach_watcher()?;
    say(format_args!(
        "claude-state {}{}{}",
        env!("CARGO_PKG_VERSION"),
        protocol::SPEAKS,
        protocol::VERSION
    ))?;
    let to_watcher = watcher.try_clone()?;
    sys::spawn(move || {
        let _ = take_requests(&to_watcher);
        to_watcher.shutdown(std::net::Shutdown::Both)
    });
    let (mut told, mut lines) = (BufReader::with_capacity(64 << 10, watcher), Vec::new());
    while told.read_until(b'\n', &mut lines)? > 0 {
        // Whole lines, so that no response lands inside one, and as many at once as there are.
        if !told.buffer().contains(&b'\n') {
            io::stdout().lock().write_all(&std::mem::take(&mut lines))?;
        }
    }
    Ok(())
}

fn reach_watcher() -> Result<UnixStream> {
    let deadline = child::within(STARTS_WITHIN);
    loop {
        // That also makes an older watcher give way.
        watcher_link::notify_all();
        match watcher_socket::open(&Call::Follow) {
            Err(_) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(20)),
            reached => return reached.context("its watcher does not start"),
        }
    }
}

fn take_requests(mut watcher: &UnixStream) -> Result<()> {
    for line in io::stdin().lines() {
        let line = line? + "\n";
        let Ok(FromNear::Request(request)) = serde_json::from_str(&line) else {
            watcher.write_all(line.as_bytes())?;
            continue;
        };
        sys::spawn(move || {
            let number = request.number;
            let outcome = carry_out(request).map_err(|why| format!("{why:#}"));
            io::stdout().lock().write_all(&socket::json_line(&FromFar::Response(number, outcome)))
        });
    }
    Ok(())
}

fn carry_out(Request { expires, session, action, .. }: Request) -> Result<Response> {
    // A picker asks for one pane's screen many times a second.
    static PLACES: LazyLock<Mutex<HashMap<Id, Place>>> = LazyLock::new(Mutex::default);
    let capture = |place: &Place| place.capture(child::within(tmux::TIMEOUT));
    let known = PLACES.lock().get(&session).cloned();
    if let (Action::Capture, Some(place)) = (&action, known) {
        return capture(&place).map(Response::Screen);
    }
    let board = Board::look_here();
    let row =
        board.rows().into_iter().find(|row| row.key().is_some_and(|key| key.tag() == *session));
    let row = row.context("that session has ended")?;
    ensure!(sys::now() < expires, "the request came too late, so nothing was done");
    let place = row.place().filter(|_| row.in_front).context("it has no pane");
    match action {
        Action::Capture => {
            let place = place?;
            PLACES.lock().insert(session, place.clone());
            return capture(&place).map(Response::Screen);
        }
        Action::Key { key, question } => {
            let is_read = row.standing() != Standing::Dialog
                || row.session().and_then(Session::waits_since) == question;
            ensure!(is_read, "a dialog has opened that you have not seen, so the key was not sent");
            place?.send(&key)?
        }
        Action::Mark(mark) => marks::apply(&row, mark)?,
        Action::Show(pid) => {
            let client =
                board.clients().into_iter().find(|(server, it)| it.pid == pid && row.is_in(server));
            place?.show_in(&client.context("that client has detached")?.1.name)?
        }
        Action::Reply(delivery) => {
            return Ok(Response::Stage(handing::deliver_now(
                &row.key().context("it has no record")?,
                &delivery,
            )));
        }
        Action::Press(button) => return hold::press_here(&button).map(Response::Pressed),
    }
    Ok(Response::Done)
}
