//! The near end of the links: puts each host's sessions on the board, and sends its pings.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::link::{Link, State};
use super::records::Records;
use super::sources::Sender;
use crate::core::{self, Mark, Time};
use crate::hosts::protocol::{Action, FromNear, Id, Terminal};
use crate::hosts::{HostName, Ways};
use crate::ping::handover;
use crate::sessions::store::Name;
use crate::sessions::{Board, terminals};
use crate::sys::{self, log, notes};

const PINGED: &str = "far-pings";
/// Each host may ping this often in a minute. The rest wait.
const MOST_PINGS_A_MINUTE: usize = 200;
/// However often a host asks where the user is, tmux is asked only this often.
const FRESH: Duration = Duration::from_millis(500);

pub type Links = Arc<Mutex<BTreeMap<HostName, Arc<Link>>>>;
/// By host and tag: the id of the ping that was sent, and whether nothing is to withdraw it.
type Pinged = HashMap<HostName, HashMap<Id, (Id, bool)>>;

/// What one host has been told, and what it has told.
#[derive(Default)]
struct Known {
    generation: u64,
    away: Option<Option<Time>>,
    views: HashMap<u32, bool>,
    /// The terminals there and the panes' pids here, when they were last matched.
    matched: (Vec<Terminal>, Vec<u32>),
    /// The sessions that it was told are seen, each with the time of the snapshot that showed it.
    seen: HashMap<Id, Time>,
    /// When the minute began, and the pings in it.
    pings: (Time, usize),
}

pub struct Hosts {
    pub links: Links,
    known: HashMap<HostName, Known>,
    pinged: Pinged,
    sender: Sender,
    polled: Time,
}

impl Hosts {
    pub fn new(sender: Sender) -> Hosts {
        let (links, known, polled) = Default::default();
        Hosts { links, known, pinged: notes::current(PINGED), sender, polled }
    }

    pub fn configure(&mut self, ways: &Ways) {
        let mut links = self.links.lock();
        let is_stale =
            |name: &HostName, link: &mut Arc<Link>| ways.get(name) != Some(&link.0.lock().host.way);
        for (name, link) in links.extract_if(.., is_stale) {
            link.end();
            self.known.remove(&name);
        }
        for (name, way) in ways {
            if let Entry::Vacant(free) = links.entry(name.clone()) {
                let started = Link::start(name.clone(), way.clone(), self.sender.clone());
                log::failure(started.map(|link| _ = free.insert(link)).map_err(Into::into));
            }
        }
    }

    pub fn hurry(&self) {
        self.links.lock().values().for_each(|link| link.hurry());
    }

    fn all(&self) -> Vec<(HostName, Arc<Link>)> {
        self.links.lock().clone().into_iter().collect()
    }

    /// Takes what the links have read. Whatever depends on the user's whereabouts follows a new snapshot.
    pub fn take_news(&mut self, Records { board, agenda, servers, .. }: &mut Records) {
        let (before, now) = (std::mem::take(&mut board.hosts), sys::now());
        let mut before: HashMap<_, _> =
            before.into_iter().map(|host| (host.name.clone(), host)).collect();
        for (name, link) in self.all() {
            let has_news = std::mem::take(&mut link.0.lock().has_news);
            let kept = before.remove(&name).filter(|_| !has_news);
            agenda.redraw |= kept.is_none();
            let host = kept.unwrap_or_else(|| link.host());
            let is_outside_tmux =
                has_news && host.terminals_here().any(|(it, _)| it.server.is_none());
            if (link.0.lock().asks_presence || is_outside_tmux) && now.since(self.polled) > FRESH {
                self.polled = now;
                servers.poll_all_now();
            }
            board.hosts.push(host);
        }
        agenda.redraw |= !before.is_empty();
    }

    /// Before the board is drawn.
    pub fn update(&mut self, records: &mut Records) {
        for (at, (name, link)) in self.all().into_iter().enumerate() {
            let (mut state, known) = (link.0.lock(), self.known.entry(name.clone()).or_default());
            if !records
                .board
                .hosts
                .get(at)
                .is_some_and(|host| host.name == name && host.is_linked())
            {
                continue;
            }
            if known.generation != state.generation {
                *known =
                    Known { generation: state.generation, pings: known.pings, ..Known::default() };
            }
            let away = records.pings.modes.away_since;
            if known.away.replace(away) != Some(away) {
                state.send(&FromNear::Away(away));
            }
            match_terminals(records, at, known, &mut state);
            tell_views(records, at, known, &mut state);
            if std::mem::take(&mut state.asks_presence) {
                state.send(&FromNear::Presence(records.presence()));
            }
            self.ping(records, &name, &state);
        }
        let removed: Vec<_> =
            self.pinged.keys().filter(|name| records.board.host(name).is_none()).cloned().collect();
        for name in removed {
            self.note_pinged(records, &name, HashMap::new());
        }
    }

    fn ping(&mut self, records: &mut Records, name: &HostName, state: &State) {
        let (Some(known), now) = (self.known.get_mut(name), sys::now()) else { return };
        if now.since(known.pings.0) > Duration::from_mins(1) {
            known.pings = (now, 0);
        }
        let mut pinged = self.pinged.get(name).cloned().unwrap_or_default();
        pinged.retain(|tag, _| state.pings.contains_key(tag));
        let new = state
            .pings
            .iter()
            .filter(|(tag, ping)| pinged.get(*tag).is_none_or(|(id, _)| *id != ping.id));
        let new: Vec<_> = new.take(MOST_PINGS_A_MINUTE - known.pings.1).collect();
        known.pings.1 += new.len();
        let mut all = Vec::new();
        for (tag, ping) in new {
            let news = handover::received(name, tag, (**ping).clone());
            pinged.insert(tag.clone(), (ping.id.clone(), handover::is_final(&news)));
            all.push(news);
        }
        self.note_pinged(records, name, pinged);
        for news in all {
            let far = news.key.as_ref().and_then(|key| records.board.far(key));
            // That machine knows who looks at its tmux, but not who looks at a plain terminal.
            let plain = far.filter(|far| far.told.server.is_none());
            let attention = plain.and_then(|far| records.attention(far.shown_in()?));
            if !attention.is_some_and(|it| it.is_looking())
                && !far.is_some_and(|far| records.board.has_record_of(far))
            {
                records.pings.take(news);
            }
        }
    }

    /// In a file, so that neither a new link nor a new watcher repeats a ping.
    fn note_pinged(
        &mut self,
        records: &mut Records,
        name: &HostName,
        pinged: HashMap<Id, (Id, bool)>,
    ) {
        let before = self.pinged.remove(name).unwrap_or_default();
        for (tag, _) in
            before.iter().filter(|(tag, (_, is_final))| !is_final && !pinged.contains_key(*tag))
        {
            records.pings.withdraw(&handover::own_tag(name, tag));
        }
        let has_changed = pinged != before;
        self.pinged.extend((!pinged.is_empty()).then(|| (name.clone(), pinged)));
        if has_changed {
            log::failure(notes::update(PINGED, |all: &mut Pinged| all.clone_from(&self.pinged)));
        }
    }
}

fn match_terminals(
    Records { board, agenda, .. }: &mut Records,
    at: usize,
    known: &mut Known,
    state: &mut State,
) {
    let host = &board.hosts[at];
    let panes = board.servers.values().flat_map(|view| view.live_panes()).map(|(_, pane)| pane.pid);
    let current =
        (host.terminals.clone(), panes.take_while(|_| !host.terminals.is_empty()).collect());
    if known.matched != current {
        known.matched = current;
        state.host.shown_in = terminals::find_panes(board, host, state.clock);
        // What `run` reports in such a pane is hidden, or is shown again.
        let places = host.shown_in.values().chain(state.host.shown_in.values());
        let names = places.map(|place| Name::of_pane(&place.server, &place.pane));
        names
            .filter(|name| board.records.contains_key(name))
            .for_each(|name| agenda.visit_now(&name));
        (board.hosts[at].shown_in, agenda.redraw) = (state.host.shown_in.clone(), true);
    }
}

/// That machine takes each of its tmux clients for one that is looked at, even in a hidden pane here.
fn tell_views(records: &mut Records, at: usize, known: &mut Known, state: &mut State) {
    let (board, now): (&Board, _) = (&records.board, sys::now());
    let host = &board.hosts[at];
    let last_input = |place| records.attention(place)?.last_input.map(|time| now.since(time));
    let views: HashMap<_, _> =
        host.terminals_here().map(|(it, place)| (it.process.pid, last_input(place))).collect();
    let shown = views.iter().map(|(pid, input)| (*pid, input.is_some())).collect();
    if known.views != shown {
        known.views = shown;
        state.send(&FromNear::Views(views));
    }
    let mut undecided = Vec::new();
    known.seen.retain(|id, _| host.sessions.contains_key(id));
    for (terminal, place) in host.terminals_here().filter(|(it, _)| it.server.is_none()) {
        let shown = terminal.shows.as_ref().and_then(|id| host.sessions.get_key_value(id));
        let unseen = shown
            .filter(|(_, it)| it.session.state() == Some(core::State::Done) && !it.session.seen());
        let Some(((id, far), attention)) = unseen.zip(records.attention(place)) else { continue };
        let mut session = far.session.clone();
        session.note_attention(attention);
        if session.seen() && known.seen.insert(id.clone(), attention.as_of) != Some(attention.as_of)
        {
            state.request(id.clone(), Action::Mark(Mark::Seen), None);
        }
        let is_stale = attention.arrived.is_some() && attention.as_of < session.since().min(now);
        undecided.extend(
            attention
                .undecided_until()
                .or(is_stale.then_some(now))
                .map(|time| (place.server.id.clone(), time)),
        );
    }
    for (server, time) in undecided {
        records.servers.answering(&server).into_iter().for_each(|followed| followed.poll_by(time));
    }
}
