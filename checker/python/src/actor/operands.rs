//! What an instruction uses without touching any cell: its operands' classes, and a generator that it resumes.

use pyweft_checker::{Doubt, Use};
use pyweft_compiler::bytecode::{CompareOp, Instr, Reg, Use as Field};
use pyweft_objects::BoundMethod;
use pyweft_objects::prelude::*;
use pyweft_vm::{Frame, Function, Generator};

use super::Actor;
use crate::code::STALLS;
use crate::locations::{Part, SPECIAL_METHODS};

/// Calls `visit` with each register whose object's class decides what the instruction does.
fn dispatched_registers(frame: &Frame, mut visit: impl FnMut(Reg)) {
    let is_python = |callee: Value| callee.is_exactly::<Function>() || callee.is_exactly::<BoundMethod>();
    match *frame.instruction() {
        Instr::Call { base, .. } | Instr::CallMethod { base, .. } | Instr::CallKeywords { base, .. }
            if frame.register(base).get().is_some_and(is_python) => {}
        Instr::Call { base, count, .. }
        | Instr::CallMethod { base, count, .. }
        | Instr::CallKeywords { base, count, .. } => {
            let end = (base.index() + usize::from(count) + 2).min(frame.registers().len());
            (0..end - base.index()).for_each(|offset| visit(base.plus(offset as u16)));
        }
        Instr::Compare { op: CompareOp::Is | CompareOp::IsNot, .. }
        | Instr::JumpIfCompare { op: CompareOp::Is | CompareOp::IsNot, .. }
        | Instr::Move { .. }
        | Instr::Clear { .. }
        | Instr::Return { .. }
        | Instr::Yield { .. }
        | Instr::ListAppend { .. } => {}
        instr => instr.fields(|name, field| match field {
            Field::Register(register) if !matches!(name, "to" | "base" | "first") => visit(register),
            _ => {}
        }),
    }
}

impl Actor {
    /// The instruction is about to run. Records the classes that it goes by, and a shared generator that it resumes.
    pub(super) fn note_operands(&self, frame: &Frame) {
        let is_by_name = matches!(frame.instruction(), Instr::LoadAttr { .. } | Instr::LoadMethod { .. });
        let resumes = matches!(frame.instruction(), Instr::ForIter { .. } | Instr::Delegate { .. });
        dispatched_registers(frame, |register| {
            let Some(value) = frame.register(register).get() else { return };
            let is_instance = value.class().is_heap_class();
            if is_instance && value.is_shared() {
                self.touch((value.id(), Part::Class), Use::Read);
            } else if resumes && value.is_shared() && value.is_a::<Generator>() {
                self.touch((value.id(), Part::Shape), Use::Write);
            }
            if !is_by_name && (is_instance || value.downcast::<Type>().is_some_and(|class| class.is_heap_class())) {
                self.touch(SPECIAL_METHODS, Use::Read);
            }
        });
        if let Instr::Compare { op, left, right, .. } | Instr::JumpIfCompare { op, left, right, .. } =
            *frame.instruction()
        {
            let is_identity = matches!(op, CompareOp::Is | CompareOp::IsNot);
            let is_float = |operand| frame.peek_operand(operand).is_some_and(|value| value.is_a::<Float>());
            if self.stage().has_skipped_stall && !is_identity && (is_float(left) || is_float(right)) {
                self.stage().doubt(Doubt::Wrong(STALLS));
            }
        }
        // These go with what the instruction does first, so no step ends in between.
        self.is_seam_due.set(false);
    }
}
