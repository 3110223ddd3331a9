//! What the C library's allocator holds on to.

/// Gives back to the system what `malloc` has free, where the C library can.
pub(crate) fn trim_malloc() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Grows `malloc`'s heap by a few megabytes, and keeps it from shrinking, so that it seldom needs the system.
pub(crate) fn reserve_malloc_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX)
    };
    // A larger block would be mapped by itself.
    std::hint::black_box([(); 64].map(|()| Vec::<u8>::with_capacity(100 << 10)));
}
