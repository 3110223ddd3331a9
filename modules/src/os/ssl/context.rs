//! `_SSLContext`. A connection copies its settings when it is made, but shares its trust store.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use pyweft_objects::WeakRef;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::{DeprecationWarning, warnings};
use pyweft_objects::prelude::*;
use rustls::crypto::ring::kx_group;

use super::bio::MemoryBio;
use super::certificate::describe;
use super::connection::Connection;
use super::constants::*;
use super::errors::{Failure, unsupported};
use super::keys::{self, Password};
use super::settings::Settings;
use super::transport::Transport;
use super::trust::{Der, TrustStore};
use super::x509::Certificate;
use super::{ciphers, dict_of, locations, pem};
use crate::os::posix::FsPath;
use crate::os::socket::Socket;

/// The protocols must leave room in a hello for its other extensions.
const MOST_ALPN_BYTES: usize = 16 << 10;

/// What `session_stats` counts.
pub enum Count {
    Connect,
    ConnectGood,
    Accept,
    AcceptGood,
    Hits,
}

/// The settings and certificates that connections share.
#[derive(Trace)]
#[class(name = "_SSLContext", module = "_ssl", subclassable, methods = [methods, attributes])]
pub struct Context {
    #[trace(skip, copy = copy_settings)]
    settings: Mutex<Arc<Settings>>,
    pub name_callback: Slot,
    pub message_callback: Slot,
    pub key_log: Slot,
    #[trace(skip, reset)]
    counts: [AtomicU64; 5],
    #[trace(skip, reset)]
    charge: Mutex<memory::Charge>,
}

fn copy_settings(settings: &Mutex<Arc<Settings>>, _: &Thread) -> Copied<Mutex<Arc<Settings>>> {
    Ok(Arc::new(settings.lock().independent_copy()).into())
}

/// The warning blames the caller of `ssl.py`.
pub fn deprecated(message: &str, t: &mut Thread) -> PyResult<()> {
    warnings::warn(DeprecationWarning::class(), message, 2, t)
}

fn is_authority(der: &Der) -> bool {
    Certificate::parse(der).is_some_and(|certificate| certificate.is_authority())
}

impl Context {
    pub fn settings(&self) -> Arc<Settings> {
        self.settings.lock().clone()
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut Settings) -> R) -> R {
        change(Arc::make_mut(&mut self.settings.lock()))
    }

    pub fn count(&self, what: Count) {
        self.counts[what as usize].fetch_add(1, Relaxed);
    }

    /// Runs `load`, and charges for whatever it has added, even if it fails.
    fn load(&self, load: impl FnOnce(&TrustStore) -> PyResult<()>) -> PyResult<()> {
        let loaded = load(&self.settings().store);
        let settings = self.settings();
        let chains = settings.identities.iter().flat_map(|identity| &identity.cert);
        let size = settings.store.size() + chains.map(|der| der.len()).sum::<usize>();
        self.charge.lock().set(size);
        loaded
    }
}

#[methods]
impl Context {
    fn __new__(class: &Ref<Type>, protocol: i32, t: &mut Thread) -> PyResult<Ref<Self>> {
        let old = [
            (PROTOCOL_TLS, "TLS"),
            (PROTOCOL_TLSv1, "TLSv1"),
            (PROTOCOL_TLSv1_1, "TLSv1_1"),
            (PROTOCOL_TLSv1_2, "TLSv1_2"),
        ];
        match old.iter().find(|old| old.0 == protocol) {
            Some((_, name)) => deprecated(&format!("ssl.PROTOCOL_{name} is deprecated"), t)?,
            None if matches!(protocol, PROTOCOL_TLS_CLIENT | PROTOCOL_TLS_SERVER) => {}
            None => return Err(value_error(format!("invalid or unsupported protocol version {protocol}"))),
        }
        let context = Context {
            settings: Arc::new(Settings::new(protocol)).into(),
            name_callback: Slot::default(),
            message_callback: Slot::default(),
            key_log: Slot::default(),
            counts: Default::default(),
            charge: Mutex::default(),
        };
        Ref::with_class(class, context)
    }

    fn _wrap_socket(
        this: &Ref<Self>,
        #[named] sock: &Ref<Socket>,
        server_side: bool,
        server_hostname: Nullable<&str>,
        #[keyword_only] owner: Nullable<&Value>,
        session: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Connection>> {
        let transport = Transport::Socket(WeakRef::create(WeakRef::class(), sock.as_value(), None, t)?);
        Connection::create(this, transport, server_side, server_hostname.0, [owner.0, session.0], t)
    }

    fn _wrap_bio(
        this: &Ref<Self>,
        #[named] incoming: Ref<MemoryBio>,
        outgoing: Ref<MemoryBio>,
        server_side: bool,
        server_hostname: Nullable<&str>,
        #[keyword_only] owner: Nullable<&Value>,
        session: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Connection>> {
        let transport = Transport::Memory(incoming, outgoing);
        Connection::create(this, transport, server_side, server_hostname.0, [owner.0, session.0], t)
    }

    /// Load a certificate, its issuers and its private key. It replaces an earlier one with the same kind of key.
    fn load_cert_chain(
        &self,
        #[named] certfile: FsPath,
        keyfile: Nullable<FsPath>,
        password: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let password = Password::from_argument(password.0, t)?;
        self.load(|_| {
            let identity = keys::load(&certfile, keyfile.0.as_ref(), password, t)?;
            self.change(|settings| {
                settings.identities.retain(|known| known.key.algorithm() != identity.key.algorithm());
                settings.identities.insert(0, identity.into());
            });
            Ok(())
        })
    }

    /// Trust the certificates, and use the revocation lists, in a file, a hashed folder or the data given.
    fn load_verify_locations(
        &self,
        #[named] cafile: Nullable<FsPath>,
        capath: Nullable<FsPath>,
        cadata: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        if cafile.0.is_none() && capath.0.is_none() && cadata.0.is_none() {
            return Err(type_error("cafile, capath and cadata cannot be all omitted"));
        }
        self.load(|store| {
            cadata.0.map(|data| locations::load_data(store, data, t)).transpose()?;
            cafile.0.map(|file| locations::load_file(store, &file, t)).transpose()?;
            capath.0.map_or(Ok(()), |folders| locations::load_folders(store, folders.encoded.as_bytes(), t))
        })
    }

    /// Trust the system's certificates, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
    fn set_default_verify_paths(&self, t: &mut Thread) -> PyResult<()> {
        self.load(|store| locations::load_defaults(store, t))
    }

    /// Check that a file has Diffie-Hellman parameters. No cipher uses them, since every key exchange is on a curve.
    fn load_dh_params(&self, path: FsPath, t: &mut Thread) -> PyResult<()> {
        match pem::sections(pem::read(&path, t)?.as_bytes()).any(|section| section.label.ends_with(b"DH PARAMETERS")) {
            true => Ok(()),
            false => Err(Failure::of("PEM", "NO_START_LINE", "").raised(t)),
        }
    }

    fn cert_store_stats(&self, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let store = self.settings().store.clone();
        let (certificates, mut authorities) = (store.certificates(), 0);
        for der in &certificates {
            t.poll()?;
            authorities += usize::from(is_authority(der));
        }
        dict_of([("x509", certificates.len()), ("crl", store.count_revocation_lists()), ("x509_ca", authorities)], t)
    }

    /// The trusted authorities. Those in a folder count once a handshake has needed them.
    fn get_ca_certs(
        &self,
        #[named]
        #[default(false)]
        binary_form: bool,
        t: &mut Thread,
    ) -> PyResult<Vec<Value>> {
        let mut found = Vec::new();
        for der in self.settings().store.certificates() {
            t.poll()?;
            if is_authority(&der) {
                memory::push(&mut found, if binary_form { Bytes::new(&der)?.into() } else { describe(&der, t)? })?;
            }
        }
        Ok(found)
    }

    /// Choose the ciphers of TLS 1.2 with an OpenSSL cipher string.
    fn set_ciphers(&self, cipherlist: &str, t: &mut Thread) -> PyResult<()> {
        ciphers::select(cipherlist, t).map(|chosen| self.change(|settings| settings.tls12_ciphers = chosen))
    }

    fn get_ciphers(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        self.settings().ciphers().map(|cipher| cipher.description(t)).collect()
    }

    /// Allow only this curve for the key exchange.
    fn set_ecdh_curve(&self, name: FsPath, t: &mut Thread) -> PyResult<()> {
        let group = match name.encoded.as_bytes() {
            b"prime256v1" => kx_group::SECP256R1,
            b"secp384r1" => kx_group::SECP384R1,
            b"X25519" => kx_group::X25519,
            _ => {
                let (name, known) = (name.object.repr(t)?, "prime256v1, secp384r1 and X25519");
                return Err(value_error(format!("unknown elliptic curve name {name}; there are {known}")));
            }
        };
        self.change(|settings| settings.group = Some(group));
        Ok(())
    }

    /// Each protocol follows a byte with its length.
    fn _set_alpn_protocols(&self, protos: BytesLike, t: &mut Thread) -> PyResult<()> {
        if protos.len() > MOST_ALPN_BYTES {
            return Err(overflow_error(format!("protocols longer than {MOST_ALPN_BYTES} bytes")));
        }
        let (bytes, mut protocols) = (protos.to_vec(t)?, Vec::new());
        let mut rest = &bytes[..];
        while let [length, tail @ ..] = rest {
            let split = tail.split_at_checked((*length).into()).filter(|_| *length > 0);
            let (protocol, tail) = split.ok_or_else(|| value_error("malformed list of protocols"))?;
            protocols.push(protocol.to_vec());
            rest = tail;
        }
        self.change(|settings| settings.alpn_protocols = protocols);
        Ok(())
    }

    fn set_psk_client_callback(&self, _args: Args<'_>) -> PyResult<()> {
        Err(unsupported("TLS-PSK"))
    }

    fn set_psk_server_callback(&self, _args: Args<'_>) -> PyResult<()> {
        Err(unsupported("TLS-PSK"))
    }

    /// Counts of handshakes. There is no renegotiation, and the figures for the cache itself are not kept.
    fn session_stats(&self, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let counted = ["connect", "connect_good", "accept", "accept_good", "hits"].into_iter().zip(&self.counts);
        let others = ["number", "connect_renegotiate", "accept_renegotiate", "misses", "timeouts", "cache_full"];
        dict_of(counted.map(|(name, count)| (name, count.load(Relaxed))).chain(others.map(|name| (name, 0))), t)
    }
}
