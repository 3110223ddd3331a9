//! What the hooks in SQLite's file systems do: they let a host control files, descriptors and waits.
//!
//! They are below SQL, so they cover `ATTACH`, `VACUUM INTO`, URIs, journals and temporary files alike. Outside a call
//! they change nothing, so other users of SQLite in the process are not affected.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::time::Duration;

use parking_lot::Mutex;

use crate::raw::with_current;
use crate::{folders, wal};

/// The hosts' permits for the open descriptors.
static PERMITS: Mutex<BTreeMap<c_int, Box<dyn Send>>> = Mutex::new(BTreeMap::new());

/// Opens a file for SQLite. `system_call` takes a path and flags, and gives a descriptor or -1.
pub(crate) fn open(path: &CStr, flags: c_int, mode: c_int, system_call: impl FnOnce(&CStr, c_int) -> c_int) -> c_int {
    let is_confined = folders::is_confined();
    let permit =
        with_current(|call| (is_confined || call.host.may_use_files()).then(|| call.host.reserve_descriptor())?);
    // SQLite reads `errno` after a failure, and opening the empty path sets it.
    let path = if matches!(permit, Some(None)) { c"" } else { path };
    // Opening a named pipe would otherwise wait for its other end, and no interrupt could end that.
    let flags = flags | pyweft_system::constants::OS.get("O_NONBLOCK").unwrap_or(0) as c_int;
    let descriptor = folders::open(path, flags, mode).unwrap_or_else(|| system_call(path, flags));
    if descriptor >= 0 && !is_confined {
        wal::note_opened(descriptor, path.to_bytes());
    }
    if let (0.., Some(permit)) = (descriptor, permit.flatten()) {
        PERMITS.lock().insert(descriptor, permit);
    }
    descriptor
}

pub(crate) fn note_closed(descriptor: c_int) {
    PERMITS.lock().remove(&descriptor);
    wal::note_closed(descriptor);
}

/// Resolving a name follows links, so it counts as a use of files.
pub(crate) fn may_resolve_names() -> bool {
    with_current(|call| call.host.may_use_files()).unwrap_or(true)
}

/// `memdb` shares a database whose name starts with a slash with the whole process, so add the namespace to the name.
pub(crate) fn name_in_memory(name: &[u8]) -> Vec<u8> {
    let mut full = name.to_vec();
    if let Some(b'/' | b'\\') = name.first() {
        with_current(|call| full.extend_from_slice(call.connection().namespace().name().to_bytes()));
    }
    full
}

/// Has the host wait for a busy file. Outside a call it does nothing, and gives false.
pub(crate) fn try_sleep(length: Duration) -> bool {
    with_current(|call| call.sleep(length)).is_some()
}
