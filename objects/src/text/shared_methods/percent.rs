//! Formatting with `%`.

use super::{Kind, Subject, first_char};
use crate::builtins::{ByteArray, Notation, float_digits, int_digits};
use crate::exceptions::TypeError;
use crate::prelude::*;
use crate::text::{Direction, Scratch, append_repeated, extend, find_now, repeat};

#[derive(Default)]
struct Conversion {
    is_left_aligned: bool,
    has_zeros: bool,
    alternate: bool,
    /// What a number that is not negative starts with.
    sign: &'static str,
    width: usize,
    precision: Option<usize>,
}

struct Formatter<'a> {
    kind: Kind,
    template: &'a [u8],
    offset: usize,
    arguments: std::slice::Iter<'a, Value>,
    mapping: Option<&'a Value>,
    /// What a `(key)` found, which stands in for the arguments.
    keyed: Option<Value>,
    out: Scratch,
}

pub fn format(this: &Value, arguments: &Value, t: &mut Thread) -> PyResult<Value> {
    let subject = Subject::of(this, t)?;
    let (kind, template, tuple) = (subject.kind, &*subject.bytes, arguments.downcast::<Tuple>());
    if let (b"%s", [only]) = (template, tuple.map_or(std::slice::from_ref(arguments), |tuple| tuple.items()))
        && kind.is_text()
        && only.is_exactly::<Str>()
    {
        return Ok(only.clone());
    }
    let _pinned = if kind == Kind::Array && template.contains(&b'%') { pin_for(this, arguments, t)? } else { None };
    let is_string =
        || arguments.is_a::<Str>() || !kind.is_text() && (arguments.is_a::<Bytes>() || arguments.is_a::<ByteArray>());
    let mut formatter = Formatter {
        kind,
        template,
        offset: 0,
        arguments: tuple.map_or(std::slice::from_ref(arguments), |tuple| tuple.items()).iter(),
        mapping: (tuple.is_none() && !is_string() && arguments.has_special(name!("__getitem__"), t))
            .then_some(arguments),
        keyed: None,
        out: Scratch::new(),
    };
    while let Some(literal) = find_now(&template[formatter.offset..], b"%", Direction::Forward) {
        t.poll()?;
        extend(&mut formatter.out, &template[formatter.offset..][..literal])?;
        formatter.offset += literal + 1;
        if formatter.take(b'%') {
            memory::push(&mut formatter.out, b'%')?;
        } else if !formatter.plain_field(t)? {
            formatter.field(t)?;
        }
    }
    if formatter.arguments.len() > 0 && formatter.mapping.is_none() {
        let noun = if kind.is_text() { "string" } else { "bytes" };
        return Err(type_error(format!("not all arguments converted during {noun} formatting")));
    }
    extend(&mut formatter.out, &template[formatter.offset..])?;
    kind.adopt(formatter.out)
}

/// Only callbacks are barred from resizing a `bytearray`; other threads are not.
fn pin_for(this: &Value, arguments: &Value, t: &mut Thread) -> PyResult<Option<crate::builtins::buffer::Export>> {
    let arguments = arguments.downcast::<Tuple>().map_or(std::slice::from_ref(arguments), |tuple| tuple.items());
    if arguments.iter().any(|argument| argument.class().is_heap_class()) { super::pin(this, t) } else { Ok(None) }
}

impl Formatter<'_> {
    fn peek(&self) -> Option<u8> {
        self.template.get(self.offset).copied()
    }

    fn take(&mut self, wanted: u8) -> bool {
        let is_there = self.peek() == Some(wanted);
        self.offset += usize::from(is_there);
        is_there
    }

    fn argument(&mut self) -> PyResult<Value> {
        let next = self.keyed.take().or_else(|| self.arguments.next().cloned());
        next.ok_or_else(|| type_error("not enough arguments for format string"))
    }

    fn look_up_key(&mut self, t: &mut Thread) -> PyResult<()> {
        let mapping = self.mapping.ok_or_else(|| type_error("format requires a mapping"))?;
        let (rest, mut depth) = (&self.template[self.offset..], 1);
        let closes = |byte: &u8| {
            depth += isize::from(*byte == b'(') - isize::from(*byte == b')');
            depth == 0
        };
        let len = rest.iter().position(closes).ok_or_else(|| value_error("incomplete format key"))?;
        self.offset += len + 1;
        let key = if self.kind.is_text() { self.kind } else { Kind::Bytes }.make(&rest[..len])?;
        (self.keyed, self.arguments) = (Some(mapping.get_item(&key, t)?), [].iter());
        Ok(())
    }

    /// A width or a precision, in digits or from the arguments.
    fn size<T: TryFrom<isize> + for<'a> FromArg<'a>>(&mut self, what: &str, t: &mut Thread) -> PyResult<T> {
        if self.take(b'*') {
            let size = self.argument()?;
            return if size.is_int() { size.convert(t) } else { Err(type_error("* wants int")) };
        }
        let mut size = Some(0_isize);
        while let Some(digit @ b'0'..=b'9') = self.peek() {
            size = size.and_then(|size| size.checked_mul(10)?.checked_add((digit - b'0').into()));
            self.offset += 1;
        }
        size.and_then(|size| size.try_into().ok()).ok_or_else(|| value_error(format!("{what} too big")))
    }

    fn conversion(&mut self, t: &mut Thread) -> PyResult<Conversion> {
        let mut conversion = Conversion::default();
        loop {
            match self.peek() {
                Some(b'-') => conversion.is_left_aligned = true,
                Some(b'+') => conversion.sign = "+",
                Some(b' ') => conversion.sign = conversion.sign.max(" "),
                Some(b'#') => conversion.alternate = true,
                Some(b'0') => conversion.has_zeros = true,
                _ => break,
            }
            self.offset += 1;
        }
        let width: isize = self.size("width", t)?;
        conversion.width = width.unsigned_abs();
        conversion.is_left_aligned |= width < 0;
        if self.take(b'.') {
            conversion.precision =
                Some(self.size::<i32>(if self.kind.is_text() { "precision" } else { "prec" }, t)?.max(0) as usize);
        }
        let _length_modifier = self.take(b'h') || self.take(b'l') || self.take(b'L');
        Ok(conversion)
    }

    /// Looks up any key, and does a bare `%s`, `%r` or `%d`, which most fields are. Says whether it was one.
    #[inline(always)]
    fn plain_field(&mut self, t: &mut Thread) -> PyResult<bool> {
        if self.take(b'(') {
            self.look_up_key(t)?;
        }
        let value = self.keyed.as_ref().or(self.arguments.as_slice().first());
        let Some(value) = value.filter(|_| self.kind.is_text()) else { return Ok(false) };
        match (self.peek(), value.exact::<Str>(), value.as_small_int()) {
            (Some(b's'), Some(text), _) => extend(&mut self.out, text.as_bytes())?,
            (Some(b's' | b'd' | b'r'), _, Some(number)) => {
                extend(&mut self.out, itoa::Buffer::new().format(number).as_bytes())?
            }
            (Some(b's'), ..) => extend(&mut self.out, value.str(t)?.as_bytes())?,
            (Some(b'r'), ..) => extend(&mut self.out, value.repr(t)?.as_bytes())?,
            _ => return Ok(false),
        }
        if self.keyed.take().is_none() {
            self.arguments.next();
        }
        self.offset += 1;
        Ok(true)
    }

    #[inline(never)]
    fn field(&mut self, t: &mut Thread) -> PyResult<()> {
        let mut conversion = self.conversion(t)?;
        let letter = self.peek().ok_or_else(|| value_error("incomplete format"))?;
        let (value, is_text) = (self.argument()?, self.kind.is_text());
        let shown: Value = match letter {
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => return self.integer(&value, letter, &conversion, t),
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => return self.float(&value, letter, &conversion, t),
            b's' if is_text => value.str(t)?.into(),
            b'r' if is_text => value.repr(t)?.into(),
            b'r' | b'a' => value.ascii(t)?.into(),
            b's' | b'b' if !is_text => as_bytes(value, t)?,
            b'c' => {
                conversion.precision = None;
                if is_text { as_character(value, t)? } else { as_byte(value, t)? }
            }
            _ => return Err(self.unsupported(letter)),
        };
        let shown = Subject::of(&shown, t)?;
        let len = shown.unit_count().min(conversion.precision.unwrap_or(usize::MAX));
        let end = shown.value.downcast::<Str>().map_or(len, |text| text.byte_offset(len));
        conversion.has_zeros = false;
        self.emit("", &shown.bytes[..end], len, &conversion, t)
    }

    fn unsupported(&self, letter: u8) -> Raised {
        let (before, rest) = self.template.split_at(self.offset);
        let (code, index) = match self.kind {
            Kind::Wide => (first_char(rest).unwrap_or_default(), Text::from_encoded(before).char_count()),
            _ => (letter.into(), self.offset),
        };
        let shown = if (31..127).contains(&code) || !self.kind.is_text() { letter.into() } else { '?' };
        value_error(format!("unsupported format character '{shown}' ({code:#x}) at index {index}"))
    }

    /// Ends a field with `head`, then `body` of `len` characters, padded.
    fn emit(&mut self, head: &str, body: &[u8], len: usize, conversion: &Conversion, t: &mut Thread) -> PyResult<()> {
        self.offset += 1;
        let has_zeros = conversion.has_zeros && !conversion.is_left_aligned;
        let missing = conversion.width.saturating_sub(head.len() + len);
        let (before, zeros, after) = match () {
            () if conversion.is_left_aligned => (0, 0, missing),
            () if has_zeros => (0, missing, 0),
            () => (missing, 0, 0),
        };
        for (fill, count, part) in [(b" ", before, head.as_bytes()), (b"0", zeros, body), (b" ", after, &[])] {
            if count > 0 {
                append_repeated(&mut self.out, fill, count, t)?;
            }
            extend(&mut self.out, part)?;
        }
        Ok(())
    }

    fn integer(&mut self, value: &Value, letter: u8, conversion: &Conversion, t: &mut Thread) -> PyResult<()> {
        let (radix, prefix) = match letter {
            b'o' => (8, "0o"),
            b'x' => (16, "0x"),
            b'X' => (16, "0X"),
            _ => (10, ""),
        };
        let number = match radix {
            10 if !value.is_int() && value.has_special(name!("__int__"), t) => {
                Int::class().as_value().call1(value, t).and_then(|number| number.to_big(t))
            }
            _ => value.to_big(t),
        };
        let number = number.catch::<TypeError>()?.ok_or_else(|| {
            let wanted = if radix == 10 { "a real number" } else { "an integer" };
            type_error(format!("%{} format: {wanted} is required, not {}", char::from(letter), value.type_name()))
        })?;
        let mut digits = match i64::try_from(&number) {
            Ok(small) if radix == 10 => small.unsigned_abs().to_string(),
            _ => int_digits(&number, radix, t)?,
        }
        .into_bytes();
        if letter == b'X' {
            digits.make_ascii_uppercase();
        }
        if let Some(precision) = conversion.precision.filter(|precision| *precision > digits.len()) {
            if precision > i32::MAX as usize - 3 {
                return Err(overflow_error("precision too large"));
            }
            let mut padded = repeat(b"0", precision - digits.len(), t)?;
            extend(&mut padded, &digits)?;
            digits = padded;
        }
        let sign = if number < IBig::ZERO { "-" } else { conversion.sign };
        self.emit(
            &[sign, if conversion.alternate { prefix } else { "" }].concat(),
            &digits,
            digits.len(),
            conversion,
            t,
        )
    }

    fn float(&mut self, value: &Value, letter: u8, conversion: &Conversion, t: &mut Thread) -> PyResult<()> {
        let number = match value.to_f64(t) {
            Err(raised) if raised.is::<TypeError>() && !self.kind.is_text() => {
                return Err(type_error(format!("float argument required, not {}", value.type_name())));
            }
            number => number?,
        };
        let notation = match letter.to_ascii_lowercase() {
            b'e' => Notation::Exponent,
            b'f' => Notation::Fixed,
            _ => Notation::General,
        };
        let mut digits = float_digits(number, notation, conversion.precision.unwrap_or(6), conversion.alternate, t)?;
        if letter.is_ascii_uppercase() {
            crate::builtins::raise_case(&mut digits);
        }
        let sign = if number.is_sign_negative() && !number.is_nan() { "-" } else { conversion.sign };
        self.emit(sign, digits.as_bytes(), digits.len(), conversion, t)
    }
}

fn as_bytes(value: Value, t: &mut Thread) -> PyResult<Value> {
    if value.is_a::<Bytes>() || value.is_a::<ByteArray>() {
        return Ok(value);
    }
    match Bytes::from_special(&value, t)? {
        Some(bytes) => Ok(bytes.into()),
        None if value.has_buffer(t) => Ok(Bytes::from_object(&value, t)?.into()),
        None => Err(type_error(format!(
            "%b requires a bytes-like object, or an object that implements __bytes__, not '{}'",
            value.type_name()
        ))),
    }
}

fn as_character(value: Value, t: &mut Thread) -> PyResult<Value> {
    let given = match value.downcast::<Str>().map(|text| text.char_count()) {
        Some(1) => return Ok(value),
        Some(len) => format!("a string of length {len}"),
        None => match value.to_clamped_isize(t).catch::<TypeError>()? {
            Some(code @ 0..0x110000) => return Ok(Str::from_char(code as u32).into()),
            Some(_) => return Err(overflow_error("%c arg not in range(0x110000)")),
            None => value.class().dotted_name(),
        },
    };
    Err(type_error(format!("%c requires an int or a unicode character, not {given}")))
}

fn as_byte(value: Value, t: &mut Thread) -> PyResult<Value> {
    let given = match super::read(&value, t, <[u8]>::len) {
        1 if !value.is_a::<Str>() => return Ok(value),
        len if value.is_a::<Bytes>() => format!("a bytes object of length {len}"),
        len if value.is_a::<ByteArray>() => format!("a bytearray object of length {len}"),
        _ => match value.to_clamped_isize(t).catch::<TypeError>()? {
            Some(byte @ 0..256) => return Kind::Bytes.make(&[byte as u8]),
            Some(_) => return Err(overflow_error("%c arg not in range(256)")),
            None => value.class().dotted_name(),
        },
    };
    Err(type_error(format!("%c requires an integer in range(256) or a single byte, not {given}")))
}
