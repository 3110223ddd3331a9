//! Deflate streams. They use zlib-rs through its C interface, since only that can copy a stream.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::ptr::NonNull;

use libz_rs_sys::{
    Z_BUF_ERROR, Z_DEFLATED, Z_FINISH, Z_MEM_ERROR, Z_OK, Z_STREAM_END, Z_SYNC_FLUSH, deflate, deflateCopy, deflateEnd,
    deflateInit2_, deflateSetDictionary, inflate, inflateCopy, inflateEnd, inflateInit2_, inflateSetDictionary,
    z_stream, zlibVersion,
};
pub use libz_rs_sys::{Z_NEED_DICT, Z_STREAM_ERROR};

use crate::{Error, Progress, Result, spare};

const STREAM_SIZE: c_int = size_of::<z_stream>() as c_int;

/// Invariant: between calls, the stream's input and output are empty and not null.
struct Stream(Box<z_stream>);

// SAFETY: a stream owns all that it points at between calls, and the library keeps nothing for each thread.
unsafe impl Send for Stream {}

impl Stream {
    fn new() -> Stream {
        let mut stream = Stream(Box::default());
        stream.forget_buffers();
        stream
    }

    fn forget_buffers(&mut self) {
        let nowhere = NonNull::dangling().as_ptr();
        (self.0.next_in, self.0.avail_in, self.0.next_out, self.0.avail_out) = (nowhere, 0, nowhere, 0);
    }

    fn check(&self, code: c_int) -> Result<()> {
        let reason = match code {
            Z_OK | Z_STREAM_END | Z_BUF_ERROR => return Ok(()),
            Z_MEM_ERROR => return Err(Error::OutOfMemory),
            Z_STREAM_ERROR => "inconsistent stream state",
            Z_NEED_DICT => "",
            _ if self.0.msg.is_null() => "invalid input data",
            // SAFETY: the library's messages are constants that end in a NUL.
            _ => unsafe { CStr::from_ptr(self.0.msg) }.to_str().unwrap_or_default(),
        };
        Err(Error::Invalid { code, reason })
    }

    /// Lends the buffers to `call`, which is `deflate` or `inflate`. Returns how much it read, and its code.
    fn lend(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        room: usize,
        call: impl FnOnce(&mut z_stream) -> c_int,
    ) -> Result<(usize, c_int)> {
        let ((start, room), given) = (spare(output, room), input.len().min(u32::MAX as usize));
        (self.0.next_in, self.0.avail_in) = (input.as_ptr(), given as u32);
        (self.0.next_out, self.0.avail_out) = (start, room as u32);
        let code = call(&mut self.0);
        // SAFETY: the library has written the part of the spare capacity that it no longer counts as available.
        unsafe { output.set_len(output.len() + room - self.0.avail_out as usize) };
        let read = given - self.0.avail_in as usize;
        self.forget_buffers();
        match code {
            Z_NEED_DICT => Ok((read, code)),
            _ => self.check(code).map(|()| (read, code)),
        }
    }
}

/// Invariant: `deflateInit2_` or `deflateCopy` has made the stream.
pub struct Deflate(Stream);

impl Deflate {
    pub fn new(level: i32, window_bits: i32, memory_level: i32, strategy: i32) -> Result<Deflate> {
        let (mut stream, version) = (Stream::new(), zlibVersion());
        // SAFETY: the stream is new, and the library checks the settings.
        let code = unsafe {
            deflateInit2_(&mut *stream.0, level, Z_DEFLATED, window_bits, memory_level, strategy, version, STREAM_SIZE)
        };
        stream.check(code).map(|()| Deflate(stream))
    }

    pub fn set_dictionary(&mut self, dictionary: &[u8]) -> Result<()> {
        let len = dictionary.len().try_into().map_err(|_| Error::OutOfMemory)?;
        // SAFETY: the stream is valid by the invariant, and the library copies the `len` bytes.
        let code = unsafe { deflateSetDictionary(&mut *self.0.0, dictionary.as_ptr(), len) };
        self.0.check(code)
    }

    pub fn copy(&mut self) -> Result<Deflate> {
        let mut copy = Stream::new();
        // SAFETY: the source is valid by the invariant. After a failure the copy is not a `Deflate`, so is never ended.
        let code = unsafe { deflateCopy(&mut *copy.0, &mut *self.0.0) };
        copy.check(code).map(|()| Deflate(copy))
    }

    /// `flush` is one of zlib's modes.
    pub fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, flush: i32) -> Result<Progress> {
        let full = output.len() + spare(output, room).1;
        // SAFETY: the stream is valid by the invariant, and `lend` has set its buffers.
        let (read, code) = self.0.lend(input, output, room, |stream| unsafe { deflate(stream, flush) })?;
        Ok(Progress { read, is_done: if flush == Z_FINISH { code == Z_STREAM_END } else { output.len() < full } })
    }
}

impl Drop for Deflate {
    fn drop(&mut self) {
        // SAFETY: the stream is valid by the invariant, and is not used again.
        unsafe { deflateEnd(&mut *self.0.0) };
    }
}

/// Invariant: `inflateInit2_` or `inflateCopy` has made the stream.
pub struct Inflate(Stream);

impl Inflate {
    pub fn new(window_bits: i32) -> Result<Inflate> {
        let mut stream = Stream::new();
        // SAFETY: the stream is new, and the library checks the setting.
        let code = unsafe { inflateInit2_(&mut *stream.0, window_bits, zlibVersion(), STREAM_SIZE) };
        stream.check(code).map(|()| Inflate(stream))
    }

    pub fn set_dictionary(&mut self, dictionary: &[u8]) -> Result<()> {
        let len = dictionary.len().try_into().map_err(|_| Error::OutOfMemory)?;
        // SAFETY: the stream is valid by the invariant, and the library copies the `len` bytes.
        let code = unsafe { inflateSetDictionary(&mut *self.0.0, dictionary.as_ptr(), len) };
        self.0.check(code)
    }

    pub fn copy(&self) -> Result<Inflate> {
        let mut copy = Stream::new();
        // SAFETY: the source is valid by the invariant. After a failure the copy is not an `Inflate`, so is never ended.
        let code = unsafe { inflateCopy(&mut *copy.0, &*self.0.0) };
        copy.check(code).map(|()| Inflate(copy))
    }

    /// Also returns whether the stream cannot go on until it is given its dictionary.
    pub fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize) -> Result<(Progress, bool)> {
        // SAFETY: the stream is valid by the invariant, and `lend` has set its buffers.
        let (read, code) = self.0.lend(input, output, room, |stream| unsafe { inflate(stream, Z_SYNC_FLUSH) })?;
        Ok((Progress { read, is_done: code == Z_STREAM_END }, code == Z_NEED_DICT))
    }
}

impl Drop for Inflate {
    fn drop(&mut self) {
        // SAFETY: the stream is valid by the invariant, and is not used again.
        unsafe { inflateEnd(&mut *self.0.0) };
    }
}
