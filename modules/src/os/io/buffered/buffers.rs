//! What the buffered classes share: one buffer for input and one for output, of which at most one holds anything.
//!
//! Input gathers in its buffer until a request can be met whole, so an interrupted read loses nothing.

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use pyweft_objects::prelude::*;
use pyweft_system::Errno;
use pyweft_system::descriptor::{SEEK_CUR, SEEK_DATA, SEEK_END, SEEK_HOLE, SEEK_SET};

use super::raw::Raw;
use crate::os::io::base::{BufferedIOBase, require};
use crate::os::io::stream_lock::StreamLock;
use crate::os::io::{DEFAULT_BUFFER_SIZE, append, call_stream, finally};

/// The most that one raw read is asked for beyond the buffer's size, so that memory follows what really arrives.
const LARGEST_READ: usize = 16 << 20;

#[derive(Trace, Default)]
struct Buffers {
    #[trace(skip, clone)]
    input: Vec<u8>,
    consumed: usize,
    #[trace(skip, clone)]
    output: Vec<u8>,
}

impl Buffers {
    fn unread(&self) -> &[u8] {
        self.input.get(self.consumed..).unwrap_or_default()
    }

    fn consume(&mut self, count: usize) -> PyResult<Ref<Bytes>> {
        let count = count.min(self.unread().len());
        let bytes = Bytes::new(&self.unread()[..count])?;
        self.consumed += count;
        if self.consumed == self.input.len() && self.input.capacity() > 4 * DEFAULT_BUFFER_SIZE {
            (self.input, self.consumed) = (Vec::new(), 0);
        }
        Ok(bytes)
    }

    fn forget_input(&mut self) {
        self.input.clear();
        self.consumed = 0;
    }
}

#[derive(Trace, Default)]
#[class(name = "_Buffered", module = "_io", base = BufferedIOBase)]
pub struct Buffered {
    raw: Slot,
    is_detached: AtomicBool,
    pub(super) is_finalizing: AtomicBool,
    can_write: AtomicBool,
    capacity: AtomicUsize,
    buffers: Locked<Buffers>,
    #[trace(skip, reset)]
    lock: StreamLock,
}

fn would_block(written: usize, t: &mut Thread) -> Raised {
    let args = [Errno::AGAIN.0.into(), "write could not complete without blocking".into(), written.into()];
    Raised::by_calling(exceptions::BlockingIOError::class().as_value(), &args, t)
}

impl Buffered {
    /// `abilities` are the methods of `raw` that must say yes.
    pub fn attach(&self, raw: &Value, size: isize, abilities: &[Name], t: &mut Thread) -> PyResult<()> {
        self.replace_raw(None, t);
        self.is_detached.store(false, Relaxed);
        abilities.iter().try_for_each(|ability| require(raw, ability, t).map(drop))?;
        if size <= 0 {
            return Err(value_error("buffer size must be strictly positive"));
        }
        memory::with_capacity::<u8>(size.unsigned_abs())?;
        self.capacity.store(size.unsigned_abs(), Relaxed);
        self.can_write.store(abilities.iter().any(|ability| ability.is(name!("writable"))), Relaxed);
        *self.buffers.lock(t) = Buffers::default();
        self.replace_raw(Some(raw.clone()), t);
        Ok(())
    }

    fn replace_raw(&self, raw: Option<Value>, t: &Thread) -> Option<Value> {
        let mark = |raw: &Option<Value>, is_wrapped| {
            raw.clone().map(Raw).as_ref().and_then(Raw::as_file).inspect(|file| file.set_wrapped(is_wrapped));
        };
        let old = self.raw.replace(raw.clone(), t);
        mark(&old, false);
        mark(&raw, true);
        old
    }

    pub fn detach(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        this.raw()?;
        this.as_value().call_method(name!("flush"), &[], t)?;
        this.is_detached.store(true, Relaxed);
        Ok(this.replace_raw(None, t))
    }

    #[inline]
    pub fn raw(&self) -> PyResult<Raw> {
        self.raw.get().map(Raw).ok_or_else(|| match self.is_detached.load(Relaxed) {
            true => value_error("raw stream has been detached"),
            false => value_error("I/O operation on uninitialized object"),
        })
    }

    #[inline]
    pub fn is_closed(&self, t: &mut Thread) -> PyResult<bool> {
        self.raw()?.is_closed(t)
    }

    pub fn capacity(&self) -> usize {
        self.capacity.load(Relaxed)
    }

    #[inline]
    fn open_raw(&self, doing: &str, t: &mut Thread) -> PyResult<Raw> {
        let raw = self.raw()?;
        if raw.is_closed(t)? && self.buffers.lock(t).unread().is_empty() {
            return Err(value_error(format!("{doing} of closed file")));
        }
        Ok(raw)
    }

    /// Reads the raw stream once. `None` if it would block. The lock is held.
    fn fill(&self, raw: &Raw, wanted: usize, t: &mut Thread) -> PyResult<Option<usize>> {
        self.write_out(raw, t)?;
        let mut buffers = self.buffers.lock(t);
        let (mut input, consumed) = (take(&mut buffers.input), take(&mut buffers.consumed));
        drop(buffers);
        input.drain(..consumed.min(input.len()));
        let count = raw.read(&mut input, wanted.min(LARGEST_READ).max(self.capacity()), t);
        self.buffers.lock(t).input = input;
        count
    }

    /// Takes as much input as `measure` says. Until it can tell, it gives how much more it would like.
    /// If the input ends first that is all taken; `None` means that there is none yet and reading would block.
    #[inline]
    fn read_until(
        this: &Ref<Self>,
        doing: &str,
        t: &mut Thread,
        mut measure: impl FnMut(&[u8], usize) -> Result<usize, usize>,
    ) -> PyResult<Option<Ref<Bytes>>> {
        let raw = this.open_raw(doing, t)?;
        let mut buffers = this.buffers.lock(t);
        if this.lock.is_free()
            && let Ok(count) = measure(buffers.unread(), 0)
        {
            return buffers.consume(count).map(Some);
        }
        drop(buffers);
        let _holding = this.lock.hold(this.as_value(), t)?;
        let mut seen = 0;
        loop {
            let mut buffers = this.buffers.lock(t);
            let wanted = match measure(buffers.unread(), seen.min(buffers.unread().len())) {
                Ok(count) => return buffers.consume(count).map(Some),
                Err(wanted) => wanted,
            };
            let is_repeat = seen > 0;
            seen = buffers.unread().len();
            drop(buffers);
            if is_repeat {
                t.poll()?;
            }
            match this.fill(&raw, wanted, t)? {
                None if seen == 0 => return Ok(None),
                None | Some(0) => return this.buffers.lock(t).consume(seen).map(Some),
                Some(_) => {}
            }
        }
    }

    pub fn read(this: &Ref<Self>, size: usize, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
        Self::read_until(this, "read", t, |unread, _| match size.saturating_sub(unread.len()) {
            0 => Ok(size),
            missing => Err(missing),
        })
    }

    /// Reads the raw stream only if nothing is buffered, and then only once.
    pub fn read_some(this: &Ref<Self>, size: usize, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
        Self::read_until(this, "read", t, |unread, _| if unread.is_empty() && size > 0 { Err(size) } else { Ok(size) })
    }

    /// As `read_some`, but it also reads the raw stream if more than a buffer's worth is missing.
    pub fn read_once(this: &Ref<Self>, size: usize, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
        let mut first_length = None;
        Self::read_until(this, "read", t, |unread, _| {
            let has_read = *first_length.get_or_insert(unread.len()) < unread.len();
            match size.saturating_sub(unread.len()) {
                missing @ 1.. if unread.is_empty() || (!has_read && missing > this.capacity()) => Err(missing),
                _ => Ok(size),
            }
        })
    }

    pub fn read_line(this: &Ref<Self>, limit: usize, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let line =
            Self::read_until(this, "readline", t, |unread, seen| match memchr::memchr(b'\n', &unread[seen..]) {
                Some(end) => Ok(limit.min(seen + end + 1)),
                None if unread.len() >= limit => Ok(limit),
                None => Err(1),
            })?;
        line.map_or_else(|| Bytes::new(b""), Ok)
    }

    pub fn read_all(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
        let raw = this.open_raw("read", t)?;
        if !raw.prefers_readall(t)? {
            return Self::read_until(this, "read", t, |_, _| Err(1));
        }
        let _holding = this.lock.hold(this.as_value(), t)?;
        this.write_out(&raw, t)?;
        let rest = call_stream(&raw.0, name!("readall"), &[], t)?.unless_none().map(Value::into_ref::<Bytes>);
        let rest = rest.transpose().map_err(|_| type_error("readall() should return bytes"))?;
        let mut buffers = this.buffers.lock(t);
        let all = match (buffers.unread(), rest) {
            ([], rest) => rest,
            (unread, rest) => Some(Bytes::concatenate(&[unread, rest.as_ref().map_or(&[], |rest| rest.as_bytes())])?),
        };
        buffers.forget_input();
        Ok(all)
    }

    pub fn peek(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let raw = this.open_raw("peek", t)?;
        let _holding = this.lock.hold(this.as_value(), t)?;
        if this.buffers.lock(t).unread().is_empty() {
            this.fill(&raw, 1, t)?;
        }
        Bytes::new(this.buffers.lock(t).unread())
    }

    /// Empties the output buffer. What could not be written stays in it. The lock is held.
    fn write_out(&self, raw: &Raw, t: &mut Thread) -> PyResult<()> {
        let mut output = take(&mut self.buffers.lock(t).output);
        let mut written = 0;
        let result = raw.write_down_to(0, &output, &mut written, t);
        output.drain(..written);
        self.buffers.lock(t).output = output;
        if result? { Ok(()) } else { Err(would_block(0, t)) }
    }

    /// Moves the raw stream back over what was read ahead. The lock is held.
    fn unread_input(&self, raw: &Raw, t: &mut Thread) -> PyResult<()> {
        let ahead = self.buffers.lock(t).unread().len();
        if ahead > 0 {
            raw.seek(-(ahead as i64), SEEK_CUR, t)?;
        }
        self.buffers.lock(t).forget_input();
        Ok(())
    }

    #[inline]
    pub fn write(this: &Ref<Self>, bytes: &[u8], t: &mut Thread) -> PyResult<()> {
        let raw = this.raw()?;
        if raw.as_file().is_some_and(|file| !file.closed()) {
            let mut buffers = this.buffers.lock(t);
            if this.lock.is_free() && buffers.input.is_empty() && buffers.output.len() + bytes.len() < this.capacity() {
                return append(&mut buffers.output, bytes);
            }
        }
        Self::write_locked(this, &raw, bytes, t)
    }

    fn write_locked(this: &Ref<Self>, raw: &Raw, bytes: &[u8], t: &mut Thread) -> PyResult<()> {
        let _holding = this.lock.hold(this.as_value(), t)?;
        if raw.is_closed(t)? {
            return Err(value_error("write to closed file"));
        }
        this.unread_input(raw, t)?;
        let (capacity, mut written) = (this.capacity(), 0);
        let fits = this.buffers.lock(t).output.len() + bytes.len() < capacity;
        if !fits && this.write_out(raw, t).catch::<exceptions::BlockingIOError>()?.is_some() {
            raw.write_down_to(capacity - 1, bytes, &mut written, t)?;
        }
        let mut buffers = this.buffers.lock(t);
        let taken = bytes.len().min(written + capacity.saturating_sub(buffers.output.len()));
        append(&mut buffers.output, &bytes[written..taken])?;
        drop(buffers);
        if taken < bytes.len() { Err(would_block(taken, t)) } else { Ok(()) }
    }

    pub fn flush(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        let raw = this.open_raw("flush", t)?;
        let _holding = this.lock.hold(this.as_value(), t)?;
        this.write_out(&raw, t)?;
        this.unread_input(&raw, t)
    }

    pub fn truncate(this: &Ref<Self>, size: Value, t: &mut Thread) -> PyResult<Value> {
        let raw = this.open_raw("truncate", t)?;
        if !this.can_write.load(Relaxed) {
            return Err(crate::os::io::unsupported("truncate"));
        }
        Self::flush(this, t)?;
        raw.0.call_method(name!("truncate"), &[size], t)
    }

    pub fn tell(&self, t: &mut Thread) -> PyResult<i64> {
        let position = self.raw()?.tell(t)?;
        let buffers = self.buffers.lock(t);
        Ok(position.saturating_add(buffers.output.len() as i64 - buffers.unread().len() as i64).max(0))
    }

    pub fn seek(this: &Ref<Self>, target: &Value, whence: i32, t: &mut Thread) -> PyResult<i64> {
        if ![SEEK_SET, SEEK_CUR, SEEK_END, SEEK_DATA, SEEK_HOLE].contains(&whence) {
            return Err(value_error(format!("whence value {whence} unsupported")));
        }
        let raw = this.open_raw("seek", t)?;
        require(&raw.0, name!("seekable"), t)?;
        let mut target = target.to_isize::<exceptions::ValueError>(t)? as i64;
        let _holding = this.lock.hold(this.as_value(), t)?;
        this.write_out(&raw, t)?;
        let ahead = this.buffers.lock(t).unread().len() as i64;
        if whence == SEEK_CUR {
            target = target.saturating_sub(ahead);
        }
        if ahead > 0 && whence <= SEEK_CUR {
            let end = raw.tell(t)?;
            let back = if whence == SEEK_SET { end.saturating_sub(target) } else { target.saturating_neg() };
            let mut buffers = this.buffers.lock(t);
            if let Some(place) = usize::try_from(back).ok().and_then(|back| buffers.input.len().checked_sub(back)) {
                buffers.consumed = place;
                return Ok((end - back).max(0));
            }
        }
        let position = raw.seek(target, whence, t)?;
        this.buffers.lock(t).forget_input();
        Ok(position)
    }

    pub fn close(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        let raw = this.raw()?;
        if raw.is_closed(t)? {
            return Ok(());
        }
        if this.is_finalizing.load(Relaxed) {
            _ = raw.0.call_method(name!("_dealloc_warn"), &[this.into()], t);
        }
        let flushed = this.as_value().call_method(name!("flush"), &[], t).map(drop);
        let _holding = this.lock.hold(this.as_value(), t)?;
        // Another thread may have written since the flush.
        let flushed = flushed.and_then(|()| this.write_out(&raw, t));
        let closed = raw.0.call_method(name!("close"), &[], t).map(drop);
        *this.buffers.lock(t) = Buffers::default();
        finally(flushed, closed, t)
    }
}
