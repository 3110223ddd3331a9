//! The bzip2 format.

use std::io;

use bzip2::{Action, Compress, Compression, Decompress, Status};
use pyweft_objects::prelude::*;

use super::{DECODER_STATE, Decode, Decoder, Encode, Encoder, Progress, STEP};

/// What each level adds to the size of a block.
const BLOCK: usize = 100_000;

impl Encode for Compress {
    fn write(&mut self, mut input: &[u8]) -> io::Result<Vec<u8>> {
        let mut output = Vec::new();
        while !input.is_empty() {
            output.reserve(STEP);
            let read_before = self.total_in();
            self.compress_vec(input, &mut output, Action::Run)?;
            input = &input[(self.total_in() - read_before) as usize..];
        }
        Ok(output)
    }

    fn finish(mut self: Box<Self>) -> io::Result<Vec<u8>> {
        let mut output = Vec::with_capacity(STEP);
        while self.compress_vec(&[], &mut output, Action::Finish)? != Status::StreamEnd {
            output.reserve(STEP);
        }
        Ok(output)
    }
}

impl Decode for Decompress {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<Progress> {
        let (read_before, written_before) = (self.total_in(), self.total_out());
        let overrun = match self.decompress(input, output) {
            Ok(Status::StreamEnd) => Some(Vec::new()),
            Ok(Status::MemNeeded) => return Err(io::ErrorKind::OutOfMemory.into()),
            Ok(_) => None,
            Err(_) => return Err(io::Error::other("Invalid data stream")),
        };
        let (read, written) = (self.total_in() - read_before, self.total_out() - written_before);
        Ok(Progress { read: read as usize, written: written as usize, overrun })
    }

    fn footprint(&self) -> usize {
        4 * 9 * BLOCK
    }
}

pub struct Bzip;

#[functions("_coders")]
impl Bzip {
    fn bzip_encoder(compresslevel: i32) -> PyResult<Ref<Encoder>> {
        let level = u32::try_from(compresslevel).ok().and_then(Compression::try_new);
        let level = level.ok_or_else(|| value_error("compresslevel must be between 1 and 9"))?;
        Encoder::new((4 + 8 * level.level() as usize) * BLOCK, || Ok(Box::new(Compress::new(level, 0))))
    }

    fn bzip_decoder() -> PyResult<Ref<Decoder>> {
        memory::check(DECODER_STATE).map(|()| Decoder::new(Decompress::new(false)))
    }
}
