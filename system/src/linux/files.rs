//! Files that have no name, the names of descriptors, and what `statvfs` gets wrong.

use std::fs::File;
use std::path::Path;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::Result;

/// The kernel's note that a file system's flags are valid, which is not one of them.
pub(crate) const PRIVATE_MOUNT_FLAGS: u64 = 0x20;

/// An empty file that needs no directory, and that is not inherited.
pub fn anonymous_file() -> Result<File> {
    Ok(memfd_create(c"pyweft", MemfdFlags::CLOEXEC)?.into())
}

/// Whether `folder` has an entry for each of this process's descriptors.
pub(crate) fn lists_descriptors(folder: &Path) -> bool {
    let own = format!("/proc/{}/fd", std::process::id());
    ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd", &own].iter().any(|known| folder == *known)
}
