//! A reply reaches only the session that it was meant for, at most once, and its receipt is true.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::away::{away, editor_stops, printed};
use crate::support::agent::Claude;
use crate::support::ntfy::Ntfy;
use crate::support::telegram::{Telegram, USER};
use crate::support::*;

/// Sends a message that has to be met with a question.
#[track_caller]
fn is_asked_about(telegram: &Telegram, words: &str) {
    let before = telegram.texts("Which session?").len();
    telegram.write(USER, words, None, 0);
    until(before + 1, || telegram.texts("Which session?").len());
}

#[test]
fn a_name_is_taken_as_phones_write_it_and_never_for_bare_text() {
    let (home, telegram) = away();
    let tmux = home.tmux("default");
    let [api, web] = ["api", "web"].map(|name| Claude::with_prompt(&tmux, name));
    web.hook(stop("Shall I deploy?"));
    telegram.receives("Shall I deploy?");
    for (number, words) in ["Api: yes", "api:yes", "API : yes", "Work:1.0: yes"].iter().enumerate()
    {
        telegram.write(USER, words, None, 0);
        until(number + 1, || telegram.texts("Delivered to api.").len());
        api.hook(event("Interrupt", json!({})));
    }
    assert_eq!(api.typed(), ["yes"; 4]);
    ["apj: yes", "Api yes", "work:7: yes"]
        .iter()
        .for_each(|words| is_asked_about(&telegram, words));
    signal(api.pid, Signal::KILL);
    api.becomes("");
    is_asked_about(&telegram, "api: yes");
    telegram.write(USER, "Yes, at 10:30", None, 0);
    telegram.receives("Delivered to web.");
    assert_eq!(web.typed(), ["Yes, at 10:30"]);
}

#[test]
fn bare_text_answers_only_what_was_shown_before_it() {
    let (home, telegram) = away();
    let tmux = home.tmux("default");
    let web = Claude::with_prompt(&tmux, "web");
    web.hook(stop("Shall I test?"));
    telegram.receives("Shall I test?");
    telegram.bot().down = vec!["getUpdates"];
    telegram.write(USER, "yes", None, 0);
    web.hook(prompt());
    web.hook(stop("Shall I drop the database?"));
    telegram.receives("drop the database");
    telegram.bot().down.clear();
    telegram.receives("Which session?");

    web.hook(event("Interrupt", json!({})));
    is_asked_about(&telegram, "nobody waits for this");
    home.run(&["away", "stop"]);
    home.run(&["away", "start"]);
    is_asked_about(&telegram, "nor for this");
    assert_eq!(web.typed(), [""; 0]);
}

#[test]
fn a_reply_command_that_is_ended_takes_its_reply_with_it() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let api = Claude::with_prompt(&tmux, "api");
    home.run(&["away", "start"]);
    api.hook(prompt());
    for how in [Signal::TERM, Signal::KILL] {
        let mut reply = feed(&mut home.program(&["reply", "api", "withdrawn"]), b"");
        let said = BufReader::new(reply.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(said.contains("waits for the end of its turn"), "{said}");
        signal(reply.id(), how);
        reply.wait().unwrap();
    }
    api.hook(stop("Done."));
    home.run(&["reply", "api", "wanted"]);
    assert_eq!(api.typed(), ["wanted"]);
}

#[test]
fn ntfys_old_messages_are_not_typed_again_when_the_notes_are_lost() {
    let home = Home::new();
    let mut phone = Ntfy::private(&home, "");
    assert!(phone.pair(&home).contains("you can answer"));
    let tmux = home.tmux("default");
    let api = Claude::with_prompt(&tmux, "api");
    home.run(&["away", "start"]);
    let mut expected = Vec::new();
    for (round, damage) in
        ["true", "rm replies.json", "echo '{\"repl' >replies.json", "rm -r *"].iter().enumerate()
    {
        let lost = || phone.history().matches("were lost").count();
        let (before, folder) = (lost(), home.state_folder());
        home.kill_watcher();
        let mut shell = home.command("sh");
        assert!(shell.args(["-c", damage]).current_dir(folder).status().unwrap().success());
        home.run(&["away", "start"]);
        until(before + usize::from(damage.contains("replies")), lost);
        api.hook(stop(&format!("Question {round}?")));
        until_has(&format!("Question {round}?"), || phone.history());
        expected.push(format!("answer {round}"));
        phone.send(&format!("api: answer {round}"));
        until(round + 1, || phone.history().matches("Delivered to api.").count());
        assert_eq!(api.typed(), expected);
    }
}

#[test]
fn a_ninth_reply_in_a_row_through_a_stop_hook_is_refused() {
    let home = Home::new();
    home.run(&["away", "start"]);
    let stops = |number: usize| {
        let hook = editor_stops(&home, "ide", &format!("Reply {number}."));
        until(format!("Reply {number}."), || {
            home.list().first().map_or_default(|row| row["detail"].clone())
        });
        hook
    };
    for number in 1..=8 {
        let hook = stops(number);
        assert_eq!(home.run(&["reply", "ide", "more"]), "Delivered to ide.");
        assert_eq!(printed(hook)["reason"], "more");
    }
    assert_eq!(printed(stops(9)), Value::Null);
    assert!(home.fail(&["reply", "ide", "more"]).contains("takes only 8 replies in a row"));
}
