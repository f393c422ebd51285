//! The user's own environment, as opposed to that of the project whose agent happens to call us.
//!
//! The tmux server's is taken for the user's: it was started from the login, before any project.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::process::{self, Variables};
use super::{dirs, files, var};

/// Where the user's files are. The tmux server's values come first.
const ACCOUNT: &str = "HOME USER LOGNAME SHELL LANG LC_ALL LC_CTYPE TZ TMUX_TMPDIR \
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME";
/// The caller's values come first, since a tmux server can outlive the desktop that started it.
const DESKTOP: &str = "DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS \
    XDG_RUNTIME_DIR WSL_DISTRO_NAME WSL_INTEROP";
/// A project's values of these would hold for every other project, so they are never the caller's.
const NEVER_FROM_A_PROJECT: &str = "http_proxy https_proxy all_proxy no_proxy HTTP_PROXY \
    HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR TMPDIR LD_LIBRARY_PATH";

/// The variables that a tmux server was started with. Empty if there is no server of the user's.
pub struct TmuxEnvironment(Variables);

impl TmuxEnvironment {
    pub fn of(server_pid: Option<u32>) -> TmuxEnvironment {
        let is_tmux = |pid: &u32| process::executable(*pid, "tmux").is_some();
        TmuxEnvironment(server_pid.filter(is_tmux).map_or_default(process::variables))
    }

    /// Of the server that `$TMUX` names, as `socket,pid,session`.
    pub fn around_us() -> TmuxEnvironment {
        TmuxEnvironment::of(var("TMUX").and_then(|tmux| tmux.rsplit(',').nth(1)?.parse().ok()))
    }

    pub fn get_or_own(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| var(name))
    }

    /// All that the watcher is started with.
    pub fn for_watcher(&self) -> Variables {
        let users = if self.0.is_empty() { files::load(&noted_path()) } else { None };
        let users: &Variables = users.as_ref().unwrap_or(&self.0);
        let mut variables = pick(ACCOUNT, |name| self.get_or_own(name));
        variables.extend(pick(DESKTOP, |name| var(name).or_else(|| self.0.get(name).cloned())));
        variables.extend(pick(NEVER_FROM_A_PROJECT, |name| users.get(name).cloned()));
        let paths =
            [self.0.get("PATH").cloned(), var("PATH")].map(Option::unwrap_or_default).join(":");
        let mut known = HashSet::new();
        let folders =
            paths.split(':').filter(|folder| folder.starts_with('/') && known.insert(*folder));
        variables.insert("PATH".into(), folders.collect::<Vec<_>>().join(":"));
        variables
    }
}

fn pick(names: &str, value: impl Fn(&str) -> Option<String>) -> Variables {
    names.split(' ').filter_map(|name| Some((name.into(), value(name)?))).collect()
}

fn noted_path() -> PathBuf {
    dirs::data().join("environment.json")
}

/// Notes this shell's proxies and certificates, for a watcher that starts while no tmux server runs.
pub fn note_as_the_users() -> Result<()> {
    let mut variables = pick(NEVER_FROM_A_PROJECT, var);
    variables.remove("TMPDIR");
    if variables == files::load(&noted_path()).unwrap_or_default() {
        return Ok(());
    }
    files::save(&noted_path(), &variables)
}

pub fn forget() {
    let _ = std::fs::remove_file(noted_path());
}
