//! The ways in which a ping reaches the user, one file each.

mod command;
mod desktop;
mod discord;
mod freedesktop;
pub mod http;
pub mod ntfy;
mod ping;
pub mod queue;
mod slack;
pub mod telegram;
mod terminal;
mod tmux_message;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::config::{self, Pairings, When};
use crate::core::moment::Kind;

pub use desktop::is_available as has_desktop;
pub use ping::{Audience, Button, Ping};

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
