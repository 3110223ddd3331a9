//! `_socket`, for internet, local and a few of the platform's own families.

mod address;
mod messages;
mod object;
mod waiting;

use std::ffi::CString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use address::{Host, HostUnknown, LookupFailed, ask_resolver, host_of, look_up};
pub(super) use object::Socket;
use object::Timeout;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::{OSError, TimeoutError};
use pyweft_objects::prelude::*;
use pyweft_objects::text::fs_decode;
use pyweft_objects::thread::Capability;
use pyweft_system::resolver::{self, AI_CANONNAME, AI_NUMERICHOST, NI_DGRAM, NI_NAMEREQD, NI_NUMERICHOST};
use pyweft_system::socket::{self as os, AF_INET, AF_INET6, AF_UNIX, AF_UNSPEC, SOCK_DGRAM, SOCK_STREAM};
use pyweft_system::{Errno, constants, descriptor, machine};

use crate::os::descriptors::Descriptors;
use crate::os::posix::{Descriptor, c_string, process_call, raising, system_call};
use crate::support::constants::add_constants;

fn failure(message: impl AsRef<str>) -> Raised {
    Raised::new::<OSError>(message)
}

fn service_name(port: &Value, t: &mut Thread) -> PyResult<CString> {
    let name = match port.downcast::<Bytes>() {
        Some(name) => name.as_bytes().to_vec(),
        None if port.is_a::<Str>() => port.convert::<&str>(t)?.into(),
        None if port.has_special(name!("__index__"), t) => port.to_big(t)?.to_string().into(),
        None => return Err(failure("Int or String expected")),
    };
    CString::new(name).map_err(|_| value_error("embedded null byte"))
}

fn socket_type(protocol: Option<&str>) -> i32 {
    if protocol == Some("udp") { SOCK_DGRAM } else { SOCK_STREAM }
}

/// Each network interface's number and name.
fn interfaces(t: &mut Thread) -> PyResult<Vec<(u32, Ref<Str>)>> {
    t.gate(Capability::Network)?;
    raising(resolver::interfaces(), t)?.into_iter().map(|(index, name)| Ok((index, fs_decode(&name, t)?))).collect()
}

/// A parameter for which a negative number is a wrong value, and not an overflow.
struct Unsigned<T>(T);

impl<T: TryFrom<IBig>> FromArg<'_> for Unsigned<T> {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        match value.to_big(t)? {
            number if number < IBig::ZERO => Err(value_error("Cannot convert negative int")),
            number => T::try_from(number).map(Unsigned).map_err(|_| overflow_error("Python int too large for C")),
        }
    }
}

struct Sockets;

#[functions("_socket")]
impl Sockets {
    /// Two sockets that are connected to each other.
    fn socketpair(family: Option<i32>, kind: Option<i32>, protocol: Option<i32>, t: &mut Thread) -> PyResult<Value> {
        let kind = [family.unwrap_or(AF_UNIX), kind.unwrap_or(SOCK_STREAM), protocol.unwrap_or(0)];
        let [first, second] = raising(Descriptors::of(t).open_several(|| os::open_pair(kind)), t)?.map(|number| {
            let socket = Ref::new(Socket::default());
            socket.adopt(number, kind, t).map(|()| socket)
        });
        Ok((first?, second?).into())
    }

    fn dup(descriptor: Descriptor, t: &mut Thread) -> PyResult<i32> {
        let descriptors = Descriptors::of(t);
        system_call(&[], t, || descriptors.open(|| descriptor::duplicate(descriptor.0, 0)))
    }

    fn close(descriptor: i32, t: &mut Thread) -> PyResult<()> {
        let descriptors = Descriptors::of(t);
        waiting::close(t, || descriptors.close(descriptor))
    }

    /// The timeout that new sockets start with.
    fn getdefaulttimeout(t: &mut Thread) -> Option<f64> {
        t.state::<Timeout>().get().map(|timeout| timeout.as_secs_f64())
    }

    fn setdefaulttimeout(timeout: &Value, t: &mut Thread) -> PyResult<()> {
        Timeout::parse(timeout, t).map(|timeout| t.state::<Timeout>().set(timeout))
    }

    /// The ways to reach a service: each a family, a type, a protocol, a canonical name and an address.
    fn getaddrinfo(
        #[named] host: &Value,
        port: &Value,
        #[default(0)] family: i32,
        #[default(0)] r#type: i32,
        #[default(0)] proto: i32,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> PyResult<Vec<Value>> {
        crate::support::audit(
            "socket.getaddrinfo",
            &[host.clone(), port.clone(), family.into(), r#type.into(), proto.into()],
            t,
        )?;
        let host = host.convert::<Nullable<Host>>(t)?.0.map(|host| host.0);
        let port = (!port.is_none()).then(|| service_name(port, t)).transpose()?;
        let found = look_up(host, port, [family, r#type, proto], flags, t)?.into_iter().map(|found| {
            let [family, kind, protocol] = found.kind;
            Ok((family, kind, protocol, found.canonical_name, address::to_python(&found.address, t)?).into())
        });
        found.collect()
    }

    /// The names of an address's host and service.
    fn getnameinfo(sockaddr: &Ref<Tuple>, flags: i32, t: &mut Thread) -> PyResult<(String, String)> {
        let host = sockaddr.items().first().ok_or_else(|| type_error("getnameinfo(): illegal sockaddr argument"))?;
        let found = look_up(Some(host.convert::<Host>(t)?.0), None, [0; 3], AI_NUMERICHOST, t)?;
        let family = found.first().map_or(AF_INET, |found| found.kind[0]);
        let address = address::from_python(sockaddr.as_value(), family, "getnameinfo", t)?;
        ask_resolver(t, move || resolver::names(&address, flags))
    }

    fn gethostname(t: &mut Thread) -> PyResult<Ref<Str>> {
        crate::support::audit("socket.gethostname", &[], t)?;
        fs_decode(&machine::names()[1], t)
    }

    fn sethostname(name: &Value, t: &mut Thread) -> PyResult<()> {
        crate::support::audit("socket.sethostname", std::slice::from_ref(name), t)?;
        let name = c_string(name, t)?;
        process_call(t, || machine::set_host_name(name.as_bytes()))
    }

    /// A host's IPv4 address.
    fn gethostbyname(host: Host, t: &mut Thread) -> PyResult<String> {
        host.address(AF_INET, t).map(|address| host_of(&address))
    }

    /// A host's canonical name, no aliases, and its IPv4 addresses.
    fn gethostbyname_ex(host: Host, t: &mut Thread) -> PyResult<(String, Vec<Value>, Vec<Value>)> {
        let found = look_up(Some(host.0), None, [AF_INET, SOCK_DGRAM, 0], AI_CANONNAME, t)?;
        let name = found.first().map(|found| found.canonical_name.clone()).unwrap_or_default();
        Ok((name, Vec::new(), found.iter().map(|found| host_of(&found.address).into()).collect()))
    }

    /// The name of the host at an address, no aliases, and that address.
    fn gethostbyaddr(host: Host, t: &mut Thread) -> PyResult<(String, Vec<Value>, Vec<Value>)> {
        let address = host.address(AF_UNSPEC, t)?;
        let number = host_of(&address);
        match ask_resolver(t, move || resolver::names(&address, NI_NAMEREQD)).catch::<LookupFailed>()? {
            Some((name, _)) => Ok((name, Vec::new(), vec![number.into()])),
            None => Err(Raised::by_calling(HostUnknown::class().as_value(), &[1.into(), "Unknown host".into()], t)),
        }
    }

    fn getservbyname(servicename: &Ref<Str>, protocolname: Option<&str>, t: &mut Thread) -> PyResult<Value> {
        let name = service_name(servicename.as_value(), t)?;
        let found =
            resolver::addresses(None, Some(&name), [AF_INET, socket_type(protocolname), 0], 0).unwrap_or_default();
        let found = found.first().ok_or_else(|| failure("service/proto not found"))?;
        address::to_python(&found.address, t)?.get_item(&1.into(), t)
    }

    fn getservbyport(port: &Value, protocolname: Option<&str>, t: &mut Thread) -> PyResult<String> {
        let address = address::from_python(&("", port).into(), AF_INET, "getservbyport", t)?;
        let flags = NI_NUMERICHOST | if protocolname == Some("udp") { NI_DGRAM } else { 0 };
        let name =
            resolver::names(&address, flags).ok().map(|(_, name)| name).filter(|name| name.parse::<u16>().is_err());
        name.ok_or_else(|| failure("port/proto not found"))
    }

    /// The number of a protocol that sockets can use.
    fn getprotobyname(name: &str) -> PyResult<i32> {
        let known = [("ip", 0), ("icmp", 1), ("igmp", 2), ("tcp", 6), ("udp", 17), ("ipv6", 41), ("ipv6-icmp", 58)];
        let found = known.into_iter().chain([("sctp", 132)]).find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, number)| number).ok_or_else(|| failure("protocol not found"))
    }

    /// Each network interface's number and name.
    fn if_nameindex(t: &mut Thread) -> PyResult<Vec<Value>> {
        Ok(interfaces(t)?.into_iter().map(Value::from).collect())
    }

    fn if_nametoindex(oname: &Value, t: &mut Thread) -> PyResult<u32> {
        let name = t.import_from("os", "fsdecode")?.call1(oname, t)?.str(t)?;
        let found = interfaces(t)?.into_iter().find(|(_, known)| known.as_bytes() == name.as_bytes());
        raising(found.map(|(index, _)| index).ok_or(Errno::NODEV), t)
    }

    fn if_indextoname(if_index: Unsigned<u32>, t: &mut Thread) -> PyResult<Ref<Str>> {
        let found = interfaces(t)?.into_iter().find(|(index, _)| *index == if_index.0);
        raising(found.map(|(_, name)| name).ok_or(Errno::NXIO), t)
    }

    /// The size of an item of ancillary data that holds `length` bytes.
    #[rename("CMSG_LEN")]
    fn item_size(length: isize) -> PyResult<usize> {
        messages::measure(os::item_size, length)
    }

    /// As `CMSG_LEN`, with the padding before the next item.
    #[rename("CMSG_SPACE")]
    fn padded_item_size(length: isize) -> PyResult<usize> {
        messages::measure(os::padded_item_size, length)
    }

    fn htons(integer: Unsigned<u16>) -> u16 {
        integer.0.to_be()
    }

    fn ntohs(integer: Unsigned<u16>) -> u16 {
        u16::from_be(integer.0)
    }

    fn htonl(integer: Unsigned<u32>) -> u32 {
        integer.0.to_be()
    }

    fn ntohl(integer: Unsigned<u32>) -> u32 {
        u32::from_be(integer.0)
    }

    /// An IPv4 address as four bytes. It may be written in the old short forms, such as '127.1'.
    fn inet_aton(ip_addr: &str, t: &mut Thread) -> PyResult<Vec<u8>> {
        let found = CString::new(ip_addr).ok();
        let found = found.and_then(|host| resolver::addresses(Some(&host), None, [AF_INET, 0, 0], AI_NUMERICHOST).ok());
        let first = found.as_ref().and_then(|found| found.first());
        let first = first.ok_or_else(|| failure("illegal IP address string passed to inet_aton"))?;
        Self::inet_pton(AF_INET, &host_of(&first.address), t)
    }

    fn inet_ntoa(packed_ip: BytesLike, t: &mut Thread) -> PyResult<String> {
        let text = Self::inet_ntop(AF_INET, packed_ip, t).catch::<exceptions::ValueError>()?;
        text.ok_or_else(|| failure("packed IP wrong length"))
    }

    fn inet_pton(family: i32, ip: &str, t: &mut Thread) -> PyResult<Vec<u8>> {
        match (family, ip.parse()) {
            (AF_INET, Ok(IpAddr::V4(address))) => Ok(address.octets().into()),
            (AF_INET6, Ok(IpAddr::V6(address))) => Ok(address.octets().into()),
            (AF_INET | AF_INET6, _) => Err(failure("illegal IP address string passed to inet_pton")),
            _ => raising(Err(Errno::AFNOSUPPORT), t),
        }
    }

    fn inet_ntop(family: i32, packed_ip: BytesLike, t: &mut Thread) -> PyResult<String> {
        let bytes = packed_ip.to_vec(t)?;
        let text = match family {
            AF_INET => <[u8; 4]>::try_from(bytes).map(|bytes| Ipv4Addr::from(bytes).to_string()),
            AF_INET6 => <[u8; 16]>::try_from(bytes).map(|bytes| Ipv6Addr::from(bytes).to_string()),
            _ => return Err(value_error(format!("unknown address family {family}"))),
        };
        text.map_err(|_| value_error("invalid length of packed IP address string"))
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Sockets::functions(), t)?;
    module.add_class::<Socket>(t)?;
    module.add_class::<LookupFailed>(t)?;
    module.add_class::<HostUnknown>(t)?;
    module.add("SocketType", Socket::class(), t)?;
    module.add("error", OSError::class(), t)?;
    module.add("timeout", TimeoutError::class(), t)?;
    module.add("has_ipv6", true, t)?;
    add_constants(module, constants::SOCKETS, t)
}
