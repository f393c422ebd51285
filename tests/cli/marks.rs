//! Seen, `unread`, `dismiss` and the mute of one session.

use serde_json::json;

use crate::support::agent::Claude;
use crate::support::*;

#[test]
fn only_a_stay_makes_it_seen_and_unread_takes_that_back() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let _screen = tmux.attach(100);
    let [passed, read] = ["passed", "read"].map(|name| tmux.pane_after(name, stop("Done.")));
    let seen = || {
        json!(
            home.list()
                .iter()
                .filter(|row| row["seen"] == true)
                .map(|row| row["name"].clone())
                .collect::<Vec<_>>()
        )
    };
    until_has("read", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    tmux.run(&[
        "select-window",
        "-t",
        &passed,
        ";",
        "run-shell",
        "sleep 0.2",
        ";",
        "select-window",
        "-t",
        &read,
    ]);
    until(json!(["read"]), seen);
    home.run(&["unread", "read"]);
    // Another session's change shows that the watcher has been round since.
    tmux.pane_after("later", prompt());
    until_has("later", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    assert_eq!(seen(), json!([]));
    assert!(home.fail(&["unread", "later"]).contains("later is not done"));
}

#[test]
fn dismiss_rests_a_failure_and_a_state_set_by_hand_but_no_dialog() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.hook(event("StopFailure", json!({"error": "overloaded"})));
    tmux.ask(&["set", "needs-you", "--why", "look"]);
    let foreign = tmux.pane();
    tmux.run(&["set", "-p", "-t", &foreign, "@claude_state", "needs-you"]);
    for pane in [&claude.pane, "%0", &foreign] {
        assert_eq!(tmux.state(pane), "needs-you");
        assert_eq!((home.run(&["dismiss", pane]), tmux.state(pane)), ("".into(), "idle".into()));
    }
    claude.work();
    claude.hook(asks("ls"));
    claude.status("waiting");
    assert!(home.fail(&["dismiss", "api"]).contains("api has a dialog open"));
    let said = text(&tmux.program(&claude.pane, &["set", "done"]).output().unwrap());
    assert!(said.contains("nothing was set: claude runs in this pane"), "{said}");
    assert_eq!((tmux.state(&claude.pane), home.list().len()), ("needs-you".into(), 3));
}

#[test]
fn one_session_can_be_muted_and_a_duration_needs_its_unit() {
    let home = Home::new();
    home.collect_pings("");
    let tmux = home.tmux("default");
    let [quiet, loud] = ["quiet", "loud"].map(|name| tmux.pane_after(name, prompt()));
    for words in [&["mute", "30"][..], &["mute", "quiet", "30"]] {
        assert!(home.fail(words).contains("as in 30s or 30m"));
    }
    assert_eq!(home.run(&["mute", "Quiet", "2h"]), "quiet is muted for 2h.");
    [&quiet, &loud].iter().for_each(|pane| tmux.hook(pane, asks(pane)));
    until([format!("Needs input: approve {loud}")], || home.ping_bodies());
    assert_eq!([&home.list()[0]["muted"], &home.list()[1]["muted"]], [true, false]);
    home.run(&["unmute"]);
    tmux.hook(&quiet, stop("Heard."));
    until(Some("Done: Heard.".to_owned()), || home.ping_bodies().pop());
    assert_eq!(home.pings().len(), 2);
}
