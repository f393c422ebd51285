//! A mail that has come: who wrote it, what it answers, and its text.

use std::sync::LazyLock;

use mail_parser::{DateTime, Message, MessageParser, PartKind};
use regex_lite::Regex;

use super::html;
use crate::core::text;

/// Headers that only a program sets.
const AUTOMATIC: [&str; 4] = [
    "X-Autoreply",
    "X-Autorespond",
    "X-Failed-Recipients",
    "X-MS-Exchange-Generated-Message-Source",
];
/// Before the subject, as some programs write it with no header to say so; or as in a forward.
const NO_ANSWER: &str =
    r"(?i)auto|out of (the )?office|abwesen|absen|vacation|undeliver|^\W*(fwd?|wg|tr|read)\s*:";

/// From a date as mail writes it (RFC 5322).
pub fn unix_second(date: &str) -> Option<u64> {
    DateTime::parse_rfc822(date)?.to_timestamp().try_into().ok()
}

pub struct Letter<'a>(Message<'a>);

impl<'a> Letter<'a> {
    /// From a whole mail, or from some of its headers.
    pub fn parse(bytes: &'a [u8]) -> Option<Letter<'a>> {
        MessageParser::default().parse(bytes).map(Letter)
    }

    pub fn id(&self) -> Option<&str> {
        self.0.message_id()
    }

    pub fn sender(&self) -> String {
        self.0.from().and_then(|from| from.first()?.address()).unwrap_or_default().to_lowercase()
    }

    /// The id of the mail that it replies to.
    pub fn answers(&self) -> Option<&str> {
        self.0.in_reply_to().or(self.0.references())?.last()
    }

    fn header(&self, name: &'static str) -> Option<String> {
        let value = self.0.headers().get(name)?.raw_value();
        Some(String::from_utf8_lossy(value).trim().to_lowercase())
    }

    /// A bounce, or a receipt for delivery or reading.
    pub fn is_report(&self) -> bool {
        self.header("Return-Path").is_some_and(|path| path == "<>")
            || self.0.content_type().is_some_and(|it| it.subtype() == Some("report"))
    }

    /// For a bounce, what the server said.
    pub fn failure(&self) -> Option<String> {
        let status = self
            .0
            .root()
            .parts()
            .find(|part| part.is_content_type("message", "delivery-status"))?;
        let status = String::from_utf8_lossy(&status.decoded()).replace("\n ", " ");
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(text::line);
        field("Action:").filter(|action| action == "failed")?;
        field("Diagnostic-Code:").or(field("Status:"))
    }

    /// Whether a person wrote it as an answer. `subject` is that of the mail that it answers.
    pub fn is_by_hand(&self, subject: &str) -> bool {
        static PREFIX: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(NO_ANSWER).expect("a constant pattern"));
        let is_reaction = self
            .0
            .root()
            .parts()
            .any(|part| part.is_content_type("text", "vnd.google.email-reaction+json"));
        !(self.is_report()
            || is_reaction
            || self.header("Auto-Submitted").is_some_and(|value| !value.starts_with("no"))
            || self
                .header("Precedence")
                .is_some_and(|value| ["bulk", "junk", "auto_reply"].contains(&&*value))
            || AUTOMATIC.iter().any(|name| self.header(name).is_some())
            || PREFIX.is_match(&self.0.subject().unwrap_or_default().replace(subject, "")))
    }

    /// From the HTML if there is any, since that marks quotes and signatures better.
    pub fn text(&self) -> String {
        let parts = self.0.html_body().filter_map(|part| {
            let is = |name, value: &str| {
                let found = part.content_type().and_then(|it| it.attribute(name));
                found.is_some_and(|it| it.eq_ignore_ascii_case(value))
            };
            let text = part.text()?;
            Some(match part.kind() {
                PartKind::Html => html::to_text(&text),
                _ if is("format", "flowed") => unwrap(&text, is("delsp", "yes")),
                _ => text.into(),
            })
        });
        parts.collect::<Vec<_>>().join("\n")
    }
}

/// A line that ends in a space goes on in the next (RFC 3676).
fn unwrap(flowed: &str, drops_space: bool) -> String {
    let unwrapped = |(line, next): (&str, &str)| {
        let stands_alone = |line: &str| line == "-- " || line.starts_with('>');
        let goes_on = line.ends_with(' ') && !stands_alone(line) && !stands_alone(next);
        let line = line.trim_prefix(' ');
        match line.strip_suffix(' ').filter(|_| goes_on) {
            Some(words) => if drops_space { words } else { line }.to_owned(),
            None => format!("{line}\n"),
        }
    };
    flowed.lines().zip(flowed.lines().skip(1).chain([""])).map(unwrapped).collect()
}
