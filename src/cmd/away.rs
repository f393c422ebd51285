//! `away`, `reply` and `answer`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::words::say;
use crate::away::ledger::{self, Sender};
use crate::away::{self, hold};
use crate::core::delivery::Stage;
use crate::sessions::{Board, Changes, Modes, target, watcher_link};
use crate::sys::{environment, log, process};

const ASK_AGAIN: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub enum Away {
    /// Send what waits to your phone, and accept answers from it
    Start,
    /// Accept no more answers, and release every waiting hook
    Stop,
    /// Say whether away mode is on
    Status,
}

impl Away {
    pub fn run(self) -> Result<()> {
        say(match self {
            Away::Start => {
                log::failure(environment::note_as_the_users());
                away::switch(true)?
            }
            Away::Stop => away::switch(false)?,
            Away::Status => away::status(),
        })
    }
}

#[derive(clap::Args)]
pub struct Reply {
    /// A session's name, a pane id, session:window[.pane] or a session id
    target: String,
    /// What to say
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Reply {
    pub fn run(self) -> Result<()> {
        let (changes, board) = (Changes::subscribe(), Board::load());
        let row = target::find(&board, &self.target)?;
        let address = row.address().context("no agent is known in that pane")?;
        let own = process::find(std::process::id()).context("cannot look at processes")?;
        let mut reply =
            ledger::Reply::new(Sender::Command(own), address, row.name.to_string(), &self.text)?;
        ledger::change(|ledger| ledger.replies.push(reply.clone()))?;
        let mut asked = None;
        while !reply.delivery.is_over() {
            // The watcher looks for new replies in a sweep. Its thread may be just about to end.
            if reply.delivery.stage == Stage::New
                && asked.is_none_or(|at: Instant| at.elapsed() >= ASK_AGAIN)
            {
                watcher_link::notify_all();
                asked = Some(Instant::now());
            }
            watcher_link::ensure_watcher();
            changes.wait(ASK_AGAIN);
            let known = ledger::current().replies.into_iter().find(|known| known.id == reply.id);
            let before = std::mem::replace(&mut reply, known.context("the reply was lost")?);
            if reply.delivery.stage == Stage::Waiting && before.delivery.stage != Stage::Waiting {
                eprintln!("{}", reply.receipt());
            }
        }
        ledger::forget(&reply.id)?;
        ensure!(!matches!(reply.delivery.stage, Stage::Failed(_)), reply.receipt());
        say(reply.receipt())
    }
}

pub fn answer(choice: &str) -> Result<()> {
    ensure!(
        Modes::load().user_left().is_some(),
        "away mode is off, so no dialog waits for an answer"
    );
    let answer = hold::press(choice.trim())?;
    ensure!(answer.is_some(), "that is no choice of a dialog that is open, so nothing was done");
    say(hold::receipt(answer.as_ref()))
}
