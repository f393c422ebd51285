//! `away` and `reply`.

use anyhow::{Context, Result, ensure};

use super::words::say;
use crate::away;
use crate::away::ledger::{self, Sender};
use crate::core::delivery::Stage;
use crate::sessions::{Board, Changes, Modes, target, watcher_link};
use crate::sys::{environment, log, process};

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
    /// A pane id, session:window[.pane], a session id or its start, or a project
    target: String,
    /// What to say
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Reply {
    pub fn run(self) -> Result<()> {
        let off = "away mode is off, so no reply is accepted: run `claude-state away start`";
        ensure!(Modes::load().is_away(), off);
        let (changes, board) = (Changes::subscribe(), Board::load());
        let row = target::find(&board.rows(), &self.target)?;
        let address = row.address().context("no agent is known in that pane")?;
        let own = process::find(std::process::id()).context("cannot look at processes")?;
        let mut reply =
            ledger::Reply::new(Sender::Command(own), address, row.project(), &self.text)?;
        ledger::change(|ledger| ledger.replies.push(reply.clone()))?;
        while !reply.delivery.is_over() {
            watcher_link::ensure_watcher();
            changes.wait(Changes::LONGEST);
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
