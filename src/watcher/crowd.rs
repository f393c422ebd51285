//! Keeps many pings at once from becoming a flood of banners.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::compose;
use crate::channel::{Audience, Ping};
use crate::core::Time;
use crate::sys;

/// More sessions than this within [`BURST`] are told of in one ping.
pub const MOST_BANNERS: usize = 4;
const BURST: Duration = Duration::from_secs(3);
const GATHERING: Duration = Duration::from_millis(300);
const MOST_DIGESTS: usize = 32;

#[derive(Default)]
pub struct Crowd {
    /// When each session last had a banner of its own.
    recent: BTreeMap<String, Time>,
    /// Not yet told of.
    waiting: Vec<Ping>,
    pub due: Option<Time>,
    last_digest: Time,
    /// The tag of each digest that is out, and the tags that it stands for.
    digests: Vec<(String, BTreeSet<String>)>,
}

impl Crowd {
    /// Returns what to send now. The rest waits for [`Crowd::digest`].
    pub fn admit(&mut self, ping: Ping, now: Time) -> Option<Ping> {
        self.recent.retain(|tag, at| now.since(*at) < BURST && *tag != ping.tag);
        self.waiting.retain(|old| old.tag != ping.tag);
        if self.recent.len() < MOST_BANNERS || ping.audience == Audience::Away {
            self.recent.insert(ping.tag.clone(), now);
            return Some(ping);
        }
        self.due = self.due.or(Some((now + GATHERING).max(self.last_digest + BURST)));
        self.waiting.push(ping.clone());
        // An answer needs a message of its own to reply to.
        ping.away.then_some(Ping { audience: Audience::Answerable, ..ping })
    }

    pub fn digest(&mut self, now: Time) -> Option<Ping> {
        self.due.take_if(|due| *due <= now)?;
        let folded = std::mem::take(&mut self.waiting);
        let digest = compose::digest(&sys::token()[..16], &folded)?;
        self.last_digest = now;
        if folded.len() > 1 {
            self.digests.drain(..self.digests.len().saturating_sub(MOST_DIGESTS));
            self.digests
                .push((digest.tag.clone(), folded.into_iter().map(|ping| ping.tag).collect()));
        }
        Some(digest)
    }

    /// Returns the tags of the digests that now stand for nothing.
    pub fn withdraw(&mut self, tag: &str) -> Vec<String> {
        self.waiting.retain(|ping| ping.tag != tag);
        let emptied =
            self.digests.extract_if(.., |(_, members)| members.remove(tag) && members.is_empty());
        emptied.map(|(tag, _)| tag).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::moment::Kind;

    /// The tags that go out at once.
    fn arrive(crowd: &mut Crowd, tags: &str, now: u64) -> String {
        let ping =
            |tag: char| Ping::new(&tag.to_string(), Kind::Done, &tag.to_string(), "Done", "");
        tags.chars().filter_map(|tag| Some(crowd.admit(ping(tag), Time(now))?.tag)).collect()
    }

    #[test]
    fn a_digest_names_the_rest_and_goes_with_the_last_of_them() {
        let mut crowd = Crowd::default();
        assert_eq!(arrive(&mut crowd, "abcdef", 10_000), "abcd");
        let digest = crowd.digest(Time(10_300)).unwrap();
        assert_eq!((digest.title.as_str(), digest.text.as_str()), ("2 more sessions", "e, f"));
        assert_eq!((crowd.withdraw("e"), crowd.withdraw("f")), (vec![], vec![digest.tag]));
    }

    #[test]
    fn nothing_is_told_of_twice() {
        let mut crowd = Crowd::default();
        arrive(&mut crowd, "abcde", 10_000);
        assert_eq!(crowd.digest(Time(10_300)).unwrap().tag, "e");
        arrive(&mut crowd, "f", 10_400);
        crowd.withdraw("f");
        assert!(crowd.digest(Time(20_000)).is_none());
    }
}
