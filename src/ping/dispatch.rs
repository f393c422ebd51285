//! Asks each session whether it has news, and takes that through summaries and bursts to the outbox.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::burst::{Burst, MOST_BANNERS};
use super::channel::{Route, Screens};
use super::news::{Audience, News, Subject};
use super::outbox::{self, Outbox};
use super::settings::Settings;
use crate::agent::{Account, adapter};
use crate::board::Board;
use crate::config;
use crate::core::moment::{Kind, Manners, Step};
use crate::core::{Session, Time, secrets};
use crate::modes::Modes;
use crate::store::Key;
use crate::sys::{self, files, log, process};
use crate::track::Place;

/// The outbox's folder for news that has not reached the channels' queues yet.
const HELD: &str = "held";
/// How many updates of the status may come in a row, ahead of the channel's interval.
const STATUS_BURST: u32 = 10;

pub struct Dispatcher {
    settings: Arc<Settings>,
    routes: Vec<Route>,
    pub outbox: Outbox,
    /// It waits until the record that says that it was sent is saved.
    ready: Vec<News>,
    /// Urgent pings have their own, so that a dialog is never lost among finished turns.
    bursts: [Burst; 2],
    /// By tag, the news whose summary is being written.
    summarising: BTreeMap<String, (News, JoinHandle<Option<String>>)>,
    /// By tag, the account of each session's latest turn.
    accounts: BTreeMap<String, Account>,
    /// The tags that have a file in [`HELD`].
    held: BTreeSet<String>,
    status: Option<String>,
    status_due: Option<Time>,
}

impl Dispatcher {
    /// Takes over what an earlier watcher had not sent.
    pub fn start() -> Dispatcher {
        let (settings, folder) = (Settings::current(), outbox::folder(HELD));
        let held: BTreeSet<_> = files::names(&folder).into_iter().collect();
        Dispatcher {
            routes: settings.routes(),
            settings,
            outbox: Outbox::open(),
            ready: held.iter().filter_map(|tag| files::load(&folder.join(tag))).collect(),
            bursts: Default::default(),
            summarising: BTreeMap::new(),
            accounts: BTreeMap::new(),
            held,
            status: None,
            status_due: None,
        }
    }

    pub fn config(&self) -> &config::Pings {
        &self.settings.pings
    }

    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    pub fn configure(&mut self) {
        let current = Settings::current();
        if !Arc::ptr_eq(&current, &self.settings) {
            (self.routes, self.settings) = (current.routes(), current);
        }
    }

    pub fn has_work(&self) -> bool {
        !self.held.is_empty() || self.status_due.is_some() || self.outbox.is_sending()
    }

    pub fn note_account(&mut self, key: &Key, account: Account) {
        self.accounts.insert(key.tag(), account);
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
        let config::Pings { remind_after, remind_job_after, cwd, subagents, .. } = *self.config();
        let about = |tag, kind, subject| {
            let news = News::new(tag, kind, subject);
            News { key: Some(key.clone()), away_since: modes.away_since, ..news }
        };
        for aside in std::mem::take(&mut session.asides) {
            let (kind, ..) = aside.clone().ping();
            if !looking && if kind == Kind::Cwd { cwd } else { subagents } {
                // Its own tag, or it would replace a dialog's ping.
                let subject = Subject::Aside(Box::new(session.clone()), aside);
                self.ready.push(about(sys::digest(&key.tag()), kind, subject));
            }
        }
        let manners =
            Manners { remind_after, remind_job_after, looking, away_since: modes.away_since };
        loop {
            let (kind, audience) = match session.next_ping(manners, now) {
                Step::Send(kind) => (kind, Audience::Everyone),
                Step::Recap(kind) => (kind, Audience::Away),
                Step::Withdraw => {
                    self.withdraw(&key.tag());
                    continue;
                }
                Step::WaitUntil(due) => return Some(due),
                Step::Nothing => return None,
            };
            if !self.routes.is_empty() && !modes.is_muted(now) {
                let mut copy = Box::new(session.clone());
                let ask =
                    || adapter(session.agent).used_tools(session).filter(|_| kind == Kind::Done);
                copy.turn.used_tools = copy.turn.used_tools.or_else(ask);
                self.add(News { audience, ..about(key.tag(), kind, Subject::Waiting(copy, None)) });
            }
        }
    }

    fn add(&mut self, news: News) {
        self.summarising.remove(&news.tag);
        self.ready.retain(|old| old.tag != news.tag);
        self.hold(&news);
        let wants_summary = self.config().summary
            && news.kind == Kind::Done
            && self.summarising.len() < MOST_BANNERS;
        let account = self.accounts.get(&news.tag).filter(|_| wants_summary).cloned();
        let Some((account, session)) = account.zip(news.session()) else {
            return self.ready.push(news);
        };
        let (agent, reply) = (session.agent, session.turn.message.clone());
        let model = self.config().summary_model.clone();
        // The model could repeat a credential in words that no pattern knows.
        let summarise = move || adapter(agent).summarise(&account, &secrets::mask(&reply), &model);
        let thread = std::thread::spawn(move || log::failure(summarise()));
        self.summarising.insert(news.tag.clone(), (news, thread));
    }

    /// Keeps it for the next watcher, until it is in the channels' queues.
    fn hold(&mut self, news: &News) {
        log::failure(files::save(&outbox::folder(HELD).join(&news.tag), news));
        self.held.insert(news.tag.clone());
    }

    pub fn withdraw(&mut self, tag: &str) {
        self.summarising.remove(tag);
        self.ready.retain(|news| news.tag != tag);
        let digests = self.bursts.iter_mut().flat_map(|burst| burst.withdraw(tag));
        for tag in digests.chain([tag.into()]) {
            self.outbox.withdraw(&tag, &self.routes);
        }
    }

    pub fn next_flush(&self, now: Time) -> Option<Time> {
        let summary = (!self.summarising.is_empty()).then(|| now + Duration::from_millis(50));
        self.bursts.iter().filter_map(|burst| burst.due).chain(self.status_due).chain(summary).min()
    }

    pub fn flush(&mut self, board: &Board, modes: Modes) {
        let now = sys::now();
        for (_, (mut news, thread)) in
            self.summarising.extract_if(.., |_, (_, thread)| thread.is_finished())
        {
            if let Subject::Waiting(_, summary) = &mut news.subject {
                *summary = thread.join().ok().flatten();
            }
            self.ready.push(news);
        }
        let admit = |news: News| self.bursts[usize::from(news.kind.is_urgent())].admit(news, now);
        let mut out: Vec<_> = self.ready.drain(..).filter_map(admit).collect();
        out.extend(self.bursts.iter_mut().filter_map(|burst| burst.digest(now)));
        let waiting = || self.bursts.iter().flat_map(|burst| &burst.waiting);
        // What some channels have had, the next watcher must not give them again.
        let halves: Vec<_> =
            waiting().filter(|news| out.iter().any(|sent| sent.tag == news.tag)).cloned().collect();
        let is_sent = |tag: &String| {
            !self.summarising.contains_key(tag) && !waiting().any(|news| news.tag == *tag)
        };
        for tag in self.held.extract_if(.., is_sent) {
            let _ = std::fs::remove_file(outbox::folder(HELD).join(tag));
        }
        halves.iter().for_each(|news| self.hold(news));
        for news in out.into_iter().filter(|_| !modes.is_muted(now)) {
            self.outbox.send(&News { screens: screens(&news, board), ..news }, &self.routes, modes);
        }
        if self.status_due.is_some_and(|due| due <= now) {
            self.send_status(now);
        }
    }

    /// Drops the accounts of the sessions that have ended.
    pub fn forget_ended(&mut self, board: &Board) {
        if !self.accounts.is_empty() {
            let tags = board.sessions().map(|(name, session)| {
                Key { record: name.clone(), process: session.process }.tag()
            });
            let tags: BTreeSet<_> = tags.collect();
            self.accounts.retain(|tag, _| tags.contains(tag));
        }
    }

    /// The paired channel that keeps one message about every session, and how often it may change.
    fn status_channel(&self) -> Option<(&'static str, Duration)> {
        let mut paired = self.routes.iter().filter(|route| route.policy.answerable);
        paired.find_map(|route| Some((route.name, route.channel.status_interval()?)))
    }

    pub fn show_status(&mut self, modes: Modes, text: impl FnOnce() -> String) {
        let status = (modes.is_away() && self.status_channel().is_some()).then(text);
        if status != self.status {
            self.status = status;
            let soon = sys::now() + Duration::from_secs(1);
            self.status_due =
                Some(self.status_due.filter(|_| self.status.is_some()).unwrap_or(soon));
        }
    }

    fn send_status(&mut self, now: Time) {
        self.status_due = None;
        let Some((channel, interval)) = self.status_channel() else { return };
        if self.status.is_some() {
            let due = files::update("status-pace", |spent: &mut Time| pace(spent, interval, now));
            self.status_due = due.unwrap_or(None);
        }
        if self.status_due.is_none() {
            self.outbox.show_status(channel, self.status.clone());
        }
    }
}

fn screens(news: &News, board: &Board) -> Screens {
    let record = news.key.as_ref().map(|key| &key.record);
    let open = record.filter(|name| board.records.get(name).is_none_or(|record| !record.closed));
    let place = open.and_then(|name| {
        let (server, pane) = name.place()?;
        Some(Place { server: board.servers.get(server)?.server.clone(), pane: pane.into() })
    });
    let outside_tmux = news.key.as_ref().filter(|key| key.record.place().is_none());
    let tty = outside_tmux.and_then(|key| process::terminal(key.process?.pid));
    Screens { place, clients: board.clients(), tty }
}

/// Allows one update for each `interval`, and a burst. Returns when the next is allowed, if not now.
fn pace(spent_until: &mut Time, interval: Duration, now: Time) -> Option<Time> {
    let ahead = spent_until.since(now);
    if ahead > STATUS_BURST * interval {
        return Some(now + (ahead - STATUS_BURST * interval).min(interval));
    }
    *spent_until = now + ahead + interval;
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_changes_in_a_burst_and_then_once_an_interval() {
        let mut spent = Time(0);
        let seconds = (0..3600).map(|second| Time(1_000_000_000 + second * 1000));
        let sent = seconds.filter(|now| pace(&mut spent, Duration::from_secs(900), *now).is_none());
        assert_eq!(sent.count(), 14);
    }
}
