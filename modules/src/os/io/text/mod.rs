//! `TextIOWrapper`. Text that is written goes straight to the byte stream, so only reading has state to guard.

mod codec;
mod newlines;
mod position;
mod reading;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use codec::{Codec, Encoder};
pub use newlines::{IncrementalNewlineDecoder, Newline, Seen};
use pyweft_objects::prelude::*;
use reading::Decoded;
pub use reading::span_of;

use super::base::TextIOBase;
use super::buffered::Buffered;
use super::stream_lock::StreamLock;
use super::{Limit, closed_file, describe, described_attribute, finally, unsupported};
use crate::support::settings;

const CHUNK_SIZE: usize = 8192;

/// A stream of text over a stream of bytes.
#[derive(Trace, Default)]
#[class(module = "_io", base = TextIOBase, subclassable, methods)]
pub struct TextIOWrapper {
    buffer: Slot,
    codec: Slot,
    decoded: Locked<Decoded>,
    #[trace(skip, reset)]
    lock: StreamLock,
    chunk_size: AtomicUsize,
    flushes_lines: AtomicBool,
    writes_through: AtomicBool,
    is_seekable: AtomicBool,
    /// Snapshots are being kept, which iteration saves itself.
    is_telling: AtomicBool,
    has_read1: AtomicBool,
    is_finalizing: AtomicBool,
}

fn without_null(name: &str) -> PyResult<&str> {
    if name.contains('\0') { Err(value_error("embedded null character")) } else { Ok(name) }
}

fn real_encoding(encoding: &str) -> PyResult<&str> {
    without_null(if encoding == "locale" { crate::os::locale::ENCODING } else { encoding })
}

impl TextIOWrapper {
    #[inline]
    fn codec(&self) -> PyResult<Ref<Codec>> {
        self.codec.get_as().ok_or_else(|| value_error("I/O operation on uninitialized object"))
    }

    #[inline]
    fn attached(&self) -> PyResult<Value> {
        self.buffer
            .get()
            .ok_or_else(|| self.codec().err().unwrap_or(value_error("underlying buffer has been detached")))
    }

    #[inline]
    fn open_buffer(&self, t: &mut Thread) -> PyResult<Value> {
        let buffer = self.attached()?;
        let is_closed = match buffer.downcast::<Buffered>().filter(|_| !buffer.class().is_heap_class()) {
            Some(buffered) => buffered.is_closed(t)?,
            None => buffer.get_attr(name!("closed"), t)?.is_true(t)?,
        };
        if is_closed { Err(closed_file()) } else { Ok(buffer) }
    }

    fn forward(&self, method: Name, t: &mut Thread) -> PyResult<Value> {
        self.attached()?.call_method(method, &[], t)
    }

    fn use_codec(&self, codec: Codec, buffer: &Value, t: &mut Thread) -> PyResult<()> {
        let is_stateful = matches!(codec.encoder, Some(Encoder::Incremental(_)));
        if is_stateful && self.is_seekable.load(Relaxed) && buffer.call_method(name!("tell"), &[], t)?.is_true(t)? {
            codec.reset_encoder(false, t)?;
        }
        self.codec.set(Value::new(codec), t);
        Ok(())
    }

    /// The stream, if `print` can hand it a whole line at once without a program being able to tell.
    pub fn plain(stream: &Value, t: &mut Thread) -> Option<Ref<Self>> {
        stream.exact().filter(|_| super::is_unpatched(stream, t)).cloned()
    }
}

#[methods]
impl TextIOWrapper {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Self::default())
    }

    #[allow(clippy::too_many_arguments)]
    fn __init__(
        &self,
        #[named] buffer: &Value,
        encoding: Nullable<&str>,
        errors: Nullable<&str>,
        #[default(Value::none())] newline: &Value,
        #[default(false)] line_buffering: bool,
        #[default(false)] write_through: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        self.buffer.take(t);
        self.codec.take(t);
        let errors = without_null(errors.0.unwrap_or("strict"))?;
        if settings(t).dev_mode {
            pyweft_objects::text::codecs::Registry::lookup_error(errors, t)?;
        }
        let newline = Newline::parse(newline, t)?;
        let encoding = real_encoding(encoding.0.map_or_else(|| super::open::default_encoding(1, t), Ok)?)?;
        let codec = Codec::find(encoding, errors, newline, buffer, t)?;
        let is_seekable = buffer.call_method(name!("seekable"), &[], t)?.is_true(t)?;
        self.is_seekable.store(is_seekable, Relaxed);
        self.is_telling.store(is_seekable, Relaxed);
        self.has_read1.store(buffer.find_attr(name!("read1"), t)?.is_some(), Relaxed);
        self.flushes_lines.store(line_buffering, Relaxed);
        self.writes_through.store(write_through, Relaxed);
        self.chunk_size.store(CHUNK_SIZE, Relaxed);
        *self.decoded.lock(t) = Decoded::default();
        self.use_codec(codec, buffer, t)?;
        self.buffer.set(buffer, t);
        Ok(())
    }

    /// Flush the stream and change the settings that are given.
    fn reconfigure(
        this: &Ref<Self>,
        #[keyword_only] encoding: Nullable<&str>,
        errors: Nullable<&str>,
        #[shown("None")] newline: Option<&Value>,
        line_buffering: Nullable<i64>,
        write_through: Nullable<i64>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let changes_codec = encoding.0.is_some() || errors.0.is_some() || newline.is_some();
        if changes_codec && this.decoded.lock(t).has_read {
            return Err(unsupported(
                "It is not possible to set the encoding or newline of stream after the first read",
            ));
        }
        if let Some(encoding) = encoding.0.filter(|encoding| encoding.contains('\0')) {
            return Err(Raised::new::<exceptions::LookupError>(format!("unknown encoding: {encoding}")));
        }
        let newline = newline.map(|newline| Newline::parse(newline, t)).transpose()?;
        this.as_value().call_method(name!("flush"), &[], t)?;
        if changes_codec {
            let (old, buffer) = (this.codec()?, this.attached()?);
            let errors = without_null(errors.0.or(encoding.0.and(Some("strict"))).unwrap_or(old.errors.to_str()?))?;
            let encoding = real_encoding(encoding.0.unwrap_or(old.encoding.to_str()?))?;
            this.use_codec(Codec::find(encoding, errors, newline.unwrap_or(old.newline), &buffer, t)?, &buffer, t)?;
        }
        line_buffering.0.inspect(|flag| this.flushes_lines.store(*flag != 0, Relaxed));
        write_through.0.inspect(|flag| this.writes_through.store(*flag != 0, Relaxed));
        Ok(())
    }

    pub fn write(&self, text: &Ref<Str>, t: &mut Thread) -> PyResult<usize> {
        let (buffer, codec) = (self.open_buffer(t)?, self.codec()?);
        let encoder = codec.encoder.as_ref().ok_or_else(|| unsupported("not writable"))?;
        let translated = codec.newline.for_writing(text, t)?;
        let encoded = encoder.encode(&translated, &codec.errors, t)?;
        let bytes = encoded.as_ref().map_or(translated.as_bytes(), |encoded| encoded.as_bytes());
        match Buffered::plain_writer(&buffer) {
            Some(buffered) => Buffered::write(buffered, bytes, t)?,
            None if bytes.is_empty() => {}
            None => super::write_whole(&buffer, bytes, t)?,
        }
        if self.flushes_lines.load(Relaxed) && memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some() {
            buffer.call_method(name!("flush"), &[], t)?;
        }
        // A stream that cannot seek reads and writes independently.
        if let Some(decoder) = codec.decoder.as_ref().filter(|_| self.is_seekable.load(Relaxed)) {
            let before = std::mem::take(&mut *self.decoded.lock(t));
            if before.has_read || before.snapshot.is_some() {
                decoder.reset(t)?;
            }
        }
        Ok(text.char_count())
    }

    fn read(this: &Ref<Self>, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Ref<Str>> {
        if size.0.is_some() { Self::read_text(this, false, size.0, t) } else { Self::read_rest(this, t) }
    }

    fn readline(this: &Ref<Self>, #[default(-1)] size: isize, t: &mut Thread) -> PyResult<Ref<Str>> {
        Self::read_text(this, true, usize::try_from(size).ok(), t)
    }

    fn __next__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        this.is_telling.store(false, Relaxed);
        let line = match this.as_value().is_exactly::<Self>() {
            true => Some(Self::read_text(this, true, None, t)?).filter(|line| !line.is_empty()).map(Value::from),
            false => super::base::next_line(this.as_value(), t)?,
        };
        if line.is_none() {
            this.is_telling.store(this.is_seekable.load(Relaxed), Relaxed);
        }
        Ok(line)
    }

    /// A number that only `seek` can interpret.
    fn tell(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        Self::position(this, t)
    }

    /// Move to the start, the end, or a position that `tell` gave.
    fn seek(this: &Ref<Self>, cookie: Value, #[default(0)] whence: i32, t: &mut Thread) -> PyResult<Value> {
        Self::move_to(this, cookie, whence, t)
    }

    fn truncate(this: &Ref<Self>, pos: Nullable<Value>, t: &mut Thread) -> PyResult<Value> {
        this.as_value().call_method(name!("flush"), &[], t)?;
        this.attached()?.call_method(name!("truncate"), &[pos.0.into()], t)
    }

    fn flush(&self, t: &mut Thread) -> PyResult<Value> {
        self.is_telling.store(self.is_seekable.load(Relaxed), Relaxed);
        self.open_buffer(t)?.call_method(name!("flush"), &[], t)
    }

    fn close(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        let buffer = this.attached()?;
        // Asking may run code that detaches the buffer, which is then no longer this stream's to close.
        if this.as_value().get_attr(name!("closed"), t)?.is_true(t)? || this.buffer.get().is_none() {
            return Ok(());
        }
        if this.is_finalizing.load(Relaxed) {
            _ = buffer.call_method(name!("_dealloc_warn"), &[this.into()], t);
        }
        let flushed = this.as_value().call_method(name!("flush"), &[], t).map(drop);
        finally(flushed, buffer.call_method(name!("close"), &[], t).map(drop), t)
    }

    fn detach(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        let buffer = this.attached()?;
        this.as_value().call_method(name!("flush"), &[], t)?;
        this.buffer.take(t);
        Ok(buffer)
    }

    fn fileno(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("fileno"), t)
    }

    fn seekable(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("seekable"), t)
    }

    fn readable(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("readable"), t)
    }

    fn writable(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("writable"), t)
    }

    fn isatty(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("isatty"), t)
    }

    #[getter]
    fn name(&self, t: &mut Thread) -> PyResult<Value> {
        self.attached()?.get_attr(name!("name"), t)
    }

    #[getter]
    fn closed(&self, t: &mut Thread) -> PyResult<Value> {
        self.attached()?.get_attr(name!("closed"), t)
    }

    #[getter]
    fn buffer(&self) -> Option<Value> {
        self.buffer.get()
    }

    #[getter]
    fn encoding(&self) -> Option<Ref<Str>> {
        self.codec.get_as::<Codec>().map(|codec| codec.encoding.clone())
    }

    #[getter]
    fn errors(&self) -> PyResult<Ref<Str>> {
        Ok(self.codec()?.errors.clone())
    }

    #[getter]
    fn newlines(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        self.codec()?.decoder.as_ref().map_or(Ok(None), |decoder| decoder.0.find_attr(name!("newlines"), t))
    }

    #[getter]
    fn line_buffering(&self) -> bool {
        self.flushes_lines.load(Relaxed)
    }

    #[getter]
    fn write_through(&self) -> bool {
        self.writes_through.load(Relaxed)
    }

    #[getter]
    #[rename("_CHUNK_SIZE")]
    fn chunk_size(&self) -> PyResult<usize> {
        self.attached().map(|_| self.chunk_size.load(Relaxed))
    }

    #[setter]
    #[rename("_CHUNK_SIZE")]
    fn set_chunk_size(&self, size: Option<isize>) -> PyResult<()> {
        let size = size.ok_or_else(|| attribute_error("cannot delete attribute"))?;
        if size <= 0 {
            return Err(value_error("a strictly positive integer is required"));
        }
        self.attached().map(|_| self.chunk_size.store(size.unsigned_abs(), Relaxed))
    }

    #[getter]
    fn _finalizing(&self) -> bool {
        self.is_finalizing.load(Relaxed)
    }

    #[setter]
    #[rename("_finalizing")]
    fn set_finalizing(&self, is_finalizing: bool) {
        self.is_finalizing.store(is_finalizing, Relaxed);
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<String> {
        let (stream, encoding) = (this.as_value(), this.codec()?.encoding.as_value().repr(t)?);
        describe(stream, t, |t| {
            let name = described_attribute(stream, name!("name"), t)?;
            Ok(format!("{name}{} encoding={encoding}", described_attribute(stream, name!("mode"), t)?))
        })
    }

    fn __reduce_ex__(this: &Value, protocol: i32, t: &mut Thread) -> PyResult<Value> {
        super::reduce_stream(this, protocol, t)
    }

    fn __getstate__(this: &Value) -> PyResult<()> {
        Err(super::cannot_pickle(this))
    }
}
