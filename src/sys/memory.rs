//! Keeps a long-lived process small. glibc gives each thread a heap, and keeps what was freed.

pub fn use_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only changes a setting of the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

pub fn give_back() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only releases pages that hold nothing.
    unsafe {
        libc::malloc_trim(0)
    };
}
