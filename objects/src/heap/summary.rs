//! The word that caches a string's hash and, if the string is not ASCII, its number of characters.
//!
//! | Top 16 bits | The string | The rest |
//! |---|---|---|
//! | `LONG` | is not ASCII | owns a [`Wide`], and never changes |
//! | `SHORT` | is not ASCII, and has at most 255 bytes | counts its characters in 8 bits, above 40 bits of hash or zero |
//! | Any others | is ASCII | is part of its hash, which is -1 until it is known |
//!
//! [`Summary::fit`] keeps any hash from looking like a tag.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use crate::text::Offsets;

/// Linux returns no wider address unless a program asks for one.
const ADDRESS_BITS: u32 = 48;
const LONG: i64 = 0x7ffe;
const SHORT: i64 = LONG | 1;
const SHORT_HASH_BITS: u32 = 40;
const SHORT_HASH_MASK: i64 = (1 << SHORT_HASH_BITS) - 1;

/// What a long string that is not ASCII needs for indexing.
pub(crate) struct Wide {
    hash: AtomicI64,
    pub char_count: usize,
    /// Computed on first use.
    pub offsets: OnceLock<Offsets>,
}

pub(crate) struct Summary(AtomicI64);

#[inline(always)]
fn is_tagged(word: i64) -> bool {
    word >> (ADDRESS_BITS + 1) == Summary::TAG
}

impl Summary {
    /// What `LONG` and `SHORT` have in common.
    pub const TAG: i64 = LONG >> 1;

    pub const fn ascii() -> Summary {
        Summary(AtomicI64::new(-1))
    }

    /// The summary of a string of `char_count` characters in `len` bytes.
    #[inline(always)]
    pub fn counted(char_count: usize, len: usize) -> Summary {
        match len {
            _ if char_count == len => Summary::ascii(),
            ..=0xff => Summary::short(char_count as u8),
            _ => Summary::boxed(char_count),
        }
    }

    /// For a string of at most 255 bytes that is not ASCII.
    #[inline(always)]
    pub const fn short(char_count: u8) -> Summary {
        Summary(AtomicI64::new(SHORT << ADDRESS_BITS | (char_count as i64) << SHORT_HASH_BITS))
    }

    fn boxed(char_count: usize) -> Summary {
        let wide = Box::new(Wide { hash: (-1).into(), char_count, offsets: OnceLock::new() });
        let address = Box::into_raw(wide).expose_provenance() as i64;
        assert!(address >> ADDRESS_BITS == 0, "the allocator's addresses are too wide");
        Summary((LONG << ADDRESS_BITS | address).into())
    }

    /// Brings the summary up to date after text has been appended, which has made the string `bytes`.
    pub fn extend(&mut self, bytes: &[u8], char_count: usize) {
        // SAFETY: `pointer` checked the tag, so the word owns a `Wide`, and `&mut self` is the only way to it.
        let Some(wide) = self.pointer().map(|wide| unsafe { &mut *wide }) else {
            return *self = Summary::counted(char_count, bytes.len());
        };
        (wide.hash, wide.char_count) = ((-1).into(), char_count);
        if wide.offsets.get_mut().is_some_and(|offsets| !offsets.extend(bytes, char_count)) {
            wide.offsets.take();
        }
    }

    /// Adjusts a hash so that it is neither -1 nor tagged.
    #[inline(always)]
    pub fn fit(hash: i64) -> i64 {
        if hash == -1 || is_tagged(hash) { hash ^ 2 << ADDRESS_BITS } else { hash }
    }

    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        !is_tagged(self.0.load(Relaxed))
    }

    /// The number of characters in a string of `len` bytes.
    #[inline(always)]
    pub fn char_count(&self, len: usize) -> usize {
        match self.0.load(Relaxed) {
            word if !is_tagged(word) => len,
            word => self.wide().map_or(usize::from((word >> SHORT_HASH_BITS) as u8), |wide| wide.char_count),
        }
    }

    #[inline(always)]
    fn pointer(&self) -> Option<*mut Wide> {
        let word = self.0.load(Relaxed);
        (word >> ADDRESS_BITS == LONG).then(|| ptr::with_exposed_provenance_mut((word ^ LONG << ADDRESS_BITS) as usize))
    }

    #[inline(always)]
    pub fn wide(&self) -> Option<&Wide> {
        // SAFETY: `pointer` checked the tag, so the word owns a `Wide` for as long as `self` lives.
        self.pointer().map(|wide| unsafe { &*wide })
    }

    /// The hash of an ASCII string, if it has been computed.
    #[inline(always)]
    pub fn known_hash(&self) -> Option<i64> {
        Some(self.0.load(Relaxed)).filter(|word| *word != -1 && !is_tagged(*word))
    }

    /// Returns the cached hash, calling `compute` the first time. A short string's is its whole word.
    #[inline(always)]
    pub fn hash(&self, compute: impl FnOnce() -> i64) -> i64 {
        let cell = self.wide().map_or(&self.0, |wide| &wide.hash);
        let hash = match cell.load(Relaxed) {
            -1 => Summary::fit(compute()),
            word if is_tagged(word) && word & SHORT_HASH_MASK == 0 => word | (compute() & SHORT_HASH_MASK).max(1),
            hash => return hash,
        };
        cell.store(hash, Relaxed);
        hash
    }
}

impl Drop for Summary {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `pointer` checked the tag, so the word owns the box that `boxed` made.
        drop(self.pointer().map(|wide| unsafe { Box::from_raw(wide) }));
    }
}
