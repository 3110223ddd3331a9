//! Masks, shields, timeouts and jobs: the regions of a thread's work that affect when interrupts are raised.
//!
//! Each thread has a stack of open shields and timeouts. Those that a generator opened are removed when it yields, and
//! restored when it resumes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyweft_runtime::{Mask, Ticket, Undelivered};

use super::wait::virtual_timeout;
use super::{Interrupt, Notice, Python};
use crate::prelude::*;

#[derive(Clone, Trace)]
pub(crate) struct InterruptScope {
    /// The context manager that opened this scope.
    owner: Value,
    /// How many frames and how many generators were running when the scope was opened.
    depth: usize,
    generator_level: usize,
    /// `None` for a shield.
    timeout: Option<Timeout>,
}

#[derive(Clone, Trace)]
struct Timeout {
    serial: u64,
    #[trace(skip)]
    deadline: Instant,
    /// Set while the timeout is armed in the runtime.
    #[trace(skip)]
    ticket: Option<Ticket>,
    /// The exception that the timeout has raised, if it has.
    raised: Option<Value>,
}

/// The shields and timeouts of a suspended generator.
#[derive(Trace)]
#[class(name = "scopes", module = "pyweft")]
struct SuspendedScopes {
    scopes: Vec<InterruptScope>,
    /// The thread's depth at the yield.
    depth: usize,
}

/// How running code holds interrupts back.
#[derive(Clone, Copy, Default)]
pub struct Masking {
    /// The strongest mask that also covers what the masked code calls.
    pub mask: Option<Mask>,
    /// Whether the standard library is doing its own bookkeeping, and has not called the program's code.
    pub is_in_library: bool,
    /// Whether the library may be holding one of its own locks, which a signal handler could try to take.
    pub may_hold_lock: bool,
}

/// The point in the stack above which masks apply to one interrupt. A timeout ignores the masks outside its own scope.
#[derive(Clone, Copy, Default)]
pub(super) struct Floor {
    pub(super) frames: usize,
    pub(super) scopes: usize,
    /// Whether the mask of native code, such as a finaliser's, lies below the floor and so is ignored.
    pub(super) is_above_native_mask: bool,
}

impl Thread {
    /// The strongest mask over the running code. Given a timeout, only masks inside its scope count.
    pub fn mask(&self, timeout: Option<Ticket>) -> Option<Mask> {
        let masking = self.masking(timeout);
        masking.mask.max(masking.is_in_library.then_some(Mask::Library))
    }

    /// The mask that applies to a blocking wait. Set-up and library bookkeeping are unmasked there, since they have
    /// done nothing yet while they wait.
    pub fn mask_in_wait(&self, timeout: Option<Ticket>) -> Option<Mask> {
        self.masking(timeout).mask.filter(|&mask| mask != Mask::Entry)
    }

    pub(super) fn masking(&self, timeout: Option<Ticket>) -> Masking {
        let own_floor = || {
            let place = self.scopes.iter().position(|scope| scope.ticket() == timeout)?;
            Some(Floor { frames: self.scopes[place].depth.saturating_sub(1), scopes: place, ..Floor::default() })
        };
        self.masking_above(timeout.and_then(|ticket| self.alarm.floor(ticket).or_else(own_floor)).unwrap_or_default())
    }

    pub(super) fn masking_above(&self, floor: Floor) -> Masking {
        let is_shielded = self.scopes.iter().skip(floor.scopes).any(|scope| scope.timeout.is_none());
        let frames = self.attachment.depth().saturating_sub(floor.frames.max(self.job_depth));
        let masking = (self.world().engine.frame_masking)(self, frames);
        let native = self.mask.filter(|_| !floor.is_above_native_mask);
        Masking { mask: native.max(is_shielded.then_some(Mask::Shield)).max(masking.mask), ..masking }
    }

    /// Runs `body`, and all that it calls, under `mask`.
    pub fn masked<R>(&mut self, mask: Mask, body: impl FnOnce(&mut Thread) -> R) -> R {
        let outer = self.mask;
        self.mask = outer.max(Some(mask));
        let result = body(self);
        self.mask = outer;
        result
    }

    /// Runs `body` as the thread's job. The callers' masks do not apply to it, and a cancellation ends when it does.
    pub fn run_job<R>(&mut self, body: impl FnOnce(&mut Thread) -> R) -> (R, Undelivered<Python>) {
        let outer = (self.mask.take(), std::mem::replace(&mut self.job_depth, self.attachment.depth()));
        let result = body(self);
        (self.mask, self.job_depth) = outer;
        drop(self.take_scopes_from(0));
        (result, self.attachment.end_job())
    }

    /// Holds interrupts back until [`close_scope`](Self::close_scope).
    pub fn open_shield(&mut self, owner: &Value) -> PyResult<()> {
        self.open_scope(owner, None)
    }

    /// Raises `Cancelled`, once, at the first delivery point between `deadline` and [`close_scope`](Self::close_scope).
    pub fn open_timeout(&mut self, owner: &Value, deadline: Instant) -> PyResult<()> {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        let serial = NEXT_SERIAL.fetch_add(1, Relaxed);
        self.open_scope(owner, Some(Timeout { serial, deadline, ticket: None, raised: None }))
    }

    fn open_scope(&mut self, owner: &Value, timeout: Option<Timeout>) -> PyResult<()> {
        let (depth, generator_level) = (self.attachment.depth(), self.handled.len());
        memory::push(&mut self.scopes, InterruptScope { owner: owner.clone(), depth, generator_level, timeout })?;
        self.start_timer(self.scopes.len() - 1).map_err(|error| {
            self.scopes.pop();
            runtime_error(format!("can't start the timer thread: {error}"))
        })
    }

    /// Ends the innermost scope that `owner` opened. Returns the exception that its timeout raised, if any.
    pub fn close_scope(&mut self, owner: &Value) -> PyResult<Option<Value>> {
        let place = self.scopes.iter().rposition(|scope| scope.owner.is(owner));
        let place = place.ok_or_else(|| runtime_error(format!("this {} is not open here", owner.type_name())))?;
        let mut scope = self.scopes.remove(place);
        self.stop_timer(&mut scope);
        let raised = scope.timeout.and_then(|timeout| timeout.raised);
        if let Some(exception) = raised.as_ref().and_then(Value::downcast::<BaseException>) {
            exception.end_interrupt();
        }
        Ok(raised)
    }

    /// Removes the scopes of the running generator, which is about to yield. Call this before `pop_handled`.
    #[inline(always)]
    pub fn suspend_scopes(&mut self) -> Option<Value> {
        if self.scopes.is_empty() { None } else { self.suspend_open_scopes() }
    }

    #[cold]
    fn suspend_open_scopes(&mut self) -> Option<Value> {
        let outer = self.scopes.iter().take_while(|scope| scope.generator_level < self.handled.len()).count();
        let scopes = self.take_scopes_from(outer);
        (!scopes.is_empty()).then(|| Value::new(SuspendedScopes { scopes, depth: self.attachment.depth() }))
    }

    /// Restores the scopes of a generator that is resuming. Call this after `push_handled`.
    #[cold]
    pub fn resume_scopes(&mut self, suspended: Option<Value>) {
        let Some(suspended) = suspended.as_ref().and_then(Value::downcast::<SuspendedScopes>) else { return };
        for mut scope in suspended.scopes.iter().cloned() {
            scope.depth = (scope.depth + self.attachment.depth()).saturating_sub(suspended.depth);
            scope.generator_level = self.handled.len();
            self.scopes.push(scope);
            if let Err(error) = self.start_timer(self.scopes.len() - 1) {
                self.report_unraisable(
                    runtime_error(error.to_string()),
                    "Exception ignored while resuming a timeout",
                    None,
                );
            }
        }
    }

    /// The open timeouts that have raised nothing yet, and their lengths. An observer makes them expire.
    pub fn open_timeouts(&self) -> impl Iterator<Item = (Ticket, Duration)> {
        let timeouts = self.scopes.iter().filter_map(|scope| scope.timeout.as_ref());
        let pending = timeouts.filter(|timeout| timeout.raised.is_none());
        pending.filter_map(|timeout| Some((timeout.ticket?, virtual_timeout(timeout.deadline))))
    }

    /// If an open timeout raised `raised`, arms that timeout to raise again, and returns true.
    pub(super) fn restart_timeout_that_raised(&mut self, raised: &Raised) -> bool {
        let place = self.scopes.iter_mut().position(|scope| {
            let timeout = scope.timeout.as_mut();
            timeout.is_some_and(|timeout| timeout.raised.take_if(|own| own.is(raised.as_value())).is_some())
        });
        place.is_some_and(|place| self.start_timer(place).is_ok())
    }

    pub(super) fn take_scopes_from(&mut self, first: usize) -> Vec<InterruptScope> {
        let mut scopes = self.scopes.split_off(first);
        scopes.iter_mut().for_each(|scope| self.stop_timer(scope));
        scopes
    }

    fn start_timer(&mut self, place: usize) -> std::io::Result<()> {
        if let Some(timeout) = self.scopes[place].timeout.as_mut().filter(|timeout| timeout.raised.is_none()) {
            let serial = timeout.serial;
            let interrupt: Interrupt = Box::new(move |t| t.time_out(serial));
            timeout.ticket = Some(match self.observer {
                Some(_) => self.attachment.arm_timeout(interrupt),
                None => self.attachment.start_timeout(timeout.deadline, interrupt)?,
            });
            self.notify(Notice::OpenedTimeout);
        }
        Ok(())
    }

    fn stop_timer(&self, scope: &mut InterruptScope) {
        if let Some(timeout) = &mut scope.timeout
            && let Some(ticket) = timeout.ticket.take()
        {
            self.attachment.end_timeout(timeout.deadline, ticket);
        }
    }

    /// Makes a timeout's exception. It is `Cancelled` until the scope ends, since an `except OSError` inside the scope
    /// would swallow a `TimeoutError`.
    fn time_out(&mut self, serial: u64) -> Raised {
        let raised = Raised::new::<exceptions::Cancelled>("timed out");
        let mut timeouts = self.scopes.iter_mut().filter_map(|scope| scope.timeout.as_mut());
        if let Some(timeout) = timeouts.find(|timeout| timeout.serial == serial) {
            timeout.raised = Some(raised.as_value().clone());
        }
        raised
    }
}

impl InterruptScope {
    fn ticket(&self) -> Option<Ticket> {
        self.timeout.as_ref()?.ticket
    }
}
