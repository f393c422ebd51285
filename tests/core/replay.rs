//! Recorded timelines.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use claude_state::agent::claude::registry::Entry;
use claude_state::core::{Agent, Event, Life, Process, Witness};
use serde_json::Value;

use crate::{Player, translate};

#[derive(Clone, Copy, PartialEq)]
enum Witnesses {
    /// The registry, and the hooks that a plain `install` adds.
    Both,
    /// Every hook, as after `install --hooks-only`.
    HooksAlone,
}

fn timelines(folder: &str) -> BTreeMap<String, Vec<Value>> {
    let files =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(folder).read_dir().unwrap();
    let read = |path: std::path::PathBuf| {
        let rows = std::fs::read_to_string(&path)
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        (path.file_stem().unwrap().to_string_lossy().into(), rows)
    };
    files.map(|file| read(file.unwrap().path())).collect()
}

fn is_registered_by_default(payload: &Value) -> bool {
    let name = payload["hook_event_name"].as_str().unwrap();
    (name == "PostToolUse" && payload["tool_name"] == "SendMessage")
        || !(name.contains("ToolUse") || name == "Interrupt")
}

/// Plays the session of the first process. Returns it, and each `expect` that it missed.
fn play(agent: Agent, rows: &[Value], witnesses: Witnesses) -> (Player, Vec<String>) {
    let (mut player, mut missed) = (Player::default(), Vec::new());
    player.session.agent = agent;
    let pid = rows.iter().find_map(|row| row["pid"].as_u64());
    let (mut entry, mut worker): (Option<Entry>, Option<Player>) = (None, None);
    for row in rows {
        player.advance_to(row["t"].as_u64().unwrap());
        let payload = if row["hook"].is_null() { &row["event"] } else { &row["hook"] };
        let from = row["env"]["CLAUDE_PID"]
            .as_str()
            .map(|pid| pid.parse().unwrap())
            .or(row["pid"].as_u64())
            .or(pid);
        let job = entry.as_ref().and_then(|entry| entry.parked_job.clone());
        let now = player.now;
        if !payload.is_null()
            && (witnesses == Witnesses::HooksAlone || is_registered_by_default(payload))
        {
            let report = translate(agent, payload);
            if from == pid {
                report.into_iter().for_each(|report| player.session.hear(report, now));
            } else if job
                .as_ref()
                .is_some_and(|job| payload["session_id"].as_str().unwrap().starts_with(job))
            {
                let worker = worker.get_or_insert_default();
                report.into_iter().for_each(|report| worker.session.hear(report, now));
                player.session.follow(worker.session.clone());
            } else if let Some(Event::Teammate { name, resting, .. }) =
                report.map(|report| report.event)
            {
                player.session.apply(
                    Event::Teammate { name, resting, process: Some(Process { pid: 2, start: 0 }) },
                    now,
                );
            }
        } else if row.get("registry").is_some() && witnesses == Witnesses::Both {
            let read = Entry::parse(&row["registry"].to_string(), Default::default);
            if from == pid || (job.is_some() && read.as_ref().is_some_and(|read| read.job == job)) {
                // The recording's own clock is another, so a new status dates from its row.
                let status = read.as_ref().and_then(|read| read.status).map(|(status, _)| status);
                if status != player.facts.witness.map(|witness| witness.status)
                    && (from == pid || status.is_some())
                {
                    player.facts.witness = status.map(|status| Witness { status, since: now });
                }
                entry = if from == pid { read } else { entry };
            }
        } else if row["user"] == "sends signal 9" {
            player.facts.life = Life::Gone;
        }
        if player.session.heard.is_some() {
            player.settle();
        }
        let word = player.session.state().map_or("none", |state| state.word());
        let about_first_pane =
            !row["why"].as_str().is_some_and(|why| why.starts_with("the other pane's"));
        if about_first_pane
            && row["expect"].as_array().is_some_and(|right| !right.contains(&word.into()))
        {
            missed.push(format!("{word} at {}: {}", now.0, row["why"]));
        }
    }
    player.advance_to(player.now.0 + 2000);
    (player, missed)
}

fn stories(agent: Agent, folder: &str, witnesses: Witnesses) -> String {
    let mut text = String::new();
    for (name, rows) in timelines(folder) {
        let (player, missed) = play(agent, &rows, witnesses);
        writeln!(text, "{name}").unwrap();
        player
            .story
            .iter()
            .for_each(|(time, line): &(u64, String)| writeln!(text, "{time:>8} {line}").unwrap());
        missed.iter().for_each(|missed| writeln!(text, "  MISSED {missed}").unwrap());
    }
    text
}

#[test]
fn with_both_witnesses_every_expectation_holds() {
    for folder in ["claude-2.1.358", "claude-2.1.287", "claude-2.1.200"] {
        for (name, rows) in timelines(folder) {
            let (_, missed) = play(Agent::Claude, &rows, Witnesses::Both);
            assert_eq!(missed, [""; 0], "{folder}/{name}");
        }
        insta::assert_snapshot!(folder, stories(Agent::Claude, folder, Witnesses::Both));
    }
}

/// The snapshot names what hooks cannot see, such as an approval.
#[test]
fn with_hooks_alone() {
    insta::assert_snapshot!(stories(Agent::Claude, "claude-2.1.358", Witnesses::HooksAlone));
}

#[test]
fn other_agents_by_their_hooks() {
    for agent in [Agent::Codex, Agent::Hermes, Agent::Cursor] {
        insta::assert_snapshot!(agent.name(), stories(agent, agent.name(), Witnesses::HooksAlone));
    }
}
