//! Reading a `str`: its hash, its length and its characters by position.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::quality::{FixedState, RandomState};

use super::encoded::{encode_char, starts_char};
use super::offsets::{Offsets, STRIDE, skip_chars};
use crate::heap::summary::{Summary, Wide};
use crate::prelude::*;

/// The last few characters are found by counting backwards.
const NEAR_END: usize = 9;

static HASH_SEED: OnceLock<u64> = OnceLock::new();

/// Makes hashes repeat from run to run. It has no effect once something has been hashed.
pub fn set_hash_seed(seed: u64) {
    let _ = HASH_SEED.set(seed);
}

/// The hash of a `str` or a `bytes`.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> i64 {
    let seed = *HASH_SEED.get_or_init(|| RandomState::default().hash_one(std::time::SystemTime::now()));
    let mut hasher = FixedState::with_seed(seed).build_hasher();
    hasher.write(bytes);
    if bytes.is_empty() { 0 } else { Summary::fit(hasher.finish() as i64) }
}

impl Bytes {
    #[inline]
    pub fn hash(&self) -> i64 {
        if self.hash.load(Relaxed) == -1 {
            self.hash.store(hash_bytes(self.as_bytes()), Relaxed);
        }
        self.hash.load(Relaxed)
    }
}

impl Str {
    #[inline(always)]
    pub fn hash(&self) -> i64 {
        self.summary.known_hash().unwrap_or_else(|| self.find_hash())
    }

    #[inline(never)]
    fn find_hash(&self) -> i64 {
        self.summary.hash(|| hash_bytes(self.as_bytes()))
    }

    #[inline(always)]
    pub fn as_text(&self) -> Text<'_> {
        Text::from_encoded(self.as_bytes())
    }

    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        self.summary.is_ascii()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.as_bytes().is_empty()
    }

    /// Python's `len`.
    #[inline(always)]
    pub fn char_count(&self) -> usize {
        self.summary.char_count(self.as_bytes().len())
    }

    /// Raises `UnicodeEncodeError` if there is a surrogate.
    pub fn to_str(&self) -> PyResult<&str> {
        self.as_text().to_str().ok_or_else(|| exceptions::surrogates_not_allowed(self))
    }

    /// Empty if the string is short, or there is no memory for them. The callers then count from the start.
    #[inline]
    pub(crate) fn offsets(&self) -> &[usize] {
        let Some(wide) = self.summary.wide() else { return &[] };
        wide.offsets.get().or_else(|| self.record_offsets(wide)).map_or(&[], |offsets| &offsets.starts)
    }

    #[cold]
    fn record_offsets<'a>(&self, wide: &'a Wide) -> Option<&'a Offsets> {
        let mut offsets = Offsets::default();
        offsets.extend(self.as_bytes(), wide.char_count).then(|| wide.offsets.get_or_init(|| offsets))
    }

    /// Where the character at `index` starts, or the end. Takes constant time.
    #[inline]
    pub fn byte_offset(&self, index: usize) -> usize {
        if self.is_ascii() { index.min(self.as_bytes().len()) } else { self.wide_offset(index) }
    }

    #[inline(always)]
    fn wide_offset(&self, index: usize) -> usize {
        let bytes = self.as_bytes();
        // A look at either end builds no table, so it costs a new string nothing.
        match self.char_count().saturating_sub(index) {
            0 => return bytes.len(),
            _ if index < STRIDE => return skip_chars(bytes, 0, index),
            from_end @ ..NEAR_END => {
                return (0..bytes.len()).rev().filter(|at| starts_char(bytes[*at])).nth(from_end - 1).unwrap_or(0);
            }
            _ => {}
        }
        match self.offsets().get(index / STRIDE..) {
            Some([start, next, ..]) if next - start == STRIDE => start + index % STRIDE,
            Some([start, ..]) => skip_chars(bytes, *start, index % STRIDE),
            _ => skip_chars(bytes, 0, index),
        }
    }

    /// How many characters come before the byte at `offset`.
    #[inline]
    pub fn char_index(&self, offset: usize) -> usize {
        if self.is_ascii() {
            return offset;
        }
        let offsets = if offset < 4 * STRIDE { &[] } else { self.offsets() };
        let block = offsets.partition_point(|start| *start <= offset).saturating_sub(1);
        let start = offsets.get(block).copied().unwrap_or(0);
        block * STRIDE + Text::from_encoded(&self.as_bytes()[start..offset]).char_count()
    }

    #[inline]
    pub fn char_at(&self, index: usize) -> Option<u32> {
        Text::from_encoded(&self.as_bytes()[self.byte_offset(index)..]).chars().next()
    }

    /// The part between two byte offsets.
    #[inline]
    pub fn part(&self, bytes: Range<usize>) -> PyResult<Ref<Str>> {
        let part = &self.as_bytes()[bytes];
        if self.is_ascii() { Str::from_ascii(part) } else { Str::new(Text::from_encoded(part)) }
    }

    /// The part between two character indices, which must be in order and in range.
    #[inline]
    pub fn chars_between(&self, indices: Range<usize>) -> PyResult<Ref<Str>> {
        let bytes = self.as_bytes();
        if self.is_ascii() {
            return Str::from_ascii(&bytes[indices]);
        }
        let start = self.byte_offset(indices.start);
        let end = if indices.len() <= STRIDE {
            skip_chars(bytes, start, indices.len())
        } else {
            self.byte_offset(indices.end)
        };
        Str::from_counted([&bytes[start..end]], indices.len())
    }

    /// `repr(self)`, if that only adds single quotes.
    #[inline]
    pub(crate) fn plain_repr(&self) -> Option<PyResult<Ref<Str>>> {
        let bytes = self.as_bytes();
        let is_plain = bytes.len() <= super::STRETCH && super::repr::needs_no_escape(bytes, b'\'');
        is_plain.then(|| Str::from_counted([b"'", bytes, b"'"], bytes.len() + 2))
    }

    /// For callers that cannot fail. If there is no room for a long text, gives an empty one: see [`memory::fail_later`].
    #[inline]
    pub fn of_short(text: Text<'_>) -> Ref<Str> {
        memory::insisting(|| Str::new(text)).unwrap_or_else(|_| {
            memory::fail_later();
            Str::empty()
        })
    }

    /// `code` is at most 0x10ffff.
    #[inline]
    pub fn from_char(code: u32) -> Ref<Str> {
        u8::try_from(code).map_or_else(|_| Str::from_wide_char(code), Str::from_latin1_char)
    }

    #[inline(never)]
    fn from_wide_char(code: u32) -> Ref<Str> {
        let (bytes, len) = encode_char(code);
        Str::from_counted([&bytes[..len]], 1).unwrap_or_else(|_| Str::of_short(Text::from_encoded(&bytes[..len])))
    }
}

impl<'a> From<&'a Str> for Text<'a> {
    #[inline(always)]
    fn from(text: &'a Str) -> Self {
        text.as_text()
    }
}

impl<'a> From<&'a Ref<Str>> for Text<'a> {
    #[inline(always)]
    fn from(text: &'a Ref<Str>) -> Self {
        text.as_text()
    }
}

impl std::fmt::Display for Str {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.as_text().fmt(formatter)
    }
}

impl std::fmt::Display for Ref<Str> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.as_text().fmt(formatter)
    }
}
