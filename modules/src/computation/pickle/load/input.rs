//! The bytes that the unpickler reads, from memory or from a file.
//!
//! A file is left just after the pickle. So it is either peeked at, or asked for no more than the pickle has promised.

use std::borrow::Cow;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use pyweft_objects::text::{Direction, find};

use super::unpickling_error;

const PEEK_SIZE: usize = 128 << 10;
/// Peeking copies the file's whole buffer. A pickle of one frame takes fewer reads than this, and is spared that.
const READS_BEFORE_PEEKING: usize = 8;
/// The most that one read asks for, so that a false length cannot take more memory than the file has data.
const LARGEST_READ: usize = 1 << 20;

/// The methods of a file.
#[derive(Trace, Clone)]
pub struct File {
    read: Value,
    readline: Value,
    peek: Option<Value>,
}

impl File {
    pub fn new(file: &Value, t: &mut Thread) -> PyResult<File> {
        let peek = file.find_attr(name!("peek"), t)?;
        match (file.find_attr(name!("read"), t)?, file.find_attr(name!("readline"), t)?) {
            (Some(read), Some(readline)) => Ok(File { read, readline, peek }),
            _ => Err(type_error("file must have 'read' and 'readline' attributes")),
        }
    }
}

pub struct Input<'a> {
    bytes: Cow<'a, [u8]>,
    position: usize,
    /// The end of the current frame, or else of `bytes`.
    end: usize,
    is_in_frame: bool,
    /// Whether `bytes` came from `peek`, so that the file is still at their start.
    is_peeked: bool,
    file: Option<File>,
    reads: usize,
}

#[cold]
pub fn truncated() -> Raised {
    unpickling_error("pickle data was truncated")
}

impl<'a> Input<'a> {
    pub fn of_bytes(bytes: Cow<'a, [u8]>) -> Input<'a> {
        Input { end: bytes.len(), bytes, position: 0, is_in_frame: false, is_peeked: false, file: None, reads: 0 }
    }

    pub fn of_file(file: File) -> Input<'a> {
        Input { file: Some(file), ..Input::of_bytes(Vec::new().into()) }
    }

    #[inline(always)]
    pub fn opcode(&mut self, t: &mut Thread) -> PyResult<u8> {
        if self.position == self.end && !self.refill(1, t)? {
            return Err(Raised::new::<exceptions::EOFError>("Ran out of input"));
        }
        self.position += 1;
        Ok(self.bytes[self.position - 1])
    }

    /// The opcode that has just been read, and what follows it without a refill or a new frame.
    #[inline(always)]
    pub fn ready_with_opcode(&self) -> &[u8] {
        &self.bytes[self.position - 1..self.end]
    }

    /// Moves past bytes that are ready.
    #[inline(always)]
    pub fn skip(&mut self, count: usize) {
        self.position += count;
    }

    #[inline(always)]
    pub fn take(&mut self, count: usize, t: &mut Thread) -> PyResult<&[u8]> {
        if count > self.end - self.position && !self.refill(count, t)? {
            return Err(truncated());
        }
        self.position += count;
        Ok(&self.bytes[self.position - count..self.position])
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self, t: &mut Thread) -> PyResult<[u8; N]> {
        let bytes = self.take(N, t)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    /// The next line, without its end.
    pub fn line(&mut self, t: &mut Thread) -> PyResult<&[u8]> {
        if self.position == self.end {
            self.leave_frame()?;
        }
        let mut length = find(&self.bytes[self.position..self.end], b"\n", Direction::Forward, t)?;
        if length.is_none() {
            self.leave_frame()?;
            self.discard_used(t)?;
            if let Some(file) = &self.file {
                let line = file.readline.call0(t)?;
                self.append(&line, t)?;
                length = find(&self.bytes, b"\n", Direction::Forward, t)?;
            }
        }
        let length = length.ok_or_else(truncated)?;
        Ok(&self.take(length + 1, t)?[..length])
    }

    pub fn enter_frame(&mut self, length: usize, t: &mut Thread) -> PyResult<()> {
        if self.is_in_frame && self.position < self.end {
            return Err(unpickling_error("beginning of a new frame before end of current frame"));
        }
        self.leave_frame()?;
        self.take(length, t)?;
        (self.position, self.end, self.is_in_frame) = (self.position - length, self.position, true);
        Ok(())
    }

    fn leave_frame(&mut self) -> PyResult<()> {
        if self.is_in_frame && self.position < self.end {
            return Err(unpickling_error("pickle exhausted before end of frame"));
        }
        (self.end, self.is_in_frame) = (self.bytes.len(), false);
        Ok(())
    }

    /// Moves the file past the peeked bytes that have been used, and keeps only what the file cannot give again.
    pub fn discard_used(&mut self, t: &mut Thread) -> PyResult<()> {
        let Some(file) = &self.file else { return Ok(()) };
        if std::mem::take(&mut self.is_peeked) {
            if self.position > 0 {
                file.read.call1(&self.position.into(), t)?;
            }
            self.position = self.bytes.len();
        }
        self.bytes.to_mut().drain(..self.position);
        (self.position, self.end) = (0, self.bytes.len());
        Ok(())
    }

    /// Adds what one of the file's methods has returned, and gives its length.
    fn append(&mut self, data: &Value, t: &mut Thread) -> PyResult<usize> {
        let data: BytesLike = data.convert(t)?;
        memory::append(self.bytes.to_mut(), &data.snapshot(t)?)?;
        self.end = self.bytes.len();
        Ok(data.len())
    }

    /// Tries to have `count` bytes ready, and returns whether it has.
    #[cold]
    fn refill(&mut self, count: usize, t: &mut Thread) -> PyResult<bool> {
        self.leave_frame()?;
        if count <= self.end - self.position {
            return Ok(true);
        }
        self.discard_used(t)?;
        self.reads += 1;
        if self.reads > READS_BEFORE_PEEKING && self.bytes.is_empty() && count <= PEEK_SIZE && self.peek(count, t)? {
            return Ok(true);
        }
        let Some(read) = self.file.as_ref().map(|file| file.read.clone()) else { return Ok(false) };
        while self.end < count {
            t.poll()?;
            let data = read.call1(&(count - self.end).min(LARGEST_READ).into(), t)?;
            if self.append(&data, t)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fills the empty buffer by peeking, if that gives at least `count` bytes.
    fn peek(&mut self, count: usize, t: &mut Thread) -> PyResult<bool> {
        let Some(file) = &mut self.file else { return Ok(false) };
        let Some(peek) = &file.peek else { return Ok(false) };
        let Some(data) = peek.call1(&PEEK_SIZE.into(), t).catch::<exceptions::NotImplementedError>()? else {
            file.peek = None;
            return Ok(false);
        };
        self.is_peeked = true;
        if self.append(&data, t)? < count {
            self.discard_used(t)?;
        }
        Ok(self.is_peeked)
    }
}
