//! What changes of state cost tmux.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::cost::{self, Cost};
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

/// Stand-ins for the agents whose title is a witness, each as it is written in a turn. The baseline is
/// the same title in a tmux that has never met the program. They all run at once.
pub fn titles_at_work() {
    let agents = [
        ("codex", "UserPromptSubmit", "⠋ ⠙ ⠹"),
        ("gemini", "BeforeAgent", "✦"),
        ("qwen", "UserPromptSubmit", "◐\u{fe0e}"),
    ];
    println!("\nat work");
    let start = |(agent, event, frames), is_attached| {
        let report = format!(
            r#"echo '{{"session_id": "s", "prompt": "go"}}' | claude-state hook --agent {agent} {event}"#
        );
        let run =
            |report| std::thread::spawn(move || title_cost(agent, report, frames, is_attached));
        (agent, if is_attached { "attached" } else { "detached" }, [None, Some(report)].map(run))
    };
    let all = agents.map(|agent| [true, false].map(|is_attached| start(agent, is_attached)));
    for (agent, how, threads) in all.into_iter().flatten() {
        let [bare, ours] = threads.map(|thread| thread.join().unwrap());
        println!(
            "  {agent}, {how}: {:.3}% added; {ours}, and alone {:.3}%",
            ours.total() - bare.server,
            bare.server
        );
    }
}

/// It prints ten times a second, with its title if that has several frames.
fn title_cost(agent: &str, report: Option<String>, frames: &str, is_attached: bool) -> Cost {
    let home = Home::new();
    report.as_ref().map(|_| home.run(&["install"]));
    let (tmux, first) = (home.tmux("default"), report.as_deref().unwrap_or("true"));
    let work = format!(
        r#"while :; do for frame in {frames}; do [ "$shown" = $frame ] || printf '\033]0;%s shop\007' $frame; shown=$frame; printf '\r%s' $frame; read -t 0.1; done; done"#
    );
    home.write("turn", format!("{first}; {work}"));
    let pane = tmux.shell(&format!("(exec -a {agent} bash turn)"));
    let _terminal = is_attached.then(|| Terminal::attach(&tmux));
    let cost = cost::measure(&tmux, cost::WHOLE_CYCLE);
    assert_eq!(tmux.state(&pane), if report.is_some() { "working" } else { "" });
    cost
}
