//! Pings: what they say, when they are sent, and the channels that carry them.

pub mod channel;
mod compose;
mod dispatch;
pub mod door;
pub mod handover;
pub mod install;
mod news;
pub mod outbox;
pub mod settings;
pub mod shown;
pub mod trial;

pub use dispatch::Dispatcher;
