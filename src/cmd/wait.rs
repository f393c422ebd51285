//! `wait`: for scripts.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::core::{Session, State};
use crate::sessions::store::{self, Key};
use crate::sessions::{Board, Changes, target, watcher_link};
use crate::sys::process;

const GONE: u8 = 3;
/// The same as the `timeout` program's.
const TIMED_OUT: u8 = 124;

#[derive(clap::Args)]
pub struct Wait {
    /// A pane id, session:window[.pane], a session id or its start, or a project [default: the only session]
    target: Option<String>,
    /// The states to wait for
    #[arg(long, value_name = "STATE", value_delimiter = ',')]
    #[arg(default_value = "done,needs-you,idle")]
    until: Vec<State>,
    /// Give up after this long, such as 90s or 1h
    #[arg(long, value_name = "DURATION", value_parser = super::words::duration)]
    timeout: Option<Duration>,
}

impl Wait {
    pub fn run(self) -> Result<ExitCode> {
        let (changes, began) = (Changes::subscribe(), Instant::now());
        let mut board = Board::load();
        let key = self.key(&board)?;
        loop {
            let state = board.row(&key).map(|row| row.state);
            let finished = board.session(&key).is_some_and(Session::finished_and_left);
            if let Some(state) =
                state.or(finished.then_some(State::Done)).filter(|state| self.until.contains(state))
            {
                return super::words::say(state).map(|()| ExitCode::SUCCESS);
            }
            // `/clear` ends a session and starts the next in the same process.
            let agent = board.session(&key).and_then(Session::process);
            let may_return = agent.is_some_and(|agent| !process::is_gone(agent));
            let left = self.timeout.unwrap_or(Duration::MAX).saturating_sub(began.elapsed());
            let Some(state) = state.or(may_return.then_some(State::Idle)) else {
                eprintln!("claude-state: the session is gone");
                return Ok(GONE.into());
            };
            if left.is_zero() {
                eprintln!("claude-state: timed out; the session is {state}");
                return Ok(TIMED_OUT.into());
            }
            changes.wait(left);
            board = Board::load();
        }
    }

    fn key(&self, board: &Board) -> Result<Key> {
        let rows = board.rows();
        let row = match (&self.target, &rows[..]) {
            (Some(target), _) => target::find(&rows, target)?,
            (None, [only]) => only.clone(),
            (None, []) => bail!("there are no sessions"),
            (None, _) => {
                bail!("there are several sessions, so name one:\n{}", target::candidates(&rows))
            }
        };
        if let Some(server) = row.server.filter(|server| store::server(&server.id).is_none()) {
            store::register(server)?;
            watcher_link::notify_all();
        }
        Ok(row.key().expect("a row has a record or a pane"))
    }
}
