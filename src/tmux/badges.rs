//! The formats that show a state in a window's tab and in a pane's border.

use super::options::Options;
use super::{QUESTION, SEEN, STATE, literal};
use crate::core::Standing::{self, Dialog, Done, Idle, Question, Seen, SeenQuestion, Working};

/// The state's glyph, and perhaps its word, in its style. Fit to stand inside a conditional.
fn badge(options: &Options, standing: Standing, word: &str) -> String {
    let inside = |text: &str| literal(text).replace(',', "#,").replace('}', "#}");
    let style: String =
        options.style(standing).split(',').map(|part| format!("#[{part}]")).collect();
    let glyph = |ascii| inside(options.glyph(standing, ascii));
    let gap = if word.is_empty() { "" } else { " " };
    // A tab's badge stands inside a theme's colours, which have to go on after it.
    format!(
        "{gap}#[push-default]#[none]{style} #{{?client_utf8,{},{}}}{word} #[default]",
        glyph(false),
        glyph(true)
    )
}

/// Shows the most urgent badge. `states` expands to [`marks`] for each pane.
fn choice(options: &Options, states: &str, with_word: bool) -> String {
    let order = [
        (Dialog, "needs-you"),
        (Question, "doneq."),
        (Done, "done."),
        (Working, "working"),
        (SeenQuestion, "doneq"),
        (Seen, "done"),
        (Idle, "idle"),
    ];
    order.into_iter().rev().fold(String::new(), |otherwise, (standing, pattern)| {
        let word = if with_word { format!(" {}", standing.state()) } else { String::new() };
        let badge = badge(options, standing, &word);
        format!("#{{?#{{m:*{pattern}*,{states}}},{badge},{otherwise}}}")
    })
}

/// A pane's state, `q` if its reply asks, `1` if it was seen, and a full stop.
fn marks() -> String {
    format!("#{{{STATE}}}#{{?{QUESTION},q,}}#{{{SEEN}}}.")
}

pub fn tab(options: &Options) -> String {
    choice(options, &format!("#{{P:{}}}", marks()), false)
}

pub fn border(options: &Options) -> String {
    choice(options, &marks(), true)
}
