//! Edits to the user's files, for any agent: what `install` changes and `uninstall` takes back.

pub mod edit;
pub mod hooks;
pub mod json_hooks;
pub mod json_list;
mod json_text;
pub mod tmux_conf;
pub mod yaml_hooks;
