//! Files that have no name, the names of descriptors, and links that must not be followed.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags};

use crate::descriptor::{borrow, set_inheritable};
use crate::error::check;
use crate::files::{self, Name, Target};
use crate::text::bytes_of;
use crate::{Errno, Result};

pub(crate) const PRIVATE_MOUNT_FLAGS: u64 = 0;

/// Opens a directory to look names up in it, which needs no permission to list it.
pub(crate) const SEARCH_ONLY: OFlags = OFlags::from_bits_retain(libc::O_SEARCH as u32);

/// An empty file that has no name, and that is not inherited.
pub fn anonymous_file() -> Result<File> {
    let pattern = CString::new(bytes_of(std::env::temp_dir().join("pyweft-XXXXXXXX").as_os_str()));
    let mut path = pattern.map_err(|_| Errno::INVAL)?.into_bytes_with_nul();
    // SAFETY: the path is a C string, which it rewrites in place. Nothing else owns the new descriptor.
    let file = unsafe { File::from_raw_fd(check(libc::mkstemp(path.as_mut_ptr().cast()))?) };
    fs::unlink(&path[..path.len() - 1])?;
    set_inheritable(file.as_raw_fd(), false).map(|()| file)
}

/// Whether `folder` has an entry for each of this process's descriptors.
pub(crate) fn lists_descriptors(folder: &Path) -> bool {
    folder == "/dev/fd"
}

/// Closing the file afterwards gives up the process's record locks on it, and macOS has no way round that.
fn with_open<R>(name: Name<'_>, flags: OFlags, call: impl FnOnce(Target<'_>) -> Result<R>) -> Result<R> {
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = fs::openat(borrow(name.start), name.path, flags, Mode::empty())?;
    call(Target::Open(file.as_raw_fd()))
}

/// Runs a call that only reads, and that takes no directory, on what has `name` even if that is a link.
pub(crate) fn without_following<R>(name: Name<'_>, call: impl FnOnce(Target<'_>) -> Result<R>) -> Result<R> {
    with_open(name, OFlags::RDONLY | OFlags::from_bits_retain(libc::O_SYMLINK as u32), call)
}

pub(crate) fn set_mode_without_following(name: Name<'_>, mode: i32) -> Result<()> {
    Ok(fs::chmodat(borrow(name.start), name.path, Mode::from_bits_retain(mode as _), AtFlags::SYMLINK_NOFOLLOW)?)
}

pub(crate) fn truncate_without_following(name: Name<'_>, length: i64) -> Result<()> {
    with_open(name, OFlags::WRONLY | OFlags::NOFOLLOW, |file| files::truncate(file, length))
}
