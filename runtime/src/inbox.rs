//! A thread's inbox: the interrupts, timeouts, cancellation and pending calls that others have sent it.
//!
//! The inbox changes only under its lock, together with the request bits that mirror it. So exactly one thing happens
//! to each interrupt: it is refused, withdrawn, delivered, or handed back when the job ends.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::{Payloads, Requests, ThreadState};

/// How strongly running code holds interrupts back. When masks nest, the greater wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mask {
    /// Set-up code. An interrupt gets through in a wait that blocks, or after the grace period.
    Entry,
    /// Cleanup code. An interrupt gets through after the grace period.
    Exit,
    /// The standard library's bookkeeping. An interrupt gets through once that has run for a whole grace period.
    Library,
    /// A shielded block. Only a cancellation gets through, after the grace period.
    Shield,
    /// Code that releases a lock. Nothing gets through.
    Release,
}

/// What a thread must raise.
pub enum Delivery<P: Payloads> {
    /// An injected exception, or a timeout's exception.
    Exception(P::Exception),
    /// The job is cancelled. A cancellation is delivered again at every unmasked delivery point.
    Cancel,
}

/// Identifies one interrupt or timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

impl Ticket {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// What was left in the inbox when a job ended.
pub struct Undelivered<P: Payloads> {
    /// The exceptions that came too late, in order.
    pub interrupts: Vec<P::Exception>,
    /// The calls that came too late, in order.
    pub calls: Vec<P::Call>,
    /// Whether the job had been cancelled.
    pub was_cancelled: bool,
    /// Whether an interrupt or the cancellation broke into masked code after the grace period.
    pub cleanup_was_cut_short: bool,
}

pub(crate) struct Interrupt<P: Payloads> {
    pub(crate) ticket: Ticket,
    pub(crate) exception: P::Exception,
    pub(crate) is_timeout: bool,
    pub(crate) held: HeldSince,
}

impl<P: Payloads> Interrupt<P> {
    pub(crate) fn new(exception: P::Exception, is_timeout: bool) -> Self {
        Self { ticket: Ticket::new(), exception, is_timeout, held: HeldSince::default() }
    }
}

/// When masks began to hold an interrupt back, on a clock that leaves out the thread's time at safepoints.
#[derive(Default)]
pub(crate) struct HeldSince {
    pub(crate) any_mask: Option<Instant>,
    /// The same for `Mask::Library`. Each poll outside the library clears it, so that slow cleanup elsewhere does not
    /// use up the library's grace period.
    pub(crate) library: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Cancellation {
    pub(crate) held: HeldSince,
    /// True if the thread itself is cancelled. False if only its work for one call is.
    is_of_thread: bool,
    /// How many stopped calls the thread is working for. Calls nest, and the cancellation lasts until it has left them all.
    stopped_calls: usize,
}

pub(crate) struct Inbox<P: Payloads> {
    pub(crate) interrupts: VecDeque<Interrupt<P>>,
    /// Timeouts that have not expired yet, innermost last.
    pub(crate) armed: Vec<Interrupt<P>>,
    pub(crate) cancellation: Option<Cancellation>,
    pub(crate) calls: VecDeque<P::Call>,
    pub(crate) cleanup_was_cut_short: bool,
    is_closed: bool,
}

impl<P: Payloads> Inbox<P> {
    pub(crate) fn new() -> Self {
        Self {
            interrupts: VecDeque::new(),
            armed: Vec::new(),
            cancellation: None,
            calls: VecDeque::new(),
            cleanup_was_cut_short: false,
            is_closed: false,
        }
    }
}

impl<P: Payloads> ThreadState<P> {
    /// Queues an exception for the thread to raise. Returns the exception as `Err` if the thread has ended.
    pub fn inject(&self, exception: P::Exception) -> Result<Ticket, P::Exception> {
        let mut inbox = self.inbox.lock();
        if inbox.is_closed {
            return Err(exception);
        }
        let interrupt = Interrupt::new(exception, false);
        let ticket = interrupt.ticket;
        inbox.interrupts.push_back(interrupt);
        self.request(Requests::INTERRUPT);
        Ok(ticket)
    }

    /// Withdraws an interrupt or a timeout. If its exception is returned, it has not been delivered and never will be.
    pub fn withdraw(&self, ticket: Ticket) -> Option<P::Exception> {
        let mut inbox = self.inbox.lock();
        if let Some(index) = inbox.armed.iter().rposition(|timeout| timeout.ticket == ticket) {
            return Some(inbox.armed.remove(index).exception);
        }
        let index = inbox.interrupts.iter().position(|interrupt| interrupt.ticket == ticket)?;
        self.remove_interrupt(&mut inbox, index)
    }

    /// Makes the thread raise at every unmasked delivery point until its job ends. Returns false if the thread has
    /// ended.
    pub fn cancel(&self) -> bool {
        self.add_cancellation(true)
    }

    /// Like [`cancel`](Self::cancel), but only until [`end_work`](Self::end_work), so that a worker thread which many
    /// calls share survives the cancellation of one.
    pub fn cancel_work(&self) {
        self.add_cancellation(false);
    }

    fn add_cancellation(&self, is_of_thread: bool) -> bool {
        let mut inbox = self.inbox.lock();
        if !inbox.is_closed {
            let cancellation = inbox.cancellation.get_or_insert_default();
            cancellation.is_of_thread |= is_of_thread;
            cancellation.stopped_calls += usize::from(!is_of_thread);
            self.request(Requests::INTERRUPT);
        }
        !inbox.is_closed
    }

    /// Whether an interrupt, a signal or a call is pending for the thread. Detached work checks this to stop early.
    pub fn is_wanted(&self) -> bool {
        self.is_asked(Requests::WAKING)
    }

    /// Undoes one [`cancel_work`](Self::cancel_work). Returns whether cleanup was cut short.
    pub fn end_work(&self) -> bool {
        let mut inbox = self.inbox.lock();
        let is_last = |cancellation: &mut Cancellation| {
            cancellation.stopped_calls = cancellation.stopped_calls.saturating_sub(1);
            cancellation.stopped_calls == 0 && !cancellation.is_of_thread
        };
        if inbox.cancellation.take_if(is_last).is_none() {
            return inbox.cleanup_was_cut_short;
        }
        if inbox.interrupts.is_empty() {
            self.clear(Requests::INTERRUPT);
        }
        std::mem::take(&mut inbox.cleanup_was_cut_short)
    }

    /// Whether the thread's current job is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.inbox.lock().cancellation.is_some()
    }

    /// Queues a call for the thread to make at its next poll. Returns the call as `Err` if the thread has ended.
    pub fn queue_call(&self, call: P::Call) -> Result<(), P::Call> {
        let mut inbox = self.inbox.lock();
        if inbox.is_closed {
            return Err(call);
        }
        inbox.calls.push_back(call);
        self.request(Requests::CALL);
        Ok(())
    }

    /// Turns an armed timeout into a pending interrupt. Does nothing if the timeout's scope has ended.
    pub fn expire(&self, ticket: Ticket) {
        let mut inbox = self.inbox.lock();
        if let Some(index) = inbox.armed.iter().rposition(|timeout| timeout.ticket == ticket) {
            let timeout = inbox.armed.remove(index);
            inbox.interrupts.push_back(timeout);
            self.request(Requests::INTERRUPT);
        }
    }

    /// Refuses whatever is sent from now on, and returns what was not delivered.
    pub fn close_inbox(&self) -> Undelivered<P> {
        self.empty_inbox(true)
    }

    pub(crate) fn empty_inbox(&self, close: bool) -> Undelivered<P> {
        let mut inbox = self.inbox.lock();
        let fresh = Inbox { is_closed: close || inbox.is_closed, ..Inbox::new() };
        let old = std::mem::replace(&mut *inbox, fresh);
        self.clear(Requests::INTERRUPT | Requests::CALL);
        drop(inbox);
        let injected = old.interrupts.into_iter().filter(|interrupt| !interrupt.is_timeout);
        Undelivered {
            interrupts: injected.map(|interrupt| interrupt.exception).collect(),
            calls: old.calls.into(),
            was_cancelled: old.cancellation.is_some(),
            cleanup_was_cut_short: old.cleanup_was_cut_short,
        }
    }

    pub(crate) fn remove_interrupt(&self, inbox: &mut Inbox<P>, index: usize) -> Option<P::Exception> {
        let interrupt = inbox.interrupts.remove(index)?;
        if inbox.interrupts.is_empty() && inbox.cancellation.is_none() {
            self.clear(Requests::INTERRUPT);
        }
        Some(interrupt.exception)
    }
}
