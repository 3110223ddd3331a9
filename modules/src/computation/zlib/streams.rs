//! Compressing and decompressing step by step, with a poll between steps.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use zlib_rs::{Deflate, DeflateConfig, DeflateFlush, Inflate, InflateError, InflateFlush, Status};

use super::{dictionary, failure, invalid_option};
use crate::computation::compression::Continuity;

/// The most input or output of one step.
const STEP: usize = 1 << 15;

/// The library's state beside its window and tables.
const STATE_BYTES: usize = 16 << 10;

#[derive(Trace)]
struct Deflating(#[trace(skip)] Option<(Deflate, memory::Charge)>);

#[derive(Trace)]
struct Inflating(#[trace(skip)] Inflate, memory::Charge);

/// The window and its chains, the hash table, and the buffers for symbols and output.
fn footprint(settings: &DeflateConfig) -> usize {
    let window_bits = settings.window_bits.unsigned_abs() & 15;
    (4 << window_bits) + (128 << 10) + (512 << settings.mem_level) + STATE_BYTES
}

/// Lends `room` more bytes of `output` to `fill`, and keeps as many as that says it wrote.
fn append<R>(output: &mut Vec<u8>, room: usize, fill: impl FnOnce(&mut [u8]) -> (usize, R)) -> PyResult<(usize, R)> {
    let start = output.len();
    memory::reserve(output, room)?;
    output.resize(start + room, 0);
    let (written, outcome) = fill(&mut output[start..]);
    output.truncate(start + written);
    Ok((written, outcome))
}

/// Compresses data that comes in pieces.
#[derive(Trace)]
#[class(name = "Compress", module = "zlib", methods)]
pub struct Compressor {
    /// Gone once the stream has ended.
    stream: Locked<Deflating>,
    continuity: Continuity,
}

impl Compressor {
    pub fn new(settings: DeflateConfig, dictionary: Option<Vec<u8>>) -> PyResult<Compressor> {
        let charge = memory::Charge::checked(footprint(&settings))?;
        let mut stream = Deflate::new_with_config(settings);
        dictionary.map(|it| stream.set_dictionary(&it)).transpose().map_err(|_| value_error("Invalid dictionary"))?;
        Ok(Compressor { stream: Locked::new(Deflating(Some((stream, charge)))), continuity: Continuity::default() })
    }

    pub fn feed(&self, mut input: &[u8], flush: DeflateFlush, t: &mut Thread) -> PyResult<Vec<u8>> {
        let doing = if input.is_empty() && flush != DeflateFlush::NoFlush { "flushing" } else { "compressing data" };
        let broken = || failure(-2, doing, "inconsistent stream state");
        let mut output = Vec::new();
        loop {
            let mut state = self.stream.lock(t);
            let (stream, _) = state.0.as_mut().ok_or_else(broken)?;
            let (piece, flush) =
                if input.len() > STEP { (&input[..STEP], DeflateFlush::NoFlush) } else { (input, flush) };
            let (read_before, written_before) = (stream.total_in(), stream.total_out());
            let (written, status) = append(&mut output, STEP, |room| {
                let status = stream.compress(piece, room, flush);
                ((stream.total_out() - written_before) as usize, status)
            })?;
            input = &input[(stream.total_in() - read_before) as usize..];
            match status.map_err(|_| broken())? {
                Status::StreamEnd => state.0 = None,
                _ if written == STEP || !input.is_empty() => {
                    drop(state);
                    t.poll()?;
                    continue;
                }
                _ => {}
            }
            return Ok(output);
        }
    }
}

#[methods]
impl Compressor {
    /// Takes more data, and gives what is ready of the compressed stream.
    fn compress(&self, data: BytesLike, t: &mut Thread) -> PyResult<Vec<u8>> {
        let data = data.snapshot(t)?;
        self.continuity.keep(|| self.feed(&data, DeflateFlush::NoFlush, t))
    }

    /// Gives the output that was held back. The default mode ends the stream.
    fn flush(&self, #[default(4)] mode: i32, t: &mut Thread) -> PyResult<Vec<u8>> {
        use DeflateFlush::{Block, Finish, FullFlush, PartialFlush, SyncFlush};
        match (1..).zip([PartialFlush, SyncFlush, FullFlush, Finish, Block]).find(|(number, _)| *number == mode) {
            Some((_, flush)) => self.continuity.keep(|| self.feed(&[], flush, t)),
            None if mode == 0 => Ok(Vec::new()),
            None => Err(failure(-2, "flushing", "inconsistent stream state")),
        }
    }
}

#[derive(Trace)]
pub struct Inflater {
    stream: Locked<Inflating>,
    dictionary: Option<Vec<u8>>,
    has_ended: AtomicBool,
}

impl Inflater {
    pub fn new(window_bits: i32, dictionary: Option<Vec<u8>>) -> PyResult<Inflater> {
        if !matches!(window_bits, -15..=-8 | 0 | 8..=16 | 24..=32 | 40..=47) {
            return Err(invalid_option());
        }
        let charge = memory::Charge::checked((32 << 10) + STATE_BYTES + dictionary.as_ref().map_or(0, Vec::len))?;
        let mut stream = Inflate::new(window_bits >= 0, window_bits.unsigned_abs() as u8);
        // A raw stream has no header with which to ask for its dictionary.
        if let Some(dictionary) = dictionary.as_ref().filter(|_| window_bits < 0) {
            stream.set_dictionary(dictionary).map_err(|error| failure(-2, "setting zdict", error.as_str()))?;
        }
        Ok(Inflater { stream: Locked::new(Inflating(stream, charge)), dictionary, has_ended: false.into() })
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }

    /// At most `limit` bytes of output, and the input that is left.
    pub fn feed<'a>(&self, mut input: &'a [u8], limit: usize, t: &mut Thread) -> PyResult<(Vec<u8>, &'a [u8])> {
        let (mut output, given) = (Vec::new(), input.len());
        while !self.has_ended() && output.len() < limit {
            if input.len() < given || !output.is_empty() {
                t.poll()?;
            }
            let stream = &mut self.stream.lock(t).0;
            let (read_before, written_before, room) =
                (stream.total_in(), stream.total_out(), STEP.min(limit - output.len()));
            let (written, status) = append(&mut output, room, |room| {
                let status = stream.decompress(&input[..input.len().min(STEP)], room, InflateFlush::SyncFlush);
                ((stream.total_out() - written_before) as usize, status)
            })?;
            input = &input[(stream.total_in() - read_before) as usize..];
            match (status, &self.dictionary) {
                (Ok(Status::StreamEnd), _) => self.has_ended.store(true, Relaxed),
                (Ok(_), _) if written < room && input.is_empty() => break,
                (Ok(_), _) => {}
                (Err(InflateError::NeedDict { .. }), Some(dictionary)) => {
                    stream
                        .set_dictionary(dictionary)
                        .map_err(|_| failure(-3, "setting zdict", "invalid input data"))?;
                }
                (Err(error), _) => {
                    let code = if matches!(error, InflateError::NeedDict { .. }) { 2 } else { -3 };
                    return Err(failure(code, "decompressing data", stream.error_message().unwrap_or(error.as_str())));
                }
            }
        }
        Ok((output, input))
    }
}

fn held(slot: &Slot) -> PyResult<Ref<Bytes>> {
    slot.get_as().map_or_else(|| Bytes::new(&[]), Ok)
}

/// Decompresses data that comes in pieces.
#[derive(Trace)]
#[class(name = "Decompress", module = "zlib", methods)]
pub struct Decompressor {
    inflater: Inflater,
    /// What came after the end of the stream.
    unused: Slot,
    /// What a limit on the output left unread.
    unread: Slot,
    continuity: Continuity,
}

impl Decompressor {
    pub fn new(inflater: Inflater) -> Decompressor {
        Decompressor { inflater, unused: Slot::empty(), unread: Slot::empty(), continuity: Continuity::default() }
    }

    fn feed(&self, input: &[u8], limit: usize, t: &mut Thread) -> PyResult<Vec<u8>> {
        let (output, mut rest) = self.continuity.keep(|| self.inflater.feed(input, limit, t))?;
        if self.inflater.has_ended() {
            self.unused.set(Bytes::concatenate(&[held(&self.unused)?.as_bytes(), std::mem::take(&mut rest)])?, t);
        }
        self.unread.set(Bytes::new(rest)?, t);
        Ok(output)
    }
}

#[methods]
impl Decompressor {
    /// Whether the stream has ended.
    #[getter]
    fn eof(&self) -> bool {
        self.inflater.has_ended()
    }

    /// What came after the end of the stream.
    #[getter]
    fn unused_data(&self) -> PyResult<Ref<Bytes>> {
        held(&self.unused)
    }

    /// Takes more of the stream, and gives at most `max_length` bytes of the data unless that is zero.
    fn decompress(
        &self,
        data: BytesLike,
        #[named]
        #[default(0)]
        max_length: isize,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        let limit = usize::try_from(max_length).map_err(|_| value_error("max_length must be non-negative"))?;
        self.feed(&data.snapshot(t)?, if limit == 0 { usize::MAX } else { limit }, t)
    }

    /// The rest of the data that can be had from the input so far.
    fn flush(&self, #[default(16384)] length: isize, t: &mut Thread) -> PyResult<Vec<u8>> {
        if length <= 0 {
            return Err(value_error("length must be greater than zero"));
        }
        self.feed(held(&self.unread)?.as_bytes(), usize::MAX, t)
    }

    /// The input that `max_length` left unread.
    #[getter]
    fn unconsumed_tail(&self) -> PyResult<Ref<Bytes>> {
        held(&self.unread)
    }
}

/// A decompressor that itself keeps the input that it has not read yet.
#[derive(Trace)]
#[class(name = "_ZlibDecompressor", module = "zlib", methods)]
pub struct BufferingDecompressor {
    inner: Decompressor,
    needs_input: AtomicBool,
}

#[methods]
impl BufferingDecompressor {
    fn __new__(
        _class: &Ref<Type>,
        #[named]
        #[default(15)]
        wbits: i32,
        zdict: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let inner = Decompressor::new(Inflater::new(wbits, dictionary(zdict, t)?)?);
        Ok(Value::new(BufferingDecompressor { inner, needs_input: true.into() }))
    }

    /// Takes more of the stream, and gives at most `max_length` bytes of the data unless that is negative.
    fn decompress(
        &self,
        #[named] data: BytesLike,
        #[default(-1)] max_length: isize,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        if self.eof() {
            return Err(Raised::new::<exceptions::EOFError>("End of stream already reached"));
        }
        let input = Bytes::concatenate(&[held(&self.inner.unread)?.as_bytes(), &data.snapshot(t)?])?;
        let limit = usize::try_from(max_length).unwrap_or(usize::MAX);
        let output = self.inner.feed(input.as_bytes(), limit, t)?;
        self.needs_input.store(!self.eof() && output.len() < limit, Relaxed);
        Ok(output)
    }

    /// Whether no more data can be had without more input.
    #[getter]
    fn needs_input(&self) -> bool {
        self.needs_input.load(Relaxed)
    }

    #[getter]
    fn eof(&self) -> bool {
        self.inner.eof()
    }

    #[getter]
    fn unused_data(&self) -> PyResult<Ref<Bytes>> {
        self.inner.unused_data()
    }
}
