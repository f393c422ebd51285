//! The keys for `jump` and `pick`, and clicks on the bar.

use std::collections::BTreeMap;

use anyhow::Result;
use tmux_interface::{BindKey, ListKeys, UnbindKey};

use super::options::{Options, PREFIX};
use super::{Command, Server, Version, literal, quote};
use crate::sys::launcher;

const CLICK: &str = "MouseDown1Status";
const IS_OUR_RANGE: &str = "#{m:cs%*,#{mouse_status_range}}";
const GO_TO_RANGE: &str = "run-shell -C \"switch-client -t '#{s/^cs//:mouse_status_range}'\"";

/// Adds the commands that make the bindings agree with `options`, or that remove them.
/// `restore` has the keys that we bound, and what a click did before.
pub fn bind(
    server: &Server,
    version: Version,
    options: Option<&Options>,
    restore: &mut BTreeMap<String, String>,
    commands: &mut Vec<Command>,
) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for name in ["jump", "pick"] {
        let option = format!("{name}-key");
        let is_ours = |bound: &Binding| bound.commands.contains(&format!(" {name} --client "));
        let wanted = options.map(|options| options.get(&option)).filter(|key| *key != "off");
        if let Some(old) = restore.remove(&option).filter(|old| Some(old.as_str()) != wanted)
            && binding(server, version, "prefix", &old)?.is_some_and(|bound| is_ours(&bound))
        {
            commands.push(UnbindKey::new().key_table("prefix").key(old).build());
        }
        let Some(key) = wanted else { continue };
        match binding(server, version, "prefix", key) {
            Ok(bound) if bound.as_ref().is_none_or(is_ours) => {
                let program = literal(&launcher::on_this_machine(name));
                let line = format!("{program} --client '#{{client_name}}' || true");
                let bind = BindKey::new().key_table("prefix").key(key.to_owned());
                commands.push(bind.command(format!("run-shell -b {}", quote(&line))).build());
                restore.insert(option, key.into());
            }
            Ok(_) => notes.push(format!(
                "prefix {key} is taken, so {name} has no key; choose one with {PREFIX}{option}"
            )),
            Err(error) => notes.push(format!("{PREFIX}{option}: {error}")),
        }
    }
    if version >= Version(3, 4) {
        let bound = binding(server, version, "root", CLICK)?.unwrap_or_default();
        let ours = bound.commands.contains("m:cs%*");
        let wanted = options.is_some_and(|options| options.is_on("click"));
        // The user's `-r` flag is kept on our binding, so that it is known when theirs is put back.
        let bind = || BindKey { repeat: bound.repeats, ..BindKey::new() }.root().key(CLICK);
        if wanted && !ours {
            let before = bound.commands.replace(" \\; ", " ; ");
            let [condition, ours, theirs] = [IS_OUR_RANGE, GO_TO_RANGE, &before].map(quote);
            commands
                .push(bind().command(format!("if-shell -F {condition} {ours} {theirs}")).build());
            restore.insert(CLICK.into(), before);
        } else if !wanted && let Some(before) = restore.remove(CLICK).filter(|_| ours) {
            commands.push(match before.as_str() {
                "" => UnbindKey::new().root().key(CLICK).build(),
                _ => bind().command(before).build(),
            });
        }
    }
    Ok(notes)
}

#[derive(Default)]
struct Binding {
    /// As tmux prints them.
    commands: String,
    repeats: bool,
}

fn binding(server: &Server, version: Version, table: &str, key: &str) -> Result<Option<Binding>> {
    let is_unbound = |why: String| why.starts_with("unknown key") || why.starts_with("table ");
    let line = match server.run([ListKeys::new().key_table(table).key(key).build()]) {
        Err(error) if is_unbound(error.to_string()) => return Ok(None),
        listed => version.unescape(listed?.trim()),
    };
    Ok(line.split_once(table).and_then(|(flags, rest)| {
        let (_key, commands) = rest.trim_start().split_once(' ')?;
        Some(Binding { commands: commands.trim_start().into(), repeats: flags.contains(" -r ") })
    }))
}
