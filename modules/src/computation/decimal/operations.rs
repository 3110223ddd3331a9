//! The arithmetic operations, as methods of both `Decimal` and `Context`.

use pyweft_objects::prelude::*;

use super::arithmetic::{Arithmetic, Number, Rounding};
use super::context::Context;
use super::convert::{self, Operand};
use super::everyday;
use super::object::Decimal;
use super::operators::{divmod_in, power_in};
use super::text::{self, Notation};

/// Makes methods of the `Arithmetic` methods with the same names. `Decimal` gets those under `both`.
macro_rules! operations {
    (
        both { $($(#[$doc:meta])* $name:ident($($other:ident)?);)* }
        context { $($(#[$context_doc:meta])* $context_name:ident($($operand:ident),*);)* }
        everyday { $($(#[$everyday_doc:meta])* $everyday_name:ident;)* }
    ) => {
        #[methods(operations)]
        impl Decimal {
            $($(#[$doc])* fn $name(
                &self,
                $(#[named] #[rename("other")] $other: Operand<'_>,)?
                #[named] context: Nullable<&Value>,
                t: &mut Thread,
            ) -> PyResult<Value> {
                Context::chosen(context, t)?.compute(t, |arithmetic| arithmetic.$name(&self.number $(, &$other)?))
            })*
        }

        #[methods(operations)]
        impl Context {
            $($(#[$doc])* fn $name(&self, a: Operand<'_>, $($other: Operand<'_>,)? t: &mut Thread) -> PyResult<Value> {
                self.compute(t, |arithmetic| arithmetic.$name(&a $(, &$other)?))
            })*

            $($(#[$context_doc])*
            fn $context_name(&self, $($operand: Operand<'_>,)* t: &mut Thread) -> PyResult<Value> {
                self.compute(t, |arithmetic| arithmetic.$context_name($(&$operand),*))
            })*

            $($(#[$everyday_doc])*
            fn $everyday_name(&self, a: Operand<'_>, b: Operand<'_>, t: &mut Thread) -> PyResult<Value> {
                everyday::$everyday_name(self, &a, &b, t)
            })*
        }
    };
}

operations! {
    both {
        /// `e` to the power of the number, rounded half to even.
        exp();
        /// The natural logarithm, rounded half to even.
        ln();
        /// The logarithm to base ten, rounded half to even.
        log10();
        /// The square root, rounded half to even.
        sqrt();
        /// The exponent of the first digit.
        logb();
        /// The nearest lower number that the context can hold.
        next_minus();
        /// The nearest higher number that the context can hold.
        next_plus();
        /// The neighbour of the first number on the side of the second.
        next_toward(b);
        /// The number rounded, and without its trailing zeros.
        normalize();
        /// -1, 0 or 1 as the first number is lower, equal or higher, or NaN if either is a NaN.
        compare(b);
        /// As `compare`, but every NaN signals `InvalidOperation`.
        compare_signal(b);
        /// As `compare`, in an order that tells all representations apart, and includes NaNs.
        ///
        /// ```text
        /// >>> Decimal('2.50').compare_total(Decimal('2.5'))
        /// Decimal('-1')
        /// ```
        compare_total(b);
        /// As `compare_total`, without the signs.
        compare_total_mag(b);
        /// The higher number, rounded. A quiet NaN loses to a number.
        max(b);
        /// As `max`, by absolute value.
        max_mag(b);
        /// The lower number, rounded. A quiet NaN loses to a number.
        min(b);
        /// As `min`, by absolute value.
        min_mag(b);
        /// The remainder that is nearest to zero. A tie goes to the even quotient.
        remainder_near(b);
        /// The digit-wise `and` of two integers that are written with zeros and ones.
        logical_and(b);
        /// The digit-wise `or` of two integers that are written with zeros and ones.
        logical_or(b);
        /// The digit-wise exclusive `or` of two integers that are written with zeros and ones.
        logical_xor(b);
        /// The digit-wise inverse of an integer that is written with zeros and ones.
        logical_invert();
        /// The first number with its digits rotated to the left by the second, within the precision.
        rotate(b);
        /// The first number with its digits shifted to the left by the second, within the precision.
        shift(b);
        /// The first number with the second added to its exponent.
        scaleb(b);
    }
    context {
        /// `abs(a)`.
        abs(a);
        /// `+a`.
        plus(a);
        /// `-a`.
        minus(a);
        /// `a * b + c`, rounded once.
        fma(a, b, c);
        /// The number rounded to an integer, with `Inexact` and `Rounded` signalled as they apply.
        to_integral_exact(a);
        /// The number rounded to an integer, without signalling `Inexact` or `Rounded`.
        to_integral_value(a);
    }
    everyday {
        /// `a + b`.
        add;
        /// `a - b`.
        subtract;
        /// `a * b`.
        multiply;
        /// `a / b`.
        divide;
        /// `a // b`, which rounds towards zero.
        divide_int;
        /// `a % b`, which has the sign of `a`.
        remainder;
    }
}

/// Makes methods of the tests of a `Number`, and of the `Settings` methods that classify one.
macro_rules! predicates {
    (
        number { $($(#[$doc:meta])* $name:ident;)* }
        settings { $($(#[$settings_doc:meta])* $settings_name:ident -> $result:ty;)* }
    ) => {
        #[methods(predicates)]
        impl Decimal {
            $($(#[$doc])* fn $name(&self) -> bool {
                self.number.$name()
            })*

            $($(#[$settings_doc])*
            fn $settings_name(&self, #[named] context: Nullable<&Value>, t: &mut Thread) -> PyResult<$result> {
                Ok(Context::chosen(context, t)?.settings(t).$settings_name(&self.number))
            })*
        }

        #[methods(predicates)]
        impl Context {
            $($(#[$doc])* fn $name(&self, a: Operand<'_>) -> bool {
                a.$name()
            })*

            $($(#[$settings_doc])* fn $settings_name(&self, a: Operand<'_>, t: &mut Thread) -> $result {
                self.settings(t).$settings_name(&a)
            })*
        }
    };
}

predicates! {
    number {
        /// Whether the number is neither an infinity nor a NaN.
        is_finite;
        /// Whether the number is an infinity.
        is_infinite;
        /// Whether the number is a NaN of either kind.
        is_nan;
        /// Whether the number is a quiet NaN.
        is_qnan;
        /// Whether the number is a signaling NaN.
        is_snan;
        /// Whether the number has a minus sign, which zeros and NaNs can have too.
        is_signed;
        /// Whether the number is a zero.
        is_zero;
    }
    settings {
        /// Whether the number is finite and not zero, with its first digit at or above `Emin`.
        is_normal -> bool;
        /// Whether the number is not zero, and has its first digit below `Emin`.
        is_subnormal -> bool;
        /// `'NaN'`, `'sNaN'`, or a sign followed by `Infinity`, `Normal`, `Subnormal` or `Zero`.
        number_class -> String;
    }
}

/// Runs an operation with a rounding in place of the context's.
#[inline(always)]
fn with_rounding(
    rounding: Nullable<Rounding>,
    context: Nullable<&Value>,
    t: &mut Thread,
    operation: impl FnOnce(&mut Arithmetic<'_>) -> PyResult<Number>,
) -> PyResult<Value> {
    Context::chosen(context, t)?.compute(t, |arithmetic| {
        arithmetic.settings.rounding = rounding.0.unwrap_or(arithmetic.settings.rounding);
        operation(arithmetic)
    })
}

#[methods(other_operations)]
impl Decimal {
    /// The number, rounded to the exponent of `exp`.
    ///
    /// ```text
    /// >>> Decimal('7.325').quantize(Decimal('0.01'), ROUND_HALF_UP)
    /// Decimal('7.33')
    /// ```
    fn quantize(
        &self,
        #[named] exp: Operand<'_>,
        rounding: Nullable<Rounding>,
        context: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        everyday::quantize(&*Context::chosen(context, t)?, &self.number, &exp, rounding.0, t)
    }

    /// The number rounded to an integer, with `Inexact` and `Rounded` signalled as they apply.
    fn to_integral_exact(
        &self,
        #[named] rounding: Nullable<Rounding>,
        context: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        with_rounding(rounding, context, t, |arithmetic| arithmetic.to_integral_exact(&self.number))
    }

    /// The number rounded to an integer, without signalling `Inexact` or `Rounded`.
    fn to_integral_value(
        &self,
        #[named] rounding: Nullable<Rounding>,
        context: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        with_rounding(rounding, context, t, |arithmetic| arithmetic.to_integral_value(&self.number))
    }

    /// The same as `to_integral_value`.
    fn to_integral(
        &self,
        #[named] rounding: Nullable<Rounding>,
        context: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        self.to_integral_value(rounding, context, t)
    }

    /// `self * other + third`, rounded once.
    ///
    /// ```text
    /// >>> Decimal('1.5').fma(4, 1)
    /// Decimal('7.0')
    /// ```
    fn fma(
        &self,
        #[named] other: Operand<'_>,
        third: Operand<'_>,
        context: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        Context::chosen(context, t)?.fma(Operand(std::borrow::Cow::Borrowed(&self.number)), other, third, t)
    }

    /// The number without its sign, not rounded.
    fn copy_abs(&self) -> Value {
        Decimal::of(self.number.with_sign(false))
    }

    /// The number with the other sign, not rounded.
    fn copy_negate(&self) -> Value {
        Decimal::of(self.number.with_sign(!self.number.is_negative))
    }

    /// The number with the sign of `other`, not rounded.
    ///
    /// ```text
    /// >>> Decimal('4.20').copy_sign(-1)
    /// Decimal('-4.20')
    /// ```
    fn copy_sign(&self, #[named] other: Operand<'_>, context: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
        Context::chosen(context, t).map(|_| Decimal::of(self.number.with_sign(other.is_negative)))
    }

    /// Whether the two have the same exponent, or are both infinite, or are both NaNs.
    fn same_quantum(&self, #[named] other: Operand<'_>, context: Nullable<&Value>, t: &mut Thread) -> PyResult<bool> {
        Context::chosen(context, t).map(|_| self.number.has_same_quantum(&other))
    }
}

#[methods(other_operations)]
impl Context {
    /// `a`, rounded to the exponent of `b`.
    fn quantize(&self, a: Operand<'_>, b: Operand<'_>, t: &mut Thread) -> PyResult<Value> {
        everyday::quantize(self, &a, &b, None, t)
    }

    /// `divmod(a, b)`.
    fn divmod(&self, a: Operand<'_>, b: Operand<'_>, t: &mut Thread) -> PyResult<Value> {
        divmod_in(self, &a, &b, t)
    }

    /// `a ** b`, or with `modulo` the exact remainder of that. All three must then be integers.
    fn power(
        &self,
        #[named] a: Operand<'_>,
        b: Operand<'_>,
        modulo: Nullable<Operand<'_>>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        power_in(self, &a, &b, modulo.0.as_deref(), t)
    }

    /// The same as `to_integral_value`.
    fn to_integral(&self, a: Operand<'_>, t: &mut Thread) -> PyResult<Value> {
        self.to_integral_value(a, t)
    }

    /// The number without its sign, not rounded.
    fn copy_abs(&self, a: Operand<'_>) -> Value {
        Decimal::of(a.with_sign(false))
    }

    /// The number with the other sign, not rounded.
    fn copy_negate(&self, a: Operand<'_>) -> Value {
        Decimal::of(a.with_sign(!a.is_negative))
    }

    /// `a` with the sign of `b`, not rounded.
    fn copy_sign(&self, a: Operand<'_>, b: Operand<'_>) -> Value {
        Decimal::of(a.with_sign(b.is_negative))
    }

    /// Whether the two have the same exponent, or are both infinite, or are both NaNs.
    fn same_quantum(&self, a: Operand<'_>, b: Operand<'_>) -> bool {
        a.has_same_quantum(&b)
    }

    /// `Decimal(10)`.
    fn radix(&self) -> Value {
        Decimal::of(10.into())
    }
}

#[methods(conversions)]
impl Context {
    /// As `Decimal(num)`, but rounded. A string may have no underscores, and no white space around it.
    fn create_decimal(this: &Ref<Self>, #[default("0".into())] num: Value, t: &mut Thread) -> PyResult<Value> {
        convert::rounded(&num, this, t)
    }

    /// As `Decimal.from_float(f)`, but rounded.
    fn create_decimal_from_float(&self, f: &Value, t: &mut Thread) -> PyResult<Value> {
        let number = convert::from_float_or_int(f, t)?;
        self.compute(t, |arithmetic| arithmetic.round(number))
    }

    /// The number rounded. Unlike `plus`, it keeps the sign of a zero, and lets a signaling NaN through.
    fn _apply(&self, a: Operand<'_>, t: &mut Thread) -> PyResult<Value> {
        self.compute(t, |arithmetic| arithmetic.round(a.0.into_owned()))
    }

    /// The number as a `Decimal`, not rounded.
    fn copy_decimal(&self, a: &Value, t: &mut Thread) -> PyResult<Value> {
        Ok(if a.is_a::<Decimal>() { a.clone() } else { Decimal::of(a.convert::<Operand<'_>>(t)?.0.into_owned()) })
    }

    /// The number itself, since each has only one encoding.
    fn canonical(&self, a: &Value) -> PyResult<Value> {
        self.is_canonical(a).map(|_| a.clone())
    }

    /// `True` for every `Decimal`.
    fn is_canonical(&self, a: &Value) -> PyResult<bool> {
        if a.is_a::<Decimal>() { Ok(true) } else { Err(type_error("argument must be a Decimal")) }
    }

    /// The number as `str` writes it.
    fn to_sci_string(&self, a: Operand<'_>, t: &mut Thread) -> PyResult<Ref<Str>> {
        text::to_str(&a, Notation::Scientific, |t| Ok(self.settings(t).has_capitals), t)
    }

    /// The number as a string whose exponent, if it has one, is a multiple of three.
    fn to_eng_string(&self, a: Operand<'_>, t: &mut Thread) -> PyResult<Ref<Str>> {
        text::to_str(&a, Notation::Engineering, |t| Ok(self.settings(t).has_capitals), t)
    }
}
