//! The `@claude-state-…` options, with their defaults. `docs/tmux.md` is tested against this table.

use std::collections::HashMap;

use crate::core::{Standing, State};

pub const PREFIX: &str = "@claude-state-";

pub const LABELS: [&str; 5] = ["project", "branch", "title", "window", "location"];

pub const DEFAULTS: [(&str, &str); 21] = [
    ("width", ""),
    ("label", "project"),
    ("needs-you-glyph", "!"),
    ("question-glyph", "?"),
    ("done-glyph", "✓"),
    ("working-glyph", "●"),
    ("idle-glyph", "○"),
    ("needs-you-style", "fg=colour231,bg=colour160,bold"),
    ("question-style", "fg=colour222,bg=colour235,bold"),
    ("done-style", "fg=colour120,bg=colour235,bold"),
    ("seen-style", "fg=colour108,bg=colour235"),
    ("working-style", "fg=colour117,bg=colour235"),
    ("idle-style", "fg=colour246,bg=colour235"),
    ("status-right", "on"),
    ("line", "off"),
    ("tabs", "off"),
    ("borders", "off"),
    ("jump-key", "a"),
    ("pick-key", "A"),
    ("back-key", "off"),
    ("click", "on"),
];

/// The options that the user has set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options(HashMap<&'static str, String>);

impl Options {
    /// Formats for the values that [`Options::new`] takes.
    pub fn formats() -> impl Iterator<Item = String> {
        DEFAULTS.iter().map(|(name, _)| format!("#{{{PREFIX}{name}}}"))
    }

    pub fn new<'a>(values: impl Iterator<Item = &'a str>) -> Options {
        let pairs = DEFAULTS.iter().zip(values).filter(|(_, value)| !value.is_empty());
        Options(pairs.map(|((name, _), value)| (*name, value.into())).collect())
    }

    pub fn get(&self, name: &str) -> &str {
        let default = || DEFAULTS.iter().find(|(known, _)| *known == name).map(|(_, value)| *value);
        self.0.get(name).map(String::as_str).or_else(default).unwrap_or_default()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name) == "on"
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn glyph(&self, standing: Standing, ascii: bool) -> &str {
        let chosen = self.get(&format!("{}-glyph", word(standing)));
        match standing.state() {
            _ if !ascii || chosen.is_ascii() => chosen,
            _ if standing.is_question() => "?",
            State::NeedsYou => "!",
            State::Done => "+",
            State::Working => "*",
            State::Idle => "-",
        }
    }

    pub fn style(&self, standing: Standing) -> &str {
        self.get(&format!("{}-style", if standing.is_seen() { "seen" } else { word(standing) }))
    }

    /// What is wrong with the values, one sentence each.
    pub fn mistakes(&self) -> Vec<String> {
        let mistake = |(name, default): &(&str, &str)| {
            let value = self.0.get(name)?.as_str();
            let (right, wanted) = match (*name, *default) {
                ("width", _) => (value.parse::<usize>().is_ok(), "a number of columns"),
                ("label", _) => {
                    (LABELS.contains(&value), "project, branch, title, window or location")
                }
                (_, "on" | "off") if !name.ends_with("-key") => {
                    (["on", "off"].contains(&value), "on or off")
                }
                _ => return None,
            };
            (!right).then(|| format!("{PREFIX}{name} is {value:?}, and takes {wanted}"))
        };
        DEFAULTS.iter().filter_map(mistake).collect()
    }
}

fn word(standing: Standing) -> &'static str {
    if standing.is_question() { "question" } else { standing.state().word() }
}
