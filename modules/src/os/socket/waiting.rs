//! How a socket's calls wait. One with no timeout blocks in the kernel. One with a timeout does not, so each of its
//! calls is tried, and waits for the descriptor in between.

use std::time::{Duration, Instant};

use pyweft_objects::exceptions::TimeoutError;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{A_DESCRIPTOR, deadline_after};
use pyweft_system::poll::{POLLIN, POLLOUT};
use pyweft_system::socket::{self as os, Address, MSG_DONTWAIT, SO_ERROR, SOL_SOCKET};
use pyweft_system::{Errno, Result};

use super::object::Socket;
use crate::os::descriptors::Descriptors;
use crate::os::posix::raising;

/// A descriptor can be ready while its call still fails: a local datagram socket does not know whose queue is full.
/// After so many of those in a row, each try is put off by a pause.
const FALSE_ALARMS: u32 = 8;
const PAUSE: Duration = Duration::from_millis(1);

fn timed_out() -> Raised {
    Raised::new::<TimeoutError>("timed out")
}

/// One operation on a socket, under the timeout that the socket had when it began.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    socket: &'a Socket,
    events: i16,
    /// `None` unless it is above zero.
    timeout: Option<Duration>,
    deadline: Option<Instant>,
}

impl Socket {
    fn operation(&self, events: i16) -> Operation<'_> {
        let timeout = self.timeout.get().filter(|timeout| !timeout.is_zero());
        Operation { socket: self, events, timeout, deadline: timeout.and_then(deadline_after) }
    }

    pub fn input(&self) -> Operation<'_> {
        self.operation(POLLIN)
    }

    pub fn output(&self) -> Operation<'_> {
        self.operation(POLLOUT)
    }
}

impl Operation<'_> {
    /// The timeout must hold even if the program has made the descriptor block behind the socket's back.
    pub fn flags(self, given: i32) -> i32 {
        if self.timeout.is_some() { given | MSG_DONTWAIT } else { given }
    }

    fn wait(self, t: &mut Thread) -> PyResult<()> {
        if t.wait_for_descriptor(self.socket.held.resolved(), self.events, self.deadline)? {
            Ok(())
        } else {
            Err(timed_out())
        }
    }

    pub fn check_deadline(self) -> PyResult<()> {
        if self.deadline.is_some() && deadline_after(Duration::ZERO) >= self.deadline {
            Err(timed_out())
        } else {
            Ok(())
        }
    }

    fn persist<R>(self, t: &mut Thread, mut attempt: impl FnMut(&mut Thread) -> PyResult<Result<R>>) -> PyResult<R> {
        let mut failures = 0_u32;
        loop {
            let timeout = match (attempt(t)?, self.timeout) {
                (Err(Errno::AGAIN), Some(timeout)) => timeout,
                (result, _) => return raising(result, t),
            };
            failures = failures.saturating_add(1);
            if let Some(pauses) = failures.checked_sub(FALSE_ALARMS) {
                self.check_deadline()?;
                // Under the checker no real time passes, so the pauses are counted too.
                if PAUSE * pauses > timeout {
                    return Err(timed_out());
                }
                t.sleep_until(deadline_after(PAUSE))?;
            }
            self.wait(t)?;
        }
    }

    /// `call` gets the descriptor afresh each time, since another thread may have closed it.
    pub fn call<R: Send>(self, t: &mut Thread, mut call: impl FnMut(i32) -> Result<R> + Send) -> PyResult<R> {
        let held = &self.socket.held;
        self.persist(t, |t| t.blocking_call(A_DESCRIPTOR, || call(held.resolved())))
    }

    /// As `call`, for one that blocks until it has moved `total` bytes. It is also told how many it has moved.
    pub fn transfer(
        self,
        total: usize,
        t: &mut Thread,
        mut call: impl FnMut(i32, usize) -> Result<usize> + Send,
    ) -> PyResult<usize> {
        let held = &self.socket.held;
        self.persist(t, |t| t.blocking_transfer(total, |done| call(held.resolved(), done)))
    }

    pub fn accept(self, t: &mut Thread) -> PyResult<(i32, Address)> {
        // No flag keeps `accept` from blocking.
        match self.timeout {
            Some(_) => self.wait(t)?,
            None => t.offer_turn(|| self.socket.timeout.get().is_none())?,
        }
        let (descriptors, mut peer) = (Descriptors::of(t), Address::room());
        let mut accept = |socket| {
            let number;
            (number, peer) = os::accept(socket)?;
            Ok(number)
        };
        let number = self.call(t, |socket| descriptors.open(|| accept(socket)))?;
        Ok((number, peer))
    }

    /// The inner result is the system's.
    pub fn connect(self, address: &Address, t: &mut Thread) -> PyResult<Result<()>> {
        let (held, mut attempts) = (&self.socket.held, 0);
        let started = t.blocking_call(A_DESCRIPTOR, || {
            attempts += 1;
            os::connect(held.resolved(), address)
        })?;
        match started {
            // The connection went on being made while the first call was interrupted.
            Err(Errno::ISCONN) if attempts > 1 => return Ok(Ok(())),
            Err(Errno::INPROGRESS) if self.timeout.is_some() => self.wait(t)?,
            started => return Ok(started),
        }
        Ok(os::number_option(held.resolved(), SOL_SOCKET, SO_ERROR)
            .and_then(|error| if error == 0 { Ok(()) } else { Err(Errno(error)) }))
    }
}

/// A close blocks if the socket is set to linger. The peer having gone first is no error.
pub fn close(t: &mut Thread, close: impl FnMut() -> Result<()> + Send) -> PyResult<()> {
    match t.blocking_call(A_DESCRIPTOR, close)? {
        Err(Errno::CONNRESET) => Ok(()),
        closed => raising(closed, t),
    }
}
