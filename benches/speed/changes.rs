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

/// A stand-in for an agent whose title is a witness, as that is written in a turn.
#[derive(Clone, Copy)]
struct Titled {
    agent: &'static str,
    event: &'static str,
    frames: &'static str,
    /// The user's `.tmux.conf`.
    conf: &'static str,
}

/// The baseline is the same title in a tmux that has never met the program. They all run at once.
pub fn titles_at_work() {
    let codex =
        Titled { agent: "codex", event: "UserPromptSubmit", frames: "⠋ ⠙ ⠹", conf: "" };
    let gemini = Titled { agent: "gemini", event: "BeforeAgent", frames: "✦", ..codex };
    let qwen = Titled { agent: "qwen", frames: "◐\u{fe0e}", ..codex };
    let measured = Titled { conf: "set -g status-right-length 200", ..codex };
    println!("\nat work");
    let cases = [codex, gemini, qwen].into_iter().flat_map(|it| [(it, true), (it, false)]);
    let start = |(titled, is_attached)| {
        let run = |is_ours| std::thread::spawn(move || title_cost(titled, is_ours, is_attached));
        (titled, if is_attached { "attached" } else { "detached" }, [false, true].map(run))
    };
    let all: Vec<_> = cases.chain([(measured, true)]).map(start).collect();
    for (Titled { agent, conf, .. }, how, threads) in all {
        let [bare, ours] = threads.map(|thread| thread.join().unwrap());
        println!(
            "  {agent}, {how} {conf}: {:.3}% added; {ours}, and alone {:.3}%",
            ours.total() - bare.server,
            bare.server
        );
    }
}

/// It prints ten times a second, with its title if that has several frames.
fn title_cost(titled: Titled, is_ours: bool, is_attached: bool) -> Cost {
    let (home, Titled { agent, event, frames, conf }) = (Home::new(), titled);
    home.write(".tmux.conf", format!("{conf}\n"));
    is_ours.then(|| home.run(&["install"]));
    let report = format!(
        r#"echo '{{"session_id": "s", "prompt": "go"}}' | claude-state hook --agent {agent} {event}"#
    );
    let (tmux, first) = (home.tmux("default"), if is_ours { &report } else { "true" });
    let work = format!(
        r#"while :; do for frame in {frames}; do [ "$shown" = $frame ] || printf '\033]0;%s shop\007' $frame; shown=$frame; printf '\r%s' $frame; read -t 0.1; done; done"#
    );
    home.write("turn", format!("{first}; {work}"));
    let pane = tmux.shell(&format!("(exec -a {agent} bash turn)"));
    let _terminal = is_attached.then(|| Terminal::attach(&tmux));
    let cost = cost::measure(&tmux, cost::WHOLE_CYCLE);
    assert_eq!(tmux.state(&pane), if is_ours { "working" } else { "" });
    cost
}
