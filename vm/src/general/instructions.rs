//! The general form of each instruction, in the order of the compiler's table.

use pyweft_compiler::bytecode::typed;
use pyweft_objects::Cell;
use pyweft_objects::builtins::{Set, Slice};
use pyweft_objects::prelude::*;

use super::{
    binary, call, call_method, compare, delegation, for_iter, handlers, import, intrinsic, literals, load_attribute,
    load_special, load_super, make_function, malformed, names, unary,
};
use crate::machine::{Flow, Frame};

/// What an instruction means. The dispatch needs this for every entry of the table.
///
/// Each `run` is inlined into that dispatch, so it calls a function for anything rare or bulky.
pub(crate) trait GeneralForm {
    fn run(instruction: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow>;
}

impl GeneralForm for typed::Nop {
    #[inline(always)]
    fn run(_: Self, _: &Frame, _: &mut Thread) -> PyResult<Flow> {
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::Enter {
    #[inline(always)]
    fn run(_: Self, _: &Frame, t: &mut Thread) -> PyResult<Flow> {
        t.poll()?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::Move {
    #[inline(always)]
    fn run(Self { to, from }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        let result = frame.read(from)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::Clear {
    #[inline(always)]
    fn run(Self { register }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        frame.register(register).clear();
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DeleteLocal {
    #[inline(always)]
    fn run(Self { variable }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        frame.register(variable).take().ok_or_else(|| names::unbound(frame, variable))?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::MakeCell {
    #[inline(always)]
    fn run(Self { cell }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        frame.register(cell).set(Value::new(Cell::default()));
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::LoadCell {
    #[inline(always)]
    fn run(Self { to, cell }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        let result = names::load_cell(frame, cell)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::StoreCell {
    #[inline(always)]
    fn run(Self { cell, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.keep_as::<Cell>(cell)?.contents.set(frame.read(value)?, t);
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DeleteCell {
    #[inline(always)]
    fn run(Self { cell }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.keep_as::<Cell>(cell)?.contents.take(t).ok_or_else(|| names::unbound(frame, cell))?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::LoadGlobal {
    #[inline(always)]
    fn run(Self { to, name }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = names::load_global(frame, frame.name(name), t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::StoreGlobal {
    #[inline(always)]
    fn run(Self { name, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.function().globals.insert(frame.name(name), frame.read(value)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DeleteGlobal {
    #[inline(always)]
    fn run(Self { name }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        names::delete_global(frame, frame.name(name), t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::LoadName {
    #[inline(always)]
    fn run(Self { to, name }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = names::load_name(frame, &names::namespace(frame)?, frame.name(name), t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::StoreName {
    #[inline(always)]
    fn run(Self { name, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        names::namespace(frame)?.set_item(frame.name(name).as_value(), frame.read(value)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DeleteName {
    #[inline(always)]
    fn run(Self { name }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        names::delete_name(frame, frame.name(name), t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::LoadFromMappingOrCell {
    #[inline(always)]
    fn run(Self { to, mapping, cell }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = names::load_from_mapping_or_cell(frame, &frame.read(mapping)?, cell, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::LoadFromMappingOrGlobal {
    #[inline(always)]
    fn run(Self { to, mapping, name }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = names::load_from_mapping_or_global(frame, &frame.read(mapping)?, frame.name(name), t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::LoadAttr {
    #[inline(always)]
    fn run(Self { to, object, name }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        load_attribute(frame, to, frame.read(object)?, frame.name(name), t)
    }
}

impl GeneralForm for typed::StoreAttr {
    #[inline(always)]
    fn run(Self { object, name, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.read(object)?.set_attr(frame.name(name), frame.read(value)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DeleteAttr {
    #[inline(always)]
    fn run(Self { object, name }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.read(object)?.delete_attr(frame.name(name), t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::LoadMethod {
    #[inline(always)]
    fn run(Self { base, object, name }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let object = frame.read(object)?;
        frame.put_method(base, object.get_method(frame.name(name), t)?, object);
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::LoadSuper {
    #[inline(always)]
    fn run(Self { base, name, method, explicit }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        load_super(frame, base, frame.name(name), (method, explicit), t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::LoadSpecial {
    #[inline(always)]
    fn run(Self { base, object, special }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        load_special(frame, base, frame.read(object)?, special, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::GetItem {
    #[inline(always)]
    fn run(Self { to, object, key }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = frame.read(object)?.get_item(&frame.read(key)?, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::SetItem {
    #[inline(always)]
    fn run(Self { object, key, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.read(object)?.set_item(&frame.read(key)?, frame.read(value)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DeleteItem {
    #[inline(always)]
    fn run(Self { object, key }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.read(object)?.delete_item(&frame.read(key)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::GetSlice {
    #[inline(always)]
    fn run(Self { to, object, start, stop }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = frame.read(object)?.get_slice(frame.read(start)?, frame.read(stop)?, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::Unary {
    #[inline(always)]
    fn run(Self { op, to, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = unary(op, &frame.read(value)?, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::Binary {
    #[inline(always)]
    fn run(Self { op, to, left, right }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = binary(frame, op, [left, right], (to, false), t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::InPlace {
    #[inline(always)]
    fn run(Self { op, to, left, right }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = binary(frame, op, [left, right], (to, true), t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::Compare {
    #[inline(always)]
    fn run(Self { op, to, left, right }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = compare(op, &frame.read(left)?, &frame.read(right)?, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::Jump {
    #[inline(always)]
    fn run(Self { target }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.jump_if(true, target, t)
    }
}

impl GeneralForm for typed::Loop {
    #[inline(always)]
    fn run(Self { head }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        t.poll().and_then(|()| frame.jump_if(true, head, t))
    }
}

impl GeneralForm for typed::JumpIf {
    #[inline(always)]
    fn run(Self { value, when, target }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let truth = frame.read(value)?.is_true(t)?;
        frame.jump_if(truth == when, target, t)
    }
}

impl GeneralForm for typed::JumpIfCompare {
    #[inline(always)]
    fn run(Self { op, left, right, when, target }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let truth = compare(op, &frame.read(left)?, &frame.read(right)?, t)?.is_true(t)?;
        frame.jump_if(truth == when, target, t)
    }
}

impl GeneralForm for typed::GetIter {
    #[inline(always)]
    fn run(Self { to, iterable }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = frame.read(iterable)?.get_iter(t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::BeginLoop {
    #[inline(always)]
    fn run(Self { to, cursor, iterable }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = frame.read(iterable)?.get_iter(t)?;
        frame.register(cursor).clear();
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::ForIter {
    #[inline(always)]
    fn run(Self { to, iterator, cursor, exit }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.make_iterator(iterator, cursor, t)?;
        for_iter(frame, to, iterator, exit, t)
    }
}

impl GeneralForm for typed::Unpack {
    #[inline(always)]
    fn run(Self { first, count, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        literals::unpack(frame, first, count, None, &frame.read(value)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::UnpackStar {
    #[inline(always)]
    fn run(Self { first, before, after, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        literals::unpack(frame, first, before, Some(after), &frame.read(value)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::Call {
    #[inline(always)]
    fn run(Self { to, base, count }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        call(frame, (to, base), base.plus(1), count.into(), &[], t)
    }
}

impl GeneralForm for typed::CallMethod {
    #[inline(always)]
    fn run(Self { to, base, count }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        call_method(frame, (to, base), count, &[], t)
    }
}

impl GeneralForm for typed::CallKeywords {
    #[inline(always)]
    fn run(Self { to, base, count, names, method }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let names = frame.constant(names).exact::<Tuple>().ok_or_else(malformed)?.items();
        if method {
            call_method(frame, (to, base), count, names, t)
        } else {
            call(frame, (to, base), base.plus(1), count.into(), names, t)
        }
    }
}

impl GeneralForm for typed::CallUnpacked {
    #[inline(always)]
    fn run(Self { to, base, keywords }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        literals::call_unpacked(frame, to, base, keywords, t)
    }
}

impl GeneralForm for typed::MakeFunction {
    #[inline(always)]
    fn run(Self { to, code, first, parts }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        let result = make_function(frame, code, first, parts)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::Intrinsic {
    #[inline(always)]
    fn run(Self { op, to, first, count }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = frame.lend(first, count.into(), |args| intrinsic::run(op, args, frame, t))?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::Return {
    #[inline(always)]
    fn run(Self { value }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        Ok(Flow::Return(frame.read(value)?))
    }
}

impl GeneralForm for typed::Yield {
    #[inline(always)]
    fn run(Self { value, .. }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        Ok(Flow::Yield(frame.read(value)?))
    }
}

impl GeneralForm for typed::Delegate {
    #[inline(always)]
    fn run(Self { to, iterator, .. }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        delegation::step(frame, to, iterator, t)
    }
}

impl GeneralForm for typed::GetYieldFromIter {
    #[inline(always)]
    fn run(Self { to, iterable }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = delegation::iterator_for(frame.read(iterable)?, frame, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::GetAwaitable {
    #[inline(always)]
    fn run(Self { to, value, site }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = delegation::awaited(frame.read(value)?, site, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::GetAsyncIter {
    #[inline(always)]
    fn run(Self { to, iterable }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = delegation::async_iterator(&frame.read(iterable)?, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::GetAsyncNext {
    #[inline(always)]
    fn run(Self { to, iterator }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = delegation::async_next(&frame.keep(iterator)?, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::EndAsyncFor {
    #[inline(always)]
    fn run(Self { exception }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        let raised = handlers::resumed(frame.take(exception)?)?;
        Ok(if raised.is::<exceptions::StopAsyncIteration>() {
            Flow::Next
        } else {
            Flow::Reraise { raised, at_origin: false }
        })
    }
}

impl GeneralForm for typed::Raise {
    #[inline(always)]
    fn run(Self { exception }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        Err(handlers::raise(&frame.read(exception)?, None, t))
    }
}

impl GeneralForm for typed::RaiseFrom {
    #[inline(always)]
    fn run(Self { exception, cause }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        Err(handlers::raise(&frame.read(exception)?, Some(frame.read(cause)?), t))
    }
}

impl GeneralForm for typed::RaiseHandled {
    #[inline(always)]
    fn run(_: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let handled = t.handled_exception().cloned().ok_or_else(|| runtime_error("No active exception to reraise"))?;
        frame.origin.set(frame.position());
        Ok(Flow::Reraise { raised: Raised::resume(handled), at_origin: false })
    }
}

impl GeneralForm for typed::Reraise {
    #[inline(always)]
    fn run(Self { exception, at_origin }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        Ok(Flow::Reraise { raised: handlers::resumed(frame.read(exception)?)?, at_origin })
    }
}

impl GeneralForm for typed::EnterHandler {
    #[inline(always)]
    fn run(Self { exception, saved }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.register(saved).set(t.replace_handled(Some(frame.keep_as(exception)?)));
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::LeaveHandler {
    #[inline(always)]
    fn run(Self { saved }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        t.replace_handled(frame.take(saved)?.into_ref().ok());
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::JumpUnlessCaught {
    #[inline(always)]
    fn run(Self { exception, class, target }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let is_caught = handlers::catches(&frame.read(class)?, &frame.keep(exception)?)?;
        frame.jump_if(!is_caught, target, t)
    }
}

impl GeneralForm for typed::SplitGroup {
    #[inline(always)]
    fn run(Self { matched, rest, class }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        handlers::split_group(frame, matched, rest, &frame.read(class)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DescribeException {
    #[inline(always)]
    fn run(Self { first, exception }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        let exception = frame.keep_as::<BaseException>(exception)?;
        frame.register(first).set(exception.as_value().class());
        frame.register(first.plus(2)).set(exception.traceback.get());
        frame.register(first.plus(1)).set(exception);
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::BuildTuple {
    #[inline(always)]
    fn run(Self { to, first, count }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        let result = Tuple::new(frame.take_run(first, count))?.into();
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::BuildList {
    #[inline(always)]
    fn run(Self { to, first, count }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        let result = List::new(frame.take_run(first, count))?.into();
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::BuildSet {
    #[inline(always)]
    fn run(Self { to, first, count }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = literals::set(frame.take_run(first, count), t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::BuildDict {
    #[inline(always)]
    fn run(Self { to, first, pairs }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = frame.lend(first, 2 * usize::from(pairs), |items| literals::dict(items, t))?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::BuildSlice {
    #[inline(always)]
    fn run(Self { to, start, stop, step }: Self, frame: &Frame, _: &mut Thread) -> PyResult<Flow> {
        let result = Value::new(Slice { start: frame.read(start)?, stop: frame.read(stop)?, step: frame.read(step)? });
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::BuildString {
    #[inline(always)]
    fn run(Self { to, first, count }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = frame.lend(first, count.into(), |parts| literals::string(parts, t))?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::ListAppend {
    #[inline(always)]
    fn run(Self { list, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.keep_as::<List>(list)?.push(frame.read(value)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::ListExtend {
    #[inline(always)]
    fn run(Self { list, iterable }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        literals::extend_list(&*frame.keep_as(list)?, &frame.read(iterable)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::SetAdd {
    #[inline(always)]
    fn run(Self { set, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.keep_as::<Set>(set)?.add(frame.read(value)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::SetUpdate {
    #[inline(always)]
    fn run(Self { set, iterable }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.keep_as::<Set>(set)?.extend_from(&frame.read(iterable)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DictInsert {
    #[inline(always)]
    fn run(Self { dict, key, value }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        frame.keep_as::<Dict>(dict)?.insert(frame.read(key)?, frame.read(value)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DictUpdate {
    #[inline(always)]
    fn run(Self { dict, mapping }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        literals::update_dict(&*frame.keep_as(dict)?, &frame.read(mapping)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::DictMerge {
    #[inline(always)]
    fn run(Self { dict, mapping, callee }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        literals::merge_keywords(&*frame.keep_as(dict)?, &frame.read(mapping)?, &frame.keep(callee)?, t)?;
        Ok(Flow::Next)
    }
}

impl GeneralForm for typed::CopyKeywords {
    #[inline(always)]
    fn run(Self { to, mapping, callee }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = literals::copy_keywords(&frame.read(mapping)?, &frame.keep(callee)?, t)?;
        frame.produce(to, result.into())
    }
}

impl GeneralForm for typed::Format {
    #[inline(always)]
    fn run(Self { to, value, conversion, spec }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = literals::format(frame.read(value)?, conversion, &frame.read(spec)?, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::Import {
    #[inline(always)]
    fn run(Self { to, name, from_list, level }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = import::module(frame, frame.name(name), frame.constant(from_list), level, t)?;
        frame.produce(to, result)
    }
}

impl GeneralForm for typed::ImportFrom {
    #[inline(always)]
    fn run(Self { to, module, name }: Self, frame: &Frame, t: &mut Thread) -> PyResult<Flow> {
        let result = import::attribute(&frame.keep(module)?, frame.name(name), t)?;
        frame.produce(to, result)
    }
}
