//! Finding a character by its index in text that is not ASCII.

use super::encoded::starts_char;
use crate::memory::{self, Charge};

/// The table has the byte offset of every so many characters.
pub(super) const STRIDE: usize = 32;
const LOW_BITS: u64 = 0x0101_0101_0101_0101;

/// The offset that is `count` characters after `start`, or the end. It passes eight bytes at a time.
#[inline]
pub(super) fn skip_chars(bytes: &[u8], mut start: usize, mut count: usize) -> usize {
    while let Some(word) = bytes[start..].first_chunk().map(|chunk| u64::from_le_bytes(*chunk)) {
        // Each byte of the product counts the characters that start in that byte or before it.
        let starts_so_far = ((!word >> 7 | word >> 6) & LOW_BITS).wrapping_mul(LOW_BITS);
        let starts = (starts_so_far >> 56) as usize;
        if starts > count {
            let is_beyond = (starts_so_far + (0x7f - count as u64) * LOW_BITS) & (LOW_BITS << 7);
            return start + is_beyond.trailing_zeros() as usize / 8;
        }
        (start, count) = (start + 8, count - starts);
    }
    (start..bytes.len()).filter(|offset| starts_char(bytes[*offset])).nth(count).unwrap_or(bytes.len())
}

/// The byte offsets of a long text's characters, at regular intervals.
#[derive(Default)]
pub struct Offsets {
    pub(super) starts: Vec<usize>,
    charge: Charge,
}

impl Offsets {
    /// Makes the table cover `bytes`, which must begin with the text that it covers now. Says no if there is no memory.
    pub(crate) fn extend(&mut self, bytes: &[u8], char_count: usize) -> bool {
        let (starts, count) = (&mut self.starts, char_count.div_ceil(STRIDE));
        if !memory::try_grow(count * size_of::<usize>(), || starts.try_reserve(count - starts.len())) {
            return false;
        }
        while starts.len() < count {
            starts.push(starts.last().map_or(0, |last| skip_chars(bytes, *last, STRIDE)));
        }
        self.charge.set(starts.capacity() * size_of::<usize>());
        true
    }

    /// The byte offset of a character, in a text that may change. The table grows only as far as that character.
    pub fn find(&mut self, bytes: &[u8], index: usize) -> usize {
        let block = index / STRIDE;
        if block >= self.starts.len() && !self.extend(bytes, index + 1) {
            return skip_chars(bytes, 0, index);
        }
        skip_chars(bytes, self.starts[block], index % STRIDE)
    }

    /// Call this when the characters after the one at `index` have moved or gone.
    pub fn forget_after(&mut self, index: usize) {
        self.starts.truncate(index / STRIDE + 1);
    }
}
