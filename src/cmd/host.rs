//! `host`: adds, lists and removes the other machines whose sessions are shown here.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml_edit::{Array, DocumentMut, Item, Table};

use super::words::say;
use crate::core::text;
use crate::hosts::protocol::Id;
use crate::hosts::{self, Connection, HostName, Status, Trouble, Way, watcher_socket};
use crate::ping::settings::Settings;
use crate::sessions::{Changes, login_variables, watcher_link};
use crate::setup::edit;
use crate::setup::hooks::Finding;
use crate::sys::{child, dirs, files, log, process};

const LINKS_WITHIN: Duration = Duration::from_secs(10);
/// How long `list` and `doctor` wait for a host that was out of reach.
const RETRY_TAKES: Duration = Duration::from_secs(2);

#[derive(clap::Subcommand)]
pub enum Host {
    /// Check that a machine can be reached and has claude-state, and show its sessions from now on
    Add {
        /// As you give it to ssh
        name: HostName,
        /// Another way there, such as `docker exec -i box` [default: ssh NAME]
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// Show each machine, and whether it is in reach
    List,
    /// Stop showing a machine's sessions
    Remove { name: HostName },
}

impl Host {
    pub fn run(self) -> Result<()> {
        let known = Settings::without_pairings().context("nothing was done")?.config.hosts;
        log::failure(login_variables::note_agent());
        match self {
            Host::Add { name, command } => {
                let twin = known.keys().find(|it| it.eq_ignore_ascii_case(&name) && **it != name);
                ensure!(twin.is_none(), "there is a host {} already", twin.unwrap_or(&name));
                let way = Way { command, ..known.get(&name).cloned().unwrap_or_default() };
                add(&name, &way)
            }
            Host::List if known.is_empty() => {
                say("No hosts. `claude-state host add NAME` adds one.")
            }
            Host::List => list(),
            Host::Remove { name } => {
                ensure!(known.contains_key(&name), "there is no host {name}");
                change_config(|hosts| _ = hosts.remove(&name))?;
                watcher_link::notify_all();
                say(format_args!("Removed {name}."))
            }
        }
    }
}

fn with_fix(name: &HostName, way: &Way, trouble: &Trouble) -> (String, String) {
    let usual = || format!("check that `{} true` works", way.words(name).join(" "));
    (trouble.of(name), trouble.fix.clone().unwrap_or_else(usual))
}

fn add(name: &HostName, way: &Way) -> Result<()> {
    let explain = |trouble: &Trouble| {
        let (what, fix) = with_fix(name, way, trouble);
        anyhow!("{what}\n  fix: {fix}")
    };
    let opened = Connection::open(name, way, process::variables(std::process::id()), None);
    let machine = opened.map_err(|trouble| explain(&trouble))?.2.machine;
    ensure!(machine != Id::of_this_machine(), "{name} is this machine");
    if let Some(same) = watcher_socket::hosts()
        .iter()
        .find(|it| it.name != *name && it.machine.as_ref() == Some(&machine))
    {
        bail!("{name} is the machine that is known as {} already", same.name);
    }
    change_config(|hosts| {
        let Some(host) = hosts.entry(name).or_insert(toml_edit::table()).as_table_like_mut() else {
            return;
        };
        match &way.command[..] {
            [] => host.remove("command"),
            words => host.insert("command", toml_edit::value(Array::from_iter(words))),
        };
    })?;
    let host = settled(LINKS_WITHIN, |host| host.name != *name)
        .into_iter()
        .find(|host| host.name == *name);
    match host.as_ref().map(|host| (&host.status, host)) {
        Some((Status::Linked, host)) => say(format_args!("Added {name}: {}.", describe(host))),
        Some((Status::OutOfReach(trouble), _)) => Err(explain(trouble)
            .context(format!("{name} was added, but the watcher has tmux's environment and not this shell's, and for it"))),
        _ => bail!("{name} was added, but the watcher has not linked to it: run `claude-state doctor`"),
    }
}

fn change_config(change: impl FnOnce(&mut dyn toml_edit::TableLike)) -> Result<()> {
    let text = files::read_text(&dirs::config_file())?.unwrap_or_default();
    let change = |document: &mut DocumentMut| {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        document.entry("hosts").or_insert(Item::Table(implicit));
        edit::toml_table(document, "hosts").map(change)
    };
    files::replace(&dirs::config_file(), edit::toml(&text, change)?.as_bytes())
}

/// Tries again those that are out of reach, and waits for each that does not `count_as_ready`.
fn settled(at_most: Duration, counts_as_ready: impl Fn(&hosts::Host) -> bool) -> Vec<hosts::Host> {
    let (changes, deadline) = (Changes::subscribe(), child::within(at_most));
    watcher_link::notify_all();
    watcher_socket::retry();
    loop {
        let hosts = watcher_socket::hosts();
        let is_ready = |host| counts_as_ready(host) || hosts::Host::absence(host).is_none();
        if hosts.iter().all(is_ready) || Instant::now() >= deadline {
            return hosts;
        }
        changes.wait(Duration::from_millis(100));
    }
}

fn describe(host: &hosts::Host) -> String {
    let count = host.sessions.values().filter(|it| it.session.state().is_some()).count();
    format!("{count} session{}, claude-state {}", if count == 1 { "" } else { "s" }, host.version)
}

fn list() -> Result<()> {
    let hosts = settled(RETRY_TAKES, |_| false);
    let width = hosts.iter().map(|host| host.name.len()).max().unwrap_or(0);
    hosts.iter().try_for_each(|host| {
        let status = match &host.status {
            Status::Linked => format!("linked: {}", describe(host)),
            Status::Connecting => "has not answered yet".into(),
            Status::ThisMachine => "this machine".into(),
            Status::OutOfReach(trouble) => {
                format!(
                    "out of reach: {trouble}\n{:width$}  fix: {}",
                    "",
                    with_fix(&host.name, &host.way, trouble).1
                )
            }
        };
        let command = (!host.way.command.is_empty())
            .then(|| format!(" ({})", text::line(&host.way.command.join(" "))));
        say(format_args!(
            "{:width$}  {status}{}",
            host.name,
            command.filter(|_| host.is_linked()).unwrap_or_default()
        ))
    })
}

/// For `doctor`.
pub fn findings() -> Vec<Finding> {
    if watcher_socket::hosts().is_empty() {
        return Vec::new();
    }
    let finding = |host: hosts::Host| match &host.status {
        Status::Linked => Finding::Good(format!("{} is linked: {}", host.name, describe(&host))),
        Status::ThisMachine => Finding::Note(format!("{} is this machine", host.name)),
        Status::Connecting => Finding::bad(
            format!("{} has not answered yet", host.name),
            "run `claude-state host list` in a moment",
        ),
        Status::OutOfReach(trouble) => {
            let (what, fix) = with_fix(&host.name, &host.way, trouble);
            Finding::bad(what, fix)
        }
    };
    settled(RETRY_TAKES, |_| false).into_iter().map(finding).collect()
}
