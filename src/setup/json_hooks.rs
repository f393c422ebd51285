//! Our entries in a JSON file of hooks. Every other byte stays as it is.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::edit::{self, Edit};
use super::hooks::Hook;
use super::json_text::{Document, Node};
use crate::core::text::line_number;
use crate::sys::files;
use crate::sys::launcher::{is_only_hook, runs_hook};

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Each event has groups, and each group has hooks.
    Grouped,
    /// As `Grouped`, in a file that may have comments. A hook has a name, and its timeout is in milliseconds.
    Named,
    /// Each event has hooks, and the file has a version.
    Flat,
}

pub fn parse(text: &str) -> Result<Value> {
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}

/// For looking at settings. A file that is missing or wrong has none.
pub fn read(file: &Path) -> Value {
    Document::new(&files::read_text(file).ok().flatten().unwrap_or_default())
        .parse()
        .unwrap_or_default()
}

/// `needed` are the events without which a state would be wrong.
pub fn edit(path: PathBuf, shape: Shape, hooks: Vec<Hook>, needed: &'static str) -> Edit {
    let needed: Vec<_> = super::hooks::hooks(needed, "").iter().map(|hook| hook.event).collect();
    let first = needed[0];
    Edit {
        path,
        what: "the hooks",
        add: edit::text(move |text| rewrite(text, shape, &hooks)),
        remove: edit::text(move |text| rewrite(text, shape, &[])),
        command: Box::new(move |text| command_for(text, first).filter(|line| is_only_hook(line))),
        is_in: Box::new(move |text| needed.iter().all(|event| command_for(text, event).is_some())),
    }
}

/// The first command that runs our hook for an event, even if it is the user's own.
pub fn command_for(text: &str, event: &str) -> Option<String> {
    let file = Document::new(text).parse().ok()?;
    let entries = file["hooks"][event].as_array()?.iter();
    let mut hooks = entries.flat_map(|entry| {
        entry["hooks"].as_array().map_or(std::slice::from_ref(entry), Vec::as_slice)
    });
    hooks.find_map(|hook| Some(shell_line(hook)).filter(|line| runs_hook(line)))
}

/// A hook with `args` runs with no shell. This is the line that does the same.
fn shell_line(hook: &Value) -> String {
    let command = hook["command"].as_str().unwrap_or_default();
    let Some(arguments) = hook["args"].as_array() else { return command.into() };
    let words = std::iter::once(command).chain(arguments.iter().filter_map(Value::as_str));
    shlex::try_join(words).unwrap_or_default()
}

fn is_ours(hook: &Value) -> bool {
    is_only_hook(&shell_line(hook))
}

/// Leaves `wanted` as the only entries of ours.
pub fn rewrite(text: &str, shape: Shape, wanted: &[Hook]) -> Result<String> {
    if text.trim().is_empty() {
        return if wanted.is_empty() { Ok(text.into()) } else { rewrite("{}\n", shape, wanted) };
    }
    let file = if shape == Shape::Named { Document::new(text).parse()? } else { parse(text)? };
    ensure!(file.is_object(), "line 1: it is not a JSON object");
    let mut text = text.to_owned();
    while let Some(changed) = remove_one(&text, shape, wanted) {
        text = changed;
    }
    if shape == Shape::Flat
        && !wanted.is_empty()
        && Document::new(&text).root().member("version").is_none()
    {
        text = Document::new(&text).root().append(Some("version"), &1);
    }
    wanted.iter().try_fold(text, |text, hook| put(&text, shape, hook))
}

fn value(node: Node) -> Value {
    serde_json::from_str(node.raw).unwrap_or_default()
}

/// The hooks in one of an event's entries.
fn hooks_in(entry: Node) -> Vec<Node> {
    entry.member("hooks").and_then(Node::items).unwrap_or(vec![entry])
}

fn is_all_ours(entry: &Node) -> bool {
    matches!(hooks_in(*entry)[..], [only] if is_ours(&value(only)))
}

/// Takes out one hook of ours that has to go, with whatever holds nothing but it.
fn remove_one(text: &str, shape: Shape, wanted: &[Hook]) -> Option<String> {
    let document = Document::new(text);
    let events = document.root().member("hooks")?;
    let lists = events.members()?;
    lists.iter().find_map(|(event, list)| {
        let mut entries = list.items()?;
        let count = entries.len();
        // One entry stays to be renewed in place, because an agent may trust each hook by its position.
        let is_wanted = wanted.iter().any(|hook| hook.event == event);
        if let Some(kept) = entries.iter().position(is_all_ours).filter(|_| is_wanted) {
            entries.remove(kept);
        }
        let (entry, hook) = entries.into_iter().find_map(|entry| {
            Some((entry, hooks_in(entry).into_iter().find(|hook| is_ours(&value(*hook)))?))
        })?;
        let outermost = match (is_all_ours(&entry), count, lists.len()) {
            (false, ..) => hook,
            (true, 1, 1) if shape != Shape::Flat => events,
            (true, 1, _) => *list,
            (true, ..) => entry,
        };
        Some(outermost.remove())
    })
}

fn put(text: &str, shape: Shape, hook: &Hook) -> Result<String> {
    let wrong = |node: Node, name: &str, kind: &str| {
        let line = line_number(text.as_bytes(), node.span().start);
        anyhow!("line {line}: \"{name}\" is not {kind}")
    };
    let document = Document::new(text);
    let (file, entry) = (document.root(), Entry::new(hook, shape));
    let Some(events) = file.member("hooks") else {
        return Ok(file.append(Some("hooks"), &HashMap::from([(hook.event, [entry])])));
    };
    let mut lists = events.members().ok_or_else(|| wrong(events, "hooks", "an object"))?;
    let Some(list) = lists.remove(hook.event) else {
        return Ok(events.append(Some(hook.event), &[entry]));
    };
    let entries = list.items().ok_or_else(|| wrong(list, hook.event, "a list"))?;
    Ok(match entries.into_iter().find(is_all_ours) {
        Some(old) if value(old) == json!(entry) => text.into(),
        Some(old) => old.replace(&entry),
        None => list.append(None, &entry),
    })
}

/// A group with one hook, or a hook.
#[derive(Default, Serialize)]
struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    matcher: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hooks: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<u32>,
    /// With the flat shape, an agent takes only five replies in a row unless this is null.
    #[serde(skip_serializing_if = "Option::is_none")]
    loop_limit: Option<()>,
}

impl Entry {
    fn new(hook: &Hook, shape: Shape) -> Entry {
        let Hook { matcher, timeout, .. } = *hook;
        let own = Entry { command: Some(hook.command.clone()), timeout, ..Entry::default() };
        if shape == Shape::Flat {
            return Entry { loop_limit: timeout.map(drop), ..own };
        }
        // The agent shows a hook's name while it runs, or else its whole command.
        let own = match shape {
            Shape::Named => Entry {
                name: Some("claude-state"),
                timeout: timeout.map(|seconds| seconds * 1000),
                ..own
            },
            _ => own,
        };
        Entry { matcher, hooks: vec![Entry { r#type: Some("command"), ..own }], ..Entry::default() }
    }
}
