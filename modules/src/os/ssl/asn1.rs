//! DER elements and object identifiers. Strict decoders refuse certificates that are in real use, so this only splits.

use pkcs8::ObjectIdentifier;

pub const BOOLEAN: u8 = 1;
pub const INTEGER: u8 = 2;
pub const BIT_STRING: u8 = 3;
pub const OCTET_STRING: u8 = 4;
pub const OBJECT_IDENTIFIER: u8 = 6;
pub const UTF8_STRING: u8 = 12;
const TELETEX_STRING: u8 = 20;
const UTC_TIME: u8 = 23;
const GENERALIZED_TIME: u8 = 24;
const UNIVERSAL_STRING: u8 = 28;
const BMP_STRING: u8 = 30;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;

/// The year, month, day, hour, minute and second, in UTC.
pub type Time = [u16; 6];

#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub tag: u8,
    pub content: &'a [u8],
    /// With the tag and the length.
    pub whole: &'a [u8],
}

impl<'a> Element<'a> {
    /// The element at the start of `bytes`.
    pub fn first(bytes: &'a [u8]) -> Option<Element<'a>> {
        let (&[tag, first], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match first {
            ..=0x7f => (first.into(), rest),
            0x81..=0x84 => {
                let (digits, rest) = rest.split_at_checked((first & 0x7f).into())?;
                (digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)), rest)
            }
            _ => return None,
        };
        let content = rest.get(..length)?;
        Some(Element { tag, content, whole: &bytes[..bytes.len() - rest.len() + length] })
    }

    /// The one element that fills `bytes`, if it has this tag.
    pub fn only(bytes: &'a [u8], tag: u8) -> Option<Element<'a>> {
        Element::first(bytes).filter(|element| element.tag == tag && element.whole.len() == bytes.len())
    }

    pub fn content_of(self, tag: u8) -> Option<&'a [u8]> {
        (self.tag == tag).then_some(self.content)
    }

    pub fn children(self) -> Option<Vec<Element<'a>>> {
        let (mut rest, mut children) = (self.content, Vec::new());
        while !rest.is_empty() {
            let child = Element::first(rest)?;
            rest = &rest[child.whole.len()..];
            children.push(child);
        }
        Some(children)
    }

    pub fn text(self) -> Option<String> {
        match self.tag {
            BMP_STRING => {
                let units = self.content.as_chunks().0.iter().map(|unit| u16::from_be_bytes(*unit));
                char::decode_utf16(units).map(Result::ok).collect()
            }
            UNIVERSAL_STRING => {
                self.content.as_chunks().0.iter().map(|unit| char::from_u32(u32::from_be_bytes(*unit))).collect()
            }
            UTF8_STRING => str::from_utf8(self.content).ok().map(String::from),
            // The other kinds of string have one byte for each character.
            18 | 19 | TELETEX_STRING | 22 | 26 => Some(self.content.iter().copied().map(char::from).collect()),
            _ => None,
        }
    }

    pub fn time(self) -> Option<Time> {
        let digits = self.content.strip_suffix(b"Z").filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
        let (pairs, []) = digits.as_chunks() else { return None };
        let pairs: Vec<_> = pairs.iter().map(|[tens, units]| u16::from((tens - b'0') * 10 + (units - b'0'))).collect();
        let (year, rest) = match (self.tag, &pairs[..]) {
            (UTC_TIME, [year, rest @ ..]) => (year + if *year < 50 { 2000 } else { 1900 }, rest),
            (GENERALIZED_TIME, [century, year, rest @ ..]) => (century * 100 + year, rest),
            _ => return None,
        };
        let &[month @ 1..=12, day @ 1..=31, hour @ ..24, minute @ ..60, second @ ..=60] = rest else { return None };
        Some([year, month, day, hour, minute, second])
    }
}

pub fn encode(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = content.len().to_be_bytes();
    let digits = &length[content.len().leading_zeros() as usize / 8..];
    match content.len() {
        ..0x80 => [&[tag, content.len() as u8], content].concat(),
        _ => [&[tag, 0x80 | digits.len() as u8], digits, content].concat(),
    }
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}

/// An object identifier as numbers with dots between them.
pub fn dotted(identifier: &[u8]) -> String {
    ObjectIdentifier::from_bytes(identifier).map_or_else(|_| hexadecimal(identifier), |known| known.to_string())
}

/// OpenSSL's number, short name and long name for an object identifier, and then the identifier.
pub type KnownObject = (i32, &'static str, &'static str, &'static str);

/// The attributes of names, and the purposes of keys.
pub const KNOWN_OBJECTS: &[KnownObject] = &[
    (13, "CN", "commonName", "2.5.4.3"),
    (14, "C", "countryName", "2.5.4.6"),
    (15, "L", "localityName", "2.5.4.7"),
    (16, "ST", "stateOrProvinceName", "2.5.4.8"),
    (17, "O", "organizationName", "2.5.4.10"),
    (18, "OU", "organizationalUnitName", "2.5.4.11"),
    (48, "emailAddress", "emailAddress", "1.2.840.113549.1.9.1"),
    (49, "unstructuredName", "unstructuredName", "1.2.840.113549.1.9.2"),
    (99, "GN", "givenName", "2.5.4.42"),
    (100, "SN", "surname", "2.5.4.4"),
    (101, "initials", "initials", "2.5.4.43"),
    (105, "serialNumber", "serialNumber", "2.5.4.5"),
    (106, "title", "title", "2.5.4.12"),
    (107, "description", "description", "2.5.4.13"),
    (129, "serverAuth", "TLS Web Server Authentication", "1.3.6.1.5.5.7.3.1"),
    (130, "clientAuth", "TLS Web Client Authentication", "1.3.6.1.5.5.7.3.2"),
    (131, "codeSigning", "Code Signing", "1.3.6.1.5.5.7.3.3"),
    (132, "emailProtection", "E-mail Protection", "1.3.6.1.5.5.7.3.4"),
    (133, "timeStamping", "Time Stamping", "1.3.6.1.5.5.7.3.8"),
    (173, "name", "name", "2.5.4.41"),
    (174, "dnQualifier", "dnQualifier", "2.5.4.46"),
    (180, "OCSPSigning", "OCSP Signing", "1.3.6.1.5.5.7.3.9"),
    (391, "DC", "domainComponent", "0.9.2342.19200300.100.1.25"),
    (458, "UID", "userId", "0.9.2342.19200300.100.1.1"),
    (509, "generationQualifier", "generationQualifier", "2.5.4.44"),
    (510, "pseudonym", "pseudonym", "2.5.4.65"),
    (660, "street", "streetAddress", "2.5.4.9"),
    (661, "postalCode", "postalCode", "2.5.4.17"),
    (860, "businessCategory", "businessCategory", "2.5.4.15"),
    (955, "jurisdictionL", "jurisdictionLocalityName", "1.3.6.1.4.1.311.60.2.1.1"),
    (956, "jurisdictionST", "jurisdictionStateOrProvinceName", "1.3.6.1.4.1.311.60.2.1.2"),
    (957, "jurisdictionC", "jurisdictionCountryName", "1.3.6.1.4.1.311.60.2.1.3"),
    (1089, "organizationIdentifier", "organizationIdentifier", "2.5.4.97"),
];

pub fn known_object(dotted: &str) -> Option<&'static KnownObject> {
    KNOWN_OBJECTS.iter().find(|known| known.3 == dotted)
}
