//! The functions of the C library that Rust lacks, or computes less exactly.

use std::ffi::c_int;

/// C's `double complex`, which the 64-bit calling conventions pass as they do this struct.
#[repr(C)]
pub struct Pair(pub f64, pub f64);

// SAFETY: these are the C standard's signatures. Each is defined for all arguments, and writes only to
// the thread's `errno` and through the reference that it is given.
unsafe extern "C" {
    pub safe fn acosh(x: f64) -> f64;
    pub safe fn asinh(x: f64) -> f64;
    pub safe fn atanh(x: f64) -> f64;
    pub safe fn erf(x: f64) -> f64;
    pub safe fn erfc(x: f64) -> f64;
    pub safe fn tgamma(x: f64) -> f64;
    pub safe fn lgamma_r(x: f64, sign: &mut c_int) -> f64;
    pub safe fn frexp(x: f64, exponent: &mut c_int) -> f64;
    pub safe fn ldexp(x: f64, exponent: c_int) -> f64;
    pub safe fn remainder(x: f64, y: f64) -> f64;
    pub safe fn cacos(z: Pair) -> Pair;
    pub safe fn cacosh(z: Pair) -> Pair;
    pub safe fn casin(z: Pair) -> Pair;
    pub safe fn casinh(z: Pair) -> Pair;
    pub safe fn catan(z: Pair) -> Pair;
    pub safe fn catanh(z: Pair) -> Pair;
    pub safe fn ccos(z: Pair) -> Pair;
    pub safe fn ccosh(z: Pair) -> Pair;
    pub safe fn cexp(z: Pair) -> Pair;
    pub safe fn clog(z: Pair) -> Pair;
    pub safe fn csin(z: Pair) -> Pair;
    pub safe fn csinh(z: Pair) -> Pair;
    pub safe fn csqrt(z: Pair) -> Pair;
    pub safe fn ctan(z: Pair) -> Pair;
    pub safe fn ctanh(z: Pair) -> Pair;
}
