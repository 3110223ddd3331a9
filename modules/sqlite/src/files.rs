//! Hooks in SQLite's built-in file systems, through which a host controls files, descriptors and waits.
//!
//! They are below SQL, so they cover `ATTACH`, `VACUUM INTO`, URIs, journals and temporary files alike. Outside a call
//! they change nothing, so other users of SQLite in the process are not affected.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::ptr;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;

use crate::call::with_current;
use crate::{ffi, wal};

pub(crate) type SystemCall = unsafe extern "C" fn();
type Open = unsafe extern "C" fn(*const c_char, c_int, c_int) -> c_int;
type Close = unsafe extern "C" fn(c_int) -> c_int;
type FullName = unsafe extern "C" fn(*mut ffi::sqlite3_vfs, *const c_char, c_int, *mut c_char) -> c_int;
type Sleep = unsafe extern "C" fn(*mut ffi::sqlite3_vfs, c_int) -> c_int;

/// What the hooks have replaced.
struct Originals {
    open: Open,
    close: Close,
    full_name: FullName,
    sleep: Sleep,
    /// The default file system, with the hooks in it.
    file_system: ffi::sqlite3_vfs,
}

// SAFETY: the file system's pointers lead to static data, and are only copied.
unsafe impl Send for Originals {}
// SAFETY: as above.
unsafe impl Sync for Originals {}

static ORIGINALS: OnceLock<Originals> = OnceLock::new();

/// The hosts' permits for the open descriptors.
static PERMITS: Mutex<BTreeMap<c_int, Box<dyn Send>>> = Mutex::new(BTreeMap::new());

pub(crate) fn default_file_system() -> Option<ffi::sqlite3_vfs> {
    ORIGINALS.get().map(|originals| originals.file_system)
}

/// # Safety
/// SQLite must have just been initialised, so that only its own file systems exist and none is in use.
pub(crate) unsafe fn install_hooks() -> Option<()> {
    // SAFETY: the caller's promise. The built-in file systems are mutable statics, and all but `memdb` share their
    // functions. The system calls have the signatures that SQLite casts them to.
    unsafe {
        let default = ffi::sqlite3_vfs_find(ptr::null());
        let vfs = *default.as_ref()?;
        let (get, set) = (vfs.xGetSystemCall?, vfs.xSetSystemCall?);
        let originals = Originals {
            open: transmute::<SystemCall, Open>(get(default, c"open".as_ptr())?),
            close: transmute::<SystemCall, Close>(get(default, c"close".as_ptr())?),
            full_name: vfs.xFullPathname?,
            sleep: vfs.xSleep?,
            file_system: ffi::sqlite3_vfs { xFullPathname: Some(full_name), xSleep: Some(sleep), ..vfs },
        };
        ORIGINALS.set(originals).ok()?;
        set(default, c"open".as_ptr(), Some(transmute::<Open, SystemCall>(open)));
        set(default, c"close".as_ptr(), Some(transmute::<Close, SystemCall>(close)));
        wal::install_hooks(default)?;
        let mut next = default;
        while let Some(vfs) = next.as_mut() {
            if CStr::from_ptr(vfs.zName) == c"memdb" {
                vfs.xFullPathname = Some(full_name_in_memory);
            } else {
                vfs.xFullPathname = Some(full_name);
                vfs.xSleep = Some(sleep);
            }
            next = vfs.pNext;
        }
    }
    Some(())
}

unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    let permit = with_current(|call| call.host.may_use_files().then(|| call.host.reserve_descriptor()).flatten());
    // SQLite reads `errno` after a failure, and opening the empty path sets it.
    let path = if matches!(permit, Some(None)) { c"".as_ptr() } else { path };
    // Opening a named pipe would otherwise wait for its other end, and no interrupt could end that.
    let flags = flags | pyweft_system::constants::OS.get("O_NONBLOCK").unwrap_or(0) as c_int;
    // SAFETY: the path is a C string.
    let descriptor = unsafe { (ORIGINALS.wait().open)(path, flags, mode) };
    if descriptor >= 0 {
        // SAFETY: as above.
        wal::note_opened(descriptor, unsafe { CStr::from_ptr(path) });
    }
    if let (0.., Some(permit)) = (descriptor, permit.flatten()) {
        PERMITS.lock().insert(descriptor, permit);
    }
    descriptor
}

unsafe extern "C" fn close(descriptor: c_int) -> c_int {
    PERMITS.lock().remove(&descriptor);
    wal::note_closed(descriptor);
    // SAFETY: SQLite owns the descriptor.
    unsafe { (ORIGINALS.wait().close)(descriptor) }
}

/// Resolving a name follows links, so it counts as a use of files.
unsafe extern "C" fn full_name(vfs: *mut ffi::sqlite3_vfs, name: *const c_char, room: c_int, to: *mut c_char) -> c_int {
    match with_current(|call| call.host.may_use_files()) {
        Some(false) => ffi::SQLITE_CANTOPEN,
        // SAFETY: the arguments are SQLite's own.
        _ => unsafe { (ORIGINALS.wait().full_name)(vfs, name, room, to) },
    }
}

/// `memdb` shares a database whose name starts with a slash with the whole process, so add the namespace to the name.
unsafe extern "C" fn full_name_in_memory(
    _: *mut ffi::sqlite3_vfs,
    name: *const c_char,
    room: c_int,
    to: *mut c_char,
) -> c_int {
    // SAFETY: the name is a C string.
    let mut full = unsafe { CStr::from_ptr(name) }.to_bytes().to_vec();
    if let Some(b'/' | b'\\') = full.first() {
        with_current(|call| full.extend_from_slice(call.database.namespace.name.to_bytes()));
    }
    full.push(0);
    if full.len() > room as usize {
        return ffi::SQLITE_CANTOPEN;
    }
    // SAFETY: `to` has `room` bytes.
    unsafe { ptr::copy_nonoverlapping(full.as_ptr(), to.cast(), full.len()) };
    ffi::SQLITE_OK
}

unsafe extern "C" fn sleep(vfs: *mut ffi::sqlite3_vfs, microseconds: c_int) -> c_int {
    match with_current(|call| call.sleep(Duration::from_micros(microseconds.unsigned_abs().into()))) {
        Some(()) => microseconds,
        // SAFETY: the arguments are SQLite's own.
        None => unsafe { (ORIGINALS.wait().sleep)(vfs, microseconds) },
    }
}
