//! Surviving the truncation of a WAL database's index, the `-shm` file, which SQLite maps into memory.
//!
//! Touching a page that the file no longer has raises `SIGBUS`, and the guard covers that part of the index with
//! zeros. Trusting those would lose commits. So from then on the process cannot read, write or delete that database's
//! files, until it has closed them all. The next connection rebuilds the index from the log.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use crate::ffi;
use crate::files::SystemCall;

type Map = unsafe extern "C" fn(*mut c_void, usize, c_int, c_int, c_int, i64) -> *mut c_void;
type Unmap = unsafe extern "C" fn(*mut c_void, usize) -> c_int;
type Transfer = unsafe extern "C" fn(c_int, *mut c_void, usize, i64) -> isize;
type Truncate = unsafe extern "C" fn(c_int, i64) -> c_int;
type Unlink = unsafe extern "C" fn(*const c_char) -> c_int;

/// What the hooks have replaced.
struct Originals {
    map: Map,
    unmap: Unmap,
    read: Transfer,
    write: Transfer,
    truncate: Truncate,
    unlink: Unlink,
}

struct File {
    /// The path of the database that it belongs to.
    database: Box<[u8]>,
    has_lost_index: bool,
}

struct Table {
    files: BTreeMap<c_int, File>,
    /// The end and the descriptor of each mapping, by its start.
    mappings: BTreeMap<usize, (usize, c_int)>,
}

static ORIGINALS: OnceLock<Originals> = OnceLock::new();
/// No mapping is touched under this lock, so the handler of a fault can take it.
static TABLE: Mutex<Table> = Mutex::new(Table { files: BTreeMap::new(), mappings: BTreeMap::new() });
/// Until this is set, reads and writes skip the table.
static HAS_LOST_ANY: AtomicBool = AtomicBool::new(false);

fn database_of(path: &CStr) -> &[u8] {
    let path = path.to_bytes();
    path.strip_suffix(b"-shm").or(path.strip_suffix(b"-wal")).unwrap_or(path)
}

fn has_lost_index(database: &[u8], table: &Table) -> bool {
    HAS_LOST_ANY.load(SeqCst) && table.files.values().any(|file| file.has_lost_index && *file.database == *database)
}

pub(crate) fn note_opened(descriptor: c_int, path: &CStr) {
    let (database, mut table) = (database_of(path), TABLE.lock());
    let file = File { database: database.into(), has_lost_index: has_lost_index(database, &table) };
    table.files.insert(descriptor, file);
}

pub(crate) fn note_closed(descriptor: c_int) {
    TABLE.lock().files.remove(&descriptor);
}

/// Gives up the index that has this address, if one does, and gives the mapping to cover. It allocates nothing.
pub fn abandon_index_at(address: usize) -> Option<Range<usize>> {
    let table = &mut *std::iter::repeat_with(|| TABLE.try_lock()).flatten().next()?;
    let (&start, &(end, descriptor)) = table.mappings.range(..=address).next_back().filter(|(_, it)| address < it.0)?;
    let database = std::mem::take(&mut table.files.get_mut(&descriptor)?.database);
    table.files.values_mut().for_each(|file| file.has_lost_index |= file.database == database);
    *table.files.get_mut(&descriptor)? = File { database, has_lost_index: true };
    HAS_LOST_ANY.store(true, SeqCst);
    Some(start..end)
}

/// The descriptor, or one that makes the system call fail.
fn unless_lost(descriptor: c_int) -> c_int {
    let is_lost = HAS_LOST_ANY.load(SeqCst) && TABLE.lock().files.get(&descriptor).is_some_and(|it| it.has_lost_index);
    if is_lost { -1 } else { descriptor }
}

/// # Safety
/// `vfs` must be SQLite's default file system, and must not be in use.
pub(crate) unsafe fn install_hooks(vfs: *mut ffi::sqlite3_vfs) -> Option<()> {
    // SAFETY: the caller's promise. The system calls have the signatures that SQLite casts them to, with wide offsets.
    unsafe {
        let (get, set) = ((*vfs).xGetSystemCall?, (*vfs).xSetSystemCall?);
        let swap = |name: &CStr, hook: *const ()| {
            get(vfs, name.as_ptr())
                .inspect(|_| _ = set(vfs, name.as_ptr(), Some(transmute::<*const (), SystemCall>(hook))))
        };
        let swap_either = |names: [&CStr; 2], hook| names.into_iter().find_map(|name| swap(name, hook));
        let originals = Originals {
            map: transmute::<SystemCall, Map>(swap(c"mmap", map as _)?),
            unmap: transmute::<SystemCall, Unmap>(swap(c"munmap", unmap as _)?),
            read: transmute::<SystemCall, Transfer>(swap_either([c"pread64", c"pread"], read as _)?),
            write: transmute::<SystemCall, Transfer>(swap_either([c"pwrite64", c"pwrite"], write as _)?),
            truncate: transmute::<SystemCall, Truncate>(swap(c"ftruncate", truncate as _)?),
            unlink: transmute::<SystemCall, Unlink>(swap(c"unlink", unlink as _)?),
        };
        ORIGINALS.set(originals).ok()
    }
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
        TABLE.lock().mappings.insert(start.addr(), (end, file));
    }
    start
}

unsafe extern "C" fn unmap(start: *mut c_void, size: usize) -> c_int {
    TABLE.lock().mappings.remove(&start.addr());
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
        let is_lost = has_lost_index(database_of(CStr::from_ptr(path)), &TABLE.lock());
        (ORIGINALS.wait().unlink)(if is_lost { c"".as_ptr() } else { path })
    }
}
