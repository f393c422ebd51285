//! `away` and `reply`.

use anyhow::{Context, Result, bail, ensure};

use super::say;
use crate::away::ledger::{self, Sender, Stage};
use crate::board::Board;
use crate::changes::Changes;
use crate::modes::Modes;
use crate::sys::{environment, log, process};
use crate::wake;
use crate::{away, target};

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
        ensure!(
            Modes::load().is_away(),
            "away mode is off, so no reply is accepted: run `claude-state away start`"
        );
        let (changes, board) = (Changes::follow(), Board::load());
        let row = target::find(&board.rows(), &self.target)?;
        let address = row.address().context("no agent is known in that pane")?;
        let own = process::find(std::process::id()).context("cannot look at processes")?;
        let mut reply =
            ledger::Reply::new(Sender::Command(own), address, row.project(), &self.text)?;
        ledger::change(|ledger| ledger.replies.push(reply.clone()))?;
        while !matches!(reply.stage, Stage::Over(..)) {
            wake::ensure_watcher();
            changes.wait(Changes::LONGEST);
            let now = ledger::current()
                .replies
                .into_iter()
                .find(|known| known.id == reply.id)
                .context("the reply was lost")?;
            if now.stage == Stage::Waiting && reply.stage != Stage::Waiting {
                eprintln!("{}", now.receipt().unwrap_or_default());
            }
            reply = now;
        }
        ledger::forget(&reply.id)?;
        match reply.stage {
            Stage::Over(Ok(()), _) => say(reply.receipt().unwrap_or_default()),
            _ => bail!(reply.receipt().unwrap_or_default()),
        }
    }
}
