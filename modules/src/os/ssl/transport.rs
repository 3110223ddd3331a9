//! Running the engine over a socket or a pair of BIOs, and waiting when it cannot go on.
//!
//! The engine's lock is held for one step, and never during a wait or a poll. So one thread can read while another
//! writes, and an interrupt ends any wait.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyweft_objects::WeakRef;
use pyweft_objects::exceptions::TimeoutError;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::deadline_after;
use pyweft_system::poll::{POLLIN, POLLOUT};

use super::bio::MemoryBio;
use super::constants::{SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE};
use super::engine::Engine;
use super::errors::{Failure, OrRaise};
use super::wire::{Stop, Wire};
use crate::os::socket::Socket;

/// A peer can send records that carry no data for ever, so the deadline is checked after this many.
const RECORDS_BETWEEN_CHECKS: usize = 64;

#[derive(Trace)]
pub enum Transport {
    /// The socket owns the connection, so this is weak.
    Socket(Ref<WeakRef>),
    Memory(Ref<MemoryBio>, Ref<MemoryBio>),
}

enum Ends<'a> {
    Socket(Ref<Socket>),
    Memory(&'a MemoryBio, &'a MemoryBio),
}

/// One call of the program's, under the timeout that the socket had when it began.
pub struct Operation<'a> {
    engine: &'a Mutex<Engine>,
    ends: Ends<'a>,
    /// What a timeout calls it.
    name: &'static str,
    may_wait: bool,
    deadline: Option<Instant>,
}

impl Transport {
    pub fn socket(&self, t: &mut Thread) -> Option<Ref<Socket>> {
        let Transport::Socket(socket) = self else { return None };
        socket.get(t)?.into_ref().ok()
    }

    pub fn begin<'a>(
        &'a self,
        name: &'static str,
        engine: &'a Mutex<Engine>,
        t: &mut Thread,
    ) -> PyResult<Operation<'a>> {
        let (timeout, ends) = match self {
            Transport::Memory(incoming, outgoing) => (Some(Duration::ZERO), Ends::Memory(incoming, outgoing)),
            Transport::Socket(_) => {
                let gone = || Failure::plain(SSL_ERROR_SSL, "Underlying socket connection gone");
                let socket = self.socket(t).ok_or_else(gone).or_raise(t)?;
                (socket.timeout.get(), Ends::Socket(socket))
            }
        };
        let may_wait = timeout != Some(Duration::ZERO);
        Ok(Operation { engine, ends, name, may_wait, deadline: timeout.filter(|_| may_wait).and_then(deadline_after) })
    }
}

impl Operation<'_> {
    /// Runs `work` once, detached.
    pub fn step<R>(&self, t: &mut Thread, work: impl FnOnce(&mut Engine, Wire<'_>) -> R + Send) -> R {
        let wire = match &self.ends {
            Ends::Socket(socket) => Wire::Socket(&socket.held),
            Ends::Memory(incoming, outgoing) => Wire::Memory { incoming: &incoming.pipe, outgoing: &outgoing.pipe },
        };
        let engine = self.engine;
        let result = t.detached(|| work(&mut engine.lock(), wire));
        if let Wire::Memory { incoming, outgoing } = wire {
            incoming.lock().settle();
            outgoing.lock().settle();
        }
        result
    }

    /// Runs `work` until it has a result. Nothing can fail after that, so an interrupt loses no data.
    pub fn complete<R>(
        &self,
        t: &mut Thread,
        mut work: impl FnMut(&mut Engine, Wire<'_>) -> Result<Option<R>, Stop> + Send,
    ) -> PyResult<R> {
        loop {
            for _ in 0..RECORDS_BETWEEN_CHECKS {
                match self.step(t, &mut work) {
                    Ok(Some(result)) => return Ok(result),
                    Ok(None) => t.poll()?,
                    Err(Stop::WantRead) if self.may_wait => self.wait(POLLIN, t)?,
                    Err(Stop::WantWrite) if self.may_wait => self.wait(POLLOUT, t)?,
                    Err(stop) => return Err(stop.raised(t)),
                }
            }
            if self.deadline.is_some() && deadline_after(Duration::ZERO) >= self.deadline {
                return Err(self.timed_out());
            }
        }
    }

    fn wait(&self, events: i16, t: &mut Thread) -> PyResult<()> {
        let Ends::Socket(socket) = &self.ends else { return Ok(()) };
        let is_ready = t.wait_for_descriptor(socket.held.resolved(), events, self.deadline)?;
        if is_ready { Ok(()) } else { Err(self.timed_out()) }
    }

    fn timed_out(&self) -> Raised {
        Raised::new::<TimeoutError>(format!("The {} operation timed out", self.name))
    }
}

impl Stop {
    pub fn raised(self, t: &mut Thread) -> Raised {
        let failure = match self {
            Stop::WantRead => Failure::plain(SSL_ERROR_WANT_READ, "The operation did not complete (read)"),
            Stop::WantWrite => Failure::plain(SSL_ERROR_WANT_WRITE, "The operation did not complete (write)"),
            Stop::End => Failure::unexpected_end(),
            Stop::Failed(failure) => failure,
            Stop::OutOfMemory => return memory_error(),
            Stop::System(error) => return exceptions::os_error(error, &[], t),
        };
        failure.raised(t)
    }
}
