//! Addresses as Python writes them, and looking names up.

use std::ffi::CString;
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4, SocketAddrV6};

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::OSError;
use pyweft_objects::prelude::*;
use pyweft_objects::text::{encode, fs_decode, fs_encode};
use pyweft_objects::thread::Capability;
use pyweft_system::resolver::{self, AI_NUMERICHOST, AI_NUMERICSERV, Found, Unresolved};
use pyweft_system::socket::{AF_INET, AF_INET6, AF_UNIX, Address, Endpoint, Kind, SOCK_DGRAM};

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
    t.run_aside("the resolver", ask)?.map_err(|Unresolved(code, message)| {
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
    let numeric = flags | AI_NUMERICHOST | AI_NUMERICSERV;
    resolver::addresses(host.as_ref(), port.as_ref(), kind, numeric)
        .or_else(|_| ask_resolver(t, move || resolver::addresses(host.as_ref(), port.as_ref(), kind, flags)))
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
        let first = look_up(Some(name), None, [family, SOCK_DGRAM, 0], 0, t)?.into_iter().next();
        first.map(|found| found.address).ok_or_else(|| Raised::new::<OSError>("the host has no address"))
    }
}

fn items_of<'a>(address: &'a Value, family: &str, caller: &str) -> PyResult<&'a [Value]> {
    let not_tuple = || type_error(format!("{caller}(): {family} address must be tuple, not {}", address.type_name()));
    Ok(address.downcast::<Tuple>().ok_or_else(not_tuple)?.items())
}

/// `caller` names the function, for errors.
pub fn from_python(address: &Value, family: i32, caller: &str, t: &mut Thread) -> PyResult<Address> {
    let endpoint = match family {
        AF_INET | AF_INET6 => internet_endpoint(address, family, caller, t)?,
        AF_UNIX => Endpoint::Local(match address.downcast::<Str>() {
            Some(path) => fs_encode(path, t)?,
            None => address.convert::<BytesLike>(t)?.to_vec(t)?,
        }),
        _ if Address::is_numbered(family) => match items_of(address, "the", caller)? {
            [first, second] => Endpoint::Numbered(family, [first.convert(t)?, second.convert(t)?]),
            _ => return Err(type_error(format!("{caller}(): the address must be a pair of integers"))),
        },
        _ => return Err(Raised::new::<OSError>(format!("{caller}(): bad family"))),
    };
    Address::new(&endpoint).ok_or_else(|| Raised::new::<OSError>("AF_UNIX path too long"))
}

fn internet_endpoint(address: &Value, family: i32, caller: &str, t: &mut Thread) -> PyResult<Endpoint> {
    let (name, shape, longest) = match family {
        AF_INET => ("AF_INET", "a pair (host, port)", 2),
        _ => ("AF_INET6", "a tuple (host, port[, flowinfo[, scopeid]])", 4),
    };
    let items = items_of(address, name, caller)?;
    if !(2..=longest).contains(&items.len()) {
        return Err(type_error(format!("{name} address must be {shape}")));
    }
    let host = items[0].convert::<Host>(t)?;
    let port =
        u16::try_from(items[1].to_big(t)?).map_err(|_| overflow_error(format!("{caller}(): port must be 0-65535.")))?;
    let found = match host.address(family, t)?.endpoint() {
        Endpoint::V4(found) => return Ok(Endpoint::V4(SocketAddrV4::new(*found.ip(), port))),
        Endpoint::V6(found) => found,
        _ => return Err(Raised::new::<OSError>("unknown address family")),
    };
    let flow = u32::try_from(items.get(2).map_or(Ok(IBig::ZERO), |flow| flow.to_big(t))?).ok();
    let flow = flow.filter(|flow| *flow < 1 << 20);
    let flow = flow.ok_or_else(|| overflow_error(format!("{caller}(): flowinfo must be 0-1048575.")))?;
    let scope = items.get(3).map_or(Ok(found.scope_id()), |scope| scope.convert(t))?;
    Ok(Endpoint::V6(SocketAddrV6::new(*found.ip(), port, flow, scope)))
}

/// The host of an internet address.
pub fn host_of(address: &Address) -> String {
    let host: IpAddr = match address.endpoint() {
        Endpoint::V4(address) => (*address.ip()).into(),
        Endpoint::V6(address) => (*address.ip()).into(),
        _ => Ipv4Addr::UNSPECIFIED.into(),
    };
    host.to_string()
}

pub fn to_python(address: &Address, t: &mut Thread) -> PyResult<Value> {
    Ok(match address.endpoint() {
        Endpoint::Missing => Value::NONE,
        Endpoint::V4(address) => (address.ip().to_string(), address.port()).into(),
        Endpoint::V6(address) => {
            (address.ip().to_string(), address.port(), address.flowinfo(), address.scope_id()).into()
        }
        Endpoint::Local(name) if name.first() == Some(&0) => Bytes::new(&name)?.into(),
        Endpoint::Local(path) => fs_decode(&path, t)?.into(),
        Endpoint::Numbered(_, [first, second]) => (first, second).into(),
        Endpoint::Other(family, bytes) => (family, Bytes::new(&bytes)?).into(),
    })
}
