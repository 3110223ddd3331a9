//! The system's socket calls, behind safe signatures.

use std::ffi::{CStr, CString};
use std::io::{Error, Result};
use std::ptr;

use libc::{sockaddr, socklen_t};

fn checked(result: impl TryInto<usize>) -> Result<usize> {
    result.try_into().map_err(|_| Error::last_os_error())
}

/// A `sockaddr` of any family.
#[derive(Clone)]
#[repr(C, align(8))]
pub struct Address {
    bytes: [u8; Address::LARGEST],
    /// The system may make it larger than the room that it was given.
    length: socklen_t,
}

impl Address {
    const LARGEST: usize = size_of::<libc::sockaddr_storage>();

    /// What does not fit is left out.
    pub fn new(bytes: &[u8]) -> Address {
        let length = bytes.len().min(Address::LARGEST);
        let mut address = Address { bytes: [0; Address::LARGEST], length: length as socklen_t };
        address.bytes[..length].copy_from_slice(&bytes[..length]);
        address
    }

    fn room() -> Address {
        Address::new(&[0; Address::LARGEST])
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..(self.length as usize).min(Address::LARGEST)]
    }

    fn parts(&self) -> (*const sockaddr, socklen_t) {
        (self.bytes.as_ptr().cast(), self.as_bytes().len() as socklen_t)
    }
}

pub fn socket(family: i32, kind: i32, protocol: i32) -> Result<i32> {
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol) }).map(|number| number as i32)
}

pub fn pair(family: i32, kind: i32, protocol: i32) -> Result<[i32; 2]> {
    let mut ends = [-1; 2];
    // SAFETY: there is room for both ends.
    checked(unsafe { libc::socketpair(family, kind | libc::SOCK_CLOEXEC, protocol, ends.as_mut_ptr()) }).map(|_| ends)
}

pub fn listen(socket: i32, backlog: i32) -> Result<()> {
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::listen(socket, backlog) }).map(drop)
}

pub fn shut_down(socket: i32, how: i32) -> Result<()> {
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::shutdown(socket, how) }).map(drop)
}

pub fn bind(socket: i32, address: &Address) -> Result<()> {
    let (address, length) = address.parts();
    // SAFETY: the system reads `length` bytes of the address.
    checked(unsafe { libc::bind(socket, address, length) }).map(drop)
}

pub fn connect(socket: i32, address: &Address) -> Result<()> {
    let (address, length) = address.parts();
    // SAFETY: as in `bind`.
    checked(unsafe { libc::connect(socket, address, length) }).map(drop)
}

pub fn accept(socket: i32) -> Result<(i32, Address)> {
    let mut peer = Address::room();
    // SAFETY: the system writes at most `length` bytes of the address.
    let accepted =
        unsafe { libc::accept4(socket, peer.bytes.as_mut_ptr().cast(), &mut peer.length, libc::SOCK_CLOEXEC) };
    checked(accepted).map(|number| (number as i32, peer))
}

pub fn name(socket: i32, of_peer: bool) -> Result<Address> {
    let (ask, mut address) = (if of_peer { libc::getpeername } else { libc::getsockname }, Address::room());
    // SAFETY: as in `accept`.
    checked(unsafe { ask(socket, address.bytes.as_mut_ptr().cast(), &mut address.length) }).map(|_| address)
}

/// Never blocks.
pub fn send(socket: i32, bytes: &[u8], flags: i32, to: Option<&Address>) -> Result<usize> {
    let (address, length) = to.map_or((ptr::null(), 0), Address::parts);
    let flags = flags | libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
    // SAFETY: the system only reads the slice and the address.
    checked(unsafe { libc::sendto(socket, bytes.as_ptr().cast(), bytes.len(), flags, address, length) })
}

/// Appends at most `size` bytes, as far as `into` has room. Never blocks.
pub fn receive(socket: i32, into: &mut Vec<u8>, size: usize, flags: i32) -> Result<(usize, Address)> {
    let (start, mut sender) = (into.len(), Address::room());
    into.resize(start + size.min(into.capacity() - start), 0);
    let (room, address) = (&mut into[start..], sender.bytes.as_mut_ptr().cast());
    let flags = flags | libc::MSG_DONTWAIT;
    // SAFETY: the system writes within the slice, and at most `length` bytes of the address.
    let count = checked(unsafe {
        libc::recvfrom(socket, room.as_mut_ptr().cast(), room.len(), flags, address, &mut sender.length)
    });
    into.truncate(start + count.as_ref().map_or(0, |count| *count));
    count.map(|count| (count, sender))
}

fn message(
    bytes: &mut libc::iovec,
    ancillary: *mut [u8],
    (name, length): (*const sockaddr, socklen_t),
) -> libc::msghdr {
    // SAFETY: zeros are a valid `msghdr`.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_name, message.msg_namelen) = (name.cast_mut().cast(), length);
    (message.msg_iov, message.msg_iovlen) = (bytes, 1);
    (message.msg_control, message.msg_controllen) = (ancillary.cast(), ancillary.len() as _);
    message
}

/// Never blocks.
pub fn send_message(socket: i32, bytes: &[u8], ancillary: &[u8], flags: i32, to: Option<&Address>) -> Result<usize> {
    let mut bytes = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let message = message(&mut bytes, ptr::from_ref(ancillary).cast_mut(), to.map_or((ptr::null(), 0), Address::parts));
    // SAFETY: the system only reads the two slices and the address.
    checked(unsafe { libc::sendmsg(socket, &message, flags | libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL) })
}

/// Fills both buffers and cuts them to what came, and gives the message's flags. Never blocks.
pub fn receive_message(
    socket: i32,
    bytes: &mut Vec<u8>,
    ancillary: &mut Vec<u8>,
    flags: i32,
) -> Result<(i32, Address)> {
    let mut sender = Address::room();
    let mut room = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let mut message = message(&mut room, ancillary.as_mut_slice(), (sender.bytes.as_mut_ptr().cast(), sender.length));
    // SAFETY: the system writes within the two buffers and the address.
    bytes.truncate(checked(unsafe { libc::recvmsg(socket, &mut message, flags | libc::MSG_DONTWAIT) })?);
    ancillary.truncate(message.msg_controllen as _);
    sender.length = message.msg_namelen;
    Ok((message.msg_flags, sender))
}

/// The number and the name of each network interface.
pub fn interfaces() -> Result<Vec<(u32, Vec<u8>)>> {
    let mut found = Vec::new();
    // SAFETY: the array ends at an entry with no name, and it and its names are valid until it is freed.
    unsafe {
        let first = ptr::NonNull::new(libc::if_nameindex()).ok_or_else(Error::last_os_error)?;
        for entry in (0..).map(|index| first.add(index).read()).take_while(|entry| !entry.if_name.is_null()) {
            found.push((entry.if_index, CStr::from_ptr(entry.if_name).to_bytes().to_vec()));
        }
        libc::if_freenameindex(first.as_ptr());
    }
    Ok(found)
}

pub fn option(socket: i32, level: i32, name: i32, size: u16) -> Result<Vec<u8>> {
    let (mut value, mut length) = (vec![0; size.into()], socklen_t::from(size));
    // SAFETY: the system writes at most `length` bytes.
    checked(unsafe { libc::getsockopt(socket, level, name, value.as_mut_ptr().cast(), &mut length) })?;
    value.truncate(length as usize);
    Ok(value)
}

pub fn number_option(socket: i32, level: i32, name: i32) -> Result<i32> {
    let mut value = option(socket, level, name, 4)?;
    value.resize(4, 0);
    Ok(value.first_chunk().map_or(0, |bytes| i32::from_ne_bytes(*bytes)))
}

pub fn set_option(socket: i32, level: i32, name: i32, value: &[u8]) -> Result<()> {
    let length = socklen_t::try_from(value.len()).map_err(|_| Error::from_raw_os_error(libc::EINVAL))?;
    // SAFETY: the system only reads the slice.
    checked(unsafe { libc::setsockopt(socket, level, name, value.as_ptr().cast(), length) }).map(drop)
}

fn text_in(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}

/// A failure of the resolver: its number and its message.
pub struct Unresolved(pub i32, pub String);

fn resolved(code: i32) -> std::result::Result<(), Unresolved> {
    // SAFETY: the message is a static string.
    let message = || unsafe { CStr::from_ptr(libc::gai_strerror(code)) }.to_string_lossy().into_owned();
    if code == 0 { Ok(()) } else { Err(Unresolved(code, message())) }
}

/// The family, type and protocol of a socket.
pub type Kind = [i32; 3];

pub struct Found {
    pub kind: Kind,
    pub canonical_name: String,
    pub address: Address,
}

/// `getaddrinfo`.
pub fn addresses(
    host: Option<&CString>,
    service: Option<&CString>,
    [ai_family, ai_socktype, ai_protocol]: Kind,
    ai_flags: i32,
) -> std::result::Result<Vec<Found>, Unresolved> {
    let [host, service] = [host, service].map(|name| name.map_or(ptr::null(), |name| name.as_ptr()));
    let (mut first, mut found) = (ptr::null_mut(), Vec::new());
    // SAFETY: zeros are a valid `addrinfo`. The list and all that it points at are valid until it is freed.
    unsafe {
        let hints = libc::addrinfo { ai_flags, ai_family, ai_socktype, ai_protocol, ..std::mem::zeroed() };
        resolved(libc::getaddrinfo(host, service, &hints, &mut first))?;
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ai_next.as_ref()) {
            let name = (!entry.ai_canonname.is_null()).then(|| CStr::from_ptr(entry.ai_canonname));
            found.push(Found {
                kind: [entry.ai_family, entry.ai_socktype, entry.ai_protocol],
                canonical_name: name.unwrap_or_default().to_string_lossy().into_owned(),
                address: Address::new(std::slice::from_raw_parts(entry.ai_addr.cast(), entry.ai_addrlen as usize)),
            });
        }
        libc::freeaddrinfo(first);
    }
    Ok(found)
}

/// `getnameinfo`: the host and the service.
pub fn names(address: &Address, flags: i32) -> std::result::Result<(String, String), Unresolved> {
    const ROOM: socklen_t = libc::NI_MAXHOST;
    let ((address, length), [mut host, mut service]) = (address.parts(), [[0_u8; ROOM as usize]; 2]);
    let (host_room, service_room) = (host.as_mut_ptr().cast(), service.as_mut_ptr().cast());
    // SAFETY: the system reads the address, and writes within the buffers.
    resolved(unsafe { libc::getnameinfo(address, length, host_room, ROOM, service_room, ROOM, flags) })?;
    Ok((text_in(&host), text_in(&service)))
}
