//! Small JSON files in the state folder, which several threads or processes share.
//!
//! They are disposable: one that is missing or damaged reads as its type's default.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};

use super::{files, state_folder};

/// Others who ask for the same name wait until the result is dropped.
pub fn named_lock(name: &str) -> Result<File> {
    let path = state_folder::path().join(format!("{name}.lock"));
    let lock = |file| files::lock(&file, Instant::now() + Duration::from_secs(5)).map(|()| file);
    let locked = files::open_private(&path).and_then(lock);
    locked.with_context(|| format!("cannot lock {}", path.display()))
}

fn path(name: &str) -> PathBuf {
    state_folder::path().join(format!("{name}.json"))
}

pub fn current<T: DeserializeOwned + Default>(name: &str) -> T {
    files::load(&path(name)).unwrap_or_default()
}

pub fn update<T, R>(name: &str, change: impl FnOnce(&mut T) -> R) -> Result<R>
where
    T: Serialize + DeserializeOwned + Default + Clone + PartialEq,
{
    let (_lock, before) = (named_lock(name)?, current::<T>(name));
    let mut value = before.clone();
    let result = change(&mut value);
    if value != before && value == T::default() {
        // That needs no space, so a full disk cannot keep away mode on.
        fs::remove_file(path(name))
            .with_context(|| format!("cannot remove {}", path(name).display()))?;
    } else if value != before {
        files::save(&path(name), &value)?;
    }
    Ok(result)
}
