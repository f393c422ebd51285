//! The one door through which text leaves the machine. Nothing else hands text to a channel.

use anyhow::Result;

use super::channel::{Content, Inbox, Incoming, Ping, Reach, Route};
use super::news::{News, Subject};
use super::{compose, shown};
use crate::core::Session;
use crate::core::secrets::mask;
use crate::sessions::Modes;

pub fn send(route: &Route, news: &News, modes: Modes) -> Result<()> {
    let ping = ping_for(route.reach, news, news.is_away(modes));
    match route.channel.inbox() {
        Some(inbox) => shown::post(route.name, news, || inbox.post(&ping)),
        None => route.channel.send(&ping),
    }
}

pub fn show_status(route: &Route, status: Option<&str>) -> Result<()> {
    route.channel.show_status(status.map(mask).as_deref())
}

pub fn say(inbox: &dyn Inbox, words: &str, in_reply_to: Option<&str>) -> Result<()> {
    inbox.say(&mask(words), in_reply_to)
}

/// Answers a message or a tap.
pub fn answer(inbox: &dyn Inbox, words: &str, incoming: &Incoming) -> Result<()> {
    match incoming.content {
        Content::Tap(_) => inbox.acknowledge(&incoming.id, &mask(words)),
        _ => say(inbox, words, Some(&incoming.id)),
    }
}

fn ping_for(reach: Reach, news: &News, away: bool) -> Ping {
    let whole = compose::ping(news, away);
    match reach {
        Reach::ThisMachine => whole,
        Reach::OutsideWithoutDetail => {
            let title = mask(news.session().map_or(&whole.title, Session::project));
            Ping {
                title,
                name: None,
                text: String::new(),
                message: None,
                buttons: Vec::new(),
                ..whole
            }
        }
        Reach::Outside => {
            // Masked before any title or sentence is cut from it, and again once its markup is gone.
            let mut masked = news.clone();
            if let Subject::Waiting { session, .. } | Subject::Aside(session, _) =
                &mut masked.subject
            {
                **session = session.masked();
            }
            let mut ping = compose::ping(&masked, away);
            let labels = ping.buttons.iter_mut().map(|button| &mut button.label);
            let texts = [&mut ping.title, &mut ping.text]
                .into_iter()
                .chain(&mut ping.message)
                .chain(&mut ping.name);
            texts.chain(labels).for_each(|text| *text = mask(text));
            // Nobody can allow what they were not shown whole.
            let is_whole = ping.message == whole.message;
            ping.buttons.retain(|button| is_whole || !button.data.ends_with(":allow"));
            ping
        }
    }
}
