//! The fields of a certificate. A damaged extension never grants what a sound one would not.

use super::asn1::{BIT_STRING, BOOLEAN, Element, INTEGER, OBJECT_IDENTIFIER, OCTET_STRING, SEQUENCE, Time};

/// Larger certificates are refused. A handshake carries at most 64 KiB of them.
const LARGEST: usize = 1 << 20;

// The last number of an extension's identifier, which starts with 2.5.29.
pub const SUBJECT_KEY_ID: u8 = 14;
pub const KEY_USAGE: u8 = 15;
pub const ALTERNATIVE_NAMES: u8 = 17;
pub const BASIC_CONSTRAINTS: u8 = 19;
pub const NAME_CONSTRAINTS: u8 = 30;
pub const DISTRIBUTION_POINTS: u8 = 31;
pub const AUTHORITY_KEY_ID: u8 = 35;
pub const EXTENDED_KEY_USAGE: u8 = 37;
/// The extensions about policies, which OpenSSL also accepts without checking.
const POLICIES: [u8; 4] = [32, 33, 36, 54];

/// An older form of the extended key usage, and its bits.
pub const NETSCAPE_TYPE: &[u8] = &[0x60, 0x86, 0x48, 1, 0x86, 0xf8, 0x42, 1, 1];
pub const NETSCAPE_CLIENT: u8 = 0x80;
pub const NETSCAPE_SERVER: u8 = 0x40;
pub const NETSCAPE_AUTHORITY: u8 = 0x07;

pub const COMMON_NAME: &[u8] = &[0x55, 4, 3];

// Bits of the key usage.
pub const SIGNS_DATA: u8 = 0x80;
pub const ENCIPHERS_KEYS: u8 = 0x20;
pub const AGREES_KEYS: u8 = 0x08;
pub const SIGNS_CERTIFICATES: u8 = 0x04;
pub const SIGNS_REVOCATIONS: u8 = 0x02;

// Tags of general names.
pub const DNS_NAME: u8 = 0x82;
pub const URI: u8 = 0x86;
pub const IP_ADDRESS: u8 = 0x87;

pub struct Extension<'a> {
    pub identifier: &'a [u8],
    pub is_critical: bool,
    pub value: &'a [u8],
}

impl<'a> Extension<'a> {
    pub fn parse(element: Element<'a>) -> Option<Extension<'a>> {
        let (identifier, is_critical, value) = match element.children()?[..] {
            [identifier, value] => (identifier, false, value),
            [identifier, flag, value] => (identifier, flag.content_of(BOOLEAN)? != [0], value),
            _ => return None,
        };
        let (identifier, value) = (identifier.content_of(OBJECT_IDENTIFIER)?, value.content_of(OCTET_STRING)?);
        Some(Extension { identifier, is_critical, value })
    }

    /// The items of an extension that is a sequence.
    pub fn items(&self) -> Option<Vec<Element<'a>>> {
        Element::only(self.value, SEQUENCE)?.children()
    }

    /// The content of the item with this tag.
    pub fn item(&self, tag: u8) -> Option<&'a [u8]> {
        self.items()?.into_iter().find_map(|item| item.content_of(tag))
    }

    /// Whether an extension that is a string of bits has any of `wanted` in its first byte.
    fn has_bits(&self, wanted: u8) -> bool {
        Element::only(self.value, BIT_STRING)
            .and_then(|bits| bits.content.get(1))
            .is_some_and(|bits| bits & wanted != 0)
    }
}

pub struct Certificate<'a> {
    pub der: &'a [u8],
    /// The part that the issuer signed.
    pub signed: &'a [u8],
    pub signature_algorithm: &'a [u8],
    pub signature: &'a [u8],
    pub version: u8,
    pub serial_number: &'a [u8],
    pub issuer: Element<'a>,
    pub subject: Element<'a>,
    pub not_before: Time,
    pub not_after: Time,
    pub public_key: &'a [u8],
    pub extensions: Vec<Extension<'a>>,
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Option<Certificate<'a>> {
        let outer = Element::only(der, SEQUENCE).filter(|_| der.len() <= LARGEST)?;
        let [signed, algorithm, signature] = outer.children()?[..] else { return None };
        let fields = signed.children()?;
        let (version, fields) = match fields.split_first()? {
            (first, rest) if first.tag == 0xa0 => match Element::only(first.content, INTEGER)?.content {
                [number @ ..=2] => (number + 1, rest),
                _ => return None,
            },
            _ => (1, &fields[..]),
        };
        let [serial_number, signed_algorithm, issuer, validity, subject, public_key, rest @ ..] = fields else {
            return None;
        };
        let [not_before, not_after] = validity.children()?[..] else { return None };
        let extensions = match rest.iter().find(|field| field.tag == 0xa3) {
            Some(field) => Element::only(field.content, SEQUENCE)?.children()?,
            None => Vec::new(),
        };
        let is_sound = [&signed, issuer, subject, public_key].iter().all(|field| field.tag == SEQUENCE)
            && rest.iter().all(|field| matches!(field.tag, 0x81 | 0x82 | 0xa3))
            && rest.is_sorted_by(|first, second| first.tag < second.tag);
        (is_sound && signed_algorithm.whole == algorithm.whole).then_some(Certificate {
            der,
            signed: signed.whole,
            signature_algorithm: algorithm.content,
            signature: signature.content_of(BIT_STRING)?.get(1..)?,
            version,
            serial_number: serial_number.content_of(INTEGER)?,
            issuer: *issuer,
            subject: *subject,
            not_before: not_before.time()?,
            not_after: not_after.time()?,
            public_key: public_key.whole,
            extensions: extensions.into_iter().map(Extension::parse).collect::<Option<_>>()?,
        })
    }

    pub fn extension(&self, number: u8) -> Option<&Extension<'a>> {
        self.find_extension(&[0x55, 0x1d, number])
    }

    pub fn find_extension(&self, identifier: &[u8]) -> Option<&Extension<'a>> {
        self.extensions.iter().find(|extension| extension.identifier == identifier)
    }

    /// The values of one attribute of its subject.
    pub fn subject_texts(&self, attribute: &[u8]) -> impl Iterator<Item = String> {
        let attributes = name_parts(self.subject).into_iter().flatten().flatten();
        attributes.filter(move |[kind, _]| kind.content == attribute).filter_map(|[_, value]| value.text())
    }

    pub fn issuer_key_id(&self) -> Option<&'a [u8]> {
        self.extension(AUTHORITY_KEY_ID)?.item(0x80)
    }

    /// Whether the key identifier and the serial number that it gives for its issuer, if any, are those of `issuer`.
    pub fn identifies(&self, issuer: &Certificate<'_>) -> bool {
        let key_id = issuer.extension(SUBJECT_KEY_ID).and_then(|id| Element::only(id.value, OCTET_STRING));
        let serial_number = self.extension(AUTHORITY_KEY_ID).and_then(|id| id.item(0x82));
        self.issuer_key_id().zip(key_id).is_none_or(|(named, actual)| named == actual.content)
            && serial_number.is_none_or(|named| named == issuer.serial_number)
    }

    pub fn has_unknown_critical_extension(&self) -> bool {
        self.extensions.iter().filter(|extension| extension.is_critical).any(|extension| match extension.identifier {
            [0x55, 0x1d, KEY_USAGE | ALTERNATIVE_NAMES | BASIC_CONSTRAINTS | NAME_CONSTRAINTS] => false,
            [0x55, 0x1d, DISTRIBUTION_POINTS | EXTENDED_KEY_USAGE] => false,
            [0x55, 0x1d, number] => !POLICIES.contains(number),
            _ => true,
        })
    }

    /// Whether it names itself as its issuer. Its signature is not checked.
    pub fn is_self_signed(&self) -> bool {
        self.subject.content == self.issuer.content && self.identifies(self)
    }

    /// Whether its key may be used in one of the ways that `usages` has.
    pub fn allows_usage(&self, usages: u8) -> bool {
        self.extension(KEY_USAGE).is_none_or(|extension| extension.has_bits(usages))
    }

    pub fn has_netscape_type(&self, types: u8) -> bool {
        self.find_extension(NETSCAPE_TYPE).is_none_or(|extension| extension.has_bits(types))
    }

    pub fn allows_purpose(&self, identifier: &[u8]) -> bool {
        self.extension(EXTENDED_KEY_USAGE).is_none_or(|extension| {
            extension.items().into_iter().flatten().any(|item| item.content_of(OBJECT_IDENTIFIER) == Some(identifier))
        })
    }

    /// Whether it may issue others. Roots that are older than basic constraints may, as in OpenSSL.
    pub fn is_authority(&self) -> bool {
        let is_marked = match self.extension(BASIC_CONSTRAINTS) {
            Some(extension) => {
                let flag = extension.items().and_then(|items| items.first()?.content_of(BOOLEAN));
                flag.is_some_and(|flag| flag != [0])
            }
            None => (self.version == 1 && self.is_self_signed()) || self.extension(KEY_USAGE).is_some(),
        };
        is_marked && self.allows_usage(SIGNS_CERTIFICATES)
    }

    /// How many authorities may stand between it and a leaf.
    pub fn longest_path(&self) -> Option<usize> {
        let digits = self.extension(BASIC_CONSTRAINTS)?.items()?.last()?.content_of(INTEGER)?;
        Some(digits.iter().fold(0, |number: usize, digit| number.saturating_mul(256).saturating_add((*digit).into())))
    }
}

/// The parts of a distinguished name. Each has one or more attributes, as an identifier and a value.
pub fn name_parts(name: Element<'_>) -> Option<Vec<Vec<[Element<'_>; 2]>>> {
    let parts = name.children()?.into_iter();
    parts.map(|part| part.children()?.into_iter().map(|pair| pair.children()?.try_into().ok()).collect()).collect()
}
