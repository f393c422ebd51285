//! Our block in the tmux configuration.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::edit::{self, Edit};
use crate::sys::{dirs, files, launcher};
use crate::tmux::{self, dress};

const BEGIN: &str = "# >>> claude-state >>>";
const END: &str = "# <<< claude-state <<<";

/// The files that tmux reads. It reads all that exist.
pub fn existing() -> Vec<PathBuf> {
    let mut paths = vec![
        dirs::home().join(".tmux.conf"),
        dirs::xdg_config().join("tmux/tmux.conf"),
        dirs::home().join(".config/tmux/tmux.conf"),
    ];
    paths.dedup();
    paths.retain(|path| path.symlink_metadata().is_ok());
    // oh-my-tmux runs its main file through `sh`, and is changed only through `.local`.
    let is_oh_my_tmux = |path: &PathBuf| {
        files::read_text(path)
            .ok()
            .flatten()
            .is_some_and(|text| text.contains("_apply_configuration"))
    };
    paths
        .into_iter()
        .map(|path| if is_oh_my_tmux(&path) { path.with_added_extension("local") } else { path })
        .collect()
}

/// The file that has our block, else the last that tmux reads.
pub fn path() -> PathBuf {
    let mut paths = existing();
    let has_block = |path: &PathBuf| {
        files::read_text(path).ok().flatten().is_some_and(|text| text.contains(BEGIN))
    };
    paths
        .iter()
        .find(|path| has_block(path))
        .cloned()
        .or(paths.pop())
        .unwrap_or_else(|| dirs::home().join(".tmux.conf"))
}

pub fn edit() -> Edit {
    Edit {
        path: path(),
        what: "one line that sets up the bar and the keys",
        add: Box::new(|text| with_block(text, Some(&line()))),
        remove: Box::new(|text| with_block(text, None)),
        is_in: Box::new(|text| {
            let mut active = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            active.any(|line| {
                line.contains("claude-state init")
                    || (line.contains("@plugin") && line.contains("claude-state"))
                    || dress::shows_summary(line)
            })
        }),
    }
}

/// Any output or failure of `run-shell` would cover the user's pane.
pub fn line() -> String {
    let shell = launcher::line("init >/dev/null 2>&1 || true").replace("exec ", "");
    format!("run-shell {}", tmux::quote(&tmux::literal(&shell)))
}

fn with_block(text: &str, line: Option<&str>) -> Result<String> {
    let newline = edit::newline(text);
    let block = line.map(|line| [BEGIN, line, END, ""].join(newline)).unwrap_or_default();
    let Some((before, rest)) = text.split_once(BEGIN) else {
        // In oh-my-tmux's `.local`, everything after this line is a shell script.
        let end = text
            .find("\n# # /!\\ do not remove the following line")
            .or(text.find("\n# EOF"))
            .map_or(text.len(), |at| at + 1);
        let gap =
            if line.is_none() || end == 0 || text[..end].ends_with('\n') { "" } else { newline };
        return Ok(format!("{}{gap}{block}{}", &text[..end], &text[end..]));
    };
    let Some((_, after)) = rest.split_once(END) else {
        bail!("line {}: \"{BEGIN}\" has no \"{END}\" after it", before.lines().count() + 1);
    };
    Ok(format!(
        "{before}{block}{}",
        with_block(after.strip_prefix(newline).unwrap_or(after), None)?
    ))
}
