//! The unit in which memory is taken from the system and given back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};

/// Owns [`Chunk::SIZE`] bytes of no particular content. Dropping it gives them back to the system.
pub struct Chunk {
    start: NonNull<u8>,
    /// Otherwise it came from `malloc`, which may have room that it cannot give back to the system.
    is_mapped: bool,
}

// SAFETY: it is plain memory.
unsafe impl Send for Chunk {}

const LAYOUT: Layout = Layout::new::<[u8; Chunk::SIZE]>();

/// Counts against the process's limits at once, but takes no physical memory until it is touched.
fn map(bytes: usize) -> Option<NonNull<u8>> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the system chooses the address, so nothing is replaced.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, kind, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

/// Whether the system would map this many bytes now.
pub fn is_mappable(bytes: usize) -> bool {
    // SAFETY: the mapping is new, and nothing else knows of it.
    map(bytes).inspect(|start| _ = unsafe { libc::munmap(start.as_ptr().cast(), bytes) }).is_some()
}

impl Chunk {
    /// A multiple of every system's page size.
    pub const SIZE: usize = 512 << 10;

    /// `count` chunks from one system call, or none.
    pub(super) fn map(count: usize) -> impl Iterator<Item = Chunk> {
        map(count * Chunk::SIZE).into_iter().flat_map(move |start| {
            // SAFETY: each lies inside the mapping, whose parts can be unmapped one by one.
            (0..count).map(move |index| Chunk { start: unsafe { start.add(index * Chunk::SIZE) }, is_mapped: true })
        })
    }

    pub(super) fn from_malloc() -> Option<Chunk> {
        // SAFETY: the layout is not empty.
        NonNull::new(unsafe { System.alloc(LAYOUT) }).map(|start| Chunk { start, is_mapped: false })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: the chunk owns its memory, and `is_mapped` says where that came from.
        unsafe {
            if self.is_mapped {
                libc::munmap(self.start.as_ptr().cast(), Chunk::SIZE);
            } else {
                System.dealloc(self.start.as_ptr(), LAYOUT);
            }
        }
    }
}
