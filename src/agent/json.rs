//! Lazy, forgiving access to JSON that somebody else wrote.
//!
//! Nothing is copied until it is asked for, so a huge or deeply nested field costs only a scan.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::core::text;
use crate::sys::log;

/// No text that we keep is longer.
const MOST_TEXT: usize = 64 * 1024;

#[derive(Default)]
pub struct Object<'a>(BTreeMap<Text, &'a RawValue>);

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Object<'a>> {
        serde_json::from_str(json).map(Object)
    }

    pub fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(|value| value.get()).filter(|value| *value != "null")
    }

    /// A field of another type is logged, and counts as missing.
    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        let note =
            |_| log::write(format_args!("ignored the field {key:?}: it has an unexpected type"));
        serde_json::from_str(self.raw(key)?).map_err(note).ok()
    }

    /// `None` if it is empty.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get::<Text>(key).map(|text| text.0).filter(|text| !text.is_empty())
    }

    /// The first of these fields that has text.
    pub fn any_text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.text(key))
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.text(key).as_deref() == Some(value)
    }

    pub fn flag(&self, key: &str) -> bool {
        self.get(key) == Some(true)
    }

    pub fn object(&self, key: &str) -> Object<'a> {
        self.get(key).map_or_default(Object)
    }

    pub fn objects(&self, key: &str) -> impl DoubleEndedIterator<Item = Object<'a>> + use<'a> {
        let items: Vec<&RawValue> = self.get(key).unwrap_or_default();
        items.into_iter().filter_map(|item| Object::parse(item.get()).ok())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|key| key.0.as_str())
    }
}

/// A string that may hold half a surrogate pair, as a reply cut inside an emoji does.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Text(String);

impl std::borrow::Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
        struct Bytes;
        impl de::Visitor<'_> for Bytes {
            type Value = Text;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
                let start = &bytes[..bytes.len().min(2 * MOST_TEXT)];
                let valid: String = start.utf8_chunks().map(|chunk| chunk.valid()).collect();
                Ok(Text(text::shorten(&valid, MOST_TEXT)))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}
