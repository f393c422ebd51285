//! Lets each client's status line choose the widest layout of the summary that it has room for.
//!
//! Only tmux knows how wide the user's segments are, with their clocks and commands, and only as it
//! draws them. So the watcher writes several layouts, and a format measures and chooses. It runs
//! whenever the line is drawn, which a spinner in a title causes ten times a second.

use super::command::{Command, set_hidden};
use super::scan;

/// Each is named by one digit.
pub const MOST_LAYOUTS: usize = 10;
/// Stands for the last resort, where a digit stands for a layout.
const NO_ROOM: char = 'X';
/// The user's `status-format[0]` without the summary, to be measured.
pub const THEIRS: &str = "@claude_measured";
/// The format that chooses. The names of the other variables start with it too.
const CHOICE: &str = "CLAUDE_STATE_FIT";
/// The sides of tmux's own line, each within its limit.
pub(super) const LEFT: &str = "#{T;=/#{status-left-length}:status-left}";
pub(super) const RIGHT: &str = "#{T;=/#{status-right-length}:status-right}";
pub const SEGMENT: &str = "#{?@claude_summary,#[nolist norange]#{E:CLAUDE_STATE_FIT} ,}";

#[derive(Default)]
pub struct Layouts {
    /// The widest first, each with its columns.
    pub fitting: Vec<(String, usize)>,
    /// For a line with no room at all. It takes its columns from the window list, and then from `status-right`.
    pub last_resort: String,
    /// The columns of the widest client.
    pub screen: usize,
    /// The columns that every client has free whatever its own line shows, as far as is known.
    pub sure_room: usize,
}

/// tmux's hidden variables, by name. `None` for one that is unset.
pub type Variables = Vec<(String, Option<String>)>;

/// The commands that make these of what tmux is known to have.
pub fn write(wanted: &Variables, known: &Variables) -> Vec<Command> {
    let changed = wanted.iter().filter(|variable| !known.contains(variable));
    changed.map(|(name, value)| set_hidden(name, value.as_deref())).collect()
}

impl Layouts {
    pub fn variables(&self) -> Variables {
        let any = Some(&self.last_resort).filter(|line| !line.is_empty());
        let numbered = (0..MOST_LAYOUTS)
            .map(|at| (digit(at), self.fitting.get(at).map(|(line, _)| line)))
            .chain([(NO_ROOM, any)]);
        let lines = numbered.flat_map(|(key, line)| {
            [
                (format!("{CHOICE}_LINE_{key}"), line.cloned()),
                (format!("{CHOICE}_{key}"), any.map(|_| placed(key))),
            ]
        });
        let choice = [
            (format!("{CHOICE}_TABLE"), any.map(|_| self.table())),
            (CHOICE.into(), any.map(|_| self.choice())),
        ];
        lines.chain(choice).collect()
    }

    /// Cuts the table to the free columns, and takes the layout whose key is then last. That measures
    /// only once, though a format has no way to keep a value.
    fn choice(&self) -> String {
        if self.fitting.first().is_some_and(|(_, columns)| *columns < self.sure_room) {
            return placed(digit(0));
        }
        let room = format!("#{{e|-:#{{client_width}},#{{T;w:{THEIRS}}}}}");
        format!("#{{E:##{{E:{CHOICE}_#{{=-1:#{{=/{room}:{CHOICE}_TABLE}}}}#}}}}")
    }

    /// The key for each number of free columns, from one. A cut to none or fewer keeps the last key.
    fn table(&self) -> String {
        // While the window list is whole, the narrowest takes less from it than the last resort would.
        let narrowest = self.fitting.len().checked_sub(1);
        let key = |room| {
            let widest = self.fitting.iter().position(|(_, columns)| *columns < room);
            widest.or(narrowest).map_or(NO_ROOM, digit)
        };
        (1..=self.screen).map(key).chain([NO_ROOM]).collect()
    }
}

fn digit(at: usize) -> char {
    char::from(b'0' + at as u8)
}

/// A layout with its alignment. It holds users' text, so it is named here and never expanded.
fn placed(key: char) -> String {
    let line = format!("#{{{CHOICE}_LINE_{key}}}");
    if key != NO_ROOM {
        return format!("#[align=right]{line}");
    }
    // tmux cuts the window list first, then the right side from its left end, and the left side last.
    let is_cut = format!("#{{e|>=:#{{w:{LEFT}{RIGHT}{line}}},#{{client_width}}}}");
    format!("#{{?{is_cut},#[align=left],#[align=right]}}{line}")
}

/// A format as wide as this one while its window list is whole, and quicker: styles take no room, and
/// theirs is most of the work in tmux's own status line.
pub fn measurable(format: &str) -> String {
    let format = format.replace("#[list=left-marker]<#[list=right-marker]>", "");
    let (mut kept, mut rest) = (String::new(), format.as_str());
    while let Some(at) = rest.find('#') {
        let (before, sign) = rest.split_at(at);
        // What a command prints, or a pattern means, may depend on a style in it.
        let is_entered = ["#{W:", "#{?"].iter().any(|start| sign.starts_with(start));
        let whole = if is_entered { Some(2) } else { scan::length(sign) };
        let (length, is_kept) =
            (whole.unwrap_or(sign.len()), whole.is_none() || !sign.starts_with("#["));
        kept.extend([before, if is_kept { &sign[..length] } else { "" }]);
        rest = &sign[length..];
    }
    kept + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_styles_that_are_sure_to_be_drawn_as_such_are_left_out() {
        let styled = "#[fg=#ff0000 #{?a[0],b,}]é#é#{W:#[bold]#I,#{?a,#[fg=red#,bold]x,}}";
        assert_eq!(measurable(styled), "é#é#{W:#I,#{?a,x,}}");
        for kept in ["##[text]", "#(echo '#[bold]')", "#{==:#[bold],#{a}}", "#[open", "#"] {
            assert_eq!(measurable(kept), kept);
        }
    }
}
