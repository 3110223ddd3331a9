//! Decimal operations on integers of two machine words.

/// Every number with this many digits fits in two words.
pub const MOST_DIGITS: i64 = 38;

static POWERS_OF_TEN: [u128; MOST_DIGITS as usize + 1] = {
    let (mut powers, mut index) = ([1; MOST_DIGITS as usize + 1], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// `10 ** exponent`, if that fits.
#[inline(always)]
pub fn power_of_ten(exponent: i64) -> Option<u128> {
    POWERS_OF_TEN.get(usize::try_from(exponent).ok()?).copied()
}

/// Zero has one digit.
#[inline(always)]
pub fn digit_count(number: u128) -> i64 {
    // 1233 / 4096 is just under log10(2), so the estimate is right or one too small.
    let estimate = (((number | 1).ilog2() + 1) * 1233) as usize >> 12;
    estimate as i64 + i64::from(number | 1 >= POWERS_OF_TEN[estimate])
}

/// The quotient and remainder. One-word operands take a single instruction.
#[inline(always)]
pub fn divide(dividend: u128, divisor: u128) -> (u128, u128) {
    let quotient =
        if (dividend | divisor) >> 64 == 0 { u128::from(dividend as u64 / divisor as u64) } else { dividend / divisor };
    (quotient, dividend - quotient * divisor)
}

/// A positive number without its trailing zeros, up to `limit` of them, and how many went.
pub fn without_zeros(mut number: u128, limit: i64) -> (u128, i64) {
    let (limit, mut count) = (limit.min(number.trailing_zeros().into()), 0);
    for step in [32, 16, 8, 4, 2, 1] {
        if count + step <= limit
            && let (shorter, 0) = divide(number, POWERS_OF_TEN[step as usize])
        {
            (number, count) = (shorter, count + step);
        }
    }
    (number, count)
}

/// The quotient and remainder of `left * right / divisor`. The quotient must fit, but the product need not.
#[inline(always)]
pub fn multiply_and_divide(left: u128, right: u128, divisor: u128) -> (u128, u128) {
    let (low, high) = left.carrying_mul(right, 0);
    if high == 0 {
        return divide(low, divisor);
    }
    let shift = divisor.leading_zeros();
    let (divisor, high, low) = (divisor << shift, high << shift | low.unbounded_shr(128 - shift), low << shift);
    let (upper, carried) = long_division_step(high, (low >> 64) as u64, divisor);
    let (lower, remainder) = long_division_step(carried, low as u64, divisor);
    (upper << 64 | lower, remainder >> shift)
}

/// Divides three words by two, as in Knuth's algorithm D. The divisor exceeds `carried`, and has its top bit set.
fn long_division_step(carried: u128, next: u64, divisor: u128) -> (u128, u128) {
    let (top, bottom, next) = (divisor >> 64, u128::from(divisor as u64), u128::from(next));
    let (mut quotient, mut rest) = divide(carried, top);
    while rest >> 64 == 0 && (quotient >> 64 != 0 || quotient * bottom > (rest << 64 | next)) {
        quotient -= 1;
        rest += top;
    }
    (quotient, (carried << 64 | next).wrapping_sub(quotient.wrapping_mul(divisor)))
}
