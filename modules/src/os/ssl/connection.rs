//! `_SSLSocket`, which is behind both `SSLSocket` and `SSLObject`.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use pyweft_objects::WeakRef;
use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::prelude::*;

use super::certificate::{CertificateObject, describe};
use super::chains::Chain;
use super::ciphers::Cipher;
use super::constants::*;
use super::context::Context;
use super::engine::Engine;
use super::errors::{Failure, unsupported};
use super::session::Session;
use super::transport::{Operation, Transport};
use crate::os::io::{StreamLock, deliver};

/// How much is encrypted between polls.
const WRITE_STEP: usize = 64 << 10;
/// About what a connection holds outside the heap: its keys, the peer's certificates and its buffers.
const FOOTPRINT: usize = 64 << 10;
const LONGEST_HOST_NAME: usize = 255;

/// The progress of a write that raised. As in OpenSSL, the program must repeat that write, which goes on from here.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    encrypted: usize,
    /// A hash of the last bytes that were encrypted, which tells a repeat from another write.
    fingerprint: u64,
}

impl Progress {
    fn of(data: &BytesLike, encrypted: usize, t: &mut Thread) -> PyResult<Progress> {
        let fingerprint = data.with(t, |bytes| {
            foldhash::fast::FixedState::default().hash_one(bytes.get(encrypted.saturating_sub(WRITE_STEP)..encrypted))
        })?;
        Ok(Progress { encrypted, fingerprint })
    }
}

/// One end of a TLS connection.
#[derive(Trace)]
#[class(name = "_SSLSocket", module = "_ssl", methods)]
pub struct Connection {
    transport: Transport,
    pub first_context: Ref<Context>,
    /// The context that has replaced the first.
    later_context: Slot,
    /// A weak reference to the object that the program uses.
    owner: Slot,
    pub is_server: bool,
    #[trace(skip)]
    pub host: Option<String>,
    #[trace(skip)]
    pub engine: Mutex<Engine>,
    pub is_established: AtomicBool,
    /// Held through a handshake or a write, so that those of two threads do not mix. Reads do not need it.
    #[trace(skip)]
    pub writing: StreamLock,
    #[trace(skip)]
    unfinished_write: Mutex<Progress>,
    #[trace(skip)]
    _charge: memory::Charge,
}

fn check_host(host: &str) -> PyResult<String> {
    match host {
        _ if host.contains('\0') => Err(type_error("server_hostname must not contain null characters")),
        _ if host.is_empty() || host.starts_with('.') => {
            Err(value_error("server_hostname cannot be an empty string or start with a leading dot."))
        }
        _ if host.len() > LONGEST_HOST_NAME => Err(value_error("server_hostname is too long")),
        _ => Ok(host.into()),
    }
}

impl Connection {
    pub fn create(
        context: &Ref<Context>,
        transport: Transport,
        is_server: bool,
        host: Option<&str>,
        [owner, session]: [Option<&Value>; 2],
        t: &mut Thread,
    ) -> PyResult<Ref<Connection>> {
        let (settings, host) = (context.settings(), host.map(check_host).transpose()?);
        let misuse = match (is_server, settings.protocol) {
            (true, PROTOCOL_TLS_CLIENT) => Some("Cannot create a server socket with a PROTOCOL_TLS_CLIENT context"),
            (false, PROTOCOL_TLS_SERVER) => Some("Cannot create a client socket with a PROTOCOL_TLS_SERVER context"),
            _ => None,
        };
        if let Some(misuse) = misuse {
            return Err(Failure::plain(SSL_ERROR_SSL, misuse).raised(t));
        }
        // `wrap_socket` has checked this. CPython's `wrap_bio` does not, and then accepts any host's certificate.
        if !is_server && settings.check_hostname && host.is_none() {
            return Err(value_error("check_hostname requires server_hostname"));
        }
        if is_server && settings.post_handshake_auth && settings.verify_mode != CERT_NONE {
            return Err(unsupported("post-handshake authentication"));
        }
        let mut engine = Engine::new(settings, is_server);
        engine.transcript.messages = context.message_callback.get().map(|_| Vec::new());
        let connection = Ref::new(Connection {
            transport,
            first_context: context.clone(),
            later_context: Slot::default(),
            owner: Slot::default(),
            is_server,
            host,
            engine: engine.into(),
            is_established: false.into(),
            writing: StreamLock::default(),
            unfinished_write: Mutex::default(),
            _charge: memory::Charge::checked(FOOTPRINT)?,
        });
        owner.map(|owner| connection.set_owner(owner, t)).transpose()?;
        session.map(|session| connection.set_session(session)).transpose()?;
        Ok(connection)
    }

    pub fn current_context(&self) -> Ref<Context> {
        self.later_context.get_as().unwrap_or_else(|| self.first_context.clone())
    }

    /// What callbacks get as the connection.
    pub fn visible_object(&self, t: &mut Thread) -> Option<Value> {
        self.owner(t).or_else(|| self.transport.socket(t).map(Value::from))
    }

    pub fn is_resumed(&self) -> bool {
        self.engine.lock().agreement.as_ref().is_some_and(|agreement| agreement.is_resumed)
    }

    fn begin(&self, name: &'static str, t: &mut Thread) -> PyResult<Operation<'_>> {
        self.transport.begin(name, &self.engine, t)
    }

    fn negotiated_cipher(&self) -> Option<&'static Cipher> {
        Cipher::of(self.engine.lock().connection()?.negotiated_cipher_suite()?.suite())
    }

    fn peer_chain(&self) -> Option<Chain> {
        Some(self.engine.lock().connection()?.peer_certificates()?.iter().map(|der| der.to_vec()).collect())
    }

    /// Sends `data` from `encrypted` on, which it advances.
    fn send(operation: &Operation<'_>, data: &BytesLike, encrypted: &mut usize, t: &mut Thread) -> PyResult<()> {
        if *encrypted > 0 {
            operation.complete(t, |engine, wire| engine.flush(wire).map(Some))?;
        }
        loop {
            let part = data.snapshot_part(*encrypted, WRITE_STEP, t)?;
            let mut unsent = Some(&part[..]);
            operation.complete(t, |engine, wire| {
                if let Some(part) = unsent.take() {
                    engine.encrypt(part, wire)?;
                    *encrypted += part.len();
                }
                engine.flush(wire).map(Some)
            })?;
            if *encrypted >= data.len() {
                return Ok(());
            }
            t.poll()?;
        }
    }
}

#[methods]
impl Connection {
    fn do_handshake(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        Connection::establish(this, &this.begin("handshake", t)?, t)
    }

    /// Give at most `size` bytes, or put them in `buffer` and give their count.
    fn read(this: &Ref<Self>, size: isize, buffer: Option<WritableBuffer>, t: &mut Thread) -> PyResult<Value> {
        let size = match (usize::try_from(size), &buffer) {
            (Ok(size @ 1..), Some(buffer)) => size.min(buffer.len()),
            (_, Some(buffer)) => buffer.len(),
            (size, None) => size.map_err(|_| value_error("size should not be negative"))?,
        };
        let mut bytes = Vec::new();
        if size > 0 {
            let operation = this.begin("read", t)?;
            Connection::establish(this, &operation, t)?;
            bytes = operation.complete(t, |engine, wire| engine.read(size, wire))?;
        }
        Ok(match buffer {
            Some(buffer) => deliver(&bytes, &buffer, t)?.into(),
            None => Bytes::new(&bytes)?.into(),
        })
    }

    /// Send all of the bytes, and give their count. If this raises, call it again with the same bytes.
    fn write(this: &Ref<Self>, b: BytesLike, t: &mut Thread) -> PyResult<usize> {
        let operation = this.begin("write", t)?;
        Connection::establish(this, &operation, t)?;
        let _turn = this.writing.hold(this.as_value(), t)?;
        let earlier = *this.unfinished_write.lock();
        let mut encrypted = earlier.encrypted;
        if encrypted > 0 && Progress::of(&b, encrypted, t)? != earlier {
            return Err(Failure::ssl("BAD_WRITE_RETRY", "an unfinished write must be repeated first").raised(t));
        }
        let sent = Connection::send(&operation, &b, &mut encrypted, t);
        // After any other error of the system or the protocol, a repeat can only fail again.
        let is_resumable = sent.as_ref().is_err_and(super::errors::leaves_connection_usable);
        let progress = if is_resumable { Progress::of(&b, encrypted, t)? } else { Progress::default() };
        *this.unfinished_write.lock() = progress;
        sent.map(|()| encrypted)
    }

    /// Close the TLS layer in both directions, and give the socket beneath it.
    fn shutdown(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        let (writing, turn) = (this.begin("write", t)?, this.writing.hold(this.as_value(), t)?);
        writing.complete(t, |engine, wire| engine.close(wire).map(Some))?;
        drop(turn);
        this.begin("read", t)?.complete(t, Engine::await_close)?;
        Ok(this.transport.socket(t).map(Value::from))
    }

    /// How many bytes can be read without waiting for the transport.
    fn pending(&self) -> usize {
        self.engine.lock().readable
    }

    /// The peer's certificate as DER, or as a dictionary that is empty unless the certificate was verified.
    fn getpeercert(&self, #[default(false)] der: bool, t: &mut Thread) -> PyResult<Value> {
        let verify_mode = {
            let engine = self.engine.lock();
            engine.agreement.as_ref().map(|_| engine.settings.verify_mode)
        };
        let verify_mode = verify_mode.ok_or_else(|| value_error("handshake not done yet"))?;
        match self.peer_chain().as_deref() {
            None | Some([]) => Ok(Value::NONE),
            Some([leaf, ..]) if der => Ok(Bytes::new(leaf)?.into()),
            Some(_) if verify_mode == CERT_NONE => Ok(Dict::new().into()),
            Some([leaf, ..]) => describe(leaf, t),
        }
    }

    fn get_unverified_chain(&self) -> PyResult<Option<Vec<Value>>> {
        self.peer_chain().as_deref().map(CertificateObject::list).transpose()
    }

    /// The chain up to a trusted certificate. Under `CERT_NONE` it is the chain that the peer sent.
    fn get_verified_chain(&self) -> PyResult<Option<Vec<Value>>> {
        let (verify_mode, chain) = {
            let engine = self.engine.lock();
            // Until the handshake ends, the peer has not shown that the certificate is its own.
            (engine.settings.verify_mode, engine.verified_chain.clone().filter(|_| engine.agreement.is_some()))
        };
        let chain = if verify_mode == CERT_NONE { self.peer_chain() } else { chain };
        chain.as_deref().map(CertificateObject::list).transpose()
    }

    fn get_channel_binding(
        &self,
        #[named]
        #[default("tls-unique")]
        cb_type: &str,
    ) -> PyResult<Option<Vec<u8>>> {
        match cb_type {
            "tls-unique" => {
                Ok(self.engine.lock().agreement.as_ref().and_then(|agreed| agreed.tls_unique).map(Vec::from))
            }
            _ => Err(value_error(format!("'{cb_type}' channel binding type not implemented"))),
        }
    }

    fn cipher(&self) -> Option<Value> {
        self.negotiated_cipher().map(Cipher::summary)
    }

    /// The ciphers that both ends have, which only a server knows.
    fn shared_ciphers(&self) -> Option<Vec<Value>> {
        let shared: Vec<_> = {
            let engine = self.engine.lock();
            engine.settings.ciphers().filter(|cipher| engine.client_ciphers.contains(&cipher.suite.suite())).collect()
        };
        (!shared.is_empty()).then(|| shared.into_iter().map(Cipher::summary).collect())
    }

    fn version(&self) -> Option<&'static str> {
        self.engine.lock().agreement.as_ref()?;
        self.negotiated_cipher().map(Cipher::protocol)
    }

    fn selected_alpn_protocol(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.engine.lock().connection()?.alpn_protocol()?).into())
    }

    /// `None`, since rustls never compresses.
    fn compression(&self) {}

    fn verify_client_post_handshake(&self) -> PyResult<()> {
        Err(unsupported("post-handshake authentication"))
    }

    #[getter]
    fn context(&self) -> Ref<Context> {
        self.current_context()
    }

    /// A new context affects only a handshake that has not yet used the settings.
    #[setter]
    fn set_context(&self, context: &Value, t: &mut Thread) -> PyResult<()> {
        let context = context.downcast::<Context>().ok_or_else(|| type_error("The value must be a SSLContext"))?;
        self.later_context.set(context, t);
        let (settings, mut engine) = (context.settings(), self.engine.lock());
        if engine.connection().is_none() {
            engine.settings = engine.settings.switched_to(&settings).into();
        }
        Ok(())
    }

    #[getter]
    fn server_side(&self) -> bool {
        self.is_server
    }

    #[getter]
    fn server_hostname(&self) -> Option<&str> {
        self.host.as_deref()
    }

    #[getter]
    fn owner(&self, t: &mut Thread) -> Option<Value> {
        self.owner.get_as::<WeakRef>()?.get(t)
    }

    #[setter]
    fn set_owner(&self, owner: &Value, t: &mut Thread) -> PyResult<()> {
        WeakRef::create(WeakRef::class(), owner, None, t).map(|owner| self.owner.set(owner, t))
    }

    #[getter]
    fn session(&self) -> Option<Ref<Session>> {
        let state = {
            let engine = self.engine.lock();
            engine.agreement.as_ref().map(|agreement| &agreement.session).or(engine.offered.as_ref())?.clone()
        };
        Some(Ref::new(Session { context: self.current_context(), state }))
    }

    #[setter]
    fn set_session(&self, session: &Value) -> PyResult<()> {
        let session = session.downcast::<Session>().ok_or_else(|| type_error("Value is not a SSLSession."))?;
        if !session.context.is(&self.current_context()) {
            return Err(value_error("Session refers to a different SSLContext."));
        }
        if self.is_server {
            return Err(value_error("Cannot set session for server-side SSLSocket."));
        }
        let mut engine = self.engine.lock();
        if engine.connection().is_some() {
            drop(engine);
            return Err(value_error("Cannot set session after handshake."));
        }
        engine.offered = Some(session.state.clone());
        Ok(())
    }

    #[getter]
    fn session_reused(&self) -> bool {
        self.is_resumed()
    }
}
