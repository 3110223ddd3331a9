//! The seam for the model checker: an [`Observer`] sees what its thread touches, and does its waiting for it.
//!
//! A method that is lent the thread mutably is called with no object locked and nothing uncounted in use, so it may
//! detach and let another thread run. The others may only take note.

use std::any::Any;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use pyweft_runtime::{Lock, WaitQueue, WaitTarget};

use super::{Capability, current, try_current};
use crate::native::Signature;
use crate::prelude::*;

/// The address that stands for the attributes of all classes, since a change to one shows in its subclasses.
pub const CLASSES: usize = 1;
/// The address that stands for all that is outside the interpreter.
pub const OUTSIDE: usize = 2;

/// What a thread does to a shared object. A key is a hash, or an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Learns how many keys there are, or in what order.
    ReadSize,
    /// Reads one key's value, or finds that there is no such key.
    ReadKey(i64),
    WriteKey(i64),
    /// Adds, removes or moves a key.
    PlaceKey(i64),
    /// Reads native state that is kept in no cell.
    ReadState,
    WriteState,
    /// Adds to a count in such state, in whatever order.
    AddToState,
}

/// How a native function comes to be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Call,
    Getter,
    Setter,
}

/// A native function that is about to run.
pub struct NativeCall<'a> {
    pub signature: &'static Signature,
    pub role: Role,
    /// The receiver, if there is one, is the first.
    pub args: Args<'a>,
    pub run: &'a mut dyn FnMut(Args<'_>, &mut Thread) -> PyResult<Value>,
}

/// What a thread waits for.
pub enum Awaited<'a> {
    Time,
    /// The observer takes the lock for the thread.
    Lock(&'a Arc<Lock>),
    /// Whoever changes what `must_wait` reads tells of a write to the queue.
    Queue {
        queue: &'a WaitQueue,
        target: &'a WaitTarget,
        must_wait: &'a dyn Fn() -> bool,
    },
    /// A function that really waits, for so long, and says whether one is ready.
    Descriptors(&'a mut dyn FnMut(Duration, &mut Thread) -> PyResult<bool>),
}

/// Something that a thread is doing.
pub enum Notice<'a> {
    MadeLock(&'a Arc<Lock>),
    /// It is about to release the lock.
    Releasing(&'a Arc<Lock>),
    /// It is about to use a queue that needs no lock.
    UsingQueue,
    /// The thread that this queue's waiters wait for counts as ended.
    Finished(&'a WaitQueue),
    /// The thread that [`Observer::spawn`] was told of has been launched, or has failed to be.
    Launched(bool),
    /// It has finished starting up, and comes to the program's own code.
    JobBegins,
    /// Its job has ended with this exception. The observer reports it, so nothing else does.
    Uncaught(&'a Raised),
    /// It reports an exception that has nowhere to go, such as a finaliser's.
    Unraisable(&'a Raised),
    /// It is about to interrupt or cancel the thread with this id.
    Interrupting(u64),
    OpenedTimeout,
    /// It would end the process with this code. The observer ends the run instead.
    Exiting(i32),
}

/// Watches one thread.
pub trait Observer: Any {
    /// The thread touches the contents of the shared object at `address`.
    fn access(&self, address: usize, access: Access);

    /// The thread passes the gate.
    fn gate(&self, capability: Capability, t: &Thread);

    /// The time that has passed, in place of every clock.
    fn clock(&self, t: &Thread) -> Duration;

    /// A seed, in place of the system's entropy, unless the caller needs the real thing.
    fn seed(&self, t: &Thread) -> Option<u64>;

    /// The innermost frame is about to run its instruction. Called only after [`Thread::start_stepping`].
    fn step(&self, t: &mut Thread) -> PyResult<()>;

    /// Makes the call for the thread. Called only after [`Thread::start_stepping`].
    fn call(&self, call: NativeCall<'_>, t: &mut Thread) -> PyResult<Value>;

    /// Whether an operation that free-threaded CPython makes in several steps must take as many here.
    fn splits_operations(&self) -> bool;

    /// The thread has a request to serve, at a point where an interrupt could be delivered.
    fn poll(&self, t: &mut Thread);

    /// Takes the place of a wait, and says whether it was granted.
    fn wait(&self, awaited: Awaited<'_>, timeout: Option<Duration>, t: &mut Thread) -> PyResult<bool>;

    fn notice(&self, notice: Notice<'_>, t: &mut Thread);

    /// The thread is about to launch the one with this id, whose end is waited for on `joiners`.
    fn spawn(&self, id: u64, joiners: &WaitQueue, t: &mut Thread) -> Box<dyn Newcomer>;
}

/// A new thread's way to its observer. The thread drops this last of all.
pub trait Newcomer: Send {
    /// Blocks until the thread may attach.
    fn arrive(&mut self) -> Rc<dyn Observer>;
}

/// For code that has no token. The caller has found that `object` is shared.
#[inline(always)]
pub(crate) fn observe<T>(object: &T, access: Access) {
    current().observe(object, access);
}

/// As `observe`, for state that may be dropped on a thread which is not attached.
#[inline(always)]
pub(crate) fn observe_if_attached<T>(state: &T, access: Access) {
    try_current().inspect(|thread| thread.observe(state, access));
}

/// Runs `body`, whose accesses depend on what a cache holds and so are no part of the program's behaviour.
#[inline]
pub fn unobserved<R>(body: impl FnOnce() -> R) -> R {
    let was_stepping = current().is_stepping.replace(false);
    let result = body();
    current().is_stepping.set(was_stepping);
    result
}

impl Thread {
    pub fn set_observer(&mut self, observer: Option<Rc<dyn Observer>>) {
        self.observer = observer;
        self.is_stepping.set(false);
    }

    #[inline(always)]
    pub fn observer(&self) -> Option<Rc<dyn Observer>> {
        self.observer.clone()
    }

    #[inline(always)]
    pub fn has_observer(&self) -> bool {
        self.observer.is_some()
    }

    /// Shows the observer each instruction and each access from now on.
    pub fn start_stepping(&mut self) {
        self.is_stepping.set(true);
        self.frames.is_observed = true;
    }

    #[inline(always)]
    pub fn is_stepping(&self) -> bool {
        self.is_stepping.get()
    }

    /// Whether to leave out a shortcut that makes an operation atomic, because CPython has none.
    #[inline(always)]
    pub fn splits_operations(&self) -> bool {
        self.is_stepping() && self.observer.as_ref().is_some_and(|observer| observer.splits_operations())
    }

    /// Calls a native function, through the observer if the thread is stepping.
    #[inline(always)]
    pub(crate) fn call_native(
        &mut self,
        signature: &'static Signature,
        role: Role,
        args: Args<'_>,
        mut run: impl FnMut(Args<'_>, &mut Thread) -> PyResult<Value>,
    ) -> PyResult<Value> {
        match self.observer().filter(|_| self.is_stepping()) {
            Some(observer) => observer.call(NativeCall { signature, role, args, run: &mut run }, self),
            None => run(args, self),
        }
    }

    #[inline(always)]
    pub fn observe<T>(&self, object: &T, access: Access) {
        self.observe_at(ptr::from_ref(object).addr(), || access);
    }

    #[inline(always)]
    pub(crate) fn observe_at(&self, address: usize, access: impl FnOnce() -> Access) {
        if self.is_stepping() {
            self.tell_of_access(address, access());
        }
    }

    /// For state that is kept in no cell, and that goes by the object's own address.
    #[inline(always)]
    pub fn observe_object(&self, object: &Value, access: impl FnOnce() -> Access) {
        if self.is_stepping() && object.is_shared() && !object.is_immortal() {
            self.tell_of_access(object.id(), access());
        }
    }

    #[cold]
    fn tell_of_access(&self, address: usize, access: Access) {
        self.observer.as_ref().inspect(|observer| observer.access(address, access));
    }

    /// Says whether there was an observer to tell.
    #[inline(always)]
    pub fn notify(&mut self, notice: Notice<'_>) -> bool {
        self.observer().map(|observer| observer.notice(notice, self)).is_some()
    }
}
