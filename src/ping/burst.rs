//! Keeps many pings at once from becoming a flood of banners.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::compose;
use super::news::{Audience, News, Subject};
use crate::core::{Session, State, Time};
use crate::sys;

/// More sessions than this within [`BURST`] are told of in one ping.
pub const MOST_BANNERS: usize = 4;
const BURST: Duration = Duration::from_secs(3);
const GATHERING: Duration = Duration::from_millis(300);
const MOST_DIGESTS: usize = 32;

#[derive(Default)]
pub struct Burst {
    /// When each session last had a banner of its own.
    recent: BTreeMap<String, Time>,
    /// Not yet told of.
    pub waiting: Vec<News>,
    pub due: Option<Time>,
    last_digest: Time,
    /// The tag of each digest that is out, and the tags that it stands for.
    digests: Vec<(String, BTreeSet<String>)>,
}

impl Burst {
    /// Returns what to send now. The rest waits for [`Burst::digest`].
    pub fn admit(&mut self, news: News, now: Time) -> Option<News> {
        self.recent.retain(|tag, at| now.since(*at) < BURST && *tag != news.tag);
        self.waiting.retain(|old| old.tag != news.tag);
        if self.recent.len() < MOST_BANNERS || news.audience == Audience::Away {
            self.recent.insert(news.tag.clone(), now);
            return Some(news);
        }
        self.due = self.due.or(Some((now + GATHERING).max(self.last_digest + BURST)));
        // An answer needs a message of its own to reply to.
        let split = news.away_since.is_some() && news.audience == Audience::Everyone;
        let audience = if split { Audience::Unanswerable } else { news.audience };
        self.waiting.push(News { audience, ..news.clone() });
        split.then_some(News { audience: Audience::Answerable, ..news })
    }

    /// One ping for all that wait. A click goes to the most urgent of them.
    pub fn digest(&mut self, now: Time) -> Option<News> {
        self.due.take_if(|due| *due <= now)?;
        let folded = std::mem::take(&mut self.waiting);
        let first = folded.iter().min_by_key(|news| news.kind)?.clone();
        self.last_digest = now;
        if folded.len() == 1 {
            return Some(first);
        }
        let tag = sys::token()[..16].to_owned();
        self.digests.drain(..self.digests.len().saturating_sub(MOST_DIGESTS));
        self.digests.push((tag.clone(), folded.iter().map(|news| news.tag.clone()).collect()));
        let projects = folded.iter().filter_map(News::session).map(compose::project);
        let state = first.session().and_then(Session::state).unwrap_or(State::Done);
        Some(News {
            tag,
            subject: Subject::Digest(projects.map(String::from).collect(), state),
            ..first
        })
    }

    /// Returns the tags of the digests that now stand for nothing.
    pub fn withdraw(&mut self, tag: &str) -> Vec<String> {
        self.waiting.retain(|news| news.tag != tag);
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
    fn arrive(burst: &mut Burst, tags: &str, now: u64) -> String {
        let news = |tag: char| {
            let session = Session { project: tag.into(), ..Session::default() };
            News::new(tag.into(), Kind::Done, Subject::Waiting(Box::new(session), None))
        };
        tags.chars().filter_map(|tag| Some(burst.admit(news(tag), Time(now))?.tag)).collect()
    }

    #[test]
    fn a_digest_names_the_rest_and_goes_with_the_last_of_them() {
        let mut burst = Burst::default();
        assert_eq!(arrive(&mut burst, "abcdef", 10_000), "abcd");
        let digest = compose::ping(&burst.digest(Time(10_300)).unwrap(), false);
        assert_eq!((digest.title.as_str(), digest.text.as_str()), ("2 more sessions", "e, f"));
        assert_eq!((burst.withdraw("e"), burst.withdraw("f")), (vec![], vec![digest.tag]));
    }

    #[test]
    fn nothing_is_told_of_twice() {
        let mut burst = Burst::default();
        arrive(&mut burst, "abcde", 10_000);
        assert_eq!(burst.digest(Time(10_300)).unwrap().tag, "e");
        arrive(&mut burst, "f", 10_400);
        burst.withdraw("f");
        assert!(burst.digest(Time(20_000)).is_none());
    }
}
