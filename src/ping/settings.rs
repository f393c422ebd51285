//! `config.toml`, which the user writes, and the pairings, which `pair` does.

use std::os::unix::fs::MetadataExt;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use serde::Deserialize;

use super::channel::{self, Files, Inbox, Route, pairings_path};
use crate::hosts::Ways;
use crate::sys::toml_file::TomlFile;
use crate::sys::{dirs, log};

/// All of `config.toml` but the channels' own keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// More commands that run for ever.
    pub services: Vec<String>,
    pub pings: Pings,
    pub hosts: Ways,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pings {
    #[serde(with = "humantime_serde")]
    pub remind_after: Duration,
    #[serde(with = "humantime_serde")]
    pub remind_job_after: Duration,
    #[serde(with = "humantime_serde")]
    pub idle_after: Duration,
    pub subagents: bool,
    pub cwd: bool,
    pub summary: bool,
    pub summary_model: String,
}

impl Default for Pings {
    fn default() -> Pings {
        Pings {
            remind_after: Duration::from_mins(5),
            remind_job_after: Duration::from_mins(30),
            idle_after: Duration::from_mins(1),
            subagents: false,
            cwd: false,
            summary: false,
            summary_model: "haiku".into(),
        }
    }
}

#[derive(Default)]
pub struct Settings {
    pub config: Config,
    pub routes: Vec<Route>,
    pub files: Files,
}

impl Settings {
    /// Fails on a mistake in either file.
    pub fn load() -> Result<Settings> {
        Settings::without_pairings()?.with_pairings()
    }

    pub fn without_pairings() -> Result<Settings> {
        Settings::new(Files {
            config: Some(TomlFile::load(dirs::config_file())?),
            ..Files::default()
        })
    }

    fn with_pairings(&self) -> Result<Settings> {
        Settings::new(Files { pairings: TomlFile::load(pairings_path())?, ..self.files.clone() })
    }

    fn new(files: Files) -> Result<Settings> {
        let keys: Vec<_> = channel::ALL.iter().flat_map(|channel| channel.keys).copied().collect();
        let mut general = files.config.clone().unwrap_or_default();
        let pings = general.root.as_table_mut().and_then(|root| root.get_mut("pings"));
        if let Some(pings) = pings.and_then(|pings| pings.as_table_like_mut()) {
            keys.iter().for_each(|key| _ = pings.remove(key));
        }
        // The list of expected keys in a complaint lacks those that were just taken out.
        let complete = |mistake: String| {
            mistake.replace("`summary_model`", &format!("`summary_model`, `{}`", keys.join("`, `")))
        };
        let config = general.get(&[]).map_err(|mistake| anyhow!(complete(mistake.to_string())))?;
        let routes: Result<Vec<_>> = channel::ALL.iter().map(|it| (it.routes)(&files)).collect();
        let (config, routes) =
            (config.unwrap_or_default(), routes?.into_iter().flatten().collect());
        Ok(Settings { config, routes, files })
    }

    /// Reads the files again if they have changed. One with a mistake counts as it was when last good.
    pub fn current() -> Arc<Settings> {
        type Stamps = [Option<(u64, u64, i64, i64)>; 2];
        static LAST: Mutex<Option<(Stamps, Arc<Settings>)>> = Mutex::new(None);
        let mut last = LAST.lock();
        let stamps = [dirs::config_file(), pairings_path()].map(|path| {
            let file = path.metadata().ok()?;
            Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
        });
        let (known, before) = last.clone().unzip();
        let mut settings = before.unwrap_or_default();
        if known != Some(stamps) {
            let with_config = TomlFile::load(dirs::config_file()).and_then(|config| {
                Settings::new(Files { config: Some(config), ..settings.files.clone() })
            });
            settings = log::failure(with_config).map_or(settings, Arc::new);
            settings = log::failure(settings.with_pairings()).map_or(settings, Arc::new);
            *last = Some((stamps, settings.clone()));
        }
        settings
    }

    pub fn inbox(&self, name: &str) -> Option<&dyn Inbox> {
        self.route(name)?.channel.inbox()
    }

    pub fn route(&self, name: &str) -> Option<&Route> {
        self.routes.iter().find(|route| route.name == name)
    }
}
