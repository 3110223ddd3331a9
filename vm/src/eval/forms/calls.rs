//! Calls and returns. The callable is in `b`, and `c` arguments follow it, in a method's call after the receiver's register.

use pyweft_objects::BoundMethod;
use pyweft_objects::native::Builtin;

use super::binding::call_by_binding;
use super::natives::{call_builtin, learn_builtin};
use super::prelude::*;
use super::{generators, natives};
use crate::eval::Linked;
use crate::frame::{Exit, Frame, HeapFrame, stack};
use crate::{Code, Function, Generator, call};

/// In place of a number of arguments that the form is made for.
pub const MANY: u8 = u8::MAX;

pub fn choose(op: &Op) -> Form {
    choose!(
        COUNT = op.c.min(MANY.into()) as u8,
        [0, 1, 2, 3, 4; MANY],
        if op.has(Op::METHOD) { call_function::<COUNT, true> as Form } else { call_function::<COUNT, false> }
    )
}

/// The register of the first argument, which may be the receiver, and how many there are.
#[inline(always)]
pub fn arguments(at: Site) -> (usize, usize) {
    let (base, count) = (usize::from(at.op().b), usize::from(at.op().c));
    match at.op().has(Op::METHOD) {
        false => (base + 1, count),
        true if at.register(base + 1).raw.is_empty() => (base + 2, count),
        true => (base + 1, count + 1),
    }
}

/// A Python function whose code has run before.
#[derive(Clone, Copy)]
pub(super) struct Callee<'a> {
    raw: Raw,
    pub function: &'a Function,
    pub code: Raw,
    pub linked: &'a Linked,
}

impl<'a> Callee<'a> {
    /// `raw` is empty or is kept alive.
    #[inline(always)]
    pub fn of(raw: Raw) -> Option<Callee<'a>> {
        // SAFETY: a function's code is a `Code` that it keeps alive, past a replacement too, until every thread has stopped.
        unsafe {
            let function = raw.exact_payload::<Function>()?;
            let code = function.peek_code().assume_alive();
            Some(Callee { raw, function, code, linked: code.payload::<Code>().linked.get()? })
        }
    }

    /// The defaults that fill its parameters after `count` arguments, if they do. Count them before anything is dropped.
    #[inline(always)]
    fn defaults_after(self, count: usize) -> Option<&'a [Value]> {
        let missing = usize::from(self.linked.plain_arity?).checked_sub(count)?;
        if missing == 0 {
            return Some(&[]);
        }
        // SAFETY: the slot is counted.
        let defaults = unsafe { self.function.defaults.peek().if_usable().exact_payload::<Tuple>() }?.items();
        Some(&defaults[defaults.len().checked_sub(missing)?..])
    }

    /// Counts a new frame, if there is room for it. It is a form's last guard.
    #[inline(always)]
    pub fn admit(self, t: &Thread) -> bool {
        stack::has_room(self.linked, t) && t.attachment.enter_frame()
    }

    /// Starts the frame that has been admitted, taking over a reference to the function.
    /// The caller writes the first `filled` registers.
    #[inline(always)]
    fn push(self, filled: usize, t: &mut Thread) -> Site {
        // SAFETY: it is a function, and there is room.
        let frame = unsafe {
            let function = std::mem::transmute::<Raw, Ref<Function>>(self.raw);
            stack::reserve_unchecked(function, self.code, self.linked, (filled, false), t)
        };
        stack::link(frame, t);
        Site::of(frame)
    }

    /// As `push`, for the call `at`.
    #[inline(always)]
    pub fn start(self, at: Site, filled: usize, t: &mut Thread) -> Site {
        at.save();
        let entry = self.push(filled, t);
        entry.frame().result.set(at.op().a);
        entry
    }

    /// Runs the frame, past its first instruction unless there is something to poll for.
    #[inline(always)]
    fn begin(self, entry: Site, run: Run<'_>) -> Halt {
        if self.linked.has_cells || run.t.attachment.has_requests() {
            return set_up(entry, run);
        }
        run.go(entry.next())
    }
}

#[inline(never)]
fn set_up(entry: Site, run: Run<'_>) -> Halt {
    call::set_up_cells(entry.frame());
    run.go(entry)
}

/// Moves `count` arguments to the first registers of a new frame.
#[inline(always)]
pub(super) fn pass(at: Site, (first, count): (usize, usize), entry: Site) {
    for index in 0..count {
        // SAFETY: the frame has a register for each. Volatile, or this becomes a call to `memcpy` for a few words.
        unsafe { entry.place(index).write_volatile(at.swap(first + index, Raw::EMPTY)) };
    }
}

#[inline(always)]
fn pass_copies(values: &[Value], first: usize, entry: Site) {
    for (index, value) in (first..).zip(values) {
        // SAFETY: the frame has a register for each.
        unsafe { entry.place(index).write(value.clone().into_raw()) };
    }
}

/// Starts a frame for native code, if `function` takes these arguments and at most some defaults.
#[inline(always)]
pub fn start_directly(function: &Value, arguments: &[Value], t: &mut Thread) -> bool {
    let Some(callee) = Callee::of(function.raw()).filter(|callee| !callee.linked.is_resumable) else { return false };
    let Some(defaults) = callee.defaults_after(arguments.len()).filter(|_| callee.admit(t)) else { return false };
    std::mem::forget(function.clone());
    let entry = callee.push(arguments.len(), t);
    entry.frame().exit.set(Exit::Native);
    pass_copies(arguments, 0, entry);
    pass_copies(defaults, arguments.len(), entry);
    if callee.linked.has_cells {
        call::set_up_cells(entry.frame());
    }
    true
}

fn call_function<const COUNT: u8, const METHOD: bool>(at: Site, run: Run<'_>) -> Halt {
    let base = usize::from(at.op().b);
    let count = if COUNT == MANY { usize::from(at.op().c) } else { usize::from(COUNT) };
    match METHOD {
        true if at.register(base + 1).raw.is_empty() => enter(at, run, (base + 2, count)),
        _ => enter(at, run, (base + 1, count + usize::from(METHOD))),
    }
}

#[inline(always)]
fn enter(at: Site, run: Run<'_>, (first, count): (usize, usize)) -> Halt {
    match Callee::of(at.b(KEEP).raw) {
        Some(callee) if callee.linked.direct_arity == count as u32 => {
            if !callee.admit(run.t) {
                return run.miss(at);
            }
            at.b(TAKE).spend();
            let entry = callee.start(at, count, run.t);
            pass(at, (first, count), entry);
            callee.begin(entry, run)
        }
        _ => learn(at, run),
    }
}

#[inline(never)]
pub fn learn(at: Site, run: Run<'_>) -> Halt {
    let (op, callee) = (at.op(), at.b(KEEP));
    let form: Form = match (Callee::of(callee.raw), callee.class()) {
        (Some(function), _) if function.linked.is_resumable => call_generator,
        (Some(function), _) if function.linked.direct_arity as usize == arguments(at).1 => {
            op.specialize(learn, || choose(op));
            return call_with_defaults(at, run);
        }
        (Some(function), _) if function.linked.plain_arity.is_none() => call_by_binding,
        (Some(_), _) => call_with_defaults,
        (_, Some(class)) if class.payload_class().is(Builtin::class()) => match op.can_change() {
            true => learn_builtin(at),
            false => call_builtin,
        },
        _ if callee.exact::<BoundMethod>().is_some() => call_bound_method,
        _ if callee.raw == Type::class().as_value().raw() && op.c == 1 && !op.has(Op::METHOD) => natives::call_type,
        (_, Some(class)) if class.payload_class().is(Type::class()) => {
            op.can_change().then(|| natives::learn_constructor(at, run.t)).flatten().unwrap_or(call_class)
        }
        (_, Some(_)) if callee.exact::<Function>().is_none() => natives::call_instance,
        _ => return run.miss(at),
    };
    op.specialize(learn, || form);
    form(at, run)
}

#[inline(never)]
fn call_with_defaults(at: Site, run: Run<'_>) -> Halt {
    let Some(callee) = Callee::of(at.b(KEEP).raw).filter(|callee| !callee.linked.is_resumable) else {
        return learn(at, run);
    };
    let (first, count) = arguments(at);
    let Some(defaults) = callee.defaults_after(count).filter(|_| callee.admit(run.t)) else { return run.miss(at) };
    at.b(TAKE).spend();
    let entry = callee.start(at, count, run.t);
    pass(at, (first, count), entry);
    pass_copies(defaults, count, entry);
    callee.begin(entry, run)
}

/// Whether [`call_with_inputs`] can call what is uncounted or empty.
#[inline(always)]
pub fn takes_inputs(function: Raw, count: u32) -> bool {
    Callee::of(function).is_some_and(|callee| callee.linked.direct_arity == count)
}

/// Calls an uncounted function with input `b`, and if `COUNT` is two with `c`, as its arguments.
#[inline(always)]
pub fn call_with_inputs<const COUNT: u32>(at: Site, run: Run<'_>, function: Raw) -> Halt {
    let fits = |callee: &Callee<'_>| callee.linked.direct_arity == COUNT && callee.admit(run.t);
    let Some(callee) = Callee::of(function).filter(fits) else { return run.miss(at) };
    // SAFETY: it has been read from a counted slot.
    std::mem::forget(unsafe { function.to_owned() });
    let entry = callee.start(at, 0, run.t);
    let (first, second) = (at.b(ANY), (COUNT == 2).then(|| at.c(ANY)));
    entry.swap(0_usize, Raw::from_owned(first.own()));
    if let Some(second) = second {
        entry.swap(1_usize, Raw::from_owned(second.own()));
    }
    callee.begin(entry, run)
}

/// Starts `callee`, which is uncounted, with `receiver` before the arguments, and drops what was called.
#[inline(always)]
fn start_with_receiver(at: Site, callee: Callee<'_>, (receiver, defaults): (Value, &[Value]), t: &mut Thread) -> Site {
    // SAFETY: what was called keeps it alive.
    std::mem::forget(unsafe { callee.raw.to_owned() });
    let (first, count) = arguments(at);
    let entry = callee.start(at, 0, t);
    entry.swap(0_usize, receiver.into_raw());
    for index in 0..count {
        // SAFETY: as in `pass`.
        unsafe { entry.place(index + 1).write_volatile(at.swap(first + index, Raw::EMPTY)) };
    }
    pass_copies(defaults, count + 1, entry);
    // SAFETY: the register owned it. A finaliser that this sets off runs at the frame's first poll.
    unsafe { at.b(TAKE).spend().release() };
    entry
}

/// The function and its defaults, if a frame for it with one more argument has been admitted.
#[inline(always)]
fn admit_with_receiver<'a>(at: Site, function: Raw, t: &Thread) -> Option<(Callee<'a>, &'a [Value])> {
    let callee = Callee::of(function).filter(|callee| !callee.linked.is_resumable)?;
    Some((callee, callee.defaults_after(arguments(at).1 + 1)?)).filter(|_| callee.admit(t))
}

fn call_bound_method(at: Site, run: Run<'_>) -> Halt {
    let Some(method) = at.b(KEEP).exact::<BoundMethod>() else { return learn(at, run) };
    let Some((callee, defaults)) = admit_with_receiver(at, method.function.raw(), run.t) else { return run.miss(at) };
    let entry = start_with_receiver(at, callee, (method.receiver.clone(), defaults), run.t);
    callee.begin(entry, run)
}

fn call_class(at: Site, run: Run<'_>) -> Halt {
    let called = at.b(KEEP);
    let Some(class) = called.holding::<Type>() else { return learn(at, run) };
    if !class.is_heap_class() {
        return natives::call_by_protocol(at, run);
    }
    let initializer = class.peek_plain_initializer(run.t);
    let Some((callee, defaults)) = admit_with_receiver(at, initializer, run.t) else {
        if initializer.is_empty() || arguments(at).1 > 0 || !class.has_plain_init() {
            return run.miss(at);
        }
        let Some(instance) = class.try_blank_instance() else { return out_of_memory(at, run) };
        return run.produce(at, instance.into_raw(), [at.b(TAKE).spend()]);
    };
    let Some(instance) = class.try_blank_instance() else {
        run.t.attachment.leave_frame();
        return out_of_memory(at, run);
    };
    let waiting = instance.clone().into_raw();
    let entry = start_with_receiver(at, callee, (instance, defaults), run.t);
    at.swap(at.op().b, waiting);
    entry.frame().exit.set(Exit::Initializer);
    entry.frame().instance.set(at.op().b);
    callee.begin(entry, run)
}

#[cold]
#[inline(never)]
fn out_of_memory(at: Site, run: Run<'_>) -> Halt {
    at.save();
    run.raise(memory_error())
}

fn call_generator(at: Site, run: Run<'_>) -> Halt {
    let Some(callee) = Callee::of(at.b(KEEP).raw).filter(|callee| callee.linked.is_resumable) else {
        return learn(at, run);
    };
    if callee.linked.plain_arity.map(usize::from) != Some(arguments(at).1) {
        return run.miss(at);
    }
    let result = make_generator(at, (callee.code, callee.linked), run.t);
    run.finish(at, result)
}

#[inline(never)]
fn make_generator(at: Site, (code, linked): (Raw, &Linked), t: &mut Thread) -> PyResult<Value> {
    at.save();
    // SAFETY: the register owned a function, which has or has had that code.
    let frame = unsafe {
        let function = std::mem::transmute::<Raw, Ref<Function>>(at.b(TAKE).spend());
        HeapFrame::new(function, &*std::ptr::from_ref(&code).cast(), linked)?
    };
    pass(at, arguments(at), Site::of(&frame));
    if linked.has_cells {
        call::set_up_cells(&frame);
    }
    Generator::create(frame, t)
}

/// `c` is the number of variables.
pub fn choose_return(op: &Op) -> Form {
    by_source!(B = op.b_source(), return_value::<B>)
}

fn return_value<const B: u8>(at: Site, run: Run<'_>) -> Halt {
    let (frame, variables) = (at.frame(), usize::from(at.op().c));
    let (exit, result) = (frame.exit.get(), at.b(B).raw);
    if !stack::is_plain(frame) || (exit == Exit::Initializer && result != Raw::NONE) {
        return return_otherwise(at, run);
    }
    // Nothing else can see the frame, so even a variable's value can be moved out.
    let Some(value) = at.b(if B == KEEP { TAKE } else { B }).try_own(run.t).map(Value::into_raw) else {
        return run.miss(at);
    };
    if exit != Exit::Call {
        return finish_returning(at, run, value, variables);
    }
    let to = frame.result.get();
    // SAFETY: it is the running frame and is plain, and the compiler has emptied its temporaries.
    if let Err(left) = unsafe { stack::try_pop_plain(frame, variables, run.t) } {
        return finish_returning(at, run, value, left);
    }
    let caller = Site::running(run.t);
    run.produce_in(caller, to, value, [])
}

/// Pops a plain frame that has so many variables left, and gives `value`, which is owned, to its caller.
#[inline(never)]
fn finish_returning(at: Site, run: Run<'_>, value: Raw, variables: usize) -> Halt {
    let frame = at.frame();
    let (exit, to, instance) = (frame.exit.get(), frame.result.get(), frame.instance.get());
    // SAFETY: as in `return_value`.
    unsafe { stack::pop_plain(frame, variables, run.t) };
    if exit == Exit::Native {
        return run.halt(Halt::Returned, value);
    }
    let caller = Site::running(run.t);
    let value = if exit == Exit::Initializer { caller.swap(instance, Raw::EMPTY) } else { value };
    // SAFETY: the register owned it.
    unsafe { caller.swap(to, value).release() };
    run.resume(caller.next())
}

#[inline(never)]
fn return_otherwise(at: Site, run: Run<'_>) -> Halt {
    let frame: &Frame = at.frame();
    let Some(value) = at.b(ANY).own().map(Value::into_raw) else { return run.miss(at) };
    at.save();
    if frame.generator.get().is_empty() { run.halt(Halt::Return, value) } else { generators::finish(at, run, value) }
}
