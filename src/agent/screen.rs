//! Reads an agent's screen: its prompt, a box between two rules with a marker, or a choice.

use crate::core::Sight;
use crate::tmux::Capture;

/// The headings of menus that the user opens with a flag.
const MENUS: [&str; 3] = ["resume session", "resume a previous", "fork a previous"];

#[derive(Clone, Copy, Default)]
struct Style {
    dim: bool,
    inverse: bool,
    /// The numbers that name its colour, if that is not the default.
    colour: Option<[u8; 4]>,
}

/// What stands between the rules above and below the cursor, as one line.
fn boxed(screen: &Capture) -> Option<Vec<(char, Style)>> {
    let (lines, cursor_line) = (cells(&screen.text), screen.cursor_line);
    let is_rule =
        |line: &Vec<(char, Style)>| line.iter().filter(|(c, _)| "─▄▀".contains(*c)).count() >= 10;
    let top = lines.get(..cursor_line)?.iter().rposition(is_rule)?;
    let bottom = cursor_line + lines[cursor_line..].iter().position(is_rule)?;
    let mut inside = lines[top + 1..bottom].join(&(' ', Style::default()));
    inside.retain(|(c, _)| !"│\u{200b}".contains(*c));
    (bottom > cursor_line).then_some(inside)
}

/// The same as text, for a prompt with no marker.
pub fn bare_prompt(screen: &Capture) -> Option<String> {
    Some(boxed(screen)?.iter().map(|(c, _)| c).collect::<String>().trim().into())
}

/// The lines of a box that has a bar on its left and `╹` at the bar's foot, if the cursor is in that.
pub fn barred(screen: &Capture) -> Option<Vec<String>> {
    let lines: Vec<Vec<char>> =
        cells(&screen.text).iter().map(|line| line.iter().map(|(c, _)| *c).collect()).collect();
    let left = lines
        .get(screen.cursor_line)
        .filter(|_| screen.shows_cursor)?
        .iter()
        .position(|c| *c == '┃')?;
    let has_bar = |line: &Vec<char>| line.get(left) == Some(&'┃');
    let top = lines[..screen.cursor_line]
        .iter()
        .rposition(|line| !has_bar(line))
        .map_or(0, |above| above + 1);
    let bottom = top + lines[top..].iter().position(|line| !has_bar(line))?;
    let foot = lines[bottom].get(left..)?.strip_prefix(&['╹'])?;
    // A sidebar may stand to the right of the box.
    let width = Some(foot.iter().take_while(|c| **c == '▀').count()).filter(|width| *width > 0);
    let text = |line: &Vec<char>| {
        line[left + 1..].iter().take(width.unwrap_or(usize::MAX)).collect::<String>().trim().into()
    };
    Some(lines[top..bottom].iter().map(text).collect())
}

/// The text after the marker in the box that the cursor is in, without a dim suggestion.
pub fn prompt(screen: &Capture, marker: char) -> Option<String> {
    let mut inside = boxed(screen)?;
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

/// The prompt of Gemini CLI, and of those made from it. `*` marks the mode that approves everything.
pub fn hinted_prompt(screen: &Capture) -> Option<String> {
    let held = prompt(screen, '>').or_else(|| prompt(screen, '*'))?;
    Some(if held.ends_with("your message or @path/to/file") { String::new() } else { held })
}

/// Whether the box holds a hint in a colour of its own, with the cursor on its first character.
pub fn has_coloured_hint(screen: &Capture) -> bool {
    let inside = boxed(screen).unwrap_or_default();
    let [(_, marker), (' ', _), (_, first), rest @ ..] = &inside[..] else { return false };
    let mut colours =
        rest.iter().filter(|(c, _)| !c.is_whitespace()).map(|(_, style)| style.colour);
    let hint = colours.next().flatten();
    // Commands and paths in a draft have the marker's colour.
    let is_apart = hint.is_some() && hint != marker.colour && hint != first.colour;
    screen.cursor_column == 2 && is_apart && colours.all(|colour| colour == hint)
}

/// For the same agents, where their title says nothing.
pub fn hinted_sight(screen: &Capture) -> Option<Sight> {
    let works = || lines(screen).iter().rev().take(14).any(|line| line.contains("esc to cancel"));
    let at_prompt =
        hinted_prompt(screen).map(|_| if works() { Sight::Works } else { Sight::Rests });
    at_prompt.or_else(|| choice(screen).map(Sight::Asks))
}

/// The lines down to the last that has text, without styles or a frame.
pub fn lines(screen: &Capture) -> Vec<String> {
    let plain = |line: &Vec<(char, Style)>| line.iter().map(|(c, _)| c).collect::<String>();
    let mut lines: Vec<_> = cells(&screen.text)
        .iter()
        .map(plain)
        .map(|it| it.trim_matches([' ', '│']).to_owned())
        .collect();
    lines.truncate(lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1));
    // Text that was only printed, as by `cat`, leaves the cursor in view below it.
    if screen.shows_cursor && screen.cursor_line >= lines.len() { Vec::new() } else { lines }
}

/// What a dialog at the end of the screen asks: a marked option, with a number or with keys below it.
pub fn choice(screen: &Capture) -> Option<String> {
    let mut lines = lines(screen);
    lines.retain(|line| !line.is_empty());
    let option = |line: &'_ String| {
        Some(line.strip_prefix(['❯', '›', '>', '●', '→'])?.strip_prefix(' ')?.to_owned())
    };
    let marked =
        lines.iter().rposition(|line| option(line).is_some()).filter(|at| lines.len() - at < 16)?;
    let is_numbered = option(&lines[marked])?
        .split_once(". ")
        .is_some_and(|(number, _)| number.parse::<u8>().is_ok());
    let footer = lines[marked + 1..].iter().rfind(|line| line.contains(char::is_alphabetic));
    let footer =
        footer.map(|line| line.to_lowercase()).or(lines.get(marked + 1).map(|_| String::new()))?;
    let has_keys = ["enter to", "enter confirm", "enter select", "esc to"]
        .iter()
        .any(|keys| footer.contains(keys));
    let has_words = |line: &&String| line.contains(char::is_alphabetic);
    let mut above: Vec<_> = lines[..marked].iter().rev().take_while(has_words).take(40).collect();
    above.reverse();
    let is_menu =
        lines.iter().any(|line| MENUS.iter().any(|it| line.to_lowercase().starts_with(it)));
    let asks = |line: &&&String| {
        line.split(' ').any(|word| word.ends_with('?')) || line.starts_with("Choose ")
    };
    let heading =
        above.iter().find(asks).or(above.iter().find(|line| line.ends_with(':'))).or(above.first());
    // With no words above it, the mark is a prompt's, under its rule.
    heading.filter(|_| (is_numbered || has_keys) && !is_menu).map(|line| line.to_string())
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
                "39" => style.colour = None,
                "38" | "48" | "58" => {
                    let count = if codes.next() == Some("2") { 3 } else { 1 };
                    let mut numbers = [38, 0, 0, 0];
                    numbers[1..=count]
                        .fill_with(|| codes.next().and_then(|it| it.parse().ok()).unwrap_or(0));
                    style.colour = if code == "38" { Some(numbers) } else { style.colour };
                }
                _ => {
                    if let Ok(basic @ (30..=37 | 90..=97)) = code.parse() {
                        style.colour = Some([basic, 0, 0, 0]);
                    }
                }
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
        super::prompt(
            &at(2, &format!("❯ an earlier prompt\n{rule}\n{inside}\n{rule}\n  ? for shortcuts\n")),
            '❯',
        )
    }

    fn at(cursor_line: usize, text: &str) -> Capture {
        Capture { text: text.into(), cursor_line, shows_cursor: true, ..Capture::default() }
    }

    #[test]
    fn a_barred_box_ends_at_its_foot_and_leaves_out_a_sidebar() {
        let text = "  ┃ earlier\n\n  ┃ a draft   Context\n  ┃ Build     9 tokens\n  ╹▀▀▀▀▀▀▀▀▀▀\n";
        assert_eq!(barred(&at(2, text)).unwrap(), ["a draft", "Build"]);
        assert_eq!(barred(&at(0, text)), None);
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
        assert_eq!(super::prompt(&at(0, "$ \n"), '❯'), None);
    }

    #[test]
    fn a_choice_at_the_end_of_the_screen_is_a_dialog() {
        let asks = |text: &str, shows_cursor| {
            let (text, title, cursor_line) = (text.into(), String::new(), 20);
            choice(&Capture {
                cursor_column: 0,
                text,
                title,
                cursor_line,
                shows_cursor,
                shell: 0,
                in_copy_mode: false,
                has_own_input: true,
            })
        };
        let key = "old\n──────────\n Found a key\n Use it?\n   Yes\n ❯ No\n\n enter to confirm";
        assert_eq!(asks(key, false).as_deref(), Some("Use it?"));
        assert_eq!(
            asks("⣿⣿\nHooks need review\n9 are new.\n› 1. Review\n  2. Trust", false).as_deref(),
            Some("Hooks need review")
        );
        // As `cat` leaves it, and the user's own menu.
        assert_eq!(asks(key, true), None);
        assert_eq!(asks("Resume Session\n╭──╮\nshop\n❯ fix it\nesc to close", false), None);
    }
}
