//! System calls that may block. The thread detaches and makes the real call, and a signal interrupts it if necessary.
//!
//! A call raises an interrupt only if it really blocks, and has then had no effect. Its closure runs again after each
//! `EINTR`. In the nested results, the outer error is a Python exception and the inner one is the system's error.

use std::time::Instant;

use pyweft_runtime::{Requests, Wait, WaitTarget};
use pyweft_system::poll::{self, Watch};
use pyweft_system::{Errno, Result};

use super::{Access, Awaited, OUTSIDE};
use crate::prelude::*;

/// What a thread dump shows as the target of a call that blocks on a pipe, a socket or a terminal.
pub const A_DESCRIPTOR: &str = "a descriptor";

/// The outcome of one system call.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Finished,
    /// The call transferred fewer bytes than were asked for.
    Short,
    /// A signal ended the call before it did anything.
    Interrupted,
}

struct Call<'a> {
    awaited: &'static str,
    step: &'a mut (dyn FnMut() -> Step + Send),
    /// The call has transferred bytes, so it must return their count instead of raising.
    has_moved: bool,
}

impl Thread {
    /// Makes a call that may block. `awaited` describes what it blocks on, for thread dumps.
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

    /// Makes a call that blocks until it has transferred `total` bytes. `call` gets the number transferred so far.
    ///
    /// The count is short if the kernel's own is, or if an interrupt is due. That interrupt is raised at the next
    /// delivery point. After a wake for any other reason, the transfer continues.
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

    /// Returns a write's count. If a signal cut the write short, its handler runs first and may raise, as in CPython.
    pub fn report_written(&mut self, count: usize, total: usize) -> PyResult<usize> {
        if count < total {
            self.check_signals().or_else(|raised| self.raise_unless_masked(raised))?;
        }
        Ok(count)
    }

    fn complete(&mut self, awaited: &'static str, step: &mut (dyn FnMut() -> Step + Send)) -> PyResult<()> {
        let mut call = Call { awaited, step, has_moved: false };
        let Some(observer) = self.observer() else { return self.repeat_call(&mut call, None).map(drop) };
        // The observer does the waiting, and says how long each attempt may last.
        self.observe_at(OUTSIDE, || Access::Write);
        if self.repeat_call(&mut call, Some(Instant::now()))? {
            return Ok(());
        }
        let mut attempt = |timeout, t: &mut Thread| {
            let (mut has_acted, Call { awaited, step, has_moved }) = (false, &mut call);
            let mut noting = || {
                let outcome = step();
                has_acted |= outcome != Step::Interrupted;
                outcome
            };
            let mut noted = Call { awaited, step: &mut noting, has_moved: *has_moved };
            let is_finished = t.repeat_call(&mut noted, Instant::now().checked_add(timeout));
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

    /// Repeats the call until it finishes. Returns false if it is still blocked after `deadline`.
    fn repeat_call(&mut self, call: &mut Call<'_>, deadline: Option<Instant>) -> PyResult<bool> {
        loop {
            self.prepare_to_block();
            self.give_back_credit();
            // `FINALIZE` can stay set after its finalisers have run, and would interrupt the call needlessly.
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

    /// Runs finalisers and pending calls. Returns whether a signal handler or an interrupt is due, which could raise.
    fn serve_without_raising(&mut self) -> bool {
        self.attachment.take_request(Requests::FINALIZE);
        self.run_cleanup();
        while let Some(call) = self.attachment.take_call() {
            // Only a thread that is ending refuses the exception.
            _ = call(self).or_else(|raised| self.raise_later(raised));
        }
        self.attachment.must_stop_waiting(&|scope| self.mask_in_wait(scope))
    }

    /// Lets an observer switch threads before a call that competes with other threads, as it may before a lock.
    pub fn offer_turn(&mut self, may_block: impl FnOnce() -> bool) -> PyResult<()> {
        match self.observer().filter(|_| may_block()) {
            Some(observer) => {
                self.wait_observed(&*observer, Awaited::Descriptors(&mut |_, _| Ok(true)), None).map(drop)
            }
            None => Ok(()),
        }
    }

    /// Waits with `poll(2)`. Descriptors that are already ready are reported even if the deadline has passed.
    pub fn wait_for_descriptors(&mut self, watches: &mut [Watch], deadline: Option<Instant>) -> PyResult<bool> {
        let mut wait = |deadline: Option<Instant>, t: &mut Thread| {
            let mut result = Ok(false);
            let step = &mut || {
                result =
                    poll::poll(watches, deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())));
                if result == Err(Errno::INTR) { Step::Interrupted } else { Step::Finished }
            };
            t.repeat_call(&mut Call { awaited: A_DESCRIPTOR, step, has_moved: false }, None)?;
            result.map_err(|error| exceptions::os_error(error, &[], t))
        };
        let Some(observer) = self.observer() else { return wait(deadline, self) };
        let mut wait_for = |length, t: &mut Thread| wait(Instant::now().checked_add(length), t);
        self.wait_observed(&*observer, Awaited::Descriptors(&mut wait_for), deadline)
    }

    /// Waits for `events` on one descriptor. A closed or broken descriptor counts as ready.
    pub fn wait_for_descriptor(&mut self, descriptor: i32, events: i16, deadline: Option<Instant>) -> PyResult<bool> {
        // `poll` ignores a negative descriptor, and would wait for ever.
        Ok(descriptor < 0 || self.wait_for_descriptors(&mut [Watch::new(descriptor, events)], deadline)?)
    }
}
