//! A far side that is older, newer or wrong. It is a script that sends a prepared stream.

use serde_json::{Value, json};

use crate::hosts::{installed, rows};
use crate::support::*;

/// An excerpt of what `serve` sent. While the version is 1, this has to be understood.
const VERSION_1: &str = include_str!("stream-1.txt");

/// It becomes the host `box`, and gives signs of life until its link is closed.
fn follow(home: &Home, stream: &str) {
    home.write("stream", stream);
    home.write(
        "far.sh",
        "cat stream; while sleep 2; do grep -a '^..Now' stream || exit; done & exec cat >/dev/null",
    );
    home.collect_pings("[hosts.box]\ncommand = [\"sh\", \"far.sh\"]");
}

/// With its session changed.
fn stream(change: impl Fn(&mut Value)) -> String {
    let line = |line: &str| match serde_json::from_str::<Value>(line) {
        Ok(mut told) => {
            for kind in ["Session", "Ping"] {
                told.pointer_mut(&format!("/{kind}/1")).map(&change);
            }
            format!("{told}\n")
        }
        Err(_) => format!("{line}\n"),
    };
    VERSION_1.lines().map(line).collect()
}

#[test]
fn version_1_is_understood_also_with_more_fields_and_is_still_what_is_sent() {
    let home = Home::new();
    let newer = stream(|it| (it["new"], it["session"]["new"]) = (json!(1), json!([])));
    follow(&home, &newer.replace("0.1.0 speaks 1", "9.0.0 speaks 1 2"));
    assert!(home.run(&["host", "list"]).contains("linked: 1 session, claude-state 9.0.0"));
    assert_eq!(rows(&home), ["box:api needs-you"]);
    until(["Needs input: approve npm install"], || home.ping_bodies());
    for line in VERSION_1.lines().skip(1) {
        let told: claude_state::hosts::protocol::FromFar = serde_json::from_str(line).unwrap();
        assert_eq!(serde_json::to_string(&told).unwrap(), line);
    }
}

#[test]
fn a_version_that_cannot_be_understood_is_named() {
    let home = Home::new();
    for (far, said) in [
        ("echo claude-state 9.0.0 speaks 2 3; cat", "claude-state 9.0.0 is too new"),
        ("echo claude-state 0.1.0; echo error: unrecognized subcommand >&2", "0.1.0 is too old"),
    ] {
        let refusal = home.fail(&["host", "add", "box", "--", "sh", "-c", far]);
        assert!(refusal.contains(said) && refusal.contains("fix: update"), "{refusal}");
    }
}

#[test]
fn its_text_stays_text_and_it_names_no_process_or_file_here() {
    let home = installed();
    let tmux = home.tmux("default");
    let (screen, own) = (tmux.attach(160), home.keep(home.command("sleep").arg("3600")));
    let text = "#(touch ran)$(touch ran)#[bg=red]\x1b]52;c;eA==\x07\n";
    let hostile = stream(|it| {
        (it["name"], it["location"], it["window_name"]) = (text.into(), text.into(), text.into());
        let session = &mut it["session"];
        session["identity"]["process"] = json!({"pid": own, "start": 0});
        session["identity"]["transcript"] = "/dev/zero".into();
        (session["identity"]["project"], session["dialogs"][0]["subject"]) =
            (text.into(), text.into());
    });
    follow(&home, &hostile.replace("/usr/bin/claude-state", "/bin/true; touch ran"));
    home.run(&["host", "list"]);
    screen.shows("! box:#(touch");
    screen.press(&["C-b", "A"]);
    screen.shows("approve: #(touch ran)$(touch ran)#[bg=red]");
    screen.press(&["Enter"]);
    until_has("box", || tmux.run(&["list-windows"]));
    let started = tmux.run(&["list-panes", "-a", "-F", "#{pane_start_command}"]);
    assert!(started.contains("claude-state jump") && !started.contains("touch"), "{started}");
    until(1, || home.pings().len());
    let all = home.run(&["list"]) + &home.run(&["list", "--json"]) + &home.read("pings");
    assert!(!all.contains(['\x1b', '\x07']) && !all.contains("\\u001b"), "{all}");
    assert_eq!(home.list()[0]["pid"], Value::Null);
    assert!(!home.path.join("ran").exists());
}

#[test]
fn a_stream_past_a_limit_or_with_a_request_loses_its_link() {
    let (start, _) = VERSION_1.split_once("{\"Session\"").unwrap();
    let session = VERSION_1.lines().find(|line| line.starts_with("{\"Session\":[\"")).unwrap();
    let many: String =
        (0..2001).map(|id| format!("{}{id}{}\n", &session[..13], &session[29..])).collect();
    let request =
        json!({"Request": {"number": 1, "expires": 0, "session": "1", "action": "Capture"}});
    for (rest, said) in [
        ("x".repeat(2 << 20), "a line of more than 1 MB"),
        (many, "more than 2000 sessions"),
        ("\"WhoIsThere\"\n".repeat(50_000), "too much at once"),
        (format!("{request}\n"), "no part of the stream"),
        (format!("{}../x{}\n", &session[..13], &session[29..]), "no part of the stream"),
    ] {
        let home = Home::new();
        follow(&home, &format!("{start}{rest}"));
        home.run(&["list"]);
        until_has(said, || home.run(&["list"]));
        assert_eq!(rows(&home), [""; 0]);
    }
}
