//! `BytesIO`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use pyweft_objects::builtins::{ByteArray, ByteStore, BytesLike, MemoryView, WritableBuffer};
use pyweft_objects::prelude::*;
use pyweft_system::descriptor::{SEEK_CUR, SEEK_END, SEEK_SET};

use super::base::{BufferedIOBase, deliver};
use super::{Limit, closed_file, optional_size, restore_attributes, saved_attributes, saved_state};

/// A stream of bytes in memory.
#[derive(Trace)]
#[class(module = "_io", base = BufferedIOBase, subclassable, methods)]
pub struct BytesIO {
    /// Its lock guards the other fields too.
    storage: Ref<ByteArray>,
    position: AtomicUsize,
    is_closed: AtomicBool,
}

impl BytesIO {
    fn check_open(&self) -> PyResult<()> {
        if self.closed() { Err(closed_file()) } else { Ok(()) }
    }

    fn change<R>(&self, t: &mut Thread, change: impl FnOnce(&mut ByteStore) -> PyResult<R>) -> PyResult<R> {
        let mut store = self.storage.lock(t);
        self.check_open()?;
        store.resizable()?;
        change(&mut store)
    }

    /// Takes as many of the bytes ahead as `measure` says.
    fn take(&self, t: &mut Thread, measure: impl FnOnce(&[u8]) -> usize) -> PyResult<Ref<Bytes>> {
        let store = self.storage.lock(t);
        self.check_open()?;
        let position = self.position.load(Relaxed);
        let ahead = store.get(position..).unwrap_or_default();
        let taken = Bytes::new(&ahead[..measure(ahead).min(ahead.len())])?;
        self.position.store(position + taken.as_bytes().len(), Relaxed);
        Ok(taken)
    }
}

#[methods]
impl BytesIO {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(
            class,
            Self { storage: ByteArray::new(Vec::new()), position: 0.into(), is_closed: false.into() },
        )
    }

    fn __init__(&self, #[named] initial_bytes: Nullable<BytesLike>, t: &mut Thread) -> PyResult<()> {
        let initial = initial_bytes.0.map(|bytes| bytes.to_vec(t)).transpose()?;
        *self.storage.lock(t).resizable()? = initial.unwrap_or_default();
        self.position.store(0, Relaxed);
        self.is_closed.store(false, Relaxed);
        Ok(())
    }

    /// All the bytes, wherever the position is.
    fn getvalue(&self, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let store = self.storage.lock(t);
        self.check_open().and_then(|()| Bytes::new(&store))
    }

    /// A writable view of the bytes. While it lasts, the stream cannot be written or closed.
    fn getbuffer(&self, t: &mut Thread) -> PyResult<Ref<MemoryView>> {
        self.check_open().and_then(|()| MemoryView::of(self.storage.as_value(), t))
    }

    fn read(&self, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        self.take(t, |_| size.or_all())
    }

    fn read1(&self, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        self.read(size, t)
    }

    fn readline(&self, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        self.take(t, |ahead| {
            memchr::memchr(b'\n', &ahead[..size.or_all().min(ahead.len())]).map_or(size.or_all(), |end| end + 1)
        })
    }

    fn readlines(&self, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Vec<Value>> {
        let (mut lines, mut wanted) = (Vec::new(), size.0.filter(|size| *size > 0).unwrap_or(usize::MAX));
        while wanted > 0
            && let Some(line) = self.__next__(t)?
        {
            wanted = wanted.saturating_sub(line.len(t)?);
            memory::push(&mut lines, line)?;
            t.poll()?;
        }
        Ok(lines)
    }

    fn readinto(&self, buffer: WritableBuffer, t: &mut Thread) -> PyResult<usize> {
        let read = self.take(t, |_| buffer.len())?;
        deliver(read.as_bytes(), &buffer, t)
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        Ok(Some(self.readline(Limit::NONE, t)?).filter(|line| !line.as_bytes().is_empty()).map(Value::from))
    }

    fn write(&self, b: BytesLike, t: &mut Thread) -> PyResult<usize> {
        let bytes = b.snapshot(t)?;
        self.change(t, |store| {
            if bytes.is_empty() {
                return Ok(0);
            }
            let start = self.position.load(Relaxed);
            let end = start + bytes.len();
            if isize::try_from(end).is_err() {
                return Err(overflow_error("new buffer size too large"));
            }
            if start > store.len() {
                store.resize(start)?;
            }
            let overlap = bytes.len().min(store.len() - start);
            store.extend(&bytes[overlap..])?;
            store[start..start + overlap].copy_from_slice(&bytes[..overlap]);
            self.position.store(end, Relaxed);
            Ok(bytes.len())
        })
    }

    fn tell(&self) -> PyResult<usize> {
        self.check_open().map(|()| self.position.load(Relaxed))
    }

    fn seek(&self, pos: isize, #[default(0)] whence: i32, t: &mut Thread) -> PyResult<usize> {
        let store = self.storage.lock(t);
        self.check_open()?;
        let origin = match whence {
            SEEK_SET if pos < 0 => return Err(value_error(format!("negative seek value {pos}"))),
            SEEK_SET => 0,
            SEEK_CUR => self.position.load(Relaxed),
            SEEK_END => store.len(),
            _ => return Err(value_error(format!("invalid whence ({whence}, should be 0, 1 or 2)"))),
        };
        let position = (origin as isize).checked_add(pos).ok_or_else(|| overflow_error("new position too large"))?;
        self.position.store(position.max(0).unsigned_abs(), Relaxed);
        self.tell()
    }

    fn truncate(&self, #[default(Value::none())] size: &Value, t: &mut Thread) -> PyResult<usize> {
        let size = optional_size(size, t)?.map_or(self.tell(), |size| {
            usize::try_from(size).map_err(|_| value_error(format!("negative size value {size}")))
        })?;
        self.change(t, |store| store.resize(size.min(store.len())).map(|()| size))
    }

    fn close(&self, t: &mut Thread) -> PyResult<()> {
        let mut store = self.storage.lock(t);
        *store.resizable()? = Vec::new();
        self.is_closed.store(true, Relaxed);
        Ok(())
    }

    fn flush(&self) -> PyResult<()> {
        self.check_open()
    }

    fn readable(&self) -> PyResult<bool> {
        self.check_open().map(|()| true)
    }

    fn writable(&self) -> PyResult<bool> {
        self.readable()
    }

    fn seekable(&self) -> PyResult<bool> {
        self.readable()
    }

    #[getter]
    fn closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    /// A view may outlive the stream, which then has nothing to close.
    fn __del__(this: &Ref<Self>, t: &mut Thread) {
        if !this.as_value().is_exactly::<Self>() && !this.storage.lock(t).is_exported() {
            super::base::finalize(this.as_value(), t);
        }
    }

    fn __getstate__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        Ok((this.getvalue(t)?, this.tell()?, saved_attributes(this.as_value(), t)?).into())
    }

    fn __setstate__(this: &Ref<Self>, state: &Value, t: &mut Thread) -> PyResult<()> {
        let [bytes, position, attributes] = saved_state(this.as_value(), state)?;
        this.check_open()?;
        this.__init__(Nullable(Some(bytes.convert(t)?)), t)?;
        this.position.store(restore_attributes(this.as_value(), position, attributes, t)?, Relaxed);
        Ok(())
    }
}
