//! `MemoryBIO`.

use parking_lot::Mutex;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::constants::SSL_ERROR_SSL;
use super::errors::Failure;

/// An empty pipe gives back any memory beyond this.
const KEPT_CAPACITY: usize = 32 << 10;

#[derive(Default)]
pub struct Pipe {
    bytes: Vec<u8>,
    /// How many of them have been read.
    start: usize,
    pub has_ended: bool,
    charge: memory::Charge,
}

impl Pipe {
    /// At most `size` of the unread bytes.
    fn front(&self, size: usize) -> &[u8] {
        let unread = &self.bytes[self.start..];
        &unread[..size.min(unread.len())]
    }

    /// Moves at most `size` bytes to the end of `into`, and returns their count.
    pub fn take(&mut self, into: &mut Vec<u8>, size: usize) -> usize {
        let front = self.front(size);
        let count = front.len();
        into.extend_from_slice(front);
        self.start += count;
        count
    }

    /// Returns whether there was memory for them.
    pub fn put(&mut self, bytes: &[u8]) -> bool {
        self.bytes.try_reserve(bytes.len()).map(|()| self.bytes.extend_from_slice(bytes)).is_ok()
    }

    /// Drops what has been read, once that is most of it, and brings the charge up to date. The thread must be attached.
    pub fn settle(&mut self) {
        if self.start > self.bytes.len() / 2 {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        if self.bytes.is_empty() {
            self.bytes.shrink_to(KEPT_CAPACITY);
        }
        self.charge.set(self.bytes.capacity());
    }
}

/// A buffer that stands in for one direction of a socket.
#[derive(Trace, Default)]
#[class(name = "MemoryBIO", module = "_ssl", methods)]
pub struct MemoryBio {
    /// A connection uses it while detached, so it is not a cell. Nobody polls or waits while holding it.
    #[trace(skip)]
    pub pipe: Mutex<Pipe>,
}

#[methods]
impl MemoryBio {
    fn __new__(class: &Ref<Type>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, MemoryBio::default())
    }

    /// Take at most `size` bytes, or all of them if it is negative.
    fn read(&self, #[default(-1)] size: isize) -> PyResult<Ref<Bytes>> {
        let mut pipe = self.pipe.lock();
        let bytes = Bytes::new(pipe.front(usize::try_from(size).unwrap_or(usize::MAX)))?;
        pipe.start += bytes.as_bytes().len();
        pipe.settle();
        Ok(bytes)
    }

    /// Add the bytes, and give their count.
    fn write(&self, b: BytesLike, t: &mut Thread) -> PyResult<usize> {
        let bytes = b.snapshot(t)?;
        let mut pipe = self.pipe.lock();
        if pipe.has_ended {
            drop(pipe);
            return Err(Failure::plain(SSL_ERROR_SSL, "cannot write() after write_eof()").raised(t));
        }
        let stored = memory::append(&mut pipe.bytes, &bytes);
        pipe.settle();
        stored.map(|()| bytes.len())
    }

    /// Mark the end of the stream.
    fn write_eof(&self) {
        self.pipe.lock().has_ended = true;
    }

    /// How many bytes there are to read.
    #[getter]
    fn pending(&self) -> usize {
        self.pipe.lock().front(usize::MAX).len()
    }

    /// Whether the stream has ended, and everything has been read.
    #[getter]
    fn eof(&self) -> bool {
        let pipe = self.pipe.lock();
        pipe.has_ended && pipe.front(1).is_empty()
    }
}
