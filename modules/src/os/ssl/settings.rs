//! A context's settings, and the rustls configuration that they give for one connection.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustls::client::{ResolvesClientCert, Resumption, Tls12Resumption};
use rustls::crypto::{CryptoProvider, SupportedKxGroup, ring};
use rustls::pki_types::ServerName;
use rustls::server::{
    ClientHello, NoServerSessionStorage, ProducesTickets, ResolvesServerCert, ServerSessionMemoryCache,
};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ServerConfig, SignatureScheme, SupportedProtocolVersion, version};

use super::chains::Policy;
use super::ciphers::{Cipher, TLS12_CIPHERS, TLS13_CIPHERS};
use super::constants::*;
use super::errors::Failure;
use super::session::Tickets;
use super::trust::TrustStore;
use super::verifier::Verifier;
use super::x509::Certificate;

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with only a C compiler")]
pub static PROVIDER: LazyLock<CryptoProvider> = LazyLock::new(ring::default_provider);

const CACHED_SESSIONS: usize = 256;
const LONGEST_CHAIN: usize = 8;

/// What lets clients resume their sessions with a server.
type ServerSessions = (Arc<dyn ProducesTickets>, Arc<ServerSessionMemoryCache>);

#[derive(Clone)]
pub struct Settings {
    pub protocol: i32,
    pub verify_mode: i32,
    pub check_hostname: bool,
    pub verify_flags: u64,
    pub host_flags: u32,
    pub options: u64,
    pub minimum_version: i32,
    pub maximum_version: i32,
    pub tls12_ciphers: Vec<&'static Cipher>,
    pub group: Option<&'static dyn SupportedKxGroup>,
    pub alpn_protocols: Vec<Vec<u8>>,
    /// At most one for each kind of key, and the latest first.
    pub identities: Vec<Arc<CertifiedKey>>,
    pub tickets: usize,
    pub post_handshake_auth: bool,
    pub store: Arc<TrustStore>,
    /// By verify mode and flags. A resumed client is not verified again, so it may resume only under the same rules.
    server_sessions: Arc<Mutex<HashMap<(i32, u64), ServerSessions>>>,
}

/// The certificates that one end can present.
#[derive(Debug)]
pub struct Identities {
    pub loaded: Vec<Arc<CertifiedKey>>,
    /// The same, each with any issuers that the trust store could add.
    completed: Vec<Arc<CertifiedKey>>,
}

impl Identities {
    fn choose(&self, schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.completed.iter().find(|identity| identity.key.choose_scheme(schemes).is_some()).cloned()
    }
}

impl ResolvesClientCert for Identities {
    fn resolve(&self, _issuers: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.choose(schemes)
    }

    fn has_certs(&self) -> bool {
        !self.completed.is_empty()
    }
}

impl ResolvesServerCert for Identities {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        // Given a key that does not suit, rustls says what the two ends lack in common.
        self.choose(hello.signature_schemes()).or_else(|| self.completed.first().cloned())
    }
}

impl Settings {
    /// Settings that share nothing mutable with these: no session, and a trust store of their own.
    pub fn independent_copy(&self) -> Settings {
        Settings { server_sessions: Arc::default(), store: TrustStore::clone(&self.store).into(), ..self.clone() }
    }

    pub fn new(protocol: i32) -> Settings {
        let is_client = protocol == PROTOCOL_TLS_CLIENT;
        Settings {
            protocol,
            verify_mode: if is_client { CERT_REQUIRED } else { CERT_NONE },
            check_hostname: is_client,
            verify_flags: VERIFY_X509_TRUSTED_FIRST,
            host_flags: HOSTFLAG_NO_PARTIAL_WILDCARDS,
            options: OP_ALL
                | OP_NO_SSLv3
                | OP_NO_COMPRESSION
                | OP_CIPHER_SERVER_PREFERENCE
                | OP_ENABLE_MIDDLEBOX_COMPAT,
            minimum_version: PROTO_TLSv1_2,
            maximum_version: PROTO_MAXIMUM_SUPPORTED,
            tls12_ciphers: TLS12_CIPHERS.iter().collect(),
            group: None,
            alpn_protocols: Vec::new(),
            identities: Vec::new(),
            tickets: 2,
            post_handshake_auth: false,
            store: Arc::default(),
            server_sessions: Arc::default(),
        }
    }

    /// The settings of a connection that began with these, and was then given another context. Its checks get no weaker.
    pub fn switched_to(&self, other: &Settings) -> Settings {
        let banned = |version, option| if self.allows(version, option) { 0 } else { option };
        Settings {
            verify_mode: self.verify_mode.max(other.verify_mode),
            check_hostname: self.check_hostname || other.check_hostname,
            verify_flags: self.verify_flags | (other.verify_flags & !VERIFY_X509_PARTIAL_CHAIN),
            host_flags: self.host_flags | other.host_flags,
            options: other.options | banned(PROTO_TLSv1_2, OP_NO_TLSv1_2) | banned(PROTO_TLSv1_3, OP_NO_TLSv1_3),
            ..other.clone()
        }
    }

    pub fn has_fixed_version(&self) -> bool {
        !matches!(self.protocol, PROTOCOL_TLS | PROTOCOL_TLS_CLIENT | PROTOCOL_TLS_SERVER)
    }

    /// `ban` is the option that turns `version` off.
    fn allows(&self, version: i32, ban: u64) -> bool {
        (!self.has_fixed_version() || (self.protocol, version) == (PROTOCOL_TLSv1_2, PROTO_TLSv1_2))
            && self.options & ban == 0
            && self.minimum_version <= version
            && (self.maximum_version == PROTO_MAXIMUM_SUPPORTED || version <= self.maximum_version)
    }

    pub fn ciphers(&self) -> impl Iterator<Item = &'static Cipher> {
        TLS13_CIPHERS.iter().chain(self.tls12_ciphers.iter().copied())
    }

    fn provider(&self) -> Result<(Arc<CryptoProvider>, Vec<&'static SupportedProtocolVersion>), Failure> {
        let versions = [
            self.allows(PROTO_TLSv1_3, OP_NO_TLSv1_3).then_some(&version::TLS13),
            (self.allows(PROTO_TLSv1_2, OP_NO_TLSv1_2) && !self.tls12_ciphers.is_empty()).then_some(&version::TLS12),
        ];
        let versions: Vec<_> = versions.into_iter().flatten().collect();
        if versions.is_empty() {
            return Err(Failure::ssl("NO_PROTOCOLS_AVAILABLE", "the settings rule out both TLS 1.2 and TLS 1.3"));
        }
        let suites = self.ciphers().map(|cipher| *cipher.suite);
        let cipher_suites = suites.filter(|suite| versions.contains(&suite.version())).collect();
        let kx_groups = self.group.map_or_else(|| PROVIDER.kx_groups.clone(), |group| vec![group]);
        Ok((Arc::new(CryptoProvider { cipher_suites, kx_groups, ..*PROVIDER }), versions))
    }

    /// As in OpenSSL, a certificate that was loaded alone is sent with the issuers that the trust store has.
    fn complete(&self, identity: &Arc<CertifiedKey>) -> Arc<CertifiedKey> {
        if identity.cert.len() > 1 {
            return identity.clone();
        }
        let mut chain = identity.cert.clone();
        while chain.len() < LONGEST_CHAIN
            && let Some(last) = chain.last().and_then(|der| Certificate::parse(der))
            && !last.is_self_signed()
            && let Some(issuer) = self.store.named(last.issuer).pop()
        {
            chain.push((*issuer).clone());
        }
        Arc::new(CertifiedKey::new(chain, identity.key.clone()))
    }

    fn identities(&self) -> Identities {
        let completed = self.identities.iter().map(|identity| self.complete(identity)).collect();
        Identities { loaded: self.identities.clone(), completed }
    }

    fn verifier(&self, peer_is_server: bool, host: Option<&str>) -> Verifier {
        let (store, flags, host_flags) = (self.store.clone(), self.verify_flags, self.host_flags);
        let host = host.filter(|_| self.check_hostname).map(String::from);
        Verifier { mode: self.verify_mode, policy: Policy { store, peer_is_server, flags, host, host_flags } }
    }

    /// A revocation list may have arrived since a session began, and resuming would skip it.
    fn allows_resumption(&self) -> bool {
        self.verify_flags & VERIFY_CRL_CHECK_LEAF == 0
    }

    /// Also gives the name to send, and where the connection keeps its tickets. It may read files, so call it detached.
    pub fn for_client(
        &self,
        host: Option<&str>,
        offered: Option<&Arc<Tickets>>,
    ) -> Result<(ClientConfig, ServerName<'static>, Arc<Tickets>), Failure> {
        if self.check_hostname && host.is_none() {
            return Err(Failure::plain(SSL_ERROR_SSL, "check_hostname requires server_hostname"));
        }
        let fresh = Tickets::new(host, self.verifier(true, host), self.identities());
        let offered = offered.filter(|offered| self.allows_resumption() && offered.has_terms_of(&fresh));
        let tickets = offered.cloned().unwrap_or_else(|| Arc::new(fresh));
        let (provider, versions) = self.provider()?;
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)?
            .dangerous()
            .with_custom_certificate_verifier(tickets.verifier.clone())
            .with_client_cert_resolver(tickets.identities.clone());
        config.alpn_protocols = self.alpn_protocols.clone();
        config.resumption = Resumption::store(tickets.clone()).tls12_resumption(match self.options & OP_NO_TICKET {
            0 => Tls12Resumption::SessionIdOrTickets,
            _ => Tls12Resumption::SessionIdOnly,
        });
        // rustls needs a name, but sends none that is an address. The verifier has its own copy of the real one.
        let name = host.and_then(|host| ServerName::try_from(host.to_owned()).ok());
        Ok((config, name.unwrap_or(ServerName::IpAddress(Ipv4Addr::UNSPECIFIED.into())), tickets))
    }

    /// It may read files, so call it detached.
    pub fn for_server(&self, hello: &ClientHello<'_>) -> Result<ServerConfig, Failure> {
        if self.identities.is_empty() {
            return Err(Failure::ssl("NO_SHARED_CIPHER", "the server has no certificate"));
        }
        let (provider, versions) = self.provider()?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)?
            .with_client_cert_verifier(Arc::new(self.verifier(false, None)))
            .with_cert_resolver(Arc::new(self.identities()));
        config.ignore_client_order = self.options & OP_CIPHER_SERVER_PREFERENCE != 0;
        // rustls refuses a client with no protocol in common, and Python goes on without one.
        let is_offered = |ours: &&Vec<u8>| hello.alpn().into_iter().flatten().any(|theirs| theirs == *ours);
        config.alpn_protocols.extend(self.alpn_protocols.iter().find(is_offered).cloned());
        if !self.allows_resumption() {
            (config.session_storage, config.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
            return Ok(config);
        }
        let (mut sessions, rules) = (self.server_sessions.lock(), (self.verify_mode, self.verify_flags));
        let (ticketer, cache) = match sessions.get(&rules) {
            Some(known) => known.clone(),
            None => {
                let fresh = (ring::Ticketer::new()?, ServerSessionMemoryCache::new(CACHED_SESSIONS));
                sessions.entry(rules).or_insert(fresh).clone()
            }
        };
        (config.session_storage, config.send_tls13_tickets) = (cache, self.tickets);
        if self.options & OP_NO_TICKET == 0 {
            config.ticketer = ticketer;
        }
        Ok(config)
    }
}
