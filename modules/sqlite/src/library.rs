//! SQLite's process-wide set-up, and the namespaces that keep its users apart.

use std::ffi::{CStr, CString};
use std::hash::{BuildHasher, RandomState};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use crate::{ffi, files, memory};

/// Installs the allocator and the file hooks, once. Returns false if other code has already started SQLite without
/// them.
pub fn start() -> bool {
    static IS_STARTED: OnceLock<bool> = OnceLock::new();
    // SAFETY: each option gets the arguments that it documents. SQLite refuses the first one if it is already in use,
    // and otherwise no database is open while the hooks are installed.
    *IS_STARTED.get_or_init(|| unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &memory::METHODS) == ffi::SQLITE_OK
            // The statistics would make every allocation take one process-wide lock.
            && ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) == ffi::SQLITE_OK
            // Reading a mapped file that has been truncated would end the process.
            && ffi::sqlite3_config(ffi::SQLITE_CONFIG_MMAP_SIZE, 0_i64, 0_i64) == ffi::SQLITE_OK
            && ffi::sqlite3_initialize() == ffi::SQLITE_OK
            && files::install_hooks().is_some()
            && pyweft_system::mapping::guard_library(crate::abandon_index_at).is_ok()
    })
}

pub fn version() -> &'static str {
    // SAFETY: the version is a static string.
    unsafe { CStr::from_ptr(ffi::sqlite3_libversion()) }.to_str().unwrap_or_default()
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
    pub(crate) name: CString,
    file_system: NonNull<ffi::sqlite3_vfs>,
}

// SAFETY: only `drop` uses the pointer, and SQLite's list of file systems has a lock.
unsafe impl Send for Namespace {}
// SAFETY: as above.
unsafe impl Sync for Namespace {}

impl Namespace {
    /// `None` unless [`start`] succeeds.
    pub fn new() -> Option<Namespace> {
        let original = start().then(files::default_file_system)??;
        let keys = RandomState::new();
        let name = CString::new(format!("pyweft-{:016x}{:016x}", keys.hash_one(0), keys.hash_one(1))).ok()?;
        let copy = ffi::sqlite3_vfs { zName: name.as_ptr(), pNext: ptr::null_mut(), ..original };
        let file_system = NonNull::from(Box::leak(Box::new(copy)));
        // SAFETY: the copy and its name stay in place until `drop` unregisters it.
        unsafe { ffi::sqlite3_vfs_register(file_system.as_ptr(), 0) };
        Some(Namespace { name, file_system })
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // SAFETY: each database owns its namespace, so all are closed. `new` leaked the file system from a box.
        unsafe {
            ffi::sqlite3_vfs_unregister(self.file_system.as_ptr());
            drop(Box::from_raw(self.file_system.as_ptr()));
        }
    }
}
