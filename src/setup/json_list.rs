//! One string of ours in a list of a JSON file that may have comments and last commas.

use anyhow::{Result, anyhow, ensure};

use super::json_text::{Document, Node};
use crate::core::text::line_number;

fn find<'a>(list: Node<'a>, item: &str) -> Option<Node<'a>> {
    list.items()?
        .into_iter()
        .find(|known| serde_json::from_str::<String>(known.raw).is_ok_and(|it| it == item))
}

pub fn has(text: &str, key: &str, item: &str) -> bool {
    Document::with_last_commas(text).root().member(key).and_then(|list| find(list, item)).is_some()
}

pub fn add(text: &str, key: &str, item: &str) -> Result<String> {
    let document = Document::with_last_commas(if text.trim().is_empty() { "{}\n" } else { text });
    ensure!(document.parse()?.is_object(), "line 1: it is not a JSON object");
    let Some(list) = document.root().member(key) else {
        return Ok(document.root().append(Some(key), &[item]));
    };
    let line = line_number(text.as_bytes(), list.span().start);
    list.items().ok_or_else(|| anyhow!("line {line}: \"{key}\" is not a list"))?;
    Ok(if find(list, item).is_some() { text.into() } else { list.append(None, &item) })
}

pub fn remove(text: &str, key: &str, item: &str) -> Result<String> {
    let document = Document::with_last_commas(text);
    if text.contains(item) {
        document.parse()?;
    }
    let list = document.root().member(key);
    Ok(match list.and_then(|list| Some((list, find(list, item)?))) {
        Some((list, _)) if list.items().is_some_and(|all| all.len() == 1) => list.remove(),
        Some((_, ours)) => ours.remove(),
        None => text.into(),
    })
}
