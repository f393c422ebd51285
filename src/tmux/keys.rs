//! The keys for `jump`, `jump --back` and `pick`, and clicks on the bar.

use std::collections::BTreeMap;

use anyhow::Result;
use tmux_interface::{BindKey, ListKeys, UnbindKey};

use super::options::{Options, PREFIX};
use super::{Command, Server, Version, literal, quote};
use crate::sys::launcher;

const CLICK: &str = "MouseDown1Status";
const IS_OUR_RANGE: &str = "#{m:cs%*,#{mouse_status_range}}";
const IS_FAR_RANGE: &str = "#{m:cs%h*,#{mouse_status_range}}";
const GO_TO_RANGE: &str = "run-shell -C \"switch-client -t '#{s/^cs//:mouse_status_range}'\"";

pub struct Action {
    /// Its key is in the option `NAME-key`.
    name: &'static str,
    pub arguments: &'static str,
    /// Tried in turn where the default key is taken. tmux binds none of them.
    spare_keys: &'static [&'static str],
}

const ACTIONS: [Action; 3] = [
    Action { name: "jump", arguments: "jump", spare_keys: &["g", "u", "e", "y", "M-a"] },
    Action { name: "pick", arguments: "pick", spare_keys: &["G", "U", "Y", "M-A"] },
    Action { name: "back", arguments: "jump --back", spare_keys: &[] },
];

impl Action {
    pub fn option(&self) -> String {
        format!("{PREFIX}{}-key", self.name)
    }

    fn is_run_by(&self, commands: &str) -> bool {
        commands.contains(&format!(" {} --client ", self.arguments))
    }

    /// The one that is asked for comes first. A key that the user chose has no stand-in.
    fn keys<'a>(&self, options: &'a Options) -> Vec<&'a str> {
        let option = format!("{}-key", self.name);
        let spare = self.spare_keys.iter().copied().filter(|_| !options.is_set(&option));
        [options.get(&option)].into_iter().chain(spare).take_while(|key| *key != "off").collect()
    }
}

/// Each action that is meant to have a key, with the key that it has.
pub fn bound(server: &Server, options: &Options) -> Result<Vec<(&'static Action, Option<String>)>> {
    let listed = server.run([ListKeys::new().key_table("prefix").build()])?;
    let key = |action: &Action| {
        let line = listed.lines().find(|line| action.is_run_by(line))?;
        Some(
            line.split_once("prefix")?.1.split_whitespace().next()?.trim_start_matches('\\').into(),
        )
    };
    Ok(ACTIONS
        .iter()
        .filter(|action| !action.keys(options).is_empty())
        .map(|action| (action, key(action)))
        .collect())
}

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
    for action in &ACTIONS {
        let (option, name) = (format!("{}-key", action.name), action.arguments);
        let is_ours = |bound: &Binding| action.is_run_by(&bound.commands);
        let keys = options.map_or_default(|options| action.keys(options));
        let is_free = |key: &&str| {
            binding(server, version, "prefix", key).map(|it| it.as_ref().is_none_or(is_ours))
        };
        let free =
            keys.iter().find_map(|key| is_free(key).map(|free| free.then_some(*key)).transpose());
        let key = free.as_ref().and_then(|free| free.as_ref().ok().copied());
        if let Some(old) = restore.remove(&option).filter(|old| Some(old.as_str()) != key)
            && binding(server, version, "prefix", &old)?.is_some_and(|bound| is_ours(&bound))
        {
            commands.push(UnbindKey::new().key_table("prefix").key(old).build());
        }
        if let Some(key) = key {
            let bind = BindKey::new().key_table("prefix").key(key.to_owned());
            commands.push(bind.command(run_shell(name, "")).build());
            restore.insert(option, key.into());
        }
        notes.extend(match (keys.first(), free) {
            (_, Some(Err(error))) => Some(format!("{}: {error}", action.option())),
            (Some(first), Some(Ok(key))) if key != *first => {
                Some(format!("prefix {first} is taken, so {name} is on prefix {key}"))
            }
            (Some(first), None) => Some(format!(
                "prefix {first} is taken, so {name} has no key; choose one with {}",
                action.option()
            )),
            _ => None,
        });
    }
    if version >= Version(3, 4) {
        let bound = binding(server, version, "root", CLICK)?.unwrap_or_default();
        let (ours, is_current) =
            (bound.commands.contains("m:cs%*"), bound.commands.contains("m:cs%h*"));
        let wanted = options.is_some_and(|options| options.is_on("click"));
        // The user's `-r` flag is kept on our binding, so that it is known when theirs is put back.
        let bind = || BindKey { repeat: bound.repeats, ..BindKey::new() }.root().key(CLICK);
        if wanted && !is_current {
            let kept = ours.then(|| restore.get(CLICK).cloned().unwrap_or_default());
            let before = kept.unwrap_or_else(|| bound.commands.replace(" \\; ", " ; "));
            let jump = run_shell("jump", "'#{s/^cs%h//:mouse_status_range}' ");
            let go =
                format!("if-shell -F {}", [IS_FAR_RANGE, &jump, GO_TO_RANGE].map(quote).join(" "));
            let [condition, ours, theirs] = [IS_OUR_RANGE, &go, &before].map(quote);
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

/// Runs this program for the client that is at work. tmux expands `formats`.
fn run_shell(arguments: &str, formats: &str) -> String {
    let program = literal(&launcher::on_this_machine(arguments));
    format!(
        "run-shell -b {}",
        quote(&format!("{program} {formats}--client '#{{client_name}}' || true"))
    )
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
