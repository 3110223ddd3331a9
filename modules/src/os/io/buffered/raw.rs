//! Calls to the raw stream beneath a buffer. A plain file is used directly, and anything else is not trusted.

use pyweft_objects::Builtin;
use pyweft_objects::builtins::{ByteArray, BytesLike, MemoryView, Slice};
use pyweft_objects::exceptions::OSError;
use pyweft_objects::prelude::*;

use crate::os::io::file::FileIO;
use crate::os::io::{append, call_stream};

pub struct Raw(pub Value);

impl Raw {
    #[inline]
    pub fn as_file(&self) -> Option<&Ref<FileIO>> {
        self.0.exact()
    }

    #[inline]
    pub fn is_closed(&self, t: &mut Thread) -> PyResult<bool> {
        match self.as_file() {
            Some(file) => Ok(file.closed()),
            None => self.0.get_attr(name!("closed"), t)?.is_true(t),
        }
    }

    /// Whether to read to the end with the stream's `readall`. On a pipe or a socket, the built-in one would lose what
    /// it had read if it were interrupted.
    pub fn prefers_readall(&self, t: &mut Thread) -> PyResult<bool> {
        if let Some(file) = self.as_file() {
            return file.seekable();
        }
        let Some(readall) = self.0.find_attr(name!("readall"), t)? else { return Ok(false) };
        let read = self.0.find_attr(name!("read"), t)?;
        let is_built_in = readall.is_a::<Builtin>() && read.is_some_and(|read| read.is_a::<Builtin>());
        Ok(!is_built_in || self.0.call_method(name!("seekable"), &[], t)?.is_true(t)?)
    }

    /// Appends at most `size` bytes. `None` if it would block.
    pub fn read(&self, into: &mut Vec<u8>, size: usize, t: &mut Thread) -> PyResult<Option<usize>> {
        if let Some(file) = self.as_file() {
            return file.read_some(into, size, t);
        }
        let storage = ByteArray::class().as_value().call1(&size.into(), t)?;
        let Some(count) = self.transfer(name!("readinto"), &storage, size, t)? else { return Ok(None) };
        storage.convert::<BytesLike>(t)?.with(t, |bytes| append(into, &bytes[..count.min(bytes.len())]))??;
        Ok(Some(count))
    }

    /// Writes until at most `kept` bytes are left, counting in `written`. False if it would block.
    pub fn write_down_to(&self, kept: usize, bytes: &[u8], written: &mut usize, t: &mut Thread) -> PyResult<bool> {
        // One copy serves every write, since a stream may take only a little each time.
        let mut copy = None;
        while bytes.len() - *written > kept {
            let count = match self.as_file() {
                Some(file) => file.write_some(&bytes[*written..], t)?,
                None => {
                    let whole = copy.take().map_or_else(|| MemoryView::of(Bytes::new(bytes)?.as_value(), t), Ok)?;
                    let range = Slice { start: (*written).into(), stop: Value::NONE, step: Value::NONE };
                    let rest = copy.insert(whole).as_value().get_item(&Value::new(range), t)?;
                    self.transfer(name!("write"), &rest, bytes.len() - *written, t)?
                }
            };
            let Some(count) = count else { return Ok(false) };
            *written += count;
            if *written < bytes.len() {
                t.poll()?;
            }
        }
        Ok(true)
    }

    fn transfer(&self, method: Name, storage: &Value, size: usize, t: &mut Thread) -> PyResult<Option<usize>> {
        let view = MemoryView::of(storage, t)?.into();
        let Some(count) = call_stream(&self.0, method, &[view], t)?.unless_none() else { return Ok(None) };
        let count = count
            .to_isize::<exceptions::ValueError>(t)
            .map_err(|cause| Raised::new::<OSError>(format!("raw {method}() failed")).caused_by(cause, t))?;
        usize::try_from(count).ok().filter(|count| *count <= size).map(Some).ok_or_else(|| {
            Raised::new::<OSError>(format!(
                "raw {method}() returned invalid length {count} (should have been between 0 and {size})"
            ))
        })
    }

    pub fn tell(&self, t: &mut Thread) -> PyResult<i64> {
        self.position(name!("tell"), &[], t)
    }

    pub fn seek(&self, offset: i64, whence: i32, t: &mut Thread) -> PyResult<i64> {
        self.position(name!("seek"), &[offset.into(), whence.into()], t)
    }

    fn position(&self, method: Name, args: &[Value], t: &mut Thread) -> PyResult<i64> {
        match self.0.call_method(method, args, t)?.to_isize::<exceptions::ValueError>(t)? {
            position @ 0.. => Ok(position as i64),
            position => Err(Raised::new::<OSError>(format!("Raw stream returned invalid position {position}"))),
        }
    }
}
