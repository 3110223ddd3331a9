//! Destroying an object when its last reference goes.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::object::{self, Header, marks};
use super::{Raw, count, weak};
use crate::class::flags;
use crate::thread::{Cleanup, current};
use crate::{Class, Payload, Type, Value, WeakRef};

/// Beyond this depth, nested drops go on a work list instead of the native stack, like CPython's "trashcan".
const DEEPEST_DROP: u32 = 24;
/// Once the work list is this long, drops may nest twice as deep, so that a wide container's items do not all join it.
const MANY_DEFERRED_DROPS: usize = 4096;

/// Whether the object has a finaliser that has not run and has something to do.
#[inline(always)]
pub(crate) unsafe fn wants_finalizing(header: *mut Header) -> bool {
    // SAFETY: the caller passes a valid object, and `ManuallyDrop` keeps the uncounted `Value` from being dropped.
    let (class, object) = unsafe { ((*header).class(), std::mem::ManuallyDrop::new(Value::from_header(header))) };
    class.has_finalizer()
        && object.header().is_some_and(|header| !header.has(marks::FINALIZED))
        && class.layout.wants_finalizing.is_none_or(|condition| class.is_heap_class() || condition(&object))
}

/// # Safety
/// No reference to the object may be left.
#[inline(always)]
pub(super) unsafe fn destroy(header: *mut Header) {
    // SAFETY: the caller guarantees that no reference is left, and the function comes from the object's own layout.
    unsafe { ((*header).class().layout.destroy)(header) }
}

/// # Safety
/// As for `destroy`.
pub(super) unsafe fn destroy_any(header: *mut Header) {
    // SAFETY: the object is valid until `drop_contents`. Nothing can reach it after `finalize_or_unregister`.
    unsafe {
        let is_known = (*header).class().is_registered() || (*header).has(marks::HAS_WEAK_REFERENCES);
        if !((is_known || wants_finalizing(header)) && finalize_or_unregister(header)) {
            dismantle(header, || drop_contents(header));
        }
    }
}

/// # Safety
/// As for `destroy`, and the object is only a `T`: it has no slots, no finaliser and no weak references.
pub(super) unsafe fn destroy_bare<T: Payload>(header: *mut Header) {
    // SAFETY: the caller guarantees a bare, dead `T`. Of those, only a `WeakRef` is listed in a table.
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

/// Drops the object's contents and frees it. If drops are nested too deeply, the outermost drop does that later.
///
/// # Safety
/// Nothing may be able to reach the object, and `empty` must have the same effect as `drop_contents`.
#[inline(always)]
unsafe fn dismantle(header: *mut Header, empty: impl FnOnce()) {
    let thread = current();
    let depth = thread.drop_depth.get();
    // SAFETY: the caller passes an unreachable object, and its contents have not been dropped yet.
    if depth >= DEEPEST_DROP && unsafe { defer_drop(header, depth) } {
        return;
    }
    thread.drop_depth.set(depth + 1);
    empty();
    // SAFETY: `empty` has dropped the object's contents.
    unsafe { object::free(header) };
    if depth == 0 && !thread.deferred_drops.borrow().is_empty() {
        run_deferred_drops();
    }
    thread.drop_depth.set(depth);
}

/// Puts the object on the thread's work list. Returns false if the caller should destroy it now instead.
///
/// # Safety
/// As for `dismantle`.
#[cold]
unsafe fn defer_drop(header: *mut Header, depth: u32) -> bool {
    let mut deferred_drops = current().deferred_drops.borrow_mut();
    let must_wait = deferred_drops.len() < MANY_DEFERRED_DROPS || depth >= 2 * DEEPEST_DROP;
    if must_wait {
        // SAFETY: the caller passes an object that is still valid.
        count::clear(unsafe { &*header });
        deferred_drops.push(header);
    }
    must_wait
}

#[cold]
fn run_deferred_drops() {
    while let Some(header) = { current().deferred_drops.borrow_mut().pop() } {
        // SAFETY: `defer_drop` listed an unreachable object whose contents have not been dropped.
        unsafe {
            drop_contents(header);
            object::free(header);
        }
    }
}

/// If the object needs finalising, resurrects it, queues its finaliser and returns true. Otherwise removes every
/// uncounted pointer to it, such as weak references.
#[cold]
unsafe fn finalize_or_unregister(header: *mut Header) -> bool {
    // SAFETY: the caller passes a valid object with no references, so the queue's reference is the only one.
    unsafe {
        if wants_finalizing(header) {
            (*header).marks.fetch_or(marks::FINALIZED, Relaxed);
            count::resurrect(&*header);
            current().queue_cleanup(Cleanup::Finalize(Value::from_header(header)));
            return true;
        }
        count::clear(&*header);
        unregister(header);
        weak::clear_references_to(header, |_| true, |callback| current().queue_cleanup(callback));
        false
    }
}

/// Takes a weak reference off its target's list, or a class off its bases' lists.
pub(crate) unsafe fn unregister(header: *mut Header) {
    // SAFETY: the caller passes a valid object, and its layout says what its payload is.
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
/// The object must be valid and unreachable. Afterwards it may only be freed.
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
            count::decrement(ptr::from_ref(&(*class.0).header).cast_mut());
        }
    }
}
