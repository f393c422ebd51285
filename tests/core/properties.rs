//! What holds for every order of events.

use claude_state::core::{Life, State, Status, secrets, text};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::Player;

#[derive(Clone, Debug)]
enum Move {
    Hook(Value),
    Registry(Status),
    Wait(u64),
}

fn event(name: &str, mut fields: Value) -> Value {
    fields["hook_event_name"] = name.into();
    fields
}

fn task(command: &str) -> Value {
    json!({"background_tasks": [{"id": command, "type": "shell", "status": "running", "command": command}]})
}

fn hook() -> impl Strategy<Value = Value> {
    let bare = "SessionStart UserPromptSubmit PreToolUse PostToolUse PermissionRequest Elicitation \
        ElicitationResult Stop StopFailure Interrupt PreCompact PostCompact SubagentStop";
    let mut all: Vec<_> = bare.split(' ').map(|name| event(name, json!({}))).collect();
    all.extend([
        event("SessionStart", json!({"source": "compact"})),
        event("PermissionRequest", json!({"agent_id": "a", "tool_name": "Read"})),
        event("PostToolUse", json!({"agent_id": "b"})),
        event("Notification", json!({"notification_type": "idle_prompt"})),
        event("Notification", json!({"notification_type": "permission_prompt"})),
        event("Stop", task("make test")),
        event("Stop", task("npm run dev")),
    ]);
    prop::sample::select(all)
}

fn history(with_registry: bool) -> impl Strategy<Value = Vec<Move>> {
    let statuses = [Status::Busy, Status::Waiting, Status::Menu, Status::Shell, Status::Idle];
    let registry = prop::sample::select(statuses.to_vec())
        .prop_map(move |status| if with_registry { Move::Registry(status) } else { Move::Wait(1) });
    prop::collection::vec(
        prop_oneof![3 => hook().prop_map(Move::Hook), 1 => registry, 1 => (1..1500u64).prop_map(Move::Wait)],
        0..30,
    )
}

fn played(moves: &[Move]) -> Player {
    let mut player = Player::default();
    player.wait(1).hear(event("SessionStart", json!({})));
    for step in moves.iter().cloned() {
        match step {
            Move::Hook(payload) => player.wait(1).hear(payload),
            Move::Registry(status) => player.wait(1).witness(status),
            Move::Wait(time) => player.wait(time),
        };
    }
    player.wait(1);
    player
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn the_registry_says_whether(moves in history(true)) {
        let mut player = played(&moves);
        prop_assert_eq!(player.clone().witness(Status::Waiting).session.state(), Some(State::NeedsYou));
        prop_assert_eq!(player.clone().witness(Status::Busy).wait(500).session.state(), Some(State::Working));
        prop_assert_ne!(player.witness(Status::Idle).wait(500).session.state(), Some(State::Working));
    }

    #[test]
    fn the_process_outranks_everything(moves in history(true)) {
        let mut player = played(&moves);
        player.life = Life::Suspended;
        prop_assert_eq!(player.settle().session.state(), Some(State::Idle));
        player.life = Life::Gone;
        prop_assert_eq!(player.settle().session.state(), None);
    }

    #[test]
    fn with_hooks_alone_the_table_holds_after_any_history(moves in history(false)) {
        for (payload, state) in [
            (event("SessionStart", json!({})), Some(State::Idle)),
            (event("UserPromptSubmit", json!({})), Some(State::Working)),
            (event("PermissionRequest", json!({})), Some(State::NeedsYou)),
            (event("Stop", json!({})), Some(State::Done)),
            (event("Stop", task("npm run dev")), Some(State::Done)),
            (event("Stop", task("make test")), Some(State::Working)),
            (event("StopFailure", json!({})), Some(State::NeedsYou)),
            (event("Interrupt", json!({})), Some(State::Idle)),
            (event("SessionEnd", json!({})), None),
        ] {
            prop_assert_eq!(played(&moves).hear(payload.clone()).session.state(), state, "{}", payload);
        }
    }

    #[test]
    fn a_compact_restart_changes_nothing_and_idle_prompt_never_asks(moves in history(false)) {
        let mut player = played(&moves);
        let before = player.session.state();
        prop_assert_eq!(player.hear(event("SessionStart", json!({"source": "compact"}))).session.state(), before);
        let after = player.hear(event("Notification", json!({"notification_type": "idle_prompt"}))).session.state();
        prop_assert!(after == before || after == Some(State::Done));
    }

    #[test]
    fn every_event_twice_is_as_once(moves in history(true)) {
        let is_repeatable = |step: &Move| matches!(step, Move::Hook(payload) if payload["hook_event_name"] != "ElicitationResult");
        let echoed = |filler: fn(&Move) -> Move| -> Vec<Move> {
            moves.iter().flat_map(|step| [Some(step.clone()), is_repeatable(step).then(|| filler(step))]).flatten().collect()
        };
        let (mut once, mut twice) = (played(&echoed(|_| Move::Wait(1))), played(&echoed(Move::clone)));
        prop_assert_eq!(&once.wait(3000).story.shown, &twice.wait(3000).story.shown);
        prop_assert_eq!(once.pings(), twice.pings());
    }

    #[test]
    fn a_restart_from_the_record_repeats_nothing(moves in history(true)) {
        let mut player = played(&moves);
        let told = player.wait(3000).story.lines.len();
        player.session = serde_json::from_str(&serde_json::to_string(&player.session).unwrap()).unwrap();
        prop_assert_eq!(player.settle().wait(3000).story.lines.len(), told);
    }

    #[test]
    fn no_cut_leaves_part_of_a_credential(before in "[a-z é]{0,40}", secret in "(password: |postgres://a:|--token |ghp_)", bytes in 0..90usize) {
        let text = format!("{before} {secret}Zq0123456789abcdefgh@db and more");
        prop_assert!(!secrets::mask(&text::shorten(&text, bytes)).contains('Z'));
    }

    #[test]
    fn any_text_becomes_one_harmless_line_of_the_width_asked(words in "(\\PC|[\\x00-\\x1f#*`?. ]){0,60}", columns in 0..30usize) {
        for line in [text::line(&words), text::first_sentence(&words), text::closing_question(&words).unwrap_or_default()] {
            prop_assert!(!line.contains(char::is_control));
            prop_assert!(text::clip(&line, columns).width() <= columns);
        }
    }
}
