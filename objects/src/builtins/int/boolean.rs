//! `bool`.

use super::int_arithmetic;
use crate::prelude::*;

/// `True` or `False`.
#[class(name = "bool", base = Int, methods)]
pub struct Bool;

/// A bitwise operator, which gives a bool for two bools.
fn logic(operator: Operator, left: &Value, right: &Value, t: &mut Thread) -> PyResult<Value> {
    let result = int_arithmetic(operator, left, right, t)?;
    Ok(if left.as_bool().and(right.as_bool()).is_some() { (result.as_i64() == Some(1)).into() } else { result })
}

#[methods]
impl Bool {
    fn __new__(_class: &Ref<Type>, #[default(false)] object: bool) -> bool {
        object
    }

    fn __repr__(this: &Value) -> &'static str {
        if this.as_bool() == Some(true) { "True" } else { "False" }
    }

    fn __invert__(this: &Value, t: &mut Thread) -> PyResult<i64> {
        t.warn::<exceptions::DeprecationWarning>(
            "Bitwise inversion '~' on bool is deprecated and will be removed in Python 3.16. This returns the bitwise \
             inversion of the underlying int object and is usually not what you expect from negating a bool. Use the \
             'not' operator for boolean negation or ~int(x) if you really want the bitwise inversion of the \
             underlying int.",
        )?;
        Ok(!this.as_i64().unwrap_or_default())
    }

    fn __and__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        logic(Operator::And, this, value, t)
    }

    fn __rand__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        logic(Operator::And, value, this, t)
    }

    fn __or__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        logic(Operator::Or, this, value, t)
    }

    fn __ror__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        logic(Operator::Or, value, this, t)
    }

    fn __xor__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        logic(Operator::Xor, this, value, t)
    }

    fn __rxor__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        logic(Operator::Xor, value, this, t)
    }
}
