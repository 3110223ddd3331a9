//! `__format__` for `int`, `float` and `complex`.

use crate::builtins::{
    Complex, Notation, float_digits, float_repr, int_digits, int_to_float, radix_prefix, raise_case,
};
use crate::prelude::*;
use crate::text::{Align, Direction, FormatSpec, run_length};

fn is_float_kind(kind: Option<char>) -> bool {
    matches!(kind, Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%'))
}

fn format_int(this: &Value, spec: &FormatSpec, t: &mut Thread) -> PyResult<Ref<Str>> {
    let number = this.as_big().unwrap_or_default();
    let radix = match spec.kind {
        Some('b') => 2,
        Some('o') => 8,
        Some('c' | 'd' | 'n') => 10,
        Some('x' | 'X') => 16,
        kind if is_float_kind(kind) => return format_float(int_to_float(&number)?, spec, true, t),
        _ => return Err(spec.unknown_kind(this)),
    };
    if spec.precision.is_some() {
        return Err(value_error("Precision not allowed in integer format specifier"));
    }
    if spec.no_negative_zero {
        return Err(value_error("Negative zero coercion (z) not allowed in integer format specifier"));
    }
    if spec.kind == Some('c') {
        return match this.convert::<i64>(t) {
            _ if spec.sign.is_some() => Err(value_error("Sign not allowed with integer format specifier 'c'")),
            _ if spec.alternate => Err(value_error("Alternate form (#) not allowed with integer format specifier 'c'")),
            Ok(code @ 0..0x11_0000) => spec.pad(Str::from_char(code as u32).as_text(), t),
            code => code.and(Err(overflow_error("%c arg not in range(0x110000)"))),
        };
    }
    let mut digits = int_digits(&number, radix, t)?;
    let mut prefix = radix_prefix(radix);
    if spec.kind == Some('X') {
        digits.make_ascii_uppercase();
        prefix = "0X";
    }
    spec.number(*number < IBig::ZERO, if spec.alternate { prefix } else { "" }, &digits, t)
}

/// `keeps_point` says whether a whole number with no presentation type ends in `.0`.
fn format_float(number: f64, spec: &FormatSpec, keeps_point: bool, t: &mut Thread) -> PyResult<Ref<Str>> {
    let precision = spec.precision.unwrap_or(6);
    if i32::try_from(precision).is_err() {
        return Err(value_error("precision too big"));
    }
    let mut body = match spec.kind {
        Some('e' | 'E') => float_digits(number, Notation::Exponent, precision, spec.alternate, t)?,
        Some('f' | 'F') => float_digits(number, Notation::Fixed, precision, spec.alternate, t)?,
        Some('%') => float_digits(number * 100.0, Notation::Fixed, precision, spec.alternate, t)? + "%",
        None if spec.precision.is_none() => match float_repr(number.abs()) {
            text if spec.alternate && !text.contains('.') => text.replace('e', ".e"),
            text if !keeps_point && text.ends_with(".0") => text[..text.len() - 2 + usize::from(spec.alternate)].into(),
            text => text,
        },
        None if keeps_point => float_digits(number, Notation::GeneralWithPoint, precision, spec.alternate, t)?,
        _ => float_digits(number, Notation::General, precision, spec.alternate, t)?,
    };
    let drops_sign = spec.no_negative_zero
        && body[run_length(body.as_bytes(), Direction::Forward, |byte| matches!(byte, b'0' | b'.'), t)?..]
            .chars()
            .next()
            .is_none_or(|next| "e%".contains(next));
    if spec.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
        raise_case(&mut body);
    }
    spec.number(number.is_sign_negative() && !number.is_nan() && !drops_sign, "", &body, t)
}

fn format_complex(number: Complex, spec: &FormatSpec, t: &mut Thread) -> PyResult<Ref<Str>> {
    if spec.fill == u32::from('0') {
        return Err(value_error("Zero padding is not allowed in complex format specifier"));
    }
    if spec.align == Align::AfterSign {
        return Err(value_error("'=' alignment flag is not allowed in complex format specifier"));
    }
    let mut part = |part: f64, sign| format_float(part, &FormatSpec { width: 0, sign, ..spec.clone() }, false, t);
    let mut text = TextBuf::new();
    match spec.kind {
        None if number.real.to_bits() == 0 => write!(text, "{}j", part(number.imag, spec.sign)?),
        None => write!(text, "({}{}j)", part(number.real, spec.sign)?, part(number.imag, Some('+'))?),
        Some(_) => write!(text, "{}{}j", part(number.real, spec.sign)?, part(number.imag, Some('+'))?),
    }
    spec.pad(text.finish()?.as_text(), t)
}

#[methods(formatting)]
impl Int {
    /// The number as text, laid out as `format_spec` says.
    fn __format__(this: &Value, format_spec: Text, t: &mut Thread) -> PyResult<Ref<Str>> {
        if format_spec.is_empty() {
            return this.str(t);
        }
        format_int(this, &FormatSpec::parse(format_spec, this, Some('d'), Align::Right)?, t)
    }
}

#[methods(formatting)]
impl Float {
    /// The number as text, laid out as `format_spec` says.
    fn __format__(this: &Value, format_spec: Text, t: &mut Thread) -> PyResult<Ref<Str>> {
        match FormatSpec::parse(format_spec, this, None, Align::Right)? {
            _ if format_spec.is_empty() => this.str(t),
            spec if is_float_kind(spec.kind) || matches!(spec.kind, None | Some('n')) => {
                format_float(this.to_f64(t)?, &spec, true, t)
            }
            spec => Err(spec.unknown_kind(this)),
        }
    }
}

#[methods(formatting)]
impl Complex {
    /// The number as text, laid out as `format_spec` says.
    fn __format__(this: &Value, format_spec: Text, t: &mut Thread) -> PyResult<Ref<Str>> {
        match FormatSpec::parse(format_spec, this, None, Align::Right)? {
            _ if format_spec.is_empty() => this.str(t),
            spec if matches!(spec.kind, None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n')) => {
                format_complex(this.to_complex(t)?, &spec, t)
            }
            spec => Err(spec.unknown_kind(this)),
        }
    }
}
