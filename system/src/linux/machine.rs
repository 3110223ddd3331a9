//! The platform's names, entropy, and the threading library's version.

use rustix::rand::{GetRandomFlags, getrandom};

use crate::Result;

/// The value of `sys.platform`.
pub const PLATFORM: &str = "linux";

/// The name for the processor and the system together, as in the names of library folders.
pub fn multiarch() -> String {
    format!("{}-linux-gnu", std::env::consts::ARCH)
}

/// Fills some of `bytes` with what is fit for secrets, and says how many.
pub fn random(bytes: &mut [u8], flags: u32) -> Result<usize> {
    Ok(getrandom(bytes, GetRandomFlags::from_bits_retain(flags))?)
}

/// Such as "NPTL 2.36", if the C library tells.
pub fn threading_version() -> Option<String> {
    String::from_utf8(crate::machine::text_setting(libc::_CS_GNU_LIBPTHREAD_VERSION).ok()??).ok()
}

/// Makes each running thread of the process discard the instructions that its core has fetched ahead.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn discard_fetched_instructions() -> crate::Result<()> {
    use rustix::thread::{MembarrierCommand, membarrier};

    // Registering again costs nothing.
    membarrier(MembarrierCommand::RegisterPrivateExpeditedSyncCore)?;
    Ok(membarrier(MembarrierCommand::PrivateExpeditedSyncCore)?)
}
