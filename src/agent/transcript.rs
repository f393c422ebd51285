//! Searches a transcript from its end. Transcripts grow past 100 MB, so none is read whole.

use std::path::Path;

use super::json::Object;
use crate::core::{Identity, Offset, Time, WallTime};
use crate::sys::files;

const KIB: u64 = 1024;

type Pick<'a, T> = &'a dyn Fn(&Object) -> Option<T>;

/// The first result of `pick`, going back from the end. Only lines with one of `markers` are parsed.
pub fn search<T>(path: Option<&Path>, markers: &[&str], pick: Pick<T>) -> Option<T> {
    search_end(path?, u64::MAX, markers, pick)
}

/// As [`search`], among the entries added since the latest hook. Their times alone cannot tell
/// that: after the clock is set back, old entries look new.
pub fn search_new<T>(session: &Identity, markers: &[&str], pick: Pick<T>) -> Option<T> {
    let path = session.transcript.as_deref()?;
    search_end(path, size(path).saturating_sub(session.transcript_size), markers, pick)
}

pub fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

fn search_end<T>(path: &Path, most_bytes: u64, markers: &[&str], pick: Pick<T>) -> Option<T> {
    for limit in [32 * KIB, 256 * KIB, 2048 * KIB] {
        let (tail, whole) = files::read_end(path, limit.min(most_bytes)).ok()?;
        let lines =
            tail.lines().rev().filter(|line| markers.iter().any(|marker| line.contains(marker)));
        let found =
            lines.filter_map(|line| Object::parse(line).ok()).find_map(|entry| pick(&entry));
        if found.is_some() || whole || limit >= most_bytes {
            return found;
        }
    }
    None
}

pub fn time(entry: &Object, clock: Offset) -> Time {
    let stamp = entry.text("timestamp").and_then(|text| WallTime::from_rfc3339(&text));
    stamp.map_or(Time(0), |stamp| clock.to_time(stamp))
}
