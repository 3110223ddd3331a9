//! The word that caches a string's hash and, if the string is not ASCII, points at its data for indexing.
//!
//! Invariant: the word is the string's hash, or -1, unless its top bits are `TAG`. In that case the string is not
//! ASCII, the other bits own a [`Wide`], and the word never changes. [`Summary::fit`] keeps any hash from looking like
//! the tag.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::Charge;

/// Linux returns no wider address unless a program asks for one.
const ADDRESS_BITS: u32 = 48;
const TAG: i64 = 0x7ffe;

/// What a string that is not ASCII needs for indexing.
pub(crate) struct Wide {
    hash: AtomicI64,
    pub char_count: usize,
    /// The byte offsets of characters at regular intervals, computed on first use.
    pub offsets: OnceLock<(Box<[usize]>, Charge)>,
}

pub(crate) struct Summary(AtomicI64);

impl Summary {
    pub const fn ascii() -> Summary {
        Summary(AtomicI64::new(-1))
    }

    /// The summary of a string of `char_count` characters in `len` bytes.
    #[inline(always)]
    pub fn counted(char_count: usize, len: usize) -> Summary {
        if char_count == len { Summary::ascii() } else { Summary::boxed(char_count) }
    }

    fn boxed(char_count: usize) -> Summary {
        let wide = Box::new(Wide { hash: (-1).into(), char_count, offsets: OnceLock::new() });
        let address = Box::into_raw(wide).expose_provenance() as i64;
        assert!(address >> ADDRESS_BITS == 0, "the allocator's addresses are too wide");
        Summary((TAG << ADDRESS_BITS | address).into())
    }

    /// Adjusts a hash so that it is neither -1 nor tagged.
    #[inline(always)]
    pub fn fit(hash: i64) -> i64 {
        if hash == -1 || hash >> ADDRESS_BITS == TAG { hash ^ 1 << ADDRESS_BITS } else { hash }
    }

    #[inline(always)]
    fn pointer(&self) -> Option<*mut Wide> {
        let word = self.0.load(Relaxed);
        (word >> ADDRESS_BITS == TAG).then(|| ptr::with_exposed_provenance_mut((word ^ TAG << ADDRESS_BITS) as usize))
    }

    #[inline(always)]
    pub fn wide(&self) -> Option<&Wide> {
        // SAFETY: `pointer` checked the tag, so the word owns a `Wide` for as long as `self` lives.
        self.pointer().map(|wide| unsafe { &*wide })
    }

    /// Returns the cached hash, calling `compute` the first time.
    #[inline(always)]
    pub fn hash(&self, compute: impl FnOnce() -> i64) -> i64 {
        let cell = self.wide().map_or(&self.0, |wide| &wide.hash);
        let mut hash = cell.load(Relaxed);
        if hash == -1 {
            hash = Summary::fit(compute());
            cell.store(hash, Relaxed);
        }
        hash
    }

    /// The cached hash, or -1 if it has not been computed.
    #[inline(always)]
    pub fn known_hash(&self) -> i64 {
        self.wide().map_or(&self.0, |wide| &wide.hash).load(Relaxed)
    }
}

impl Drop for Summary {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `pointer` checked the tag, so the word owns the box that `boxed` made.
        drop(self.pointer().map(|wide| unsafe { Box::from_raw(wide) }));
    }
}
