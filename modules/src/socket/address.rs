//! Addresses as Python writes them, and looking names up.

use std::ffi::CString;
use std::net::{Ipv4Addr, Ipv6Addr};

use libc::{AF_INET, AF_INET6, AF_UNIX};
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::{OSError, os_error};
use pyweft_objects::prelude::*;
use pyweft_objects::text::{encode, fs_decode, fs_encode};
use pyweft_objects::thread::Capability;
use pyweft_system::socket::{self as os, Address, Found, Kind, Unresolved};

/// The room for a path in a `sockaddr_un`.
const LONGEST_PATH: usize = 108;

/// An address could not be looked up.
#[class(name = "gaierror", module = "socket", base = OSError, subclassable)]
pub struct LookupFailed;

/// An address has no name.
#[class(name = "herror", module = "socket", base = OSError, subclassable)]
pub struct HostUnknown;

/// Asks the resolver. It cannot be interrupted, so it runs on a thread that can be left behind.
pub fn ask_resolver<R: Send + 'static>(
    t: &mut Thread,
    ask: impl FnOnce() -> Result<R, Unresolved> + Send + 'static,
) -> PyResult<R> {
    t.gate(Capability::Network)?;
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(ask()).is_ok()).map_err(|error| os_error(error, &[], t))?;
    t.retry_until(|_| Ok(receiver.try_recv().ok()))?.map_err(|Unresolved(code, message)| {
        Raised::by_calling(LookupFailed::class().as_value(), &[code.into(), message.into()], t)
    })
}

pub fn look_up(
    host: Option<CString>,
    port: Option<CString>,
    kind: Kind,
    flags: i32,
    t: &mut Thread,
) -> PyResult<Vec<Found>> {
    let numeric = flags | libc::AI_NUMERICHOST | libc::AI_NUMERICSERV;
    os::addresses(host.as_ref(), port.as_ref(), kind, numeric)
        .or_else(|_| ask_resolver(t, move || os::addresses(host.as_ref(), port.as_ref(), kind, flags)))
}

/// A host's name as the resolver wants it.
pub struct Host(pub CString);

impl FromArg<'_> for Host {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Host> {
        let wrong = || type_error(format!("str, bytes or bytearray expected, not {}", value.type_name()));
        let name = match value.downcast::<Str>() {
            Some(name) if name.is_ascii() => name.as_bytes().to_vec(),
            Some(name) => encode(name, "idna", "strict", t)?.as_bytes().to_vec(),
            None => BytesLike::find(value, t)?.ok_or_else(wrong)?.to_vec(t)?,
        };
        CString::new(name).map(Host).map_err(|_| type_error("host name must not contain null character"))
    }
}

impl Host {
    /// Its first address in `family`, with no port.
    pub fn address(self, family: i32, t: &mut Thread) -> PyResult<Address> {
        let name = match self.0.as_bytes() {
            b"" if family == AF_INET6 => c"::".into(),
            b"" => c"0.0.0.0".into(),
            b"<broadcast>" => c"255.255.255.255".into(),
            _ => self.0,
        };
        let first = look_up(Some(name), None, [family, libc::SOCK_DGRAM, 0], 0, t)?.into_iter().next();
        first.map(|found| found.address).ok_or_else(|| Raised::new::<OSError>("the host has no address"))
    }
}

fn local_address(path: &Value, t: &mut Thread) -> PyResult<Address> {
    let mut path = match path.downcast::<Str>() {
        Some(path) => fs_encode(path, t)?,
        None => path.convert::<BytesLike>(t)?.to_vec(t)?,
    };
    // Only a name in the abstract namespace has no terminator.
    if path.first().is_some_and(|first| *first != 0) {
        path.push(0);
    }
    if path.len() > LONGEST_PATH {
        return Err(Raised::new::<OSError>("AF_UNIX path too long"));
    }
    Ok(Address::new(&[&(AF_UNIX as u16).to_ne_bytes()[..], &path].concat()))
}

/// `caller` names the function, for errors.
pub fn from_python(address: &Value, family: i32, caller: &str, t: &mut Thread) -> PyResult<Address> {
    let (name, shape, longest) = match family {
        AF_UNIX => return local_address(address, t),
        AF_INET => ("AF_INET", "a pair (host, port)", 2),
        AF_INET6 => ("AF_INET6", "a tuple (host, port[, flowinfo[, scopeid]])", 4),
        _ => return Err(Raised::new::<OSError>(format!("{caller}(): bad family"))),
    };
    let not_tuple = || type_error(format!("{caller}(): {name} address must be tuple, not {}", address.type_name()));
    let items = address.downcast::<Tuple>().ok_or_else(not_tuple)?.items();
    if !(2..=longest).contains(&items.len()) {
        return Err(type_error(format!("{name} address must be {shape}")));
    }
    let host = items[0].convert::<Host>(t)?;
    let port =
        u16::try_from(items[1].to_big(t)?).map_err(|_| overflow_error(format!("{caller}(): port must be 0-65535.")))?;
    let mut bytes = host.address(family, t)?.as_bytes().to_vec();
    bytes.resize(if family == AF_INET { size_of::<libc::sockaddr_in>() } else { size_of::<libc::sockaddr_in6>() }, 0);
    bytes[2..4].copy_from_slice(&port.to_be_bytes());
    if let Some(flow) = items.get(2) {
        let flow = u32::try_from(flow.to_big(t)?).ok().filter(|flow| *flow < 1 << 20);
        let flow = flow.ok_or_else(|| overflow_error(format!("{caller}(): flowinfo must be 0-1048575.")))?;
        bytes[4..8].copy_from_slice(&flow.to_be_bytes());
    }
    if let Some(scope) = items.get(3) {
        bytes[24..28].copy_from_slice(&scope.convert::<u32>(t)?.to_ne_bytes());
    }
    Ok(Address::new(&bytes))
}

fn field<const N: usize>(address: &Address, offset: usize) -> [u8; N] {
    address.as_bytes().get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

pub fn family_of(address: &Address) -> i32 {
    u16::from_ne_bytes(field(address, 0)).into()
}

pub fn host_of(address: &Address) -> String {
    match family_of(address) {
        AF_INET => Ipv4Addr::from(field::<4>(address, 4)).to_string(),
        _ => Ipv6Addr::from(field::<16>(address, 8)).to_string(),
    }
}

pub fn to_python(address: &Address, t: &mut Thread) -> PyResult<Value> {
    let (Some(rest), port) = (address.as_bytes().get(2..), u16::from_be_bytes(field(address, 2))) else {
        return Ok(Value::NONE);
    };
    Ok(match family_of(address) {
        AF_INET => (host_of(address), port).into(),
        AF_INET6 => {
            let (flow, scope) = (u32::from_be_bytes(field(address, 4)), u32::from_ne_bytes(field(address, 24)));
            (host_of(address), port, flow, scope).into()
        }
        AF_UNIX if rest.first() == Some(&0) => Bytes::new(rest)?.into(),
        AF_UNIX => fs_decode(rest.split(|byte| *byte == 0).next().unwrap_or_default(), t)?.into(),
        family => (family, Bytes::new(rest)?).into(),
    })
}
