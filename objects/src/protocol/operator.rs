//! Arithmetic operators.

use crate::builtins::{float_arithmetic, int_arithmetic};
use crate::native::{Builtin, Kind};
use crate::prelude::*;
use crate::text::shared_methods::percent;

macro_rules! operators {
    ($($operator:ident $symbol:literal $stem:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Operator {
            $($operator,)*
        }

        impl Operator {
            /// The inverse of `as u8`.
            #[inline(always)]
            pub fn from_index(index: u8) -> Operator {
                [$(Operator::$operator,)*][usize::from(index)]
            }

            pub fn symbol(self) -> &'static str {
                match self {
                    $(Operator::$operator => $symbol,)*
                }
            }

            /// Such as `__add__`, or `__radd__` or `__iadd__`.
            #[inline(always)]
            fn method(self, form: Form) -> Name {
                match (self, form) {
                    $(
                        (Operator::$operator, Form::Forward) => name!(concat!("__", $stem, "__")),
                        (Operator::$operator, Form::Reflected) => name!(concat!("__r", $stem, "__")),
                        (Operator::$operator, Form::InPlace) => name!(concat!("__i", $stem, "__")),
                    )*
                }
            }
        }
    };
}

operators! {
    Add "+" "add",
    Subtract "-" "sub",
    Multiply "*" "mul",
    MatrixMultiply "@" "matmul",
    TrueDivide "/" "truediv",
    FloorDivide "//" "floordiv",
    Remainder "%" "mod",
    Power "** or pow()" "pow",
    LeftShift "<<" "lshift",
    RightShift ">>" "rshift",
    And "&" "and",
    Or "|" "or",
    Xor "^" "xor",
    DivideWithRemainder "divmod()" "divmod",
}

#[derive(Clone, Copy)]
enum Form {
    Forward,
    Reflected,
    InPlace,
}

fn is_sequence_slot(method: &Value) -> bool {
    method.downcast::<Builtin>().is_some_and(|builtin| builtin.kind() == Kind::SequenceSlot)
}

/// Calls a numeric method, and gives its result unless there is none to give.
#[inline]
fn attempt(method: Option<&Value>, this: &Value, other: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
    let Some(method) = method.filter(|method| !is_sequence_slot(method)) else { return Ok(None) };
    Ok(Some(method.call_as_operator(this, other, t)?).filter(|result| !result.is_not_implemented()))
}

impl Value {
    /// `self operator other`.
    #[inline]
    pub fn binary(&self, operator: Operator, other: &Value, t: &mut Thread) -> PyResult<Value> {
        if self.exact::<Int>().is_some() && other.is_exactly::<Int>() && operator != Operator::MatrixMultiply {
            return int_arithmetic(operator, self, other, t);
        }
        if let (Operator::Add, Some(first), Some(second)) = (operator, self.exact::<List>(), other.exact::<List>()) {
            return t.in_steps(|t| first.followed_by(second, t)).map(Value::from);
        }
        if operator == Operator::Remainder && self.exact::<Str>().is_some() && !other.is_a::<Str>() && !t.is_stepping()
        {
            return t.in_steps(|t| percent::format(self, other, t));
        }
        if let Some(result) = self.plain_arithmetic(operator, other, t)? {
            return Ok(result);
        }
        if let Some(method) = self.first_method(operator, other, t) {
            return self.operate_by(&method, operator, other, "", t);
        }
        self.operate(operator, other, None, t)?.ok_or_else(|| self.unsupported(operator.symbol(), other))
    }

    /// `self operator= other`.
    pub fn in_place(&self, operator: Operator, other: &Value, t: &mut Thread) -> PyResult<Value> {
        let method = self.class_data().lookup(operator.method(Form::InPlace), t);
        if let Some(result) = attempt(method.as_ref(), self, other, t)? {
            return Ok(result);
        }
        if method.is_none()
            && let Some(forward) = self.first_method(operator, other, t)
        {
            return self.operate_by(&forward, operator, other, "=", t);
        }
        let symbol = if operator == Operator::Power { "**" } else { operator.symbol() };
        self.operate(operator, other, method.filter(is_sequence_slot), t)?
            .ok_or_else(|| self.unsupported(&format!("{symbol}="), other))
    }

    /// This object's numeric method, if `other` is a plain int or of the same class, and so cannot go first.
    #[inline(always)]
    fn first_method(&self, operator: Operator, other: &Value, t: &mut Thread) -> Option<Value> {
        let class = self.class_data();
        let is_plain = self.is_exactly::<Int>() || self.is_exactly::<Float>();
        if is_plain || !(other.is_exactly::<Int>() || std::ptr::eq(class, other.class_data())) {
            return None;
        }
        // A sequence's `+` and `*` come after the other operand's methods, which for these operands would decline.
        let may_be_sequence = match operator {
            Operator::Multiply => other.raw().is_int(),
            _ => std::ptr::eq(class, other.class_data()),
        };
        class.lookup(operator.method(Form::Forward), t).filter(|method| may_be_sequence || !is_sequence_slot(method))
    }

    /// Calls what `first_method` gave.
    #[inline(always)]
    fn operate_by(
        &self,
        method: &Value,
        operator: Operator,
        other: &Value,
        suffix: &str,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let result = method.call_as_operator(self, other, t)?;
        if result.is_not_implemented() { self.operate_reflected(operator, other, suffix, t) } else { Ok(result) }
    }

    /// The name of this object's method for the operator, if the operation is no more than a call of that and then of
    /// [`Value::operate_reflected`]. The answer holds for as long as neither class changes.
    pub fn leading_method(&self, operator: Operator, other: &Value, is_in_place: bool, t: &mut Thread) -> Option<Name> {
        let (class, other_class) = (self.class(), other.class());
        let has_rival = (is_in_place && self.has_special(operator.method(Form::InPlace), t))
            || (!class.is(&other_class) && other_class.is_subclass_of(&class))
            || other_class.lookup(operator.method(Form::Reflected), t).as_ref().is_some_and(is_sequence_slot);
        (!has_rival).then(|| operator.method(Form::Forward))
    }

    /// Ends an operation that this object's method has declined. `suffix` follows the operator's symbol in an error.
    #[cold]
    pub fn operate_reflected(
        &self,
        operator: Operator,
        other: &Value,
        suffix: &str,
        t: &mut Thread,
    ) -> PyResult<Value> {
        if !std::ptr::eq(self.class_data(), other.class_data()) {
            let reflected = other.class_data().lookup(operator.method(Form::Reflected), t);
            if let Some(result) = attempt(reflected.as_ref(), other, self, t)? {
                return Ok(result);
            }
        }
        let symbol = if operator == Operator::Power && !suffix.is_empty() { "**" } else { operator.symbol() };
        Err(self.unsupported(&format!("{symbol}{suffix}"), other))
    }

    /// The result for exact ints and floats, found without a call.
    #[inline]
    fn plain_arithmetic(&self, operator: Operator, other: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        let plain_float = |value: &Value| value.as_float().filter(|_| value.is_exactly::<Float>());
        let result = if self.is_exactly::<Int>() && other.is_exactly::<Int>() {
            int_arithmetic(operator, self, other, t)?
        } else if let (Some(left), Some(right)) = (plain_float(self), plain_float(other)) {
            float_arithmetic(operator, left, right)?
        } else {
            return Ok(None);
        };
        Ok((!result.is_not_implemented()).then_some(result))
    }

    fn operate(
        &self,
        operator: Operator,
        other: &Value,
        in_place: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<Option<Value>> {
        if let Some(result) = self.plain_arithmetic(operator, other, t)? {
            return Ok(Some(result));
        }
        let (class, other_class) = (self.class(), other.class());
        let reflected_name = operator.method(Form::Reflected);
        let forward = class.lookup(operator.method(Form::Forward), t);
        let has_one_candidate = match operator {
            Operator::Multiply => other.as_small_int().is_some() && forward.as_ref().is_some_and(is_sequence_slot),
            _ => class.is(&other_class),
        };
        if let Some(method) = forward.as_ref().filter(|_| has_one_candidate && in_place.is_none()) {
            let result = method.call_as_operator(self, other, t)?;
            return Ok(Some(result).filter(|result| !result.is_not_implemented()));
        }
        let reflected = if class.is(&other_class) { None } else { other_class.lookup(reflected_name, t) };
        let goes_first = reflected.as_ref().is_some_and(|reflected| {
            other_class.is_subclass_of(&class)
                && !class.lookup(reflected_name, t).is_some_and(|inherited| inherited.is(reflected))
        });
        if goes_first && let Some(result) = attempt(reflected.as_ref(), other, self, t)? {
            return Ok(Some(result));
        } else if let Some(result) = attempt(forward.as_ref(), self, other, t)? {
            return Ok(Some(result));
        }
        // The method that has declined may have changed the other class.
        let last = (!goes_first && !class.is(&other_class)).then(|| other_class.lookup(reflected_name, t)).flatten();
        if let Some(result) = attempt(last.as_ref(), other, self, t)? {
            return Ok(Some(result));
        }
        let (method, sequence, argument) =
            match (in_place.or(forward.filter(is_sequence_slot)), reflected.filter(is_sequence_slot)) {
                (Some(method), _) => (method, self, other),
                (None, Some(method)) => (method, other, self),
                (None, None) => return Ok(None),
            };
        if operator == Operator::Multiply && !argument.is_int() && !argument.has_special(name!("__index__"), t) {
            return Err(type_error(format!("can't multiply sequence by non-int of type '{}'", argument.type_name())));
        }
        Ok(Some(method.call2(sequence, argument, t)?).filter(|result| !result.is_not_implemented()))
    }

    #[cold]
    fn unsupported(&self, symbol: &str, other: &Value) -> Raised {
        type_error(format!(
            "unsupported operand type(s) for {symbol}: '{}' and '{}'",
            self.type_name(),
            other.type_name()
        ))
    }

    fn unary(&self, method: Name, description: &str, t: &mut Thread) -> PyResult<Value> {
        self.call_special(method, &[], t)?
            .ok_or_else(|| type_error(format!("bad operand type for {description}: '{}'", self.type_name())))
    }

    pub fn negative(&self, t: &mut Thread) -> PyResult<Value> {
        self.unary(name!("__neg__"), "unary -", t)
    }

    pub fn positive(&self, t: &mut Thread) -> PyResult<Value> {
        self.unary(name!("__pos__"), "unary +", t)
    }

    pub fn invert(&self, t: &mut Thread) -> PyResult<Value> {
        self.unary(name!("__invert__"), "unary ~", t)
    }

    pub fn absolute(&self, t: &mut Thread) -> PyResult<Value> {
        self.unary(name!("__abs__"), "abs()", t)
    }
}
