//! What an actor makes of all that its thread reports.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pyweft_checker::{Doubt, Ending, Use};
use pyweft_compiler::bytecode::Instr;
use pyweft_objects::BoundMethod;
use pyweft_objects::native::Builtin;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Access, Awaited, Capability, NativeCall, Newcomer, Notice, OUTSIDE, Observer};
use pyweft_runtime::{Lock, Requests, WaitQueue};
use pyweft_vm::Frame;

use super::{Actor, unwind};
use crate::code::{INTERRUPTERS, Origin, function_name};
use crate::locations::{CLOCK, Part, inbox, spot_of, spot_of_lock, uses_for};
use crate::loops::Loops;
use crate::stage::{MAIN, Pause, Phase, Stage};
use crate::story::{Event, Place, Reason};

/// For `v1`: the iterator whose method the instruction calls. `next` and loops tell of theirs, but such a call does not.
fn iterator_called(frame: &Frame, t: &mut Thread) -> Option<Value> {
    let (Instr::Call { base, .. } | Instr::CallMethod { base, .. }) = *frame.instruction() else { return None };
    let callee = frame.register(base).get()?;
    let receiver = match (frame.instruction(), callee.exact::<BoundMethod>(), callee.downcast::<Builtin>()) {
        (_, Some(method), _) => Some(method.receiver.clone()),
        (_, _, Some(builtin)) if builtin.receiver.is_some() => builtin.receiver.clone(),
        (Instr::CallMethod { .. }, _, Some(_)) => frame.register(base.plus(1)).get(),
        _ => None,
    };
    receiver.filter(|it| it.is_shared() && !it.class().is_heap_class() && it.is_iterator(t))
}

impl Actor {
    pub(super) fn tell(&self, event: Event, stage: &mut Stage) {
        if let Some(narrator) = self.narrator.borrow_mut().as_mut() {
            narrator.note_event(stage.step(), event, &mut stage.story);
        }
    }

    fn step_in(&self, frame: &Frame, t: &mut Thread) -> PyResult<()> {
        let (origin, depth) = (self.origins.borrow_mut().of(frame), t.attachment.depth());
        self.narrate(|narrator, company, t| narrator.finish_instruction(frame, origin, company, t), t);
        self.origin.set(origin);
        self.loops.borrow_mut().totals.instructions += 1;
        let is_in_loop = self.loops.borrow_mut().trim(depth);
        self.follow_probe(frame, origin, t)?;
        if !origin.is_atomic() {
            if is_in_loop && !self.is_v1() {
                self.loops.borrow_mut().locate(frame, depth);
            }
            if self.has_touched.get() {
                self.offer_switch(t)?;
            }
            self.seams.set(0);
            self.narrate(
                |narrator, _, t| {
                    // A thread whose target is a method of the library has no instruction of the program's to tell of.
                    let is_told = origin == Origin::Program
                        || (self.number != MAIN && self.origins.borrow_mut().program_frame(frame).is_none());
                    if is_told && !self.loops.borrow().is_in_last_resort() {
                        narrator.begin_instruction(frame, origin, t);
                    }
                },
                t,
            );
            if !self.is_v1() {
                self.note_operands(frame);
            }
            match *frame.instruction() {
                Instr::Loop { head } => self.end_round(frame, head.0, t)?,
                // From here on, another thread can resume it.
                Instr::Yield { .. } | Instr::Return { .. } => {
                    frame.generator().inspect(|generator| t.observe_object(generator.as_value(), || Access::Write));
                    self.relax_after_test(frame, origin, t);
                }
                Instr::Call { .. } | Instr::CallMethod { .. } if self.is_v1() => {
                    iterator_called(frame, t).inspect(|iterator| t.observe_object(iterator, || Access::Write));
                }
                _ if is_in_loop => {
                    let condition = Loops::condition(frame, t);
                    self.loops.borrow_mut().add_condition(condition);
                }
                _ => {}
            }
        }
        self.ask_for_poll(t);
        Ok(())
    }

    /// Once a test has joined its threads and returned, the test runner's own work need not be watched.
    fn relax_after_test(&self, frame: &Frame, origin: Origin, t: &mut Thread) {
        let is_alone = |stage: &Stage| stage.suite.is_test && stage.is_main_alone();
        if self.number == MAIN
            && origin == Origin::Program
            && is_alone(&self.stage())
            && frame.caller().is_none_or(|caller| self.origins.borrow_mut().program_frame(caller).is_none())
        {
            t.set_observer(t.observer());
        }
    }

    /// Ends the run, and says where each thread is.
    fn run_out_of_time(&self, t: &mut Thread) {
        let place = Frame::top(t).map(|top| Place::of(self.origins.borrow_mut().program_frame(top).unwrap_or(top)));
        self.stage().story.note_lateness(self.number, place);
        self.end(Ending::OutOfTime, |_| String::new(), t);
    }

    fn narrate(&self, tell: impl FnOnce(&mut crate::story::Narrator, &super::Company, &mut Thread), t: &mut Thread) {
        if let Some(narrator) = self.narrator.borrow_mut().as_mut() {
            tell(narrator, &self.company, t);
        }
    }

    /// A poll is served only if something has been asked for, and this request costs the least.
    fn ask_for_poll(&self, t: &Thread) {
        if (self.polls.get() || !self.is_v1()) && !t.attachment.has_requests() {
            t.request(Requests::FINALIZE);
        }
    }

    fn made_lock(&self, lock: &Arc<Lock>, t: &Thread) {
        let (stage, spot) = (&mut *self.stage(), spot_of_lock(lock));
        if matches!(stage.phase, Phase::Prologue) || stage.story.is_wanted {
            let maker = Frame::top(t).and_then(|top| self.origins.borrow_mut().program_frame(top));
            let is_own = Frame::top(t).is_some_and(|top| !self.origins.borrow_mut().of(top).is_atomic());
            stage.story.note_lock(lock, maker.map(Place::of), is_own);
        }
        if let Phase::Running(run) = &mut stage.phase {
            self.locks_made.set(self.locks_made.get().wrapping_add(1));
            stage.locations.renew(spot, self.locks_made.get().rotate_left(6) ^ self.number, run);
        }
    }

    fn releasing(&self, lock: &Arc<Lock>, t: &Thread) {
        let (spot, is_bookkeeping) = (spot_of_lock(lock), self.origin.get() == Origin::Bookkeeping);
        let kind = if is_bookkeeping {
            Use::Tally
        } else if lock.is_locked() {
            Use::Release
        } else {
            Use::Read
        };
        self.record(&mut self.stage(), spot, kind);
        self.has_let_go.set(self.has_let_go.get() || !is_bookkeeping);
        if self.narrator.borrow().is_some() && self.is_own_lock(t) {
            self.tell(Event::Releases(spot.0), &mut self.stage());
        }
    }

    fn ignored(&self, raised: &Raised, t: &mut Thread) {
        let summary = format!("ignored {} in a finaliser or callback", raised.as_value().type_name());
        self.end(Ending::Failed(summary), |t| exceptions::display::format_exception(raised.exception(), t), t);
    }

    fn uncaught(&self, raised: &Raised, t: &mut Thread) {
        let is_injected = self.was_interrupted.get()
            && raised.is::<exceptions::KeyboardInterrupt>()
            && raised.exception().is_interrupt();
        if !is_injected && !raised.is::<exceptions::SystemExit>() {
            self.fail_with(raised, t);
        }
    }
}

impl Observer for Actor {
    fn access(&self, address: usize, access: Access) {
        if self.is_v1() && matches!(access, Access::ReadState | Access::WriteState | Access::AddToState) {
            return;
        }
        let (origin, mut stage) = (self.origin.get(), self.stage());
        for (part, kind) in uses_for(access) {
            let is_listing =
                origin == Origin::Bookkeeping && matches!((access, part), (Access::PlaceKey(_), Part::Shape));
            self.record(&mut stage, (address, part), if is_listing { Use::Tally } else { kind });
            self.loops.borrow_mut().totals.writes +=
                u64::from(kind.is_write() && access != Access::AddToState && !origin.is_atomic());
        }
    }

    fn gate(&self, capability: Capability, _: &Thread) {
        let mut stage = self.stage();
        if capability != Capability::Clocks && self.origin.get() != Origin::Importing {
            self.record(&mut stage, (OUTSIDE, Part::Shape), Use::Write);
            stage.progress += 1;
            self.has_asked_process.set(self.has_asked_process.get() || capability == Capability::Processes);
            stage.has_used_outside |= capability != Capability::Environment && matches!(stage.phase, Phase::Running(_));
        }
    }

    fn clock(&self, t: &Thread) -> Duration {
        let is_library = Frame::top(t).is_some_and(|top| self.origins.borrow_mut().of(top).is_atomic());
        let mut stage = self.stage();
        self.record(&mut stage, CLOCK, Use::Read);
        if !is_library {
            stage.was_clock_read = true;
            // Time passes between readings, and ever faster, so that a loop which waits for the clock ends soon.
            let readings = self.clock_readings.replace(self.clock_readings.get().saturating_add(1));
            stage.clock = stage.clock.saturating_add(Duration::from_micros(1 << (readings / 8).min(16)));
            self.record(&mut stage, CLOCK, Use::Tally);
        }
        stage.clock
    }

    fn seed(&self, t: &Thread) -> Option<u64> {
        let seed = u64::from(self.number) << 32 | self.seeds_drawn.replace(self.seeds_drawn.get() + 1);
        // Temporary names must be new in each run, since a run that was cut short leaves its files behind.
        let mut callers = Frame::top(t).into_iter().flat_map(Frame::stack).take(3).map(function_name);
        callers.all(|name| name != "_RandomNameSequence.rng").then_some(seed)
    }

    fn step(&self, t: &mut Thread) -> PyResult<()> {
        if self.is_over.get() {
            return Err(unwind());
        } else if !t.is_stepping() {
            return Ok(());
        }
        Frame::with_caller(0, t, |frame, t| frame.map_or(Ok(()), |frame| self.step_in(frame, t)))
    }

    fn call(&self, call: NativeCall<'_>, t: &mut Thread) -> PyResult<Value> {
        if self.is_v1() || self.is_over.get() { (call.run)(call.args, t) } else { self.call_native(call, t) }
    }

    fn splits_operations(&self) -> bool {
        !self.is_v1()
    }

    fn poll(&self, t: &mut Thread) {
        if self.company.is_late.load(Relaxed) && !self.is_over.get() {
            self.run_out_of_time(t);
            t.start_stepping();
        } else if t.is_stepping() && !self.is_over.get() {
            // If the run has ended, the next instruction says so.
            _ = self.seam(t);
            if self.polls.get() {
                _ = self.offer_delivery(Pause::default(), Reason::Preempted, t);
            }
            self.ask_for_poll(t);
        }
    }

    fn wait(&self, awaited: Awaited<'_>, timeout: Option<Duration>, t: &mut Thread) -> PyResult<bool> {
        self.wait_for(awaited, timeout, t)
    }

    fn notice(&self, notice: Notice<'_>, t: &mut Thread) {
        match notice {
            Notice::MadeLock(lock) => self.made_lock(lock, t),
            Notice::Releasing(lock) => self.releasing(lock, t),
            Notice::UsingQueue => {
                _ = self.break_before_taking(t);
                self.has_let_go.set(true);
            }
            Notice::Finished(joiners) => self.record(&mut self.stage(), spot_of(joiners), Use::Release),
            Notice::Launched(is_launched) => self.launched(is_launched),
            Notice::JobBegins => self.begin_job(t),
            Notice::Uncaught(raised) => self.uncaught(raised, t),
            Notice::Unraisable(raised) if !self.is_v1() && !self.stage().suite.is_collecting => self.ignored(raised, t),
            Notice::Unraisable(_) => {}
            Notice::Interrupting(id) => {
                let mut stage = self.stage();
                if !std::mem::replace(&mut stage.has_interrupters, true) {
                    stage.doubt(Doubt::Wrong(INTERRUPTERS));
                }
                if let Some(target) = stage.number_of(id) {
                    self.record(&mut stage, inbox(target), Use::Write);
                }
            }
            Notice::OpenedTimeout => self.opened_timeout(t),
            Notice::Exiting(code) => self.exit_with(code.into(), String::new(), t),
        }
    }

    fn spawn(&self, id: u64, joiners: &WaitQueue, t: &mut Thread) -> Box<dyn Newcomer> {
        self.prepare_child(id, joiners, t)
    }
}
