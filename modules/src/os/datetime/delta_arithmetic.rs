//! The operators of `timedelta`. They work in whole microseconds, and always give a plain `timedelta`.

use dashu_int::Sign;
use pyweft_objects::builtins::huge;
use pyweft_objects::prelude::*;

use super::TimeDelta;

#[inline]
fn delta(microseconds: i128) -> PyResult<Value> {
    TimeDelta::checked(microseconds).map(Value::new)
}

/// Runs `operate` on the microseconds of two timedeltas.
#[inline]
fn on_deltas(left: &Value, right: &Value, operate: impl FnOnce(i128, i128) -> PyResult<Value>) -> PyResult<Value> {
    match (left.downcast::<TimeDelta>(), right.downcast::<TimeDelta>()) {
        (Some(left), Some(right)) => operate(left.total(), right.total()),
        _ => Ok(Value::NOT_IMPLEMENTED),
    }
}

fn division_by_zero() -> Raised {
    zero_division_error("division by zero")
}

/// As Python's `divmod`, where the remainder has the divisor's sign.
fn floor_divide(dividend: i128, divisor: i128) -> PyResult<(i128, i128)> {
    let truncated = dividend.checked_div(divisor).ok_or_else(division_by_zero)?;
    Ok(match dividend - truncated * divisor {
        remainder if remainder != 0 && (remainder < 0) != (divisor < 0) => (truncated - 1, remainder + divisor),
        remainder => (truncated, remainder),
    })
}

/// `length * numerator / denominator`, with a half rounded to the even microsecond.
fn scale(length: TimeDelta, numerator: &IBig, denominator: &IBig, t: &mut Thread) -> PyResult<Value> {
    if denominator.is_zero() {
        return Err(division_by_zero());
    }
    let (product, divisor) = (huge::multiply(&length.total().into(), numerator, t)?, huge::magnitude(denominator));
    let (mut quotient, remainder) = huge::divide_unsigned(&huge::magnitude(&product), &divisor, t)?;
    let is_odd = quotient.as_words().first().is_some_and(|low| low & 1 == 1);
    if (remainder << 1) + u8::from(is_odd) > *divisor {
        quotient += 1_u8;
    }
    let sign = if product.sign() == denominator.sign() { Sign::Positive } else { Sign::Negative };
    TimeDelta::of_big(&IBig::from_parts(sign, quotient)).map(Value::new)
}

/// The numerator and the denominator of an int or a float.
fn ratio_of(number: &Value, t: &mut Thread) -> PyResult<Option<(IBig, IBig)>> {
    if number.is_int() {
        return Ok(Some((number.to_big(t)?, IBig::ONE)));
    } else if !number.is_a::<Float>() {
        return Ok(None);
    }
    let ratio = number.call_method(name!("as_integer_ratio"), &[], t)?;
    match ratio.downcast::<Tuple>().map(|ratio| ratio.items()) {
        Some([numerator, denominator]) => Ok(Some((numerator.to_big(t)?, denominator.to_big(t)?))),
        Some(_) => Err(value_error("as_integer_ratio() must return a 2-tuple")),
        None => Err(type_error(format!(
            "unexpected return type from as_integer_ratio(): expected tuple, not '{}'",
            ratio.type_name()
        ))),
    }
}

fn whole_quotient(left: &Value, right: &Value) -> PyResult<Value> {
    on_deltas(left, right, |left, right| Ok(floor_divide(left, right)?.0.into()))
}

fn quotient(left: &Value, right: &Value, t: &mut Thread) -> PyResult<Value> {
    on_deltas(left, right, |left, right| Value::from(left).binary(Operator::TrueDivide, &right.into(), t))
}

fn remainder(left: &Value, right: &Value) -> PyResult<Value> {
    on_deltas(left, right, |left, right| delta(floor_divide(left, right)?.1))
}

fn quotient_and_remainder(left: &Value, right: &Value) -> PyResult<Value> {
    on_deltas(left, right, |left, right| {
        let (quotient, remainder) = floor_divide(left, right)?;
        Ok((quotient, delta(remainder)?).into())
    })
}

#[methods(arithmetic)]
impl TimeDelta {
    fn __pos__(&self) -> Value {
        Value::new(*self)
    }

    fn __neg__(&self) -> PyResult<Value> {
        delta(-self.total())
    }

    fn __abs__(&self) -> PyResult<Value> {
        delta(self.total().abs())
    }

    fn __add__(this: &Value, value: &Value) -> PyResult<Value> {
        on_deltas(this, value, |left, right| delta(left + right))
    }

    fn __radd__(this: &Value, value: &Value) -> PyResult<Value> {
        TimeDelta::__add__(this, value)
    }

    fn __sub__(this: &Value, value: &Value) -> PyResult<Value> {
        on_deltas(this, value, |left, right| delta(left - right))
    }

    fn __rsub__(this: &Value, value: &Value) -> PyResult<Value> {
        TimeDelta::__sub__(value, this)
    }

    fn __mul__(&self, value: &Value, t: &mut Thread) -> PyResult<Value> {
        if let Some(factor) = value.as_i64() {
            return delta(self.total().saturating_mul(factor.into()));
        }
        let Some((numerator, denominator)) = ratio_of(value, t)? else { return Ok(Value::NOT_IMPLEMENTED) };
        scale(*self, &numerator, &denominator, t)
    }

    fn __rmul__(&self, value: &Value, t: &mut Thread) -> PyResult<Value> {
        self.__mul__(value, t)
    }

    fn __truediv__(this: &Ref<Self>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        match ratio_of(value, t)? {
            Some((numerator, denominator)) => scale(**this, &denominator, &numerator, t),
            None => quotient(this.as_value(), value, t),
        }
    }

    fn __rtruediv__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        quotient(value, this, t)
    }

    fn __floordiv__(this: &Ref<Self>, value: &Value) -> PyResult<Value> {
        let Some(divisor) = value.as_big() else { return whole_quotient(this.as_value(), value) };
        // Any divisor that does not fit gives the same quotient as the nearest that does.
        let nearest = if divisor.sign() == Sign::Negative { -i128::MAX } else { i128::MAX };
        delta(floor_divide(this.total(), i128::try_from(&*divisor).unwrap_or(nearest))?.0)
    }

    fn __rfloordiv__(this: &Value, value: &Value) -> PyResult<Value> {
        whole_quotient(value, this)
    }

    fn __mod__(this: &Value, value: &Value) -> PyResult<Value> {
        remainder(this, value)
    }

    fn __rmod__(this: &Value, value: &Value) -> PyResult<Value> {
        remainder(value, this)
    }

    fn __divmod__(this: &Value, value: &Value) -> PyResult<Value> {
        quotient_and_remainder(this, value)
    }

    fn __rdivmod__(this: &Value, value: &Value) -> PyResult<Value> {
        quotient_and_remainder(value, this)
    }
}
