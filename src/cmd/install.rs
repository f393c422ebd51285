//! `install`, `uninstall` and `init`.

use anyhow::{Context, Result, ensure};

use super::say;
use crate::board::{Board, View};
use crate::core::Agent;
use crate::setup::edit::{Change, Edit};
use crate::setup::{self, AGENTS, Setup, tmux_conf};
use crate::sys::{dirs, launcher};
use crate::tmux::dress::{self, Goal};
use crate::tmux::{self, Server};
use crate::{store, wake};

#[derive(clap::Args)]
pub struct Install {
    /// Only these agents [default: each one that is found]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    agent: Vec<Agent>,
    /// Also turn on the pings that will work on this machine
    #[arg(long)]
    pings: bool,
    /// Also hook Claude Code's tool events, for a version with no usable registry
    #[arg(long)]
    hooks_only: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Uninstall {
    /// Only these agents' hooks [default: everything]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    agent: Vec<Agent>,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

impl Install {
    pub fn run(self) -> Result<()> {
        let none_found = !AGENTS.iter().any(|setup| setup.is_present());
        let is_wanted = |setup: &&dyn Setup| match self.agent[..] {
            [] => setup.is_present() || (none_found && setup.agent() == Agent::Claude),
            _ => self.agent.contains(&setup.agent()),
        };
        let agents: Vec<_> = AGENTS.into_iter().filter(is_wanted).collect();
        let edits = agents.iter().flat_map(|setup| setup.edits(self.hooks_only));
        let edits = edits.chain([tmux_conf::edit()]).chain(self.pings.then(setup::pings::edit));
        let left_over = make(edits, true, self.dry_run)?;
        if self.dry_run {
            return Ok(());
        }
        match Server::current().and_then(View::ask) {
            Some(view) => {
                let notes =
                    attach(&view.server).context("cannot set up the running tmux server")?;
                say("tmux: the running server shows the bar now")?;
                notes.iter().try_for_each(|note| say(format_args!("tmux: {note}")))?;
            }
            None => say("tmux: the bar appears when you next start it")?,
        }
        if !Board::load().rows().is_empty() {
            wake::watcher(None);
        }
        agents.iter().filter_map(|setup| setup.advice()).try_for_each(say)?;
        if launcher::on_path("claude-state").is_none() {
            say(format_args!(
                "claude-state is not on your PATH. The hooks find it at {}.",
                dirs::short(&launcher::path())
            ))?;
        }
        ensure!(left_over == 0, "make the changes above by hand to finish");
        say("Installed. `claude-state doctor` checks every link.")
    }
}

impl Uninstall {
    pub fn run(self) -> Result<()> {
        let everything = self.agent.is_empty();
        let agents =
            AGENTS.into_iter().filter(|setup| everything || self.agent.contains(&setup.agent()));
        let left_over = make(
            agents.flat_map(|setup| setup.edits(false)).chain(everything.then(tmux_conf::edit)),
            false,
            self.dry_run,
        )?;
        if everything && !self.dry_run {
            let board = Board::look();
            wake::stop_watcher();
            for view in board.servers.values().filter(|view| {
                store::server(&view.server.id).is_some()
                    || Server::current().is_some_and(|own| own.id == view.server.id)
            }) {
                dress::apply(&view.server, Goal::Off)?;
                let panes = board
                    .records
                    .keys()
                    .filter_map(store::Name::place)
                    .filter(|(server, _)| *server == view.server.id);
                for (_, pane) in panes {
                    view.server.run(
                        [tmux::STATE, tmux::SEEN].map(|option| tmux::set_pane(pane, option, None)),
                    )?;
                }
                view.server.run([tmux::set_global(tmux::SUMMARY, None)])?;
            }
            // Removing the folder also ends away mode, and releases every waiting hook.
            let _ = std::fs::remove_dir_all(dirs::state());
            say("Uninstalled. Your configuration, pairings and backups are kept.")?;
        }
        ensure!(left_over == 0, "make the changes above by hand to finish");
        Ok(())
    }
}

/// Makes all the changes, or none if any file is not understood. Returns how many were read-only.
fn make(edits: impl Iterator<Item = Edit>, install: bool, dry_run: bool) -> Result<usize> {
    let changes: Vec<Change> = edits
        .map(|edit| edit.plan(install))
        .collect::<Result<_>>()
        .context("nothing was changed")?;
    let mut left_over = 0;
    for change in &changes {
        let (name, what) = (dirs::short(&change.path), change.what);
        if !change.is_needed() {
            install.then(|| say(format_args!("{name}: up to date"))).transpose()?;
        } else if dry_run {
            say(change.diff())?;
        } else if change.is_read_only() {
            left_over += 1;
            say(format_args!("{name} is read-only. Make this change by hand:\n{}", change.diff()))?;
        } else {
            let backup =
                change.make()?.map(|backup| format!("\n  backup: {}", dirs::short(&backup)));
            say(format_args!(
                "{name}: {} {what}{}",
                if install { "added" } else { "removed" },
                backup.unwrap_or_default()
            ))?;
        }
    }
    Ok(left_over)
}

pub fn init() -> Result<()> {
    attach(&Server::current().context("no tmux server is running")?)?.into_iter().try_for_each(say)
}

fn attach(server: &Server) -> Result<Vec<String>> {
    let notes = dress::apply(server, Goal::On)?;
    store::register(server)?;
    wake::watcher(None);
    Ok(notes)
}
