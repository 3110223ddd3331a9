//! Biased reference counting. An object's *count word* holds its reference count, and says which threads may change it
//! and how. A thread's *table* holds its pending increments: see `counting` in the runtime crate.
//!
//! | State | Who counts | When a decrement is applied |
//! |---|---|---|
//! | local | its thread, with plain writes | at once |
//! | biased | its owner, in that thread's table | the owner's at once, and another thread's after an epoch |
//! | unbiased | any thread, in that thread's table | after an epoch |
//! | immortal | nobody | never |
//!
//! Publishing makes a local object biased towards its *owner*, the thread whose heap holds it. No other thread's table
//! has an increment of a biased object, so the owner knows when the last reference goes, and destroys the object at
//! once.
//!
//! Another thread must *revoke* the bias before it counts the object or reads its contents. A revocation and the
//! owner's decrement race on the count word, so either the revocation finds no references and fails, or the owner finds
//! the bias gone. Two more rules protect a thread with a *stale* pointer, which it loaded before one of the owner's
//! decrements:
//!
//! 1. The block of an object that dies biased is freed only after an epoch, so that its count word can still be read.
//! 2. A revocation adds a reference that is dropped after an epoch. It replaces those that the owner has dropped.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use pyweft_runtime::Counted;

use super::object::{Header, marks};
use super::{pages, release};
use crate::jitter::jitter;
use crate::thread::current;
use crate::{Thread, Value};

/// Set for every object that is not local. It is the sign bit, so a shared object's word is negative.
const SHARED: i32 = i32::MIN;
const UNBIASED: i32 = 1 << 30;
/// The owner has dropped the last reference, and is running the finaliser. Other threads' pointers to the object are
/// stale, until the object is stored in a shared slot or found through a weak reference.
const FINALIZING: i32 = 1 << 29;
const SHARED_REFERENCES: i32 = FINALIZING - 1;
pub(crate) const IMMORTAL: i32 = -1;
/// Every word below this is biased.
pub(crate) const LEAST_UNBIASED: i32 = SHARED | UNBIASED;

/// How many references the word counts.
#[inline(always)]
pub(crate) fn references(word: i32) -> i32 {
    if word < 0 { word & SHARED_REFERENCES } else { word }
}

#[inline(always)]
pub(crate) fn is_biased(word: i32) -> bool {
    word < LEAST_UNBIASED
}

/// The word with `added` more references. An object whose count would overflow becomes immortal.
#[inline(always)]
fn incremented(word: i32, added: u32) -> i32 {
    let most = if word < 0 { SHARED_REFERENCES } else { i32::MAX };
    if added < (most - references(word)) as u32 { word + added as i32 } else { IMMORTAL }
}

/// Increments a local object's count. Returns the word as `Err` if the object is shared, immortal or about to overflow.
#[inline(always)]
fn increment_local(header: &Header) -> Result<(), i32> {
    let word = header.count.load(Relaxed);
    if !(0..i32::MAX).contains(&word) {
        return Err(word);
    }
    // A long string can pass to another thread inside a generator's frame.
    debug_assert!(
        pages::is_own(header) || current().holds_others() || header.is_long_text(),
        "a local object was touched by a thread that does not own it"
    );
    header.count.store(word + 1, Relaxed);
    Ok(())
}

/// Counts one more reference to an object that something else keeps alive.
#[inline(always)]
pub(crate) fn increment(header: &Header) {
    match increment_local(header) {
        Ok(()) | Err(IMMORTAL) => {}
        Err(word) => increment_shared(header, word),
    }
}

#[inline(never)]
fn increment_shared(header: &Header, word: i32) {
    let t = current();
    jitter();
    if !(word < 0 && may_use(header, word, t) && t.attachment.try_retain(SharedObject::of(header))) {
        increment_slowly(header, word);
    }
}

#[inline(never)]
fn increment_slowly(header: &Header, word: i32) {
    if word < 0 && (is_usable(header) || revoke(header)) {
        current().attachment.retain(SharedObject::of(header));
    } else {
        SharedObject::of(header).add(1);
    }
}

/// The inline fast path of `increment`. Returns false, and does nothing, if the slow path is needed. The pointer may be
/// stale.
#[inline(always)]
pub(crate) fn try_increment(header: &Header, t: &Thread) -> bool {
    match increment_local(header) {
        Ok(()) | Err(IMMORTAL) => true,
        Err(word) => word < 0 && may_use(header, word, t) && t.attachment.try_retain(SharedObject::of(header)),
    }
}

/// Like `is_usable`, but false for any large biased object. That saves a register in each fast path.
#[inline(always)]
fn may_use(header: &Header, word: i32, t: &Thread) -> bool {
    !is_biased(word) || pages::is_in_page_of(header, t.heap())
}

/// Whether the object is sure to stay valid until this thread drops a reference or passes a quiescent point.
#[inline(always)]
pub(crate) fn is_usable(header: &Header) -> bool {
    !is_biased(header.count.load(Relaxed)) || pages::is_own(header)
}

/// Revokes the bias of another thread's object. Returns false if the object has died, or lives only for its finaliser.
#[cold]
pub(crate) fn revoke(header: &Header) -> bool {
    let attachment = &current().attachment;
    // If no other thread is attached, none holds a stale pointer, so rule 2 needs no extra reference.
    let needs_extra_reference = !attachment.is_alone();
    jitter();
    let revoked = header.count.fetch_update(Relaxed, Relaxed, |word| {
        let is_alive = references(word) > 0 && word & FINALIZING == 0;
        (is_biased(word) && is_alive).then(|| incremented(word | UNBIASED, needs_extra_reference.into()))
    });
    if revoked.is_ok() && needs_extra_reference {
        attachment.release_later(SharedObject::of(header));
    }
    revoked.is_ok() || revoked.is_err_and(|word| !is_biased(word))
}

/// The inline fast path of `decrement`. Returns false, and does nothing, if the slow path is needed.
#[inline(always)]
pub(crate) fn try_decrement(header: &Header, t: &Thread) -> bool {
    let word = header.count.load(Relaxed);
    if word > 1 {
        header.count.store(word - 1, Relaxed);
        return true;
    }
    word < 0 && (word == IMMORTAL || t.attachment.cancel_pending(SharedObject::of(header)))
}

/// # Safety
/// The caller must own a reference, and gives it up.
#[inline(always)]
pub(crate) unsafe fn decrement(header: *mut Header) {
    // SAFETY: the caller's reference keeps the object alive until here.
    unsafe {
        let word = (*header).count.load(Relaxed);
        if word > 1 {
            (*header).count.store(word - 1, Relaxed);
        } else if word != IMMORTAL {
            decrement_otherwise(header, word);
        }
    }
}

/// # Safety
/// As for `decrement`.
#[inline(always)]
pub(crate) unsafe fn decrement_probably_last(header: *mut Header) {
    // SAFETY: the caller owns a reference. A word of 1 means a local object's last reference.
    unsafe { if (*header).count.load(Relaxed) == 1 { release::destroy(header) } else { decrement(header) } }
}

/// # Safety
/// As for `decrement`, and the object is shared or this is its last reference.
#[inline(never)]
unsafe fn decrement_otherwise(header: *mut Header, word: i32) {
    // SAFETY: the caller owns a reference, so `header` is valid. A word of 1 means a local object's last reference.
    unsafe {
        if word == 1 {
            return release::destroy(header);
        }
        let object = SharedObject(NonNull::new_unchecked(header));
        if !current().attachment.cancel_pending(object) {
            decrement_real(object, word);
        }
    }
}

/// # Safety
/// As for `decrement`, and this thread's table has no increment of the object.
#[inline(never)]
unsafe fn decrement_real(object: SharedObject, word: i32) {
    let (header, t) = (object.header(), current());
    jitter();
    let lower_if_biased = || header.count.fetch_update(AcqRel, Relaxed, |word| is_biased(word).then(|| word - 1));
    match (is_biased(word) && pages::is_own(header)).then(lower_if_biased) {
        // SAFETY: only the owner's table can hold increments of a biased object, and it has none. So this was the last
        // reference.
        Some(Ok(before)) if references(before) == 1 => unsafe { release::destroy(object.0.as_ptr()) },
        Some(Ok(_)) => {}
        _ => t.attachment.release_real(object),
    }
}

/// Makes a local object shared, and biased towards its thread.
#[inline]
pub(crate) fn share(header: &Header) {
    let word = header.count.load(Relaxed);
    header.marks.store(header.marks.load(Relaxed) | marks::SHARED, Relaxed);
    header.count.store(if (0..SHARED_REFERENCES).contains(&word) { word | SHARED } else { IMMORTAL }, Relaxed);
}

/// Makes one of this thread's references to a shared object real, so that it can be stored in a shared slot.
#[inline(never)]
pub(crate) fn hand_over(header: &Header) {
    let word = header.count.load(Relaxed);
    if word != IMMORTAL {
        current().attachment.make_real(SharedObject::of(header));
        if word & FINALIZING != 0 {
            end_finalizing(header);
        }
    }
}

#[cold]
fn end_finalizing(header: &Header) {
    _ = header.count.fetch_update(Relaxed, Relaxed, |word| is_biased(word).then_some(word & !FINALIZING));
}

/// Zeroes the count of an object that is being destroyed. A shared object's count is zero already.
#[inline]
pub(crate) fn clear(header: &Header) {
    if !header.is_shared() {
        header.count.store(0, Relaxed);
    }
}

/// Gives an object that has lost its last reference a new one, so that its finaliser can run.
pub(crate) fn resurrect(header: &Header) {
    let word = header.count.load(Relaxed);
    let finalizing = if pages::is_own(header) && is_biased(word) { FINALIZING } else { 0 };
    header.count.store(if word < 0 { (word + 1) | finalizing } else { 1 }, Relaxed);
}

/// Takes a new reference in the real count. Returns `None` if the count is zero, as the object is being destroyed.
///
/// # Safety
/// The object's memory must stay allocated during the call. If the object is local, this thread must have sole access.
pub(crate) unsafe fn revive(header: *const Header) -> Option<Value> {
    // SAFETY: the caller keeps the memory allocated; a successful increment keeps the object alive.
    unsafe {
        let in_use = |word| if is_biased(word) { word & !FINALIZING } else { word };
        let increment = |word| (references(word) > 0).then(|| incremented(in_use(word), 1));
        (*header).count.fetch_update(Relaxed, Relaxed, increment).ok().map(|_| Value::from_header(header))
    }
}

/// A shared object as the runtime's counting protocol sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SharedObject(NonNull<Header>);

// SAFETY: shared objects may be counted and freed by any attached thread.
unsafe impl Send for SharedObject {}

impl SharedObject {
    #[inline(always)]
    fn of(header: &Header) -> SharedObject {
        SharedObject(NonNull::from(header))
    }

    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: the runtime holds a `SharedObject` only while a counted or deferred reference keeps it alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn looks_last(self) -> bool {
        references(self.header().count.load(Relaxed)) == 1
    }
}

impl Counted for SharedObject {
    #[inline(always)]
    fn address(self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    fn add(self, added: u32) {
        self.header().count.update(Relaxed, Relaxed, |word| incremented(word, added));
    }

    #[inline]
    fn release(self, dropped: u32) {
        let (header, dropped) = (self.header(), dropped as i32);
        // Only the owner can set `FINALIZING` to hide an object from stale pointers. Any other thread revokes the bias,
        // which keeps the object alive until the stale pointers are gone.
        if is_biased(header.count.load(Relaxed)) && header.class().has_finalizer() && !pages::is_own(header) {
            revoke(header);
        }
        let lowered = header.count.fetch_update(AcqRel, Relaxed, |word| (word != IMMORTAL).then(|| word - dropped));
        if lowered.is_ok_and(|before| references(before) == dropped) {
            // SAFETY: the real count covers every reference once an epoch has passed, and it has reached zero.
            unsafe { release::destroy(self.0.as_ptr()) };
        }
    }

    #[inline]
    fn is_urgent(self) -> bool {
        let header = self.header();
        self.looks_last() && (header.has(marks::HAS_WEAK_REFERENCES) || header.class().has_finalizer())
    }

    #[inline]
    fn bytes_at_stake(self) -> usize {
        if self.header().has(marks::LARGE) && self.looks_last() { pages::large_size(self.header()) } else { 0 }
    }
}
