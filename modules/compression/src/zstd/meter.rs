//! An allocator for libzstd that counts and can refuse, since a compressor's size is not known before it starts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use zstd_sys::ZSTD_customMem;

/// Each block starts with its `Layout`. This is also the alignment, which is `malloc`'s.
const HEADER: usize = 16;
const _: () = assert!(size_of::<Layout>() <= HEADER);

pub(super) struct Meter {
    used: AtomicUsize,
    limit: AtomicUsize,
    /// Says whether the machine could hold this many bytes more.
    admit: fn(usize) -> bool,
}

impl Meter {
    pub fn new(admit: fn(usize) -> bool) -> Meter {
        Meter { used: 0.into(), limit: usize::MAX.into(), admit }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn allow(&self, more: usize) {
        self.limit.store(self.used().saturating_add(more), Relaxed);
    }

    /// The meter must not move or be dropped while the library holds the result.
    pub fn allocator(&self) -> ZSTD_customMem {
        ZSTD_customMem { customAlloc: Some(allocate), customFree: Some(free), opaque: from_ref(self).cast_mut().cast() }
    }
}

unsafe extern "C" fn allocate(meter: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the library passes back the pointer from `Meter::allocator`.
    let meter = unsafe { &*meter.cast::<Meter>() };
    let Ok(layout) = Layout::from_size_align(size.saturating_add(HEADER), HEADER) else { return null_mut() };
    if meter.used().saturating_add(layout.size()) > meter.limit.load(Relaxed) || !(meter.admit)(layout.size()) {
        return null_mut();
    }
    // SAFETY: the layout is not empty.
    let block = unsafe { System.alloc(layout) };
    if block.is_null() {
        return null_mut();
    }
    meter.used.fetch_add(layout.size(), Relaxed);
    // SAFETY: the block is aligned, and has room for its header.
    unsafe {
        block.cast::<Layout>().write(layout);
        block.add(HEADER).cast()
    }
}

unsafe extern "C" fn free(meter: *mut c_void, address: *mut c_void) {
    if !address.is_null() {
        // SAFETY: the library passes back the pointer from `Meter::allocator`, and an address from `allocate`.
        unsafe {
            let block = address.cast::<u8>().sub(HEADER);
            let layout = block.cast::<Layout>().read();
            (*meter.cast::<Meter>()).used.fetch_sub(layout.size(), Relaxed);
            System.dealloc(block, layout);
        }
    }
}
