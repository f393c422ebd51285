//! What a ping says, and which buttons it has.

use super::channel::{Button, Ping};
use super::news::{News, Subject};
use crate::core::{Dialog, Session, State, text};

fn title(session: &Session, name: &str) -> String {
    let title = session.title();
    let says_more =
        !title.is_empty() && !name.starts_with(&title) && title != session.identity().project;
    let is_folder = session.identity().checkout.root.ends_with(&title);
    if says_more && !is_folder { format!("{title} · {name}") } else { name.into() }
}

pub fn ping(news: &News, away: bool) -> Ping {
    let new = |title: &str, lead, text: &str| Ping::new(&news.tag, news.kind, title, lead, text);
    let mut ping = match &news.subject {
        Subject::Waiting { session, used_tools, summary } => {
            let (lead, words) = session.ping_body(news.kind, *used_tools);
            let ping = new(&title(session, &news.name), lead, summary.as_ref().unwrap_or(&words));
            if away { answerable(ping, session) } else { ping }
        }
        Subject::Aside(session, aside) => {
            let (_, lead, words) = aside.ping();
            new(&title(session, &news.name), lead, words)
        }
        Subject::Digest(names, state) => {
            let lead = if news.kind.is_urgent() { "Needs input" } else { "Done" };
            let title = format!("{} more sessions", names.len());
            Ping { state: Some(*state), ..new(&title, lead, &names.join(", ")) }
        }
        Subject::Test => new("claude-state", "Done", "This is a test ping."),
    };
    let session = news.session();
    ping.state = ping.state.or(session.and_then(Session::state)).or(Some(State::Done));
    ping.session_id = session.and_then(|session| session.identity().id.clone());
    ping.name = session.map(|_| news.name.clone());
    Ping { screens: news.screens.clone(), away, ..ping }
}

/// Adds the whole reply or request, and the buttons.
fn answerable(ping: Ping, session: &Session) -> Ping {
    // With several dialogs, the newest that can be answered. The next follows once it is.
    let dialog =
        session.dialogs().iter().rfind(|dialog| dialog.hold.is_some()).or(session.dialogs().last());
    let message =
        dialog.map_or(Some(text::lines(&session.turn().message)), |dialog| dialog.request.clone());
    let buttons = dialog.map_or_default(buttons);
    Ping { message: message.filter(|message| !message.is_empty()), buttons, ..ping }
}

fn buttons(dialog: &Dialog) -> Vec<Button> {
    let Some(hold) = &dialog.hold else { return Vec::new() };
    if dialog.options.is_empty() {
        let allow = dialog.request.as_ref().map(|_| Button::new("Allow", &hold.token, "allow"));
        return allow.into_iter().chain([Button::new("Deny", &hold.token, "deny")]).collect();
    }
    let button = |(number, label): (usize, &String)| {
        Button::new(&text::clip(label, 40), &hold.token, &number.to_string())
    };
    dialog.options.iter().enumerate().map(button).collect()
}
