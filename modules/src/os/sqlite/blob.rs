//! `Blob`.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::{BytesLike, Slice, SliceIndices, Subscript};
use pyweft_objects::prelude::*;

use super::CText;
use super::adapting::too_large;
use super::connection::Connection;
use super::errors::{ProgrammingError, closed_blob};
use super::link::Link;

/// How many bytes are read between polls.
const STEP: usize = 1 << 20;

/// A stored blob, which can be read and written like a file of fixed length.
#[derive(Trace)]
#[class(module = "sqlite3", weakrefs, finalizer, methods)]
pub struct Blob {
    connection: Ref<Connection>,
    link: Ref<Link>,
    #[trace(skip)]
    stored: pyweft_sqlite::Blob,
    position: AtomicUsize,
}

#[methods(blobs)]
impl Connection {
    /// Open the blob in this table, column and row.
    fn blobopen(
        this: &Ref<Self>,
        table: CText,
        column: CText,
        rowid: &Value,
        #[keyword_only]
        #[default(false)]
        readonly: bool,
        name: Option<CText>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let row = rowid.to_index(t)?.as_i64().ok_or_else(too_large)?;
        let (link, schema) = (this.usable_link(t)?, name.unwrap_or_else(CText::main_schema));
        let stored =
            Link::run(&link, t, |database| database.open_blob([&schema.0, &table.0, &column.0], row, !readonly))?;
        Ok(Value::new(Blob { connection: this.clone(), link, stored, position: 0.into() }))
    }
}

/// The bytes from the lowest to the highest position of a slice that is not empty.
fn span(slice: SliceIndices) -> (usize, usize) {
    let (first, last) = (slice.position(0), slice.position(slice.count - 1));
    (first.min(last), first.abs_diff(last) + 1)
}

impl Blob {
    /// The length, if this thread may use the blob.
    fn check(&self, t: &Thread) -> PyResult<usize> {
        self.connection.usable_link(t)?;
        if self.stored.is_closed() { Err(closed_blob()) } else { Ok(self.stored.length) }
    }

    fn read_at(&self, start: usize, length: usize, t: &mut Thread) -> PyResult<Vec<u8>> {
        let (stored, mut bytes) = (&self.stored, memory::with_capacity(length)?);
        loop {
            let done = bytes.len();
            bytes.resize(length.min(done + STEP), 0);
            Link::run(&self.link, t, |_| stored.read(start + done, &mut bytes[done..]))?;
            if bytes.len() == length {
                return Ok(bytes);
            }
            t.poll()?;
        }
    }

    fn write_at(&self, start: usize, bytes: &[u8], t: &mut Thread) -> PyResult<()> {
        let stored = &self.stored;
        Link::run(&self.link, t, |_| stored.write(start, bytes))
    }

    fn subscript(&self, key: &Value, t: &mut Thread) -> PyResult<Result<usize, SliceIndices>> {
        let length = self.check(t)?;
        if let Some(slice) = key.downcast::<Slice>() {
            return slice.indices(length, t).map(Err);
        } else if !key.is_int() && !key.has_special(name!("__index__"), t) {
            return Err(type_error("Blob indices must be integers"));
        }
        let position = Subscript::position(key.to_isize::<exceptions::IndexError>(t)?, length);
        position.map(Ok).ok_or_else(|| index_error("Blob index out of range"))
    }

    fn shut(&self, t: &mut Thread) -> PyResult<()> {
        let stored = &self.stored;
        if stored.is_closed() || self.link.is_closed.load(Relaxed) {
            Ok(())
        } else {
            Link::run(&self.link, t, |_| stored.close())
        }
    }
}

#[methods]
impl Blob {
    /// Read up to `length` bytes, or to the end if that is negative.
    fn read(&self, #[default(-1)] length: i32, t: &mut Thread) -> PyResult<Vec<u8>> {
        let end = self.check(t)?;
        self.link.locked(t, |t| {
            let start = self.position.load(Relaxed);
            let bytes = self.read_at(start, usize::try_from(length).unwrap_or(end).min(end - start), t)?;
            self.position.store(start + bytes.len(), Relaxed);
            Ok(bytes)
        })
    }

    /// Write at the current position. A blob cannot grow.
    fn write(&self, data: BytesLike, t: &mut Thread) -> PyResult<()> {
        let (end, bytes) = (self.check(t)?, data.snapshot(t)?);
        self.link.locked(t, |t| {
            let start = self.position.load(Relaxed);
            if bytes.len() > end - start {
                return Err(value_error("data longer than blob length"));
            }
            self.write_at(start, &bytes, t).map(|()| self.position.store(start + bytes.len(), Relaxed))
        })
    }

    /// Move to a position, counted from the start, from here or from the end.
    fn seek(&self, offset: i32, #[default(0)] origin: i32, t: &mut Thread) -> PyResult<()> {
        let end = self.check(t)?;
        let base = match origin {
            0 => 0,
            1 => self.position.load(Relaxed),
            2 => end,
            _ => return Err(value_error("'origin' should be os.SEEK_SET, os.SEEK_CUR, or os.SEEK_END")),
        };
        let position =
            offset.checked_add(base as i32).ok_or_else(|| overflow_error("seek offset results in overflow"))?;
        let position = usize::try_from(position).ok().filter(|position| *position <= end);
        position
            .map(|position| self.position.store(position, Relaxed))
            .ok_or_else(|| value_error("offset out of blob range"))
    }

    /// The current position.
    fn tell(&self, t: &mut Thread) -> PyResult<usize> {
        self.check(t).map(|_| self.position.load(Relaxed))
    }

    /// Close the blob. Outside a transaction, this commits what was written.
    fn close(&self, t: &mut Thread) -> PyResult<()> {
        self.connection.usable_link(t).and_then(|_| self.shut(t))
    }

    fn __enter__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Self>> {
        this.check(t).map(|_| this.clone())
    }

    fn __exit__(&self, _type: &Value, _value: &Value, _traceback: &Value, t: &mut Thread) -> PyResult<bool> {
        self.check(t).and_then(|_| self.shut(t)).map(|()| false)
    }

    fn __del__(&self, t: &mut Thread) -> PyResult<()> {
        // Otherwise the link's next use closes it.
        if self.link.is_available(t) {
            self.shut(t).catch::<ProgrammingError>()?;
        }
        Ok(())
    }

    fn __len__(&self, t: &mut Thread) -> PyResult<usize> {
        self.check(t)
    }

    /// A blob is not iterable, though it has `__getitem__`.
    fn __iter__(&self) -> PyResult<()> {
        Err(type_error("'sqlite3.Blob' object is not iterable"))
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        let slice = match self.subscript(key, t)? {
            Ok(position) => return Ok(self.read_at(position, 1, t)?[0].into()),
            Err(slice) if slice.count == 0 => return Bytes::new(&[]).map(Value::from),
            Err(slice) => slice,
        };
        let (start, length) = span(slice);
        let mut bytes = self.read_at(start, length, t)?;
        if slice.step != 1 {
            bytes = memory::collect(slice.count, slice.positions().map(|position| bytes[position - start]))?;
        }
        Bytes::new(&bytes).map(Value::from)
    }

    fn __setitem__(&self, key: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
        let slice = match self.subscript(key, t)? {
            Ok(position) => {
                let byte = u8::try_from(value.to_clamped_isize(t)?)
                    .map_err(|_| value_error("byte must be in range(0, 256)"))?;
                return self.write_at(position, &[byte], t);
            }
            Err(slice) => slice,
        };
        let data = value.convert::<BytesLike>(t)?;
        let given = data.snapshot(t)?;
        if given.len() != slice.count {
            return Err(index_error("Blob slice assignment is wrong size"));
        } else if slice.count == 0 {
            return Ok(());
        }
        let (start, length) = span(slice);
        if slice.step == 1 {
            return self.write_at(start, &given, t);
        }
        self.link.locked(t, |t| {
            let mut bytes = self.read_at(start, length, t)?;
            slice.positions().zip(given.iter()).for_each(|(position, byte)| bytes[position - start] = *byte);
            self.write_at(start, &bytes, t)
        })
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        self.check(t)?;
        Err(type_error(format!("Blob doesn't support {} deletion", if key.is_a::<Slice>() { "slice" } else { "item" })))
    }
}
