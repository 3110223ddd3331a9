//! Whether a certificate is for a host, by RFC 6125.

use std::net::IpAddr;

use super::constants::{HOSTFLAG_NEVER_CHECK_SUBJECT, HOSTFLAG_NO_WILDCARDS};
use super::x509::{ALTERNATIVE_NAMES, COMMON_NAME, Certificate, DNS_NAME, IP_ADDRESS};

fn is_label(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// A wildcard is the whole first label, stands for one label, and has at least two more after it.
fn matches(pattern: &[u8], host: &str, flags: u32) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(parent), Some((label, rest))) if flags & HOSTFLAG_NO_WILDCARDS == 0 => {
            let is_domain = rest.split('.').all(|part| is_label(part) && part.trim_matches('-') == part);
            is_label(label) && is_domain && rest.contains('.') && parent.eq_ignore_ascii_case(rest.as_bytes())
        }
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}

pub fn is_for_host(certificate: &Certificate<'_>, host: &str, flags: u32) -> bool {
    let Some(names) = certificate.extension(ALTERNATIVE_NAMES).map_or(Some(Vec::new()), |names| names.items()) else {
        return false;
    };
    let tagged = |tag| names.iter().filter_map(move |name| name.content_of(tag));
    match host.parse() {
        Ok(IpAddr::V4(address)) => tagged(IP_ADDRESS).any(|name| name == address.octets()),
        Ok(IpAddr::V6(address)) => tagged(IP_ADDRESS).any(|name| name == address.octets()),
        Err(_) if tagged(DNS_NAME).next().is_some() || flags & HOSTFLAG_NEVER_CHECK_SUBJECT != 0 => {
            tagged(DNS_NAME).any(|name| matches(name, host, flags))
        }
        Err(_) => certificate.subject_texts(COMMON_NAME).any(|name| matches(name.as_bytes(), host, flags)),
    }
}
