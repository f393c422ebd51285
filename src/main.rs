//! With glibc, Rust's usual start reads `/proc/self/maps`, only so that it can put a stack overflow
//! into words. That is a twentieth of the hook's time, so there the program has its own start.

#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

#[cfg(all(target_env = "gnu", not(test)))]
#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    use claude_state::cmd::{self, Exit};

    // A file that took the place of a closed stdout would be printed into.
    for standard in 0..3 {
        // SAFETY: the calls take a number and a constant path. `open` gives the lowest free number.
        unsafe {
            if libc::fcntl(standard, libc::F_GETFD) < 0 {
                assert_eq!(libc::open(c"/dev/null".as_ptr(), libc::O_RDWR), standard);
            }
        }
    }
    // SAFETY: nothing has a handler yet. A write to a closed pipe is now an error, not the end.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let Exit(code) = std::panic::catch_unwind(cmd::main).unwrap_or(Exit(101));
    std::process::exit(code.into())
}

#[cfg(not(all(target_env = "gnu", not(test))))]
fn main() -> std::process::ExitCode {
    claude_state::cmd::main().0.into()
}
