//! Turns sessions' moments into pings, and keeps a crowd of them from becoming a flood.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use super::compose;
use super::sources::{Sender, Wake};
use crate::away;
use crate::board::{Board, Row};
use crate::channel::queue::Queue;
use crate::channel::{self, Audience, Ping, ntfy};
use crate::config::{self, Config, Pairings};
use crate::core::moment::{Kind, Manners, Step};
use crate::core::{Session, Time};
use crate::modes::Modes;
use crate::store::Key;
use crate::sys::{self, files, log};

/// More sessions than this within [`BURST`] are told of in one ping.
const MOST_BANNERS: usize = 4;
const BURST: Duration = Duration::from_secs(3);
const GATHERING: Duration = Duration::from_millis(300);

/// Urgent pings have a crowd of their own, so that a dialog is never lost among finished turns.
#[derive(Default)]
struct Crowd {
    /// When each session last had a banner of its own.
    recent: BTreeMap<String, Time>,
    folded: Vec<Ping>,
    due: Option<Time>,
    sent: Time,
}

pub struct Pings {
    config: config::Pings,
    pairings: Pairings,
    /// Tells when the configuration or the pairings have changed.
    stamps: Option<[Option<(u64, i64, i64)>; 2]>,
    queues: Vec<Queue>,
    pending: Arc<()>,
    /// Held back until the records that say so are saved, so that none is sent twice.
    ready: Vec<Ping>,
    crowds: [Crowd; 2],
    /// The tags whose summary is being written, and has not been overtaken.
    summarising: BTreeSet<String>,
    status: Option<String>,
    status_due: Option<Time>,
    sender: Sender,
}

impl Pings {
    pub fn new(sender: Sender) -> Pings {
        Pings {
            config: config::Pings::default(),
            pairings: Pairings::default(),
            stamps: None,
            queues: Vec::new(),
            pending: Arc::default(),
            ready: Vec::new(),
            crowds: Default::default(),
            summarising: BTreeSet::new(),
            status: None,
            status_due: None,
            sender,
        }
    }

    pub fn config(&self) -> &config::Pings {
        &self.config
    }

    pub fn pairings(&self) -> &Pairings {
        &self.pairings
    }

    /// A file with a mistake leaves the last good settings in force.
    pub fn configure(&mut self) {
        let stamp = |path| {
            std::fs::metadata(path).ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
        };
        let stamps = Some([Config::path(), Pairings::path()].map(stamp));
        let before = std::mem::replace(&mut self.stamps, stamps);
        if before == stamps {
            return;
        }
        let last_good =
            if before.is_some() { self.config.clone() } else { config::Pings::reticent() };
        let config = log::failure(Config::load()).map_or(last_good, |config| config.pings);
        let pairings = log::failure(Pairings::load()).unwrap_or(self.pairings.clone());
        if (&config, &pairings) != (&self.config, &self.pairings) {
            self.queues =
                channel::routes(&config, &pairings).into_iter().map(Queue::start).collect();
            (self.config, self.pairings) = (config, pairings);
        }
    }

    pub fn is_sending(&self) -> bool {
        Arc::strong_count(&self.pending) > 1
            || !self.ready.is_empty()
            || self.crowds.iter().any(|crowd| crowd.due.is_some())
    }

    /// Returns when to ask again.
    pub fn consider(
        &mut self,
        key: &Key,
        session: &mut Session,
        looking: bool,
        modes: Modes,
        now: Time,
    ) -> Option<Time> {
        for (kind, lead, text) in
            std::mem::take(&mut session.asides).into_iter().map(|aside| aside.ping())
        {
            if !looking && if kind == Kind::Cwd { self.config.cwd } else { self.config.subagents } {
                let ping = compose::about(key, session, kind, lead, &text, modes);
                // Its own tag, or it would replace a dialog's ping.
                self.ready.push(Ping { tag: sys::digest(&ping.tag), ..ping });
            }
        }
        let config::Pings { remind_after, remind_job_after, .. } = self.config;
        let manners =
            Manners { remind_after, remind_job_after, looking, away_since: modes.away_since };
        loop {
            match session.next_ping(manners, now) {
                Step::Send(kind) => self.compose(key, session, kind, Audience::Everyone, modes),
                Step::Recap(kind) => self.compose(key, session, kind, Audience::Away, modes),
                Step::Withdraw => self.withdraw(&key.tag()),
                Step::WaitUntil(due) => return Some(due),
                Step::Nothing => return None,
            }
        }
    }

    fn compose(
        &mut self,
        key: &Key,
        session: &Session,
        kind: Kind,
        audience: Audience,
        modes: Modes,
    ) {
        if self.queues.is_empty() {
            return;
        }
        let ping = Ping { audience, ..compose::moment(key, session, kind, modes) };
        self.summarising.remove(&ping.tag);
        let wants_summary =
            self.config.summary && ping.kind == Kind::Done && !modes.is_muted(sys::now());
        if !wants_summary || self.summarising.len() >= MOST_BANNERS {
            return self.ready.push(ping);
        }
        self.summarising.insert(ping.tag.clone());
        let (sender, pending) = (self.sender.clone(), self.pending.clone());
        let (reply, model) = (session.turn.message.clone(), self.config.summary_model.clone());
        std::thread::spawn(move || {
            let text = log::failure(compose::summary(&reply, &model)).unwrap_or(ping.text.clone());
            sender.send(Wake::Summary(Box::new(Ping { text, ..ping })));
            drop(pending);
        });
    }

    pub fn summarised(&mut self, ping: Ping) {
        if self.summarising.remove(&ping.tag) {
            self.ready.push(ping);
        }
    }

    pub fn withdraw(&mut self, tag: &str) {
        self.summarising.remove(tag);
        self.ready.retain(|ping| ping.tag != tag);
        let mut tags = vec![tag.to_owned()];
        for (urgent, crowd) in self.crowds.iter_mut().enumerate() {
            let was_folded = crowd.folded.extract_if(.., |ping| ping.tag == tag).count() > 0;
            tags.extend((was_folded && crowd.folded.is_empty()).then(|| format!("crowd{urgent}")));
        }
        for tag in tags {
            self.queues.iter().for_each(|queue| queue.withdraw(&tag, &self.pending));
        }
    }

    pub fn next_flush(&self) -> Option<Time> {
        self.crowds.iter().filter_map(|crowd| crowd.due).chain(self.status_due).min()
    }

    pub fn flush(&mut self, board: &Board, modes: Modes) {
        let now = sys::now();
        let mut out = Vec::new();
        for ping in self.ready.drain(..) {
            let crowd = &mut self.crowds[usize::from(ping.kind.is_urgent())];
            crowd.recent.retain(|tag, at| now.since(*at) < BURST && *tag != ping.tag);
            crowd.folded.retain(|old| {
                old.tag != ping.tag && (crowd.due.is_some() || now.since(crowd.sent) < BURST)
            });
            if crowd.recent.len() < MOST_BANNERS || ping.audience == Audience::Away {
                crowd.recent.insert(ping.tag.clone(), now);
                out.push(ping);
            } else {
                // An answer needs a message of its own to reply to.
                out.extend(
                    ping.away.then(|| Ping { audience: Audience::Answerable, ..ping.clone() }),
                );
                crowd.due = crowd.due.or(Some((now + GATHERING).max(crowd.sent + BURST)));
                crowd.folded.push(ping);
            }
        }
        for (urgent, crowd) in self.crowds.iter_mut().enumerate() {
            if crowd.due.take_if(|due| *due <= now).is_some() {
                crowd.sent = now;
                out.extend(compose::digest(&format!("crowd{urgent}"), &crowd.folded));
            }
        }
        for ping in out.into_iter().filter(|_| !modes.is_muted(now)) {
            let ping = compose::placed(ping, board);
            if ping.away && ping.address.is_some() {
                log::failure(away::ledger::change(|ledger| {
                    ledger.last_pinged.clone_from(&ping.address)
                }));
            }
            self.queues.iter().for_each(|queue| queue.send(&ping, &self.pending));
        }
        if self.status_due.is_some_and(|due| due <= now) {
            self.send_status(now);
        }
    }

    /// Keeps the paired ntfy topic's one message about every session.
    pub fn show_status(&mut self, rows: &[Row], modes: Modes) {
        let status =
            (modes.is_away() && self.pairings.ntfy.is_some()).then(|| away::overview(rows, false));
        if status != self.status {
            self.status = status;
            let soon = sys::now() + Duration::from_secs(1);
            self.status_due =
                Some(self.status_due.filter(|_| self.status.is_some()).unwrap_or(soon));
        }
    }

    fn send_status(&mut self, now: Time) {
        self.status_due = None;
        let Some((queue, topic)) = self
            .queues
            .iter()
            .find(|queue| queue.name == ntfy::PAIRED)
            .zip(self.pairings.ntfy.as_ref())
        else {
            return;
        };
        let Some(status) = &self.status else { return queue.withdraw(ntfy::STATUS, &self.pending) };
        let gap =
            Duration::from_secs(if topic.server.0 == ntfy::PUBLIC_SERVER { 15 * 60 } else { 10 });
        self.status_due = files::update("status-budget", |spent: &mut Time| spend(spent, gap, now))
            .unwrap_or(None);
        if self.status_due.is_none() {
            let ping = Ping::new(ntfy::STATUS, Kind::Done, "Sessions", status, "");
            queue.send(&Ping { away: true, ..ping }, &self.pending);
        }
    }
}

/// Allows one update for each `gap`, with twenty to spare. Returns when the next is allowed, if not now.
fn spend(spent_until: &mut Time, gap: Duration, now: Time) -> Option<Time> {
    let ahead = spent_until.since(now);
    if ahead > 20 * gap {
        return Some(now + (ahead - 20 * gap).min(gap));
    }
    *spent_until = now + ahead + gap;
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_changes_leaves_most_of_the_public_limit_for_pings() {
        let mut spent = Time(0);
        let seconds = (0..86_400).map(|second| Time(1_000_000_000 + second * 1000));
        let sent =
            seconds.filter(|now| spend(&mut spent, Duration::from_secs(15 * 60), *now).is_none());
        assert_eq!(sent.count(), 116);
    }
}
