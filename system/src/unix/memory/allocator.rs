//! Trying again when an allocation is refused.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use super::chunk::is_mappable;
use super::pool::{draw, shed_cache};

/// A block this large is likely to be new to the process, so it takes the place of as much of the cache.
const DISPLACES_CACHE: usize = 4 << 20;

static ON_DRAWING: OnceLock<fn(usize)> = OnceLock::new();

thread_local! {
    /// The caller is ready for the allocation to fail.
    static MAY_FAIL: Cell<bool> = const { Cell::new(false) };
}

/// Has `notify` called with the size of each allocation that draws on the reserve, on its thread. It must not allocate.
pub fn on_drawing(notify: fn(usize)) {
    ON_DRAWING.get_or_init(|| notify);
}

/// Runs an allocation of `bytes` whose failure the caller can report. It never draws on the reserve.
pub fn attempt<T>(bytes: usize, mut allocate: impl FnMut() -> Option<T>) -> Option<T> {
    if !super::ceiling::admit(bytes) {
        return None;
    }
    let outer = MAY_FAIL.replace(true);
    let outcome = allocate().or_else(|| shed_cache(usize::MAX).then(allocate)?);
    MAY_FAIL.set(outer);
    if bytes >= DISPLACES_CACHE {
        shed_cache(bytes);
    }
    outcome
}

/// Runs an allocation of `bytes` until it succeeds, drawing on the reserve if need be.
#[inline(always)]
pub fn insist<T>(bytes: usize, mut allocate: impl FnMut() -> Option<T>) -> Option<T> {
    allocate().or_else(|| retry(bytes, allocate))
}

#[cold]
#[inline(never)]
fn retry<T>(bytes: usize, mut allocate: impl FnMut() -> Option<T>) -> Option<T> {
    if MAY_FAIL.get() {
        return None;
    }
    if let Some(allocated) = shed_cache(usize::MAX).then(&mut allocate).flatten() {
        return Some(allocated);
    }
    let allocated = std::iter::from_fn(|| draw(bytes).then(&mut allocate)).flatten().next();
    ON_DRAWING.get().inspect(|notify| notify(bytes));
    allocated
}

/// Owns uninitialised memory from the global allocator.
pub struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

impl Allocation {
    /// Draws on the reserve if need be.
    pub fn new(layout: Layout) -> Option<Allocation> {
        assert!(layout.size() > 0);
        // SAFETY: the layout is not empty.
        let start = insist(layout.size(), || NonNull::new(unsafe { std::alloc::alloc(layout) }))?;
        Some(Allocation { start, layout })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { std::alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// Whether the system would map `bytes` now, as for a stack. What `malloc` has free does not count.
pub fn can_map(bytes: usize) -> bool {
    is_mappable(bytes) || {
        shed_cache(usize::MAX);
        crate::platform::memory::trim_malloc();
        is_mappable(bytes)
    }
}

/// Fails unless there is room to start a thread. One that is refused its signal stack aborts the process.
pub fn check_room_for_thread(stack_size: usize) -> io::Result<()> {
    /// Mostly for what other threads take before the new one runs.
    const MARGIN: usize = 12 << 20;
    if can_map(stack_size.saturating_add(MARGIN)) { Ok(()) } else { Err(io::ErrorKind::OutOfMemory.into()) }
}

/// A global allocator under which Python code gets `MemoryError` when the process runs out of memory.
///
/// It passes each request to `A`. If that fails, it gives up some of a reserve and tries again, where Rust would abort.
/// Python code that goes on allocating then gets the error before the reserve has gone.
#[derive(Debug, Default)]
pub struct Allocator<A = System>(pub A);

fn or_null(block: Option<NonNull<u8>>) -> *mut u8 {
    block.map_or(ptr::null_mut(), NonNull::as_ptr)
}

// SAFETY: every block is `A`'s. A call that fails changes nothing, so it can be made again.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_null(insist(layout.size(), move || NonNull::new(unsafe { self.0.alloc(layout) })))
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_null(insist(layout.size(), move || NonNull::new(unsafe { self.0.alloc_zeroed(layout) })))
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let growth = size.saturating_sub(layout.size());
        // SAFETY: the caller's promise.
        or_null(insist(growth, move || NonNull::new(unsafe { self.0.realloc(block, layout, size) })))
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.dealloc(block, layout) }
    }
}
