//! What the C library's allocator holds on to.

/// Gives back to the system what `malloc` has free, where the C library can.
pub(crate) fn trim_malloc() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer.
    unsafe {
        libc::malloc_trim(0)
    };
}
