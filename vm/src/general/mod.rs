//! The general forms, which say what each instruction means. Start reading at `instructions`.

pub(crate) mod delegation;
mod handlers;
mod import;
mod instructions;
mod intrinsic;
pub(crate) mod literals;
mod names;
mod patterns;

use pyweft_compiler::bytecode::{
    BinaryOp, CompareOp, ConstId, FunctionParts, Instr, Label, NameId, Operand, Reg, Source, Special, UnaryOp,
};
use pyweft_objects::builtins::{ListIterator, Range, Super, TupleIterator};
use pyweft_objects::class::flags::BINDS_SELF;
use pyweft_objects::prelude::*;
use pyweft_objects::protocol::Method;

pub(crate) use self::instructions::GeneralForm;
use crate::machine::{Flow, Frame};
use crate::{Function, Generator, call};

/// For what only hand-made bytecode or a debugger's jump can bring about.
#[cold]
pub(crate) fn malformed() -> Raised {
    system_error("a register does not hold what its instruction needs")
}

pub(crate) fn operator(op: BinaryOp) -> Operator {
    match op {
        BinaryOp::Add => Operator::Add,
        BinaryOp::Subtract => Operator::Subtract,
        BinaryOp::Multiply => Operator::Multiply,
        BinaryOp::MatrixMultiply => Operator::MatrixMultiply,
        BinaryOp::TrueDivide => Operator::TrueDivide,
        BinaryOp::FloorDivide => Operator::FloorDivide,
        BinaryOp::Remainder => Operator::Remainder,
        BinaryOp::Power => Operator::Power,
        BinaryOp::LeftShift => Operator::LeftShift,
        BinaryOp::RightShift => Operator::RightShift,
        BinaryOp::And => Operator::And,
        BinaryOp::Or => Operator::Or,
        BinaryOp::Xor => Operator::Xor,
    }
}

pub(crate) fn special_name(special: Special) -> Name {
    match special {
        Special::Enter => name!("__enter__"),
        Special::Exit => name!("__exit__"),
        Special::AsyncEnter => name!("__aenter__"),
        Special::AsyncExit => name!("__aexit__"),
    }
}

impl Frame {
    #[inline(always)]
    fn read(&self, operand: Operand) -> PyResult<Value> {
        match operand.source() {
            Source::Keep(register) => self.keep(register),
            Source::Take(register) => self.take(register),
            Source::Const(id) => Ok(self.constant(id).clone()),
        }
    }

    #[inline(always)]
    fn keep(&self, register: Reg) -> PyResult<Value> {
        self.register(register).get().ok_or_else(|| names::unbound(self, register))
    }

    #[inline(always)]
    fn take(&self, register: Reg) -> PyResult<Value> {
        self.register(register).take().ok_or_else(malformed)
    }

    /// The object in a register that the compiler knows to hold a `T`.
    #[inline]
    fn keep_as<T: Payload>(&self, register: Reg) -> PyResult<Ref<T>> {
        self.keep(register)?.into_ref().map_err(|_| malformed())
    }

    /// Takes a run of temporaries.
    fn take_run(&self, first: Reg, count: u16) -> impl ExactSizeIterator<Item = Value> {
        self.registers()[first.index()..][..usize::from(count)]
            .iter()
            .map(|register| register.take().unwrap_or(Value::NONE))
    }

    /// Stores an instruction's result, and goes on to the next one.
    #[inline(always)]
    fn produce(&self, to: Reg, result: Value) -> PyResult<Flow> {
        self.register(to).set(result);
        Ok(Flow::Next)
    }

    #[inline(always)]
    fn name(&self, name: NameId) -> &Ref<Str> {
        self.linked().name(name)
    }

    fn put_method(&self, base: Reg, method: Method, receiver: Value) {
        let (callable, receiver) = match method {
            Method::Unbound(function) => (function, Some(receiver)),
            Method::Bound(callable) => (callable, None),
        };
        self.register(base).set(callable);
        self.register(base.plus(1)).replace(receiver);
    }

    /// Replaces a list, tuple or range that stands in for a loop's iterator with a real iterator at the same place.
    #[inline]
    pub(crate) fn make_iterator(&self, iterator: Reg, cursor: Reg, t: &mut Thread) -> PyResult<()> {
        let Some(place) = self.register(cursor).take().and_then(|place| place.as_small_int()) else { return Ok(()) };
        let source = self.keep(iterator)?;
        let made = if let Some(list) = source.exact::<List>() {
            ListIterator::at(list.clone(), place as usize).into()
        } else if let Some(tuple) = source.exact::<Tuple>() {
            TupleIterator::at(tuple.clone(), place as usize).into()
        } else if let Some(range) = source.exact::<Range>() {
            range.iterator_from(place, t)?
        } else {
            source
        };
        self.register(iterator).set(made);
        Ok(())
    }

    #[inline]
    fn jump_if(&self, condition: bool, target: Label, t: &mut Thread) -> PyResult<Flow> {
        if !condition {
            return Ok(Flow::Next);
        }
        t.run_cleanup();
        self.set_position(target.0);
        Ok(Flow::Entered)
    }
}

/// Runs the frame's instruction.
#[inline(never)]
pub(crate) fn execute(frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
    execute_inline(frame, t)
}

/// Whatever is rare or bulky is out of line, so that this stays cheap to enter.
#[inline(always)]
pub(crate) fn execute_inline(frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
    pyweft_compiler::dispatch!(*frame.instruction(), |instruction| GeneralForm::run(instruction, frame, t))
}

fn unary(op: UnaryOp, value: &Value, t: &mut Thread) -> PyResult<Value> {
    match (op, value.as_small_int()) {
        (UnaryOp::Negative, Some(number)) => Ok((-number).into()),
        (UnaryOp::Negative, None) if value.raw().is_float() => Ok((-value.raw().float()).into()),
        (UnaryOp::Negative, None) => value.negative(t),
        (UnaryOp::Positive, _) => value.positive(t),
        (UnaryOp::Invert, _) => value.invert(t),
        (UnaryOp::Not, _) => Ok((!value.is_true(t)?).into()),
    }
}

#[inline(never)]
fn binary(
    frame: &Frame,
    op: BinaryOp,
    operands: [Operand; 2],
    (to, is_in_place): (Reg, bool),
    t: &mut Thread,
) -> PyResult<Value> {
    let (left, right) = (frame.read(operands[0])?, frame.read(operands[1])?);
    if let (BinaryOp::Add, Some(start), Some(suffix)) = (op, left.exact::<Str>(), right.exact::<Str>())
        && !start.is_empty()
    {
        // The string is about to be replaced, so if nothing else refers to it, it can grow in place.
        let is_replaced = operands[0].source() == Source::Keep(to);
        let mut text = left.into_ref::<Str>().map_err(|_| malformed())?;
        if is_replaced {
            frame.register(to).clear();
        }
        let appended = t.in_steps(|_| Str::append(&mut text, suffix));
        if is_replaced && appended.is_err() {
            frame.register(to).set(&text);
        }
        return appended.map(|()| text.into());
    }
    if is_in_place { left.in_place(operator(op), &right, t) } else { left.binary(operator(op), &right, t) }
}

#[inline(never)]
pub(crate) fn compare(op: CompareOp, left: &Value, right: &Value, t: &mut Thread) -> PyResult<Value> {
    let comparison = match op {
        CompareOp::Is | CompareOp::IsNot => return Ok((left.is(right) == (op == CompareOp::Is)).into()),
        CompareOp::In | CompareOp::NotIn => return Ok((right.contains(left, t)? == (op == CompareOp::In)).into()),
        CompareOp::Less => Comparison::Less,
        CompareOp::LessEqual => Comparison::LessEqual,
        CompareOp::Equal => Comparison::Equal,
        CompareOp::NotEqual => Comparison::NotEqual,
        CompareOp::Greater => Comparison::Greater,
        CompareOp::GreaterEqual => Comparison::GreaterEqual,
    };
    left.compare(comparison, right, t)
}

#[inline(never)]
fn for_iter(frame: &Frame, to: Reg, register: Reg, exit: Label, t: &mut Thread) -> PyResult<Flow> {
    if Generator::enter_for_loop(frame, register, to, t) {
        return Ok(Flow::Entered);
    }
    let iterator = frame.keep(register)?;
    let item = iterator.next_item(t)?;
    drop(iterator);
    let is_exhausted = item.is_none();
    frame.register(if is_exhausted { register } else { to }).replace(item);
    frame.jump_if(is_exhausted, exit, t)
}

#[inline]
fn call_method(frame: &Frame, (to, base): (Reg, Reg), count: u16, names: &[Value], t: &mut Thread) -> PyResult<Flow> {
    let has_receiver = u16::from(!frame.register(base.plus(1)).is_empty());
    call(frame, (to, base), base.plus(2 - has_receiver), usize::from(count) + usize::from(has_receiver), names, t)
}

#[inline(never)]
fn call(
    frame: &Frame,
    (to, base): (Reg, Reg),
    first: Reg,
    count: usize,
    names: &[Value],
    t: &mut Thread,
) -> PyResult<Flow> {
    let callee = frame.take(base)?;
    let started = frame
        .lend(first, count, |values| call::from_instruction(frame, &callee, Args::new(values, names), (to, base), t))?;
    Ok(started.finish(frame, to))
}

#[inline(never)]
fn make_function(frame: &Frame, code: ConstId, first: Reg, parts: FunctionParts) -> PyResult<Value> {
    let mut given = frame.registers()[first.index()..].iter();
    let mut take_if = |is_given: bool| is_given.then(|| given.next()?.take())?;
    let (defaults, keyword_defaults) = (take_if(parts.defaults), take_if(parts.keyword_defaults));
    let (annotate, closure) = (take_if(parts.annotate), take_if(parts.closure));
    let (maker, code) = (frame.function(), frame.constant(code).clone().into_ref().map_err(|_| malformed())?);
    let closure = closure.and_then(|cells| cells.into_ref().ok());
    let mut function = Function::new(code, maker.globals.clone(), &maker.builtins, closure);
    (function.defaults, function.keyword_defaults) = (defaults.into(), keyword_defaults.into());
    function.annotate = annotate.into();
    Ok(Value::new(function))
}

/// Ends the frame's `Binary` or `InPlace`, whose left operand's method has returned `result`.
#[cold]
pub(crate) fn finish_operator(frame: &Frame, mut result: Value, t: &mut Thread) -> PyResult<Flow> {
    let (op, to, left, right, suffix) = match *frame.instruction() {
        Instr::Binary { op, to, left, right } => (op, to, left, right, ""),
        Instr::InPlace { op, to, left, right } => (op, to, left, right, "="),
        _ => return Err(malformed()),
    };
    let (left, right) = (frame.read(left)?, frame.read(right)?);
    if result.is_not_implemented() {
        result = left.operate_reflected(operator(op), &right, suffix, t)?;
    }
    drop((right, left));
    frame.produce(to, result)
}

/// A property's getter gets a frame of this loop, so that recursion through it never depends on an inline cache.
#[inline(never)]
pub(crate) fn load_attribute(frame: &Frame, to: Reg, object: Value, name: &Ref<Str>, t: &mut Thread) -> PyResult<Flow> {
    if !t.frames.is_observed
        && let Some(getter) = object.property_getter(name, t).and_then(|getter| getter.into_ref::<Function>().ok())
    {
        return Ok(call::start_for(to, &getter, Args::positional_only(&[object]), t)?.finish(frame, to));
    }
    let result = object.get_attr(name, t)?;
    drop(object);
    frame.produce(to, result)
}

#[inline(never)]
fn load_super(
    frame: &Frame,
    base: Reg,
    name: &Ref<Str>,
    (is_method, is_explicit): (bool, bool),
    t: &mut Thread,
) -> PyResult<()> {
    let (maker, class, receiver) = (frame.take(base)?, frame.take(base.plus(1))?, frame.take(base.plus(2))?);
    let method = match Some(&class).filter(|class| maker.is(Super::class()) && class.is_a::<Type>()) {
        Some(class) => Super::lookup(class, &receiver, name, t)?,
        None if is_explicit => Method::Bound(maker.call2(&class, &receiver, t)?.get_attr(name, t)?),
        None => Method::Bound(maker.call0(t)?.get_attr(name, t)?),
    };
    match method {
        method if is_method => frame.put_method(base, method, receiver),
        Method::Unbound(function) => {
            frame.register(base).set(function.bind(Some(&receiver), receiver.class().as_value(), t)?)
        }
        Method::Bound(value) => frame.register(base).set(value),
    }
    Ok(())
}

#[inline(never)]
fn load_special(frame: &Frame, base: Reg, object: Value, special: Special, t: &mut Thread) -> PyResult<()> {
    let method = match object.class().lookup(special_name(special), t) {
        Some(function) if function.class().has_flag(BINDS_SELF) => Method::Unbound(function),
        Some(found) => Method::Bound(found.bind(Some(&object), object.class().as_value(), t)?),
        None => return Err(not_a_manager(&object, special, t)),
    };
    frame.put_method(base, method, object);
    Ok(())
}

#[cold]
fn not_a_manager(object: &Value, missed: Special, t: &mut Thread) -> Raised {
    let plain = ("", [Special::Enter, Special::Exit], "with");
    let asynchronous = ("asynchronous ", [Special::AsyncEnter, Special::AsyncExit], "async with");
    let ((kind, ..), (other_kind, others, statement)) =
        if plain.1.contains(&missed) { (plain, asynchronous) } else { (asynchronous, plain) };
    let (class, missed) = (object.class().dotted_name(), special_name(missed));
    let mut message =
        format!("'{class}' object does not support the {kind}context manager protocol (missed {missed} method)");
    if others.into_iter().all(|other| object.has_special(special_name(other), t)) {
        message +=
            &format!(" but it supports the {other_kind}context manager protocol. Did you mean to use '{statement}'?");
    }
    type_error(message)
}
