//! The name of the project that a folder is in.

use std::fs;
use std::path::{Path, PathBuf};

use crate::core::text;
use crate::sys::dirs;

/// The git repository's name, also in a worktree, else the folder's.
pub fn name(folder: &Path) -> String {
    // A home that is a dotfiles repository is not the project of everything in it.
    let home = dirs::home();
    let mut above = folder.ancestors().take_while(|above| *above != home);
    let root = above.find(|above| above.join(".git").exists());
    let named = root.map_or(folder.into(), |root| main_checkout(root).unwrap_or(root.into()));
    let name = named.file_name().unwrap_or(named.as_os_str()).to_string_lossy();
    text::line(name.strip_suffix(".git").unwrap_or(&name))
}

fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(worktree.join(".git")).ok()?;
    let private = worktree.join(link.strip_prefix("gitdir:")?.trim());
    let common = fs::read_to_string(private.join("commondir")).ok()?;
    let common = private.join(common.trim()).canonicalize().ok()?;
    // `.git`, or the `.bare` of a checkout that has only worktrees.
    let hidden = common.file_name()?.as_encoded_bytes().starts_with(b".");
    Some(if hidden { common.parent()?.into() } else { common })
}
