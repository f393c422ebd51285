//! One change to a file of the user's, which can be shown, made and taken back.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::sys::{self, dirs, files};

type Rewrite = Box<dyn Fn(&str) -> Result<String>>;

pub struct Edit {
    pub path: PathBuf,
    /// What it adds, in a few words.
    pub what: &'static str,
    pub add: Rewrite,
    pub remove: Rewrite,
    /// Whether a file has what is needed, even if not in our own words.
    pub is_in: Box<dyn Fn(&str) -> bool>,
}

/// Lets `uninstall` give back the very bytes, as long as nobody has changed the file since.
#[derive(Serialize, Deserialize)]
struct Receipt {
    /// `None` if there was no file.
    without_us: Option<String>,
    written: String,
}

pub struct Change {
    pub path: PathBuf,
    pub what: &'static str,
    before: Option<String>,
    after: Option<String>,
    receipt: Option<Receipt>,
}

fn receipt_path(file: &Path) -> PathBuf {
    dirs::data().join("receipts").join(sys::digest(&file.to_string_lossy()))
}

/// What a file held before `install` first changed it, if that is known.
pub fn original(file: &Path) -> Option<String> {
    Some(files::load::<Receipt>(&receipt_path(file))?.without_us.unwrap_or_default())
}

impl Edit {
    /// Changes nothing yet. A file that cannot be understood is an error.
    pub fn plan(&self, install: bool) -> Result<Change> {
        let before = files::read_text(&self.path)?;
        let rewrite = |rewrite: &Rewrite, text: &str| {
            // Editors on Windows put a mark first, which some of the parsers refuse.
            let (mark, text) =
                text.strip_prefix('\u{feff}').map_or(("", text), |text| ("\u{feff}", text));
            rewrite(text)
                .map(|text| format!("{mark}{text}"))
                .with_context(|| dirs::short(&self.path))
        };
        let receipt = files::load::<Receipt>(&receipt_path(&self.path))
            .filter(|receipt| Some(&receipt.written) == before.as_ref());
        let without_us = match receipt {
            Some(receipt) => receipt.without_us,
            None => before.as_deref().map(|text| rewrite(&self.remove, text)).transpose()?,
        };
        let (after, receipt) = if install {
            let written = rewrite(&self.add, before.as_deref().unwrap_or_default())?;
            (Some(written.clone()), Some(Receipt { without_us, written }))
        } else {
            (without_us, None)
        };
        Ok(Change { path: self.path.clone(), what: self.what, before, after, receipt })
    }
}

impl Change {
    pub fn is_needed(&self) -> bool {
        self.before != self.after
    }

    pub fn is_read_only(&self) -> bool {
        let denied = rustix::fs::access(&self.path, rustix::fs::Access::WRITE_OK).is_err();
        fs::metadata(&self.path).is_ok_and(|file| denied || file.permissions().readonly())
    }

    pub fn diff(&self) -> String {
        let [before, after] =
            [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default());
        let name = dirs::short(&self.path);
        similar::TextDiff::from_lines(before, after)
            .unified_diff()
            .context_radius(2)
            .header(&name, &name)
            .to_string()
    }

    /// Returns where the backup is, if there was a file to back up.
    pub fn make(&self) -> Result<Option<PathBuf>> {
        let backup = self.before.as_ref().map(|before| {
            let name = self.path.file_name().unwrap_or_default().to_string_lossy();
            let stamp = sys::clock::wall().to_rfc3339().replace(':', "");
            let name = format!(
                "{}.{stamp}.{}.bak",
                name.trim_start_matches('.'),
                &sys::digest(before)[..6]
            );
            let path = dirs::data().join("backups").join(name);
            files::replace(&path, before.as_bytes()).map(|()| path)
        });
        let backup = backup.transpose()?;
        match &self.after {
            Some(after) => files::replace(&self.path, after.as_bytes())?,
            None => fs::remove_file(self.path.canonicalize()?)?,
        }
        match &self.receipt {
            Some(receipt) => files::save(&receipt_path(&self.path), receipt)?,
            None => _ = fs::remove_file(receipt_path(&self.path)),
        }
        Ok(backup)
    }
}

/// The line ending that a text uses.
pub fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Changes a TOML text, and keeps its line endings.
pub fn toml(
    text: &str,
    change: impl FnOnce(&mut toml_edit::DocumentMut) -> Result<()>,
) -> Result<String> {
    let mut document: toml_edit::DocumentMut =
        text.parse().map_err(|error: toml_edit::TomlError| {
            anyhow::anyhow!(
                "line {}: {}",
                crate::config::line_of(text, error.span()),
                error.message()
            )
        })?;
    let before = document.to_string();
    change(&mut document)?;
    let after = document.to_string();
    Ok(if after == before {
        text.into()
    } else {
        after.replace("\r\n", "\n").replace('\n', newline(text))
    })
}

pub fn toml_table<'a>(
    document: &'a mut toml_edit::DocumentMut,
    name: &str,
) -> Result<&'a mut dyn toml_edit::TableLike> {
    document
        .entry(name)
        .or_insert(toml_edit::table())
        .as_table_like_mut()
        .with_context(|| format!("`{name}` is not a table"))
}
