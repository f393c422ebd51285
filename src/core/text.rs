//! Other people's text, made into short, harmless lines.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

const LINE_BYTES: usize = 1000;
const SENTENCE_BYTES: usize = 300;

/// Controls, and the marks that reorder what follows them.
fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most `bytes` bytes, with an ellipsis where something was cut. No word of ASCII is cut in two:
/// the start of a credential could no longer be recognised and masked.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let (kept, rest) =
        text.split_at(text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8())));
    let in_word = |c: char| c.is_ascii_graphic();
    format!("{}…", if rest.starts_with(in_word) { kept.trim_end_matches(in_word) } else { kept })
}

/// One line with single spaces and nothing that a terminal would act on.
pub fn line(text: &str) -> String {
    let text = shorten(text.trim_start(), LINE_BYTES);
    let words = text.split(|c: char| c.is_whitespace() || is_hidden(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Like [`line`], but newlines and tabs stay.
pub fn lines(text: &str) -> String {
    text.chars().filter(|&c| c == '\n' || c == '\t' || !is_hidden(c)).collect()
}

/// Like [`lines`], but the sequences that set a style stay too.
pub fn styled_lines(text: &str) -> String {
    let keep = |(at, part): (usize, &str)| {
        let end = part.find(|c: char| !c.is_ascii_digit() && !"[;:".contains(c));
        let is_style =
            at > 0 && part.starts_with('[') && end.is_some_and(|end| part[end..].starts_with('m'));
        // A link's address is no part of what the screen shows.
        let shown = if at > 0 && part.starts_with(']') { "" } else { part };
        let shown = if at > 0 { shown.trim_prefix('\\') } else { shown };
        format!("{}{}", if is_style { "\x1b" } else { "" }, lines(shown))
    };
    text.split('\x1b').enumerate().map(keep).collect()
}

/// With a backslash before each of the `special` characters.
pub fn backslashed(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Of the line in which the byte at `position` is, from 1.
pub fn line_number(text: &[u8], position: usize) -> usize {
    text[..position].split(|&byte| byte == b'\n').count()
}

pub fn first_words(line: &str) -> String {
    clip(&line.split(' ').take(8).collect::<Vec<_>>().join(" "), 48)
}

/// The columns that a line takes.
pub fn width(line: &str) -> usize {
    let Some(other) = line.bytes().position(|byte| !byte.is_ascii()) else { return line.len() };
    // The last of the ASCII may be the start of an emoji, such as a keycap.
    let plain = other.saturating_sub(1);
    plain + line[plain..].width()
}

/// At most `columns` wide, with an ellipsis where something was cut.
pub fn clip(text: &str, columns: usize) -> String {
    if width(text) <= columns {
        return text.into();
    }
    // Finding graphemes is slow, and plain ASCII has one in each byte.
    let start =
        text.get(..columns).filter(|start| start.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
    if let Some(start) = start.filter(|start| !start.is_empty()) {
        return format!("{}…", start[..columns - 1].trim_end());
    }
    let mut used = 0;
    let fits = |grapheme: &&str| {
        used += width(grapheme);
        used < columns
    };
    let kept: String = text.graphemes(true).take_while(fits).collect();
    if columns == 0 { kept } else { format!("{}…", kept.trim_end()) }
}

/// Exactly `columns` wide.
pub fn pad(text: &str, columns: usize) -> String {
    let text = clip(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(width(&text))))
}

/// `40s`, `4m`, `3h`, `2d`.
pub fn age(age: std::time::Duration) -> String {
    match age.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Block {
    Prose,
    /// A heading, a table or code: used only where there is no prose.
    Other,
}

/// The blocks of a Markdown text, without their markup.
fn blocks(markdown: &str) -> impl Iterator<Item = (Block, String)> {
    let mut events =
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let mut kind = Block::Prose;
    std::iter::from_fn(move || {
        let mut text = String::new();
        loop {
            match events.next()? {
                Event::Text(part) | Event::Code(part) => text += &part,
                Event::InlineHtml(part) | Event::Html(part) => text += &part,
                Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::TableCell) => text += " ",
                Event::Start(Tag::Heading { .. } | Tag::Table(_)) if text.is_empty() => {
                    kind = Block::Other
                }
                Event::Start(Tag::CodeBlock(_)) if text.is_empty() => kind = Block::Other,
                Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::Table) => {
                    return Some((std::mem::replace(&mut kind, Block::Prose), text));
                }
                Event::Start(Tag::List(_) | Tag::CodeBlock(_))
                | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::HtmlBlock)
                    if !text.is_empty() =>
                {
                    return Some((kind, text));
                }
                _ => {}
            }
        }
    })
}

pub fn first_sentence(markdown: &str) -> String {
    let start = &markdown[..markdown.floor_char_boundary(4 * LINE_BYTES)];
    let prose = blocks(start).find(|(kind, _)| *kind == Block::Prose);
    let text = prose.or_else(|| blocks(start).next()).map_or_default(|(_, text)| text);
    sentences(&line(&shorten(&text, SENTENCE_BYTES))).next().unwrap_or_default().into()
}

/// The question that a reply ends with.
pub fn closing_question(markdown: &str) -> Option<String> {
    const MARKS: [char; 3] = ['?', '？', '؟'];
    // Every hook for a finished turn asks, so most replies are turned away without being parsed.
    markdown.trim_end().lines().next_back().filter(|last| last.contains(MARKS))?;
    let (_, text) = blocks(markdown).last().filter(|(kind, _)| *kind == Block::Prose)?;
    let text = line(&text[text.ceil_char_boundary(text.len().saturating_sub(LINE_BYTES))..]);
    let last = sentences(&text).last()?;
    last.trim_end_matches([')', '"', '”']).ends_with(MARKS).then(|| last.into())
}

/// Unicode's sentences, but `Foo.Bar` and `a?b` stay whole: replies are full of code.
fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    line.split_sentence_bound_indices().filter_map(move |(at, part)| {
        let end = at + part.len();
        let ends = end == line.len() || !part.ends_with(|c: char| c.is_ascii_graphic());
        ends.then(|| line[std::mem::replace(&mut start, end)..end].trim())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_sentence_has_no_markup() {
        for (reply, sentence) in [
            ("Fixed the signup email. All tests pass.", "Fixed the signup email."),
            (
                "## Summary\n\nI **fixed** `a.rs` in [v1.2](http://x). More.",
                "I fixed a.rs in v1.2.",
            ),
            ("```sh\nls\n```\n- Added `a?b=1`, e.g. for us\n- Two", "Added a?b=1, e.g. for us"),
            ("# Only a heading", "Only a heading"),
            ("Kept <b>x</b> and snake_case_names.", "Kept <b>x</b> and snake_case_names."),
            ("修好了。测试通过。", "修好了。"),
            ("", ""),
        ] {
            assert_eq!(first_sentence(reply), sentence);
        }
    }

    #[test]
    fn only_a_question_at_the_very_end_counts() {
        let asked = closing_question("Fixed it.\n\nTests pass. **Should I push?**");
        assert_eq!(asked.as_deref(), Some("Should I push?"));
        assert_eq!(closing_question("Why did it fail? A typo."), None);
        assert_eq!(closing_question("Run:\n```\nls a?\n```"), None);
    }

    #[test]
    fn lines_hold_no_controls_and_columns_count_width() {
        assert_eq!(line(" a\tb\n\x1b[31mc\u{202e}d "), "a b [31mc d");
        assert_eq!(pad("日本語です", 6), "日本… ");
        assert_eq!(clip("abc", 0), "");
        let screen = "\x1b[1;31ma\x1b[2J\x1b]52;c;eA==\x1b\\b\x07\n";
        assert_eq!(styled_lines(screen), "\x1b[1;31ma[2Jb\n");
    }
}
