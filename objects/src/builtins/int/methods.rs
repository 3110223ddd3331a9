//! The unary operators, comparisons and methods of `int`.

use std::borrow::Cow;

use dashu_int::ops::Abs;
use dashu_int::{Sign, Word};

use super::arithmetic::{int_to_float, round_to_multiple};
use super::{huge, int_literal};
use crate::prelude::*;
use crate::protocol::HASH_MODULUS;

/// The number in a receiver, which is known to be an int.
pub(super) fn number(this: &Value) -> Cow<'_, IBig> {
    this.as_big().unwrap_or_default()
}

/// A copy that there is known to be room for.
fn copy(this: &Value) -> PyResult<IBig> {
    let number = number(this);
    huge::check_bits(huge::bit_length(&number))?;
    Ok(number.into_owned())
}

fn exact(this: &Value) -> PyResult<Value> {
    if this.is_exactly::<Int>() { Ok(this.clone()) } else { copy(this).map(Value::from) }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, _: &mut Thread) -> PyResult<Value> {
    Ok(other.as_big().map_or(Value::NOT_IMPLEMENTED, |other| comparison.holds(number(this).cmp(&other)).into()))
}

crate::comparisons!(Int, compare);

#[methods]
impl Int {
    fn __repr__(this: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
        match this.as_i64() {
            Some(number) => Str::from_ascii(itoa::Buffer::new().format(number).as_bytes()),
            None => int_literal(&number(this), 10, t),
        }
    }

    fn __hash__(this: &Value) -> i64 {
        let number = number(this);
        let (sign, words) = number.as_sign_words();
        let hash =
            words.iter().rfold(0, |hash: u128, word| (hash << Word::BITS | u128::from(*word)) % HASH_MODULUS as u128);
        signed_hash(hash as i64, sign == Sign::Negative)
    }

    fn __bool__(this: &Value) -> bool {
        this.as_i64() != Some(0)
    }

    fn __neg__(this: &Value) -> PyResult<IBig> {
        Ok(-copy(this)?)
    }

    fn __pos__(this: &Value) -> PyResult<Value> {
        exact(this)
    }

    fn __abs__(this: &Value) -> PyResult<Value> {
        this.as_i64().map_or_else(|| Ok(copy(this)?.abs().into()), |number| Ok(number.unsigned_abs().into()))
    }

    fn __invert__(this: &Value) -> PyResult<IBig> {
        Ok(!copy(this)?)
    }

    fn __int__(this: &Value) -> PyResult<Value> {
        exact(this)
    }

    fn __index__(this: &Value) -> PyResult<Value> {
        exact(this)
    }

    fn __float__(this: &Value) -> PyResult<f64> {
        int_to_float(&number(this))
    }

    /// The integer itself.
    fn __trunc__(this: &Value) -> PyResult<Value> {
        exact(this)
    }

    /// The integer itself.
    fn __floor__(this: &Value) -> PyResult<Value> {
        exact(this)
    }

    /// The integer itself.
    fn __ceil__(this: &Value) -> PyResult<Value> {
        exact(this)
    }

    /// Rounds to a power of ten if `ndigits` is negative. A tie goes to the even multiple.
    fn __round__(this: &Value, ndigits: Nullable<IBig>, t: &mut Thread) -> PyResult<Value> {
        let Some(ndigits) = ndigits.0.filter(|ndigits| ndigits.sign() == Sign::Negative) else { return exact(this) };
        let (number, zeros) = (number(this), ndigits.into_parts().1);
        if zeros > huge::bit_length(&number).into() {
            return Ok(0.into());
        }
        Ok(round_to_multiple(&number, &huge::power(&10.into(), &zeros, t)?, t)?.into())
    }

    fn __getnewargs__(this: &Value) -> PyResult<(Value,)> {
        Ok((exact(this)?,))
    }

    /// The size in memory, in bytes.
    fn __sizeof__(this: &Value) -> usize {
        this.class().instance_size().0 + size_of_val(number(this).as_sign_words().1)
    }

    /// The integer itself.
    fn conjugate(this: &Value) -> PyResult<Value> {
        exact(this)
    }

    /// How many binary digits the absolute value has.
    ///
    /// ```text
    /// >>> (256).bit_length()
    /// 9
    /// ```
    fn bit_length(this: &Value) -> usize {
        huge::bit_length(&number(this))
    }

    /// How many binary digits of the absolute value are ones.
    ///
    /// ```text
    /// >>> (0b1011).bit_count()
    /// 3
    /// ```
    fn bit_count(this: &Value) -> usize {
        number(this).as_sign_words().1.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The integer and 1.
    ///
    /// ```text
    /// >>> (7).as_integer_ratio()
    /// (7, 1)
    /// ```
    fn as_integer_ratio(this: &Value) -> PyResult<(Value, i32)> {
        Ok((exact(this)?, 1))
    }

    /// Always true. It lets an int stand in for a float.
    fn is_integer(_this: &Value) -> bool {
        true
    }

    /// The integer itself.
    #[getter]
    fn real(this: &Value) -> PyResult<Value> {
        exact(this)
    }

    /// Zero.
    #[getter]
    fn imag(_this: &Value) -> i32 {
        0
    }

    /// The integer itself.
    #[getter]
    fn numerator(this: &Value) -> PyResult<Value> {
        exact(this)
    }

    /// One.
    #[getter]
    fn denominator(_this: &Value) -> i32 {
        1
    }
}

/// The hash of a number, from that of its absolute value. No hash is -1.
pub(crate) fn signed_hash(hash: i64, is_negative: bool) -> i64 {
    match if is_negative { -hash } else { hash } {
        -1 => -2,
        hash => hash,
    }
}
