//! An HTML mail as the plain text that its program would have written: quotes behind `>`, and
//! `-- ` before a signature.

use html5gum::{Token, Tokenizer};

const BLOCKS: [&str; 14] = [
    "div",
    "p",
    "blockquote",
    "pre",
    "li",
    "tr",
    "table",
    "hr",
    "h1",
    "h2",
    "h3",
    "h4",
    "ul",
    "ol",
];
const UNSHOWN: [&str; 4] = ["head", "style", "script", "title"];
/// Only this many open elements are kept track of.
const DEEPEST: usize = 64;

/// An open element, and what it makes of the text inside it.
struct Open {
    name: String,
    is_quote: bool,
}

#[derive(Default)]
struct Writer {
    text: String,
    line: String,
    open: Vec<Open>,
}

impl Writer {
    fn is_in(&self, names: &[&str]) -> bool {
        self.open.iter().any(|open| names.contains(&&*open.name))
    }

    fn end_line(&mut self, even_if_empty: bool) {
        let line = std::mem::take(&mut self.line);
        if even_if_empty || !line.is_empty() {
            let mark = if self.open.iter().any(|open| open.is_quote) { "> " } else { "" };
            self.text += &format!("{mark}{}\n", line.replace('\u{a0}', " ").trim_end());
        }
    }

    fn write(&mut self, words: &str) {
        let keeps_spaces = self.is_in(&["pre"]);
        for c in words.chars().filter(|c| !matches!(c, '\u{feff}' | '\r')) {
            match c {
                '\n' if keeps_spaces => self.end_line(true),
                _ if keeps_spaces || !c.is_ascii_whitespace() => self.line.push(c),
                _ if self.line.is_empty() || self.line.ends_with(' ') => {}
                _ => self.line.push(' '),
            }
        }
    }
}

pub fn to_text(html: &str) -> String {
    let mut writer = Writer::default();
    let lower = |bytes: &[u8]| String::from_utf8_lossy(bytes).to_lowercase();
    for Ok(token) in Tokenizer::new(html) {
        match token {
            Token::StartTag(tag) => {
                let name = lower(&tag.name);
                let attribute = |key: &str| tag.attributes.get(key.as_bytes()).map(|it| lower(it));
                let labels: String =
                    ["class", "id", "type"].into_iter().filter_map(attribute).collect();
                let is_block = BLOCKS.contains(&&*name);
                if is_block || name == "br" {
                    writer.end_line(name == "br");
                }
                // An iPhone can give that name to the user's own paragraphs.
                if labels.contains("signature") && !labels.contains("applemailsignature") {
                    writer.end_line(false);
                    writer.line = "--".into();
                    writer.end_line(false);
                }
                if name == "li" {
                    writer.write("- ");
                }
                if name != "hr"
                    && (is_block || UNSHOWN.contains(&&*name))
                    && writer.open.len() < DEEPEST
                {
                    let is_quote = name == "blockquote"
                        || labels.contains("gmail_attr")
                        || labels.contains("_quoted");
                    writer.open.push(Open { name, is_quote });
                }
            }
            Token::EndTag(tag) => {
                if let Some(at) = writer.open.iter().rposition(|open| open.name == lower(&tag.name))
                {
                    writer.end_line(false);
                    writer.open.truncate(at);
                }
            }
            Token::String(words) if !writer.is_in(&UNSHOWN) => {
                writer.write(&String::from_utf8_lossy(&words))
            }
            _ => {}
        }
    }
    writer.end_line(false);
    writer.text
}
