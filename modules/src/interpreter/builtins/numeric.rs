//! The built-in functions on numbers.

use pyweft_objects::builtins::{Complex, int_literal, int_to_float};
use pyweft_objects::prelude::*;

use crate::computation::math::exact::two_sum;

pub struct Numeric;

/// A sum of floats that keeps its rounding error.
#[derive(Clone, Copy)]
struct Compensated {
    sum: f64,
    error: f64,
}

impl Compensated {
    fn new(sum: f64) -> Compensated {
        Compensated { sum, error: 0.0 }
    }

    #[inline(always)]
    fn add(&mut self, term: f64) {
        let (sum, error) = two_sum(self.sum, term);
        *self = Compensated { sum, error: self.error + error };
    }

    fn total(self) -> f64 {
        // Adding the error must not turn an infinity into a NaN, or lose the sign of a zero.
        if self.error != 0.0 && self.error.is_finite() { self.sum + self.error } else { self.sum }
    }
}

/// A term that a sum of floats can take without calling a method.
#[inline(always)]
fn real_term(item: &Value) -> PyResult<Option<f64>> {
    match item.as_float() {
        Some(number) => Ok(item.is_exactly::<Float>().then_some(number)),
        None => item.as_big().map(|number| int_to_float(&number)).transpose(),
    }
}

#[functions("builtins")]
impl Numeric {
    /// The absolute value.
    fn abs(x: &Value, t: &mut Thread) -> PyResult<Value> {
        match x.as_small_int() {
            Some(number) => Ok(number.abs().into()),
            None if x.raw().is_float() => Ok(x.raw().float().abs().into()),
            None => x.absolute(t),
        }
    }

    /// `(x // y, x % y)`.
    fn divmod(x: &Value, y: &Value, t: &mut Thread) -> PyResult<Value> {
        x.binary(Operator::DivideWithRemainder, y, t)
    }

    /// `base ** exp`, or with `mod` the remainder of that, which is found without making the power.
    fn pow(#[named] base: &Value, exp: &Value, r#mod: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
        let Some(modulus) = r#mod.0 else { return base.binary(Operator::Power, exp, t) };
        let mut order = vec![(name!("__pow__"), base, exp)];
        if !base.class().is(&exp.class()) {
            let (own, inherited) =
                (exp.class().lookup(name!("__rpow__"), t), base.class().lookup(name!("__rpow__"), t));
            let goes_first = exp.class().is_subclass_of(&base.class())
                && own.map(|own| own.id()) != inherited.map(|inherited| inherited.id());
            order.insert(usize::from(!goes_first), (name!("__rpow__"), exp, base));
        }
        for (method, this, other) in order {
            let result = this.call_special(method, &[other.clone(), modulus.clone()], t)?;
            if let Some(result) = result.filter(|result| !result.is_not_implemented()) {
                return Ok(result);
            }
        }
        if let Some(result) = crate::computation::decimal::power_by_decimal_modulus(base, exp, modulus, t)? {
            return Ok(result);
        }
        if modulus.is_a::<Float>() {
            return Err(type_error("pow() 3rd argument not allowed unless all arguments are integers"));
        }
        let [base, exp, modulus] = [base, exp, modulus].map(Value::type_name);
        Err(type_error(format!("unsupported operand type(s) for ** or pow(): '{base}', '{exp}', '{modulus}'")))
    }

    /// The nearest integer, or the nearest number with `ndigits` decimal places. A tie goes to the even one.
    fn round(#[named] number: &Value, ndigits: Nullable<Value>, t: &mut Thread) -> PyResult<Value> {
        number
            .call_special(name!("__round__"), ndigits.0.as_slice(), t)?
            .ok_or_else(|| type_error(format!("type {} doesn't define __round__ method", number.type_name())))
    }

    /// An integer as a binary literal, such as '0b101'.
    ///
    /// ```text
    /// >>> bin(-6)
    /// '-0b110'
    /// ```
    fn bin(number: IBig, t: &mut Thread) -> PyResult<Ref<Str>> {
        int_literal(&number, 2, t)
    }

    /// An integer as an octal literal, such as '0o17'.
    ///
    /// ```text
    /// >>> oct(493)
    /// '0o755'
    /// ```
    fn oct(number: IBig, t: &mut Thread) -> PyResult<Ref<Str>> {
        int_literal(&number, 8, t)
    }

    /// An integer as a hexadecimal literal, such as '0xff'.
    ///
    /// ```text
    /// >>> hex(4096)
    /// '0x1000'
    /// ```
    fn hex(number: IBig, t: &mut Thread) -> PyResult<Ref<Str>> {
        int_literal(&number, 16, t)
    }

    /// `start` plus all the items.
    fn sum(
        iterable: &Value,
        #[named]
        #[default(0.into())]
        start: Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let mut items = iterable.iterate(t)?;
        let refusal = match () {
            () if start.is_a::<Str>() => Some("strings [use ''.join(seq) instead]"),
            () if start.is_a::<Bytes>() => Some("bytes [use b''.join(seq) instead]"),
            () if start.is_a::<pyweft_objects::builtins::ByteArray>() => Some("bytearray [use b''.join(seq) instead]"),
            () => None,
        };
        if let Some(refusal) = refusal {
            return Err(type_error(format!("sum() can't sum {refusal}")));
        }
        // Each stage adds what it can in machine numbers, and hands over at the first item that it cannot.
        let mut total = start;
        if let Some(mut sum) = total.as_small_int().map(i128::from) {
            total = loop {
                let Some(item) = items.next(t)? else { return Ok(sum.into()) };
                match item.as_small_int().or_else(|| item.as_bool().map(i64::from)) {
                    Some(term) => sum += i128::from(term),
                    None => break Value::from(sum).binary(Operator::Add, &item, t)?,
                }
            };
        }
        if let Some(mut sum) = total.as_float().filter(|_| total.is_exactly::<Float>()).map(Compensated::new) {
            total = loop {
                let Some(item) = items.next(t)? else { return Ok(sum.total().into()) };
                match real_term(&item)? {
                    Some(term) => sum.add(term),
                    None => break Value::from(sum.total()).binary(Operator::Add, &item, t)?,
                }
            };
        }
        if let Some([mut real, mut imag]) =
            total.exact::<Complex>().map(|sum| [sum.real, sum.imag].map(Compensated::new))
        {
            total = loop {
                let so_far = Complex::new(real.total(), imag.total());
                let Some(item) = items.next(t)? else { return Ok(so_far.into()) };
                if let Some(term) = item.exact::<Complex>() {
                    real.add(term.real);
                    imag.add(term.imag);
                } else if let Some(term) = real_term(&item)? {
                    real.add(term);
                } else {
                    break Value::from(so_far).binary(Operator::Add, &item, t)?;
                }
            };
        }
        while let Some(item) = items.next(t)? {
            total = total.binary(Operator::Add, &item, t)?;
        }
        Ok(total)
    }
}
