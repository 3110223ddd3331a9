//! Sums and products of two floats, with the error that rounding made.

#[inline(always)]
pub fn two_sum(first: f64, second: f64) -> (f64, f64) {
    let (large, small) = if first.abs() >= second.abs() { (first, second) } else { (second, first) };
    let sum = large + small;
    (sum, large - sum + small)
}

#[inline(always)]
pub fn two_product(first: f64, second: f64) -> (f64, f64) {
    let product = first * second;
    (product, first.mul_add(second, -product))
}
