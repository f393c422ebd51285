//! `install`, `uninstall` and `init`.

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use super::words::say;
use crate::agent::{self, Agent, Setup};
use crate::ping::{self, channel};
use crate::sessions::{Board, View, store, watcher_link};
use crate::setup::edit::{self, Change, Edit};
use crate::setup::tmux_conf;
use crate::sys::{dirs, environment, launcher, log, state_folder};
use crate::tmux::fitting::{self, Layouts};
use crate::tmux::status_line::{self, Goal};
use crate::tmux::{self, Server, hooks};

#[derive(clap::Args)]
pub struct Install {
    /// Only these agents [default: each one that is found]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names())]
    agent: Vec<String>,
    /// Also turn on the pings that will work on this machine
    #[arg(long)]
    pings: bool,
    /// Also hook tool events, for an agent whose own status files are of no use
    #[arg(long)]
    hooks_only: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Uninstall {
    /// Only these agents' hooks [default: everything]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names())]
    agent: Vec<String>,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(agent::ALL.iter().map(|agent| agent.about().name))
}

fn named(names: &[String]) -> Vec<&'static dyn Agent> {
    let is_named = |agent: &&dyn Agent| names.contains(&agent.about().name.into());
    agent::ALL.iter().copied().filter(is_named).collect()
}

impl Install {
    pub fn run(self) -> Result<()> {
        let agents = if self.agent.is_empty() { agent::installed() } else { named(&self.agent) };
        agents.iter().try_for_each(|agent| agent.check_version()).context("nothing was changed")?;
        let setup = Setup { hooks_only: self.hooks_only, sessions: store::identities() };
        let edits = agents.iter().flat_map(|agent| agent.edits(&setup));
        let edits = edits.chain([tmux_conf::edit()]).chain(self.pings.then(ping::install::edit));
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
        store::note_registries();
        if !Board::load().rows().is_empty() {
            watcher_link::notify_all();
        }
        agents.iter().filter_map(|agent| agent.about().advice).try_for_each(say)?;
        let uses_desktop = self.pings && channel::has_desktop();
        channel::desktop_advice().filter(|_| uses_desktop).map(say).transpose()?;
        if which::which("claude-state").is_err() {
            let path = dirs::short(&launcher::path());
            say(format_args!("claude-state is not on your PATH. The hooks find it at {path}."))?;
        }
        ensure!(left_over == 0, "make the changes above by hand to finish");
        say("Installed. `claude-state doctor` checks every link.")
    }
}

impl Uninstall {
    pub fn run(self) -> Result<()> {
        let everything = self.agent.is_empty();
        let agents = if everything { agent::ALL.to_vec() } else { named(&self.agent) };
        let edits = agents.iter().flat_map(|agent| agent.edits(&Setup::default()));
        let left_over = make(edits.chain(everything.then(tmux_conf::edit)), false, self.dry_run)?;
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
    views.iter().try_for_each(|view| status_line::apply(&view.server, Goal::Off).map(drop))?;
    watcher_link::stop_watcher(state_folder::path());
    watcher_link::retire_version_0_1();
    for View { server, snapshot } in views {
        // A watcher that was killed has left its hooks, and its client waiting.
        let version = snapshot.as_ref().map_or_default(|snapshot| snapshot.version);
        let options = [tmux::SUMMARY, tmux::MESSAGE].map(|name| tmux::set_global(name, None));
        server.run(
            hooks::unset_for_watcher(version)
                .chain(options)
                .chain(fitting::write(&Layouts::default().variables(), &Vec::new()))
                .chain([hooks::signal()]),
        )?;
        for pane in snapshot.iter().flat_map(|snapshot| snapshot.panes.values()) {
            // A state with no record is another program's.
            let has_record = board.records.contains_key(&store::Name::of_pane(server, &pane.id));
            let state = has_record.then(|| tmux::set_pane(&pane.id, tmux::STATE, None));
            let marks = [tmux::SEEN, tmux::QUESTION, tmux::ENTERED]
                .map(|mark| tmux::set_pane(&pane.id, mark, None));
            if has_record || pane.seen || pane.is_entered {
                server.run(state.into_iter().chain(marks))?;
            }
        }
    }
    Ok(())
}

/// Makes all the changes or none, but for those to read-only files. Returns how many those were.
fn make(edits: impl Iterator<Item = Edit>, install: bool, dry_run: bool) -> Result<usize> {
    // Accounts may share one file through a link.
    let mut known = std::collections::HashSet::new();
    let edits =
        edits.filter(|edit| known.insert(edit.path.canonicalize().unwrap_or(edit.path.clone())));
    let changes: Result<Vec<Change>> = edits.map(|edit| edit.plan(install)).collect();
    let changes = changes.context("nothing was changed")?;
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
    if !watcher_link::is_running() && watcher_link::pipe_path().exists() {
        Server::around_us().map(|server| log::failure(store::register(&server)));
        watcher_link::notify_all();
    }
}

pub fn init() -> Result<()> {
    attach(&Server::current().context("no tmux server is running")?)?.into_iter().try_for_each(say)
}

fn attach(server: &Server) -> Result<Vec<String>> {
    let notes = status_line::apply(server, Goal::On)?;
    store::register(server)?;
    store::note_registries();
    watcher_link::notify_all();
    Ok(notes)
}
