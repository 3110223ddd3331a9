//! Making frames whole when machine code gives up.

use pyweft_compiler::bytecode::Reg;
use pyweft_objects::Raw;
use pyweft_objects::prelude::*;
use pyweft_profile::{Cause, Ending, Exit, Source, Step};

use super::escapes::{answer, attend};
use super::helpers::raw_of;
use crate::jit::{Advice, Tier};
use crate::machine::dispatch::Reason;
use crate::machine::{self, Frame, ReturnTo, driver, stack};
use crate::{Code, Function};

pub(super) fn destination(to: pyweft_profile::ReturnTo) -> ReturnTo {
    let (exit, instance) = match to.ending {
        Ending::Call => (machine::Exit::Call, 0),
        Ending::Initializer(instance) => (machine::Exit::Initializer, instance),
        Ending::Operator => (machine::Exit::Operator, 0),
    };
    ReturnTo { exit, result: Reg(to.result), instance: Reg(instance) }
}

/// A counted reference, or empty.
///
/// # Safety
/// `spilled` must be what the exit's machine code has stored, with nothing dropped since.
unsafe fn fetch(source: Source, spilled: *const u64) -> Raw {
    // SAFETY: the caller's promise. A value that is not owned is borrowed, and so alive.
    unsafe {
        let (raw, is_owned) = match source {
            Source::Constant { word, is_owned } => (raw_of(word), is_owned),
            Source::Stored { index, is_owned } => (raw_of(spilled.add(index.into()).read()), is_owned),
            Source::Float(index) => (Value::from(f64::from_bits(spilled.add(index.into()).read())).into_raw(), true),
        };
        if is_owned { raw } else { Raw::from_owned(raw.to_owned()) }
    }
}

/// # Safety
/// As for `fetch`, and the steps must be for the frames as they are.
unsafe fn restore(steps: &[Step], spilled: *const u64, t: &mut Thread) {
    for step in steps {
        // SAFETY: the caller's promise. Only the last step can drop a value. Machine code has checked that the frames
        // which it inlines fit on the stack and within the recursion limit, and a function keeps its code alive.
        unsafe {
            let frame = driver::running(t);
            match *step {
                Step::Write(register, source) => frame.register(Reg(register)).0.set(fetch(source, spilled)),
                Step::Replace(register, source) => {
                    _ = frame.register(Reg(register)).replace(fetch(source, spilled).into_owned())
                }
                Step::Position(position) => frame.set_position(position),
                Step::Push { code, function, to } => {
                    let (code, function) =
                        (raw_of(code), std::mem::transmute::<Raw, Ref<Function>>(fetch(function, spilled)));
                    let linked = code.payload::<Code>().linked.get().unwrap_unchecked();
                    let pushed = stack::reserve_unchecked(function, code, linked, (0, false), t);
                    pushed.return_to(destination(to));
                    t.attachment.count_frame();
                    stack::link(pushed, t);
                }
            }
        }
    }
}

pub(super) unsafe extern "C" fn exit(t: &mut Thread, exit: &Exit, spilled: *const u64, root: &Frame) -> Raw {
    answer(t, |t| {
        // SAFETY: machine code calls this as its last act, with the frames as the exit expects them.
        let frame = unsafe {
            restore(&exit.steps, spilled, t);
            driver::running(t)
        };
        Err(match exit.cause {
            Cause::Handover => Reason::OutOfFuel,
            Cause::Attention(next) => attend(frame, &frame.linked().ops[next as usize], t),
            _ if Tier::count_exit(root.code(), exit, frame, t) == Advice::Record => Reason::Record,
            _ => {
                pass_entry(frame, t);
                Reason::OutOfFuel
            }
        })
    })
}

/// Moves a frame past its `Enter`, whose form would only enter machine code again, unless there is a request to serve.
pub(super) fn pass_entry(frame: &Frame, t: &Thread) {
    if frame.position() == 0 && !t.attachment.has_requests() {
        frame.set_position(1);
    }
}
