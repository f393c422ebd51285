//! A ping in words, as a channel gets it.

use serde::{Deserialize, Serialize};

use crate::core::schedule::Kind;
use crate::core::{State, text};
use crate::tmux::Screens;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    /// The token of the waiting hook, a colon, and the choice.
    pub data: String,
}

impl Button {
    pub fn new(label: &str, token: &str, choice: &str) -> Button {
        Button { label: label.into(), data: format!("{token}:{choice}") }
    }

    /// What is typed for it where there are no buttons: `allow`, `deny`, or an option's number.
    pub fn word(&self) -> String {
        let choice = self.data.rsplit(':').next().unwrap_or_default();
        choice.parse::<usize>().map_or(choice.into(), |index| (index + 1).to_string())
    }

    /// The line that offers it there, with `code` before its word.
    pub fn offer(&self, code: &str) -> String {
        match self.word() {
            word if word.eq_ignore_ascii_case(&self.label) => format!("{code}{word}"),
            number => format!("{code}{number} ({})", self.label),
        }
    }

    /// The one that is meant, by its word or its label, as a phone would type it.
    pub fn typed<'a>(all: &'a [Button], typed: &str) -> Option<&'a Button> {
        let typed = typed.trim().trim_end_matches(['.', '!']).to_lowercase();
        let fits = |it: &&Button| {
            let word = it.word();
            matches!((&*word, &*typed), ("allow", "yes") | ("deny", "no"))
                || word == typed
                || it.label.to_lowercase() == typed
        };
        // An option's label can be another's number.
        let mut fitting = all.iter().filter(fits);
        fitting.next().filter(|_| fitting.next().is_none())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Ping {
    /// A ping replaces the one before it with the same tag.
    pub tag: String,
    pub kind: Kind,
    pub title: String,
    /// Of the session.
    pub name: Option<String>,
    /// The words before the colon, such as "Needs input", and those after it.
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
        let [tag, title, lead, text] = [tag, title, lead, text].map(String::from);
        Ping { tag, kind, title, lead, text, ..Ping::default() }
    }

    pub fn body(&self) -> String {
        let text = text::shorten(&self.text, 300);
        if text.is_empty() { self.lead.clone() } else { format!("{}: {text}", self.lead) }
    }

    /// The body and the whole message, within `bytes`.
    pub fn long_body(&self, bytes: usize) -> String {
        let more = self.message.as_ref().filter(|message| message.trim() != self.text);
        let more = more.map_or_default(|message| format!("\n\n{message}"));
        text::shorten(&(self.body() + &more), bytes)
    }
}
