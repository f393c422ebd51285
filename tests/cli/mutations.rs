//! Recorded payloads and registry entries, damaged at random, under a cap on memory and time.

use serde_json::{Value, json};

use crate::support::agent::Claude;
use crate::support::*;

/// Of address space, in KiB, and of processor time, in seconds. The watcher inherits neither.
const CAPS: &str =
    if cfg!(target_os = "linux") { "ulimit -v 400000; ulimit -t 5" } else { "ulimit -t 5" };

fn recorded(folder: &str, key: &str) -> Vec<Value> {
    let mut files: Vec<_> =
        std::fs::read_dir(format!("{}/fixtures/{folder}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
            .map(|file| file.unwrap().path())
            .collect();
    files.sort();
    let text: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    text.lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()[key].take())
        .filter(Value::is_object)
        .collect()
}

fn mutate(mut value: Value, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut field = &mut value;
    while field.as_object().is_some_and(|fields| !fields.is_empty())
        || field.as_array().is_some_and(|items| !items.is_empty())
    {
        field = match field {
            Value::Object(fields) => random.choice(fields.values_mut()).unwrap(),
            list => &mut list[0],
        };
        if random.bool() {
            break;
        }
    }
    *field = json!("HERE");
    let replacement: Vec<u8> = match random.u8(..8) {
        0 => format!("\"{}\"", "é ".repeat(300_000)).into(),
        1 => ("[".repeat(50_000) + &"]".repeat(50_000)).into(),
        2 => format!("[{}{{}}]", "{},".repeat(50_000)).into(),
        3 => b"\"\xff\xc3 \\ud800\\u0000\"".into(),
        _ => random
            .choice([
                "null",
                "-1",
                "1e999",
                "true",
                "{}",
                "[7]",
                "\"\"",
                "\"/dev/zero\"",
                "18446744073709551615",
            ])
            .unwrap()
            .into(),
    };
    let text = value.to_string();
    let (before, after) = text.split_once("\"HERE\"").unwrap();
    let mut bytes = [before.as_bytes(), &replacement, after.as_bytes()].concat();
    if random.u8(..6) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
    bytes
}

#[test]
fn no_damaged_input_makes_a_noise_or_a_lasting_state() {
    let home = Home::new();
    home.collect_pings("");
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    let watcher = home.watcher();
    let mut random = fastrand::Rng::with_seed(7);
    let entries = recorded("claude-2.1.358", "registry");
    let agents = [
        ("claude", recorded("claude-2.1.358", "hook")),
        ("codex", recorded("codex", "hook")),
        ("hermes", recorded("hermes", "hook")),
        ("cursor", recorded("cursor", "hook")),
    ];
    for round in 0..400 {
        let (agent, payloads) = &agents[(round % 6usize).saturating_sub(2)];
        let mut hook = home.command("sh");
        hook.args(["-c", &format!("{CAPS}; exec claude-state hook --agent {agent}")]).envs(
            claude.hook_command().get_envs().filter_map(|(name, value)| Some((name, value?))),
        );
        let (mut payload, mut entry) =
            (random.choice(payloads).unwrap().clone(), random.choice(&entries).unwrap().clone());
        (payload["session_id"], entry["sessionId"], entry["procStart"]) =
            (json!(claude.id), json!(claude.id), Value::Null);
        home.write(&format!(".claude/sessions/{}.json", claude.pid), mutate(entry, &mut random));
        let output = feed(&mut hook, &mutate(payload, &mut random)).wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), text(&output).as_str()),
            (Some(0), if *agent == "cursor" { "{}" } else { "" }),
            "round {round}"
        );
        assert!(!home.read(home.state_folder().join("log")).contains("panicked"), "round {round}");
    }
    claude.work();
    claude.finish("Still right.");
    claude.becomes("done");
    until("Still right.", || {
        home.list().iter().find(|row| row["agent"] == "claude").unwrap()["detail"].clone()
    });
    assert_eq!(home.watcher(), watcher);
}
