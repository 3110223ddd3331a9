//! What carries a connection's records. Nothing here blocks.

use parking_lot::Mutex;
use pyweft_system::Errno;
use pyweft_system::socket::{self as os, MSG_DONTWAIT};

use super::bio::Pipe;
use super::errors::Failure;
use crate::os::descriptors::Held;

/// Why an operation cannot go on.
pub enum Stop {
    WantRead,
    WantWrite,
    /// The transport has ended.
    End,
    OutOfMemory,
    System(Errno),
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Stop {
        Stop::Failed(failure)
    }
}

#[derive(Clone, Copy)]
pub enum Wire<'a> {
    Socket(&'a Held),
    Memory { incoming: &'a Mutex<Pipe>, outgoing: &'a Mutex<Pipe> },
}

fn stop_for(error: Errno, when_not_ready: Stop) -> Stop {
    if matches!(error, Errno::AGAIN | Errno::INTR) { when_not_ready } else { Stop::System(error) }
}

impl Wire<'_> {
    /// Appends to `into` until it has `length` bytes.
    pub fn fill(self, into: &mut Vec<u8>, length: usize) -> Result<(), Stop> {
        while let missing @ 1.. = length.saturating_sub(into.len()) {
            into.reserve_exact(missing);
            let count = match self {
                Wire::Socket(socket) => os::receive(socket.resolved(), into, missing, MSG_DONTWAIT, None)
                    .map_err(|error| stop_for(error, Stop::WantRead))?,
                Wire::Memory { incoming, .. } => {
                    let mut pipe = incoming.lock();
                    Some(pipe.take(into, missing)).filter(|count| *count > 0 || pipe.has_ended).ok_or(Stop::WantRead)?
                }
            };
            if count == 0 {
                return Err(Stop::End);
            }
        }
        Ok(())
    }

    /// Sends some of `bytes`, and returns their count.
    pub fn send(self, bytes: &[u8]) -> Result<usize, Stop> {
        match self {
            Wire::Socket(socket) => {
                os::send(socket.resolved(), bytes, MSG_DONTWAIT, None).map_err(|error| stop_for(error, Stop::WantWrite))
            }
            Wire::Memory { outgoing, .. } => outgoing.lock().put(bytes).then_some(bytes.len()).ok_or(Stop::OutOfMemory),
        }
    }
}
