//! `binascii`: bytes as printable text, and checksums.

mod alphabet;
mod base32;
mod base85;
mod hex;
mod quoted;
mod sextets;

use std::borrow::Cow;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

/// How many bytes or groups are handled between two polls.
const PIECE: usize = 1 << 16;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Error>(t)?;
    module.add_class::<Incomplete>(t)?;
    [
        Binascii::functions(),
        hex::Hex::functions(),
        sextets::Sextets::functions(),
        quoted::Quoted::functions(),
        base32::Base32::functions(),
        base85::Base85::functions(),
    ]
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
struct Ascii<'a>(Cow<'a, [u8]>);

impl<'a> FromArg<'a> for Ascii<'a> {
    fn from_arg(value: &'a Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        if let Some(bytes) = value.exact::<Bytes>() {
            return Ok(Ascii(bytes.as_bytes().into()));
        }
        if let Some(text) = value.downcast::<Str>() {
            let refusal = || value_error("string argument should contain only ASCII characters");
            return text.is_ascii().then(|| Ascii(text.as_bytes().into())).ok_or_else(refusal);
        }
        let refusal =
            || type_error(format!("argument should be bytes, buffer or ASCII string, not '{}'", value.type_name()));
        let buffer = BytesLike::find(value, t).catch::<exceptions::BufferError>()?.flatten().ok_or_else(refusal)?;
        Ok(Ascii(buffer.to_vec(t)?.into()))
    }
}

/// Shows `data` piece by piece, with a poll before each.
pub fn in_pieces(data: &BytesLike, t: &mut Thread, mut consume: impl FnMut(&[u8])) -> PyResult<()> {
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

struct Binascii;

#[functions("binascii")]
impl Binascii {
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
