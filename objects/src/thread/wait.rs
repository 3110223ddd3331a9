//! Blocking. Every wait here is detached, runs signal handlers and pending calls, and ends when interrupted.
//!
//! Each wait returns `Ok(true)` if the awaited event has happened, and `Ok(false)` at the deadline. A wait that raises
//! has had no effect. A deadline of `None` means no deadline.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use pyweft_runtime::{Attachment, Lock, Wait, WaitQueue, WaitTarget, Wake};

use super::{Awaited, Notice, Observer, Python, try_current};
use crate::prelude::*;

/// An observed thread computes every deadline from this instant, so that its observer can recover each exact timeout.
static VIRTUAL_START: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(super) fn virtual_timeout(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(*VIRTUAL_START)
}

/// The deadline that is `timeout` from now, or `None` if that is too far away to represent.
pub fn deadline_after(timeout: Duration) -> Option<Instant> {
    let is_virtual = try_current().is_some_and(|thread| thread.observer.is_some());
    if is_virtual { *VIRTUAL_START } else { Instant::now() }.checked_add(timeout)
}

impl Thread {
    pub(super) fn prepare_to_block(&mut self) {
        self.stepping_depth.set(super::steps::NOT_STEPPING);
        self.suspend_sections();
        #[cfg(debug_assertions)]
        self.count_delivery_point(Thread::mask_in_wait);
    }

    fn wait(
        &mut self,
        deadline: Option<Instant>,
        mut block: impl FnMut(&Attachment<Python>, Wait<'_>) -> Wake<Python>,
    ) -> PyResult<bool> {
        loop {
            self.prepare_to_block();
            // Run queued finalisers first, since another thread may be waiting for one.
            self.attachment.serve();
            self.run_cleanup();
            self.give_back_credit();
            match block(&self.attachment, Wait { deadline, masks: &|scope| self.mask_in_wait(scope) }) {
                Wake::Granted => return Ok(true),
                Wake::TimedOut => return Ok(false),
                Wake::Interrupted(delivery) => return Err(self.deliver(delivery)),
                Wake::Poll => self.serve_in_wait()?,
            }
        }
    }

    #[cold]
    pub(super) fn wait_observed(
        &mut self,
        by: &dyn Observer,
        awaited: Awaited<'_>,
        deadline: Option<Instant>,
    ) -> PyResult<bool> {
        self.attachment.serve();
        self.run_cleanup();
        by.wait(awaited, deadline.map(virtual_timeout), self)
    }

    /// For an observer that simulates a wait: raises the interrupt that would end a real wait, if there is one.
    pub fn poll_in_wait(&mut self) -> PyResult<()> {
        match self.attachment.take_interrupt_under(&|scope| self.mask_in_wait(scope)) {
            Some(delivery) => Err(self.deliver(delivery)),
            None => Ok(()),
        }
    }

    /// Sleeps until the deadline, or until interrupted.
    pub fn sleep_until(&mut self, deadline: Option<Instant>) -> PyResult<()> {
        match self.observer() {
            Some(observer) => self.wait_observed(&*observer, Awaited::Time, deadline).map(drop),
            None => self.really_sleep_until(deadline),
        }
    }

    fn really_sleep_until(&mut self, deadline: Option<Instant>) -> PyResult<()> {
        self.wait(deadline, |attachment, wait| attachment.sleep(wait)).map(drop)
    }

    /// Takes `lock` if it is free.
    #[inline]
    pub fn try_acquire(&mut self, lock: &Arc<Lock>) -> PyResult<bool> {
        match self.observer() {
            Some(observer) => self.wait_observed(&*observer, Awaited::Lock(lock), Some(*VIRTUAL_START)),
            None => Ok(lock.try_acquire(self.attachment.state().id())),
        }
    }

    /// Releases `lock`. Returns false if it was not locked.
    #[inline]
    pub fn release(&mut self, lock: &Arc<Lock>) -> bool {
        self.notify(Notice::Releasing(lock));
        lock.release()
    }

    /// Takes `lock`. If it is free, this does not poll.
    #[inline]
    pub fn acquire(&mut self, lock: &Arc<Lock>, deadline: Option<Instant>) -> PyResult<bool> {
        if let Some(observer) = self.observer() {
            return self.wait_observed(&*observer, Awaited::Lock(lock), deadline);
        }
        if lock.try_acquire(self.attachment.state().id()) {
            return Ok(true);
        }
        self.wait(deadline, |attachment, wait| lock.acquire(attachment, wait))
    }

    /// Waits for one notification of `queue`, if `must_wait` returns true. `must_wait` runs with the queue locked.
    pub fn wait_if(
        &mut self,
        queue: &WaitQueue,
        target: &WaitTarget,
        deadline: Option<Instant>,
        must_wait: impl Fn() -> bool,
    ) -> PyResult<bool> {
        if let Some(observer) = self.observer() {
            return self.wait_observed(&*observer, Awaited::Queue { queue, target, must_wait: &must_wait }, deadline);
        }
        self.wait(deadline, |attachment, wait| queue.wait_if(attachment, wait, target.clone(), &must_wait))
    }

    /// Runs work that no signal can interrupt on a helper thread. An interrupt ends the wait, and abandons the helper.
    pub fn run_aside<R: Send + 'static>(
        &mut self,
        awaited: &'static str,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> PyResult<R> {
        let ending = Arc::new((AtomicBool::new(false), WaitQueue::default()));
        let announced = Arc::clone(&ending);
        let helper = pyweft_system::threads::spawn_helper(std::thread::Builder::new(), move || {
            let result = work();
            announced.0.store(true, Release);
            announced.1.notify_all();
            result
        });
        let helper = helper.map_err(|error| match error.kind() {
            std::io::ErrorKind::OutOfMemory => memory_error(),
            _ => exceptions::os_error(error, &[], self),
        })?;
        let is_running = || !ending.0.load(Acquire);
        self.wait(None, |attachment, wait| ending.1.wait_if(attachment, wait, WaitTarget::Other(awaited), is_running))?;
        self.detached(|| helper.join()).map_err(|_| system_error("a helper thread has panicked"))
    }

    /// Calls `attempt`, with exponential backoff, until it returns a value. Use it for events that cannot be waited on.
    pub fn retry_until<R>(&mut self, mut attempt: impl FnMut(&mut Thread) -> PyResult<Option<R>>) -> PyResult<R> {
        const LONGEST_PAUSE: Duration = Duration::from_millis(10);
        let mut pause = Duration::from_micros(50);
        loop {
            if let Some(result) = attempt(self)? {
                return Ok(result);
            }
            self.really_sleep_until(Instant::now().checked_add(pause))?;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
