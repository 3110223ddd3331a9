//! The eval loop of a profiled thread: one whose hooks want calls, returns and exceptions, but no lines or branches.
//!
//! It runs one operation at a time. An instruction that can fire no event keeps its specialised form.

use std::ops::ControlFlow;

use pyweft_compiler::bytecode::{Instr, typed};
use pyweft_objects::prelude::*;

use super::dispatch::{Cursor, Reason, run_forms};
use super::driver::{leave, running};
use super::{Exit, Flow, Frame};
use crate::general::GeneralForm;
use crate::observe::{self, Event, Tools};

/// Runs frames until something needs the driver, or the thread is no longer profiled.
///
/// # Safety
/// There must be a running frame, and no other eval loop may be running it.
#[inline(never)]
pub(super) unsafe fn run_profiled(t: &mut Thread) -> PyResult<Flow> {
    let tools = t.state::<Tools>();
    loop {
        // SAFETY: the caller's promise. This loop ends only frames that have a caller, and looks anew after each step.
        let frame = unsafe { running(t) };
        frame.previous.set(frame.position());
        match *frame.instruction() {
            Instr::Enter => {
                observe::fire(Event::Start, frame, &[], t)?;
                t.poll()?;
                advance(frame, t);
            }
            Instr::Return { value } if frame.exit.get() == Exit::Call => {
                let Flow::Return(value) = GeneralForm::run(typed::Return { value }, frame, t)? else { unreachable!() };
                observe::fire(Event::Return, frame, std::slice::from_ref(&value), t)?;
                // SAFETY: the frame is not used again, and one whose exit is not `Native` has a caller.
                let ((_, result, _), caller) = unsafe { (leave(frame, t), running(t)) };
                caller.register(result).set(value);
                advance(caller, t);
            }
            ref instr if observe::is_silent(frame, instr, &tools) => {
                // SAFETY: the frame is running, and a silent instruction neither ends it nor enters machine code.
                match unsafe { run_specialised(frame, instr, t) } {
                    Reason::OutOfFuel | Reason::Observed => {}
                    // SAFETY: as above, so the frame is still running.
                    reason => match unsafe { run_forms(reason, t) } {
                        ControlFlow::Continue(flow) => return observe::leave(frame, flow?, t),
                        ControlFlow::Break(_) => unreachable!("a silent instruction does not end its frame"),
                    },
                }
            }
            _ => match observe::execute(frame, t)? {
                Flow::Next => advance(frame, t),
                Flow::Entered => {}
                flow => return Ok(flow),
            },
        }
        t.run_cleanup();
        if !observe::is_profiled(t) {
            return Ok(Flow::Entered);
        }
    }
}

/// Moves on from an instruction that has run, after any finaliser that is due.
#[inline(always)]
fn advance(frame: &Frame, t: &mut Thread) {
    t.run_cleanup();
    // Linking ends the code with a spare operation, so every instruction has a next.
    frame.pc.set(frame.pc.get().wrapping_add(1));
}

/// # Safety
/// It must be the running frame, and `instr` its instruction.
#[inline(always)]
unsafe fn run_specialised(frame: &Frame, instr: &Instr, t: &mut Thread) -> Reason {
    // SAFETY: the caller's promise.
    unsafe {
        // The specialised form of a `LoadGlobal` may go on to call `len`, which the profiler would then never see.
        let hides_call = matches!(instr, Instr::LoadGlobal { .. })
            && (*frame.pc.get()).as_load_global().is_some_and(|op| op.call.is_there());
        Cursor::run_one(frame, hides_call, t)
    }
}
