//! Waits, timeouts and interrupts, each of which is a choice.

use std::time::Duration;

use pyweft_checker::{TurnKind, Use};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Awaited, OUTSIDE, while_detached};
use pyweft_runtime::{Mask, Ticket, WaitTarget};
use pyweft_system::signal;
use pyweft_vm::Frame;

use super::Actor;
use super::timeouts::Expiry;
use crate::code::{Origin, function_name};
use crate::guards::Guard;
use crate::locations::{CLOCK, Part, Spot, inbox, spot_of, spot_of_lock};
use crate::stage::{MAIN, Pause, Readiness};
use crate::story::{Event, Goal, Reason};

/// How long a thread really waits for a descriptor before the others that are idle get a look in.
const LISTENING_TIME: Duration = Duration::from_millis(10);
const LONGEST_REAL_SLEEP: Duration = Duration::from_millis(100);
/// Without it, a deadline that is kept as a float may seem not quite reached when its wait has timed out.
const OVERSLEEP: Duration = Duration::from_micros(1);

fn spot_awaited(awaited: &Awaited<'_>) -> Option<Spot> {
    match awaited {
        Awaited::Time => None,
        Awaited::Lock(lock) => Some(spot_of_lock(lock)),
        Awaited::Queue { queue, .. } => Some(spot_of(*queue)),
        Awaited::Descriptors(_) => Some((OUTSIDE, Part::Shape)),
    }
}

fn attempt(awaited: &mut Awaited<'_>, patience: Duration, t: &mut Thread) -> PyResult<bool> {
    match awaited {
        Awaited::Time => Ok(false),
        Awaited::Lock(lock) => Ok(lock.try_acquire(t.attachment.state().id())),
        Awaited::Queue { must_wait, .. } => Ok(!must_wait()),
        Awaited::Descriptors(wait) => wait(patience, t),
    }
}

impl Actor {
    fn is_interruptible(&self) -> bool {
        self.number != MAIN && self.stage().interrupts > 0
    }

    fn rested(&self) -> Duration {
        self.stage().players[usize::from(self.number)].rested
    }

    pub(super) fn opened_timeout(&self, t: &mut Thread) {
        self.begin(t);
        self.polls.set(true);
        let mut starts = self.timeout_starts.borrow_mut();
        let start_of = |ticket| starts.iter().find(|(known, _)| *known == ticket).map_or(self.rested(), |it| it.1);
        *starts = t.open_timeouts().map(|(ticket, _)| (ticket, start_of(ticket))).collect();
    }

    /// Of the `pyweft.timeout`s that could expire here, the one that the thread's own waits have left least of.
    fn expiring(&self, mask: impl Fn(Option<Ticket>) -> Option<Mask>, t: &Thread) -> Option<(Ticket, Duration)> {
        let starts = self.timeout_starts.borrow();
        let left = t.open_timeouts().filter(|(ticket, _)| mask(Some(*ticket)).is_none()).map(|(ticket, length)| {
            let start = starts.iter().find(|(known, _)| *known == ticket).map_or(self.rested(), |it| it.1);
            (ticket, length.saturating_sub(self.rested() - start))
        });
        left.min_by_key(|(_, left)| *left)
    }

    /// The library's code is atomic from one lock to the next, and a pool's worker from one job or wait to the next.
    pub(super) fn break_before_taking(&self, t: &mut Thread) -> PyResult<()> {
        let is_inside = matches!(self.origin.get(), Origin::Waiting | Origin::Bookkeeping);
        let is_between_jobs = Frame::top(t).is_some_and(|top| self.origins.borrow_mut().is_between_jobs(top));
        let is_still_looking = self.is_between_jobs.replace(is_between_jobs) && is_between_jobs;
        if self.has_let_go.get() && !is_inside && !is_still_looking && t.is_stepping() {
            self.offer_switch(t)?;
        }
        Ok(())
    }

    /// Each timeout adds its whole length, so the order of two makes no difference to the clock.
    pub(super) fn pass_time(&self, length: Duration) {
        let mut stage = self.stage();
        stage.clock = stage.clock.saturating_add(length).saturating_add(OVERSLEEP);
        let rested = &mut stage.players[usize::from(self.number)].rested;
        *rested = rested.saturating_add(length);
        self.record(&mut stage, CLOCK, Use::Tally);
        let totals = &mut self.loops.borrow_mut().totals;
        (totals.rests, totals.rested) = (totals.rests + 1, totals.rested.saturating_add(length));
        self.has_let_go.set(true);
    }

    /// Queues the exception that a turn calls for.
    fn disturb(&self, kind: TurnKind, expiry: Option<(Ticket, Duration)>, t: &Thread) {
        if kind != TurnKind::Run {
            // A loop that this ends has not ended by itself.
            self.stage().resumed_loops.retain(|(thread, ..)| *thread != self.number);
        }
        match (kind, expiry) {
            (TurnKind::Interrupt, _) => {
                _ = t.attachment.state().inject(Box::new(|_| Raised::bare::<exceptions::KeyboardInterrupt>()));
                self.was_interrupted.set(true);
                self.tell(Event::Interrupted, &mut self.stage());
            }
            (TurnKind::Expire, Some((ticket, length))) => {
                t.attachment.state().expire(ticket);
                self.pass_time(length);
                self.tell(Event::Expired, &mut self.stage());
            }
            _ => {}
        }
    }

    fn read_inbox(&self) {
        let mut stage = self.stage();
        if stage.has_interrupters {
            self.record(&mut stage, inbox(self.number), Use::Read);
        }
    }

    /// Ends the step in the given way, and offers whatever could be delivered outside a wait.
    /// Says whether nothing was.
    pub(super) fn offer_delivery(&self, pause: Pause, reason: Reason, t: &mut Thread) -> PyResult<bool> {
        let expiry = self.expiring(|scope| t.mask(scope), t);
        let may_be_interrupted = self.is_interruptible() && t.mask(None).is_none();
        let mut kind = TurnKind::Run;
        if may_be_interrupted || expiry.is_some() || pause.readiness != Readiness::Ready {
            kind = self.pause(Pause { may_be_interrupted, may_expire: expiry.is_some(), ..pause }, reason, t)?;
            self.disturb(kind, expiry, t);
        }
        self.read_inbox();
        Ok(kind == TurnKind::Run)
    }

    fn record_attempt(&self, awaited: &Awaited<'_>, is_granted: bool, is_patient: bool) {
        let Some(spot) = spot_awaited(awaited) else { return };
        let is_lock = matches!(awaited, Awaited::Lock(_));
        let is_handed_over =
            is_patient && (is_lock || matches!(awaited, Awaited::Queue { target: WaitTarget::Thread(_), .. }));
        let kind = match (is_granted, is_handed_over) {
            (true, _) if is_lock && self.origin.get() == Origin::Bookkeeping => Use::Tally,
            (true, true) => Use::Acquire,
            (true, false) if is_lock => Use::Write,
            (false, true) => Use::Await,
            (_, false) => Use::Read,
        };
        self.record(&mut self.stage(), spot, kind);
    }

    pub(super) fn wait_for(
        &self,
        mut awaited: Awaited<'_>,
        timeout: Option<Duration>,
        t: &mut Thread,
    ) -> PyResult<bool> {
        if let (Awaited::Time, Some(length)) = (&awaited, timeout)
            && self.has_asked_process.take()
        {
            // It may be polling a child, which would never end in time if sleeps took none.
            while_detached(|| std::thread::sleep(length.min(LONGEST_REAL_SLEEP)));
        }
        if self.is_in_prologue() {
            if attempt(&mut awaited, self.patience_alone(timeout, t), t)? {
                return Ok(true);
            } else if let Some(length) = timeout {
                return t.poll_in_wait().map(|()| self.pass_time(length)).map(|()| false);
            }
            self.begin(t);
        }
        self.check_is_running(t)?;
        self.end_probe_at_wait(t)?;
        let guard = match timeout.map(|length| (self.expiry_of(&awaited, length, t), length)) {
            Some((Expiry::Now, length)) => {
                self.pass_time(length);
                return Ok(false);
            }
            Some((Expiry::Guarded(guard), _)) if self.expiring(|scope| t.mask_in_wait(scope), t).is_none() => {
                Some(guard)
            }
            _ => None,
        };
        // A guard is no timeout until the stage lets it expire.
        let mut timeout = timeout.filter(|_| guard.is_none());
        // A queue has had its break, just before it was found empty.
        if !matches!(awaited, Awaited::Queue { target: WaitTarget::Other(_), .. }) {
            self.break_before_taking(t)?;
        }
        let is_trial = timeout == Some(Duration::ZERO) && !matches!(awaited, Awaited::Time);
        // Whether nothing but a grant can end the wait.
        let is_patient = !is_trial && (!self.polls.get() || t.mask_in_wait(None) == Some(Mask::Release));
        let (mut has_paused, mut patience) = (false, Duration::ZERO);
        loop {
            let is_granted = attempt(&mut awaited, patience, t)?;
            // The first try of a wait with a timeout decides nothing, if it fails.
            self.record_attempt(&awaited, is_granted, is_patient && (timeout.is_none() || !(is_granted || has_paused)));
            if is_granted || is_trial {
                self.tell_of_lock(&awaited, is_granted, t);
                self.note_join(&awaited, is_granted);
                if !is_granted
                    && !self.is_v1()
                    && Frame::top(t).and_then(Frame::caller).map(function_name) == Some("Semaphore.acquire")
                {
                    // A semaphore that is only tried lets go of its condition for a moment. A release in that moment is
                    // as good as one before it, so the step goes on.
                    self.has_let_go.set(false);
                }
                return Ok(is_granted);
            } else if !patience.is_zero() && !self.is_v1() && matches!(awaited, Awaited::Descriptors(_)) {
                self.note_listening(patience);
            }
            self.read_inbox();
            t.check_signals()?;
            t.poll_in_wait()?;
            let expiry = self.expiring(|scope| t.mask_in_wait(scope), t);
            let length = timeout.filter(|length| expiry.is_none_or(|(_, limit)| *length < limit));
            if let Some(length) = length.filter(|_| has_paused) {
                self.pass_time(length);
                if !matches!(awaited, Awaited::Time) {
                    self.tell(Event::TimedOut(guard.map_or(length, |guard| guard.length)), &mut self.stage());
                }
                return Ok(false);
            }
            let pause =
                Pause { may_expire: expiry.is_some(), guard: guard.clone(), ..self.pause_for(&awaited, length, t) };
            let reason = self.reason_for(&awaited, length.or(guard.as_ref().map(|guard| guard.length)), t);
            let kind = self.pause(pause, reason, t)?;
            self.disturb(kind, expiry, t);
            if std::mem::take(&mut self.stage().players[usize::from(self.number)].is_alarm_due) {
                // If this fails, the thread blocks again, and in the end that is a deadlock.
                _ = signal::ring_alarm();
            }
            has_paused = true;
            timeout = timeout.or_else(|| self.take_leave_to_expire(guard.as_ref()?));
            let listens = length.or(timeout.filter(|_| guard.is_some())).is_none() && kind == TurnKind::Run;
            patience = if listens { LISTENING_TIME } else { Duration::ZERO };
        }
    }

    /// The time that the guard has left, if the stage has let it expire.
    fn take_leave_to_expire(&self, guard: &Guard) -> Option<Duration> {
        let mut stage = self.stage();
        std::mem::take(&mut stage.players[usize::from(self.number)].is_due).then(|| stage.time_left(guard))
    }

    /// Real time that has passed counts towards the guards, which would otherwise never expire.
    fn note_listening(&self, length: Duration) {
        let rested = &mut self.stage().players[usize::from(self.number)].rested;
        *rested = rested.saturating_add(length);
    }

    fn note_join(&self, awaited: &Awaited<'_>, is_granted: bool) {
        let mut stage = self.stage();
        if let Awaited::Queue { target: WaitTarget::Thread(id), .. } = awaited
            && let Some(joined) = stage.number_of(*id).filter(|_| is_granted && self.number == MAIN)
        {
            stage.players[usize::from(joined)].is_joined = true;
        }
    }

    fn pause_for(&self, awaited: &Awaited<'_>, timeout: Option<Duration>, t: &Thread) -> Pause {
        let may_be_interrupted =
            timeout != Some(Duration::ZERO) && self.is_interruptible() && t.mask_in_wait(None).is_none();
        let mut stage = self.stage();
        let readiness = match (timeout, awaited) {
            (Some(length), _) => Readiness::Resting { until: stage.clock.saturating_add(length), length },
            (None, Awaited::Descriptors(_)) => Readiness::Listening,
            (None, _) => Readiness::Blocked,
        };
        let lock = if let Awaited::Lock(lock) = awaited { Some((*lock).clone()) } else { None };
        let spots = spot_awaited(awaited).filter(|_| lock.is_none()).into_iter().chain([inbox(self.number)]);
        let watched = spots.filter_map(|spot| stage.sight(spot)).collect();
        let is_idle = self.is_between_jobs.get() && matches!(awaited, Awaited::Queue { .. });
        let pool =
            spot_awaited(awaited).filter(|_| is_idle && !self.is_distinct.get() && !self.is_v1()).map(|spot| spot.0);
        let awaits_alarm = self.number == MAIN && !self.is_v1() && signal::is_alarm_set();
        Pause { readiness, lock, watched, may_be_interrupted, awaits_alarm, pool, ..Pause::default() }
    }

    /// Whether the program itself named the lock, rather than some library method that has one inside.
    pub(super) fn is_own_lock(&self, t: &Thread) -> bool {
        let entry = Frame::top(t).and_then(|top| self.origins.borrow_mut().entry_frame(top));
        entry.map_or(self.origin.get() == Origin::Program, |entry| {
            matches!(function_name(entry), "Condition.__enter__" | "Condition.__exit__")
        })
    }

    fn tell_of_lock(&self, awaited: &Awaited<'_>, is_granted: bool, t: &Thread) {
        if let Awaited::Lock(lock) = awaited
            && self.narrator.borrow().is_some()
            && self.is_own_lock(t)
        {
            let lock = spot_of_lock(lock).0;
            self.tell(if is_granted { Event::Takes(lock) } else { Event::FindsTaken(lock) }, &mut self.stage());
        }
    }

    fn reason_for(&self, awaited: &Awaited<'_>, timeout: Option<Duration>, t: &Thread) -> Reason {
        if self.narrator.borrow().is_none() {
            return Reason::Preempted;
        }
        let entry = Frame::top(t).and_then(|top| self.origins.borrow_mut().entry_frame(top));
        let method = entry.map(|entry| function_name(entry).to_owned());
        let stage = self.stage();
        let goal = match awaited {
            Awaited::Time => return Reason::Sleeps,
            Awaited::Lock(_) if self.origin.get() == Origin::Waiting || !self.is_own_lock(t) => {
                Goal::Notification(method)
            }
            Awaited::Lock(lock) => Goal::Lock(stage.story.describe_lock(spot_of_lock(lock).0)),
            Awaited::Queue { target: WaitTarget::Thread(id), .. } => Goal::Thread(stage.number_of(*id).unwrap_or(MAIN)),
            Awaited::Queue { .. } => Goal::Other("an item from a queue"),
            Awaited::Descriptors(_) => Goal::Other("a descriptor"),
        };
        Reason::Waits(goal, timeout)
    }
}
