//! Searches a transcript from its end. Transcripts grow past 100 MB, so none is read whole.

use std::path::Path;

use super::json::Object;
use crate::core::Time;
use crate::sys::files;

const KIB: u64 = 1024;

/// The first result of `pick`, going back over the entries that hold one of `markers`.
pub fn search<T>(
    path: Option<&Path>,
    markers: &[&str],
    pick: impl Fn(&Object) -> Option<T>,
) -> Option<T> {
    for limit in [32 * KIB, 256 * KIB, 2048 * KIB] {
        let (tail, whole) = files::read_end(path?, limit).ok()?;
        let lines =
            tail.lines().rev().filter(|line| markers.iter().any(|marker| line.contains(marker)));
        let found =
            lines.filter_map(|line| Object::parse(line).ok()).find_map(|entry| pick(&entry));
        if found.is_some() || whole {
            return found;
        }
    }
    None
}

pub fn time(entry: &Object) -> Time {
    entry.text("timestamp").and_then(|text| Time::from_rfc3339(&text)).unwrap_or_default()
}
