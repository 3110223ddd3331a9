//! The digits of a decimal number, as an unsigned binary integer.
//!
//! Each operation has an inlined path for two machine words. Its other path polls, and checks for memory first.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::io::Write;
use std::sync::Arc;

use dashu_int::UBig;
use dashu_int::ops::BitTest;
use pyweft_objects::builtins::huge;
use pyweft_objects::prelude::*;

use super::words::{self, MOST_DIGITS};

/// The library converts this many digits to or from text in well under a millisecond.
const DIGITS_PER_STEP: i64 = 4096;
const LARGEST_CACHED_POWER: i64 = 20_000;

#[derive(Clone)]
pub enum Coefficient {
    Small(u128),
    /// Never a number that `Small` could hold.
    Large(Arc<Large>),
}

use Coefficient::Small;

pub struct Large {
    value: UBig,
    digits: i64,
    _charge: memory::Charge,
}

/// How the digits that were dropped compare with one unit in the last place that was kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dropped {
    Zero,
    BelowHalf,
    Half,
    AboveHalf,
}

impl Dropped {
    #[inline(always)]
    pub(super) fn of(is_zero: bool, against_half: Ordering) -> Dropped {
        match against_half {
            _ if is_zero => Dropped::Zero,
            Ordering::Less => Dropped::BelowHalf,
            Ordering::Equal => Dropped::Half,
            Ordering::Greater => Dropped::AboveHalf,
        }
    }
}

/// The powers of ten that a thread has used lately. Work at one precision needs the same few again and again.
#[derive(Default)]
struct RecentPowers([Option<Arc<Large>>; 31]);

impl Large {
    fn new(value: UBig, digits: i64) -> Arc<Large> {
        Arc::new(Large { _charge: memory::Charge::of(size_of_val(value.as_words())), value, digits })
    }
}

fn log10(number: &UBig) -> f64 {
    let ignored = number.bit_len().saturating_sub(64);
    let top = u64::try_from(number >> ignored).unwrap_or(u64::MAX);
    (top as f64).log10() + ignored as f64 * std::f64::consts::LOG10_2
}

impl Coefficient {
    pub const ZERO: Coefficient = Small(0);
    pub const ONE: Coefficient = Small(1);

    pub fn from_big(value: UBig, t: &mut Thread) -> PyResult<Coefficient> {
        if let Ok(small) = u128::try_from(&value) {
            return Ok(Small(small));
        }
        t.poll()?;
        let estimate = log10(&value);
        let nearest = estimate.round();
        let digits = if (estimate - nearest).abs() > estimate * 1e-14 {
            estimate as i64 + 1
        } else {
            nearest as i64 + i64::from(value >= *Coefficient::power_of_ten(nearest as i64, t)?.big())
        };
        Ok(Coefficient::Large(Large::new(value, digits)))
    }

    pub fn power_of_ten(exponent: i64, t: &mut Thread) -> PyResult<Coefficient> {
        if let Some(small) = words::power_of_ten(exponent) {
            return Ok(Small(small));
        }
        let recent = &t.local::<RecentPowers>().0;
        let place = exponent as usize % recent.len();
        if let Some(known) = recent[place].as_ref().filter(|known| known.digits - 1 == exponent) {
            return Ok(Coefficient::Large(known.clone()));
        }
        let (_, value) = huge::power(&10.into(), &exponent.unsigned_abs().into(), t)?.into_parts();
        let power = Large::new(value, exponent + 1);
        if exponent <= LARGEST_CACHED_POWER {
            t.local::<RecentPowers>().0[place] = Some(power.clone());
        }
        Ok(Coefficient::Large(power))
    }

    /// The number that is written with `count` nines.
    pub fn nines(count: i64, t: &mut Thread) -> PyResult<Coefficient> {
        Coefficient::power_of_ten(count, t)?.minus(&Coefficient::ONE, t)
    }

    /// Reads ASCII digits.
    pub fn from_digits(digits: &[u8], t: &mut Thread) -> PyResult<Coefficient> {
        let count = digits.len() as i64;
        if count <= MOST_DIGITS {
            return Ok(Small(digits.iter().fold(0, |number, digit| number * 10 + u128::from(digit - b'0'))));
        }
        t.poll()?;
        if count <= DIGITS_PER_STEP {
            let value = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
            return Coefficient::from_big(value.unwrap_or_default(), t);
        }
        let (high, low) = digits.split_at(digits.len() - (1 << (count - 1).ilog2()));
        let high = Coefficient::from_digits(high, t)?.shifted(low.len() as i64, t)?;
        high.plus(&Coefficient::from_digits(low, t)?, t)
    }

    /// Appends the ASCII digits.
    pub fn write(&self, out: &mut Vec<u8>, t: &mut Thread) -> PyResult<()> {
        memory::reserve(out, self.digits() as usize)?;
        self.write_padded(0, out, t)
    }

    fn write_padded(&self, width: i64, out: &mut Vec<u8>, t: &mut Thread) -> PyResult<()> {
        push_zeros(out, width - self.digits(), t)?;
        let written = match self {
            Small(small) => match u64::try_from(*small) {
                Ok(word) => write!(out, "{word}"),
                Err(_) => write!(out, "{small}"),
            },
            Coefficient::Large(large) if large.digits <= DIGITS_PER_STEP => write!(out, "{}", large.value),
            Coefficient::Large(large) => {
                let low_digits = 1 << (large.digits - 1).ilog2();
                let (high, low) = self.split(low_digits, t)?;
                high.write_padded(0, out, t)?;
                return low.write_padded(low_digits, out, t);
            }
        };
        written.map_err(|_| memory_error())
    }

    pub fn to_digits(&self, t: &mut Thread) -> PyResult<Vec<u8>> {
        let mut digits = Vec::new();
        self.write(&mut digits, t).map(|()| digits)
    }

    pub fn big(&self) -> Cow<'_, UBig> {
        match self {
            Small(small) => Cow::Owned((*small).into()),
            Coefficient::Large(large) => Cow::Borrowed(&large.value),
        }
    }

    /// The same as `big`, after a check that there is room for a few numbers of its size.
    pub fn big_with_room(&self) -> PyResult<Cow<'_, UBig>> {
        memory::check(3 * self.heap_size()).map(|()| self.big())
    }

    #[inline(always)]
    pub fn small(&self) -> Option<u128> {
        if let Small(small) = self { Some(*small) } else { None }
    }

    pub fn heap_size(&self) -> usize {
        if let Coefficient::Large(large) = self { size_of_val(large.value.as_words()) } else { 0 }
    }

    /// Zero has one digit.
    #[inline(always)]
    pub fn digits(&self) -> i64 {
        match self {
            Small(small) => words::digit_count(*small),
            Coefficient::Large(large) => large.digits,
        }
    }

    pub fn log10(&self) -> f64 {
        log10(&self.big())
    }

    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        matches!(self, Small(0))
    }

    #[inline(always)]
    pub fn is_odd(&self) -> bool {
        match self {
            Small(small) => small & 1 == 1,
            Coefficient::Large(large) => large.value.bit(0),
        }
    }

    #[inline(always)]
    pub fn modulo(&self, modulus: u64) -> u64 {
        match self {
            Small(small) => (small % u128::from(modulus)) as u64,
            Coefficient::Large(large) => &large.value % modulus,
        }
    }

    #[inline]
    pub fn compare(&self, other: &Coefficient) -> Ordering {
        match (self, other) {
            (Small(left), Small(right)) => left.cmp(right),
            _ => self.big().cmp(&other.big()),
        }
    }

    #[inline(never)]
    fn combine(
        &self,
        other: &Coefficient,
        operation: fn(&UBig, &UBig, &mut Thread) -> PyResult<UBig>,
        t: &mut Thread,
    ) -> PyResult<Coefficient> {
        Coefficient::from_big(operation(&*self.big_with_room()?, &*other.big_with_room()?, t)?, t)
    }

    #[inline(always)]
    pub fn plus(&self, other: &Coefficient, t: &mut Thread) -> PyResult<Coefficient> {
        match self.small().zip(other.small()).and_then(|(left, right)| left.checked_add(right)) {
            Some(sum) => Ok(Small(sum)),
            None => self.combine(other, |left, right, _| Ok(left + right), t),
        }
    }

    /// `other` must not be the larger.
    #[inline(always)]
    pub fn minus(&self, other: &Coefficient, t: &mut Thread) -> PyResult<Coefficient> {
        match (self, other) {
            (Small(left), Small(right)) => Ok(Small(left - right)),
            _ => self.combine(other, |left, right, _| Ok(left - right), t),
        }
    }

    #[inline(always)]
    pub fn times(&self, other: &Coefficient, t: &mut Thread) -> PyResult<Coefficient> {
        match self.small().zip(other.small()).and_then(|(left, right)| left.checked_mul(right)) {
            Some(product) => Ok(Small(product)),
            None => self.combine(other, huge::multiply_unsigned, t),
        }
    }

    /// The quotient and remainder. `divisor` must not be zero.
    pub fn divided_by(&self, divisor: &Coefficient, t: &mut Thread) -> PyResult<(Coefficient, Coefficient)> {
        if let (Small(dividend), Small(divisor)) = (self, divisor) {
            let (quotient, remainder) = words::divide(*dividend, *divisor);
            return Ok((Small(quotient), Small(remainder)));
        }
        let (quotient, remainder) = huge::divide_unsigned(&self.big(), &divisor.big(), t)?;
        Ok((Coefficient::from_big(quotient, t)?, Coefficient::from_big(remainder, t)?))
    }

    /// The whole part of `self * 10 ** shift / divisor`, and whether that is exact.
    #[inline]
    pub fn shifted_quotient(&self, shift: i64, divisor: &Coefficient, t: &mut Thread) -> PyResult<(Coefficient, bool)> {
        let early = shift.min(MOST_DIGITS - self.digits());
        if let (Small(dividend), Small(small_divisor)) = (self, divisor)
            && self.digits() + shift - divisor.digits() < MOST_DIGITS
            && let (Some(first), Some(second)) = (words::power_of_ten(early), words::power_of_ten(shift - early))
        {
            let (quotient, remainder) = words::multiply_and_divide(dividend * first, second, *small_divisor);
            return Ok((Small(quotient), remainder == 0));
        }
        let (quotient, remainder) = self.shifted(shift, t)?.divided_by(divisor, t)?;
        Ok((quotient, remainder.is_zero()))
    }

    /// With `count` zeros appended.
    #[inline(always)]
    pub fn shifted(&self, count: i64, t: &mut Thread) -> PyResult<Coefficient> {
        match self.small().and_then(|small| small.checked_mul(words::power_of_ten(count)?)) {
            Some(shifted) => Ok(Small(shifted)),
            None => self.shifted_far(count, t),
        }
    }

    #[inline(never)]
    fn shifted_far(&self, count: i64, t: &mut Thread) -> PyResult<Coefficient> {
        if count == 0 || self.is_zero() {
            return Ok(self.clone());
        }
        let value = huge::multiply_unsigned(&self.big(), &Coefficient::power_of_ten(count, t)?.big(), t)?;
        Ok(Coefficient::Large(Large::new(value, self.digits() + count)))
    }

    /// All but the last `count` digits, and those digits.
    pub fn split(&self, count: i64, t: &mut Thread) -> PyResult<(Coefficient, Coefficient)> {
        if count >= self.digits() {
            return Ok((Coefficient::ZERO, self.clone()));
        }
        self.divided_by(&Coefficient::power_of_ten(count, t)?, t)
    }

    /// Without the last `count` digits.
    #[inline(always)]
    pub fn truncated(&self, count: i64, t: &mut Thread) -> PyResult<(Coefficient, Dropped)> {
        let (Small(small), Some(unit)) = (self, words::power_of_ten(count)) else {
            return self.truncated_far(count, t);
        };
        let (kept, rest) = words::divide(*small, unit);
        Ok((Small(kept), Dropped::of(rest == 0, rest.cmp(&(unit - rest)))))
    }

    #[inline(never)]
    fn truncated_far(&self, count: i64, t: &mut Thread) -> PyResult<(Coefficient, Dropped)> {
        if count > self.digits() {
            return Ok((Coefficient::ZERO, Dropped::of(self.is_zero(), Ordering::Less)));
        }
        let unit = Coefficient::power_of_ten(count, t)?;
        let (kept, rest) = huge::divide_unsigned(&self.big(), &unit.big(), t)?;
        Ok((Coefficient::from_big(kept, t)?, Dropped::of(rest.is_zero(), (rest << 1).cmp(&unit.big()))))
    }

    /// Records in the last digit that a non-zero fraction follows it, so that dropping that digit rounds correctly.
    #[inline(always)]
    pub fn marked_inexact(self, t: &mut Thread) -> PyResult<Coefficient> {
        if self.modulo(5) == 0 { self.plus(&Coefficient::ONE, t) } else { Ok(self) }
    }

    /// Without its trailing zeros, up to `limit` of them, and how many went. Zero stays as it is.
    pub fn without_zeros(&self, limit: i64, t: &mut Thread) -> PyResult<(Coefficient, i64)> {
        let limit = limit.min(self.big().trailing_zeros().unwrap_or(0) as i64);
        let (mut rest, mut count) = (self.clone(), 0);
        if limit > 0 && self.modulo(5) == 0 {
            for step in (0..=limit.ilog2()).rev().map(|level| 1 << level) {
                if count + step <= limit
                    && let (shorter, Dropped::Zero) = rest.truncated(step, t)?
                {
                    (rest, count) = (shorter, count + step);
                }
            }
        }
        Ok((rest, count))
    }
}

/// Appends `count` ASCII zeros, or none if it is negative.
#[inline]
pub fn push_zeros(out: &mut Vec<u8>, count: i64, t: &mut Thread) -> PyResult<()> {
    let Ok(count) = usize::try_from(count) else { return Ok(()) };
    memory::reserve(out, count)?;
    let end = out.len() + count;
    while out.len() < end {
        t.poll()?;
        out.resize(end.min(out.len() + pyweft_objects::text::STRETCH), b'0');
    }
    Ok(())
}
