//! Loading a certificate chain and its private key.

use std::sync::Arc;

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit};
use md5::{Digest, Md5};
use pkcs8::EncryptedPrivateKeyInfoRef;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SigningKey};

use super::asn1::Element;
use super::errors::{Failure, OrRaise};
use super::pem::{self, Section};
use super::x509::Certificate;
use crate::os::posix::FsPath;

const LONGEST_PASSWORD: usize = 1024;
/// The memory that scrypt may use to derive a key. It is OpenSSL's limit too.
const MOST_SCRYPT_MEMORY: u64 = 32 << 20;

pub enum Password {
    Absent,
    Given(Vec<u8>),
    Callback(Value),
}

fn password_bytes(password: &Value, complaint: &str, t: &mut Thread) -> PyResult<Vec<u8>> {
    let bytes = match BytesLike::find(password, t)? {
        Some(bytes) => bytes.to_vec(t)?,
        None if password.is_a::<Str>() => memory::copy(password.convert::<&str>(t)?.as_bytes())?,
        None => return Err(type_error(complaint)),
    };
    match bytes.len() {
        ..=LONGEST_PASSWORD => Ok(bytes),
        _ => Err(value_error(format!("password cannot be longer than {LONGEST_PASSWORD} bytes"))),
    }
}

impl Password {
    pub fn from_argument(password: Option<Value>, t: &mut Thread) -> PyResult<Password> {
        Ok(match password {
            None => Password::Absent,
            Some(callback) if callback.is_callable(t) => Password::Callback(callback),
            Some(password) => Password::Given(password_bytes(&password, "password should be a string or callable", t)?),
        })
    }

    fn get(self, t: &mut Thread) -> PyResult<Vec<u8>> {
        match self {
            Password::Absent => Err(Failure::pem("the private key is encrypted, and no password was given").raised(t)),
            Password::Given(password) => Ok(password),
            Password::Callback(callback) => {
                password_bytes(&callback.call(&[], t)?, "password callback must return a string", t)
            }
        }
    }
}

fn wrong_password() -> Failure {
    Failure::pem("the password does not decrypt the private key")
}

fn decrypt_pkcs8(der: &[u8], password: &[u8]) -> Result<Vec<u8>, Failure> {
    let unsupported = || Failure::pem("the private key's encryption is not supported; use PBES2 with AES");
    let encrypted = EncryptedPrivateKeyInfoRef::try_from(der).map_err(|_| unsupported())?;
    let scheme = encrypted.encryption_algorithm.pbes2().ok_or_else(unsupported)?;
    if let Some(scrypt) = scheme.kdf.scrypt() {
        let blocks = scrypt.cost_parameter.saturating_add(scrypt.parallelization.into());
        if blocks.saturating_mul(128 * u64::from(scrypt.block_size)) > MOST_SCRYPT_MEMORY {
            return Err(Failure::pem("decrypting the private key needs too much memory"));
        }
    }
    Ok(encrypted.decrypt(password).map_err(|_| wrong_password())?.as_bytes().to_vec())
}

/// Decrypts a key in OpenSSL's traditional format. `scheme` is its `DEK-Info` header.
fn decrypt_traditional(mut der: Vec<u8>, scheme: &str, password: &[u8]) -> Result<Vec<u8>, Failure> {
    fn cbc<C: BlockCipherDecrypt + KeyInit>(key: &[u8], iv: &[u8], text: &mut [u8]) -> Option<Vec<u8>> {
        Some(cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded::<Pkcs7>(text).ok()?.to_vec())
    }
    let unsupported = || Failure::pem("the private key's encryption is not supported; use AES or triple DES");
    let (cipher, digits) = scheme.split_once(',').ok_or_else(unsupported)?;
    let iv = u128::from_str_radix(digits, 16).map_err(|_| unsupported())?.to_be_bytes();
    let iv = if cipher == "DES-EDE3-CBC" { &iv[8..] } else { &iv[..] };
    let first = Md5::digest([password, &iv[..8]].concat());
    let key = [first, Md5::digest([&first[..], password, &iv[..8]].concat())].concat();
    let decrypted = match cipher {
        "AES-128-CBC" => cbc::<aes::Aes128>(&key[..16], iv, &mut der),
        "AES-192-CBC" => cbc::<aes::Aes192>(&key[..24], iv, &mut der),
        "AES-256-CBC" => cbc::<aes::Aes256>(&key, iv, &mut der),
        "DES-EDE3-CBC" => cbc::<des::TdesEde3>(&key[..24], iv, &mut der),
        _ => return Err(unsupported()),
    };
    decrypted.ok_or_else(wrong_password)
}

fn private_key(text: &[u8], password: Password, t: &mut Thread) -> PyResult<Arc<dyn SigningKey>> {
    let section = pem::sections(text).find(|section| section.label.ends_with(b"PRIVATE KEY"));
    let section = section.ok_or_else(|| Failure::pem("the file has no private key")).or_raise(t)?;
    let mut der = section.decode().or_raise(t)?;
    if let Some(scheme) = section.header("DEK-Info:") {
        der = decrypt_traditional(der, scheme, &password.get(t)?).or_raise(t)?;
    } else if section.label == b"ENCRYPTED PRIVATE KEY" {
        // The file says how many rounds derive the key, so this can take any time.
        let password = password.get(t)?;
        der = t.run_aside("a private key", move || decrypt_pkcs8(&der, &password))?.or_raise(t)?;
    }
    let key = t.detached(|| any_supported_type(&PrivateKeyDer::try_from(der).ok()?).ok());
    let complaint = "the private key is damaged, or is not RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519";
    key.ok_or_else(|| Failure::pem(complaint)).or_raise(t)
}

fn certificate(section: &Section<'_>) -> Result<CertificateDer<'static>, Failure> {
    let decoded = section.decode()?;
    let certificate = Element::first(&decoded).and_then(|element| Certificate::parse(element.whole));
    Ok(certificate.ok_or_else(|| Failure::pem("a certificate is damaged"))?.der.to_vec().into())
}

/// The certificates in a file, of which there is at least one.
pub fn certificates(text: &[u8], t: &mut Thread) -> PyResult<Vec<CertificateDer<'static>>> {
    let sections = pem::sections(text).filter(Section::is_certificate);
    let chain = memory::try_collect(sections.map(|section| t.poll().and_then(|()| certificate(&section).or_raise(t))))?;
    if chain.is_empty() { Err(Failure::pem("the file has no certificate").raised(t)) } else { Ok(chain) }
}

pub fn load(chain: &FsPath, key: Option<&FsPath>, password: Password, t: &mut Thread) -> PyResult<CertifiedKey> {
    let text = pem::read(chain, t)?;
    let chain = certificates(text.as_bytes(), t)?;
    let text = key.map_or(Ok(text), |key| pem::read(key, t))?;
    let key = private_key(text.as_bytes(), password, t)?;
    if Certificate::parse(&chain[0]).map(|leaf| leaf.public_key) != key.public_key().as_deref() {
        return Err(Failure::of("X509", "KEY_VALUES_MISMATCH", "").raised(t));
    }
    Ok(CertifiedKey::new(chain, key))
}
