//! `cmath`. The C library's functions have the branch cuts and special values that Python's do.

use std::f64::consts::LN_10;

use pyweft_objects::builtins::Complex;
use pyweft_objects::prelude::*;
use pyweft_system::math::{self as system, Pair};

use super::{add_constants, check_tolerances, domain_error, is_within, range_error};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Elementary::functions(), t)?;
    module.add_functions(Others::functions(), t)?;
    module.add("infj", Complex::new(0.0, f64::INFINITY), t)?;
    module.add("nanj", Complex::new(0.0, f64::NAN), t)?;
    add_constants(module, t)
}

fn is_nan(z: Complex) -> bool {
    z.real.is_nan() || z.imag.is_nan()
}

/// `infinity` is the error for an infinite result of a finite number: an overflow, or a pole.
fn apply(function: extern "C" fn(Pair) -> Pair, z: Complex, infinity: fn() -> Raised) -> PyResult<Complex> {
    let Pair(real, imag) = function(Pair(z.real, z.imag));
    match Complex::new(real, imag) {
        result if is_nan(result) && !is_nan(z) => Err(domain_error()),
        result if result.is_infinite() && z.is_finite() => Err(infinity()),
        result => Ok(result),
    }
}

struct Elementary;

macro_rules! elementary_functions {
    ($($(#[$doc:meta])* $name:ident = $function:ident, $infinity:ident;)*) => {
        #[functions("cmath")]
        impl Elementary {
            $($(#[$doc])* fn $name(z: Complex) -> PyResult<Complex> {
                apply(system::$function, z, $infinity)
            })*
        }
    };
}

elementary_functions! {
    /// The arc cosine.
    acos = cacos, range_error;
    /// The inverse hyperbolic cosine.
    acosh = cacosh, range_error;
    /// The arc sine.
    asin = casin, range_error;
    /// The inverse hyperbolic sine.
    asinh = casinh, range_error;
    /// The arc tangent.
    atan = catan, domain_error;
    /// The inverse hyperbolic tangent.
    atanh = catanh, domain_error;
    /// The cosine.
    cos = ccos, range_error;
    /// The hyperbolic cosine.
    cosh = ccosh, range_error;
    /// `e ** z`.
    exp = cexp, range_error;
    /// The sine.
    sin = csin, range_error;
    /// The hyperbolic sine.
    sinh = csinh, range_error;
    /// The square root whose real part is not negative.
    sqrt = csqrt, range_error;
    /// The tangent.
    tan = ctan, range_error;
    /// The hyperbolic tangent.
    tanh = ctanh, range_error;
}

struct Others;

#[functions("cmath")]
impl Others {
    /// The logarithm, which is the natural one unless a base is given.
    fn log(z: Complex, base: Option<Complex>) -> PyResult<Complex> {
        let natural = apply(system::clog, z, domain_error)?;
        let Some(base) = base else { return Ok(natural) };
        natural.divided_by(apply(system::clog, base, domain_error)?).ok_or_else(domain_error)
    }

    /// The logarithm in base 10.
    fn log10(z: Complex) -> PyResult<Complex> {
        Others::log(z, None).map(|natural| Complex::new(natural.real / LN_10, natural.imag / LN_10))
    }

    /// The angle from the real axis, in radians.
    fn phase(z: Complex) -> f64 {
        z.imag.atan2(z.real)
    }

    /// The absolute value and the phase.
    fn polar(z: Complex) -> PyResult<(f64, f64)> {
        Ok((z.modulus().map_err(|_| range_error())?, Others::phase(z)))
    }

    /// The number with this absolute value and phase.
    fn rect(r: f64, phi: f64) -> PyResult<Complex> {
        Ok(match phi {
            _ if phi.is_infinite() && r != 0.0 && !r.is_nan() => return Err(domain_error()),
            0.0 if r.is_nan() => Complex::new(r, 0.0),
            0.0 => Complex::new(r, phi * r.signum()),
            _ if !phi.is_finite() && r == 0.0 => Complex::new(0.0, 0.0),
            _ if phi.is_nan() && r.is_infinite() => Complex::new(f64::INFINITY, f64::NAN),
            _ => Complex::new(r * phi.cos(), r * phi.sin()),
        })
    }

    /// Whether both parts are finite.
    fn isfinite(z: Complex) -> bool {
        z.is_finite()
    }

    /// Whether either part is infinite.
    fn isinf(z: Complex) -> bool {
        z.is_infinite()
    }

    /// Whether either part is a NaN.
    fn isnan(z: Complex) -> bool {
        is_nan(z)
    }

    /// Whether two numbers differ by no more than either tolerance.
    fn isclose(
        #[named] a: Complex,
        b: Complex,
        #[keyword_only]
        #[default(1e-9)]
        rel_tol: f64,
        #[default(0.0)] abs_tol: f64,
    ) -> PyResult<bool> {
        check_tolerances(rel_tol, abs_tol)?;
        let (difference, size) =
            ((a.real - b.real).hypot(a.imag - b.imag), a.real.hypot(a.imag).max(b.real.hypot(b.imag)));
        Ok(a == b || (a.is_finite() && b.is_finite() && is_within(difference, size, rel_tol, abs_tol)))
    }
}
