//! Nothing leaves the machine that should not.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::away::{away, hold};
use crate::support::agent::Claude;
use crate::support::telegram::{USER, buttons};
use crate::support::web::{Web, free_port};
use crate::support::*;

#[test]
fn every_field_is_masked_whole_before_it_is_cut() {
    let (home, telegram) = away();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    let url = "postgres://admin:hunter2Passw0rd12345678@db";
    claude.hook(event("UserPromptSubmit", json!({"prompt": format!("connect to {url}")})));
    let replies = [
        "One. **Password:** hunter2\n\n- **API key**: `hunter3`".into(),
        format!("Two {}{url} end", "word ".repeat(54)),
        format!("Three. Is `password: \"{} hunter2\"` right?", "long ".repeat(300)),
    ];
    for (reply, mark) in replies.iter().zip(["One.", "Two", "Three."]) {
        claude.finish(reply);
        assert!(telegram.receives(mark).1["text"].as_str().unwrap().contains("admin:***@db · api"));
    }
    telegram.write(USER, "/status", None, 0);
    telegram.receives("api (work:1.0): done");
    claude.work();
    let options =
        json!([{"label": format!("Use the one at {url}")}, {"label": "postgres://a:hunter2@prod"}]);
    let question = json!({"questions": [{"question": "Which one?", "options": options}]});
    let mut hooks = [
        hold(&claude, asks(&format!("echo Four {}{url}", "word ".repeat(193)))),
        {
            telegram.receives("Four");
            hold(&claude, asks("docker login -u Five -p hunter2"))
        },
        {
            telegram.receives("Five");
            hold(
                &claude,
                event(
                    "PermissionRequest",
                    json!({"tool_name": "AskUserQuestion", "tool_input": question}),
                ),
            )
        },
    ];
    assert_eq!(buttons(&telegram.receives("Which one?").1)[1].0, "postgres://a:***@prod");
    home.run(&["away", "stop"]);
    hooks.iter_mut().for_each(|hook| _ = hook.wait());
    let sent = format!("{:#?}", telegram.bot().sent);
    assert!(!sent.contains("hunter") && !sent.contains("Allow"), "{sent}");
}

/// A webhook that fails until it is told otherwise. It returns the texts that it has taken.
pub fn slack_in_an_outage() -> (Web, Arc<AtomicBool>, impl Fn() -> Vec<String>) {
    let (is_up, taken) =
        (Arc::new(AtomicBool::new(false)), Arc::new(std::sync::Mutex::new(Vec::new())));
    let (served, kept) = (is_up.clone(), taken.clone());
    let web = Web::serve(move |request| match served.load(Ordering::SeqCst) {
        true => (
            200,
            json!(kept.lock().unwrap().push(request.body["text"].as_str().unwrap().to_owned())),
        ),
        false => (503, json!({"retry_after": 0.5})),
    });
    (web, is_up, move || taken.lock().unwrap().clone())
}

#[test]
fn a_queued_ping_obeys_the_settings_at_the_time_of_sending() {
    for (when, change, expected) in [
        ("always", "detail", &["api\nDone"][..]),
        ("always", "mute", &[]),
        ("away", "away stop", &[]),
        ("always", "away stop", &["api\nDone: Private."]),
    ] {
        let (home, (web, is_up, taken)) = (Home::new(), slack_in_an_outage());
        let settings = format!("[pings.slack]\nurl = \"{}\"\nwhen = \"{when}\"\n", web.url);
        home.configure(&settings);
        home.run(&["away", "start"]);
        let tmux = home.tmux("default");
        tmux.pane_after("api", stop("Private. And the rest."));
        until(true, || !web.requests("POST").is_empty());
        match change {
            "detail" => home.configure(&format!("{settings}detail = false")),
            command => _ = home.run(&command.split(' ').collect::<Vec<_>>()),
        }
        // The request that is on its way has been worded already.
        let (begun, outbox) =
            (web.requests("POST").len(), home.state_folder().join("outbox/slack"));
        let is_empty = || outbox.read_dir().unwrap().count() == 0;
        until(true, || is_empty() || web.requests("POST").len() > begun);
        is_up.store(true, Ordering::SeqCst);
        until(true, is_empty);
        assert_eq!(taken(), expected, "after {change}");
    }
}

#[test]
fn one_projects_environment_is_not_used_for_another() {
    let (home, web) = (Home::new(), Web::serve(|_| (200, json!("ok"))));
    home.configure(&format!("[pings]\nsummary = true\nslack.url = \"{}\"", web.url));
    home.script(
        "bin/claude",
        "echo \"With ${ANTHROPIC_API_KEY:-no key} and ${AWS_PROFILE:-no profile}.\"",
    );
    let tmux = home.tmux("default");
    let dead_proxy = format!("http://127.0.0.1:{}", free_port());
    let of_a = [
        ("ANTHROPIC_API_KEY", "only-a"),
        ("ANTHROPIC_BASE_URL", "http://only-a"),
        ("CLAUDE_CONFIG_DIR", "/only-a"),
        ("AWS_PROFILE", "only-a"),
        ("HTTP_PROXY", &dead_proxy),
    ];
    let stops = |arguments: &[&str], variables: &[(&str, &str)]| {
        let mut hook = tmux.program(&tmux.pane(), arguments);
        let before = web.requests("POST").len();
        feed_silently(hook.envs(variables.iter().copied()), stop("Plain.").to_string().as_bytes());
        until(before + 1, || web.requests("POST").len());
        web.requests("POST")[before].body["text"]
            .as_str()
            .unwrap()
            .split_once(": ")
            .unwrap()
            .1
            .to_owned()
    };
    assert_eq!(stops(&["hook"], &of_a), "With only-a and only-a.");
    assert_eq!(stops(&["hook"], &[("ANTHROPIC_API_KEY", "b")]), "With b and no profile.");
    assert_eq!(stops(&["hook", "--agent", "codex"], &[]), "Plain.");
    let environment = home.read(format!("/proc/{}/environ", home.watcher()));
    assert!(!environment.contains("only-a") && !environment.contains("PROXY"), "{environment}");
    assert!(
        !text(&home.command("grep").args(["-rD", "skip", "only-a", ".local"]).output().unwrap())
            .contains("KEY")
    );
}

#[test]
fn a_test_ping_goes_through_the_proxy_that_real_pings_go_through() {
    let (mut home, web) = (Home::new(), Web::serve(|_| (200, json!("ok"))));
    home.configure(&format!("[pings]\nslack.url = \"{}\"", web.url));
    let dead_proxy = format!("socks5://127.0.0.1:{}", free_port());
    home.env.push(("all_proxy".into(), dead_proxy));
    let tmux = home.tmux("default");
    let mut test = home.program(&["ping", "test"]);
    let said = text(&test.env_remove("all_proxy").output().unwrap());
    assert!(said.contains("slack: failed: through the proxy at 127.0.0.1"), "{said}");

    // With no tmux server, the proxy is the one that the user last tested with.
    drop(tmux);
    home.fail(&["ping", "test"]);
    until([0; 0], || home.watchers());
    std::fs::remove_file(home.state_folder().join("failures.json")).unwrap();
    feed_silently(home.program(&["hook", "Stop"]).env_remove("all_proxy"), b"{}");
    until_has("through the proxy", || home.read(home.state_folder().join("failures.json")));
    assert_eq!(web.requests("POST").len(), 0);
}

fn is_refused_after(change: impl Fn(&std::path::Path)) {
    let home = Home::new();
    let tmux = home.tmux("default");
    tmux.run(&["set", "-p", "@claude_state", "done"]);
    let socket = tmux.variable.split(',').next().unwrap();
    change(std::path::Path::new(socket).parent().unwrap());
    let said = home.run(&["list"]);
    assert!(
        said.contains("No sessions.") && said.contains("no tmux server in it is used"),
        "{said}"
    );
    assert!(home.fail(&["doctor"]).contains("set TMUX_TMPDIR"));
    home.fail(&["init"]);
    signal(tmux.pid, rustix::process::Signal::TERM);
}

#[test]
fn a_socket_folder_that_others_can_write_is_refused() {
    is_refused_after(|folder| {
        std::fs::set_permissions(folder, PermissionsExt::from_mode(0o777)).unwrap()
    });
}

#[test]
#[ignore = "needs root"]
fn a_socket_folder_of_another_user_is_refused() {
    is_refused_after(|folder| std::os::unix::fs::chown(folder, Some(4321), None).unwrap());
}
