//! Shows the embedded library as read-only files, since programs open and list what a module's `__file__` names.
//!
//! Each function here stands in for a system call, and does more only when that finds nothing.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::hash::BuildHasher;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, Access, AtFlags, FileType, MemfdFlags, Mode, OFlags, Stat};
use rustix::io::{self, Errno};

use super::Descriptor;
use crate::lifecycle::paths::{LIBRARY, PROGRAM};

type Listing = BTreeMap<&'static OsStr, FileType>;

enum Entry {
    File(&'static str),
    Folder(Listing),
}

fn as_path(path: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(path.to_bytes()))
}

fn find(path: &Path) -> Option<Entry> {
    let (inside, mut listing) = (path.strip_prefix(&*LIBRARY).ok()?, Listing::new());
    for module in pyweft_library::modules() {
        let Ok(mut rest) = Path::new(module.path).strip_prefix(inside).map(Path::iter) else { continue };
        let Some(name) = rest.next() else { return Some(Entry::File(module.source())) };
        listing.insert(name, if rest.next().is_some() { FileType::Directory } else { FileType::RegularFile });
    }
    (!listing.is_empty()).then_some(Entry::Folder(listing))
}

fn or_embedded<T>(real: io::Result<T>, path: &Path, with: impl FnOnce(Entry) -> io::Result<T>) -> io::Result<T> {
    match real {
        Err(Errno::NOENT) => with(find(path).ok_or(Errno::NOENT)?),
        real => real,
    }
}

/// An embedded file has the owner and the times of the program that holds it.
pub(super) fn stat(start: Descriptor, path: &CStr, flags: AtFlags) -> io::Result<Stat> {
    or_embedded(fs::statat(start, path, flags), as_path(path), |entry| {
        let mut stat = fs::stat(&*PROGRAM)?;
        (stat.st_mode, stat.st_size) = match entry {
            Entry::File(source) => (libc::S_IFREG | 0o444, source.len() as i64),
            Entry::Folder(_) => (libc::S_IFDIR | 0o555, 0),
        };
        stat.st_ino = foldhash::fast::FixedState::default().hash_one(as_path(path));
        Ok(stat)
    })
}

pub(super) fn access(start: Descriptor, path: &CStr, wanted: Access, flags: AtFlags) -> io::Result<()> {
    or_embedded(fs::accessat(start, path, wanted, flags), as_path(path), |entry| {
        let allowed = if let Entry::File(_) = entry { Access::READ_OK } else { Access::READ_OK | Access::EXEC_OK };
        if allowed.contains(wanted) { Ok(()) } else { Err(Errno::ACCESS) }
    })
}

pub(super) fn open(start: Descriptor, path: &CStr, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
    or_embedded(fs::openat(start, path, flags, mode), as_path(path), |entry| match entry {
        Entry::Folder(_) => Err(Errno::ISDIR),
        Entry::File(_) if flags.intersects(OFlags::WRONLY | OFlags::RDWR) => Err(Errno::ROFS),
        Entry::File(source) => {
            let copy = std::fs::File::from(fs::memfd_create(c"pyweft-library", MemfdFlags::CLOEXEC)?);
            let written = std::os::unix::fs::FileExt::write_all_at(&copy, source.as_bytes(), 0);
            written.map(|()| copy.into()).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
        }
    })
}

/// Installers make `site-packages` inside the library's folder, which then has to become real.
pub(super) fn make_folder(start: Descriptor, path: &CStr, mode: Mode) -> io::Result<()> {
    let parent = as_path(path).parent().unwrap_or(Path::new(""));
    or_embedded(fs::mkdirat(start, path, mode), parent, |_| {
        std::fs::create_dir_all(parent).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))?;
        fs::mkdirat(start, path, mode)
    })
}

/// The embedded names in a folder, which come on top of its real ones.
pub(super) fn listing(path: &CStr) -> Listing {
    match find(as_path(path)) {
        Some(Entry::Folder(listing)) => listing,
        _ => Listing::new(),
    }
}
