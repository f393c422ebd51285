//! Adds and removes values in a JSON text, in the text's own layout. No other byte changes.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use json_comments::CommentSettings;
use regex_lite::Regex;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;

use super::edit::newline;

/// A JSON text that may have comments.
pub struct Document<'a> {
    source: &'a str,
    /// The same with spaces in their place, so that every position holds for both.
    plain: String,
}

/// With a space for each byte of a comment.
fn without_comments(text: &str) -> String {
    let mut plain = String::new();
    let read =
        CommentSettings::c_style().strip_comments(text.as_bytes()).read_to_string(&mut plain);
    // The parser names the line of a mistake, so the newlines inside a comment are put back.
    let with_lines =
        text.bytes().zip(plain.bytes()).map(|(own, plain)| if own == b'\n' { own } else { plain });
    read.ok().and_then(|_| String::from_utf8(with_lines.collect()).ok()).unwrap_or(text.into())
}

impl<'a> Document<'a> {
    pub fn new(source: &'a str) -> Document<'a> {
        Document { source, plain: without_comments(source) }
    }

    /// It may also have a comma after a last value.
    pub fn with_last_commas(source: &'a str) -> Document<'a> {
        let last_comma = Regex::new(r",(\s*[\]}])").expect("a constant pattern");
        Document { source, plain: last_comma.replace_all(&without_comments(source), " $1").into() }
    }

    pub fn parse(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::from_str(self.plain.trim_start_matches('\u{feff}'))
    }

    pub fn root(&self) -> Node<'_> {
        Node { source: self.source, text: &self.plain, raw: self.plain.trim() }
    }
}

/// One value of a document that is valid.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    source: &'a str,
    text: &'a str,
    pub raw: &'a str,
}

impl<'a> Node<'a> {
    /// Of a key that is there twice, the last, as the agents read it.
    pub fn members(self) -> Option<BTreeMap<String, Node<'a>>> {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(self.raw).ok()?;
        let node = |value: &'a RawValue| Node { raw: value.get(), ..self };
        Some(members.into_iter().map(|(key, value)| (key, node(value))).collect())
    }

    pub fn member(self, key: &str) -> Option<Node<'a>> {
        self.members()?.remove(key)
    }

    pub fn items(self) -> Option<Vec<Node<'a>>> {
        let items: Vec<&RawValue> = serde_json::from_str(self.raw).ok()?;
        Some(items.into_iter().map(|item| Node { raw: item.get(), ..self }).collect())
    }

    pub fn span(self) -> Range<usize> {
        let start = self.raw.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + self.raw.len()
    }

    /// The text, with a value added at the end of this object or list.
    pub fn append(self, key: Option<&str>, value: &impl Serialize) -> String {
        let inside = &self.raw[1..self.raw.len() - 1];
        let end = self.span().start + 1 + inside.trim_end().len();
        let key = key.map_or_default(|key| format!("\"{key}\": "));
        let (outer, newline) = (self.indent_at(self.span().start), newline(self.text));
        if inside.trim().is_empty() {
            let inner = format!("{outer}{}", self.indent_step());
            let added =
                format!("{newline}{inner}{key}{}{newline}{outer}", self.print(value, Some(&inner)));
            return self.splice(end..self.span().end - 1, &added);
        }
        let first = self.span().end - 1 - inside.trim_start().len();
        let inner =
            self.text[self.span().start..first].contains('\n').then(|| self.indent_at(first));
        let gap = inner.map_or(" ".into(), |inner| format!("{newline}{inner}"));
        self.splice(end..end, &format!(",{gap}{key}{}", self.print(value, inner)))
    }

    /// The text, with another value in this one's place.
    pub fn replace(self, value: &impl Serialize) -> String {
        let indent = self.raw.contains('\n').then(|| self.indent_at(self.span().start));
        self.splice(self.span(), &self.print(value, indent))
    }

    /// The text, without this value, its comma, and its key, which has no quote in it.
    pub fn remove(self) -> String {
        let Range { mut start, end } = self.span();
        if self.text[..start].trim_end().ends_with(':') {
            start = self.text[..start].rmatch_indices('"').nth(1).map_or(start, |(at, _)| at);
        }
        let (before, after) = (self.text[..start].trim_end(), self.text[end..].trim_start());
        let gone = match after.strip_prefix(',') {
            _ if before.ends_with(',') => before.len() - 1..end,
            Some(next) => start..self.text.len() - next.trim_start().len(),
            None => before.len()..self.text.len() - after.len(),
        };
        self.splice(gone, "")
    }

    fn splice(self, gone: Range<usize>, new: &str) -> String {
        let (source, plain) = (&self.source[gone.clone()], &self.text[gone.clone()]);
        let differs = |at: &usize| source.as_bytes()[*at] != plain.as_bytes()[*at];
        // Where there is a comment, only what is not space goes. A last comma goes too.
        let is_kept = |at: usize, c: char| {
            plain.as_bytes()[at].is_ascii_whitespace() && (c != ',' || source[..at].contains('/'))
        };
        let has_comment = (0..source.len()).filter(differs).any(|at| source.as_bytes()[at] == b'/');
        let kept: String = source
            .char_indices()
            .filter(|(at, c)| has_comment && is_kept(*at, *c))
            .map(|(_, c)| c)
            .collect();
        [&self.source[..gone.start], &kept, new, &self.source[gone.end..]].concat()
    }

    fn indent_at(self, position: usize) -> &'a str {
        let line = self.text[..position].rsplit('\n').next().unwrap_or_default();
        &line[..line.len() - line.trim_start().len()]
    }

    fn indent_step(self) -> &'a str {
        let indent = |line: &'a str| &line[..line.len() - line.trim_start().len()];
        let lines = self.text.lines().filter(|line| !line.trim().is_empty());
        lines.map(indent).find(|indent| !indent.is_empty()).unwrap_or("  ")
    }

    /// On one line, or on several of which all but the first start with `indent`.
    fn print(self, value: &impl Serialize, indent: Option<&str>) -> String {
        let Some(indent) = indent else { return serde_json::to_string(value).unwrap_or_default() };
        let formatter = PrettyFormatter::with_indent(self.indent_step().as_bytes());
        let mut printer = Serializer::with_formatter(Vec::new(), formatter);
        let _ = value.serialize(&mut printer);
        String::from_utf8_lossy(&printer.into_inner())
            .replace('\n', &format!("{}{indent}", newline(self.text)))
    }
}
