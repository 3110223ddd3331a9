//! Filling a trust store from files, folders, data and the system's own store.

use std::path::Path;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use pyweft_objects::text::fs_decode;
use pyweft_system::text::path_from;

use super::asn1::Element;
use super::constants::SSL_ERROR_SSL;
use super::errors::{Failure, OrRaise};
use super::pem;
use super::trust::{TrustStore, read_regular_file};
use crate::os::descriptors::Descriptors;
use crate::os::posix::{Access, Environment, FsPath};

pub const FILE_VARIABLE: &str = "SSL_CERT_FILE";
pub const FOLDER_VARIABLE: &str = "SSL_CERT_DIR";
pub const SYSTEM_FOLDER: &str = "/etc/ssl/certs";

/// Where Debian, Fedora, SUSE and Alpine keep their bundles.
const SYSTEM_FILES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub fn system_file(t: &mut Thread) -> &'static str {
    t.detached(|| SYSTEM_FILES.into_iter().find(|path| Path::new(path).is_file()).unwrap_or(SYSTEM_FILES[0]))
}

/// Returns whether the text had anything to trust.
fn load_text(store: &TrustStore, text: &[u8], t: &mut Thread) -> PyResult<bool> {
    pem::sections(text).try_fold(false, |found, section| {
        t.poll()?;
        Ok(t.detached(|| store.add_section(&section)).or_raise(t)? || found)
    })
}

pub fn load_file(store: &TrustStore, path: &FsPath, t: &mut Thread) -> PyResult<()> {
    match load_text(store, pem::read(path, t)?.as_bytes(), t)? {
        true => Ok(()),
        false => {
            let detail = "the file must be PEM, and a certificate must have no trust settings";
            Err(Failure::of("X509", "NO_CERTIFICATE_OR_CRL_FOUND", detail).raised(t))
        }
    }
}

/// `folders` is one path, or several with colons between them.
pub fn load_folders(store: &TrustStore, folders: &[u8], t: &mut Thread) -> PyResult<()> {
    let (access, descriptors) = (Access::of(t)?, Descriptors::of(t));
    for folder in folders.split(|byte| *byte == b':').filter(|folder| !folder.is_empty()) {
        t.poll()?;
        access.check_readable(folder, t)?;
        store.add_folder(path_from(folder), descriptors.folders());
    }
    Ok(())
}

/// `data` is PEM as a string, or DER as bytes.
pub fn load_data(store: &TrustStore, data: &Value, t: &mut Thread) -> PyResult<()> {
    let wrong_type = || type_error("cadata should be an ASCII string or a bytes-like object");
    let bytes = match data.downcast::<Str>() {
        Some(text) if text.as_bytes().is_ascii() => memory::copy(text.as_bytes())?,
        _ => BytesLike::find(data, t)?.ok_or_else(wrong_type)?.to_vec(t)?,
    };
    if bytes.is_empty() {
        return Err(value_error("Empty certificate data"));
    }
    pem::check_length(bytes.len(), t)?;
    let lacking = |why| Failure::plain(SSL_ERROR_SSL, &format!("{why}: cadata does not contain a certificate"));
    if data.is_a::<Str>() {
        return load_text(store, &bytes, t)?.then_some(()).ok_or_else(|| lacking("no start line")).or_raise(t);
    }
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        t.poll()?;
        let der = Element::first(rest).ok_or_else(|| lacking("not enough data")).or_raise(t)?.whole;
        store.add_certificate(der).or_raise(t)?;
        rest = &rest[der.len()..];
    }
    Ok(())
}

/// The system's store is public, and so needs no capability. A place that the environment names needs access.
/// As in OpenSSL, what is missing or damaged adds no trust and is no error.
pub fn load_defaults(store: &TrustStore, t: &mut Thread) -> PyResult<()> {
    match Environment::get(FOLDER_VARIABLE, t) {
        Some(folders) => load_folders(store, &folders, t)?,
        None => store.add_folder(Path::new(SYSTEM_FOLDER), None),
    }
    let text = match Environment::get(FILE_VARIABLE, t) {
        Some(path) => {
            Access::of(t)?.check_readable(&path, t)?;
            let path = Value::from(fs_decode(&path, t)?).convert(t)?;
            pem::read(&path, t).catch::<exceptions::OSError>()?
        }
        None => {
            let path = Path::new(system_file(t));
            t.detached(|| read_regular_file(path)).map(|text| Bytes::new(&text)).transpose()?
        }
    };
    for section in text.iter().flat_map(|text| pem::sections(text.as_bytes())) {
        t.poll()?;
        _ = store.add_section(&section);
    }
    Ok(())
}
