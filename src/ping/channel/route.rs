//! What a channel has to provide, and what it is allowed to carry.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::http::Url;
use super::{Inbox, Pairing, Ping};
use crate::sys::{notes, toml_file::TomlFile};
use crate::tmux::Screens;

pub const UNSEEN: &str = "no terminal is attached to show it";

pub trait Channel: Send + Sync {
    fn send(&self, ping: &Ping) -> Result<()>;

    fn withdraw(&self, _tag: &str) -> Result<()> {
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
    fn show_status(&self, _text: Option<&str>) -> Result<()> {
        Ok(())
    }
}

/// A channel's entry in the list of them.
pub struct Registration {
    /// Its keys under `[pings]`.
    pub keys: &'static [&'static str],
    /// None if it is off, and several if it is both configured and paired.
    pub routes: fn(&Files) -> Result<Vec<Route>>,
    /// For `pair`.
    pub pairing: Option<Pairing>,
}

#[derive(Clone, Default)]
pub struct Files {
    /// `None` if `config.toml` has a mistake. It may have said that no detail is to leave the machine.
    pub config: Option<TomlFile>,
    pub pairings: TomlFile,
}

impl Files {
    pub fn setting<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.config.as_ref().map_or(Ok(None), |config| config.get(&["pings", key]))
    }
}

/// A channel that is turned on.
pub struct Route {
    pub name: &'static str,
    pub channel: Box<dyn Channel>,
    pub when: When,
    pub reach: Reach,
    /// It gets a ping for each session, however many there are, so that each can be answered.
    pub answerable: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum When {
    Always,
    Reminders,
    Away,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    ThisMachine,
    Outside,
    /// Outside, with `detail = false`.
    OutsideWithoutDetail,
}

impl Route {
    pub fn local(name: &'static str, channel: impl Channel + 'static) -> Route {
        let (channel, when, reach) = (Box::new(channel), When::Always, Reach::ThisMachine);
        Route { name, channel, when, reach, answerable: false }
    }

    pub fn outside(self, when: Option<When>, detail: Option<bool>) -> Route {
        let reach =
            if detail == Some(false) { Reach::OutsideWithoutDetail } else { Reach::Outside };
        Route { when: when.unwrap_or(When::Always), reach, ..self }
    }

    /// One that `pair` made is used only while away, unless the configuration says otherwise.
    pub fn paired(self, files: &Files, when: Option<When>, detail: Option<bool>) -> Route {
        let detail = if files.config.is_some() { detail } else { Some(false) };
        Route { answerable: true, ..self.outside(when.or(Some(When::Away)), detail) }
    }

    /// For a channel that only `pair` makes, and whose settings are `when` and `detail`.
    pub fn of_pairing<C: Channel + DeserializeOwned + 'static>(
        files: &Files,
        key: &'static str,
    ) -> Result<Vec<Route>> {
        #[derive(Default, Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Settings {
            when: Option<When>,
            detail: Option<bool>,
        }
        let Settings { when, detail } = files.setting(key)?.unwrap_or_default();
        let route = |channel: C| Route::local(key, channel).paired(files, when, detail);
        Ok(files.pairings.get(&[key])?.map(route).into_iter().collect())
    }

    /// For a channel whose settings are a `url`, `when` and `detail`.
    pub fn webhook<C: Channel + 'static>(
        files: &Files,
        key: &'static str,
        new: fn(Url) -> C,
    ) -> Result<Vec<Route>> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Webhook {
            url: Url,
            when: Option<When>,
            detail: Option<bool>,
        }
        let route =
            |Webhook { url, when, detail }| Route::local(key, new(url)).outside(when, detail);
        Ok(files.setting(key)?.map(route).into_iter().collect())
    }
}

/// Keeps what a channel needs to withdraw the ping with this tag, and returns what was kept before.
pub fn swap_sent<T>(note: &str, tag: &str, new: Option<T>) -> Result<Option<T>>
where
    T: Serialize + DeserializeOwned + Clone + PartialEq,
{
    notes::update(note, |sent: &mut HashMap<String, T>| {
        let before = sent.remove(tag);
        // Some pings are never withdrawn.
        if let Some(any) = sent.keys().next().filter(|_| sent.len() >= 512).cloned() {
            sent.remove(&any);
        }
        sent.extend(new.map(|new| (tag.into(), new)));
        before
    })
}

/// For a service that reads HTML or XML in a text.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
