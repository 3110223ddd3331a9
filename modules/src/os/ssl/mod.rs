//! `_ssl`, on rustls.
//!
//! A [`context::Context`] holds [`settings::Settings`], and makes a [`connection::Connection`] for each peer. That runs
//! an [`engine::Engine`] over a [`transport::Transport`]. [`chains`] decides which peers are trusted.
//!
//! Engines, trust stores and BIOs are used by detached threads, so they are behind plain mutexes and hold no values.
//! Nobody polls, waits or runs Python code while holding one. An engine's is taken before any other.

mod asn1;
mod attributes;
mod bio;
mod certificate;
mod chains;
mod ciphers;
mod connection;
mod constants;
mod constraints;
mod context;
mod engine;
mod errors;
mod handshake;
mod hosts;
mod keylog;
mod keys;
mod locations;
mod pem;
mod profile;
mod session;
mod settings;
mod transcript;
mod transport;
mod trust;
mod verifier;
mod wire;
mod x509;

use asn1::{KNOWN_OBJECTS, KnownObject};
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use crate::os::posix::{FsPath, random_bytes};

fn dict_of(items: impl IntoIterator<Item = (&'static str, impl Into<Value>)>, t: &mut Thread) -> PyResult<Ref<Dict>> {
    let dict = Dict::new();
    items.into_iter().try_for_each(|(key, value)| dict.set_str(key, value, t)).map(|()| dict)
}

struct Ssl;

#[functions("_ssl")]
impl Ssl {
    /// Random bytes that are fit for secrets.
    #[rename("RAND_bytes")]
    fn random_bytes(n: isize, t: &mut Thread) -> PyResult<Vec<u8>> {
        random_bytes(usize::try_from(n).map_err(|_| value_error("num must be positive"))?, t)
    }

    /// True, since randomness comes straight from the system.
    #[rename("RAND_status")]
    fn random_status() -> bool {
        true
    }

    /// Check the arguments. Randomness comes straight from the system, so there is no pool to mix them into.
    #[rename("RAND_add")]
    fn random_add(string: &Value, _entropy: f64, t: &mut Thread) -> PyResult<()> {
        if string.is_a::<Str>() { Ok(()) } else { string.convert::<BytesLike>(t).map(drop) }
    }

    /// The variable and the default for the file of trusted certificates, and then for their folder.
    fn get_default_verify_paths(t: &mut Thread) -> (&'static str, &'static str, &'static str, &'static str) {
        (locations::FILE_VARIABLE, locations::system_file(t), locations::FOLDER_VARIABLE, locations::SYSTEM_FOLDER)
    }

    /// Look up an ASN.1 object by its identifier, or also by its names.
    fn txt2obj(#[named] txt: &str, #[default(false)] name: bool) -> PyResult<KnownObject> {
        let found = KNOWN_OBJECTS.iter().find(|known| known.3 == txt || (name && [known.1, known.2].contains(&txt)));
        found.copied().ok_or_else(|| value_error(format!("unknown object '{txt}'")))
    }

    /// Look up an ASN.1 object by OpenSSL's number for it.
    fn nid2obj(nid: i32) -> PyResult<KnownObject> {
        let found = KNOWN_OBJECTS.iter().find(|known| known.0 == nid);
        found.copied().ok_or_else(|| value_error(format!("unknown NID {nid}")))
    }

    /// The first certificate in a file, as `getpeercert` would give it. Packages use this, despite its name.
    fn _test_decode_cert(path: FsPath, t: &mut Thread) -> PyResult<Value> {
        let chain = keys::certificates(pem::read(&path, t)?.as_bytes(), t)?;
        certificate::describe(&chain[0], t)
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Ssl::functions(), t)?;
    module.add_class::<context::Context>(t)?;
    module.add_class::<connection::Connection>(t)?;
    module.add_class::<bio::MemoryBio>(t)?;
    module.add_class::<session::Session>(t)?;
    module.add_class::<certificate::CertificateObject>(t)?;
    module.add_class::<errors::SslError>(t)?;
    module.add_class::<errors::VerificationError>(t)?;
    module.add_class::<errors::ZeroReturnError>(t)?;
    module.add_class::<errors::WantReadError>(t)?;
    module.add_class::<errors::WantWriteError>(t)?;
    module.add_class::<errors::SyscallError>(t)?;
    module.add_class::<errors::EofError>(t)?;
    constants::add_all(module, t)
}
