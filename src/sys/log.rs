//! The size-capped log, for the hook and the watcher, which have nobody to talk to.

use std::fmt::Display;
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::core::text;

const MOST_BYTES: u64 = 64 * 1024;

pub fn path() -> PathBuf {
    super::state_folder::path().join("log")
}

pub fn write(message: impl Display) {
    let line =
        format!("{} {}\n", super::wall_now().to_rfc3339(), text::line(&format!("{message:#}")));
    let _ = super::files::open_private(&path()).and_then(|mut file| {
        if file.seek(SeekFrom::End(0))? > MOST_BYTES {
            file.set_len(0)?;
            file.rewind()?;
        }
        file.write_all(line.as_bytes())
    });
}

/// The value, or `None` and a line in the log.
pub fn failure<T>(result: anyhow::Result<T>) -> Option<T> {
    result.map_err(write).ok()
}
