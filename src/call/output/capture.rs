//! Output that is collected in memory.

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Collects what calls print. Clones refer to the same buffer.
///
/// A call that would overflow the buffer is stopped with [`Error::TooMuchOutput`](crate::Error::TooMuchOutput). The
/// output that fitted is kept.
#[derive(Clone)]
pub struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    limit: usize,
}

impl Capture {
    /// An empty buffer that can hold `limit` bytes.
    pub fn new(limit: usize) -> Capture {
        Capture { bytes: Arc::default(), limit }
    }

    /// The captured output. Bytes that are not UTF-8 show as U+FFFD.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into_owned()
    }

    /// Removes and returns the captured output, which makes room for more.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut *self.bytes.lock())
    }

    pub(super) fn downgrade(&self) -> WeakCapture {
        WeakCapture { bytes: Arc::downgrade(&self.bytes), limit: self.limit }
    }

    /// Appends as much of `more` as fits, and returns whether all of it did.
    pub(super) fn write(&self, more: &[u8]) -> bool {
        let mut bytes = self.bytes.lock();
        let fitting = more.len().min(self.limit - bytes.len());
        bytes.try_reserve(fitting).map(|()| bytes.extend_from_slice(&more[..fitting])).is_ok() && fitting == more.len()
    }
}

/// A capture that the host may have dropped.
pub(crate) struct WeakCapture {
    bytes: Weak<Mutex<Vec<u8>>>,
    limit: usize,
}

impl WeakCapture {
    pub fn is_held(&self) -> bool {
        self.bytes.strong_count() > 0
    }

    /// If the host has dropped the capture, returns a new one that nobody reads. Output that was meant to be captured
    /// must never reach the process's streams.
    pub fn upgrade(&self) -> Capture {
        Capture { bytes: self.bytes.upgrade().unwrap_or_default(), limit: self.limit }
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Capture").field("text", &self.text()).field("limit", &self.limit).finish()
    }
}
