//! The words that a person wrote in a reply by mail, without the quote and the signature.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::text;

const MOST_BYTES: usize = 1 << 20;
/// A line that starts a signature.
const SIGNATURE: &str = r"(?i)^(-- ?|(sent (from|with|via|using)|get outlook|envoyé (de|depuis)|enviado (desde|do)|inviato da|verzonden (vanaf|met)|gesendet (von|mit)) .{0,30}\b(i(phone|pad|os)|android|galaxy|outlook|gmail|mail|phone|mobile|thunderbird|k-9)\b.{0,60}|von (meinem|outlook) .{1,30} gesendet|i(phone|pad)から送信|发自我的.{1,12})$";
/// The same, after an empty line.
const CLOSING: &str = r"(?i)^((best|kind|warm) )?(regards|wishes|sincerely|cheers|best|cordialement|(mit freundlichen|viele|beste) grüßen?)[,.]?$";
/// `From: …`, in any language, with or without bold.
const HEADER: &str = r"^\*?[^\s:：]{1,16}( [^\s:：]{1,12})?[\s\x{a0}]?[:：]";
const DATE: &str = r"\d[:.h]\d\d|\b(19|20)\d\d";

static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [SIGNATURE, CLOSING, HEADER, DATE]
        .map(|pattern| Regex::new(pattern).expect("a constant pattern"))
});

/// What is known of the mail that was answered, and of its reader.
#[derive(Clone, Copy, Default)]
pub struct Known<'a> {
    /// The sender's name and address.
    pub sender: [&'a str; 2],
    /// Its last sentence, which shows a quote that nothing marks.
    pub footer: &'a str,
    /// The reader's, where that has no mark either.
    pub signature: &'a str,
}

/// `None` where they cannot be told from the rest, or there are none.
pub fn own_words(reply: &str, known: Known) -> Option<String> {
    let reply = (reply.len() <= MOST_BYTES).then(|| text::lines(reply).replace('\u{feff}', ""))?;
    let mut lines: Vec<_> = reply.lines().map(str::trim_end).collect();
    lines.truncate(copied_headers(&lines, known).unwrap_or(lines.len()));
    let is_quoted = |line: &&str| line.starts_with('>');
    let mut passages = Vec::new();
    let mut runs = lines.chunk_by(|a, b| is_quoted(a) == is_quoted(b)).peekable();
    while let Some(mut run) = runs.next() {
        if is_quoted(&run[0]) {
            continue;
        }
        // Some programs put the attribution inside the quote.
        let quote_start =
            runs.peek().and_then(|quote| quote.iter().find(|line| !solid(line).is_empty()));
        if quote_start.is_some_and(|line| {
            !(is_dated(line) && (names_sender(line, known) || ends_attribution(line)))
        }) {
            run = before_attribution(trimmed(run), known)?;
        }
        passages.extend(Some(before_signature(run, known.signature)).filter(|it| !it.is_empty()));
    }
    // Answers between the quote's lines would lose their sense without those.
    let [words] = &passages[..] else { return None };
    (!solid(words).contains(&solid(known.footer))).then(|| words.clone())
}

/// The same however it is wrapped or marked.
fn solid(words: &str) -> String {
    words.chars().filter(|c| c.is_alphanumeric()).collect()
}

fn trimmed<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    &lines[..lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1)]
}

fn names_sender(line: &str, known: Known) -> bool {
    known.sender.iter().any(|name| line.to_lowercase().contains(&name.to_lowercase()))
}

fn is_dated(line: &str) -> bool {
    PATTERNS[3].is_match(line)
}

fn ends_attribution(line: &str) -> bool {
    line.ends_with([':', '：']) || line.ends_with(" wrote")
}

/// Outlook copies a few headers, and puts the old mail below them with no marks.
fn copied_headers(lines: &[&str], known: Known) -> Option<usize> {
    let [_, _, header, _] = &*PATTERNS;
    let is_block = |block: &[&str]| {
        names_sender(block[0], known)
            && block.iter().all(|line| !line.starts_with('>') && header.is_match(line))
    };
    let start = lines.windows(3).position(is_block)?;
    let is_rule = |line: &&str| line.starts_with("-----") || line.starts_with("_____");
    let before = trimmed(&lines[..start]);
    Some(before.len() - usize::from(before.last().is_some_and(is_rule)))
}

/// Takes off "On … wrote:", which may be wrapped. `None` if the last line only may be that.
fn before_attribution<'a>(lines: &'a [&'a str], known: Known) -> Option<&'a [&'a str]> {
    let may_be_one =
        |last: &&&str| ends_attribution(last) || (is_dated(last) && names_sender(last, known));
    let Some(last) = lines.last().filter(may_be_one) else { return Some(lines) };
    let paragraph = lines.iter().rev().take(3).take_while(|line| !line.is_empty());
    let dated = paragraph.clone().position(|line| is_dated(line));
    let length = dated.or(names_sender(last, known).then_some(0))? + 1;
    Some(&lines[..lines.len() - length])
}

fn before_signature(lines: &[&str], usual: &str) -> String {
    let [signature, closing, ..] = &*PATTERNS;

    let (usual, usual_start) = (solid(usual), usual.lines().next().unwrap_or_default().trim());
    let is_signature = |at: &usize| {
        let is_usual =
            || lines.len() - at < 100 && solid(&lines[*at..].concat()).starts_with(&usual);
        signature.is_match(lines[*at])
            || (*at > 0 && lines[at - 1].is_empty() && closing.is_match(lines[*at]))
            || (!usual.is_empty() && lines[*at].trim() == usual_start && is_usual())
    };
    let end = (0..lines.len()).find(is_signature).unwrap_or(lines.len());
    lines[..end].join("\n").trim().into()
}
