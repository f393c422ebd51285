//! What a script relies on: `wait`, `reply` and `answer`.

use serde_json::json;

use crate::away::{hold, printed};
use crate::support::agent::Claude;
use crate::support::*;

fn code(home: &Home, arguments: &[&str]) -> Option<i32> {
    home.program(&["wait", "--timeout", "300ms"]).args(arguments).output().unwrap().status.code()
}

#[test]
fn after_enter_wait_is_for_the_coming_turn() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    claude.finish("The last turn.");
    until_has("claude_entered", || tmux.run(&["show-hooks", "-g"]));
    for enter in [&["push it", "Enter"][..], &["C-m"], &["-l", "go\r"], &["-l", "go\n"]] {
        claude.becomes("done");
        tmux.keys(&claude.pane, &["a draft", "Up"]);
        assert_eq!(code(&home, &["api", "--until", "done"]), Some(0));
        tmux.keys(&claude.pane, enter);
        assert_eq!(
            [&["api"][..], &["api", "--now"]].map(|it| code(&home, it)),
            [Some(124), Some(0)],
            "{enter:?}"
        );
        let wait = feed(&mut home.program(&["wait", &claude.pane, "--until", "done"]), b"");
        claude.work();
        claude.finish("The next turn.");
        assert_eq!(text(&wait.wait_with_output().unwrap()), "done");
    }
}

#[test]
fn after_a_launch_wait_is_for_the_first_turn() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::unheard(&tmux, "api", "exec sleep 3600");
    assert_eq!(code(&home, &[&claude.pane]), Some(124));
    let wait = feed(&mut home.program(&["wait", &claude.pane]), b"");
    claude.hook(event("SessionStart", json!({})));
    claude.status("idle");
    assert_eq!(
        [&["api"][..], &["api", "--until", "idle"]].map(|it| code(&home, it)),
        [Some(124), Some(0)]
    );
    claude.work();
    claude.finish("Done.");
    assert_eq!(text(&wait.wait_with_output().unwrap()), "done");
}

#[test]
fn reply_needs_no_away_mode_and_keeps_its_guards() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let claude = Claude::with_prompt(&tmux, "api");
    assert_eq!(home.run(&["reply", "API", "!ls"]), "Delivered to api.");
    claude.hook(asks("ls"));
    assert!(home.fail(&["reply", "api", "1"]).contains("a dialog is open"));
    assert_eq!(claude.typed(), ["Reply: !ls"]);
}

#[test]
fn a_choice_answers_its_own_dialog_once() {
    let home = Home::new();
    home.collect_pings("");
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    home.run(&["away", "start"]);
    let mut used: Vec<String> = Vec::new();
    for (round, behavior) in ["allow", "deny"].into_iter().enumerate() {
        let hook = hold(&claude, asks(behavior));
        until(round + 1, || home.pings().len());
        let choices = &home.pings()[round]["choices"];
        assert_eq!([&choices[0]["label"], &choices[1]["label"]], ["Allow", "Deny"]);
        used.iter()
            .for_each(|old| assert!(home.fail(&["answer", old]).contains("nothing was done")));
        used.push(choices[round]["choice"].as_str().unwrap().into());
        home.run(&["answer", &used[round]]);
        assert_eq!(printed(hook)["hookSpecificOutput"]["decision"]["behavior"], behavior);
    }
}

#[test]
fn a_reader_that_has_left_is_no_failure() {
    let (_, writer) = std::io::pipe().unwrap();
    let output = Home::new().program(&["completions", "bash"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &*text(&output)), (Some(0), ""));
}

#[test]
fn a_closed_input_is_an_empty_one() {
    let home = Home::new();
    let line = "claude-state run --job -- cat <&-";
    let output = home.command("sh").args(["-c", line]).output().unwrap();
    assert_eq!((output.status.code(), &*text(&output)), (Some(0), ""));
}
