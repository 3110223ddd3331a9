//! The platform's names, entropy, and the threading library's version.

use crate::Result;
use crate::error::check;

/// The value of `sys.platform`.
pub const PLATFORM: &str = "darwin";

/// The name for the processor and the system together, which here names only the system.
pub fn multiarch() -> String {
    PLATFORM.into()
}

/// Fills some of `bytes` with what is fit for secrets, and says how many.
pub fn random(bytes: &mut [u8], _flags: u32) -> Result<usize> {
    const MOST_AT_ONCE: usize = 256;
    let count = bytes.len().min(MOST_AT_ONCE);
    // SAFETY: the slice has that many bytes.
    check(unsafe { libc::getentropy(bytes.as_mut_ptr().cast(), count) }).map(|_| count)
}

/// The C library does not tell.
pub fn threading_version() -> Option<String> {
    None
}

#[cfg(not(target_arch = "x86_64"))]
lacking! {
    fn discard_fetched_instructions() -> ();
}
