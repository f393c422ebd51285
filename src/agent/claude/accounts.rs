//! The folders of Claude Code's accounts. Each `CLAUDE_CONFIG_DIR` has its own settings and registry.

use std::path::PathBuf;

use super::registry;
use crate::setup::edit;
use crate::sys::{dirs, process};

/// `None` for a process that is no Claude Code, or has another home.
pub fn used_by(pid: u32) -> Option<PathBuf> {
    let is_users = process::runs(pid, "claude")
        && process::variable(pid, "HOME").is_some_and(|own| *own == *dirs::home());
    is_users.then(|| registry::home_of(pid))?
}

/// This shell's comes first. Then come those of running sessions, those in the home that a session
/// has used, and those that `install` has set up.
pub fn in_use() -> Vec<PathBuf> {
    let home = dirs::home();
    let running = process::pids().into_iter().filter_map(used_by);
    let beside = [home.clone(), dirs::xdg_config()]
        .into_iter()
        .flat_map(|folder| folder.read_dir())
        .flatten()
        .flatten();
    let beside = beside.filter(|entry| {
        entry.file_name().to_string_lossy().trim_start_matches('.').starts_with("claude")
    });
    // A copy that was kept as a backup has no state file inside it.
    let is_used =
        |folder: &PathBuf| *folder == home.join(".claude") || folder.join(".claude.json").is_file();
    // Other agents have a file of that name too, and are named in its hooks.
    let is_own = |(file, text): &(PathBuf, String)| {
        file.ends_with("settings.json") && !text.contains("claude-state hook --agent")
    };
    let set_up = edit::installed().into_iter().filter(is_own);
    let others = running
        .chain(beside.map(|entry| entry.path()).filter(is_used))
        .chain(set_up.filter_map(|(file, _)| Some(file.parent()?.into())));
    let mut all = vec![registry::home()];
    for folder in others.filter(|folder| folder.is_dir()) {
        let real = |folder: &PathBuf| folder.canonicalize().ok();
        if all.iter().all(|known| real(known) != real(&folder)) {
            all.push(folder);
        }
    }
    all
}
