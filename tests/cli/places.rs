//! Agents that do not run plainly in a pane, or that no hook tells of.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::agent::Claude;
use crate::support::*;

/// Each line that is typed runs as one of its hooks.
const AGENT: &str = r#"echo ready
while read -r event; do
    echo '{"session_id": "'$1'", "cwd": "/projects/'$1'"}' | CLAUDE_PID=$$ CLAUDE_PROJECT_DIR=/ claude-state hook $event
done"#;
const TRUST: &str =
    r"printf '\033[?25l──────────\n Trust this folder?\n ❯ No\n   Yes\n enter to confirm\n'";

fn panes(home: &Home) -> Vec<Value> {
    home.list().iter().map(|row| row["pane"].clone()).collect()
}

#[test]
fn a_start_up_dialog_needs_you_even_with_no_watcher_and_printed_text_does_not() {
    let home = Home::new();
    home.collect_pings("");
    home.write("dialog", format!("{TRUST}; read; clear; read"));
    let tmux = home.tmux("default");
    tmux.ask(&["init"]);
    until_has("revive", || tmux.run(&["show-hooks", "-g", ";", "show-hooks", "-gw"]));
    home.end_watcher();
    let printed = tmux.shell(
        r"sed 's/.033.?25l//' dialog >text; head -c -20 text | sh; (exec -a claude sleep 99)",
    );
    let not_an_agent = tmux.shell("bash dialog");
    let pane = tmux.shell("(exec -a claude bash dialog)");
    until(["Needs input: Trust this folder?"], || home.ping_bodies());
    assert_eq!(
        [&pane, &printed, &not_an_agent].map(|pane| tmux.state(pane)),
        ["needs-you", "", ""]
    );
    assert!(home.run(&["doctor", &pane]).contains("screen   asks: Trust this folder?"));
    assert!(home.run(&["doctor", &not_an_agent]).contains("claude-state run COMMAND"));
    let all = text(&home.program(&["doctor"]).output().unwrap());
    assert!(
        all.contains(&format!("pane {printed} ")) && all.contains("claude runs in it"),
        "{all}"
    );
    assert!(!all.contains("missing or has changed"), "{all}");
    tmux.keys(&pane, &["Enter"]);
    until("", || tmux.state(&pane));
}

#[test]
fn the_pane_decides_and_not_the_variable() {
    let home = Home::new();
    home.script("bin/agent", AGENT);
    let tmux = home.tmux("default");
    for line in [
        "env -u TMUX -u TMUX_PANE agent a",
        "TMUX_PANE=%0 agent b",
        "script -qc 'agent c' /dev/null",
    ] {
        let pane = tmux.shell(line);
        until_has("ready", || tmux.screen(&pane));
        tmux.keys(&pane, &["Stop", "Enter"]);
        until("done", || tmux.state(&pane));
        tmux.run(&["kill-pane", "-t", &pane]);
    }
    until(0, || home.list().len());
    // As an editor with windows of its own, in the foreground and in the background.
    let editor = "(echo Stop; sleep 99) | script -qc 'agent editor' /dev/null >/dev/null";
    let [front, back] = [editor, &format!("{editor} &")].map(|line| tmux.shell(line));
    let piped = tmux.shell("(echo Stop; sleep 99) | timeout 99 agent editor >/dev/null &");
    until(vec![Value::Null; 3], || panes(&home));
    assert_eq!([&front, &back, &piped, "%0"].map(|pane| tmux.state(pane)), [""; 4]);
    until_has("✓ editor", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    assert!(tmux.ask(&["summary", "--plain"]).contains("✓ editor"));
}

#[test]
fn each_chat_of_cursors_editor_is_a_row_of_its_own() {
    let home = Home::new();
    let hook = |chat| {
        format!(
            r#"echo '{{"conversation_id": "{chat}", "status": "completed"}}' | claude-state hook --agent cursor stop"#
        )
    };
    home.script("bin/cursor", &format!("{}\n{}\nsleep 99", hook("a"), hook("b")));
    let tmux = home.tmux("default");
    tmux.shell("cursor");
    until([Value::Null, Value::Null], || panes(&home));
}

#[test]
fn two_sandboxes_each_keep_their_own_state_though_they_hide_tmux() {
    let home = Home::new();
    home.script("bin/agent", AGENT);
    let tmux = home.tmux("default");
    tmux.ask(&["init"]);
    until_has("revive", || tmux.run(&["show-hooks", "-g"]));
    let sandbox = "bwrap --dev-bind / / --unshare-pid --proc /proc --tmpfs $HOME/tmux-$UID --unsetenv TMUX_PANE";
    let [a, b] = ["a", "b"].map(|name| tmux.shell(&format!("{sandbox} agent {name}")));
    for (pane, event, states) in [
        (&a, "UserPromptSubmit", ["working", ""]),
        (&b, "PermissionRequest", ["working", "needs-you"]),
        (&a, "Stop", ["done", "needs-you"]),
    ] {
        until_has("ready", || tmux.screen(pane));
        tmux.keys(pane, &[event, "Enter"]);
        until(states, || [&a, &b].map(|pane| tmux.state(pane)));
    }
    tmux.keys(&b, &["C-d"]);
    until(["done", ""], || [&a, &b].map(|pane| tmux.state(pane)));
    let by_hand = tmux.shell(&format!("{sandbox} claude-state set needs-you"));
    until("needs-you", || tmux.state(&by_hand));
    let without_proc =
        tmux.shell("bwrap --dev-bind / / --unshare-pid sh -c 'claude-state list; agent c'");
    until_has("ready", || tmux.screen(&without_proc));
    tmux.keys(&without_proc, &["Stop", "Enter"]);
    until("done", || tmux.state(&without_proc));
    assert_eq!(home.watchers().len(), 1);
}

#[test]
fn a_container_that_shares_the_home_shows_in_the_pane_of_its_client() {
    let home = Home::new();
    home.script("bin/agent", AGENT);
    let tmux = home.tmux("default");
    tmux.ask(&["init"]);
    for passes_variables in [false, true] {
        let client = tmux.shell("stty raw; stty size >size$TMUX_PANE; sleep 99");
        let size = until_has(" ", || home.read(format!("size{client}")));
        until_has("sleep", || {
            tmux.run(&["display", "-p", "-t", &client, "#{pane_current_command}"])
        });
        // The test is the engine, so the container descends from no pane.
        let (lines, columns) = size.trim().split_once(' ').unwrap();
        let container = match passes_variables {
            true => format!("TMUX={} TMUX_PANE={client}", tmux.variable),
            false => "bwrap --dev-bind / / --unshare-pid --proc /proc --die-with-parent".into(),
        };
        let inside = format!("stty rows {lines} cols {columns}; {container} agent box");
        let mut engine = feed(
            home.command("sh").args([
                "-c",
                "(echo Stop; sleep 20) | script -qc \"$0\" /dev/null",
                &inside,
            ]),
            b"",
        );
        until("done", || tmux.state(&client));
        let _ = (engine.kill(), engine.wait());
    }
}

#[test]
fn a_usage_limit_is_idle_only_if_it_goes_on_by_itself() {
    let home = Home::new();
    home.collect_pings("remind_after = \"1s\"");
    let tmux = home.tmux("default");
    let said = "You've hit your 5-hour limit · resets 4:21pm (UTC)";
    let notice = json!({"type": "system", "timestamp": "2999-01-01T00:00:00Z", "content": "Usage limit reached · set to continue automatically at 4:21pm"});
    let [waits, stops] = [("waits", notice), ("stops", json!({}))].map(|(name, entry)| {
        let (claude, transcript) =
            (Claude::start(&tmux, name), home.write(name, format!("{entry}\n")));
        claude.work();
        let mut failure = json!({"error": "rate_limit", "last_assistant_message": said});
        failure["transcript_path"] = json!(transcript);
        claude.hook(event("StopFailure", failure));
        claude.status("idle");
        claude
    });
    until(3, || home.pings().len());
    assert_eq!([waits, stops].map(|claude| tmux.state(&claude.pane)), ["idle", "needs-you"]);
    assert_eq!(home.list()[1]["detail"], said);
    let own =
        home.pings().into_iter().filter(|ping| ping["title"].as_str().unwrap().ends_with("waits"));
    assert_eq!(
        own.map(|ping| ping["body"].clone()).collect::<Vec<_>>(),
        [format!("Paused: {said}")]
    );
}

#[test]
fn a_quiet_listener_is_a_service_and_a_busy_one_a_job() {
    let home = Home::new();
    let listen = "import socket, time\nserver = socket.create_server(('127.0.0.1', 0))\n";
    home.write("quiet.py", format!("{listen}time.sleep(99)"));
    home.write("busy.py", format!("{listen}while True: sum(range(2_000_000)); time.sleep(0.2)"));
    home.write("waits.py", "import time\ntime.sleep(99)");
    let tmux = home.tmux("default");
    let [busy, waits, quiet] = ["busy", "waits", "quiet"].map(|name| {
        let command = format!("python3 {name}.py");
        let claude = Claude::unheard(&tmux, name, &format!("{command} & echo >{name}.began; wait"));
        until("\n", || home.read(format!("{name}.began")));
        let tasks = json!([{"id": "1", "type": "shell", "command": command}]);
        claude.hook(event("Stop", json!({"background_tasks": tasks})));
        claude.status("shell");
        assert_eq!(tmux.state(&claude.pane), "working");
        claude
    });
    quiet.becomes("done");
    assert_eq!([busy, waits].map(|claude| tmux.state(&claude.pane)), ["working"; 2]);
}

#[test]
fn with_hooks_turned_off_the_transcript_says_how_a_turn_ended() {
    let home = Home::new();
    let tmux = home.tmux("default");
    tmux.ask(&["init"]);
    let claude = Claude::unheard(&tmux, "api", "exec sleep 3600");
    let entry = |kind, text, is_error| json!({"type": kind, "isApiErrorMessage": is_error, "message": {"content": [{"type": "text", "text": text}]}});
    for (mut entry, state) in [
        (entry("assistant", "Fixed.", false), "done"),
        (entry("user", "[Request interrupted by user]", false), "idle"),
        (entry("assistant", "API Error: 400", true), "needs-you"),
    ] {
        claude.status("busy");
        claude.becomes("working");
        claude.status("idle");
        entry["timestamp"] =
            humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string().into();
        home.write(&format!(".claude/projects/-api/{}.jsonl", claude.id), entry.to_string());
        claude.becomes(state);
    }

    let shell =
        r#"bash -c "eval true && eval \"npm run dev\" 2>/dev/null; sleep 3600; true" & wait"#;
    home.script("bin/npm", "exit");
    let claude = Claude::unheard(&tmux, "web", shell);
    claude.status("busy");
    claude.becomes("working");
    claude.status("shell");
    let mut entry = entry("assistant", "It runs.", false);
    entry["timestamp"] =
        humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string().into();
    home.write(&format!(".claude/projects/-web/{}.jsonl", claude.id), entry.to_string());
    claude.becomes("done");
    until_has("It runs. · running: npm run dev", || home.run(&["list"]));
}

#[test]
fn each_account_in_use_is_set_up_shown_and_taken_back() {
    let home = Home::new();
    home.write(".claude-work/.claude.json", "{}");
    home.write(".claude-old/settings.json", "{}");
    let tmux = home.tmux("default");
    home.write("entry", r#"mkdir -p $CLAUDE_CONFIG_DIR/sessions; echo '{"sessionId": "s", "status": "busy"}' >$CLAUDE_CONFIG_DIR/sessions/$$.json; echo ready; read"#);
    let start = |folder| {
        tmux.shell(&format!("(export CLAUDE_CONFIG_DIR=$HOME/{folder}; exec -a claude bash entry)"))
    };
    let before = start("client/account");
    until_has("ready", || tmux.screen(&before));
    home.run(&["install"]);
    let after = start("another");
    until(["working"; 2], || [&before, &after].map(|pane| tmux.state(pane)));
    let outside = "export CLAUDE_CONFIG_DIR=$HOME/outside; exec -a claude bash entry";
    home.keep(
        home.command("bash").args(["-c", outside]).stdin(Stdio::piped()).stdout(Stdio::null()),
    );
    until(3, || home.list().len());
    let has_hooks = || {
        [".claude", ".claude-work", "client/account", ".claude-old"]
            .map(|folder| home.read(format!("{folder}/settings.json")).contains("claude-state"))
    };
    assert_eq!(has_hooks(), [true, true, true, false]);
    tmux.run(&["kill-pane", "-t", &before]);
    home.run(&["uninstall"]);
    assert_eq!(has_hooks(), [false; 4]);
}

#[test]
fn what_waits_in_a_nested_server_is_in_the_bar_and_jump_reaches_it() {
    let home = Home::new();
    let [outer, inner, apart] = ["default", "inner", "apart"].map(|name| home.tmux(name));
    outer.ask(&["init"]);
    let screen = outer.attach(120);
    let host = outer.shell("TMUX= tmux -L inner attach");
    until(1, || inner.run(&["list-clients"]).lines().count());
    apart.pane_after("apart", asks("ls"));
    inner.pane_after("busy", prompt());
    let pane = inner.pane_after("deep", asks("ls"));
    let bar = until_has("! deep", || screen.bar());
    assert!(!bar.contains("apart") && !bar.contains("busy"), "{bar}");
    assert_eq!(outer.ask(&["summary", "--plain"]), "! deep");
    outer.ask(&["jump"]);
    assert_eq!((outer.current_pane(), inner.current_pane()), (host, pane));
}
