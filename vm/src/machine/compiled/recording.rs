//! Runs a frame one operation at a time, and shows each to the recorder.

use std::ptr;
use std::sync::atomic::AtomicPtr;

use pyweft_compiler::bytecode::Instr;
use pyweft_objects::Raw;
use pyweft_objects::prelude::*;
use pyweft_profile::{Case, LinkedCode, Shape};

use super::escapes::run_operation;
use super::exits::pass_entry;
use crate::Code;
use crate::jit::{known, note_after, note_before, shape_of};
use crate::machine::dispatch::Reason;
use crate::machine::{Context, Frame, Register, driver};

/// Records the running frame until it ends, yields, raises or comes to the end of a loop's pass.
///
/// # Safety
/// There must be a running frame, and no other eval loop may be running it.
#[inline(never)]
pub(in crate::machine) unsafe fn record(t: &mut Thread) -> Reason {
    // SAFETY: the caller's promise, and this stops once the frame is no longer the running one.
    let frame = unsafe { driver::running(t) };
    let Some(profile) = frame.code().tier.profile().cloned() else { return Reason::OutOfFuel };
    loop {
        let (position, instruction) = (frame.position(), *frame.instruction());
        note_before(&profile, frame, t);
        match instruction {
            Instr::Enter if t.attachment.has_requests() => return Reason::OutOfFuel,
            Instr::Enter => pass_entry(frame, t),
            Instr::Loop { .. } | Instr::Return { .. } | Instr::Yield { .. } | Instr::Delegate { .. } => {
                return Reason::OutOfFuel;
            }
            // The specialised form of a `LoadGlobal` may go on to call `len`, which would then never be seen.
            // SAFETY: the five operations that this must not run are above.
            _ => match unsafe { run_operation(frame, matches!(instruction, Instr::LoadGlobal { .. }), t) } {
                Ok(()) => note_after(&profile, frame, position),
                Err(reason) => return reason,
            },
        }
    }
}

/// The shape of a register's value, without counting it.
pub(crate) fn shape_in(register: &Register) -> Shape {
    let raw = register.0.get();
    // SAFETY: the register keeps its value alive.
    shape_of((!raw.is_empty()).then(|| unsafe { raw.borrow() }).as_deref())
}

/// Brings the inline cache of the running frame's `LoadGlobal` or `LoadName` up to date, if it finds a built-in.
pub(crate) fn cached_builtin(frame: &Frame, t: &mut Thread) -> Option<Case> {
    assert!(ptr::addr_eq(t.frames.current(), frame));
    assert!(matches!(frame.instruction(), Instr::LoadGlobal { .. } | Instr::LoadName { .. }));
    // SAFETY: the two assertions.
    let (op, mut context) = unsafe { ((*frame.pc.get()).as_load_global()?, Context::new(frame, t)) };
    context.cache_builtin(op)?;
    let (versions, value) = (op.cache.versions()?, context.cached_builtin(op).secure()?.to_owned()?);
    Some(Case::Builtin { value: known(&value), versions, cache: ptr::from_ref(&op.cache).expose_provenance() as u64 })
}

/// What the JIT needs to know of code that has been linked.
pub(crate) fn describe(code: &Ref<Code>, serial: u64) -> Option<LinkedCode> {
    let linked = code.linked.get()?;
    // SAFETY: a constant's entry never changes and is not empty, and the code keeps the constant alive.
    let constant = |entry: &AtomicPtr<u8>| known(&*unsafe { entry.as_ptr().cast::<Raw>().read().borrow() });
    Some(LinkedCode {
        serial,
        is_shared: code.is_shared,
        bytecode: code.bytecode().clone(),
        word: code.as_value().raw().to_word(),
        operations: linked.ops.as_ptr().expose_provenance() as u64,
        pool: linked.pool.as_ptr().expose_provenance() as u64,
        entry: code.tier.entry.address(),
        constants: linked.pool[..linked.constant_count].iter().map(constant).collect(),
        names: linked.names.iter().map(|name| name.as_value().raw().to_word()).collect(),
    })
}
