//! System calls that may block. Each is the real call, made detached, and a signal wakes the thread out of it.
//!
//! A call raises only if it really blocks, and has done nothing then. Its closure is run again after each `INTR`.
//! The system's own errors are the inner result.

use std::time::Instant;

use pyweft_runtime::{Requests, Wait, WaitTarget};
use pyweft_system::poll::{self, Watch};
use pyweft_system::{Errno, Result};

use super::{Access, Awaited, OUTSIDE};
use crate::prelude::*;

/// What a thread dump says that a call on a pipe, a socket or a terminal waits for.
pub const A_DESCRIPTOR: &str = "a descriptor";

/// What one system call has come to.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Finished,
    /// It moved fewer bytes than it was asked to.
    Short,
    /// A signal ended it before it did anything.
    Interrupted,
}

struct Call<'a> {
    awaited: &'static str,
    step: &'a mut (dyn FnMut() -> Step + Send),
    /// It has moved bytes, so it must return their count and not raise.
    has_moved: bool,
}

impl Thread {
    /// Makes a call that may block. `awaited` says on what, for thread dumps.
    pub fn blocking_call<R: Send>(
        &mut self,
        awaited: &'static str,
        mut call: impl FnMut() -> Result<R> + Send,
    ) -> PyResult<Result<R>> {
        let mut result = Err(Errno::INTR);
        self.complete(awaited, &mut || {
            result = call();
            if let Err(Errno::INTR) = result { Step::Interrupted } else { Step::Finished }
        })?;
        Ok(result)
    }

    /// Makes a call that would block until it has moved `total` bytes. It is told how many have been moved so far.
    ///
    /// The count is short where the kernel's would be, and if an interrupt is due, which is then raised at the next
    /// delivery point. A wake for any other reason does not show.
    pub fn blocking_transfer(
        &mut self,
        total: usize,
        mut call: impl FnMut(usize) -> Result<usize> + Send,
    ) -> PyResult<Result<usize>> {
        let (mut moved, mut failure) = (0, None);
        self.complete(A_DESCRIPTOR, &mut || match call(moved) {
            Ok(count) => {
                moved += count;
                if count > 0 && moved < total { Step::Short } else { Step::Finished }
            }
            Err(Errno::INTR) => Step::Interrupted,
            Err(error) => {
                failure = Some(error);
                Step::Finished
            }
        })?;
        Ok(failure.filter(|_| moved == 0).map_or(Ok(moved), Err))
    }

    /// Gives a write's count to Python code. If a signal cut it short, the handler runs first and may raise, as in CPython.
    pub fn report_written(&mut self, count: usize, total: usize) -> PyResult<usize> {
        if count < total {
            self.check_signals().or_else(|raised| self.raise_unless_masked(raised))?;
        }
        Ok(count)
    }

    fn complete(&mut self, awaited: &'static str, step: &mut (dyn FnMut() -> Step + Send)) -> PyResult<()> {
        let mut call = Call { awaited, step, has_moved: false };
        let Some(observer) = self.observer() else { return self.pursue(&mut call, None).map(drop) };
        // The observer does the waiting, so each attempt lasts only as long as it says.
        self.observe_at(OUTSIDE, || Access::Write);
        if self.pursue(&mut call, Some(Instant::now()))? {
            return Ok(());
        }
        let mut attempt = |patience, t: &mut Thread| {
            let (mut has_acted, Call { awaited, step, has_moved }) = (false, &mut call);
            let mut noting = || {
                let outcome = step();
                has_acted |= outcome != Step::Interrupted;
                outcome
            };
            let mut noted = Call { awaited, step: &mut noting, has_moved: *has_moved };
            let is_finished = t.pursue(&mut noted, Instant::now().checked_add(patience));
            *has_moved = noted.has_moved;
            if has_acted {
                t.observe_at(OUTSIDE, || Access::Write);
            }
            is_finished
        };
        match self.wait_observed(&*observer, Awaited::Descriptors(&mut attempt), None) {
            Err(raised) if call.has_moved => self.rescue_interrupt(raised),
            waited => waited.map(drop),
        }
    }

    /// Repeats the call until it is over, or until it is found blocked after `deadline`, which gives false.
    fn pursue(&mut self, call: &mut Call<'_>, deadline: Option<Instant>) -> PyResult<bool> {
        loop {
            self.prepare_to_block();
            self.give_back_credit();
            // The request outlives the finalisers that it was made for, and would cut the call short for nothing.
            if !self.has_cleanup() {
                self.attachment.take_request(Requests::FINALIZE);
            }
            let (mut step, wait) = (Step::Interrupted, Wait { deadline, masks: &|scope| self.mask_in_wait(scope) });
            let was_signalled = (self.attachment)
                .make_system_call(wait, WaitTarget::Other(call.awaited), &mut || step = (call.step)())
                .map_err(|error| runtime_error(format!("cannot set up the signal that wakes this thread: {error}")))?;
            match step {
                Step::Short if was_signalled => call.has_moved = true,
                Step::Short | Step::Finished => return Ok(true),
                Step::Interrupted if deadline.is_some_and(|deadline| Instant::now() >= deadline) => return Ok(false),
                Step::Interrupted => {}
            }
            if !call.has_moved {
                self.serve_in_wait()?;
                self.poll_in_wait()?;
            } else if self.serve_without_raising() {
                return Ok(true);
            }
        }
    }

    /// Runs finalisers and pending calls, and says whether something is due that could raise.
    fn serve_without_raising(&mut self) -> bool {
        self.attachment.take_request(Requests::FINALIZE);
        self.run_cleanup();
        while let Some(call) = self.attachment.take_call() {
            // Only a thread that is ending refuses the exception.
            _ = call(self).or_else(|raised| self.raise_later(raised));
        }
        self.attachment.must_stop_waiting(&|scope| self.mask_in_wait(scope))
    }

    /// Lets an observer switch threads before a call that takes something from others, as it may before a lock.
    pub fn offer_turn(&mut self, may_block: impl FnOnce() -> bool) -> PyResult<()> {
        match self.observer().filter(|_| may_block()) {
            Some(observer) => {
                self.wait_observed(&*observer, Awaited::Descriptors(&mut |_, _| Ok(true)), None).map(drop)
            }
            None => Ok(()),
        }
    }

    /// The system's `poll`. Descriptors that are ready already win over a deadline that has passed.
    pub fn wait_for_descriptors(&mut self, watches: &mut [Watch], deadline: Option<Instant>) -> PyResult<bool> {
        let mut wait = |deadline: Option<Instant>, t: &mut Thread| {
            let mut result = Ok(false);
            let step = &mut || {
                result =
                    poll::poll(watches, deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())));
                if result == Err(Errno::INTR) { Step::Interrupted } else { Step::Finished }
            };
            t.pursue(&mut Call { awaited: A_DESCRIPTOR, step, has_moved: false }, None)?;
            result.map_err(|error| exceptions::os_error(error, &[], t))
        };
        let Some(observer) = self.observer() else { return wait(deadline, self) };
        let mut wait_for = |length, t: &mut Thread| wait(Instant::now().checked_add(length), t);
        self.wait_observed(&*observer, Awaited::Descriptors(&mut wait_for), deadline)
    }

    /// Waits for `events` of one descriptor. One that is closed or broken counts as ready.
    pub fn wait_for_descriptor(&mut self, descriptor: i32, events: i16, deadline: Option<Instant>) -> PyResult<bool> {
        // `poll` passes over a negative descriptor, and would wait for ever.
        Ok(descriptor < 0 || self.wait_for_descriptors(&mut [Watch::new(descriptor, events)], deadline)?)
    }
}
