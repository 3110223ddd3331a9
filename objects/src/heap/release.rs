//! Counting references, and what happens when the last one goes.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use pyweft_runtime::Counted;

use super::object::{self, Header, IMMORTAL_COUNT, SHARED_COUNT, marks};
use super::{Raw, pages, weak};
use crate::class::flags;
use crate::thread::{Cleanup, current};
use crate::{Class, Payload, Thread, Type, Value, WeakRef};

/// Deeper than this, objects go on a work list instead of the native stack.
const DEEPEST_DROP: u32 = 24;
/// A shared object with this many references becomes immortal before its count can wrap.
const MOST_REFERENCES: i32 = SHARED_COUNT + (3 << 29);

/// Counts one more reference to a local object, or else gives the count: it is shared, immortal or full.
#[inline(always)]
fn increment_local(header: &Header) -> Result<(), i32> {
    let count = header.count.load(Relaxed);
    if !(0..i32::MAX).contains(&count) {
        return Err(count);
    }
    debug_assert!(is_touchable(header), "a local object was touched by a thread that does not own it");
    header.count.store(count + 1, Relaxed);
    Ok(())
}

#[inline(always)]
pub(crate) fn increment(header: &Header) {
    if increment_local(header).is_err_and(|count| count != IMMORTAL_COUNT) {
        increment_shared(header);
    }
}

/// `increment`, if that takes no call.
#[inline(always)]
pub(crate) fn try_increment(header: &Header, t: &Thread) -> bool {
    match increment_local(header) {
        Ok(()) | Err(IMMORTAL_COUNT) => true,
        Err(count) => count < 0 && t.attachment.try_retain(SharedObject(NonNull::from(header))),
    }
}

/// `decrement`, if that takes no call.
#[inline(always)]
pub(crate) fn try_decrement(header: &Header, t: &Thread) -> bool {
    let count = header.count.load(Relaxed);
    if count > 1 {
        header.count.store(count - 1, Relaxed);
        return true;
    }
    count < 0 && (count == IMMORTAL_COUNT || t.attachment.cancel_pending(SharedObject(NonNull::from(header))))
}

fn is_touchable(header: &Header) -> bool {
    header.has(marks::LARGE) || pages::is_own(header) || current().holds_others()
}

#[inline(never)]
fn increment_shared(header: &Header) {
    if header.is_shared() {
        current().attachment.retain(SharedObject(NonNull::from(header)));
    } else {
        // A local count is full.
        header.count.store(IMMORTAL_COUNT, Relaxed);
    }
}

/// # Safety
/// The caller must own a reference, and gives it up.
#[inline(always)]
pub(crate) unsafe fn decrement(header: *mut Header) {
    // SAFETY: the caller's reference keeps the object alive until here.
    unsafe {
        let count = (*header).count.load(Relaxed);
        if count > 1 {
            (*header).count.store(count - 1, Relaxed);
        } else if count != IMMORTAL_COUNT {
            decrement_otherwise(header, count);
        }
    }
}

/// # Safety
/// As for `decrement`, and the object is shared or this is its last reference.
#[inline(never)]
unsafe fn decrement_otherwise(header: *mut Header, count: i32) {
    // SAFETY: the caller's promise.
    unsafe {
        if count == 1 {
            return destroy(header);
        }
        let object = SharedObject(NonNull::new_unchecked(header));
        if !current().attachment.cancel_pending(object) {
            decrement_real(object);
        }
    }
}

#[inline(never)]
fn decrement_real(object: SharedObject) {
    let thread = current();
    if thread.is_dropping_shared.get() {
        thread.attachment.release_from_dead(object);
    } else {
        thread.attachment.release(object);
    }
}

/// A shared object as the runtime's counting protocol sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SharedObject(pub(crate) NonNull<Header>);

// SAFETY: shared objects may be counted and freed by any attached thread.
unsafe impl Send for SharedObject {}

impl SharedObject {
    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: the runtime holds these only while a reference, counted or deferred, keeps the object alive.
        unsafe { self.0.as_ref() }
    }
}

impl Counted for SharedObject {
    #[inline(always)]
    fn address(self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    fn add(self, references: u32) {
        let count = &self.header().count;
        if count.load(Relaxed) >= MOST_REFERENCES || references >= 1 << 28 {
            count.store(IMMORTAL_COUNT, Relaxed);
        } else {
            count.fetch_add(references as i32, Relaxed);
        }
    }

    #[inline]
    fn release(self) {
        let count = &self.header().count;
        if count.load(Relaxed) < MOST_REFERENCES && count.fetch_sub(1, AcqRel) == SHARED_COUNT + 1 {
            let outer = current().is_dropping_shared.replace(true);
            // SAFETY: the real count covers every reference once a grace period has passed, and it is zero.
            unsafe { destroy(self.0.as_ptr()) };
            current().is_dropping_shared.set(outer);
        }
    }

    #[inline]
    fn is_urgent(self) -> bool {
        let header = self.header();
        header.count.load(Relaxed) == SHARED_COUNT + 1
            && (header.has(marks::HAS_WEAK_REFERENCES) || header.class().has_finalizer())
    }
}

/// A new reference, unless the object is being destroyed.
///
/// # Safety
/// The object's memory must stay allocated during the call, and if it is local, it must be this thread's to touch.
pub(crate) unsafe fn revive(header: *const Header) -> Option<Value> {
    // SAFETY: the caller keeps the memory allocated; a successful increment keeps the object alive.
    unsafe {
        let raised = (*header).count.fetch_update(Relaxed, Relaxed, |count| match count {
            0 | SHARED_COUNT => None,
            IMMORTAL_COUNT | i32::MAX => Some(IMMORTAL_COUNT),
            _ => Some(count.wrapping_add(1)),
        });
        raised.ok().map(|_| Value::from_header(header))
    }
}

/// Whether the object has a finaliser that has not run and has something to do.
#[inline(always)]
pub(crate) unsafe fn wants_finalizing(header: *mut Header) -> bool {
    // SAFETY: the caller passes a whole object.
    let (class, object) = unsafe { ((*header).class(), std::mem::ManuallyDrop::new(Value::from_header(header))) };
    class.has_finalizer()
        && object.header().is_some_and(|header| !header.has(marks::FINALIZED))
        && class.layout.wants_finalizing.is_none_or(|condition| class.is_heap_class() || condition(&object))
}

/// # Safety
/// No reference to the object may be left.
#[inline(always)]
unsafe fn destroy(header: *mut Header) {
    // SAFETY: the caller's promise, and the layout is the object's.
    unsafe { ((*header).class().layout.destroy)(header) }
}

/// # Safety
/// As for `destroy`.
pub(super) unsafe fn destroy_any(header: *mut Header) {
    // SAFETY: the object is whole until `drop_contents`, and nothing else can reach it once it is unregistered.
    unsafe {
        let is_known = (*header).class().is_registered() || (*header).has(marks::HAS_WEAK_REFERENCES);
        if !((is_known || wants_finalizing(header)) && take_leave(header)) {
            dismantle(header, || drop_contents(header));
        }
    }
}

/// # Safety
/// As for `destroy`, and the object is only a `T`: it has no slots, no finaliser and no weak references.
pub(super) unsafe fn destroy_bare<T: Payload>(header: *mut Header) {
    // SAFETY: the caller's promise. Only a weak reference is listed elsewhere.
    unsafe {
        let drop_payload = || header.add(1).cast::<T>().drop_in_place();
        if T::CLASS == WeakRef::CLASS {
            destroy_any(header);
        } else if T::HOLDS_VALUES {
            dismantle(header, drop_payload);
        } else {
            drop_payload();
            object::free(header);
        }
    }
}

/// Empties the object and frees it, now or, if drops are nested too deeply, when the outermost ends.
///
/// # Safety
/// Nothing may reach the object, and `empty` must do as `drop_contents` does.
#[inline(always)]
unsafe fn dismantle(header: *mut Header, empty: impl FnOnce()) {
    let thread = current();
    let depth = thread.drop_depth.get();
    if depth >= DEEPEST_DROP {
        // SAFETY: the object is whole.
        unsafe { (*header).count.store(0, Relaxed) };
        return doom(header);
    }
    thread.drop_depth.set(depth + 1);
    empty();
    // SAFETY: its contents have been dropped.
    unsafe { object::free(header) };
    if depth == 0 && !thread.doomed.borrow().is_empty() {
        destroy_doomed();
    }
    thread.drop_depth.set(depth);
}

#[cold]
fn doom(header: *mut Header) {
    current().doomed.borrow_mut().push(header);
}

#[cold]
fn destroy_doomed() {
    while let Some(header) = { current().doomed.borrow_mut().pop() } {
        // SAFETY: `destroy` listed it in place of doing this.
        unsafe {
            drop_contents(header);
            object::free(header);
        }
    }
}

/// Queues the finaliser and says that the object lives on, or else removes every uncounted pointer to it.
#[cold]
unsafe fn take_leave(header: *mut Header) -> bool {
    // SAFETY: the caller passes a whole object with no references, so the queue's reference is the only one.
    unsafe {
        let unreferenced = if (*header).is_shared() { SHARED_COUNT } else { 0 };
        if wants_finalizing(header) {
            (*header).marks.fetch_or(marks::FINALIZED, Relaxed);
            (*header).count.store(unreferenced + 1, Relaxed);
            current().queue_cleanup(Cleanup::Finalize(Value::from_header(header)));
            return true;
        }
        (*header).count.store(unreferenced, Relaxed);
        unregister(header);
        weak::clear_references_to(header, |_| true, |callback| current().queue_cleanup(callback));
        false
    }
}

/// Takes a weak reference off its target's list, or a class off its bases' lists.
pub(crate) unsafe fn unregister(header: *mut Header) {
    // SAFETY: the caller passes a whole object, and the layout says what its payload is.
    unsafe {
        let layout = &(*header).class().layout;
        if layout.payload_class == WeakRef::CLASS || layout.extends_class(WeakRef::CLASS) {
            weak::unlink(header);
        } else if layout.payload_class == Type::CLASS {
            current().world().classes.forget(&*header.add(1).cast::<Type>());
        }
    }
}

/// # Safety
/// The object must be whole and unreachable. Afterwards it may only be freed.
#[inline(always)]
pub(crate) unsafe fn drop_contents(header: *mut Header) {
    // SAFETY: the slots and the class pointer each own a reference. The class goes last, as it describes the rest.
    unsafe {
        let class = (*header).class_pointer();
        let layout = &class.get().layout;
        for slot in Header::slots(header) {
            drop(Raw(slot.load(Relaxed)).into_owned());
        }
        if let Some(drop_payload) = layout.drop {
            drop_payload(header);
        }
        if layout.flags & flags::HEAP != 0 {
            decrement(ptr::from_ref(&(*class.0).header).cast_mut());
        }
    }
}
