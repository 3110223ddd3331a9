//! `BytesIO`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use pyweft_objects::builtins::{ByteArray, ByteStore, BytesLike, MemoryView, WritableBuffer};
use pyweft_objects::prelude::*;
use pyweft_system::descriptor::{SEEK_CUR, SEEK_END, SEEK_SET};

use super::base::{BufferedIOBase, deliver, has_attributes};
use super::{Limit, closed_file, optional_size, restore_attributes, saved_attributes, saved_state};

/// A stream of bytes in memory.
#[derive(Trace)]
#[class(module = "_io", base = BufferedIOBase, subclassable, finalize_if = has_attributes, methods)]
pub struct BytesIO {
    /// Its lock guards the other fields too.
    storage: Ref<ByteArray>,
    position: AtomicUsize,
    is_closed: AtomicBool,
}

/// Shorter contents are quicker to copy than to share.
const SHORTEST_SHARED: usize = 256;

fn contents(store: &ByteStore) -> &[u8] {
    store.stand_in.as_ref().map_or(store, |shared| shared.as_bytes())
}

/// Copies shared contents into the store, so that they can change.
fn unshare(store: &mut ByteStore) -> PyResult<()> {
    if let Some(shared) = &store.stand_in {
        store.replace(memory::copy(shared.as_bytes())?)?;
        store.stand_in = None;
    }
    Ok(())
}

impl BytesIO {
    fn check_open(&self) -> PyResult<()> {
        if self.closed() { Err(closed_file()) } else { Ok(()) }
    }

    fn change<R>(&self, t: &mut Thread, change: impl FnOnce(&mut ByteStore) -> PyResult<R>) -> PyResult<R> {
        let mut store = self.storage.lock(t);
        self.check_open()?;
        store.resizable()?;
        unshare(&mut store)?;
        change(&mut store)
    }

    /// Takes as many of the bytes ahead as `measure` says.
    fn take(&self, t: &mut Thread, measure: impl FnOnce(&[u8]) -> usize) -> PyResult<Ref<Bytes>> {
        let store = self.storage.lock(t);
        self.check_open()?;
        let position = self.position.load(Relaxed);
        let ahead = contents(&store).get(position..).unwrap_or_default();
        let taken = match (&ahead[..measure(ahead).min(ahead.len())], &store.stand_in) {
            (part, Some(whole)) if part.len() == whole.as_bytes().len() => whole.clone(),
            (part, _) => Bytes::new(part)?,
        };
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

    fn __init__(
        &self,
        #[named]
        #[shown("b''")]
        initial_bytes: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let shared = initial_bytes.0.and_then(Value::exact::<Bytes>).cloned();
        let copied = initial_bytes.0.filter(|_| shared.is_none()).map(|bytes| bytes.convert::<BytesLike>(t)?.to_vec(t));
        let (copied, mut store) = (copied.transpose()?, self.storage.lock(t));
        store.replace(copied.unwrap_or_default())?;
        store.stand_in = shared;
        self.position.store(0, Relaxed);
        self.is_closed.store(false, Relaxed);
        Ok(())
    }

    /// All the bytes, wherever the position is.
    fn getvalue(&self, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let mut store = self.storage.lock(t);
        self.check_open()?;
        if let Some(shared) = &store.stand_in {
            return Ok(shared.clone());
        }
        let value = Bytes::new(&store)?;
        if store.len() >= SHORTEST_SHARED && !store.is_exported() {
            store.replace(Vec::new())?;
            store.stand_in = Some(value.clone());
        }
        Ok(value)
    }

    /// A writable view of the bytes. While it lasts, the stream cannot be written or closed.
    fn getbuffer(&self, t: &mut Thread) -> PyResult<Ref<MemoryView>> {
        loop {
            self.check_open()?;
            let view = MemoryView::of(self.storage.as_value(), t)?;
            // While the view lasts, nothing makes the contents shared again.
            if self.storage.lock(t).stand_in.is_none() {
                return Ok(view);
            }
            drop(view);
            t.poll()?;
            // This fails for as long as another thread has a view of the empty store.
            unshare(&mut self.storage.lock(t)).catch::<exceptions::BufferError>()?;
        }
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
            SEEK_END => contents(&store).len(),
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
        store.replace(Vec::new())?;
        store.stand_in = None;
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
        bytes.convert::<BytesLike>(t)?;
        this.__init__(Nullable(Some(bytes)), t)?;
        this.position.store(restore_attributes(this.as_value(), position, attributes, t)?, Relaxed);
        Ok(())
    }
}
