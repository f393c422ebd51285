//! Other machines, over a real sshd.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::away::{away, hold, printed};
use crate::support::agent::Claude;
use crate::support::sshd::Sshd;
use crate::support::telegram::{USER, buttons};
use crate::support::*;

pub fn installed() -> Home {
    let home = Home::new();
    home.run(&["install"]);
    home
}

/// `far` is the host `devbox` of `near`.
fn link(near: &Home, far: &Home) -> Sshd {
    let sshd = Sshd::start(near, "devbox", far);
    assert!(near.run(&["host", "add", "devbox"]).starts_with("Added devbox"));
    sshd
}

/// Each session's name and state.
pub fn rows(home: &Home) -> Vec<String> {
    let word = |row: &Value, key| row[key].as_str().unwrap().to_owned();
    home.list().iter().map(|row| word(row, "name") + " " + &word(row, "state")).collect()
}

fn names_pinged(home: &Home) -> Vec<String> {
    home.pings().iter().map(|ping| ping["name"].as_str().unwrap().into()).collect()
}

#[test]
fn add_says_how_to_mend_each_failure_and_accepts_no_key() {
    let (near, far) = (Home::new(), Home::new());
    near.configure("# mine\nservices = [\"vite\"]\n");
    let (sshd, config) = (Sshd::start(&near, "devbox", &far), ".config/claude-state/config.toml");
    let add = || near.fail(&["host", "add", "devbox"]);

    let known = near.read(".ssh/known_hosts");
    near.write(".ssh/known_hosts", "");
    assert!(add().contains("host key is not known\n  fix: run `ssh devbox` once"));
    assert_eq!(near.read(".ssh/known_hosts"), "");
    near.write(".ssh/known_hosts", known);

    let allowed = far.read("key.pub");
    far.write("key.pub", "");
    assert!(add().contains("ssh-copy-id"));
    far.write("key.pub", allowed);

    std::fs::remove_file(far.path.join("bin/claude-state")).unwrap();
    far.script("bin/claude-state", "exit 127");
    assert!(add().contains("it has no claude-state"));
    far.script("bin/claude-state", &format!("echo A banner; exec {PROGRAM} \"$@\""));
    sshd.cut();
    assert!(add().contains("fix: check that `ssh devbox true` works"));
    assert!(near.fail(&["host", "add", "me", "--", "env"]).contains("me is this machine"));
    assert_eq!(near.read(config), "# mine\nservices = [\"vite\"]\n");

    sshd.restore();
    assert!(near.run(&["host", "add", "devbox"]).starts_with("Added devbox: 0 sessions"));
    assert_eq!(near.read(config), "# mine\nservices = [\"vite\"]\n\n[hosts.devbox]\n");
    assert!(near.fail(&["host", "add", "box", "--", "ssh", "devbox"]).contains("known as devbox"));
    assert!(near.run(&["host", "list"]).starts_with("devbox  linked"));
    assert!(near.fail(&["doctor"]).contains("ok    devbox is linked"));
    near.run(&["host", "remove", "devbox"]);
    assert_eq!(near.read(config), "# mine\nservices = [\"vite\"]\n");
    until(0, || far.watchers().len());
}

#[test]
fn far_sessions_are_in_the_bar_the_list_and_wait_and_take_marks() {
    let (near, far) = (installed(), Home::new());
    let (here, there) = (near.tmux("default"), far.tmux("default"));
    let api = Claude::start(&there, "api");
    here.pane_after("api", prompt());
    let (screen, _sshd) = (here.attach(120), link(&near, &far));
    api.work();
    screen.shows("● devbox:api");
    let waiting = near.program(&["wait", "DEVBOX:api"]).stdout(Stdio::piped()).spawn().unwrap();
    api.finish("Fixed.");
    screen.shows("✓ devbox:api  ● api");
    assert!(waiting.wait_with_output().unwrap().status.success());
    let fields =
        |row: &Value| json!(["name", "host", "pane", "location", "detail"].map(|it| &row[it]));
    assert_eq!(
        fields(&near.list()[0]),
        json!(["devbox:api", "devbox", null, "devbox:work:1.0", "Fixed."])
    );
    assert_eq!(near.list()[1]["host"], Value::Null);

    api.hook(event("StopFailure", json!({})));
    screen.shows("! devbox:api");
    near.run(&["dismiss", "devbox:api"]);
    api.becomes("idle");
    signal(api.pid, rustix::process::Signal::KILL);
    until(["api working"], || rows(&near));
}

#[test]
fn jump_attaches_once_and_then_goes_to_that_pane() {
    let (near, far) = (installed(), Home::new());
    let (here, there) = (near.tmux("default"), far.tmux("default"));
    let (api, web) = (there.pane_after("api", asks("ls")), there.pane_after("web", stop("Ok.")));
    let (screen, _sshd) = (here.attach(120), link(&near, &far));
    screen.shows("! devbox:api  ✓ devbox:web");
    screen.press(&["C-b", "a"]);
    until(api.as_str(), || there.current_pane());
    let attached = here.current_pane();
    assert_ne!(attached, "%0");

    let is_seen = |home: &Home| home.list()[1]["seen"] == true;
    here.ask(&["jump", "--back"]);
    until_has("here", || known_terminal(&near));
    assert_eq!(here.ask(&["jump", "devbox:web"]), "");
    assert_eq!((here.current_pane(), there.current_pane()), (attached, web));
    assert_eq!(here.run(&["list-windows"]).lines().count(), 2);
    until([true, true], || [is_seen(&near), is_seen(&far)]);
    here.run(&["select-window", "-t", "%0"]);
    near.run(&["unread", "devbox:web"]);
    until([false, false], || [is_seen(&near), is_seen(&far)]);
}

/// Says "here" once the watcher has matched a terminal of `devbox` with a pane.
fn known_terminal(near: &Home) -> String {
    use std::io::{Read, Write};
    let socket = near.state_folder().join("hosts.socket");
    let (mut stream, mut hosts) =
        (std::os::unix::net::UnixStream::connect(socket).unwrap(), String::new());
    stream.write_all(b"\"Hosts\"\n").and_then(|()| stream.read_to_string(&mut hosts)).unwrap();
    if hosts.contains("\"shown_in\":{\"") { "here".into() } else { hosts }
}

#[test]
fn a_far_tmux_in_a_hidden_pane_is_not_looked_at() {
    let (near, far) = (installed(), Home::new());
    near.collect_pings("");
    let (here, there) = (near.tmux("default"), far.tmux("default"));
    let api = there.pane_after("api", prompt());
    there.run(&["select-window", "-t", &api]);
    let (screen, _sshd) = (here.attach(120), link(&near, &far));
    let login = here.shell("ssh -t devbox tmux attach");
    until_has("here", || known_terminal(&near));
    there.hook(&api, stop("Ok."));
    until(["devbox:api"], || names_pinged(&near));
    assert_eq!(near.list()[0]["seen"], false);
    if here.version() < claude_state::tmux::Version(3, 4) {
        screen.press(&["C-b", "a"]);
    } else {
        here.set("mouse", "on");
        screen.click("devbox:api");
    }
    until(login.as_str(), || here.current_pane());
    until(true, || near.list()[0]["seen"] == true);
}

#[test]
fn pick_previews_a_far_pane_and_types_into_it() {
    let (near, far) = (installed(), Home::new());
    let (here, there) = (near.tmux("default"), far.tmux("default"));
    let api = Claude::with_prompt(&there, "api");
    api.work();
    api.finish("Fixed.");
    let (screen, _sshd) = (here.attach(120), link(&near, &far));
    screen.press(&["C-b", "A"]);
    screen.shows("❯");
    screen.press(&["Tab"]);
    screen.press(&["-l", "go on; #(x)"]);
    screen.shows("❯ go on; #(x)");
    screen.press(&["Enter"]);
    until(["go on; #(x)"], || api.typed());
}

#[test]
fn one_pairing_and_one_away_start_serve_a_host() {
    let ((near, telegram), far) = (away(), Home::new());
    far.collect_pings("");
    let there = far.tmux("default");
    let api = Claude::with_prompt(&there, "api");
    let _sshd = link(&near, &far);
    until_has("It is on at a machine", || far.run(&["away", "status"]));
    api.work();
    let dialog = hold(&api, asks("npm install"));
    let (_, ping) = telegram.receives("command: npm install");
    assert!(ping["text"].as_str().unwrap().contains("devbox:api"));
    telegram.tap(USER, &buttons(&ping)[0].1);
    assert_eq!(printed(dialog)["hookSpecificOutput"]["decision"]["behavior"], "allow");
    api.finish("Installed.");
    let (done, _) = telegram.receives("Installed.");
    telegram.write(USER, "/status", None, 0);
    telegram.receives("✓ devbox:api (devbox:work:1.0): done");
    telegram.write(USER, "push it", Some(done), 0);
    telegram.receives("Delivered to devbox:api.");
    api.finish("Pushed.");
    telegram.receives("Pushed.");
    telegram.write(USER, "Devbox:api: and tag it", None, 0);
    until(["push it", "and tag it"], || api.typed());
    assert_eq!(far.pings(), [] as [Value; 0]);

    let dialog = hold(&api, asks("git tag"));
    telegram.receives("git tag");
    assert!(near.fail(&["reply", "devbox:api", "1"]).contains("a dialog is open"));
    near.run(&["away", "stop"]);
    assert_eq!(printed(dialog), Value::Null);
}

#[test]
fn one_ping_goes_where_the_user_is_even_between_hosts_that_list_each_other() {
    let (a, b) = (Home::new(), Home::new());
    a.collect_pings("");
    b.collect_pings("");
    let (at_a, at_b) = (a.tmux("default"), b.tmux("default"));
    let _links = (link(&a, &b), link(&b, &a));
    let screen = at_a.attach(100);
    at_a.pane_after("own", asks("ls"));
    until(["own"], || names_pinged(&a));
    at_b.pane_after("other", asks("ls"));
    until(["own", "devbox:other"], || names_pinged(&a));
    assert_eq!(rows(&a), ["own needs-you", "devbox:other needs-you"]);
    assert_eq!(rows(&b), ["devbox:own needs-you", "other needs-you"]);

    drop(screen);
    until("", || at_a.run(&["list-clients"]));
    let _screen = at_b.attach(100);
    // An answer about the user's whereabouts holds for a second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    at_a.pane_after("later", asks("ls"));
    until(["devbox:later"], || names_pinged(&b));
    assert_eq!(a.pings().len(), 2);
}

#[test]
fn a_link_that_drops_shows_nothing_stale_and_repeats_no_ping() {
    let (near, far) = (installed(), Home::new());
    near.collect_pings("");
    let (here, there) = (near.tmux("default"), far.tmux("default"));
    let (screen, sshd) = (here.attach(120), link(&near, &far));
    there.pane_after("api", asks("ls"));
    until(["devbox:api"], || names_pinged(&near));
    sshd.cut();
    assert!(!screen.shows("✗ devbox").contains("api"));
    assert_eq!(rows(&near), [""; 0]);
    assert!(near.run(&["list"]).contains("devbox is out of reach"));
    assert!(near.fail(&["jump", "devbox:api"]).contains("devbox is out of reach"));
    there.pane_after("web", asks("ls"));
    sshd.restore();
    screen.shows("! devbox:api  ! devbox:web");
    until(["devbox:api", "devbox:web"], || names_pinged(&near));

    near.kill_watcher();
    far.kill_watcher();
    until(2, || rows(&near).len());
    there.pane_after("docs", asks("ls"));
    until(["devbox:api", "devbox:web", "devbox:docs"], || names_pinged(&near));
}

#[test]
fn a_link_that_hangs_holds_up_nothing_and_types_nothing_late() {
    let (near, far, other) = (installed(), Home::new(), Home::new());
    let (here, there, elsewhere) =
        (near.tmux("default"), far.tmux("default"), other.tmux("default"));
    let api = Claude::with_prompt(&there, "api");
    let (screen, sshd, _other) =
        (here.attach(120), link(&near, &far), Sshd::start(&near, "ci", &other));
    near.run(&["host", "add", "ci"]);
    until(["devbox:api idle"], || rows(&near));
    sshd.stall();
    let reply = feed(&mut near.program(&["reply", "devbox:api", "too late"]), b"");
    elsewhere.pane_after("build", asks("ls"));
    screen.shows("! ci:build");
    screen.shows("✗ devbox");
    assert!(text(&reply.wait_with_output().unwrap()).contains("may or may not have been done"));
    sshd.restore();
    until_has("devbox  linked", || near.run(&["host", "list"]));
    assert_eq!(near.run(&["reply", "devbox:api", "in time"]), "Delivered to devbox:api.");
    assert_eq!(api.typed(), ["in time"]);
}

#[test]
fn a_session_that_run_also_sees_is_one_row_and_one_ping() {
    let (near, far) = (installed(), Home::new());
    near.collect_pings("");
    let (here, _sshd) = (near.tmux("default"), link(&near, &far));
    // An agent outside tmux that has hooks, and also reports its status to its terminal.
    let agent = r#"hook() { echo "{\"session_id\": \"s\", \"cwd\": \"/api\", \"tool_name\": \"Bash\"}" |
            CLAUDE_PID=$$ CLAUDE_PROJECT_DIR=/api claude-state hook "$1"; }
        hook UserPromptSubmit; printf '\033]7501;state=working:app=claude-code\033\\'; read -r _
        hook PermissionRequest; printf '\033]7501;state=blocked:app=claude-code\033\\'; read -r _"#;
    far.script("bin/agent", agent);
    let pane = here.shell("claude-state run ssh -t devbox agent");
    until("working", || here.state(&pane));
    until(["devbox:api working"], || rows(&near));
    here.keys(&pane, &["Enter"]);
    until("needs-you", || here.state(&pane));
    until(["devbox:api needs-you"], || rows(&near));
    until(["devbox:api"], || names_pinged(&near));
    here.pane_after("last", asks("ls"));
    until(["devbox:api", "last"], || names_pinged(&near));
}

#[test]
fn removing_a_host_spares_a_login_that_shares_its_jump_host() {
    let (near, gate, far) = (Home::new(), Home::new(), installed());
    let _servers = [Sshd::start(&near, "gate", &gate), Sshd::start(&near, "devbox", &far)];
    let shared = near.path.join("shared");
    let ways = format!(
        "Host devbox\nProxyJump gate\nHost gate\nControlMaster auto\nControlPersist 60\nControlPath {}\n",
        shared.display()
    );
    near.write(".ssh/config", near.read(".ssh/config") + &ways);
    near.configure("[hosts.devbox]\n");
    until_has("linked", || near.run(&["host", "list"]));

    // It can only go through the connection that the link has opened.
    let mut login = near.command("ssh");
    login.args(["-oControlMaster=no", "-oProxyCommand=false", "gate", "cat"]);
    let mut login = login.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut echoes = BufReader::new(login.stdout.take().unwrap()).lines();
    let mut echo = |word: &str| {
        writeln!(login.stdin.as_ref().unwrap(), "{word}").expect(word);
        assert_eq!(echoes.next().unwrap().unwrap(), word);
    };
    echo("before");
    let is_served = || !far.processes("serve").is_empty();
    assert!(is_served());
    near.run(&["host", "remove", "devbox"]);
    until(false, is_served);
    echo("after");
    assert!(login.wait().unwrap().success());
}
