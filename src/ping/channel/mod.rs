//! The ways in which a ping reaches the user, one file each.

mod command;
mod desktop;
mod discord;
mod email;
mod freedesktop;
pub mod http;
mod inbox;
mod ntfy;
mod pairing;
mod ping;
mod proxy;
mod route;
mod slack;
mod telegram;
mod terminal;
mod tmux_message;
mod whatsapp;

pub use desktop::{advice as desktop_advice, is_available as has_desktop};
pub use inbox::{Content, Inbox, Incoming, Posted, Take};
pub use pairing::{Pairing, pairings_path};
pub use ping::{Button, Ping};
pub use route::{Channel, Files, Reach, Registration, Route, When};

pub const ALL: &[Registration] = &[
    desktop::CHANNEL,
    terminal::CHANNEL,
    tmux_message::CHANNEL,
    command::CHANNEL,
    ntfy::CHANNEL,
    slack::CHANNEL,
    discord::CHANNEL,
    telegram::CHANNEL,
    email::CHANNEL,
    whatsapp::CHANNEL,
];

pub fn pairings() -> impl Iterator<Item = &'static Pairing> {
    ALL.iter().filter_map(|channel| channel.pairing.as_ref())
}
