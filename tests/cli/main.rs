//! The program as users run it: in real tmux, on a private socket, with a scratch home.

mod agents;
mod away;
mod bar;
#[cfg(target_os = "linux")]
mod desktop;
#[cfg(target_os = "linux")]
mod email;
#[cfg(target_os = "linux")]
mod faults;
mod hook;
#[cfg(target_os = "linux")]
mod hosts;
#[cfg(target_os = "linux")]
mod hosts_untrusted;
mod install;
mod list;
mod marks;
mod mutations;
mod names;
mod navigate;
mod pings;
#[cfg(target_os = "linux")]
mod places;
mod privacy;
mod relay;
mod replies;
mod scripts;
mod services;
#[cfg(target_os = "linux")]
mod soak;
#[cfg(target_os = "linux")]
mod soak_places;
#[path = "../support/mod.rs"]
mod support;
mod watcher;
mod whatsapp;
