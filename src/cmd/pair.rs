//! `pair`: connects a phone. Each channel that can be paired brings its own subcommand.

use anyhow::{Context, Result, ensure};
use clap::{ArgMatches, Command};

use super::words::say;
use crate::away::ledger::{self, Bookmark};
use crate::ping::settings::Settings;
use crate::ping::{channel, shown};
use crate::sessions::Modes;

pub struct Pair(ArgMatches);

impl clap::FromArgMatches for Pair {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Pair, clap::Error> {
        Ok(Pair(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Pair::from_arg_matches(matches).map(|pair| *self = pair)
    }
}

impl clap::Args for Pair {
    fn augment_args(command: Command) -> Command {
        let ways = channel::pairings().map(|way| (way.command)());
        command.subcommands(ways).subcommand_required(true).arg_required_else_help(true)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Pair::augment_args(command)
    }
}

impl Pair {
    pub fn run(self) -> Result<()> {
        ensure!(!Modes::load().is_away(), "away mode is on: run `claude-state away stop` first");
        let chosen = channel::pairings()
            .find_map(|way| Some((way, self.0.subcommand_matches((way.command)().get_name())?)));
        let (way, arguments) = chosen.context("no channel was named")?;
        let paired = (way.run)(arguments, &Settings::load()?.files.config.unwrap_or_default())?;
        let bookmark = Bookmark { cursor: paired.cursor, ..Bookmark::default() };
        ledger::change(|ledger| ledger.inboxes.insert(paired.route.into(), bookmark))?;
        shown::forget(paired.route)?;
        say(paired.message)
    }
}
