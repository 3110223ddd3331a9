//! The functions of `math` on one, two or three real numbers.

use pyweft_objects::builtins::{float_repr, float_to_int, huge, int_to_float};
use pyweft_objects::prelude::*;
use pyweft_system::math as system;

use super::{check_tolerances, domain_error, is_within, range_error};

const POSITIVE: &str = "a positive input";
const FINITE: &str = "a finite input";
const UNIT_RANGE: &str = "a number in range from -1 up to 1";
const NOT_A_POLE: &str = "a noninteger or positive integer";

#[cold]
fn outside_domain(expected: &str, x: f64) -> Raised {
    value_error(format!("expected {expected}, got {}", float_repr(x)))
}

/// Checks a result that is not finite. `domain` is what the function takes; one that takes anything has overflowed.
#[inline(always)]
fn checked(x: f64, result: f64, domain: Option<&str>) -> PyResult<f64> {
    if result.is_finite() || x.is_nan() || (result.is_infinite() && x.is_infinite()) {
        return Ok(result);
    }
    Err(domain.map_or_else(range_error, |expected| outside_domain(expected, x)))
}

fn is_pole_of_gamma(x: f64) -> bool {
    x <= 0.0 && x == x.floor()
}

pub struct Unary;

macro_rules! unary_functions {
    ($($(#[$doc:meta])* $name:ident = $function:expr, $domain:expr;)*) => {
        #[functions("math")]
        impl Unary {
            $($(#[$doc])* fn $name(x: f64) -> PyResult<f64> {
                checked(x, $function(x), $domain)
            })*
        }
    };
}

unary_functions! {
    /// The arc cosine, in radians.
    acos = f64::acos, Some(UNIT_RANGE);
    /// The inverse hyperbolic cosine.
    acosh = system::acosh, Some("argument value not less than 1");
    /// The arc sine, in radians.
    asin = f64::asin, Some(UNIT_RANGE);
    /// The inverse hyperbolic sine.
    asinh = system::asinh, None;
    /// The arc tangent, in radians.
    atan = f64::atan, None;
    /// The inverse hyperbolic tangent.
    atanh = system::atanh, Some("a number between -1 and 1");
    /// The cube root.
    cbrt = f64::cbrt, None;
    /// The cosine of an angle in radians.
    cos = f64::cos, Some(FINITE);
    /// The hyperbolic cosine.
    cosh = f64::cosh, None;
    /// The error function.
    erf = system::erf, None;
    /// `1 - erf(x)`, exact even where that is small.
    erfc = system::erfc, None;
    /// `e ** x`.
    exp = f64::exp, None;
    /// `2 ** x`.
    exp2 = f64::exp2, None;
    /// `exp(x) - 1`, exact even where that is small.
    expm1 = f64::exp_m1, None;
    /// The absolute value, as a float.
    fabs = f64::abs, None;
    /// `log(1 + x)`, exact even where that is small.
    log1p = f64::ln_1p, Some("argument value > -1");
    /// The sine of an angle in radians.
    sin = f64::sin, Some(FINITE);
    /// The hyperbolic sine.
    sinh = f64::sinh, None;
    /// The square root.
    sqrt = f64::sqrt, Some("a nonnegative input");
    /// The tangent of an angle in radians.
    tan = f64::tan, Some(FINITE);
    /// The hyperbolic tangent.
    tanh = f64::tanh, None;
}

/// Takes an int of any size.
fn logarithm(x: &Value, log: fn(f64) -> f64, t: &mut Thread) -> PyResult<f64> {
    let Some(number) = x.as_big() else { return x.to_f64(t).and_then(|x| checked(x, log(x), Some(POSITIVE))) };
    if *number <= IBig::ZERO {
        return Err(value_error(format!("expected {POSITIVE}")));
    }
    Ok(int_to_float(&number).map_or_else(
        |_| {
            let bits = huge::bit_length(&number);
            let fraction = system::ldexp((&*number >> (bits - 128)).to_f64().value(), -128);
            log(fraction) + log(2.0) * bits as f64
        },
        log,
    ))
}

fn to_whole(x: &Value, method: Name, round: impl Fn(f64) -> f64, t: &mut Thread) -> PyResult<Value> {
    if !x.is_exactly::<Float>()
        && let Some(result) = x.call_special(method, &[], t)?
    {
        return Ok(result);
    }
    float_to_int(round(x.to_f64(t)?))
}

fn checked_remainder(result: f64, x: f64, y: f64) -> PyResult<f64> {
    if result.is_nan() && !x.is_nan() && !y.is_nan() { Err(domain_error()) } else { Ok(result) }
}

/// Numbers the floats in order, with both zeros at zero.
fn rank(x: f64) -> i128 {
    i128::from(x.abs().to_bits()) * if x < 0.0 { -1 } else { 1 }
}

pub struct Real;

#[functions("math")]
impl Real {
    /// The angle of the point (x, y), in radians.
    fn atan2(y: f64, x: f64) -> f64 {
        y.atan2(x)
    }

    /// The least integer that is not less than `x`.
    fn ceil(x: &Value, t: &mut Thread) -> PyResult<Value> {
        to_whole(x, name!("__ceil__"), f64::ceil, t)
    }

    /// The greatest integer that is not greater than `x`.
    fn floor(x: &Value, t: &mut Thread) -> PyResult<Value> {
        to_whole(x, name!("__floor__"), f64::floor, t)
    }

    /// The nearest integer towards zero.
    fn trunc(x: &Value, t: &mut Thread) -> PyResult<Value> {
        x.call_special(name!("__trunc__"), &[], t)?
            .ok_or_else(|| type_error(format!("type {} doesn't define __trunc__ method", x.type_name())))
    }

    /// The size of `x` with the sign of `y`.
    fn copysign(x: f64, y: f64) -> f64 {
        x.copysign(y)
    }

    /// An angle in radians, as degrees.
    fn degrees(x: f64) -> f64 {
        x.to_degrees()
    }

    /// An angle in degrees, as radians.
    fn radians(x: f64) -> f64 {
        x.to_radians()
    }

    /// `x * y + z`, rounded once.
    fn fma(x: f64, y: f64, z: f64) -> PyResult<f64> {
        let (result, operands) = (x.mul_add(y, z), [x, y, z]);
        if result.is_nan() && !operands.iter().any(|operand| operand.is_nan()) {
            return Err(value_error("invalid operation in fma"));
        }
        if result.is_infinite() && operands.iter().all(|operand| operand.is_finite()) {
            return Err(overflow_error("overflow in fma"));
        }
        Ok(result)
    }

    /// The remainder with the sign of `x`.
    fn fmod(x: f64, y: f64) -> PyResult<f64> {
        checked_remainder(x % y, x, y)
    }

    /// How far `x` is from the nearest multiple of `y`. A tie goes to the even multiple.
    fn remainder(x: f64, y: f64) -> PyResult<f64> {
        checked_remainder(system::remainder(x, y), x, y)
    }

    /// `(m, e)` such that `x == m * 2**e` and `0.5 <= abs(m) < 1`, where there are such.
    fn frexp(x: f64) -> (f64, i32) {
        let mut exponent = 0;
        (if x.is_finite() { system::frexp(x, &mut exponent) } else { x }, exponent)
    }

    /// `x * 2**i`.
    fn ldexp(x: f64, i: &Value, t: &mut Thread) -> PyResult<f64> {
        if !i.is_int() {
            return Err(type_error("Expected an int as second argument to ldexp."));
        }
        checked(x, system::ldexp(x, i.to_clamped_isize(t)?.clamp(-9999, 9999) as i32), None)
    }

    /// The fraction and the whole part, each with the sign of `x`.
    fn modf(x: f64) -> (f64, f64) {
        (if x.is_infinite() { 0.0 } else { x.fract() }.copysign(x), x.trunc())
    }

    /// The gamma function.
    fn gamma(x: f64) -> PyResult<f64> {
        checked(x, system::tgamma(x), is_pole_of_gamma(x).then_some(NOT_A_POLE))
    }

    /// The natural logarithm of the gamma function's absolute value.
    fn lgamma(x: f64) -> PyResult<f64> {
        checked(x, system::lgamma_r(x, &mut 0), is_pole_of_gamma(x).then_some(NOT_A_POLE))
    }

    /// Whether two numbers differ by no more than either tolerance.
    fn isclose(
        #[named] a: f64,
        b: f64,
        #[keyword_only]
        #[default(1e-9)]
        rel_tol: f64,
        #[default(0.0)] abs_tol: f64,
    ) -> PyResult<bool> {
        check_tolerances(rel_tol, abs_tol)?;
        Ok(a == b
            || (a.is_finite() && b.is_finite() && is_within((a - b).abs(), a.abs().max(b.abs()), rel_tol, abs_tol)))
    }

    /// Whether `x` is neither infinite nor a NaN.
    fn isfinite(x: f64) -> bool {
        x.is_finite()
    }

    /// Whether `x` is infinite.
    fn isinf(x: f64) -> bool {
        x.is_infinite()
    }

    /// Whether `x` is a NaN.
    fn isnan(x: f64) -> bool {
        x.is_nan()
    }

    /// The logarithm, which is the natural one unless a base is given.
    fn log(x: &Value, base: Option<&Value>, t: &mut Thread) -> PyResult<f64> {
        let natural = logarithm(x, f64::ln, t)?;
        match base.map_or(Ok(1.0), |base| logarithm(base, f64::ln, t))? {
            0.0 => Err(zero_division_error("division by zero")),
            divisor => Ok(natural / divisor),
        }
    }

    /// The logarithm in base 2.
    fn log2(x: &Value, t: &mut Thread) -> PyResult<f64> {
        logarithm(x, f64::log2, t)
    }

    /// The logarithm in base 10.
    fn log10(x: &Value, t: &mut Thread) -> PyResult<f64> {
        logarithm(x, f64::log10, t)
    }

    /// `x ** y`, in floats.
    fn pow(x: f64, y: f64) -> PyResult<f64> {
        match x.powf(y) {
            result if result.is_finite() || !x.is_finite() || !y.is_finite() => Ok(result),
            result if result.is_nan() || x == 0.0 => Err(domain_error()),
            _ => Err(range_error()),
        }
    }

    /// The float that is `steps` floats from `x` towards `y`, or `y` if that is nearer.
    fn nextafter(x: f64, y: f64, #[keyword_only] steps: Nullable<IBig>) -> PyResult<f64> {
        let steps = steps.0.unwrap_or(IBig::ONE);
        if steps < IBig::ZERO {
            return Err(value_error("steps must be a non-negative integer"));
        }
        let (steps, distance) = (i128::try_from(steps).unwrap_or(i128::MAX), rank(y) - rank(x));
        Ok(match () {
            () if steps == 0 || x.is_nan() => x,
            () if steps > distance.abs() || y.is_nan() => y,
            () => match rank(x) + steps * distance.signum() {
                0 => 0.0_f64.copysign(x),
                reached => f64::from_bits(reached.unsigned_abs() as u64).copysign(reached as f64),
            },
        })
    }

    /// What the last bit of `x` is worth.
    fn ulp(x: f64) -> f64 {
        match x.abs() {
            size if !size.is_finite() => size,
            f64::MAX => f64::MAX - f64::MAX.next_down(),
            size => size.next_up() - size,
        }
    }
}
