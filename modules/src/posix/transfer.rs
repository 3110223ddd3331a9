//! Reading and writing descriptors. A call that would block waits where an interrupt can end it.

use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::posix as system;
use rustix::fs::{self, FileType, OFlags};
use rustix::io::{self, Errno};

use super::{Descriptor, file_call};

/// So much is read or written between polls.
const STEP: usize = 4 << 20;

/// Whether a call that cannot go on would wait. One with the wrong access, or on no file, fails at once.
fn blocks(file: Descriptor, wrong_access: OFlags) -> bool {
    fs::fcntl_getfl(file).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK) && flags & OFlags::RWMODE != wrong_access)
}

fn kind_of(file: Descriptor) -> FileType {
    fs::fstat(file).map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode))
}

fn buffer_for(length: isize, t: &mut Thread) -> PyResult<Vec<u8>> {
    memory::with_capacity(usize::try_from(length).map_err(|_| exceptions::os_error(Errno::INVAL, &[], t))?)
}

/// One `read` of up to `length` bytes.
pub fn read_some(file: Descriptor, length: isize, t: &mut Thread) -> PyResult<Vec<u8>> {
    t.gate(Capability::Files)?;
    let mut bytes = buffer_for(length, t)?;
    if length > 0 && blocks(file, OFlags::WRONLY) {
        t.wait_readable(file.0, None)?;
    }
    let limit = length as usize;
    if bytes.capacity() == limit && limit > 0 {
        file_call(&[], t, || io::read(file, rustix::buffer::spare_capacity(&mut bytes)))?;
    } else {
        bytes.resize(limit, 0);
        let count = file_call(&[], t, || io::read(file, &mut bytes[..]))?;
        bytes.truncate(count);
    }
    Ok(bytes)
}

/// What one `write` does: all of `bytes` if the descriptor blocks, and else as many as fit.
pub fn write_some(file: Descriptor, bytes: &[u8], t: &mut Thread) -> PyResult<usize> {
    t.gate(Capability::Files)?;
    if bytes.is_empty() || !blocks(file, OFlags::RDONLY) {
        return file_call(&[], t, || io::write(file, bytes));
    }
    let (kind, mut written) = (kind_of(file), 0);
    while written < bytes.len() {
        let rest = &bytes[written..];
        match kind {
            FileType::RegularFile if written == 0 => {}
            FileType::RegularFile => t.poll()?,
            _ => _ = t.wait_writable(file.0, None)?,
        }
        let step = file_call(&[], t, || match kind {
            FileType::Socket => {
                system::send_now(file.0, rest).or_else(|error| (error == Errno::AGAIN).then_some(0).ok_or(error))
            }
            FileType::Fifo => io::write(file, &rest[..rest.len().min(libc::PIPE_BUF)]),
            _ => io::write(file, &rest[..rest.len().min(STEP)]),
        });
        match step {
            Ok(count) => written += count,
            // The caller learns how much went, and meets the error at its next write.
            Err(raised) if written > 0 && raised.is::<exceptions::OSError>() => break,
            Err(raised) => return Err(raised),
        }
    }
    Ok(written)
}

fn position(offset: i64) -> io::Result<u64> {
    u64::try_from(offset).map_err(|_| Errno::INVAL)
}

fn sequence_of<T: for<'a> FromArg<'a>>(buffers: &Value, function: &str, t: &mut Thread) -> PyResult<Vec<T>> {
    if !buffers.is_sequence(t) {
        return Err(type_error(format!("{function}() arg 2 must be a sequence")));
    }
    buffers.to_vec(t)?.iter().map(|buffer| buffer.convert(t)).collect()
}

/// Reads once, into each buffer in turn.
fn scatter(file: Descriptor, buffers: &[WritableBuffer], t: &mut Thread) -> PyResult<usize> {
    let room = buffers.iter().fold(0_isize, |room, buffer| room.saturating_add(buffer.len() as isize));
    let bytes = read_some(file, room, t)?;
    let mut rest = &bytes[..];
    for buffer in buffers {
        let part;
        (part, rest) = rest.split_at(buffer.len().min(rest.len()));
        buffer.with(t, |target| target[..part.len()].copy_from_slice(part));
    }
    Ok(bytes.len())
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
        scatter(fd, &[buffer], t)
    }

    /// Reads into each buffer in turn, and says how many bytes came.
    fn readv(fd: Descriptor, buffers: &Value, t: &mut Thread) -> PyResult<usize> {
        scatter(fd, &sequence_of(buffers, "readv", t)?, t)
    }

    /// Reads at `offset`, without moving the file's position.
    fn pread(fd: Descriptor, length: isize, offset: i64, t: &mut Thread) -> PyResult<Vec<u8>> {
        let mut bytes = buffer_for(length, t)?;
        bytes.resize(length as usize, 0);
        let count = file_call(&[], t, || io::pread(fd, &mut bytes[..], position(offset)?))?;
        bytes.truncate(count);
        Ok(bytes)
    }

    /// Writes, and says how many bytes went.
    fn write(fd: Descriptor, data: BytesLike, t: &mut Thread) -> PyResult<usize> {
        write_some(fd, &data.snapshot(t)?, t)
    }

    /// Writes each buffer in turn, and says how many bytes went.
    fn writev(fd: Descriptor, buffers: &Value, t: &mut Thread) -> PyResult<usize> {
        let mut joined = Vec::new();
        for buffer in sequence_of::<BytesLike>(buffers, "writev", t)? {
            buffer.with(t, |bytes| pyweft_objects::text::extend(&mut joined, bytes))?;
        }
        write_some(fd, &joined, t)
    }

    /// Writes at `offset`, without moving the file's position.
    fn pwrite(fd: Descriptor, data: BytesLike, offset: i64, t: &mut Thread) -> PyResult<usize> {
        let bytes = data.snapshot(t)?;
        file_call(&[], t, || io::pwrite(fd, &bytes, position(offset)?))
    }
}
