//! The receiving side of interrupts: what a mask lets through, and when.
//!
//! The runtime stores no mask. The request bit stays set while an interrupt is held back, and at each poll the embedder
//! says how the running code is masked. So masks cost nothing until an interrupt is pending.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use crate::inbox::{HeldSince, Inbox, Interrupt};
use crate::interpreter::DEFAULT_GRACE_PERIOD;
use crate::{Attachment, Delivery, Mask, Masks, Payloads, Requests, Ticket, Undelivered};

/// An interrupt that may be raised now.
pub(crate) struct Choice {
    /// The interrupt's index in the queue, or `None` for the cancellation.
    index: Option<usize>,
    breaks_mask: bool,
}

/// Where the thread checks for interrupts. A wait's masks never include `Mask::Library`, so only a poll can tell that
/// the thread has left the library.
#[derive(Clone, Copy, PartialEq)]
enum Point {
    Poll,
    Wait,
}

/// Nothing may be raised now. Holds the time when a mask's grace period ends, if one will.
pub(crate) struct HeldBack(pub(crate) Option<Instant>);

impl<P: Payloads> Attachment<P> {
    /// Whether an interrupt or a cancellation is pending, masked or not.
    #[inline]
    pub fn has_interrupt(&self) -> bool {
        self.state().is_asked(Requests::INTERRUPT)
    }

    /// Whether a signal handler or a pending call is due.
    #[inline]
    pub fn has_signal_or_call(&self) -> bool {
        self.state().is_asked(Requests::SIGNAL | Requests::CALL)
    }

    /// Takes the next interrupt out of the inbox, if `mask` lets it through.
    pub fn take_interrupt(&self, mask: Option<Mask>) -> Option<Delivery<P>> {
        self.take_interrupt_under(&|_| mask)
    }

    /// Takes the next interrupt that `masks` lets through out of the inbox.
    pub fn take_interrupt_under(&self, masks: Masks<'_>) -> Option<Delivery<P>> {
        if !self.has_interrupt() {
            return None;
        }
        let mut inbox = self.state().inbox.lock();
        let choice = self.choose_at(Point::Poll, &mut inbox, masks).ok()?;
        inbox.cleanup_was_cut_short |= choice.breaks_mask;
        if let Some(cancellation) = &mut inbox.cancellation {
            cancellation.held.library = None;
        }
        match choice.index {
            Some(index) => self.state().remove_interrupt(&mut inbox, index).map(Delivery::Exception),
            None => Some(Delivery::Cancel),
        }
    }

    /// Finds the interrupt that would end a wait now, and leaves it in the inbox.
    pub(crate) fn choose(&self, inbox: &mut Inbox<P>, masks: Masks<'_>) -> Result<Choice, HeldBack> {
        self.choose_at(Point::Wait, inbox, masks)
    }

    fn choose_at(&self, point: Point, inbox: &mut Inbox<P>, masks: Masks<'_>) -> Result<Choice, HeldBack> {
        let grace = self.interpreter().grace_period();
        let time_held = self.time_held.get();
        let now = Instant::now();
        let mut soonest: Option<Instant> = None;
        let mut gives_way = |mask: Option<Mask>, strongest_to_give_way: Mask, held: &mut HeldSince| {
            if point == Point::Poll && mask < Some(Mask::Library) {
                held.library = None;
            }
            let Some(mask) = mask else { return true };
            if mask > strongest_to_give_way {
                return false;
            }
            let since = *held.any_mask.get_or_insert(now - time_held);
            let (since, grace) = match mask {
                // A host may shorten the grace period to stop users' cleanup sooner. The library still gets the
                // default, so that its state stays consistent.
                Mask::Library => (*held.library.get_or_insert(now - time_held), grace.max(DEFAULT_GRACE_PERIOD)),
                _ => (since, grace),
            };
            let Some(end) = (since + time_held).checked_add(grace) else { return false };
            soonest = Some(soonest.map_or(end, |soonest| soonest.min(end)));
            now >= end
        };

        // Injected exceptions all see the same mask, so only the first of them can be next.
        let mut has_seen_injected = false;
        for (index, interrupt) in inbox.interrupts.iter_mut().enumerate() {
            if !interrupt.is_timeout && std::mem::replace(&mut has_seen_injected, true) {
                continue;
            }
            let mask = masks(interrupt.is_timeout.then_some(interrupt.ticket));
            if gives_way(mask, Mask::Library, &mut interrupt.held) {
                return Ok(Choice { index: Some(index), breaks_mask: mask.is_some() });
            }
        }
        if let Some(cancellation) = &mut inbox.cancellation {
            let mask = masks(None);
            if gives_way(mask, Mask::Shield, &mut cancellation.held) {
                return Ok(Choice { index: None, breaks_mask: mask.is_some() });
            }
        }
        Err(HeldBack(soonest))
    }

    /// Takes the next pending call out of the inbox.
    pub fn take_call(&self) -> Option<P::Call> {
        if !self.state().is_asked(Requests::CALL) {
            return None;
        }
        let mut inbox = self.state().inbox.lock();
        let call = inbox.calls.pop_front();
        if inbox.calls.is_empty() {
            self.state().clear(Requests::CALL);
        }
        call
    }

    /// Begins the scope of a timeout that has no timer. `ThreadState::expire` queues its `exception`.
    pub fn arm_timeout(&self, exception: P::Exception) -> Ticket {
        let timeout = Interrupt::new(exception, true);
        let ticket = timeout.ticket;
        self.state().inbox.lock().armed.push(timeout);
        ticket
    }

    /// Begin the scope of a timeout, which queues `exception` at `deadline`. Fails if no timer thread can be started.
    pub fn start_timeout(&self, deadline: Instant, exception: P::Exception) -> io::Result<Ticket> {
        let ticket = self.arm_timeout(exception);
        let thread = Arc::downgrade(self.state());
        let expire = move || _ = thread.upgrade().map(|thread| thread.expire(ticket));
        if deadline <= Instant::now() {
            self.state().expire(ticket);
        } else if let Err(error) = crate::timer::add(deadline, ticket, Box::new(expire)) {
            self.end_timeout(deadline, ticket);
            return Err(error);
        }
        Ok(ticket)
    }

    /// Ends or suspends the scope of a timeout. Returns its exception, unless that has been delivered.
    pub fn end_timeout(&self, deadline: Instant, ticket: Ticket) -> Option<P::Exception> {
        crate::clear_alarm(deadline, ticket);
        self.state().withdraw(ticket)
    }

    /// Ends the current job: lifts its cancellation and empties the inbox, so that nothing reaches the next job.
    pub fn end_job(&self) -> Undelivered<P> {
        self.state().empty_inbox(false)
    }
}
