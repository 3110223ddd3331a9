//! Blocking. Every wait here is detached, runs signal handlers and pending calls, and ends when interrupted.
//!
//! Each gives `Ok(true)` if what it waited for has happened, and `Ok(false)` at the deadline. When it raises, it has
//! done nothing. A deadline of `None` is never.

use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use libc::pollfd;
use pyweft_runtime::{Attachment, Lock, Wait, WaitQueue, WaitTarget, Wake};

use super::Python;
use crate::prelude::*;

/// The deadline that lies `timeout` ahead. One too far off to tell from never is never.
pub fn deadline_after(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}

impl Thread {
    fn wait(
        &mut self,
        deadline: Option<Instant>,
        mut block: impl FnMut(&Attachment<Python>, Wait<'_>) -> io::Result<Wake<Python>>,
    ) -> PyResult<bool> {
        loop {
            // A finaliser that is due may be what another thread is waiting for.
            self.attachment.serve();
            self.run_cleanup();
            let wake = block(&self.attachment, Wait { deadline, masks: &|scope| self.mask(scope) });
            match wake.map_err(|error| exceptions::os_error(error, &[], self))? {
                Wake::Granted => return Ok(true),
                Wake::TimedOut => return Ok(false),
                Wake::Interrupted(delivery) => return Err(self.deliver(delivery)),
                Wake::Poll => self.serve_requests()?,
            }
        }
    }

    /// Waits for the deadline alone.
    pub fn sleep_until(&mut self, deadline: Option<Instant>) -> PyResult<()> {
        self.wait(deadline, |attachment, wait| Ok(attachment.sleep(wait))).map(drop)
    }

    /// Takes `lock`. A free one is taken without a poll.
    #[inline]
    pub fn acquire(&mut self, lock: &Arc<Lock>, deadline: Option<Instant>) -> PyResult<bool> {
        if lock.try_acquire(self.attachment.state().id()) {
            return Ok(true);
        }
        self.wait(deadline, |attachment, wait| Ok(lock.acquire(attachment, wait)))
    }

    /// Waits for one notification of `queue`, unless `must_wait`, which runs with the queue locked, says not to.
    pub fn wait_if(
        &mut self,
        queue: &WaitQueue,
        target: &WaitTarget,
        deadline: Option<Instant>,
        must_wait: impl Fn() -> bool,
    ) -> PyResult<bool> {
        self.wait(deadline, |attachment, wait| Ok(queue.wait_if(attachment, wait, target.clone(), &must_wait)))
    }

    /// The system's `poll`. Descriptors that are ready already win over a deadline that has passed.
    pub fn wait_for_descriptors(&mut self, descriptors: &mut [pollfd], deadline: Option<Instant>) -> PyResult<bool> {
        self.wait(deadline, |attachment, wait| attachment.wait_for_descriptors(descriptors, wait))
    }

    /// Waits until reading would not block. A descriptor that is closed or broken counts as ready.
    pub fn wait_readable(&mut self, descriptor: RawFd, deadline: Option<Instant>) -> PyResult<bool> {
        self.wait_for_event(descriptor, libc::POLLIN, deadline)
    }

    /// Waits until there is room to write. On a blocking pipe, that is room for `PIPE_BUF` bytes and no more.
    pub fn wait_writable(&mut self, descriptor: RawFd, deadline: Option<Instant>) -> PyResult<bool> {
        self.wait_for_event(descriptor, libc::POLLOUT, deadline)
    }

    fn wait_for_event(&mut self, fd: RawFd, events: libc::c_short, deadline: Option<Instant>) -> PyResult<bool> {
        // `poll` passes over a negative descriptor, and would wait for ever.
        Ok(fd < 0 || self.wait_for_descriptors(&mut [pollfd { fd, events, revents: 0 }], deadline)?)
    }

    /// For what has no descriptor to watch: tries `attempt` after ever longer sleeps until it gives something.
    pub fn retry_until<R>(&mut self, mut attempt: impl FnMut(&mut Thread) -> PyResult<Option<R>>) -> PyResult<R> {
        const LONGEST_PAUSE: Duration = Duration::from_millis(10);
        let mut pause = Duration::from_micros(50);
        loop {
            if let Some(result) = attempt(self)? {
                return Ok(result);
            }
            self.sleep_until(deadline_after(pause))?;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
