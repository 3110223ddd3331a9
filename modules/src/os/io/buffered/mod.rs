//! The buffered streams, as Python sees them.

mod buffers;
mod pair;
mod raw;

use std::sync::atomic::Ordering::Relaxed;

pub use buffers::Buffered;
pub use pair::BufferedRWPair;
use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::prelude::*;

use super::base::{BufferedIOBase, deliver, next_line};
use super::{DEFAULT_BUFFER_SIZE, Limit, cannot_pickle, describe, described_attribute};

/// Buffers the reading of a raw stream.
#[class(module = "_io", base = BufferedIOBase, holds = Buffered, subclassable, methods = [common, reading, own])]
pub struct BufferedReader;

/// Buffers the writing of a raw stream.
#[class(module = "_io", base = BufferedIOBase, holds = Buffered, subclassable, methods = [common, writing])]
pub struct BufferedWriter;

/// Buffers the reading and writing of a raw stream that can seek.
#[class(module = "_io", base = BufferedIOBase, holds = Buffered, subclassable, methods = [common, reading, writing])]
pub struct BufferedRandom;

impl Buffered {
    /// The stream, if it writes and none of its methods can be overridden or replaced.
    #[inline]
    pub fn plain_writer(stream: &Value) -> Option<&Ref<Buffered>> {
        let is_plain = stream.is_exactly::<BufferedWriter>() || stream.is_exactly::<BufferedRandom>();
        stream.downcast().filter(|_| is_plain && stream.existing_dict().is_none())
    }

    fn forward(&self, method: Name, t: &mut Thread) -> PyResult<Value> {
        self.raw()?.0.call_method(method, &[], t)
    }

    fn read_as_asked(this: &Ref<Self>, size: &Value, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
        match super::optional_size(size, t)?.unwrap_or(-1) {
            -1 => Buffered::read_all(this, t),
            ..0 => Err(value_error("read length must be non-negative or -1")),
            size => Buffered::read(this, size.unsigned_abs(), t),
        }
    }

    fn next_line(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        if this.as_value().class().is_heap_class() {
            return next_line(this.as_value(), t);
        }
        let line = Buffered::read_line(this, usize::MAX, t)?;
        Ok((!line.as_bytes().is_empty()).then(|| line.into()))
    }
}

macro_rules! common_methods {
    ($($class:ident: $($ability:literal),*;)*) => {$(
        #[methods(common)]
        impl $class {
            fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Buffered>> {
                Ref::with_class(class, Buffered::default())
            }

            fn __init__(
                this: &Ref<Buffered>,
                #[named] raw: &Value,
                #[default(DEFAULT_BUFFER_SIZE as isize)] #[shown("131072")] buffer_size: isize,
                t: &mut Thread,
            ) -> PyResult<()> {
                this.attach(raw, buffer_size, &[$(name!($ability)),*], t)
            }

            fn close(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<()> {
                Buffered::close(this, t)
            }

            fn detach(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Option<Value>> {
                Buffered::detach(this, t)
            }

            fn seek(this: &Ref<Buffered>, target: &Value, #[default(0)] whence: i32, t: &mut Thread) -> PyResult<i64> {
                Buffered::seek(this, target, whence, t)
            }

            fn tell(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<i64> {
                this.tell(t)
            }

            fn truncate(this: &Ref<Buffered>, pos: Nullable<Value>, t: &mut Thread) -> PyResult<Value> {
                Buffered::truncate(this, pos.0.into(), t)
            }

            fn seekable(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Value> {
                this.forward(name!("seekable"), t)
            }

            fn fileno(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Value> {
                this.forward(name!("fileno"), t)
            }

            fn isatty(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Value> {
                this.forward(name!("isatty"), t)
            }

            fn _dealloc_warn(this: &Ref<Buffered>, source: Value, t: &mut Thread) {
                _ = this.raw().and_then(|raw| raw.0.call_method(name!("_dealloc_warn"), &[source], t));
            }

            #[getter]
            fn raw(this: &Ref<Buffered>) -> Option<Value> {
                this.raw().ok().map(|raw| raw.0)
            }

            #[getter]
            fn closed(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<bool> {
                this.is_closed(t)
            }

            #[getter]
            fn name(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Value> {
                this.raw()?.0.get_attr(name!("name"), t)
            }

            #[getter]
            fn mode(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Value> {
                this.raw()?.0.get_attr(name!("mode"), t)
            }

            #[getter]
            fn _finalizing(this: &Ref<Buffered>) -> bool {
                this.is_finalizing.load(Relaxed)
            }

            #[setter]
            #[rename("_finalizing")]
            fn set_finalizing(this: &Ref<Buffered>, is_finalizing: bool) {
                this.is_finalizing.store(is_finalizing, Relaxed);
            }

            fn __repr__(this: &Value, t: &mut Thread) -> PyResult<String> {
                describe(this, t, |t| described_attribute(this, name!("name"), t))
            }

            fn __reduce_ex__(this: &Value, protocol: i32, t: &mut Thread) -> PyResult<Value> {
                super::reduce_stream(this, protocol, t)
            }

            fn __getstate__(this: &Value) -> PyResult<()> {
                Err(cannot_pickle(this))
            }
        }
    )*};
}

common_methods! {
    BufferedReader: "readable";
    BufferedWriter: "writable";
    BufferedRandom: "seekable", "readable", "writable";
}

macro_rules! reading_methods {
    ($($class:ident),*) => {$(
        #[methods(reading)]
        impl $class {
            fn readable(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Value> {
                this.forward(name!("readable"), t)
            }

            fn read(this: &Ref<Buffered>, #[default(Value::none())] size: &Value, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
                Buffered::read_as_asked(this, size, t)
            }

            fn read1(this: &Ref<Buffered>, #[default(-1)] size: isize, t: &mut Thread) -> PyResult<Ref<Bytes>> {
                let size = usize::try_from(size).unwrap_or(this.capacity());
                Buffered::read_some(this, size, t)?.map_or_else(|| Bytes::new(b""), Ok)
            }

            fn readinto(this: &Ref<Buffered>, buffer: WritableBuffer, t: &mut Thread) -> PyResult<Option<usize>> {
                Buffered::read(this, buffer.len(), t)?.map(|read| deliver(read.as_bytes(), &buffer, t)).transpose()
            }

            fn readinto1(this: &Ref<Buffered>, buffer: WritableBuffer, t: &mut Thread) -> PyResult<Option<usize>> {
                Buffered::read_once(this, buffer.len(), t)?.map(|read| deliver(read.as_bytes(), &buffer, t)).transpose()
            }

            fn readline(this: &Ref<Buffered>, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Ref<Bytes>> {
                Buffered::read_line(this, size.or_all(), t)
            }

            /// Some of the bytes ahead, without moving on.
            fn peek(this: &Ref<Buffered>, #[default(0)] _size: isize, t: &mut Thread) -> PyResult<Ref<Bytes>> {
                Buffered::peek(this, t)
            }

            fn __next__(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Option<Value>> {
                Buffered::next_line(this, t)
            }
        }
    )*};
}

reading_methods!(BufferedReader, BufferedRandom);

#[methods(own)]
impl BufferedReader {
    fn flush(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Value> {
        this.forward(name!("flush"), t)
    }
}

macro_rules! writing_methods {
    ($($class:ident),*) => {$(
        #[methods(writing)]
        impl $class {
            fn writable(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<Value> {
                this.forward(name!("writable"), t)
            }

            fn write(this: &Ref<Buffered>, buffer: BytesLike, t: &mut Thread) -> PyResult<usize> {
                let bytes = buffer.snapshot(t)?;
                Buffered::write(this, &bytes, t).map(|()| bytes.len())
            }

            fn flush(this: &Ref<Buffered>, t: &mut Thread) -> PyResult<()> {
                Buffered::flush(this, t)
            }
        }
    )*};
}

writing_methods!(BufferedWriter, BufferedRandom);
