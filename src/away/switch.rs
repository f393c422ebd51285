//! Turns away mode on and off, and says how things stand.

use anyhow::Result;

use super::inbox;
use crate::core::text;
use crate::ping::channel::{self, Reach, When};
use crate::ping::settings::Settings;
use crate::sessions::Modes;
use crate::sys;

pub fn switch(on: bool) -> Result<String> {
    let running = Modes::load().away_since;
    let since = running.unwrap_or_else(sys::now);
    if on && running.is_none() {
        inbox::begin(since)?;
    }
    Modes::change(|modes| modes.away_since = on.then_some(since))?;
    Ok(status())
}

pub fn status() -> String {
    let (modes, now, settings) = (Modes::load(), sys::now(), Settings::current());
    let Some(since) = modes.away_since else {
        let elsewhere =
            " It is on at a machine that has this one as a host, and dialogs here go to its phone.";
        return format!(
            "Away mode is off.{}",
            if modes.away_elsewhere.is_some() { elsewhere } else { "" }
        );
    };
    let routes = settings.routes.iter().filter(|route| route.when != When::Reminders);
    let routes: Vec<_> =
        routes.filter(|route| route.answerable || route.reach != Reach::ThisMachine).collect();
    let mut lines = vec![format!("Away mode is on (for {}).", text::age(now.since(since)))];
    lines.push(if routes.is_empty() {
        let ways: Vec<_> =
            channel::pairings().map(|way| (way.command)().get_name().to_owned()).collect();
        format!(
            "Nothing reaches your phone yet: run `claude-state pair` with one of {}.",
            ways.join(", ")
        )
    } else {
        let names: Vec<_> = routes.iter().map(|route| route.name).collect();
        format!("Sending to: {}.", names.join(", "))
    });
    let paired =
        routes.iter().filter(|route| route.answerable && route.reach != Reach::ThisMachine);
    let public = paired.filter(|route| route.channel.inbox().is_none());
    lines.extend(public.map(|route| format!("{} is public, so it only sends.", route.name)));
    lines.extend(routes.iter().filter_map(|route| {
        let caveat =
            route.channel.inbox()?.check().unwrap_or_else(|why| Some(format!("{why:#}")))?;
        Some(format!("{}: {caveat}.", route.name))
    }));
    lines.extend(modes.is_muted(now).then(|| "Pings are muted: run `claude-state unmute`.".into()));
    lines.join("\n")
}
