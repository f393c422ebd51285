//! A ping in words, as a channel gets it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::core::moment::Kind;
use crate::core::{Answer, State, text};
use crate::tmux::Server;
use crate::tmux::snapshot::Client;
use crate::track::Place;

#[derive(Clone, Debug, PartialEq)]
pub struct Button {
    pub label: String,
    /// The token of the waiting hook, a colon, and the choice.
    pub data: String,
}

impl Button {
    pub fn new(label: &str, token: &str, choice: &str) -> Button {
        Button { label: label.into(), data: format!("{token}:{choice}") }
    }

    /// What the choice in a button's data means, for a dialog with these options.
    pub fn answer(choice: &str, options: &[String]) -> Option<Answer> {
        match choice {
            "allow" if options.is_empty() => Some(Answer::Allow),
            "deny" => Some(Answer::Deny),
            number => options.get(number.parse::<usize>().ok()?).cloned().map(Answer::Text),
        }
    }
}

/// Where on this machine a ping can be shown, and where a click on it leads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Screens {
    pub place: Option<Place>,
    pub clients: Vec<(Server, Client)>,
    /// The terminal of a session outside tmux.
    pub tty: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Ping {
    /// A ping replaces the one before it with the same tag.
    pub tag: String,
    pub kind: Kind,
    pub title: String,
    pub lead: String,
    pub text: String,
    /// The whole reply or request. Only while away.
    pub message: Option<String>,
    pub buttons: Vec<Button>,
    pub state: Option<State>,
    pub session_id: Option<String>,
    pub screens: Screens,
    pub away: bool,
}

impl Ping {
    pub fn new(tag: &str, kind: Kind, title: &str, lead: &str, text: &str) -> Ping {
        Ping {
            tag: tag.into(),
            kind,
            title: title.into(),
            lead: lead.into(),
            text: text.into(),
            message: None,
            buttons: Vec::new(),
            state: None,
            session_id: None,
            screens: Screens::default(),
            away: false,
        }
    }

    pub fn body(&self) -> String {
        if self.text.is_empty() {
            self.lead.clone()
        } else {
            format!("{}: {}", self.lead, text::shorten(&self.text, 300))
        }
    }

    /// The body and the whole message, within `bytes`.
    pub fn long_body(&self, bytes: usize) -> String {
        let more = self.message.as_ref().filter(|message| message.trim() != self.text);
        text::shorten(
            &more.map_or_else(|| self.body(), |message| format!("{}\n\n{message}", self.body())),
            bytes,
        )
    }
}
