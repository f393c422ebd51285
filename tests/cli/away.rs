//! Away mode: pairing, buttons and waiting hooks. `tests/agents` has it with the real agents.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::agent::Claude;
use crate::support::telegram::{TOKEN, Telegram, USER, buttons};
use crate::support::*;

const STRANGER: i64 = 666;

pub fn paired() -> (Home, Telegram) {
    let (home, telegram) = (Home::new(), Telegram::start());
    pair(&home, &telegram, || {});
    (home, telegram)
}

/// `meanwhile` runs before the link is opened.
fn pair(home: &Home, telegram: &Telegram, meanwhile: impl FnOnce()) {
    let mut pair = feed(
        &mut home.program(&["pair", "telegram", "--server", &telegram.web.url]),
        format!("{TOKEN}\n").as_bytes(),
    );
    let mut lines = BufReader::new(pair.stdout.take().unwrap()).lines().map(Result::unwrap);
    let code = lines
        .find_map(|line| line.strip_prefix("https://t.me/my_bot?start=").map(String::from))
        .unwrap();
    meanwhile();
    telegram.write(STRANGER, "/start guess", None, 0);
    telegram.write(USER, &format!("/start {code}"), None, 0);
    assert!(lines.last().unwrap().starts_with("Paired") && pair.wait().unwrap().success());
}

pub fn away() -> (Home, Telegram) {
    let (home, telegram) = paired();
    assert!(home.run(&["away", "start"]).contains("Sending to: telegram."));
    (home, telegram)
}

pub fn hold(claude: &Claude, payload: Value) -> Child {
    feed(&mut claude.hook_command(), &claude.payload(payload))
}

/// The `Stop` hook of a session with no pane.
pub fn editor_stops(home: &Home, project: &str, reply: &str) -> Child {
    let payload = event(
        "Stop",
        json!({"session_id": project, "cwd": format!("/{project}"), "last_assistant_message": reply}),
    );
    feed(&mut home.program(&["hook"]), payload.to_string().as_bytes())
}

pub fn printed(hook: Child) -> Value {
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success());
    if output.stdout.is_empty() {
        Value::Null
    } else {
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

pub fn decision(hook: Child) -> Value {
    printed(hook)["hookSpecificOutput"]["decision"].take()
}

#[test]
fn pairing_binds_one_chat_and_keeps_the_token_private() {
    let (home, telegram) = paired();
    let file = home.path.join(".local/share/claude-state/pairings.toml");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(telegram.receives("Paired").1["chat_id"], USER);
    let wrong =
        feed(&mut home.program(&["pair", "telegram", "--server", &telegram.web.url]), b"1:WRONG\n");
    let said = text(&wrong.wait_with_output().unwrap());
    assert!(said.contains("401") && !said.contains("WRONG"), "{said}");
}

#[test]
fn while_it_is_off_no_hook_waits_and_nothing_is_accepted() {
    let (home, telegram) = paired();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    claude.hook(asks("npm install"));
    claude.status("waiting");
    assert!(home.fail(&["answer", "token:allow"]).contains("away mode is off"));
    telegram.write(USER, "yes", None, 60);
    home.run(&["away", "start"]);
    assert_eq!(
        buttons(&telegram.receives("approve npm install").1),
        [],
        "no hook waits for that dialog"
    );
    telegram.receives("Away mode was off");
    until_has("away", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    assert!(home.fail(&["reply", "api", "1"]).contains("a dialog is open"));
}

#[test]
fn a_configuration_that_cannot_be_read_lets_no_detail_out() {
    let (home, telegram) = paired();
    home.configure("[pings.telegram]\ndetail = fals");
    home.run(&["away", "start"]);
    let waiting = editor_stops(&home, "api", "Private.");
    assert_eq!(telegram.receives("Done").1["text"], "api\nDone");
    home.run(&["away", "stop"]);
    assert_eq!(printed(waiting), Value::Null);
}

#[test]
fn a_button_answers_its_own_hook_once() {
    let (home, telegram) = away();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    let first = hold(&claude, asks("npm install"));
    let [(_, allow), _] = &buttons(&telegram.receives("command: npm install").1)[..] else {
        panic!("two buttons")
    };
    claude.becomes("needs-you");
    telegram.tap(USER, allow);
    assert_eq!(decision(first), json!({"behavior": "allow"}));
    claude.becomes("working");

    let second = hold(&claude, asks("rm -r build"));
    let fresh = buttons(&telegram.receives("rm -r build").1);
    let taps = || {
        let answers = telegram.web.requests("answerCallbackQuery").into_iter();
        answers.map(|tap| tap.body["text"].clone()).collect::<Vec<_>>()
    };
    let stale = "That is no longer open. Nothing was done.";
    telegram.tap(USER, allow);
    // It is answered on a thread of its own, which a later tap can overtake.
    until(["Allowed.", stale], taps);
    telegram.tap(STRANGER, &fresh[0].1);
    telegram.tap(USER, &fresh[1].1);
    assert_eq!(decision(second)["behavior"], "deny");
    until(["Allowed.", stale, "Denied."], taps);
    until(2, || telegram.web.requests("deleteMessage").len());

    let questions =
        json!([{"question": "Which one?", "options": [{"label": "Red"}, {"label": "Blue"}]}]);
    let third = hold(
        &claude,
        event(
            "PermissionRequest",
            json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": questions}}),
        ),
    );
    telegram.tap(USER, &buttons(&telegram.receives("Which one?").1)[1].1);
    assert_eq!(
        decision(third)["updatedInput"],
        json!({"questions": questions, "answers": {"Which one?": "Blue"}})
    );
}

#[test]
fn allow_needs_the_whole_request_and_the_desk_or_stop_lets_go() {
    let (home, telegram) = away();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    let labels = |part| {
        buttons(&telegram.receives(part).1).into_iter().map(|(label, _)| label).collect::<Vec<_>>()
    };
    let long = hold(&claude, asks(&"echo long; ".repeat(500)));
    assert_eq!(labels("echo long"), ["Deny"]);
    claude.status("waiting");
    claude.status("busy");
    assert_eq!(printed(long), Value::Null);
    let masked = hold(&claude, asks("TOKEN=abc deploy"));
    assert_eq!(labels("TOKEN=*** deploy"), ["Deny"]);
    home.run(&["away", "stop"]);
    assert_eq!(printed(masked), Value::Null);
}

#[test]
fn a_reply_reaches_only_its_session_through_faults_and_restarts() {
    let (home, telegram) = away();
    let (api, mut web) = (
        editor_stops(&home, "api", "Fixed.\n\nThe whole story."),
        editor_stops(&home, "web", &"🎉".repeat(5000)),
    );
    let (message, _) = telegram.receives("The whole story.");
    telegram.receives("🎉");
    telegram.write(STRANGER, "api: from a stranger", None, 0);
    telegram.write(USER, "go on", None, 0);
    telegram.receives("Which session?");
    telegram.write(USER, "/status", None, 0);
    telegram.receives("✓ api: done\n    Fixed.");

    home.kill_watcher();
    telegram.write(USER, "!push it", Some(message), 0);
    telegram.bot().failures = vec![429, 409];
    home.run(&["list"]);
    assert_eq!(printed(api), json!({"decision": "block", "reason": "!push it"}));
    telegram.receives("Delivered to api.");
    assert_eq!(web.try_wait().unwrap(), None);
    assert_eq!(home.run(&["reply", "web", "-1"]), "Delivered to web.");
    assert_eq!(printed(web)["reason"], "-1");
    assert!(
        !(home.fail(&["doctor"]) + &home.read(home.state_folder().join("log"))).contains("SECRET")
    );
}

#[test]
fn a_reply_waits_for_the_turn_and_is_never_typed_into_anything_else() {
    let (home, telegram) = away();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    claude.finish("Fixed.");
    let (message, _) = telegram.receives("Fixed.");
    claude.work();
    telegram.write(USER, "touch typed", Some(message), 0);
    telegram.receives("waits for the end of its turn");
    claude.finish("Again.");
    telegram.receives("Not delivered to api: its ordinary prompt is not on screen");
    signal(claude.pid, Signal::KILL);
    claude.becomes("");
    telegram.write(USER, "touch typed", Some(message), 0);
    telegram.receives("the agent has exited");
    assert!(!tmux.run(&["capture-pane", "-p", "-t", &claude.pane]).contains("typed"));
}

#[test]
fn cursor_gets_a_reply_as_a_follow_up_and_a_bridge_gets_the_whole_message() {
    let home = Home::new();
    home.collect_pings("");
    home.run(&["away", "start"]);
    let hook = |name, more: Value| {
        let payload = json!({"hook_event_name": name, "conversation_id": "c-1", "cursor_version": "1", "text": more});
        feed(&mut home.program(&["hook", "--agent", "cursor"]), payload.to_string().as_bytes())
    };
    printed(hook("beforeSubmitPrompt", Value::Null));
    printed(hook("afterAgentResponse", json!("One. Two.")));
    let waiting = hook("stop", Value::Null);
    until(["One. Two."], || {
        home.pings().into_iter().map(|ping| ping["message"].clone()).collect::<Vec<_>>()
    });
    home.run(&["reply", "c-1", "three"]);
    assert_eq!(printed(waiting), json!({"followup_message": "three"}));
}

#[test]
fn a_public_ntfy_topic_only_sends() {
    let home = Home::new();
    let mut ntfy = ntfy::Ntfy::public(&home);
    let said = ntfy.pair(&home);
    assert!(said.contains("to send only") && said.contains('█'), "{said}");
    assert!(said.contains("upstream-base-url"), "{said}");
    assert!(home.run(&["away", "start"]).contains("only sends"));
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    let waiting = hold(&claude, asks("ls"));
    let history = || ntfy.history();
    until_has("! api (work:1.0): needs-you", history);
    assert!(!until_has("approve ls", history).contains("actions"));
    home.run(&["away", "stop"]);
    assert_eq!(printed(waiting), Value::Null);
}

#[test]
fn mcp_has_three_tools_and_no_more() {
    let home = Home::new();
    let call = |name| json!({"method": "tools/call", "id": name, "params": {"name": name}});
    let requests = [
        json!({"method": "initialize", "id": 1}),
        json!({"method": "notifications/initialized"}),
        json!({"method": "tools/list", "id": 2}),
        call("start_away"),
        call("status"),
        call("stop_away"),
        call("reply"),
    ];
    let output = feed(
        &mut home.program(&["mcp"]),
        requests.map(|request| format!("{request}\n")).concat().as_bytes(),
    )
    .wait_with_output()
    .unwrap();
    let answers: Vec<Value> =
        text(&output).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let names: Vec<_> = answers[1]["result"]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].clone())
        .collect();
    assert_eq!(names, ["status", "start_away", "stop_away"]);
    assert!(
        answers[3].to_string().contains("Away mode is on")
            && answers[4].to_string().contains("Away mode is off")
    );
    assert_eq!((answers.len(), &answers[5]["error"]["code"]), (6, &json!(-32602)));
}

#[test]
fn mcp_answers_a_batch() {
    let batch = json!([{"method": "ping", "id": 1}, {"method": "notifications/initialized"}, 7]);
    let input = format!("{batch}\n[{}]\n", batch[1]);
    let answers = printed(feed(&mut Home::new().program(&["mcp"]), input.as_bytes()));
    assert_eq!(answers[0], json!({"jsonrpc": "2.0", "id": 1, "result": {}}));
    assert_eq!((&answers[1]["error"]["code"], &answers[2]), (&json!(-32600), &Value::Null));
}

#[test]
fn pairing_outlasts_another_reader_of_the_bot() {
    let (home, telegram) = (Home::new(), Telegram::start());
    pair(&home, &telegram, || {
        let polls = || telegram.web.requests("getUpdates").len();
        until(1, polls);
        let url = format!("{}/bot{TOKEN}/getUpdates", telegram.web.url);
        // Whichever of the two polls came first is ended with 409.
        until(true, || {
            let _ = ureq::post(&url).send(json!({"offset": 0, "timeout": 0}).to_string());
            telegram
                .web
                .requests("getUpdates")
                .iter()
                .filter(|poll| poll.body["timeout"] != 0)
                .count()
                > 1
        });
    });
}

/// `send` writes from the phone, and `sent` is all that has reached it.
pub fn only_the_later_of_two_machines_acts(
    first: &Home,
    send: impl Fn(&str),
    sent: &dyn Fn() -> String,
) {
    // As from shared dotfiles.
    let (second, file) = (Home::new(), ".local/share/claude-state/pairings.toml");
    second.write(file, first.read(file));
    first.run(&["away", "start"]);
    let there = editor_stops(first, "api", "First.");
    until_has("First.", sent);
    second.run(&["away", "start"]);
    let here = editor_stops(&second, "api", "Second.");
    until_has("Second.", sent);
    // Telegram gives no order within the second of the takeover.
    std::thread::sleep(std::time::Duration::from_secs(1));
    send("api: go on");
    assert_eq!((printed(there), printed(here)["reason"].take()), (Value::Null, "go on".into()));
    until_has("Another machine or program has begun to read", sent);
    assert!(first.fail(&["doctor"]).contains("claude-state host add"));
    assert!(first.run(&["away", "status"]).contains("is off"));
    assert!(second.run(&["away", "status"]).contains("is on"));
}

#[test]
fn two_machines_never_share_a_bot() {
    let (home, telegram) = paired();
    let send = |words: &str| telegram.write(USER, words, None, 0);
    only_the_later_of_two_machines_acts(&home, send, &|| telegram.texts("").concat());
}

#[test]
fn two_machines_never_share_a_topic() {
    let home = Home::new();
    let mut ntfy = ntfy::Ntfy::private(&home, "");
    ntfy.pair(&home);
    only_the_later_of_two_machines_acts(&home, |words| ntfy.send(words), &|| ntfy.history());
}

#[test]
fn a_program_that_keeps_reading_the_bot_ends_away_mode_with_the_cause() {
    let (home, telegram) = away();
    // What the message says has to be true by the time that it arrives.
    telegram.bot().lag = std::time::Duration::from_secs(3);
    let url = format!("{}/bot{TOKEN}/getUpdates", telegram.web.url);
    until_has("Another machine or program", || {
        let _ = ureq::post(&url).send(json!({"offset": 0, "timeout": 0}).to_string());
        telegram.texts("").concat()
    });
    assert!(home.run(&["away", "status"]).contains("is off"));
}
