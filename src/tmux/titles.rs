//! Has tmux tell when a pane's title changes in more than its animation.

use super::command::{Command, quote, set_hidden};

const VARIABLE: &str = "CLAUDE_STATE_TITLE_";
/// Follows the title and its pattern, so that a `*` can follow the pattern. With no pattern, any title fits.
const END: &str = "-end-";
const MOST_CHARACTERS: usize = 200;

/// For `pane-title-changed`. It runs `command` if the pane has a pattern that its title does not fit.
pub(super) fn unless_expected(command: &str) -> String {
    let pattern = format!("#{{E:##{{{VARIABLE}#{{pane_id}}#}}}}");
    let differs = format!("#{{?#{{m:{pattern}*,#{{pane_title}}{END}}},,1}}");
    format!("if-shell -F {} {}", quote(&differs), quote(command))
}

/// Any character may stand for a spinner's, and for punctuation, which may blink or mean something in a pattern.
pub fn pattern(title: &str) -> String {
    let is_kept = |c: char| {
        c.is_ascii_alphanumeric()
            || !(c.is_ascii() || c.is_control() || ('\u{2800}'..='\u{28ff}').contains(&c))
    };
    let start: String =
        title.chars().take(MOST_CHARACTERS).map(|c| if is_kept(c) { c } else { '?' }).collect();
    let is_cut = title.chars().nth(MOST_CHARACTERS).is_some();
    start + if is_cut { "" } else { END }
}

pub fn expect(pane: &str, pattern: Option<&str>) -> Command {
    set_hidden(&format!("{VARIABLE}{pane}"), pattern)
}
