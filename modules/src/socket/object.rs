//! `socket`. No call blocks in the system: each is tried, and waits for its descriptor in between.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64};
use std::time::{Duration, Instant};

use libc::{SOCK_CLOEXEC, SOCK_NONBLOCK, SOL_SOCKET};
use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::exceptions::{TimeoutError, os_error, warnings};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Capability, deadline_after};
use pyweft_system::socket::{self as os, Address, Kind};

use super::address;
use crate::io::descriptor::Held;
use crate::posix::Descriptor;
use crate::sys;
use crate::threads::Seconds;

/// The most that one call receives.
pub const LARGEST_RECEIPT: usize = 4 << 20;

/// In nanoseconds, and negative for none.
#[derive(Trace)]
pub struct Timeout(AtomicI64);

impl Default for Timeout {
    fn default() -> Self {
        Timeout((-1).into())
    }
}

impl Timeout {
    pub fn get(&self) -> Option<Duration> {
        u64::try_from(self.0.load(Relaxed)).ok().map(Duration::from_nanos)
    }

    pub fn set(&self, timeout: Option<Duration>) {
        self.0.store(timeout.map_or(-1, |timeout| timeout.as_nanos().try_into().unwrap_or(i64::MAX)), Relaxed);
    }

    pub fn parse(seconds: &Value, t: &mut Thread) -> PyResult<Option<Duration>> {
        let seconds = seconds.convert::<Nullable<Seconds>>(t)?.0;
        seconds.map(|seconds| seconds.duration().ok_or_else(|| value_error("Timeout value out of range"))).transpose()
    }
}

/// An end of a connection, or a place where connections or datagrams arrive.
#[derive(Trace, Default)]
#[class(name = "socket", module = "_socket", subclassable, finalizer, methods = [methods, messages])]
pub struct Socket {
    #[trace(skip)]
    held: Held,
    family: AtomicI32,
    kind: AtomicI32,
    protocol: AtomicI32,
    timeout: Timeout,
}

pub fn raising<R>(result: io::Result<R>, t: &mut Thread) -> PyResult<R> {
    result.map_err(|error| os_error(error, &[], t))
}

fn timed_out() -> Raised {
    Raised::new::<TimeoutError>("timed out")
}

fn wanted_size(size: isize, caller: &str) -> PyResult<usize> {
    usize::try_from(size).map_err(|_| value_error(format!("negative buffersize in {caller}")))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In,
    Out,
}

impl Socket {
    pub fn adopt(&self, number: i32, [family, kind, protocol]: Kind, t: &mut Thread) -> PyResult<()> {
        self.held.replace(number);
        self.family.store(family, Relaxed);
        self.kind.store(kind & !(SOCK_NONBLOCK | SOCK_CLOEXEC), Relaxed);
        self.protocol.store(protocol, Relaxed);
        match if kind & SOCK_NONBLOCK != 0 { Some(Duration::ZERO) } else { t.state::<Timeout>().get() } {
            None => Ok(()),
            timeout => self.use_timeout(timeout, t),
        }
    }

    fn use_timeout(&self, timeout: Option<Duration>, t: &mut Thread) -> PyResult<()> {
        self.timeout.set(timeout);
        raising(Descriptor(self.fileno()).set_blocking(timeout.is_none()), t)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.timeout.get().and_then(deadline_after)
    }

    fn wait(&self, direction: Direction, deadline: Option<Instant>, t: &mut Thread) -> PyResult<()> {
        let is_ready = match (self.fileno(), direction) {
            (..0, _) => true,
            (number, Direction::In) => t.wait_readable(number, deadline)?,
            (number, Direction::Out) => t.wait_writable(number, deadline)?,
        };
        if is_ready { Ok(()) } else { Err(timed_out()) }
    }

    fn may_wait(&self, flags: i32) -> bool {
        match self.timeout.get() {
            Some(timeout) => !timeout.is_zero(),
            None => flags & libc::MSG_DONTWAIT == 0 && Descriptor(self.fileno()).is_blocking().unwrap_or(false),
        }
    }

    pub fn persist<R>(
        &self,
        (direction, flags, deadline): (Direction, i32, Option<Instant>),
        t: &mut Thread,
        mut call: impl FnMut(i32) -> io::Result<R> + Send,
    ) -> PyResult<R> {
        loop {
            let number = self.fileno();
            match t.detached(|| call(number)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => t.check_signals()?,
                Err(error) if error.kind() == ErrorKind::WouldBlock && self.may_wait(flags) => {
                    self.wait(direction, deadline, t)?;
                }
                result => return raising(result, t),
            }
        }
    }

    pub fn address(this: &Ref<Self>, address: &Value, caller: &str, t: &mut Thread) -> PyResult<Address> {
        t.gate(Capability::Network)?;
        let parsed = address::from_python(address, this.family(), caller, t)?;
        if sys::is_audited(t) {
            sys::audit(&format!("socket.{}", caller.trim_end_matches("_ex")), &[this.into(), address.clone()], t)?;
        }
        Ok(parsed)
    }

    fn start_connecting(&self, address: &Address) -> io::Result<()> {
        let descriptor = Descriptor(self.fileno());
        let is_blocking = descriptor.is_blocking()?;
        descriptor.set_blocking(false)?;
        let started = os::connect(descriptor.0, address);
        descriptor.set_blocking(is_blocking).and(started)
    }

    fn try_connecting(&self, address: Address, t: &mut Thread) -> PyResult<io::Result<()>> {
        // A local listener with a full queue gives nothing to wait on.
        let is_refused_for_now = |started: &io::Result<()>| {
            started.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) && self.timeout.get().is_none()
        };
        match t
            .retry_until(|_| Ok(Some(self.start_connecting(&address)).filter(|started| !is_refused_for_now(started))))?
        {
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) && self.may_wait(0) => {}
            started => return Ok(started),
        }
        self.wait(Direction::Out, self.deadline(), t)?;
        Ok(match os::number_option(self.fileno(), SOL_SOCKET, libc::SO_ERROR) {
            Ok(0) => Ok(()),
            Ok(number) => Err(io::Error::from_raw_os_error(number)),
            Err(error) => Err(error),
        })
    }

    fn receive(&self, size: usize, flags: i32, t: &mut Thread) -> PyResult<(Vec<u8>, Address)> {
        let wants_all = flags & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL
            && self.kind() == libc::SOCK_STREAM
            && self.timeout.get().is_none();
        let (mut bytes, terms) = (Vec::new(), (Direction::In, flags, self.deadline()));
        loop {
            let wanted = (size - bytes.len()).min(LARGEST_RECEIPT);
            memory::reserve(&mut bytes, wanted)?;
            let (count, sender) = self.persist(terms, t, |number| os::receive(number, &mut bytes, wanted, flags))?;
            if !wants_all || count == 0 || bytes.len() == size {
                return Ok((bytes, sender));
            }
        }
    }

    fn receive_into(
        &self,
        buffer: &WritableBuffer,
        size: isize,
        flags: i32,
        t: &mut Thread,
    ) -> PyResult<(usize, Address)> {
        let size = Some(wanted_size(size, "recv_into")?).filter(|size| *size > 0).unwrap_or(buffer.len());
        if size > buffer.len() {
            return Err(value_error("buffer too small for requested bytes"));
        }
        let (bytes, sender) = self.receive(size, flags, t)?;
        Ok((crate::io::deliver(&bytes, buffer, t), sender))
    }

    fn transmit(&self, bytes: &[u8], flags: i32, to: Option<&Address>, t: &mut Thread) -> PyResult<usize> {
        self.persist((Direction::Out, flags, self.deadline()), t, |number| os::send(number, bytes, flags, to))
    }
}

#[methods]
impl Socket {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Socket::default())
    }

    fn __init__(
        this: &Ref<Self>,
        #[named]
        #[default(-1)]
        family: i32,
        #[default(-1)] r#type: i32,
        #[default(-1)] proto: i32,
        fileno: Nullable<i32>,
        t: &mut Thread,
    ) -> PyResult<()> {
        sys::audit("socket.__new__", &[this.into(), family.into(), r#type.into(), proto.into()], t)?;
        let mut kind = [family, r#type, proto];
        let Some(number) = fileno.0 else {
            t.gate(Capability::Network)?;
            let defaults = [libc::AF_INET, libc::SOCK_STREAM, 0];
            kind.iter_mut().zip(defaults).filter(|(part, _)| **part == -1).for_each(|(part, default)| *part = default);
            return this.adopt(raising(os::socket(kind[0], kind[1], kind[2]), t)?, kind, t);
        };
        if number < 0 {
            return Err(value_error("negative file descriptor"));
        }
        for (part, option) in kind.iter_mut().zip([libc::SO_DOMAIN, libc::SO_TYPE, libc::SO_PROTOCOL]) {
            if *part == -1 || option == libc::SO_DOMAIN {
                let actual = raising(os::number_option(number, SOL_SOCKET, option), t)?;
                *part = if *part == -1 { actual } else { *part };
            }
        }
        this.adopt(number, kind, t)
    }

    /// Wait for a connection, and give its descriptor and the peer's address.
    fn _accept(&self, t: &mut Thread) -> PyResult<(i32, Value)> {
        let deadline = self.deadline();
        if self.may_wait(0) {
            self.wait(Direction::In, deadline, t)?;
        }
        let (number, peer) = self.persist((Direction::In, 0, deadline), t, os::accept)?;
        Ok((number, address::to_python(&peer, t)?))
    }

    fn bind(this: &Ref<Self>, address: &Value, t: &mut Thread) -> PyResult<()> {
        let address = Socket::address(this, address, "bind", t)?;
        raising(os::bind(this.fileno(), &address), t)
    }

    fn listen(&self, #[default(128)] backlog: i32, t: &mut Thread) -> PyResult<()> {
        raising(os::listen(self.fileno(), backlog.max(0)), t)
    }

    fn connect(this: &Ref<Self>, address: &Value, t: &mut Thread) -> PyResult<()> {
        raising(this.try_connecting(Socket::address(this, address, "connect", t)?, t)?, t)
    }

    /// As `connect`, but gives the number of the error, or 0.
    fn connect_ex(this: &Ref<Self>, address: &Value, t: &mut Thread) -> PyResult<i32> {
        let outcome =
            this.try_connecting(Socket::address(this, address, "connect_ex", t)?, t).catch::<TimeoutError>()?;
        Ok(outcome.map_or(libc::EAGAIN, |outcome| outcome.err().and_then(|error| error.raw_os_error()).unwrap_or(0)))
    }

    fn recv(&self, buffersize: isize, #[default(0)] flags: i32, t: &mut Thread) -> PyResult<Vec<u8>> {
        match wanted_size(buffersize, "recv")? {
            0 => Ok(Vec::new()),
            size => Ok(self.receive(size, flags, t)?.0),
        }
    }

    fn recvfrom(&self, buffersize: isize, #[default(0)] flags: i32, t: &mut Thread) -> PyResult<(Vec<u8>, Value)> {
        let (bytes, sender) = self.receive(wanted_size(buffersize, "recvfrom")?, flags, t)?;
        Ok((bytes, address::to_python(&sender, t)?))
    }

    fn recv_into(
        &self,
        #[named] buffer: WritableBuffer,
        #[default(0)] nbytes: isize,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> PyResult<usize> {
        if buffer.is_empty() && nbytes == 0 { Ok(0) } else { Ok(self.receive_into(&buffer, nbytes, flags, t)?.0) }
    }

    fn recvfrom_into(
        &self,
        #[named] buffer: WritableBuffer,
        #[default(0)] nbytes: isize,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> PyResult<(usize, Value)> {
        let (count, sender) = self.receive_into(&buffer, nbytes, flags, t)?;
        Ok((count, address::to_python(&sender, t)?))
    }

    /// Send as much as there is room for, and give the count.
    fn send(&self, data: BytesLike, #[default(0)] flags: i32, t: &mut Thread) -> PyResult<usize> {
        self.transmit(&data.snapshot(t)?, flags, None, t)
    }

    /// Send everything. The timeout is for the whole of it.
    fn sendall(&self, data: BytesLike, #[default(0)] flags: i32, t: &mut Thread) -> PyResult<()> {
        let (bytes, terms, mut sent) = (data.snapshot(t)?, (Direction::Out, flags, self.deadline()), 0);
        loop {
            sent += self.persist(terms, t, |number| os::send(number, &bytes[sent..], flags, None))?;
            if sent >= bytes.len() {
                return Ok(());
            }
            t.poll()?;
        }
    }

    /// `sendto(data[, flags], address)`.
    fn sendto(
        this: &Ref<Self>,
        data: BytesLike,
        second: &Value,
        third: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let flags = if third.is_some() { second.convert(t)? } else { 0 };
        let address = Socket::address(this, third.unwrap_or(second), "sendto", t)?;
        this.transmit(&data.snapshot(t)?, flags, Some(&address), t)
    }

    fn shutdown(&self, how: i32, t: &mut Thread) -> PyResult<()> {
        raising(os::shut_down(self.fileno(), how), t)
    }

    fn close(&self, t: &mut Thread) -> PyResult<()> {
        let held = &self.held;
        match t.detached(|| held.close()) {
            Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(()),
            closed => raising(closed, t),
        }
    }

    /// Give up the descriptor without closing it.
    fn detach(&self) -> i32 {
        self.held.replace(-1)
    }

    fn fileno(&self) -> i32 {
        self.held.get()
    }

    fn getsockname(&self, t: &mut Thread) -> PyResult<Value> {
        address::to_python(&raising(os::name(self.fileno(), false), t)?, t)
    }

    fn getpeername(&self, t: &mut Thread) -> PyResult<Value> {
        address::to_python(&raising(os::name(self.fileno(), true), t)?, t)
    }

    /// An option as an integer, or as at most `buffersize` bytes.
    fn getsockopt(&self, level: i32, option: i32, #[default(0)] buffersize: i32, t: &mut Thread) -> PyResult<Value> {
        match buffersize {
            0 => raising(os::number_option(self.fileno(), level, option), t).map(Value::from),
            1..=1024 => {
                Ok(Bytes::new(&raising(os::option(self.fileno(), level, option, buffersize as u16), t)?)?.into())
            }
            _ => Err(Raised::new::<exceptions::OSError>("getsockopt buflen out of range")),
        }
    }

    fn setsockopt(&self, level: i32, option: i32, value: &Value, t: &mut Thread) -> PyResult<()> {
        let value = match value.is_int() {
            true => value.convert::<i32>(t)?.to_ne_bytes().to_vec(),
            false => value.convert::<BytesLike>(t)?.to_vec(t)?,
        };
        raising(os::set_option(self.fileno(), level, option, &value), t)
    }

    fn setblocking(&self, flag: bool, t: &mut Thread) -> PyResult<()> {
        self.use_timeout((!flag).then_some(Duration::ZERO), t)
    }

    fn getblocking(&self) -> bool {
        self.timeout.get() != Some(Duration::ZERO)
    }

    /// Set how many seconds a call may wait, or `None` for no limit.
    fn settimeout(&self, timeout: &Value, t: &mut Thread) -> PyResult<()> {
        self.use_timeout(Timeout::parse(timeout, t)?, t)
    }

    fn gettimeout(&self) -> Option<f64> {
        self.timeout.get().map(|timeout| timeout.as_secs_f64())
    }

    #[getter]
    fn timeout(&self) -> Option<f64> {
        self.gettimeout()
    }

    #[getter]
    fn family(&self) -> i32 {
        self.family.load(Relaxed)
    }

    #[getter]
    #[rename("type")]
    fn kind(&self) -> i32 {
        self.kind.load(Relaxed)
    }

    #[getter]
    fn proto(&self) -> i32 {
        self.protocol.load(Relaxed)
    }

    fn __repr__(&self) -> String {
        let (number, family, kind, protocol) = (self.fileno(), self.family(), self.kind(), self.proto());
        format!("<socket object, fd={number}, family={family}, type={kind}, proto={protocol}>")
    }

    fn __del__(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        if this.fileno() < 0 {
            return Ok(());
        }
        let socket = this.as_value();
        let warned =
            socket.repr(t).and_then(|text| warnings::warn_about_resource(socket, &format!("unclosed {text}"), t));
        _ = this.held.close();
        warned
    }
}
