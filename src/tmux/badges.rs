//! The formats that show a state in a window's tab and in a pane's border.

use super::options::Options;
use super::{SEEN, STATE, literal};
use crate::core::State::{self, Done, Idle, NeedsYou, Working};

/// The state's glyph, and perhaps its word, in its style. Fit to stand inside a conditional.
fn badge(options: &Options, state: State, seen: bool, word: &str) -> String {
    let inside = |text: &str| literal(text).replace(',', "#,").replace('}', "#}");
    let style: String =
        options.style(state, seen).split(',').map(|part| format!("#[{part}]")).collect();
    let glyph = |ascii| inside(options.glyph(state, ascii));
    // With a gap, a tab's badge would stand nearer to the next tab than to its own.
    let gap = if word.is_empty() { "" } else { " " };
    format!("{gap}{style} #{{?client_utf8,{},{}}}{word} #[default]", glyph(false), glyph(true))
}

/// Shows the most urgent badge. `states` expands, for each pane, to its state, `1` if seen, and `.`.
fn choice(options: &Options, states: &str, with_word: bool) -> String {
    let order = [(NeedsYou, false), (Done, false), (Working, false), (Done, true), (Idle, false)];
    order.into_iter().rev().fold(String::new(), |otherwise, (state, seen)| {
        let end = if state == Done && !seen { "." } else { "" };
        let word = if with_word { format!(" {state}") } else { String::new() };
        let badge = badge(options, state, seen, &word);
        format!("#{{?#{{m:*{state}{end}*,{states}}},{badge},{otherwise}}}")
    })
}

pub fn tab(options: &Options) -> String {
    choice(options, &format!("#{{P:#{{{STATE}}}#{{{SEEN}}}.}}"), false)
}

pub fn border(options: &Options) -> String {
    choice(options, &format!("#{{{STATE}}}#{{{SEEN}}}."), true)
}
