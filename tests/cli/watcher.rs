use rustix::process::Signal;
use serde_json::json;

use crate::support::agent::Claude;
use crate::support::*;

#[test]
fn it_follows_the_registry_and_the_process_and_then_leaves() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    claude.hook(asks("npm install"));
    for (status, state) in [("waiting", "needs-you"), ("busy", "working"), ("idle", "idle")] {
        claude.status(status);
        claude.becomes(state);
    }
    claude.work();
    claude.hook(stop("Done."));
    assert_eq!(tmux.state(&claude.pane), "working", "another hook may keep the turn going");
    claude.status("idle");
    claude.becomes("done");
    for (sent, state) in [(Signal::STOP, "idle"), (Signal::CONT, "done"), (Signal::KILL, "")] {
        signal(claude.pid, sent);
        claude.becomes(state);
    }
    until([0; 0], || home.watchers());
    assert_eq!(home.records().len(), 0);
    assert_eq!(tmux.run(&["show", "-gqv", "@claude_summary"]), "");
    assert!(!tmux.run(&["show-hooks", "-g"]).contains("claude-state"));
}

#[test]
fn among_many_at_rest_and_out_of_view_each_is_seen_to_be_suspended() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let all: Vec<_> = (0..9).map(|number| Claude::start(&tmux, &format!("p{number}"))).collect();
    for claude in &all {
        claude.work();
        claude.finish("Done.");
        claude.becomes("done");
    }
    for (sent, state) in [(Signal::STOP, "idle"), (Signal::CONT, "done")] {
        all.iter().for_each(|claude| signal(claude.pid, sent));
        all.iter().for_each(|claude| claude.becomes(state));
    }
}

#[test]
fn a_state_on_the_window_does_not_outlive_the_panes_agent() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    tmux.run(&["set", "-w", "-t", &claude.pane, "@claude_state", "working"]);
    signal(claude.pid, Signal::KILL);
    claude.becomes("");
    until(0, || home.records().len());
}

#[test]
fn install_picks_up_a_session_that_was_running() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::unheard(&tmux, "api", "exec sleep 3600");
    claude.entry(json!({"status": "waiting", "name": "Fix signup email"}));
    let screen = tmux.attach(100);
    home.run(&["install"]);
    screen.shows("! api");
    assert_eq!(home.list()[0]["title"], "Fix signup email");
}

#[test]
fn a_registry_that_is_not_understood_leaves_it_to_the_hooks() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    for entry in [
        json!({"status": "new-word"}),
        json!({"status": 3}),
        json!({"status": "busy", "sessionId": "another"}),
    ] {
        claude.entry(entry);
        claude.hook(asks("ls"));
        assert_eq!(tmux.state(&claude.pane), "needs-you");
        claude.hook(stop("Done."));
        assert_eq!(tmux.state(&claude.pane), "done");
    }
    claude.work();
    claude.hook(stop("Again."));
    home.write(&format!(".claude/sessions/{}.json", claude.pid), "{\"status\": \"bu");
    claude.becomes("done");
}

#[test]
fn an_interruption_after_a_blocked_stop_is_not_done() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    let transcript = home.write("transcript.jsonl", "");
    claude.hook(event("Stop", json!({"transcript_path": transcript})));
    let content = [json!({"type": "text", "text": "[Request interrupted by user]"})];
    let line = json!({"type": "user", "timestamp": "2999-01-01T00:00:00.000Z", "message": {"content": content}});
    home.write("transcript.jsonl", format!("{line}\n"));
    claude.status("idle");
    claude.becomes("idle");
}

#[test]
fn a_job_beside_a_service_ends_with_its_process() {
    let home = Home::new();
    home.configure("services = [\"my-daemon\"]");
    let tmux = home.tmux("default");
    let claude =
        Claude::unheard(&tmux, "api", "sleep 3599 & echo $! >$HOME/job; wait; exec sleep 3600");
    let job: u32 = until_has("\n", || home.read("job")).trim().parse().unwrap();
    let task =
        |command| json!({"id": command, "type": "shell", "status": "running", "command": command});
    claude.work();
    claude.hook(event(
        "Stop",
        json!({"background_tasks": [task("my-daemon -v"), task("sleep 3599")]}),
    ));
    claude.status("shell");
    until("background: sleep 3599", || home.list()[0]["detail"].clone());
    claude.hook(event("SessionEnd", json!({"reason": "clear"})));
    claude.hook(event("SessionStart", json!({"source": "clear"})));
    assert_eq!(tmux.state(&claude.pane), "working", "a job outlives /clear");
    signal(job, Signal::KILL);
    claude.becomes("idle");
    assert_eq!(home.list()[0]["detail"], "running: my-daemon -v");
}

#[test]
fn a_nested_agent_changes_nothing_and_a_second_one_takes_over_from_a_suspended_one() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let body = "(sleep 3600 & echo $! >$HOME/second); sleep 3599 & echo $! >$HOME/child; wait";
    let outer = Claude::unheard(&tmux, "api", body);
    let child = until_has("\n", || home.read("child")).trim().parse().unwrap();
    outer.work();
    let in_pane = |pid| Claude {
        pid,
        id: format!("id-{pid}"),
        pane: outer.pane.clone(),
        project: "other".into(),
        tmux: &tmux,
    };
    in_pane(child).finish("Nested.");
    assert_eq!((tmux.state(&outer.pane).as_str(), home.list().len()), ("working", 1));
    signal(outer.pid, Signal::STOP);
    let second = in_pane(home.read("second").trim().parse().unwrap());
    second.hook(asks("ls"));
    outer.becomes("needs-you");
    signal(second.pid, Signal::KILL);
    outer.becomes("idle");
    signal(outer.pid, Signal::CONT);
    outer.becomes("working");
}

#[test]
fn a_killed_watcher_a_damaged_record_and_a_wrong_option_are_all_repaired() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    claude.becomes("working");
    tmux.run(&["set", "-p", "-t", &claude.pane, "@claude_state", "done"]);
    claude.becomes("working");
    home.kill_watcher();
    claude.status("waiting");
    home.records().iter().for_each(|record| std::fs::write(record, "{damaged").unwrap());
    assert_eq!(home.list()[0]["state"], "needs-you");
    claude.becomes("needs-you");
}

#[test]
fn it_gives_way_to_a_newer_binary() {
    let home = Home::new();
    let tmux = home.tmux("default");
    tmux.hook("%0", prompt());
    let old = home.watcher();
    assert!(
        home.command("sh")
            .args(["-c", "rm bin/claude-state; cp \"$0\" bin/claude-state", PROGRAM])
            .status()
            .unwrap()
            .success()
    );
    tmux.hook("%0", stop("Done."));
    until(true, || home.watcher() != old);
    until_has("✓", || tmux.run(&["show", "-gqv", "@claude_summary"]));
}

#[cfg(target_os = "linux")]
#[test]
fn it_keeps_nothing_of_the_agents() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let mut shell = home.command("sh");
    shell.args(["-c", "exec 7>held; exec claude-state hook Stop"]).envs([
        ("TMUX", tmux.variable.as_str()),
        ("TMUX_PANE", "%0"),
        ("CLAUDECODE", "1"),
    ]);
    feed_silently(&mut shell, b"{}");
    until_has("✓", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    let process = std::path::PathBuf::from(format!("/proc/{}", home.watcher()));
    let environment = home.read(process.join("environ"));
    assert!(!environment.contains("CLAUDE") && !environment.contains("TMUX_PANE"), "{environment}");
    assert_eq!(process.join("cwd").read_link().unwrap().to_str(), Some("/"));
    assert!(
        !process
            .join("fd")
            .read_dir()
            .unwrap()
            .flatten()
            .any(|fd| fd.path().read_link().is_ok_and(|file| file.ends_with("held")))
    );
}

#[test]
fn a_watcher_that_is_stopped_leaves_the_pane_to_the_hook_and_one_that_runs_keeps_no_server() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    let is_standing_by = || {
        let line = format!("[t]mux -u -S {}.*source-file", home.path.display());
        home.command("pgrep").args(["-f", &line]).output().unwrap().status.success()
    };
    until(true, is_standing_by);
    signal(home.watcher(), Signal::STOP);
    claude.work();
    assert_eq!(tmux.state(&claude.pane), "working");
    signal(home.watcher(), Signal::CONT);
    until_has("● api", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    until(true, is_standing_by);
    tmux.run(&["kill-session"]);
    until(false, || tmux.command(&["list-sessions"]).output().unwrap().status.success());
}

/// A pane at work that takes each line typed into it for its title.
fn titled_pane(tmux: &Tmux) -> String {
    let titles = r#"echo '{"session_id": "s"}' | claude-state hook --agent codex UserPromptSubmit
        while read -r title; do printf '\033]0;%s\007' "$title"; done"#;
    tmux.home.write("turn", titles);
    let pane = tmux.shell("(exec -a codex bash turn)");
    until("working", || tmux.state(&pane));
    pane
}

#[test]
fn a_window_that_is_named_after_a_spinning_title_starts_no_process() {
    let home = Home::new();
    let tmux = home.tmux("default");
    tmux.set("message-limit", "100000");
    // Only an attached client can be shown tmux's log of commands.
    let (_screen, pane) = (tmux.attach(80), titled_pane(&tmux));
    let show = |title: &str| {
        tmux.keys(&pane, &[title, "Enter"]);
        until(title, || tmux.run(&["display", "-p", "-t", &pane, "#W"]));
    };
    let started = || tmux.run(&["show-messages"]).matches("command: run-shell").count();
    until_has("pane-title-changed[77]", || tmux.run(&["show-hooks", "-gw"]));
    tmux.set("automatic-rename-format", "#T");
    show("⠋ shop");
    let before = started();
    ["⠙ shop", "⠹ shop"].into_iter().for_each(show);
    assert_eq!(started(), before);

    tmux.set("@claude-state-label", "window");
    for title in ["⠸ shop", "⠼ shop"] {
        show(title);
        until_has(title, || tmux.run(&["show", "-gqv", "@claude_summary"]));
    }
    assert!(started() > before);
}

#[test]
fn tmux_tells_of_a_title_only_when_more_than_its_spinner_has_changed() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let pane = titled_pane(&tmux);
    let variable = format!("CLAUDE_STATE_TITLE_{pane}");
    let expected =
        || text(&tmux.command(&["show-environment", "-gh", &variable]).output().unwrap());
    for (title, pattern, state) in [
        ("⠋ sh#p, ✓", "??sh?p??✓", "working"),
        ("[ ! ] Action Required", "??????Action?Required", "needs-you"),
        ("⠙ shop", "??shop", "working"),
    ] {
        tmux.keys(&pane, &[title, "Enter"]);
        until(format!("{variable}={pattern}-end-"), expected);
        until(state, || tmux.state(&pane));
    }
    // With no index, as in a configuration that is reloaded, this replaces ours.
    let is_hooked = || tmux.run(&["show-hooks", "-gw"]).contains("pane-title-changed[77]");
    tmux.run(&["set-hook", "-g", "pane-title-changed", "display -p"]);
    until(true, is_hooked);
    // A hook on the pane hides every global one.
    tmux.run(&["set-hook", "-p", "-t", &pane, "pane-title-changed", "display -p"]);
    for (title, state) in [("[ ! ] Action Required", "needs-you"), ("⠙ shop", "working")] {
        tmux.keys(&pane, &[title, "Enter"]);
        until(state, || tmux.state(&pane));
    }
    tmux.keys(&pane, &["C-d"]);
    until_has("unknown variable", expected);
    until(false, is_hooked);
}

#[test]
fn a_hook_of_ours_is_set_again_when_it_is_gone_but_not_when_it_is_hidden() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    let is_hooked = || tmux.run(&["show-hooks", "-g"]).contains("client-resized[77]");
    until(true, is_hooked);
    tmux.run(&["set-hook", "-t", "work", "client-resized", "display -p"]);
    tmux.run(&["set-hook", "-g", "client-resized", "display -p"]);
    until(true, is_hooked);

    // Setting the hooks again would replace this mark.
    tmux.run(&["set-hook", "-g", "client-resized[77]", "display -p marked"]);
    for _ in 0..5 {
        claude.work();
        until_has("● api", || tmux.run(&["show", "-gqv", "@claude_summary"]));
        claude.finish("Done.");
        until_has("✓ api", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    }
    assert!(tmux.run(&["show-hooks", "-g"]).contains("marked"));
}
