//! The abstract streams. They hold nothing, so that a class can derive from several.

use pyweft_objects::builtins::{ByteArray, BytesLike, WritableBuffer};
use pyweft_objects::exceptions::OSError;
use pyweft_objects::prelude::*;

use super::{DEFAULT_BUFFER_SIZE, Limit, append, call_stream, closed_file, unsupported};

/// The base of every stream.
#[class(name = "_IOBase", module = "_io", subclassable, dict, weakrefs, finalizer, methods)]
pub struct IOBase;

pub fn is_closed(stream: &Value, t: &mut Thread) -> PyResult<bool> {
    stream.find_attr(name!("closed"), t)?.map_or(Ok(false), |closed| closed.is_true(t))
}

fn check_open(stream: &Value, t: &mut Thread) -> PyResult<()> {
    if is_closed(stream, t)? { Err(closed_file()) } else { Ok(()) }
}

/// `ability` is `readable`, `writable` or `seekable`.
pub fn require(stream: &Value, ability: Name, t: &mut Thread) -> PyResult<bool> {
    match stream.call_method(ability, &[], t)?.as_bool() {
        Some(true) => Ok(true),
        _ => Err(unsupported(&format!("File or stream is not {ability}."))),
    }
}

/// A stream in memory has nothing to close, unless a program has given it a `close` of its own.
pub fn has_attributes<T>(stream: &Ref<T>) -> bool {
    stream.as_value().has_moved_attributes()
}

/// Closes a stream that nothing refers to any more.
pub fn finalize(stream: &Value, t: &mut Thread) {
    // A stream that cannot say whether it is closed was never set up.
    if stream.get_attr(name!("closed"), t).and_then(|closed| closed.is_true(t)).unwrap_or(true) {
        return;
    }
    _ = stream.set_attr(name!("_finalizing"), true, t);
    if let Err(raised) = stream.call_method(name!("close"), &[], t) {
        let description = stream.repr(t).map_or_else(|_| stream.type_name(), |text| text.to_string());
        t.report_unraisable(raised, format!("Exception ignored while finalizing file {description}"), None);
    }
}

/// The next line, through a `readline` that may be overridden.
pub fn next_line(stream: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
    let line = stream.call_method(name!("readline"), &[], t)?;
    Ok((line.len(t)? > 0).then_some(line))
}

/// Copies what was read to the start of a caller's buffer, and says how much fitted.
pub fn deliver(bytes: &[u8], buffer: &WritableBuffer, t: &mut Thread) -> PyResult<usize> {
    buffer.with(t, |target| {
        let count = bytes.len().min(target.len());
        target[..count].copy_from_slice(&bytes[..count]);
        count
    })
}

/// As `deliver`, into one buffer after another.
pub fn deliver_in_turn(bytes: &[u8], buffers: &[WritableBuffer], t: &mut Thread) -> PyResult<usize> {
    buffers.iter().try_fold(0, |done, buffer| Ok(done + deliver(&bytes[done..], buffer, t)?))
}

fn bytes_from(stream: &Value, method: Name, size: usize, t: &mut Thread) -> PyResult<Ref<Bytes>> {
    call_stream(stream, method, &[size.into()], t)?.into_ref().map_err(|other| {
        Raised::new::<OSError>(format!("{method}() should have returned a bytes object, not '{}'", other.type_name()))
    })
}

#[methods]
impl IOBase {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Object>> {
        Ref::with_class(class, Object)
    }

    #[getter]
    fn __dict__(this: &Value, t: &mut Thread) -> PyResult<Option<Ref<Dict>>> {
        this.instance_dict(t)
    }

    /// Move to `offset` from the start, the current position or the end, and give the new position.
    fn seek(_this: &Value, _offset: &Value, #[default(0)] _whence: i32) -> PyResult<()> {
        Err(unsupported("seek"))
    }

    /// The current position.
    fn tell(this: &Value, t: &mut Thread) -> PyResult<Value> {
        this.call_method(name!("seek"), &[0.into(), 1.into()], t)
    }

    /// Cut the stream to `size` bytes, or at the current position.
    fn truncate(_this: &Value, _size: Nullable<&Value>) -> PyResult<()> {
        Err(unsupported("truncate"))
    }

    /// Pass on whatever has been written and is still held.
    fn flush(this: &Value, t: &mut Thread) -> PyResult<()> {
        if Self::closed(this, t)? { Err(closed_file()) } else { Ok(()) }
    }

    /// Flush and close the stream. Closing it again does nothing.
    pub fn close(this: &Value, t: &mut Thread) -> PyResult<()> {
        if Self::closed(this, t)? {
            return Ok(());
        }
        let flushed = this.call_method(name!("flush"), &[], t).map(drop);
        super::finally(flushed, this.set_attr(name!("__IOBase_closed"), true, t), t)
    }

    #[getter]
    fn closed(this: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(this.find_attr(name!("__IOBase_closed"), t)?.is_some())
    }

    /// Whether `seek`, `tell` and `truncate` work.
    fn seekable(_this: &Value) -> bool {
        false
    }

    /// Whether the stream can be read.
    fn readable(_this: &Value) -> bool {
        false
    }

    /// Whether the stream can be written.
    fn writable(_this: &Value) -> bool {
        false
    }

    #[rename("_checkClosed")]
    fn check_closed(this: &Value, _message: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        check_open(this, t)
    }

    #[rename("_checkSeekable")]
    fn check_seekable(this: &Value, _message: Option<&Value>, t: &mut Thread) -> PyResult<bool> {
        require(this, name!("seekable"), t)
    }

    #[rename("_checkReadable")]
    fn check_readable(this: &Value, _message: Option<&Value>, t: &mut Thread) -> PyResult<bool> {
        require(this, name!("readable"), t)
    }

    #[rename("_checkWritable")]
    fn check_writable(this: &Value, _message: Option<&Value>, t: &mut Thread) -> PyResult<bool> {
        require(this, name!("writable"), t)
    }

    /// The file descriptor beneath the stream.
    fn fileno(_this: &Value) -> PyResult<()> {
        Err(unsupported("fileno"))
    }

    /// Whether the stream is a terminal.
    fn isatty(this: &Value, t: &mut Thread) -> PyResult<bool> {
        check_open(this, t).map(|()| false)
    }

    fn __enter__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        check_open(this, t).map(|()| this.clone())
    }

    fn __exit__(this: &Value, #[rest] _details: &[Value], t: &mut Thread) -> PyResult<Value> {
        this.call_method(name!("close"), &[], t)
    }

    fn __iter__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        Self::__enter__(this, t)
    }

    fn __next__(this: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        next_line(this, t)
    }

    fn __del__(this: &Value, t: &mut Thread) {
        finalize(this, t);
    }

    /// Read up to and including a newline, but no more than `size` bytes.
    fn readline(this: &Value, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Vec<u8>> {
        let can_peek = this.find_attr(name!("peek"), t)?.is_some();
        let mut line = Vec::new();
        while line.len() < size.or_all() && !line.ends_with(b"\n") {
            let mut wanted = 1;
            if can_peek {
                let ahead = bytes_from(this, name!("peek"), 1, t)?;
                let end = memchr::memchr(b'\n', ahead.as_bytes()).map_or(ahead.as_bytes().len(), |at| at + 1);
                wanted = end.clamp(1, size.or_all() - line.len());
            }
            let part = bytes_from(this, name!("read"), wanted, t)?;
            if part.as_bytes().is_empty() {
                break;
            }
            append(&mut line, part.as_bytes())?;
            if !line.ends_with(b"\n") {
                t.poll()?;
            }
        }
        Ok(line)
    }

    /// A list of the remaining lines, which stops once their total size passes `hint`.
    fn readlines(this: &Value, #[default(Limit::NONE)] hint: Limit, t: &mut Thread) -> PyResult<Vec<Value>> {
        let Some(hint) = hint.0.filter(|hint| *hint > 0) else { return this.to_vec(t) };
        let (mut lines, mut total, mut iterator) = (Vec::new(), 0_usize, this.iterate(t)?);
        while total <= hint
            && let Some(line) = iterator.next(t)?
        {
            total = total.saturating_add(line.len(t)?);
            memory::push(&mut lines, line)?;
        }
        Ok(lines)
    }

    /// Write each of the lines. No newlines are added.
    fn writelines(this: &Value, lines: &Value, t: &mut Thread) -> PyResult<()> {
        check_open(this, t)?;
        let mut lines = lines.iterate(t)?;
        while let Some(line) = lines.next(t)? {
            call_stream(this, name!("write"), &[line], t)?;
        }
        Ok(())
    }
}

/// The base of byte streams that have no buffer.
#[class(name = "_RawIOBase", module = "_io", base = IOBase, subclassable, methods)]
pub struct RawIOBase;

#[methods]
impl RawIOBase {
    /// Read at most `size` bytes with one call of `readinto`, or everything.
    fn read(this: &Value, #[default(-1)] size: isize, t: &mut Thread) -> PyResult<Value> {
        let Ok(size) = usize::try_from(size) else { return this.call_method(name!("readall"), &[], t) };
        let buffer = ByteArray::class().as_value().call1(&size.into(), t)?;
        let count = this.call_method(name!("readinto"), std::slice::from_ref(&buffer), t)?;
        if count.is_none() {
            return Ok(count);
        }
        let count = count.to_isize::<exceptions::ValueError>(t)?;
        let bytes = buffer.convert::<BytesLike>(t)?.to_vec(t)?;
        match usize::try_from(count).ok().and_then(|count| bytes.get(..count)) {
            Some(read) => Ok(Bytes::new(read)?.into()),
            None => Err(value_error(format!("readinto returned {count} outside buffer size {}", bytes.len()))),
        }
    }

    /// Read to the end of the stream.
    fn readall(this: &Value, t: &mut Thread) -> PyResult<Option<Vec<u8>>> {
        let mut all = Vec::new();
        loop {
            let Some(part) = call_stream(this, name!("read"), &[DEFAULT_BUFFER_SIZE.into()], t)?.unless_none() else {
                return Ok((!all.is_empty()).then_some(all));
            };
            match part.downcast::<Bytes>().ok_or_else(|| type_error("read() should return bytes"))?.as_bytes() {
                [] => return Ok(Some(all)),
                bytes => append(&mut all, bytes)?,
            }
            t.poll()?;
        }
    }

    fn readinto(_this: &Value, #[rest] _args: &[Value]) -> PyResult<()> {
        Err(Raised::bare::<exceptions::NotImplementedError>())
    }

    fn write(_this: &Value, #[rest] _args: &[Value]) -> PyResult<()> {
        Err(Raised::bare::<exceptions::NotImplementedError>())
    }
}

/// The base of byte streams that read and write all that is asked of them.
#[class(name = "_BufferedIOBase", module = "_io", base = IOBase, subclassable, methods)]
pub struct BufferedIOBase;

fn read_into(stream: &Value, method: Name, buffer: &WritableBuffer, t: &mut Thread) -> PyResult<usize> {
    let wanted = buffer.len();
    let read = stream.call_method(method, &[wanted.into()], t)?;
    let bytes = read.downcast::<Bytes>().ok_or_else(|| type_error("read() should return bytes"))?.as_bytes();
    if bytes.len() > wanted {
        let given = bytes.len();
        return Err(value_error(format!("read() returned too much data: {wanted} bytes requested, {given} returned")));
    }
    deliver(bytes, buffer, t)
}

#[methods]
impl BufferedIOBase {
    /// Give up the raw stream, after which this one is unusable.
    fn detach(_this: &Value) -> PyResult<()> {
        Err(unsupported("detach"))
    }

    /// Read `size` bytes, fewer only at the end of the stream, or everything.
    fn read(_this: &Value, #[default(Limit::NONE)] _size: Limit) -> PyResult<()> {
        Err(unsupported("read"))
    }

    /// Read at most `size` bytes, with at most one read of the raw stream.
    fn read1(_this: &Value, #[default(Limit::NONE)] _size: Limit) -> PyResult<()> {
        Err(unsupported("read1"))
    }

    /// As `read`, into a buffer. Gives the count.
    fn readinto(this: &Value, buffer: WritableBuffer, t: &mut Thread) -> PyResult<usize> {
        read_into(this, name!("read"), &buffer, t)
    }

    /// As `read1`, into a buffer. Gives the count.
    fn readinto1(this: &Value, buffer: WritableBuffer, t: &mut Thread) -> PyResult<usize> {
        read_into(this, name!("read1"), &buffer, t)
    }

    /// Write all of the bytes, and give their count.
    fn write(_this: &Value, _b: &Value) -> PyResult<()> {
        Err(unsupported("write"))
    }
}

/// The base of streams of text.
#[class(name = "_TextIOBase", module = "_io", base = IOBase, subclassable, methods)]
pub struct TextIOBase;

#[methods]
impl TextIOBase {
    /// Give up the byte stream, after which this one is unusable.
    fn detach(_this: &Value) -> PyResult<()> {
        Err(unsupported("detach"))
    }

    /// Read `size` characters, fewer only at the end of the stream, or everything.
    fn read(_this: &Value, #[default(Limit::NONE)] _size: Limit) -> PyResult<()> {
        Err(unsupported("read"))
    }

    /// Read one line. It is empty only at the end of the stream.
    fn readline(_this: &Value, #[default(Limit::NONE)] _size: Limit) -> PyResult<()> {
        Err(unsupported("readline"))
    }

    /// Write the text, and give its length.
    fn write(_this: &Value, _s: &Value) -> PyResult<()> {
        Err(unsupported("write"))
    }

    #[getter]
    fn encoding(_this: &Value) {}

    #[getter]
    fn newlines(_this: &Value) {}

    #[getter]
    fn errors(_this: &Value) {}
}
