//! Making constants, and writing them as Python does.

use std::fmt::{self, Write};

use dashu_int::IBig;

use super::Constant;

impl Constant {
    pub fn text(text: &str) -> Self {
        Self::Str(text.into())
    }

    pub(crate) fn integer(value: IBig) -> Self {
        i64::try_from(&value).map_or_else(|_| Self::BigInt(value.to_le_bytes().into()), Self::Int)
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Ellipsis => "ellipsis",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::BigInt(_) => "int",
            Self::Float(_) => "float",
            Self::Complex(..) => "complex",
            Self::Str(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::Tuple(_) => "tuple",
            Self::FrozenSet(_) => "frozenset",
            Self::Slice(_) => "slice",
            Self::Code(_) => "code",
        }
    }

    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::None => false,
            Self::Bool(value) => *value,
            Self::Int(value) => *value != 0,
            Self::Float(value) => *value != 0.0,
            Self::Complex(real, imaginary) => *real != 0.0 || *imaginary != 0.0,
            Self::Str(bytes) | Self::Bytes(bytes) => !bytes.is_empty(),
            Self::Tuple(items) | Self::FrozenSet(items) => !items.is_empty(),
            Self::Ellipsis | Self::BigInt(_) | Self::Slice(_) | Self::Code(_) => true,
        }
    }

    /// Appends bytes that only interchangeable constants share: `1`, `1.0` and `True` differ, as do the two zeros.
    pub fn write_identity(&self, key: &mut Vec<u8>) {
        key.extend(self.type_name().bytes());
        let mut nested = |items: &[Constant]| {
            key.extend(items.len().to_le_bytes());
            items.iter().for_each(|item| item.write_identity(key));
        };
        match self {
            Self::None | Self::Ellipsis => {}
            Self::Tuple(items) => nested(items),
            Self::FrozenSet(items) => {
                let identity = |item: &Constant| {
                    let mut own = Vec::new();
                    item.write_identity(&mut own);
                    own
                };
                let members: std::collections::BTreeSet<_> = items.iter().map(identity).collect();
                key.extend(members.len().to_le_bytes().into_iter().chain(members.into_iter().flatten()));
            }
            Self::Slice(parts) => nested(&parts[..]),
            Self::Bool(value) => key.push(u8::from(*value)),
            Self::Int(value) => key.extend([0].into_iter().chain(value.to_le_bytes())),
            Self::Float(value) => key.extend(value.to_le_bytes()),
            Self::Complex(real, imaginary) => key.extend(real.to_le_bytes().into_iter().chain(imaginary.to_le_bytes())),
            Self::BigInt(bytes) | Self::Str(bytes) | Self::Bytes(bytes) => {
                key.extend([1].into_iter().chain(bytes.len().to_le_bytes()));
                key.extend(bytes);
            }
            Self::Code(code) => key.extend(std::sync::Arc::as_ptr(code).addr().to_le_bytes()),
        }
    }
}

fn float_text(value: f64) -> String {
    let text = format!("{value:?}").to_lowercase();
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

/// The code points of a `Constant::Str`.
fn code_points(text: &[u8]) -> impl Iterator<Item = u32> {
    text.chunk_by(|_, next| next >> 6 == 2).map(|bytes| {
        let lead = u32::from(bytes[0]) & if bytes.len() == 1 { 0x7f } else { 0x7f >> bytes.len().min(7) };
        bytes[1..].iter().fold(lead, |point, byte| point << 6 | u32::from(byte & 0x3f))
    })
}

pub(crate) fn is_printable(character: char) -> bool {
    // After a letter, Rust escapes exactly what has no glyph.
    character.is_ascii_graphic() || format!("a{character}").escape_debug().count() == 2
}

fn write_quoted(out: &mut fmt::Formatter<'_>, bytes: &[u8], is_text: bool) -> fmt::Result {
    let quote = if bytes.contains(&b'\'') && !bytes.contains(&b'"') { '"' } else { '\'' };
    let points: Vec<u32> =
        if is_text { code_points(bytes).collect() } else { bytes.iter().map(|&b| b.into()).collect() };
    out.write_char(quote)?;
    for point in points {
        match char::from_u32(point) {
            Some(special) if special == quote || special == '\\' => write!(out, "\\{special}"),
            Some(control @ ('\n' | '\r' | '\t')) => write!(out, "{}", control.escape_default()),
            Some(plain) if (is_text || plain.is_ascii()) && is_printable(plain) => out.write_char(plain),
            _ if point < 0x100 => write!(out, "\\x{point:02x}"),
            _ if point < 0x1_0000 => write!(out, "\\u{point:04x}"),
            _ => write!(out, "\\U{point:08x}"),
        }?;
    }
    out.write_char(quote)
}

impl fmt::Display for Constant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |items: &[Constant]| items.iter().map(Constant::to_string).collect::<Vec<_>>().join(", ");
        let short = |value: f64| float_text(value).trim_end_matches(".0").to_owned();
        match self {
            Self::None => out.write_str("None"),
            Self::Ellipsis => out.write_str("Ellipsis"),
            Self::Bool(value) => out.write_str(if *value { "True" } else { "False" }),
            Self::Int(value) => write!(out, "{value}"),
            Self::BigInt(bytes) => write!(out, "{}", IBig::from_le_bytes(bytes)),
            Self::Float(value) => out.write_str(&float_text(*value)),
            Self::Complex(real, imaginary) if real.to_bits() == 0 => write!(out, "{}j", short(*imaginary)),
            Self::Complex(real, imaginary) => {
                let sign = if imaginary.is_sign_negative() { "" } else { "+" };
                write!(out, "({}{sign}{}j)", short(*real), short(*imaginary))
            }
            Self::Str(text) => write_quoted(out, text, true),
            Self::Bytes(bytes) => out.write_char('b').and_then(|()| write_quoted(out, bytes, false)),
            Self::Tuple(items) => write!(out, "({}{})", joined(items), if items.len() == 1 { "," } else { "" }),
            Self::FrozenSet(items) => write!(out, "frozenset({{{}}})", joined(items)),
            Self::Slice(parts) => write!(out, "slice({})", joined(&parts[..])),
            Self::Code(code) => write!(out, "<code {}>", code.qualified_name),
        }
    }
}
