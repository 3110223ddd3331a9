//! Two ways for a host to use a [`Thread`] again: between its calls, and from inside a function that Python called.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::context::Switch;
use super::{Access, BoundThread, OUTSIDE, Thread};

/// A thread that runs nothing, and that any OS thread may take up.
pub struct IdleThread(NonNull<Thread>);

// SAFETY: it is detached, nothing on any stack refers to it or to its local objects, and `resume` replaces all that
// it knows of its OS thread.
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
        // SAFETY: this owns the thread, and others only read it.
        unsafe { self.0.as_ref() }
    }

    /// Whether the calling OS thread had it last, and so has its memory in cache.
    pub fn was_here(&self) -> bool {
        self.thread().attachment.state().is_bound_here()
    }

    /// Ties the thread to the calling OS thread.
    pub fn resume(self) -> BoundThread {
        let mut bound = BoundThread(ManuallyDrop::new(self).0);
        // SAFETY: this owned the thread, and one that holds it never looks at its stack's bounds.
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
    /// Set while the thread's owner has lent it, and nobody has taken up the loan.
    static LENT: Cell<Option<NonNull<Thread>>> = const { Cell::new(None) };
}

/// Puts back what was lent before, on every way out.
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

/// Runs `body` attached, with the thread that was lent last. Without one, `body` gets `None`.
pub fn with_lent_thread<R>(body: impl FnOnce(Option<&mut Thread>) -> R) -> R {
    let Some(mut thread) = LENT.take() else { return body(None) };
    pyweft_system::wake::distrust_mask();
    let (_restore, _switch) = (Restore(Some(thread)), Switch::to(thread.as_ptr()));
    // SAFETY: `lend` borrows the thread mutably further up this stack, and taking the pointer keeps this loan unique.
    body(Some(unsafe { thread.as_mut() }))
}
