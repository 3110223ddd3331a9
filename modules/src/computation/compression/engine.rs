//! The loops that drive every compressor and decompressor.

use pyweft_compression::Progress;
use pyweft_objects::prelude::*;

use super::exclusive::lost_data;

/// The room for one step's output grows with the output so far, between these sizes.
const LEAST_ROOM: usize = 16 << 10;
const MOST_ROOM: usize = 128 << 10;

pub trait Coder: Send {
    /// About how many bytes it holds.
    fn footprint(&self) -> usize;

    /// The most input of one step.
    fn step_size(&self) -> usize {
        16 << 10
    }
}

/// A step appends to `output`, which has at least `room` bytes of spare capacity.
pub trait Encode: Coder {
    /// The ways in which it can be told to write out what it holds.
    type Flush: Copy;

    fn step(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        room: usize,
        flush: Option<Self::Flush>,
        t: &mut Thread,
    ) -> PyResult<Progress>;
}

/// A step appends at most `room` bytes to `output`, which has the capacity for them.
pub trait Decode: Coder {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, t: &mut Thread) -> PyResult<Progress>;

    /// Whether it starts afresh after bad data.
    fn recovers(&self) -> bool {
        false
    }

    /// The number of the stream's kind of checksum, once that is known.
    fn check(&self) -> Option<u32> {
        None
    }
}

/// A coder, and the charge for its memory.
pub struct Engine<C: ?Sized> {
    pub coder: Box<C>,
    charge: memory::Charge,
    /// Whether a poll has raised in the middle of a call. A signal handler can raise any exception.
    was_stopped: bool,
}

impl<C: Coder + ?Sized> Engine<C> {
    /// Calls `make` if there is room for `footprint` bytes.
    pub fn new(footprint: usize, make: impl FnOnce() -> PyResult<Box<C>>) -> PyResult<Self> {
        let charge = memory::Charge::checked(footprint)?;
        Ok(Engine { coder: make()?, charge, was_stopped: false })
    }

    /// The part of `input` for the next step, if there may be one.
    fn piece<'a>(&self, input: &'a [u8]) -> PyResult<&'a [u8]> {
        self.check_intact().map(|()| &input[..input.len().min(self.coder.step_size())])
    }

    /// Fails if the coder's state no longer matches what its caller has been given.
    pub fn check_intact(&self) -> PyResult<()> {
        if self.was_stopped { Err(lost_data()) } else { Ok(()) }
    }

    fn poll(&mut self, t: &mut Thread) -> PyResult<()> {
        t.poll().inspect_err(|_| self.was_stopped = true)
    }
}

impl<C: Encode> Engine<C> {
    /// Takes all of `input`, and gives what is ready of the compressed stream.
    pub fn compress(&mut self, mut input: &[u8], flush: Option<C::Flush>, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let mut output = Vec::new();
        loop {
            let (piece, room) = (self.piece(input)?, output.len().clamp(LEAST_ROOM, MOST_ROOM));
            let is_last = piece.len() == input.len();
            memory::reserve(&mut output, room)?;
            let progress = self.coder.step(piece, &mut output, room, flush.filter(|_| is_last), t);
            self.charge.set(self.coder.footprint());
            let Progress { read, is_done } = progress?;
            input = &input[read..];
            if is_last && is_done && input.is_empty() {
                return Bytes::new(&output);
            }
            self.poll(t)?;
        }
    }
}

impl<C: Decode + ?Sized> Engine<C> {
    /// Gives at most `limit` bytes of output, and says how far it got.
    pub fn decompress(&mut self, input: &[u8], limit: usize, t: &mut Thread) -> PyResult<(Ref<Bytes>, Progress)> {
        let (mut output, mut position) = (Vec::new(), 0);
        loop {
            let (piece, before) = (self.piece(&input[position..])?, output.len());
            let room = before.clamp(LEAST_ROOM, MOST_ROOM).min(limit - before);
            memory::reserve(&mut output, room)?;
            let progress = self.coder.step(piece, &mut output, room, t);
            self.charge.set(self.coder.footprint());
            let (Progress { read, is_done }, written) = (progress?, output.len() - before);
            position += read;
            let can_go_on = match position < input.len() {
                // The end of a stream needs no room, so it can follow the last byte that the limit allows.
                true if output.len() == limit => read == piece.len(),
                true => read + written > 0,
                false => written == room && output.len() < limit,
            };
            if is_done || !can_go_on {
                return Ok((Bytes::new(&output)?, Progress { read: position, is_done }));
            }
            self.poll(t)?;
        }
    }
}
