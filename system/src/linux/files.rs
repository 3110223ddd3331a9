//! Files that have no name, the names of descriptors, links that must not be followed, and what `statvfs` gets wrong.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create, openat};

use crate::Result;
use crate::descriptor::borrow;
use crate::files::{self, Name, Target, WORKING_DIRECTORY};

/// Opens a directory to look names up in it, which needs no permission to list it.
pub(crate) const SEARCH_ONLY: OFlags = OFlags::PATH;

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

/// Runs a call that takes no directory, or that always follows links, on what has `name` even if that is a link.
pub(crate) fn without_following<R>(name: Name<'_>, call: impl FnOnce(Target<'_>) -> Result<R>) -> Result<R> {
    // Closing this kind of descriptor leaves the process's locks on the file alone.
    let file = openat(borrow(name.start), name.path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
    let path = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_default();
    call(Target::Named(Name { start: WORKING_DIRECTORY, path: &path }))
}

pub(crate) fn set_mode_without_following(name: Name<'_>, mode: i32) -> Result<()> {
    without_following(name, |file| files::set_mode(file, mode))
}

pub(crate) fn truncate_without_following(name: Name<'_>, length: i64) -> Result<()> {
    without_following(name, |file| files::truncate(file, length))
}
