//! Runs one instruction of an observed thread, and fires the events around it.

use pyweft_compiler::bytecode::{Instr, Label, Reg};
use pyweft_objects::BoundMethod;
use pyweft_objects::exceptions::StopIteration;
use pyweft_objects::prelude::*;

use super::Tools;
use super::events::{Event, Occurrence};
use crate::generator::as_native_delegate;
use crate::machine::Flow;
use crate::{Frame, Function, general};

/// The `previous` of a frame that an exception has just been thrown into.
const THROWN: u32 = u32::MAX;

/// Says whether a hook made the frame jump.
#[inline(always)]
pub(crate) fn fire(event: Event, frame: &Frame, details: &[Value], t: &mut Thread) -> PyResult<bool> {
    Occurrence::new(event, frame, details).fire(t)
}

/// Gives the exception back, or the one that a hook raised.
fn fire_for(event: Event, frame: &Frame, raised: Raised, t: &mut Thread) -> Raised {
    fire(event, frame, std::slice::from_ref(raised.as_value()), t).err().unwrap_or(raised)
}

fn offset(position: u32) -> Value {
    (2 * position).into()
}

#[inline(never)]
pub(crate) fn step(frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
    if let Some(observer) = t.observer() {
        observer.step(t)?;
        if t.frames.wanted_events == 0 {
            return general::execute(frame, t);
        }
    }
    let (position, instr) = (frame.position(), *frame.instruction());
    let previous = frame.previous.replace(position);
    if instr == Instr::Enter {
        fire(Event::Start, frame, &[], t)?;
        return general::execute(frame, t);
    }
    if t.frames.wanted_events & Event::DETAILS == 0 {
        return execute(frame, t);
    }
    let line = frame.line();
    let starts_line = previous == 0 || frame.code().line_at(previous) != line;
    if starts_line && line.is_some() && !matches!(instr, Instr::EndAsyncFor { .. }) && fire(Event::Line, frame, &[], t)?
    {
        return Ok(Flow::Entered);
    }
    fire(Event::Instruction, frame, &[], t)?;
    match instr {
        Instr::Loop { head: target } | Instr::Jump { target } => {
            // The way back from a handler is no jump that the source asked for.
            let is_seen = target.0 > position || matches!(instr, Instr::Loop { .. });
            if is_seen && fire(Event::Jump, frame, &[offset(target.0)], t)? {
                Ok(Flow::Entered)
            } else {
                general::execute(frame, t)
            }
        }
        Instr::JumpIf { target, .. } | Instr::JumpIfCompare { target, .. } | Instr::JumpUnlessCaught { target, .. } => {
            let is_taken = matches!(general::execute(frame, t)?, Flow::Entered);
            frame.set_position(position);
            branch(frame, is_taken.then_some(target), t)
        }
        _ => execute(frame, t),
    }
}

/// Whether the thread is observed, but by nothing that follows the path through a function.
#[inline(always)]
pub(crate) fn is_profiled(t: &Thread) -> bool {
    t.frames.is_observed && t.frames.wanted_events & Event::DETAILS == 0 && !t.has_observer()
}

/// Whether a profiled thread may run the frame's instruction in its specialised form. Such an instruction fires no event
/// of its own, does not end or suspend the frame, and does not count towards the JIT's threshold.
#[inline(always)]
pub(crate) fn is_silent(frame: &Frame, instr: &Instr, tools: &Tools) -> bool {
    match *instr {
        Instr::Call { base, .. } | Instr::CallMethod { base, .. } | Instr::CallKeywords { base, .. } => {
            frame.register(base).get().is_some_and(|callee| {
                !is_call_wanted(callee.exact::<BoundMethod>().map_or(&callee, |method| &method.function), tools)
            })
        }
        // A list, a tuple or a range that stands in for its iterator ends without an exception.
        Instr::ForIter { cursor, .. } => frame.register(cursor).get().is_some_and(|place| place.raw().is_int()),
        Instr::CallUnpacked { .. } | Instr::LoadSuper { .. } => false,
        Instr::Enter | Instr::Loop { .. } | Instr::Return { .. } | Instr::Yield { .. } | Instr::Delegate { .. } => {
            false
        }
        _ => true,
    }
}

/// Runs an instruction, and fires the events of any call, return or iteration that it makes.
#[inline(never)]
pub(crate) fn execute(frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
    let instr = *frame.instruction();
    match instr {
        Instr::ForIter { to, iterator, cursor, exit } => {
            frame.make_iterator(iterator, cursor, t)?;
            next_item(frame, to, iterator, exit, t)
        }
        Instr::Delegate { to, iterator, .. } => delegate(frame, to, iterator, t),
        _ => match call_details(frame, instr, t).filter(|details| is_call_wanted(&details[0], &t.state::<Tools>())) {
            Some(details) => call(frame, &details, t),
            // The usual flows are made anew, since copying a `Flow` that was just written stalls the processor.
            None => match general::execute(frame, t) {
                Ok(Flow::Next) => Ok(Flow::Next),
                Ok(Flow::Entered) => Ok(Flow::Entered),
                Ok(flow) => leave(frame, flow, t),
                Err(raised) => Err(raised),
            },
        },
    }
}

/// Fires the event for a way out of the frame.
pub(crate) fn leave(frame: &Frame, flow: Flow, t: &mut Thread) -> PyResult<Flow> {
    match flow {
        Flow::Return(ref value) => _ = fire(Event::Return, frame, std::slice::from_ref(value), t)?,
        Flow::Yield(ref value) | Flow::Relay(ref value) => {
            if fire(Event::Yield, frame, std::slice::from_ref(value), t)? {
                return Ok(Flow::Entered);
            }
        }
        Flow::Reraise { raised, at_origin } => {
            return Ok(Flow::Reraise { raised: fire_for(Event::Reraise, frame, raised, t), at_origin });
        }
        Flow::Next | Flow::Entered => {}
    }
    Ok(flow)
}

/// Goes on to `target`, or to the next instruction.
fn branch(frame: &Frame, target: Option<Label>, t: &mut Thread) -> PyResult<Flow> {
    let (event, next) =
        target.map_or((Event::BranchLeft, frame.position() + 1), |target| (Event::BranchRight, target.0));
    if !(Occurrence { event, frame, details: &[offset(next)], next: Some(next) }).fire(t)? {
        t.run_cleanup();
        frame.set_position(next);
    }
    Ok(Flow::Entered)
}

/// A generator is resumed as any iterator is, so that it goes through [`resumed`].
fn next_item(frame: &Frame, to: Reg, register: Reg, exit: Label, t: &mut Thread) -> PyResult<Flow> {
    let iterator = frame.register(register).get().ok_or_else(general::malformed)?;
    let item = match iterator.next_item_or_stop(t) {
        Err(stop) if stop.is::<StopIteration>() => {
            fire(Event::Raise, frame, &[stop.into_exception().into()], t).map(|_| None)
        }
        item => item,
    }?;
    drop(iterator);
    let is_exhausted = item.is_none();
    frame.register(if is_exhausted { register } else { to }).replace(item);
    branch(frame, is_exhausted.then_some(exit), t)
}

fn delegate(frame: &Frame, to: Reg, register: Reg, t: &mut Thread) -> PyResult<Flow> {
    let iterator = frame.register(register).get().ok_or_else(general::malformed)?;
    let flow = general::execute(frame, t)?;
    if let (Flow::Next, Some(result)) = (&flow, frame.register(to).get()) {
        let is_generator = as_native_delegate(&iterator).is_some();
        // The iterators of built-in collections end without an exception.
        if is_generator
            || !result.is_none()
            || iterator.has_special(name!("send"), t)
            || iterator.class().is_heap_class()
        {
            let event = if is_generator { Event::StopIteration } else { Event::Raise };
            fire(event, frame, &[stop_iteration(result).into_exception().into()], t)?;
        }
    }
    leave(frame, flow, t)
}

/// What the instruction calls, and the first argument.
#[inline(always)]
fn call_details(frame: &Frame, instr: Instr, t: &mut Thread) -> Option<[Value; 2]> {
    let argument = |base: Reg, count: u16, has_receiver_slot: bool| {
        (1..=count + u16::from(has_receiver_slot)).find_map(|distance| frame.register(base.plus(distance)).get())
    };
    let (base, first) = match instr {
        Instr::Call { base, count, .. } => (base, argument(base, count, false)),
        Instr::CallMethod { base, count, .. } => (base, argument(base, count, true)),
        Instr::CallKeywords { base, count, method, .. } => (base, argument(base, count, method)),
        Instr::LoadSuper { base, explicit, .. } => (base, argument(base, explicit.into(), false)),
        Instr::CallUnpacked { base, .. } => {
            let args = argument(base, 1, false)?;
            (
                base,
                args.exact::<List>()
                    .map_or_else(|| args.exact::<Tuple>()?.items().first().cloned(), |list| list.get(0)),
            )
        }
        _ => return None,
    };
    let callee = frame.register(base).get()?;
    Some(match callee.exact::<BoundMethod>().filter(|_| !matches!(instr, Instr::CallUnpacked { .. })) {
        Some(method) => [method.function.clone(), method.receiver.clone()],
        None => [callee, first.unwrap_or_else(|| t.state::<Tools>().missing.clone())],
    })
}

/// A profiler learns of a Python function's call when its frame starts, so only other tools need to be told here.
#[inline(always)]
fn is_call_wanted(callee: &Value, tools: &Tools) -> bool {
    !callee.is_exactly::<Function>() || tools.wants_python_calls()
}

fn call(frame: &Frame, details: &[Value; 2], t: &mut Thread) -> PyResult<Flow> {
    fire(Event::Call, frame, details, t)?;
    let is_native = !details[0].is_exactly::<Function>() && !details[0].is_exactly::<BoundMethod>();
    let was_announced = is_native && t.frames.is_observed && super::events::is_call_watched(frame, t);
    let flow = general::execute(frame, t);
    if was_announced && !matches!(flow, Ok(Flow::Entered)) {
        fire(if flow.is_ok() { Event::NativeReturn } else { Event::NativeRaise }, frame, details, t)?;
    }
    flow
}

/// A generator's frame is running again, still at the instruction where it stopped. Says whether it then jumped.
#[inline(never)]
pub(crate) fn resumed(frame: &Frame, thrown: Option<&Raised>, t: &mut Thread) -> PyResult<bool> {
    frame.previous.set(frame.position());
    let Some(thrown) = thrown else { return fire(Event::Resume, frame, &[], t) };
    fire(Event::Throw, frame, std::slice::from_ref(thrown.as_value()), t)?;
    frame.previous.set(THROWN);
    Ok(false)
}

/// What a generator delegates to has answered a `throw` by returning.
#[inline(never)]
pub(crate) fn delegate_returned(frame: &Frame, result: &Value, t: &mut Thread) -> PyResult<()> {
    if t.frames.is_observed {
        let stop = stop_iteration(result.clone());
        resumed(frame, Some(&stop), t)?;
        frame.previous.set(frame.position());
        fire(Event::Raise, frame, std::slice::from_ref(stop.as_value()), t)?;
        examine_thrown(frame, &stop, t)?;
    }
    Ok(())
}

/// An exception has arisen in the frame, or arrived from a call.
#[inline(never)]
pub(crate) fn raised(frame: &Frame, raised: Raised, t: &mut Thread) -> Raised {
    // Or the finalisers of the instruction's operands would run inside the hook, unobserved.
    t.run_cleanup();
    let was_thrown = frame.previous.replace(frame.position()) == THROWN;
    let raised = fire_for(Event::Raise, frame, raised, t);
    if !was_thrown || !matches!(frame.instruction(), Instr::Delegate { .. }) {
        return raised;
    }
    match examine_thrown(frame, &raised, t) {
        Ok(()) => fire_for(Event::Reraise, frame, raised, t),
        Err(failure) => failure,
    }
}

/// In CPython a `yield from` catches what is thrown at it, to see if that is its result, and tracers see it do so.
fn examine_thrown(frame: &Frame, thrown: &Raised, t: &mut Thread) -> PyResult<()> {
    fire(Event::Handled, frame, std::slice::from_ref(thrown.as_value()), t)?;
    Occurrence { next: None, ..Occurrence::new(Event::Line, frame, &[]) }.fire(t).map(drop)
}

/// An exception is about to go to the handler at `target`.
#[inline(never)]
pub(crate) fn handling(frame: &Frame, target: u32, raised: Raised, t: &mut Thread) -> Raised {
    let position = frame.position();
    frame.set_position(target);
    let raised = fire_for(Event::Handled, frame, raised, t);
    frame.set_position(position);
    // A handler that follows another starts its line anew, as the second `__exit__` of one `with` statement does.
    frame.previous.set(if matches!(frame.instruction(), Instr::Reraise { .. }) { 0 } else { position });
    raised
}

/// An exception is about to end the frame.
#[inline(never)]
pub(crate) fn unwinding(frame: &Frame, raised: Raised, t: &mut Thread) -> Raised {
    fire_for(Event::Unwind, frame, raised, t)
}
