//! Private files, small JSON files and locks.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};

/// What root makes in a user's folder is that user's, so that they can go on using it.
fn give_to_folders_owner(path: &Path) {
    if rustix::process::geteuid().is_root()
        && let Some(Ok(folder)) = path.parent().map(Path::metadata)
        && folder.uid() != 0
    {
        let _ = std::os::unix::fs::lchown(path, Some(folder.uid()), Some(folder.gid()));
    }
}

pub fn make_private_dir(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    missing.into_iter().rev().for_each(give_to_folders_owner);
    Ok(())
}

/// Opens for reading and writing, and makes the file and its folder if need be.
pub fn open_private(path: &Path) -> io::Result<File> {
    let open =
        |create| OpenOptions::new().read(true).write(true).create(create).mode(0o600).open(path);
    open(false).or_else(|_| {
        make_private_dir(path.parent().unwrap_or(path))?;
        open(true).inspect(|_| give_to_folders_owner(path))
    })
}

/// Takes the file's lock, which lasts until the file is closed.
pub fn lock(file: &File, deadline: Instant) -> io::Result<()> {
    loop {
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(1));
            }
            result => return result.map_err(io::Error::from),
        }
    }
}

/// The first `limit` bytes.
pub fn read_start(file: &File, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The last `limit` bytes, and whether they are the whole file.
pub fn read_end(path: &Path, limit: u64) -> io::Result<(String, bool)> {
    // Opening anything else could block.
    let file = fs::metadata(path).ok().filter(|file| file.is_file());
    let size = file.ok_or(io::ErrorKind::NotFound)?.len();
    let mut bytes = vec![0; size.min(limit) as usize];
    File::open(path)?.read_exact_at(&mut bytes, size.saturating_sub(limit))?;
    Ok((String::from_utf8_lossy_owned(bytes), size <= limit))
}

/// A file of the user's. `None` if it is missing.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(file) if file.len() > 16 << 20 => Err(io::Error::other("it is larger than 16 MB")),
        _ => fs::read(path),
    };
    bytes.map(Some).with_context(|| format!("cannot read {}", super::dirs::short(path)))
}

/// As [`read`], for a format that has to be UTF-8.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let text = read(path)?.map(String::from_utf8).transpose();
    text.with_context(|| format!("cannot read {}", super::dirs::short(path)))
}

/// The names in a folder. A missing folder has none.
pub fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| !name.starts_with('.')).collect()
}

/// The pid in the name of an agent's status file, `PID.json`.
pub fn pid_in(file_name: &str) -> Option<u32> {
    file_name.strip_suffix(".json")?.parse().ok()
}

/// Gives a file new content. Its links, owner and mode stay, and a new file is private.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let target = fs::canonicalize(path)
        .or_else(|_| fs::read_link(path).map(|link| path.with_file_name("").join(link)))
        .unwrap_or_else(|_| path.into());
    let written = match fs::metadata(&target) {
        Ok(old) if old.nlink() > 1 => overwrite(&target, content),
        // A rename fails on a mount point, in a folder that is read-only, and on a full disk.
        Ok(old) => {
            rename_over(&target, content, Some(old)).or_else(|_| overwrite(&target, content))
        }
        Err(_) => rename_over(&target, content, None),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// In one step, so that no reader sees half of it.
fn rename_over(target: &Path, content: &[u8], old: Option<fs::Metadata>) -> io::Result<()> {
    let folder = target.parent().unwrap_or(target);
    make_private_dir(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    match old {
        Some(old) => {
            std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()))?;
            file.as_file().set_permissions(old.permissions())?;
            file.as_file().sync_data()?;
        }
        None => give_to_folders_owner(file.path()),
    }
    file.persist(target).map(drop).map_err(io::Error::from)
}

/// The part that needs new space goes first, so that a full disk leaves the old content whole.
fn overwrite(target: &Path, content: &[u8]) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(target)?;
    let old_size = file.metadata()?.len();
    let (start, end) = content.split_at(content.len().min(old_size as usize));
    file.write_all_at(end, old_size).inspect_err(|_| _ = file.set_len(old_size))?;
    file.write_all_at(start, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_data()
}

/// A JSON file of ours. One that is missing or damaged counts as none.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&fs::read_to_string(path).ok()?).ok()
}

pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, &serde_json::to_vec(value)?)
}
