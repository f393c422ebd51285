//! Setting up Codex.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item};

use crate::setup::edit::{self, Edit};
use crate::setup::hooks::{Finding, hooks, through_sh};
use crate::setup::json_hooks::{self, Shape};
use crate::sys::{child, dirs, launcher};

/// Codex asks for trust again when an entry changes, so these must stay as they are.
const EVENTS: &str = "SessionStart SessionEnd UserPromptSubmit PermissionRequest+ \
    PreToolUse:request_user_input Stop Interrupt PreCompact PostCompact";
const TITLE: &str = "terminal_title";
/// The spinner says whether it works, and the id says which pane a session is in.
const TITLE_NEEDS: [&str; 2] = ["activity", "session-id"];
const TITLE_DEFAULT: [&str; 3] = ["activity", "session-id", "project"];
const TRUST: &str = "start codex, and at \"Hooks need review\" trust the claude-state hooks";

pub fn home() -> PathBuf {
    dirs::from_var("CODEX_HOME", ".codex")
}

fn config() -> PathBuf {
    home().join("config.toml")
}

pub fn edits() -> Vec<Edit> {
    let has_needs =
        |items: Vec<String>| TITLE_NEEDS.iter().all(|need| items.iter().any(|item| item == need));
    let title = Edit {
        path: config(),
        what: "the session id in the terminal title, which tells Codex's panes apart",
        add: edit::text(|text| edit::toml(text, add_to_title)),
        remove: edit::text(|text| edit::toml(text, take_from_title)),
        is_in: Box::new(move |text| title_items(text).is_some_and(has_needs)),
        command: Box::new(|_| None),
    };
    let all = hooks(EVENTS, &through_sh("codex"));
    vec![json_hooks::edit(home().join("hooks.json"), Shape::Grouped, all, EVENTS), title]
}

pub fn check_trust() -> Finding {
    let is_ours = |hook: &Value| launcher::runs_hook(hook["command"].as_str().unwrap_or_default());
    match listed_hooks().map(|hooks| hooks.into_iter().filter(is_ours).collect::<Vec<_>>()) {
        Ok(ours) if ours.is_empty() => Finding::bad(
            "Codex does not load the hooks",
            "remove any top-level key but \"hooks\" and \"description\" from its hooks.json",
        ),
        Ok(ours) if ours.iter().all(|hook| hook["trustStatus"] == "trusted") => {
            Finding::Good("Codex trusts the hooks".into())
        }
        Ok(_) => Finding::bad("Codex does not trust the hooks yet", TRUST),
        Err(why) => {
            Finding::Note(format!("could not ask Codex whether it trusts the hooks: {why:#}"))
        }
    }
}

fn title_items(text: &str) -> Option<Vec<String>> {
    let document: DocumentMut = text.parse().ok()?;
    let items = document.get("tui")?.get(TITLE)?.as_array()?;
    Some(items.iter().filter_map(|item| item.as_str().map(String::from)).collect())
}

fn add_to_title(document: &mut DocumentMut) -> Result<()> {
    let title = edit::toml_table(document, "tui")?
        .entry(TITLE)
        .or_insert(toml_edit::value(Array::from_iter(TITLE_DEFAULT)));
    let items = title.as_array_mut().with_context(|| format!("`tui.{TITLE}` is not a list"))?;
    for needed in TITLE_NEEDS {
        if !items.iter().any(|item| item.as_str() == Some(needed)) {
            items.push(needed);
        }
    }
    Ok(())
}

/// Codex itself writes this file, so it has usually changed since `install`.
fn take_from_title(document: &mut DocumentMut) -> Result<()> {
    let Some(original) = edit::original(&config()) else { return Ok(()) };
    let theirs = title_items(&original);
    let tui = document.get_mut("tui").and_then(Item::as_table_like_mut);
    let Some(tui) = tui else { return Ok(()) };
    let Some(items) = tui.get_mut(TITLE).and_then(Item::as_array_mut) else { return Ok(()) };
    if theirs.is_none() && items.iter().map(|item| item.as_str()).eq(TITLE_DEFAULT.map(Some)) {
        tui.remove(TITLE);
        if tui.is_empty() {
            document.remove("tui");
        }
    } else if let Some(theirs) = theirs {
        let is_ours = |item: &str| TITLE_NEEDS.contains(&item) && !theirs.contains(&item.into());
        items.retain(|item| !item.as_str().is_some_and(is_ours));
    }
    Ok(())
}

/// Asks Codex itself: trust is stored as a hash that only it can check.
fn listed_hooks() -> Result<Vec<Value>> {
    let mut codex = Command::new("codex");
    codex.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = codex.spawn().context("cannot run codex")?;
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "claude-state", "version": "0"}}});
    let ask = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [dirs::home()]}});
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("no pipes")?;
    let _ = writeln!(input, "{hello}\n{ask}");
    let (mut printed, mut answer, deadline) =
        (Vec::new(), None, child::within(Duration::from_secs(15)));
    while answer.is_none() {
        let known = printed.len();
        if !child::read_until(&output, &mut printed, known, deadline) || printed.len() == known {
            break;
        }
        let lines = serde_json::Deserializer::from_slice(&printed).into_iter::<Value>();
        answer = lines.map_while(Result::ok).find(|line| line["id"] == 2);
    }
    drop(input);
    let _ = (server.kill(), server.wait());
    serde_json::from_value(answer.context("no answer")?["result"]["data"][0]["hooks"].take())
        .context("an unexpected answer")
}
