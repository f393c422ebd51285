//! What changes of state cost tmux.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::agent::Claude;
use crate::support::*;
use crate::terminal::{Terminal, median};

pub fn bytes_drawn(tmux: &Tmux, claude: &Claude) {
    let terminal = Terminal::attach(tmux);
    let tty = tmux.run(&["display", "-p", "-t", "%0", "#{pane_tty}"]);
    std::fs::write(tty, "a screen full of text ".repeat(300)).unwrap();
    let drawn = |change: &dyn Fn(usize)| {
        sleep(Duration::from_secs(1));
        terminal.bytes_written();
        (0..10).for_each(|run| _ = (change(run), sleep(Duration::from_millis(300))));
        terminal.bytes_written() / 10
    };
    let bare = drawn(&|run| tmux.set("@baseline", &run.to_string()));
    let ours =
        drawn(&|run| claude.hook([prompt(), event("Interrupt", json!({}))][run % 2].clone()));
    println!(
        "  {:<24}{ours:6} B   {:.2} x tmux set -g ({bare} B)",
        "drawn for a change",
        ours as f64 / bare as f64
    );
}

/// Until the last pane has its new state. The baseline is the same number of `set`s, a hundred to a call.
pub fn all_at_once(tmux: &Tmux, agents: &[Claude]) {
    let bare = |run: usize| {
        let (began, value) = (Instant::now(), run.to_string());
        for some in agents.chunks(100) {
            let sets =
                some.iter().flat_map(|it| ["set", "-p", "-t", &it.pane, "@baseline", &value, ";"]);
            tmux.run(&sets.collect::<Vec<_>>());
        }
        began.elapsed()
    };
    let ours = |run: usize| {
        let ((status, state), began) =
            ([("waiting", "needs-you"), ("busy", "working")][run % 2], Instant::now());
        agents.iter().for_each(|claude| claude.status(status));
        while tmux.run(&["list-panes", "-a", "-F", "#{@claude_state}"]).matches(state).count()
            < agents.len()
        {
            assert!(began.elapsed() < Duration::from_secs(60));
        }
        began.elapsed()
    };
    let settled = |time| (sleep(Duration::from_millis(1500)), time).1;
    let (bare, ours) = (0..6).map(|run| (settled(bare(run)), settled(ours(run)))).unzip();
    let (bare, ours) = (median(bare), median(ours));
    println!(
        "  {:<24}{ours:6.2} ms  {:.2} x chained sets ({bare:.2} ms)",
        "all change at once",
        ours / bare
    );
}
