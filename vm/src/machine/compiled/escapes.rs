//! The helpers that need whole frames, because they may run any code.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use pyweft_compiler::bytecode::Reg;
use pyweft_objects::Raw;
use pyweft_objects::native::NativeFn;
use pyweft_objects::prelude::*;
use pyweft_profile::StepPlan;

use super::helpers::ABSENT;
use super::run_entered;
use crate::Generator;
use crate::generator::Outcome;
use crate::machine::dispatch::{Cursor, Op, Reason, halt};
use crate::machine::{Exit, Flow, Frame, Owned, driver};

thread_local! {
    /// A panic on its way past machine code, which cannot be unwound.
    static PANIC: Cell<Option<Box<dyn Any + Send>>> = const { Cell::new(None) };
}

/// Runs a helper's body. If that gives a reason to stop or panics, the answer is zero.
#[inline(always)]
pub(super) fn answer(t: &mut Thread, body: impl FnOnce(&mut Thread) -> Result<Raw, Reason>) -> Raw {
    let outcome = catch_unwind(AssertUnwindSafe(|| body(t))).unwrap_or_else(|panic| {
        PANIC.set(Some(panic));
        Err(Reason::Panicked)
    });
    outcome.unwrap_or_else(|reason| {
        t.frames.halt_reason = reason as u8;
        Raw::EMPTY
    })
}

/// Why machine code has returned zero. A panic goes on from here.
#[inline(always)]
pub(super) fn take_reason(t: &mut Thread) -> Reason {
    #[cold]
    fn go_on_panicking() -> ! {
        resume_unwind(PANIC.take().expect("a panic was caught"))
    }
    // SAFETY: only `answer` stores anything but zero there, and zero is a reason too.
    match unsafe { std::mem::transmute::<u8, Reason>(std::mem::take(&mut t.frames.halt_reason)) } {
        Reason::Panicked => go_on_panicking(),
        Reason::OutOfFuel if t.frames.is_observed => Reason::Observed,
        reason => reason,
    }
}

#[cold]
pub(super) fn raising(raised: Raised, t: &mut Thread) -> Reason {
    halt(Reason::Raised, raised.into_exception().into_value(), t).0
}

/// Moves on from an instruction that has run, after any finaliser that is due.
#[inline(always)]
pub(super) fn attend(frame: &Frame, next: *const Op, t: &mut Thread) -> Reason {
    t.run_cleanup();
    if t.frames.is_observed {
        frame.previous.set(frame.position());
    }
    frame.pc.set(next);
    if t.frames.is_observed { Reason::Observed } else { Reason::OutOfFuel }
}

/// Runs the frame's operation, and any frame that this enters. The frame is running again if the result is `Ok`.
///
/// # Safety
/// It must be the running frame, and the operation must be no `Enter`, `Loop`, `Return`, `Yield` or `Delegate`.
#[inline(always)]
pub(super) unsafe fn run_operation(frame: &Frame, is_general: bool, t: &mut Thread) -> Result<(), Reason> {
    // SAFETY: the caller's promise.
    let reason = match unsafe { Cursor::run_one(frame, is_general, t) } {
        Reason::OutOfFuel if ptr::addr_eq(t.frames.current(), frame) => return Ok(()),
        // SAFETY: such an operation leaves its frame only for one that it has entered.
        Reason::OutOfFuel if t.attachment.has_room_for_compiled_code() => unsafe { run_callee(frame, t) },
        reason => return Err(reason),
    };
    if reason == Reason::OutOfFuel { Ok(()) } else { Err(reason) }
}

/// Runs the frame that `caller` has just entered until it stops, and gives `caller` the outcome.
///
/// # Safety
/// The running frame must have been entered by `caller`'s operation, and not have run since.
#[inline(never)]
unsafe fn run_callee(caller: &Frame, t: &mut Thread) -> Reason {
    // SAFETY: the caller's promise.
    let (exit, result, instance, outcome) = unsafe {
        let callee = driver::running(t);
        (callee.exit.replace(Exit::Native), Reg(callee.result.get()), Reg(callee.instance.get()), run_entered(t))
    };
    let call = caller.pc.get();
    let flow = outcome.and_then(|outcome| match outcome {
        Outcome::Returned(value) if exit == Exit::Call => {
            caller.register(result).set(value);
            Ok(Flow::Next)
        }
        Outcome::Returned(value) => driver::deliver(value, exit, result, instance, t),
        Outcome::Yielded(value) | Outcome::Delegated(value) => Ok(driver::pass_on(value, exit, t)),
    });
    match flow {
        Ok(Flow::Next) => attend(caller, call.wrapping_add(1), t),
        Ok(_) => attend(caller, caller.pc.replace(call), t),
        Err(raised) => raising(raised, t),
    }
}

pub(super) unsafe extern "C" fn step(t: &mut Thread, first: *const Op, plan: u64) -> Raw {
    answer(t, |t| {
        // SAFETY: machine code calls this for the running frame's operation, which is none of the five.
        let (plan, frame) = (StepPlan::unpack(plan), unsafe { driver::running(t) });
        loop {
            // SAFETY: as above, and a fused form covers none of the five either.
            unsafe { run_operation(frame, false, t) }?;
            let done = frame.pc.get().addr().wrapping_sub(first.addr()) / size_of::<Op>();
            if !(1..usize::from(plan.span)).contains(&done) {
                break;
            }
        }
        let is_disturbed = |frame: &Frame| frame.flags.get() & Frame::DISTURBED != 0;
        let has_news = is_disturbed(frame)
            || (plan.frames > 1 && frame.stack().take(plan.frames.into()).any(is_disturbed))
            || (plan.is_alone && t.world().is_threaded());
        // SAFETY: machine code only compares these bits with an operation's address.
        let next = unsafe { std::mem::transmute::<*const Op, Raw>(frame.pc.get()) };
        if has_news { Err(Reason::OutOfFuel) } else { Ok(next) }
    })
}

pub(super) unsafe extern "C" fn call_native(
    t: &mut Thread,
    function: *const (),
    first: *mut Raw,
    count: usize,
    names: Raw,
) -> Raw {
    // SAFETY: the recorder took the function from a `NativeFn`, and the names are a constant. The arguments are
    // temporaries, each of which owns a value, and only the frame's own instructions change those.
    answer(t, |t| unsafe {
        let function = std::mem::transmute::<*const (), NativeFn>(function);
        let arguments = std::slice::from_raw_parts(first.cast::<Value>(), count);
        let names = names.exact_payload::<Tuple>().map_or(&[][..], Tuple::items);
        let result = t.in_steps(|t| function(arguments, names, t)).map_err(|raised| raising(raised, t))?;
        (0..count).for_each(|index| first.add(index).replace(Raw::EMPTY).release());
        Ok(result.into_raw())
    })
}

pub(super) unsafe extern "C" fn finish_call(t: &mut Thread) -> Raw {
    answer(t, |t| {
        // SAFETY: machine code has pushed the call's frame for native code, and the callee's has stopped running it.
        let outcome = unsafe { driver::run_from(take_reason(t), t) };
        outcome.map(|outcome| outcome.into_value().into_raw()).map_err(|raised| raising(raised, t))
    })
}

pub(super) unsafe extern "C" fn resume(t: &mut Thread, generator: Raw) -> Raw {
    #[inline(always)]
    fn item_of(outcome: PyResult<Outcome>, t: &mut Thread) -> Result<Raw, Reason> {
        match outcome {
            Ok(Outcome::Returned(_)) => Ok(ABSENT),
            Ok(item) => Ok(item.into_value().into_raw()),
            Err(raised) => Err(raising(raised, t)),
        }
    }
    // SAFETY: it is a generator that a temporary keeps alive.
    let generator = unsafe { &*ptr::from_ref(&generator).cast::<Ref<Generator>>() };
    answer(t, |t| {
        if let Some(outcome) = Generator::try_advance(generator, t) {
            return item_of(outcome, t);
        }
        // The interpreter starts the instruction afresh if the generator cannot run now.
        let frame = Generator::enter(generator, Value::NONE, Exit::Loop, t).map_err(|_| Reason::OutOfFuel)?;
        frame.exit.set(Exit::Native);
        // SAFETY: the frame has just been entered for native code.
        item_of(unsafe { run_entered(t) }, t)
    })
}

pub(super) unsafe extern "C" fn next_item(t: &mut Thread, iterator: Raw) -> Raw {
    // SAFETY: a temporary keeps the iterator alive.
    answer(t, |t| match unsafe { iterator.borrow() }.next_item_in_loop(t).or_else(Raised::end_if_stopped) {
        Ok(item) => Ok(item.map_or(ABSENT, Value::into_raw)),
        Err(raised) => Err(raising(raised, t)),
    })
}

/// The error for an `__init__` that has returned this.
pub(super) fn refusal(result: Owned) -> Value {
    let raised = Type::check_init_result(&result.into_value().into()).err().unwrap_or_else(crate::general::malformed);
    raised.into_exception().into()
}

pub(super) unsafe extern "C" fn refuse_result(t: &mut Thread, result: Raw) -> Raw {
    // SAFETY: machine code gives up the result.
    answer(t, |t| Err(halt(Reason::Raised, refusal(unsafe { Owned::new(result) }), t).0))
}
