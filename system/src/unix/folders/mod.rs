//! Paths that are confined to granted folders.
//!
//! A program sees a tree that has only its grants, and the empty folders above them. [`Folders::find`] follows a path
//! through that tree, and ends with an open folder and one name in it. Three rules make that safe while other threads
//! move files and swap links:
//!
//! 1. The kernel is only ever given one name in an open folder. That name is never `..`, and is never followed.
//! 2. A grant inside another is recognised by its inode, so every route into it gets its access.
//! 3. A granted folder and those above it are *pinned*. They cannot be moved, so no name can come to mean one of them.

mod walk;

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{self, Mode, OFlags};
use walk::Walk;

use crate::descriptor::borrow;
use crate::files::{Name, SEARCH_ONLY};
use crate::{Errno, Result};

/// A file's device and inode.
type Identity = (u64, u64);

/// A granted folder, at one of the paths by which the program knows it.
#[derive(Debug)]
struct Mount {
    path: PathBuf,
    folder: Arc<OwnedFd>,
    identity: Identity,
    is_writable: bool,
}

/// The folders that a program may use. They stay open until this is dropped.
#[derive(Debug)]
pub struct Folders {
    mounts: Vec<Mount>,
    pinned: Vec<Identity>,
    working_directory: PathBuf,
}

/// What to do about the last name of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// Follow it if it is a link, as `stat` does.
    Follow,
    /// Follow it only if a slash comes after it, as `lstat` does.
    Keep,
    /// Never follow it, since the call makes or removes the name itself.
    Entry,
}

/// What a call does to its file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Change,
    /// Takes its name away, or gives its name to another file.
    Remove,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// No grant has the path. Nothing outside the grants was looked at.
    Outside,
    /// The path leads to this folder, which is not granted but is on the way to one that is.
    Above(PathBuf),
    ReadOnly,
    Pinned,
    /// The path leads nowhere, as it would without confinement.
    Failed(Errno),
}

impl From<rustix::io::Errno> for Refusal {
    fn from(error: rustix::io::Errno) -> Refusal {
        Refusal::Failed(error.into())
    }
}

impl From<Refusal> for Errno {
    fn from(refusal: Refusal) -> Errno {
        if let Refusal::Failed(error) = refusal { error } else { Errno::ACCESS }
    }
}

/// Where a file was found, and what its grant allows.
#[derive(Clone)]
pub struct Origin {
    /// As the program would write it, with no links.
    pub path: Arc<Path>,
    pub is_writable: bool,
}

/// An open folder for a relative path to start from.
pub struct Start {
    folder: OwnedFd,
    origin: Origin,
}

impl Start {
    /// It copies the descriptor, since the program may close its own at any time.
    pub fn new(folder: i32, origin: Origin) -> Result<Start> {
        // Opening "." fails for any other file, where closing a copy would give up the process's locks.
        Ok(Start { folder: open_folder(borrow(folder), c".")?, origin })
    }
}

/// A name in an open folder, which need not exist. A call on it must not follow a link.
pub struct Found {
    folder: Arc<OwnedFd>,
    name: CString,
    pub origin: Origin,
}

impl Found {
    pub fn name(&self) -> Name<'_> {
        Name { start: self.folder.as_raw_fd(), path: &self.name }
    }

    /// Its folder's identity and its name. Unlike its path, this is the same in every set of grants.
    pub fn unique_name(&self) -> Result<Vec<u8>> {
        let (device, inode) = identity_of(&fs::fstat(&self.folder)?);
        Ok([format!("{device}:{inode}/").as_bytes(), self.name.as_bytes()].concat())
    }

    /// `flags` must be those from which [`opening`] chose how to find it.
    pub fn open(&self, flags: i32, mode: i32) -> Result<i32> {
        Ok(self.open_file(flags, mode)?.into_raw_fd())
    }

    fn open_file(&self, flags: i32, mode: i32) -> Result<File> {
        let flags = OFlags::from_bits_retain(flags as _) | OFlags::NOFOLLOW | OFlags::NOCTTY;
        Ok(fs::openat(&self.folder, &self.name, flags, Mode::from_bits_retain(without_privileges(mode) as _))?.into())
    }
}

/// How to find the file that `open` is given with these flags.
pub fn opening(flags: i32) -> (End, Use) {
    let has = |wanted| flags & wanted == wanted;
    let end = if has(libc::O_NOFOLLOW) || has(libc::O_CREAT | libc::O_EXCL) { End::Keep } else { End::Follow };
    let changes = flags & libc::O_ACCMODE != libc::O_RDONLY || has(libc::O_CREAT) || has(libc::O_TRUNC);
    (end, if changes { Use::Change } else { Use::Read })
}

/// A mode without the set-user-ID and set-group-ID bits, which would lend the host's rights to a program.
pub fn without_privileges(mode: i32) -> i32 {
    mode & !0o6000
}

fn open_folder(parent: impl std::os::fd::AsFd, name: &CStr) -> rustix::io::Result<OwnedFd> {
    fs::openat(parent, name, SEARCH_ONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

fn identity_of(status: &fs::Stat) -> Identity {
    (status.st_dev as _, status.st_ino as _)
}

/// An absolute path without its `.` and `..`.
fn normalized(path: &Path) -> io::Result<PathBuf> {
    let mut normal = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == Component::ParentDir { _ = normal.pop() } else { normal.push(part) }
    }
    Ok(normal)
}

impl Default for Folders {
    fn default() -> Folders {
        Folders { mounts: Vec::new(), pinned: Vec::new(), working_directory: "/".into() }
    }
}

impl Folders {
    /// Opens a folder. The program knows it as `alias`, or else by `path` and by its real path.
    pub fn grant(&mut self, path: &Path, alias: Option<&Path>, is_writable: bool) -> io::Result<()> {
        let real = path.canonicalize()?;
        let folder = Arc::new(fs::open(&real, SEARCH_ONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?);
        let identity = identity_of(&fs::fstat(&folder)?);
        for above in real.ancestors() {
            self.pinned.push(above.metadata().map(|status| (status.dev(), status.ino()))?);
        }
        let shown = alias.unwrap_or(path);
        if let Ok(current) = std::env::current_dir()
            && (shown.is_relative() || alias.is_none() && (real.starts_with(&current) || current.starts_with(&real)))
        {
            self.working_directory = current;
        }
        for path in std::iter::once(normalized(shown)?).chain(alias.is_none().then_some(real)) {
            if self.mount_at(&path).is_some_and(|other| other.identity != identity) {
                return Err(io::Error::other(format!("another folder is granted as {}", path.display())));
            }
            self.mounts.push(Mount { path, folder: Arc::clone(&folder), identity, is_writable });
        }
        Ok(())
    }

    /// Where relative paths start. It is the process's if that has to do with a grant, and otherwise the root.
    pub fn working_directory(&self) -> &Path {
        &self.working_directory
    }

    /// Follows `path` from `start`, or else from the working directory.
    pub fn find(&self, start: Option<Start>, path: &CStr, end: End, usage: Use) -> std::result::Result<Found, Refusal> {
        let (found, identity) = Walk::new(self, start).follow(path.to_bytes(), end)?;
        match usage {
            Use::Change | Use::Remove if !found.origin.is_writable => Err(Refusal::ReadOnly),
            Use::Remove if identity.is_some_and(|identity| self.pinned.contains(&identity)) => Err(Refusal::Pinned),
            _ => Ok(found),
        }
    }

    /// Opens a file to read it, without waiting for the other end of a named pipe.
    pub fn open_to_read(&self, path: &Path) -> Result<File> {
        let path = CString::new(crate::text::bytes_of(path.as_os_str())).map_err(|_| Errno::INVAL)?;
        let found = self.find(None, &path, End::Follow, Use::Read)?;
        found.open_file(libc::O_RDONLY | libc::O_NONBLOCK | libc::O_CLOEXEC, 0)
    }

    fn mount_at(&self, path: &Path) -> Option<&Mount> {
        self.mounts.iter().find(|mount| mount.path == path)
    }

    fn has_mount_under(&self, path: &Path) -> bool {
        self.mounts.iter().any(|mount| mount.path.starts_with(path))
    }

    /// Whether a granted folder is writable, and `None` for any other file. Of two grants, the read-only one counts.
    fn is_writable(&self, identity: Identity) -> Option<bool> {
        self.mounts.iter().filter(|mount| mount.identity == identity).map(|mount| mount.is_writable).min()
    }
}
