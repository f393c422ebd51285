//! Reads an agent's prompt off its screen: a box between two rules, whose first line has a marker.

use regex_lite::Regex;

#[derive(Clone, Copy, Default)]
struct Style {
    dim: bool,
    inverse: bool,
}

/// The reply as text that no agent takes for a command.
pub fn harmless(reply: &str) -> String {
    // `!`, `/`, `#`, `?` and more have meanings at the start, and a bare `exit` has one too.
    let is_plain = reply.starts_with(char::is_alphanumeric)
        && !["exit", "quit"].contains(&reply.to_lowercase().as_str());
    // The last space closes a completion menu, and keeps a backslash from swallowing Enter.
    format!("{}{} ", if is_plain { "" } else { "Reply: " }, reply.replace('\t', "    "))
}

/// `folded` is the pattern for what a prompt shows in place of a long paste.
pub fn holds_only(held: &str, pasted: &str, folded: &str) -> bool {
    let solid = |text: &str| text.split_whitespace().collect::<String>();
    solid(held) == solid(pasted)
        || Regex::new(&format!("^{folded}$")).is_ok_and(|it| it.is_match(held))
}

/// The text in the box that the cursor is in, without a dim suggestion. `screen` has SGR codes.
pub fn read(screen: &str, cursor_line: usize, marker: char) -> Option<String> {
    let lines = cells(screen);
    let is_rule = |line: &Vec<(char, Style)>| line.iter().filter(|(c, _)| *c == '─').count() >= 10;
    let top = lines.get(..cursor_line)?.iter().rposition(is_rule)?;
    let bottom = cursor_line + lines[cursor_line..].iter().position(is_rule)?;
    let mut inside = lines[top + 1..bottom].join(&(' ', Style::default()));
    inside.retain(|(c, _)| *c != '│');
    let text: String = inside.iter().map(|(c, _)| c).collect();
    let text = text.trim_start().strip_prefix(marker)?.trim();
    inside.retain(|(c, _)| !c.is_whitespace());
    let is_suggestion = inside[1..].split_first().is_some_and(|((_, first), rest)| {
        // The cursor is drawn over a suggestion's first character.
        (first.dim || (first.inverse && !rest.is_empty()))
            && rest.iter().all(|(_, style)| style.dim)
    });
    Some(if is_suggestion { "" } else { text }.into())
}

/// Each character with its style, which carries over from one line to the next.
fn cells(screen: &str) -> Vec<Vec<(char, Style)>> {
    let (mut lines, mut style) = (vec![Vec::new()], Style::default());
    for (index, part) in screen.split("\x1b[").enumerate() {
        let (codes, text) = part.split_once('m').filter(|_| index > 0).unwrap_or(("-", part));
        let mut codes = codes.split(';');
        while let Some(code) = codes.next() {
            match code {
                "" | "0" => style = Style::default(),
                "2" | "22" => style.dim = code == "2",
                "7" | "27" => style.inverse = code == "7",
                "38" | "48" | "58" => {
                    _ = if codes.next() == Some("2") { codes.nth(2) } else { codes.next() }
                }
                _ => {}
            }
        }
        for c in text.chars() {
            match (c, lines.last_mut()) {
                ('\n', _) | (_, None) => lines.push(Vec::new()),
                (_, Some(line)) => line.push((c, style)),
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(inside: &str) -> Option<String> {
        let rule = format!("\x1b[0m\x1b[38;5;2m{}", "─".repeat(40));
        read(&format!("❯ an earlier prompt\n{rule}\n{inside}\n{rule}\n  ? for shortcuts\n"), 2, '❯')
    }

    #[test]
    fn an_empty_prompt_may_show_a_dim_suggestion() {
        for empty in
            ["\x1b[39m❯\u{a0}\x1b[7m", "❯ \x1b[7mT\x1b[0;2mry \"fix it\"", "❯ \x1b[2mrun the tests"]
        {
            assert_eq!(prompt(empty).as_deref(), Some(""), "{empty:?}");
        }
    }

    #[test]
    fn drafts_and_other_screens_are_not_empty() {
        assert_eq!(prompt("❯\u{a0}two\n  lines \x1b[7m").as_deref(), Some("two   lines"));
        assert_eq!(prompt("❯\u{a0}\x1b[7mx").as_deref(), Some("x"));
        assert_eq!(prompt("❯ \x1b[7mg\x1b[0m\x1b[38;5;248mrey").as_deref(), Some("grey"));
        assert_eq!(prompt("!\u{a0}\x1b[7m"), None);
        assert_eq!(prompt(" Do you want to proceed?\n ❯ 1. Yes"), None);
        assert_eq!(read("$ \n", 0, '❯'), None);
    }

    #[test]
    fn no_reply_starts_a_command() {
        let typed = ["!rm -r .", "/clear", "exit", "yes\\"].map(harmless);
        assert_eq!(typed, ["Reply: !rm -r . ", "Reply: /clear ", "Reply: exit ", "yes\\ "]);
    }
}
