//! `_coders`: the streams under `bz2` and `lzma`. The library's overrides give them CPython's interface.
//!
//! One step can sort a whole block, so steps run detached.

mod bzip;
mod continuity;
mod lzma;

use std::io;

use parking_lot::Mutex;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

pub(crate) use self::continuity::Continuity;

/// The most input or output of one step.
const STEP: usize = 1 << 14;
/// About what a decoder holds before it has read anything.
const DECODER_STATE: usize = 64 << 10;

trait Encode: Send {
    fn write(&mut self, input: &[u8]) -> io::Result<Vec<u8>>;
    fn finish(self: Box<Self>) -> io::Result<Vec<u8>>;
}

struct Progress {
    read: usize,
    written: usize,
    /// Once the stream has ended: the bytes that were read beyond it.
    overrun: Option<Vec<u8>>,
}

trait Decode: Send {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<Progress>;

    /// About how many bytes it holds.
    fn footprint(&self) -> usize;

    /// The number of the stream's kind of checksum, once that is known.
    fn check(&self) -> Option<u8> {
        None
    }
}

/// A stream or its settings are wrong.
#[class(name = "Error", module = "_coders", base = exceptions::Exception)]
struct Error;

fn failure(error: io::Error) -> Raised {
    if error.kind() == io::ErrorKind::OutOfMemory { memory_error() } else { Raised::new::<Error>(error.to_string()) }
}

/// Compresses data that comes in pieces.
#[derive(Trace)]
#[class(name = "Encoder", module = "_coders", methods)]
struct Encoder {
    #[trace(skip)]
    stream: Mutex<Option<Box<dyn Encode>>>,
    #[trace(skip)]
    _charge: memory::Charge,
    continuity: Continuity,
}

impl Encoder {
    fn new(footprint: usize, make: impl FnOnce() -> io::Result<Box<dyn Encode>>) -> PyResult<Ref<Encoder>> {
        let charge = memory::Charge::checked(footprint)?;
        let stream = Mutex::new(Some(make().map_err(failure)?));
        Ok(Ref::new(Encoder { stream, _charge: charge, continuity: Continuity::default() }))
    }
}

#[methods]
impl Encoder {
    /// Takes more data, and gives what is ready of the compressed stream.
    fn write(&self, data: BytesLike, t: &mut Thread) -> PyResult<Vec<u8>> {
        let (data, stream, mut output) = (data.snapshot(t)?, &self.stream, Vec::new());
        self.continuity.keep(|| {
            for (index, piece) in data.chunks(STEP).enumerate() {
                if index > 0 {
                    t.poll()?;
                }
                let ready = t.detached(|| stream.lock().as_mut().map(|stream| stream.write(piece)));
                let ready = ready.ok_or_else(|| value_error("Compressor has been flushed"))?.map_err(failure)?;
                memory::reserve(&mut output, ready.len())?;
                output.extend(ready);
            }
            Ok(output)
        })
    }

    /// Gives the rest of the compressed stream.
    fn finish(&self, t: &mut Thread) -> PyResult<Vec<u8>> {
        let stream = &self.stream;
        let rest = self.continuity.keep(|| Ok(t.detached(|| stream.lock().take().map(Encode::finish))))?;
        rest.ok_or_else(|| value_error("Repeated call to flush()"))?.map_err(failure)
    }
}

/// Decompresses data that comes in pieces.
#[derive(Trace)]
#[class(name = "Decoder", module = "_coders", methods)]
struct Decoder {
    #[trace(skip)]
    stream: Mutex<Box<dyn Decode>>,
    #[trace(skip)]
    charge: Mutex<memory::Charge>,
    continuity: Continuity,
}

impl Decoder {
    fn new(stream: impl Decode + 'static) -> Ref<Decoder> {
        let charge = Mutex::new(memory::Charge::of(DECODER_STATE));
        Ref::new(Decoder { stream: Mutex::new(Box::new(stream)), charge, continuity: Continuity::default() })
    }
}

#[methods]
impl Decoder {
    /// Gives at most `limit` bytes of output, the input that is left, and whether the stream has ended.
    fn read(&self, data: BytesLike, limit: usize, t: &mut Thread) -> PyResult<(Ref<Bytes>, Ref<Bytes>, bool)> {
        let (data, stream, mut output) = (data.snapshot(t)?, &self.stream, Vec::new());
        let mut input: &[u8] = &data;
        self.continuity.keep(|| {
            loop {
                let (start, room) = (output.len(), STEP.min(limit - output.len()));
                memory::reserve(&mut output, room)?;
                output.resize(start + room, 0);
                let (progress, footprint) = t.detached(|| {
                    let mut stream = stream.lock();
                    (stream.step(&input[..input.len().min(STEP)], &mut output[start..]), stream.footprint())
                });
                self.charge.lock().set(DECODER_STATE + footprint);
                let Progress { read, written, overrun } = progress.map_err(failure)?;
                output.truncate(start + written);
                input = &input[read..];
                if overrun.is_some() || read + written == 0 {
                    let rest = Bytes::concatenate(&[overrun.as_deref().unwrap_or_default(), input])?;
                    return Ok((Bytes::new(&output)?, rest, overrun.is_some()));
                }
                t.poll()?;
            }
        })
    }

    /// The number of the stream's kind of checksum, or `None`.
    fn check(&self, t: &mut Thread) -> Option<u8> {
        let stream = &self.stream;
        t.detached(|| stream.lock().check())
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(bzip::Bzip::functions(), t)?;
    module.add_functions(lzma::Lzma::functions(), t)?;
    module.add_class::<Error>(t)
}
