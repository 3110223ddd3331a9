//! `_lzma`: the xz format, the older lzma one, and the raw streams inside both. Steps are slow, so they run detached.

mod filters;

use pyweft_compression::lzma::{self, Filter, Processor, Settings, Stream};
use pyweft_compression::{Error, Progress};
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::compressor::{Compressor, Finish};
use super::{Coder, Decode, Decompressor, Encode, decompressor_methods};

const FORMAT_AUTO: i32 = 0;
const FORMAT_XZ: i32 = 1;
const FORMAT_ALONE: i32 = 2;
const FORMAT_RAW: i32 = 3;
const CHECK_CRC64: u32 = 4;
const CHECK_UNKNOWN: u32 = 16;
const DEFAULT_PRESET: u32 = 6;
/// About what a decoder holds besides its window.
const DECODER_STATE: usize = 64 << 10;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    #[rustfmt::skip]
    const CONSTANTS: &[(&str, u64)] = &[
        ("FORMAT_AUTO", FORMAT_AUTO as u64), ("FORMAT_XZ", FORMAT_XZ as u64), ("FORMAT_ALONE", FORMAT_ALONE as u64),
        ("FORMAT_RAW", FORMAT_RAW as u64),
        ("CHECK_NONE", 0), ("CHECK_CRC32", 1), ("CHECK_CRC64", CHECK_CRC64 as u64), ("CHECK_SHA256", 10),
        ("CHECK_ID_MAX", 15), ("CHECK_UNKNOWN", CHECK_UNKNOWN as u64),
        ("FILTER_LZMA1", lzma::LZMA_FILTER_LZMA1), ("FILTER_LZMA2", lzma::LZMA_FILTER_LZMA2),
        ("FILTER_DELTA", lzma::LZMA_FILTER_DELTA), ("FILTER_X86", Processor::X86 as u64),
        ("FILTER_POWERPC", Processor::PowerPc as u64), ("FILTER_IA64", Processor::Ia64 as u64),
        ("FILTER_ARM", Processor::Arm as u64), ("FILTER_ARMTHUMB", Processor::ArmThumb as u64),
        ("FILTER_SPARC", Processor::Sparc as u64),
        ("MF_HC3", 0x03), ("MF_HC4", 0x04), ("MF_BT2", 0x12), ("MF_BT3", 0x13), ("MF_BT4", 0x14),
        ("MODE_FAST", 1), ("MODE_NORMAL", 2), ("PRESET_DEFAULT", DEFAULT_PRESET as u64), ("PRESET_EXTREME", 1 << 31),
    ];
    CONSTANTS.iter().try_for_each(|(name, number)| module.add(name, *number, t))?;
    module.add_functions(Lzma::functions(), t)?;
    module.add_class::<LzmaError>(t)?;
    module.add_class::<LzmaCompressor>(t)?;
    module.add_class::<LzmaDecompressor>(t)
}

/// A stream or its settings are wrong.
#[class(name = "LZMAError", module = "_lzma", base = exceptions::Exception, subclassable)]
struct LzmaError;

fn failure(error: Error) -> Raised {
    match error {
        Error::OutOfMemory => memory_error(),
        Error::Invalid { reason, .. } => Raised::new::<LzmaError>(reason),
    }
}

/// A number for which a minus sign is a `ValueError`, not an overflow.
fn unsigned<T: for<'a> FromArg<'a>>(number: &Value, t: &mut Thread) -> PyResult<T> {
    let number = number.to_big(t)?;
    if number < IBig::ZERO { Err(value_error("Cannot convert negative int")) } else { Value::from(number).convert(t) }
}

fn unsupported() -> Raised {
    Raised::new::<LzmaError>("Invalid or unsupported options")
}

fn invalid_format(format: i32) -> Raised {
    value_error(format!("Invalid container format: {format}"))
}

struct Encoder {
    stream: Stream,
    footprint: usize,
}

impl Coder for Encoder {
    fn footprint(&self) -> usize {
        self.footprint
    }
}

impl Encode for Encoder {
    type Flush = Finish;

    fn step(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        room: usize,
        flush: Option<Finish>,
        t: &mut Thread,
    ) -> PyResult<Progress> {
        let full = output.len() + room;
        let progress = t.detached(|| self.stream.step(input, output, room, flush.is_some())).map_err(failure)?;
        Ok(Progress { is_done: progress.is_done || (flush.is_none() && output.len() < full), ..progress })
    }
}

struct Decoder(Stream);

impl Coder for Decoder {
    fn footprint(&self) -> usize {
        DECODER_STATE + self.0.window_in_use()
    }
}

impl Decode for Decoder {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, t: &mut Thread) -> PyResult<Progress> {
        t.detached(|| self.0.step(input, output, room, false)).map_err(failure)
    }

    fn check(&self) -> Option<u32> {
        self.0.check()
    }
}

/// Compresses data that comes in pieces.
#[derive(Trace)]
#[class(name = "LZMACompressor", module = "_lzma", methods)]
struct LzmaCompressor(#[trace(skip)] Compressor<Encoder>);

#[methods]
impl LzmaCompressor {
    fn __new__(
        _class: &Ref<Type>,
        #[named]
        #[default(1)]
        format: i32,
        #[default(-1)] check: i32,
        preset: Nullable<&Value>,
        filters: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        if format != FORMAT_XZ && !matches!(check, -1 | 0) {
            return Err(Raised::new::<LzmaError>("Integrity checks are only supported by FORMAT_XZ"));
        }
        if preset.0.is_some() && filters.0.is_some() {
            return Err(value_error("Cannot specify both preset and filter chain"));
        }
        let preset = preset.0.map_or(Ok(DEFAULT_PRESET), |preset| unsigned(preset, t))?;
        let invalid_preset = || Raised::new::<LzmaError>(format!("Invalid compression preset: {preset}"));
        let chain = match (format, filters.0) {
            (FORMAT_XZ | FORMAT_ALONE | FORMAT_RAW, Some(filters)) => filters::chain(filters, t)?,
            (FORMAT_XZ, None) => vec![Filter::Lzma2(Settings::of_preset(preset).ok_or_else(unsupported)?)],
            (FORMAT_ALONE, None) => vec![Filter::Lzma1(Settings::of_preset(preset).ok_or_else(invalid_preset)?)],
            (FORMAT_RAW, None) => return Err(value_error("Must specify filters for FORMAT_RAW")),
            _ => return Err(invalid_format(format)),
        };
        let alone = match (format, &chain[..]) {
            (FORMAT_ALONE, [Filter::Lzma1(settings)]) => Some(*settings),
            (FORMAT_ALONE, _) => {
                return Err(value_error("Invalid filter chain for FORMAT_ALONE - must be a single LZMA1 filter"));
            }
            _ => None,
        };
        let footprint = lzma::encoder_footprint(&chain).ok_or_else(unsupported)?;
        let make = || match alone {
            Some(settings) => Stream::alone_encoder(settings),
            None if format == FORMAT_RAW => Stream::raw_encoder(&chain),
            None => Stream::xz_encoder(&chain, if check == -1 { CHECK_CRC64 } else { check.cast_unsigned() }),
        };
        let compressor = Compressor::new(footprint, || Ok(Encoder { stream: make().map_err(failure)?, footprint }))?;
        Ok(Ref::new(LzmaCompressor(compressor)))
    }

    /// Takes more data, and gives what is ready of the compressed stream.
    fn compress(&self, data: BytesLike, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        self.0.compress(&data, t)
    }

    /// Gives the rest of the compressed stream.
    fn flush(&self, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        self.0.finish(t)
    }
}

/// Decompresses data that comes in pieces.
#[derive(Trace)]
#[class(name = "LZMADecompressor", module = "_lzma", methods = [methods, decompressor])]
struct LzmaDecompressor(Decompressor);

decompressor_methods!(LzmaDecompressor, "Already at end of stream");

#[methods]
impl LzmaDecompressor {
    fn __new__(
        _class: &Ref<Type>,
        #[named]
        #[default(0)]
        format: i32,
        memlimit: Nullable<&Value>,
        filters: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        if format == FORMAT_RAW && memlimit.0.is_some() {
            return Err(value_error("Cannot specify memory limit with FORMAT_RAW"));
        }
        let limit = memlimit.0.map_or(Ok(u64::MAX), |limit| unsigned(limit, t))?;
        let stream = match (format, filters.0) {
            (FORMAT_RAW, Some(filters)) => Stream::raw_decoder(&filters::chain(filters, t)?),
            (FORMAT_RAW, None) => return Err(value_error("Must specify filters for FORMAT_RAW")),
            (_, Some(_)) => return Err(value_error("Cannot specify filters except with FORMAT_RAW")),
            (FORMAT_AUTO, None) => Stream::auto_decoder(limit),
            (FORMAT_XZ, None) => Stream::xz_decoder(limit),
            (FORMAT_ALONE, None) => Stream::alone_decoder(limit),
            _ => return Err(invalid_format(format)),
        };
        Ok(Ref::new(LzmaDecompressor(Decompressor::new(DECODER_STATE, || stream.map(Decoder).map_err(failure))?)))
    }

    /// The stream's kind of checksum.
    #[getter]
    fn check(&self, t: &mut Thread) -> PyResult<u32> {
        Ok(self.0.check(t)?.unwrap_or(CHECK_UNKNOWN))
    }
}

struct Lzma;

#[functions("_lzma")]
impl Lzma {
    /// Whether streams can have this kind of checksum.
    fn is_check_supported(check_id: i32) -> bool {
        lzma::is_check_supported(check_id.cast_unsigned())
    }

    /// The bytes that hold a filter's settings in a header.
    fn _encode_filter_properties(filter: &Value, t: &mut Thread) -> PyResult<Vec<u8>> {
        filters::filter(filter, t)?.to_properties().map_err(failure)
    }

    /// The filter whose settings a header holds.
    fn _decode_filter_properties(filter_id: u64, encoded_props: BytesLike, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let filter = encoded_props.with(t, |bytes| Filter::from_properties(filter_id, bytes))?.map_err(failure)?;
        filters::specifier(filter_id, filter, t)
    }
}
