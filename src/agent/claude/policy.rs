//! The settings with which an administrator, a project or the user turns Claude Code's hooks off.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::registry::home;
use crate::setup::hooks::Finding;
use crate::setup::json_hooks;
use crate::sys::{dirs, files};

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// `projects` are the folders in which Claude Code runs, or is about to.
pub fn check(projects: &BTreeSet<PathBuf>, has_plugin: bool) -> Vec<Finding> {
    let user = home().join("settings.json");
    let mut switches: BTreeSet<_> = projects
        .iter()
        .flat_map(|project| [project.as_path(), repository(project)])
        .filter_map(|project| {
            // The first that says anything decides.
            let own = ["settings.local.json", "settings.json"]
                .map(|name| project.join(".claude").join(name));
            let mut files = own.into_iter().chain([user.clone()]);
            files.find_map(|file| Some((read(&file)["disableAllHooks"].as_bool()?, file)))
        })
        .collect();
    switches.insert((read(&user)["disableAllHooks"] == true, user));
    let turned_off = switches.into_iter().filter(|(off, _)| *off).map(|(_, file)| {
        let file = dirs::short(&file);
        Finding::bad(
            format!("{file} turns Claude Code's hooks off"),
            format!("remove \"disableAllHooks\" from {file}"),
        )
    });
    managed(has_plugin).into_iter().chain(turned_off).collect()
}

fn repository(folder: &Path) -> &Path {
    folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder)
}

fn read(file: &Path) -> Value {
    json_hooks::parse(&files::read_text(file).ok().flatten().unwrap_or_default())
        .unwrap_or_default()
}

fn managed(has_plugin: bool) -> Option<Finding> {
    let folder = Path::new(MANAGED).join("managed-settings.d");
    let mut parts: Vec<_> = files::names(&folder).iter().map(|name| folder.join(name)).collect();
    parts.retain(|part| part.extension().is_some_and(|extension| extension == "json"));
    parts.sort();
    // From the weakest to the strongest. The last holds what an organisation's server has sent.
    let files = [Path::new(MANAGED).join("managed-settings.json")].into_iter().chain(parts);
    let files = files.chain([home().join("remote-settings.json")]);
    let all: Vec<_> = files.map(|file| (read(&file), file)).collect();
    let has_our_hooks = all
        .iter()
        .any(|(settings, _)| json_hooks::command_for(&settings.to_string(), "Stop").is_some());
    let blocks = |key: &'static str| {
        let (settings, file) = all.iter().rfind(|(settings, _)| !settings[key].is_null())?;
        let names_hooks =
            settings[key].as_array().is_some_and(|list| list.contains(&"hooks".into()));
        (settings[key] == true || names_hooks).then(|| (key, dirs::short(file)))
    };
    let ((key, file), or) = None
        .or(blocks("disableAllHooks").map(|found| (found, "")))
        .or(blocks("allowManagedHooksOnly")
            .filter(|_| !has_our_hooks)
            .map(|found| (found, ", or to add the hooks there")))
        .or(blocks("strictPluginOnlyCustomization")
            .filter(|_| !has_our_hooks && !has_plugin)
            .map(|found| (found, ", or install the tmux-state plugin")))?;
    Some(Finding::bad(
        format!("\"{key}\" in {file} turns your Claude Code hooks off"),
        format!("ask your administrator to remove it{or}"),
    ))
}
