//! Starts a frame straight from a call's registers, when the arguments need no binding.

use pyweft_objects::prelude::*;
use pyweft_objects::{BoundMethod, Raw};

use crate::frame::{Exit, Frame, stack};
use crate::{Code, Function, call};

/// Starts a frame for `function` and moves `count` arguments into it, if that and its defaults fill its parameters.
/// It takes over the reference to the function then.
///
/// # Safety
/// The caller must own `function`, if it is not empty, and `count` registers from `arguments` on.
#[inline(always)]
pub(super) unsafe fn function<'a>(
    function: Raw,
    arguments: *mut Raw,
    count: usize,
    t: &mut Thread,
) -> Option<&'a Frame> {
    // SAFETY: a function's code is a `Code` that it keeps alive, the guards make room, and nothing is dropped
    // between loading the defaults and counting them.
    unsafe {
        let payload = function.exact_payload::<Function>()?;
        let code = payload.peek_code();
        let linked = code.payload::<Code>().linked.get()?;
        let missing = usize::from(linked.plain_arity?).checked_sub(count)?;
        let mut defaults: &[Value] = &[];
        if missing != 0 {
            defaults = payload.defaults.peek().exact_payload::<Tuple>()?.items();
            defaults = &defaults[defaults.len().checked_sub(missing)?..];
        }
        if !stack::has_room(linked, t) || !t.attachment.enter_frame() {
            return None;
        }
        let function = std::mem::transmute::<Raw, Ref<Function>>(function);
        let frame = stack::reserve_unchecked(function, code, linked, (count, false), t);
        let registers = frame.registers().as_ptr().cast::<Raw>().cast_mut();
        for index in 0..count {
            registers.add(index).write_volatile(arguments.add(index).replace(Raw::EMPTY));
        }
        for (index, default) in (count..).zip(defaults) {
            registers.add(index).write(default.clone().into_raw());
        }
        if linked.has_cells {
            call::set_up_cells(frame);
        }
        stack::link(frame, t);
        Some(frame)
    }
}

/// As [`function`], for a bound method or a class at `base`, with `count` arguments from `first` on.
/// If there is a frame, the callee has been dropped, and a new instance waits at `base`.
///
/// # Safety
/// `registers` must be the running frame's. `base` is not empty, and `first - 1` is `base` or an empty register after it.
#[inline(never)]
pub(super) unsafe fn with_receiver<'a>(
    registers: *mut Raw,
    (base, first, count): (usize, usize, usize),
    t: &mut Thread,
) -> Option<&'a Frame> {
    // SAFETY: the receiver borrows the register before the arguments, which is put back if no frame starts.
    unsafe {
        let callee = (*registers.add(base)).borrow();
        let (target, receiver, is_new) = match callee.exact::<BoundMethod>() {
            Some(method) => (method.function.clone(), method.receiver.clone(), false),
            None => {
                let class = callee.downcast::<Type>()?;
                let initializer = class.plain_initializer(t).filter(Value::is_exactly::<Function>)?;
                (initializer, Ref::with_class(class, Object).ok()?.into_value(), true)
            }
        };
        let place = registers.add(first - 1);
        let displaced = place.replace(receiver.raw());
        let Some(frame) = function(target.raw(), place, count + 1, t) else {
            place.write(displaced);
            if is_new {
                receiver.forgo_finalizer();
            }
            return None;
        };
        let waiting = if is_new { receiver.clone().into_raw() } else { Raw::EMPTY };
        std::mem::forget((target, receiver));
        if is_new {
            frame.exit.set(Exit::Initializer);
            frame.instance.set(base as u16);
        }
        registers.add(base).write(waiting);
        callee.raw().release();
        Some(frame)
    }
}
