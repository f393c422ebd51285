//! The state is right, and a ping comes once, whatever happens to the machine.

use std::sync::atomic::Ordering;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use crate::away::away;
use crate::privacy::slack_in_an_outage;
use crate::support::agent::Claude;
use crate::support::disk::Disk;
use crate::support::telegram::USER;
use crate::support::*;

#[test]
fn a_server_has_one_watcher_and_one_away_switch_whatever_the_environment() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let [first, second, other_home] = ["first", "second", "other"].map(|name| home.path.join(name));
    for (name, value) in
        [("XDG_STATE_HOME", &first), ("XDG_STATE_HOME", &second), ("HOME", &other_home)]
    {
        feed_silently(tmux.program(&tmux.pane(), &["hook", "Stop"]).env(name, value), b"{}");
    }
    tmux.hook("%0", stop("Done."));
    assert_eq!(home.records().len(), 4);
    assert!(first.join("claude-state").is_dir() && !second.exists() && !other_home.exists());
    home.watcher();
    tmux.ask(&["away", "start"]);
    assert!(
        home.program(&["away", "stop"])
            .env("XDG_STATE_HOME", &second)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(tmux.ask(&["away", "status"]), "Away mode is off.");
    home.run(&["uninstall"]);
    assert!(
        !first.join("claude-state").exists()
            && !home.path.join(".local/state/claude-state").exists()
    );
}

#[test]
#[ignore = "needs root"]
fn a_new_host_name_changes_nothing_and_another_machine_stays_apart() {
    let home = Home::new();
    home.run(&["away", "start"]);
    let status = |flags, change: &str| {
        text(
            &home
                .unshared(flags, &format!("{change} && claude-state away status"))
                .output()
                .unwrap(),
        )
    };
    assert!(status("--uts", "hostname elsewhere").starts_with("Away mode is on"));
    home.write("boot_id", "another machine's\n");
    let other = "mount --bind boot_id /proc/sys/kernel/random/boot_id";
    assert_eq!(status("--mount", other), "Away mode is off.");
    assert_eq!(status("--pid --fork --mount-proc", "true"), "Away mode is off.");
}

#[test]
fn a_clock_that_steps_back_has_no_effect() {
    for step in [5, 3600] {
        let mut home = Home::new();
        home.fake_the_clock();
        home.collect_pings("");
        home.run(&["away", "start"]);
        let watcher = home.start_watcher_by_hand();

        let tmux = home.tmux("default");
        let claude = Claude::start(&tmux, "api");
        let behind = std::cell::Cell::new(0);
        let step_back = || {
            behind.set(behind.get() + step);
            home.set_clock_behind(behind.get() as i64);
        };
        let now = || {
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
                - behind.get() * 1000
        };
        let status =
            |status: &str| claude.entry(json!({"status": status, "statusUpdatedAt": now()}));
        for round in 0..2 {
            claude.hook(prompt());
            status("busy");
            let mut waiting = crate::away::hold(&claude, asks("ls"));
            claude.becomes("needs-you");
            status("waiting");
            until(2 * round + 1, || home.pings().len());
            step_back();
            status("busy");
            claude.becomes("working");
            waiting.wait().unwrap();

            let stamp = humantime::format_rfc3339_millis(
                UNIX_EPOCH + std::time::Duration::from_millis(now()),
            );
            let entry = json!({"type": "user", "timestamp": stamp.to_string(), "message": {"content": "go"}});
            let transcript = home.write("transcript.jsonl", format!("{entry}\n"));
            step_back();
            claude.hook(event("Stop", json!({"transcript_path": transcript})));
            status("idle");
            claude.becomes("done");
            until(2 * round + 2, || home.pings().len());
        }
        assert_eq!(home.watcher(), watcher);
        let faked: u64 = text(&home.command("date").arg("+%s").output().unwrap()).parse().unwrap();
        assert!(faked <= now() / 1000, "the clock did not step back");
    }
}

#[test]
fn a_queued_ping_outlives_the_watcher_unless_it_is_answered() {
    let (home, (web, is_up, taken)) = (Home::new(), slack_in_an_outage());
    home.collect_pings(&format!("slack.url = \"{}\"", web.url));
    let tmux = home.tmux("default");
    let [_, answered] = ["api", "web"].map(|name| tmux.pane_after(name, asks("ls")));
    until(2, || home.pings().len());
    let down = home.keep_watcher_down();
    is_up.store(true, Ordering::SeqCst);
    tmux.hook(&answered, prompt());
    down.unlock().unwrap();
    home.run(&["list"]);
    until(1, || taken().len());
    until(0, || home.state_folder().join("outbox/slack").read_dir().unwrap().count());
    home.kill_watcher();
    tmux.pane_after("last", stop("Done."));
    until(["api\nNeeds input: approve ls", "last\nDone: Done."], taken);
    until(3, || home.pings().len());
}

#[test]
fn a_ping_whose_summary_is_being_written_outlives_the_watcher() {
    let home = Home::new();
    home.collect_pings("summary = true");
    home.script("bin/claude", "echo begun >$HOME/summary; sleep 5");
    let tmux = home.tmux("default");
    tmux.hook("%0", stop("Plain."));
    until_has("begun", || home.read("summary"));
    home.kill_watcher();
    home.run(&["list"]);
    until(["Done: Plain."], || home.ping_bodies());
}

#[test]
fn activity_in_tmux_brings_a_killed_watcher_back() {
    let (home, telegram) = away();
    let tmux = home.tmux("default");
    let api = Claude::with_prompt(&tmux, "api");
    until_has("revive", || tmux.run(&["show-hooks", "-g"]));
    home.kill_watcher();
    telegram.write(USER, "api: go on", None, 0);
    tmux.run(&["select-window", "-t", &api.pane]);
    telegram.receives("Delivered to api.");
    assert_eq!(tmux.run(&["display", "-p", "#{pane_in_mode}"]), "0");
}

#[test]
#[ignore = "needs root"]
fn with_no_inotify_instance_left_replies_and_wait_work() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let starved = |arguments: &str| {
        let line = format!(
            "echo 0 >/proc/sys/user/max_inotify_instances && exec claude-state {arguments}"
        );
        feed(&mut home.unshared("--user --map-root-user", &line), b"")
    };
    starved("away start").wait().unwrap();
    let api = Claude::with_prompt(&tmux, "api");
    assert_eq!(text(&starved("reply api hello").wait_with_output().unwrap()), "Delivered to api.");
    api.status("busy");
    let wait = starved("wait api --until done");
    api.finish("Done.");
    assert_eq!(text(&wait.wait_with_output().unwrap()), "done");
    api.becomes("done");
    assert!(home.read(home.state_folder().join("log")).contains("cannot watch files"));
}

#[test]
fn a_full_disk_leaves_every_state_right() {
    for has_run_before in [true, false] {
        let home = Home::new();
        let disk = Disk::mount(&home);
        let tmux = home.tmux("default");
        if has_run_before {
            tmux.hook("%0", stop("Short."));
            home.run(&["away", "start"]);
        }
        disk.fill(true);
        let claude = Claude::start(&tmux, "api");
        let fresh = tmux.pane_after("web", stop("Done."));
        tmux.hook("%0", stop(&"A long reply. ".repeat(3000)));
        claude.work();
        claude.finish("Done.");
        let states = || ["%0", &fresh, &claude.pane].map(|pane| tmux.state(pane));
        until(["done"; 3], states);
        ["%0", &fresh].iter().for_each(|pane| tmux.hook(pane, event("SessionEnd", json!({}))));
        until(["", "", "done"], states);
        disk.fill(false);
        home.run(&["away", "stop"]);
        until(1, || home.list().len());
        assert_eq!(states(), ["", "", "done"]);
    }
}

#[test]
#[ignore = "needs root"]
fn away_mode_stops_on_a_full_disk() {
    let home = Home::new();
    let disk = Disk::mount(&home);
    home.run(&["mute"]);
    home.run(&["away", "start"]);
    disk.fill(true);
    assert_eq!(home.run(&["away", "stop"]), "Away mode is off.");
}
