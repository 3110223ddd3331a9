//! `_bz2`. One step can sort a whole block, so steps run detached.

use bzip2::{Action, Compress, Compression, Decompress, Status};
use pyweft_compression::Progress;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::OSError;
use pyweft_objects::prelude::*;

use super::compressor::{Compressor, Finish};
use super::{Coder, Decode, Decompressor, Encode, decompressor_methods};

/// What each level adds to the size of a block.
const BLOCK: usize = 100_000;
/// About what a decoder holds before it has read anything.
const DECODER_STATE: usize = 64 << 10;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<BzipCompressor>(t)?;
    module.add_class::<BzipDecompressor>(t)
}

struct Encoder {
    stream: Compress,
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
        _: usize,
        flush: Option<Finish>,
        t: &mut Thread,
    ) -> PyResult<Progress> {
        let action = match flush {
            Some(Finish) => Action::Finish,
            // The library takes a step with nothing to do for a mistake.
            None if input.is_empty() => return Ok(Progress { read: 0, is_done: true }),
            None => Action::Run,
        };
        let before = self.stream.total_in();
        let status = t.detached(|| self.stream.compress_vec(input, output, action));
        let status = status.map_err(|error| Raised::new::<OSError>(error.to_string()))?;
        let read = (self.stream.total_in() - before) as usize;
        Ok(Progress { read, is_done: flush.is_none() || status == Status::StreamEnd })
    }
}

/// The stream is gone once it has met bad data.
struct Decoder(Option<Decompress>);

impl Coder for Decoder {
    fn footprint(&self) -> usize {
        self.0.as_ref().map_or(0, |_| DECODER_STATE + 4 * 9 * BLOCK)
    }
}

impl Decode for Decoder {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, t: &mut Thread) -> PyResult<Progress> {
        let stream = self.0.as_mut().ok_or_else(|| value_error("Decompressor is unusable after a previous error"))?;
        let (start, read_before, written_before) = (output.len(), stream.total_in(), stream.total_out());
        output.resize(start + room, 0);
        let status = t.detached(|| stream.decompress(input, &mut output[start..]));
        output.truncate(start + (stream.total_out() - written_before) as usize);
        let read = (stream.total_in() - read_before) as usize;
        match status {
            Ok(Status::MemNeeded) => Err(memory_error()),
            Ok(status) => Ok(Progress { read, is_done: status == Status::StreamEnd }),
            Err(_) => {
                self.0 = None;
                Err(Raised::new::<OSError>("Invalid data stream"))
            }
        }
    }
}

/// Compresses data that comes in pieces.
#[derive(Trace)]
#[class(name = "BZ2Compressor", module = "_bz2", methods)]
struct BzipCompressor(#[trace(skip)] Compressor<Encoder>);

#[methods]
impl BzipCompressor {
    fn __new__(_class: &Ref<Type>, #[default(9)] compresslevel: i32) -> PyResult<Ref<Self>> {
        let level = u32::try_from(compresslevel).ok().and_then(Compression::try_new);
        let level = level.ok_or_else(|| value_error("compresslevel must be between 1 and 9"))?;
        let footprint = (4 + 8 * level.level() as usize) * BLOCK;
        let make = || Ok(Encoder { stream: Compress::new(level, 0), footprint });
        Ok(Ref::new(BzipCompressor(Compressor::new(footprint, make)?)))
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
#[class(name = "BZ2Decompressor", module = "_bz2", methods = [methods, decompressor])]
struct BzipDecompressor(Decompressor);

decompressor_methods!(BzipDecompressor, "End of stream already reached");

#[methods]
impl BzipDecompressor {
    fn __new__(_class: &Ref<Type>) -> PyResult<Ref<Self>> {
        let decompressor = Decompressor::new(DECODER_STATE, || Ok(Decoder(Some(Decompress::new(false)))))?;
        Ok(Ref::new(BzipDecompressor(decompressor)))
    }
}
