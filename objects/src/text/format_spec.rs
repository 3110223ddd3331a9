//! The format specification mini-language, and laying out text and numbers by it.

use std::borrow::Cow;

use super::unicode::decimal_value;
use super::{Direction, run_length};
use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
    Center,
    /// The padding goes between the sign and the digits.
    AfterSign,
}

/// `[[fill]align][sign][z][#][0][width][grouping][.precision[grouping]][kind]`
#[derive(Clone, Debug)]
pub struct FormatSpec {
    pub fill: u32,
    pub align: Align,
    /// `+`, `-` or a space.
    pub sign: Option<char>,
    pub no_negative_zero: bool,
    pub alternate: bool,
    pub width: usize,
    /// `,` or `_`.
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub fraction_grouping: Option<char>,
    /// The presentation type, or the default given to `parse`.
    pub kind: Option<char>,
}

fn alignment(code: u32) -> Option<Align> {
    match char::from_u32(code)? {
        '<' => Some(Align::Left),
        '>' => Some(Align::Right),
        '^' => Some(Align::Center),
        '=' => Some(Align::AfterSign),
        _ => None,
    }
}

struct Reader<'a>(super::Chars<'a>);

impl Reader<'_> {
    fn take<T>(&mut self, accept: impl FnOnce(u32) -> Option<T>) -> Option<T> {
        let mut ahead = self.0.clone();
        let taken = accept(ahead.next()?)?;
        self.0 = ahead;
        Some(taken)
    }

    fn one_of(&mut self, wanted: &[char]) -> Option<char> {
        self.take(|code| wanted.iter().copied().find(|candidate| *candidate as u32 == code))
    }

    fn number(&mut self) -> PyResult<Option<usize>> {
        let (mut number, mut count) = (None, 0);
        while let Some(digit) = self.take(decimal_value) {
            memory::pace(count)?;
            count += 1;
            let grown = number.unwrap_or(0_isize).checked_mul(10).and_then(|tens| tens.checked_add(digit.into()));
            number = Some(grown.ok_or_else(|| value_error("Too many decimal digits in format string"))?);
        }
        Ok(number.map(|number| number as usize))
    }

    fn grouping(&mut self) -> PyResult<Option<char>> {
        let Some(separator) = self.one_of(&[',', '_']) else { return Ok(None) };
        match self.one_of(&[if separator == ',' { '_' } else { ',' }]) {
            Some(_) => Err(value_error("Cannot specify both ',' and '_'.")),
            None => Ok(Some(separator)),
        }
    }
}

fn shown(kind: char) -> String {
    if ('!'..'\u{80}').contains(&kind) { kind.to_string() } else { format!("\\x{:x}", kind as u32) }
}

impl FormatSpec {
    /// `subject` is the value being formatted. Text aligns left by default, and numbers right.
    pub fn parse(spec: Text<'_>, subject: &Value, default_kind: Option<char>, default_align: Align) -> PyResult<Self> {
        let mut reader = Reader(spec.chars());
        let has_fill = spec.chars().nth(1).and_then(alignment).is_some();
        let mut fill = if has_fill { reader.0.next() } else { None };
        let mut align = reader.take(alignment);
        let sign = reader.one_of(&['+', '-', ' ']);
        let (no_negative_zero, alternate) = (reader.one_of(&['z']).is_some(), reader.one_of(&['#']).is_some());
        if !has_fill && reader.one_of(&['0']).is_some() {
            fill = Some('0'.into());
            align = align.or((default_align == Align::Right).then_some(Align::AfterSign));
        }
        let (width, grouping) = (reader.number()?.unwrap_or(0), reader.grouping()?);
        let (mut precision, mut fraction_grouping) = (None, None);
        if reader.one_of(&['.']).is_some() {
            (precision, fraction_grouping) = (reader.number()?, reader.grouping()?);
            if precision.is_none() && fraction_grouping.is_none() {
                return Err(value_error("Format specifier missing precision"));
            }
        }
        let kind = reader.0.next().map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
        if reader.0.next().is_some() {
            let class = subject.type_name();
            return Err(value_error(format!("Invalid format specifier '{spec}' for object of type '{class}'")));
        }
        let kind = kind.or(default_kind).filter(|kind| *kind != '\0' || default_kind.is_some());
        let refused = match (grouping, kind) {
            (_, None | Some('d' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')) => None,
            (Some('_'), Some('b' | 'o' | 'x' | 'X')) => None,
            (_, Some(kind)) => grouping.or(fraction_grouping.filter(|_| kind == 'n')).zip(Some(kind)),
        };
        if let Some((separator, kind)) = refused {
            return Err(value_error(format!("Cannot specify '{separator}' with '{}'.", shown(kind))));
        }
        let (fill, align) = (fill.unwrap_or(' '.into()), align.unwrap_or(default_align));
        Ok(Self { fill, align, sign, no_negative_zero, alternate, width, grouping, precision, fraction_grouping, kind })
    }

    /// The error for a presentation type that `subject` does not have.
    pub fn unknown_kind(&self, subject: &Value) -> Raised {
        let (kind, class) = (shown(self.kind.unwrap_or_default()), subject.type_name());
        value_error(format!("Unknown format code '{kind}' for object of type '{class}'"))
    }

    /// `head` then `text`, filled out to the width.
    fn pad_parts(&self, head: &str, text: Text<'_>, t: &mut Thread) -> PyResult<Ref<Str>> {
        let missing = if self.width == 0 { 0 } else { self.width.saturating_sub(head.len() + text.char_count()) };
        if missing == 0 {
            return Str::concatenate(&[head.as_bytes(), text.as_bytes()]);
        }
        let fill = Str::from_char(self.fill);
        let mut padding = super::Scratch::new();
        super::append_repeated(&mut padding, fill.as_bytes(), missing, t)?;
        let (before, after) = padding.split_at(match self.align {
            Align::Left => 0,
            Align::Center => missing / 2 * fill.as_bytes().len(),
            Align::Right | Align::AfterSign => padding.len(),
        });
        match self.align {
            Align::AfterSign => Str::concatenate(&[head.as_bytes(), before, text.as_bytes()]),
            _ => Str::concatenate(&[before, head.as_bytes(), text.as_bytes(), after]),
        }
    }

    /// `text`, filled out to the width.
    pub fn pad(&self, text: Text<'_>, t: &mut Thread) -> PyResult<Ref<Str>> {
        self.pad_parts("", text, t)
    }

    /// Lays out a number: its sign, `prefix` (such as "0x"), and `body` grouped and padded.
    /// `body` is ASCII with no sign, such as "1234.50e+07%", "ff" or "inf".
    pub fn number(&self, is_negative: bool, prefix: &str, body: &str, t: &mut Thread) -> PyResult<Ref<Str>> {
        let sign = match self.sign {
            _ if is_negative => "-",
            Some('+') => "+",
            Some(' ') => " ",
            _ => "",
        };
        let head = if prefix.is_empty() { Cow::from(sign) } else { [sign, prefix].concat().into() };
        if self.grouping.is_none() && self.fraction_grouping.is_none() && self.kind != Some('n') {
            return self.pad_parts(&head, body.into(), t);
        }
        let style = DigitStyle::of(self, t)?;
        let is_hex = matches!(self.kind, Some('x' | 'X'));
        let is_digit = |byte: u8| byte.is_ascii_digit() || is_hex;
        let (digits, rest) = body.split_at(run_length(body.as_bytes(), Direction::Forward, is_digit, t)?);
        let mut tail = TextBuf::new();
        if let Some(rest) = rest.strip_prefix('.') {
            let (fraction, rest) = rest.split_at(run_length(rest.as_bytes(), Direction::Forward, is_digit, t)?);
            tail.push(&style.point);
            for (index, group) in fraction.as_bytes().chunks(3).enumerate() {
                t.poll()?;
                self.fraction_grouping.filter(|_| index > 0).inspect(|separator| tail.push_char(*separator));
                tail.push(Text::from_encoded(group));
            }
            tail.push(rest);
        } else {
            tail.push(rest);
        }
        let has_zeros = self.fill == '0' as u32 && self.align == Align::AfterSign && !digits.is_empty();
        let least = if has_zeros { self.width.saturating_sub(head.len() + tail.as_text().char_count()) } else { 0 };
        let mut grouped = style.group(digits.as_bytes(), least, t)?;
        super::extend(&mut grouped, tail.as_text().as_bytes())?;
        self.pad_parts(&head, Text::from_encoded(&grouped), t)
    }
}

struct DigitStyle {
    point: String,
    separator: String,
    /// Group sizes from the right, as in C: a last zero repeats the one before it.
    sizes: Vec<usize>,
}

impl DigitStyle {
    fn of(spec: &FormatSpec, t: &mut Thread) -> PyResult<DigitStyle> {
        if spec.kind != Some('n') {
            let size = if matches!(spec.kind, Some('b' | 'o' | 'x' | 'X')) { 4 } else { 3 };
            let separator = spec.grouping.into_iter().collect();
            return Ok(DigitStyle { point: ".".to_owned(), separator, sizes: vec![size, 0] });
        }
        let locale = t.import_from("_locale", "localeconv")?.call0(t)?;
        let mut text = |key: &str| Ok::<_, Raised>(locale.get_item(&key.into(), t)?.str(t)?.to_string());
        let (point, separator) = (text("decimal_point")?, text("thousands_sep")?);
        let sizes = locale.get_item(&"grouping".into(), t)?.to_vec(t)?;
        Ok(DigitStyle { point, separator, sizes: sizes.iter().map(|size| size.convert(t)).collect::<PyResult<_>>()? })
    }

    /// Separates the digits, with zeros before them until they are `least` characters wide.
    fn group(&self, mut digits: &[u8], least: usize, t: &mut Thread) -> PyResult<Vec<u8>> {
        const NO_MORE_GROUPS: usize = i8::MAX as usize;
        let mut backwards = memory::with_capacity(least)?;
        let (mut sizes, mut size, mut missing) = (self.sizes.iter(), usize::MAX, least);
        while !digits.is_empty() || missing > 0 {
            t.poll()?;
            size = match sizes.next() {
                Some(&NO_MORE_GROUPS) => usize::MAX,
                Some(0) | None => size,
                Some(next) => *next,
            };
            if !backwards.is_empty() {
                memory::reserve(&mut backwards, self.separator.len())?;
                backwards.extend(self.separator.bytes().rev());
                missing = missing.saturating_sub(self.separator.chars().count());
            }
            let count = size.min(digits.len().max(missing).max(1));
            memory::reserve(&mut backwards, count)?;
            backwards.extend(digits.iter().rev().chain(std::iter::repeat(&b'0')).take(count));
            (digits, missing) = (&digits[..digits.len().saturating_sub(count)], missing.saturating_sub(count));
        }
        backwards.reverse();
        Ok(backwards)
    }
}
