//! `bytearray`, which is also the storage of every other object that exports writable memory.

mod methods;

use std::ops::{Deref, DerefMut, Range};

use super::buffer::{Pin, Pins};
use crate::Guard;
use crate::prelude::*;
use crate::thread::steps::{BYTES_PER_STEP, between_steps};

/// bytearray(source, encoding, errors)
///
/// A mutable sequence of bytes, from text and its encoding, a buffer, some integers, or a count of zeros.
#[derive(Trace)]
#[class(name = "bytearray", subclassable, unhashable, match_self, methods = [methods, binary_methods, common_methods, comparisons])]
pub struct ByteArray {
    store: Locked<ByteStore>,
}

/// Bytes whose number cannot change while they are exported.
#[derive(Trace)]
pub struct ByteStore {
    #[trace(skip, clone)]
    bytes: Vec<u8>,
    /// How many have been deleted from the front, which moves nothing.
    start: usize,
    #[trace(skip, reset)]
    pins: Pins,
    charge: memory::Charge,
    /// For `BytesIO`, which shares its contents with a `bytes` until they change. The store is empty meanwhile.
    pub stand_in: Option<Ref<Bytes>>,
}

impl From<Vec<u8>> for ByteArray {
    fn from(bytes: Vec<u8>) -> ByteArray {
        let mut store =
            ByteStore { bytes, start: 0, pins: Pins::default(), charge: memory::Charge::default(), stand_in: None };
        store.account();
        ByteArray { store: Locked::new(store) }
    }
}

impl ByteArray {
    pub fn new(bytes: Vec<u8>) -> Ref<ByteArray> {
        Ref::new(bytes.into())
    }

    pub fn from_slice(bytes: &[u8]) -> PyResult<Ref<ByteArray>> {
        memory::copy(bytes).map(ByteArray::new)
    }

    #[inline(always)]
    pub fn lock<'a>(&'a self, t: &'a mut Thread) -> Guard<'a, ByteStore> {
        let mut store = self.store.lock(t);
        // Whoever last had it from `resizable` may have grown it.
        if !store.charge.covers(store.bytes.capacity()) {
            store.account();
        }
        store
    }

    pub(super) fn order(&self, other: &ByteArray, t: &mut Thread) -> std::cmp::Ordering {
        self.store.read_both(&other.store, t, |this, other| this[..].cmp(other))
    }

    pub fn to_vec(&self, t: &mut Thread) -> PyResult<Vec<u8>> {
        memory::copy(&self.lock(t))
    }
}

impl Deref for ByteStore {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl DerefMut for ByteStore {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }
}

impl ByteStore {
    #[inline]
    pub fn is_exported(&self) -> bool {
        self.pins.count() > 0
    }

    #[inline]
    fn account(&mut self) {
        self.charge.set(self.bytes.capacity());
    }

    pub fn replace(&mut self, bytes: Vec<u8>) -> PyResult<()> {
        *self.resizable()? = bytes;
        self.account();
        Ok(())
    }

    pub(super) fn pin(&mut self) -> Pin {
        self.pins.add()
    }

    #[inline]
    fn check_resizable(&self) -> PyResult<()> {
        if self.is_exported() {
            return Err(Raised::new::<exceptions::BufferError>("Existing exports of data: object cannot be re-sized"));
        }
        Ok(())
    }

    /// The bytes, to change in any way. Raises `BufferError` while they are exported.
    #[inline]
    pub fn resizable(&mut self) -> PyResult<&mut Vec<u8>> {
        self.check_resizable()?;
        if self.start > 0 {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        Ok(&mut self.bytes)
    }

    #[inline]
    pub fn push(&mut self, byte: u8) -> PyResult<()> {
        self.check_resizable()?;
        memory::push(&mut self.bytes, byte)
    }

    pub fn extend(&mut self, bytes: &[u8]) -> PyResult<()> {
        self.splice(self.len()..self.len(), bytes)
    }

    /// `self *= count`. If it fails, the bytes are as they were.
    pub fn repeat(&mut self, count: usize) -> PyResult<()> {
        let (len, total) = (self.len(), self.len().checked_mul(count).ok_or_else(memory_error)?);
        if total <= len {
            return self.resize(total);
        }
        let bytes = self.resizable()?;
        memory::reserve(bytes, total - len)?;
        while bytes.len() < total {
            between_steps().inspect_err(|_| bytes.truncate(len))?;
            let phase = bytes.len() % len;
            bytes.extend_from_within(phase..phase + (bytes.len() - phase).min(total - bytes.len()).min(BYTES_PER_STEP));
        }
        self.account();
        Ok(())
    }

    /// Cuts the bytes short, or adds zeros.
    pub fn resize(&mut self, len: usize) -> PyResult<()> {
        let Some(added @ 1..) = len.checked_sub(self.len()) else { return self.splice(len..self.len(), &[]) };
        self.check_resizable()?;
        memory::reserve(&mut self.bytes, added)?;
        let (old_end, end) = (self.bytes.len(), self.start + len);
        while end - self.bytes.len() > BYTES_PER_STEP {
            between_steps().inspect_err(|_| self.bytes.truncate(old_end))?;
            self.bytes.resize(self.bytes.len() + BYTES_PER_STEP, 0);
        }
        self.bytes.resize(end, 0);
        self.account();
        Ok(())
    }

    /// Puts `bytes` in place of `range`, which is within bounds.
    pub fn splice(&mut self, range: Range<usize>, bytes: &[u8]) -> PyResult<()> {
        let (old_end, tail) = (self.bytes.len(), self.start + range.end);
        if let Some(added @ 1..) = bytes.len().checked_sub(range.len()) {
            self.resize(self.len() + added)?;
            self.bytes.copy_within(tail..old_end, tail + added);
        } else if let removed @ 1.. = range.len() - bytes.len() {
            self.check_resizable()?;
            if range.start == 0 {
                self.start += removed;
            } else {
                self.bytes.drain(tail - removed..tail);
            }
            if self.len() < self.bytes.capacity() / 4 {
                self.resizable()?.shrink_to_fit();
                self.account();
            }
        }
        self[range.start..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}
