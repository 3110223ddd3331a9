//! Which files a call may reach: all of them with `Capability::Files`, and otherwise those in the granted folders.
//!
//! A function that works in granted folders goes through here. Any other uses `file_call`, which needs the capability.

use std::hash::BuildHasher;

use pyweft_objects::exceptions::{OSError, os_error};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::files::{self, DIRECTORY_MODE, Kind, Name, Status, Target, WORKING_DIRECTORY};
use pyweft_system::folders::{self, End, Found, Refusal, Start, Use};
use pyweft_system::text::bytes_of;
use pyweft_system::{Errno, Result};

use super::{embedded, raising, system_call};
use crate::os::descriptors::Descriptors;

/// Proof that the interpreter has all files, or else some folders.
pub struct Access(Descriptors);

/// A name that may be given to the system.
pub(super) enum Located<'a> {
    Anywhere(Name<'a>),
    Granted(Found),
}

impl Located<'_> {
    pub fn name(&self) -> Name<'_> {
        match self {
            Located::Anywhere(name) => *name,
            Located::Granted(found) => found.name(),
        }
    }

    /// Whether the system may follow the name. In a grant, links have been followed already.
    pub fn may_follow(&self) -> bool {
        matches!(self, Located::Anywhere(_))
    }
}

/// A file that a call may act on.
pub(super) enum Reached<'a> {
    Anywhere(Target<'a>),
    Granted(Found),
    Open { descriptors: &'a Descriptors, file: i32, usage: Use },
}

impl Reached<'_> {
    pub fn with<R>(&self, call: impl FnOnce(Target<'_>) -> Result<R>) -> Result<R> {
        match *self {
            Reached::Anywhere(target) => call(target),
            Reached::Granted(ref found) => call(Target::Link(found.name())),
            Reached::Open { descriptors, file, usage } => descriptors.with_origin(file, |origin| {
                if origin.is_writable || usage == Use::Read { call(Target::Open(file)) } else { Err(Errno::ACCESS) }
            }),
        }
    }
}

pub(super) fn end_for(follows: bool) -> End {
    if follows { End::Follow } else { End::Keep }
}

fn exception_for(refusal: Refusal, paths: &[&Value], t: &mut Thread) -> Raised {
    let reason = match refusal {
        Refusal::Failed(error) => return os_error(error, paths, t),
        Refusal::Outside | Refusal::Above(_) => "Not in a folder that the host has granted",
        Refusal::ReadOnly => "The host has granted this folder only for reading",
        Refusal::Pinned => "A granted folder, or one that holds it, cannot be moved or removed",
    };
    let [first, second] = [0, 1].map(|at| paths.get(at).map_or(Value::NONE, |path| (*path).clone()));
    Raised::by_calling(
        OSError::class().as_value(),
        &[Errno::ACCESS.0.into(), reason.into(), first, Value::NONE, second],
        t,
    )
}

impl Access {
    pub fn of(t: &Thread) -> PyResult<Access> {
        let descriptors = Descriptors::of(t);
        match descriptors.folders() {
            Some(_) => _ = t.observer().inspect(|observer| observer.gate(Capability::Files, t)),
            None => t.gate(Capability::Files)?,
        }
        Ok(Access(descriptors))
    }

    /// For a call on resolved descriptors, which the system refuses to let change a file that is open only for reading.
    pub fn to_open(files: &[i32], t: &Thread) -> PyResult<Access> {
        let access = Access::of(t)?;
        let is_refused = |file: &i32| access.0.with_origin(*file, |_| Ok(())) == Err(Errno::ACCESS);
        if access.is_by_folder() && files.iter().any(is_refused) {
            t.gate(Capability::Files)?;
        }
        Ok(access)
    }

    pub fn is_by_folder(&self) -> bool {
        self.0.folders().is_some()
    }

    /// `None` if the interpreter has all files.
    fn find(
        &self,
        name: Name<'_>,
        end: End,
        usage: Use,
        t: &mut Thread,
    ) -> Option<std::result::Result<Found, Refusal>> {
        let (descriptors, folders) = (&self.0, self.0.folders()?);
        Some(t.detached(|| {
            let has_start = name.start != WORKING_DIRECTORY && !name.path.to_bytes().starts_with(b"/");
            let start = || descriptors.with_origin(name.start, |origin| Start::new(name.start, origin.clone()));
            folders.find(has_start.then(start).transpose().map_err(Refusal::Failed)?, name.path, end, usage)
        }))
    }

    /// An error names `paths`.
    pub(super) fn locate<'a>(
        &self,
        name: Name<'a>,
        end: End,
        usage: Use,
        paths: &[&Value],
        t: &mut Thread,
    ) -> PyResult<Located<'a>> {
        let Some(found) = self.find(name, end, usage, t) else { return Ok(Located::Anywhere(name)) };
        found.map(Located::Granted).map_err(|refusal| exception_for(refusal, paths, t))
    }

    /// As `locate`, for a name that the call makes or removes. `is_folder` says whether the file that gets or loses the
    /// name is a folder, and is asked only if the name ends in a slash, which the system will not see.
    pub(super) fn locate_entry<'a>(
        &self,
        name: Name<'a>,
        usage: Use,
        is_folder: impl Fn(Name<'_>) -> Result<bool> + Sync,
        paths: &[&Value],
        t: &mut Thread,
    ) -> PyResult<Located<'a>> {
        let located = self.locate(name, End::Entry, usage, paths, t)?;
        if self.is_by_folder() && name.path.to_bytes().ends_with(b"/") {
            system_call(paths, t, || is_folder(located.name())?.then_some(()).ok_or(Errno::NOTDIR))?;
        }
        Ok(located)
    }

    pub(super) fn reach<'a>(
        &'a self,
        target: Target<'a>,
        usage: Use,
        paths: &[&Value],
        t: &mut Thread,
    ) -> PyResult<Reached<'a>> {
        let (name, end) = match target {
            Target::Named(name) => (name, End::Follow),
            Target::Link(name) => (name, End::Keep),
            Target::Open(file) if self.is_by_folder() => {
                return Ok(Reached::Open { descriptors: &self.0, file, usage });
            }
            Target::Open(_) => return Ok(Reached::Anywhere(target)),
        };
        Ok(match self.locate(name, end, usage, paths, t)? {
            Located::Anywhere(_) => Reached::Anywhere(target),
            Located::Granted(found) => Reached::Granted(found),
        })
    }

    /// Makes a system call on a file that it has reached.
    pub(super) fn call<R>(
        &self,
        target: Target<'_>,
        usage: Use,
        paths: &[&Value],
        t: &mut Thread,
        call: impl Fn(Target<'_>) -> Result<R> + Sync,
    ) -> PyResult<R> {
        let reached = self.reach(target, usage, paths, t)?;
        system_call(paths, t, || reached.with(&call))
    }

    /// The folders above a grant show as empty ones, since `os.makedirs` and `os.path.realpath` look at each of them.
    pub(super) fn status(&self, target: Target<'_>, path: &Value, t: &mut Thread) -> PyResult<Status> {
        let follows = matches!(target, Target::Named(_));
        let found = match target {
            Target::Named(name) | Target::Link(name) => self.find(name, end_for(follows), Use::Read, t),
            Target::Open(_) => None,
        };
        match found {
            None => self.call(target, Use::Read, &[path], t, embedded::status),
            Some(Ok(found)) => system_call(&[path], t, || match files::status(Target::Link(found.name()))? {
                // Another thread has just put a link there.
                status if follows && status.kind() == Kind::Link => Err(Errno::LOOP),
                status => Ok(status),
            }),
            Some(Err(Refusal::Above(folder))) => {
                let inode = foldhash::fast::FixedState::default().hash_one(folder);
                Ok(Status { mode: DIRECTORY_MODE | 0o111, inode, links: 1, ..Status::default() })
            }
            Some(Err(refusal)) => Err(exception_for(refusal, &[path], t)),
        }
    }

    /// `openat`, which waits for the other end of a named pipe. An error names `path`.
    pub fn open(&self, name: Name<'_>, flags: i32, mode: i32, path: &Value, t: &mut Thread) -> PyResult<i32> {
        let (descriptors, (end, usage)) = (&self.0, folders::opening(flags));
        let opened = match self.locate(name, end, usage, &[path], t)? {
            Located::Anywhere(name) => {
                let stand_in = descriptors.resolve_path(name.path);
                let name = Name { path: stand_in.as_deref().unwrap_or(name.path), ..name };
                t.blocking_call("a file", || descriptors.open(|| embedded::open(name, flags, mode)))
            }
            Located::Granted(found) => {
                let open = || Ok((found.open(flags, mode)?, found.origin.clone()));
                t.blocking_call("a file", || descriptors.open_granted(open))
            }
        };
        opened?.map_err(|error| os_error(error, &[path], t))
    }

    /// Fails unless `path` leads into a grant, or the interpreter has all files. The file need not exist.
    #[cfg(feature = "tls")]
    pub fn check_readable(&self, path: &[u8], t: &mut Thread) -> PyResult<()> {
        let path = raising(std::ffi::CString::new(path).map_err(|_| Errno::INVAL), t)?;
        match self.find(Name { start: WORKING_DIRECTORY, path: &path }, End::Follow, Use::Read, t) {
            None | Some(Ok(_) | Err(Refusal::Failed(_))) => Ok(()),
            Some(Err(refusal)) => {
                Err(exception_for(refusal, &[&pyweft_objects::text::fs_decode(path.as_bytes(), t)?.into()], t))
            }
        }
    }

    pub(super) fn working_directory(&self, t: &mut Thread) -> PyResult<Vec<u8>> {
        match self.0.folders() {
            Some(folders) => Ok(bytes_of(folders.working_directory().as_os_str()).into()),
            None => Ok(system_call(&[], t, files::working_directory)?.into_bytes()),
        }
    }
}

/// A system call on a file, by its name or its descriptor. An error names `paths`.
pub(super) fn target_call<R>(
    target: Target<'_>,
    usage: Use,
    paths: &[&Value],
    t: &mut Thread,
    call: impl Fn(Target<'_>) -> Result<R> + Sync,
) -> PyResult<R> {
    Access::of(t)?.call(target, usage, paths, t, call)
}

/// A system call on a descriptor. See [`Access::to_open`].
pub fn descriptor_call<R>(file: i32, t: &mut Thread, call: impl FnMut() -> Result<R> + Send) -> PyResult<R> {
    Access::to_open(&[file], t)?;
    system_call(&[], t, call)
}

/// As `descriptor_call`, for one that may block. `awaited` says on what, for thread dumps.
pub fn blocking_descriptor_call<R: Send>(
    awaited: &'static str,
    files: &[i32],
    t: &mut Thread,
    call: impl FnMut() -> Result<R> + Send,
) -> PyResult<R> {
    Access::to_open(files, t)?;
    raising(t.blocking_call(awaited, call)?, t)
}

/// Takes or gives up a lock on a file, which waits for as long as another holds it.
pub fn lock_call(file: i32, t: &mut Thread, call: impl FnMut() -> Result<()> + Send) -> PyResult<()> {
    blocking_descriptor_call("a file", &[file], t, call)
}
