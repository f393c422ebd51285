//! The operating system: the clock, folders, files, processes and children.

pub mod child;
mod clock;
pub mod dirs;
pub mod environment;
pub mod files;
mod ids;
pub mod launcher;
pub mod log;
pub mod memory;
pub mod notes;
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "linux.rs")]
mod os;
#[cfg(any(test, target_os = "macos"))]
mod procargs;
pub mod process;
pub mod signals;
pub mod socket;
pub mod state_folder;
mod thread;
pub mod toml_file;
pub mod tty;

pub use clock::{now, start_of, wall_now, wall_offset};
pub use dirs::var;
pub use ids::{digest, token};
pub use thread::spawn;
