//! Polling: where a thread serves requests and interrupts are delivered.

use pyweft_runtime::{Delivery, Mask, Requests, Ticket};

use super::Python;
use crate::heap::collector;
use crate::prelude::*;

/// Makes the exception that an interrupt raises, on the thread that it is delivered to.
pub type Interrupt = Box<dyn FnOnce(&mut Thread) -> Raised + Send>;

pub type PendingCall = Box<dyn FnOnce(&mut Thread) -> PyResult<()> + Send>;

impl Thread {
    /// A delivery point. Every loop whose length a program chooses calls this.
    #[inline(always)]
    pub fn poll(&mut self) -> PyResult<()> {
        if self.attachment.has_requests() { self.serve_requests() } else { Ok(()) }
    }

    #[cold]
    pub fn serve_requests(&mut self) -> PyResult<()> {
        self.attachment.serve();
        if self.attachment.take_request(Requests::FINALIZE) {
            self.run_cleanup();
        }
        if self.attachment.take_request(Requests::HOOKS) {
            (self.world().engine.refresh_hooks)(self);
        }
        if self.attachment.take_request(Requests::COLLECT) {
            collector::collect_as_due(self);
        }
        if self.attachment.take_request(Requests::MEMORY) {
            self.restore_reserve();
            return Err(memory_error());
        }
        if self.attachment.take_request(Requests::SIGNAL) {
            (self.world().engine.run_signal_handlers)(self)?;
        }
        while let Some(call) = self.attachment.take_call() {
            call(self)?;
        }
        match self.attachment.take_interrupt_under(&|scope| self.mask(scope)) {
            Some(delivery) => Err(self.deliver(delivery)),
            None => Ok(()),
        }
    }

    pub fn deliver(&mut self, delivery: Delivery<Python>) -> Raised {
        match delivery {
            Delivery::Exception(make) => make(self),
            Delivery::Cancel => Raised::bare::<exceptions::Cancelled>(),
        }
    }

    /// The strongest mask over the running code.
    pub fn mask(&self, scope: Option<Ticket>) -> Option<Mask> {
        self.mask.max((self.world().engine.frame_mask)(self, scope))
    }

    /// Runs `body`, and all that it calls, under `mask`.
    pub fn masked<R>(&mut self, mask: Mask, body: impl FnOnce(&mut Thread) -> R) -> R {
        let outer = self.mask;
        self.mask = outer.max(Some(mask));
        let result = body(self);
        self.mask = outer;
        result
    }

    /// Guards a step of native recursion. `doing` completes the message, as in " in comparison".
    #[inline(always)]
    pub fn check_stack(&self, doing: &str) -> PyResult<()> {
        if self.attachment.has_stack_room() { Ok(()) } else { Err(recursion_error(doing)) }
    }
}
