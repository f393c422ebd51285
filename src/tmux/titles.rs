//! Has tmux tell when a pane's title changes in more than its animation.

use super::command::{Command, quote, set_hidden};
use super::options;

const VARIABLE: &str = "CLAUDE_STATE_TITLE_";
/// Follows the title and its pattern, so that a `*` can follow the pattern. With no pattern, any title fits.
const END: &str = "-end-";
const MOST_CHARACTERS: usize = 200;
/// Whether tmux names the window after its pane's title.
pub(super) const NAMES_WINDOW: &str =
    "#{&&:#{automatic-rename},#{m/r:pane_title|##T,#{automatic-rename-format}}}";

/// The format of the pane's pattern.
fn expected() -> String {
    format!("#{{E:##{{{VARIABLE}#{{pane_id}}#}}}}")
}

fn unless(condition: &str, command: &str) -> String {
    format!("if-shell -F {} '' {}", quote(condition), quote(command))
}

/// For `pane-title-changed`. It runs `command` if the pane has a pattern that its title does not fit.
pub(super) fn unless_expected(command: &str) -> String {
    unless(&format!("#{{m:{}*,#{{pane_title}}{END}}}", expected()), command)
}

/// For `window-renamed`. A name that only repeats a title with a pattern is no news, unless the bar shows it.
pub(super) fn unless_repeated(command: &str) -> String {
    let is_unshown = format!("#{{!=:#{{{}label}},window}}", options::PREFIX);
    unless(&format!("#{{&&:{},#{{&&:{NAMES_WINDOW},{is_unshown}}}}}", expected()), command)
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
