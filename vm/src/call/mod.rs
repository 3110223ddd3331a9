//! Calling Python functions: from native code, and from an instruction without using the native stack.

mod bind;

use pyweft_compiler::bytecode::Reg;
use pyweft_objects::prelude::*;
use pyweft_objects::{BoundMethod, Cell};

use crate::machine::{self, Exit, Flow, Frame, Pushed, ReturnTo};
use crate::{Code, Function, Generator};

/// How far a call has got.
pub(crate) enum Started {
    /// The function's frame is now the running one.
    Frame(Pushed),
    /// The call is over. For a generator function, this is the generator.
    Result(Value),
}

impl Started {
    /// Ends the instruction that made the call. This comes after the arguments are cleared, since `to` may be among them.
    #[inline]
    pub fn finish(self, frame: &Frame, to: Reg) -> Flow {
        let Started::Result(result) = self else { return Flow::Entered };
        frame.register(to).set(result);
        Flow::Next
    }
}

/// `namespace` is for a module or class body.
#[inline(always)]
fn start(
    function: &Ref<Function>,
    args: Args<'_>,
    (to, namespace): (ReturnTo, Option<&Value>),
    t: &mut Thread,
) -> PyResult<Started> {
    match machine::try_push(function.as_value(), args, to, t) {
        Some(frame) => Ok(Started::Frame(frame)),
        None => start_in_general(function, args, (to, namespace), t),
    }
}

#[inline(never)]
fn start_in_general(
    function: &Ref<Function>,
    args: Args<'_>,
    (to, namespace): (ReturnTo, Option<&Value>),
    t: &mut Thread,
) -> PyResult<Started> {
    let code = function.code();
    let linked = code.link(t)?;
    let prepare = |frame: &Frame, t: &mut Thread| {
        bind::arguments(frame, args, t)?;
        if linked.has_cells {
            set_up_cells(frame);
        }
        if linked.has_namespace {
            frame.namespace.set(namespace.unwrap_or(function.globals.as_value()));
        }
        Ok(())
    };
    match linked.is_resumable {
        true => Generator::of_call(function, &code, t, prepare).map(Started::Result),
        false => machine::push(function, &code, to, t, prepare).map(Started::Frame),
    }
}

/// Wraps the variables that inner functions capture, and copies in the closure.
#[inline(never)]
pub(crate) fn set_up_cells(frame: &Frame) {
    let (linked, registers) = (frame.linked(), frame.registers());
    for register in linked.cells.iter().map(|index| &registers[usize::from(*index)]) {
        register.set(Value::new(Cell { contents: Slot::from(register.take()) }));
    }
    let closure = frame.function().closure.as_ref().map_or(&[][..], |closure| closure.items());
    registers[linked.free.clone()].iter().zip(closure).for_each(|(register, cell)| register.set(cell));
}

#[inline(never)]
fn run_to_end(function: &Ref<Function>, args: Args<'_>, namespace: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    match start(function, args, (ReturnTo::NATIVE, namespace), t)? {
        Started::Result(generator) => Ok(generator),
        Started::Frame(frame) => frame.run(t),
    }
}

pub(crate) fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
    if !args.has_keywords()
        && let Some(result) = machine::call_directly(this, args.values(), t)
            .or_else(|| machine::make_generator_directly(this, args.values(), t))
    {
        return result;
    }
    run_to_end(this.convert(t)?, args, None, t)
}

impl Function {
    /// Runs a module or class body with `namespace` for its names.
    pub fn run_in(this: &Ref<Function>, namespace: &Value, t: &mut Thread) -> PyResult<Value> {
        t.check_stack("")?;
        run_to_end(this, Args::NONE, Some(namespace), t)
    }
}

/// `eval(code, globals, namespace)`. Without `__builtins__` in `globals`, it uses the `builtins` of the caller or the interpreter.
pub fn run_code(
    code: Ref<Code>,
    globals: &Ref<Dict>,
    namespace: &Value,
    closure: Option<Ref<Tuple>>,
    t: &mut Thread,
) -> PyResult<Value> {
    // Linking a huge module takes long enough to need delivery points.
    t.in_steps(|t| code.prepare(t))?;
    let function = Function::new(code, globals.clone(), &Builtins::current(t), closure);
    Function::run_in(&Ref::new(function), namespace, t)
}

/// The dictionary of the interpreter's `builtins` module, which start-up sets.
#[derive(Trace, Default)]
pub struct Builtins(pub Slot);

impl Builtins {
    /// The running code's built-ins, or else the interpreter's.
    pub fn current(t: &Thread) -> Value {
        Frame::top(t).map_or_else(|| t.state::<Builtins>().0.get_or_none(), |frame| frame.function().builtins.clone())
    }
}

/// As [`from_instruction`], for a Python function.
#[inline(always)]
pub(crate) fn start_for(to: Reg, function: &Ref<Function>, args: Args<'_>, t: &mut Thread) -> PyResult<Started> {
    start(function, args, (ReturnTo { exit: Exit::Call, result: to, instance: to }, None), t)
}

/// Calls for an instruction, whose result goes to `to`. `spare` is an empty temporary.
pub(crate) fn from_instruction(
    frame: &Frame,
    callee: &Value,
    args: Args<'_>,
    (to, spare): (Reg, Reg),
    t: &mut Thread,
) -> PyResult<Started> {
    let to = ReturnTo { exit: Exit::Call, result: to, instance: spare };
    let method =
        callee.exact::<BoundMethod>().and_then(|method| Some((method.function.exact::<Function>()?, &method.receiver)));
    if let Some(function) = callee.exact::<Function>() {
        start(function, args, (to, None), t)
    } else if let Some((function, receiver)) = method {
        args.after(receiver, |args| start(function, args, (to, None), t))
    } else if let Some(class) = callee.downcast::<Type>()
        && !t.frames.is_observed
        && let Some(initializer) = class.plain_initializer(t).and_then(|found| found.into_ref().ok())
    {
        let instance = Ref::with_class(class, Object)?.into_value();
        let to = ReturnTo { exit: Exit::Initializer, ..to };
        let started = args.after(&instance, |args| start(&initializer, args, (to, None), t))?;
        if let Started::Result(generator) = &started {
            Type::check_init_result(generator)?;
        }
        frame.register(spare).set(instance);
        Ok(started)
    } else {
        callee.call_with(args, t).map(Started::Result)
    }
}
