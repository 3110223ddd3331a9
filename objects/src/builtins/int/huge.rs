//! Arithmetic on integers of any size, cut into steps of a few milliseconds with a poll between them.
//!
//! The library does each step. It allocates infallibly, so the size of a result is checked first.

use dashu_int::fast_div::ConstDivisor;
use dashu_int::ops::{BitTest, DivRem, Gcd, SquareRoot, UnsignedAbs};
use dashu_int::{Sign, UBig, Word};

use crate::prelude::*;

const WORD_BITS: usize = Word::BITS as usize;
/// The library multiplies or divides numbers of this many words in a millisecond or two.
const STEP_WORDS: usize = 2048;
/// The same for its quadratic algorithms.
const QUADRATIC_STEP_WORDS: usize = 512;
/// How many products of two words fit in a step.
const STEP_PRODUCTS: usize = 1 << 20;

fn words(number: &UBig) -> usize {
    number.as_words().len()
}

/// The absolute value. A negative number is copied.
pub fn magnitude(number: &IBig) -> std::borrow::Cow<'_, UBig> {
    number.as_ubig().map_or_else(|| std::borrow::Cow::Owned(number.unsigned_abs()), std::borrow::Cow::Borrowed)
}

/// The number of bits in the absolute value.
pub fn bit_length(number: &IBig) -> usize {
    let (_, words) = number.as_sign_words();
    words.last().map_or(0, |top| words.len() * WORD_BITS - top.leading_zeros() as usize)
}

/// Fails unless there is room for a number of this many bits.
#[inline]
pub fn check_bits(bits: usize) -> PyResult<()> {
    // The library asks for an eighth more than it needs.
    memory::check(bits / 7)
}

/// Fails unless there is room for `copies` of the largest of these numbers.
#[inline]
pub fn check_copies(copies: usize, numbers: &[&IBig]) -> PyResult<()> {
    check_bits(copies * numbers.iter().map(|number| 8 * size_of_val(number.as_sign_words().1)).max().unwrap_or(0))
}

/// A copy to compute with. There is room for one more.
#[inline]
pub fn copy(number: std::borrow::Cow<'_, IBig>) -> PyResult<IBig> {
    check_copies(2, &[&number]).map(|()| number.into_owned())
}

/// The low `count` words, and the rest.
fn split(number: &UBig, count: usize) -> (UBig, UBig) {
    let (low, high) = number.as_words().split_at(count.min(words(number)));
    (UBig::from_words(low), UBig::from_words(high))
}

fn fits_a_step(first: usize, second: usize) -> bool {
    first.max(second) <= STEP_WORDS || first.min(second) <= 4 || first.saturating_mul(second) <= STEP_PRODUCTS
}

pub fn multiply(left: &IBig, right: &IBig, t: &mut Thread) -> PyResult<IBig> {
    let (left_words, right_words) = (left.as_sign_words().1, right.as_sign_words().1);
    let (short, long) = (left_words.len().min(right_words.len()), left_words.len().max(right_words.len()));
    if short + long <= QUADRATIC_STEP_WORDS || (short <= 2 && long <= STEP_WORDS) {
        return Ok(left * right);
    }
    Ok(IBig::from_parts(left.sign() * right.sign(), multiply_words(left_words, right_words, t)?))
}

pub fn multiply_unsigned(left: &UBig, right: &UBig, t: &mut Thread) -> PyResult<UBig> {
    t.poll()?;
    if words(left) + words(right) <= QUADRATIC_STEP_WORDS {
        return Ok(left * right);
    }
    multiply_words(left.as_words(), right.as_words(), t)
}

/// Karatsuba's method, down to factors that fit a step. Even a pass over the words is long, so a poll follows each.
fn multiply_words(left: &[Word], right: &[Word], t: &mut Thread) -> PyResult<UBig> {
    t.poll()?;
    let (short, long) = if left.len() < right.len() { (left, right) } else { (right, left) };
    check_bits((short.len() + long.len()) * WORD_BITS * 4)?;
    if fits_a_step(short.len(), long.len()) {
        let long = UBig::from_words(long);
        return Ok(if std::ptr::eq(left, right) { long.sqr() } else { long * UBig::from_words(short) });
    }
    let half = long.len() / 2;
    let (long_low, long_high) = long.split_at(half);
    let join = |high: UBig, low: UBig, t: &mut Thread| {
        t.poll()?;
        let shifted = high << (half * WORD_BITS);
        t.poll().map(|()| shifted + low)
    };
    if short.len() <= half {
        return join(multiply_words(short, long_high, t)?, multiply_words(short, long_low, t)?, t);
    }
    let (short_low, short_high) = short.split_at(half);
    let (low, high) = (multiply_words(short_low, long_low, t)?, multiply_words(short_high, long_high, t)?);
    let mut sum = |low, high| t.poll().map(|()| UBig::from_words(low) + UBig::from_words(high));
    let (short_sum, long_sum) = (sum(short_low, short_high)?, sum(long_low, long_high)?);
    let middle = multiply_unsigned(&short_sum, &long_sum, t)? - &low - &high;
    join(join(high, middle, t)?, low, t)
}

/// The quotient, rounded down, and a remainder with the sign of `divisor`, which must not be zero.
pub fn divide(dividend: &IBig, divisor: &IBig, t: &mut Thread) -> PyResult<(IBig, IBig)> {
    let (quotient, remainder) = if dividend.as_sign_words().1.len() <= QUADRATIC_STEP_WORDS {
        dividend.div_rem(divisor)
    } else {
        check_copies(2, &[dividend, divisor])?;
        let (quotient, remainder) = divide_unsigned(&magnitude(dividend), &magnitude(divisor), t)?;
        (IBig::from_parts(dividend.sign() * divisor.sign(), quotient), IBig::from_parts(dividend.sign(), remainder))
    };
    if !remainder.is_zero() && remainder.sign() != divisor.sign() {
        return Ok((quotient - IBig::ONE, remainder + divisor));
    }
    Ok((quotient, remainder))
}

/// Finds each half of the quotient in turn, from no more of the divisor than can affect it.
pub fn divide_unsigned(dividend: &UBig, divisor: &UBig, t: &mut Thread) -> PyResult<(UBig, UBig)> {
    t.poll()?;
    check_bits(words(dividend) * WORD_BITS * 4)?;
    let quotient_words = words(dividend).saturating_sub(words(divisor));
    if fits_a_step(quotient_words, words(divisor)) {
        return Ok(dividend.div_rem(divisor));
    }
    if words(divisor) > quotient_words + 2 {
        let ignored = (words(divisor) - quotient_words - 2) * WORD_BITS;
        // Never too small, and at most one too large.
        let (mut quotient, _) = divide_unsigned(&(dividend >> ignored), &(divisor >> ignored), t)?;
        let mut product = multiply_unsigned(&quotient, divisor, t)?;
        while product > *dividend {
            quotient -= UBig::ONE;
            product -= divisor;
        }
        return Ok((quotient, dividend - product));
    }
    let half = quotient_words / 2;
    let (low, high) = split(dividend, half);
    let (upper, carried) = divide_unsigned(&high, divisor, t)?;
    let (lower, remainder) = divide_unsigned(&((carried << (half * WORD_BITS)) + low), divisor, t)?;
    Ok(((upper << (half * WORD_BITS)) + lower, remainder))
}

pub fn power(base: &IBig, exponent: &UBig, t: &mut Thread) -> PyResult<IBig> {
    let sign = if exponent.bit(0) { base.sign() } else { Sign::Positive };
    check_copies(2, &[base])?;
    let base = magnitude(base);
    if base.bit_len() <= 1 {
        return Ok(if exponent.is_zero() { IBig::ONE } else { IBig::from_parts(sign, base.into_owned()) });
    }
    let exponent = usize::try_from(exponent).map_err(|_| memory_error())?;
    let bits = base.bit_len().saturating_mul(exponent);
    check_bits(bits)?;
    if bits <= STEP_WORDS * WORD_BITS {
        return Ok(IBig::from_parts(sign, base.pow(exponent)));
    }
    let twos = base.trailing_zeros().unwrap_or(0);
    let (odd, mut result) = (&*base >> twos, UBig::ONE);
    for position in (0..usize::BITS - exponent.leading_zeros()).rev() {
        result = multiply_unsigned(&result, &result, t)?;
        if exponent >> position & 1 == 1 {
            result = multiply_unsigned(&result, &odd, t)?;
        }
    }
    Ok(IBig::from_parts(sign, result << (twos * exponent)))
}

/// `base` must be less than `modulus`, which must be more than one.
pub fn modular_power(base: UBig, exponent: &UBig, modulus: &UBig, t: &mut Thread) -> PyResult<UBig> {
    const WINDOW: usize = 4;
    if (words(modulus) + 2).saturating_pow(2).saturating_mul(exponent.bit_len() + 1) <= 2 * STEP_PRODUCTS {
        return Ok(ConstDivisor::new(modulus.clone()).reduce(base).pow(exponent).residue());
    }
    let mut times =
        |left: &UBig, right: &UBig| PyResult::Ok(divide_unsigned(&multiply_unsigned(left, right, t)?, modulus, t)?.1);
    let mut powers = vec![UBig::ONE];
    for index in 1..1 << WINDOW.min(exponent.bit_len()) {
        powers.push(times(&powers[index - 1], &base)?);
    }
    let mut result = UBig::ONE;
    for window in (0..exponent.bit_len().div_ceil(WINDOW)).rev() {
        let mut digit = 0;
        for position in (0..WINDOW).rev() {
            result = times(&result, &result)?;
            digit = digit << 1 | usize::from(exponent.bit(window * WINDOW + position));
        }
        result = times(&result, &powers[digit])?;
    }
    Ok(result)
}

/// What `number` must be multiplied by to leave a remainder of one, if anything.
pub fn modular_inverse(number: UBig, modulus: &UBig, t: &mut Thread) -> PyResult<Option<UBig>> {
    if words(modulus) <= QUADRATIC_STEP_WORDS {
        return Ok(ConstDivisor::new(modulus.clone()).reduce(number).inv().map(|inverse| inverse.residue()));
    }
    check_copies(4, &[modulus.as_ibig()])?;
    let (mut remainders, mut factors) = ((number, modulus.clone()), (IBig::ONE, IBig::ZERO));
    while !remainders.1.is_zero() {
        let (quotient, remainder) = divide_unsigned(&remainders.0, &remainders.1, t)?;
        let factor = factors.0 - multiply(quotient.as_ibig(), &factors.1, t)?;
        (remainders, factors) = ((remainders.1, remainder), (factors.1, factor));
    }
    let (_, inverse) = divide(&factors.0, modulus.as_ibig(), t)?;
    Ok(remainders.0.is_one().then(|| inverse.unsigned_abs()))
}

/// The square root, rounded down.
pub fn square_root(number: &UBig, t: &mut Thread) -> PyResult<UBig> {
    if words(number) <= STEP_WORDS {
        return Ok(number.sqrt());
    }
    // One step of Newton's method doubles the bits that are right, and never lands below the root.
    check_copies(2, &[number.as_ibig()])?;
    let shift = number.bit_len() / 4 - 1;
    let estimate = (square_root(&(number >> (2 * shift)), t)? + UBig::ONE) << shift;
    let mut root = (divide_unsigned(number, &estimate, t)?.0 + estimate) >> 1;
    while multiply_unsigned(&root, &root, t)? > *number {
        root -= UBig::ONE;
    }
    Ok(root)
}

/// The greatest common divisor, by Lehmer's method.
pub fn gcd(first: UBig, second: UBig, t: &mut Thread) -> PyResult<UBig> {
    let (mut large, mut small) = if first < second { (second, first) } else { (first, second) };
    while !small.is_zero() {
        if words(&large) <= QUADRATIC_STEP_WORDS {
            return Ok(large.gcd(small));
        }
        t.poll()?;
        check_copies(4, &[large.as_ibig()])?;
        let shift = large.bit_len() - 120;
        let top = |number: &UBig| i128::try_from(number >> shift).unwrap_or_default();
        (large, small) = match euclid_steps(top(&large), top(&small)) {
            [_, 0, ..] => {
                let (_, remainder) = divide_unsigned(&large, &small, t)?;
                (small, remainder)
            }
            [a, b, c, d] => {
                let combine = |x: i128, y: i128| (large.as_ibig() * x + small.as_ibig() * y).unsigned_abs();
                (combine(a, b), combine(c, d))
            }
        };
    }
    Ok(large)
}

/// The matrix of as many steps of Euclid's algorithm as these leading bits decide.
fn euclid_steps(mut large: i128, mut small: i128) -> [i128; 4] {
    let [mut a, mut b, mut c, mut d] = [1, 0, 0, 1];
    while small + c > 0 && small + d > 0 {
        let quotient = (large + a) / (small + c);
        if quotient != (large + b) / (small + d) {
            break;
        }
        [a, b, c, d] = [c, d, a - quotient * c, b - quotient * d];
        (large, small) = (small, large - quotient * small);
    }
    [a, b, c, d]
}

/// The digits, in lower case.
pub(super) fn to_digits(number: &UBig, radix: u8, t: &mut Thread) -> PyResult<String> {
    if words(number) <= QUADRATIC_STEP_WORDS {
        return Ok(number.in_radix(radix).to_string());
    }
    let most = (number.bit_len() as f64 / f64::from(radix).log2()) as usize + 2;
    let mut digits = String::new();
    memory::try_grow(most, || digits.try_reserve(most)).then_some(()).ok_or_else(memory_error)?;
    check_copies(2, &[number.as_ibig()])?;
    write_digits(number, most, &mut Powers::of(radix), &mut digits, t)?;
    digits.drain(..digits.bytes().take_while(|digit| *digit == b'0').count());
    Ok(digits)
}

/// Writes exactly `count` digits.
fn write_digits(number: &UBig, count: usize, powers: &mut Powers, out: &mut String, t: &mut Thread) -> PyResult<()> {
    if words(number) <= QUADRATIC_STEP_WORDS {
        let digits = number.in_radix(powers.radix).to_string();
        out.extend(std::iter::repeat_n('0', count.saturating_sub(digits.len())));
        out.push_str(&digits);
        return t.poll();
    }
    let level = (count - 1).ilog2();
    let (high, low) = match powers.shift(level) {
        Some(shift) => {
            let (low, high) = split(number, shift / WORD_BITS);
            (high, low)
        }
        None => divide_unsigned(number, powers.get(level, t)?, t)?,
    };
    write_digits(&high, count - (1 << level), powers, out, t)?;
    write_digits(&low, 1 << level, powers, out, t)
}

/// `digits` must all be valid in the radix.
pub(super) fn from_digits(digits: &str, radix: u8, t: &mut Thread) -> PyResult<UBig> {
    read_digits(digits, &mut Powers::of(radix), t)
}

fn read_digits(digits: &str, powers: &mut Powers, t: &mut Thread) -> PyResult<UBig> {
    if digits.len() <= 16 * QUADRATIC_STEP_WORDS {
        return Ok(UBig::from_str_radix(digits, powers.radix.into()).unwrap_or_default());
    }
    t.poll()?;
    let level = (digits.len() - 1).ilog2();
    let (high, low) = digits.split_at(digits.len() - (1 << level));
    let high = read_digits(high, powers, t)?;
    let high = match powers.shift(level) {
        Some(shift) => check_bits(2 * shift).map(|()| high << shift)?,
        None => multiply_unsigned(&high, powers.get(level, t)?, t)?,
    };
    Ok(high + read_digits(low, powers, t)?)
}

/// The radix to the powers 1, 2, 4, 8..., each made when it is first needed.
struct Powers {
    radix: u8,
    squares: Vec<UBig>,
}

impl Powers {
    fn of(radix: u8) -> Powers {
        Powers { radix, squares: Vec::new() }
    }

    /// The shift that stands for this power, if the radix is a power of two.
    fn shift(&self, level: u32) -> Option<usize> {
        self.radix.is_power_of_two().then(|| (self.radix.ilog2() as usize) << level)
    }

    fn get(&mut self, level: u32, t: &mut Thread) -> PyResult<&UBig> {
        while self.squares.len() <= level as usize {
            let next = self.squares.last().map_or(Ok(self.radix.into()), |last| multiply_unsigned(last, last, t))?;
            self.squares.push(next);
        }
        Ok(&self.squares[level as usize])
    }
}
