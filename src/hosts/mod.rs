//! Other machines: how each is reached, the stream from it, and what that has shown.

mod connection;
mod draft;
mod host;
pub mod protocol;
pub mod watcher_socket;
mod way;

pub use connection::{Connection, Trouble};
pub use draft::Draft;
pub use host::{Host, Status};
pub use way::{HostName, Way, Ways};
