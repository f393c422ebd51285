use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[test]
fn a_payload_by_hand_is_in_the_pane_when_the_hook_returns() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let job = json!({"background_tasks": [{"id": "1", "type": "shell", "status": "running", "command": "make"}]});
    let notice = |kind| event("Notification", json!({"notification_type": kind}));
    for (payload, state) in [
        (event("SessionStart", json!({"source": "startup"})), "idle"),
        (prompt(), "working"),
        (event("SessionStart", json!({"source": "compact"})), "working"),
        (notice("permission_prompt"), "needs-you"),
        (event("PostToolUse", json!({})), "working"),
        (event("Stop", job), "working"),
        (notice("idle_prompt"), "working"),
        (stop("Built."), "done"),
        (notice("idle_prompt"), "done"),
        (event("PreCompact", json!({})), "working"),
        (event("PostCompact", json!({})), "done"),
        (event("SessionEnd", json!({})), ""),
    ] {
        tmux.hook("%0", payload.clone());
        assert_eq!(tmux.state("%0"), state, "after {payload}");
    }
    feed_silently(&mut tmux.program("%0", &["hook", "--new-flag", "Stop"]), b"{}");
    assert_eq!(tmux.state("%0"), "done");
}

#[test]
fn bad_input_is_silent_changes_nothing_and_is_logged() {
    let home = Home::new();
    let tmux = home.tmux("default");
    tmux.hook("%0", prompt());
    let too_big =
        [br#"{"hook_event_name":"Stop","x":""#.as_slice(), &vec![b'x'; 65 << 20], b"\"}"].concat();
    let inputs: [&[u8]; 8] = [
        b"",
        b"{\"hook_event_name\":\"Stop\"",
        b"Stop",
        b"[]",
        b"\xff\xfe",
        br#"{"hook_event_name":"New"}"#,
        br#"{"hook_event_name":7}"#,
        &too_big,
    ];
    for input in inputs {
        feed_silently(&mut tmux.program("%0", &["hook"]), input);
    }
    feed_silently(
        &mut tmux.program("%0", &["hook", "--agent", "nobody"]),
        stop("x").to_string().as_bytes(),
    );
    for pane in ["", "%99", "work:0", "%0;"] {
        tmux.hook(pane, asks("ls"));
    }
    feed_silently(
        home.program(&["hook"]).env("TMUX", "/none,1,0").env("TMUX_PANE", "%0"),
        b"{\"hook_event_name\":\"Stop\"}",
    );
    assert_eq!(tmux.state("%0"), "working");
    let (log, doctor) = (home.read(home.state_folder().join("log")), home.fail(&["doctor"]));
    assert!(doctor.contains(log.lines().last().unwrap()), "{doctor}");
    assert!(log.contains("unknown event \"New\"") && log.contains("no JSON object"), "{log}");
}

#[test]
fn odd_payloads_still_end_the_turn() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let stop_with = |field: &[u8]| {
        [br#"{"hook_event_name":"Stop","last_assistant_message":"#, field, b"}"].concat()
    };
    let (nested, large) =
        ("[".repeat(100_000) + &"]".repeat(100_000), format!("\"{}\"", "x".repeat(2 << 20)));
    for field in
        [br#""cut \ud83d""#.as_slice(), b"\"\xff\"", b"7", nested.as_bytes(), large.as_bytes()]
    {
        tmux.hook("%0", prompt());
        feed_silently(&mut tmux.program("%0", &["hook"]), &stop_with(field));
        until("done", || tmux.state("%0"));
    }
}

#[test]
fn stdin_that_never_closes_is_given_up() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let mut hook = tmux.program("%0", &["hook"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut open = hook.stdin.take().unwrap();
    write!(open, "{}", asks("ls")).unwrap();
    assert!(hook.wait().unwrap().success());
    until("needs-you", || tmux.state("%0"));
}

#[test]
fn a_stopped_server_holds_no_hook_and_catches_up() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let leaving = tmux.pane_after("b", prompt());
    tmux.hook("%0", prompt());
    signal(tmux.pid, Signal::STOP);
    tmux.hook("%0", asks("ls"));
    tmux.hook("%0", stop("Done."));
    tmux.hook(&leaving, event("SessionEnd", json!({})));
    signal(tmux.pid, Signal::CONT);
    until(["done", ""], || [tmux.state("%0"), tmux.state(&leaving)]);
}

#[test]
fn the_same_state_is_not_written_again() {
    let home = Home::new();
    let tmux = home.tmux("default");
    tmux.hook("%0", prompt());
    until_has("●", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    tmux.run(&["set-hook", "-g", "after-set-option[1]", "set-environment -g WRITTEN yes"]);
    for payload in [prompt(), event("PreToolUse", json!({})), event("PostToolUse", json!({}))] {
        tmux.hook("%0", payload);
    }
    assert!(!tmux.run(&["show-environment", "-g"]).contains("WRITTEN"));
    tmux.hook("%0", stop("Done."));
    until_has("WRITTEN", || tmux.run(&["show-environment", "-g"]));
}

#[test]
fn many_hooks_at_once_start_one_watcher_and_lose_nothing() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let panes: Vec<_> = (0..50).map(|_| tmux.pane()).collect();
    let start =
        |pane: &String| feed(&mut tmux.program(pane, &["hook"]), asks("ls").to_string().as_bytes());
    let hooks: Vec<_> = panes.iter().cycle().take(200).map(start).collect();
    for hook in hooks {
        let output = hook.wait_with_output().unwrap();
        assert_eq!((output.status.success(), text(&output).as_str()), (true, ""));
    }
    until(50, || {
        tmux.run(&["list-panes", "-a", "-F", "#{@claude_state}"]).matches("needs-you").count()
    });
    until(1, || home.watchers().len());
}

#[test]
fn servers_are_never_mixed_up() {
    let home = Home::new();
    let (one, two) = (home.tmux("one"), home.tmux("two"));
    one.hook("%0", asks("ls"));
    two.hook("%0", prompt());
    assert_eq!([one.state("%0"), two.state("%0")], ["needs-you", "working"]);
    home.kill_watcher();
    drop(one);
    let said = || text(&home.command("tmux").args(["-L", "one", "has-session"]).output().unwrap());
    until_has("no server running", said);
    let again = home.tmux("one");
    assert_eq!(home.list().iter().map(|row| row["state"].clone()).collect::<Vec<_>>(), ["working"]);
    until(1, || home.records().len());
    assert_eq!(again.state("%0"), "");
}

#[test]
fn events_by_hand_from_claudes_shell_keep_to_their_panes() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = agent::Claude::start(&tmux, "api");
    let panes = [tmux.pane(), tmux.pane()];
    for (pane, payload) in panes.iter().zip([asks("ls"), stop("Done.")]) {
        feed_silently(
            tmux.program(pane, &["hook"]).env("CLAUDE_PID", claude.pid.to_string()),
            payload.to_string().as_bytes(),
        );
    }
    signal(claude.pid, Signal::KILL);
    claude.becomes("");
    assert_eq!(panes.map(|pane| tmux.state(&pane)), ["needs-you", "done"]);
}

#[test]
fn cursor_is_one_session_through_both_files() {
    let home = Home::new();
    home.collect_pings("");
    let tmux = home.tmux("default");
    for line in include_str!("../../fixtures/cursor/turns.jsonl")
        .lines()
        .filter(|row| row.contains("\"hook\""))
        .take(4)
    {
        let payload = &serde_json::from_str::<serde_json::Value>(line).unwrap()["hook"];
        let own = feed(
            &mut tmux.program("%0", &["hook", "--agent", "cursor"]),
            payload.to_string().as_bytes(),
        );
        tmux.hook("%0", payload.clone());
        assert_eq!(text(&own.wait_with_output().unwrap()), "{}");
    }
    let rows = home.list();
    assert_eq!(
        (rows.len(), &rows[0]["agent"], &rows[0]["state"]),
        (1, &json!("cursor"), &json!("done"))
    );
    until(["Done: Fixed the signup email."], || home.ping_bodies());
}

#[test]
fn set_reports_for_any_program() {
    let home = Home::new();
    let tmux = home.tmux("default");
    assert_eq!(tmux.ask(&["set", "needs-you", "--why", "-1 tests failed"]), "");
    assert_eq!(
        (tmux.state("%0").as_str(), &home.list()[0]["detail"]),
        ("needs-you", &json!("-1 tests failed"))
    );
    tmux.ask(&["set", "working"]);
    tmux.ask(&["set", "idle"]);
    assert_eq!(tmux.state("%0"), "idle");
    tmux.ask(&["set", "none"]);
    assert_eq!(tmux.state("%0"), "");
    assert!(home.fail(&["set", "done"]).contains("no tmux pane"));
}
