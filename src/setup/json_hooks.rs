//! Our entries in a JSON file of hooks. Every other byte stays as it is.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::edit::Edit;
use super::{Hook, parse_json};
use crate::sys::launcher::runs_hook;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Claude Code and Codex: each event has groups, and each group has hooks.
    Grouped,
    /// Cursor: each event has hooks, and the file has a version.
    Flat,
}

/// `needed` are the events without which a state would be wrong.
pub fn edit(path: PathBuf, shape: Shape, hooks: Vec<Hook>, needed: Vec<&'static str>) -> Edit {
    Edit {
        path,
        what: "the hooks",
        add: Box::new(move |text| rewrite(text, shape, &hooks)),
        remove: Box::new(move |text| rewrite(text, shape, &[])),
        is_in: Box::new(move |text| needed.iter().all(|event| command_for(text, event).is_some())),
    }
}

/// The command of our hook for an event.
pub fn command_for(text: &str, event: &str) -> Option<String> {
    let file = parse_json(text).ok()?;
    let entries = file["hooks"][event].as_array()?.iter();
    let mut hooks = entries.flat_map(|entry| {
        entry["hooks"].as_array().map_or(std::slice::from_ref(entry), Vec::as_slice)
    });
    hooks.find(|hook| is_ours(hook)).and_then(|hook| hook["command"].as_str()).map(String::from)
}

fn is_ours(hook: &Value) -> bool {
    let (command, first_argument) =
        (hook["command"].as_str().unwrap_or_default(), hook["args"][0].as_str());
    runs_hook(&format!("{command} {}", first_argument.unwrap_or_default()))
}

/// Leaves `wanted` as the only entries of ours.
pub fn rewrite(text: &str, shape: Shape, wanted: &[Hook]) -> Result<String> {
    if text.trim().is_empty() {
        return if wanted.is_empty() { Ok(text.into()) } else { rewrite("{\n}\n", shape, wanted) };
    }
    // The agents take strict JSON only, and the editor below would take more.
    parse_json(text)?;
    let root = CstRootNode::parse(text, &Default::default())?;
    let wrong = |name: &str, kind: &str| {
        let line = text.find(&format!("\"{name}\"")).map(|at| at..at);
        anyhow!("line {}: \"{name}\" is not {kind}", crate::config::line_of(text, line))
    };
    let Some(file) = root.object_value() else { bail!("line 1: it is not a JSON object") };
    if file.get("hooks").is_none() && wanted.is_empty() {
        return Ok(text.into());
    }
    if shape == Shape::Flat && file.get("version").is_none() && !wanted.is_empty() {
        file.insert(0, "version", 1.into());
    }
    let events = only(&file, "hooks")?
        .object_value_or_create("hooks")
        .ok_or_else(|| wrong("hooks", "an object"))?;
    let (mut missing, had_events): (Vec<&Hook>, _) =
        (wanted.iter().collect(), !events.properties().is_empty());
    for property in events.properties() {
        let name = property.decoded_name().unwrap_or_default();
        let entries = property.array_value().map(|list| list.elements()).unwrap_or_default();
        for entry in &entries {
            let wanted = missing.iter().position(|hook| hook.event == name);
            if renew(entry, shape, wanted.map(|index| missing[index])) {
                missing.remove(wanted.unwrap_or_default());
            }
        }
        if !entries.is_empty()
            && property.array_value().is_some_and(|list| list.elements().is_empty())
        {
            property.remove();
        }
    }
    for hook in missing {
        let list = only(&events, hook.event)?
            .array_value_or_create(hook.event)
            .ok_or_else(|| wrong(hook.event, "a list"))?;
        // Last, because Codex trusts each hook by its position.
        list.append(entry(hook, shape));
    }
    if let Some(hooks) = file
        .get("hooks")
        .filter(|_| had_events && events.properties().is_empty() && shape == Shape::Grouped)
    {
        hooks.remove();
    }
    Ok(root.to_string())
}

/// With a key twice, the agent would read the last and we would change the first.
fn only<'a>(object: &'a CstObject, key: &str) -> Result<&'a CstObject> {
    let count = object
        .properties()
        .iter()
        .filter(|property| property.decoded_name().as_deref() == Some(key))
        .count();
    anyhow::ensure!(count < 2, "\"{key}\" is there {count} times");
    Ok(object)
}

/// Takes our hooks out of an entry. If it is all ours, `wanted` takes its place, and this returns `true`.
fn renew(entry: &CstNode, shape: Shape, wanted: Option<&Hook>) -> bool {
    let Some(object) = entry.as_object() else { return false };
    let hooks =
        object.array_value("hooks").map_or_else(|| vec![entry.clone()], |list| list.elements());
    let (ours, theirs): (Vec<_>, Vec<_>) = hooks
        .into_iter()
        .partition(|hook| hook.to_serde_value().is_some_and(|hook| is_ours(&hook)));
    match wanted {
        _ if ours.is_empty() => {}
        _ if !theirs.is_empty() => ours.into_iter().for_each(CstNode::remove),
        Some(hook) => {
            let fresh = CstRootNode::parse("", &Default::default())
                .ok()
                .inspect(|root| root.set_value(self::entry(hook, shape)));
            if fresh.and_then(|root| root.to_serde_value()) != entry.to_serde_value() {
                object.replace_with(self::entry(hook, shape));
            }
            return true;
        }
        None => object.remove(),
    }
    false
}

fn entry(hook: &Hook, shape: Shape) -> CstInputValue {
    let object = |fields: Vec<(&str, Option<CstInputValue>)>| {
        CstInputValue::Object(
            fields.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect(),
        )
    };
    let (command, timeout) =
        (("command", Some(hook.command.clone().into())), ("timeout", hook.timeout.map(Into::into)));
    match shape {
        // Cursor stops taking follow-ups after five, unless the limit is null.
        Shape::Flat => object(vec![
            command,
            timeout,
            ("loop_limit", hook.timeout.map(|_| CstInputValue::Null)),
        ]),
        Shape::Grouped => {
            let own = object(vec![("type", Some("command".into())), command, timeout]);
            object(vec![
                ("matcher", hook.matcher.map(Into::into)),
                ("hooks", Some(CstInputValue::Array(vec![own]))),
            ])
        }
    }
}
