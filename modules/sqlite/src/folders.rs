//! Keeping SQLite's paths inside the granted folders, for a namespace that has only those.
//!
//! SQLite keeps a file's path as the program knows it, so each system call that takes one must find it in the folders
//! again. A function here that gives an `Option` gives `None` unless SQLite is confined.

use std::cell::RefCell;
use std::ffi::{CStr, c_int};
use std::sync::Arc;

use pyweft_system::folders::{End, Folders, Found, Refusal, Use, opening};
use pyweft_system::{Errno, Result, files};

use crate::raw::with_current;
use crate::{ffi, wal};

thread_local! {
    /// The folders of a connection that is being dropped, which happens outside any call.
    static OF_DROPPED: RefCell<Option<Arc<Folders>>> = const { RefCell::new(None) };
}

/// Runs `close`, which may remove a journal, within `folders`. It returns false without doing so if the thread is
/// ending, and has lost its variables.
pub(crate) fn close_within(folders: Option<Arc<Folders>>, close: impl FnOnce()) -> bool {
    if folders.is_none() {
        close();
        return true;
    }
    let closed = OF_DROPPED.try_with(|current| {
        let outer = current.replace(folders);
        close();
        current.replace(outer);
    });
    closed.is_ok()
}

fn current() -> Option<Arc<Folders>> {
    let dropped = OF_DROPPED.try_with(|current| current.borrow().clone()).ok().flatten();
    dropped.or_else(|| with_current(|call| call.connection().namespace().folders())?)
}

pub(crate) fn is_confined() -> bool {
    current().is_some()
}

pub(crate) fn find(path: &CStr, end: End, usage: Use) -> Option<Result<Found>> {
    let found = current()?.find(None, path, end, usage);
    if !matches!(found, Ok(_) | Err(Refusal::Failed(_))) {
        // The host then reports a failure of this call as a lack of access.
        with_current(|call| call.host.may_use_files());
    }
    Some(found.map_err(Errno::from))
}

/// The result as a C function gives it.
pub(crate) fn returning(result: Result<c_int>) -> c_int {
    result.inspect_err(|error| error.restore()).unwrap_or(-1)
}

pub(crate) fn open(path: &CStr, flags: c_int, mode: c_int) -> Option<c_int> {
    let (end, usage) = opening(flags);
    Some(returning(find(path, end, usage)?.and_then(|found| {
        let name = found.unique_name()?;
        found.open(flags, mode).inspect(|descriptor| wal::note_opened(*descriptor, &name))
    })))
}

pub(crate) fn remove(path: &CStr) -> Option<c_int> {
    Some(returning(find(path, End::Entry, Use::Remove)?.and_then(|found| {
        if wal::is_path_lost(&found.unique_name()?) {
            Err(Errno::NOENT)
        } else {
            files::remove(found.name()).map(|()| 0)
        }
    })))
}

/// SQLite gives an empty file the mode and the owner of its database, even if it could open that file only to read it.
pub(crate) fn may_change_status(descriptor: c_int) -> bool {
    !is_confined() || pyweft_system::descriptor::is_open_for_writing(descriptor).unwrap_or(false)
}

/// The flags with which SQLite must open a file. If it tried to write to a read-only one, it could succeed by reusing
/// a descriptor of another interpreter's.
pub(crate) fn allowed_flags(path: &CStr, flags: c_int) -> c_int {
    const WRITING: c_int = ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE | ffi::SQLITE_OPEN_EXCLUSIVE;
    let is_refused = flags & WRITING != 0 && matches!(find(path, End::Keep, Use::Change), Some(Err(_)));
    if is_refused { flags & !WRITING | ffi::SQLITE_OPEN_READONLY } else { flags }
}
