//! Polling: where a thread serves requests and interrupts are delivered.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_runtime::{Delivery, Requests};

use super::Python;
use crate::Handle;
use crate::heap::collector;
use crate::prelude::*;

/// Makes the exception that an interrupt raises, on the thread that it is delivered to.
pub type Interrupt = Box<dyn FnOnce(&mut Thread) -> Raised + Send>;

pub type PendingCall = Box<dyn FnOnce(&mut Thread) -> PyResult<()> + Send>;

impl BaseException {
    /// Whether an interrupt raised this exception, rather than the code that it is passing through.
    pub fn is_interrupt(&self) -> bool {
        self.was_injected.load(Relaxed)
    }

    /// Makes this an ordinary exception, once it has ended the work that it was sent to. Others may get it as a result.
    pub fn end_interrupt(&self) {
        self.was_injected.store(false, Relaxed);
    }

    /// An interrupt that raises this exception object, for a thread of the same interpreter.
    pub fn into_interrupt(this: Ref<BaseException>, t: &Thread) -> Interrupt {
        let handle = Handle::new(this.into(), t);
        Box::new(move |t| match handle.get(t).map(Value::into_ref) {
            Some(Ok(exception)) => Raised::from_exception(exception),
            _ => system_error("an interrupt came from another interpreter"),
        })
    }
}

impl Thread {
    /// A delivery point: serves pending requests, and raises a pending interrupt. Every loop whose length depends on
    /// the program must call this.
    #[inline(always)]
    pub fn poll(&mut self) -> PyResult<()> {
        if self.attachment.has_requests() { self.serve_requests() } else { Ok(()) }
    }

    #[cold]
    pub fn serve_requests(&mut self) -> PyResult<()> {
        #[cfg(debug_assertions)]
        self.count_delivery_point(Thread::mask);
        // Put off signal handlers and pending calls while the library may hold a lock, since taking it would deadlock.
        self.serve(!(self.attachment.has_signal_or_call() && self.masking(None).may_hold_lock))
    }

    /// A poll inside a wait, where the library holds no lock of its own.
    pub(super) fn serve_in_wait(&mut self) -> PyResult<()> {
        self.serve(true)
    }

    fn serve(&mut self, runs_handlers: bool) -> PyResult<()> {
        let may_collect = self.serve_runtime();
        if self.attachment.take_request(Requests::FINALIZE) {
            self.run_cleanup();
        }
        if self.attachment.take_request(Requests::HOOKS) {
            (self.world().engine.refresh_hooks)(self);
        }
        if may_collect && self.attachment.take_request(Requests::COLLECT) {
            collector::collect_as_due(self);
        }
        if self.attachment.take_request(Requests::MEMORY) {
            self.settle_memory()?;
        }
        if runs_handlers {
            self.check_signals().or_else(|raised| self.raise_unless_masked(raised))?;
            while let Some(call) = self.attachment.take_call() {
                call(self).or_else(|raised| self.raise_unless_masked(raised))?;
            }
        }
        self.observer().inspect(|observer| observer.poll(self));
        match self.attachment.take_interrupt_under(&|scope| self.mask(scope)) {
            Some(delivery) => Err(self.deliver(delivery)),
            None => Ok(()),
        }
    }

    /// Runs the handlers of pending signals. Call it after `EINTR`, and after a call that may signal its own process.
    pub fn check_signals(&mut self) -> PyResult<()> {
        match self.world().run_signal_handlers.get() {
            Some(run) if self.attachment.take_request(Requests::SIGNAL) => run(self),
            _ => Ok(()),
        }
    }

    pub(super) fn deliver(&mut self, delivery: Delivery<Python>) -> Raised {
        let raised = match delivery {
            Delivery::Exception(make) => make(self),
            Delivery::Cancel => Raised::bare::<exceptions::Cancelled>(),
        };
        raised.exception().was_injected.store(true, Relaxed);
        raised
    }

    /// Signal handlers and pending calls run at once, but their exceptions obey the masks, like any interrupt.
    pub(super) fn raise_unless_masked(&mut self, raised: Raised) -> PyResult<()> {
        if self.mask(None).is_some() { self.raise_later(raised) } else { Err(raised) }
    }

    /// Queues `raised` as an interrupt for this thread. Returns it as `Err` if the thread is ending.
    pub(super) fn raise_later(&mut self, raised: Raised) -> PyResult<()> {
        let interrupt = BaseException::into_interrupt(raised.exception().clone(), self);
        self.attachment.state().inject(interrupt).map(drop).map_err(|_| raised)
    }

    /// Queues an interrupt again after it has reached code that cannot propagate it, such as a finaliser. Returns any
    /// other exception as `Err`.
    pub(super) fn rescue_interrupt(&mut self, raised: Raised) -> PyResult<()> {
        if !raised.exception().is_interrupt() {
            return Err(raised);
        }
        let comes_again = self.restart_timeout_that_raised(&raised)
            || (raised.is::<exceptions::Cancelled>() && self.attachment.state().is_cancelled());
        if comes_again { Ok(()) } else { self.raise_later(raised) }
    }

    /// Raises `RecursionError` if the machine stack is nearly full. `doing` ends the message, as in " in comparison".
    #[inline(always)]
    pub fn check_stack(&self, doing: &str) -> PyResult<()> {
        if self.attachment.has_stack_room() { Ok(()) } else { Err(recursion_error(doing)) }
    }
}
