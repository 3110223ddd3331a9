//! The functions of `math` on integers.

use dashu_int::UBig;
use dashu_int::ops::UnsignedAbs;
use pyweft_objects::builtins::huge;
use pyweft_objects::prelude::*;

/// `first * (first + 1) * ...`, with `count` factors. Halving keeps the two sides of each product alike in size.
fn rising_product(first: &UBig, count: u64, t: &mut Thread) -> PyResult<UBig> {
    if count <= 16 && first.as_words().len() <= 2 {
        return Ok((0..count).fold(UBig::ONE, |product, offset| product * (first + offset)));
    }
    if count <= 1 {
        return Ok(if count == 0 { UBig::ONE } else { first.clone() });
    }
    let (lower, upper) =
        (rising_product(first, count / 2, t)?, rising_product(&(first + count / 2), count - count / 2, t)?);
    huge::multiply_unsigned(&lower, &upper, t)
}

/// `n! / (n - k)!`, for `k <= n`. `too_large` starts the message for a `k` that cannot be counted to.
fn falling_product(n: &UBig, k: &UBig, too_large: &str, t: &mut Thread) -> PyResult<UBig> {
    let count = i64::try_from(k).map_err(|_| overflow_error(format!("{too_large} not exceed {}", i64::MAX)))?;
    huge::check_bits((count as usize).saturating_mul(huge::bit_length(n.as_ibig()).saturating_sub(2)))?;
    rising_product(&(n - k + UBig::ONE), count as u64, t)
}

fn natural(number: IBig, name: &str) -> PyResult<UBig> {
    UBig::try_from(number).map_err(|_| value_error(format!("{name} must be a non-negative integer")))
}

pub struct Integers;

#[functions("math")]
impl Integers {
    /// The product of the integers from 1 to `n`.
    fn factorial(n: IBig, t: &mut Thread) -> PyResult<IBig> {
        let n = UBig::try_from(n).map_err(|_| value_error("factorial() not defined for negative values"))?;
        Ok(falling_product(&n, &n, "factorial() argument should", t)?.into())
    }

    /// How many ways there are to pick `k` of `n` things in order. `k` is `n` unless given.
    fn perm(n: IBig, k: Nullable<IBig>, t: &mut Thread) -> PyResult<IBig> {
        let Some(k) = k.0 else { return Integers::factorial(n, t) };
        let (n, k) = (natural(n, "n")?, natural(k, "k")?);
        Ok(if k > n { IBig::ZERO } else { falling_product(&n, &k, "k must", t)?.into() })
    }

    /// How many ways there are to pick `k` of `n` things in no order.
    fn comb(n: IBig, k: IBig, t: &mut Thread) -> PyResult<IBig> {
        let (n, k) = (natural(n, "n")?, natural(k, "k")?);
        if k > n {
            return Ok(IBig::ZERO);
        }
        let k = (&n - &k).min(k);
        if let (Ok(n), Ok(k @ ..64)) = (u128::try_from(&n), u128::try_from(&k))
            && let Some(ways) = (0..k).try_fold(1_u128, |ways, taken| Some(ways.checked_mul(n - taken)? / (taken + 1)))
        {
            return Ok(ways.into());
        }
        let ordered = falling_product(&n, &k, "min(n - k, k) must", t)?;
        Ok(huge::divide_unsigned(&ordered, &falling_product(&k, &k, "k must", t)?, t)?.0.into())
    }

    /// The greatest common divisor.
    fn gcd(#[rest] integers: &[Value], t: &mut Thread) -> PyResult<Value> {
        if let [first, second] = integers
            && let Some((first @ 1.., second)) = first.as_small_int().map(i64::abs).zip(second.as_small_int())
        {
            return Ok(dashu_int::ops::Gcd::gcd(first.unsigned_abs(), second.unsigned_abs()).into());
        }
        let step = |common: UBig, next: &Value| huge::gcd(common, next.to_big(t)?.unsigned_abs(), t);
        integers.iter().try_fold(UBig::ZERO, step).map(|common| IBig::from(common).into())
    }

    /// The least common multiple.
    fn lcm(#[rest] integers: &[Value], t: &mut Thread) -> PyResult<IBig> {
        let mut multiple = UBig::ONE;
        for next in integers {
            let next = next.to_big(t)?.unsigned_abs();
            huge::check_copies(2, &[multiple.as_ibig(), next.as_ibig()])?;
            let common = huge::gcd(multiple.clone(), next.clone(), t)?.max(UBig::ONE);
            multiple = huge::multiply_unsigned(&huge::divide_unsigned(&multiple, &common, t)?.0, &next, t)?;
        }
        Ok(multiple.into())
    }

    /// The square root, rounded down.
    fn isqrt(n: IBig, t: &mut Thread) -> PyResult<IBig> {
        let n = n.as_ubig().ok_or_else(|| value_error("isqrt() argument must be nonnegative"))?;
        Ok(huge::square_root(n, t)?.into())
    }
}
