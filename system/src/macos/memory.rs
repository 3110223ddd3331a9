//! What the C library's allocator holds on to.

/// This allocator gives free memory back by itself.
pub(crate) fn trim_malloc() {}
