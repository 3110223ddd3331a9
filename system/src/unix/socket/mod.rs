//! Sockets.

mod address;
mod ancillary;

use std::ptr;

pub use address::{Address, Endpoint};
pub use ancillary::{Ancillary, item_size, padded_item_size};
pub use libc::{
    AF_INET, AF_INET6, AF_UNIX, AF_UNSPEC, MSG_CTRUNC, MSG_DONTWAIT, MSG_PEEK, MSG_WAITALL, SCM_RIGHTS, SO_ERROR,
    SOCK_DGRAM, SOCK_STREAM, SOL_SOCKET,
};
use libc::{iovec, socklen_t};

use crate::descriptor::append;
use crate::error::{count, succeed};
use crate::identity::calls;
pub use crate::platform::socket::*;
use crate::{Errno, Result};

/// The family, type and protocol of a socket.
pub type Kind = [i32; 3];

calls! {
    start_listening = listen(socket: i32, backlog: i32);
    shut_down = shutdown(socket: i32, how: i32);
}

pub fn bind(socket: i32, address: &Address) -> Result<()> {
    let (address, length) = address.parts();
    // SAFETY: the system reads `length` bytes of the address.
    succeed(unsafe { libc::bind(socket, address, length) })
}

pub fn connect(socket: i32, address: &Address) -> Result<()> {
    let (address, length) = address.parts();
    // SAFETY: as in `bind`.
    succeed(unsafe { libc::connect(socket, address, length) })
}

pub fn name(socket: i32, of_peer: bool) -> Result<Address> {
    let (ask, mut address) = (if of_peer { libc::getpeername } else { libc::getsockname }, Address::room());
    let (start, length) = address.parts_mut();
    // SAFETY: the system writes at most `length` bytes of the address.
    succeed(unsafe { ask(socket, start, length) }).map(|()| address)
}

pub fn send(socket: i32, bytes: &[u8], flags: i32, to: Option<&Address>) -> Result<usize> {
    let (address, length) = to.map_or((ptr::null(), 0), Address::parts);
    // SAFETY: the system only reads the slice and the address.
    count(unsafe { libc::sendto(socket, bytes.as_ptr().cast(), bytes.len(), for_sending(flags), address, length) })
}

/// With `MSG_TRUNC` a stream counts bytes that it does not write, so the room must not hold anything else's.
fn prepare_room(into: &mut Vec<u8>, size: usize, flags: i32) {
    if flags & libc::MSG_TRUNC != 0 {
        into.spare_capacity_mut().iter_mut().take(size).for_each(|byte| _ = byte.write(0));
    }
}

/// Appends at most `size` bytes, as far as `into` has room. With `MSG_TRUNC`, the count may be more than that.
pub fn receive(
    socket: i32,
    into: &mut Vec<u8>,
    size: usize,
    flags: i32,
    sender: Option<&mut Address>,
) -> Result<usize> {
    prepare_room(into, size, flags);
    let (address, length) = sender.map_or((ptr::null_mut(), ptr::null_mut()), Address::parts_mut);
    // SAFETY: what the system counts it has written, or `prepare_room` has. It writes within the room and the address.
    unsafe { append(into, size, |start, room| libc::recvfrom(socket, start, room, flags, address, length)) }
}

fn message(bytes: &mut iovec, ancillary: *mut [u8], name: *const libc::sockaddr, length: socklen_t) -> libc::msghdr {
    // SAFETY: zeros are a valid `msghdr`.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_name, message.msg_namelen) = (name.cast_mut().cast(), length);
    (message.msg_iov, message.msg_iovlen) = (bytes, 1);
    // Some systems refuse an empty buffer.
    if !ancillary.is_empty() {
        (message.msg_control, message.msg_controllen) = (ancillary.cast(), ancillary.len() as _);
    }
    message
}

pub fn send_message(
    socket: i32,
    bytes: &[u8],
    ancillary: &Ancillary,
    flags: i32,
    to: Option<&Address>,
) -> Result<usize> {
    let mut bytes = iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let (name, length) = to.map_or((ptr::null(), 0), Address::parts);
    let message = message(&mut bytes, ptr::from_ref(&ancillary.0[..]).cast_mut(), name, length);
    // SAFETY: the system only reads the two slices and the address.
    count(unsafe { libc::sendmsg(socket, &message, for_sending(flags)) })
}

/// What came with a message's bytes.
pub struct Envelope {
    pub ancillary: Ancillary,
    pub flags: i32,
    pub sender: Address,
}

impl Envelope {
    /// The length of `room` is how much ancillary data can come.
    pub fn new(room: Vec<u8>) -> Envelope {
        Envelope { ancillary: Ancillary(room), flags: 0, sender: Address::room() }
    }
}

/// As `receive`, and fills in the envelope.
pub fn receive_message(
    socket: i32,
    into: &mut Vec<u8>,
    size: usize,
    flags: i32,
    envelope: &mut Envelope,
) -> Result<usize> {
    prepare_room(into, size, flags);
    let (name, length) = envelope.sender.parts_mut();
    // SAFETY: as in `receive`, and the system writes within the ancillary buffer.
    unsafe {
        append(into, size, |iov_base, iov_len| {
            let mut room = iovec { iov_base, iov_len };
            let mut message = message(&mut room, envelope.ancillary.0.as_mut_slice(), name, *length);
            let received = libc::recvmsg(socket, &mut message, flags);
            if received >= 0 {
                envelope.ancillary.0.truncate(message.msg_controllen as _);
                (envelope.flags, *length) = (message.msg_flags, message.msg_namelen);
            }
            received
        })
    }
}

pub fn option(socket: i32, level: i32, name: i32, size: u16) -> Result<Vec<u8>> {
    let (mut value, mut length) = (vec![0; size.into()], socklen_t::from(size));
    // SAFETY: the system writes at most `length` bytes.
    succeed(unsafe { libc::getsockopt(socket, level, name, value.as_mut_ptr().cast(), &mut length) })?;
    value.truncate(length as usize);
    Ok(value)
}

pub fn number_option(socket: i32, level: i32, name: i32) -> Result<i32> {
    let mut value = option(socket, level, name, 4)?;
    value.resize(4, 0);
    Ok(value.first_chunk().map_or(0, |bytes| i32::from_ne_bytes(*bytes)))
}

pub fn set_option(socket: i32, level: i32, name: i32, value: &[u8]) -> Result<()> {
    let length = socklen_t::try_from(value.len()).map_err(|_| Errno::INVAL)?;
    // SAFETY: the system only reads the slice.
    succeed(unsafe { libc::setsockopt(socket, level, name, value.as_ptr().cast(), length) })
}

/// For the options that are only a length.
pub fn set_empty_option(socket: i32, level: i32, name: i32, length: u32) -> Result<()> {
    // SAFETY: the system checks the null pointer.
    succeed(unsafe { libc::setsockopt(socket, level, name, ptr::null(), length) })
}
