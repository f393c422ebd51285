//! The command line. Each subcommand has a file.

mod away;
mod doctor;
mod exit;
mod explain;
mod hook;
mod host;
mod install;
mod jump;
mod list;
mod marks;
mod mcp;
mod pair;
mod pick;
mod ping;
mod run;
mod serve;
mod set;
mod summary;
mod wait;
mod words;

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::core::Mark;
use crate::ping::settings::Settings;
use crate::sys::log;
use crate::tmux;
pub use exit::Exit;

/// The state of every coding agent, in the tmux status bar
#[derive(Parser)]
#[command(name = "claude-state", version)]
pub enum Cli {
    /// Add the hooks to each agent and the bar to tmux
    Install(install::Install),
    /// Take out everything that install added
    Uninstall(install::Uninstall),
    /// Check every link from the agents' settings to the live bar
    Doctor {
        /// Say instead why this pane or session has its state, or has none
        target: Option<String>,
    },
    /// Show every session, most urgent first
    List(list::List),
    /// Print one line for status-right
    Summary(summary::Summary),
    /// Go to the pane that has needed you longest, then to what is done and unseen
    Jump(jump::Jump),
    /// Read and answer what waits, from a live list
    Pick(pick::Pick),
    /// Block until a session reaches a state
    #[command(
        after_help = "Exits with 0 when it is reached, 124 on timeout, 3 if the session is gone, and 1 on an error."
    )]
    Wait(wait::Wait),
    /// Report a state in this pane, from any program
    Set(set::Set),
    /// Run a command such as ssh, and show the state of the agents inside it
    Run(run::Run),
    /// Show the sessions of other machines too
    #[command(subcommand)]
    Host(host::Host),
    /// Try the ping channels
    #[command(subcommand)]
    Ping(ping::Ping),
    /// Silence every ping, or one session's, for a while
    Mute(marks::Mute),
    /// End every mute, or one session's
    Unmute { target: Option<String> },
    /// Make a finished turn count as unseen again
    Unread { target: String },
    /// Put a failure, or a state that was set by hand, to rest. A finished turn counts as seen
    Dismiss { target: String },
    /// Answer agents from your phone
    #[command(subcommand)]
    Away(away::Away),
    /// Connect a phone for away mode
    Pair(pair::Pair),
    /// Send a prompt to a session
    Reply(away::Reply),
    /// Answer a dialog, while away mode is on
    Answer {
        /// One of the `choices` that the `command` channel was given
        choice: String,
    },
    /// Serve the status and away tools to an agent, over stdio
    Mcp,
    /// Record one event of an agent, read from stdin
    Hook(hook::Hook),
    /// Put the bar and the keys into the running tmux server
    Init,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    #[command(hide = true)]
    Watch,
    #[command(hide = true)]
    Serve,
}

pub fn main() -> Exit {
    let mut arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let first = arguments.next();
    // Not through clap, which exits with 2 on a mistake. From a hook, that blocks the agent.
    if first.as_deref() == Some("hook")
        && !std::env::args_os().any(|word| word == "--help" || word == "-h")
    {
        hook::Hook::leniently(arguments).run();
        return Exit::SUCCESS;
    }
    // tmux runs this whenever the user moves, so it has no time for clap either.
    if first.as_deref() == Some("revive") {
        install::revive();
        return Exit::SUCCESS;
    }
    let cli = Cli::parse();
    if !matches!(
        cli,
        Cli::Doctor { .. } | Cli::Run(_) | Cli::Watch | Cli::Ping(_) | Cli::Host(_) | Cli::Serve
    ) && let Err(mistake) =
        Settings::without_pairings().and_then(|_| tmux::check_socket_folder(&tmux::socket_folder()))
    {
        eprintln!("claude-state: {mistake:#}");
    }
    run(cli).unwrap_or_else(|error| {
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return Exit::SUCCESS;
        }
        eprintln!("claude-state: {error:#}");
        Exit::FAILURE
    })
}

fn run(cli: Cli) -> Result<Exit> {
    match cli {
        Cli::Wait(wait) => return wait.run(),
        Cli::Install(install) => install.run(),
        Cli::Uninstall(uninstall) => uninstall.run(),
        Cli::Doctor { target } => target.map_or_else(doctor::run, |it| explain::explain(&it)),
        Cli::Run(run) => run.run(),
        Cli::List(list) => list.run(),
        Cli::Summary(summary) => summary.run(),
        Cli::Jump(jump) => jump.run(),
        Cli::Pick(pick) => pick.run(),
        Cli::Set(set) => set.run(),
        Cli::Ping(ping::Ping::Test) => ping::test(),
        Cli::Mute(mute) => mute.run(),
        Cli::Unmute { target } => marks::unmute(target.as_deref()),
        Cli::Unread { target } => marks::mark(&target, Mark::Unread).map(drop),
        Cli::Dismiss { target } => marks::mark(&target, Mark::Dismissed).map(drop),
        Cli::Answer { choice } => away::answer(&choice),
        Cli::Away(away) => away.run(),
        Cli::Pair(pair) => pair.run(),
        Cli::Reply(reply) => reply.run(),
        Cli::Host(host) => host.run(),
        Cli::Serve => serve::run(),
        Cli::Mcp => mcp::serve(),
        Cli::Hook(_) => Ok(()),
        Cli::Init => install::init(),
        Cli::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "claude-state", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Cli::Man => man(),
        Cli::Watch => crate::watcher::run().inspect_err(|error| log::write(error)),
    }?;
    Ok(Exit::SUCCESS)
}

/// One page, with each subcommand's help in it.
fn man() -> Result<()> {
    let (mut command, mut out) = (Cli::command(), io::stdout().lock());
    command.build();
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(&mut out)?;
    page.render_name_section(&mut out)?;
    page.render_synopsis_section(&mut out)?;
    writeln!(out, ".SH COMMANDS")?;
    let subcommands = command.get_subcommands_mut();
    for subcommand in subcommands.filter(|it| !it.is_hide_set() && it.get_name() != "help") {
        let help = subcommand.render_help().to_string();
        let help = help.replace('\\', "\\e").replace('-', "\\-").replace('\n', "\n\\&");
        writeln!(out, ".SS {}\n.nf\n{help}\n.fi", subcommand.get_name())?;
    }
    Ok(page.render_version_section(&mut out)?)
}
