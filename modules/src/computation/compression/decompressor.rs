//! What the decompressors that keep their own unread input have in common.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::{Decode, Engine, Exclusive};

/// Input that a limit on the output has left unread.
#[derive(Default)]
struct Backlog {
    bytes: Vec<u8>,
    /// Bytes before this have been read. They are removed only once they are half of all, which keeps the cost linear.
    start: usize,
    charge: memory::Charge,
}

impl Backlog {
    fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    fn push(&mut self, more: &[u8]) -> PyResult<()> {
        if self.start > self.bytes.len() / 2 && !more.is_empty() {
            *self = Backlog { bytes: memory::copy(self.unread())?, ..Backlog::default() };
        }
        memory::append(&mut self.bytes, more).map(|()| self.charge.set(self.bytes.capacity()))
    }

    fn skip(&mut self, len: usize) {
        self.start += len;
        if self.unread().is_empty() {
            *self = Backlog::default();
        }
    }
}

#[derive(Trace)]
pub struct Decompressor {
    #[trace(skip)]
    state: Exclusive<(Engine<dyn Decode>, Backlog)>,
    /// What came after the end of the stream. It is empty until then.
    unused: Slot,
    needs_input: AtomicBool,
}

impl Decompressor {
    pub fn new<C: Decode + 'static>(footprint: usize, make: impl FnOnce() -> PyResult<C>) -> PyResult<Self> {
        let engine = Engine::<dyn Decode>::new(footprint, || Ok(Box::new(make()?)))?;
        let state = Exclusive::new((engine, Backlog::default()));
        Ok(Decompressor { state, unused: Slot::empty(), needs_input: true.into() })
    }

    pub fn has_ended(&self) -> bool {
        !self.unused.is_empty()
    }

    pub fn needs_input(&self) -> bool {
        self.needs_input.load(Relaxed)
    }

    pub fn unused_data(&self) -> PyResult<Ref<Bytes>> {
        self.unused.get_as().map_or_else(|| Bytes::new(&[]), Ok)
    }

    pub fn check(&self, t: &mut Thread) -> PyResult<Option<u32>> {
        self.state.inspect(t, |(engine, _)| Ok(engine.coder.check()))
    }

    /// `at_end` is the message for a call after the end of the stream.
    pub fn decompress(&self, data: &BytesLike, limit: isize, at_end: &str, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let (data, limit) = (data.snapshot(t)?, usize::try_from(limit).unwrap_or(usize::MAX));
        self.state.operate(t, |(engine, backlog), t| {
            if self.has_ended() {
                return Err(Raised::new::<exceptions::EOFError>(at_end));
            }
            let has_backlog = !backlog.unread().is_empty();
            if has_backlog {
                backlog.push(&data)?;
            }
            let input = if has_backlog { backlog.unread() } else { &data };
            let (output, progress) = match engine.decompress(input, limit, t) {
                Ok(result) => result,
                Err(raised) => {
                    *backlog = Backlog::default();
                    self.needs_input.store(engine.coder.recovers(), Relaxed);
                    return Err(raised);
                }
            };
            if progress.is_done {
                self.unused.set(Bytes::new(&input[progress.read..])?, t);
                *backlog = Backlog::default();
            } else if has_backlog {
                backlog.skip(progress.read);
            } else {
                backlog.push(&data[progress.read..])?;
            }
            self.needs_input.store(!progress.is_done && output.as_bytes().len() < limit, Relaxed);
            Ok(output)
        })
    }
}

/// Makes the table `decompressor` for a class whose first field is a [`Decompressor`].
macro_rules! decompressor_methods {
    ($class:ident, $at_end:literal) => {
        #[methods(decompressor)]
        impl $class {
            /// Takes more of the stream, and gives at most `max_length` bytes of the data unless that is negative.
            fn decompress(
                &self,
                #[named] data: BytesLike,
                #[default(-1)] max_length: isize,
                t: &mut Thread,
            ) -> PyResult<Ref<Bytes>> {
                self.0.decompress(&data, max_length, $at_end, t)
            }

            /// Whether the stream has ended.
            #[getter]
            fn eof(&self) -> bool {
                self.0.has_ended()
            }

            /// Whether no more data can be had without more input.
            #[getter]
            fn needs_input(&self) -> bool {
                self.0.needs_input()
            }

            /// What came after the end of the stream.
            #[getter]
            fn unused_data(&self) -> PyResult<Ref<Bytes>> {
                self.0.unused_data()
            }
        }
    };
}
pub(crate) use decompressor_methods;
