//! Every command against a bare tmux call in the same run, with pings and away mode on.
//!
//! `cargo bench` runs it all. `cargo bench -- 50 rest` runs the sizes and parts that are named.

mod changes;
mod cost;
mod hosts;
#[path = "../../tests/support/mod.rs"]
mod support;
mod terminal;
mod titles;

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use cost::at_rest;
use serde_json::json;
use support::agent::Claude;
use support::*;
use terminal::{Terminal, median};

/// For each comparison, and so fewer runs where each takes longer.
const TIME_SPENT: Duration = Duration::from_secs(8);

fn main() {
    as_if_installed(PROGRAM);
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wanted = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    for size in [1, 50, 200, 500].into_iter().filter(|size| wanted(&size.to_string())) {
        with_sessions(size, 10, |tmux, agents| {
            println!("\n{size} sessions, {}", tmux.run(&["-V"]));
            commands(tmux, &agents[0], Duration::from_millis(30 + size as u64 / 4));
            to_the_screen(tmux, &agents[0]);
            changes::bytes_drawn(tmux, &agents[0]);
            changes::all_at_once(tmux, agents);
        });
    }
    if wanted("windows") {
        with_sessions(500, 500, |tmux, agents| {
            println!("\n500 sessions in one tmux session");
            to_the_bar(&Terminal::attach(tmux), tmux, &agents[0]);
        });
    }
    if wanted("rest") {
        with_sessions(50, 10, |tmux, _| {
            at_rest(tmux, "50 sessions at rest", cost::WHOLE_CYCLE);
            // As on a desktop. Any new process could be an agent.
            let starts = "while sleep 0.2; do :; done";
            tmux.home.keep(tmux.home.command("sh").args(["-c", starts]));
            at_rest(tmux, "the same, and five new processes a second", cost::WHOLE_CYCLE);
        });
    }
    if wanted("title") {
        titles::at_work();
    }
    if wanted("noticing") {
        let home = Home::new();
        home.run(&["install"]);
        let tmux = home.tmux("default");
        (1..50).for_each(|_| _ = tmux.shell(""));
        at_rest(&tmux, "50 shells and no agent", cost::MINUTE);
    }
    if wanted("run") {
        relay();
    }
    if wanted("hosts") {
        hosts::run();
    }
}

/// The file that a linker has just written is cached in small pieces, and starts more slowly than a copy.
fn as_if_installed(program: &str) {
    let copy = format!("{program}.copy");
    std::fs::copy(program, &copy).unwrap();
    std::fs::rename(copy, program).unwrap();
}

/// `windows` is how many each tmux session has.
fn with_sessions(size: usize, windows: usize, measure: impl FnOnce(&Tmux, &[Claude])) {
    let home = Home::new();
    home.collect_pings("");
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let mut random = fastrand::Rng::with_seed(size as u64);
    let mut words = |count| {
        (0..count)
            .map(|_| (0..random.usize(2..9)).map(|_| random.lowercase()).collect::<String>() + " ")
            .collect::<String>()
    };
    let agents: Vec<_> =
        (0..size).map(|number| Claude::start(&tmux, &format!("project-{number}"))).collect();
    for (number, claude) in agents.iter().enumerate().skip(1) {
        if windows < size {
            let (session, index) =
                (format!("session-{}", (number - 1) / windows), (number - 1) % windows);
            if index == 0 {
                tmux.run(&["new-session", "-d", "-s", &session, "exec sleep 3600"]);
            }
            // The first takes the place of the session's own window.
            tmux.run(&[
                "move-window",
                "-dk",
                "-s",
                &claude.pane,
                "-t",
                &format!("{session}:{index}"),
            ]);
        }
        claude.work();
        claude.finish(&format!("I **changed** {}. {}", words(12), words(150)));
    }
    home.run(&["away", "start"]);
    sleep(Duration::from_secs(4));
    measure(&tmux, &agents);
}

/// From the start of the process to its exit, with its input ready in a file.
fn time(command: &mut Command, input: &[u8]) -> Duration {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    command.stdin(file.reopen().unwrap()).stdout(Stdio::null());
    let began = Instant::now();
    assert!(command.status().unwrap().success());
    began.elapsed()
}

fn commands(tmux: &Tmux, claude: &Claude, pause: Duration) {
    // Both by their full paths, so that neither pays for a search of PATH.
    let by_path = |found: Command| {
        let path = text(&tmux.home.command("which").arg(found.get_program()).output().unwrap());
        let mut command = Command::new(path);
        command
            .args(found.get_args())
            .env_clear()
            .envs(found.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    };
    let timed = |command, input: &[u8]| time(&mut by_path(command), input);
    let set = |run: usize| {
        timed(tmux.command(&["set", "-p", "-t", "%0", "@baseline", &run.to_string()]), b"")
    };
    let list_panes = |_| timed(tmux.command(&["list-panes", "-a"]), b"");
    let hook = |payload| {
        let mut command = claude.hook_command();
        // As Claude Code has it in a terminal.
        command.env("CLAUDE_CODE_SESSION_ATTENDED", "1");
        timed(command, &claude.payload(payload))
    };
    let own = |arguments: &[&str]| timed(tmux.program("%0", arguments), b"");
    let compare = |name: &str,
                   against: &str,
                   baseline: &dyn Fn(usize) -> Duration,
                   subject: &dyn Fn(usize) -> Duration| {
        // Each starts on a quiet machine, as an agent's hook does.
        let after_pause = |measure: &dyn Fn(usize) -> Duration, run| {
            sleep(pause);
            measure(run)
        };
        let began = Instant::now();
        let (bare, ours) = (0..)
            .take_while(|run| run % 2 == 1 || began.elapsed() < TIME_SPENT)
            .map(|run| (after_pause(baseline, run), after_pause(subject, run)))
            .unzip();
        let (bare, ours) = (median(bare), median(ours));
        println!("  {name:<24}{ours:6.2} ms  {:.2} x tmux {against} ({bare:.2} ms)", ours / bare);
    };
    compare("hook, new state", "set -p", &set, &|run| {
        hook(if run % 2 == 0 { prompt() } else { event("Interrupt", json!({})) })
    });
    compare("hook, same state", "set -p", &set, &|_| hook(event("Interrupt", json!({}))));
    compare("set", "set -p", &set, &|run| own(&["set", ["working", "none"][run % 2]]));
    for line in ["summary", "list", "list --json", "wait project-0 --until idle"] {
        let arguments: Vec<_> = line.split(' ').collect();
        compare(line.split(" project").next().unwrap(), "list-panes -a", &list_panes, &|_| {
            own(&arguments)
        });
    }
    // Whether it passes does not matter here.
    compare("doctor", "list-panes -a", &list_panes, &|_| {
        let began = Instant::now();
        tmux.ask(&["doctor"]);
        began.elapsed()
    });
}

fn to_the_bar(terminal: &Terminal, tmux: &Tmux, claude: &Claude) {
    let hook = |name| claude.hook(event(name, json!({})));
    let bare = terminal.bare_set(tmux);
    terminal.compare(
        "hook to bar",
        bare,
        "! project-0",
        || hook("StopFailure"),
        || hook("Interrupt"),
    );
    terminal.compare(
        "registry to bar",
        bare,
        "! project-0",
        || claude.status("waiting"),
        || claude.status("idle"),
    );
}

fn to_the_screen(tmux: &Tmux, claude: &Claude) {
    let terminal = Terminal::attach(tmux);
    to_the_bar(&terminal, tmux, claude);
    let bare = terminal.bare_set(tmux);
    claude.hook(event("StopFailure", json!({})));
    let tty = tmux.run(&["display", "-p", "-t", &claude.pane, "#{pane_tty}"]);
    std::fs::write(tty, "arrived").unwrap();
    terminal.compare(
        "key to jump",
        bare,
        "arrived",
        || terminal.press("\x02a"),
        || _ = tmux.run(&["select-window", "-t", "%0"]),
    );
    terminal.compare(
        "key to pick",
        bare,
        "arrived",
        || terminal.press("\x02A"),
        || terminal.press("\x03"),
    );
    claude.hook(event("Interrupt", json!({})));
}

/// Each with and without `run`, in turns.
fn relay() {
    let home = Home::new();
    let terminals = ["", "claude-state run"].map(|run| {
        let line = format!("exec {run} sh -c 'stty raw -echo; echo; exec cat'");
        Terminal::run(&home, home.command("sh").args(["-c", &line]))
    });
    sleep(Duration::from_secs(1));
    let echo = |terminal: &Terminal| {
        sleep(Duration::from_millis(10));
        terminal.bytes_written();
        let began = Instant::now();
        terminal.press("x");
        terminal.output.lock().unwrap().recv().map(|_| began.elapsed()).unwrap()
    };
    let (bare, ours) = (0..300).map(|_| (echo(&terminals[0]), echo(&terminals[1]))).unzip();
    println!("\na key's echo: {:.3} ms, and {:.3} ms under run", median(bare), median(ours));

    let (tmux, mut random) = (home.tmux("default"), fastrand::Rng::with_seed(1));
    let _terminal = Terminal::attach(&tmux);
    let mut text = String::new();
    while text.len() < 40_000_000 {
        let word: String = (0..random.usize(2..9)).map(|_| random.lowercase()).collect();
        text += &match random.u8(..12) {
            0 => format!("{word}\n"),
            1 => format!("\x1b[3{}m{word}\x1b[m ", random.u8(1..7)),
            _ => word + " ",
        };
    }
    home.write("text", text);
    let show = |run: &str| {
        let (line, began) = (format!("{run} cat text; tmux wait-for -S shown"), Instant::now());
        tmux.run(&["new-window", &line, ";", "wait-for", "shown"]);
        began.elapsed()
    };
    let (bare, ours) = (0..5).map(|_| (show(""), show("claude-state run"))).unzip();
    let (bare, ours) = (median(bare), median(ours));
    println!("40 MB in a pane: {bare:.0} ms, and {:.2} times that under run", ours / bare);
}
