//! The xz format, the older lzma one, and the raw streams inside both.

use std::io::{self, Write};
use std::mem::take;

use lzma_rust2::{
    Action, CheckType, EncodeMode, FilterConfig, Lzma2Options, Lzma2Stream, Lzma2Writer, LzmaOptions, LzmaStream,
    LzmaWriter, MfType, Status, StreamResult, XzOptions, XzStream, XzWriter,
};
use pyweft_objects::prelude::*;

use super::{Decode, Decoder, Encode, Encoder, Progress, failure};

/// The encoder's positions are 32-bit numbers with a sign.
const LARGEST_DICTIONARY: u32 = 768 << 20;

macro_rules! encode_by_writing {
    ($($writer:ident)*) => {$(
        impl Encode for $writer<Vec<u8>> {
            fn write(&mut self, input: &[u8]) -> io::Result<Vec<u8>> {
                self.write_all(input).map(|()| take(self.inner_mut()))
            }

            fn finish(self: Box<Self>) -> io::Result<Vec<u8>> {
                $writer::finish(*self)
            }
        }
    )*};
}
encode_by_writing!(XzWriter LzmaWriter Lzma2Writer);

/// A decoder's window grows with its output, up to the size that the stream declares.
enum Stream {
    Xz(Box<XzStream>),
    Lzma(Box<LzmaStream>),
    Lzma2(Box<Lzma2Stream>),
}

impl Decode for Stream {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<Progress> {
        let StreamResult { bytes_consumed, bytes_produced, status } = match self {
            Stream::Xz(stream) => stream.process(input, output, Action::Run),
            Stream::Lzma(stream) => stream.process(input, output, Action::Run),
            Stream::Lzma2(stream) => stream.process(input, output, Action::Run),
        }?;
        let overrun = (status == Status::StreamEnd).then(|| match self {
            Stream::Lzma(stream) => stream.unused_input().to_vec(),
            _ => Vec::new(),
        });
        Ok(Progress { read: bytes_consumed, written: bytes_produced, overrun })
    }

    fn footprint(&self) -> usize {
        let (written, kibibytes) = match self {
            Stream::Xz(stream) => (stream.total_out(), stream.memory_usage()),
            Stream::Lzma(stream) => (stream.total_out(), stream.memory_usage()),
            Stream::Lzma2(stream) => (stream.total_out(), stream.memory_usage()),
        };
        kibibytes.map_or(written, |kibibytes| written.min(u64::from(kibibytes) << 10)) as usize
    }

    fn check(&self) -> Option<u8> {
        match self {
            Stream::Xz(stream) => stream.check_type().map(|check| check as u8),
            _ => Some(CheckType::None as u8),
        }
    }
}

fn unsupported() -> Raised {
    failure(io::Error::other("Invalid or unsupported options"))
}

/// The last filter of a chain, from a dictionary with CPython's keys. It is checked, since the library trusts it.
struct Settings(LzmaOptions);

impl FromArg<'_> for Settings {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Settings> {
        let entries = value.convert::<&Ref<Dict>>(t)?;
        let mut entry = |key: Name| entries.get_name(key).map(|number| number.convert::<u32>(t)).transpose();
        let mut it = LzmaOptions::with_preset(entry(name!("preset"))?.unwrap_or(6));
        it.dict_size = entry(name!("dict_size"))?.unwrap_or(it.dict_size);
        it.lc = entry(name!("lc"))?.unwrap_or(it.lc);
        it.lp = entry(name!("lp"))?.unwrap_or(it.lp);
        it.pb = entry(name!("pb"))?.unwrap_or(it.pb);
        it.nice_len = entry(name!("nice_len"))?.unwrap_or(it.nice_len).max(LzmaOptions::NICE_LEN_MIN);
        it.depth_limit = entry(name!("depth"))?.map_or(it.depth_limit, |depth| depth.min(1 << 10) as i32);
        it.mf = entry(name!("mf"))?.map_or(it.mf, |finder| if finder < 0x10 { MfType::Hc4 } else { MfType::Bt4 });
        it.mode = match entry(name!("mode"))? {
            None => it.mode,
            Some(1) => EncodeMode::Fast,
            Some(2) => EncodeMode::Normal,
            Some(_) => return Err(unsupported()),
        };
        let is_valid = it.lc.saturating_add(it.lp) <= 4 && it.pb <= 4 && it.nice_len <= LzmaOptions::NICE_LEN_MAX;
        if is_valid { Ok(Settings(it)) } else { Err(unsupported()) }
    }
}

impl Settings {
    fn encoder(self, make: impl FnOnce(LzmaOptions) -> io::Result<Box<dyn Encode>>) -> PyResult<Ref<Encoder>> {
        if !(lzma_rust2::DICT_SIZE_MIN..=LARGEST_DICTIONARY).contains(&self.0.dict_size) {
            return Err(unsupported());
        }
        Encoder::new((self.0.get_memory_usage() as usize) << 10, || make(self.0))
    }
}

/// The filters before the last, each a pair of its number and its one setting.
fn filters_in(pairs: &Tuple, t: &mut Thread) -> PyResult<Vec<FilterConfig>> {
    let filter = |pair: &Value| {
        let filter_type = pair.get_item(&0.into(), t)?.convert::<u64>(t)?.try_into().map_err(|()| unsupported())?;
        Ok(FilterConfig { filter_type, property: pair.get_item(&1.into(), t)?.convert(t)? })
    };
    pairs.items().iter().map(filter).collect()
}

fn kibibytes(memory_limit: u64) -> u32 {
    (memory_limit >> 10).try_into().unwrap_or(u32::MAX)
}

pub struct Lzma;

#[functions("_coders")]
impl Lzma {
    fn xz_encoder(settings: Settings, filters: &Tuple, check: u8, t: &mut Thread) -> PyResult<Ref<Encoder>> {
        let mut checks = [CheckType::None, CheckType::Crc32, CheckType::Crc64, CheckType::Sha256].into_iter();
        let check_type = checks.find(|known| *known as u8 == check).ok_or_else(unsupported)?;
        let filters = filters_in(filters, t)?;
        settings.encoder(|lzma_options| {
            Ok(Box::new(XzWriter::new(Vec::new(), XzOptions { lzma_options, check_type, block_size: None, filters })?))
        })
    }

    fn lzma_encoder(settings: Settings, has_header: bool) -> PyResult<Ref<Encoder>> {
        settings.encoder(|options| Ok(Box::new(LzmaWriter::new(Vec::new(), &options, has_header, true, None)?)))
    }

    fn lzma2_encoder(settings: Settings) -> PyResult<Ref<Encoder>> {
        settings.encoder(|lzma_options| {
            Ok(Box::new(Lzma2Writer::new(Vec::new(), Lzma2Options { lzma_options, chunk_size: None })))
        })
    }

    fn xz_decoder(memory_limit: u64) -> Ref<Decoder> {
        Decoder::new(Stream::Xz(XzStream::new_mem_limit(false, kibibytes(memory_limit)).into()))
    }

    fn lzma_decoder(memory_limit: u64) -> Ref<Decoder> {
        Decoder::new(Stream::Lzma(LzmaStream::new_mem_limit(kibibytes(memory_limit), None).into()))
    }

    fn raw_decoder(settings: Settings, filters: &Tuple, is_lzma2: bool, t: &mut Thread) -> PyResult<Ref<Decoder>> {
        let (filters, LzmaOptions { dict_size, lc, lp, pb, .. }) = (filters_in(filters, t)?, settings.0);
        let dict_size = dict_size.min(lzma_rust2::DICT_SIZE_MAX);
        let stream = if is_lzma2 {
            let mut stream = Lzma2Stream::new(dict_size);
            stream.set_filters(&filters).map(|()| Stream::Lzma2(stream.into()))
        } else {
            let mut stream = LzmaStream::new(u64::MAX, lc, lp, pb, dict_size, None).map_err(failure)?;
            stream.set_filters(&filters).map(|()| Stream::Lzma(stream.into()))
        };
        stream.map(Decoder::new).map_err(failure)
    }

    /// The byte that holds `lc`, `lp` and `pb`, and the size of the dictionary.
    fn lzma_properties(settings: Settings) -> (u8, u32) {
        (settings.0.get_props(), settings.0.dict_size)
    }
}
