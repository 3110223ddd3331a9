//! The bytes of a pickle, cut into frames and passed on to the file.

use pyweft_objects::prelude::*;

use super::op;

/// A frame ends after it reaches this size. Data that is this long goes between frames.
const FRAME_TARGET: usize = 64 << 10;
/// Fewer bytes than this are written without a frame's header.
const SHORTEST_FRAME: usize = 4;
const FRAME_HEADER: usize = 9;
/// How much is made ready at a time for short writes. It is more than the longest of them.
const SPARE: usize = 1000;

pub struct Output {
    /// What is written, and then spare bytes, so that a short write needs only one check.
    bytes: Vec<u8>,
    /// How much is written.
    len: usize,
    /// Where the open frame's header will go. There are no frames before protocol 4.
    frame_start: Option<usize>,
    /// The length at which the open frame is full.
    frame_limit: usize,
    write: Option<Value>,
}

impl Output {
    pub fn new(write: Option<Value>) -> Output {
        Output { bytes: Vec::new(), len: 0, frame_start: None, frame_limit: usize::MAX, write }
    }

    pub fn start(&mut self, protocol: u8) -> PyResult<()> {
        if protocol >= 2 {
            self.instruction(op::PROTO, [protocol])?;
        }
        if protocol >= 4 { self.open_frame() } else { Ok(()) }
    }

    /// Returns what has not gone to a file.
    pub fn finish(mut self, t: &mut Thread) -> PyResult<Vec<u8>> {
        self.close_frame();
        self.flush(t)?;
        self.bytes.truncate(self.len);
        Ok(self.bytes)
    }

    /// The next `count` bytes, to be filled. That is at most `SPARE`.
    #[inline(always)]
    fn next(&mut self, count: usize) -> PyResult<&mut [u8]> {
        let (start, end) = (self.len, self.len + count);
        if end > self.bytes.len() {
            self.add_spare()?;
        }
        self.len = end;
        Ok(&mut self.bytes[start..end])
    }

    #[cold]
    fn add_spare(&mut self) -> PyResult<()> {
        memory::append(&mut self.bytes, &[0; SPARE])
    }

    #[inline(always)]
    pub fn opcode(&mut self, opcode: u8) -> PyResult<()> {
        self.instruction(opcode, [])
    }

    #[inline(always)]
    pub fn instruction<const N: usize>(&mut self, opcode: u8, argument: [u8; N]) -> PyResult<()> {
        let place = self.next(N + 1)?;
        place[0] = opcode;
        place[1..].copy_from_slice(&argument);
        Ok(())
    }

    /// A string of at most 255 bytes, and the opcode that puts it in the memo.
    #[inline(always)]
    pub fn memoized_short_str(&mut self, text: &[u8]) -> PyResult<()> {
        if let [opcode, length, place @ .., memoize] = self.next(text.len() + 3)? {
            (*opcode, *length, *memoize) = (op::SHORT_BINUNICODE, text.len() as u8, op::MEMOIZE);
            place.copy_from_slice(text);
        }
        Ok(())
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) -> PyResult<()> {
        if bytes.len() <= SPARE {
            return self.next(bytes.len()).map(|place| place.copy_from_slice(bytes));
        }
        self.bytes.truncate(self.len);
        memory::append(&mut self.bytes, bytes).map(|()| self.len = self.bytes.len())
    }

    /// An opcode whose argument is a line of text.
    pub fn line(&mut self, opcode: u8, text: &[u8]) -> PyResult<()> {
        self.opcode(opcode)?;
        self.raw(text)?;
        self.raw(b"\n")
    }

    /// An opcode, the length of `data` in `N` bytes, and `data`. A file is given `whole`, if that holds just `data`.
    #[inline]
    pub fn counted<const N: usize>(
        &mut self,
        opcode: u8,
        data: &[u8],
        whole: Option<&Ref<Bytes>>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let length = (data.len() as u64).to_le_bytes();
        let length: [u8; N] = std::array::from_fn(|index| length[index]);
        if data.len() < FRAME_TARGET {
            self.instruction(opcode, length)?;
            return self.raw(data);
        }
        let is_framed = self.close_frame();
        self.instruction(opcode, length)?;
        self.flush(t)?;
        match (&self.write, whole) {
            (Some(write), Some(whole)) => drop(write.call1(whole.as_value(), t)?),
            (Some(write), None) => drop(write.call1(Bytes::new(data)?.as_value(), t)?),
            (None, _) => self.raw(data)?,
        }
        if is_framed { self.open_frame() } else { Ok(()) }
    }

    /// Call this between opcodes.
    #[inline]
    pub fn end_full_frame(&mut self, t: &mut Thread) -> PyResult<()> {
        if self.len < self.frame_limit { Ok(()) } else { self.next_frame(t) }
    }

    #[cold]
    fn next_frame(&mut self, t: &mut Thread) -> PyResult<()> {
        self.close_frame();
        self.flush(t)?;
        self.open_frame()
    }

    fn open_frame(&mut self) -> PyResult<()> {
        let start = self.len;
        self.instruction(op::FRAME, [0; FRAME_HEADER - 1])?;
        (self.frame_start, self.frame_limit) = (Some(start), self.len + FRAME_TARGET);
        Ok(())
    }

    /// Returns whether a frame was open.
    fn close_frame(&mut self) -> bool {
        let Some(start) = self.frame_start.take() else { return false };
        let body = start + FRAME_HEADER;
        match self.len - body {
            length @ SHORTEST_FRAME.. => self.bytes[start + 1..body].copy_from_slice(&(length as u64).to_le_bytes()),
            _ => {
                self.bytes.copy_within(body..self.len, start);
                self.len -= FRAME_HEADER;
            }
        }
        true
    }

    fn flush(&mut self, t: &mut Thread) -> PyResult<()> {
        if let Some(write) = &self.write {
            write.call1(Bytes::new(&self.bytes[..self.len])?.as_value(), t)?;
            self.len = 0;
        }
        Ok(())
    }
}
