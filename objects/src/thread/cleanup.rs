//! Finalisers and weak-reference callbacks, which run after the instruction that let go of their object.

use pyweft_runtime::{Mask, Requests};

use crate::WeakRef;
use crate::prelude::*;

/// Finalisers that set off more than this many levels of others leave them to the outer ones, not to the stack.
const DEEPEST_CLEANUP: u32 = 16;

#[derive(Trace)]
pub(crate) enum Cleanup {
    Finalize(Value),
    WeakCallback(Value),
}

impl Thread {
    pub(crate) fn queue_cleanup(&self, task: Cleanup) {
        self.cleanup.borrow_mut().push_back(task);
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
        let mut waiting = self.cleanup.take();
        while let Some(task) = waiting.pop_front() {
            self.masked(Mask::Exit, |t| run(task, t));
            // What that object alone kept alive goes before the objects that died after it.
            self.is_cleanup_due.set(false);
            self.cleanup.take().into_iter().rev().for_each(|task| waiting.push_front(task));
        }
        self.cleanup_depth -= 1;
    }
}

fn run(task: Cleanup, t: &mut Thread) {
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
