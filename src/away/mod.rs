//! Away mode: hooks that wait for a phone, and replies on their way to a session.

mod addressing;
mod delivery;
pub mod handing;
pub mod hold;
mod inbox;
pub mod ledger;
mod overview;
mod switch;
mod threads;
pub mod typing;

pub use overview::{Detail, overview};
pub use switch::{status, switch};
pub use threads::AwayThreads;
