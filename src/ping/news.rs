//! Something that the user is to be told, before it is put into words.
//!
//! The words are chosen for each channel as it sends, under the settings of that moment.

use serde::{Deserialize, Serialize};

use super::channel::{Reach, Route, When};
use crate::core::schedule::Kind;
use crate::core::{Aside, Session, State, Time};
use crate::sessions::Modes;
use crate::sessions::store::{Address, Key};
use crate::tmux::Screens;

#[derive(Clone, Serialize, Deserialize)]
pub struct News {
    /// A ping replaces the one before it with the same tag.
    pub tag: String,
    pub kind: Kind,
    /// The session that a click leads to.
    pub key: Option<Key>,
    pub subject: Subject,
    /// The session's name as it was when the ping went out.
    pub name: String,
    pub audience: Audience,
    /// The away period in which it happened.
    pub away_since: Option<Time>,
    pub screens: Screens,
    /// This machine is to send it, and no other.
    pub is_ours: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Subject {
    /// A session's dialog or finished turn. `summary` is a model's line about the reply.
    Waiting {
        session: Box<Session>,
        used_tools: bool,
        summary: Option<String>,
    },
    Aside(Box<Session>, Aside),
    /// The names of several sessions that pinged at once, and the most urgent of their states.
    Digest(Vec<String>, State),
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Audience {
    Everyone,
    /// The channels that can be answered, and the others that reach a user who is away.
    Away,
    /// Only those that can be answered.
    Answerable,
    Unanswerable,
}

impl News {
    pub fn new(tag: String, kind: Kind, subject: Subject) -> News {
        let (audience, screens) = (Audience::Everyone, Screens::default());
        News {
            tag,
            kind,
            key: None,
            subject,
            name: String::new(),
            audience,
            away_since: None,
            screens,
            is_ours: false,
        }
    }

    pub fn session(&self) -> Option<&Session> {
        match &self.subject {
            Subject::Waiting { session, .. } | Subject::Aside(session, _) => Some(session),
            Subject::Digest(..) | Subject::Test => None,
        }
    }

    /// Whom a reply to it is for.
    pub fn address(&self) -> Option<Address> {
        Some(Address { key: self.key.clone()?, session_id: self.session()?.identity().id.clone() })
    }

    /// Whether it happened in the away period that is on now.
    pub fn is_away(&self, modes: Modes) -> bool {
        modes.is_away() && self.away_since == modes.away_since
    }

    pub fn is_for(&self, route: &Route, modes: Modes) -> bool {
        let away = self.is_away(modes);
        let wanted = match route.when {
            When::Always => true,
            When::Reminders => self.kind == Kind::Reminder,
            When::Away => away,
        };
        wanted
            && match self.audience {
                Audience::Everyone => true,
                Audience::Away => away && (route.answerable || route.reach != Reach::ThisMachine),
                Audience::Answerable => route.answerable,
                Audience::Unanswerable => !route.answerable,
            }
    }
}
