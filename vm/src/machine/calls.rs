//! The endings that start a Python function's frame, and that return from it.
//!
//! Each checks its guards first, and hands over to `otherwise` or to the general form with nothing changed.

use pyweft_objects::prelude::*;
use pyweft_objects::{BoundMethod, Raw};

use super::binding::{Given, Plan};
use super::dispatch::{Cursor, Reason, halt};
use super::operands::assume::{KEEP, TAKE};
use super::operands::{Location, Place, Span};
use super::operations::{Call, Produces, Return};
use super::{At, Borrow, Context, Exit, Frame, Halt, HeapFrame, Linked, Owned, Peek, Pushed, ReturnTo, Run};
use super::{compiled, generator, stack};
use crate::generator::Outcome;
use crate::{Code, Function, Generator, call, general};

/// A Python function whose code has been linked, uncounted.
#[derive(Clone, Copy)]
pub struct Callee<'a> {
    raw: Raw,
    function: &'a Function,
    code: Raw,
    linked: &'a Linked,
}

impl<'a> Callee<'a> {
    #[inline(always)]
    pub fn of(value: Borrow<'a>) -> Option<Callee<'a>> {
        let function = value.exact::<Function>()?;
        // SAFETY: a function's code is a `Code` that it keeps alive, past a replacement too, until every thread has stopped.
        unsafe {
            let code = function.peek_code().assume_alive();
            Some(Callee { raw: value.raw(), function, code, linked: code.payload::<Code>().linked.get()? })
        }
    }

    #[inline(always)]
    pub fn linked(self) -> &'a Linked {
        self.linked
    }

    #[inline(always)]
    fn slot(self, slot: &'a Slot) -> Borrow<'a> {
        // SAFETY: the slot is counted, and `'a` is that of a `Borrow`.
        unsafe { Peek::new(slot.peek()) }.if_usable()
    }

    /// The defaults that fill its parameters after `count` arguments, if they do and calling it runs it.
    #[inline(always)]
    fn defaults_after(self, count: usize) -> Option<&'a [Value]> {
        let missing = usize::from(self.linked.plain_arity.filter(|_| !self.linked.is_resumable)?).checked_sub(count)?;
        if missing == 0 {
            return Some(&[]);
        }
        let defaults = self.slot(&self.function.defaults).exact::<Tuple>()?.items();
        Some(&defaults[defaults.len().checked_sub(missing)?..])
    }

    /// Counts a new frame, if the stack has room for it and the recursion limit allows. It is a form's last guard.
    #[inline(always)]
    fn admit(self, t: &Thread) -> bool {
        stack::has_room(self.linked, t) && t.attachment.enter_frame()
    }

    /// Binds the arguments where the next frame's parameters will be, and admits that frame.
    ///
    /// # Safety
    /// As for [`Plan::of`].
    #[inline(always)]
    unsafe fn plan<'g>(self, given: Given<'g>, t: &Thread) -> Option<Plan<'g>> {
        let is_ordinary = !self.linked.is_resumable && !self.linked.has_namespace;
        (is_ordinary && stack::has_room(self.linked, t)).then_some(())?;
        // SAFETY: the stack has room for the frame, and so for its parameters.
        let plan =
            unsafe { Plan::of(self.function, self.linked, given, t.frames.room().0.cast::<Frame>().add(1).cast()) }?;
        t.attachment.enter_frame().then_some(plan)
    }

    /// Makes a new frame the running one.
    ///
    /// # Safety
    /// It must have been admitted, and not be resumable. The caller gives up a reference to the function, and writes the
    /// first `filled` registers.
    #[inline(always)]
    unsafe fn push<'f>(self, filled: usize, t: &mut Thread) -> &'f Frame {
        // SAFETY: the caller's promise.
        unsafe {
            let function = std::mem::transmute::<Raw, Ref<Function>>(self.raw);
            let frame = stack::reserve_unchecked(function, self.code, self.linked, (filled, false), t);
            stack::link(frame, t);
            frame
        }
    }

    /// As `push`, for an operation that gets the result.
    ///
    /// # Safety
    /// As for `push`. Afterwards, `context` is good only for the caller's registers.
    #[inline(always)]
    unsafe fn push_for<'f>(self, op: &impl Produces, context: &mut Context<'_>, filled: usize) -> &'f Frame {
        context.save(op);
        // SAFETY: the caller's promise.
        let frame = unsafe { self.push(filled, context.t) };
        frame.result.set(op.result().index as u16);
        frame
    }
}

/// The function in `place`, with a lifetime that lets the frame be pushed.
///
/// # Safety
/// The result must not be used once the function may have been dropped, or the thread has polled.
#[inline(always)]
unsafe fn callee_in<'a>(context: &Context<'_>, place: Location<'_>) -> Option<Callee<'a>> {
    // SAFETY: the caller's promise.
    Callee::of(unsafe { context.read_unbound(place) })
}

/// Moves the caller's `arguments` to the new frame's registers from `first` on.
///
/// # Safety
/// The frame must have those registers. What they held is forgotten.
#[inline(always)]
unsafe fn pass(caller: &mut Context<'_>, arguments: Span<'_>, frame: &Frame, first: usize) {
    for index in 0..arguments.count() {
        let value = caller.spend(&arguments.at(index)).into_raw();
        // SAFETY: the caller's promise. It is volatile, or this becomes a call to `memcpy` for a few words.
        unsafe { frame.first_register().add(first + index).write_volatile(value) };
    }
}

/// # Safety
/// As for `pass`.
#[inline(always)]
unsafe fn pass_copies(values: &[Value], frame: &Frame, first: usize) {
    for (index, value) in (first..).zip(values) {
        // SAFETY: the caller's promise.
        unsafe { frame.first_register().add(index).write(value.clone().into_raw()) };
    }
}

/// Runs a frame that has just been pushed.
///
/// # Safety
/// It must be the running frame, and have all its arguments.
#[inline(always)]
unsafe fn begin(frame: &Frame, linked: &Linked, caller: Cursor, run: Run<'_>) -> Halt {
    #[inline(never)]
    fn set_up(entry: Cursor, run: Run<'_>) -> Halt {
        call::set_up_cells(run.frame());
        entry.go(run)
    }
    // SAFETY: the caller's promise.
    let (entry, run) = unsafe { Cursor::of(frame, caller.fuel, run.0.t) };
    if linked.has_cells { set_up(entry, run) } else { entry.go(run) }
}

/// Calls `function` for native code, if it takes these arguments and at most some defaults.
#[inline(always)]
pub fn call_directly(function: &Value, arguments: &[Value], t: &mut Thread) -> Option<PyResult<Value>> {
    // SAFETY: nothing is dropped before the frame has its arguments, which with the defaults fill its parameters.
    unsafe {
        let callee = Callee::of(Borrow::new(function.raw()))?;
        let defaults = callee.defaults_after(arguments.len()).filter(|_| callee.admit(t))?;
        std::mem::forget(function.clone());
        let frame = callee.push(arguments.len(), t);
        frame.exit.set(Exit::Native);
        pass_copies(arguments, frame, 0);
        pass_copies(defaults, frame, arguments.len());
        if callee.linked.has_cells {
            call::set_up_cells(frame);
        }
        Some(compiled::run_entered(t).map(Outcome::into_value))
    }
}

/// As `call_directly`, for a generator function whose parameters the arguments fill exactly.
pub fn make_generator_directly(function: &Value, arguments: &[Value], t: &mut Thread) -> Option<PyResult<Value>> {
    // The checker must see the read of the function's code.
    let owned = function.exact::<Function>().filter(|_| !t.is_stepping())?;
    // SAFETY: nothing is dropped before the generator has counted its code, and the arguments fill its parameters.
    unsafe {
        let callee = Callee::of(Borrow::new(function.raw())).filter(|it| it.linked.is_resumable)?;
        (callee.linked.plain_arity.map(usize::from) == Some(arguments.len())).then_some(())?;
        Some(HeapFrame::new(owned.clone(), callee.code, callee.linked).and_then(|frame| {
            pass_copies(arguments, &frame, 0);
            if callee.linked.has_cells {
                call::set_up_cells(&frame);
            }
            Generator::create(frame, t)
        }))
    }
}

/// As [`push`](super::push) with copies of `args`, if the function has been linked and they bind without a callback.
#[inline(never)]
pub fn try_push(function: &Value, args: Args<'_>, to: ReturnTo, t: &mut Thread) -> Option<Pushed> {
    // The checker must see the reads of the function's code and defaults.
    (!t.is_stepping()).then_some(())?;
    stack::check_destination(to, t);
    // SAFETY: nothing is dropped before the frame has counted its function and its arguments.
    let (callee, frame) = unsafe {
        let callee = Callee::of(Borrow::new(function.raw()))?;
        if !callee.plan(Given::of(args), t)?.commit(None) {
            t.attachment.leave_frame();
            return None;
        }
        args.values().iter().for_each(|value| std::mem::forget(value.clone()));
        std::mem::forget(function.clone());
        (callee, callee.push(callee.linked.parameters.count(), t))
    };
    frame.return_to(to);
    if callee.linked.has_cells {
        call::set_up_cells(frame);
    }
    Some(Pushed(frame))
}

impl<const COUNT: u8, const METHOD: u8> At<'_, Call<COUNT, METHOD>> {
    /// Enters a function whose parameters the arguments fill exactly.
    #[inline(always)]
    pub fn enter_exactly(self, run: Run<'_>, otherwise: impl FnOnce(Self, Run<'_>) -> Halt) -> Halt {
        let (all, count) = (self.arguments.after_callee(), self.arguments.count());
        let (first, most) = (all.first, all.count);
        // Two copies, so that each knows how many arguments it moves.
        match self.arguments.is_method() {
            true if run.read(&all.at(0)).is_empty() => self.enter_with(run, Span::new(first + 1, count), otherwise),
            _ => self.enter_with(run, Span::new(first, most), otherwise),
        }
    }

    #[inline(always)]
    fn enter_with(self, mut run: Run<'_>, arguments: Span<'_>, otherwise: impl FnOnce(Self, Run<'_>) -> Halt) -> Halt {
        // SAFETY: the frame takes over the register's reference to the function, and has a register for each argument.
        unsafe {
            match callee_in(&run, self.arguments.callee()) {
                Some(callee) if callee.linked.direct_arity == arguments.count() as u32 => {
                    if !callee.admit(run.t) {
                        return self.miss(run);
                    }
                    std::mem::forget(run.spend(&self.arguments.callee()));
                    let frame = callee.push_for(&*self, &mut run, arguments.count());
                    pass(&mut run, arguments, frame, 0);
                    begin(frame, callee.linked, self.0, run)
                }
                _ => otherwise(self, run),
            }
        }
    }
}

impl At<'_, Call> {
    /// Enters a function that has only positional parameters, with defaults for those that are not given.
    #[inline(always)]
    pub fn enter_with_defaults(self, mut run: Run<'_>, otherwise: impl FnOnce(Self, Run<'_>) -> Halt) -> Halt {
        // SAFETY: as in `enter_with`, and the arguments and the defaults fill the parameters.
        unsafe {
            let Some(callee) = callee_in(&run, self.arguments.callee()).filter(|it| !it.linked.is_resumable) else {
                return otherwise(self, run);
            };
            let arguments = run.arguments(&self.arguments);
            let Some(defaults) = callee.defaults_after(arguments.count()).filter(|_| callee.admit(run.t)) else {
                return self.miss(run);
            };
            std::mem::forget(run.spend(&self.arguments.callee()));
            let frame = callee.push_for(&*self, &mut run, arguments.count());
            pass(&mut run, arguments, frame, 0);
            pass_copies(defaults, frame, arguments.count());
            begin(frame, callee.linked, self.0, run)
        }
    }

    /// The function and its defaults, if a frame for it with one more argument has been admitted.
    #[inline(always)]
    fn admit_with_receiver<'a>(&self, run: &Run<'_>, function: Borrow<'a>) -> Option<(Callee<'a>, &'a [Value])> {
        let callee = Callee::of(function)?;
        let defaults = callee.defaults_after(run.arguments(&self.arguments).count() + 1)?;
        callee.admit(run.t).then_some((callee, defaults))
    }

    /// Pushes the frame with `receiver` before the arguments, and drops what was called.
    ///
    /// # Safety
    /// `admit_with_receiver` must have given the callee and the defaults, with nothing dropped since.
    #[inline(always)]
    unsafe fn push_with_receiver<'f>(
        &self,
        run: &mut Run<'_>,
        (callee, defaults): (Callee<'_>, &[Value]),
        receiver: Value,
    ) -> &'f Frame {
        let arguments = run.arguments(&self.arguments);
        // SAFETY: the receiver, the arguments and the defaults fill the parameters.
        let frame = unsafe {
            std::mem::forget(callee.raw.to_owned());
            let frame = callee.push_for(&**self, run, 0);
            frame.first_register().write(receiver.into_raw());
            pass(run, arguments, frame, 1);
            pass_copies(defaults, frame, arguments.count() + 1);
            frame
        };
        // A finaliser that this sets off runs at the frame's first poll.
        drop(run.spend(&self.arguments.callee()));
        frame
    }

    /// Enters the function of a bound method.
    #[inline(always)]
    pub fn enter_bound_method(self, mut run: Run<'_>, otherwise: impl FnOnce(Self, Run<'_>) -> Halt) -> Halt {
        // SAFETY: the register keeps the method alive, and that its function, until the frame has counted it.
        unsafe {
            let Some(method) = run.read_unbound(self.arguments.callee()).exact::<BoundMethod>() else {
                return otherwise(self, run);
            };
            let Some(admitted) = self.admit_with_receiver(&run, Borrow::new(method.function.raw())) else {
                return otherwise(self, run);
            };
            let frame = self.push_with_receiver(&mut run, admitted, method.receiver.clone());
            begin(frame, admitted.0.linked, self.0, run)
        }
    }

    /// Makes an instance of a class that a program defined, and enters its `__init__`.
    #[inline(always)]
    pub fn enter_initializer(self, mut run: Run<'_>, otherwise: impl FnOnce(Self, Run<'_>) -> Halt) -> Halt {
        // SAFETY: the register keeps the class alive, and that its `__init__`, until the frame has counted it.
        unsafe {
            let class = run.read_unbound(self.arguments.callee()).holding::<Type>();
            let Some(class) = class.filter(|class| class.is_heap_class()) else { return otherwise(self, run) };
            let initializer = Borrow::new(run.initializer(class).raw());
            let Some(admitted) = self.admit_with_receiver(&run, initializer) else { return otherwise(self, run) };
            let Some(instance) = class.try_blank_instance() else {
                run.t.attachment.leave_frame();
                return self.out_of_memory(run);
            };
            let (waiting, base) = (instance.clone(), self.arguments.base);
            let frame = self.push_with_receiver(&mut run, admitted, instance);
            std::mem::forget(run.swap(base.into(), waiting.into()));
            frame.exit.set(Exit::Initializer);
            frame.instance.set(base);
            begin(frame, admitted.0.linked, self.0, run)
        }
    }

    /// Calls a generator function whose parameters the arguments fill exactly.
    #[inline(always)]
    pub fn make_generator(self, mut run: Run<'_>, otherwise: impl FnOnce(Self, Run<'_>) -> Halt) -> Halt {
        #[inline(never)]
        unsafe fn make(op: &Call, mut context: Context<'_>, code: Raw, linked: &Linked) -> PyResult<Value> {
            context.save(op);
            let (arguments, function) = (context.arguments(&op.arguments), context.spend(&op.arguments.callee()));
            // SAFETY: the caller has checked the function, its code and the number of arguments.
            let frame = unsafe {
                let frame = HeapFrame::new(std::mem::transmute::<Owned, Ref<Function>>(function), code, linked)?;
                pass(&mut context, arguments, &frame, 0);
                frame
            };
            if linked.has_cells {
                call::set_up_cells(&frame);
            }
            Generator::create(frame, context.t)
        }
        // SAFETY: `make` passes the register's reference on to the frame.
        unsafe {
            let Some(callee) = callee_in(&run, self.arguments.callee()).filter(|it| it.linked.is_resumable) else {
                return otherwise(self, run);
            };
            if callee.linked.plain_arity.map(usize::from) != Some(run.arguments(&self.arguments).count()) {
                return self.miss(run);
            }
            let result = make(&self, run.reborrow(), callee.code, callee.linked);
            self.finish(run, result)
        }
    }

    /// Enters a function, a bound method's function or a class's `__init__`, whatever kinds of parameter it has.
    #[inline(always)]
    pub fn enter_by_binding(self, mut run: Run<'_>, otherwise: impl FnOnce(Self, Run<'_>) -> Halt) -> Halt {
        let Some(frame) = bind_and_push(&self, run.reborrow()) else { return otherwise(self, run) };
        // SAFETY: the new frame is running, and has all its arguments.
        unsafe { begin(&*frame, (*frame).linked(), self.0, run) }
    }
}

#[inline(never)]
fn bind_and_push(op: &Call, mut context: Context<'_>) -> Option<*const Frame> {
    let arguments = context.arguments(&op.arguments);
    // SAFETY: the callee's register keeps the function alive until the frame has counted it. Linking checked the range
    // of the arguments, whose references move to the frame.
    unsafe {
        let called = context.read_unbound(op.arguments.callee());
        let (method, class) = (called.exact::<BoundMethod>(), called.holding::<Type>());
        let callee = Callee::of(match (method, class) {
            (Some(method), _) => Borrow::new(method.function.raw()),
            (_, Some(class)) if class.is_heap_class() => Borrow::new(context.initializer(class).raw()),
            _ => called,
        })?;
        let values = std::slice::from_raw_parts(context.register(arguments.first), arguments.count());
        let given = Given { has_receiver: method.is_some() || class.is_some(), values, names: op.keywords.names() };
        let plan = callee.plan(given, context.t)?;
        let instance = class.map(Type::try_blank_instance);
        let receiver = method.map(|method| method.receiver.clone()).or_else(|| instance.clone().flatten());
        if receiver.is_some() != given.has_receiver || !plan.commit(receiver) {
            context.t.attachment.leave_frame();
            return None;
        }
        // Volatile, or this becomes a call to `memset` for a few words.
        (0..arguments.count()).for_each(|index| context.register(arguments.first + index).write_volatile(Raw::EMPTY));
        std::mem::forget(callee.raw.to_owned());
        let frame = callee.push_for(op, &mut context, callee.linked.parameters.count());
        if class.is_some() {
            frame.exit.set(Exit::Initializer);
            frame.instance.set(op.arguments.base);
        }
        // A finaliser that this sets off runs at the frame's first poll.
        drop(context.swap(op.arguments.base.into(), instance.flatten().into()));
        Some(frame)
    }
}

impl<I: Produces> At<'_, I> {
    /// Enters `function` with the operation's first `COUNT` inputs as its arguments, as for a property or `__getitem__`.
    #[inline(always)]
    pub fn enter_with_inputs<const COUNT: u32>(self, mut run: Run<'_>, function: Owned) -> Halt {
        // SAFETY: the frame takes over `function`, and has a register for each argument.
        unsafe {
            let fits = |callee: &Callee<'_>| callee.linked.direct_arity == COUNT && callee.admit(run.t);
            let Some(callee) = Callee::of(Borrow::new(function.raw())).filter(fits) else {
                run.disown(function);
                return self.miss(run);
            };
            std::mem::forget(function);
            let frame = callee.push_for(&*self, &mut run, 0);
            for index in 0..COUNT as usize {
                let argument = if let Some(input) = self.input(index) { run.take(&input) } else { None };
                frame.first_register().add(index).write(Raw::from_owned(argument));
            }
            begin(frame, callee.linked, self.0, run)
        }
    }
}

impl<const B: u8> At<'_, Return<B>> {
    /// Ends the frame, and gives the value to its caller.
    #[inline(always)]
    pub fn return_value(self, mut run: Run<'_>) -> Halt {
        let (frame, variables) = (run.frame(), usize::from(self.variables.0));
        let exit = frame.exit.get();
        if !stack::is_plain(frame) || (exit == Exit::Initializer && run.read(&self.value).raw() != Raw::NONE) {
            return return_otherwise(self.any(), run);
        }
        // Nothing else can see the frame, so even a variable's value can be moved out.
        let input = if B == KEEP { Location::register(self.value.locate().index, TAKE) } else { self.value.locate() };
        let Some(value) = run.try_take(&input).map(Value::into_raw) else { return self.miss(run) };
        // SAFETY: the frame is running and is plain. Whoever pushed it checked that its caller has the register `to`.
        unsafe {
            if exit != Exit::Call {
                return finish_returning(self.0, run, value, variables);
            }
            let to = frame.result.get();
            if let Err(left) = stack::try_pop_plain(frame, variables, run.0.t) {
                return finish_returning(self.0, run, value, left);
            }
            let (caller, run) = Cursor::running(self.0.fuel, run.0.t);
            caller.produce(run, to.into(), Owned::new(value), [Owned::EMPTY, Owned::EMPTY])
        }
    }
}

/// Pops a frame that has so many variables left, and gives `value` to its caller.
///
/// # Safety
/// The frame must be [plain](stack::is_plain), and `value` owned.
#[inline(never)]
pub(super) unsafe fn finish_returning(at: Cursor, run: Run<'_>, value: Raw, variables: usize) -> Halt {
    let (frame, t) = (run.frame(), run.0.t);
    let (exit, to, instance) = (frame.exit.get(), frame.result.get(), frame.instance.get());
    // SAFETY: the caller's promise. Whoever pushed the frame checked that its caller has those two registers.
    unsafe {
        stack::pop_plain(frame, variables, t);
        if exit == Exit::Native {
            return halt(Reason::Returned, Owned::new(value), t);
        }
        let (caller, run) = Cursor::running(at.fuel, t);
        if exit == Exit::Operator {
            let value = value.into_owned().into();
            return caller.follow_flow(run, |frame, t| general::finish_operator(frame, value, t));
        }
        let value = if exit == Exit::Initializer { run.swap(instance.into(), Owned::EMPTY) } else { Owned::new(value) };
        drop(run.swap(to.into(), value));
        caller.next().resume(run)
    }
}

#[inline(never)]
fn return_otherwise(at: At<'_, Return>, mut run: Run<'_>) -> Halt {
    let Some(value) = run.take(&at.value) else { return at.miss(run) };
    at.0.save(&run);
    if run.frame().generator.get().is_empty() {
        return halt(Reason::Return, value, run.0.t);
    }
    // SAFETY: it is a generator's frame.
    unsafe { generator::finish_in_loop(at.0, run, value.into()) }
}
