//! What each instruction means.

pub(crate) mod delegation;
pub(crate) mod displays;
mod handlers;
mod import;
mod intrinsic;
mod names;
mod patterns;

use pyweft_compiler::bytecode::{
    BinaryOp, CompareOp, ConstId, FunctionParts, Instr, Label, NameId, Operand, Reg, Source, Special, UnaryOp,
};
use pyweft_objects::Cell;
use pyweft_objects::builtins::{Set, Slice, Super};
use pyweft_objects::class::flags::BINDS_SELF;
use pyweft_objects::prelude::*;
use pyweft_objects::protocol::Method;

use crate::eval::Flow;
use crate::frame::{Exit, Frame};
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

    #[inline(always)]
    fn constant(&self, id: ConstId) -> &Value {
        self.pooled(id.0 as usize)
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
    let (to, value): (Reg, Value) = match *frame.instruction() {
        Instr::Move { to, from } => (to, frame.read(from)?),
        Instr::LoadCell { to, cell } => (to, names::load_cell(frame, cell)?),
        Instr::LoadGlobal { to, name } => (to, names::load_global(frame, frame.name(name), t)?),
        Instr::LoadName { to, name } => (to, names::load_name(frame, &names::namespace(frame)?, frame.name(name), t)?),
        Instr::LoadFromMappingOrGlobal { to, mapping, name } => {
            (to, names::load_from_mapping_or_global(frame, &frame.read(mapping)?, frame.name(name), t)?)
        }
        Instr::LoadFromMappingOrCell { to, mapping, cell } => {
            (to, names::load_from_mapping_or_cell(frame, &frame.read(mapping)?, cell, t)?)
        }
        Instr::LoadAttr { to, object, name } => (to, frame.read(object)?.get_attr(frame.name(name), t)?),
        Instr::GetItem { to, object, key } => (to, frame.read(object)?.get_item(&frame.read(key)?, t)?),
        Instr::GetSlice { to, object, start, stop } => {
            (to, frame.read(object)?.get_slice(frame.read(start)?, frame.read(stop)?, t)?)
        }
        Instr::Unary { op, to, value } => (to, unary(op, &frame.read(value)?, t)?),
        Instr::Binary { op, to, left, right } => (to, binary(frame, op, [left, right], (to, false), t)?),
        Instr::InPlace { op, to, left, right } => (to, binary(frame, op, [left, right], (to, true), t)?),
        Instr::Compare { op, to, left, right } => (to, compare(op, &frame.read(left)?, &frame.read(right)?, t)?),
        Instr::GetIter { to, iterable } => (to, frame.read(iterable)?.get_iter(t)?),
        Instr::MakeFunction { to, code, first, parts } => (to, make_function(frame, code, first, parts, t)?),
        Instr::Intrinsic { op, to, first, count } => {
            (to, frame.lend(first, count.into(), |args| intrinsic::run(op, args, frame, t))?)
        }
        Instr::GetYieldFromIter { to, iterable } => (to, delegation::iterator_for(frame.read(iterable)?, frame, t)?),
        Instr::GetAwaitable { to, value, site } => (to, delegation::awaited(frame.read(value)?, site, t)?),
        Instr::GetAsyncIter { to, iterable } => (to, delegation::async_iterator(&frame.read(iterable)?, t)?),
        Instr::GetAsyncNext { to, iterator } => (to, delegation::async_next(&frame.keep(iterator)?, t)?),
        Instr::BuildTuple { to, first, count } => (to, Tuple::new(frame.take_run(first, count))?.into()),
        Instr::BuildList { to, first, count } => (to, List::new(frame.take_run(first, count))?.into()),
        Instr::BuildSet { to, first, count } => (to, displays::set(frame.take_run(first, count), t)?),
        Instr::BuildDict { to, first, pairs } => {
            (to, frame.lend(first, 2 * usize::from(pairs), |items| displays::dict(items, t))?)
        }
        Instr::BuildString { to, first, count } => {
            (to, frame.lend(first, count.into(), |parts| displays::string(parts, t))?)
        }
        Instr::BuildSlice { to, start, stop, step } => {
            (to, Value::new(Slice { start: frame.read(start)?, stop: frame.read(stop)?, step: frame.read(step)? }))
        }
        Instr::Format { to, value, conversion, spec } => {
            (to, displays::format(frame.read(value)?, conversion, &frame.read(spec)?, t)?)
        }
        Instr::Import { to, name, from_list, level } => {
            (to, import::module(frame, frame.name(name), frame.constant(from_list), level, t)?)
        }
        Instr::ImportFrom { to, module, name } => (to, import::attribute(&frame.keep(module)?, frame.name(name), t)?),

        Instr::Call { to, base, count } => return call(frame, (to, base), base.plus(1), count.into(), &[], t),
        Instr::CallMethod { to, base, count } => return call_method(frame, (to, base), count, &[], t),
        Instr::CallKeywords { to, base, count, names, method } => {
            let names = frame.constant(names).exact::<Tuple>().ok_or_else(malformed)?.items();
            return if method {
                call_method(frame, (to, base), count, names, t)
            } else {
                call(frame, (to, base), base.plus(1), count.into(), names, t)
            };
        }
        Instr::CallUnpacked { to, base, keywords } => return displays::call_unpacked(frame, to, base, keywords, t),
        Instr::Return { value } => return Ok(Flow::Return(frame.read(value)?)),
        Instr::Yield { value, .. } => return Ok(Flow::Yield(frame.read(value)?)),
        Instr::Delegate { to, iterator, .. } => return delegation::step(frame, to, iterator, t),
        Instr::Jump { target } => return frame.jump_if(true, target, t),
        Instr::Loop { head } => return t.poll().and_then(|()| frame.jump_if(true, head, t)),
        Instr::JumpIf { value, when, target } => {
            let truth = frame.read(value)?.is_true(t)?;
            return frame.jump_if(truth == when, target, t);
        }
        Instr::JumpIfCompare { op, left, right, when, target } => {
            let truth = compare(op, &frame.read(left)?, &frame.read(right)?, t)?.is_true(t)?;
            return frame.jump_if(truth == when, target, t);
        }
        Instr::JumpUnlessCaught { exception, class, target } => {
            let is_caught = handlers::catches(&frame.read(class)?, &frame.keep(exception)?)?;
            return frame.jump_if(!is_caught, target, t);
        }
        Instr::ForIter { to, iterator, exit } => return for_iter(frame, to, iterator, exit, t),
        Instr::Raise { exception } => return Err(handlers::raise(&frame.read(exception)?, None, t)),
        Instr::RaiseFrom { exception, cause } => {
            return Err(handlers::raise(&frame.read(exception)?, Some(frame.read(cause)?), t));
        }
        Instr::RaiseHandled => {
            let handled =
                t.handled_exception().cloned().ok_or_else(|| runtime_error("No active exception to reraise"))?;
            frame.origin.set(frame.position());
            return Ok(Flow::Reraise { raised: Raised::resume(handled), at_origin: false });
        }
        Instr::Reraise { exception, at_origin } => {
            return Ok(Flow::Reraise { raised: handlers::resumed(frame.read(exception)?)?, at_origin });
        }
        Instr::EndAsyncFor { exception } => {
            let raised = handlers::resumed(frame.take(exception)?)?;
            return Ok(if raised.is::<exceptions::StopAsyncIteration>() {
                Flow::Next
            } else {
                Flow::Reraise { raised, at_origin: false }
            });
        }
        instr => return perform(instr, frame, t).map(|()| Flow::Next),
    };
    frame.register(to).set(value);
    Ok(Flow::Next)
}

/// The instructions that always go on to the next one, and have no single result.
#[inline(always)]
fn perform(instr: Instr, frame: &Frame, t: &mut Thread) -> PyResult<()> {
    match instr {
        Instr::Enter => t.poll()?,
        Instr::Clear { register } => frame.register(register).clear(),
        Instr::DeleteLocal { variable } => {
            drop(frame.register(variable).take().ok_or_else(|| names::unbound(frame, variable))?)
        }
        Instr::MakeCell { cell } => frame.register(cell).set(Value::new(Cell::default())),
        Instr::StoreCell { cell, value } => frame.keep_as::<Cell>(cell)?.contents.set(frame.read(value)?, t),
        Instr::DeleteCell { cell } => {
            drop(frame.keep_as::<Cell>(cell)?.contents.take(t).ok_or_else(|| names::unbound(frame, cell))?)
        }
        Instr::StoreGlobal { name, value } => {
            drop(frame.function().globals.insert(frame.name(name), frame.read(value)?, t)?)
        }
        Instr::DeleteGlobal { name } => names::delete_global(frame, frame.name(name), t)?,
        Instr::StoreName { name, value } => {
            names::namespace(frame)?.set_item(frame.name(name).as_value(), frame.read(value)?, t)?
        }
        Instr::DeleteName { name } => names::delete_name(frame, frame.name(name), t)?,
        Instr::StoreAttr { object, name, value } => {
            frame.read(object)?.set_attr(frame.name(name), frame.read(value)?, t)?
        }
        Instr::DeleteAttr { object, name } => frame.read(object)?.delete_attr(frame.name(name), t)?,
        Instr::LoadMethod { base, object, name } => {
            let object = frame.read(object)?;
            frame.put_method(base, object.get_method(frame.name(name), t)?, object);
        }
        Instr::LoadSuper { base, name, method, explicit } => {
            load_super(frame, base, frame.name(name), (method, explicit), t)?
        }
        Instr::LoadSpecial { base, object, special } => load_special(frame, base, frame.read(object)?, special, t)?,
        Instr::SetItem { object, key, value } => {
            frame.read(object)?.set_item(&frame.read(key)?, frame.read(value)?, t)?
        }
        Instr::DeleteItem { object, key } => frame.read(object)?.delete_item(&frame.read(key)?, t)?,
        Instr::Unpack { first, count, value } => displays::unpack(frame, first, count, None, &frame.read(value)?, t)?,
        Instr::UnpackStar { first, before, after, value } => {
            displays::unpack(frame, first, before, Some(after), &frame.read(value)?, t)?
        }
        Instr::EnterHandler { exception, saved } => {
            frame.register(saved).set(t.replace_handled(Some(frame.keep_as(exception)?)))
        }
        Instr::LeaveHandler { saved } => drop(t.replace_handled(frame.take(saved)?.into_ref().ok())),
        Instr::SplitGroup { matched, rest, class } => {
            handlers::split_group(frame, matched, rest, &frame.read(class)?, t)?
        }
        Instr::DescribeException { first, exception } => {
            let exception = frame.keep_as::<BaseException>(exception)?;
            frame.register(first).set(exception.as_value().class());
            frame.register(first.plus(2)).set(exception.traceback.get());
            frame.register(first.plus(1)).set(exception);
        }
        Instr::ListAppend { list, value } => frame.keep_as::<List>(list)?.push(frame.read(value)?, t)?,
        Instr::ListExtend { list, iterable } => {
            displays::extend_list(&*frame.keep_as(list)?, &frame.read(iterable)?, t)?
        }
        Instr::SetAdd { set, value } => drop(frame.keep_as::<Set>(set)?.add(frame.read(value)?, t)?),
        Instr::SetUpdate { set, iterable } => frame.keep_as::<Set>(set)?.extend_from(&frame.read(iterable)?, t)?,
        Instr::DictInsert { dict, key, value } => {
            drop(frame.keep_as::<Dict>(dict)?.insert(frame.read(key)?, frame.read(value)?, t)?)
        }
        Instr::DictUpdate { dict, mapping } => displays::update_dict(&*frame.keep_as(dict)?, &frame.read(mapping)?, t)?,
        Instr::DictMerge { dict, mapping, callee } => {
            displays::merge_keywords(&*frame.keep_as(dict)?, &frame.read(mapping)?, &frame.keep(callee)?, t)?;
        }
        _ => debug_assert_eq!(instr, Instr::Nop),
    }
    Ok(())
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
    if let (BinaryOp::Add, Some(_), Some(suffix)) = (op, left.exact::<Str>(), right.exact::<Str>()) {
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
fn compare(op: CompareOp, left: &Value, right: &Value, t: &mut Thread) -> PyResult<Value> {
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
    let iterator = frame.keep(register)?;
    if iterator
        .exact::<Generator>()
        .is_some_and(|generator| Generator::enter(generator, Value::NONE, Exit::Loop, t).is_ok())
    {
        return Ok(Flow::Entered);
    }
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
fn make_function(frame: &Frame, code: ConstId, first: Reg, parts: FunctionParts, t: &Thread) -> PyResult<Value> {
    let mut given = frame.registers()[first.index()..].iter();
    let mut take_if = |is_given: bool| is_given.then(|| given.next()?.take())?;
    let (defaults, keyword_defaults) = (take_if(parts.defaults), take_if(parts.keyword_defaults));
    let (annotate, closure) = (take_if(parts.annotate), take_if(parts.closure));
    let (maker, code) = (frame.function(), frame.constant(code).clone().into_ref().map_err(|_| malformed())?);
    let closure = closure.and_then(|cells| cells.into_ref().ok());
    let function = Ref::new(Function::new(code, maker.globals.clone(), &maker.builtins, closure));
    function.defaults.replace(defaults, t);
    function.keyword_defaults.replace(keyword_defaults, t);
    function.annotate.replace(annotate, t);
    Ok(function.into())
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
