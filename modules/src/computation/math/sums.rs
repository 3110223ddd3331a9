//! The functions of `math` on many numbers, which keep the errors of rounding.

use pyweft_objects::builtins::int_to_float;
use pyweft_objects::prelude::*;
use pyweft_system::math as system;
use smallvec::SmallVec;

use super::exact::{two_product, two_sum};

/// An exact sum of finite floats, as floats that do not overlap, smallest first (Shewchuk's expansions).
#[derive(Default)]
struct Expansion(SmallVec<[f64; 8]>);

impl Expansion {
    /// False if the sum has overflowed.
    #[inline]
    fn add(&mut self, mut term: f64) -> bool {
        let mut kept = 0;
        for index in 0..self.0.len() {
            let (sum, error) = two_sum(term, self.0[index]);
            self.0[kept] = error;
            kept += usize::from(error != 0.0);
            term = sum;
        }
        self.0.truncate(kept);
        if term != 0.0 {
            self.0.push(term);
        }
        term.is_finite()
    }

    /// The nearest float.
    fn rounded(&self) -> f64 {
        let mut parts = self.0.iter().rev();
        let mut total = parts.next().copied().unwrap_or(0.0);
        while let Some(part) = parts.next() {
            let (sum, error) = two_sum(total, *part);
            if error != 0.0 {
                // What looked like a tie is none if more lies on the same side.
                let is_pushed = parts.next().is_some_and(|next| (*next < 0.0) == (error < 0.0));
                let beyond = sum + 2.0 * error;
                return if is_pushed && beyond - sum == 2.0 * error { beyond } else { sum };
            }
            total = sum;
        }
        total
    }
}

/// The Euclidean length.
fn norm(coordinates: &[f64]) -> f64 {
    let largest = coordinates.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    if largest.is_finite() && coordinates.iter().any(|x| x.is_nan()) {
        return f64::NAN;
    }
    if largest == 0.0 || largest.is_infinite() || coordinates.len() == 1 {
        return largest;
    }
    let mut exponent = 0;
    system::frexp(largest, &mut exponent);
    let (mut sum, mut error) = (0.0, 0.0);
    for x in coordinates.iter().map(|x| system::ldexp(*x, -exponent)) {
        let (square, lost_in_product) = two_product(x, x);
        let (next, lost_in_sum) = two_sum(sum, square);
        (sum, error) = (next, error + (lost_in_product + lost_in_sum));
    }
    // One step of Newton's method brings in the digits that `sum` cannot hold.
    let root = (sum + error).sqrt();
    system::ldexp(root + (root.mul_add(-root, sum) + error) / (2.0 * root), exponent)
}

/// A pair whose product is a float, as floats, if both are plain numbers.
fn float_pair(first: &Value, second: &Value) -> Option<(f64, f64)> {
    let plain = |value: &Value| match value.as_float() {
        Some(number) => value.is_exactly::<Float>().then_some(number),
        None if value.is_exactly::<Int>() || value.as_bool().is_some() => int_to_float(value.as_big()?.as_ref()).ok(),
        None => None,
    };
    first.as_float().or(second.as_float())?;
    plain(first).zip(plain(second))
}

pub struct Sums;

#[functions("math")]
impl Sums {
    /// The sum of floats, rounded only once.
    fn fsum(seq: &Value, t: &mut Thread) -> PyResult<f64> {
        let (mut items, mut finite) = (seq.iterate(t)?, Expansion::default());
        let (mut infinities, mut nans) = (0.0_f64, 0.0);
        while let Some(item) = items.next(t)? {
            match item.to_f64(t)? {
                term if term.is_infinite() => infinities += term,
                term if term.is_nan() => nans = term,
                term if finite.add(term) => {}
                _ => return Err(overflow_error("intermediate overflow in fsum")),
            }
        }
        match infinities + nans {
            _ if infinities.is_nan() => Err(value_error("-inf + inf in fsum")),
            0.0 => Ok(finite.rounded()),
            special => Ok(special),
        }
    }

    /// The distance of a point from the origin.
    fn hypot(#[rest] coordinates: &[Value], t: &mut Thread) -> PyResult<f64> {
        Ok(norm(&coordinates.iter().map(|x| x.to_f64(t)).collect::<PyResult<SmallVec<[f64; 4]>>>()?))
    }

    /// The distance between two points.
    fn dist(p: &Value, q: &Value, t: &mut Thread) -> PyResult<f64> {
        let (p, q) = (p.to_vec(t)?, q.to_vec(t)?);
        if p.len() != q.len() {
            return Err(value_error("both points must have the same number of dimensions"));
        }
        let mut differences = memory::with_capacity(p.len())?;
        for (from, to) in p.iter().zip(&q) {
            t.poll()?;
            differences.push(from.to_f64(t)? - to.to_f64(t)?);
        }
        Ok(norm(&differences))
    }

    /// `start` times all the items.
    fn prod(
        iterable: &Value,
        #[keyword_only]
        #[default(1.into())]
        start: Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let (mut items, mut product) = (iterable.iterate(t)?, start);
        while let Some(item) = items.next(t)? {
            product = product.binary(Operator::Multiply, &item, t)?;
        }
        Ok(product)
    }

    /// The sum of the products of items at the same position. A run of floats is rounded only once.
    fn sumprod(p: &Value, q: &Value, t: &mut Thread) -> PyResult<Value> {
        let (mut firsts, mut seconds) = (p.iterate(t)?, q.iterate(t)?);
        let (mut total, mut run) = (Value::from(0), None::<Expansion>);
        loop {
            let pair = match (firsts.next(t)?, seconds.next(t)?) {
                (Some(_), None) | (None, Some(_)) => return Err(value_error("Inputs are not the same length")),
                (first, second) => first.zip(second),
            };
            let floats = pair.as_ref().and_then(|(first, second)| float_pair(first, second));
            if let Some((product, error)) = floats.map(|(first, second)| two_product(first, second))
                // Far enough from the largest float that no run can overflow.
                && product.abs() < 1e288
            {
                let run = run.get_or_insert_default();
                run.add(product);
                run.add(error);
                continue;
            }
            if let Some(run) = run.take() {
                total = total.binary(Operator::Add, &run.rounded().into(), t)?;
            }
            let Some((first, second)) = pair else { return Ok(total) };
            total = total.binary(Operator::Add, &first.binary(Operator::Multiply, &second, t)?, t)?;
        }
    }
}
