//! The allocator. Each thread has a heap of pages, and each page holds blocks of one size.
//!
//! Objects that can be part of a cycle are *tracked*, and get pages of their own, which is how the collector finds
//! them. Only a heap's thread allocates from it. Other threads push the blocks that they free onto its `returned`
//! stack. A heap outlives its thread, and waits in the interpreter's pool for the next thread.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr};

use crossbeam::utils::CachePadded;
use pyweft_runtime::Requests;
use pyweft_system::memory::insist;
use pyweft_system::valgrind;

use super::memory::should_inject_failure;
use super::object::{Header, marks};
use super::retired::Retired;
use super::supply::{Source, Supply};
use crate::thread::current;
use crate::{PyResult, memory_error};

pub(crate) const PAGE_ALIGNMENT: usize = 16 << 10;
pub(crate) const OWNER_OFFSET: usize = std::mem::offset_of!(Page, owner);
/// Slightly less than the alignment, so that the system allocator's header fits between separately allocated pages.
pub(super) const PAGE_SIZE: usize = PAGE_ALIGNMENT - 16;
const HEAD_SIZE: usize = size_of::<Page>().next_multiple_of(64);
/// Every block starts at a multiple of this.
const GRAIN: usize = 16;
pub(crate) const LARGEST_BLOCK: usize = 2048;
const SIZES: usize = 45;
/// Freed pages can offset later growth, and so delay a collection, by at most this many plus the heap's tracked pages.
const MOST_SLACK: usize = 64;

/// A bitmap with one bit for each offset in a page at which a block may start.
pub(super) type Members = [u64; PAGE_ALIGNMENT / GRAIN / 64];

#[inline(always)]
const fn size_class(size: usize) -> usize {
    if size <= 512 { size.div_ceil(16) } else { 28 + size.div_ceil(128) }
}

const fn block_size(class: usize) -> usize {
    if class <= 32 { if class == 0 { 16 } else { class * 16 } } else { (class - 28) * 128 }
}

/// The offset of a page's first block. A tracked page has its [`Members`] before that.
const fn first_block(kind: usize) -> usize {
    if kind >= SIZES { HEAD_SIZE + size_of::<Members>() } else { HEAD_SIZE }
}

/// A free block. It overlays a `Header`, whose count is then zero.
#[repr(C)]
struct Block {
    count: AtomicI32,
    next: *mut Block,
}

struct Page {
    free: Cell<*mut Block>,
    used: Cell<u32>,
    /// The page is full and not current, so it is in no `partial` list.
    is_full: Cell<bool>,
    /// The page has been allocated from since the last collection.
    is_young: Cell<bool>,
    owner: *const Heap,
    /// An index into `Heap::current`: the size class, plus `SIZES` if tracked.
    kind: usize,
    /// How many blocks have ever been handed to the free list.
    carved: Cell<usize>,
    place_in_all: Cell<usize>,
    place_in_partial: Cell<usize>,
    source: Source,
}

#[derive(Default)]
struct Lists {
    all: Vec<*const Page>,
    /// For each kind, the pages with room that are not current.
    partial: Vec<Vec<*const Page>>,
    supply: Supply,
    young: foldhash::HashSet<*const Page>,
}

pub(crate) struct Heap {
    current: [Cell<*const Page>; 2 * SIZES],
    lists: RefCell<Lists>,
    tracked_pages: Cell<usize>,
    /// How many tracked pages there were after the last collection.
    baseline: Cell<usize>,
    /// A sentinel page with an empty free list. It stands for "no page", so that the fast path needs only one test.
    exhausted: Page,
    returned: CachePadded<AtomicPtr<Block>>,
}

crate::sync::thread_local! {
    pub(crate) static HEAP: Cell<*const Heap> = const { Cell::new(ptr::null()) };
}

#[inline(always)]
fn heap<'a>() -> &'a Heap {
    let heap = HEAP.get();
    assert!(!heap.is_null(), "objects are made only on an attached thread");
    // SAFETY: `Switch` sets `HEAP` only while its thread is attached, and heaps live as long as the interpreter.
    unsafe { &*heap }
}

#[inline(always)]
fn page_of(block: *const u8) -> *const Page {
    block.map_addr(|address| address & !(PAGE_ALIGNMENT - 1)).cast()
}

/// Allocates a block of at most `LARGEST_BLOCK` bytes. Unless `may_fail`, it succeeds even when memory is short, and a
/// later poll raises `MemoryError`.
#[inline(always)]
pub(crate) fn allocate(size: usize, is_tracked: bool, may_fail: bool) -> Option<NonNull<u8>> {
    if may_fail && should_inject_failure() {
        return None;
    }
    let heap = heap();
    let kind = size_class(size) + if is_tracked { SIZES } else { 0 };
    // SAFETY: current pages are live, and their free lists hold free blocks.
    unsafe {
        let mut page = &*heap.current[kind].get();
        if page.free.get().is_null() {
            page = &*if may_fail { heap.try_refill(kind)? } else { heap.refill(kind) };
        }
        let block = page.free.get();
        page.free.set((*block).next);
        page.used.set(page.used.get() + 1);
        Some(NonNull::new_unchecked(block.cast()))
    }
}

/// # Safety
/// `block` must come from `allocate` in this interpreter, and is not used again.
#[inline(always)]
pub(crate) unsafe fn free(block: NonNull<u8>) {
    let page = page_of(block.as_ptr());
    let block = block.cast::<Block>().as_ptr();
    // SAFETY: a page lives while it has a used block. `owner` never changes, and only the owner touches the cells.
    unsafe {
        #[cfg(loom)]
        if pyweft_loom_memory::quarantine(block.cast(), block_size((*page).kind % SIZES)) {
            return;
        }
        (*block).count.store(0, Relaxed);
        if cfg!(debug_assertions) {
            poison(block, block_size((*page).kind % SIZES));
            // Valgrind can report a use after free only if the block is never reused.
            if valgrind::is_running() {
                return;
            }
        }
        let owner = (*page).owner;
        if owner == HEAP.get() { (*owner).take_back(page, block) } else { return_to(&(*owner).returned, block) }
    }
}

/// Overwrites a freed block, so that a use after free shows. The count stays, since the collector reads it in every block.
///
/// # Safety
/// The block must be `size` bytes long, and no longer in use.
unsafe fn poison(block: *mut Block, size: usize) {
    let (rest, len) = (block.cast::<u8>().wrapping_add(size_of::<AtomicI32>()), size - size_of::<AtomicI32>());
    // SAFETY: the range lies inside the block.
    unsafe { rest.write_bytes(0xdb, len) };
    valgrind::forbid_access(rest.addr(), len);
}

#[inline(never)]
unsafe fn return_to(returned: &AtomicPtr<Block>, block: *mut Block) {
    // The owner takes the whole stack at once, so there is no ABA.
    let _ = returned.fetch_update(Release, Relaxed, |head| {
        // SAFETY: the block is ours until the exchange succeeds.
        unsafe { (*block).next = head };
        Some(block)
    });
}

/// Whether the object lies in one of `heap`'s pages. False for a large object.
#[inline(always)]
pub(crate) fn is_in_page_of(header: &Header, heap: *const Heap) -> bool {
    // SAFETY: an object that is not large lies in a live page, whose owner never changes.
    !header.has(marks::LARGE) && heap == unsafe { (*page_of(ptr::from_ref(header).cast())).owner }
}

/// Whether the object's block comes from this thread's heap.
#[inline(always)]
pub(crate) fn is_own(header: &Header) -> bool {
    // SAFETY: this runs only for a `LARGE` object, whose block follows a `Large` prefix.
    let owner_if_large = || unsafe { (*ptr::from_ref(header).cast::<Large>().sub(1)).owner };
    is_in_page_of(header, HEAP.get()) || (header.has(marks::LARGE) && owner_if_large() == HEAP.get())
}

/// The size of an object that is marked as large.
#[inline]
pub(crate) fn large_size(header: &Header) -> usize {
    assert!(header.has(marks::LARGE));
    // SAFETY: the assertion shows that the block follows a `Large` prefix.
    unsafe { (*ptr::from_ref(header).cast::<Large>().sub(1)).size }
}

impl Page {
    fn new(owner: *const Heap, kind: usize, source: Source) -> Page {
        Page {
            free: Cell::new(ptr::null_mut()),
            used: Cell::new(0),
            is_full: Cell::new(false),
            is_young: Cell::new(false),
            owner,
            kind,
            carved: Cell::new(0),
            place_in_all: Cell::new(0),
            place_in_partial: Cell::new(0),
            source,
        }
    }

    /// Adds never-used blocks to the empty free list. It adds a few at a time, so that unused memory is not faulted in.
    unsafe fn carve(page: *const Page) {
        // SAFETY: the caller passes a live page of its own; the blocks lie inside it and have never been used.
        unsafe {
            let size = block_size((*page).kind % SIZES);
            let (carved, first) = ((*page).carved.get(), first_block((*page).kind));
            let end = ((PAGE_SIZE - first) / size).min(carved + 4000 / size);
            for index in (carved..end).rev() {
                let block = page.byte_add(first + index * size).cast::<Block>().cast_mut();
                block.write(Block { count: AtomicI32::new(0), next: (*page).free.get() });
                (*page).free.set(block);
            }
            (*page).carved.set(end);
        }
    }
}

impl Heap {
    pub fn new() -> Box<Heap> {
        let heap = Box::new(Heap {
            current: std::array::from_fn(|_| Cell::new(ptr::null())),
            lists: RefCell::new(Lists { partial: vec![Vec::new(); 2 * SIZES], ..Lists::default() }),
            tracked_pages: Cell::new(0),
            baseline: Cell::new(0),
            exhausted: Page::new(ptr::null(), 0, Source::LONE),
            returned: CachePadded::default(),
        });
        heap.current.iter().for_each(|page| page.set(&raw const heap.exhausted));
        heap
    }

    #[inline(always)]
    unsafe fn take_back(&self, page: *const Page, block: *mut Block) {
        // SAFETY: the caller passes one of this heap's pages and a block of it that is no longer used.
        unsafe {
            (*block).next = (*page).free.replace(block);
            let used = (*page).used.get() - 1;
            (*page).used.set(used);
            if (*page).is_full.get() || (used == 0 && self.current[(*page).kind].get() != page) {
                self.relist(page);
            }
        }
    }

    /// Moves a full page that has gained a free block to `partial`, or releases a page that has become empty.
    #[cold]
    unsafe fn relist(&self, pointer: *const Page) {
        let lists = &mut *self.lists.borrow_mut();
        // SAFETY: the lists hold live pages, each of which knows its place in them.
        unsafe {
            let page = &*pointer;
            let partial = &mut lists.partial[page.kind];
            if page.is_full.replace(false) {
                page.place_in_partial.set(partial.len());
                partial.push(pointer);
            }
            if page.used.get() > 0 {
                return;
            }
            (*partial[partial.len() - 1]).place_in_partial.set(page.place_in_partial.get());
            partial.swap_remove(page.place_in_partial.get());
            (*lists.all[lists.all.len() - 1]).place_in_all.set(page.place_in_all.get());
            lists.all.swap_remove(page.place_in_all.get());
            if page.is_young.get() {
                lists.young.remove(&pointer);
            }
            if page.kind >= SIZES {
                self.tracked_pages.set(self.tracked_pages.get() - 1);
                self.baseline.set(self.baseline.get().min(2 * self.tracked_pages.get() + MOST_SLACK));
            }
            current().refund(PAGE_ALIGNMENT);
            lists.supply.give_back(pointer.addr(), page.source);
        }
    }

    /// Moves the blocks that other threads have freed back to their pages, and returns whether there were any.
    ///
    /// # Safety
    /// No other thread may be using this heap.
    pub unsafe fn reclaim_returned(&self) -> bool {
        if self.returned.load(Relaxed).is_null() {
            return false;
        }
        let mut block = self.returned.swap(ptr::null_mut(), Acquire);
        while !block.is_null() {
            // SAFETY: `return_to` pushed unused blocks of this heap.
            unsafe {
                let next = (*block).next;
                self.take_back(page_of(block.cast()), block);
                block = next;
            }
        }
        true
    }

    /// Like `refill`, but returns `None` if that could need a new page and the system has none to spare.
    #[cold]
    fn try_refill(&self, kind: usize) -> Option<*const Page> {
        let has_partial = !self.lists.borrow().partial[kind].is_empty();
        (has_partial || current().may_take(PAGE_ALIGNMENT)).then(|| self.refill(kind))
    }

    #[cold]
    fn refill(&self, kind: usize) -> *const Page {
        let mut page = self.current[kind].get();
        // SAFETY: only a heap's own thread allocates from it. Current and listed pages are live.
        unsafe {
            self.reclaim_returned();
            if !ptr::eq(page, &self.exhausted) {
                if (*page).free.get().is_null() {
                    Page::carve(page);
                }
                if !(*page).free.get().is_null() {
                    return page;
                }
                (*page).is_full.set(true);
            }
            let reused = self.lists.borrow_mut().partial[kind].pop();
            page = reused.unwrap_or_else(|| self.new_page(kind));
            if kind >= SIZES && !(*page).is_young.replace(true) {
                self.lists.borrow_mut().young.insert(page);
            }
        }
        self.current[kind].set(page);
        page
    }

    fn new_page(&self, kind: usize) -> *const Page {
        let thread = current();
        let lists = &mut *self.lists.borrow_mut();
        thread.charge(PAGE_ALIGNMENT);
        let (memory, source) = lists.supply.take();
        let page = memory.cast::<Page>();
        // SAFETY: the memory is an unused page.
        unsafe {
            page.write(Page::new(self, kind, source));
            (*page).place_in_all.set(lists.all.len());
            Page::carve(page);
        }
        lists.all.push(page);
        if kind >= SIZES {
            self.tracked_pages.set(self.tracked_pages.get() + 1);
            if thread.world().collector.is_due(self.growth()) {
                thread.request(Requests::COLLECT);
            }
        }
        page
    }

    /// Bytes of tracked pages gained since the last collection.
    pub fn growth(&self) -> usize {
        self.tracked_pages.get().saturating_sub(self.baseline.get()) * PAGE_ALIGNMENT
    }

    /// # Safety
    /// No other thread may be using this heap.
    pub(super) unsafe fn tracked_pages(&self, only_young: bool) -> impl Iterator<Item = TrackedPage> {
        let lists = self.lists.borrow();
        let mut pages: Vec<_> = if only_young { lists.young.iter().copied().collect() } else { lists.all.clone() };
        // SAFETY: listed pages are live.
        unsafe {
            pages.retain(|page| (**page).kind >= SIZES);
            pages.sort_unstable_by_key(|page| (**page).place_in_all.get());
        }
        pages.into_iter().map(TrackedPage)
    }

    /// Marks every page except the current ones as old.
    ///
    /// # Safety
    /// No other thread may be using this heap.
    pub unsafe fn promote_young(&self) {
        self.lists.borrow_mut().young.retain(|&page| {
            // SAFETY: listed pages are live.
            let page = unsafe { &*page };
            page.is_young.set(ptr::eq(self.current[page.kind].get(), page));
            page.is_young.get()
        });
        self.baseline.set(self.tracked_pages.get());
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        let lists = self.lists.get_mut();
        for &page in &lists.all {
            // SAFETY: listed pages are live. A heap is dropped with its interpreter, after which no value is used.
            lists.supply.give_back(page.addr(), unsafe { (*page).source });
        }
    }
}

/// A page of objects that can be part of a cycle, as a [`Selection`](super::selection::Selection) sees it.
pub(super) struct TrackedPage(*const Page);

impl TrackedPage {
    /// # Safety
    /// The page must be live, this thread must have sole access to it, and `select` must have run.
    #[inline(always)]
    pub unsafe fn members(&self) -> &Cell<Members> {
        // SAFETY: `first_block` leaves room for the bitmap after a tracked page's head, and `select` has written it.
        unsafe { &*self.0.byte_add(HEAD_SIZE).cast() }
    }

    /// Sets the page's bitmap to the blocks that `wanted` accepts, and returns whether there are any.
    ///
    /// # Safety
    /// The page must be live, and this thread must have sole access to it.
    #[inline]
    pub unsafe fn select(&self, wanted: impl Fn(*mut Header) -> bool) -> bool {
        let mut members = Members::default();
        // SAFETY: the first `carved` blocks lie in the page, and each starts with a count.
        unsafe {
            let (size, first) = (block_size((*self.0).kind - SIZES), first_block(SIZES));
            for offset in (0..(*self.0).carved.get()).map(|index| first + index * size) {
                let is_wanted = wanted(self.0.byte_add(offset).cast_mut().cast());
                members[offset / GRAIN / 64] |= u64::from(is_wanted) << (offset / GRAIN % 64);
            }
            self.0.byte_add(HEAD_SIZE).cast::<Members>().cast_mut().write(members);
        }
        members != Members::default()
    }

    /// Calls `visit` with the bit index and the address of each block in `members`.
    #[inline(always)]
    pub fn each_of(&self, members: Members, mut visit: impl FnMut(usize, *mut Header)) {
        for (index, mut word) in members.into_iter().enumerate() {
            while word != 0 {
                let bit = index * 64 + word.trailing_zeros() as usize;
                visit(bit, self.0.wrapping_byte_add(bit * GRAIN).cast_mut().cast());
                word &= word - 1;
            }
        }
    }
}

/// The prefix that comes just before a large block.
#[repr(C, align(16))]
struct Large {
    size: usize,
    owner: *const Heap,
    is_tracked: bool,
}

fn large_layout(size: usize) -> Option<Layout> {
    Layout::from_size_align(size.checked_add(size_of::<Large>())?, 16).ok()
}

#[inline(never)]
pub(crate) fn allocate_large(size: usize, is_tracked: bool, may_fail: bool) -> Option<NonNull<u8>> {
    allocate_large_with(size, is_tracked, may_fail, alloc::alloc)
}

/// A block of any size. If that exceeds a limit, a later poll raises `MemoryError`.
pub(crate) fn allocate_regardless(size: usize, is_tracked: bool) -> NonNull<u8> {
    if size > LARGEST_BLOCK { allocate_large(size, is_tracked, false) } else { allocate(size, is_tracked, false) }
        .unwrap_or_else(|| super::object::out_of_memory())
}

fn allocate_large_with(
    size: usize,
    is_tracked: bool,
    may_fail: bool,
    source: unsafe fn(Layout) -> *mut u8,
) -> Option<NonNull<u8>> {
    let (layout, thread) = (large_layout(size)?, current());
    // SAFETY: the layout is not empty, and has room for the prefix.
    unsafe {
        let allocate = || NonNull::new(source(layout).cast::<Large>());
        let prefix = if may_fail { thread.attempt(size, allocate) } else { insist(size, allocate) }?;
        thread.charge(size);
        prefer_huge_pages(prefix.cast(), size);
        prefix.write(Large { size, owner: thread.heap(), is_tracked });
        let block = prefix.add(1).cast::<u8>();
        if is_tracked {
            thread.world().collector.large.lock().insert(block.as_ptr().expose_provenance());
        }
        Some(block)
    }
}

/// Asks for huge pages, since faulting a very large block in page by page takes several times as long as filling it.
fn prefer_huge_pages(start: NonNull<u8>, size: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    if size >= 2 * HUGE_PAGE {
        let skipped = start.align_offset(HUGE_PAGE);
        pyweft_system::mapping::prefer_huge_pages(start.addr().get() + skipped, (size - skipped) & !(HUGE_PAGE - 1));
    }
}

/// Enlarges an untracked large block, perhaps by moving it. On failure it is left as it was.
///
/// # Safety
/// `block` must come from `allocate_large`, and no other pointer to it may be used again.
pub(crate) unsafe fn grow_large(block: NonNull<u8>, wanted: usize) -> Option<NonNull<u8>> {
    // SAFETY: the prefix records the size that the block was allocated with.
    unsafe {
        let prefix = block.cast::<Large>().sub(1);
        let (old, thread) = (prefix.as_ref().size, current());
        if wanted <= old {
            return Some(block);
        }
        let size = wanted.checked_add(wanted / 8)?;
        let (old_layout, layout) = (large_layout(old)?, large_layout(size)?);
        let reallocate = || NonNull::new(alloc::realloc(prefix.cast().as_ptr(), old_layout, layout.size()));
        let mut prefix = thread.attempt(size - old, reallocate)?.cast::<Large>();
        thread.charge(size - old);
        prefix.as_mut().size = size;
        Some(prefix.add(1).cast())
    }
}

/// # Safety
/// `block` must come from `allocate_large` in this interpreter, and is not used again.
#[inline(never)]
pub(crate) unsafe fn free_large(block: NonNull<u8>) {
    // SAFETY: the prefix records the size that the block was allocated with.
    unsafe {
        let prefix = block.cast::<Large>().sub(1);
        let (Large { size, is_tracked, .. }, thread) = (prefix.read(), current());
        if is_tracked {
            thread.world().collector.large.lock().remove(&block.addr().get());
        }
        thread.refund(size);
        alloc::dealloc(prefix.cast().as_ptr(), Layout::from_size_align_unchecked(size + size_of::<Large>(), 16));
    }
}

/// Memory that an object owns outside its own block. Only an attached thread may drop it, which frees it.
pub struct Buffer {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: any attached thread of the interpreter may free a block.
unsafe impl Send for Buffer {}

impl Buffer {
    /// Allocates zeroed memory aligned to 16 bytes. Free it through `from_parts`.
    #[inline]
    pub fn allocate_zeroed(size: usize) -> PyResult<NonNull<u8>> {
        if size > LARGEST_BLOCK {
            return allocate_large_with(size, false, true, alloc::alloc_zeroed).ok_or_else(memory_error);
        }
        let start = allocate(size, false, true).ok_or_else(memory_error)?;
        // SAFETY: `allocate` returned a block of at least `size` bytes, and each block is a multiple of 16 bytes long. The
        // writes are volatile, or they become a call to `memset`, after which reading the first words stalls.
        unsafe {
            match size.div_ceil(16) {
                count @ ..=16 => (0..count).for_each(|index| start.cast::<u128>().add(index).write_volatile(0)),
                _ => start.write_bytes(0, size),
            }
        }
        Ok(start)
    }

    /// As `allocate_zeroed`, but leaves the memory uninitialised.
    #[inline(always)]
    pub(crate) fn allocate(size: usize) -> PyResult<NonNull<u8>> {
        if size > LARGEST_BLOCK { allocate_large(size, false, true) } else { allocate(size, false, true) }
            .ok_or_else(memory_error)
    }

    /// Like `allocate_zeroed`, but cannot fail. If that exceeds a limit, a later poll raises `MemoryError`.
    pub fn insist(size: usize) -> NonNull<u8> {
        let start = allocate_regardless(size, false);
        // SAFETY: the block has at least `size` bytes.
        unsafe { start.write_bytes(0, size) };
        start
    }

    /// As `allocate`, for at most `LARGEST_BLOCK` bytes. If memory is short, a later poll raises `MemoryError`.
    #[inline(always)]
    pub(crate) fn allocate_small(size: usize) -> NonNull<u8> {
        assert!(size <= LARGEST_BLOCK);
        allocate(size, false, false).unwrap_or_else(|| super::object::out_of_memory())
    }

    /// # Safety
    /// `start` must have been allocated here with this `size`, and is not used after the buffer is dropped.
    #[inline(always)]
    pub unsafe fn from_parts(start: NonNull<u8>, size: usize) -> Buffer {
        Buffer { start, size }
    }

    /// Frees the memory at once, or after an epoch if `is_shared`, since other threads may then be reading it.
    #[inline]
    pub(crate) fn discard(self, is_shared: bool) {
        if is_shared {
            let size = self.size;
            Retired::add_buffer(self, size);
        }
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the size says which allocator the memory came from.
        unsafe { if self.size > LARGEST_BLOCK { free_large(self.start) } else { free(self.start) } }
    }
}
