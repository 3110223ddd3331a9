//! `typing.Union`, such as `int | str`.

use super::substitution::{parameters_of, substitute};
use super::{GenericAlias, TypeAliasType, as_arguments, checked_hint, write_each, write_hint};
use crate::NoneType;
use crate::exceptions::Exception;
use crate::prelude::*;

/// The hint for a value that may have any of several types, as `int | str` gives.
#[derive(Trace)]
#[class(module = "typing", weakrefs, methods = [methods, comparisons])]
pub struct Union {
    args: Ref<Tuple>,
    /// The hashable arguments, as keys.
    hashable: Ref<Dict>,
    unhashable: Vec<Value>,
    parameters: Slot,
}

fn is_operand(hint: &Value) -> bool {
    hint.is_none()
        || hint.is_a::<Type>()
        || hint.is_a::<GenericAlias>()
        || hint.is_a::<Union>()
        || hint.is_a::<TypeAliasType>()
}

fn has_equal(hints: &[Value], wanted: &Value, t: &mut Thread) -> PyResult<bool> {
    for hint in hints {
        t.poll()?;
        if hint.equals(wanted, t)? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Union {
    /// `left | right`, or `NotImplemented` unless both are types.
    pub fn of_operands(left: &Value, right: &Value, t: &mut Thread) -> PyResult<Value> {
        if is_operand(left) && is_operand(right) {
            Union::of(&[left.clone(), right.clone()], t)
        } else {
            Ok(Value::NOT_IMPLEMENTED)
        }
    }

    /// `Union[*hints]`, which is the hint itself if there is only one.
    pub fn of(hints: &[Value], t: &mut Thread) -> PyResult<Value> {
        let (mut args, hashable, mut unhashable) = (Vec::new(), Dict::new(), Vec::new());
        let flattened = hints
            .iter()
            .flat_map(|hint| hint.downcast::<Union>().map_or(std::slice::from_ref(hint), |it| it.args.items()));
        for hint in flattened {
            t.poll()?;
            let hint = match hint {
                _ if hint.is_none() => NoneType::class().into(),
                _ if is_operand(hint) => hint.clone(),
                _ => checked_hint(hint, "Union[arg, ...]: each arg must be a type.", t)?,
            };
            match hint.hash(t).catch::<Exception>()? {
                Some(hash) if hashable.insert_hashed(hint.clone(), hash, Value::NONE, t)?.is_some() => continue,
                None if has_equal(&unhashable, &hint, t)? => continue,
                None => memory::push(&mut unhashable, hint.clone())?,
                Some(_) => {}
            }
            memory::push(&mut args, hint)?;
        }
        match &args[..] {
            [] => Err(type_error("Cannot take a Union of no types.")),
            [only] => Ok(only.clone()),
            _ => Ok(Value::new(Union { args: Tuple::new(args)?, hashable, unhashable, parameters: Slot::empty() })),
        }
    }

    pub fn members(&self) -> &Ref<Tuple> {
        &self.args
    }

    fn is_within(&self, other: &Union, t: &mut Thread) -> PyResult<bool> {
        for hint in &self.unhashable {
            if !has_equal(&other.unhashable, hint, t)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(this), Some(other)) = (this.downcast::<Union>(), other.downcast::<Union>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let is_equal = this.hashable.as_value().equals(other.hashable.as_value(), t)?
        && this.unhashable.len() == other.unhashable.len()
        && this.is_within(other, t)?
        && other.is_within(this, t)?;
    Ok((is_equal == (comparison == Comparison::Equal)).into())
}

crate::comparisons!(Union, compare, equality);

#[methods]
impl Union {
    #[class_method]
    fn __class_getitem__(_class: &Ref<Type>, args: &Value, t: &mut Thread) -> PyResult<Value> {
        Union::of(as_arguments(args).items(), t)
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        write_each(self.args.items(), " | ", &mut text, t, write_hint)?;
        Ok(text)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        if !self.unhashable.is_empty() {
            self.unhashable.iter().try_for_each(|hint| hint.hash(t).map(drop))?;
            return Err(type_error(format!("union contains {} unhashable elements", self.unhashable.len())));
        }
        let (mut cursor, mut sum) = (0, 0_i64);
        while let Some((_, _, hash)) = self.hashable.next_hashed(&mut cursor) {
            sum = sum.wrapping_add((hash ^ hash << 16).wrapping_mul(0x2545_f491_4f6c_dd1d));
        }
        Ok(sum >> 3)
    }

    fn __getitem__(this: &Ref<Self>, key: &Value, t: &mut Thread) -> PyResult<Value> {
        let parameters = this.__parameters__(t)?;
        Union::of(substitute(this.as_value(), &this.args, &parameters, key, t)?.items(), t)
    }

    fn __or__(this: &Value, value: Value, t: &mut Thread) -> PyResult<Value> {
        Union::of(&[this.clone(), value], t)
    }

    fn __ror__(this: &Value, value: Value, t: &mut Thread) -> PyResult<Value> {
        Union::of(&[value, this.clone()], t)
    }

    fn __mro_entries__(this: &Value, _bases: &Value, t: &mut Thread) -> PyResult<()> {
        Err(type_error(format!("Cannot subclass {}", this.repr(t)?)))
    }

    #[getter]
    fn __args__(&self) -> &Ref<Tuple> {
        &self.args
    }

    /// The type parameters that are still free.
    #[getter]
    fn __parameters__(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        parameters_of(&self.args, &self.parameters, t)
    }

    #[getter]
    fn __origin__(&self) -> &'static Ref<Type> {
        Union::class()
    }

    #[getter]
    fn __name__(&self) -> &'static str {
        "Union"
    }

    #[getter]
    fn __qualname__(&self) -> &'static str {
        "Union"
    }
}
