//! Threads that nobody gets a value from.

use std::thread::JoinHandle;

/// Boxed, so that the standard library's code for a thread is compiled once and not for each caller.
pub fn spawn<T>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<()> {
    std::thread::spawn(Box::new(|| drop(work())) as Box<dyn FnOnce() + Send>)
}
