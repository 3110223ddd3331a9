//! Socket addresses, as the system lays them out and as their parts.

use std::mem::offset_of;
use std::net::{SocketAddrV4, SocketAddrV6};

use libc::{sa_family_t, sockaddr, sockaddr_in, sockaddr_in6, sockaddr_un, socklen_t};

use crate::platform::socket::{HAS_ABSTRACT_NAMES, numbered_layout};
use crate::text::until_null;

/// An address in parts.
pub enum Endpoint {
    /// What a socket that is not bound may have.
    Missing,
    V4(SocketAddrV4),
    V6(SocketAddrV6),
    /// A path, or an abstract name if it starts with a null.
    Local(Vec<u8>),
    /// A family whose addresses are two numbers, and those.
    Numbered(i32, [u32; 2]),
    /// Any other family, and the bytes after it.
    Other(i32, Vec<u8>),
}

/// A `sockaddr` of any family.
#[derive(Clone)]
#[repr(C, align(8))]
pub struct Address {
    bytes: [u8; LARGEST],
    /// The system may make it larger than the room that it was given.
    length: socklen_t,
}

const LARGEST: usize = size_of::<libc::sockaddr_storage>();
const FAMILY: usize = offset_of!(sockaddr, sa_family);
const DATA: usize = offset_of!(sockaddr, sa_data);
const PORT: usize = offset_of!(sockaddr_in, sin_port);
const HOST_V4: usize = offset_of!(sockaddr_in, sin_addr);
const HOST_V6: usize = offset_of!(sockaddr_in6, sin6_addr);
const FLOW: usize = offset_of!(sockaddr_in6, sin6_flowinfo);
const SCOPE: usize = offset_of!(sockaddr_in6, sin6_scope_id);

impl Address {
    /// For the system to fill in.
    pub fn room() -> Address {
        Address { bytes: [0; LARGEST], length: LARGEST as socklen_t }
    }

    /// What does not fit is left out.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Address {
        let bytes = &bytes[..bytes.len().min(LARGEST)];
        Address { length: bytes.len() as socklen_t, ..Address::room() }.with(0, bytes)
    }

    fn blank(family: i32, length: usize) -> Address {
        // Where the family is not the first field, a byte of length is.
        let address = Address { length: length as socklen_t, ..Address::room() }.with(0, &[length as u8]);
        address.with(FAMILY, &(family as sa_family_t).to_ne_bytes())
    }

    fn with(mut self, offset: usize, field: &[u8]) -> Address {
        self.bytes[offset..][..field.len()].copy_from_slice(field);
        self
    }

    fn field<const N: usize>(&self, offset: usize) -> [u8; N] {
        self.as_bytes().get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..(self.length as usize).min(LARGEST)]
    }

    pub(crate) fn parts(&self) -> (*const sockaddr, socklen_t) {
        (self.bytes.as_ptr().cast(), self.as_bytes().len() as socklen_t)
    }

    /// Makes all of it room again.
    pub(crate) fn parts_mut(&mut self) -> (*mut sockaddr, *mut socklen_t) {
        self.length = LARGEST as socklen_t;
        (self.bytes.as_mut_ptr().cast(), &raw mut self.length)
    }

    /// Whether the addresses of a family are [`Endpoint::Numbered`].
    pub fn is_numbered(family: i32) -> bool {
        numbered_layout(family).is_some()
    }

    /// `None` if a name is too long, or the family's layout is not known.
    pub fn new(endpoint: &Endpoint) -> Option<Address> {
        Some(match endpoint {
            Endpoint::V4(address) => Address::blank(libc::AF_INET, size_of::<sockaddr_in>())
                .with(PORT, &address.port().to_be_bytes())
                .with(HOST_V4, &address.ip().octets()),
            Endpoint::V6(address) => Address::blank(libc::AF_INET6, size_of::<sockaddr_in6>())
                .with(PORT, &address.port().to_be_bytes())
                .with(FLOW, &address.flowinfo().to_be_bytes())
                .with(HOST_V6, &address.ip().octets())
                .with(SCOPE, &address.scope_id().to_ne_bytes()),
            Endpoint::Local(name) => {
                // Only a path has a terminator.
                let length = DATA + name.len() + usize::from(name.first().is_some_and(|first| *first != 0));
                (length <= size_of::<sockaddr_un>()).then(|| Address::blank(libc::AF_UNIX, length).with(DATA, name))?
            }
            Endpoint::Numbered(family, [first, second]) => {
                let (length, offsets) = numbered_layout(*family)?;
                Address::blank(*family, length)
                    .with(offsets[0], &first.to_ne_bytes())
                    .with(offsets[1], &second.to_ne_bytes())
            }
            Endpoint::Missing | Endpoint::Other(..) => return None,
        })
    }

    pub fn endpoint(&self) -> Endpoint {
        let Some(data) = self.as_bytes().get(DATA..) else { return Endpoint::Missing };
        let port = u16::from_be_bytes(self.field(PORT));
        match sa_family_t::from_ne_bytes(self.field(FAMILY)).into() {
            libc::AF_INET => Endpoint::V4(SocketAddrV4::new(self.field(HOST_V4).into(), port)),
            libc::AF_INET6 => {
                let (flow, scope) = (u32::from_be_bytes(self.field(FLOW)), u32::from_ne_bytes(self.field(SCOPE)));
                Endpoint::V6(SocketAddrV6::new(self.field::<16>(HOST_V6).into(), port, flow, scope))
            }
            libc::AF_UNIX => Endpoint::Local(
                if HAS_ABSTRACT_NAMES && data.first() == Some(&0) { data } else { until_null(data) }.into(),
            ),
            family => match numbered_layout(family) {
                Some((_, offsets)) => Endpoint::Numbered(family, offsets.map(|at| u32::from_ne_bytes(self.field(at)))),
                None => Endpoint::Other(family, data.into()),
            },
        }
    }
}
