//! Jumps made by assigning `f_lineno`.

use pyweft_compiler::bytecode::{JumpPlan, LocalKind};
use pyweft_objects::exceptions::RuntimeWarning;
use pyweft_objects::prelude::*;

use super::Event;
use super::hooks::{Hooks, Pause};
use crate::{Frame, FrameObject};

const NOT_AT_A_LINE: &str = "can only jump from a 'line' trace event";

pub(crate) fn jump(object: &Ref<FrameObject>, line: &Value, t: &mut Thread) -> PyResult<()> {
    if !line.is_exactly::<Int>() {
        return Err(value_error("lineno must be an integer"));
    }
    let pause =
        t.lasting_local::<Hooks>().pause.ok_or_else(|| value_error("f_lineno can only be set in a trace function"))?;
    match pause.event {
        Event::Line | Event::Resume | Event::Yield | Event::Jump | Event::BranchLeft | Event::BranchRight => {}
        Event::Start => return Err(value_error("can't jump from the 'call' trace event of a new frame")),
        Event::Call | Event::NativeReturn => return Err(value_error("can't jump during a call")),
        _ => return Err(value_error(NOT_AT_A_LINE)),
    }
    let line =
        line.as_i64().and_then(|line| i32::try_from(line).ok()).ok_or_else(|| value_error("lineno out of range"))?;
    let line =
        u32::try_from(line).map_err(|_| value_error(format!("line {line} comes before the current code block")))?;
    // Any other frame is in the middle of an instruction.
    let is_paused = |frame: &Frame| {
        std::ptr::from_ref(frame).addr() == pause.frame && frame.existing_object().is_some_and(|own| own.is(object))
    };
    let depth =
        Frame::top(t).and_then(|top| top.stack().position(is_paused)).ok_or_else(|| value_error(NOT_AT_A_LINE))?;
    Frame::with_caller(depth, t, |frame, t| frame.map_or(Ok(()), |frame| move_to(frame, line, t)))
}

/// The registers of the variables that have no value. The code after the jump may count on their having one.
fn unbound(frame: &Frame) -> impl Iterator<Item = usize> {
    let locals = &frame.code().bytecode().locals;
    let would_hide = |index: usize| {
        locals[index].inlined && locals.iter().filter(|other| other.name == locals[index].name).count() > 1
    };
    (0..locals.len()).filter(move |&index| {
        locals[index].kind == LocalKind::Plain && frame.registers()[index].is_empty() && !would_hide(index)
    })
}

fn plan(frame: &Frame, line: u32, t: &mut Thread) -> PyResult<(Pause, JumpPlan)> {
    let pause = t.lasting_local::<Hooks>().pause.ok_or_else(|| value_error(NOT_AT_A_LINE))?;
    let from = pause.next.ok_or_else(|| value_error("can't jump while an exception is being thrown in"))?;
    let plan = frame.code().bytecode().plan_jump(from, line).map_err(|refusal| value_error(refusal.to_string()))?;
    Ok((pause, plan))
}

fn move_to(frame: &Frame, line: u32, t: &mut Thread) -> PyResult<()> {
    if let count @ 1.. = unbound(frame).count() {
        // A jump that is refused gives no warning. The warning's handler may jump too, so this plan is not kept.
        plan(frame, line, t)?;
        t.warn::<RuntimeWarning>(format!(
            "assigning None to {count} unbound local{}",
            if count == 1 { "" } else { "s" }
        ))?;
    }
    let (pause, plan) = plan(frame, line, t)?;
    unbound(frame).for_each(|index| frame.registers()[index].set(Value::NONE));
    for saved in plan.restore {
        t.replace_handled(frame.register(saved).take().and_then(|saved| saved.into_ref().ok()));
    }
    plan.clear.into_iter().for_each(|register| frame.register(register).clear());
    frame.set_position(plan.target);
    frame.previous.set(plan.target);
    t.lasting_local::<Hooks>().pause = Some(Pause { next: Some(plan.target), has_jumped: true, ..pause });
    Ok(())
}
