//! What the specialised instructions do out of line: choosing a variant, and the less common fast cases.

use pyweft_objects::Raw;
use pyweft_objects::builtins::{ListIterator, RangeIterator, TupleIterator};
use pyweft_objects::class::{Binding, Load};
use pyweft_objects::prelude::*;

use super::op::{Op, Opcode};
use crate::{Function, Generator};

/// Remembers where a global or built-in is, and says whether it did.
#[inline(never)]
pub(super) fn global(op: &Op, function: &Function, name: &Str, t: &mut Thread) -> bool {
    let mut find = || {
        let globals = function.globals.as_value().exact::<Dict>()?;
        let is_at = |dict: &Dict, place| {
            Str::find_interned(name).is_some_and(|name| !dict.peek_at(place, name.as_value().raw()).is_empty())
        };
        if let Some(place) = globals.place_of(name) {
            return is_at(globals, place).then_some((Opcode::LoadModuleGlobal, place as u64));
        }
        let builtins = function.builtins.exact::<Dict>()?;
        let place = builtins.place_of(name).filter(|place| is_at(builtins, *place))?;
        Some((Opcode::LoadBuiltin, u64::from(globals.version_without(name, t)?) << 32 | place as u64))
    };
    find().map(|(variant, data)| op.cache(variant, data)).is_some()
}

#[inline(never)]
pub(super) fn subscript(op: &Op, object: &Value) -> bool {
    let variants = [
        (object.exact::<List>().is_some(), Opcode::GetListItem),
        (object.exact::<Tuple>().is_some(), Opcode::GetTupleItem),
        (object.exact::<Dict>().is_some(), Opcode::GetDictItem),
    ];
    variants.into_iter().any(|(fits, variant)| fits && op.specialize(variant))
}

#[inline(never)]
pub(super) fn iteration(op: &Op, iterator: &Value) -> bool {
    let variants = [
        (iterator.exact::<ListIterator>().is_some(), Opcode::ForList),
        (iterator.exact::<TupleIterator>().is_some(), Opcode::ForTuple),
        (iterator.exact::<RangeIterator>().is_some(), Opcode::ForRange),
        (iterator.exact::<Generator>().is_some(), Opcode::ForGenerator),
    ];
    variants.into_iter().any(|(fits, variant)| fits && op.specialize(variant))
}

/// An attribute of a module or of an ordinary class that needs no binding.
#[inline(never)]
pub(super) fn namespace_attribute(object: &Value, name: &Ref<Str>, t: &Thread) -> Option<Value> {
    let in_class = t.cached_attribute(object.class_data(), name.as_value().raw())?;
    if in_class.load == Load::Module {
        return object.downcast::<Module>()?.dict.get_name(name);
    }
    let class = object.exact::<Type>().filter(|_| in_class.binding == Binding::Missing)?;
    let found = t
        .cached_attribute(class, name.as_value().raw())
        .filter(|found| matches!(found.binding, Binding::Plain | Binding::Method))?;
    // SAFETY: the class has the entry's version.
    unsafe { found.value.to_owned() }
}

/// The number in an inline float, or in an inline integer that a float holds exactly.
#[inline(always)]
pub(super) fn real(number: Raw) -> Option<f64> {
    if number.is_float() {
        Some(number.float())
    } else {
        (number.is_int() && number.int().unsigned_abs() < 1 << 53).then(|| number.int() as f64)
    }
}

/// An operator on two inline numbers, if the result is inline too and nothing is raised.
#[inline(always)]
pub(super) fn arithmetic(operator: Operator, left: Raw, right: Raw) -> Option<Raw> {
    if left.is_int() && right.is_int() && operator != Operator::TrueDivide {
        let (left, right) = (left.int(), right.int());
        return Raw::from_int(match operator {
            Operator::Add => left + right,
            Operator::Subtract => left - right,
            Operator::Multiply => left.checked_mul(right)?,
            Operator::FloorDivide if right > 0 => left.div_euclid(right),
            Operator::Remainder if right > 0 => left.rem_euclid(right),
            Operator::Power => left.checked_pow(u32::try_from(right).ok()?)?,
            Operator::LeftShift if (0..62).contains(&right) => left.checked_mul(1 << right)?,
            Operator::RightShift if right >= 0 => left >> right.min(63),
            Operator::And => left & right,
            Operator::Or => left | right,
            Operator::Xor => left ^ right,
            _ => return None,
        });
    }
    let (left, right) = (real(left)?, real(right)?);
    Raw::from_float(match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::TrueDivide if right != 0.0 => left / right,
        Operator::Power if left > 0.0 => Some(left.powf(right)).filter(|power| power.is_finite())?,
        _ => return None,
    })
}

/// Which bit of a set of orders stands for two floats or two strings.
#[inline(always)]
pub(super) fn order(left: &Value, right: &Value) -> Option<u32> {
    let order = match (real(left.raw()), real(right.raw())) {
        (Some(left), Some(right)) => left.partial_cmp(&right)?,
        _ => left.exact::<Str>()?.as_bytes().cmp(right.exact::<Str>()?.as_bytes()),
    };
    Some((order as i32 + 1) as u32)
}
