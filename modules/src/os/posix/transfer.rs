//! Reading and writing descriptors.

use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::A_DESCRIPTOR;
use pyweft_system::files::{self, Kind, Target};
use pyweft_system::{Errno, Result, descriptor};

use super::{Access, Descriptor, blocking_descriptor_call, raising};

fn kind_of(file: i32) -> Option<Kind> {
    files::status(Target::Open(file)).ok().map(|status| status.kind())
}

/// How much room a read of `wanted` bytes needs, so that memory follows what the file can really give.
pub fn read_limit(file: i32, wanted: usize) -> usize {
    /// More than any pipe or socket holds.
    const PLENTY: usize = 64 << 20;
    /// The kernel reads no more at once.
    const MOST: usize = i32::MAX as usize;
    wanted.min(match (wanted > PLENTY).then(|| files::status(Target::Open(file))) {
        Some(Ok(status)) if status.kind() == Kind::Regular => (status.size as usize).clamp(PLENTY, MOST),
        Some(Ok(status)) if status.kind() == Kind::Pipe => PLENTY,
        _ => MOST,
    })
}

/// Gives what one call of `read` appends to an empty buffer.
fn read_with(
    file: Descriptor,
    length: isize,
    t: &mut Thread,
    read: impl Fn(&mut Vec<u8>, usize) -> Result<usize> + Sync,
) -> PyResult<Vec<u8>> {
    let size = read_limit(file.0, raising(usize::try_from(length).map_err(|_| Errno::INVAL), t)?);
    let mut bytes = memory::with_capacity(size)?;
    blocking_descriptor_call(A_DESCRIPTOR, &[file.0], t, || read(&mut bytes, size))?;
    Ok(bytes)
}

/// One `read` of up to `length` bytes.
pub fn read_some(file: Descriptor, length: isize, t: &mut Thread) -> PyResult<Vec<u8>> {
    Access::to_open(&[file.0], t)?;
    t.offer_turn(|| length > 0 && descriptor::is_blocking(file.0) == Ok(true))?;
    read_with(file, length, t, |into, size| descriptor::read(file.0, into, size))
}

fn transfer(
    files: &[i32],
    total: usize,
    t: &mut Thread,
    call: impl FnMut(usize) -> Result<usize> + Send,
) -> PyResult<usize> {
    Access::to_open(files, t)?;
    let count = raising(t.blocking_transfer(total, call)?, t)?;
    t.report_written(count, total)
}

/// One `write`.
pub fn write_some(file: Descriptor, bytes: &[u8], t: &mut Thread) -> PyResult<usize> {
    Access::to_open(&[file.0], t)?;
    t.offer_turn(|| descriptor::is_blocking(file.0) == Ok(true) && kind_of(file.0) != Some(Kind::Regular))?;
    transfer(&[file.0], bytes.len(), t, |done| descriptor::write(file.0, &bytes[done..]))
}

fn sequence_of<T: for<'a> FromArg<'a>>(buffers: &Value, function: &str, t: &mut Thread) -> PyResult<Vec<T>> {
    if !buffers.is_sequence(t) {
        return Err(type_error(format!("{function}() arg 2 must be a sequence")));
    }
    buffers.to_vec(t)?.iter().map(|buffer| buffer.convert(t)).collect()
}

/// Reads once, into each buffer in turn.
fn scatter(
    buffers: &[WritableBuffer],
    t: &mut Thread,
    read: impl FnOnce(isize, &mut Thread) -> PyResult<Vec<u8>>,
) -> PyResult<usize> {
    let bytes = read(buffers.iter().fold(0_isize, |room, buffer| room.saturating_add(buffer.len() as isize)), t)?;
    crate::os::io::deliver_in_turn(&bytes, buffers, t)
}

fn gather(buffers: &Value, function: &str, t: &mut Thread) -> PyResult<Vec<u8>> {
    let mut joined = Vec::new();
    for buffer in sequence_of::<BytesLike>(buffers, function, t)? {
        buffer.with(t, |bytes| pyweft_objects::text::extend(&mut joined, bytes))??;
    }
    Ok(joined)
}

/// A negative offset is not a place, and so does not move.
fn moved_on(offset: i64, count: usize) -> i64 {
    if offset < 0 { offset } else { offset.saturating_add(count as i64) }
}

pub struct Transfer;

#[functions("posix")]
impl Transfer {
    /// Reads up to `length` bytes. None at all means the end of the file.
    fn read(fd: Descriptor, length: isize, t: &mut Thread) -> PyResult<Vec<u8>> {
        read_some(fd, length, t)
    }

    /// Reads into a buffer, and says how many bytes came.
    fn readinto(fd: Descriptor, buffer: WritableBuffer, t: &mut Thread) -> PyResult<usize> {
        scatter(&[buffer], t, |room, t| read_some(fd, room, t))
    }

    /// Reads into each buffer in turn, and says how many bytes came.
    fn readv(fd: Descriptor, buffers: &Value, t: &mut Thread) -> PyResult<usize> {
        scatter(&sequence_of(buffers, "readv", t)?, t, |room, t| read_some(fd, room, t))
    }

    /// Reads at `offset`, without moving the file's position.
    fn pread(fd: Descriptor, length: isize, offset: i64, t: &mut Thread) -> PyResult<Vec<u8>> {
        read_with(fd, length, t, |into, size| descriptor::read_at(fd.0, into, size, offset))
    }

    /// As `readv`, at `offset`.
    fn preadv(
        fd: Descriptor,
        buffers: &Value,
        offset: i64,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let read = |into: &mut Vec<u8>, size| descriptor::read_with_flags(fd.0, into, size, offset, flags);
        scatter(&sequence_of(buffers, "preadv", t)?, t, |room, t| read_with(fd, room, t, read))
    }

    /// Writes, and says how many bytes went.
    fn write(fd: Descriptor, data: BytesLike, t: &mut Thread) -> PyResult<usize> {
        write_some(fd, &data.snapshot(t)?, t)
    }

    /// Writes each buffer in turn, and says how many bytes went.
    fn writev(fd: Descriptor, buffers: &Value, t: &mut Thread) -> PyResult<usize> {
        write_some(fd, &gather(buffers, "writev", t)?, t)
    }

    /// Writes at `offset`, without moving the file's position.
    fn pwrite(fd: Descriptor, data: BytesLike, offset: i64, t: &mut Thread) -> PyResult<usize> {
        let bytes = data.snapshot(t)?;
        transfer(&[fd.0], bytes.len(), t, |done| descriptor::write_at(fd.0, &bytes[done..], moved_on(offset, done)))
    }

    /// As `writev`, at `offset`.
    fn pwritev(
        fd: Descriptor,
        buffers: &Value,
        offset: i64,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let bytes = gather(buffers, "pwritev", t)?;
        transfer(&[fd.0], bytes.len(), t, |done| {
            descriptor::write_with_flags(fd.0, &bytes[done..], moved_on(offset, done), flags)
        })
    }

    /// Copies up to `count` bytes from `offset` in a file, or from its position if that is `None`, and says how many.
    fn sendfile(
        #[named] out_fd: Descriptor,
        in_fd: Descriptor,
        offset: &Value,
        count: isize,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let mut offset = offset.convert::<Nullable<i64>>(t)?.0;
        let count = raising(usize::try_from(count).map_err(|_| Errno::INVAL), t)?;
        transfer(&[out_fd.0, in_fd.0], count, t, |done| {
            descriptor::send_file(out_fd.0, in_fd.0, offset.as_mut(), count - done)
        })
    }
}
