//! The objects that compress and decompress data that comes in pieces.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_compression::zlib::Z_STREAM_ERROR;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::coders::{Deflater, FINISH, Inflater};
use super::{dictionary, failure};
use crate::computation::compression::{self, Coder, Engine, Exclusive, decompressor_methods};

fn inconsistent(doing: &str) -> Raised {
    failure(Z_STREAM_ERROR, doing, "inconsistent stream state")
}

/// The coder, if it can be copied.
fn original<C: Coder>(engine: &mut Option<Engine<C>>) -> PyResult<&mut C> {
    let engine = engine.as_mut().ok_or_else(|| value_error("Inconsistent stream state"))?;
    engine.check_intact().map(|()| &mut *engine.coder)
}

/// Compresses data that comes in pieces.
#[derive(Trace)]
#[class(name = "Compress", module = "zlib", methods)]
pub struct Compressor {
    /// Gone once the stream has ended.
    #[trace(skip)]
    engine: Exclusive<Option<Engine<Deflater>>>,
}

impl Compressor {
    pub fn new(engine: Engine<Deflater>) -> Compressor {
        Compressor { engine: Exclusive::new(Some(engine)) }
    }
}

#[methods]
impl Compressor {
    /// Takes more data, and gives what is ready of the compressed stream.
    fn compress(&self, data: BytesLike, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let data = data.snapshot(t)?;
        self.engine.operate(t, |engine, t| {
            engine.as_mut().ok_or_else(|| inconsistent("compressing data"))?.compress(&data, None, t)
        })
    }

    /// Gives the output that was held back. The default mode ends the stream.
    fn flush(&self, #[default(4)] mode: i32, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        if mode == 0 {
            return Bytes::new(&[]);
        }
        self.engine.operate(t, |engine, t| {
            let running = engine.as_mut().filter(|_| matches!(mode, 1..=5)).ok_or_else(|| inconsistent("flushing"))?;
            let output = running.compress(&[], Some(mode), t)?;
            engine.take_if(|_| mode == FINISH);
            Ok(output)
        })
    }

    /// A compressor that goes on from the same place.
    fn copy(&self, t: &mut Thread) -> PyResult<Ref<Self>> {
        let engine = self.engine.inspect(t, |engine| original(engine)?.copy())?;
        Ok(Ref::new(Compressor::new(engine)))
    }

    fn __copy__(&self, t: &mut Thread) -> PyResult<Ref<Self>> {
        self.copy(t)
    }

    fn __deepcopy__(&self, _memo: &Value, t: &mut Thread) -> PyResult<Ref<Self>> {
        self.copy(t)
    }
}

fn held(slot: &Slot) -> PyResult<Ref<Bytes>> {
    slot.get_as().map_or_else(|| Bytes::new(&[]), Ok)
}

/// Decompresses data that comes in pieces.
#[derive(Trace)]
#[class(name = "Decompress", module = "zlib", methods)]
pub struct Decompressor {
    /// Gone once the stream has ended and been flushed.
    #[trace(skip)]
    engine: Exclusive<Option<Engine<Inflater>>>,
    has_ended: AtomicBool,
    /// What came after the end of the stream.
    unused: Slot,
    /// What a limit on the output left unread.
    unread: Slot,
}

impl Decompressor {
    pub fn new(engine: Engine<Inflater>) -> Decompressor {
        let engine = Exclusive::new(Some(engine));
        Decompressor { engine, has_ended: false.into(), unused: Slot::empty(), unread: Slot::empty() }
    }

    fn feed(
        &self,
        engine: Option<&mut Engine<Inflater>>,
        mut input: &[u8],
        limit: usize,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        let output = match engine.filter(|_| !self.eof()) {
            Some(engine) => {
                let (output, progress) = engine.decompress(input, limit, t)?;
                input = &input[progress.read..];
                self.has_ended.store(progress.is_done, Relaxed);
                output
            }
            None => Bytes::new(&[])?,
        };
        if self.eof() && !input.is_empty() {
            self.unused.set(Bytes::concatenate(&[held(&self.unused)?.as_bytes(), std::mem::take(&mut input)])?, t);
        }
        self.unread.set(Bytes::new(input)?, t);
        Ok(output)
    }
}

#[methods]
impl Decompressor {
    /// Whether the stream has ended.
    #[getter]
    fn eof(&self) -> bool {
        self.has_ended.load(Relaxed)
    }

    /// What came after the end of the stream.
    #[getter]
    fn unused_data(&self) -> PyResult<Ref<Bytes>> {
        held(&self.unused)
    }

    /// The input that `max_length` left unread.
    #[getter]
    fn unconsumed_tail(&self) -> PyResult<Ref<Bytes>> {
        held(&self.unread)
    }

    /// Takes more of the stream, and gives at most `max_length` bytes of the data unless that is zero.
    fn decompress(
        &self,
        data: BytesLike,
        #[named]
        #[default(0)]
        max_length: isize,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        let limit = usize::try_from(max_length).map_err(|_| value_error("max_length must be non-negative"))?;
        let (data, limit) = (data.snapshot(t)?, if limit == 0 { usize::MAX } else { limit });
        self.engine.operate(t, |engine, t| self.feed(engine.as_mut(), &data, limit, t))
    }

    /// The rest of the data that can be had from the input so far.
    fn flush(&self, #[default(16384)] length: isize, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        if length <= 0 {
            return Err(value_error("length must be greater than zero"));
        }
        self.engine.operate(t, |engine, t| {
            let output = self.feed(engine.as_mut(), held(&self.unread)?.as_bytes(), usize::MAX, t)?;
            engine.take_if(|_| self.eof());
            Ok(output)
        })
    }

    /// A decompressor that goes on from the same place.
    fn copy(&self, t: &mut Thread) -> PyResult<Ref<Self>> {
        self.engine.inspect(t, |engine| {
            Ok(Ref::new(Decompressor {
                engine: Exclusive::new(Some(original(engine)?.copy()?)),
                has_ended: self.eof().into(),
                unused: self.unused.get().into(),
                unread: self.unread.get().into(),
            }))
        })
    }

    fn __copy__(&self, t: &mut Thread) -> PyResult<Ref<Self>> {
        self.copy(t)
    }

    fn __deepcopy__(&self, _memo: &Value, t: &mut Thread) -> PyResult<Ref<Self>> {
        self.copy(t)
    }
}

/// A decompressor that itself keeps the input that it has not read yet.
#[derive(Trace)]
#[class(name = "_ZlibDecompressor", module = "zlib", methods = [methods, decompressor])]
pub struct BufferingDecompressor(compression::Decompressor);

decompressor_methods!(BufferingDecompressor, "End of stream already reached");

#[methods]
impl BufferingDecompressor {
    fn __new__(
        _class: &Ref<Type>,
        #[named]
        #[default(15)]
        wbits: i32,
        zdict: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let dictionary = dictionary(zdict, t)?;
        let footprint = Inflater::footprint_with(dictionary.as_deref());
        let decompressor = compression::Decompressor::new(footprint, || Inflater::new(wbits, dictionary))?;
        Ok(Ref::new(BufferingDecompressor(decompressor)))
    }
}
