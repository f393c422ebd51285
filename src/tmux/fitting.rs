//! Lets each client's status line choose the widest layout of the summary that it has room for.
//!
//! Only tmux knows how wide the user's segments are, with their clocks and commands, and only as it
//! draws them. So the watcher writes several layouts, and a format measures and chooses.

use super::{Command, set_global};

pub const MOST_LAYOUTS: usize = 10;
/// The user's `status-format[0]` without the summary, to be measured.
pub const THEIRS: &str = "@claude_measured";
/// The format that chooses, in which `ROOM` stands for the free columns.
pub const CHOICE: &str = "@claude_fit";
const LAST_RESORT: &str = "@claude_fit_none";
pub const SEGMENT: &str = "#{?@claude_summary,#[nolist norange]\
    #{E:#{s/ROOM/#{e|-:#{client_width},#{w:#{T:@claude_measured}}}/:@claude_fit}} ,}";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layouts {
    /// The widest first.
    pub fitting: Vec<String>,
    /// For a line with no room at all. It takes its columns from the window list, and then from `status-right`.
    pub last_resort: String,
}

impl Layouts {
    pub fn options(&self) -> impl Iterator<Item = (String, Option<&str>)> {
        let numbered =
            (0..MOST_LAYOUTS).map(|at| (option(at), self.fitting.get(at).map(String::as_str)));
        let last_resort = Some(self.last_resort.as_str()).filter(|line| !line.is_empty());
        numbered.chain([(LAST_RESORT.into(), last_resort)])
    }

    pub fn unset() -> Vec<Command> {
        Layouts::default().options().map(|(name, _)| set_global(&name, None)).collect()
    }
}

fn option(at: usize) -> String {
    format!("{CHOICE}_{at}")
}

/// The value of [`CHOICE`]. The layouts hold users' text, so they are named here and never expanded.
pub fn choice() -> String {
    // tmux cuts the window list first, then the right side from its left end, and the left side last.
    let sides =
        "#{T;=/#{status-left-length}:status-left}#{T;=/#{status-right-length}:status-right}";
    let is_cut = format!("#{{e|>=:#{{w:{sides}#{{{LAST_RESORT}}}}},#{{client_width}}}}");
    let last_resort = format!("#{{?{is_cut},#[align=left],#[align=right]}}#{{{LAST_RESORT}}}");
    (0..MOST_LAYOUTS).rev().fold(last_resort, |narrower, at| {
        let (layout, next) = (option(at), option(at + 1));
        // While the window list is whole, the narrowest takes less from it than the last resort would.
        let fits = format!("#{{&&:#{{{layout}}},#{{e|>:ROOM,#{{?{next},#{{w:{layout}}},-1}}}}}}");
        format!("#{{?{fits},#[align=right]#{{{layout}}},{narrower}}}")
    })
}

/// The markers of a window list that is cut take no room while it is whole.
pub fn measurable(format: &str) -> String {
    format.replace("#[list=left-marker]<#[list=right-marker]>", "")
}
