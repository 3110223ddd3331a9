//! Following a path one name at a time.
//!
//! `openat2` with `RESOLVE_BENEATH` cannot do this job: it refuses an absolute link into a grant, and does not say
//! whether it has passed into a read-only grant inside a writable one.

use std::ffi::{CStr, CString};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::{self, AtFlags, FileType};
use rustix::io::Errno;

use super::{End, Folders, Found, Identity, Origin, Refusal, Start, identity_of, open_folder};
use crate::text::{bytes_of, path_from};

/// As in Linux.
const MOST_LINKS: usize = 40;
/// Each `..` goes back to the root, so this bounds the time that one path can take.
const MOST_STEPS: usize = 1 << 14;
const LONGEST_PATH: usize = libc::PATH_MAX as usize;

type Result<T> = std::result::Result<T, Refusal>;

#[derive(Clone)]
struct Inside {
    folder: Arc<OwnedFd>,
    is_writable: bool,
}

pub(super) struct Walk<'a> {
    folders: &'a Folders,
    /// How far it has come. This has no links, so `..` only takes its last name off.
    path: PathBuf,
    /// The folder at `path`. `None` outside the grants, where names are not looked up.
    inside: Option<Inside>,
    /// The names that are left, with the next one last.
    pending: Vec<CString>,
    links: usize,
    /// The open folder that it started from, and where that was when it was opened. Only `..` relies on that path.
    start: Option<(Arc<OwnedFd>, PathBuf)>,
}

impl<'a> Walk<'a> {
    pub fn new(folders: &'a Folders, start: Option<Start>) -> Walk<'a> {
        let (path, inside) = start.map_or_else(Default::default, |Start { folder, origin }| {
            (origin.path.to_path_buf(), Some(Inside { folder: Arc::new(folder), is_writable: origin.is_writable }))
        });
        let start = inside.as_ref().map(|inside: &Inside| (Arc::clone(&inside.folder), path.clone()));
        Walk { folders, path, inside, pending: Vec::new(), links: 0, start }
    }

    /// Also gives the identity of the file, if there is one.
    pub fn follow(mut self, mut path: &[u8], end: End) -> Result<(Found, Option<Identity>)> {
        match path.len() {
            0 => return Err(Errno::NOENT.into()),
            LONGEST_PATH.. => return Err(Errno::NAMETOOLONG.into()),
            _ => {}
        }
        while let (End::Entry, [rest @ .., b'/'], 2..) = (end, path, path.len()) {
            path = rest;
        }
        self.prepend(path);
        if self.inside.is_none() && !path.starts_with(b"/") {
            self.prepend(bytes_of(self.folders.working_directory.as_os_str()));
        }
        for _ in 0..MOST_STEPS {
            let Some(name) = self.pending.pop() else { return self.current_folder() };
            match name.to_bytes() {
                b"." => {}
                b".." => self.go_up()?,
                _ => {
                    if let Some(found) = self.go_down(name, end)? {
                        return Ok(found);
                    }
                }
            }
        }
        Err(Errno::LOOP.into())
    }

    /// Makes `path` the next to be followed. A slash at its end becomes a ".", which only a folder has.
    fn prepend(&mut self, path: &[u8]) {
        self.pending.extend(path.ends_with(b"/").then(|| c".".into()));
        let names = path.rsplit(|byte| *byte == b'/').filter(|name| !name.is_empty());
        self.pending.extend(names.filter_map(|name| CString::new(name).ok()));
        if path.starts_with(b"/") {
            self.path = "/".into();
            self.inside = self.mounted();
            self.start = None;
        }
    }

    fn mounted(&self) -> Option<Inside> {
        let mount = self.folders.mount_at(&self.path)?;
        Some(Inside { folder: Arc::clone(&mount.folder), is_writable: self.folders.is_writable(mount.identity)? })
    }

    /// Starts again from the root. The kernel's `..` could lead out, if another thread has just moved this folder up.
    fn go_up(&mut self) -> Result<()> {
        if let Some((folder, path)) = self.start.take() {
            let there = Walk::new(self.folders, None).follow(bytes_of(path.as_os_str()), End::Entry);
            if there.ok().and_then(|(_, identity)| identity) != Some(identity_of(&fs::fstat(&folder)?)) {
                return Err(Errno::STALE.into());
            }
        }
        self.path.pop();
        while let Some(name) = self.pending.pop_if(|name| matches!(name.to_bytes(), b"." | b"..")) {
            if name.to_bytes() == b".." {
                self.path.pop();
            }
        }
        let parent = [bytes_of(self.path.as_os_str()), b"/"].concat();
        self.prepend(&parent);
        Ok(())
    }

    /// Gives the result if `name` ends the walk.
    fn go_down(&mut self, name: CString, end: End) -> Result<Option<(Found, Option<Identity>)>> {
        self.path.push(path_from(name.to_bytes()));
        if self.path.as_os_str().len() >= LONGEST_PATH {
            return Err(Errno::NAMETOOLONG.into());
        }
        let mounted = self.mounted();
        let Some(parent) = self.inside.take().filter(|_| mounted.is_none()) else {
            self.inside = mounted;
            return Ok(None);
        };
        if !self.pending.is_empty() {
            return self.enter(parent, &name).map(|()| None);
        }
        let status = match fs::statat(&parent.folder, &name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) if self.folders.has_mount_under(&self.path) => return Ok(None),
            Err(Errno::NOENT) => None,
            status => Some(status?),
        };
        let is_link = status.is_some_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::Symlink);
        if is_link && end == End::Follow && self.follow_link(&parent, &name)? {
            return Ok(None);
        }
        Ok(Some(self.found(parent, name, status.as_ref().map(identity_of))))
    }

    fn enter(&mut self, parent: Inside, name: &CStr) -> Result<()> {
        match open_folder(&parent.folder, name) {
            Ok(folder) => {
                let own_access = self.folders.is_writable(identity_of(&fs::fstat(&folder)?));
                let is_writable = own_access.unwrap_or(parent.is_writable);
                self.inside = Some(Inside { folder: Arc::new(folder), is_writable });
            }
            Err(Errno::NOTDIR | Errno::LOOP) if self.follow_link(&parent, name)? => {}
            Err(Errno::NOENT) if self.folders.has_mount_under(&self.path) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Returns false if `name` is not a link.
    fn follow_link(&mut self, parent: &Inside, name: &CStr) -> Result<bool> {
        let Ok(target) = fs::readlinkat(&parent.folder, name, []) else { return Ok(false) };
        self.links += 1;
        if self.links > MOST_LINKS {
            return Err(Errno::LOOP.into());
        }
        self.path.pop();
        self.inside = Some(parent.clone());
        self.prepend(target.to_bytes());
        Ok(true)
    }

    fn current_folder(mut self) -> Result<(Found, Option<Identity>)> {
        match self.inside.take() {
            Some(inside) => {
                let identity = identity_of(&fs::fstat(&inside.folder)?);
                Ok(self.found(inside, c".".into(), Some(identity)))
            }
            None if self.folders.has_mount_under(&self.path) => Err(Refusal::Above(self.path)),
            None => Err(Refusal::Outside),
        }
    }

    fn found(&self, parent: Inside, name: CString, identity: Option<Identity>) -> (Found, Option<Identity>) {
        let own_access = identity.and_then(|identity| self.folders.is_writable(identity));
        let origin = Origin { path: self.path.as_path().into(), is_writable: own_access.unwrap_or(parent.is_writable) };
        (Found { folder: parent.folder, name, origin }, identity)
    }
}
