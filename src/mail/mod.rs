//! Mail, as far as the channel needs it: sending one, reading new ones, and a reply's own words.
//!
//! The two clients are a few commands each. The usual crates would add some eighty more to the build.

mod connection;
mod html;
pub mod imap;
mod letter;
pub mod smtp;

pub use connection::{Login, Passing, Server};
pub use letter::{Letter, unix_second};
