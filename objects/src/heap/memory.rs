//! Accounting for memory, and fallible allocation for sizes that a program chooses.

use std::cell::Cell;
use std::collections::{HashMap, TryReserveError};
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_runtime::{Mask, Requests};
use pyweft_system::memory as system;

pub use super::account::{Account, Reservation};
use super::collector::{self, Collection};
#[cfg(debug_assertions)]
pub use super::failures::fail_allocations;
use super::shortage::Shortage;
pub use super::shortage::{insisting, is_scarce};
use crate::thread::current;
use crate::thread::steps::{BYTES_PER_STEP, ITEMS_PER_STEP, between_steps};
pub use crate::thread::steps::{fail_later, pace};
use crate::{PyResult, Thread, memory_error};

/// An allocation up to this size may use the process's memory reserve, so it needs no check beforehand.
pub const SMALL: usize = 64 << 10;
/// Scratch memory up to this size is not checked against the limits.
const NEGLIGIBLE: usize = 4096;
/// How far a thread may allocate past a limit while it is masked, or while it catches `MemoryError`.
const LARGEST_OVERDRAFT: usize = 1 << 20;
/// How many freed bytes a thread may keep as credit before it updates the interpreter's account, which all threads
/// share.
const MOST_CREDIT: usize = 64 << 10;

/// What a thread has allocated beyond its limits. The thread's next poll deals with it.
#[derive(Default)]
pub(crate) struct Overdraft {
    /// The bytes charged since the thread's accounts were last within their limits.
    bytes: Cell<usize>,
    has_collected: Cell<bool>,
    pub(super) shortage: Shortage,
}

impl Thread {
    /// Charges this thread's allocations to `account` as well as to the interpreter. Returns the previous account.
    pub fn charge_call(&mut self, account: Option<Arc<Account>>) -> Option<Arc<Account>> {
        self.overdraft = Overdraft::default();
        std::mem::replace(&mut self.call_account, account)
    }

    /// Whether `bytes` more would stay within the limits.
    pub fn has_room(&self, bytes: usize) -> bool {
        let interpreter = &self.world().memory;
        let needed = interpreter.used().saturating_sub(self.credit.get()).saturating_add(bytes);
        needed <= interpreter.limit.load(Relaxed) && self.call_account.as_ref().is_none_or(|call| call.has_room(bytes))
    }

    /// The most that this thread can still allocate within the limits.
    pub fn room_left(&self) -> usize {
        let left = |account: &Account, credit| {
            account.limit.load(Relaxed).saturating_sub(account.used().saturating_sub(credit))
        };
        left(&self.world().memory, self.credit.get())
            .min(self.call_account.as_ref().map_or(usize::MAX, |call| left(call, 0)))
    }

    /// Masked code may exceed a limit a little, so that cleanup and thread start-up do not fail halfway. If it exceeds
    /// the limit by too much in total, its next poll raises `MemoryError`.
    #[cold]
    fn may_overdraw(&self, bytes: usize) -> bool {
        bytes <= LARGEST_OVERDRAFT && self.mask(None).is_some()
    }

    /// Runs `allocate`, which takes `bytes` from the system, if the limits allow that. It charges nothing.
    pub(super) fn attempt<T>(&self, bytes: usize, mut allocate: impl FnMut() -> Option<T>) -> Option<T> {
        if !(self.has_room(bytes) || self.may_overdraw(bytes)) || should_inject_failure() || !self.may_take(bytes) {
            return None;
        }
        if bytes <= SMALL {
            return system::insist(bytes, allocate);
        }
        system::attempt(bytes, &mut allocate)
            .or_else(|| self.reclaim_returned_blocks().then(|| system::attempt(bytes, allocate))?)
    }

    /// Charges `bytes` to the accounts. If that exceeds a limit, the next poll raises `MemoryError`.
    pub(crate) fn charge(&self, bytes: usize) {
        self.note_taken(bytes);
        if self.has_room(bytes) {
            self.overdraft.bytes.set(0);
            self.overdraft.has_collected.set(false);
        } else {
            self.overdraft.bytes.update(|before| before + bytes);
            self.request(Requests::MEMORY);
        }
        match self.credit.get().checked_sub(bytes) {
            Some(left) => self.credit.set(left),
            None => {
                let world = self.world();
                if world.memory.charge(bytes - self.credit.take()) {
                    world.collector.adjust_to_ceiling(world.memory.used());
                }
            }
        }
        if let Some(call) = &self.call_account {
            call.charge(bytes);
            if call.is_collection_due() {
                self.request(Requests::MEMORY);
            }
        }
        if self.world().collector.is_full_due(self.world().memory.used()) {
            self.request(Requests::COLLECT);
        }
    }

    pub(crate) fn refund(&self, bytes: usize) {
        self.call_account.iter().for_each(|call| call.refund(bytes));
        self.overdraft.shortage.note_freed(bytes);
        self.credit.update(|credit| credit + bytes);
        if self.credit.get() > MOST_CREDIT {
            self.give_back_credit();
        }
    }

    /// Returns the thread's credit to the interpreter's account. This is called before the thread waits or returns to
    /// the host, so that only running threads hold credit.
    #[inline]
    pub(crate) fn give_back_credit(&self) {
        if self.credit.get() > 0 {
            self.world().memory.refund(self.credit.take());
        }
    }

    /// Raises `MemoryError` if the system ran out, or if a limit is still exceeded after collecting garbage. A thread
    /// that keeps allocating gets the error at every poll, so catching it does not avoid the limit.
    pub(crate) fn settle_memory(&mut self) -> PyResult<()> {
        if self.take_late_failure() {
            return Err(memory_error());
        }
        self.settle_shortage()?;
        if let Some(account) = self.call_account.clone().filter(|account| account.is_collection_due()) {
            collector::collect(Collection::Young, self);
            account.note_collection();
        }
        if !self.has_room(0) && !self.overdraft.has_collected.replace(true) {
            self.attachment.drain();
            // Try a young collection first, since a full one stops the other threads.
            for scope in [Collection::Young, Collection::FullIfPrompt] {
                if !self.has_room(0) {
                    collector::collect(scope, self);
                }
            }
        }
        if self.has_room(0) {
            self.overdraft.bytes.set(0);
            self.overdraft.has_collected.set(false);
            return Ok(());
        }
        let is_runaway = self.overdraft.bytes.get() > LARGEST_OVERDRAFT;
        if is_runaway {
            self.request(Requests::MEMORY);
        }
        match self.mask(None) {
            _ if self.overdraft.bytes.get() == 0 => Ok(()),
            Some(mask) if mask == Mask::Release || !is_runaway => Ok(()),
            _ => Err(memory_error()),
        }
    }
}

/// Whether a test wants the allocation that is about to be made to fail.
#[inline(always)]
pub(super) fn should_inject_failure() -> bool {
    #[cfg(debug_assertions)]
    return super::failures::should_fail_next();
    #[cfg(not(debug_assertions))]
    false
}

/// Charges the accounts for memory that an object holds outside the heap, until dropped.
#[derive(Default)]
pub struct Charge(usize);

impl Charge {
    #[inline]
    pub fn of(bytes: usize) -> Charge {
        let mut charge = Charge(0);
        charge.set(bytes);
        charge
    }

    /// Charges for memory that a library is about to allocate infallibly. Fails if there is no room for it.
    pub fn checked(bytes: usize) -> PyResult<Charge> {
        check(bytes).map(|()| Charge::of(bytes))
    }

    pub fn bytes(&self) -> usize {
        self.0
    }

    /// Whether [`Charge::set`] would change nothing.
    #[inline(always)]
    pub fn covers(&self, bytes: usize) -> bool {
        bytes & !0xff == self.0
    }

    /// Sets the charge, rounded down to 256 bytes so that small objects cost nothing. If that exceeds a limit, the next
    /// poll raises `MemoryError`.
    #[inline]
    pub fn set(&mut self, bytes: usize) {
        if !self.covers(bytes) {
            self.settle(bytes & !0xff);
        }
    }

    fn settle(&mut self, bytes: usize) {
        let Some(thread) = crate::thread::try_current() else { return };
        match std::mem::replace(&mut self.0, bytes) {
            before if before < bytes => thread.charge(bytes - before),
            before => thread.refund(before - bytes),
        }
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Whether the system can provide `bytes` more now. This checks no account, so a detached thread may call it.
pub fn is_available(bytes: usize) -> bool {
    system::attempt(bytes, || probe(bytes)).is_some()
}

/// Whether the machine and the container could hold `bytes` more. Use it for memory that bypasses the allocator.
pub fn is_under_ceiling(bytes: usize) -> bool {
    system::ceiling::admit(bytes)
}

fn probe(bytes: usize) -> Option<()> {
    let mut block = Vec::<u8>::new();
    block.try_reserve_exact(bytes).ok().map(|()| drop(std::hint::black_box(block)))
}

/// Whether the limits and the system allow `bytes` more.
#[inline]
pub fn can_have(bytes: usize) -> bool {
    bytes <= NEGLIGIBLE || current().attempt(bytes, || if bytes <= SMALL { Some(()) } else { probe(bytes) }).is_some()
}

/// Raises `MemoryError` unless [`can_have`] is true. Call it before a library allocates `bytes` infallibly.
#[inline]
pub fn check(bytes: usize) -> PyResult<()> {
    if can_have(bytes) { Ok(()) } else { Err(memory_error()) }
}

/// Runs a collection's `try_reserve`, after which the collection will hold about `bytes`. Returns whether it worked.
#[inline]
pub fn try_grow(bytes: usize, mut try_reserve: impl FnMut() -> Result<(), TryReserveError>) -> bool {
    if bytes <= NEGLIGIBLE {
        return !should_inject_failure() && try_reserve().is_ok();
    }
    current().attempt(bytes, || try_reserve().ok()).is_some()
}

/// Makes room for `additional` more items.
#[inline(always)]
pub fn reserve<T>(items: &mut Vec<T>, additional: usize) -> PyResult<()> {
    if items.capacity() - items.len() >= additional { Ok(()) } else { grow(items, additional) }
}

#[inline(never)]
fn grow<T>(items: &mut Vec<T>, additional: usize) -> PyResult<()> {
    let bytes = items.len().saturating_add(additional).saturating_mul(size_of::<T>());
    // Near a limit there may be room for an eighth more, though not for twice as much.
    let modest = additional.max(items.len() / 8);
    let try_reserve = || items.try_reserve(additional).or_else(|_| items.try_reserve_exact(modest));
    if try_grow(bytes, try_reserve) { Ok(()) } else { Err(memory_error()) }
}

/// Makes room for one more entry. While it grows, a table needs memory for both its old and its new storage.
#[inline]
pub fn reserve_entry<K: Eq + Hash, V, S: BuildHasher>(table: &mut HashMap<K, V, S>) -> PyResult<()> {
    let bytes = 2 * table.len() * size_of::<(K, V)>();
    if table.len() < table.capacity() || try_grow(bytes, || table.try_reserve(1)) {
        Ok(())
    } else {
        Err(memory_error())
    }
}

#[inline]
pub fn with_capacity<T>(capacity: usize) -> PyResult<Vec<T>> {
    let mut items = Vec::new();
    reserve(&mut items, capacity)?;
    Ok(items)
}

#[inline(always)]
pub fn push<T>(items: &mut Vec<T>, item: T) -> PyResult<()> {
    if items.len() == items.capacity() {
        return push_by_growing(items, item);
    }
    items.push(item);
    Ok(())
}

#[cold]
fn push_by_growing<T>(items: &mut Vec<T>, item: T) -> PyResult<()> {
    reserve(items, 1)?;
    items.push(item);
    Ok(())
}

/// Collects the items, up to the first error.
pub fn try_collect<T>(source: impl IntoIterator<Item = PyResult<T>>) -> PyResult<Vec<T>> {
    let (mut source, mut items) = (source.into_iter(), Vec::new());
    source.try_for_each(|item| push(&mut items, item?)).map(|()| items)
}

pub fn copy<T: Clone>(items: &[T]) -> PyResult<Vec<T>> {
    let mut copied = with_capacity(items.len())?;
    append(&mut copied, items)?;
    Ok(copied)
}

/// Appends all of `added`, or nothing on failure.
#[inline]
pub fn append<T: Clone>(items: &mut Vec<T>, added: &[T]) -> PyResult<()> {
    reserve(items, added.len())?;
    if size_of_val(added) > BYTES_PER_STEP {
        return append_in_steps(items, added);
    }
    items.extend_from_slice(added);
    Ok(())
}

#[cold]
fn append_in_steps<T: Clone>(items: &mut Vec<T>, added: &[T]) -> PyResult<()> {
    let len = items.len();
    let mut steps = added.chunks(BYTES_PER_STEP / size_of::<T>());
    steps
        .try_for_each(|step| between_steps().map(|()| items.extend_from_slice(step)))
        .inspect_err(|_| items.truncate(len))
}

/// Collects about `count` items. The iterator must not run Python code.
#[inline]
pub fn collect<T>(count: usize, source: impl IntoIterator<Item = T>) -> PyResult<Vec<T>> {
    let mut items = with_capacity(count)?;
    if count <= ITEMS_PER_STEP {
        items.extend(source);
    } else {
        source.into_iter().try_for_each(|item| pace(items.len()).and_then(|()| push(&mut items, item)))?;
    }
    Ok(items)
}
