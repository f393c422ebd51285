//! A TOML file that the user may edit, from which each part of the program reads its own keys.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml_edit::{Document, DocumentMut, Item, Table};

use super::{dirs, files};
use crate::core::{secrets, text};

#[derive(Clone, Default)]
pub struct TomlFile {
    path: PathBuf,
    text: String,
    pub root: Item,
}

impl TomlFile {
    /// A missing file is an empty one.
    pub fn load(path: PathBuf) -> Result<TomlFile> {
        let text = files::read_text(&path)?.unwrap_or_default();
        let file = TomlFile { path, text, root: Item::None };
        let parsed = Document::parse(&file.text).map_err(|error| file.mistake(error.into()))?;
        Ok(TomlFile { root: parsed.into_item(), ..file })
    }

    /// The value under these keys, each inside the one before.
    pub fn get<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct Wrapper<T> {
            value: Option<T>,
        }
        let found = keys
            .iter()
            .try_fold(&self.root, |item, key| item.get(key))
            .filter(|item| !item.is_none());
        let wrapped =
            DocumentMut::from(Table::from_iter(found.map(|item| ("value", item.clone()))));
        let read = toml_edit::de::from_document::<Wrapper<T>>(wrapped);
        Ok(read.map_err(|error| self.mistake(error))?.value)
    }

    /// Names the line and never quotes a value from it: that could be a token.
    fn mistake(&self, error: toml_edit::de::Error) -> anyhow::Error {
        let (message, at) = (error.message(), error.span().unwrap_or_default().start);
        let message = match (message.split_once('"'), message.rsplit_once('"')) {
            (Some((before, _)), Some((_, after))) if before.ends_with("string ") => {
                format!("{}{after}", before.trim_end())
            }
            _ => secrets::mask(message),
        };
        let line = text::line_number(self.text.as_bytes(), at);
        anyhow!("{}:{line}: {}", dirs::short(&self.path), text::line(&message))
    }
}
