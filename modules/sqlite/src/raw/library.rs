//! What the whole process shares: SQLite's set-up and allocator, its namespaces, and each thread's current call.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::hash::{BuildHasher, RandomState};
use std::ptr::{self, NonNull};
use std::sync::{Arc, OnceLock};

use pyweft_system::folders::Folders;

use super::file_system;
use crate::call::Call;
use crate::ffi;
use crate::memory::{Account, current_account, may_take};

/// # Safety
/// `text` must be null, or a C string that lasts for `'a`.
pub(super) unsafe fn bytes_at<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// `None` if there should be bytes but `start` is null, which is how SQLite reports that memory ran out.
///
/// # Safety
/// `start` must be null, or point at `length` bytes that last for `'a`.
pub(super) unsafe fn slice_at<'a>(start: *const c_void, length: c_int) -> Option<&'a [u8]> {
    match length {
        ..=0 => Some(&[]),
        _ if start.is_null() => None,
        // SAFETY: the caller's promise.
        _ => Some(unsafe { std::slice::from_raw_parts(start.cast(), length as usize) }),
    }
}

thread_local! {
    /// The call that SQLite is serving. It is null while the host's code runs.
    static CURRENT: Cell<*const Call<'static>> = const { Cell::new(ptr::null()) };
}

#[inline]
pub(crate) fn with_current<R>(body: impl FnOnce(&Call<'_>) -> R) -> Option<R> {
    // SAFETY: `with_current_set` keeps the pointer there only while it borrows the call.
    unsafe { CURRENT.get().as_ref() }.map(body)
}

#[inline]
pub(crate) fn with_current_set<R>(call: Option<&Call<'_>>, body: impl FnOnce() -> R) -> R {
    struct Restore(*const Call<'static>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(call.map_or(ptr::null(), |call| ptr::from_ref(call).cast())));
    body()
}

/// Installs the allocator and the file hooks, once. Returns false if other code has already started SQLite without
/// them.
pub fn start() -> bool {
    static IS_STARTED: OnceLock<bool> = OnceLock::new();
    // SAFETY: each option gets the arguments that it documents. SQLite refuses the first one if it is already in use,
    // and otherwise no database is open while the hooks are installed.
    *IS_STARTED.get_or_init(|| unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &ALLOCATOR) == ffi::SQLITE_OK
            // The statistics would make every allocation take one process-wide lock.
            && ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) == ffi::SQLITE_OK
            // Reading a mapped file that has been truncated would end the process.
            && ffi::sqlite3_config(ffi::SQLITE_CONFIG_MMAP_SIZE, 0_i64, 0_i64) == ffi::SQLITE_OK
            && ffi::sqlite3_initialize() == ffi::SQLITE_OK
            && file_system::install_hooks().is_some()
            && pyweft_system::mapping::guard_library(crate::abandon_index_at).is_ok()
    })
}

pub fn version() -> &'static str {
    // SAFETY: the version is a static string.
    unsafe { CStr::from_ptr(ffi::sqlite3_libversion()) }.to_str().unwrap_or_default()
}

/// SQLite's general words for a result code.
pub(crate) fn describe(code: c_int) -> &'static [u8] {
    // SAFETY: `sqlite3_errstr` accepts any number, and gives a static string.
    unsafe { bytes_at(ffi::sqlite3_errstr(code)) }.unwrap_or_default()
}

/// Whether `sql` ends with a whole statement.
pub fn is_complete(sql: &CStr) -> bool {
    // SAFETY: SQLite only reads the string.
    unsafe { ffi::sqlite3_complete(sql.as_ptr()) != 0 }
}

/// The connections that can share a cache, and so a named in-memory database.
///
/// SQLite shares a cache only within one virtual file system, so each namespace registers a copy of the default one.
pub struct Namespace {
    /// Random, so that a URI cannot name another namespace's file system.
    name: CString,
    folders: Option<Arc<Folders>>,
    file_system: NonNull<ffi::sqlite3_vfs>,
}

// SAFETY: only `drop` uses the pointer, and SQLite's list of file systems has a lock.
unsafe impl Send for Namespace {}
// SAFETY: as above.
unsafe impl Sync for Namespace {}

impl Namespace {
    /// `None` unless [`start`] succeeds. If it has `folders`, its connections use no other files.
    pub fn new(folders: Option<Arc<Folders>>) -> Option<Namespace> {
        let original = start().then(file_system::default_file_system)??;
        let keys = RandomState::new();
        let name = CString::new(format!("pyweft-{:016x}{:016x}", keys.hash_one(0), keys.hash_one(1))).ok()?;
        let copy = ffi::sqlite3_vfs { zName: name.as_ptr(), pNext: ptr::null_mut(), ..original };
        let file_system = NonNull::from(Box::leak(Box::new(copy)));
        // SAFETY: the copy and its name stay in place until `drop` unregisters it.
        unsafe { ffi::sqlite3_vfs_register(file_system.as_ptr(), 0) };
        Some(Namespace { name, folders, file_system })
    }

    pub(crate) fn folders(&self) -> Option<Arc<Folders>> {
        self.folders.clone()
    }

    pub(super) fn has_file_system(&self, file_system: *const ffi::sqlite3_vfs) -> bool {
        ptr::eq(self.file_system.as_ptr(), file_system)
    }

    pub(crate) fn name(&self) -> &CStr {
        &self.name
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // SAFETY: each connection owns its namespace, so all are closed. `new` leaked the file system from a box.
        unsafe {
            ffi::sqlite3_vfs_unregister(self.file_system.as_ptr());
            drop(Box::from_raw(self.file_system.as_ptr()));
        }
    }
}

/// Stands before each block. A block of a shared cache can outlive its database, so it owns the account.
#[repr(C, align(16))]
struct Header {
    size: usize,
    account: Option<Arc<Account>>,
}

const ALLOCATOR: ffi::sqlite3_mem_methods = ffi::sqlite3_mem_methods {
    xMalloc: Some(allocate),
    xFree: Some(free),
    xRealloc: Some(reallocate),
    xSize: Some(size_of_block),
    xRoundup: Some(round_up),
    xInit: Some(initialize),
    xShutdown: None,
    pAppData: ptr::null_mut(),
};

fn layout(size: usize) -> Layout {
    // SAFETY: SQLite's sizes are positive `int`s, so the total is far below `isize::MAX`.
    unsafe { Layout::from_size_align_unchecked(size_of::<Header>() + size, align_of::<Header>()) }
}

unsafe extern "C" fn allocate(size: c_int) -> *mut c_void {
    let size = size.unsigned_abs() as usize;
    if !may_take(size) {
        return ptr::null_mut();
    }
    // SAFETY: the layout is not empty, and starts with room for a header.
    unsafe {
        let header = System.alloc(layout(size)).cast::<Header>();
        if header.is_null() {
            return ptr::null_mut();
        }
        let account = current_account();
        account.iter().for_each(|account| account.resize(0, layout(size).size()));
        header.write(Header { size, account });
        header.add(1).cast()
    }
}

unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: SQLite frees each block once, and `allocate` put a header before it.
    unsafe {
        let header = block.cast::<Header>().sub(1);
        let Header { size, account } = header.read();
        account.iter().for_each(|account| account.resize(layout(size).size(), 0));
        System.dealloc(header.cast(), layout(size));
    }
}

unsafe extern "C" fn reallocate(block: *mut c_void, size: c_int) -> *mut c_void {
    let size = size.unsigned_abs() as usize;
    // SAFETY: the block is alive and has a header, which moves with it.
    unsafe {
        let header = block.cast::<Header>().sub(1);
        let before = (*header).size;
        if size > before && !may_take(size - before) {
            return ptr::null_mut();
        }
        let header = System.realloc(header.cast(), layout(before), layout(size).size()).cast::<Header>();
        let Some(Header { size: recorded, account }) = header.as_mut() else { return ptr::null_mut() };
        *recorded = size;
        account.iter().for_each(|account| account.resize(before, size));
        header.add(1).cast()
    }
}

unsafe extern "C" fn size_of_block(block: *mut c_void) -> c_int {
    // SAFETY: the block is alive and has a header.
    unsafe { (*block.cast::<Header>().sub(1)).size as c_int }
}

extern "C" fn round_up(size: c_int) -> c_int {
    size.saturating_add(7) & !7
}

extern "C" fn initialize(_: *mut c_void) -> c_int {
    ffi::SQLITE_OK
}
