//! Conversions between decimal numbers and Python's other numbers and tuples.

use std::borrow::Cow;
use std::ops::Deref;

use dashu_int::ops::BitTest;
use dashu_int::{Sign, UBig};
use pyweft_objects::builtins::{decompose_float, huge};
use pyweft_objects::prelude::*;
use pyweft_objects::protocol::HASH_MODULUS;

use super::Shared;
use super::arithmetic::condition::{CONVERSION_SYNTAX, FLOAT_OPERATION, INVALID_OPERATION};
use super::arithmetic::{Coefficient, Dropped, Kind, MAX_EMAX, MIN_ETINY, Number, Rounding};
use super::context::Context;
use super::object::Decimal;
use super::text::{self, FURTHEST_EXPONENT};

/// The rounding of a float depends on no more significant digits than this, and on whether any others follow.
const FLOAT_DIGITS: i64 = 800;
/// Ten times this leaves a remainder of one when it is divided by `HASH_MODULUS`.
const HASH_OF_A_TENTH: u64 = 2_075_258_708_292_324_556;
const HASH_OF_INFINITY: u64 = 314_159;

/// A `Decimal` or an `int`: what operations accept.
pub struct Operand<'a>(pub Cow<'a, Number>);

impl<'a> Operand<'a> {
    #[inline(always)]
    pub fn of(value: &'a Value, t: &mut Thread) -> PyResult<Option<Operand<'a>>> {
        Ok(if let Some(integer) = value.as_small_int() {
            Some(Operand(Cow::Owned(integer.into())))
        } else if let Some(decimal) = value.downcast::<Decimal>() {
            Some(Operand(Cow::Borrowed(&decimal.number)))
        } else {
            value
                .as_big()
                .map(|integer| from_integer(integer, t))
                .transpose()?
                .map(|number| Operand(Cow::Owned(number)))
        })
    }
}

impl Deref for Operand<'_> {
    type Target = Number;

    #[inline(always)]
    fn deref(&self) -> &Number {
        &self.0
    }
}

impl<'a> FromArg<'a> for Operand<'a> {
    #[inline(always)]
    fn from_arg(value: &'a Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        Operand::of(value, t)?.ok_or_else(|| unsupported(value))
    }
}

#[cold]
fn unsupported(value: &Value) -> Raised {
    type_error(format!("conversion from {} to Decimal is not supported", value.type_name()))
}

fn from_integer(integer: Cow<'_, IBig>, t: &mut Thread) -> PyResult<Number> {
    let (sign, size) = huge::copy(integer)?.into_parts();
    Ok(Number::finite(sign == Sign::Negative, Coefficient::from_big(size, t)?, 0))
}

pub fn from_float(float: f64, t: &mut Thread) -> PyResult<Number> {
    if !float.is_finite() {
        return Ok(if float.is_nan() { Number::NAN } else { Number::infinity(float < 0.0) });
    }
    if float == 0.0 {
        return Ok(Number::zero(float.is_sign_negative(), 0));
    }
    let (mantissa, twos) = decompose_float(float);
    let (odd, twos) = (UBig::from(mantissa >> mantissa.trailing_zeros()), twos + i64::from(mantissa.trailing_zeros()));
    let size = if twos < 0 { odd * UBig::from(5_u8).pow(-twos as usize) } else { odd << twos as usize };
    Ok(Number::finite(float < 0.0, Coefficient::from_big(size, t)?, twos.min(0)))
}

/// The exact value of a `float` or an `int`.
pub fn from_float_or_int(value: &Value, t: &mut Thread) -> PyResult<Number> {
    match (value.as_big(), value.as_float()) {
        (Some(integer), _) => from_integer(integer, t),
        (_, Some(float)) => from_float(float, t),
        _ => Err(type_error("argument must be int or float")),
    }
}

fn sequence_items(value: &Value, t: &mut Thread) -> PyResult<Option<Vec<Value>>> {
    (value.is_a::<Tuple>() || value.is_a::<List>()).then(|| value.to_vec(t)).transpose()
}

fn from_parts(parts: &[Value], t: &mut Thread) -> PyResult<Number> {
    let [sign, digits, exponent] = parts else { return Err(value_error("argument must be a sequence of length 3")) };
    let Some(sign @ (0 | 1)) = sign.as_i64() else {
        return Err(value_error("sign must be an integer with the value 0 or 1"));
    };
    let (kind, exponent) = match exponent.downcast::<Str>().map(|letter| letter.as_bytes()) {
        Some(b"F") => (Kind::Infinite, 0),
        Some(b"n") => (Kind::QuietNan, 0),
        Some(b"N") => (Kind::SignalingNan, 0),
        Some(_) => return Err(value_error("string argument in the third position must be 'F', 'n' or 'N'")),
        None if exponent.is_int() => (Kind::Finite, exponent.convert::<i64>(t)?),
        None => return Err(value_error("exponent must be an integer")),
    };
    let not_digits = || value_error("coefficient must be a tuple of digits");
    let digits = sequence_items(digits, t)?.ok_or_else(not_digits)?;
    let digits = memory::try_collect(digits.iter().map(|digit| match digit.as_i64() {
        Some(digit @ 0..=9) => t.poll().map(|()| b'0' + digit as u8),
        _ => Err(not_digits()),
    }))?;
    let coefficient = if kind == Kind::Infinite { Coefficient::ZERO } else { Coefficient::from_digits(&digits, t)? };
    Ok(Number {
        coefficient,
        exponent: exponent.clamp(-FURTHEST_EXPONENT, FURTHEST_EXPONENT),
        is_negative: sign == 1,
        kind,
    })
}

/// Reads an argument of a constructor. `None` for text that is not a number. The result may be out of range.
fn read(value: &Value, is_lenient: bool, context: Nullable<&Value>, t: &mut Thread) -> PyResult<Option<Number>> {
    if let Some(text) = value.downcast::<Str>() {
        return text::parse(text, is_lenient, t);
    }
    if let Some(operand) = Operand::of(value, t)? {
        return Ok(Some(operand.0.into_owned()));
    }
    if let Some(float) = value.as_float() {
        Context::chosen(context, t)?.signal(FLOAT_OPERATION, t)?;
        return from_float(float, t).map(Some);
    }
    from_parts(&sequence_items(value, t)?.ok_or_else(|| unsupported(value))?, t).map(Some)
}

/// `Decimal(value, context)`. The context only says what becomes of a value that cannot be converted exactly.
pub fn exactly(value: &Value, context: Nullable<&Value>, t: &mut Thread) -> PyResult<Number> {
    let condition = match read(value, true, context, t)? {
        Some(number) if number.exponent >= MIN_ETINY && number.adjusted() <= MAX_EMAX => return Ok(number),
        Some(_) => INVALID_OPERATION,
        None => CONVERSION_SYNTAX,
    };
    Context::chosen(context, t)?.signal(condition, t).map(|()| Number::NAN)
}

/// `context.create_decimal(value)`.
pub fn rounded(value: &Value, context: &Ref<Context>, t: &mut Thread) -> PyResult<Value> {
    let number = read(value, false, Nullable(Some(context.as_value())), t)?;
    context.compute(t, |arithmetic| match number {
        Some(number) if number.payload_digits() <= arithmetic.settings.most_payload_digits() => {
            arithmetic.round(number)
        }
        _ => arithmetic.fail(CONVERSION_SYNTAX),
    })
}

/// `target` completes the message.
fn check_finite(number: &Number, target: &str) -> PyResult<()> {
    match number.kind {
        Kind::Finite => Ok(()),
        Kind::Infinite => Err(overflow_error(format!("cannot convert Infinity to {target}"))),
        _ => Err(value_error(format!("cannot convert NaN to {target}"))),
    }
}

fn signed(is_negative: bool, size: UBig) -> IBig {
    IBig::from_parts(if is_negative { Sign::Negative } else { Sign::Positive }, size)
}

pub fn to_integer(number: &Number, rounding: Rounding, t: &mut Thread) -> PyResult<IBig> {
    check_finite(number, "integer")?;
    let (whole, _) = number.rescaled(0, rounding, t)?;
    Ok(signed(whole.is_negative, whole.coefficient.big_with_room()?.into_owned()))
}

pub fn to_ratio(number: &Number, t: &mut Thread) -> PyResult<(IBig, IBig)> {
    check_finite(number, "integer ratio")?;
    if number.exponent >= 0 || number.is_zero() {
        return Ok((to_integer(number, Rounding::Down, t)?, IBig::ONE));
    }
    // Only twos and fives can cancel. Once there are twos enough, each five shows as a trailing zero.
    let (size, places) = (number.coefficient.big_with_room()?, -number.exponent as usize);
    let (twos, added) = (size.trailing_zeros().unwrap_or(0).min(places), (size.bit_len() / 2).min(places));
    let (rest, fives) = Coefficient::from_big(&*size << added, t)?.without_zeros(added as i64, t)?;
    let numerator = &*rest.big() >> (added - fives as usize + twos);
    huge::check_bits(places.saturating_mul(8))?;
    let denominator = huge::power(&5.into(), &(places - fives as usize).into(), t)? << (places - twos);
    Ok((signed(number.is_negative, numerator), denominator))
}

pub fn to_float(number: &Number, t: &mut Thread) -> PyResult<f64> {
    let size = match (number.kind, number.coefficient.small()) {
        (Kind::SignalingNan, _) => return Err(value_error("cannot convert signaling NaN to float")),
        (Kind::QuietNan, _) => f64::NAN,
        (Kind::Infinite, _) => f64::INFINITY,
        // Both operands of the division are exact, so it rounds once.
        (Kind::Finite, Some(small)) if small >> f64::MANTISSA_DIGITS == 0 && (-19..=0).contains(&number.exponent) => {
            small as u64 as f64 / 10_u64.pow(-number.exponent as u32) as f64
        }
        (Kind::Finite, _) => {
            let excess = (number.coefficient.digits() - FLOAT_DIGITS).max(0);
            let (kept, dropped) = number.coefficient.truncated(excess, t)?;
            let mut text = if dropped == Dropped::Zero { kept } else { kept.marked_inexact(t)? }.to_digits(t)?;
            text::write_exponent(number.exponent + excess, false, &mut text)?;
            str::from_utf8(&text).ok().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN)
        }
    };
    Ok(if number.is_negative { -size } else { size })
}

pub fn to_tuple(number: &Number, t: &mut Thread) -> PyResult<Value> {
    let digits =
        if number.is_nan() && number.coefficient.is_zero() { Vec::new() } else { number.coefficient.to_digits(t)? };
    let digits = t.in_steps(|_| Tuple::new(digits.iter().map(|digit| Value::from(digit - b'0'))))?;
    let exponent = match number.kind {
        Kind::Finite => number.exponent.into(),
        Kind::Infinite => "F".into(),
        Kind::QuietNan => "n".into(),
        Kind::SignalingNan => "N".into(),
    };
    Shared::get(t)?.tuple_class.call(&[u8::from(number.is_negative).into(), digits.into(), exponent], t)
}

/// The hash that every number of this value has. It must not be a NaN.
pub fn hash(number: &Number) -> i64 {
    let product = |left: u64, right: u64| (u128::from(left) * u128::from(right) % HASH_MODULUS as u128) as u64;
    let mut hash = if number.is_infinite() { HASH_OF_INFINITY } else { number.coefficient.modulo(HASH_MODULUS as u64) };
    let (mut factor, mut count) =
        (if number.exponent < 0 { HASH_OF_A_TENTH } else { 10 }, number.exponent.unsigned_abs());
    while count > 0 {
        hash = if count & 1 == 1 { product(hash, factor) } else { hash };
        (factor, count) = (product(factor, factor), count >> 1);
    }
    match hash as i64 {
        1 if number.is_negative => -2,
        hash if number.is_negative => -hash,
        hash => hash,
    }
}
