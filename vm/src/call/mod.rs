//! Calling Python functions: from native code, and from an instruction without using the native stack.

mod bind;

use pyweft_compiler::bytecode::Reg;
use pyweft_objects::prelude::*;
use pyweft_objects::{BoundMethod, Cell};

use crate::eval::{self, Flow, Linked};
use crate::frame::stack::Reserved;
use crate::frame::{Exit, Frame, HeapFrame};
use crate::generator::Outcome;
use crate::{Code, Function, Generator};

/// How the new frame is set up, beyond its arguments.
struct Start<'a> {
    exit: Exit,
    result: Reg,
    instance: Reg,
    namespace: Option<&'a Value>,
}

impl Start<'_> {
    const NATIVE: Start<'static> = Start { exit: Exit::Native, result: Reg(0), instance: Reg(0), namespace: None };
}

/// Makes the function's frame the running one, or else gives the generator that calling it makes.
fn start(function: &Ref<Function>, args: Args<'_>, how: &Start<'_>, t: &mut Thread) -> PyResult<Option<Value>> {
    let code = function.code();
    let linked = code.link(t)?;
    let prepare = |frame: &Frame, t: &mut Thread| {
        bind::arguments(frame, args, t)?;
        if linked.has_cells {
            set_up_cells(frame);
        }
        if linked.has_namespace {
            frame.namespace.set(how.namespace.unwrap_or(function.globals.as_value()));
        }
        Ok(())
    };
    if linked.is_resumable {
        let frame = HeapFrame::new(function.clone(), &code, linked)?;
        prepare(&frame, t)?;
        return Generator::create(frame, t).map(Some);
    }
    let frame = Reserved::new(function.clone(), code.as_value(), linked, t)?;
    if let Err(raised) = prepare(&frame, t) {
        return Err(frame.abandon(raised, t));
    }
    function.keep_if_replaced(&code, t);
    frame.exit.set(how.exit);
    frame.result.set(how.result.0);
    frame.instance.set(how.instance.0);
    frame.start(t).map(|()| None)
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
fn run_to_end(function: &Ref<Function>, args: Args<'_>, how: &Start<'_>, t: &mut Thread) -> PyResult<Value> {
    match start(function, args, how, t)? {
        Some(generator) => Ok(generator),
        None => eval::run(None, t).map(Outcome::into_value),
    }
}

pub(crate) fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
    if !args.has_keywords() && eval::start_directly(this, args.values(), t) {
        return eval::run(None, t).map(Outcome::into_value);
    }
    let function: &Ref<Function> = this.convert(t)?;
    let code = function.code();
    let takes_just_these = |linked: &&Linked| linked.plain_arity.map(usize::from) == Some(args.values().len());
    match code.linked.get().filter(|linked| linked.is_resumable && !args.has_keywords()).filter(takes_just_these) {
        Some(linked) => {
            let frame = HeapFrame::new(function.clone(), &code, linked)?;
            frame.registers().iter().zip(args.values()).for_each(|(register, value)| register.set(value));
            if linked.has_cells {
                set_up_cells(&frame);
            }
            Generator::create(frame, t)
        }
        None => run_to_end(function, args, &Start::NATIVE, t),
    }
}

impl Function {
    /// Runs a module or class body with `namespace` for its names.
    pub fn run_in(this: &Ref<Function>, namespace: &Value, t: &mut Thread) -> PyResult<Value> {
        t.check_stack("")?;
        run_to_end(this, Args::NONE, &Start { namespace: Some(namespace), ..Start::NATIVE }, t)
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

/// A call's result, or nothing if a frame has been started for it.
pub(crate) struct Started(Option<Value>);

impl Started {
    /// Comes after the arguments are cleared, since `to` may be one of their registers.
    #[inline]
    pub fn finish(self, frame: &Frame, to: Reg) -> Flow {
        self.0.map_or(Flow::Entered, |result| {
            frame.register(to).set(result);
            Flow::Next
        })
    }
}

/// As [`from_instruction`], for a Python function.
#[inline(always)]
pub(crate) fn start_for(to: Reg, function: &Ref<Function>, args: Args<'_>, t: &mut Thread) -> PyResult<Started> {
    start(function, args, &Start { exit: Exit::Call, result: to, ..Start::NATIVE }, t).map(Started)
}

/// Calls for an instruction, whose result goes to `to`. `spare` is an empty temporary.
pub(crate) fn from_instruction(
    frame: &Frame,
    callee: &Value,
    args: Args<'_>,
    (to, spare): (Reg, Reg),
    t: &mut Thread,
) -> PyResult<Started> {
    let how = Start { exit: Exit::Call, result: to, instance: spare, namespace: None };
    let method =
        callee.exact::<BoundMethod>().and_then(|method| Some((method.function.exact::<Function>()?, &method.receiver)));
    let result = if let Some(function) = callee.exact::<Function>() {
        start(function, args, &how, t)?
    } else if let Some((function, receiver)) = method {
        args.after(receiver, |args| start(function, args, &how, t))?
    } else if let Some(class) = callee.downcast::<Type>()
        && !t.frames.is_observed
        && let Some(initializer) = class.plain_initializer(t).and_then(|found| found.into_ref().ok())
    {
        let instance = Ref::with_class(class, Object)?.into_value();
        let how = Start { exit: Exit::Initializer, ..how };
        if let Some(generator) = args.after(&instance, |args| start(&initializer, args, &how, t))? {
            Type::check_init_result(&generator)?;
        }
        frame.register(spare).set(instance);
        None
    } else {
        Some(callee.call_with(args, t)?)
    };
    Ok(Started(result))
}
