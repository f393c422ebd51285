use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::agent::Claude;
use crate::support::*;

#[test]
fn the_detail_is_the_exact_thing_waiting() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let tool = |name: &str, input: Value| {
        event("PermissionRequest", json!({"tool_name": name, "tool_input": input, "cwd": "/p"}))
    };
    for (payload, detail) in [
        (asks("npm install\n\x1b[0m"), "approve: npm install [0m"),
        (tool("Edit", json!({"file_path": "/p/src/a.rs"})), "approve: edit src/a.rs"),
        (
            tool("WebFetch", json!({"url": "https://example.com"})),
            "approve: fetch https://example.com",
        ),
        (tool("mcp__deploy__ship", json!({})), "approve: deploy: ship"),
        (
            tool("ExitPlanMode", json!({"plan": "# Move to SQLite\n1. x"})),
            "approve: the plan: Move to SQLite",
        ),
        (tool("AskUserQuestion", json!({"questions": [{"question": "Which one?"}]})), "Which one?"),
        (event("StopFailure", json!({"error": "rate_limit"})), "rate limited"),
        (stop("**Rewrote** it. More."), "Rewrote it."),
    ] {
        tmux.hook("%0", prompt());
        tmux.hook("%0", payload);
        assert_eq!(home.list()[0]["detail"], detail);
    }
    tmux.hook("%0", asks("one"));
    tmux.hook("%0", asks("two"));
    assert_eq!(home.list()[0]["detail"], "approve: one; approve: two");
}

#[test]
fn json_has_every_server_every_pane_and_sessions_outside_tmux() {
    let home = Home::new();
    let git = "git init -q shop && cd shop && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a \
        && git worktree add -q ../branch && mkdir ../branch/src";
    assert!(home.command("sh").args(["-c", git]).status().unwrap().success());
    let (one, two) = (home.tmux("default"), home.tmux("two"));
    one.hook(
        "%0",
        event(
            "UserPromptSubmit",
            json!({"prompt": "fix it", "session_id": "abc", "cwd": home.path.join("branch/src")}),
        ),
    );
    two.run(&["set", "-p", "-t", "%0", "@claude_state", "needs-you"]);
    feed_silently(&mut home.program(&["hook", "Stop"]), br#"{"session_id": "0123456789"}"#);
    let fields = |row: &Value| {
        ["state", "agent", "pane", "location", "session_id"]
            .map(|key| row[key].as_str().unwrap_or("null"))
            .join(" ")
    };
    let rows = home.list();
    assert_eq!(
        rows.iter().map(fields).collect::<Vec<_>>(),
        [
            "needs-you other %0 work:0.0 null",
            "done claude null null 0123456789",
            "working claude %0 work:0.0 abc"
        ]
    );
    assert_eq!(
        [&rows[2]["project"], &rows[2]["title"], &rows[1]["title"]],
        ["shop", "fix it", "01234567"]
    );
    assert!(
        rows.iter().all(|row| humantime::parse_rfc3339(row["since"].as_str().unwrap()).is_ok())
    );
    assert_eq!(home.run(&["list", "--state", "done,idle"]).lines().count(), 2);
}

#[test]
fn the_table_fits_and_its_columns_line_up() {
    let home = Home::new();
    let tmux = home.tmux("default");
    tmux.pane_after("日本語のプロジェクト", asks(&"npm install ".repeat(20)));
    tmux.pane_after("docs", stop("Rewrote the install section."));
    for width in [20, 40, 80, 120] {
        let table =
            text(&home.program(&["list"]).env("COLUMNS", width.to_string()).output().unwrap());
        assert!(table.lines().all(|line| line.width() <= width), "{table}");
        assert!(table.contains("approve: npm") && table.contains("needs-you"), "{table}");
    }
    let table = home.run(&["list"]);
    let starts = table
        .lines()
        .zip(["DETAIL", "approve", "Rewrote"])
        .map(|(line, last)| line[..line.find(last).unwrap()].width());
    assert_eq!(starts.collect::<std::collections::BTreeSet<_>>().len(), 1, "{table}");
}

#[test]
fn it_is_right_with_the_watcher_dead() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let [killed, interrupted] = ["a", "b"].map(|name| Claude::start(&tmux, name));
    [&killed, &interrupted].iter().for_each(|claude| claude.work());
    // One that was killed would come back as soon as tmux renames a window.
    home.end_watcher();
    signal(killed.pid, Signal::KILL);
    // Right after a prompt, the registry is still given time to say `busy`.
    std::thread::sleep(2 * claude_state::core::DEBOUNCE);
    interrupted.status("idle");
    let rows = home.list();
    assert_eq!((rows.len(), &rows[0]["state"]), (1, &json!("idle")));
}

#[test]
fn watch_prints_a_line_for_each_change() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let mut watch =
        home.program(&["list", "--watch", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(lines.next(), Some(json!([])));
    for (payload, state) in [(prompt(), "working"), (stop("Done."), "done")] {
        tmux.hook("%0", payload);
        assert!(lines.any(|rows| rows[0]["state"] == state));
    }
    drop(lines);
    tmux.hook("%0", prompt());
    assert!(watch.wait().unwrap().success(), "a closed pipe is a quiet end");
}

#[test]
fn watch_keeps_the_table_live_on_a_terminal() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    screen.press(&["claude-state list --watch", "Enter"]);
    screen.shows("No sessions.");
    tmux.pane_after("api", asks("npm install"));
    assert!(!screen.shows("approve: npm install").contains("No sessions."));
}

#[test]
fn wait_tells_reached_from_timed_out_from_gone() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let [api, web] = ["api", "web"].map(|name| Claude::start(&tmux, name));
    [&api, &web].iter().for_each(|claude| claude.work());
    let wait = |arguments: &[&str]| feed(home.program(&["wait"]).args(arguments), b"");
    let (mut reached, mut gone) = (wait(&["api", "--until", "done"]), wait(&[&web.id[..8]]));
    assert_eq!(wait(&["work:1", "--timeout", "2s"]).wait().unwrap().code(), Some(124));
    assert_eq!((reached.try_wait().unwrap(), gone.try_wait().unwrap()), (None, None));
    api.finish("Done.");
    signal(web.pid, Signal::KILL);
    assert_eq!([reached, gone].map(|mut wait| wait.wait().unwrap().code()), [Some(0), Some(3)]);
}

#[test]
fn a_bad_target_lists_the_candidates() {
    let home = Home::new();
    let tmux = home.tmux("default");
    (0..2).for_each(|_| _ = tmux.pane_after("api", prompt()));
    for (target, complaint) in [("api", "matches several"), ("nope", "no session matches")] {
        let said = home.fail(&["wait", target]);
        assert!(
            said.contains(complaint)
                && said.contains("%1  work:1.0")
                && said.contains("%2  work:2.0"),
            "{said}"
        );
    }
}
