//! Keeps many pings at once from becoming a flood of banners: past the first few, one names them all.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::Time;

/// More sessions than this within [`BURST`] are told of in one ping, the digest.
pub const MOST_BANNERS: usize = 4;
const BURST: Duration = Duration::from_secs(3);
/// How long a digest waits for more to join it.
const GATHERING: Duration = Duration::from_millis(300);
const MOST_DIGESTS: usize = 32;

/// Each ping is known by its tag.
#[derive(Default)]
pub struct Burst {
    /// When each last had a banner of its own.
    recent: HashMap<String, Time>,
    waiting: Vec<String>,
    pub due: Option<Time>,
    last_digest: Time,
    /// The tag of each digest that is out, and the tags that it stands for.
    digests: Vec<(String, BTreeSet<String>)>,
}

impl Burst {
    /// Whether to send it now. If not, it waits for [`Burst::digest`].
    pub fn admit(&mut self, tag: &str, always: bool, now: Time) -> bool {
        self.recent.retain(|known, at| now.since(*at) < BURST && known != tag);
        self.waiting.retain(|known| known != tag);
        let admitted = always || self.recent.len() < MOST_BANNERS;
        if admitted {
            self.recent.insert(tag.into(), now);
        } else {
            self.due = self.due.or(Some((now + GATHERING).max(self.last_digest + BURST)));
            self.waiting.push(tag.into());
        }
        admitted
    }

    /// The tags that are due to be told of. If they are several, their digest gets the tag `new_tag`.
    pub fn digest(&mut self, new_tag: &str, now: Time) -> Vec<String> {
        if self.due.take_if(|due| *due <= now).is_none() || self.waiting.is_empty() {
            return Vec::new();
        }
        self.last_digest = now;
        if self.waiting.len() > 1 {
            self.digests.drain(..self.digests.len().saturating_sub(MOST_DIGESTS));
            self.digests.push((new_tag.into(), self.waiting.iter().cloned().collect()));
        }
        std::mem::take(&mut self.waiting)
    }

    /// Returns the tags of the digests that now stand for nothing.
    pub fn withdraw(&mut self, tag: &str) -> Vec<String> {
        self.waiting.retain(|known| known != tag);
        let emptied = self.digests.extract_if(.., |(_, all)| all.remove(tag) && all.is_empty());
        emptied.map(|(tag, _)| tag).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_names_the_rest_once_and_goes_with_the_last_of_them() {
        let mut burst = Burst::default();
        let admitted =
            ["a", "b", "c", "d", "e", "f", "g"].map(|tag| burst.admit(tag, false, Time(10_000)));
        assert_eq!(admitted, [true, true, true, true, false, false, false]);
        assert!(burst.withdraw("g").is_empty() && burst.digest("x", Time(10_299)).is_empty());
        assert_eq!(burst.digest("x", Time(10_300)), ["e", "f"]);
        assert!(burst.digest("y", Time(20_000)).is_empty());
        assert_eq!((burst.withdraw("e"), burst.withdraw("f")), (vec![], vec!["x".into()]));
    }
}
