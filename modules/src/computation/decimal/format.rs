//! `Decimal.__format__`.

use pyweft_objects::exceptions::{DeprecationWarning, ValueError};
use pyweft_objects::prelude::*;
use pyweft_objects::text::{Align, Direction, FormatSpec, run_length};

use super::arithmetic::{MAX_PREC, Number, Rounding, Settings, push_zeros};
use super::text::{is_plain, write_exponent, write_special, write_with_point};

/// In a locale's grouping, this size ends the groups.
const NO_MORE_GROUPS: u8 = i8::MAX as u8;

/// Reads a specification, and says whether it has the `0` flag. Unlike a float's, that cannot go with an alignment.
fn parse(text: &Str, subject: &Value, settings: Settings) -> PyResult<(FormatSpec, bool)> {
    let invalid = || value_error("invalid format string");
    let default_kind = if settings.has_capitals { 'G' } else { 'g' };
    let spec = FormatSpec::parse(text.as_text(), subject, Some(default_kind), Align::Right);
    let spec = spec.catch::<ValueError>()?.ok_or_else(invalid)?;
    let is_among = |code: u32, set: &str| set.chars().any(|member| u32::from(member) == code);
    let alignment = [1, 0].into_iter().find(|index| text.char_at(*index).is_some_and(|code| is_among(code, "<>=^")));
    let mut rest = text.as_text().chars().skip(alignment.map_or(0, |index| index + 1));
    let pads_with_zeros = rest.find(|code| !is_among(*code, "+- z#")) == Some('0'.into());
    if (pads_with_zeros && alignment.is_some())
        || !spec.kind.is_some_and(|kind| "eEfFgGnN%".contains(kind))
        || spec.width.max(spec.precision.unwrap_or(0)) > MAX_PREC as usize
    {
        return Err(invalid());
    }
    Ok((spec, pads_with_zeros))
}

/// Rounds to at most this many significant digits.
fn with_digits(number: &Number, digits: i64, rounding: Rounding, t: &mut Thread) -> PyResult<Number> {
    let mut number = number.clone();
    // A carry adds a digit, which the second pass drops.
    while number.coefficient.digits() > digits {
        number = number.rescaled(number.adjusted() + 1 - digits, rounding, t)?.0;
    }
    Ok(number)
}

/// Appends a finite number without its sign, and says whether it has come out as zero.
fn write_finite(
    number: &Number,
    spec: &FormatSpec,
    rounding: Rounding,
    out: &mut Vec<u8>,
    t: &mut Thread,
) -> PyResult<bool> {
    let (kind, precision) = (spec.kind.unwrap_or_default(), spec.precision.map(|precision| precision as i64));
    let mut number = Number { exponent: number.exponent + if kind == '%' { 2 } else { 0 }, ..number.clone() };
    let (point, least_places) = match (kind, precision) {
        ('e' | 'E', None) => (1, 0),
        ('e' | 'E', Some(places)) if number.is_zero() => (1 - places, places),
        ('e' | 'E', Some(places)) => {
            number = with_digits(&number, places + 1, rounding, t)?;
            (1, places)
        }
        ('f' | 'F' | '%', _) => {
            if let Some(places) = precision.filter(|places| number.exponent < -places) {
                number = number.rescaled(-places, rounding, t)?.0;
            }
            if number.is_zero() {
                number.exponent = number.exponent.min(0);
            }
            (number.adjusted() + 1, precision.unwrap_or(0))
        }
        _ => {
            number = with_digits(&number, precision.unwrap_or(i64::MAX).max(1), rounding, t)?;
            (if is_plain(&number) { number.adjusted() + 1 } else { 1 }, 0)
        }
    };
    write_with_point(&number.coefficient, point, out, t)?;
    let places = (number.coefficient.digits() - point).max(0);
    if places == 0 && (least_places > 0 || spec.alternate) {
        memory::push(out, b'.')?;
    }
    push_zeros(out, least_places - places, t)?;
    let exponent = number.adjusted() + 1 - point;
    if exponent != 0 || matches!(kind, 'e' | 'E') {
        write_exponent(exponent, kind.is_ascii_uppercase(), out)?;
    }
    Ok(number.is_zero())
}

/// Lays out `body` by a dictionary like `localeconv()`'s, with zeros before it until it is `width` characters wide.
fn localize(body: &str, conventions: &Value, width: usize, t: &mut Thread) -> PyResult<Ref<Str>> {
    let conventions = conventions.downcast::<Dict>().ok_or_else(|| type_error("optional argument must be a dict"))?;
    let mut entry = |key: &str, default: &str| {
        conventions.get(&key.into(), t)?.unwrap_or_else(|| default.into()).convert::<Ref<Str>>(t)
    };
    let (point, separator, sizes) = (entry("decimal_point", ".")?, entry("thousands_sep", "")?, entry("grouping", "")?);
    if point.char_count() != 1 || separator.char_count() > 1 || !sizes.is_ascii() {
        return Err(value_error("invalid override dict"));
    }
    let (mut digits, tail) =
        body.as_bytes().split_at(run_length(body.as_bytes(), Direction::Forward, |byte| byte.is_ascii_digit(), t)?);
    let (mut backwards, mut missing) = (Vec::new(), width.saturating_sub(tail.len()));
    let (mut sizes, mut size) = (sizes.as_bytes().iter().take_while(|size| **size != 0), usize::MAX);
    memory::reserve(&mut backwards, missing)?;
    while !digits.is_empty() || missing > 0 {
        t.poll()?;
        size = sizes.next().map_or(size, |next| if *next == NO_MORE_GROUPS { usize::MAX } else { usize::from(*next) });
        if !backwards.is_empty() {
            separator.as_bytes().iter().rev().try_for_each(|byte| memory::push(&mut backwards, *byte))?;
            missing = missing.saturating_sub(separator.char_count());
        }
        let count = size.min(digits.len().max(missing).max(1));
        memory::reserve(&mut backwards, count)?;
        backwards.extend(digits.iter().rev().chain(std::iter::repeat(&b'0')).take(count));
        (digits, missing) = (&digits[..digits.len().saturating_sub(count)], missing.saturating_sub(count));
    }
    backwards.reverse();
    match tail {
        [b'.', rest @ ..] => Str::concatenate(&[&backwards, point.as_bytes(), rest]),
        _ => Str::concatenate(&[&backwards, tail]),
    }
}

/// `subject` holds `number`. `conventions` takes the place of the locale.
pub fn format_number(
    subject: &Value,
    number: &Number,
    text: &Str,
    conventions: Option<&Value>,
    settings: Settings,
    t: &mut Thread,
) -> PyResult<Ref<Str>> {
    let (mut spec, pads_with_zeros) = parse(text, subject, settings)?;
    let (mut body, mut is_negative) = (Vec::new(), number.is_negative);
    if number.is_finite() {
        is_negative &= !(write_finite(number, &spec, settings.rounding, &mut body, t)? && spec.no_negative_zero);
    } else {
        write_special(number, &mut body, t)?;
    }
    if spec.kind == Some('%') {
        memory::push(&mut body, b'%')?;
    }
    if spec.kind == Some('N') {
        t.warn::<DeprecationWarning>("Format specifier 'N' is deprecated and slated for removal in Python 3.18")?;
        spec.kind = Some('n');
    }
    let body = Str::from_ascii(&body)?;
    let body = body.to_str()?;
    let padding = FormatSpec { grouping: None, fraction_grouping: None, kind: None, ..spec.clone() };
    match conventions {
        _ if !number.is_finite() && pads_with_zeros => {
            FormatSpec { fill: ' '.into(), align: Align::Right, ..padding }.number(is_negative, "", body, t)
        }
        _ if !number.is_finite() => padding.number(is_negative, "", body, t),
        Some(conventions) => {
            let sign_width = usize::from(is_negative || matches!(spec.sign, Some('+' | ' ')));
            let width = if pads_with_zeros { spec.width.saturating_sub(sign_width) } else { 0 };
            padding.number(is_negative, "", localize(body, conventions, width, t)?.to_str()?, t)
        }
        // A float groups a fill of zeros as well, but a decimal does so only for the `0` flag.
        None if !pads_with_zeros && spec.fill == u32::from('0') => {
            let grouped = FormatSpec { width: 0, sign: None, ..spec }.number(false, "", body, t)?;
            padding.number(is_negative, "", grouped.to_str()?, t)
        }
        None => spec.number(is_negative, "", body, t),
    }
}
