//! `binascii`: bytes as printable text, and checksums.

mod quoted;
mod sextets;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Error>(t)?;
    module.add_class::<Incomplete>(t)?;
    [Binascii::functions(), sextets::Sextets::functions(), quoted::Quoted::functions()]
        .into_iter()
        .try_for_each(|table| module.add_functions(table, t))
}

/// The text is not a valid encoding.
#[class(module = "binascii", base = exceptions::ValueError, subclassable)]
struct Error;

/// The text ends too early.
#[class(module = "binascii", base = exceptions::Exception, subclassable)]
struct Incomplete;

fn invalid(message: impl AsRef<str>) -> Raised {
    Raised::new::<Error>(message)
}

/// Encoded text, given as bytes or as an ASCII `str`.
struct Ascii(Vec<u8>);

impl<'a> FromArg<'a> for Ascii {
    fn from_arg(value: &'a Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        match (value.downcast::<Str>(), BytesLike::find(value, t).catch::<exceptions::BufferError>()?.flatten()) {
            (Some(text), _) if text.is_ascii() => memory::copy(text.as_bytes()).map(Ascii),
            (Some(_), _) => Err(value_error("string argument should contain only ASCII characters")),
            (None, Some(bytes)) => bytes.to_vec(t).map(Ascii),
            (None, None) => Err(type_error(format!(
                "argument should be bytes, buffer or ASCII string, not '{}'",
                value.type_name()
            ))),
        }
    }
}

/// Shows `data` piece by piece, with a poll before each.
pub fn in_pieces(data: &BytesLike, t: &mut Thread, mut consume: impl FnMut(&[u8])) -> PyResult<()> {
    const PIECE: usize = 1 << 16;
    (0..data.len()).step_by(PIECE).try_for_each(|start| {
        t.poll()?;
        data.with(t, |bytes| consume(bytes.get(start..bytes.len().min(start + PIECE)).unwrap_or_default()))
    })
}

/// The low 32 bits of any integer.
#[derive(Clone, Copy)]
pub struct Checksum(pub u32);

impl<'a> FromArg<'a> for Checksum {
    fn from_arg(value: &'a Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        Ok(Checksum(u32::try_from(value.to_big(t)? & IBig::from(u32::MAX)).unwrap_or(0)))
    }
}

pub fn crc32(data: &BytesLike, start: Checksum, t: &mut Thread) -> PyResult<u32> {
    let mut sum = start.0;
    in_pieces(data, t, |piece| sum = zlib_rs::crc32::crc32(sum, piece)).map(|()| sum)
}

fn from_hex_pair(pair: &[u8]) -> Option<u8> {
    let [high, low] = pair else { return None };
    Some((char::from(*high).to_digit(16)? << 4 | char::from(*low).to_digit(16)?) as u8)
}

struct Binascii;

#[functions("binascii")]
impl Binascii {
    /// Two hexadecimal digits for each byte, with `sep` between groups of `bytes_per_sep` bytes.
    fn b2a_hex(
        #[named] data: BytesLike,
        sep: Option<Value>,
        #[default(1)] bytes_per_sep: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        let grouping = sep.map_or(Vec::new(), |separator| vec![separator, bytes_per_sep.into()]);
        let digits = Bytes::new(&data.snapshot(t)?)?.as_value().call_method(name!("hex"), &grouping, t)?;
        Bytes::new(digits.str(t)?.as_bytes())
    }

    /// The same as `b2a_hex`.
    fn hexlify(
        #[named] data: BytesLike,
        sep: Option<Value>,
        #[default(1)] bytes_per_sep: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        Binascii::b2a_hex(data, sep, bytes_per_sep, t)
    }

    /// The bytes that pairs of hexadecimal digits stand for.
    fn a2b_hex(hexstr: Ascii, t: &mut Thread) -> PyResult<Vec<u8>> {
        if !hexstr.0.len().is_multiple_of(2) {
            return Err(invalid("Odd-length string"));
        }
        let decode =
            |pair| t.poll().and_then(|()| from_hex_pair(pair).ok_or_else(|| invalid("Non-hexadecimal digit found")));
        memory::try_collect(hexstr.0.chunks(2).map(decode))
    }

    /// The same as `a2b_hex`.
    fn unhexlify(hexstr: Ascii, t: &mut Thread) -> PyResult<Vec<u8>> {
        Binascii::a2b_hex(hexstr, t)
    }

    /// The CRC-32 of the data, continuing from `crc`.
    fn crc32(data: BytesLike, crc: Option<Checksum>, t: &mut Thread) -> PyResult<u32> {
        crc32(&data, crc.unwrap_or(Checksum(0)), t)
    }

    /// The 16-bit CRC-CCITT of the data, continuing from `crc`.
    fn crc_hqx(data: BytesLike, crc: Checksum, t: &mut Thread) -> PyResult<u16> {
        let shift = |sum: u16, _| sum << 1 ^ if sum & 0x8000 == 0 { 0 } else { 0x1021 };
        let add = |sum: u16, byte: &u8| (0..8).fold(sum ^ u16::from(*byte) << 8, shift);
        let mut sum = crc.0 as u16;
        in_pieces(&data, t, |piece| sum = piece.iter().fold(sum, add)).map(|()| sum)
    }
}
