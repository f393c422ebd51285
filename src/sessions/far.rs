//! A session of another machine.

use anyhow::Result;

use super::store::{Key, Name};
use crate::hosts::protocol::{Action, FarSession, Id, Response};
use crate::hosts::{Host, HostName};
use crate::tmux::Place;

#[derive(Clone, Copy)]
pub struct Far<'a> {
    pub host: &'a Host,
    pub id: &'a Id,
    pub told: &'a FarSession,
}

/// It names no record, and no process of this machine's.
pub fn key(host: &HostName, id: &Id) -> Key {
    Key { record: Name(format!("host:{host}:{id}")), process: None }
}

impl Key {
    /// For a session of another machine: that host's name, and its id there.
    pub fn far(&self) -> Option<(&str, Id)> {
        let (host, id) = self.record.0.strip_prefix("host:")?.split_once(':')?;
        Some((host, Id::of(id)))
    }
}

impl<'a> Far<'a> {
    pub fn prefixed(self, words: &str) -> String {
        format!("{}:{words}", self.host.name)
    }

    /// The pane here in which it is on screen.
    pub fn shown_in(self) -> Option<&'a Place> {
        let (terminal, place) = self.host.terminal_for(self.id)?;
        (terminal.shows.as_ref() == Some(self.id)).then_some(place)
    }

    pub fn ask(self, action: Action) -> Result<Response> {
        self.host.ask(self.id, action)
    }
}
