//! The ways in which a ping reaches the user, one file each.

mod command;
mod desktop;
mod discord;
mod freedesktop;
pub mod http;
pub mod ntfy;
pub mod queue;
mod slack;
pub mod telegram;
mod terminal;
mod tmux_message;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use crate::config::{self, Pairings, When};
use crate::core::moment::Kind;
use crate::core::{Answer, State, secrets, text};
use crate::store::Address;
use crate::tmux::Server;
use crate::tmux::snapshot::Client;
use crate::track::Place;

pub use desktop::is_available as has_desktop;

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
    pub fn without_allow(mut self) -> Ping {
        self.buttons.retain(|button| !button.data.ends_with(":allow"));
        self
    }

    fn for_outside(&self, detail: bool) -> Ping {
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

pub trait Channel: Send {
    fn send(&mut self, ping: &Ping) -> Result<()>;

    fn withdraw(&mut self, _tag: &str) -> Result<()> {
        Ok(())
    }
}

/// A channel, and what it is allowed to carry.
pub struct Route {
    pub name: &'static str,
    pub channel: Box<dyn Channel>,
    pub policy: Policy,
}

#[derive(Clone, Copy)]
pub struct Policy {
    when: When,
    /// `None` for a channel that stays on this machine, else whether it gets any detail.
    detail: Option<bool>,
    answerable: bool,
}

impl Policy {
    pub fn admits(self, ping: &Ping) -> bool {
        let wanted = match self.when {
            When::Always => true,
            When::Reminders => ping.kind == Kind::Reminder,
            When::Away => ping.away,
        };
        wanted
            && match ping.audience {
                Audience::Everyone => true,
                Audience::Away => self.answerable || self.detail.is_some(),
                Audience::Answerable => self.answerable,
                Audience::Unanswerable => !self.answerable,
            }
    }

    pub fn dress(self, ping: &Ping) -> Ping {
        self.detail.map_or_else(|| ping.clone(), |detail| ping.for_outside(detail))
    }
}

/// Every channel that is turned on.
pub fn routes(pings: &config::Pings, pairings: &Pairings) -> Vec<Route> {
    fn route(name: &'static str, channel: impl Channel + 'static, policy: Policy) -> Route {
        Route { name, channel: Box::new(channel), policy }
    }
    let local = Policy { when: When::Always, detail: None, answerable: false };
    let outside = |when: Option<When>, detail: Option<bool>| Policy {
        when: when.unwrap_or(When::Always),
        detail: Some(detail.unwrap_or(true)),
        answerable: false,
    };
    let paired = |settings: &Option<config::Remote>| {
        let settings = settings.clone().unwrap_or_default();
        Policy { answerable: true, ..outside(settings.when.or(Some(When::Away)), settings.detail) }
    };
    let own_topic = pings
        .ntfy
        .as_ref()
        .and_then(|settings| Some((settings, ntfy::Ntfy::configured(settings)?)));
    let paired_topic = pings.ntfy.clone().map(|settings| config::Remote {
        when: settings.when.filter(|_| settings.topic.is_none()),
        ..settings
    });
    let routes = [
        pings.desktop.then(|| route("desktop", desktop::Desktop { sound: pings.sound }, local)),
        pings.terminal.map(|escape| route("terminal", terminal::Terminal::new(escape), local)),
        pings.tmux.then(|| route("tmux", tmux_message::TmuxMessage, local)),
        (!pings.command.is_empty()).then(|| {
            route(
                "command",
                command::Program(pings.command.clone()),
                Policy { answerable: true, ..local },
            )
        }),
        own_topic
            .map(|(settings, topic)| route("ntfy", topic, outside(settings.when, settings.detail))),
        pings.slack.as_ref().map(|hook| {
            route("slack", slack::Slack(hook.url.clone()), outside(hook.when, hook.detail))
        }),
        pings.discord.as_ref().map(|hook| {
            route("discord", discord::Discord(hook.url.clone()), outside(hook.when, hook.detail))
        }),
        pairings
            .ntfy
            .clone()
            .map(|topic| route(ntfy::PAIRED, ntfy::Ntfy(topic), paired(&paired_topic))),
        pairings
            .telegram
            .clone()
            .map(|bot| route("telegram", telegram::Telegram(bot), paired(&pings.telegram))),
    ];
    routes.into_iter().flatten().collect()
}

/// Notes what was sent under a tag. Some pings are never withdrawn, so the notes have a limit.
fn remember<T>(sent: &mut BTreeMap<String, T>, new: Option<(String, T)>) {
    if sent.len() >= 512 {
        sent.pop_first();
    }
    sent.extend(new);
}

/// For Slack's text, and for a notification server that reads markup.
fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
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
