//! The eval loop's driver: runs frames until the one that it was started for stops, and unwinds them when they raise.

use std::ops::ControlFlow;

use pyweft_compiler::bytecode::{Instr, Reg};
use pyweft_objects::exceptions::Traceback;
use pyweft_objects::prelude::*;

use super::dispatch::{Reason, run_forms};
use super::profiled::run_profiled;
use super::{Exit, Frame, Pushed, Register, stack};
use crate::generator::{Outcome, State};
use crate::{Generator, general, observe};

/// What follows an instruction.
pub(crate) enum Flow {
    Next,
    /// The running frame, which may be a new one, is at the instruction to run.
    Entered,
    Return(Value),
    Yield(Value),
    /// Yields for the iterator that the frame delegates to.
    Relay(Value),
    /// Goes on unwinding, with no new traceback entry.
    Reraise {
        raised: Raised,
        at_origin: bool,
    },
}

/// The running frame.
///
/// # Safety
/// There must be one, and the borrow ends before it is popped, suspended or finished.
#[inline(always)]
pub(super) unsafe fn running<'a>(t: &Thread) -> &'a Frame {
    // SAFETY: the caller's promise.
    unsafe { &*t.frames.current().cast() }
}

impl Pushed {
    /// Runs the frame for native code.
    #[inline(always)]
    pub fn run(self, t: &mut Thread) -> PyResult<Value> {
        assert!(Frame::top(t).is_some_and(|top| std::ptr::eq(top, self.0) && top.exit.get() == Exit::Native));
        // SAFETY: `self` is the proof that no other loop runs the frame.
        unsafe { super::compiled::run_entered(t) }.map(Outcome::into_value)
    }
}

/// Runs the running frame, first raising `thrown` in it.
///
/// # Safety
/// The frame's exit must be `Native`, and no other eval loop may be running it.
#[inline(always)]
pub(super) unsafe fn run(thrown: Option<Raised>, t: &mut Thread) -> PyResult<Outcome> {
    let flow = match thrown {
        Some(raised) => Err(raised),
        None if t.has_cleanup() | t.frames.is_observed => Ok(Flow::Entered),
        // SAFETY: the caller's promise.
        None => match unsafe { run_forms(Reason::OutOfFuel, t) } {
            ControlFlow::Break(outcome) => return Ok(outcome),
            ControlFlow::Continue(flow) => flow,
        },
    };
    drive(flow, t)
}

/// As `run`, for a frame whose machine code has stopped for this reason.
///
/// # Safety
/// As for `run`, but the frames of inlined calls may lie above the one whose exit is `Native`.
#[inline(never)]
pub(super) unsafe fn run_from(reason: Reason, t: &mut Thread) -> PyResult<Outcome> {
    // SAFETY: the caller's promise.
    match unsafe { run_forms(reason, t) } {
        ControlFlow::Break(outcome) => Ok(outcome),
        ControlFlow::Continue(flow) => drive(flow, t),
    }
}

/// Does what the specialised forms leave: unwinding, hooks, and the rarer ways in which a frame stops.
#[inline(never)]
fn drive(mut flow: PyResult<Flow>, t: &mut Thread) -> PyResult<Outcome> {
    loop {
        // SAFETY: this loop ends when the frame that it was started for does, and looks anew after each step.
        let frame = unsafe { running(t) };
        flow = match flow {
            Ok(Flow::Next) => {
                t.run_cleanup();
                frame.set_position(frame.position() + 1);
                Ok(Flow::Entered)
            }
            Ok(Flow::Entered) => {
                t.run_cleanup();
                match t.frames.is_observed {
                    // SAFETY: as above.
                    true if observe::is_profiled(t) => unsafe { run_profiled(t) },
                    true => observe::step(frame, t),
                    // SAFETY: as above.
                    false => match unsafe { run_forms(Reason::OutOfFuel, t) } {
                        ControlFlow::Break(outcome) => return Ok(outcome),
                        ControlFlow::Continue(flow) => flow,
                    },
                }
            }
            // SAFETY: it is the running frame, and the next pass looks anew.
            Ok(Flow::Return(value)) => match unsafe { leave(frame, t) } {
                (Exit::Native, ..) => return Ok(Outcome::Returned(value)),
                (exit, result, instance) => deliver(value, exit, result, instance, t),
            },
            Ok(Flow::Yield(value)) => match suspend(frame, t) {
                Exit::Native => return Ok(Outcome::Yielded(value)),
                exit => Ok(pass_on(value, exit, t)),
            },
            Ok(Flow::Relay(value)) => match suspend(frame, t) {
                Exit::Native => return Ok(Outcome::Delegated(value)),
                exit => Ok(pass_on(value, exit, t)),
            },
            Err(raised) => unwind(raised, None, t).map(|()| Ok(Flow::Entered))?,
            Ok(Flow::Reraise { raised, at_origin }) => {
                unwind(raised, Some(at_origin), t).map(|()| Ok(Flow::Entered))?
            }
        };
    }
}

/// Ends frames until one has a handler. Gives the exception back once the frame that native code waits for has ended.
/// `again` is set if the running frame has passed it on before, and says whether that frame ends where it arose.
#[inline(never)]
fn unwind(mut raised: Raised, mut again: Option<bool>, t: &mut Thread) -> PyResult<()> {
    loop {
        // SAFETY: as in `drive`.
        let frame = unsafe { running(t) };
        if again.is_none() {
            add_traceback(raised.exception(), frame, t);
            raised = if t.frames.is_observed { observe::raised(frame, raised, t) } else { raised };
        }
        let Err(uncaught) = catch(raised, frame, t) else { return Ok(()) };
        if again.take() == Some(true) {
            frame.set_position(frame.origin.get());
        }
        raised = if t.frames.is_observed { observe::unwinding(frame, uncaught, t) } else { uncaught };
        let generator = frame.generator();
        // SAFETY: as in `drive`.
        let (exit, ..) = unsafe { leave(frame, t) };
        if let Some(generator) = generator {
            raised = generator.escaping(raised, t);
        }
        if exit == Exit::Native {
            return Err(raised);
        }
    }
}

/// Ends the running frame, and says where its result goes.
///
/// # Safety
/// It must be the running frame, and is not used again.
#[inline(always)]
pub(super) unsafe fn leave(frame: &Frame, t: &mut Thread) -> (Exit, Reg, Reg) {
    let destination = (frame.exit.get(), Reg(frame.result.get()), Reg(frame.instance.get()));
    // SAFETY: the caller's promise.
    unsafe { if frame.generator.get().is_empty() { stack::pop(frame, t) } else { Generator::finish(frame, t) } }
    destination
}

#[inline]
fn suspend(frame: &Frame, t: &mut Thread) -> Exit {
    let exit = frame.exit.get();
    assert!(!frame.generator.get().is_empty(), "only a generator's frame can yield");
    // SAFETY: it is a generator's frame, and `drive` does not use it again.
    unsafe { Generator::suspend(frame, State::Suspended, t) };
    exit
}

/// Gives what a frame returned to its caller.
#[inline]
pub(super) fn deliver(value: Value, exit: Exit, result: Reg, instance: Reg, t: &mut Thread) -> PyResult<Flow> {
    // SAFETY: a frame whose exit is not `Native` has a caller.
    let caller = unsafe { running(t) };
    match (exit, caller.instruction()) {
        (Exit::Initializer, _) => {
            Type::check_init_result(&value)?;
            caller.register(result).replace(caller.register(instance).take());
        }
        (Exit::Operator, _) => return general::finish_operator(caller, value, t),
        (Exit::Loop, &Instr::ForIter { iterator, exit, .. }) => {
            caller.register(iterator).clear();
            caller.set_position(exit.0);
            return Ok(Flow::Entered);
        }
        (Exit::Delegate, &Instr::Delegate { to, iterator, .. }) => {
            caller.register(iterator).clear();
            caller.register(to).set(value);
        }
        _ => caller.register(result).set(value),
    }
    Ok(Flow::Next)
}

/// Gives what a generator yielded to the frame that resumed it.
pub(super) fn pass_on(value: Value, exit: Exit, t: &mut Thread) -> Flow {
    // SAFETY: a frame whose exit is not `Native` has a caller.
    let caller = unsafe { running(t) };
    match (exit, caller.instruction()) {
        (Exit::Loop, &Instr::ForIter { to, .. }) => {
            caller.register(to).set(value);
            Flow::Next
        }
        _ => Flow::Relay(value),
    }
}

pub(crate) fn add_traceback(exception: &BaseException, frame: &Frame, t: &Thread) {
    let (position, traceback) = (frame.position(), &exception.traceback);
    frame.origin.set(position);
    if memory::is_scarce() && !traceback.is_empty() {
        return;
    }
    let line = frame.code().line_at(position).map_or(-1, |line| line as i32);
    let entry = Traceback {
        next: Slot::from(traceback.get()),
        frame: frame.object().into(),
        offset: 2 * position as i32,
        line,
    };
    traceback.set(Value::new(entry), t);
}

/// Moves to the handler for the running instruction, if there is one.
#[inline(always)]
fn catch(raised: Raised, frame: &Frame, t: &mut Thread) -> PyResult<()> {
    let Some(handler) = frame.code().bytecode().handler_at(frame.position()) else { return Err(raised) };
    let raised = if t.frames.is_observed { observe::handling(frame, handler.target.0, raised, t) } else { raised };
    frame.registers()[handler.exception.index()..].iter().rev().for_each(Register::clear);
    frame.register(handler.exception).set(raised.into_exception());
    frame.set_position(handler.target.0);
    Ok(())
}
