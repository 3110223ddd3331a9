//! Notes what an instruction is about to work on, and what it has produced.
//!
//! Nothing here runs Python code. A fact is noted together with the version that proves it, so that it is harmless if
//! it goes out of date.

use pyweft_compiler::bytecode::{BinaryOp, CompareOp, Instr, NameId, Operand, Reg, UnaryOp};
use pyweft_objects::builtins::{Enumerate, ListIterator, Range, RangeIterator, SliceBounds, TupleIterator};
use pyweft_objects::prelude::*;
use pyweft_objects::{Cell, Peeked, Raw};
use pyweft_profile::{Case, Entry, Kinds, Known, Profile, Shape, Site};

use super::{attributes, calls};
use crate::machine::compiled::{address_of_class, cached_builtin, plain_comparison, shape_in};
use crate::{Frame, Generator, general};

pub(crate) fn shape_of(value: Option<&Value>) -> Shape {
    let kinds = Kinds::of(value.map_or(0, |value| value.raw().to_word()));
    let class = value.filter(|_| kinds == Kinds::OBJECT).and_then(Value::lasting_class);
    Shape { kinds, class: class.map_or(0, address_of_class) }
}

/// The shape of what a store will replace, which is not looked into.
pub(super) fn shape_of_peeked(value: Peeked) -> Shape {
    Shape::of(Kinds::of(value.bits() as u64))
}

pub(crate) fn known(value: &Value) -> Known {
    Known { word: value.raw().to_word(), shape: shape_of(Some(value)), is_counted: !value.is_immortal() }
}

/// Notes the case. Without one, or at a megamorphic site, only the interpreter's form will do.
pub(super) fn note_or_other(site: &mut Site, case: Option<Case>) {
    if !case.is_some_and(|case| site.note_case(case)) {
        site.note_other();
    }
}

fn note_native_if(site: &mut Site, value: &Value, fits: bool) {
    note_or_other(site, fits.then(|| Case::Native(shape_of(Some(value)).class)));
}

/// Where `name` is in a module's dictionary, and what it is for now.
pub(super) fn entry_in(dict: &Dict, name: &Str, t: &mut Thread) -> Option<Entry> {
    let place = dict.place_of(name)?.try_into().ok()?;
    Some(Entry { place, constant: dict.versioned_value(name, t).map(|(value, version)| (known(&value), version)) })
}

pub(crate) fn note_before(profile: &Profile, frame: &Frame, t: &mut Thread) {
    let (instruction, mut sites) = (*frame.instruction(), profile.sites());
    let site = &mut sites[frame.position() as usize];
    site.note_run();
    site.note_registers(frame.registers().iter().map(shape_in));
    let mut inputs = smallvec::SmallVec::<[Option<Value>; 3]>::new();
    instruction.operands(|operand: Operand| inputs.push(frame.peek_operand(operand)));
    inputs.iter().enumerate().for_each(|(index, input)| site.note_input(index, shape_of(input.as_ref())));
    match inputs.into_iter().collect::<Option<smallvec::SmallVec<[Value; 3]>>>() {
        Some(inputs) => note_instruction(instruction, &inputs, site, frame, t),
        None => site.note_other(),
    }
}

/// For an instruction at `position` that has not raised.
pub(crate) fn note_after(profile: &Profile, frame: &Frame, position: u32) {
    let instruction = profile.code.bytecode.instructions[position as usize];
    let Some(result) = instruction.written_run().next().filter(|_| frame.position() == position + 1) else { return };
    let (site, shape) = (&mut profile.sites()[position as usize], shape_in(&frame.registers()[result]));
    site.note_result(Shape::of(shape.kinds));
    if matches!(instruction, Instr::Binary { .. } | Instr::InPlace { .. }) && shape.may_be_object() && !site.has_plain {
        site.note_other();
    }
}

fn is_number(value: &Value) -> bool {
    value.raw().is_int() || value.raw().is_float()
}

fn note_instruction(instruction: Instr, inputs: &[Value], site: &mut Site, frame: &Frame, t: &mut Thread) {
    let name = |id: NameId| frame.linked().name(id);
    let held = |register: Reg| frame.register(register).get().unwrap_or(Value::NONE);
    let globals = || frame.function().globals.as_value().exact::<Dict>();
    let runs_in_globals = || frame.namespace.get().is_some_and(|namespace| namespace.is(&frame.function().globals));
    match (instruction, inputs) {
        (Instr::LoadName { .. } | Instr::StoreName { .. }, _) if !runs_in_globals() => site.note_other(),
        (Instr::LoadGlobal { name: id, .. } | Instr::LoadName { name: id, .. }, _) => {
            let entry = globals().and_then(|globals| entry_in(globals, name(id), t));
            note_or_other(site, entry.map(Case::Global).or_else(|| cached_builtin(frame, t)));
        }
        (Instr::StoreGlobal { .. } | Instr::StoreName { .. }, _) => {
            site.note_plain(globals().is_some_and(|globals| !globals.is_shared()));
        }
        (Instr::StoreCell { cell, .. }, _) => {
            let cell = held(cell);
            site.note_shared(cell.is_shared());
            cell.exact::<Cell>().inspect(|cell| site.note_result(shape_of_peeked(cell.contents.peek())));
        }

        (Instr::LoadAttr { name: id, .. }, [object]) => attributes::note_load(object, name(id), false, site, t),
        (Instr::LoadMethod { name: id, .. }, [object]) => attributes::note_load(object, name(id), true, site, t),
        (Instr::LoadSpecial { special, .. }, [object]) => {
            note_or_other(site, attributes::special_method(object, general::special_name(special), t));
        }
        (Instr::LoadSuper { base, name: id, method: true, .. }, _) => {
            note_or_other(site, attributes::method_of_super([0, 1, 2].map(|it| held(base.plus(it))), name(id), t));
        }
        (Instr::StoreAttr { name: id, .. }, [object, _]) => attributes::note_store(object, name(id), site, t),

        (Instr::GetItem { .. }, [object, key]) => note_get_item(object, key, site, t),
        (Instr::SetItem { .. }, [object, key, _]) => note_set_item(object, key, site),
        (Instr::GetSlice { .. }, [object, start, stop]) => {
            note_slice(object, SliceBounds::of_inline([start.raw(), stop.raw(), Raw::NONE]), site, t);
        }
        (Instr::BuildSlice { .. }, [start, stop, step]) => {
            note_slicing(SliceBounds::of_inline([start, stop, step].map(Value::raw)), site, frame, t);
        }
        (Instr::DictInsert { dict, .. }, [key, _]) => site.note_plain(can_insert_plainly(&held(dict), key)),
        (Instr::Unpack { count, .. }, [source]) => {
            let is_plain = source.is_exactly::<Tuple>() || (source.is_exactly::<List>() && !source.is_shared());
            note_native_if(site, source, is_plain && source.peek_len() == Some(count.into()));
        }

        (Instr::JumpIf { .. } | Instr::Unary { op: UnaryOp::Not, .. }, [value]) => note_truth(value, site),
        (Instr::Unary { .. }, [value]) if !is_number(value) => site.note_other(),
        (Instr::Binary { op, .. } | Instr::InPlace { op, .. }, [left, right]) if !inputs.iter().all(is_number) => {
            let texts = left.exact::<Str>().zip(right.exact::<Str>()).filter(|_| op == BinaryOp::Add);
            site.note_plain(texts.is_some_and(|(left, right)| Str::is_short_sum(left, right)));
            let is_in_place = matches!(instruction, Instr::InPlace { .. });
            if let Some(case) = attributes::operator_call(general::operator(op), [left, right], is_in_place, t) {
                site.note_case(case);
            }
        }
        (Instr::Compare { op, .. } | Instr::JumpIfCompare { op, .. }, [left, right]) => match op {
            CompareOp::Is | CompareOp::IsNot => {}
            CompareOp::In | CompareOp::NotIn => site.note_plain(right.plainly_contains(left.borrowed(), t).is_some()),
            _ if inputs.iter().all(is_number) => {}
            _ => site.note_plain(plain_comparison(op, left, right).is_some()),
        },

        (Instr::GetIter { .. } | Instr::BeginLoop { .. }, [iterable]) if iterable.is_exactly::<Enumerate>() => {
            note_native_if(site, iterable, true);
        }
        (Instr::GetIter { .. }, [iterable]) => note_native_if(site, iterable, is_plain_iterator(iterable)),
        (Instr::BeginLoop { .. }, [iterable]) => note_native_if(site, iterable, is_plain_source(iterable)),
        (Instr::ForIter { to, iterator, .. }, _) => {
            let next = frame.code().bytecode().instructions[frame.position() as usize + 1];
            note_step(
                &held(iterator),
                matches!(next, Instr::Unpack { count: 2, value, .. } if value == Operand::take(to)),
                site,
            );
        }

        (Instr::Call { base, count, .. }, _) => calls::note_call(frame, base, count, false, &[], site, t),
        (Instr::CallMethod { base, count, .. }, _) => calls::note_call(frame, base, count, true, &[], site, t),
        (Instr::CallKeywords { base, count, names, method, .. }, _) => match frame.constant(names).exact::<Tuple>() {
            Some(names) => calls::note_call(frame, base, count, method, names.items(), site, t),
            None => site.note_other(),
        },
        _ => {}
    }
}

fn is_plain_iterator(value: &Value) -> bool {
    value.is_exactly::<Generator>()
        || value.is_exactly::<ListIterator>()
        || value.is_exactly::<TupleIterator>()
        || value.is_exactly::<RangeIterator>()
}

/// Whether it is a plain iterator, or can stand in for its iterator.
fn is_plain_source(value: &Value) -> bool {
    is_plain_iterator(value) || value.is_exactly::<List>() || value.is_exactly::<Tuple>() || value.is_exactly::<Range>()
}

fn note_step(iterator: &Value, is_unpacked: bool, site: &mut Site) {
    match iterator.exact::<Enumerate>().map(|counted| counted.source()).filter(|_| is_unpacked) {
        Some(source)
            if (source.is_exactly::<ListIterator>() || source.is_exactly::<TupleIterator>()) && !source.is_shared() =>
        {
            note_or_other(site, Some(Case::Enumerated(shape_of(Some(source)).class)));
        }
        _ => note_native_if(site, iterator, is_plain_source(iterator)),
    }
}

fn note_truth(value: &Value, site: &mut Site) {
    if !value.raw().is_object() {
        return;
    }
    let case = match value.peek_len() {
        Some(_) => Some(Case::Native(shape_of(Some(value)).class)),
        None => attributes::guard_if(&value.class(), Type::is_always_true).map(Case::AlwaysTrue),
    };
    match case {
        Some(case) => _ = site.note_case(case),
        None => site.note_other(),
    }
}

fn note_get_item(object: &Value, key: &Value, site: &mut Site, t: &mut Thread) {
    if let Some(dict) = object.exact::<Dict>() {
        note_native_if(site, object, dict.peek_plainly(key).is_some_and(|value| !value.is_empty()));
    } else if object.peek_len().is_some() {
        if object.exact::<Str>().is_some_and(|text| !text.is_ascii()) {
            site.note_plain(true);
        }
        note_native_if(site, object, key.raw().is_int());
    } else {
        note_or_other(site, attributes::special_call(object, name!("__getitem__"), 2, t));
    }
}

fn note_slice(object: &Value, bounds: Option<SliceBounds>, site: &mut Site, t: &mut Thread) {
    site.note_plain(bounds.and_then(|bounds| object.plain_slice(bounds, t)).is_some());
}

/// Notes the subscript that follows a `BuildSlice`, which machine code runs with it.
fn note_slicing(bounds: Option<SliceBounds>, site: &mut Site, frame: &Frame, t: &mut Thread) {
    let is_local_list =
        |operand| frame.peek_operand(operand).is_some_and(|it| it.is_exactly::<List>() && !it.is_shared());
    match frame.code().bytecode().instructions[frame.position() as usize + 1] {
        Instr::GetItem { object, .. } => note_slice(&frame.peek_operand(object).into(), bounds, site, t),
        Instr::SetItem { object, value, .. } => {
            site.note_plain(bounds.is_some() && is_local_list(object) && is_local_list(value));
        }
        _ => site.note_other(),
    }
}

fn can_insert_plainly(dict: &Value, key: &Value) -> bool {
    dict.exact::<Dict>().is_some_and(|dict| !dict.is_shared() && dict.peek_plainly(key).is_some())
}

fn note_set_item(object: &Value, key: &Value, site: &mut Site) {
    let Some((list, index)) = object.exact::<List>().zip(key.as_small_int()) else {
        return note_native_if(site, object, can_insert_plainly(object, key));
    };
    let position = if index < 0 { index + list.peek_len() as i64 } else { index };
    site.note_result(shape_of_peeked(list.peek(position as usize)));
    site.note_shared(object.is_shared());
    note_native_if(site, object, true);
}
