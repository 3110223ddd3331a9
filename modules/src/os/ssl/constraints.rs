//! Name constraints on the host names and mail addresses in a subject. webpki applies them only to alternative names.

use super::asn1::Element;
use super::x509::*;

const MAIL_ADDRESS: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 1];
const MAIL_NAME: u8 = 0x81;
const PERMITTED: u8 = 0xa0;

/// The part of `name` before `suffix`.
fn before<'a>(name: &'a [u8], suffix: &[u8]) -> Option<&'a [u8]> {
    let (start, end) = name.split_at(name.len().checked_sub(suffix.len())?);
    end.eq_ignore_ascii_case(suffix).then_some(start)
}

fn is_within(kind: u8, name: &[u8], base: &[u8]) -> bool {
    before(name, base).is_some_and(|start| match (kind, base) {
        (_, [b'.', ..]) | (DNS_NAME, []) => true,
        (DNS_NAME, _) => matches!(start, [] | [.., b'.']),
        _ => matches!(start, [] | [.., b'@']),
    })
}

fn allows(constraints: &[Element<'_>], kind: u8, name: &[u8]) -> bool {
    constraints.iter().all(|list| {
        let Some(subtrees) = list.children() else { return false };
        let bases = subtrees.iter().filter_map(|subtree| Element::first(subtree.content)?.content_of(kind));
        let mut matches = bases.map(|base| is_within(kind, name, base)).peekable();
        matches.peek().is_none() || matches.any(|is_match| is_match) == (list.tag == PERMITTED)
    })
}

/// Whether `issuer`'s constraints allow the subject of a certificate below it.
pub fn allows_subject(issuer: &Certificate<'_>, certificate: &Certificate<'_>, is_leaf: bool) -> bool {
    let Some(constraints) = issuer.extension(NAME_CONSTRAINTS).and_then(Extension::items) else { return true };
    let names = certificate.extension(ALTERNATIVE_NAMES).and_then(Extension::items).unwrap_or_default();
    let stands_for_host = is_leaf && names.iter().all(|name| name.tag != DNS_NAME);
    let is_host = |name: &String| {
        name.contains('.') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
    };
    let mut hosts = certificate.subject_texts(COMMON_NAME).filter(|name| stands_for_host && is_host(name));
    hosts.all(|host| allows(&constraints, DNS_NAME, host.as_bytes()))
        && certificate.subject_texts(MAIL_ADDRESS).all(|address| allows(&constraints, MAIL_NAME, address.as_bytes()))
}
