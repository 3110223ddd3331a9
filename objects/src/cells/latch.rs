//! A cell's lock, and critical sections, which make a whole operation on a container atomic.
//!
//! The lock is held only while no Python code can run. A critical section *reserves* the latch for longer, across polls
//! and callbacks. The section's thread still takes the lock as usual. Any other thread that finds the latch reserved
//! waits, detached and interruptibly. Lock-free readers do not wait.
//!
//! Unrelated work that might block or change the container is postponed until the section ends: finalisers from
//! deferred reclamation, and a collection that becomes due in native code.
//!
//! A thread gives up all its reservations before it blocks, so critical sections cannot deadlock. It does not get them
//! back, so every operation must also be safe without its critical section.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::{Duration, Instant};

use pyweft_runtime::{Requests, WaitTarget};

use crate::jitter::jitter;
use crate::sync::atomic::{AtomicBool, AtomicU8};
use crate::sync::{Mutex, MutexGuard, spin};
use crate::thread::{Access, Cleanup, current, observe};
use crate::{PyResult, Thread, Tracer};

/// A thread is in a critical section. Set only under the lock.
const RESERVED: u8 = 1;
/// A thread may be asleep, waiting for one of the other bits to be cleared.
const SLEEPERS: u8 = 2;
/// A thread has waited longer than `STARVATION_LIMIT`, so new critical sections let it go first.
const STARVING: u8 = 4;
const STARVATION_LIMIT: Duration = if cfg!(loom) { Duration::MAX } else { Duration::from_millis(1) };
const CONTAINER: WaitTarget = WaitTarget::Other("a container");
const SPINS: usize = if cfg!(loom) { 0 } else { 100 };

/// A lock that does nothing until its object is published.
pub struct Latch {
    lock: Mutex<()>,
    is_shared: AtomicBool,
    section: AtomicU8,
}

/// The guard of a latch's lock, or `None` if the latch is local and needs no locking.
pub(super) struct Held<'a>(pub(super) Option<MutexGuard<'a, ()>>);

impl Held<'_> {
    #[inline(always)]
    pub(super) fn is_shared(&self) -> bool {
        self.0.is_some()
    }
}

impl Latch {
    pub(crate) const fn new() -> Latch {
        Latch { lock: Mutex::new(()), is_shared: AtomicBool::new(false), section: AtomicU8::new(0) }
    }

    /// A latch for state that every thread can reach.
    pub(crate) const fn shared() -> Latch {
        Latch { lock: Mutex::new(()), is_shared: AtomicBool::new(true), section: AtomicU8::new(0) }
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn trace(&self, tracer: &Tracer<'_>) {
        if tracer.is_publishing() {
            self.is_shared.store(true, Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn observe(&self, access: Access) {
        if self.is_shared() {
            observe(self, access);
        }
    }

    /// Takes the lock, even during another thread's critical section.
    #[inline(always)]
    pub(super) fn hold(&self, access: Access) -> Held<'_> {
        Held(self.is_shared().then(|| {
            observe(self, access);
            jitter();
            self.lock.lock()
        }))
    }

    /// Takes the lock, unless another thread is in a critical section.
    #[inline(always)]
    pub(super) fn try_hold(&self, access: Access, t: &Thread) -> Option<Held<'_>> {
        let held = self.hold(access);
        (!held.is_shared() || self.section.load(Acquire) & RESERVED == 0 || t.has_reserved(self)).then_some(held)
    }

    /// Takes the lock once no other thread is in a critical section. If it has to wait, it polls, and so may raise.
    #[inline(always)]
    pub(super) fn hold_in_turn(&self, access: Access, t: &mut Thread) -> PyResult<Held<'_>> {
        match self.try_hold(access, t) {
            Some(held) => Ok(held),
            None => self.hold_after_waiting(access, t),
        }
    }

    #[cold]
    fn hold_after_waiting(&self, access: Access, t: &mut Thread) -> PyResult<Held<'_>> {
        let mut waiter = Waiter::default();
        loop {
            waiter.wait(self, RESERVED, t)?;
            if let Some(held) = self.try_hold(access, t) {
                waiter.finish(self);
                return Ok(held);
            }
        }
    }

    fn try_reserve(&self, obstacles: u8) -> bool {
        let _guard = self.lock.lock();
        let is_free = self.section.load(Acquire) & obstacles == 0;
        if is_free {
            self.section.fetch_or(RESERVED, Relaxed);
        }
        is_free
    }

    fn clear(&self, bit: u8) {
        jitter();
        if self.section.fetch_and(!(bit | SLEEPERS), AcqRel) & SLEEPERS != 0 {
            current().world().section_waiters.notify_all();
        }
    }
}

/// One thread's wait for a critical section to end.
#[derive(Default)]
struct Waiter {
    since: Option<Instant>,
    is_starving: bool,
}

impl Waiter {
    /// The bits that keep this thread from starting a section.
    fn obstacles(&self) -> u8 {
        if self.is_starving { RESERVED } else { RESERVED | STARVING }
    }

    /// Waits until the `obstacles` bits may have been cleared. The caller must check again.
    #[cold]
    fn wait(&mut self, latch: &Latch, obstacles: u8, t: &mut Thread) -> PyResult<()> {
        if t.observer.is_some() {
            let (interpreter, is_reserved) =
                (Arc::clone(t.interpreter()), || latch.section.fetch_or(SLEEPERS, AcqRel) & RESERVED != 0);
            return t.wait_if(&interpreter.data().section_waiters, &CONTAINER, None, is_reserved).map(drop);
        }
        let since = *self.since.get_or_insert_with(Instant::now);
        self.is_starving = since.elapsed() > STARVATION_LIMIT;
        let is_free = || latch.section.load(Relaxed) & obstacles == 0;
        let is_free_soon = || (0..SPINS).inspect(|_| spin()).any(|_| is_free()) || t.attachment.linger(None, is_free);
        if !self.is_starving && is_free_soon() {
            return Ok(());
        }
        // The thread that set `STARVING` may have been interrupted since, so a wait for that bit has a deadline.
        let deadline = since.checked_add(STARVATION_LIMIT).filter(|_| !self.is_starving);
        let (flags, obstacles) = if self.is_starving { (SLEEPERS | STARVING, RESERVED) } else { (SLEEPERS, obstacles) };
        let must_wait = || latch.section.fetch_or(flags, AcqRel) & obstacles != 0;
        let interpreter = Arc::clone(t.interpreter());
        t.wait_if(&interpreter.data().section_waiters, &CONTAINER, deadline, must_wait).map(drop)
    }

    fn finish(&self, latch: &Latch) {
        if self.is_starving {
            latch.clear(STARVING);
        }
    }
}

/// A reserved latch, and the frame depth at which it was reserved.
type Reservation = (NonNull<Latch>, usize);

/// A thread's critical sections.
#[derive(Default)]
pub(crate) struct Sections {
    /// The reservations, innermost last. A reservation that was given up early is `None`.
    reserved: RefCell<Vec<Option<Reservation>>>,
    postponed_cleanup: RefCell<VecDeque<Cleanup>>,
    has_postponed_collection: Cell<bool>,
    /// An observed thread reserves nothing. These are what it would have, each with its section's place in `reserved`.
    observed: RefCell<Vec<(usize, Reservation)>>,
}

/// When dropped, releases the thread's reservations from this index on.
struct Reservations(usize);

impl Drop for Reservations {
    fn drop(&mut self) {
        let t = current();
        t.sections.observed.borrow_mut().retain(|(place, _)| *place < self.0);
        let mut reserved = t.sections.reserved.borrow_mut();
        // SAFETY: `atomically` borrows each latch until its entry has been removed here.
        reserved.drain(self.0..).flatten().for_each(|(latch, _)| unsafe { latch.as_ref() }.clear(RESERVED));
        if reserved.iter().rev().all(Option::is_none) {
            t.resume_postponed_work();
        }
    }
}

impl Thread {
    /// Runs `body` in a critical section of each of these latches that is shared.
    ///
    /// Under the checker this reserves nothing, so that it also tries the schedules in which a callback blocks.
    #[inline(always)]
    pub fn atomically<const N: usize, R>(
        &mut self,
        latches: [Option<&Latch>; N],
        body: impl FnOnce(&mut Thread) -> PyResult<R>,
    ) -> PyResult<R> {
        let is_needed = latches.iter().flatten().any(|latch| latch.is_shared());
        let _reservations = if is_needed { Some(self.reserve(&latches)?) } else { None };
        body(self)
    }

    /// Reserves all the latches. It holds none of them while it waits, which avoids deadlock.
    #[inline(never)]
    fn reserve(&mut self, latches: &[Option<&Latch>]) -> PyResult<Reservations> {
        if self.observer.is_some() {
            let (mut reserved, mut observed) =
                (self.sections.reserved.borrow_mut(), self.sections.observed.borrow_mut());
            let place = reserved.len();
            let shared = latches.iter().flatten().filter(|latch| latch.is_shared());
            observed.extend(shared.map(|&latch| (place, (latch.into(), self.attachment.depth()))));
            reserved.push(None);
            return Ok(Reservations(place));
        }
        let mut waiter = Waiter::default();
        let shared = || latches.iter().flatten().filter(|latch| latch.is_shared());
        loop {
            let reservations = Reservations(self.sections.reserved.borrow().len());
            let busy = shared().filter(|latch| !self.has_reserved(latch)).find(|&&latch| {
                let is_reserved = latch.try_reserve(waiter.obstacles());
                if is_reserved {
                    self.sections.reserved.borrow_mut().push(Some((latch.into(), self.attachment.depth())));
                }
                !is_reserved
            });
            let Some(busy) = busy else {
                shared().for_each(|latch| waiter.finish(latch));
                return Ok(reservations);
            };
            drop(reservations);
            waiter.wait(busy, waiter.obstacles(), self)?;
        }
    }

    /// The latches of the observed sections that the running native code is in.
    fn observed_latches(&self) -> Vec<NonNull<Latch>> {
        let observed = self.sections.observed.borrow();
        let own = observed.iter().filter(|(_, (_, depth))| *depth == self.attachment.depth());
        own.map(|(_, (latch, _))| *latch).collect()
    }

    /// For an observer: whether the native code that is running would be in a critical section.
    pub fn is_in_observed_section(&self) -> bool {
        !self.observed_latches().is_empty()
    }

    /// For an observer: runs `body`, which may let other threads run, while all who want the lock of `latch` or of a
    /// latch of those sections wait.
    pub fn keeping_others_from<R>(&mut self, latch: Option<&Latch>, body: impl FnOnce(&mut Thread) -> R) -> R {
        // SAFETY: `atomically` borrows each latch for as long as it is listed, which outlasts this call.
        let latches = self.observed_latches().into_iter().map(|latch| unsafe { latch.as_ref() }).chain(latch);
        let reserved: Vec<_> = latches.filter(|latch| latch.try_reserve(RESERVED)).collect();
        let result = body(self);
        for latch in reserved {
            if latch.section.load(Acquire) & SLEEPERS != 0 {
                self.observe(&self.world().section_waiters, Access::Write);
            }
            latch.clear(RESERVED);
        }
        result
    }

    #[inline(never)]
    pub(crate) fn has_reserved(&self, latch: &Latch) -> bool {
        self.sections.reserved.borrow().iter().rev().flatten().any(|(reserved, _)| ptr::eq(reserved.as_ptr(), latch))
    }

    /// Does the runtime's part of a poll, postponing work inside a critical section. Returns whether a collection may
    /// run.
    pub(crate) fn serve_runtime(&self) -> bool {
        let innermost = self.sections.reserved.borrow().iter().rev().flatten().next().map(|(_, depth)| *depth);
        let Some(depth) = innermost else {
            self.attachment.serve();
            return true;
        };
        let own = self.cleanup.take();
        self.attachment.serve();
        self.sections.postponed_cleanup.borrow_mut().append(&mut self.cleanup.replace(own));
        let is_native = depth == self.attachment.depth();
        if is_native && self.attachment.take_request(Requests::COLLECT) {
            self.sections.has_postponed_collection.set(true);
        }
        !is_native
    }

    #[inline]
    fn resume_postponed_work(&self) {
        if !self.sections.postponed_cleanup.borrow().is_empty() {
            self.sections.postponed_cleanup.take().into_iter().for_each(|task| self.queue_cleanup(task));
        }
        if self.sections.has_postponed_collection.take() {
            self.request(Requests::COLLECT);
        }
    }

    /// Stops every other thread permanently, and ends their critical sections. Gives up after `timeout`.
    pub fn abandon_others(&self, timeout: Duration) {
        let Some(stopped) = self.attachment.stop_all(Some(timeout)) else { return };
        stopped.threads().iter().filter_map(|state| self.held(state, &stopped)).for_each(Thread::end_sections);
        std::mem::forget(stopped);
    }

    /// Ends the thread's critical sections early. Call this before anything that may block.
    #[inline]
    pub(crate) fn suspend_sections(&self) {
        self.end_sections();
        self.resume_postponed_work();
    }

    fn end_sections(&self) {
        for (latch, _) in self.sections.reserved.borrow_mut().iter_mut().filter_map(Option::take) {
            // SAFETY: `atomically` borrows each latch for as long as it is listed.
            unsafe { latch.as_ref() }.clear(RESERVED);
        }
    }
}
