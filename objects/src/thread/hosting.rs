//! Two ways for a host to use a [`Thread`] again: between its calls, and from inside a function that Python called.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::context::Switch;
use super::{Access, BoundThread, OUTSIDE, Thread};

/// A thread that is running nothing, and that any OS thread may resume.
pub struct IdleThread(NonNull<Thread>);

// SAFETY: the thread is detached, no stack refers to it or to its local objects, and `resume` replaces everything that
// depends on its OS thread.
unsafe impl Send for IdleThread {}

impl BoundThread {
    pub fn into_idle(self) -> IdleThread {
        let idle = IdleThread(ManuallyDrop::new(self).0);
        idle.thread().attachment.state().data().is_idle.store(true, Relaxed);
        idle
    }
}

impl IdleThread {
    fn thread(&self) -> &Thread {
        // SAFETY: `self` owns the thread, and other threads only read it.
        unsafe { self.0.as_ref() }
    }

    /// Whether the calling OS thread ran this thread last, and so probably has its memory in cache.
    pub fn was_here(&self) -> bool {
        self.thread().attachment.state().is_bound_here()
    }

    /// Ties the thread to the calling OS thread.
    pub fn resume(self) -> BoundThread {
        let mut bound = BoundThread(ManuallyDrop::new(self).0);
        // SAFETY: `self` owned the thread. A thread that has stopped it never reads the stack bound that `rebind`
        // writes.
        let attachment = unsafe { &mut bound.0.as_mut().attachment };
        attachment.rebind();
        attachment.state().data().is_idle.store(false, Relaxed);
        bound
    }
}

impl Drop for IdleThread {
    fn drop(&mut self) {
        drop(IdleThread(self.0).resume());
    }
}

thread_local! {
    /// The thread that `lend` has lent, unless `with_lent_thread` is using it.
    static LENT: Cell<Option<NonNull<Thread>>> = const { Cell::new(None) };
}

/// Restores the previous value of `LENT` when dropped, even during a panic.
struct Restore(Option<NonNull<Thread>>);

impl Drop for Restore {
    fn drop(&mut self) {
        LENT.set(self.0);
        pyweft_system::wake::distrust_mask();
    }
}

impl Thread {
    /// Runs host code, which can get this thread back through [`with_lent_thread`].
    pub fn lend<R>(&mut self, body: impl FnOnce() -> R) -> R {
        self.observe_at(OUTSIDE, || Access::Write);
        let _restore = Restore(LENT.replace(Some(NonNull::from(self))));
        body()
    }
}

/// Runs `body` attached, with the most recently lent thread, or with `None` if no thread is lent.
pub fn with_lent_thread<R>(body: impl FnOnce(Option<&mut Thread>) -> R) -> R {
    let Some(mut thread) = LENT.take() else { return body(None) };
    pyweft_system::wake::distrust_mask();
    let (_restore, _switch) = (Restore(Some(thread)), Switch::to(thread.as_ptr()));
    // SAFETY: `lend` borrows the thread mutably further up this stack, and taking the pointer keeps this loan unique.
    body(Some(unsafe { thread.as_mut() }))
}
