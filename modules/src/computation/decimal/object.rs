//! `Decimal`: construction, conversion and comparison. Its arithmetic is in `operators` and `operations`.

use pyweft_objects::builtins::Complex;
use pyweft_objects::prelude::*;

use super::Shared;
use super::arithmetic::condition::{FLOAT_OPERATION, INVALID_OPERATION};
use super::arithmetic::{Coefficient, Number, Rounding, Short};
use super::context::Context;
use super::convert::{self, Operand};
use super::everyday;
use super::format::format_number;
use super::text::{self, FURTHEST_EXPONENT, Notation};

/// A decimal floating-point number, made exactly from a string, an integer, a float, or a tuple of its parts.
///
/// ```text
/// >>> Decimal('0.1') + Decimal('0.20')
/// Decimal('0.30')
/// ```
#[derive(Trace)]
#[class(
    module = "decimal",
    subclassable,
    methods = [methods, comparisons, operators, operations, predicates, other_operations]
)]
pub struct Decimal {
    #[trace(skip, clone)]
    pub number: Number,
}

impl Decimal {
    #[inline(always)]
    pub fn of(number: Number) -> Value {
        Value::new(Decimal { number })
    }

    /// A subclass is called with a `Decimal`, so that its own constructor runs.
    fn by_calling(class: &Ref<Type>, number: Number, t: &mut Thread) -> PyResult<Value> {
        let plain = Decimal::of(number);
        if class.is(Decimal::class()) { Ok(plain) } else { class.as_value().call1(&plain, t) }
    }
}

/// Two numbers that compare as `number` and `other` do, where `other` is neither a `Decimal` nor an `int`.
fn comparable(number: &Number, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Option<[Number; 2]>> {
    let complex = other.downcast::<Complex>().filter(|complex| comparison.is_equality() && complex.imag == 0.0);
    if let Some(float) = other.as_float().or(complex.map(|complex| complex.real)) {
        let context = Context::current(t)?;
        if comparison.is_equality() {
            context.flags.insert(FLOAT_OPERATION, t);
        } else {
            context.signal(FLOAT_OPERATION, t)?;
        }
        return Ok(Some([number.clone(), convert::from_float(float, t)?]));
    }
    if !other.is_instance(&Shared::get(t)?.rational, t)? {
        return Ok(None);
    }
    let (numerator, denominator) = (other.get_attr(name!("numerator"), t)?, other.get_attr(name!("denominator"), t)?);
    let (numerator, denominator) = (numerator.convert::<Operand<'_>>(t)?, denominator.convert::<Operand<'_>>(t)?);
    let coefficient = number.coefficient.times(&denominator.coefficient, t)?;
    Ok(Some([Number { coefficient, ..*number }, numerator.0.into_owned()]))
}

#[inline]
fn holds(left: &Number, comparison: Comparison, right: &Number, t: &mut Thread) -> PyResult<Value> {
    if !left.is_nan() && !right.is_nan() {
        return Ok(comparison.holds(left.compare(right, t)?).into());
    }
    if left.is_snan() || right.is_snan() || !comparison.is_equality() {
        Context::current(t)?.signal(INVALID_OPERATION, t)?;
    }
    Ok((comparison == Comparison::NotEqual).into())
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let number = &this.convert::<&Decimal>(t)?.number;
    let short = match other.as_small_int() {
        Some(integer) => Short::of(&integer.into()),
        None => other.downcast::<Decimal>().and_then(|other| Short::of(&other.number)),
    };
    match Short::of(number).zip(short).and_then(|(left, right)| left.compare(right)) {
        Some(order) => Ok(comparison.holds(order).into()),
        None => compare_generally(number, other, comparison, t),
    }
}

#[inline(never)]
fn compare_generally(number: &Number, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    if let Some(other) = Operand::of(other, t)? {
        return holds(number, comparison, &other, t);
    }
    match comparable(number, other, comparison, t)? {
        Some([left, right]) => holds(&left, comparison, &right, t),
        None => Ok(Value::NOT_IMPLEMENTED),
    }
}

pyweft_objects::comparisons!(Decimal, compare);

#[methods]
impl Decimal {
    fn __new__(
        class: &Ref<Type>,
        #[named]
        #[default("0".into())]
        value: Value,
        context: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        if context.0.is_some() {
            Context::chosen(context, t)?;
        }
        if class.is(Decimal::class()) {
            if let Some(integer) = value.as_small_int() {
                return Ok(Decimal::of(integer.into()));
            } else if value.is_exactly::<Decimal>() {
                return Ok(value);
            }
        }
        Ok(Ref::with_class(class, Decimal { number: convert::exactly(&value, context, t)? })?.into())
    }

    /// The exact value of a `float` or an `int`. It does not signal `FloatOperation`.
    #[class_method]
    fn from_float(class: &Ref<Type>, f: &Value, t: &mut Thread) -> PyResult<Value> {
        Decimal::by_calling(class, convert::from_float_or_int(f, t)?, t)
    }

    /// The exact value of a `float`, an `int` or a `Decimal`.
    #[class_method]
    fn from_number(class: &Ref<Type>, number: &Value, t: &mut Thread) -> PyResult<Value> {
        if number.is_exactly::<Decimal>() && class.is(Decimal::class()) {
            return Ok(number.clone());
        }
        let number = match number.as_float() {
            Some(float) => convert::from_float(float, t)?,
            None => number.convert::<Operand<'_>>(t)?.0.into_owned(),
        };
        Decimal::by_calling(class, number, t)
    }

    fn __str__(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        text::to_str(&self.number, Notation::Scientific, |t| Ok(Context::current(t)?.settings(t).has_capitals), t)
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        Str::concatenate(&[b"Decimal('", self.__str__(t)?.as_bytes(), b"')"])
    }

    /// The number as a string whose exponent, if it has one, is a multiple of three.
    fn to_eng_string(&self, #[named] context: Nullable<&Value>, t: &mut Thread) -> PyResult<Ref<Str>> {
        let has_capitals = Context::chosen(context, t)?.settings(t).has_capitals;
        text::to_str(&self.number, Notation::Engineering, |_| Ok(has_capitals), t)
    }

    fn __format__(this: &Ref<Self>, spec: &Value, conventions: Option<&Value>, t: &mut Thread) -> PyResult<Ref<Str>> {
        let spec = spec.downcast::<Str>().ok_or_else(|| type_error("format arg must be str"))?;
        format_number(this.as_value(), &this.number, spec, conventions, Context::current(t)?.settings(t), t)
    }

    fn __reduce__(this: &Ref<Self>, t: &mut Thread) -> PyResult<(Ref<Type>, (Ref<Str>,))> {
        Ok((this.as_value().class(), (this.__str__(t)?,)))
    }

    fn __copy__(this: &Value) -> &Value {
        this
    }

    fn __deepcopy__(this: &Value, _memo: &Value) -> Value {
        this.clone()
    }

    fn __sizeof__(this: &Ref<Self>) -> usize {
        this.as_value().class().instance_size().0 + this.number.coefficient.heap_size()
    }

    fn __hash__(this: &Ref<Self>) -> PyResult<i64> {
        match &this.number {
            number if number.is_snan() => Err(type_error("Cannot hash a signaling NaN value")),
            number if number.is_nan() => Ok(this.as_value().identity_hash()),
            number => Ok(convert::hash(number)),
        }
    }

    fn __bool__(&self) -> bool {
        !self.number.is_zero()
    }

    fn __int__(&self, t: &mut Thread) -> PyResult<IBig> {
        convert::to_integer(&self.number, Rounding::Down, t)
    }

    fn __trunc__(&self, t: &mut Thread) -> PyResult<IBig> {
        convert::to_integer(&self.number, Rounding::Down, t)
    }

    fn __floor__(&self, t: &mut Thread) -> PyResult<IBig> {
        convert::to_integer(&self.number, Rounding::Floor, t)
    }

    fn __ceil__(&self, t: &mut Thread) -> PyResult<IBig> {
        convert::to_integer(&self.number, Rounding::Ceiling, t)
    }

    fn __round__(&self, ndigits: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
        let Some(ndigits) = ndigits else {
            return convert::to_integer(&self.number, Rounding::HalfEven, t).map(Value::from);
        };
        if !ndigits.is_int() {
            return Err(type_error("optional arg must be an integer"));
        }
        let places = ndigits.convert::<i64>(t)?.clamp(-FURTHEST_EXPONENT, FURTHEST_EXPONENT);
        let pattern = Number::finite(false, Coefficient::ONE, -places);
        everyday::quantize(&*Context::current(t)?, &self.number, &pattern, None, t)
    }

    fn __float__(&self, t: &mut Thread) -> PyResult<f64> {
        convert::to_float(&self.number, t)
    }

    fn __complex__(&self, t: &mut Thread) -> PyResult<Complex> {
        Ok(Complex::new(convert::to_float(&self.number, t)?, 0.0))
    }

    /// The numerator and the positive denominator of the number, in lowest terms.
    fn as_integer_ratio(&self, t: &mut Thread) -> PyResult<(IBig, IBig)> {
        convert::to_ratio(&self.number, t)
    }

    /// The sign, the digits and the exponent.
    fn as_tuple(&self, t: &mut Thread) -> PyResult<Value> {
        convert::to_tuple(&self.number, t)
    }

    /// The exponent of the first digit, or 0 for an infinity or a NaN.
    fn adjusted(&self) -> i64 {
        if self.number.is_finite() { self.number.adjusted() } else { 0 }
    }

    /// The number itself, since each has only one encoding.
    fn canonical(this: &Value) -> &Value {
        this
    }

    /// Always `True`.
    fn is_canonical(&self) -> bool {
        true
    }

    /// `Decimal(10)`.
    fn radix(&self) -> Value {
        Decimal::of(10.into())
    }

    /// The number itself.
    fn conjugate(this: &Value) -> &Value {
        this
    }

    /// The number itself.
    #[getter]
    fn real(this: &Value) -> &Value {
        this
    }

    /// `Decimal(0)`.
    #[getter]
    fn imag(&self) -> Value {
        Decimal::of(0.into())
    }
}
