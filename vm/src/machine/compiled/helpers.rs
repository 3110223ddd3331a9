//! The helpers that run no Python code, and look at no frame.
//!
//! Invariant: each `Raw` that machine code passes is a value that stays alive until the helper itself drops something,
//! and has the class that the helper's contract names.

use std::cell::Cell as Local;
use std::ptr;

use pyweft_compiler::bytecode::{BinaryOp, CompareOp};
use pyweft_objects::builtins::{ListIterator, Range, SliceBounds, TupleIterator};
use pyweft_objects::class::{Attribute, Binding, Load, Store};
use pyweft_objects::prelude::*;
use pyweft_objects::{Cell, Fields, Immediate, Peeked, Raw};
use pyweft_profile::words;

use super::protocols::COMPARE_OPS;
use crate::machine::{Borrow, Frame};
use crate::{eval, general};

// SAFETY: these bits are no pointer.
pub(super) const ABSENT: Raw = unsafe { raw_of(words::ABSENT) };
const DONE: Raw = Raw::NONE;

/// # Safety
/// The word must be a value's or no pointer.
#[inline(always)]
pub(super) const unsafe fn raw_of(word: u64) -> Raw {
    // SAFETY: a `Raw` is a pointer, and machine code has exposed its provenance.
    unsafe { std::mem::transmute::<*mut u8, Raw>(ptr::with_exposed_provenance_mut(word as usize)) }
}

#[inline(always)]
fn truth_value(answer: Option<bool>) -> Raw {
    answer.map_or(Raw::EMPTY, Raw::from_bool)
}

#[inline(always)]
fn done_if<T>(outcome: Option<T>) -> Raw {
    if outcome.is_some() { DONE } else { Raw::EMPTY }
}

/// # Safety
/// It must have been loaded since the last drop or poll.
#[inline(always)]
unsafe fn secured(value: Option<Peeked>) -> Raw {
    // SAFETY: the caller's promise.
    value.and_then(|value| unsafe { value.secure() }).unwrap_or(Raw::EMPTY)
}

/// The reference that machine code has given, or else a new one.
///
/// # Safety
/// The value must be alive, and a reference that is given must be claimed only once.
#[inline(always)]
unsafe fn claim(value: Raw, is_given: usize) -> Value {
    // SAFETY: the caller's promise.
    unsafe { if is_given != 0 { value.into_owned().unwrap_unchecked() } else { value.borrow().clone() } }
}

/// Declares helpers whose bodies rely on the module's invariant.
macro_rules! helpers {
    ($(fn $name:ident($($parameter:ident: $kind:ty),*) $body:block)*) => {$(
        pub(super) unsafe extern "C" fn $name($($parameter: $kind),*) -> Raw {
            // SAFETY: the module's invariant.
            unsafe { $body }
        }
    )*};
}

helpers! {
    fn retain(t: &Thread, object: Raw) {
        std::hint::assert_unchecked(object.is_object());
        if object.try_retain(t) { object } else { Raw::from_owned(object.to_owned()) }
    }

    fn release(t: &Thread, object: Raw) {
        std::hint::assert_unchecked(object.is_object());
        if object.borrow().is_unique() || !object.try_release(t) {
            object.release_slowly();
        }
        DONE
    }

    fn release_registers(first: *const Raw, count: usize) {
        (0..count).rev().for_each(|index| first.add(index).read().release());
        DONE
    }

    fn secure(object: Raw) {
        secured(Some(object.into()))
    }

    fn new_tuple(first: *const Raw, count: usize) {
        let item = |index: usize| Value::from(first.add(index).read().into_owned());
        let tuple = match count {
            1 => Tuple::try_of::<1>(item),
            2 => Tuple::try_of::<2>(item),
            3 => Tuple::try_of::<3>(item),
            _ => Tuple::new((0..count).map(item)).ok(),
        };
        Raw::from_owned(tuple.map(Value::from))
    }

    fn new_rest(first: *const Raw, count: usize) {
        Tuple::of_few((0..count).map(|index| first.add(index).read().into_owned().into())).into_value().into_raw()
    }

    fn new_list(first: *const Raw, count: usize) {
        let list = List::from_fn(count, |index| first.add(index).read().into_owned().into());
        Raw::from_owned(list.ok().map(Value::from))
    }

    fn new_range(t: &mut Thread, start: Raw, stop: Raw, step: Raw) {
        let [start, stop, step] = [start, stop, step].map(|bound| Value::from(bound.into_owned()));
        Raw::from_owned((step.raw().int() != 0).then(|| Range::new(start, stop, step, t).ok().map(Value::new)).flatten())
    }

    fn new_instance(class: Raw) {
        Raw::from_owned(class.payload::<Type>().try_blank_instance())
    }

    fn set_up_cells(frame: *const Frame) {
        crate::call::set_up_cells(&*frame);
        DONE
    }

    fn concatenate(left: Raw, right: Raw) {
        Raw::from_owned(Str::try_short_sum(left.payload(), right.payload()).map(Value::from))
    }

    fn character(text: Raw, index: i64) {
        let text = text.payload::<Str>();
        let position = if index < 0 { index + text.char_count() as i64 } else { index };
        Raw::from_owned(text.char_at(position as usize).map(|code| Str::from_char(code).into()))
    }

    fn compare(left: Raw, right: Raw, op: usize) {
        truth_value(plain_comparison(COMPARE_OPS[op], &left.borrow(), &right.borrow()))
    }

    fn contains(t: &mut Thread, container: Raw, item: Raw) {
        truth_value(container.borrow().plainly_contains(item.borrow(), t))
    }

    fn truth(value: Raw) {
        truth_value(value.borrow().plain_truth())
    }

    fn length(value: Raw) {
        value.borrow().peek_len().and_then(|len| Raw::from_int(len as i64)).unwrap_or(Raw::EMPTY)
    }

    fn is_instance(value: Raw, classes: Raw) {
        truth_value(value.borrow().is_plainly_instance(&classes.borrow()))
    }

    fn peek_attribute(t: &mut Thread, object: Raw, name: Raw) {
        secured(plain_attribute(&object.borrow(), name_of(&name), t))
    }

    fn peek_method(t: &mut Thread, object: Raw, name: Raw) {
        secured(plain_method(&object.borrow(), name_of(&name), t))
    }

    fn peek_entry(dict: Raw, key: Raw) {
        match dict.payload::<Dict>().peek_plainly(&key.borrow()) {
            Some(value) if value.is_empty() => ABSENT,
            found => secured(found),
        }
    }

    fn slice(t: &mut Thread, object: Raw, start: Raw, stop: Raw, step: Raw) {
        Raw::from_owned(SliceBounds::of_inline([start, stop, step]).and_then(|it| object.borrow().plain_slice(it, t)))
    }

    fn end_iteration(iterator: Raw) {
        let of_list = iterator.exact_payload::<ListIterator>().map(ListIterator::try_end);
        done_if(of_list.unwrap_or_else(|| iterator.payload::<TupleIterator>().try_end()).then_some(()))
    }

    fn set_attribute(t: &mut Thread, object: Raw, name: Raw, value: Raw) {
        let (held, name) = (object.borrow(), name_of(&name));
        let Some(known) = object.object_class().and_then(|class| known_in(class, name, t)) else { return Raw::EMPTY };
        let (index, is_member) = (known.field.into(), known.store == Store::Member);
        if known.store != Store::Slow && Fields::of_plain(object).set(index, is_member, value.borrow().clone(), t).is_ok() {
            return DONE;
        }
        let dict = held.peek_dict().exact_payload::<Dict>().filter(|_| known.is_set_in_instance());
        done_if(dict.and_then(|dict| dict.insert_plainly(name.as_value(), t, || value.to_owned())?.ok()))
    }

    fn set_field(t: &Thread, instance: Raw, index: usize, is_member: usize, value: Raw, is_given: usize) {
        let stored = Fields::of_plain(instance).set(index, is_member != 0, claim(value, is_given), t);
        done_if(stored.map_err(|refused| (is_given != 0).then(|| refused.into_raw())).ok())
    }

    fn set_entry(t: &Thread, dict: Raw, key: Raw, value: Raw) {
        done_if(dict.payload::<Dict>().insert_plainly(&key.borrow(), t, || value.to_owned()).and_then(Result::ok))
    }

    fn set_item(t: &mut Thread, list: Raw, index: i64, may_drop: usize, value: Raw, is_given: usize) {
        let replaced = list.payload::<List>().try_lock(t).and_then(|mut items| {
            let position = (if index < 0 { index + items.len() as i64 } else { index }) as usize;
            items.get(position).filter(|old| may_drop != 0 || !old.raw().is_object())?;
            items.replace(position, claim(value, is_given)).ok()
        });
        done_if(replaced)
    }

    fn set_slice(t: &mut Thread, list: Raw, items: Raw, start: Raw, stop: Raw, step: Raw) {
        let bounds = SliceBounds::of_inline([start, stop, step]);
        done_if(bounds.and_then(|bounds| list.payload::<List>().assign_slice_plainly(bounds, items.payload(), t)))
    }

    fn append(t: &mut Thread, list: Raw, value: Raw) {
        done_if(list.payload::<List>().try_lock(t).and_then(|mut items| items.push(value.borrow().clone()).ok()))
    }

    fn set_cell(t: &Thread, cell: Raw, value: Raw) {
        cell.payload::<Cell>().contents.replace(value.to_owned(), t);
        DONE
    }
}

pub(super) extern "C" fn new_float(bits: u64) -> Raw {
    Value::from(f64::from_bits(bits)).into_raw()
}

pub(super) extern "C" fn new_dict() -> Raw {
    Dict::new().into_value().into_raw()
}

pub(super) extern "C" fn arithmetic(op: usize, left: Raw, right: Raw) -> Raw {
    use BinaryOp::*;
    let op = [FloorDivide, Remainder, Power].into_iter().find(|known| *known as usize == op);
    op.and_then(|op| eval::of_numbers(general::operator(op), left, right)).map_or(Raw::EMPTY, Immediate::raw)
}

/// The address of a C function that does what this function of `math` does, from a float's bits to a float's bits.
pub(crate) fn real_function(name: &str) -> Option<usize> {
    macro_rules! of_bits {
        ($method:ident) => {{
            extern "C" fn apply(bits: u64) -> u64 {
                f64::from_bits(bits).$method().to_bits()
            }
            Some((apply as *const ()).expose_provenance())
        }};
    }
    match name {
        "sin" => of_bits!(sin),
        "cos" => of_bits!(cos),
        "tan" => of_bits!(tan),
        "exp" => of_bits!(exp),
        "log" => of_bits!(ln),
        _ => None,
    }
}

/// Says yes about once in sixteen times, in an order that is the same for each thread and each run.
pub(super) extern "C" fn should_fail() -> u64 {
    thread_local!(static STATE: Local<u64> = const { Local::new(1) });
    STATE.set(STATE.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    (STATE.get() >> 60 == 0).into()
}

/// # Safety
/// It must be a string.
#[inline(always)]
unsafe fn name_of(name: &Raw) -> &Ref<Str> {
    // SAFETY: a `Ref` has the same bits.
    unsafe { &*ptr::from_ref(name).cast() }
}

/// What the class says about the name. Its `value` is valid until the next drop or poll.
///
/// A search drops references. With threads that could free what machine code has borrowed, so it is left to a form.
#[inline(always)]
fn known_in(class: &Type, name: &Ref<Str>, t: &mut Thread) -> Option<Attribute> {
    #[cold]
    fn search(class: &Type, name: &Ref<Str>, t: &mut Thread) -> Option<Attribute> {
        (!t.world().is_threaded()).then(|| class.describe_version(name, t).0)
    }
    t.cached_attribute(class, name.as_value().raw()).copied().or_else(|| search(class, name, t))
}

/// The attribute, if it is a plain value in a slot, a dictionary or a class.
#[inline(always)]
fn plain_attribute(object: &Value, name: &Ref<Str>, t: &mut Thread) -> Option<Peeked> {
    // SAFETY: `object` keeps its class and its dictionary alive, and nothing here drops either or polls.
    unsafe {
        let known = known_in(object.raw().object_class()?, name, t)?;
        let own = match known.load {
            Load::Field if !object.has_moved_attributes() || known.binding == Binding::DataDescriptor => {
                Fields::of_plain(object.raw()).peek(known.field.into())
            }
            Load::Module => {
                return object.exact::<Module>()?.dict.peek_plainly(name.as_value()).filter(|it| !it.is_empty());
            }
            Load::Class => {
                let own = known_in(object.downcast::<Type>()?, name, t)?;
                return own.needs_no_binding().then(|| own.value.into());
            }
            _ if !known.yields_to_instance() => return None,
            _ if object.has_moved_attributes() => {
                object.peek_dict().exact_payload::<Dict>()?.peek_plainly(name.as_value())?
            }
            Load::Plain => Peeked::EMPTY,
            _ => return None,
        };
        // An empty slot may mean that another thread has just moved the attributes.
        let is_settled = known.binding == Binding::Plain && (known.load != Load::Field || !object.is_shared());
        if own.is_empty() { is_settled.then(|| known.value.into()) } else { Some(own) }
    }
}

/// The function, if the attribute is a method of the class that nothing hides.
#[inline(always)]
fn plain_method(object: &Value, name: &Ref<Str>, t: &mut Thread) -> Option<Peeked> {
    // SAFETY: as in `plain_attribute`.
    unsafe {
        let known = known_in(object.raw().object_class().unwrap_or_else(|| object.raw().immediate_class()), name, t)?;
        let is_hidden =
            object.has_moved_attributes() && !object.peek_dict().exact_payload::<Dict>()?.surely_lacks(name);
        (known.load == Load::Method && !is_hidden).then(|| known.value.into())
    }
}

pub(crate) fn has_plain_attribute(object: &Value, name: &Ref<Str>, t: &mut Thread) -> bool {
    plain_attribute(object, name, t).is_some()
}

pub(crate) fn has_plain_method(object: &Value, name: &Ref<Str>, t: &mut Thread) -> bool {
    plain_method(object, name, t).is_some()
}

/// The outcome of an ordering or an equality, if telling takes no callback.
#[inline(always)]
pub(crate) fn plain_comparison(op: CompareOp, left: &Value, right: &Value) -> Option<bool> {
    // SAFETY: both are alive, and comparing neither drops nor polls.
    unsafe { eval::plainly_compare(Borrow::new(left.raw()), Borrow::new(right.raw()), eval::orders_of(op)?) }
}
