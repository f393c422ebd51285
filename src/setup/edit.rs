//! One change to a file of the user's, which can be shown, made and taken back.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, TableLike};

use crate::core::text::line_number;
use crate::sys::{self, dirs, files};

type Rewrite = Box<dyn Fn(&[u8]) -> Result<Vec<u8>>>;
type Reader<T> = Box<dyn Fn(&str) -> T>;

pub struct Edit {
    pub path: PathBuf,
    /// What it adds, in a few words.
    pub what: &'static str,
    pub add: Rewrite,
    pub remove: Rewrite,
    /// Whether a file has what is needed, even if not in our own words.
    pub is_in: Reader<bool>,
    /// A shell line of ours in the file, for `doctor` to try.
    pub command: Reader<Option<String>>,
}

/// A file that is all ours, and that has our name or is in a folder that has. `command` is the shell line in it.
pub fn own_file(path: PathBuf, what: &'static str, content: String, command: String) -> Edit {
    let same = content.clone();
    Edit {
        path,
        what,
        add: Box::new(move |_| Ok(content.clone().into())),
        remove: Box::new(|_| Ok(Vec::new())),
        is_in: Box::new(move |text| text == same),
        command: Box::new(move |_| Some(command.clone())),
    }
}

/// A rewrite of a format that has to be UTF-8.
pub fn text(rewrite: impl Fn(&str) -> Result<String> + 'static) -> Rewrite {
    Box::new(move |bytes| {
        let text = str::from_utf8(bytes).map_err(|error| {
            anyhow::anyhow!("line {}: it is not UTF-8", line_number(bytes, error.valid_up_to()))
        })?;
        Ok(rewrite(text)?.into())
    })
}

/// A file's bytes, which are stored as a string where they can be.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Bytes(Vec<u8>),
}

impl Content {
    fn new(bytes: Vec<u8>) -> Content {
        String::from_utf8(bytes)
            .map_or_else(|error| Content::Bytes(error.into_bytes()), Content::Text)
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Content::Text(text) => text.as_bytes(),
            Content::Bytes(bytes) => bytes,
        }
    }
}

/// Lets `uninstall` give back the very bytes, as long as nobody has changed the file since.
#[derive(Serialize, Deserialize)]
struct Receipt {
    /// `None` if there was no file.
    without_us: Option<Content>,
    written: Content,
    #[serde(default)]
    path: Option<PathBuf>,
}

pub struct Change {
    pub path: PathBuf,
    pub what: &'static str,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
    receipt: Option<Receipt>,
}

fn receipt_path(file: &Path) -> PathBuf {
    dirs::data().join("receipts").join(sys::digest(&file.to_string_lossy()))
}

/// The files that `install` has changed, each with what it wrote there.
pub fn installed() -> Vec<(PathBuf, String)> {
    let folder = dirs::data().join("receipts");
    let receipts = files::names(&folder)
        .into_iter()
        .filter_map(|name| files::load::<Receipt>(&folder.join(name)));
    receipts
        .filter_map(|it| Some((it.path?, String::from_utf8_lossy(it.written.bytes()).into())))
        .collect()
}

/// What a file held before `install` first changed it, if that is known.
pub fn original(file: &Path) -> Option<String> {
    let without_us = files::load::<Receipt>(&receipt_path(file))?.without_us;
    Some(String::from_utf8_lossy(without_us.as_ref().map_or(&[], Content::bytes)).into())
}

impl Edit {
    /// Changes nothing yet. A file that cannot be understood is an error.
    pub fn plan(&self, install: bool) -> Result<Change> {
        let before = files::read(&self.path)?;
        let rewrite = |rewrite: &Rewrite, bytes: &[u8]| {
            // Editors on Windows put a mark first, which some of the parsers refuse.
            let rest = bytes.trim_prefix("\u{feff}".as_bytes());
            let changed = rewrite(rest).with_context(|| dirs::short(&self.path))?;
            anyhow::Ok([&bytes[..bytes.len() - rest.len()], &changed].concat())
        };
        let receipt = files::load::<Receipt>(&receipt_path(&self.path))
            .filter(|receipt| Some(receipt.written.bytes()) == before.as_deref());
        let without_us = match receipt {
            Some(receipt) => receipt.without_us.map(|content| content.bytes().into()),
            None => before.as_deref().map(|bytes| rewrite(&self.remove, bytes)).transpose()?,
        };
        let is_own = self
            .path
            .iter()
            .rev()
            .take(2)
            .any(|part| part.to_string_lossy().split('.').next() == Some("claude-state"));
        let without_us = without_us.filter(|rest| !(is_own && rest.is_empty()));
        let (after, receipt) = if install {
            let after = rewrite(&self.add, before.as_deref().unwrap_or_default())?;
            let (without_us, written) = (without_us.map(Content::new), Content::new(after.clone()));
            (Some(after), Some(Receipt { without_us, written, path: Some(self.path.clone()) }))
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
        let [before, after] = [&self.before, &self.after]
            .map(|bytes| String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()));
        let name = dirs::short(&self.path);
        let mut options = diffy::DiffOptions::new();
        options.set_context_len(2).set_original_filename(name.clone()).set_modified_filename(name);
        options.create_patch(&before, &after).to_string()
    }

    /// Returns where the backup is, if there was a file to back up.
    fn back_up(&self) -> Result<Option<PathBuf>> {
        let Some(before) = &self.before else { return Ok(None) };
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let stamp = sys::wall_now().to_rfc3339().replace(':', "");
        let digest = sys::digest(&String::from_utf8_lossy(before));
        let name = format!("{}.{stamp}.{}.bak", name.trim_start_matches('.'), &digest[..6]);
        let path = dirs::data().join("backups").join(name);
        files::replace(&path, before).map(|()| Some(path))
    }
}

/// `None` removes the file.
fn write(path: &Path, content: Option<&[u8]>) -> Result<()> {
    match (content, path.canonicalize()) {
        (Some(content), _) => files::replace(path, content),
        (None, Ok(real)) => {
            fs::remove_file(&real).with_context(|| format!("cannot remove {}", path.display()))?;
            // An agent may take an empty folder among its plugins for a broken one.
            real.parent()
                .filter(|folder| folder.ends_with("plugins/claude-state"))
                .map(fs::remove_dir);
            Ok(())
        }
        (None, Err(_)) => Ok(()),
    }
}

/// Makes all of the changes, or takes back those that were made. Returns each one's backup.
pub fn make_all(changes: &[&Change]) -> Result<Vec<Option<PathBuf>>> {
    let backups = changes.iter().map(|change| change.back_up()).collect::<Result<_>>();
    let backups = backups.context("nothing was changed")?;
    let mut made = Vec::new();
    let result = changes.iter().try_for_each(|change| {
        let receipt = change.receipt.as_ref().map(serde_json::to_vec).transpose()?;
        for (path, content) in
            [(change.path.clone(), &change.after), (receipt_path(&change.path), &receipt)]
        {
            let before = files::read(&path)?;
            write(&path, content.as_deref())?;
            made.push((path, before));
        }
        anyhow::Ok(())
    });
    let Err(error) = result else { return Ok(backups) };
    let undone = made.iter().rev().map(|(path, before)| write(path, before.as_deref()));
    Err(error.context(match undone.fold(Ok(()), Result::and) {
        Ok(()) => "nothing was changed".into(),
        Err(stuck) => {
            format!("{stuck:#}: its backup is in {}", dirs::short(&dirs::data().join("backups")))
        }
    }))
}

/// The line ending that a text uses.
pub fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Changes a TOML text, and keeps its line endings.
pub fn toml(text: &str, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let line = line_number(text.as_bytes(), error.span().unwrap_or_default().start);
        anyhow::anyhow!("line {line}: {}", error.message())
    })?;
    let before = document.to_string();
    change(&mut document)?;
    let after = document.to_string();
    let in_own_style = || after.replace("\r\n", "\n").replace('\n', newline(text));
    Ok(if after == before { text.into() } else { in_own_style() })
}

pub fn toml_table<'a>(document: &'a mut DocumentMut, name: &str) -> Result<&'a mut dyn TableLike> {
    let table = document.entry(name).or_insert(toml_edit::table());
    table.as_table_like_mut().with_context(|| format!("`{name}` is not a table"))
}
