//! How other programs find this one.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::Regex;
use which::which;

use super::{child, dirs};
use crate::core::text;

const NAME: &str = "claude-state";
/// Searched after `PATH`, which is short for an agent that a desktop or an editor started.
const USUAL: [&str; 2] = [".cargo/bin", ".local/bin"];

/// This program, by a link that outlives upgrades if it was found through one.
pub fn path() -> PathBuf {
    let real = env::current_exe().and_then(|path| path.canonicalize()).unwrap_or_default();
    let called = env::args_os().next().and_then(|word| std::path::absolute(word).ok());
    let usual = USUAL.map(|folder| dirs::home().join(folder).join(NAME));
    let mut candidates = which(NAME).into_iter().chain(usual).chain(called);
    let same = candidates.find(|path| path.canonicalize().is_ok_and(|path| path == real));
    same.or_else(|| which(NAME).ok().filter(|_| !real.exists())).unwrap_or(real)
}

/// [`path`] as a shell word.
pub fn quoted() -> String {
    shlex::try_quote(&path().to_string_lossy()).map_or_default(String::from)
}

/// A shell line that runs this very program, or another copy once this one has been moved.
pub fn on_this_machine(arguments: &str) -> String {
    let (own, usual) = (quoted(), usual());
    format!("p={own}; [ -x \"$p\" ] || p={NAME}; PATH=\"$PATH{usual}\" \"$p\" {arguments}")
}

/// More folders for `PATH`, in a shell's double quotes.
pub fn usual() -> String {
    USUAL.map(|folder| format!(":$HOME/{folder}")).concat()
}

/// A shell line that runs this program, also on another machine, and is silent where it is missing.
pub fn line(arguments: &str) -> String {
    line_with(unusual_folder().as_deref(), arguments)
}

/// `folder` goes first on `PATH`.
pub fn line_with(folder: Option<&Path>, arguments: &str) -> String {
    let escape = |path: &Path| text::backslashed(&path.to_string_lossy(), "\\\"$`");
    let first = folder.map(|folder| match folder.strip_prefix(dirs::home()) {
        Ok(inside) => format!("$HOME/{}:", escape(inside)),
        Err(_) => format!("{}:", escape(folder)),
    });
    let path = format!("{}$PATH{}", first.unwrap_or_default(), usual());
    format!("PATH=\"{path}\"; command -v {NAME} >/dev/null || exit 0; exec {NAME} {arguments}")
}

fn unusual_folder() -> Option<PathBuf> {
    let path = path();
    let folder = path.parent()?;
    let usual = USUAL.iter().any(|usual| dirs::home().join(usual) == folder);
    let found = which(NAME).ok().as_ref() == Some(&path) && !folder.starts_with(dirs::home());
    (!usual && !found).then(|| folder.into())
}

/// The arguments of a shell line that runs this program and does nothing else: one that [`line`]
/// made on any machine, or a plain call. A line that does more is the user's, and never replaced.
pub fn arguments_in(command: &str) -> Option<String> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let search = r#"PATH="(?:[^"\\]|\\.)*"; command -v claude-state >/dev/null \|\| (?:exit 0|exec echo \{\}); (?:exec )?"#;
        let folder = r#"(?:"[^"`(]*"|'[^']*'|\\.|[^\s"'`;&|<>()=\\])*"#;
        Regex::new(&format!(r"^(?:{search})?({folder}) +(.*)$")).expect("a constant pattern")
    });
    if let [shell, flag, inner] = &shlex::split(command)?[..]
        && (shell.as_str(), flag.as_str()) == ("sh", "-c")
    {
        return arguments_in(inner);
    }
    let (_, [program, arguments]) = CALL.captures(command.trim())?.extract();
    Path::new(shlex::split(program)?.first()?).ends_with(NAME).then(|| arguments.into())
}

/// Whether a command is our hook and nothing else.
pub fn is_only_hook(command: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " _=-".contains(c);
    arguments_in(command).is_some_and(|arguments| {
        arguments.split(' ').next() == Some("hook") && arguments.chars().all(is_plain)
    })
}

/// Whether a line that runs this program with these arguments finds it, starting from this `PATH`.
pub fn is_found_by(line: &str, arguments: &str, path: Option<&str>) -> bool {
    let Some((before, after)) = line.rsplit_once(arguments) else { return false };
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("{before}--version{after}")]).envs(path.map(|path| ("PATH", path)));
    let printed = child::run(&mut shell, None, child::within(Duration::from_secs(5)));
    printed.is_ok_and(|printed| printed.starts_with(NAME))
}

/// Whether a command runs our hook, perhaps among other things.
pub fn runs_hook(command: &str) -> bool {
    command.match_indices(NAME).any(|(at, _)| {
        let starts_word = command[..at].chars().next_back().is_none_or(|c| " /\"';".contains(c));
        let rest = command[at + NAME.len()..].trim_start_matches(['"', '\'']).strip_prefix(" hook");
        starts_word
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\'', '"', ';']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_that_does_anything_more_is_the_users() {
        let written = line_with(Some(Path::new("/it's \"my\" $bin")), "hook --agent codex");
        let wrapped = shlex::try_join(["sh", "-c", &written]).unwrap();
        for ours in
            [&written, &wrapped, "claude-state hook Stop", "\"$HOME/my bin/claude-state\" hook"]
        {
            assert!(is_only_hook(ours), "{ours}");
        }
        for theirs in [
            "claude-state hook; afplay done.aiff",
            "claude-state hook && say done",
            "claude-state hook\nsay done",
            "claude-state hook 2>>errors",
            "tee log | claude-state hook",
            "say done;/bin/claude-state hook",
            "DEBUG=1 claude-state hook",
            "timeout 2 claude-state hook",
            "sh -c 'claude-state hook; say done'",
            "not-claude-state hook",
            &format!("{written}; say done"),
            &format!("say done; {written}"),
        ] {
            assert!(!is_only_hook(theirs), "{theirs}");
        }
    }
}
