//! A set of tracked objects that takes next to no memory, since the collector must work when there is none left.
//!
//! Each tracked page has a bit for each of its blocks, which only a selection uses. So a page can be in one at a time.

use std::ptr;

use super::object::Header;
use super::pages::{Heap, TrackedPage};

#[derive(Default)]
pub(super) struct Selection {
    /// Each has at least one member, which keeps the page from being given back.
    pages: Vec<TrackedPage>,
    /// Large objects, and those that were given one by one.
    loose: Vec<*mut Header>,
}

impl Selection {
    pub fn of(objects: Vec<*mut Header>) -> Selection {
        Selection { pages: Vec::new(), loose: objects }
    }

    /// Adds the blocks of the heap's tracked pages, used or free, that `wanted` accepts.
    ///
    /// # Safety
    /// The caller must own the heap or have stopped the world, and use no other selection of it while this one lasts.
    /// Members may be freed only in a last `for_each`.
    pub unsafe fn add_from(&mut self, heap: &Heap, only_young: bool, wanted: impl Fn(*mut Header) -> bool) {
        // SAFETY: the caller's promise.
        self.pages.extend(heap.tracked_pages(only_young).filter(|page| unsafe { page.select(&wanted) }));
    }

    pub fn add_large(&mut self, addresses: impl Iterator<Item = usize>, wanted: impl Fn(*mut Header) -> bool) {
        self.loose.extend(addresses.map(ptr::with_exposed_provenance_mut).filter(|header| wanted(*header)));
    }

    pub fn len(&self) -> usize {
        // SAFETY: each page has a member, so it is live, and it is the selection's to use.
        let bits = self.pages.iter().flat_map(|page| unsafe { page.members() }.get());
        bits.map(|word| word.count_ones() as usize).sum::<usize>() + self.loose.len()
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(*mut Header)) {
        for page in &self.pages {
            // SAFETY: as in `len`. The bits are copied, since freeing the last member may end the page.
            page.each_of(unsafe { page.members() }.get(), |_, header| visit(header));
        }
        self.loose.iter().copied().for_each(visit);
    }

    #[inline]
    pub fn retain(&mut self, mut wanted: impl FnMut(*mut Header) -> bool) {
        self.pages.retain(|page| {
            // SAFETY: as in `len`.
            let members = unsafe { page.members() };
            let mut kept = members.get();
            page.each_of(kept, |bit, header| kept[bit / 64] ^= u64::from(!wanted(header)) << (bit % 64));
            members.set(kept);
            kept.iter().any(|word| *word != 0)
        });
        self.loose.retain(|header| wanted(*header));
    }
}
