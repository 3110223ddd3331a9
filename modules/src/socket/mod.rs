//! `_socket`, for IPv4, IPv6 and local sockets.

mod address;
mod messages;
mod object;

use std::ffi::CString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::IntoRawFd;

use address::{Host, HostUnknown, LookupFailed, ask_resolver, host_of, look_up};
use libc::{AF_INET, AF_INET6};
use object::{Socket, Timeout, raising};
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::{OSError, TimeoutError};
use pyweft_objects::prelude::*;
use pyweft_objects::text::fs_decode;
use pyweft_objects::thread::Capability;
use pyweft_system::socket as os;

use crate::constants::{add_constants, libc_constants};
use crate::posix::{Descriptor, system_call};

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
    if protocol == Some("udp") { libc::SOCK_DGRAM } else { libc::SOCK_STREAM }
}

/// Each network interface's number and name.
fn interfaces(t: &mut Thread) -> PyResult<Vec<(u32, Ref<Str>)>> {
    t.gate(Capability::Network)?;
    raising(os::interfaces(), t)?.into_iter().map(|(index, name)| Ok((index, fs_decode(&name, t)?))).collect()
}

struct Sockets;

#[functions("_socket")]
impl Sockets {
    /// Two sockets that are connected to each other.
    fn socketpair(family: Option<i32>, kind: Option<i32>, protocol: Option<i32>, t: &mut Thread) -> PyResult<Value> {
        let kind = [family.unwrap_or(libc::AF_UNIX), kind.unwrap_or(libc::SOCK_STREAM), protocol.unwrap_or(0)];
        let [first, second] = raising(os::pair(kind[0], kind[1], kind[2]), t)?.map(|number| {
            let socket = Ref::new(Socket::default());
            socket.adopt(number, kind, t).map(|()| socket)
        });
        Ok((first?, second?).into())
    }

    fn dup(descriptor: i32, t: &mut Thread) -> PyResult<i32> {
        system_call(&[], t, || rustix::io::fcntl_dupfd_cloexec(Descriptor(descriptor), 0)).map(IntoRawFd::into_raw_fd)
    }

    fn close(descriptor: i32, t: &mut Thread) -> PyResult<()> {
        raising(Descriptor(descriptor).close(), t)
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
        crate::sys::audit(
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
        let found = look_up(Some(host.convert::<Host>(t)?.0), None, [0; 3], libc::AI_NUMERICHOST, t)?;
        let family = found.first().map_or(AF_INET, |found| found.kind[0]);
        let address = address::from_python(sockaddr.as_value(), family, "getnameinfo", t)?;
        ask_resolver(t, move || os::names(&address, flags))
    }

    fn gethostname(t: &mut Thread) -> PyResult<String> {
        crate::sys::audit("socket.gethostname", &[], t)?;
        Ok(rustix::system::uname().nodename().to_string_lossy().into_owned())
    }

    /// A host's IPv4 address.
    fn gethostbyname(host: Host, t: &mut Thread) -> PyResult<String> {
        host.address(AF_INET, t).map(|address| host_of(&address))
    }

    /// A host's canonical name, no aliases, and its IPv4 addresses.
    fn gethostbyname_ex(host: Host, t: &mut Thread) -> PyResult<(String, Vec<Value>, Vec<Value>)> {
        let found = look_up(Some(host.0), None, [AF_INET, libc::SOCK_DGRAM, 0], libc::AI_CANONNAME, t)?;
        let name = found.first().map(|found| found.canonical_name.clone()).unwrap_or_default();
        Ok((name, Vec::new(), found.iter().map(|found| host_of(&found.address).into()).collect()))
    }

    /// The name of the host at an address, no aliases, and that address.
    fn gethostbyaddr(host: Host, t: &mut Thread) -> PyResult<(String, Vec<Value>, Vec<Value>)> {
        let address = host.address(libc::AF_UNSPEC, t)?;
        let number = host_of(&address);
        match ask_resolver(t, move || os::names(&address, libc::NI_NAMEREQD)).catch::<LookupFailed>()? {
            Some((name, _)) => Ok((name, Vec::new(), vec![number.into()])),
            None => Err(Raised::by_calling(HostUnknown::class().as_value(), &[1.into(), "Unknown host".into()], t)),
        }
    }

    fn getservbyname(servicename: &Ref<Str>, protocolname: Option<&str>, t: &mut Thread) -> PyResult<Value> {
        let name = service_name(servicename.as_value(), t)?;
        let found = os::addresses(None, Some(&name), [AF_INET, socket_type(protocolname), 0], 0).unwrap_or_default();
        let found = found.first().ok_or_else(|| failure("service/proto not found"))?;
        address::to_python(&found.address, t)?.get_item(&1.into(), t)
    }

    fn getservbyport(port: &Value, protocolname: Option<&str>, t: &mut Thread) -> PyResult<String> {
        let address = address::from_python(&("", port).into(), AF_INET, "getservbyport", t)?;
        let flags = libc::NI_NUMERICHOST | if protocolname == Some("udp") { libc::NI_DGRAM } else { 0 };
        let name = os::names(&address, flags).ok().map(|(_, name)| name).filter(|name| name.parse::<u16>().is_err());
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
        raising(found.map(|(index, _)| index).ok_or(std::io::Error::from_raw_os_error(libc::ENODEV)), t)
    }

    fn if_indextoname(if_index: u32, t: &mut Thread) -> PyResult<Ref<Str>> {
        let found = interfaces(t)?.into_iter().find(|(index, _)| *index == if_index);
        raising(found.map(|(_, name)| name).ok_or(std::io::Error::from_raw_os_error(libc::ENXIO)), t)
    }

    /// The size of an item of ancillary data that holds `length` bytes.
    #[rename("CMSG_LEN")]
    fn item_size(length: isize) -> PyResult<usize> {
        messages::item_sizes(length).map(|(size, _)| size)
    }

    /// As `CMSG_LEN`, with the padding before the next item.
    #[rename("CMSG_SPACE")]
    fn padded_item_size(length: isize) -> PyResult<usize> {
        messages::item_sizes(length).map(|(_, size)| size)
    }

    fn htons(integer: u16) -> u16 {
        integer.to_be()
    }

    fn ntohs(integer: u16) -> u16 {
        u16::from_be(integer)
    }

    fn htonl(integer: u32) -> u32 {
        integer.to_be()
    }

    fn ntohl(integer: u32) -> u32 {
        u32::from_be(integer)
    }

    /// An IPv4 address as four bytes. It may be written in the old short forms, such as '127.1'.
    fn inet_aton(ip_addr: &str, t: &mut Thread) -> PyResult<Vec<u8>> {
        let found = CString::new(ip_addr).ok();
        let found = found.and_then(|host| os::addresses(Some(&host), None, [AF_INET, 0, 0], libc::AI_NUMERICHOST).ok());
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
            _ => raising(Err(std::io::Error::from_raw_os_error(libc::EAFNOSUPPORT)), t),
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
    module.add("IPV6_JOIN_GROUP", libc::IPV6_ADD_MEMBERSHIP, t)?;
    module.add("IPV6_LEAVE_GROUP", libc::IPV6_DROP_MEMBERSHIP, t)?;
    module.add("has_ipv6", true, t)?;
    const CONSTANTS: &[(&str, i64)] = libc_constants!(
        AF_UNSPEC AF_INET AF_INET6 AF_UNIX SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_RDM SOCK_SEQPACKET SOCK_CLOEXEC
        SOCK_NONBLOCK SOL_SOCKET SOL_IP SOL_TCP SOL_UDP SOMAXCONN SHUT_RD SHUT_WR SHUT_RDWR
        SO_ACCEPTCONN SO_BINDTODEVICE SO_BROADCAST SO_DEBUG SO_DOMAIN SO_DONTROUTE SO_ERROR SO_KEEPALIVE SO_LINGER
        SO_OOBINLINE SO_PASSCRED SO_PEERCRED SO_PRIORITY SO_PROTOCOL SO_RCVBUF SO_RCVLOWAT SO_RCVTIMEO SO_REUSEADDR
        SO_REUSEPORT SO_SNDBUF SO_SNDLOWAT SO_SNDTIMEO SO_TYPE
        MSG_CTRUNC MSG_DONTROUTE MSG_DONTWAIT MSG_EOR MSG_MORE MSG_NOSIGNAL MSG_OOB MSG_PEEK MSG_TRUNC MSG_WAITALL
        IPPROTO_ICMP IPPROTO_ICMPV6 IPPROTO_IP IPPROTO_IPV6 IPPROTO_RAW IPPROTO_SCTP IPPROTO_TCP IPPROTO_UDP
        INADDR_ANY INADDR_BROADCAST INADDR_LOOPBACK INADDR_NONE
        IP_ADD_MEMBERSHIP IP_DROP_MEMBERSHIP IP_HDRINCL IP_MULTICAST_IF IP_MULTICAST_LOOP IP_MULTICAST_TTL IP_TOS IP_TTL
        IPV6_MULTICAST_HOPS IPV6_MULTICAST_IF IPV6_MULTICAST_LOOP IPV6_UNICAST_HOPS IPV6_V6ONLY
        TCP_CORK TCP_INFO TCP_KEEPCNT TCP_KEEPIDLE TCP_KEEPINTVL TCP_MAXSEG TCP_NODELAY TCP_QUICKACK TCP_USER_TIMEOUT
        AI_ADDRCONFIG AI_ALL AI_CANONNAME AI_NUMERICHOST AI_NUMERICSERV AI_PASSIVE AI_V4MAPPED
        NI_DGRAM NI_MAXHOST NI_NAMEREQD NI_NOFQDN NI_NUMERICHOST NI_NUMERICSERV
        EAI_AGAIN EAI_BADFLAGS EAI_FAIL EAI_FAMILY EAI_MEMORY EAI_NODATA EAI_NONAME EAI_OVERFLOW EAI_SERVICE
        EAI_SOCKTYPE EAI_SYSTEM SCM_CREDENTIALS SCM_RIGHTS MSG_CMSG_CLOEXEC MSG_CONFIRM MSG_ERRQUEUE MSG_FASTOPEN
        IP_OPTIONS IP_PKTINFO IP_RECVERR IP_RECVTOS IP_RECVTTL IP_TRANSPARENT IP_ADD_SOURCE_MEMBERSHIP
        IP_DROP_SOURCE_MEMBERSHIP IP_BLOCK_SOURCE IP_UNBLOCK_SOURCE IPV6_CHECKSUM IPV6_DONTFRAG IPV6_HOPLIMIT
        IPV6_PKTINFO IPV6_RECVHOPLIMIT IPV6_RECVPKTINFO IPV6_RECVTCLASS IPV6_TCLASS SO_MARK TCP_CONGESTION
        TCP_DEFER_ACCEPT TCP_FASTOPEN TCP_LINGER2 TCP_NOTSENT_LOWAT TCP_SYNCNT TCP_WINDOW_CLAMP IPPROTO_AH IPPROTO_ESP
        IPPROTO_GRE IPPROTO_IGMP IPPROTO_IPIP IPPROTO_MPTCP
    );
    add_constants(module, CONSTANTS, t)
}
