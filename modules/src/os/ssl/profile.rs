//! The rules for the contents of one certificate, which OpenSSL applies and webpki does not.

use super::asn1::*;
use super::x509::*;

const PROXY: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 1, 14];

/// The number of OpenSSL's error.
type Verdict = Result<(), i32>;

fn require(holds: bool, code: i32) -> Verdict {
    if holds { Ok(()) } else { Err(code) }
}

fn has_valid_shape(extension: &Extension<'_>) -> bool {
    let all = |is_valid: fn(u8) -> bool| extension.items().is_some_and(|items| items.iter().all(|it| is_valid(it.tag)));
    match extension.identifier {
        [0x55, 0x1d, SUBJECT_KEY_ID] => Element::only(extension.value, OCTET_STRING).is_some(),
        [0x55, 0x1d, KEY_USAGE] | NETSCAPE_TYPE => Element::only(extension.value, BIT_STRING).is_some(),
        [0x55, 0x1d, ALTERNATIVE_NAMES] => all(|tag| matches!(tag, 0x81 | 0x82 | 0x86..=0x88 | 0xa0 | 0xa3..=0xa5)),
        [0x55, 0x1d, NAME_CONSTRAINTS] => all(|tag| matches!(tag, 0xa0 | 0xa1)),
        [0x55, 0x1d, DISTRIBUTION_POINTS] => all(|tag| tag == SEQUENCE),
        [0x55, 0x1d, AUTHORITY_KEY_ID] => all(|tag| matches!(tag, 0x80 | 0xa1 | 0x82)),
        [0x55, 0x1d, EXTENDED_KEY_USAGE] => all(|tag| tag == OBJECT_IDENTIFIER),
        [0x55, 0x1d, BASIC_CONSTRAINTS] => extension.items().is_some_and(|items| {
            let after_flag = &items[usize::from(items.first().is_some_and(|flag| flag.tag == BOOLEAN))..];
            matches!(after_flag, [] | [Element { tag: INTEGER, content: [..0x80, ..], .. }])
        }),
        _ => true,
    }
}

fn is_valid_name(name: Element<'_>) -> bool {
    let is_readable = |[_, value]: &[Element<'_>; 2]| value.tag != UTF8_STRING || value.text().is_some();
    name.children().is_some_and(|parts| parts.iter().all(|part| part.tag == SET))
        && name_parts(name).is_some_and(|parts| parts.iter().flatten().all(is_readable))
}

/// The rules that hold under any flags.
pub fn check(certificate: &Certificate<'_>) -> Verdict {
    let mut identifiers: Vec<_> = certificate.extensions.iter().map(|extension| extension.identifier).collect();
    identifiers.sort_unstable();
    require(identifiers.is_sorted_by(|first, second| first < second), 41)?;
    require(certificate.extensions.iter().all(has_valid_shape), 41)?;
    require(is_valid_name(certificate.subject) && is_valid_name(certificate.issuer), 1)?;
    require(!certificate.has_unknown_critical_extension(), 34)?;
    require(certificate.find_extension(PROXY).is_none(), 40)
}

/// The rule of `VERIFY_X509_STRICT` that holds even for a chain of one: only basic constraints make an authority.
pub fn check_authority_is_marked(certificate: &Certificate<'_>) -> Verdict {
    let is_marked = certificate.extension(BASIC_CONSTRAINTS).is_some();
    let is_netscape_authority = certificate.find_extension(NETSCAPE_TYPE).is_some()
        && certificate.has_netscape_type(NETSCAPE_AUTHORITY)
        && certificate.allows_usage(SIGNS_CERTIFICATES);
    require(is_marked || !(certificate.is_authority() || is_netscape_authority), 79)
}

/// The rules of RFC 5280 that `VERIFY_X509_STRICT` adds.
pub fn check_strictly(certificate: &Certificate<'_>, is_last: bool) -> Verdict {
    let has = |number| certificate.extension(number).is_some();
    let names = certificate.extension(ALTERNATIVE_NAMES);
    match certificate.extension(BASIC_CONSTRAINTS).filter(|_| certificate.is_authority()) {
        Some(constraints) => {
            require(constraints.is_critical, 89)?;
            require(has(KEY_USAGE), 92)?;
            require(has(SUBJECT_KEY_ID), 86)?;
        }
        None => {
            require(certificate.longest_path().is_none(), 80)?;
            require(!has(KEY_USAGE) || !certificate.allows_usage(SIGNS_CERTIFICATES), 82)?;
        }
    }
    require(!certificate.issuer.content.is_empty(), 83)?;
    if certificate.subject.content.is_empty() {
        require(!certificate.is_authority() && names.is_some(), 84)?;
        require(names.is_some_and(|names| names.is_critical), 88)?;
    }
    require(names.and_then(Extension::items).is_none_or(|names| !names.is_empty()), 87)?;
    require(certificate.version == 3 || certificate.extensions.is_empty(), 93)?;
    require(is_last || certificate.version < 3 || certificate.issuer_key_id().is_some(), 85)
}
