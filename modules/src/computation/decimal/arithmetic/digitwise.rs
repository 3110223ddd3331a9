//! Operations that treat the coefficient as a row of digits, as long as the precision.

use pyweft_objects::prelude::*;
use pyweft_objects::text::{Direction, STRETCH, run_length};

use super::{Arithmetic, Coefficient, Number};

impl Arithmetic<'_> {
    /// The ASCII digits of a logical operand: an unsigned integer that is written with zeros and ones.
    fn logical_digits(&mut self, number: &Number) -> PyResult<Option<Vec<u8>>> {
        if !number.is_finite() || number.is_negative || number.exponent != 0 {
            return Ok(None);
        }
        let digits = number.coefficient.to_digits(self.t)?;
        Ok((run_length(&digits, Direction::Forward, |digit| digit <= b'1', self.t)? == digits.len()).then_some(digits))
    }

    fn logical(&mut self, left: &Number, right: &Number, operation: fn(bool, bool) -> bool) -> PyResult<Number> {
        let (Some(left), Some(right)) = (self.logical_digits(left)?, self.logical_digits(right)?) else {
            return self.invalid();
        };
        let precision = self.settings.precision as usize;
        let width = if operation(false, false) { precision } else { precision.min(left.len().max(right.len())) };
        let mut result = memory::with_capacity(width)?;
        for place in (0..width).rev() {
            if place % STRETCH == 0 {
                self.t.poll()?;
            }
            let is_set = |digits: &[u8]| digits.iter().nth_back(place) == Some(&b'1');
            result.push(b'0' + u8::from(operation(is_set(&left), is_set(&right))));
        }
        Ok(Number::finite(false, Coefficient::from_digits(&result, self.t)?, 0))
    }

    pub fn logical_and(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.logical(left, right, |left, right| left & right)
    }

    pub fn logical_or(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.logical(left, right, |left, right| left | right)
    }

    pub fn logical_xor(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.logical(left, right, |left, right| left ^ right)
    }

    pub fn logical_invert(&mut self, number: &Number) -> PyResult<Number> {
        self.logical(number, &Number::from(0), |digit, _| !digit)
    }

    /// Moves the digits to the left. Those that leave one end come in at the other if `wraps`.
    fn move_digits(&mut self, number: &Number, places: &Number, wraps: bool) -> PyResult<Number> {
        if number.is_nan() || places.is_nan() {
            return self.propagate(&[number, places]);
        }
        let precision = self.settings.precision;
        let Some(places) = places.as_count(precision) else { return self.invalid() };
        let (_, row) = number.coefficient.split(precision, self.t)?;
        let leftwards = if places < 0 { places + precision } else { places };
        let (high, low) = row.split(precision - leftwards, self.t)?;
        let coefficient = match (wraps, places < 0) {
            (true, _) => low.shifted(leftwards, self.t)?.plus(&high, self.t)?,
            (false, true) => high,
            (false, false) => low.shifted(leftwards, self.t)?,
        };
        Ok(Number { coefficient, ..*number })
    }

    pub fn rotate(&mut self, number: &Number, places: &Number) -> PyResult<Number> {
        self.move_digits(number, places, true)
    }

    pub fn shift(&mut self, number: &Number, places: &Number) -> PyResult<Number> {
        self.move_digits(number, places, false)
    }
}
