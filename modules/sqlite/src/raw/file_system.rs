//! Hooks in SQLite's built-in file systems and in the system calls that they make. See `files`, `folders` and `wal`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::OnceLock;
use std::time::Duration;

use pyweft_system::Errno;
use pyweft_system::files::raw_link_status;
use pyweft_system::folders::{End, Use};
use pyweft_system::text::bytes_of;

use super::with_current;
use crate::folders::{self, returning};
use crate::{ffi, files, wal};

type SystemCall = unsafe extern "C" fn();
type Open = unsafe extern "C" fn(*const c_char, c_int, c_int) -> c_int;
type Close = unsafe extern "C" fn(c_int) -> c_int;
type FullName = unsafe extern "C" fn(*mut ffi::sqlite3_vfs, *const c_char, c_int, *mut c_char) -> c_int;
type Sleep = unsafe extern "C" fn(*mut ffi::sqlite3_vfs, c_int) -> c_int;
type Map = unsafe extern "C" fn(*mut c_void, usize, c_int, c_int, c_int, i64) -> *mut c_void;
type Unmap = unsafe extern "C" fn(*mut c_void, usize) -> c_int;
type Transfer = unsafe extern "C" fn(c_int, *mut c_void, usize, i64) -> isize;
type Truncate = unsafe extern "C" fn(c_int, i64) -> c_int;
type Unlink = unsafe extern "C" fn(*const c_char) -> c_int;
type Stat = unsafe extern "C" fn(*const c_char, *mut c_void) -> c_int;
type Access = unsafe extern "C" fn(*const c_char, c_int) -> c_int;
type ChangeMode = unsafe extern "C" fn(c_int, u32) -> c_int;
type ChangeOwner = unsafe extern "C" fn(c_int, u32, u32) -> c_int;
type OpenFile =
    unsafe extern "C" fn(*mut ffi::sqlite3_vfs, *const c_char, *mut ffi::sqlite3_file, c_int, *mut c_int) -> c_int;

/// What the hooks have replaced.
struct Originals {
    open: Open,
    close: Close,
    map: Map,
    unmap: Unmap,
    read: Transfer,
    write: Transfer,
    truncate: Truncate,
    unlink: Unlink,
    stat: Stat,
    access: Access,
    change_mode: ChangeMode,
    /// SQLite may be built without it.
    change_owner: Option<ChangeOwner>,
    open_file: OpenFile,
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

pub(super) fn default_file_system() -> Option<ffi::sqlite3_vfs> {
    ORIGINALS.get().map(|originals| originals.file_system)
}

/// # Safety
/// SQLite must have just been initialised, so that only its own file systems exist and none is in use.
pub(super) unsafe fn install_hooks() -> Option<()> {
    // SAFETY: the caller's promise. The built-in file systems are mutable statics, and all but `memdb` share their
    // functions. The system calls have the signatures that SQLite casts them to, with wide offsets.
    unsafe {
        let default = ffi::sqlite3_vfs_find(ptr::null());
        let vfs = *default.as_ref()?;
        let (get, set) = (vfs.xGetSystemCall?, vfs.xSetSystemCall?);
        let swap = |name: &CStr, hook: *const ()| {
            get(default, name.as_ptr())
                .inspect(|_| _ = set(default, name.as_ptr(), Some(transmute::<*const (), SystemCall>(hook))))
        };
        let swap_either = |names: [&CStr; 2], hook| names.into_iter().find_map(|name| swap(name, hook));
        let originals = Originals {
            open: transmute::<SystemCall, Open>(swap(c"open", open as _)?),
            close: transmute::<SystemCall, Close>(swap(c"close", close as _)?),
            map: transmute::<SystemCall, Map>(swap(c"mmap", map as _)?),
            unmap: transmute::<SystemCall, Unmap>(swap(c"munmap", unmap as _)?),
            read: transmute::<SystemCall, Transfer>(swap_either([c"pread64", c"pread"], read as _)?),
            write: transmute::<SystemCall, Transfer>(swap_either([c"pwrite64", c"pwrite"], write as _)?),
            truncate: transmute::<SystemCall, Truncate>(swap(c"ftruncate", truncate as _)?),
            unlink: transmute::<SystemCall, Unlink>(swap(c"unlink", unlink as _)?),
            stat: transmute::<SystemCall, Stat>(swap(c"stat", stat as _)?),
            access: transmute::<SystemCall, Access>(swap(c"access", access as _)?),
            change_mode: transmute::<SystemCall, ChangeMode>(swap(c"fchmod", change_mode as _)?),
            change_owner: swap(c"fchown", change_owner as _).map(|call| transmute::<SystemCall, ChangeOwner>(call)),
            open_file: vfs.xOpen?,
            full_name: vfs.xFullPathname?,
            sleep: vfs.xSleep?,
            file_system: ffi::sqlite3_vfs {
                xOpen: Some(open_file),
                xFullPathname: Some(full_name),
                xSleep: Some(sleep),
                ..vfs
            },
        };
        ORIGINALS.set(originals).ok()?;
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
    // SAFETY: both paths are C strings.
    unsafe {
        files::open(CStr::from_ptr(path), flags, mode, |path, flags| {
            (ORIGINALS.wait().open)(path.as_ptr(), flags, mode)
        })
    }
}

unsafe extern "C" fn close(descriptor: c_int) -> c_int {
    files::note_closed(descriptor);
    // SAFETY: SQLite owns the descriptor.
    unsafe { (ORIGINALS.wait().close)(descriptor) }
}

unsafe extern "C" fn full_name(vfs: *mut ffi::sqlite3_vfs, name: *const c_char, room: c_int, to: *mut c_char) -> c_int {
    // SAFETY: the name is a C string.
    if let Some(found) = folders::find(unsafe { CStr::from_ptr(name) }, End::Follow, Use::Read) {
        // The other file systems share their caches with the whole process, and some make lock files.
        let is_own = with_current(|call| call.connection().namespace().has_file_system(vfs)) == Some(true);
        let Some(found) = found.ok().filter(|_| is_own) else { return ffi::SQLITE_CANTOPEN };
        // SAFETY: `to` has `room` bytes.
        return unsafe { give_name(bytes_of(found.origin.path.as_os_str()).into(), room, to) };
    }
    if !files::may_resolve_names() {
        return ffi::SQLITE_CANTOPEN;
    }
    // SAFETY: the arguments are SQLite's own.
    unsafe { (ORIGINALS.wait().full_name)(vfs, name, room, to) }
}

unsafe extern "C" fn full_name_in_memory(
    _: *mut ffi::sqlite3_vfs,
    name: *const c_char,
    room: c_int,
    to: *mut c_char,
) -> c_int {
    // SAFETY: the name is a C string, and `to` has `room` bytes.
    unsafe { give_name(files::name_in_memory(CStr::from_ptr(name).to_bytes()), room, to) }
}

/// # Safety
/// `to` must have `room` bytes.
unsafe fn give_name(mut full: Vec<u8>, room: c_int, to: *mut c_char) -> c_int {
    full.push(0);
    if full.len() > room as usize {
        return ffi::SQLITE_CANTOPEN;
    }
    // SAFETY: `to` has `room` bytes.
    unsafe { ptr::copy_nonoverlapping(full.as_ptr(), to.cast(), full.len()) };
    ffi::SQLITE_OK
}

unsafe extern "C" fn sleep(vfs: *mut ffi::sqlite3_vfs, microseconds: c_int) -> c_int {
    if files::try_sleep(Duration::from_micros(microseconds.unsigned_abs().into())) {
        return microseconds;
    }
    // SAFETY: the arguments are SQLite's own.
    unsafe { (ORIGINALS.wait().sleep)(vfs, microseconds) }
}

/// The descriptor, or one that makes the system call fail.
fn unless_lost(descriptor: c_int) -> c_int {
    if wal::is_descriptor_lost(descriptor) { -1 } else { descriptor }
}

unsafe extern "C" fn map(
    at: *mut c_void,
    size: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    from: i64,
) -> *mut c_void {
    // SAFETY: the arguments are SQLite's own.
    let start = unsafe { (ORIGINALS.wait().map)(at, size, access, flags, file, from) };
    // A failure is the highest address.
    if let Some(end) = start.addr().checked_add(size) {
        wal::note_mapped(start.addr()..end, file);
    }
    start
}

unsafe extern "C" fn unmap(start: *mut c_void, size: usize) -> c_int {
    wal::note_unmapped(start.addr());
    // SAFETY: the arguments are SQLite's own.
    unsafe { (ORIGINALS.wait().unmap)(start, size) }
}

unsafe extern "C" fn read(descriptor: c_int, buffer: *mut c_void, size: usize, offset: i64) -> isize {
    // SAFETY: the buffer is SQLite's own.
    unsafe { (ORIGINALS.wait().read)(unless_lost(descriptor), buffer, size, offset) }
}

unsafe extern "C" fn write(descriptor: c_int, buffer: *mut c_void, size: usize, offset: i64) -> isize {
    // SAFETY: the buffer is SQLite's own.
    unsafe { (ORIGINALS.wait().write)(unless_lost(descriptor), buffer, size, offset) }
}

unsafe extern "C" fn truncate(descriptor: c_int, size: i64) -> c_int {
    // SAFETY: SQLite owns the descriptor.
    unsafe { (ORIGINALS.wait().truncate)(unless_lost(descriptor), size) }
}

unsafe extern "C" fn unlink(path: *const c_char) -> c_int {
    // SAFETY: the path is a C string. The empty one makes the call fail.
    unsafe {
        let path = CStr::from_ptr(path);
        folders::remove(path).unwrap_or_else(|| {
            (ORIGINALS.wait().unlink)(if wal::is_path_lost(path.to_bytes()) { c"" } else { path }.as_ptr())
        })
    }
}

unsafe extern "C" fn stat(path: *const c_char, status: *mut c_void) -> c_int {
    // SAFETY: the path is a C string, and `status` has room for a `struct stat`.
    unsafe {
        match folders::find(CStr::from_ptr(path), End::Keep, Use::Read) {
            Some(found) => returning(found.and_then(|found| raw_link_status(found.name(), status)).map(|()| 0)),
            None => (ORIGINALS.wait().stat)(path, status),
        }
    }
}

/// In granted folders it always fails, so SQLite finds no folder for temporary files.
unsafe extern "C" fn access(path: *const c_char, mode: c_int) -> c_int {
    if folders::is_confined() {
        return returning(Err(Errno::ACCESS));
    }
    // SAFETY: the arguments are SQLite's own.
    unsafe { (ORIGINALS.wait().access)(path, mode) }
}

unsafe extern "C" fn change_mode(descriptor: c_int, mode: u32) -> c_int {
    if !folders::may_change_status(descriptor) {
        return returning(Err(Errno::ACCESS));
    }
    // SAFETY: SQLite owns the descriptor.
    unsafe { (ORIGINALS.wait().change_mode)(descriptor, mode) }
}

unsafe extern "C" fn change_owner(descriptor: c_int, user: u32, group: u32) -> c_int {
    match ORIGINALS.wait().change_owner.filter(|_| folders::may_change_status(descriptor)) {
        // SAFETY: SQLite owns the descriptor.
        Some(original) => unsafe { original(descriptor, user, group) },
        None => returning(Err(Errno::ACCESS)),
    }
}

unsafe extern "C" fn open_file(
    vfs: *mut ffi::sqlite3_vfs,
    path: *const c_char,
    file: *mut ffi::sqlite3_file,
    flags: c_int,
    given_flags: *mut c_int,
) -> c_int {
    // SAFETY: the arguments are SQLite's own, and the path is null or a C string.
    unsafe {
        let flags = if path.is_null() { flags } else { folders::allowed_flags(CStr::from_ptr(path), flags) };
        (ORIGINALS.wait().open_file)(vfs, path, file, flags, given_flags)
    }
}
