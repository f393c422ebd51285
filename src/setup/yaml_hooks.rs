//! Our entries in a YAML file of hooks.
//!
//! The change is made on lines, so that comments and layout stay. A parser then has to agree that
//! nothing but our entries differs, or the change is refused.

use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};

use super::{Hook, edit};
use crate::sys::launcher::is_only_hook;

fn is_ours(entry: &Value) -> bool {
    is_only_hook(entry["command"].as_str().unwrap_or_default())
}

/// The file without our entries, and our entries as event and entry.
pub fn split(text: &str) -> Result<(Value, Vec<(String, Value)>)> {
    let mut file: Value =
        serde_saphyr::from_str(text).map_err(|error| anyhow!("{}", error.without_snippet()))?;
    if file.is_null() {
        file = json!({});
    }
    let settings = file.as_object_mut().ok_or_else(|| anyhow!("line 1: it is not a mapping"))?;
    let mut ours = Vec::new();
    if let Some(mut hooks) = settings.remove("hooks").filter(|hooks| !hooks.is_null()) {
        let events = hooks.as_object_mut().ok_or_else(|| anyhow!("`hooks` is not a mapping"))?;
        for (event, list) in
            events.iter_mut().filter_map(|(event, list)| Some((event, list.as_array_mut()?)))
        {
            let own = list.extract_if(.., |entry| is_ours(entry));
            ours.extend(own.map(|entry| (event.clone(), entry)));
        }
        events.retain(|_, list| !list.is_null() && *list != json!([]));
        settings.extend((!events.is_empty()).then(|| ("hooks".into(), hooks)));
    }
    Ok((file, ours))
}

/// Leaves `wanted` as the only entries of ours.
pub fn rewrite(text: &str, wanted: &[Hook]) -> Result<String> {
    let entry = |hook: &Hook| match hook.matcher {
        Some(matcher) => json!({"command": hook.command, "matcher": matcher}),
        None => json!({"command": hook.command}),
    };
    let is_wanted = |ours: &[(String, Value)]| {
        ours.len() == wanted.len()
            && wanted.iter().all(|hook| ours.contains(&(hook.event.into(), entry(hook))))
    };
    let (theirs, ours) = split(text)?;
    if is_wanted(&ours) {
        return Ok(text.into());
    }
    let mut lines = Lines {
        lines: text.split_inclusive('\n').map(String::from).collect(),
        newline: edit::newline(text),
    };
    ours.iter().for_each(|(event, _)| lines.remove(event));
    wanted.iter().rev().for_each(|hook| lines.add(hook));
    let changed = lines.lines.concat();
    let agrees = split(&changed).is_ok_and(|(rest, ours)| rest == theirs && is_wanted(&ours));
    ensure!(
        agrees,
        "`hooks` is not written as indented blocks of lists, so it cannot be changed safely"
    );
    Ok(changed)
}

struct Lines {
    lines: Vec<String>,
    newline: &'static str,
}

impl Lines {
    /// `None` for a blank line or a comment.
    fn indent(&self, line: usize) -> Option<usize> {
        let content = self.lines[line].trim_start();
        (!content.is_empty() && !content.starts_with('#'))
            .then(|| self.lines[line].len() - content.len())
    }

    fn is_item(&self, line: usize) -> bool {
        self.lines[line].split_whitespace().next() == Some("-")
    }

    /// The lines that belong to the key or the item on this line. A list may be level with its key.
    fn body(&self, line: usize) -> Range<usize> {
        let own = self.indent(line);
        let inside = |next: &usize| {
            self.indent(*next) > own
                || (self.indent(*next) == own && self.is_item(*next) && !self.is_item(line))
        };
        let content = (line + 1..self.lines.len()).filter(|next| self.indent(*next).is_some());
        line + 1..content.take_while(inside).last().unwrap_or(line) + 1
    }

    fn inner_indent(&self, range: Range<usize>) -> Option<usize> {
        range.into_iter().find_map(|line| self.indent(line))
    }

    fn find(&self, mut range: Range<usize>, key: &str) -> Option<usize> {
        let level = self.inner_indent(range.clone());
        let name = |line: usize| {
            self.lines[line].split_once(':').map(|(name, _)| name.trim().trim_matches(['"', '\'']))
        };
        range.find(|line| self.indent(*line) == level && name(*line) == Some(key))
    }

    fn insert(&mut self, at: usize, indent: usize, content: &str) -> usize {
        if let Some(last) = self.lines[..at].last_mut().filter(|last| !last.ends_with('\n')) {
            *last += self.newline;
        }
        self.lines.insert(at, format!("{}{content}{}", " ".repeat(indent), self.newline));
        at
    }

    /// Turns `key: {}` and the like into the start of a block.
    fn open(&mut self, line: usize) -> usize {
        for empty in [": {}", ": []", ": null", ": ~"] {
            self.lines[line] = self.lines[line].replacen(empty, ":", 1);
        }
        line
    }

    fn add(&mut self, hook: &Hook) {
        let end = self.lines.len();
        let hooks = self
            .find(0..end, "hooks")
            .map(|line| self.open(line))
            .unwrap_or_else(|| self.insert(end, 0, "hooks:"));
        let level = self.inner_indent(self.body(hooks)).unwrap_or(2);
        let event = self.find(self.body(hooks), hook.event).map(|line| self.open(line));
        let event =
            event.unwrap_or_else(|| self.insert(hooks + 1, level, &format!("{}:", hook.event)));
        let (level, end) =
            (self.inner_indent(self.body(event)).unwrap_or(level + 2), self.body(event).end);
        // A JSON string is a YAML string.
        self.insert(end, level, &format!("- command: {}", json!(hook.command)));
        if let Some(matcher) = hook.matcher {
            self.insert(end + 1, level + 2, &format!("matcher: {matcher}"));
        }
    }

    fn remove(&mut self, event: &str) {
        let Some(hooks) = self.find(0..self.lines.len(), "hooks") else { return };
        let Some(event) = self.find(self.body(hooks), event) else { return };
        let holds_ours = |item: usize| {
            let list =
                serde_saphyr::from_str::<Value>(&self.lines[item..self.body(item).end].concat());
            list.is_ok_and(|list| is_ours(&list[0]))
        };
        let Some(item) = self.body(event).find(|line| self.is_item(*line) && holds_ours(*line))
        else {
            return;
        };
        self.lines.drain(item..self.body(item).end);
        for key in [event, hooks] {
            if self.body(key).is_empty() {
                self.lines.remove(key);
            }
        }
    }
}
