//! Turns sessions' moments into pings, and hands them to the channels.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use super::compose;
use super::crowd::{Crowd, MOST_BANNERS};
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

pub struct Pings {
    config: config::Pings,
    pairings: Pairings,
    /// Tells when the configuration or the pairings have changed.
    stamps: Option<[Option<(u64, i64, i64)>; 2]>,
    queues: Vec<Queue>,
    pending: Arc<()>,
    /// Held back until the records that say so are saved, so that none is sent twice.
    ready: Vec<Ping>,
    /// Urgent pings have their own, so that a dialog is never lost among finished turns.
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
        let digests = self.crowds.iter_mut().flat_map(|crowd| crowd.withdraw(tag));
        for tag in digests.chain([tag.into()]) {
            self.queues.iter().for_each(|queue| queue.withdraw(&tag, &self.pending));
        }
    }

    pub fn next_flush(&self) -> Option<Time> {
        self.crowds.iter().filter_map(|crowd| crowd.due).chain(self.status_due).min()
    }

    pub fn flush(&mut self, board: &Board, modes: Modes) {
        let now = sys::now();
        let admit = |ping: Ping| self.crowds[usize::from(ping.kind.is_urgent())].admit(ping, now);
        let mut out: Vec<_> = self.ready.drain(..).filter_map(admit).collect();
        out.extend(self.crowds.iter_mut().filter_map(|crowd| crowd.digest(now)));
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
