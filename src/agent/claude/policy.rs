//! The settings with which an administrator, a project or the user turns Claude Code's hooks off.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::registry::home;
use crate::setup::hooks::Finding;
use crate::setup::json_hooks::{self, read};
use crate::sys::{dirs, files};

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// `projects` are the folders in which Claude Code runs, or is about to.
pub fn check(projects: &BTreeSet<PathBuf>, has_plugin: bool) -> Vec<Finding> {
    let user = home().join("settings.json");
    // The first file that says anything decides.
    let switch = |project: &Path| {
        let own =
            ["settings.local.json", "settings.json"].map(|it| project.join(".claude").join(it));
        let mut files = own.into_iter().chain([user.clone()]);
        files.find_map(|file| Some((read(&file)["disableAllHooks"].as_bool()?, file)))
    };
    let folders = projects.iter().flat_map(|project| [project.as_path(), repository(project)]);
    let mut switches: BTreeSet<_> = folders.filter_map(switch).collect();
    switches.insert((read(&user)["disableAllHooks"] == true, user));
    let turned_off = switches.into_iter().filter(|(off, _)| *off).map(|(_, file)| {
        let file = dirs::short(&file);
        let fix = format!("remove \"disableAllHooks\" from {file}");
        Finding::bad(format!("{file} turns Claude Code's hooks off"), fix)
    });
    managed(has_plugin).into_iter().chain(turned_off).collect()
}

fn repository(folder: &Path) -> &Path {
    folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder)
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
    let has_hooks =
        all.iter().any(|(it, _)| json_hooks::command_for(&it.to_string(), "Stop").is_some());
    let rules = [
        ("disableAllHooks", true, ""),
        ("allowManagedHooksOnly", !has_hooks, ", or to add the hooks there"),
        (
            "strictPluginOnlyCustomization",
            !has_hooks && !has_plugin,
            ", or install the tmux-state plugin",
        ),
    ];
    rules.into_iter().filter(|(_, applies, _)| *applies).find_map(|(key, _, or)| {
        let (settings, file) = all.iter().rfind(|(settings, _)| !settings[key].is_null())?;
        let names_hooks =
            settings[key].as_array().is_some_and(|list| list.contains(&"hooks".into()));
        let what = format!("\"{key}\" in {} turns your Claude Code hooks off", dirs::short(file));
        let fix = format!("ask your administrator to remove it{or}");
        (settings[key] == true || names_hooks).then(|| Finding::bad(what, fix))
    })
}
