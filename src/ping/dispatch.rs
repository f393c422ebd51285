//! Asks each session whether it has news, and takes that through summaries and bursts to the outbox.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::channel::{Reach, Route, When};
use super::handover::Handover;
use super::news::{Audience, News, Subject};
use super::outbox::{self, Outbox};
use super::settings::{Pings, Settings};
use crate::agent::{self, Account};
use crate::core::burst::{Burst, MOST_BANNERS};
use crate::core::schedule::{Kind, PingContext, Step};
use crate::core::{Presence, Session, State, Time, secrets};
use crate::sessions::store::Key;
use crate::sessions::{Board, Modes, target};
use crate::sys::{self, files, log, notes, process};
use crate::tmux::{Place, Screens};

/// The outbox's folder for news that has not reached the channels' queues yet.
const HELD: &str = "held";
/// How many updates of the status may come in a row, ahead of the channel's interval.
const STATUS_BURST: u32 = 10;

#[derive(Default)]
pub struct Dispatcher {
    pub settings: Arc<Settings>,
    pub modes: Modes,
    pub outbox: Outbox,
    pub handover: Handover,
    /// It waits until the record that says that it was sent is saved.
    ready: Vec<News>,
    /// Urgent pings have their own, so that a dialog is never lost among finished turns.
    bursts: [Burst; 2],
    /// By tag, the news that waits for a digest.
    folded: BTreeMap<String, News>,
    /// By tag, the news whose summary is being written.
    summarising: HashMap<String, (News, JoinHandle<Option<String>>)>,
    /// By tag, the account of each session's latest turn.
    pub accounts: HashMap<String, Account>,
    /// The tags that have a file in [`HELD`].
    held: HashSet<String>,
    status: Option<String>,
    status_due: Option<Time>,
}

impl Dispatcher {
    /// Takes over what an earlier watcher had not sent.
    pub fn start() -> Dispatcher {
        let (folder, settings) = (outbox::folder(HELD), Settings::current());
        let held: HashSet<_> = files::names(&folder).into_iter().collect();
        let ready = held.iter().filter_map(|tag| files::load(&folder.join(tag))).collect();
        Dispatcher {
            settings,
            outbox: Outbox::open(),
            handover: Handover::open(),
            ready,
            held,
            ..Dispatcher::default()
        }
    }

    pub fn config(&self) -> &Pings {
        &self.settings.config.pings
    }

    pub fn has_work(&self) -> bool {
        !self.held.is_empty() || self.status_due.is_some() || self.outbox.is_sending()
    }

    /// Returns when to ask again.
    pub fn consider(&mut self, key: Key, session: &mut Session, looking: bool) -> Option<Time> {
        let (modes, now) = (self.modes, sys::now());
        let Pings { remind_after, remind_job_after, cwd, subagents, .. } = *self.config();
        let about = |tag, kind, subject| {
            let news = News::new(tag, kind, subject);
            News { key: Some(key.clone()), away_since: modes.away_since, ..news }
        };
        for aside in session.take_asides() {
            let (kind, ..) = aside.ping();
            if !looking && !session.is_muted(now) && if kind == Kind::Cwd { cwd } else { subagents }
            {
                // Its own tag, or it would replace a dialog's ping.
                let subject = Subject::Aside(Box::new(session.clone()), aside);
                self.ready.push(about(sys::digest(&key.tag()), kind, subject));
            }
        }
        let context =
            PingContext { remind_after, remind_job_after, looking, away_since: modes.user_left() };
        loop {
            let (kind, audience) = match session.next_ping(context, now) {
                Step::Send(kind) => (kind, Audience::Everyone),
                Step::Recap(kind) => (kind, Audience::Away),
                Step::Withdraw => {
                    self.withdraw(&key.tag());
                    continue;
                }
                Step::WaitUntil(due) => return Some(due),
                Step::Nothing => return None,
            };
            let can_be_sent =
                !self.settings.routes.is_empty() || self.handover.last_follower.is_some();
            if can_be_sent && !modes.is_muted(now) && !session.is_muted(now) {
                let ask = || agent::of(session.identity()).used_tools(session);
                let used_tools =
                    kind != Kind::Done || session.turn().used_tools.or_else(ask) != Some(false);
                let session = Box::new(session.clone());
                let subject = Subject::Waiting { session, used_tools, summary: None };
                self.add(News { audience, ..about(key.tag(), kind, subject) });
            }
        }
    }

    /// As [`Dispatcher::consider`], for a session whose own machine pings about it.
    pub fn pass_over(&mut self, key: &Key, session: &mut Session) -> Option<Time> {
        match session.next_ping(PingContext { looking: true, ..PingContext::default() }, sys::now())
        {
            Step::Withdraw => self.withdraw(&key.tag()),
            Step::WaitUntil(due) => return Some(due),
            _ => {}
        }
        None
    }

    /// For a ping that was left to this machine, by another or after asking the others.
    pub fn take(&mut self, news: News) {
        let news = News { is_ours: true, away_since: self.modes.away_since, ..news };
        self.ready.retain(|old| old.tag != news.tag);
        self.hold(&news);
        self.ready.push(news);
    }

    /// All of it but the user's input.
    pub fn presence(&self) -> Presence {
        let is_on = |route: &Route| match self.modes.user_left() {
            Some(_) if !self.modes.is_away() => {
                route.when == When::Always && route.reach != Reach::ThisMachine
            }
            Some(_) => route.when != When::Reminders,
            None => route.when == When::Always,
        };
        let takes_pings = self.modes.is_muted(sys::now()) || self.settings.routes.iter().any(is_on);
        Presence { takes_pings, is_away: self.modes.is_away(), idle: None }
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
        let (agent, reply) = (agent::of(session.identity()), session.turn().message.clone());
        let model = self.config().summary_model.clone();
        // The model could repeat a credential in words that no pattern knows.
        let summarise = move || agent.summarise(&account, &secrets::mask(&reply), &model);
        let thread = std::thread::spawn(move || log::failure(summarise()));
        self.summarising.insert(news.tag.clone(), (news, thread));
    }

    /// Keeps it for the next watcher, until it is in the channels' queues.
    fn hold(&mut self, news: &News) {
        log::failure(files::save(&outbox::folder(HELD).join(&news.tag), news));
        self.held.insert(news.tag.clone());
    }

    pub fn withdraw(&mut self, tag: &str) {
        self.handover.withdraw(tag);
        self.summarising.remove(tag);
        self.folded.remove(tag);
        self.ready.retain(|news| news.tag != tag);
        let digests = self.bursts.iter_mut().flat_map(|burst| burst.withdraw(tag));
        for tag in digests.chain([tag.into()]) {
            self.outbox.withdraw(&tag, &self.settings.routes);
        }
    }

    pub fn next_flush(&self, now: Time) -> Option<Time> {
        if !self.ready.is_empty() {
            return Some(now);
        }
        let summary = (!self.summarising.is_empty()).then(|| now + Duration::from_millis(50));
        self.bursts.iter().filter_map(|burst| burst.due).chain(self.status_due).chain(summary).min()
    }

    pub fn flush(&mut self, board: &Board) {
        let (modes, now) = (self.modes, sys::now());
        for (_, (mut news, thread)) in
            self.summarising.extract_if(|_, (_, thread)| thread.is_finished())
        {
            if let Subject::Waiting { summary, .. } = &mut news.subject {
                *summary = thread.join().ok().flatten();
            }
            self.ready.push(news);
        }
        let mut out = Vec::new();
        let rows = if self.ready.is_empty() { Vec::new() } else { board.rows() };
        for mut news in std::mem::take(&mut self.ready) {
            let name =
                rows.iter().find(|row| row.key() == news.key).map(|row| row.name.to_string());
            let known = Some(news.name.clone()).filter(|name| !name.is_empty());
            news.name =
                name.or(known).or(news.session().map(|it| it.project().into())).unwrap_or_default();
            if self.handover.last_follower.is_some() && !news.is_ours {
                self.handover.offer(news);
                continue;
            }
            self.folded.remove(&news.tag);
            let burst = &mut self.bursts[usize::from(news.kind.is_urgent())];
            if burst.admit(&news.tag, news.audience == Audience::Away, now) {
                out.push(news);
            } else if news.away_since.is_some() && news.audience == Audience::Everyone {
                // An answer needs a message of its own to reply to, so only the others get the digest.
                let rest = News { audience: Audience::Unanswerable, ..news.clone() };
                self.hold(&rest);
                self.folded.insert(news.tag.clone(), rest);
                out.push(News { audience: Audience::Answerable, ..news });
            } else {
                self.folded.insert(news.tag.clone(), news);
            }
        }
        for burst in self.bursts.iter_mut().filter(|burst| burst.due.is_some()) {
            let tag = &sys::token()[..16];
            let folded =
                burst.digest(tag, now).into_iter().filter_map(|tag| self.folded.remove(&tag));
            out.extend(digest(tag, folded.collect()));
        }
        let is_sent =
            |tag: &String| !self.summarising.contains_key(tag) && !self.folded.contains_key(tag);
        for tag in self.held.extract_if(is_sent) {
            let _ = std::fs::remove_file(outbox::folder(HELD).join(tag));
        }
        for news in out.into_iter().filter(|_| !modes.is_muted(now)) {
            let news = News { screens: screens(&news, board), ..news };
            self.outbox.send(&news, &self.settings.routes, modes);
        }
        if self.status_due.is_some_and(|due| due <= now) {
            self.send_status(now);
        }
    }

    /// Drops the accounts of the sessions that have ended.
    pub fn forget_ended(&mut self, board: &Board) {
        if !self.accounts.is_empty() {
            let tags = board.sessions().map(|(name, session)| Key::new(name, session).tag());
            let tags: HashSet<_> = tags.collect();
            self.accounts.retain(|tag, _| tags.contains(tag));
        }
    }

    /// The paired channel that keeps one message about every session, and how often it may change.
    fn status_channel(&self) -> Option<(&Route, Duration)> {
        let mut paired = self.settings.routes.iter().filter(|route| route.answerable);
        paired.find_map(|route| Some((route, route.channel.status_interval()?)))
    }

    pub fn show_status(&mut self, text: impl FnOnce(Reach) -> String) {
        let status = self
            .status_channel()
            .filter(|_| self.modes.is_away())
            .map(|(route, _)| text(route.reach));
        if status != self.status {
            self.status = status;
            let soon = sys::now() + Duration::from_secs(1);
            self.status_due =
                Some(self.status_due.filter(|_| self.status.is_some()).unwrap_or(soon));
        }
    }

    fn send_status(&mut self, now: Time) {
        self.status_due = None;
        let Some((&Route { name: channel, .. }, interval)) = self.status_channel() else { return };
        if self.status.is_some() {
            let due = notes::update("status-pace", |spent: &mut Time| pace(spent, interval, now));
            self.status_due = due.unwrap_or(None);
        }
        if self.status_due.is_none() {
            self.outbox.show_status(channel, self.status.clone());
        }
    }
}

/// One ping for several. A click goes to the most urgent of them.
fn digest(tag: &str, folded: Vec<News>) -> Option<News> {
    let first = folded.iter().min_by_key(|news| news.kind)?.clone();
    let names = folded.iter().map(|news| news.name.clone());
    let subject = Subject::Digest(names.collect(), first.session()?.state().unwrap_or(State::Done));
    Some(if folded.len() == 1 { first } else { News { tag: tag.into(), subject, ..first } })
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
    let far_target = news.key.as_ref().filter(|key| key.far().is_some()).map(target::short_tag);
    Screens { place, far_target, clients: board.clients(), tty }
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
