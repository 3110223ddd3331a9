//! The limits on what a document may make the parser do, and the counting of its memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::error::{Halt, Step};
use crate::{Code, Failure};

/// The host's record of some memory.
pub trait Account: Send + Sync {
    fn allows(&self, more: usize) -> bool;

    fn set(&mut self, bytes: usize);
}

/// A limit on the ratio of some amount to the size of the document. Amounts below a threshold are always allowed.
pub struct Amplification {
    threshold: AtomicU64,
    factor_bits: AtomicU32,
}

impl Amplification {
    fn new(threshold: u64) -> Amplification {
        Amplification { threshold: threshold.into(), factor_bits: Limits::FACTOR.to_bits().into() }
    }

    pub fn set_threshold(&self, bytes: u64) {
        self.threshold.store(bytes, Relaxed);
    }

    pub fn set_factor(&self, factor: f32) {
        self.factor_bits.store(factor.to_bits(), Relaxed);
    }

    fn allows(&self, amount: u64, document: u64) -> bool {
        amount < self.threshold.load(Relaxed)
            || amount as f64 / document.max(1) as f64 <= f64::from(f32::from_bits(self.factor_bits.load(Relaxed)))
    }
}

/// Shared by the parsers of a document and of its external entities.
pub struct Limits {
    /// For the text that is parsed, with every use of an entity, a default value or a long URI counted.
    pub expansion: Amplification,
    /// For the memory that the parsers hold.
    pub allocation: Amplification,
    /// The bytes of the document itself that have been fed.
    supplied: AtomicU64,
    /// Those that had been parsed at the last token that could expand.
    parsed: AtomicU64,
    expanded: AtomicU64,
    allocated: AtomicU64,
}

impl Limits {
    pub const FACTOR: f32 = 100.0;
    pub const EXPANSION_THRESHOLD: u64 = 8 << 20;
    pub const ALLOCATION_THRESHOLD: u64 = 64 << 20;

    pub(crate) fn new() -> Limits {
        Limits {
            expansion: Amplification::new(Limits::EXPANSION_THRESHOLD),
            allocation: Amplification::new(Limits::ALLOCATION_THRESHOLD),
            supplied: 0.into(),
            parsed: 0.into(),
            expanded: 0.into(),
            allocated: 0.into(),
        }
    }

    pub(crate) fn note_supplied(&self, bytes: usize) {
        self.supplied.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn note_parsed(&self, total: u64) {
        self.parsed.store(total, Relaxed);
    }

    /// Counts text that is not written where it is used.
    pub(crate) fn expand(&self, bytes: usize) -> Step {
        let (expanded, parsed) = (self.expanded.fetch_add(bytes as u64, Relaxed), self.parsed.load(Relaxed));
        let is_allowed = self.expansion.allows(parsed + expanded + bytes as u64, parsed);
        if is_allowed { Ok(()) } else { Err(Code::AmplificationLimitBreach.into()) }
    }
}

const OUT_OF_MEMORY: Halt = Halt::Failed(Failure::OutOfMemory);

/// The memory of one parser, or of a document's declarations.
pub(crate) struct Budget {
    held: usize,
    account: Box<dyn Account>,
    limits: Arc<Limits>,
}

impl Budget {
    pub fn new(account: Box<dyn Account>, limits: Arc<Limits>) -> Budget {
        Budget { held: 0, account, limits }
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Checks for room, for memory that is soon freed or counted.
    pub fn check(&self, bytes: usize) -> Step {
        let total = self.limits.allocated.load(Relaxed) + bytes as u64;
        if !self.limits.allocation.allows(total, self.limits.supplied.load(Relaxed)) {
            return Err(Code::NoMemory.into());
        }
        if self.account.allows(bytes) { Ok(()) } else { Err(OUT_OF_MEMORY) }
    }

    pub fn take(&mut self, bytes: usize) -> Step {
        self.check(bytes)?;
        self.limits.allocated.fetch_add(bytes as u64, Relaxed);
        self.held += bytes;
        self.account.set(self.held);
        Ok(())
    }

    pub fn give_back(&mut self, bytes: usize) {
        self.limits.allocated.fetch_sub(bytes as u64, Relaxed);
        self.held -= bytes;
        self.account.set(self.held);
    }

    /// Counts one more entry of a hash table, with its spare slots, and `more` bytes that the entry owns.
    pub fn take_entry<T>(&mut self, len: usize, capacity: usize, more: usize) -> Step {
        if len == capacity {
            self.check(3 * len * size_of::<T>())?;
        }
        self.take(Budget::entry_size::<T>(more))
    }

    pub fn entry_size<T>(more: usize) -> usize {
        2 * size_of::<T>() + more
    }

    pub fn copy(&self, text: &str) -> Step<Box<str>> {
        self.check(text.len()).map(|()| text.into())
    }

    #[inline]
    pub fn reserve(&mut self, text: &mut String, more: usize) -> Step {
        if text.capacity() - text.len() >= more { Ok(()) } else { self.grow_text(text, more) }
    }

    #[cold]
    fn grow_text(&mut self, text: &mut String, more: usize) -> Step {
        let wanted = (text.len() + more).max(2 * text.capacity()).max(64);
        self.take(wanted - text.capacity())?;
        text.try_reserve_exact(wanted - text.len()).map_err(|_| OUT_OF_MEMORY)
    }

    #[inline]
    pub fn append(&mut self, text: &mut String, added: &str) -> Step {
        self.reserve(text, added.len()).map(|()| text.push_str(added))
    }

    #[inline]
    pub fn push<T>(&mut self, items: &mut Vec<T>, item: T) -> Step {
        if items.len() == items.capacity() {
            self.grow(items)?;
        }
        items.push(item);
        Ok(())
    }

    #[cold]
    fn grow<T>(&mut self, items: &mut Vec<T>) -> Step {
        let more = items.len().max(4);
        self.take(more * size_of::<T>())?;
        items.try_reserve_exact(more).map_err(|_| OUT_OF_MEMORY)
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        self.limits.allocated.fetch_sub(self.held as u64, Relaxed);
    }
}
