//! PEM files. Text between sections, indentation, a byte order mark and any kind of line end are all allowed.

use base64ct::{Base64, Encoding};
use memchr::memmem;
use pyweft_objects::prelude::*;

use super::errors::Failure;
use crate::os::posix::FsPath;

/// One section is decoded without polling, so its size must be bounded.
pub const LARGEST_FILE: usize = 64 << 20;
const READ_STEP: usize = 256 << 10;

pub struct Section<'a> {
    pub label: &'a [u8],
    /// The text up to the closing line, or `None` if that is missing.
    body: Option<&'a [u8]>,
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii)
}

impl<'a> Section<'a> {
    pub fn is_certificate(&self) -> bool {
        matches!(self.label, b"CERTIFICATE" | b"X509 CERTIFICATE" | b"TRUSTED CERTIFICATE")
    }

    /// The value on the line that starts with `name`.
    pub fn header(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(lines(self.body?).find_map(|line| line.strip_prefix(name.as_bytes()))?.trim_ascii()).ok()
    }

    pub fn decode(&self) -> Result<Vec<u8>, Failure> {
        let damaged = |how| Failure::pem(&format!("the {} {how}", self.label.escape_ascii()));
        let body = self.body.ok_or_else(|| damaged("has no END line"))?;
        let digits = lines(body).filter(|line| !line.contains(&b':')).flatten();
        let digits: String = digits.filter(|byte| !byte.is_ascii_whitespace()).map(|byte| char::from(*byte)).collect();
        Base64::decode_vec(&digits).map_err(|_| damaged("is not valid base64"))
    }
}

pub fn sections(mut text: &[u8]) -> impl Iterator<Item = Section<'_>> {
    fn split<'a>(text: &'a [u8], mark: &str) -> Option<(&'a [u8], &'a [u8])> {
        memmem::find(text, mark.as_bytes()).map(|at| (&text[..at], &text[at + mark.len()..]))
    }
    std::iter::from_fn(move || {
        let (label, rest) = split(split(text, "-----BEGIN ")?.1, "-----")?;
        let ends = split(rest, "-----END ");
        text = ends.map_or(&[], |ends| ends.1);
        Some(Section { label: &label[..label.len().min(64)], body: ends.map(|ends| ends.0) })
    })
}

pub fn encode_certificate(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| Base64::encode_string(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

/// Checks that a file of this length is within the limit, and that there is room to decode it.
pub fn check_length(length: usize, t: &mut Thread) -> PyResult<()> {
    match length {
        ..=LARGEST_FILE => memory::check(length * 3),
        _ => Err(Failure::pem(&format!("the input is larger than {} MiB", LARGEST_FILE >> 20)).raised(t)),
    }
}

fn read_to_limit(file: &Value, t: &mut Thread) -> PyResult<Ref<Bytes>> {
    let mut text = Vec::new();
    loop {
        let part: Ref<Bytes> = file.call_method(name!("read"), &[READ_STEP.into()], t)?.convert(t)?;
        if part.as_bytes().is_empty() {
            return Bytes::new(&text);
        }
        memory::append(&mut text, part.as_bytes())?;
        check_length(text.len(), t)?;
        t.poll()?;
    }
}

pub fn read(path: &FsPath, t: &mut Thread) -> PyResult<Ref<Bytes>> {
    let file = t.import("_io")?.call_method(name!("FileIO"), std::slice::from_ref(&path.object), t)?;
    let text = read_to_limit(&file, t);
    file.call_method(name!("close"), &[], t)?;
    text
}
