//! `int` and `bool`.

mod arithmetic;
mod boolean;
mod bytes;
mod digits;
pub mod huge;
mod methods;

use std::borrow::Cow;

pub use arithmetic::{int_arithmetic, int_to_float};
pub(crate) use arithmetic::{number_operators, round_to_multiple};
pub use boolean::Bool;
pub(crate) use digits::radix_prefix;
pub use digits::{DigitLimit, int_digits, int_literal, parse_int};
pub(crate) use methods::signed_hash;

use crate::prelude::*;

/// int(x, base)
///
/// An integer of any size.
///
/// ```text
/// >>> int('ff', base=16)
/// 255
/// ```
// An exact `int` that fits is always inline and has no payload, so methods take `this: &Value`.
#[derive(Trace)]
#[class(name = "int", immutable, subclassable, match_self, methods = [methods, operators, comparisons, constructor, formatting, byte_conversions])]
pub struct Int(pub IBig, memory::Charge);

impl Int {
    #[inline(always)]
    pub(crate) fn new(number: IBig) -> Int {
        let charge = memory::Charge::of(size_of_val(number.as_sign_words().1));
        Int(number, charge)
    }

    #[inline(never)]
    pub(crate) fn boxed(number: IBig) -> Value {
        Value::new(Int::new(number))
    }
}

impl Value {
    /// Whether this is an `int`, a `bool` or an instance of a subclass.
    #[inline]
    pub fn is_int(&self) -> bool {
        self.raw().is_int() || self.as_bool().is_some() || self.downcast::<Int>().is_some()
    }

    /// The number in any kind of `int`, if it fits.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        self.as_small_int()
            .or_else(|| self.as_bool().map(i64::from))
            .or_else(|| i64::try_from(&self.downcast::<Int>()?.0).ok())
    }

    /// The number in any kind of `int`.
    #[inline]
    pub fn as_big(&self) -> Option<Cow<'_, IBig>> {
        match self.downcast::<Int>() {
            Some(boxed) => Some(Cow::Borrowed(&boxed.0)),
            None => self.as_i64().map(|number| Cow::Owned(number.into())),
        }
    }

    /// An exact `int`, through `__index__` if need be.
    pub fn to_index(&self, t: &mut Thread) -> PyResult<Value> {
        if self.is_exactly::<Int>() { Ok(self.clone()) } else { self.to_big(t).map(Value::from) }
    }

    /// The number, through `__index__` if need be.
    pub fn to_big(&self, t: &mut Thread) -> PyResult<IBig> {
        if let Some(number) = self.as_big() {
            return huge::copy(number);
        }
        let Some(result) = self.call_special(name!("__index__"), &[], t)? else {
            return Err(type_error(format!("'{}' object cannot be interpreted as an integer", self.type_name())));
        };
        result.returned_as_int("__index__", t)
    }

    /// Checks what the special method gave.
    pub(crate) fn returned_as_int(&self, method: &str, t: &mut Thread) -> PyResult<IBig> {
        let complaint = || format!("{method} returned non-int (type {})", self.type_name());
        let number = huge::copy(self.as_big().ok_or_else(|| type_error(complaint()))?)?;
        self.warn_unless_exactly::<Int>(complaint, t)?;
        Ok(number)
    }

    /// Warns if a conversion method has given this instance of a subclass of `T`.
    pub(crate) fn warn_unless_exactly<T: Class>(&self, complaint: impl Fn() -> String, t: &mut Thread) -> PyResult<()> {
        if self.is_exactly::<T>() {
            return Ok(());
        }
        t.warn::<exceptions::DeprecationWarning>(format!(
            "{}.  The ability to return an instance of a strict subclass of {} is deprecated, \
             and may be removed in a future version of Python.",
            complaint(),
            T::class().name()
        ))
    }

    /// An index or a size, through `__index__`. One that does not fit raises `E`.
    #[inline]
    pub fn to_isize<E: Class>(&self, t: &mut Thread) -> PyResult<isize> {
        match self.as_small_int() {
            Some(number) => Ok(number as isize),
            None => isize::try_from(self.to_big(t)?).map_err(|_| {
                Raised::new::<E>(format!("cannot fit '{}' into an index-sized integer", self.type_name()))
            }),
        }
    }

    /// As `to_isize`, but one that does not fit becomes the nearest that does.
    #[inline]
    pub fn to_clamped_isize(&self, t: &mut Thread) -> PyResult<isize> {
        if let Some(number) = self.as_small_int() {
            return Ok(number as isize);
        }
        let number = self.to_big(t)?;
        Ok(isize::try_from(&number).unwrap_or(if number < IBig::ZERO { isize::MIN } else { isize::MAX }))
    }
}
