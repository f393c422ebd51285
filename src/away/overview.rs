//! Every session's state as text for a phone.

use crate::core::{Session, secrets, text};
use crate::sessions::Row;

pub fn overview(rows: &[Row], detail: bool) -> String {
    let glyphs = crate::tmux::options::Options::default();
    let line = |row: &Row| {
        let place = row.pane.map(|pane| format!(" ({})", pane.location())).unwrap_or_default();
        let (project, masked) =
            (row.project(), row.session().filter(|_| detail).map(Session::masked));
        let more = masked.iter().flat_map(|session| [session.title(), session.detail()]);
        let more = more.filter(|text| !text.is_empty() && *text != project);
        let more: String =
            more.map(|text| format!("\n    {}", text::clip(&secrets::mask(&text), 80))).collect();
        format!("{} {project}{place}: {}{more}", glyphs.glyph(row.state, false), row.state)
    };
    let lines: Vec<_> = rows.iter().map(line).collect();
    if lines.is_empty() { "No sessions.".into() } else { lines.join("\n") }
}
