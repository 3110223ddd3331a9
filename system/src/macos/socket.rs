//! Making sockets that are not inherited. A program that another thread starts at that moment may still inherit one.

use libc::SOL_SOCKET;

use crate::Result;
use crate::descriptor::{close, set_blocking, set_inheritable};
use crate::error::check;
use crate::socket::{Address, Kind, name, number_option};

pub(crate) const HAS_ABSTRACT_NAMES: bool = false;

/// Keeps a send from raising `SIGPIPE`, which a host may not be ignoring, and makes `MSG_DONTWAIT` work for it.
pub(crate) fn for_sending(flags: i32) -> i32 {
    /// When a send finds the buffer full, the kernel looks only at this flag.
    const MSG_NBIO: i32 = 0x2_0000;
    flags | libc::MSG_NOSIGNAL | if flags & libc::MSG_DONTWAIT != 0 { MSG_NBIO } else { 0 }
}

/// No flags can be added to a socket's type.
pub fn split_type(kind: i32) -> (i32, bool) {
    (kind, false)
}

/// Makes new sockets block and keeps them from being inherited, or else closes them.
fn prepare<const N: usize>(sockets: [i32; N]) -> Result<[i32; N]> {
    let prepared =
        sockets.iter().try_for_each(|socket| set_inheritable(*socket, false).and(set_blocking(*socket, true)));
    prepared.map(|()| sockets).inspect_err(|_| sockets.into_iter().for_each(|socket| _ = close(socket)))
}

pub fn open([family, kind, protocol]: Kind) -> Result<i32> {
    // SAFETY: it takes no pointer.
    prepare([check(unsafe { libc::socket(family, kind, protocol) })?]).map(|[socket]| socket)
}

pub fn open_pair([family, kind, protocol]: Kind) -> Result<[i32; 2]> {
    let mut ends = [-1; 2];
    // SAFETY: there is room for both ends.
    check(unsafe { libc::socketpair(family, kind, protocol, ends.as_mut_ptr()) })?;
    prepare(ends)
}

/// The new socket blocks, though the system copies that setting from the listener.
pub fn accept(socket: i32) -> Result<(i32, Address)> {
    let mut peer = Address::room();
    let (start, length) = peer.parts_mut();
    // SAFETY: the system writes at most `length` bytes of the address.
    prepare([check(unsafe { libc::accept(socket, start, length) })?]).map(|[accepted]| (accepted, peer))
}

/// The system does not tell the protocol, so that is the default one.
pub fn kind_of(socket: i32) -> Result<Kind> {
    let address = name(socket, false)?;
    // SAFETY: an address has room and alignment for a `sockaddr`, and all its bytes are set.
    let family = unsafe { (*address.parts().0).sa_family };
    Ok([family.into(), number_option(socket, SOL_SOCKET, libc::SO_TYPE)?, 0])
}

pub fn has_wide_options(_level: i32) -> bool {
    false
}

pub(crate) fn numbered_layout(_family: i32) -> Option<(usize, [usize; 2])> {
    None
}
