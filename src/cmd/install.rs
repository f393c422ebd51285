//! `install`, `uninstall` and `init`.

use anyhow::{Context, Result, ensure};

use super::say;
use crate::board::{Board, View};
use crate::core::Agent;
use crate::ping::channel;
use crate::setup::edit::{self, Change, Edit};
use crate::setup::{self, AGENTS, Setup, tmux_conf};
use crate::sys::{dirs, environment, launcher, log, state_folder};
use crate::tmux::dress::{self, Goal};
use crate::tmux::{self, Server, hooks};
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
        agents.iter().try_for_each(|setup| setup.check_version()).context("nothing was changed")?;
        let edits = agents.iter().flat_map(|setup| setup.edits(self.hooks_only));
        let edits = edits.chain([tmux_conf::edit()]).chain(self.pings.then(setup::pings::edit));
        let left_over = make(edits, true, self.dry_run)?;
        if self.dry_run {
            return Ok(());
        }
        log::failure(environment::note_as_the_users());
        match Server::current().and_then(View::ask) {
            Some(view) => {
                let notes =
                    attach(&view.server).context("cannot set up the running tmux server")?;
                say("tmux: the running server shows the bar now")?;
                notes.iter().try_for_each(|note| say(format_args!("tmux: {note}")))?;
            }
            None => say("tmux: the bar appears when you next start it")?,
        }
        Board::note_own_registry();
        if !Board::load().rows().is_empty() {
            wake::watcher(None);
        }
        agents.iter().filter_map(|setup| setup.advice()).try_for_each(say)?;
        let uses_desktop = self.pings && channel::has_desktop();
        channel::desktop_advice().filter(|_| uses_desktop).map(say).transpose()?;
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
            take_out_of_tmux()?;
            // Removing the folder also ends away mode, and releases every waiting hook.
            state_folder::remove();
            environment::forget();
            say("Uninstalled. Your configuration, pairings and backups are kept.")?;
        }
        ensure!(left_over == 0, "make the changes above by hand to finish");
        Ok(())
    }
}

fn take_out_of_tmux() -> Result<()> {
    let board = Board::look();
    let is_ours = |view: &&View| {
        store::server(&view.server.id).is_some()
            || Server::current().is_some_and(|own| own.id == view.server.id)
    };
    let views: Vec<_> = board.servers.values().filter(is_ours).collect();
    // First, since it takes out the hook that starts a watcher when an option is set.
    views.iter().try_for_each(|view| dress::apply(&view.server, Goal::Off).map(drop))?;
    wake::stop_watcher(state_folder::path());
    wake::retire_version_0_1();
    for View { server, snapshot } in views {
        // A watcher that was killed has left its hooks, and its client waiting.
        let version = snapshot.as_ref().map(|snapshot| snapshot.version).unwrap_or_default();
        let options = [tmux::SUMMARY, tmux::MESSAGE].map(|name| tmux::set_global(name, None));
        server.run(hooks::unset_for_watcher(version).chain(options).chain([hooks::signal()]))?;
        for pane in snapshot.iter().flat_map(|snapshot| snapshot.panes.values()) {
            // A state with no record is another program's.
            let has_record = board.records.contains_key(&store::Name::of_pane(server, &pane.id));
            let state = has_record.then(|| tmux::set_pane(&pane.id, tmux::STATE, None));
            if has_record || pane.seen {
                server.run(state.into_iter().chain([tmux::set_pane(
                    &pane.id,
                    tmux::SEEN,
                    None,
                )]))?;
            }
        }
    }
    Ok(())
}

/// Makes all the changes or none, but for those to read-only files. Returns how many those were.
fn make(edits: impl Iterator<Item = Edit>, install: bool, dry_run: bool) -> Result<usize> {
    let changes: Vec<Change> = edits
        .map(|edit| edit.plan(install))
        .collect::<Result<_>>()
        .context("nothing was changed")?;
    let (needed, in_place): (Vec<_>, Vec<_>) =
        changes.iter().partition(|change| change.is_needed());
    for change in in_place.into_iter().filter(|_| install) {
        say(format_args!("{}: up to date", dirs::short(&change.path)))?;
    }
    if dry_run {
        return needed.iter().try_for_each(|change| say(change.diff())).map(|()| 0);
    }
    let (read_only, writable): (Vec<_>, Vec<_>) =
        needed.into_iter().partition(|change| change.is_read_only());
    for (change, backup) in writable.iter().zip(edit::make_all(&writable)?) {
        let (name, verb) = (dirs::short(&change.path), if install { "added" } else { "removed" });
        let backup = backup.map(|backup| format!("\n  backup: {}", dirs::short(&backup)));
        say(format_args!("{name}: {verb} {}{}", change.what, backup.unwrap_or_default()))?;
    }
    for change in &read_only {
        let name = dirs::short(&change.path);
        say(format_args!("{name} is read-only. Make this change by hand:\n{}", change.diff()))?;
    }
    Ok(read_only.len())
}

/// Starts the watcher if it was killed, which leaves its pipe behind.
pub fn revive() {
    if !wake::is_running() && wake::pipe_path().exists() {
        Server::around_us().map(|server| log::failure(store::register(&server)));
        wake::watcher(None);
    }
}

pub fn init() -> Result<()> {
    attach(&Server::current().context("no tmux server is running")?)?.into_iter().try_for_each(say)
}

fn attach(server: &Server) -> Result<Vec<String>> {
    let notes = dress::apply(server, Goal::On)?;
    store::register(server)?;
    Board::note_own_registry();
    wake::watcher(None);
    Ok(notes)
}
