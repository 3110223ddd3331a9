//! Frame objects, and safe access to a frame that may be another thread's.
//!
//! While the call lasts, the frame owns the object and the object points back. Only the thread that runs the frame,
//! or one that has stopped the world, follows that pointer. Afterwards the object owns the frame, under its lock.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use pyweft_objects::{Copier, Tracer};

use super::{Frame, HeapFrame};
use crate::{Code, Function};

#[derive(Default)]
struct Place {
    /// Null only if there was no memory to keep the variables in.
    frame: AtomicPtr<Frame>,
    is_owned: AtomicBool,
    is_shared: AtomicBool,
    lock: Mutex<()>,
}

// SAFETY: it owns the frame's values only once `is_owned`; once marked, that takes the lock and publishes.
unsafe impl Trace for Place {
    const HOLDS_VALUES: bool = true;

    fn trace(&self, tracer: &mut Tracer<'_>) {
        if tracer.is_publishing() {
            self.is_shared.store(true, Relaxed);
        }
        // SAFETY: an owned frame lives as long as this does.
        if let Some(frame) = unsafe { self.frame.load(Relaxed).as_ref() }.filter(|_| self.is_owned.load(Relaxed)) {
            frame.trace(tracer);
        }
    }

    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Place> {
        Uncopyable::when(!self.is_owned.load(Relaxed), "its call has not ended")?;
        // SAFETY: an owned frame lives as long as this does.
        let frame = unsafe { self.frame.load(Relaxed).as_ref() }.map(|frame| HeapFrame::copy_of(frame, copier));
        let frame = frame.transpose()?.map_or(ptr::null_mut(), HeapFrame::into_pointer);
        Ok(Place { frame: frame.into(), is_owned: true.into(), is_shared: false.into(), lock: Mutex::new(()) })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            // SAFETY: `take_over` put it there.
            drop(unsafe { HeapFrame::from_pointer(*self.frame.get_mut()) });
        }
    }
}

/// A running or finished call.
#[derive(Trace)]
#[class(name = "frame", methods)]
pub struct FrameObject {
    place: Place,
    pub code: Ref<Code>,
    pub function: Ref<Function>,
    /// `f_back` once the call has ended.
    pub back: Slot,
    pub trace: Slot,
    /// A dict of what was stored in `f_locals` beside the variables.
    pub extra_locals: Slot,
    pub traces_lines: AtomicBool,
    pub traces_opcodes: AtomicBool,
}

impl Frame {
    /// The one object for this frame, which must not have ended.
    pub fn object(&self) -> Ref<FrameObject> {
        self.existing_object().unwrap_or_else(|| {
            let object = Ref::new(FrameObject {
                place: Place::default(),
                code: self.code().clone(),
                function: self.function().clone(),
                back: Slot::empty(),
                trace: Slot::empty(),
                extra_locals: Slot::empty(),
                traces_lines: true.into(),
                traces_opcodes: false.into(),
            });
            object.place.frame.store(ptr::from_ref(self).cast_mut(), Relaxed);
            self.object.set(&object);
            object
        })
    }

    #[inline]
    pub fn existing_object(&self) -> Option<Ref<FrameObject>> {
        self.object.get()?.into_ref().ok()
    }

    #[inline(always)]
    pub(crate) fn has_object(&self) -> bool {
        !self.object.is_empty()
    }

    /// Parts the frame from its object, and gives that back if it lives on. It must then take a frame over.
    #[inline(always)]
    pub(super) fn take_wanted_object(&self) -> Option<Ref<FrameObject>> {
        // An object in a dead cycle looks immortal, and may have been dropped already.
        self.object.take().filter(|object| !object.is_unique() && !object.is_immortal())?.into_ref().ok()
    }
}

impl HeapFrame {
    /// Ends a generator's frame. Its object, if that lives on, keeps the variables.
    #[inline(always)]
    pub(super) fn end(self, t: &Thread) {
        self.caller.set(ptr::null());
        self.generator.set(pyweft_objects::Raw::EMPTY);
        if let Some(object) = self.take_wanted_object() {
            self.registers()[self.code().bytecode().locals.len()..].iter().for_each(super::Register::clear);
            object.take_over(Some(self), None, t);
        }
    }

    /// Ends the frame of a generator that is being dropped, when its values may be gone already.
    pub(super) fn abandon(self) {
        if let Some(object) = self.take_wanted_object() {
            self.generator.set(pyweft_objects::Raw::EMPTY);
            self.registers().iter().chain([&self.namespace]).for_each(super::Register::clear);
            object.own(Some(self));
        }
    }
}

impl FrameObject {
    pub(super) fn take_over(&self, frame: Option<HeapFrame>, back: Option<Ref<FrameObject>>, t: &Thread) {
        self.back.replace(back.map(Value::from), t);
        if let Some(frame) = frame.as_ref().filter(|_| self.place.is_shared.load(Relaxed)) {
            t.publish_with(|tracer| frame.trace(tracer));
        }
        self.own(frame);
    }

    fn own(&self, frame: Option<HeapFrame>) {
        let _guard = self.place.is_shared.load(Relaxed).then(|| self.place.lock.lock());
        self.place.frame.store(frame.map_or(ptr::null_mut(), HeapFrame::into_pointer), Relaxed);
        self.place.is_owned.store(true, Release);
    }

    /// Whether the call has ended.
    pub fn has_ended(&self) -> bool {
        self.place.is_owned.load(Acquire)
    }

    /// Lends the frame, whichever thread it belongs to.
    ///
    /// `body` must store no value but those in `input`, and keep none but those that it returns.
    pub fn with_frame<A: Trace, R: Trace>(
        &self,
        input: A,
        t: &mut Thread,
        body: impl FnOnce(&Frame, A, &Thread) -> R,
    ) -> PyResult<R> {
        let (place, is_shared) = (&self.place, self.place.is_shared.load(Relaxed));
        let body = |frame: Option<&Frame>, input, t: &Thread| frame.map(|frame| body(frame, input, t));
        let result = if is_shared && self.has_ended() {
            t.publish(&input);
            let _guard = place.lock.lock();
            // SAFETY: the object owns the frame, and the lock keeps other threads out of it.
            let result = body(unsafe { place.frame.load(Relaxed).as_ref() }, input, t);
            t.publish(&result);
            result
        } else {
            // SAFETY: the pointer is updated before its frame goes, and a local object's frame is this thread's.
            unsafe { with_frame_at(&place.frame, is_shared, input, t, body) }
        };
        result.ok_or_else(memory_error)
    }
}

/// Lends the frame that `place` points at. If that may be another thread's, stops the world meanwhile, and publishes
/// `input` and the result. So `body` must store no value but those in `input`, and keep none but those that it returns.
///
/// # Safety
/// `place` must be null or point at a live frame whenever its owner is at a safepoint, and at one that only this thread
/// can touch unless `is_shared`.
pub(super) unsafe fn with_frame_at<A: Trace, R: Trace>(
    place: &AtomicPtr<Frame>,
    is_shared: bool,
    input: A,
    t: &mut Thread,
    body: impl FnOnce(Option<&Frame>, A, &Thread) -> R,
) -> R {
    let frame = place.load(Acquire);
    if !is_shared || Frame::top(t).is_some_and(|top| top.stack().any(|own| ptr::eq(own, frame))) {
        // SAFETY: the frame is this thread's.
        return body(unsafe { frame.as_ref() }, input, t);
    }
    let result = t.with_others_stopped(None, |t, _| {
        t.publish(&input);
        // SAFETY: its owner is held.
        let frame = unsafe { place.load(Acquire).as_ref() };
        let result = body(frame, input, t);
        t.publish(&result);
        result
    });
    result.expect("a stop with no deadline does not give up")
}
