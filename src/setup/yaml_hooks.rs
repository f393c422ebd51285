//! Our entries in a YAML file of hooks.
//!
//! The editor keeps comments and layout, but accepts what is not YAML. So a strict parser has to
//! agree that nothing but our entries differs, or the change is refused.

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use yaml_edit::{Document, Mapping, YamlFile};

use super::edit;
use super::hooks::Hook;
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
    let changed = change(text, wanted).filter(|changed| {
        split(changed).is_ok_and(|(rest, ours)| rest == theirs && is_wanted(&ours))
    });
    changed.context("`hooks` is written in a way that cannot be changed safely")
}

fn change(text: &str, wanted: &[Hook]) -> Option<String> {
    let file: YamlFile = text.parse().ok()?;
    let Some(settings) = file.document().and_then(|document| document.as_mapping()) else {
        // A file with no settings yet has nothing to add to.
        let (newline, first) = (edit::newline(text), wanted.first()?.event);
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
        return change(&format!("{text}{gap}hooks:{newline}  {first}:{newline}"), wanted);
    };
    if let Some(events) = settings.get_mapping("hooks") {
        remove_ours(&events);
        if events.is_empty() {
            settings.remove("hooks");
        }
    }
    let yaml = |text: String| text.parse::<Document>().ok();
    for hook in wanted {
        // A JSON string is a YAML string.
        let matcher = hook.matcher.map_or_default(|matcher| format!("  matcher: {matcher}\n"));
        let list = format!("- command: {}\n{matcher}", json!(hook.command));
        match settings.get_mapping("hooks").map(|events| (events.get_sequence(hook.event), events))
        {
            Some((Some(known), _)) => known.push(yaml(list)?.as_sequence()?.first()?),
            Some((None, events)) => events.set(hook.event, yaml(list)?.as_sequence()?),
            None => settings.set("hooks", yaml(format!("{}:\n{list}", hook.event))?.as_mapping()?),
        }
    }
    Some(file.to_string())
}

fn remove_ours(events: &Mapping) {
    let is_ours = |entry: yaml_edit::YamlNode| {
        Some(is_only_hook(&entry.as_mapping()?.get("command")?.as_scalar()?.as_string()))
    };
    for event in events.keys().collect::<Vec<_>>() {
        let Some(list) = events.get_sequence(&event) else { continue };
        while let Some(index) = list.values().position(|entry| is_ours(entry) == Some(true)) {
            if list.len() == 1 {
                events.remove(&event);
                break;
            }
            list.remove(index);
        }
    }
}
