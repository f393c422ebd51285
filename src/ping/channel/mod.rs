//! The ways in which a ping reaches the user, one file each.

mod command;
mod desktop;
mod discord;
mod freedesktop;
pub mod http;
mod inbox;
pub mod ntfy;
mod ping;
mod proxy;
mod slack;
pub mod telegram;
mod terminal;
mod tmux_message;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use crate::config::{self, Pairings, When};

pub use desktop::{advice as desktop_advice, is_available as has_desktop};
pub use inbox::{Content, Inbox, Incoming, Posted};
pub use ping::{Button, Ping, Screens};

pub const UNSEEN: &str = "no terminal is attached to show it";

pub trait Channel: Send {
    fn send(&mut self, ping: &Ping) -> Result<()>;

    fn withdraw(&mut self, _tag: &str) -> Result<()> {
        Ok(())
    }

    /// Why a ping that was sent without a failure may still not be seen.
    fn advice(&self, _: &Screens) -> Option<&'static str> {
        None
    }

    /// For a channel that can be answered.
    fn inbox(&self) -> Option<&dyn Inbox> {
        None
    }

    /// For a channel that keeps one message with every session's state: how often that may change.
    fn status_interval(&self) -> Option<Duration> {
        None
    }

    /// Replaces that message, or removes it.
    fn show_status(&mut self, _text: Option<&str>) -> Result<()> {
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
    pub when: When,
    pub reach: Reach,
    /// It gets a ping for each session, however many there are, so that each can be answered.
    pub answerable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    ThisMachine,
    Outside,
    /// Outside, with `detail = false`.
    OutsideWithoutDetail,
}

/// Every channel that is turned on.
pub fn routes(pings: &config::Pings, pairings: &Pairings) -> Vec<Route> {
    fn route(name: &'static str, channel: impl Channel + 'static, policy: Policy) -> Route {
        Route { name, channel: Box::new(channel), policy }
    }
    let local = Policy { when: When::Always, reach: Reach::ThisMachine, answerable: false };
    let outside = |when: Option<When>, detail: Option<bool>| Policy {
        when: when.unwrap_or(When::Always),
        reach: if detail == Some(false) { Reach::OutsideWithoutDetail } else { Reach::Outside },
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
