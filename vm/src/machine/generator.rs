//! Suspending and resuming a frame.
//!
//! A thread claims a generator by making it `Running`, by compare-and-swap if it is shared. The frame's values are
//! then that thread's own, like any frame's, and are not traced. A shared generator publishes them when it stops.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_compiler::bytecode::{Instr, Reg, flags};
use pyweft_objects::prelude::*;
use pyweft_objects::{Claim, Copier, Raw, Tracer};

use super::dispatch::{Cursor, Reason, halt};
use super::frame_object::with_frame_at;
use super::operands::Place;
use super::operations::{Delegate, ForIter, Yield};
use super::{At, Exit, Frame, Halt, HeapFrame, Owned, Register, Run, compiled, driver, stack};
use crate::generator::{Outcome, Resumption, State, as_resumable};
use crate::{Code, Function, Generator, observe};

pub(crate) struct Suspended {
    /// Owned, and null once it has finished.
    frame: AtomicPtr<Frame>,
    claim: Claim,
    /// Its entry of the stack of handled exceptions, while it is not running.
    handled: Register,
    /// The shields and timeouts that it is inside, while it is not running.
    scopes: Register,
    /// What was sent in for the iterator that it delegates to. Set only while it is running.
    sent: Register,
}

// SAFETY: the module's protocol.
unsafe impl Trace for Suspended {
    const HOLDS_VALUES: bool = true;

    fn trace(&self, tracer: &mut Tracer<'_>) {
        if self.claim.state() < State::Running as u8 {
            self.trace_frame(tracer);
        }
    }

    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Suspended> {
        // SAFETY: no thread is running it, so the frame is null or owned.
        let frame = unsafe { self.frame.load(Relaxed).as_ref() }.map(|frame| HeapFrame::copy_of(frame, copier));
        let frame = frame.transpose()?.inspect(|frame| frame.generator.set(copier.holder()));
        Ok(Suspended {
            frame: AtomicPtr::new(frame.map_or(std::ptr::null_mut(), HeapFrame::into_pointer)),
            claim: Claim::new(self.claim.state()),
            handled: self.handled.copy_with(copier),
            scopes: self.scopes.copy_with(copier),
            sent: Register::empty(),
        })
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        self.handled.clear();
        self.scopes.clear();
        self.sent.clear();
        // SAFETY: it is owned, and not running since whoever runs it holds a reference.
        if let Some(frame) = unsafe { HeapFrame::from_pointer(*self.frame.get_mut()) } {
            frame.abandon();
        }
    }
}

impl Suspended {
    pub(crate) fn new(frame: HeapFrame) -> Suspended {
        Suspended {
            frame: AtomicPtr::new(frame.into_pointer()),
            claim: Claim::new(State::Created as u8),
            handled: Register::empty(),
            scopes: Register::empty(),
            sent: Register::empty(),
        }
    }

    /// Points a new generator's frame back at it.
    pub(crate) fn introduce(generator: &Ref<Generator>) {
        assert!(generator.as_value().is_unique());
        // SAFETY: nothing else can reach the generator, so its frame is null or this thread's.
        let frame = unsafe { generator.suspended.frame.load(Relaxed).as_ref() };
        frame.inspect(|frame| frame.generator.set(generator.as_value().raw()));
    }

    #[inline(never)]
    fn publish(&self, t: &Thread) {
        // SAFETY: the callers hold the claim, and know that there is a frame.
        unsafe { &*self.frame.load(Relaxed) }.publish(t);
        if !(self.handled.is_empty() && self.scopes.is_empty()) {
            t.publish_with(|tracer| {
                // SAFETY: the registers own their values.
                [&self.handled, &self.scopes].iter().for_each(|it| unsafe { tracer.visit(it.0.get()) })
            });
        }
    }

    fn trace_frame(&self, tracer: &mut Tracer<'_>) {
        // SAFETY: the callers know that there is a frame, and it and the register own their values.
        unsafe {
            (*self.frame.load(Relaxed)).trace(tracer);
            tracer.visit(self.handled.0.get());
            tracer.visit(self.scopes.0.get());
        }
    }
}

impl Generator {
    /// The generator or coroutine that runs `function`'s `code`, in a frame that `prepare` fills.
    #[inline]
    pub(crate) fn of_call(
        function: &Ref<Function>,
        code: &Ref<Code>,
        t: &mut Thread,
        prepare: impl FnOnce(&Frame, &mut Thread) -> PyResult<()>,
    ) -> PyResult<Value> {
        // SAFETY: `code` lives until the generator has counted it.
        let frame = unsafe { HeapFrame::new(function.clone(), code.as_value().raw(), code.link(t)?) }?;
        prepare(&frame, t)?;
        Generator::create(frame, t)
    }

    #[inline(always)]
    pub fn state(&self) -> State {
        match self.suspended.claim.state() {
            0 => State::Created,
            1 => State::Suspended,
            2 => State::Running,
            _ => State::Finished,
        }
    }

    /// Makes it running if it is in `state`, which is `Created` or `Suspended`, and gives its frame.
    /// Only native code waits for an inspection: an instruction that is refused tries again through that.
    #[inline(always)]
    fn claim<'a>(this: &Ref<Generator>, state: State, exit: Exit) -> Option<&'a Frame> {
        let take = if exit == Exit::Native { Claim::take } else { Claim::try_take };
        take(&this.suspended.claim, state as u8, State::Running as u8, this.as_value().is_shared()).then_some(())?;
        // SAFETY: the frame is the claimant's until it lets go.
        Some(unsafe { &*this.suspended.frame.load(Relaxed) })
    }

    /// Makes the generator's frame the running one, as it is. Gives its state instead if that cannot be done.
    #[inline(always)]
    fn activate<'a>(this: &Ref<Generator>, exit: Exit, t: &mut Thread) -> Result<(&'a Frame, State), State> {
        let state = this.state();
        if state as u8 >= State::Running as u8 || !t.attachment.enter_frame() {
            return Err(state);
        }
        let Some(frame) = Generator::claim(this, state, exit) else {
            t.attachment.leave_frame();
            return Err(State::Running);
        };
        frame.exit.set(exit);
        // SAFETY: whoever resumes a generator keeps it alive, and it keeps its frame.
        unsafe { stack::link(frame, t) };
        // SAFETY: only exceptions are put there.
        t.push_handled(unsafe {
            std::mem::transmute::<Option<Value>, Option<Ref<BaseException>>>(this.suspended.handled.take())
        });
        if !this.suspended.scopes.is_empty() {
            t.resume_scopes(this.suspended.scopes.take());
        }
        Ok((frame, state))
    }

    /// Makes the frame the running one, about to go on with `sent`. Gives its state instead if that cannot be done.
    #[inline(always)]
    pub(super) fn enter<'a>(
        this: &Ref<Generator>,
        sent: Value,
        exit: Exit,
        t: &mut Thread,
    ) -> Result<&'a Frame, State> {
        let (frame, state) = Generator::activate(this, exit, t)?;
        if state == State::Suspended {
            this.pass_in(frame, sent, t);
        }
        Ok(frame)
    }

    /// If the running frame was suspended in a `Delegate`, activates the suspended generator that it delegates to.
    ///
    /// # Safety
    /// The frame must be a generator's that has just been activated.
    #[inline(always)]
    unsafe fn activate_delegate<'a>(frame: &Frame, t: &mut Thread) -> Option<&'a Frame> {
        // SAFETY: the caller's promise. The temporary keeps the delegate alive while it runs.
        let (at, run) = unsafe { Cursor::of(frame, 0, t) };
        // SAFETY: as above.
        let iterator = unsafe { run.read_unbound(at.as_delegate()?.iterator.locate()) };
        let inner = iterator.value().and_then(as_resumable).filter(|inner| inner.state() == State::Suspended)?;
        (!run.t.frames.is_observed)
            .then(|| Generator::activate(inner, Exit::Delegate, run.0.t).ok())?
            .map(|(frame, _)| frame)
    }

    /// Enters the generator in `caller`'s register `iterator`, for a `ForIter` whose item goes to `to`. Says no if there is
    /// none, or it cannot run now.
    #[inline(always)]
    pub(crate) fn enter_for_loop(caller: &Frame, iterator: Reg, to: Reg, t: &mut Thread) -> bool {
        assert!(ptr::addr_eq(t.frames.current(), caller) && to.index() < caller.registers().len());
        // Only a temporary is sure to keep the generator alive while it runs.
        let held = caller.register(iterator).get().filter(|_| iterator.index() >= caller.local_names().len());
        let frame = held.as_ref().and_then(|it| Generator::enter(it.exact()?, Value::NONE, Exit::Loop, t).ok());
        frame.inspect(|frame| frame.result.set(to.0)).is_some()
    }

    /// Gives `sent` to the instruction at which the frame, now running again, was suspended.
    #[inline(always)]
    fn pass_in(&self, frame: &Frame, sent: Value, t: &Thread) {
        // SAFETY: `pc` is an operation of the frame's code.
        match unsafe { &*frame.pc.get() }.as_yield() {
            Some(op) if op.clear.is_there() && sent.is_none() && !t.frames.is_observed => {
                std::mem::forget(sent);
                frame.pc.set(frame.pc.get().wrapping_add(2));
            }
            Some(op) => {
                frame.register(Reg(op.to.0)).set(sent);
                frame.pc.set(frame.pc.get().wrapping_add(1));
            }
            None => self.suspended.sent.set(sent),
        }
    }

    /// The generator whose frame is running.
    ///
    /// # Safety
    /// `frame` must be a generator's, and running on this thread for as long as it is borrowed.
    #[inline(always)]
    unsafe fn of(frame: &Frame) -> &Ref<Generator> {
        // SAFETY: the bits are those of a generator that its resumer keeps alive.
        unsafe { &*frame.generator.as_ptr().cast() }
    }

    /// Lets go of the running frame, which stays at its instruction.
    ///
    /// # Safety
    /// It must be a generator's, and is not used again by this thread until it is claimed anew.
    #[inline(always)]
    pub(super) unsafe fn suspend(frame: &Frame, state: State, t: &mut Thread) {
        // SAFETY: the caller's promise.
        let this = unsafe { Generator::of(frame) };
        if let Some(scopes) = t.suspend_scopes() {
            this.suspended.scopes.set(scopes);
        }
        this.suspended.handled.0.set(Raw::from_owned(t.pop_handled().map(Value::from)));
        // SAFETY: the caller's promise.
        unsafe { stack::unlink(frame, t) };
        frame.caller.set(ptr::null());
        if this.as_value().is_shared() {
            this.suspended.publish(t);
        }
        this.suspended.claim.release(state as u8);
    }

    /// Ends the running frame.
    ///
    /// # Safety
    /// It must be a generator's, and is not used again.
    #[inline]
    pub(super) unsafe fn finish(frame: &Frame, t: &mut Thread) {
        t.pop_handled();
        // SAFETY: the claimant owns the frame. The generator outlives this call, as its resumer holds it.
        unsafe {
            stack::unlink(frame, t);
            let suspended: &Suspended = &*ptr::from_ref(&Generator::of(frame).suspended);
            suspended.sent.clear();
            let owned = HeapFrame::from_pointer(suspended.frame.load(Relaxed));
            suspended.frame.store(ptr::null_mut(), Relaxed);
            suspended.claim.release(State::Finished as u8);
            owned.into_iter().for_each(|frame| frame.end(t));
        }
    }

    /// Runs the generator until it next stops, if it is local, has machine code, and waits at a `yield` statement
    /// outside any `except` block or shield. Otherwise this does nothing.
    #[inline(always)]
    pub(super) fn try_advance(this: &Ref<Generator>, t: &mut Thread) -> Option<PyResult<Outcome>> {
        let Suspended { frame, claim, handled, scopes, .. } = &this.suspended;
        let is_plain = !this.as_value().is_shared() && claim.state() == State::Suspended as u8;
        (is_plain && handled.is_empty() && scopes.is_empty()).then_some(())?;
        // SAFETY: a suspended generator has a frame, which is this thread's since the generator is local. Whoever resumes
        // it keeps it alive. The `Clear` after the `Yield` is skipped, as in `pass_in`.
        unsafe {
            let frame = &*frame.load(Relaxed);
            (*frame.pc.get()).as_yield().filter(|op| op.clear.is_there())?;
            let entry = compiled::entry_to_resume(frame, t).filter(|_| t.attachment.enter_frame())?;
            claim.try_take(State::Suspended as u8, State::Running as u8, false);
            frame.exit.set(Exit::Native);
            frame.pc.set(frame.pc.get().wrapping_add(2));
            stack::link(frame, t);
            t.push_handled(None);
            Some(compiled::run_admitted(entry, frame, frame.pc.get(), t))
        }
    }

    /// `next`, with `None` for an end without a value.
    #[inline(always)]
    pub(crate) fn advance(this: &Ref<Generator>, t: &mut Thread) -> PyResult<Option<Value>> {
        match Generator::try_advance(this, t) {
            Some(outcome) => outcome?.into_item(),
            None => Generator::advance_in_general(this, t),
        }
    }

    #[inline(never)]
    fn advance_in_general(this: &Ref<Generator>, t: &mut Thread) -> PyResult<Option<Value>> {
        let is_entered = !t.frames.is_observed
            && t.attachment.has_stack_room()
            && Generator::enter(this, Value::NONE, Exit::Native, t).is_ok();
        let outcome = match is_entered {
            // SAFETY: the frame has just been entered for native code.
            true => unsafe { compiled::run_entered(t) },
            false => Generator::resume(this, Resumption::Send(Value::NONE), t),
        };
        outcome?.into_item()
    }

    /// Runs it until it next stops. One that has finished returns `None` or raises what is thrown, unless it is a coroutine.
    pub fn resume(this: &Ref<Generator>, resumption: Resumption, t: &mut Thread) -> PyResult<Outcome> {
        t.check_stack("")?;
        let is_spent = |state| state == State::Finished && !this.code.has_flag(flags::COROUTINE);
        let thrown = match resumption {
            Resumption::Send(value) if this.state() == State::Created && !value.is_none() => {
                return Err(type_error(format!("can't send non-None value to a just-started {}", this.kind_name())));
            }
            Resumption::Send(value) if t.frames.is_observed && this.state() == State::Suspended => {
                let (frame, _) = Generator::activate(this, Exit::Native, t).map_err(|state| this.refusal(state))?;
                let has_jumped = observe::resumed(frame, None, t);
                if let Ok(false) = has_jumped {
                    this.pass_in(frame, value, t);
                }
                has_jumped.err()
            }
            Resumption::Send(value) => match Generator::enter(this, value, Exit::Native, t) {
                Ok(_) => None,
                Err(state) if is_spent(state) => return Ok(Outcome::Returned(Value::NONE)),
                Err(state) => return Err(this.refusal(state)),
            },
            Resumption::Throw(raised) => match Generator::activate(this, Exit::Native, t) {
                Ok((frame, _)) => {
                    let own = t.replace_handled(None);
                    own.iter().for_each(|own| BaseException::chain(raised.exception(), own, t));
                    t.replace_handled(own);
                    observe::resumed(frame, Some(&raised), t).err().or(Some(raised))
                }
                Err(state) => return Err(if is_spent(state) { raised } else { this.refusal(state) }),
            },
            Resumption::DelegateReturned(value) => {
                let (frame, _) = Generator::activate(this, Exit::Native, t).map_err(|state| this.refusal(state))?;
                let failure = observe::delegate_returned(frame, &value, t).err();
                if let (None, Instr::Delegate { to, iterator, .. }) = (&failure, *frame.instruction()) {
                    frame.register(iterator).clear();
                    frame.register(to).set(value);
                    frame.set_position(frame.position() + 1);
                }
                failure
            }
        };
        // SAFETY: the frame has just been entered for native code.
        unsafe { driver::run(thrown, t) }
    }

    /// Runs `body` with the generator running and its frame on the stack, as throwing into its delegate needs.
    pub fn while_running<R>(
        this: &Ref<Generator>,
        t: &mut Thread,
        body: impl FnOnce(&Frame, &mut Thread) -> R,
    ) -> PyResult<R> {
        let (frame, state) = Generator::activate(this, Exit::Native, t).map_err(|state| this.refusal(state))?;
        let result = body(frame, t);
        // SAFETY: it is the running frame again.
        unsafe { Generator::suspend(frame, state, t) };
        Ok(result)
    }

    /// Ends it without running any of its code. Says no if it is running.
    pub fn discard(this: &Ref<Generator>, t: &mut Thread) -> bool {
        let state = this.state();
        if state as u8 >= State::Running as u8 || Generator::claim(this, state, Exit::Native).is_none() {
            return this.state() == State::Finished;
        }
        this.suspended.handled.clear();
        this.suspended.scopes.clear();
        // SAFETY: the claimant owns the frame.
        let frame = unsafe { HeapFrame::from_pointer(this.suspended.frame.swap(ptr::null_mut(), Relaxed)) };
        this.suspended.claim.release(State::Finished as u8);
        frame.into_iter().for_each(|frame| frame.end(t));
        true
    }

    /// Lends the frame, if it has not finished, whichever thread runs it. `body` must store no value in it.
    pub fn with_frame<R: Trace>(this: &Ref<Generator>, t: &mut Thread, body: impl FnOnce(Option<&Frame>) -> R) -> R {
        let (state, is_shared) = (this.state(), this.as_value().is_shared());
        if is_shared && (state as u8) < State::Running as u8 && this.suspended.claim.inspect(state as u8) {
            // SAFETY: the frame is the inspector's until it lets go.
            let result = body(unsafe { this.suspended.frame.load(Relaxed).as_ref() });
            this.suspended.publish(t);
            this.suspended.claim.release(state as u8);
            return result;
        }
        // SAFETY: the pointer is cleared before the frame goes.
        unsafe {
            with_frame_at(&this.suspended.frame, is_shared && state != State::Finished, (), t, |frame, (), _| {
                body(frame)
            })
        }
    }

    /// The exception that it is handling, if it is suspended in an `except` or a `finally` block, or in an `__aexit__`.
    pub(crate) fn handled_exception(this: &Ref<Generator>, t: &mut Thread) -> Option<Value> {
        Generator::with_frame(this, t, |frame| frame.and_then(|_| this.suspended.handled.get()))
    }

    /// Whether dropping it calls for `close`: a handler may have to run, or a frame object has to take the variables.
    /// Only for a generator that nothing refers to.
    pub fn needs_closing(this: &Ref<Generator>) -> bool {
        // SAFETY: nothing else can reach the generator.
        unsafe { this.suspended.frame.load(Relaxed).as_ref() }
            .is_some_and(|frame| frame.has_object() || frame.would_notice_closing())
    }
}

impl Frame {
    /// What was sent to this running frame for the iterator that it delegates to.
    #[inline]
    pub(crate) fn take_sent(&self) -> Value {
        // SAFETY: the frame is running, so its generator, if it has one, is alive.
        let generator = (!self.generator.get().is_empty()).then(|| unsafe { Generator::of(self) });
        generator.and_then(|generator| generator.suspended.sent.take()).unwrap_or(Value::NONE)
    }
}

impl At<'_, ForIter> {
    /// Takes a step of a loop over a generator, by entering its frame.
    #[inline(always)]
    pub fn enter_generator(self, run: Run<'_>, otherwise: impl FnOnce(Self, Run<'_>) -> Halt) -> Halt {
        // SAFETY: the temporary keeps the generator alive, and its frame is then the running one.
        unsafe {
            let iterator = run.read_unbound(self.iterator.locate());
            let Some(generator) = iterator.value().and_then(Value::exact) else { return otherwise(self, run) };
            self.0.save(&run);
            let Ok(frame) = Generator::enter(generator, Value::NONE, Exit::Loop, run.0.t) else {
                return self.miss(run);
            };
            frame.result.set(self.to.0);
            let (entry, run) = Cursor::of(frame, self.0.fuel, run.0.t);
            entry.go(run)
        }
    }
}

impl At<'_, Delegate> {
    /// Enters the generator or coroutine that the frame delegates to, and each that this delegates to in turn. The last
    /// gets what this frame was sent.
    #[inline(always)]
    pub fn enter_delegate(self, run: Run<'_>) -> Halt {
        // SAFETY: as in `enter_generator`. Linking allows a `Delegate` only in code that runs as a generator.
        unsafe {
            let iterator = run.read_unbound(self.iterator.locate());
            let Some(generator) = iterator.value().and_then(as_resumable) else { return self.miss(run) };
            let sent = &Generator::of(run.frame()).suspended.sent;
            if !sent.is_empty() && generator.state() != State::Suspended {
                return self.miss(run);
            }
            self.0.save(&run);
            let Ok((mut frame, state)) = Generator::activate(generator, Exit::Delegate, run.0.t) else {
                return self.miss(run);
            };
            let value = sent.take().unwrap_or(Value::NONE);
            if state == State::Suspended {
                while let Some(inner) = Generator::activate_delegate(frame, run.0.t) {
                    frame = inner;
                }
                Generator::of(frame).pass_in(frame, value, run.0.t);
            }
            let (entry, run) = Cursor::of(frame, self.0.fuel, run.0.t);
            entry.go(run)
        }
    }
}

impl<const B: u8> At<'_, Yield<B>> {
    /// Suspends the frame and each one that delegates to it, and gives the value to whatever resumed them.
    #[inline(always)]
    pub fn yield_value(self, mut run: Run<'_>) -> Halt {
        let Some(value) = run.take(&self.value).map(Value::into_raw) else { return self.miss(run) };
        self.0.save(&run);
        // SAFETY: linking allows a `Yield` only in code that runs as a generator.
        unsafe { suspend_in_loop(self.0, run, value) }
    }
}

/// Suspends the running generator and each one that delegates to it, and gives `value` to whatever resumed them.
///
/// # Safety
/// The frame must be a generator's, its position saved, and `value` owned.
#[inline(always)]
pub(super) unsafe fn suspend_in_loop(at: Cursor, run: Run<'_>, value: Raw) -> Halt {
    let (mut frame, t, mut reason) = (run.frame(), run.0.t, Reason::Yielded);
    loop {
        let (exit, to) = (frame.exit.get(), frame.result.get());
        // SAFETY: linking allows a `Delegate` only in code that runs as a generator. A frame is not used once it is
        // suspended, and its resumer has the register `to`.
        unsafe {
            Generator::suspend(frame, State::Suspended, t);
            if exit == Exit::Native {
                return halt(reason, Owned::new(value), t);
            }
            if exit == Exit::Loop {
                let (resumer, run) = Cursor::running(at.fuel, t);
                return resumer.produce(run, to.into(), Owned::new(value), [Owned::EMPTY, Owned::EMPTY]);
            }
            (frame, reason) = (&*t.frames.current().cast(), Reason::Delegated);
        }
    }
}

/// Ends the running generator with a result, and goes on in the frame that resumed it.
///
/// # Safety
/// The frame must be a generator's.
#[inline(never)]
pub(super) unsafe fn finish_in_loop(at: Cursor, run: Run<'_>, value: Owned) -> Halt {
    let (frame, t, value) = (run.frame(), run.0.t, value.into_raw());
    let exit = frame.exit.get();
    // SAFETY: the frame is not used again, and one whose exit is not `Native` has a resumer.
    unsafe {
        Generator::finish(frame, t);
        if exit == Exit::Native {
            return halt(Reason::Returned, Owned::new(value), t);
        }
        let (resumer, run) = Cursor::running(at.fuel, t);
        if let Some(op) = resumer.as_delegate() {
            drop(run.swap(op.iterator.0.into(), Owned::EMPTY));
            drop(run.swap(op.to.0.into(), Owned::new(value)));
            return resumer.next().resume(run);
        }
        value.release();
        let Instr::ForIter { iterator, exit, .. } = *run.frame().instruction() else {
            unreachable!("only a loop or a delegation enters a generator")
        };
        run.frame().register(iterator).clear();
        resumer.at_position(exit.0, &run).resume(run)
    }
}
