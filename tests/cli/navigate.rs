use std::process::Stdio;

use claude_state::tmux::Version;

use crate::support::*;

fn installed() -> Home {
    let home = Home::new();
    home.run(&["install"]);
    home
}

#[test]
fn the_key_cycles_through_what_waits_and_back_returns() {
    let home = installed();
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    screen.press(&["C-b", "a"]);
    screen.shows("Nothing is waiting.");
    let done = tmux.pane_after("docs", stop("Done."));
    let longest = tmux.run(&["new-session", "-d", "-s", "ops", "-P", "-F", "#{pane_id}"]);
    tmux.hook(&longest, asks("ls"));
    let newer = tmux.pane_after("api", asks("ls"));
    tmux.pane_after("web", prompt());
    for pane in [&longest, &newer, &done, &longest] {
        screen.press(&["C-b", "a"]);
        until(pane.as_str(), || tmux.current_pane());
        // The jump is noted just after the client has moved.
        until_has(&format!("\"{pane}\"]"), || home.read(home.state_folder().join("trips.json")));
    }
    tmux.ask(&["jump", "--back"]);
    assert_eq!(tmux.current_pane(), "%0");
    tmux.ask(&["jump", "web"]);
    assert_eq!(tmux.current_pane(), "%4");
}

#[test]
fn only_the_client_that_asked_moves() {
    let home = installed();
    let tmux = home.tmux("default");
    let far = tmux.run(&["new-session", "-d", "-s", "ops", "-P", "-F", "#{pane_id}"]);
    tmux.hook(&far, asks("ls"));
    let (asking, other) = (tmux.attach(100), tmux.attach(100));
    asking.press(&["C-b", "a"]);
    asking.shows("[ops]");
    assert!(other.bar().starts_with("[work]"));
}

#[test]
fn a_session_without_a_pane_is_said_to_have_none() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let _screen = tmux.attach(100);
    feed_silently(&mut home.program(&["hook", "Stop"]), br#"{"session_id": "abc", "cwd": "/ide"}"#);
    assert_eq!(tmux.ask(&["jump"]), "claude-state: ide has no pane");
}

#[test]
fn pick_is_live_previews_filters_and_goes() {
    let home = installed();
    let tmux = home.tmux("default");
    let screen = tmux.attach(120);
    tmux.pane_after("api", asks("echo #(touch ran) #[bg=red]"));
    screen.press(&["C-b", "A"]);
    screen.shows("approve: echo #(touch ran) #[bg=red]");
    let docs = tmux.run(&[
        "new-window",
        "-d",
        "-P",
        "-F",
        "#{pane_id}",
        "echo on its screen; exec sleep 3600",
    ]);
    tmux.hook(&docs, stop("Rewrote it."));
    screen.shows("Rewrote it.");
    screen.press(&["rewr"]);
    assert!(!screen.shows("on its screen").contains("approve"));
    screen.press(&["Enter"]);
    until(docs, || tmux.current_pane());
    until(false, || screen.text().contains("Esc close"));
}

#[test]
fn keys_are_bound_only_where_free_and_can_be_changed() {
    let home = Home::new();
    home.write(".tmux.conf", "bind a display mine\n");
    let tmux = home.tmux("default");
    let before = tmux.run(&["list-keys"]);
    assert!(home.run(&["install"]).contains("prefix a is taken, so jump is on prefix g"));
    assert!(home.run(&["doctor"]).contains("ok    prefix g runs jump\nok    prefix A runs pick\n"));
    assert!(tmux.run(&["list-keys", "-T", "prefix", "a"]).contains("mine"));
    tmux.set("@claude-state-jump-key", "u");
    tmux.set("@claude-state-back-key", "b");
    tmux.set("@claude-state-pick-key", "off");
    home.run(&["init"]);
    let keys = tmux.run(&["list-keys"]);
    assert_eq!(
        ["jump", "jump --back", "pick"].map(|it| keys.matches(&format!("{it} --client")).count()),
        [1, 1, 0]
    );
    assert!(home.run(&["doctor"]).contains("prefix u runs jump\nok    prefix b runs jump --back"));
    home.run(&["uninstall"]);
    assert_eq!(tmux.run(&["list-keys"]), before);
}

/// Before 3.4 tmux has no ranges of our own, and a click there has to do nothing new.
#[test]
fn a_click_goes_to_the_pane_and_other_clicks_do_as_before() {
    let home = installed();
    let tmux = home.tmux("default");
    tmux.set("mouse", "on");
    let screen = tmux.attach(120);
    let far = tmux.run(&["new-session", "-d", "-s", "ops", "-n", "far", "-P", "-F", "#{pane_id}"]);
    tmux.hook(&far, event("PermissionRequest", serde_json::json!({"cwd": "/api"})));
    let tab = tmux.run(&["new-window", "-d", "-t", "work:", "-n", "tab", "-P", "-F", "#{pane_id}"]);
    screen.click("1:tab");
    until(tab.as_str(), || tmux.current_pane());
    // Or tmux would take the two for a double click.
    std::thread::sleep(std::time::Duration::from_millis(600));
    screen.click("api");
    until(if tmux.version() >= Version(3, 4) { far } else { tab }, || tmux.current_pane());
}

#[test]
fn a_control_client_on_a_terminal_is_a_person_and_a_scripts_is_not() {
    let home = installed();
    home.collect_pings("terminal = \"osc9\"");
    let tmux = home.tmux("default");
    let mut script = tmux.command(&["-C", "attach", "-t", "work"]);
    let mut script = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    until(1, || tmux.run(&["list-clients"]).lines().count());
    tmux.hook("%0", stop("Nobody looks."));
    until(["Done: Nobody looks."], || home.ping_bodies());
    drop(script.stdin.take());
    script.wait().unwrap();
    until("", || tmux.run(&["list-clients"]));

    let iterm = tmux.attach_by(200, "tmux -CC");
    iterm.0.run(&["pipe-pane", "-t", "%0", "cat >>$HOME/protocol"]);
    tmux.hook("%0", asks("in view"));
    let other = tmux.pane_after("api", asks("out of view"));
    // It arrives as the pane's output, and not raw in the middle of the protocol.
    until_has("%output %0 \\033]9;api: Needs input: approve out of view", || home.read("protocol"));
    until(2, || home.pings().len());
    assert_eq!(tmux.ask(&["jump", "api"]), "");
    assert_eq!(tmux.current_pane(), other);
    iterm.press(&["display -p '#{T:status-right}'", "Enter"]);
    until_has("! api", || home.read("protocol"));
    assert_eq!(tmux.ask(&["pick"]), "");
    until_has("out of view", || tmux.run(&["capture-pane", "-p", "-t", &tmux.current_pane()]));
}

#[test]
fn three_dialogs_are_answered_in_pick_and_a_filter_answers_none() {
    let home = installed();
    let (tmux, other) = (home.tmux("default"), home.tmux("other"));
    let dialog = r#"echo "Proceed with $1?"; claude-state set needs-you --why "approve $1"
        stty -icanon -echo; head -c 1 >>$HOME/answers; claude-state set working; exec cat >>$HOME/stray"#;
    home.script("dialog", dialog);
    for (count, (server, name)) in
        [(&tmux, "first"), (&other, "second"), (&tmux, "third")].into_iter().enumerate()
    {
        server.run(&["new-window", "-d", &format!("~/dialog {name}")]);
        until(count + 1, || home.list().len());
    }
    let screen = tmux.attach(80);
    screen.press(&["C-b", "A"]);
    screen.shows("Proceed with first?");
    screen.press(&["1y2"]);
    screen.shows("None matches.");
    screen.press(&["C-u"]);
    for (name, key) in [("first", "1"), ("second", "Enter"), ("third", ";")] {
        screen.shows(&format!("Proceed with {name}?"));
        screen.press(&["Tab"]);
        screen.shows("typing in");
        screen.press(&[&key.replace(';', "\\;")]);
    }
    assert!(screen.shows("0 waiting").contains("Tab answer"));
    assert_eq!([home.read("answers"), home.read("stray")], ["1\n;", ""]);

    screen.press(&["Tab"]);
    screen.shows("typing in");
    screen.press(&["-l", "--", "-é #{a}"]);
    screen.press(&["Up", "C-q", "x"]);
    screen.shows("> x");
    until("-é #{a}\x1b[A", || home.read("stray"));
}

#[test]
fn pick_dismisses_mutes_and_marks_unread() {
    let home = installed();
    let tmux = home.tmux("default");
    let failed = tmux.pane_after("api", event("StopFailure", serde_json::json!({})));
    let claude = agent::Claude::start(&tmux, "docs");
    claude.finish("Done.");
    let screen = tmux.attach(100);
    screen.press(&["C-b", "A"]);
    screen.shows("2 waiting");
    for (key, shown) in
        [("C-d", "1 waiting"), ("C-d", "0 waiting"), ("C-r", "1 waiting"), ("C-s", "(muted) Done.")]
    {
        screen.press(&[key]);
        screen.shows(shown);
    }
    assert_eq!([tmux.state(&failed), tmux.state(&claude.pane)], ["idle", "done"]);
}
