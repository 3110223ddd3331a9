//! The binary operators of `complex`, with infinities and real operands treated as in Annex G of the C standard.

use super::Complex;
use crate::builtins::{number_operators, real_operand};
use crate::prelude::*;

const ONE: Complex = Complex::new(1.0, 0.0);
const ZERO: Complex = Complex::new(0.0, 0.0);

impl Complex {
    fn is_all_nan(self) -> bool {
        self.real.is_nan() && self.imag.is_nan()
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Complex {
        Complex::new(change(self.real), change(self.imag))
    }

    /// Where an infinity points: each infinite part becomes one, and any other zero.
    fn direction(self) -> Complex {
        self.map(|part| f64::from(part.is_infinite()).copysign(part))
    }

    fn plain_product(self, other: Complex) -> Complex {
        Complex::new(self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real)
    }

    fn times(self, other: Complex) -> Complex {
        let product = self.plain_product(other);
        if !product.is_all_nan() {
            return product;
        }
        let terms = [self.real * other.real, self.imag * other.imag, self.real * other.imag, self.imag * other.real];
        if !self.is_infinite() && !other.is_infinite() && !terms.iter().any(|term| term.is_infinite()) {
            return product;
        }
        let tame = |factor: Complex| {
            let without_nans = factor.map(|part| if part.is_nan() { 0.0_f64.copysign(part) } else { part });
            if factor.is_infinite() { factor.direction() } else { without_nans }
        };
        tame(self).plain_product(tame(other)).map(|part| part * f64::INFINITY)
    }

    /// Smith's method, which avoids needless overflow. `None` if the divisor is zero.
    pub fn divided_by(self, divisor: Complex) -> Option<Complex> {
        let (Complex { real: a, imag: b }, Complex { real: c, imag: d }) = (self, divisor);
        let quotient = if c.abs() >= d.abs() {
            let ratio = d / c;
            Complex::new(a + b * ratio, b - a * ratio).map(|part| part / (c + d * ratio))
        } else {
            let ratio = c / d;
            Complex::new(a * ratio + b, b * ratio - a).map(|part| part / (c * ratio + d))
        };
        let conjugate = Complex::new(c, -d);
        Some(match quotient.is_all_nan() {
            _ if divisor == ZERO => return None,
            true if self.is_infinite() && divisor.is_finite() => {
                self.direction().plain_product(conjugate).map(|part| part * f64::INFINITY)
            }
            true if self.is_finite() && divisor.is_infinite() => {
                self.plain_product(conjugate.direction()).map(|part| part * 0.0)
            }
            _ => quotient,
        })
    }

    /// `dividend / self`, for a dividend with no imaginary part at all.
    fn dividing(self, dividend: f64) -> Option<Complex> {
        let Complex { real: c, imag: d } = self;
        let quotient = if c.abs() >= d.abs() {
            Complex::new(dividend, -dividend * (d / c)).map(|part| part / (c + d * (d / c)))
        } else {
            Complex::new(dividend * (c / d), -dividend).map(|part| part / (c * (c / d) + d))
        };
        if quotient.is_all_nan() && dividend.is_finite() && self.is_infinite() {
            return Some(Complex::new(c, -d).direction().map(|part| 0.0 * (dividend * part)));
        }
        (self != ZERO).then_some(quotient)
    }

    fn whole_power(self, exponent: u32) -> Complex {
        let (mut result, mut square) = (ONE, self);
        for position in 0..u32::BITS - exponent.leading_zeros() {
            if exponent >> position & 1 == 1 {
                result = result.times(square);
            }
            square = square.times(square);
        }
        result
    }

    pub fn power(self, exponent: Complex) -> PyResult<Complex> {
        let result = if exponent.imag == 0.0 && exponent.real.fract() == 0.0 && exponent.real.abs() <= 100.0 {
            let power = self.whole_power(exponent.real.abs() as u32);
            if exponent.real > 0.0 { Some(power) } else { ONE.divided_by(power) }
        } else if self == ZERO {
            (!(exponent.imag != 0.0 || exponent.real < 0.0)).then_some(ZERO)
        } else {
            let (modulus, angle) = (self.real.hypot(self.imag), self.imag.atan2(self.real));
            let (mut length, mut phase) = (modulus.powf(exponent.real), angle * exponent.real);
            if exponent.imag != 0.0 {
                length *= (-angle * exponent.imag).exp();
                phase += exponent.imag * modulus.ln();
            }
            (!phase.is_infinite()).then(|| Complex::new(length * phase.cos(), length * phase.sin()))
        };
        match result {
            None => Err(zero_division_error("zero to a negative or complex power")),
            Some(result) if result.is_infinite() => Err(overflow_error("complex exponentiation")),
            Some(result) => Ok(result),
        }
    }
}

/// A real operand has no imaginary part, which differs from having a zero one.
fn operand(value: &Value) -> PyResult<Option<(f64, Option<f64>)>> {
    match value.downcast::<Complex>() {
        Some(number) => Ok(Some((number.real, Some(number.imag)))),
        None => Ok(real_operand(value)?.map(|real| (real, None))),
    }
}

fn operate(operator: Operator, left: &Value, right: &Value, _: &mut Thread) -> PyResult<Value> {
    let (Some((a, b)), Some((c, d))) = (operand(left)?, operand(right)?) else { return Ok(Value::NOT_IMPLEMENTED) };
    let (left, right) = (Complex::new(a, b.unwrap_or(0.0)), Complex::new(c, d.unwrap_or(0.0)));
    let result = match (operator, b, d) {
        // Adding a negative zero changes nothing.
        (Operator::Add, ..) => Some(Complex::new(a + c, b.unwrap_or(-0.0) + d.unwrap_or(-0.0))),
        (Operator::Subtract, ..) => Some(Complex::new(a - c, b.unwrap_or(-0.0) - right.imag)),
        (Operator::Multiply, None, _) => Some(right.map(|part| part * a)),
        (Operator::Multiply, _, None) => Some(left.map(|part| part * c)),
        (Operator::Multiply, ..) => Some(left.times(right)),
        (Operator::TrueDivide, None, _) => right.dividing(a),
        (Operator::TrueDivide, _, None) => (c != 0.0).then(|| left.map(|part| part / c)),
        (Operator::TrueDivide, ..) => left.divided_by(right),
        (Operator::Power, ..) => Some(left.power(right)?),
        _ => return Ok(Value::NOT_IMPLEMENTED),
    };
    result.map(Value::from).ok_or_else(|| zero_division_error("division by zero"))
}

fn power(base: &Value, exponent: &Value, modulus: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    if modulus.is_some() && operand(base)?.and(operand(exponent)?).is_some() {
        return Err(value_error("complex modulo"));
    }
    operate(Operator::Power, base, exponent, t)
}

number_operators!(
    Complex, operate, power,
    Add __add__ __radd__, Subtract __sub__ __rsub__, Multiply __mul__ __rmul__, TrueDivide __truediv__ __rtruediv__
);
