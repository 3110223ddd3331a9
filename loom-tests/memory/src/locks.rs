//! The locks, with `parking_lot`'s signatures.

use std::cell::{Cell, UnsafeCell};
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::rc::Rc;

use loom::thread::ThreadId;

use crate::{check_allocated, lock_at};

#[derive(Default)]
pub struct Mutex<T> {
    /// Gives a lock without data an address of its own.
    place: u8,
    data: UnsafeCell<T>,
}

// SAFETY: a model's threads take turns on one real thread. The locks that are static, and so shared by models, hold no data.
unsafe impl<T: Send> Sync for Mutex<T> {}

pub struct MutexGuard<'a, T> {
    data: &'a UnsafeCell<T>,
    /// The guard comes first, so that it is dropped before its lock.
    _held: Option<(loom::sync::MutexGuard<'static, ()>, Rc<loom::sync::Mutex<()>>)>,
}

impl<T> Mutex<T> {
    pub const fn new(data: T) -> Self {
        Mutex { place: 0, data: UnsafeCell::new(data) }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        let address = ptr::from_ref(&self.place).addr();
        // SAFETY: the `Rc` beside the guard keeps the lock alive.
        let held = lock_at(address).map(|lock| (unsafe { &*Rc::as_ptr(&lock) }.lock().unwrap(), lock));
        check_allocated(address);
        MutexGuard { data: &self.data, _held: held }
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held, or only one thread is running.
        unsafe { &*self.data.get() }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.data.get() }
    }
}

#[derive(Default)]
pub struct ReentrantMutex<T> {
    lock: Mutex<()>,
    holder: Cell<Option<ThreadId>>,
    data: T,
}

// SAFETY: a model's threads take turns on one real thread.
unsafe impl<T: Send> Sync for ReentrantMutex<T> {}

pub struct ReentrantGuard<'a, T> {
    mutex: &'a ReentrantMutex<T>,
    outermost: Option<MutexGuard<'a, ()>>,
}

impl<T> ReentrantMutex<T> {
    pub fn lock(&self) -> ReentrantGuard<'_, T> {
        let this_thread = Some(loom::thread::current().id());
        let outermost = (self.holder.get() != this_thread).then(|| self.lock.lock());
        self.holder.set(this_thread);
        ReentrantGuard { mutex: self, outermost }
    }
}

impl<T> Deref for ReentrantGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.mutex.data
    }
}

impl<T> Drop for ReentrantGuard<'_, T> {
    fn drop(&mut self) {
        if self.outermost.is_some() {
            self.mutex.holder.set(None);
        }
    }
}
