//! Reading a `str`: its hash, its length and its characters by position.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::quality::{FixedState, RandomState};

use super::encoded::starts_char;
use crate::heap::summary::Summary;
use crate::prelude::*;

/// A string that is not ASCII records the byte offset of every so many characters.
const STRIDE: usize = 32;

static HASH_SEED: OnceLock<u64> = OnceLock::new();

/// Makes hashes repeat from run to run. It has no effect once something has been hashed.
pub fn set_hash_seed(seed: u64) {
    let _ = HASH_SEED.set(seed);
}

/// The hash of a `str` or a `bytes`.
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
        self.summary.hash(|| hash_bytes(self.as_bytes()))
    }

    #[inline(always)]
    pub fn as_text(&self) -> Text<'_> {
        Text::from_encoded(self.as_bytes())
    }

    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        self.summary.wide().is_none()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.as_bytes().is_empty()
    }

    /// Python's `len`.
    #[inline(always)]
    pub fn char_count(&self) -> usize {
        self.summary.wide().map_or(self.as_bytes().len(), |wide| wide.char_count)
    }

    /// Raises `UnicodeEncodeError` if there is a surrogate.
    pub fn to_str(&self) -> PyResult<&str> {
        self.as_text().to_str().ok_or_else(|| exceptions::surrogates_not_allowed(self))
    }

    /// Empty if there is no memory for them. The callers then count from the start.
    #[inline]
    fn offsets(&self) -> &[usize] {
        let known = self.summary.wide().and_then(|wide| wide.offsets.get());
        known.or_else(|| self.record_offsets()).map_or(&[], |offsets| &offsets.0)
    }

    #[cold]
    fn record_offsets(&self) -> Option<&(Box<[usize]>, memory::Charge)> {
        let (wide, mut offsets) = (self.summary.wide()?, Vec::new());
        let count = wide.char_count.div_ceil(STRIDE);
        let bytes = count * size_of::<usize>();
        memory::try_grow(bytes, || offsets.try_reserve_exact(count)).then_some(())?;
        let starts = self.as_bytes().iter().enumerate().filter(|(_, byte)| starts_char(**byte));
        offsets.extend(starts.map(|(offset, _)| offset).step_by(STRIDE));
        Some(wide.offsets.get_or_init(|| (offsets.into(), memory::Charge::of(bytes))))
    }

    /// Where the character at `index` starts, or the end. Takes constant time.
    #[inline]
    pub fn byte_offset(&self, index: usize) -> usize {
        let bytes = self.as_bytes();
        if self.is_ascii() || index >= self.char_count() {
            return if index >= self.char_count() { bytes.len() } else { index };
        }
        let near = if index < STRIDE { None } else { self.offsets().get(index / STRIDE) };
        let (start, skipped) = near.map_or((0, index), |start| (*start, index % STRIDE));
        (start..bytes.len()).filter(|offset| starts_char(bytes[*offset])).nth(skipped).unwrap_or(bytes.len())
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

    pub fn char_at(&self, index: usize) -> Option<u32> {
        Text::from_encoded(&self.as_bytes()[self.byte_offset(index)..]).chars().next()
    }

    /// The part between two byte offsets.
    #[inline]
    pub fn part(&self, bytes: Range<usize>) -> PyResult<Ref<Str>> {
        let part = &self.as_bytes()[bytes];
        if self.is_ascii() { Str::from_ascii(part) } else { Str::new(Text::from_encoded(part)) }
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
        match u8::try_from(code) {
            Ok(byte) if byte.is_ascii() => Str::from_ascii_char(byte),
            _ => Str::of_short(TextBuf::from_iter([code]).as_text()),
        }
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
