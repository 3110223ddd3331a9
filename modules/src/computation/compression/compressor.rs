//! What the compressors of bzip2 and lzma have in common: one flush ends them.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::{Encode, Engine, Exclusive};

/// Tells a coder to end its stream.
#[derive(Clone, Copy)]
pub struct Finish;

/// The engine is gone once the stream has ended.
pub struct Compressor<C>(Exclusive<Option<Engine<C>>>);

impl<C: Encode<Flush = Finish>> Compressor<C> {
    pub fn new(footprint: usize, make: impl FnOnce() -> PyResult<C>) -> PyResult<Self> {
        Ok(Compressor(Exclusive::new(Some(Engine::new(footprint, || make().map(Box::new))?))))
    }

    pub fn compress(&self, data: &BytesLike, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let data = data.snapshot(t)?;
        self.0.operate(t, |engine, t| {
            engine.as_mut().ok_or_else(|| value_error("Compressor has been flushed"))?.compress(&data, None, t)
        })
    }

    pub fn finish(&self, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        self.0.operate(t, |engine, t| {
            engine.take().ok_or_else(|| value_error("Repeated call to flush()"))?.compress(&[], Some(Finish), t)
        })
    }
}
