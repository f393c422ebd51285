//! The one door to tmux, and the only user of `tmux_interface`.

mod badges;
mod ceiling;
mod command;
pub mod fitting;
pub mod follow;
pub mod hooks;
pub mod keys;
pub mod options;
mod pane;
mod scan;
mod server;
mod snapshot;
mod standby;
pub mod status_line;
pub mod titles;
mod version;

pub use command::{
    Command, ENTERED, MESSAGE, QUESTION, SEEN, STATE, SUMMARY, has_summary, literal, quote,
};
pub use command::{refresh_status, set_global, set_pane, set_state};
pub use pane::{Capture, Keystroke, PaneProcess, Place, Screens};
pub use server::{Server, TIMEOUT, check_socket_folder, socket_folder};
pub use snapshot::{Client, Pane, Reader, Snapshot};
pub use standby::Standby;
pub use version::Version;
