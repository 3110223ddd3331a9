//! `ZstdCompressor`.

use std::num::NonZero;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{Builder, available_parallelism};

use pyweft_compression::Progress;
use pyweft_compression::zstd::{self, CompressionParameter, Directive};
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::OverflowError;
use pyweft_objects::prelude::*;

use super::super::exclusive::lost_data;
use super::super::{Coder, Encode, Engine, Exclusive};
use super::dictionary::{Usage, ZstdDict};
use super::parameters::Side;
use super::{BLOCK, unable_to};

const CONTINUE: u8 = 0;
const FLUSH_BLOCK: u8 = 1;
const FLUSH_FRAME: u8 = 2;
/// The most input or output of a step on a helper thread. It is large, since each such step starts a thread.
const HELPER_STEP: usize = 1 << 20;

struct Encoder {
    /// Gone if an interrupt has left it with a helper thread.
    stream: Option<zstd::Compressor>,
    has_workers: bool,
    /// Whether the next step must index a large dictionary.
    has_slow_start: bool,
}

impl Encoder {
    fn stream(&mut self) -> PyResult<&mut zstd::Compressor> {
        self.stream.as_mut().ok_or_else(lost_data)
    }

    /// Runs a step that can take long on a helper thread, so that an interrupt need not wait for it.
    fn step_aside(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        directive: Directive,
        t: &mut Thread,
    ) -> PyResult<pyweft_compression::Result<Progress>> {
        let (input, mut written) = (memory::copy(input)?, memory::with_capacity(HELPER_STEP)?);
        let mut stream = self.stream.take().ok_or_else(lost_data)?;
        let (progress, stream, written) = t.run_aside("a Zstandard compressor", move || {
            (stream.step(&input, &mut written, HELPER_STEP, directive), stream, written)
        })?;
        self.stream = Some(stream);
        memory::append(output, &written).map(|()| progress)
    }
}

impl Drop for Encoder {
    /// Freeing a stream waits for its workers' jobs, so a helper thread does that.
    fn drop(&mut self) {
        if let Some(stream) = self.stream.take().filter(|_| self.has_workers) {
            drop(pyweft_system::threads::spawn_helper(Builder::new(), move || drop(stream)));
        }
    }
}

impl Coder for Encoder {
    fn footprint(&self) -> usize {
        self.stream.as_ref().map_or(0, zstd::Compressor::footprint)
    }

    fn step_size(&self) -> usize {
        if self.has_workers { HELPER_STEP } else { BLOCK }
    }
}

impl Encode for Encoder {
    type Flush = Directive;

    fn step(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        room: usize,
        flush: Option<Directive>,
        t: &mut Thread,
    ) -> PyResult<Progress> {
        let is_slow = std::mem::take(&mut self.has_slow_start) || self.has_workers;
        let (stream, directive) = (self.stream()?, flush.unwrap_or(Directive::Continue));
        stream.allow_growth(t.room_left());
        let progress = if is_slow {
            self.step_aside(input, output, directive, t)?
        } else {
            t.detached(|| stream.step(input, output, room, directive))
        };
        progress.map_err(unable_to("compress Zstandard data"))
    }
}

/// `None` stands for a level that does not fit an `i32`.
fn checked_level(level: Option<i32>) -> PyResult<i32> {
    let bounds = CompressionParameter::LEVEL.bounds();
    level.filter(|level| bounds.contains(level)).ok_or_else(|| {
        let shown = level.map(|level| format!(" {level}")).unwrap_or_default();
        value_error(format!(
            "illegal compression level{shown}; the valid range is [{}, {}]",
            bounds.start(),
            bounds.end()
        ))
    })
}

/// The parameters that `level` or `options` ask for.
fn requested(level: Option<&Value>, options: Option<&Value>, t: &mut Thread) -> PyResult<Vec<(i32, i32)>> {
    match (level, options) {
        (Some(_), Some(_)) => Err(type_error("Only one of level or options should be used.")),
        (Some(level), None) if level.is_int() => {
            Ok(vec![(CompressionParameter::LEVEL.key(), checked_level(level.convert(t).catch::<OverflowError>()?)?)])
        }
        (Some(_), None) => Err(type_error("invalid type for level, expected int")),
        (None, Some(options)) => Side::Compression.options(options, "ZstdCompressor", t),
        (None, None) => Ok(Vec::new()),
    }
}

/// Compresses data that comes in pieces.
#[derive(Trace)]
#[class(module = "compression.zstd", methods)]
pub struct ZstdCompressor {
    #[trace(skip)]
    engine: Exclusive<Engine<Encoder>>,
    last_mode: AtomicU8,
    /// Kept so that the dictionary's memory counts for as long as it is used.
    _dictionary: Option<Ref<ZstdDict>>,
}

impl ZstdCompressor {
    fn feed(&self, input: &[u8], mode: u8, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let flush = match mode {
            FLUSH_BLOCK => Some(Directive::EndBlock),
            FLUSH_FRAME => Some(Directive::EndFrame),
            _ => None,
        };
        self.engine.operate(t, |engine, t| {
            // A frame that is made by one call states its size, though the library sees that call in steps.
            if mode == FLUSH_FRAME && self.last_mode() == FLUSH_FRAME {
                pledge(engine, Some(input.len() as u64))?;
            }
            let output = engine.compress(input, flush, t);
            // After the library's own error a new frame starts. After a stop, `ZstdFile.close` must not think so.
            let has_restarted = output.as_ref().is_err_and(|raised| raised.is::<super::ZstdError>());
            let mode = if output.is_ok() { mode } else { CONTINUE };
            self.last_mode.store(if has_restarted { FLUSH_FRAME } else { mode }, Relaxed);
            output
        })
    }
}

fn pledge(engine: &mut Engine<Encoder>, size: Option<u64>) -> PyResult<()> {
    engine.coder.stream()?.pledge(size).map_err(unable_to("set pledged uncompressed content size"))
}

#[methods]
impl ZstdCompressor {
    fn __new__(
        _class: &Ref<Type>,
        #[named] level: Nullable<&Value>,
        options: Nullable<&Value>,
        zstd_dict: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let mut stream = zstd::Compressor::new(memory::is_under_ceiling).map_err(|_| memory_error())?;
        let (mut chosen_level, mut has_workers, mut has_slow_start) = (zstd::DEFAULT_LEVEL as i32, false, false);
        for (key, mut value) in requested(level.0, options.0, t)? {
            let parameter = CompressionParameter::of_key(key).ok_or_else(|| Side::Compression.refusal(key, value))?;
            if parameter == CompressionParameter::LEVEL {
                chosen_level = checked_level(Some(value))?;
            } else if parameter == CompressionParameter::WORKERS {
                // More workers than processors would give the same output no sooner.
                value = value.min(available_parallelism().map_or(1, NonZero::get).try_into().unwrap_or(i32::MAX));
                has_workers = value > 0;
            }
            stream.set(parameter, value).map_err(|_| Side::Compression.refusal(key, value))?;
        }
        let dictionary = zstd_dict.0.map(|given| ZstdDict::from_argument(given, Usage::Undigested, t)).transpose()?;
        if let Some((dictionary, usage)) = &dictionary {
            let loaded = stream.load(dictionary.for_compression(*usage, chosen_level, t)?);
            loaded.map_err(unable_to("load Zstandard dictionary or prefix for compression"))?;
            has_slow_start = dictionary.is_large() && !matches!(usage, Usage::Digested);
        }
        let footprint = stream.footprint();
        let engine =
            Engine::new(footprint, || Ok(Box::new(Encoder { stream: Some(stream), has_workers, has_slow_start })))?;
        Ok(Ref::new(ZstdCompressor {
            engine: Exclusive::new(engine),
            last_mode: FLUSH_FRAME.into(),
            _dictionary: dictionary.map(|(dictionary, _)| dictionary),
        }))
    }

    /// The mode that may hold data back.
    #[class_attribute]
    #[rename("CONTINUE")]
    fn continue_mode() -> u8 {
        CONTINUE
    }

    /// The mode that ends a block, so that all the data so far can be decompressed.
    #[class_attribute]
    #[rename("FLUSH_BLOCK")]
    fn flush_block_mode() -> u8 {
        FLUSH_BLOCK
    }

    /// The mode that ends a frame.
    #[class_attribute]
    #[rename("FLUSH_FRAME")]
    fn flush_frame_mode() -> u8 {
        FLUSH_FRAME
    }

    /// The mode of the last call. It starts as `FLUSH_FRAME`.
    #[getter]
    fn last_mode(&self) -> u8 {
        self.last_mode.load(Relaxed)
    }

    /// Takes more data, and gives what is ready of the compressed stream.
    fn compress(&self, #[named] data: BytesLike, #[default(0)] mode: i32, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let Ok(mode @ CONTINUE..=FLUSH_FRAME) = u8::try_from(mode) else {
            return Err(value_error(
                "mode argument wrong value, it should be one of ZstdCompressor.CONTINUE, ZstdCompressor.FLUSH_BLOCK, \
                 ZstdCompressor.FLUSH_FRAME.",
            ));
        };
        self.feed(&data.snapshot(t)?, mode, t)
    }

    /// Ends the frame or the block, and gives the output that was held back.
    fn flush(
        &self,
        #[named]
        #[default(2)]
        mode: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        let Ok(mode @ (FLUSH_BLOCK | FLUSH_FRAME)) = u8::try_from(mode) else {
            return Err(value_error(
                "mode argument wrong value, it should be ZstdCompressor.FLUSH_FRAME or ZstdCompressor.FLUSH_BLOCK.",
            ));
        };
        self.feed(&[], mode, t)
    }

    /// States the size of the next frame's content, for its header. `None` means that it is unknown.
    fn set_pledged_input_size(&self, size: &Value, t: &mut Thread) -> PyResult<()> {
        let refusal = || value_error(format!("size argument should be a positive int less than {}", zstd::SIZE_LIMIT));
        let size = match size.convert::<Nullable<u64>>(t).catch::<OverflowError>()?.ok_or_else(refusal)?.0 {
            Some(zstd::SIZE_LIMIT..) => return Err(refusal()),
            size => size,
        };
        self.engine.inspect(t, |engine| match self.last_mode() {
            FLUSH_FRAME => pledge(engine, size),
            _ => Err(value_error("set_pledged_input_size() method must be called when last_mode == FLUSH_FRAME")),
        })
    }
}
