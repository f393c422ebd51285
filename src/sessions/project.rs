//! The project, the checkout and the branch that a folder is in, from git's own files.

use std::fs;
use std::path::{Path, PathBuf};

use crate::core::{Checkout, Identity, text};
use crate::sys::dirs;

/// Notes a session's folder. Going into a subfolder or a submodule does not change its project.
pub fn enter(session: &mut Identity, folder: PathBuf) {
    let ((project, new), old) = (find(&folder), &session.checkout);
    let is_inside = session.cwd.is_some()
        && folder.starts_with(&old.root)
        && !dirs::home().starts_with(&old.root);
    let stays = new.git_folder.is_none() || (old.git_folder.is_some() && !new.is_linked);
    if !(is_inside && stays) {
        (session.project, session.checkout) = (project, new);
    }
    session.cwd = Some(folder);
}

/// The project is the git repository's name, also in a worktree, else the folder's.
pub fn find(folder: &Path) -> (String, Checkout) {
    // A home that is a dotfiles repository is not the project of everything in it.
    let home = dirs::home();
    let mut above = folder.ancestors().take_while(|above| *above != home);
    let repository = above.find(|above| above.join(".git").exists());
    let (root, git_folder) = (repository.unwrap_or(folder), repository.map(git_folder));
    let main = git_folder.as_deref().and_then(main_checkout);
    let named = main.as_deref().unwrap_or(root);
    let name = named.file_name().unwrap_or(named.as_os_str()).to_string_lossy();
    let branch = git_folder.as_deref().and_then(branch);
    let checkout = Checkout { root: root.into(), git_folder, is_linked: main.is_some(), branch };
    (text::line(name.strip_suffix(".git").unwrap_or(&name)), checkout)
}

/// In a worktree or a submodule, `.git` is a file that names it.
fn git_folder(root: &Path) -> PathBuf {
    let link = fs::read_to_string(root.join(".git")).unwrap_or_default();
    root.join(link.strip_prefix("gitdir:").map_or(".git", str::trim))
}

fn main_checkout(git_folder: &Path) -> Option<PathBuf> {
    let common = fs::read_to_string(git_folder.join("commondir")).ok()?;
    let common = git_folder.join(common.trim()).canonicalize().ok()?;
    // `.git`, or the `.bare` of a checkout that has only worktrees.
    let hidden = common.file_name()?.as_encoded_bytes().starts_with(b".");
    Some(if hidden { common.parent()?.into() } else { common })
}

/// During a rebase, it is the one that is being rebased.
pub fn branch(git_folder: &Path) -> Option<String> {
    let named = |file| {
        let reference = fs::read_to_string(git_folder.join(file)).ok()?;
        reference.split_once("refs/heads/").map(|(_, branch)| text::line(branch))
    };
    let branch =
        ["HEAD", "rebase-merge/head-name", "rebase-apply/head-name"].into_iter().find_map(named);
    // A repository in the reftable format keeps only this placeholder there.
    branch.filter(|branch| branch != ".invalid")
}
