//! Waiting until descriptors are ready.

pub use libc::{POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI};

pub use crate::platform::poll::*;

/// A descriptor and the events to wait for. Its layout is `pollfd`'s.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Watch {
    /// A negative one is passed over.
    pub descriptor: i32,
    pub wanted: i16,
    pub happened: i16,
}

impl Watch {
    pub fn new(descriptor: i32, wanted: i16) -> Watch {
        Watch { descriptor, wanted, happened: 0 }
    }
}
