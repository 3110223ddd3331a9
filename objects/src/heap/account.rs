//! The count of what an interpreter or a call has allocated.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use pyweft_runtime::InterpreterState;
use pyweft_system::memory::ceiling;

use crate::Thread;
use crate::thread::Python;

/// An interpreter's memory is reported to the process-wide ceiling in steps of this size, to limit contention on it.
const REPORTED_STEP: usize = 256 << 10;

/// The bytes charged to an interpreter or to a call, and their limit.
pub struct Account {
    used: AtomicUsize,
    pub limit: AtomicUsize,
    /// A call collects its garbage when `used` reaches this. It is early, since a large allocation cannot wait for a
    /// collection.
    next_collection: AtomicUsize,
    /// Whether this is an interpreter's account, which counts towards the process's ceiling.
    is_reported: bool,
    /// The account of the enclosing call, which is charged too.
    outer: Option<Arc<Account>>,
    /// Is raised to the most that `used` has been.
    peak: Option<Arc<AtomicUsize>>,
}

/// The difference in reported bytes between a usage of `fewer` and of `more`, or `None` if there is none.
#[inline]
fn reported_between(fewer: usize, more: usize) -> Option<usize> {
    Some((more / REPORTED_STEP - fewer / REPORTED_STEP) * REPORTED_STEP).filter(|bytes| *bytes > 0)
}

impl Account {
    /// An account for one call, which may run inside the call of `outer`. It keeps `peak` at least as high as its use.
    pub fn for_call(limit: usize, outer: Option<Arc<Account>>, peak: Option<Arc<AtomicUsize>>) -> Account {
        let limit = limit.min(outer.as_ref().map_or(isize::MAX as usize, |outer| outer.room_left()));
        let next_collection = (limit / 2).into();
        Account { used: 0.into(), limit: limit.into(), next_collection, is_reported: false, outer, peak }
    }

    pub(crate) fn for_interpreter() -> Account {
        let mut account = Account::for_call(usize::MAX, None, None);
        account.is_reported = true;
        account
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn room_left(&self) -> usize {
        self.limit.load(Relaxed).saturating_sub(self.used())
    }

    pub(super) fn is_collection_due(&self) -> bool {
        self.used() >= self.next_collection.load(Relaxed)
    }

    pub(super) fn note_collection(&self) {
        let (used, limit) = (self.used(), self.limit.load(Relaxed));
        self.next_collection.store(used + (limit.saturating_sub(used) / 2).max(limit / 8), Relaxed);
    }

    /// This account and those of the enclosing calls.
    #[inline]
    fn chain(&self) -> impl Iterator<Item = &Account> {
        std::iter::successors(Some(self), |account| account.outer.as_deref())
    }

    pub(super) fn has_room(&self, bytes: usize) -> bool {
        self.chain().all(|account| account.used().saturating_add(bytes) <= account.limit.load(Relaxed))
    }

    /// Adds `bytes`, and returns whether that was reported to the process's ceiling.
    #[inline]
    pub(super) fn charge(&self, bytes: usize) -> bool {
        self.chain().fold(false, |was_reported, account| account.add(bytes) | was_reported)
    }

    #[inline]
    fn add(&self, bytes: usize) -> bool {
        let before = self.used.fetch_add(bytes, Relaxed);
        if let Some(peak) = self.peak.as_ref().filter(|peak| peak.load(Relaxed) < before + bytes) {
            peak.fetch_max(before + bytes, Relaxed);
        }
        reported_between(before, before + bytes).filter(|_| self.is_reported).map(ceiling::note_held).is_some()
    }

    /// Subtracts `bytes`, stopping at zero, so that a call gains no room by freeing what others allocated.
    pub(super) fn refund(&self, bytes: usize) {
        self.chain().for_each(|account| account.subtract(bytes));
    }

    fn subtract(&self, bytes: usize) {
        let before = self.used.update(Relaxed, Relaxed, |used| used.saturating_sub(bytes));
        if let Some(bytes) = reported_between(before.saturating_sub(bytes), before).filter(|_| self.is_reported) {
            ceiling::note_released(bytes);
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.subtract(usize::MAX);
    }
}

/// Charges the scratch memory of detached work to a thread's accounts, until dropped. Any OS thread may use it.
pub struct Reservation {
    interpreter: Weak<InterpreterState<Python>>,
    call: Option<Arc<Account>>,
    bytes: AtomicUsize,
}

impl Reservation {
    pub fn new(t: &Thread) -> Reservation {
        Reservation { interpreter: Arc::downgrade(t.interpreter()), call: t.call_account.clone(), bytes: 0.into() }
    }

    /// Adds `bytes`, if the limits and the system allow that.
    pub fn grow(&self, bytes: usize) -> bool {
        let Some(interpreter) = self.interpreter.upgrade() else { return false };
        let accounts = || std::iter::once(&interpreter.data().memory).chain(self.call.as_deref());
        if !accounts().all(|account| account.has_room(bytes)) || !super::memory::is_available(bytes) {
            return false;
        }
        accounts().for_each(|account| _ = account.charge(bytes));
        // Check again, since another thread may have taken the same room meanwhile.
        let fits = accounts().all(|account| account.has_room(0));
        match fits {
            true => _ = self.bytes.fetch_add(bytes, Relaxed),
            false => accounts().for_each(|account| account.refund(bytes)),
        }
        fits
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let bytes = *self.bytes.get_mut();
        if bytes > 0 {
            self.call.iter().for_each(|call| call.refund(bytes));
            self.interpreter.upgrade().inspect(|interpreter| interpreter.data().memory.refund(bytes));
        }
    }
}
