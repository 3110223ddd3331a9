//! Shows the embedded library as read-only files, since programs open and list what a module's `__file__` names.
//!
//! Each function here stands in for a system call, and does more only when that finds nothing.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr};
use std::hash::BuildHasher;
use std::path::Path;

use pyweft_system::descriptor::{O_ACCMODE, O_RDONLY};
use pyweft_system::files::{self, DIRECTORY_MODE, Kind, Name, R_OK, REGULAR_MODE, Status, Target, X_OK};
use pyweft_system::text::{bytes_of, path_from};
use pyweft_system::{Errno, Result, attributes};

use crate::support::paths::{LIBRARY, PROGRAM};

type Listing = BTreeMap<&'static OsStr, Kind>;

enum Entry {
    File(&'static [u8]),
    Folder(Listing),
}

fn as_path(path: &CStr) -> &Path {
    path_from(path.to_bytes())
}

fn find(path: &Path) -> Option<Entry> {
    let (inside, mut listing) = (path.strip_prefix(&*LIBRARY).ok()?, Listing::new());
    for (file, contents) in pyweft_library::files() {
        let Ok(mut rest) = Path::new(file).strip_prefix(inside).map(Path::iter) else { continue };
        let Some(name) = rest.next() else { return Some(Entry::File(contents)) };
        listing.insert(name, if rest.next().is_some() { Kind::Directory } else { Kind::Regular });
    }
    (!listing.is_empty()).then_some(Entry::Folder(listing))
}

fn or_embedded<T>(real: Result<T>, path: &Path, with: impl FnOnce(Entry) -> Result<T>) -> Result<T> {
    match real {
        Err(Errno::NOENT) => with(find(path).ok_or(Errno::NOENT)?),
        real => real,
    }
}

/// An embedded file has the owner and the times of the program that holds it, and a mode that suits copies of it.
pub(super) fn status(target: Target<'_>) -> Result<Status> {
    let (Target::Named(name) | Target::Link(name)) = target else { return files::status(target) };
    or_embedded(files::status(target), as_path(name.path), |entry| {
        let program = CString::new(bytes_of(PROGRAM.as_os_str())).unwrap_or_default();
        let (mode, size) = match entry {
            Entry::File(contents) => (REGULAR_MODE | 0o644, contents.len() as i64),
            Entry::Folder(_) => (DIRECTORY_MODE | 0o755, 0),
        };
        let inode = foldhash::fast::FixedState::default().hash_one(as_path(name.path));
        Ok(Status { mode, size, inode, ..files::status(Target::Named(Name { path: &program, ..name }))? })
    })
}

/// An embedded file has no extended attributes.
pub(super) fn list_attributes(target: Target<'_>) -> Result<Vec<Vec<u8>>> {
    let (Target::Named(name) | Target::Link(name)) = target else { return attributes::list(target) };
    or_embedded(attributes::list(target), as_path(name.path), |_| Ok(Vec::new()))
}

pub(super) fn access(name: Name<'_>, wanted: i32, is_effective: bool, follows: bool) -> Result<()> {
    or_embedded(files::access(name, wanted, is_effective, follows), as_path(name.path), |entry| {
        let allowed = if let Entry::File(_) = entry { R_OK } else { R_OK | X_OK };
        if wanted & !allowed == 0 { Ok(()) } else { Err(Errno::ACCESS) }
    })
}

pub(super) fn open(name: Name<'_>, flags: i32, mode: i32) -> Result<i32> {
    or_embedded(files::open(name, flags, mode), as_path(name.path), |entry| match entry {
        Entry::Folder(_) => Err(Errno::ISDIR),
        Entry::File(_) if flags & O_ACCMODE != O_RDONLY => Err(Errno::ROFS),
        Entry::File(contents) => files::open_copy(contents),
    })
}

/// Installers make `site-packages` inside the library's folder, which then has to become real.
pub(super) fn make_folder(name: Name<'_>, mode: i32) -> Result<()> {
    let parent = as_path(name.path).parent().unwrap_or(Path::new(""));
    or_embedded(files::make_directory(name, mode), parent, |_| {
        std::fs::create_dir_all(parent)?;
        files::make_directory(name, mode)
    })
}

/// The embedded names in a folder, which come on top of its real ones.
pub(super) fn listing(path: &CStr) -> Listing {
    match find(as_path(path)) {
        Some(Entry::Folder(listing)) => listing,
        _ => Listing::new(),
    }
}
