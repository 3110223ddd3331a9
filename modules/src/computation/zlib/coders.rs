//! zlib's streams as coders. Their steps are short, so they run attached.

use pyweft_compression::zlib::{Deflate, Inflate, Z_NEED_DICT};
use pyweft_compression::{Error, Progress};
use pyweft_objects::prelude::*;

use super::{failed_while, failure, invalid_option};
use crate::computation::compression::{Coder, Decode, Encode, Engine};

/// The flush mode that ends a stream.
pub const FINISH: i32 = 4;
const STEP: usize = 1 << 15;
/// The library's state beside its window and tables.
const STATE_BYTES: usize = 16 << 10;

fn refused(error: Error) -> Raised {
    if matches!(error, Error::OutOfMemory) { memory_error() } else { invalid_option() }
}

pub struct Deflater {
    stream: Deflate,
    footprint: usize,
}

impl Deflater {
    pub fn engine(level: i32, window_bits: i32, memory_level: i32, strategy: i32) -> PyResult<Engine<Deflater>> {
        if !matches!((window_bits, memory_level), (-15..=-9 | 8..=15 | 25..=31, 1..=9)) {
            return Err(invalid_option());
        }
        // The window and its chains, the hash table, and the buffers for symbols and output.
        let footprint = (4 << (window_bits.abs() & 15)) + (128 << 10) + (512 << memory_level) + STATE_BYTES;
        Engine::new(footprint, || {
            let stream = Deflate::new(level, window_bits, memory_level, strategy).map_err(refused)?;
            Ok(Box::new(Deflater { stream, footprint }))
        })
    }

    pub fn set_dictionary(&mut self, dictionary: &[u8]) -> PyResult<()> {
        self.stream.set_dictionary(dictionary).map_err(|_| value_error("Invalid dictionary"))
    }

    pub fn copy(&mut self) -> PyResult<Engine<Deflater>> {
        Engine::new(self.footprint, || {
            let stream = self.stream.copy().map_err(failed_while("copying compression object"))?;
            Ok(Box::new(Deflater { stream, footprint: self.footprint }))
        })
    }
}

impl Coder for Deflater {
    fn footprint(&self) -> usize {
        self.footprint
    }

    fn step_size(&self) -> usize {
        STEP
    }
}

impl Encode for Deflater {
    type Flush = i32;

    fn step(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        room: usize,
        flush: Option<i32>,
        _: &mut Thread,
    ) -> PyResult<Progress> {
        self.stream.step(input, output, room, flush.unwrap_or(0)).map_err(failed_while("compressing data"))
    }
}

pub struct Inflater {
    stream: Inflate,
    dictionary: Option<Vec<u8>>,
}

impl Inflater {
    pub fn footprint_with(dictionary: Option<&[u8]>) -> usize {
        (32 << 10) + STATE_BYTES + dictionary.map_or(0, <[u8]>::len)
    }

    pub fn new(window_bits: i32, dictionary: Option<Vec<u8>>) -> PyResult<Inflater> {
        if !matches!(window_bits, -15..=-8 | 0 | 8..=16 | 24..=32 | 40..=47) {
            return Err(invalid_option());
        }
        let mut stream = Inflate::new(window_bits).map_err(refused)?;
        // A raw stream has no header with which to ask for its dictionary.
        if let Some(dictionary) = dictionary.as_ref().filter(|_| window_bits < 0) {
            stream.set_dictionary(dictionary).map_err(failed_while("setting zdict"))?;
        }
        Ok(Inflater { stream, dictionary })
    }

    pub fn engine(window_bits: i32, dictionary: Option<Vec<u8>>) -> PyResult<Engine<Inflater>> {
        Engine::new(Self::footprint_with(dictionary.as_deref()), || Self::new(window_bits, dictionary).map(Box::new))
    }

    pub fn copy(&self) -> PyResult<Engine<Inflater>> {
        Engine::new(self.footprint(), || {
            let stream = self.stream.copy().map_err(failed_while("copying decompression object"))?;
            Ok(Box::new(Inflater { stream, dictionary: self.dictionary.as_deref().map(memory::copy).transpose()? }))
        })
    }
}

impl Coder for Inflater {
    fn footprint(&self) -> usize {
        Self::footprint_with(self.dictionary.as_deref())
    }

    fn step_size(&self) -> usize {
        STEP
    }
}

impl Decode for Inflater {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, _: &mut Thread) -> PyResult<Progress> {
        let doing = "decompressing data";
        let (first, needs_dictionary) = self.stream.step(input, output, room).map_err(failed_while(doing))?;
        if !needs_dictionary {
            return Ok(first);
        }
        let dictionary = self.dictionary.as_ref().ok_or_else(|| failure(Z_NEED_DICT, doing, ""))?;
        self.stream.set_dictionary(dictionary).map_err(failed_while("setting zdict"))?;
        let (rest, _) = self.stream.step(&input[first.read..], output, room).map_err(failed_while(doing))?;
        Ok(Progress { read: first.read + rest.read, ..rest })
    }
}
