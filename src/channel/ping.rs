//! A ping, and what is left of it when it leaves the machine.

use std::path::PathBuf;

use crate::core::moment::Kind;
use crate::core::{Answer, State, secrets, text};
use crate::store::Address;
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
        Button { label: text::clip(label, 40), data: format!("{token}:{choice}") }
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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Audience {
    #[default]
    Everyone,
    /// The channels that can be answered, and the others that reach a user who is away.
    Away,
    /// Only those that can be answered.
    Answerable,
    Unanswerable,
}

#[derive(Clone, Debug)]
pub struct Ping {
    /// A ping replaces the one before it with the same tag.
    pub tag: String,
    pub kind: Kind,
    pub title: String,
    /// The title with nothing that the user or the agent wrote.
    pub project: String,
    pub lead: String,
    pub text: String,
    /// The whole reply or request. Only while away.
    pub message: Option<String>,
    pub buttons: Vec<Button>,
    pub state: Option<State>,
    pub address: Option<Address>,
    pub place: Option<Place>,
    pub clients: Vec<(Server, Client)>,
    /// The terminal of a session outside tmux.
    pub tty: Option<PathBuf>,
    pub away: bool,
    pub audience: Audience,
}

impl Ping {
    pub fn new(tag: &str, kind: Kind, title: &str, lead: &str, text: &str) -> Ping {
        Ping {
            tag: tag.into(),
            kind,
            title: title.into(),
            project: title.into(),
            lead: lead.into(),
            text: text.into(),
            message: None,
            buttons: Vec::new(),
            state: None,
            address: None,
            place: None,
            clients: Vec::new(),
            tty: None,
            away: false,
            audience: Audience::Everyone,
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

    /// Nobody can allow what they were not shown whole.
    fn without_allow(mut self) -> Ping {
        self.buttons.retain(|button| !button.data.ends_with(":allow"));
        self
    }

    pub(super) fn for_outside(&self, detail: bool) -> Ping {
        if !detail {
            let title = self.project.clone();
            return Ping {
                title,
                text: String::new(),
                message: None,
                buttons: Vec::new(),
                ..self.clone()
            };
        }
        let message = self.message.as_deref().map(secrets::mask);
        let masked = Ping {
            title: secrets::mask(&self.title),
            text: secrets::mask(&self.text),
            message,
            ..self.clone()
        };
        if masked.message == self.message { masked } else { masked.without_allow() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(command: &str) -> Ping {
        let buttons = vec![Button::new("Allow", "t", "allow"), Button::new("Deny", "t", "deny")];
        let ping = Ping::new("tag", Kind::NeedsYou, "Fix it · shop", "Needs input", command);
        Ping { message: Some(format!("Bash\n{command}")), buttons, project: "shop".into(), ..ping }
    }

    #[test]
    fn a_masked_request_cannot_be_allowed() {
        assert_eq!(request("ls").for_outside(true).buttons.len(), 2);
        let masked = request("TOKEN=$(rm) ls").for_outside(true);
        assert_eq!(masked.body(), "Needs input: TOKEN=*** ls");
        assert_eq!(masked.buttons, [Button::new("Deny", "t", "deny")]);
    }

    #[test]
    fn with_no_detail_only_the_project_and_the_moment_leave() {
        let bare = request("ls").for_outside(false);
        assert_eq!((bare.title.as_str(), bare.long_body(100).as_str()), ("shop", "Needs input"));
        assert_eq!(bare.buttons, []);
    }
}
