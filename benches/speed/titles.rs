//! What one agent at work costs, where its title is a witness.

use std::fs::File;
use std::io::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::cost::{self, Meter};
use crate::support::*;
use crate::terminal::Terminal;

const FRAME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Seen {
    InView,
    OutOfView,
    Detached,
}

#[derive(Clone, Copy)]
struct Case {
    agent: &'static str,
    event: &'static str,
    /// What its title starts with, in turn.
    frames: &'static [&'static str],
    seen: Seen,
    /// The user's `.tmux.conf`.
    conf: &'static str,
}

/// A pane whose process stands in for the agent. Its output is written from outside.
struct Stage<'a> {
    case: Case,
    tmux: &'a Tmux<'a>,
    pane: String,
    tty: File,
    _terminal: Option<Terminal>,
}

impl<'a> Stage<'a> {
    fn new(case: Case, tmux: &'a Tmux<'a>, is_ours: bool) -> Stage<'a> {
        let Case { agent, event, seen, .. } = case;
        let report = format!(
            r#"echo '{{"session_id": "s", "prompt": "go"}}' | claude-state hook --agent {agent} {event}"#
        );
        tmux.home.write("turn", format!("{}; read", if is_ours { &report } else { "true" }));
        let pane = tmux.shell(&format!("(exec -a {agent} bash turn)"));
        if seen == Seen::InView {
            tmux.run(&["select-window", "-t", &pane]);
        }
        let tty = File::create(tmux.run(&["display", "-p", "-t", &pane, "#{pane_tty}"])).unwrap();
        let _terminal = (seen != Seen::Detached).then(|| Terminal::attach(tmux));
        Stage { case, tmux, pane, tty, _terminal }
    }

    fn print(&self, number: usize) {
        let frames = self.case.frames;
        let frame = frames[number % frames.len()];
        let title = (number == 0 || frames.len() > 1).then(|| format!("\x1b]0;{frame} shop\x07"));
        (&self.tty)
            .write_all(format!("{}\r{frame}", title.unwrap_or_default()).as_bytes())
            .unwrap();
    }
}

/// The baseline is the same output in a tmux that has never met the program.
pub fn at_work() {
    let (frames, seen) = (&["⠋", "⠙", "⠹"], Seen::InView);
    let codex = Case { agent: "codex", event: "UserPromptSubmit", frames, seen, conf: "" };
    let gemini = Case { agent: "gemini", event: "BeforeAgent", frames: &["✦"], ..codex };
    let qwen = Case { agent: "qwen", frames: &["◐\u{fe0e}"], ..codex };
    let everywhere =
        |case| [Seen::InView, Seen::OutOfView, Seen::Detached].map(|seen| Case { seen, ..case });
    let measured = Case { conf: "set -g status-right-length 200", ..codex };
    let cases = [codex, gemini, qwen].into_iter().flat_map(everywhere).chain([measured]);
    let homes: Vec<_> =
        cases.flat_map(|case| [false, true].map(|is_ours| (case, is_ours, Home::new()))).collect();
    let servers = homes.iter().map(|(case, is_ours, home)| {
        home.write(".tmux.conf", format!("{}\n", case.conf));
        is_ours.then(|| home.run(&["install"]));
        home.tmux("default")
    });
    let servers: Vec<_> = servers.collect();
    let stages =
        homes.iter().zip(&servers).map(|((case, is_ours, _), it)| Stage::new(*case, it, *is_ours));
    let stages: Vec<_> = stages.collect();

    play(&stages, cost::SETTLING);
    let meters: Vec<_> = servers.iter().map(Meter::start).collect();
    play(&stages, cost::WHOLE_CYCLE);
    let costs: Vec<_> = meters.iter().map(Meter::read).collect();
    println!("\nat work");
    for ([_, stage], [bare, ours]) in stages.as_chunks().0.iter().zip(costs.as_chunks().0) {
        assert_eq!(stage.tmux.state(&stage.pane), "working");
        let (Case { agent, seen, conf, .. }, alone) = (stage.case, bare.server);
        let added = ours.total() - alone;
        println!("  {agent}, {seen:?} {conf}: {added:.3}% added; {ours}, and alone {alone:.3}%");
    }
}

/// One after another, in a new order for each frame: a server that follows another finds the caches warm.
fn play(stages: &[Stage], time: Duration) {
    let (mut order, mut random) = (Vec::from_iter(stages), fastrand::Rng::with_seed(1));
    let mut due = Instant::now();
    for number in 0..time.div_duration_f64(FRAME) as usize {
        random.shuffle(&mut order);
        for stage in &order {
            stage.print(number);
            due += FRAME / stages.len() as u32;
            sleep(due.saturating_duration_since(Instant::now()));
        }
    }
}
