//! The pings of a machine that others follow. Each goes to one machine: the one where the user is.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::news::{Audience, News, Subject};
use super::outbox;
use crate::core::{Skew, Time};
use crate::hosts::HostName;
use crate::hosts::protocol::{FarPing, Id, MOST_PINGS};
use crate::sessions::far;
use crate::sys::{self, files, log, notes};

const FOLDER: &str = "handed";
const LAST_FOLLOWER: &str = "last-follower";
/// How long a ping that nothing will withdraw is kept for a machine that is out of reach.
const KEPT: Duration = Duration::from_mins(10);

#[derive(Serialize, Deserialize)]
struct Handed {
    id: Id,
    at: Time,
    /// `None` until the machines have said where the user is.
    to: Option<Id>,
    news: News,
}

#[derive(Default)]
pub struct Handover {
    /// It gets the pings that no machine can take just now, when it is back.
    pub last_follower: Option<Id>,
    /// By tag. Each is also in a file.
    handed: HashMap<String, Handed>,
    /// The followers have yet to be told.
    pub has_changed: bool,
}

impl Handover {
    pub fn open() -> Handover {
        let folder = outbox::folder(FOLDER);
        let load = |tag: String| files::load(&folder.join(&tag)).map(|handed| (tag, handed));
        let handed = files::names(&folder).into_iter().filter_map(load).collect();
        Handover { last_follower: notes::current(LAST_FOLLOWER), handed, has_changed: false }
    }

    pub fn note_follower(&mut self, machine: &Id) {
        self.last_follower = Some(machine.clone());
        log::failure(notes::update(LAST_FOLLOWER, |last| *last = self.last_follower.clone()));
    }

    pub fn offer(&mut self, news: News) {
        let now = sys::now();
        let is_old = |it: &Handed| is_final(&it.news) && now.since(it.at) > KEPT;
        let oldest =
            self.handed.values().min_by_key(|it| it.at).filter(|_| self.handed.len() >= MOST_PINGS);
        let old: Vec<_> = self
            .handed
            .values()
            .filter(|it| is_old(it))
            .chain(oldest)
            .map(|it| it.news.tag.clone())
            .collect();
        old.iter().for_each(|tag| _ = self.withdraw(tag));
        self.keep(Handed { id: Id::of(&sys::token()), at: now, to: None, news });
    }

    fn keep(&mut self, handed: Handed) {
        log::failure(files::save(&outbox::folder(FOLDER).join(&handed.news.tag), &handed));
        self.handed.insert(handed.news.tag.clone(), handed);
        self.has_changed = true;
    }

    pub fn withdraw(&mut self, tag: &str) -> Option<News> {
        let handed = self.handed.remove(tag)?;
        let _ = std::fs::remove_file(outbox::folder(FOLDER).join(tag));
        self.has_changed = true;
        Some(handed.news)
    }

    pub fn is_undecided(&self) -> bool {
        self.handed.values().any(|handed| handed.to.is_none())
    }

    /// Gives each ping that has no machine yet to this one. With none, they are returned.
    pub fn decide(&mut self, machine: Option<&Id>) -> Vec<News> {
        let open: Vec<_> = self
            .handed
            .iter()
            .filter(|(_, it)| it.to.is_none())
            .map(|(tag, _)| tag.clone())
            .collect();
        let Some(machine) = machine else {
            return open.iter().filter_map(|tag| self.withdraw(tag)).collect();
        };
        for tag in open {
            self.handed
                .remove(&tag)
                .into_iter()
                .for_each(|it| self.keep(Handed { to: Some(machine.clone()), ..it }));
        }
        Vec::new()
    }

    /// Each standing ping's tag and id.
    pub fn standing_at(&self, machine: &Id) -> HashMap<Id, Id> {
        let theirs = self.handed.iter().filter(|(_, it)| it.to.as_ref() == Some(machine));
        theirs.map(|(tag, it)| (Id::of(tag), it.id.clone())).collect()
    }

    pub fn to_send(&self, tag: &Id) -> Option<FarPing> {
        let Handed { id, news, .. } = self.handed.get(&**tag)?;
        let (used_tools, summary, aside) = match &news.subject {
            Subject::Waiting { used_tools, summary, .. } => (*used_tools, summary.clone(), None),
            Subject::Aside(_, aside) => (false, None, Some(aside.clone())),
            Subject::Digest(..) | Subject::Test => return None,
        };
        let (id, kind, is_recap) = (id.clone(), news.kind, news.audience == Audience::Away);
        let (about, name, session) =
            (Id::of(&news.key.as_ref()?.tag()), news.name.clone(), news.session()?.clone());
        Some(
            FarPing { id, kind, is_recap, about, name, session, used_tools, summary, aside }
                .mirror(Skew::default()),
        )
    }
}

/// Nothing will withdraw it: it tells of something that is over.
pub fn is_final(news: &News) -> bool {
    !matches!(&news.subject, Subject::Waiting { session, .. } if session.state().is_some())
}

/// A host's tag as ours.
pub fn own_tag(host: &HostName, tag: &Id) -> String {
    far::key(host, tag).tag()
}

pub fn received(host: &HostName, tag: &Id, ping: FarPing) -> News {
    let FarPing { kind, is_recap, about, name, session, used_tools, summary, aside, .. } = ping;
    let subject = match aside {
        Some(aside) => Subject::Aside(Box::new(session), aside),
        None => Subject::Waiting { session: Box::new(session), used_tools, summary },
    };
    News {
        key: Some(far::key(host, &about)),
        name: format!("{host}:{name}"),
        audience: if is_recap { Audience::Away } else { Audience::Everyone },
        ..News::new(own_tag(host, tag), kind, subject)
    }
}
