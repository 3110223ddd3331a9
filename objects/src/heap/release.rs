//! What happens when an object's last reference goes.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::object::{self, Header, marks};
use super::{Raw, count, weak};
use crate::class::flags;
use crate::thread::{Cleanup, current};
use crate::{Class, Payload, Type, Value, WeakRef};

/// Deeper than this, objects go on a work list instead of the native stack.
const DEEPEST_DROP: u32 = 24;
/// With this many on the list, drops may nest twice as deep, so that a wide container's items do not all join it.
const MANY_DOOMED: usize = 4096;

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
pub(super) unsafe fn destroy(header: *mut Header) {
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
    // SAFETY: the object is whole.
    if depth >= DEEPEST_DROP && unsafe { doom(header, depth) } {
        return;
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

/// Lists the object, unless it is better destroyed at once.
///
/// # Safety
/// As for `dismantle`.
#[cold]
unsafe fn doom(header: *mut Header, depth: u32) -> bool {
    let mut doomed = current().doomed.borrow_mut();
    let must_wait = doomed.len() < MANY_DOOMED || depth >= 2 * DEEPEST_DROP;
    if must_wait {
        // SAFETY: the object is whole.
        count::clear(unsafe { &*header });
        doomed.push(header);
    }
    must_wait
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
            count::decrement(ptr::from_ref(&(*class.0).header).cast_mut());
        }
    }
}
