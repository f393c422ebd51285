//! The sessions of other machines, as a part of the whole picture.

use std::borrow::Cow;

use super::far::Far;
use super::store::{Key, Name};
use super::{Board, Row};
use crate::core::names::SessionName;
use crate::hosts::Host;
use crate::hosts::protocol::{FarSession, Id};

impl<'a> Far<'a> {
    fn row(self) -> Option<Row<'a>> {
        let FarSession { session, in_front, name, .. } = self.told;
        Some(Row {
            state: session.state()?,
            owner: None,
            far: Some(self),
            server: None,
            pane_id: None,
            pane: None,
            in_front: *in_front,
            identity: Cow::Borrowed(session.identity()),
            name: SessionName { word: self.prefixed(name), ..SessionName::default() },
        })
    }
}

impl Board {
    /// A machine with two names counts once, and a tmux server that both machines see counts as ours.
    pub fn far_rows(&self) -> impl Iterator<Item = Row<'_>> {
        let is_first = |at: usize| {
            !self.hosts[..at]
                .iter()
                .any(|it| it.is_linked() && it.machine == self.hosts[at].machine)
        };
        let linked = self
            .hosts
            .iter()
            .enumerate()
            .filter(move |(at, host)| host.is_linked() && is_first(*at));
        let is_ours = |server: &Id| self.servers.contains_key(&**server);
        let all = linked.flat_map(|(_, host)| sessions(host));
        all.filter(move |far| !far.told.server.as_ref().is_some_and(is_ours)).filter_map(Far::row)
    }

    /// Whether it is in a pane of a tmux server that both machines see, which pings here already.
    pub fn has_record_of(&self, Far { told, .. }: Far) -> bool {
        let view = told.server.as_ref().and_then(|server| self.servers.get(&**server));
        let is_there = |row: &Row| row.owner.is_some() && row.location() == told.location;
        view.is_some_and(|view| {
            self.rows().iter().any(|row| row.is_in(&view.server) && is_there(row))
        })
    }

    /// As they were when their hosts went out of reach. They may still be waiting.
    pub fn lost_rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.hosts.iter().filter(|host| !host.is_linked()).flat_map(sessions).filter_map(Far::row)
    }

    pub fn host(&self, name: &str) -> Option<&Host> {
        self.hosts.iter().find(|host| host.name.eq_ignore_ascii_case(name))
    }

    /// `None` also while its host is out of reach.
    pub fn far(&self, key: &Key) -> Option<Far<'_>> {
        let (name, id) = key.far()?;
        let host = self.hosts.iter().find(|host| *host.name == *name && host.is_linked())?;
        host.sessions.get_key_value(&id).map(|(id, told)| Far { host, id, told })
    }

    /// Why nothing is known of this session just now.
    pub fn absence_of(&self, key: &Key) -> Option<String> {
        self.host(key.far()?.0)?.absence()
    }

    /// One line for each host whose sessions are missing.
    pub fn absences(&self) -> Vec<String> {
        self.hosts.iter().filter_map(Host::absence).collect()
    }

    /// Whether what `run` reports in this pane is a session that its own machine tells more of.
    pub fn is_told_from_afar(&self, pane: &Name) -> bool {
        let mut shown = self.hosts.iter().flat_map(Host::terminals_here);
        shown.any(|(terminal, place)| {
            terminal.shows.is_some() && Name::of_pane(&place.server, &place.pane) == *pane
        })
    }

    /// The session whose dialog a button with this data belongs to.
    pub fn far_dialog_of(&self, button: &str) -> Option<Far<'_>> {
        let token = button.split(':').next()?;
        self.hosts
            .iter()
            .flat_map(sessions)
            .find(|far| far.told.session.holds().any(|hold| hold.token == token))
    }
}

fn sessions(host: &Host) -> impl Iterator<Item = Far<'_>> {
    host.sessions.iter().map(move |(id, told)| Far { host, id, told })
}
