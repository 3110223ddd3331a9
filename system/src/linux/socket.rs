//! Making sockets that are never inherited, and the families that only Linux has.

use std::mem::offset_of;

use libc::{SOCK_CLOEXEC, SOCK_NONBLOCK, SOL_SOCKET, sockaddr_nl, sockaddr_vm};

use crate::Result;
use crate::error::check;
use crate::socket::{Address, Kind, number_option};

/// Whether a local address that starts with a null is a name.
pub(crate) const HAS_ABSTRACT_NAMES: bool = true;

/// Keeps a send from raising `SIGPIPE`, which a host may not be ignoring.
pub(crate) fn for_sending(flags: i32) -> i32 {
    flags | libc::MSG_NOSIGNAL
}

/// A socket's type without the flags that may be added to it, and whether those ask for it not to block.
pub fn split_type(kind: i32) -> (i32, bool) {
    (kind & !(SOCK_NONBLOCK | SOCK_CLOEXEC), kind & SOCK_NONBLOCK != 0)
}

pub fn open([family, kind, protocol]: Kind) -> Result<i32> {
    // SAFETY: it takes no pointer.
    check(unsafe { libc::socket(family, kind | SOCK_CLOEXEC, protocol) })
}

pub fn open_pair([family, kind, protocol]: Kind) -> Result<[i32; 2]> {
    let mut ends = [-1; 2];
    // SAFETY: there is room for both ends.
    check(unsafe { libc::socketpair(family, kind | SOCK_CLOEXEC, protocol, ends.as_mut_ptr()) }).map(|_| ends)
}

pub fn accept(socket: i32) -> Result<(i32, Address)> {
    let mut peer = Address::room();
    let (start, length) = peer.parts_mut();
    // SAFETY: the system writes at most `length` bytes of the address.
    check(unsafe { libc::accept4(socket, start, length, SOCK_CLOEXEC) }).map(|accepted| (accepted, peer))
}

pub fn kind_of(socket: i32) -> Result<Kind> {
    let ask = |option| number_option(socket, SOL_SOCKET, option);
    Ok([ask(libc::SO_DOMAIN)?, ask(libc::SO_TYPE)?, ask(libc::SO_PROTOCOL)?])
}

/// Whether the numbers in this level's options have 64 bits.
pub fn has_wide_options(level: i32) -> bool {
    level == libc::AF_VSOCK
}

/// For a family whose addresses are two numbers: their size, and where the numbers are.
pub(crate) fn numbered_layout(family: i32) -> Option<(usize, [usize; 2])> {
    Some(match family {
        libc::AF_NETLINK => {
            (size_of::<sockaddr_nl>(), [offset_of!(sockaddr_nl, nl_pid), offset_of!(sockaddr_nl, nl_groups)])
        }
        libc::AF_VSOCK => {
            (size_of::<sockaddr_vm>(), [offset_of!(sockaddr_vm, svm_cid), offset_of!(sockaddr_vm, svm_port)])
        }
        _ => return None,
    })
}
