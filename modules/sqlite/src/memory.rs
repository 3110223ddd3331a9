//! SQLite's allocator, which counts each block towards the database that asked for it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::with_current;
use crate::ffi;

/// The host is asked before a block of this size is taken.
const LARGE: usize = 64 << 10;

/// The bytes that one database holds, and the most that it may.
#[derive(Default)]
pub(crate) struct Account {
    pub used: AtomicUsize,
    pub limit: AtomicUsize,
}

/// Stands before each block. A block of a shared cache can outlive its database, so it owns the account.
#[repr(C, align(16))]
struct Header {
    size: usize,
    account: Option<Arc<Account>>,
}

pub(crate) const METHODS: ffi::sqlite3_mem_methods = ffi::sqlite3_mem_methods {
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

/// Whether the current call may take `bytes` more.
///
/// Most of SQLite's recursion allocates as it descends, so refusing when the stack is nearly full also ends that.
fn may_take(bytes: usize) -> bool {
    with_current(|call| {
        let account = &call.database.account;
        account.used.load(Relaxed).saturating_add(bytes) <= account.limit.load(Relaxed)
            && (bytes < LARGE || call.host.has_memory_for(bytes))
            && call.has_stack_room()
    })
    .unwrap_or(true)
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
        let account = with_current(|call| Arc::clone(&call.database.account));
        account.iter().for_each(|account| _ = account.used.fetch_add(layout(size).size(), Relaxed));
        header.write(Header { size, account });
        header.add(1).cast()
    }
}

unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: SQLite frees each block once, and `allocate` put a header before it.
    unsafe {
        let header = block.cast::<Header>().sub(1);
        let Header { size, account } = header.read();
        account.iter().for_each(|account| _ = account.used.fetch_sub(layout(size).size(), Relaxed));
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
        account.iter().for_each(|account| _ = account.used.fetch_add(size.wrapping_sub(before), Relaxed));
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
