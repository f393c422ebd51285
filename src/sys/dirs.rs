//! Where things are kept. XDG names hold on macOS too.

use std::path::{Path, PathBuf};

/// A variable that is set and not empty.
pub fn var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/".into())
}

/// The folder that `variable` names, else `default` under the home.
pub fn from_var(variable: &str, default: &str) -> PathBuf {
    let named = var(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    named.unwrap_or_else(|| home().join(default))
}

pub fn xdg_config() -> PathBuf {
    from_var("XDG_CONFIG_HOME", ".config")
}

pub fn config() -> PathBuf {
    xdg_config().join("claude-state")
}

/// For secrets and backups. The configuration folder is often in a dotfiles repository.
pub fn data() -> PathBuf {
    from_var("XDG_DATA_HOME", ".local/share").join("claude-state")
}

/// A path as a user would type it.
pub fn short(path: &Path) -> String {
    match path.strip_prefix(home()) {
        Ok(rest) => format!("~/{}", rest.display()),
        Err(_) => path.display().to_string(),
    }
}

pub fn config_file() -> PathBuf {
    config().join("config.toml")
}
