//! How other programs find this one.

use std::env;
use std::path::{Path, PathBuf};

use super::dirs;

const NAME: &str = "claude-state";
/// Searched after `PATH`, which is short for an agent that a desktop or an editor started.
const USUAL: [&str; 2] = [".cargo/bin", ".local/bin"];

/// The first program of this name on `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .find(|path| path.is_absolute() && path.is_file())
}

/// This program, by a link that outlives upgrades if it was found through one.
pub fn path() -> PathBuf {
    let real = env::current_exe().and_then(|path| path.canonicalize()).unwrap_or_default();
    let called = env::args_os().next().and_then(|word| std::path::absolute(word).ok());
    let usual = USUAL.map(|folder| dirs::home().join(folder).join(NAME));
    let mut candidates = on_path(NAME).into_iter().chain(usual).chain(called);
    let same = candidates.find(|path| path.canonicalize().is_ok_and(|path| path == real));
    same.or_else(|| on_path(NAME).filter(|_| !real.exists())).unwrap_or(real)
}

/// [`path`] as a shell word.
pub fn quoted() -> String {
    shlex::try_quote(&path().to_string_lossy()).map(String::from).unwrap_or_default()
}

/// A shell line that runs this program, also on another machine, and is silent where it is missing.
pub fn line(arguments: &str) -> String {
    line_with(unusual_folder().as_deref(), arguments)
}

/// `folder` goes first on `PATH`.
pub fn line_with(folder: Option<&Path>, arguments: &str) -> String {
    let escape = |path: &Path| {
        let text = path.to_string_lossy();
        text.chars()
            .flat_map(|c| "\\\"$`".contains(c).then_some('\\').into_iter().chain([c]))
            .collect::<String>()
    };
    let first = folder.map(|folder| match folder.strip_prefix(dirs::home()) {
        Ok(inside) => format!("$HOME/{}:", escape(inside)),
        Err(_) => format!("{}:", escape(folder)),
    });
    let (first, usual) =
        (first.unwrap_or_default(), USUAL.map(|folder| format!(":$HOME/{folder}")).concat());
    format!(
        "PATH=\"{first}$PATH{usual}\"; command -v {NAME} >/dev/null || exit 0; exec {NAME} {arguments}"
    )
}

fn unusual_folder() -> Option<PathBuf> {
    let path = path();
    let folder = path.parent()?;
    let usual = USUAL.iter().any(|usual| dirs::home().join(usual) == folder);
    let found = on_path(NAME).as_ref() == Some(&path) && !folder.starts_with(dirs::home());
    (!usual && !found).then(|| folder.into())
}

/// Whether a command, such as a hook's, is one that runs our hook.
pub fn runs_hook(command: &str) -> bool {
    command.match_indices(NAME).any(|(at, _)| {
        let starts_word = command[..at].chars().next_back().is_none_or(|c| " /\"';".contains(c));
        let rest = command[at + NAME.len()..].trim_start_matches(['"', '\'']).strip_prefix(" hook");
        starts_word
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\'', '"', ';']))
    })
}
