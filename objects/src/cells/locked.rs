//! A lock for arbitrary Rust state inside an object.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::ptr;

use super::{Held, Latch};
use crate::thread::Access;
use crate::{Copied, Copier, PyResult, Thread, Trace, Tracer};

/// State behind a lock that costs nothing while its object is local.
pub struct Locked<T> {
    latch: Latch,
    state: UnsafeCell<T>,
}

/// Access to a [`Locked`]. If it is shared and was changed, dropping the guard publishes all that it holds.
pub struct Guard<'a, T: Trace> {
    state: &'a mut T,
    latch: &'a Latch,
    held: Held<'a>,
    is_changed: bool,
    thread: &'a Thread,
}

impl<T: Trace> Locked<T> {
    pub const fn new(state: T) -> Self {
        Locked { latch: Latch::new(), state: UnsafeCell::new(state) }
    }

    #[inline(always)]
    pub fn lock<'a>(&'a self, t: &'a mut Thread) -> Guard<'a, T> {
        self.guard(self.latch.hold(Access::Read), t)
    }

    #[inline(always)]
    fn guard<'a>(&'a self, held: Held<'a>, t: &'a mut Thread) -> Guard<'a, T> {
        // SAFETY: `held` keeps other threads out, and the mutable borrow of `t` keeps this thread from locking again.
        Guard { state: unsafe { &mut *self.state.get() }, latch: &self.latch, held, is_changed: false, thread: t }
    }

    /// Changes the state, and publishes only `added`. Use it for big collections, which a guard would trace whole.
    /// `change` is `Send` so that it can capture no other value. It must not store any new object that it makes.
    #[inline]
    pub fn update<A: Trace, R>(&self, added: A, t: &mut Thread, change: impl FnOnce(&mut T, A) -> R + Send) -> R {
        self.admit(&added, t);
        change(self.lock(t).state, added)
    }

    #[inline(always)]
    fn admit<A: Trace>(&self, added: &A, t: &Thread) {
        if self.latch.is_shared() {
            t.observe(&self.latch, Access::Write);
            if A::HOLDS_VALUES {
                t.publish(added);
            }
        }
    }

    /// The latch to pass to [`Thread::atomically`]. Only the `_in_turn` methods wait for a critical section.
    #[inline(always)]
    pub fn latch(&self) -> Option<&Latch> {
        Some(&self.latch)
    }

    /// Like `lock`, but waits for any other thread's critical section. Only that wait can fail, or run Python code.
    #[inline(always)]
    pub fn lock_in_turn<'a>(&'a self, t: &'a mut Thread) -> PyResult<Guard<'a, T>> {
        let held = self.latch.hold_in_turn(Access::Read, t)?;
        Ok(self.guard(held, t))
    }

    /// Like `lock_in_turn`, but returns `None` instead of waiting.
    #[inline(always)]
    pub fn try_lock_in_turn<'a>(&'a self, t: &'a mut Thread) -> Option<Guard<'a, T>> {
        let held = self.latch.try_hold(Access::Read, t)?;
        Some(self.guard(held, t))
    }

    /// Like `update`, but waits for any other thread's critical section.
    #[inline]
    pub fn update_in_turn<A: Trace, R>(
        &self,
        added: A,
        t: &mut Thread,
        change: impl FnOnce(&mut T, A) -> R + Send,
    ) -> PyResult<R> {
        self.admit(&added, t);
        Ok(change(self.lock_in_turn(t)?.state, added))
    }

    /// The state, if it is local.
    #[inline(always)]
    pub(crate) fn local<'a>(&'a self, _: &'a mut Thread) -> Option<&'a mut T> {
        // SAFETY: no other thread can reach the state, and the mutable borrow of the thread keeps this one from locking it.
        (!self.latch.is_shared()).then(|| unsafe { &mut *self.state.get() })
    }

    /// Changes this state while reading another. `None` unless this one is local, and the other is free to be read.
    #[inline(always)]
    pub(crate) fn change_beside<R>(
        &self,
        other: &Self,
        t: &mut Thread,
        change: impl FnOnce(&mut T, &T) -> R,
    ) -> Option<R> {
        (!self.latch.is_shared() && !ptr::eq(self, other)).then_some(())?;
        let _held = other.latch.try_hold(Access::Read, t)?;
        // SAFETY: as in `local` and `guard`, and the two are distinct.
        Some(unsafe { change(&mut *self.state.get(), &*other.state.get()) })
    }

    /// Reads two `Locked` values at once. They may be the same one.
    pub fn read_both<R>(&self, other: &Self, _: &mut Thread, read: impl FnOnce(&T, &T) -> R) -> R {
        let (first, second) = if ptr::from_ref(self) < ptr::from_ref(other) { (self, other) } else { (other, self) };
        let _held = (first.latch.hold(Access::Read), (!ptr::eq(self, other)).then(|| second.latch.hold(Access::Read)));
        // SAFETY: as in `guard`. Taking the latches in address order cannot deadlock.
        unsafe { read(&*self.state.get(), &*other.state.get()) }
    }
}

impl<T: Trace + Default> Default for Locked<T> {
    fn default() -> Self {
        Locked::new(T::default())
    }
}

impl<T: Trace> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.state
    }
}

impl<T: Trace> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.is_changed = true;
        self.state
    }
}

impl<T: Trace> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_changed && self.held.is_shared() {
            announce_change(self.state, self.latch, self.thread);
        }
    }
}

#[inline(never)]
fn announce_change<T: Trace>(state: &T, latch: &Latch, t: &Thread) {
    t.observe(latch, Access::Write);
    if T::HOLDS_VALUES {
        t.publish(state);
    }
}

// SAFETY: the lock owns its state. Once the latch is shared, every access takes it and every write publishes.
unsafe impl<T: Trace> Trace for Locked<T> {
    // Even a lock with no values in it must be traced, to learn that it is shared.
    const HOLDS_VALUES: bool = true;

    #[inline]
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.latch.trace(tracer);
        if T::HOLDS_VALUES {
            // SAFETY: the tracing thread holds no guard, and either owns the object or has stopped the world.
            unsafe { &*self.state.get() }.trace(tracer);
        }
    }

    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Self> {
        // SAFETY: nothing changes an object that is being frozen or copied.
        unsafe { &*self.state.get() }.copy_with(copier).map(Locked::new)
    }
}
