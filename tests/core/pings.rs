//! The ping schedule.

use std::time::Duration;

use claude_state::core::Status;
use serde_json::{Value, json};

use crate::Player;

const MINUTE: u64 = 60_000;

fn player() -> Player {
    let mut player = Player::default();
    player.context.remind_after = Duration::from_millis(5 * MINUTE);
    player.context.remind_job_after = Duration::from_millis(30 * MINUTE);
    player.wait(1000).hear(prompt("go")).witness(Status::Busy).wait(1000);
    player
}

fn prompt(text: &str) -> Value {
    json!({"hook_event_name": "UserPromptSubmit", "prompt": text})
}

fn asks(command: &str) -> Value {
    json!({"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": command}})
}

fn stop(reply: &str, tasks: Value) -> Value {
    json!({"hook_event_name": "Stop", "last_assistant_message": reply, "background_tasks": tasks})
}

#[test]
fn a_dialog_pings_once_reminds_once_and_is_withdrawn() {
    let mut player = player();
    player.hear(asks("npm install")).witness(Status::Waiting).wait(6000);
    player
        .hear(json!({"hook_event_name": "Notification", "notification_type": "permission_prompt"}));
    player.wait(60 * MINUTE).witness(Status::Busy);
    assert_eq!(
        player.pings(),
        ["Needs input: approve npm install", "Still needs input: approve npm install", "withdrawn"]
    );
}

#[test]
fn a_permission_that_another_hook_grants_is_silent() {
    let mut player = player();
    player
        .hear(asks("ls"))
        .witness(Status::Waiting)
        .wait(500)
        .witness(Status::Busy)
        .wait(10 * MINUTE);
    assert_eq!(player.pings(), [""; 0]);
}

#[test]
fn a_dialog_that_is_looked_at_only_reminds() {
    let mut player = player();
    player.context.looking = true;
    player.hear(asks("ls")).witness(Status::Waiting).wait(10 * MINUTE);
    assert_eq!(player.pings(), ["Still needs input: approve ls"]);
}

#[test]
fn a_closing_question_needs_input_until_it_is_seen() {
    let mut player = player();
    player.hear(stop("Fixed. Shall I push?", json!([]))).witness(Status::Idle).wait(MINUTE);
    assert_eq!(player.story.shown, "done Shall I push?");
    player.look();
    player.settle().wait(10 * MINUTE);
    assert_eq!(player.pings(), ["Needs input: Shall I push?", "withdrawn"]);
}

#[test]
fn a_long_job_reminds_once() {
    let job =
        json!([{"id": "1", "type": "shell", "status": "running", "command": "terraform apply"}]);
    let mut player = player();
    player.hear(stop("Started.", job)).witness(Status::Shell).wait(29 * MINUTE);
    assert_eq!(player.pings(), [""; 0]);
    player.wait(120 * MINUTE).witness(Status::Idle).wait(1000);
    assert_eq!(player.pings(), ["Still waiting on: terraform apply", "withdrawn"]);
}

#[test]
fn a_monitors_rounds_are_silent_but_its_failure_is_not() {
    let monitor =
        json!([{"id": "m", "type": "monitor", "status": "running", "command": "tail -f log"}]);
    let event = prompt("<task-notification>\n<task-id>m</task-id>");
    let mut player = player();
    player.hear(stop("Watching.", monitor.clone())).witness(Status::Shell).wait(2000);
    player
        .hear(event.clone())
        .witness(Status::Busy)
        .wait(2000)
        .hear(stop("Saw one.", monitor))
        .witness(Status::Shell)
        .wait(2000);
    player
        .hear(event)
        .witness(Status::Busy)
        .hear(json!({"hook_event_name": "StopFailure", "error": "rate_limit"}));
    player.witness(Status::Shell).wait(2000);
    assert_eq!(player.pings(), ["Replied: Watching.", "withdrawn", "Stopped: rate limited"]);
}

#[test]
fn a_flip_of_the_registry_changes_neither_age_nor_seen_nor_pings() {
    let mut player = player();
    player.hear(stop("Done.", json!([]))).witness(Status::Idle).wait(MINUTE);
    player.look();
    let since = player.settle().session.since();
    for lasts in [16, 5000] {
        player.witness(Status::Busy).wait(lasts).witness(Status::Idle).wait(MINUTE);
    }
    assert_eq!((player.session.since(), player.session.seen()), (since, true));
    assert_eq!(player.pings(), ["Replied: Done.", "withdrawn"]);
}

#[test]
fn away_mode_sends_what_already_waits() {
    let mut player = player();
    player.hear(stop("Done.", json!([]))).witness(Status::Idle).wait(MINUTE);
    player.context.away_since = Some(player.now);
    player.settle().wait(MINUTE).settle();
    assert_eq!(player.pings(), ["Replied: Done.", "Replied: Done."]);
}
