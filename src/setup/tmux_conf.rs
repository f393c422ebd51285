//! Our block in the tmux configuration.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::edit::{self, Edit};
use crate::sys::{dirs, files, launcher};
use crate::tmux;

const BEGIN: &str = "# >>> claude-state >>>";
const END: &str = "# <<< claude-state <<<";
const INIT: &str = "init >/dev/null 2>&1 || true";

/// tmux takes any bytes, so these files are never read as UTF-8.
fn has(path: &Path, words: &str) -> bool {
    let bytes = files::read(path).ok().flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).contains(words)
}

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
    for path in paths.iter_mut().filter(|path| has(path, "_apply_configuration")) {
        path.add_extension("local");
    }
    paths
}

/// The file that has our block, else the last that tmux reads.
pub fn path() -> PathBuf {
    let mut paths = existing();
    let with_block = paths.iter().find(|path| has(path, BEGIN)).cloned();
    with_block.or(paths.pop()).unwrap_or_else(|| dirs::home().join(".tmux.conf"))
}

pub fn edit() -> Edit {
    Edit {
        path: path(),
        what: "a line that sets up the bar",
        add: Box::new(|text| with_block(text, Some(&line()))),
        remove: Box::new(|text| with_block(text, None)),
        command: Box::new(|text| text.lines().find_map(own_command)),
        is_in: Box::new(|text| {
            let mut active = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            active.any(|line| {
                line.contains("claude-state init")
                    || (line.contains("@plugin") && line.contains("claude-state"))
                    || tmux::has_summary(line)
            })
        }),
    }
}

/// Any output or failure of `run-shell` would cover the user's pane.
pub fn line() -> String {
    let shell = launcher::line(INIT).replace("; exec ", "; ");
    format!("run-shell {}", tmux::quote(&tmux::literal(&shell)))
}

/// The shell command in a line that [`line`] made.
fn own_command(line: &str) -> Option<String> {
    let [run_shell, command] = &shlex::split(line.trim())?[..] else { return None };
    let command = command.replace("##", "#");
    (run_shell == "run-shell" && launcher::arguments_in(&command)? == INIT).then_some(command)
}

/// Leaves one block with `line` in it, or none. What the user has put inside a block stays.
fn with_block(bytes: &[u8], line: Option<&str>) -> Result<Vec<u8>> {
    let lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
    let newline = edit::newline(&String::from_utf8_lossy(bytes));
    let mut missing = line.map(|line| format!("{line}{newline}"));
    let (mut out, mut begun, mut keeps_marks) = (Vec::new(), None, line.is_some());
    for (index, &bytes) in lines.iter().enumerate() {
        let text = String::from_utf8_lossy(bytes);
        let kept = match (text.trim(), begun) {
            (BEGIN, None) => {
                begun = Some(index);
                keeps_marks
            }
            (END, Some(_)) => {
                out.extend(missing.take().unwrap_or_default().bytes());
                begun = None;
                std::mem::take(&mut keeps_marks)
            }
            (text, Some(_)) if own_command(text).is_some() => {
                out.extend(missing.take().unwrap_or_default().bytes());
                false
            }
            _ => true,
        };
        out.extend(bytes.iter().filter(|_| kept));
    }
    if let Some(index) = begun {
        bail!("line {}: \"{BEGIN}\" has no \"{END}\" after it", index + 1);
    }
    let Some(line) = missing else { return Ok(out) };
    // In oh-my-tmux's `.local`, everything from one of these lines on is a shell script.
    let first = |start: &str| lines.iter().position(|line| line.starts_with(start.as_bytes()));
    let script = first("# # /!\\ do not remove the following line").or_else(|| first("# EOF"));
    let (before, after) = lines.split_at(script.unwrap_or(lines.len()));
    let gap = if before.last().is_none_or(|last| last.ends_with(b"\n")) { "" } else { newline };
    let block = format!("{gap}{BEGIN}{newline}{line}{END}{newline}");
    Ok([before.concat(), block.into(), after.concat()].concat())
}
