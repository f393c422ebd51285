//! The operating system: clock, folders, files, processes and children.

pub mod child;
pub mod clock;
pub mod dirs;
pub mod environment;
pub mod files;
pub mod launcher;
pub mod log;
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "linux.rs")]
mod os;
#[cfg(any(test, target_os = "macos"))]
mod procargs;
pub mod process;
pub mod state_folder;

pub use clock::now;

/// A variable that is set and not empty.
pub fn var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// 128 random bits as hexadecimal digits.
pub fn token() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    format!("{:032x}", u128::from_le_bytes(bytes))
}

/// Makes any text fit for a file name. It is FNV-1a, which no upgrade changes.
pub fn digest(text: &str) -> String {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}
