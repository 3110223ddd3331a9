//! Finalisers and weak-reference callbacks, which run after the instruction that let go of their object.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_runtime::{Mask, Requests};
use pyweft_system::memory::attempt;

use crate::heap::object::marks;
use crate::prelude::*;
use crate::{WeakRef, collector};

/// Finalisers that set off more than this many levels of others leave them to the outer ones, not to the stack.
const DEEPEST_CLEANUP: u32 = 16;

#[derive(Trace)]
pub(crate) enum Cleanup {
    Finalize(Value),
    WeakCallback(Value),
}

impl Cleanup {
    /// Leaves it as a mark on its object, which takes no memory, for [`collector::queue_parked_cleanup`] to find.
    /// Gives it back in the rare case that the marks could not say what is due.
    #[cold]
    fn park(self) -> Option<Cleanup> {
        let (object, expected) = match &self {
            Cleanup::Finalize(object) => (object, marks::FINALIZED),
            Cleanup::WeakCallback(reference) => (reference, 0),
        };
        let mark = |old: u8| (old & (marks::PARKED | marks::FINALIZED) == expected).then_some(old | marks::PARKED);
        if object.header().is_none_or(|header| header.marks.fetch_update(Relaxed, Relaxed, mark).is_err()) {
            return Some(self);
        }
        std::mem::forget(self);
        None
    }
}

impl Thread {
    pub(crate) fn queue_cleanup(&self, task: Cleanup) {
        let mut queue = self.cleanup.borrow_mut();
        let bytes = queue.len() * size_of::<Cleanup>();
        let has_room = queue.len() < queue.capacity() || bytes <= memory::SMALL;
        // After one refusal, the system is not asked again for each object.
        if has_room || (!self.has_parked_cleanup.get() && attempt(bytes, || queue.try_reserve(1).ok()).is_some()) {
            queue.push_back(task);
        } else {
            queue.extend(task.park());
            self.has_parked_cleanup.set(true);
        }
        if !self.is_cleanup_due.replace(true) {
            self.request(Requests::FINALIZE);
        }
    }

    #[inline(always)]
    pub fn has_cleanup(&self) -> bool {
        self.is_cleanup_due.get()
    }

    /// Runs the finalisers that have fallen due.
    #[inline(always)]
    pub fn run_cleanup(&mut self) {
        if self.has_cleanup() {
            self.run_all_cleanup();
        }
    }

    #[cold]
    pub(crate) fn run_all_cleanup(&mut self) {
        self.is_cleanup_due.set(false);
        if self.cleanup_depth >= DEEPEST_CLEANUP {
            return;
        }
        self.cleanup_depth += 1;
        let (mut waiting, mut later) = (self.cleanup.take(), Vec::new());
        loop {
            while let Some(task) = waiting.pop_front() {
                if let Some(task) = self.keep_unless_stray(task) {
                    run(task, self);
                }
                // What that object alone kept alive goes before the objects that died after it.
                self.is_cleanup_due.set(false);
                if !self.cleanup.get_mut().is_empty() {
                    later.extend(
                        Some(std::mem::replace(&mut waiting, self.cleanup.take())).filter(|rest| !rest.is_empty()),
                    );
                }
            }
            waiting = match later.pop() {
                Some(rest) => rest,
                // An inner call leaves what is parked to the outermost, which has emptied its queue by then.
                None if self.cleanup_depth == 1 && self.has_parked_cleanup.take() => {
                    drop(waiting);
                    collector::queue_parked_cleanup(self);
                    self.cleanup.take()
                }
                None => break,
            };
        }
        self.cleanup_depth -= 1;
    }
}

pub(super) fn run(task: Cleanup, t: &mut Thread) {
    t.masked(Mask::Exit, |t| run_masked(task, t));
}

fn run_masked(task: Cleanup, t: &mut Thread) {
    let (called, result, doing) = match &task {
        Cleanup::Finalize(object) => {
            let Some(finalizer) = object.class().lookup(name!("__del__"), t) else { return };
            let result = finalizer.call_as_method(object, Args::NONE, t);
            (finalizer, result, "deallocator")
        }
        Cleanup::WeakCallback(reference) => {
            let Some(callback) = reference.downcast::<WeakRef>().and_then(|weak| weak.callback.take(t)) else { return };
            let result = callback.call1(reference, t);
            (callback, result, "weakref callback")
        }
    };
    if let Err(raised) = result {
        let description = called.repr(t).map_or_else(|_| "<object repr() failed>".to_owned(), |text| text.to_string());
        t.report_unraisable(raised, format!("Exception ignored while calling {doing} {description}"), None);
    }
}
