//! A set of tracked objects that needs almost no memory, since the collector must work when there is none left.
//!
//! The set is stored in a bitmap in each tracked page. So a page can be in only one selection at a time.

use std::ptr;

use super::object::Header;
use super::pages::{Heap, TrackedPage};

#[derive(Default)]
pub(super) struct Selection {
    /// Each page has at least one member, which keeps the page from being released.
    pages: Vec<TrackedPage>,
    /// Large objects, and objects that were passed to `of`.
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
        // SAFETY: the caller has sole access to the heap, and `tracked_pages` returns live pages.
        self.pages.extend(unsafe { heap.tracked_pages(only_young).filter(|page| page.select(&wanted)) });
    }

    pub fn add_large(&mut self, addresses: impl Iterator<Item = usize>, wanted: impl Fn(*mut Header) -> bool) {
        self.loose.extend(addresses.map(ptr::with_exposed_provenance_mut).filter(|header| wanted(*header)));
    }

    pub fn len(&self) -> usize {
        // SAFETY: each page has a member, so it is live. `add_from` ran `select` on it, with sole access.
        let bits = self.pages.iter().flat_map(|page| unsafe { page.members() }.get());
        bits.map(|word| word.count_ones() as usize).sum::<usize>() + self.loose.len()
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(*mut Header)) {
        for page in &self.pages {
            // SAFETY: as in `len`. The bitmap is copied, since freeing the last member may release the page.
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
