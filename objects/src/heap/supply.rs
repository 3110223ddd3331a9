//! Supplies a heap's pages from chunks that the heap owns. A chunk is released once all its pages are free.

use std::alloc::Layout;
use std::collections::{BTreeMap, BTreeSet};

use pyweft_system::memory::{Allocation, Chunk};

use super::object::out_of_memory;
use super::pages::{PAGE_ALIGNMENT, PAGE_SIZE};

const PAGE_LAYOUT: Layout = match Layout::from_size_align(PAGE_SIZE, PAGE_ALIGNMENT) {
    Ok(layout) => layout,
    Err(_) => panic!("the page size is valid"),
};
const _: () = assert!(Chunk::SIZE / PAGE_ALIGNMENT <= u32::BITS as usize);

/// The chunk that a page lies in, as an index into `Supply::arenas`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Source(u32);

impl Source {
    /// A page outside any chunk. When no chunk is available, pages are allocated singly, so that no thread holds much
    /// of the memory reserve.
    pub const LONE: Source = Source(u32::MAX);
}

/// A chunk that is divided into pages.
struct Arena {
    chunk: Chunk,
    /// The offset of the first page.
    first: usize,
    /// Bitmaps of all the chunk's pages, and of its free pages.
    all: u32,
    free: u32,
}

#[derive(Default)]
pub(super) struct Supply {
    arenas: Vec<Option<Arena>>,
    vacant: Vec<u32>,
    /// The arenas that have a free page. The lowest is used first, so that the higher ones can become empty.
    partial: BTreeSet<u32>,
    /// The pages that lie in no chunk, by their addresses.
    lone: BTreeMap<usize, Allocation>,
}

impl Supply {
    /// The memory for one page.
    pub fn take(&mut self) -> (*mut u8, Source) {
        let Some(index) = self.partial.first().copied().or_else(|| self.add_arena()) else {
            let page = Allocation::new(PAGE_LAYOUT).unwrap_or_else(|| out_of_memory());
            let start = page.start().as_ptr();
            self.lone.insert(start.addr(), page);
            return (start, Source::LONE);
        };
        let arena = self.arenas[index as usize].as_mut().expect("a partial arena exists");
        let offset = arena.first + arena.free.trailing_zeros() as usize * PAGE_ALIGNMENT;
        arena.free &= arena.free - 1;
        if arena.free == 0 {
            self.partial.remove(&index);
        }
        (arena.chunk.start().as_ptr().wrapping_add(offset), Source(index))
    }

    fn add_arena(&mut self) -> Option<u32> {
        let chunk = Chunk::obtain()?;
        let first = chunk.start().align_offset(PAGE_ALIGNMENT);
        let all = u32::MAX >> (u32::BITS as usize - (Chunk::SIZE - first) / PAGE_ALIGNMENT);
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.arenas.push(None);
            self.arenas.len() as u32 - 1
        });
        self.arenas[index as usize] = Some(Arena { chunk, first, all, free: all });
        self.partial.insert(index);
        Some(index)
    }

    /// Frees the page that `take` gave at this address.
    pub fn give_back(&mut self, page: usize, source: Source) {
        if source == Source::LONE {
            return drop(self.lone.remove(&page));
        }
        let place = &mut self.arenas[source.0 as usize];
        let arena = place.as_mut().expect("an arena lasts as long as its pages");
        if arena.free == 0 {
            self.partial.insert(source.0);
        }
        arena.free |= 1 << ((page - arena.chunk.start().addr().get()) / PAGE_ALIGNMENT);
        if let Some(arena) = place.take_if(|arena| arena.free == arena.all) {
            arena.chunk.recycle();
            self.partial.remove(&source.0);
            self.vacant.push(source.0);
        }
    }
}
