//! Certificates as Python sees them: the dictionary of `getpeercert`, and the class `Certificate`.

use std::hash::BuildHasher;
use std::net::Ipv4Addr;

use pyweft_objects::comparisons;
use pyweft_objects::prelude::*;

use super::asn1::{Element, Time, dotted, hexadecimal, known_object};
use super::constants::{ENCODING_DER, ENCODING_PEM};
use super::errors::{Failure, OrRaise};
use super::pem;
use super::x509::{ALTERNATIVE_NAMES, Certificate, DISTRIBUTION_POINTS, DNS_NAME, IP_ADDRESS, URI, name_parts};

const AUTHORITY_ACCESS: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 1, 1];
const OCSP: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 48, 1];
const ISSUERS: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 48, 2];
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

fn tuple(items: impl IntoIterator<Item = PyResult<Value>>) -> PyResult<Value> {
    Tuple::new(memory::try_collect(items)?).map(Value::from)
}

fn ascii(bytes: &[u8]) -> Value {
    String::from_utf8_lossy(bytes).as_ref().into()
}

/// An attribute's short name, long name and value.
fn attribute([kind, value]: [Element<'_>; 2]) -> [String; 3] {
    let identifier = dotted(kind.content);
    let (short, long) = known_object(&identifier).map_or((&*identifier, &*identifier), |known| (known.1, known.2));
    [short.into(), long.into(), value.text().unwrap_or_else(|| format!("#{}", hexadecimal(value.whole)))]
}

fn distinguished_name(name: Element<'_>) -> PyResult<Value> {
    let pair = |[_, name, value]: [String; 3]| Ok((name, value).into());
    tuple(name_parts(name).into_iter().flatten().map(|part| tuple(part.into_iter().map(attribute).map(pair))))
}

fn address(bytes: &[u8]) -> String {
    match bytes {
        &[a, b, c, d] => Ipv4Addr::new(a, b, c, d).to_string(),
        _ if bytes.len() == 16 => {
            let groups = bytes.as_chunks().0.iter().map(|group| format!("{:X}", u16::from_be_bytes(*group)));
            groups.collect::<Vec<_>>().join(":")
        }
        _ => "<invalid>".into(),
    }
}

fn general_name(name: Element<'_>) -> PyResult<Value> {
    let (kind, value) = match name.tag {
        0x81 => ("email", ascii(name.content)),
        DNS_NAME => ("DNS", ascii(name.content)),
        URI => ("URI", ascii(name.content)),
        IP_ADDRESS => ("IP Address", address(name.content).into()),
        0x88 => ("Registered ID", dotted(name.content).into()),
        0xa4 => ("DirName", Element::first(name.content).map(distinguished_name).transpose()?.into()),
        0xa3 => ("X400Name", "<unsupported>".into()),
        0xa5 => ("EdiPartyName", "<unsupported>".into()),
        _ => ("othername", "<unsupported>".into()),
    };
    Ok((kind, value).into())
}

fn time([year, month, day, hour, minute, second]: Time) -> String {
    format!("{} {day:2} {hour:02}:{minute:02}:{second:02} {year} GMT", MONTHS[usize::from(month) - 1])
}

fn serial_number(mut digits: &[u8]) -> String {
    if digits.first().is_some_and(|first| *first >= 0x80) {
        let magnitude = (-IBig::from_be_bytes(digits)).to_be_bytes();
        return format!("-{}", serial_number(&magnitude));
    }
    while let [0, rest @ ..] = digits
        && !rest.is_empty()
    {
        digits = rest;
    }
    hexadecimal(digits)
}

/// Where the issuer offers the service that `method` identifies.
fn access_points<'a>(certificate: &Certificate<'a>, method: &[u8]) -> Vec<&'a [u8]> {
    let extension = certificate.extensions.iter().find(|extension| extension.identifier == AUTHORITY_ACCESS);
    let location = |point: Element<'a>| match point.children()?[..] {
        [kind, location] if kind.content == method => location.content_of(URI),
        _ => None,
    };
    extension.and_then(|extension| extension.items()).into_iter().flatten().filter_map(location).collect()
}

fn distribution_points<'a>(certificate: &Certificate<'a>) -> Vec<&'a [u8]> {
    let first_choice = |element: Element<'a>| Element::first(element.content).filter(|inner| inner.tag == 0xa0);
    let points = certificate.extension(DISTRIBUTION_POINTS).and_then(|extension| extension.items());
    let names = points.into_iter().flatten().filter_map(|point| first_choice(first_choice(point)?)?.children());
    names.flatten().filter_map(|name| name.content_of(URI)).collect()
}

fn parse<'a>(der: &'a [u8], t: &mut Thread) -> PyResult<Certificate<'a>> {
    Certificate::parse(der).ok_or_else(|| Failure::of("X509", "ASN1_LIB", "a certificate is damaged")).or_raise(t)
}

/// The dictionary that `getpeercert` gives.
pub fn describe(der: &[u8], t: &mut Thread) -> PyResult<Value> {
    let certificate = parse(der, t)?;
    let fields = [
        ("subject", distinguished_name(certificate.subject)?),
        ("issuer", distinguished_name(certificate.issuer)?),
        ("version", certificate.version.into()),
        ("serialNumber", serial_number(certificate.serial_number).into()),
        ("notBefore", time(certificate.not_before).into()),
        ("notAfter", time(certificate.not_after).into()),
    ];
    let description = super::dict_of(fields, t)?;
    if let Some(names) = certificate.extension(ALTERNATIVE_NAMES).and_then(|extension| extension.items()) {
        description.set_str("subjectAltName", tuple(names.into_iter().map(general_name))?, t)?;
    }
    let places = [
        ("OCSP", access_points(&certificate, OCSP)),
        ("caIssuers", access_points(&certificate, ISSUERS)),
        ("crlDistributionPoints", distribution_points(&certificate)),
    ];
    for (key, addresses) in places.into_iter().filter(|(_, addresses)| !addresses.is_empty()) {
        description.set_str(key, tuple(addresses.into_iter().map(ascii).map(Ok))?, t)?;
    }
    Ok(description.into())
}

/// A certificate in a peer's chain.
#[derive(Trace)]
#[class(name = "Certificate", module = "_ssl", methods = [methods, comparisons])]
pub struct CertificateObject {
    der: Ref<Bytes>,
}

impl CertificateObject {
    pub fn list(chain: &[Vec<u8>]) -> PyResult<Vec<Value>> {
        memory::try_collect(chain.iter().map(|der| Ok(Ref::new(CertificateObject { der: Bytes::new(der)? }).into())))
    }
}

#[methods]
impl CertificateObject {
    fn public_bytes(
        &self,
        #[named]
        #[default(ENCODING_PEM)]
        format: i32,
    ) -> PyResult<Value> {
        match format {
            ENCODING_PEM => Ok(pem::encode_certificate(self.der.as_bytes()).into()),
            ENCODING_DER => Ok((&self.der).into()),
            _ => Err(value_error("Unsupported format")),
        }
    }

    fn get_info(&self, t: &mut Thread) -> PyResult<Value> {
        describe(self.der.as_bytes(), t)
    }

    fn __hash__(&self) -> i64 {
        (foldhash::fast::FixedState::default().hash_one(self.der.as_bytes()) >> 4) as i64
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<String> {
        let parts = name_parts(parse(self.der.as_bytes(), t)?.subject).into_iter().flatten().flatten().rev();
        let parts: Vec<_> = parts.map(attribute).map(|[name, _, value]| format!("{name}={value}")).collect();
        Ok(format!("<_ssl.Certificate {}>", Value::from(parts.join(",")).repr(t)?))
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, _: &mut Thread) -> PyResult<Value> {
    let is_wanted = |is_equal| Value::from(is_equal == (comparison == Comparison::Equal));
    Ok(match this.downcast::<CertificateObject>().zip(other.downcast::<CertificateObject>()) {
        Some((this, other)) => is_wanted(this.der.as_bytes() == other.der.as_bytes()),
        None => Value::NOT_IMPLEMENTED,
    })
}

comparisons!(CertificateObject, compare, equality);
