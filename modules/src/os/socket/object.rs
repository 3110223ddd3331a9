//! `socket`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64};
use std::time::Duration;

use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::exceptions::{TimeoutError, warnings};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::socket::{self as os, AF_INET, Address, Kind, MSG_PEEK, MSG_WAITALL, SOCK_STREAM};
use pyweft_system::{Errno, descriptor};

use super::address;
use super::waiting::{self, Operation};
use crate::os::descriptors::{Descriptors, Held};
use crate::os::posix::raising;
use crate::support;
use crate::support::Seconds;

/// More than a socket's buffers hold, and so than a call can move unless it waits for all.
const LARGEST_STEP: usize = 32 << 20;

/// The room that a receipt of `size` bytes needs.
pub fn room_for(size: usize, flags: i32) -> usize {
    if flags & MSG_WAITALL == 0 { size.min(LARGEST_STEP) } else { size }
}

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
    #[trace(skip, copy = Held::copy)]
    pub(in crate::os) held: Held,
    family: AtomicI32,
    kind: AtomicI32,
    protocol: AtomicI32,
    pub(in crate::os) timeout: Timeout,
}

fn wanted_size(size: isize, caller: &str) -> PyResult<usize> {
    usize::try_from(size).map_err(|_| value_error(format!("negative buffersize in {caller}")))
}

impl Socket {
    pub fn adopt(&self, number: i32, [family, kind, protocol]: Kind, t: &mut Thread) -> PyResult<()> {
        self.held.set(number, t);
        self.family.store(family, Relaxed);
        let (kind, never_blocks) = os::split_type(kind);
        self.kind.store(kind, Relaxed);
        self.protocol.store(protocol, Relaxed);
        match if never_blocks { Some(Duration::ZERO) } else { t.state::<Timeout>().get() } {
            None => Ok(()),
            timeout => self.use_timeout(timeout, t),
        }
    }

    fn use_timeout(&self, timeout: Option<Duration>, t: &mut Thread) -> PyResult<()> {
        self.timeout.set(timeout);
        raising(descriptor::set_blocking(self.held.resolved(), timeout.is_none()), t)
    }

    /// A socket that does not block takes only what it has room for, so copying more would be wasted.
    pub fn most_sent_at_once(&self) -> usize {
        if self.timeout.get().is_some() { LARGEST_STEP } else { usize::MAX }
    }

    pub fn address(this: &Ref<Self>, address: &Value, caller: &str, t: &mut Thread) -> PyResult<Address> {
        t.gate(Capability::Network)?;
        let parsed = address::from_python(address, this.family(), caller, t)?;
        if support::is_audited(t) {
            support::audit(&format!("socket.{}", caller.trim_end_matches("_ex")), &[this.into(), address.clone()], t)?;
        }
        Ok(parsed)
    }

    /// Gives the bytes and the system's count, which is a datagram's whole length under `MSG_TRUNC`.
    fn receive(
        &self,
        size: usize,
        flags: i32,
        mut sender: Option<&mut Address>,
        t: &mut Thread,
    ) -> PyResult<(Vec<u8>, usize)> {
        let (input, size) = (self.input(), room_for(size, flags));
        let waits_for_all = flags & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL && self.kind() == SOCK_STREAM;
        let (mut bytes, flags) = (memory::with_capacity(size)?, input.flags(flags));
        let count = input.transfer(if waits_for_all { size } else { 0 }, t, |socket, done| {
            os::receive(socket, &mut bytes, size - done, flags, sender.as_deref_mut())
        })?;
        Ok((bytes, count))
    }

    fn receive_into(
        &self,
        buffer: &WritableBuffer,
        size: isize,
        flags: i32,
        sender: Option<&mut Address>,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let size = Some(wanted_size(size, "recv_into")?).filter(|size| *size > 0).unwrap_or(buffer.len());
        if size > buffer.len() {
            return Err(value_error("buffer too small for requested bytes"));
        }
        let (bytes, count) = self.receive(size, flags, sender, t)?;
        crate::os::io::deliver(&bytes, buffer, t).map(|_| count)
    }
}

fn transmit(output: Operation<'_>, bytes: &[u8], flags: i32, to: Option<&Address>, t: &mut Thread) -> PyResult<usize> {
    let flags = output.flags(flags);
    let count = output.transfer(bytes.len(), t, |socket, done| os::send(socket, &bytes[done..], flags, to))?;
    t.report_written(count, bytes.len())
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
        support::audit("socket.__new__", &[this.into(), family.into(), r#type.into(), proto.into()], t)?;
        let or_else = |known: Kind| {
            let given = [family, r#type, proto];
            [0, 1, 2].map(|part| if given[part] == -1 { known[part] } else { given[part] })
        };
        match fileno.0 {
            Some(..0) => Err(value_error("negative file descriptor")),
            Some(number) => {
                let known = Descriptors::of(t).check_owned(number).and_then(|()| os::kind_of(number));
                this.adopt(number, or_else(raising(known, t)?), t)
            }
            None => {
                t.gate(Capability::Network)?;
                let kind = or_else([AF_INET, SOCK_STREAM, 0]);
                this.adopt(raising(Descriptors::of(t).open(|| os::open(kind)), t)?, kind, t)
            }
        }
    }

    /// Wait for a connection, and give its descriptor and the peer's address.
    fn _accept(&self, t: &mut Thread) -> PyResult<(i32, Value)> {
        let (number, peer) = self.input().accept(t)?;
        Ok((number, address::to_python(&peer, t).inspect_err(|_| _ = Descriptors::of(t).close(number))?))
    }

    fn bind(this: &Ref<Self>, address: &Value, t: &mut Thread) -> PyResult<()> {
        let address = Socket::address(this, address, "bind", t)?;
        raising(os::bind(this.held.resolved(), &address), t)
    }

    fn listen(&self, #[default(128)] backlog: i32, t: &mut Thread) -> PyResult<()> {
        raising(os::start_listening(self.held.resolved(), backlog.max(0)), t).map(drop)
    }

    fn connect(this: &Ref<Self>, address: &Value, t: &mut Thread) -> PyResult<()> {
        let address = Socket::address(this, address, "connect", t)?;
        raising(this.output().connect(&address, t)?, t)
    }

    /// As `connect`, but gives the number of the error, or 0.
    fn connect_ex(this: &Ref<Self>, address: &Value, t: &mut Thread) -> PyResult<i32> {
        let address = Socket::address(this, address, "connect_ex", t)?;
        let connected = match this.output().connect(&address, t) {
            Err(raised) if raised.is::<TimeoutError>() && !raised.exception().is_interrupt() => Err(Errno::AGAIN),
            connected => connected?,
        };
        Ok(connected.err().map_or(0, |error| error.0))
    }

    fn recv(&self, buffersize: isize, #[default(0)] flags: i32, t: &mut Thread) -> PyResult<Vec<u8>> {
        match wanted_size(buffersize, "recv")? {
            0 => Ok(Vec::new()),
            size => Ok(self.receive(size, flags, None, t)?.0),
        }
    }

    fn recvfrom(&self, buffersize: isize, #[default(0)] flags: i32, t: &mut Thread) -> PyResult<(Vec<u8>, Value)> {
        let mut sender = Address::room();
        let (bytes, _) = self.receive(wanted_size(buffersize, "recvfrom")?, flags, Some(&mut sender), t)?;
        Ok((bytes, address::to_python(&sender, t)?))
    }

    fn recv_into(
        &self,
        #[named] buffer: WritableBuffer,
        #[default(0)] nbytes: isize,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> PyResult<usize> {
        if buffer.is_empty() && nbytes == 0 { Ok(0) } else { self.receive_into(&buffer, nbytes, flags, None, t) }
    }

    fn recvfrom_into(
        &self,
        #[named] buffer: WritableBuffer,
        #[default(0)] nbytes: isize,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> PyResult<(usize, Value)> {
        let mut sender = Address::room();
        let count = self.receive_into(&buffer, nbytes, flags, Some(&mut sender), t)?;
        Ok((count, address::to_python(&sender, t)?))
    }

    /// Send, and give the count. A socket that has a timeout, or that does not block, sends what there is room for.
    fn send(&self, data: BytesLike, #[default(0)] flags: i32, t: &mut Thread) -> PyResult<usize> {
        transmit(self.output(), &data.snapshot_part(0, self.most_sent_at_once(), t)?, flags, None, t)
    }

    /// Send everything. The timeout is for the whole of it.
    fn sendall(&self, data: BytesLike, #[default(0)] flags: i32, t: &mut Thread) -> PyResult<()> {
        let (bytes, output, mut sent) = (data.snapshot(t)?, self.output(), 0);
        loop {
            sent += transmit(output, &bytes[sent..], flags, None, t)?;
            if sent >= bytes.len() {
                return Ok(());
            }
            t.poll()?;
            output.check_deadline()?;
        }
    }

    /// `sendto(data[, flags], address)`.
    fn sendto(this: &Ref<Self>, #[rest] args: &[Value], t: &mut Thread) -> PyResult<usize> {
        let (data, flags, address): (BytesLike, i32, _) = match args {
            [data, address] => (data.convert(t)?, 0, address),
            [data, flags, address] => (data.convert(t)?, flags.convert(t)?, address),
            _ => return Err(type_error(format!("sendto() takes 2 or 3 arguments ({} given)", args.len()))),
        };
        let address = Socket::address(this, address, "sendto", t)?;
        transmit(this.output(), &data.snapshot(t)?, flags, Some(&address), t)
    }

    fn shutdown(&self, how: i32, t: &mut Thread) -> PyResult<()> {
        raising(os::shut_down(self.held.resolved(), how), t).map(drop)
    }

    fn close(&self, t: &mut Thread) -> PyResult<()> {
        let held = &self.held;
        waiting::close(t, || held.close())
    }

    /// Give up the descriptor without closing it.
    fn detach(&self) -> i32 {
        self.held.take()
    }

    fn fileno(&self) -> i32 {
        self.held.get()
    }

    fn getsockname(&self, t: &mut Thread) -> PyResult<Value> {
        address::to_python(&raising(os::name(self.held.resolved(), false), t)?, t)
    }

    fn getpeername(&self, t: &mut Thread) -> PyResult<Value> {
        address::to_python(&raising(os::name(self.held.resolved(), true), t)?, t)
    }

    /// An option as an integer, or as at most `buffersize` bytes.
    fn getsockopt(&self, level: i32, option: i32, #[default(0)] buffersize: i32, t: &mut Thread) -> PyResult<Value> {
        match buffersize {
            0 if os::has_wide_options(level) => {
                let value = raising(os::option(self.held.resolved(), level, option, 8), t)?;
                Ok(value.first_chunk().map_or(0, |bytes| u64::from_ne_bytes(*bytes)).into())
            }
            0 => raising(os::number_option(self.held.resolved(), level, option), t).map(Value::from),
            1..=1024 => {
                Ok(Bytes::new(&raising(os::option(self.held.resolved(), level, option, buffersize as u16), t)?)?.into())
            }
            _ => Err(Raised::new::<exceptions::OSError>("getsockopt buflen out of range")),
        }
    }

    /// Set an option to an integer or to bytes, or to `None` and a length.
    fn setsockopt(&self, level: i32, option: i32, value: &Value, optlen: Option<u32>, t: &mut Thread) -> PyResult<()> {
        match optlen {
            Some(length) if value.is_none() => {
                return raising(os::set_empty_option(self.held.resolved(), level, option, length), t);
            }
            Some(_) => return Err(type_error("setsockopt() takes a length only after None")),
            None => {}
        }
        let value = match value.is_int() {
            true if os::has_wide_options(level) => value.convert::<u64>(t)?.to_ne_bytes().to_vec(),
            true => value.convert::<i32>(t)?.to_ne_bytes().to_vec(),
            false => value.convert::<BytesLike>(t)?.to_vec(t)?,
        };
        raising(os::set_option(self.held.resolved(), level, option, &value), t)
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
        let (number, family, kind, protocol) = (self.held.get(), self.family(), self.kind(), self.proto());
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
