//! The most columns that a client's own status line can take, until a tmux hook tells of a change.
//!
//! It is worked out from the formats as they are written: expanding them would run the user's commands.

use super::fitting::{LEFT, RIGHT, THEIRS, measurable};
use super::titles::NAMES_WINDOW;

/// What stands between the sides of tmux's own line, as [`measurable`] leaves it.
const TABS: &str = "#{W:#{T:window-status-format}#{?window_end_flag,,#{window-status-separator}},\
    #{T:window-status-current-format}#{?window_end_flag,,#{window-status-separator}}}";
/// All that a window can have at once.
const FLAGS: &str = "#!~*MZ";
/// More tabs than this leave room on hardly any screen, and are not worth asking for.
const MOST_WINDOWS: usize = 30;

/// A client's format that prints what [`read`] takes. Each field starts with `next`.
pub fn fields(next: &str) -> String {
    // No hook may tell when such a name grows.
    let name = format!("#{{?{NAMES_WINDOW},,#{{n:window_name}}}}");
    let tab = |format| format!("{next}#I {name} #{{{format}}}#{{window-status-separator}}");
    format!(
        "#{{?#{{e|<=:#{{session_windows}},{MOST_WINDOWS}}},\
         {next}#{{{THEIRS}}}{next}#{{status-left-length}}{next}#{{status-right-length}}#{{W:{},{}}},}}",
        tab("window-status-format"),
        tab("window-status-current-format")
    )
}

/// `None` if the line has a part with no limit, such as a path in each tab.
pub fn read(fields: &[&str]) -> Option<usize> {
    let [line, left, right, tabs @ ..] = fields else { return None };
    // tmux 3.6 has another name for that flag.
    if line.replace("loop_last_flag", "window_end_flag") != [LEFT, TABS, RIGHT].concat() {
        return None;
    }
    let sides = [left, right].map(|length| length.parse().ok().filter(|length| *length > 0));
    sides.into_iter().chain(tabs.iter().map(|tab| of_tab(tab))).sum()
}

/// In bytes, of which no text has fewer than it has columns.
fn of_tab(field: &str) -> Option<usize> {
    let mut parts = field.splitn(3, ' ');
    let (index, name) = (parts.next()?.len(), parts.next()?.parse().ok()?);
    let (mut rest, mut bytes) = (measurable(parts.next()?), 0);
    for (part, most) in [
        ("#{?window_flags,#{window_flags}, }", FLAGS.len()),
        ("#{window_flags}", FLAGS.len()),
        ("#F", FLAGS.len()),
        ("#{window_index}", index),
        ("#I", index),
        ("#{window_name}", name),
        ("#W", name),
    ] {
        bytes += rest.matches(part).count() * most;
        rest = rest.replace(part, "");
    }
    (!rest.contains(['#', '%'])).then_some(bytes + rest.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_whose_every_part_has_a_limit_has_a_ceiling() {
        let usual = [LEFT, TABS, RIGHT].concat();
        let with_tab = |tab: &str| read(&[&usual, "10", "40", &format!("12 5 {tab}")]);
        assert_eq!(with_tab("#I:#W#{?window_flags,#{window_flags}, } "), Some(50 + 15));
        assert_eq!(with_tab("#[fg=#ff0000] #W #{window_name} "), Some(50 + 13));
        for tab in ["#T", "#{pane_current_path}", "#(date)", "%A", "#{E:@theme}", "##W"] {
            assert_eq!(with_tab(tab), None, "{tab}");
        }
        assert_eq!(read(&[&usual, "10", "0"]), None);
        assert_eq!(read(&["#{T:status-left}", "10", "40"]), None);
    }
}
