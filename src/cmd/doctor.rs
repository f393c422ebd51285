//! `doctor`: checks each link from the agents' settings to the live bar.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::words::say;
use crate::agent::{self, Setup};
use crate::core::text;
use crate::ping::outbox;
use crate::ping::settings::Settings;
use crate::sessions::{Board, Modes, View, nesting, store, watcher_link};
use crate::setup::edit::Edit;
use crate::setup::hooks::Finding;
use crate::setup::tmux_conf;
use crate::sys::environment::TmuxEnvironment;
use crate::sys::{self, child, dirs, files, launcher, log, state_folder};
use crate::tmux::status_line::{self, Visibility};
use crate::tmux::{self, Server, Version, keys};
use crate::ui::bar::Bar;

const INSTALL: &str = "run `claude-state install`";
const OLDEST_TMUX: Version = Version(3, 2);

pub fn run() -> Result<()> {
    let findings = [
        agents(),
        tmux_setup(),
        live_bar(),
        super::explain::panes_without_state(),
        super::host::findings(),
        storage(),
        pings(),
    ];
    let mut failures = 0;
    for finding in findings.into_iter().flatten() {
        failures += usize::from(matches!(finding, Finding::Bad { .. }));
        say(match finding {
            Finding::Good(what) => format!("ok    {what}"),
            Finding::Note(what) => format!("note  {what}"),
            Finding::Bad { what, fix } => format!("FAIL  {what}\n      fix: {fix}"),
        })?;
    }
    let (log, _) = files::read_end(&log::path(), 16 * 1024).unwrap_or_default();
    let latest: Vec<_> = log.lines().rev().take(8).collect();
    if !latest.is_empty() {
        say(format_args!("\nThe end of {}:", dirs::short(&log::path())))?;
        latest.iter().rev().try_for_each(|line| say(format_args!("  {line}")))?;
    }
    ensure!(failures == 0, "{failures} of the checks failed");
    Ok(())
}

/// `path` is the `PATH` that the file's commands will have, if that is not ours.
fn in_place(edit: &Edit, path: Option<&str>) -> Finding {
    let name = dirs::short(&edit.path);
    let bytes = match edit.plan(true).and_then(|_| files::read(&edit.path)) {
        Ok(bytes) => bytes.unwrap_or_default(),
        Err(error) => {
            let fix = "correct the file, and run `claude-state install`";
            return Finding::bad(format!("{error:#}"), fix);
        }
    };
    let text = String::from_utf8_lossy(&bytes);
    let is_found = |line: String| {
        launcher::arguments_in(&line).is_none_or(|words| launcher::is_found_by(&line, &words, path))
    };
    match () {
        () if !(edit.is_in)(&text) => Finding::bad(format!("{name} lacks {}", edit.what), INSTALL),
        () if (edit.command)(&text).is_none_or(is_found) => {
            Finding::Good(format!("{name} has {}", edit.what))
        }
        () => Finding::bad(format!("the lines in {name} do not find the program"), INSTALL),
    }
}

/// Of the running tmux server, which the configuration's line and the keys get.
fn tmux_path() -> Option<String> {
    TmuxEnvironment::of(Server::current().and_then(|server| server.running_pid()))
        .get_or_own("PATH")
}

fn agents() -> Vec<Finding> {
    let (mut findings, mut left_out) = (Vec::new(), Vec::new());
    let (setup, agents) =
        (Setup { hooks_only: false, sessions: store::identities() }, agent::installed());
    for agent in agents.iter().filter(|agent| agent.is_installed()) {
        let (name, edits) = (agent.about().name, agent.edits(&setup));
        let text = files::read_text(&edits[0].path);
        let is_begun = text.map_or(true, |text| text.is_some_and(|text| text.contains("-state")));
        if is_begun || (agents.len() == 1 && name == agent::ALL[0].about().name) {
            let fix = "update it, or run `claude-state uninstall`";
            findings.extend(
                agent.check_version().err().map(|why| Finding::bad(format!("{why:#}"), fix)),
            );
            findings
                .extend(edits.iter().map(|edit| in_place(edit, None)).chain(agent.check(&setup)));
        } else {
            left_out.push(Finding::Note(format!(
                "{name} is not set up: `claude-state install --agent {name}` does it"
            )));
        }
    }
    if findings.is_empty() {
        findings.push(Finding::bad("no agent has the hooks", INSTALL));
    }
    findings.into_iter().chain(left_out).collect()
}

fn tmux_setup() -> Vec<Finding> {
    let fix = "install tmux 3.2a or later";
    let version =
        match child::run(Command::new("tmux").arg("-V"), None, child::within(tmux::TIMEOUT)) {
            Ok(version) if Version::parse(&version) >= OLDEST_TMUX => {
                Finding::Good(version.trim().into())
            }
            Ok(version) => Finding::bad(format!("{} is too old", version.trim()), fix),
            Err(error) => Finding::bad(format!("{error:#}"), fix),
        };
    let by_plugin = agent::ALL.iter().any(|agent| agent.sets_up_tmux());
    let configured = Some(in_place(&tmux_conf::edit(), tmux_path().as_deref()))
        .filter(|finding| !by_plugin || matches!(finding, Finding::Good(_)));
    let unsafe_folder = tmux::check_socket_folder(&tmux::socket_folder()).err().map(|why| {
        Finding::bad(why.to_string(), "remove it, or set TMUX_TMPDIR to a folder of your own")
    });
    std::iter::once(version).chain(unsafe_folder).chain(configured).collect()
}

fn live_bar() -> Vec<Finding> {
    let Some(view) = Server::current().and_then(View::ask) else {
        return vec![Finding::Note(
            "no tmux server is running, so the live bar was not checked".into(),
        )];
    };
    let View { server, snapshot: Some(snapshot) } = &view else {
        let fix = "continue it if it is stopped, or restart it if tmux was upgraded";
        return vec![Finding::bad("the tmux server does not answer", fix)];
    };
    let mistakes = snapshot.options.mistakes().into_iter();
    let mut findings: Vec<_> = mistakes
        .map(|mistake| Finding::bad(mistake, "correct it in your tmux configuration"))
        .collect();
    // The watcher may have been started only just now.
    let deadline = child::within(Duration::from_secs(2));
    let disagreement = loop {
        match disagreement(server) {
            Some(_) if std::time::Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(100))
            }
            found => break found,
        }
    };
    findings.push(disagreement.map_or(
        Finding::Good("the panes and @claude_summary agree with the sessions".into()),
        |what| Finding::bad(what, "run `claude-state init`, and see the log below"),
    ));
    findings.push(match status_line::visibility(server, &snapshot.summary) {
        Ok(Visibility::Shown) => Finding::Good("the status line shows the summary".into()),
        Ok(Visibility::StatusIsOff) => Finding::bad("the status line is off", "run `tmux set -g status on`"),
        _ if !snapshot.options.is_on("status-right") && !snapshot.options.is_on("line") => {
            Finding::Note("@claude-state-status-right is off, so placing the summary is up to you".into())
        }
        _ => Finding::bad(
            "the status line does not show the summary",
            "run `claude-state init`; if this session has a status-format of its own, add #{@claude_summary} to it",
        ),
    });
    let key = |(action, key): (&keys::Action, Option<String>)| match key {
        Some(key) => Finding::Good(format!("prefix {key} runs {}", action.arguments)),
        None => Finding::Note(format!(
            "{} has no key: choose a free one with {}",
            action.arguments,
            action.option()
        )),
    };
    let bound = keys::bound(server, &snapshot.options).into_iter().flatten();
    findings.extend(bound.filter(|_| snapshot.is_set_up).map(key));
    let is_dead = |line: &String| !launcher::is_found_by(line, "--version", tmux_path().as_deref());
    let moved = Finding::bad("the keys do not find the program, which has been moved", INSTALL);
    findings.extend(status_line::launcher_of_keys(server).filter(is_dead).map(|_| moved));
    findings
}

fn disagreement(server: &Server) -> Option<String> {
    let board = Board::load();
    let (all, snapshot) =
        (nesting::rows_for_bar(&board, &board.rows(), server), board.snapshot(server)?);
    let rows: Vec<_> = all.iter().filter(|row| row.is_in(server)).collect();
    if let Some(row) =
        rows.iter().find(|row| row.pane.is_some_and(|pane| pane.state != Some(row.state)))
    {
        return Some(format!("pane {} does not show {}", row.pane_id?, row.state));
    }
    if !rows.is_empty() && !watcher_link::is_running() {
        return Some("the watcher does not start".into());
    }
    let line = Bar::new(&all, &board.hosts, server, snapshot, Modes::load()).styled(snapshot, None);
    (line != snapshot.summary).then(|| "@claude_summary is out of date".into())
}

fn storage() -> Vec<Finding> {
    let probe = state_folder::path().join("probe");
    let written = files::replace(&probe, b".").and_then(|()| Ok(std::fs::remove_file(&probe)?));
    vec![match written {
        Ok(()) => Finding::Good(format!("{} can be written", dirs::short(state_folder::path()))),
        Err(error) => Finding::bad(
            format!("{error:#}"),
            "free some space; or delete that folder, and set XDG_STATE_HOME to one that you can write",
        ),
    }]
}

fn pings() -> Vec<Finding> {
    let routes = match Settings::load() {
        Ok(settings) => settings.routes,
        Err(mistake) => return vec![Finding::bad(format!("{mistake:#}"), "correct that line")],
    };
    let names: Vec<_> = routes.iter().map(|route| route.name).collect();
    let mut findings = vec![match names[..] {
        [] => Finding::Note("pings are off: `claude-state install --pings` turns them on".into()),
        _ => Finding::Good(format!("pings go to: {}", names.join(", "))),
    }];
    let failures = outbox::failures();
    let has_failed_for = |reason: &str| failures.values().any(|(_, why)| why == reason);
    findings.extend(routes.iter().filter_map(|route| match route.channel.inbox()?.check() {
        Ok(advice) => {
            let advice = advice.filter(|advice| !has_failed_for(advice))?;
            Some(Finding::Note(format!("{}: {advice}", route.name)))
        }
        Err(why) => Some(Finding::bad(
            format!("{}: {why:#}", route.name),
            format!("put that right, or run `claude-state pair {}` again", route.name),
        )),
    }));
    for (name, (at, why)) in failures.into_iter().filter(|(name, _)| {
        names.iter().any(|used| used.starts_with(name.trim_end_matches(" inbox")))
    }) {
        let what = format!("{name} failed {} ago: {why}", text::age(sys::now().since(at)));
        findings.push(if name.ends_with(" inbox") && !Modes::load().is_away() {
            Finding::Note(what)
        } else {
            Finding::bad(what, "put that right, and run `claude-state ping test`")
        });
    }
    findings
}
