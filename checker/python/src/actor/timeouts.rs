//! Tells guards from the timeouts that can expire at any moment, and makes the run that probes one.

use std::time::Duration;

use pyweft_checker::{Doubt, Ending};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Awaited;
use pyweft_vm::Frame;

use super::{Actor, unwind};
use crate::code::{Origin, Shortcut, function_name, site_of};
use crate::guards::{Guard, LONGEST_STALL, Probe};

/// The functions of `event_loop.py` in which an event loop waits for a sleep to end, and for any other timer.
const SLEEP_WAIT: &str = "Selector.wait_for_sleeper";
const TIMER_WAIT: &str = "Selector.wait_for_timer";

/// When a wait's timeout expires.
pub(super) enum Expiry {
    AtAnyMoment,
    Guarded(Guard),
    /// At once, since the run probes it.
    Now,
}

/// Which of the event loop's waits this is, if any.
fn loop_wait(top: &Frame) -> Option<&str> {
    top.stack().take(3).map(function_name).find(|name| [SLEEP_WAIT, TIMER_WAIT].contains(name))
}

impl Actor {
    /// How long a thread that is alone really waits. Only the world outside can end its wait, and that takes real time.
    pub(super) fn patience_alone(&self, timeout: Option<Duration>, t: &Thread) -> Duration {
        match timeout {
            Some(_) if self.is_v1() || Frame::top(t).and_then(loop_wait) == Some(SLEEP_WAIT) => Duration::ZERO,
            _ => timeout.unwrap_or(Duration::MAX),
        }
    }

    pub(super) fn expiry_of(&self, awaited: &Awaited<'_>, length: Duration, t: &Thread) -> Expiry {
        let is_guard = !self.is_v1() && !self.terms.borrow().all_timeouts && length > LONGEST_STALL;
        let Some(top) = Frame::top(t).filter(|_| is_guard && !matches!(awaited, Awaited::Time)) else {
            return Expiry::AtAnyMoment;
        };
        let guarded = || {
            let rested_before = self.stage().players.iter().map(|player| player.rested).collect();
            Expiry::Guarded(Guard { length, rested_before })
        };
        match loop_wait(top) {
            Some(TIMER_WAIT) => return guarded(),
            Some(_) => return Expiry::AtAnyMoment,
            None => {}
        }
        let mut origins = self.origins.borrow_mut();
        let Some(caller) = origins.program_frame(top) else {
            // The library's own threads, such as a `Timer`, wait in order to time out. A thread's target does not.
            let is_target = top
                .stack()
                .take_while(|frame| origins.of(frame).is_atomic())
                .any(|it| function_name(it) == "Thread.run");
            return if is_target { guarded() } else { Expiry::AtAnyMoment };
        };
        // A helper may be a guard for one of its callers and not for another.
        let callers = [Some(caller), caller.caller().and_then(|frame| origins.program_frame(frame))];
        let site = callers.iter().flatten().map(|frame| site_of(frame, frame.position(), Shortcut::Guard)).sum();
        if self.is_exact(site) {
            return Expiry::AtAnyMoment;
        }
        if self.company.plan.lock().1.take_if(|probed| *probed == site).is_none() {
            self.stage().doubt(Doubt::Untried(site));
            return guarded();
        }
        let is_for_lock = match origins.entry_frame(top) {
            Some(entry) => function_name(entry) == "Semaphore.acquire",
            None => matches!(awaited, Awaited::Lock(_)) && std::ptr::eq(top, caller),
        };
        self.probe.replace(Some((site, Probe::new(caller, is_for_lock))));
        Expiry::Now
    }

    pub(super) fn follow_probe(&self, frame: &Frame, origin: Origin, t: &mut Thread) -> PyResult<()> {
        let mut probing = self.probe.borrow_mut();
        let Some((site, probe)) = probing.as_mut() else { return Ok(()) };
        let goes_on = probe.follow(frame, origin);
        self.stage().disproved_guard = probe.has_noticed().then_some(*site);
        drop(probing);
        if goes_on { Ok(()) } else { self.end_probe(t) }
    }

    /// A thread that has noticed its timeout and comes to another wait of the program's has carried on.
    pub(super) fn end_probe_at_wait(&self, t: &mut Thread) -> PyResult<()> {
        if !self.probe.borrow().as_ref().is_some_and(|(_, probe)| probe.has_noticed()) {
            return Ok(());
        }
        let origins = Frame::top(t).into_iter().flat_map(Frame::stack).map(|frame| self.origins.borrow_mut().of(frame));
        let is_programs = { origins }.find(|origin| !origin.is_atomic()) == Some(Origin::Program);
        if is_programs { self.end_probe(t) } else { Ok(()) }
    }

    fn end_probe(&self, t: &mut Thread) -> PyResult<()> {
        self.end(Ending::Passed, |_| String::new(), t);
        Err(unwind())
    }
}
