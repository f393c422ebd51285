//! Lets each client's status line choose the widest layout of the summary that it has room for.
//!
//! Only tmux knows how wide the user's segments are, with their clocks and commands, and only as it
//! draws them. So the watcher writes several layouts, and a format measures and chooses. It runs
//! whenever the line is drawn, which a spinner in a title causes ten times a second.

use super::command::{Command, set_hidden};

pub const MOST_LAYOUTS: usize = 10;
/// The user's `status-format[0]` without the summary, to be measured.
pub const THEIRS: &str = "@claude_measured";
/// The format that chooses, in which `ROOM` stands for the free columns.
const CHOICE: &str = "CLAUDE_STATE_FIT";
const LAST_RESORT: &str = "CLAUDE_STATE_FIT_NONE";
pub const SEGMENT: &str = "#{?@claude_summary,#[nolist norange]\
    #{E:#{s/ROOM/#{e|-:#{client_width},#{w:#{T:@claude_measured}}}/:CLAUDE_STATE_FIT}} ,}";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layouts {
    /// The widest first, each with its columns.
    pub fitting: Vec<(String, usize)>,
    /// For a line with no room at all. It takes its columns from the window list, and then from `status-right`.
    pub last_resort: String,
}

impl Layouts {
    /// The commands that make these of what tmux has, if that is known.
    pub fn write(&self, before: Option<&Layouts>) -> Vec<Command> {
        let known: Vec<_> = before.into_iter().flat_map(Layouts::variables).collect();
        let changed = self.variables().filter(|variable| !known.contains(variable));
        changed.map(|(name, value)| set_hidden(&name, value.as_deref())).collect()
    }

    fn variables(&self) -> impl Iterator<Item = (String, Option<String>)> {
        let line = |at: usize| self.fitting.get(at).map(|(line, _)| line.clone());
        let numbered = (0..MOST_LAYOUTS).map(move |at| (variable(at), line(at)));
        let any = Some(&self.last_resort).filter(|line| !line.is_empty());
        numbered.chain([
            (LAST_RESORT.into(), any.cloned()),
            (CHOICE.into(), any.map(|_| self.choice())),
        ])
    }

    /// The layouts hold users' text, so they are named here and never expanded.
    fn choice(&self) -> String {
        // tmux cuts the window list first, then the right side from its left end, and the left side last.
        let sides =
            "#{T;=/#{status-left-length}:status-left}#{T;=/#{status-right-length}:status-right}";
        let is_cut = format!("#{{e|>=:#{{w:{sides}#{{{LAST_RESORT}}}}},#{{client_width}}}}");
        let last_resort = format!("#{{?{is_cut},#[align=left],#[align=right]}}#{{{LAST_RESORT}}}");
        self.fitting.iter().enumerate().rfold(last_resort, |narrower, (at, (_, columns))| {
            // While the window list is whole, the narrowest takes less from it than the last resort would.
            let needs = if at + 1 == self.fitting.len() { 0 } else { columns + 1 };
            format!("#{{?#{{e|>=:ROOM,{needs}}},#[align=right]#{{{}}},{narrower}}}", variable(at))
        })
    }
}

fn variable(at: usize) -> String {
    format!("{CHOICE}_{at}")
}

/// A format as wide as this one while its window list is whole, and quicker: styles take no room, and
/// theirs is most of the work in tmux's own status line.
pub fn measurable(format: &str) -> String {
    let format = format.replace("#[list=left-marker]<#[list=right-marker]>", "");
    let (mut kept, mut rest) = (String::new(), format.as_str());
    while let Some(at) = rest.find('#') {
        let (before, sign) = rest.split_at(at);
        // What a command prints, or a pattern means, may depend on a style in it.
        let (length, is_kept) = match sign.as_bytes().get(1) {
            Some(b'[') => closed(sign, b']').map_or((sign.len(), true), |length| (length, false)),
            Some(b'(') => (closed(sign, b')').unwrap_or(sign.len()), true),
            Some(b'{') if !["#{W:", "#{?"].iter().any(|start| sign.starts_with(start)) => {
                (closed(sign, b'}').unwrap_or(sign.len()), true)
            }
            _ => (sign.ceil_char_boundary(2), true),
        };
        kept.extend([before, if is_kept { &sign[..length] } else { "" }]);
        rest = &sign[length..];
    }
    kept + rest
}

/// The length of the `#[…]`, `#(…)` or `#{…}` at the start, with every `#{…}` inside it.
fn closed(format: &str, closer: u8) -> Option<usize> {
    let (mut depth, mut bytes) = (0, format.bytes().enumerate().skip(2));
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'#' => depth += usize::from(bytes.next()?.1 == b'{'),
            b'}' if depth > 0 => depth -= 1,
            _ if byte == closer && depth == 0 => return Some(at + 1),
            _ => {}
        }
    }
    None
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
