//! Finalisers and weak-reference callbacks, which run after the instruction that dropped their object.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_runtime::{Mask, Requests};
use pyweft_system::memory::attempt;

use crate::heap::object::marks;
use crate::prelude::*;
use crate::{WeakRef, collector};

/// Beyond this depth, nested finalisers are left in the queue for an outer level, so that the stack does not overflow.
const DEEPEST_CLEANUP: u32 = 16;

#[derive(Trace)]
pub(crate) enum Cleanup {
    Finalize(Value),
    WeakCallback(Value),
}

impl Cleanup {
    /// Records the task as a mark on its object, which needs no memory, for [`collector::queue_parked_cleanup`] to
    /// find. Returns the task in the rare case that the marks cannot represent it.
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
        // Once the queue has failed to grow, do not ask the system again for each object.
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

    /// Runs the queued finalisers and weak-reference callbacks.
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
                // Run the cleanup that this task triggered first, before that of objects which died later.
                self.is_cleanup_due.set(false);
                if !self.cleanup.get_mut().is_empty() {
                    later.extend(
                        Some(std::mem::replace(&mut waiting, self.cleanup.take())).filter(|rest| !rest.is_empty()),
                    );
                }
            }
            waiting = match later.pop() {
                Some(rest) => rest,
                // Only the outermost call fetches parked tasks, once its queue is empty.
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
