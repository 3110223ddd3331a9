//! Looking up hosts, services and network interfaces.

use std::ffi::{CStr, CString};
use std::ptr;

pub use libc::{AI_CANONNAME, AI_NUMERICHOST, AI_NUMERICSERV, NI_DGRAM, NI_NAMEREQD, NI_NUMERICHOST};

use crate::Errno;
use crate::socket::{Address, Kind};
use crate::text::until_null;

/// The number and the name of each network interface.
pub fn interfaces() -> crate::Result<Vec<(u32, Vec<u8>)>> {
    let mut found = Vec::new();
    // SAFETY: the array ends at an entry with no name, and it and its names are valid until it is freed.
    unsafe {
        let first = ptr::NonNull::new(libc::if_nameindex()).ok_or_else(Errno::last)?;
        for entry in (0..).map(|index| first.add(index).read()).take_while(|entry| !entry.if_name.is_null()) {
            found.push((entry.if_index, CStr::from_ptr(entry.if_name).to_bytes().to_vec()));
        }
        libc::if_freenameindex(first.as_ptr());
    }
    Ok(found)
}

fn text_in(buffer: &[u8]) -> String {
    String::from_utf8_lossy(until_null(buffer)).into_owned()
}

/// A failure of the resolver: its number and its message.
pub struct Unresolved(pub i32, pub String);

fn resolved(code: i32) -> Result<(), Unresolved> {
    // SAFETY: the message is a static string.
    let message = || unsafe { CStr::from_ptr(libc::gai_strerror(code)) }.to_string_lossy().into_owned();
    if code == 0 { Ok(()) } else { Err(Unresolved(code, message())) }
}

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
) -> Result<Vec<Found>, Unresolved> {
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
                address: Address::from_bytes(std::slice::from_raw_parts(
                    entry.ai_addr.cast(),
                    entry.ai_addrlen as usize,
                )),
            });
        }
        libc::freeaddrinfo(first);
    }
    Ok(found)
}

/// `getnameinfo`: the host and the service.
pub fn names(address: &Address, flags: i32) -> Result<(String, String), Unresolved> {
    const ROOM: libc::socklen_t = libc::NI_MAXHOST;
    let ((address, length), [mut host, mut service]) = (address.parts(), [[0_u8; ROOM as usize]; 2]);
    let (host_room, service_room) = (host.as_mut_ptr().cast(), service.as_mut_ptr().cast());
    // SAFETY: the system reads the address, and writes within the buffers.
    resolved(unsafe { libc::getnameinfo(address, length, host_room, ROOM, service_room, ROOM, flags) })?;
    Ok((text_in(&host), text_in(&service)))
}
