//! A memory map as a file.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::builtins::buffer::MappedMemory;
use pyweft_objects::prelude::*;
use pyweft_objects::text::Direction;
use pyweft_objects::thread::Access;
use pyweft_system::descriptor::{SEEK_CUR, SEEK_END, SEEK_SET};

use super::MemoryMap;
use crate::os::io::Limit;

impl MemoryMap {
    /// Takes at most `limit` bytes from the position. With `only_from`, it takes none unless that is the position.
    fn take(this: &Ref<Self>, limit: usize, only_from: Option<usize>, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
        t.observe_object(this.as_value(), || Access::Write);
        this.memory.inspect(t, |mapping| {
            let start = this.position.load(Relaxed);
            if only_from.is_some_and(|expected| expected != start) {
                return Ok(None);
            }
            let taken = mapping.read(|bytes| {
                let rest = bytes.get(start..).unwrap_or_default();
                Bytes::new(&rest[..limit.min(rest.len())])
            });
            let taken = taken.map_err(MappedMemory::refused)??;
            this.position.store(start + taken.as_bytes().len(), Relaxed);
            Ok(Some(taken))
        })?
    }

    fn put(this: &Ref<Self>, data: &[u8], refusal: &str, t: &mut Thread) -> PyResult<()> {
        this.check_writable(t)?;
        t.observe_object(this.as_value(), || Access::Write);
        this.memory.change(t, |mapping| {
            let start = this.position.load(Relaxed);
            let written =
                mapping.write(|bytes| bytes.get_mut(start..start + data.len()).map(|part| part.copy_from_slice(data)));
            let written = written.map_err(MappedMemory::refused)?;
            written.map(|()| this.position.store(start + data.len(), Relaxed)).ok_or_else(|| value_error(refusal))
        })?
    }
}

#[methods(stream)]
impl MemoryMap {
    /// Read at most `n` bytes, or all that are left.
    fn read(this: &Ref<Self>, #[default(Limit::NONE)] n: Limit, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
        MemoryMap::take(this, n.or_all(), None, t)
    }

    fn read_byte(this: &Ref<Self>, t: &mut Thread) -> PyResult<u8> {
        let byte = MemoryMap::take(this, 1, None, t)?.and_then(|taken| taken.as_bytes().first().copied());
        byte.ok_or_else(|| value_error("read byte out of range"))
    }

    fn readline(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        loop {
            let (start, length) = (this.position.load(Relaxed), this.length(t)?);
            let end = this.search(b"\n", start.min(length)..length, Direction::Forward, t)?;
            // Another thread may have moved the position during the search.
            if let Some(line) = MemoryMap::take(this, end.map_or(usize::MAX, |end| end + 1 - start), Some(start), t)? {
                return Ok(line);
            }
            t.poll()?;
        }
    }

    /// Write all the bytes and give their count, or raise if they do not fit.
    fn write(this: &Ref<Self>, bytes: BytesLike, t: &mut Thread) -> PyResult<usize> {
        MemoryMap::put(this, &bytes.snapshot(t)?, "data out of range", t).map(|()| bytes.len())
    }

    fn write_byte(this: &Ref<Self>, byte: u8, t: &mut Thread) -> PyResult<()> {
        MemoryMap::put(this, &[byte], "write byte out of range", t)
    }

    /// Move the position, and give the new one.
    fn seek(this: &Ref<Self>, pos: isize, #[default(0)] whence: i32, t: &mut Thread) -> PyResult<usize> {
        t.observe_object(this.as_value(), || Access::Write);
        this.memory.inspect(t, |mapping| {
            let origin = match whence {
                SEEK_SET => 0,
                SEEK_CUR => this.position.load(Relaxed),
                SEEK_END => mapping.length(),
                _ => return Err(value_error("unknown seek type")),
            };
            let position = origin.checked_add_signed(pos).filter(|position| *position <= mapping.length());
            position
                .inspect(|position| this.position.store(*position, Relaxed))
                .ok_or_else(|| value_error("seek out of range"))
        })?
    }

    fn seekable(&self) -> bool {
        true
    }

    fn tell(this: &Ref<Self>, t: &mut Thread) -> PyResult<usize> {
        t.observe_object(this.as_value(), || Access::Read);
        this.memory.inspect(t, |_| this.position.load(Relaxed))
    }
}
