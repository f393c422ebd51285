//! Every session's state as text for a phone.

use crate::core::{Session, secrets, text};
use crate::hosts::Host;
use crate::ping::channel::Reach;
use crate::sessions::Row;

/// How much may be said of a session, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// A name can be a branch, or words of the user's.
    Projects,
    Names,
    Everything,
}

impl Detail {
    pub fn on(reach: Reach) -> Detail {
        if reach == Reach::OutsideWithoutDetail { Detail::Projects } else { Detail::Everything }
    }

    pub fn name(self, row: &Row) -> String {
        match (self, row.far) {
            (Detail::Projects, Some(far)) => far.prefixed(&row.project()),
            (Detail::Projects, None) => row.project(),
            _ => row.name.to_string(),
        }
    }
}

pub fn overview(rows: &[Row], hosts: &[Host], detail: Detail) -> String {
    let glyphs = crate::tmux::options::Options::default();
    let line = |row: &Row| {
        let place = row.location().map_or_default(|location| format!(" ({location})"));
        let masked = row.session().filter(|_| detail == Detail::Everything).map(Session::masked);
        let more = masked.iter().flat_map(|session| [session.title(), session.detail()]);
        let more = more
            .filter(|text| !text.is_empty() && *text != row.project() && *text != row.name.word);
        let more: String =
            more.map(|text| format!("\n    {}", text::clip(&secrets::mask(&text), 80))).collect();
        format!(
            "{} {}{place}: {}{more}",
            glyphs.glyph(row.standing(), false),
            detail.name(row),
            row.state
        )
    };
    let absent = hosts.iter().filter(|host| host.absence().is_some());
    let absent = absent.map(|host| format!("✗ {} is out of reach", host.name));
    let lines: Vec<_> = rows.iter().map(line).chain(absent).collect();
    if lines.is_empty() { "No sessions.".into() } else { lines.join("\n") }
}
