//! The one door to tmux, and the only user of `tmux_interface`.

mod badges;
mod command;
pub mod follow;
pub mod hooks;
mod keys;
pub mod options;
mod pane;
mod server;
mod snapshot;
pub mod status_line;
mod version;

pub use command::{Command, MESSAGE, SEEN, STATE, SUMMARY, has_summary, literal, quote};
pub use command::{refresh_status, set_global, set_pane};
pub use pane::{Capture, PaneProcess, Place, Screens};
pub use server::{Server, TIMEOUT, check_socket_folder, socket_folder};
pub use snapshot::{Client, Pane, Snapshot};
pub use version::Version;
