//! Whether a peer's certificates are to be trusted.
//!
//! webpki builds the path to a trusted certificate, and checks its signatures, constraints and revocation. This adds
//! what OpenSSL checks and webpki does not: key usages and identifiers, the trusted certificate, and `profile.rs`.
//! It also takes two kinds of leaf that webpki refuses and private networks use: one that is itself trusted, and one
//! that a trusted certificate issued directly but that is of version 1 or is marked as an authority.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use pkcs8::der::DateTime;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime};
use webpki::{
    EndEntityCert, Error, ExpirationPolicy, KeyUsage, RawPublicKeyEntity, RevocationCheckDepth,
    RevocationOptionsBuilder, VerifiedPath, anchor_from_trusted_cert,
};

use super::asn1::{Element, Time};
use super::constants::*;
use super::errors::Rejection;
use super::hosts::is_for_host;
use super::settings::PROVIDER;
use super::trust::{Der, TrustStore};
use super::x509::*;
use super::{constraints, profile};

const SERVER_PURPOSE: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 1];
const CLIENT_PURPOSE: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 2];
/// The extensions that list IP addresses and autonomous systems, which an issuer must have to delegate any.
const RESOURCES: [&[u8]; 2] = [&[0x2b, 6, 1, 5, 5, 7, 1, 7], &[0x2b, 6, 1, 5, 5, 7, 1, 8]];
/// The most trusted certificates that one verification considers.
const MOST_CANDIDATES: usize = 64;

/// The leaf, and then each issuer up to a trusted one.
pub type Chain = Vec<Vec<u8>>;

/// What a peer's certificates must satisfy.
pub struct Policy {
    pub store: Arc<TrustStore>,
    pub peer_is_server: bool,
    pub flags: u64,
    /// The name that the leaf must have, if names are checked.
    pub host: Option<String>,
    pub host_flags: u32,
}

impl PartialEq for Policy {
    fn eq(&self, other: &Policy) -> bool {
        let Policy { store, peer_is_server, flags, host, host_flags } = self;
        Arc::ptr_eq(store, &other.store)
            && (*peer_is_server, *flags, host, *host_flags)
                == (other.peer_is_server, other.flags, &other.host, other.host_flags)
    }
}

fn rejection(code: i32) -> Rejection {
    let message = match code {
        2 => "unable to get issuer certificate",
        3 => "unable to get certificate CRL",
        7 => "certificate signature failure",
        8 => "CRL signature failure",
        9 => "certificate is not yet valid",
        10 => "certificate has expired",
        12 => "CRL has expired",
        18 => "self-signed certificate",
        19 => "self-signed certificate in certificate chain",
        20 => "unable to get local issuer certificate",
        22 => "certificate chain too long",
        23 => "certificate revoked",
        25 => "path length constraint exceeded",
        26 => "unsuitable certificate purpose",
        34 => "unhandled critical extension",
        35 => "key usage does not include CRL signing",
        40 => "proxy certificates not allowed",
        41 => "invalid or inconsistent certificate extension",
        46 => "RFC 3779 resource not subset of parent's resources",
        47 => "permitted subtree violation",
        79 => "invalid CA certificate",
        80 => "Path length invalid for non-CA cert",
        82 => "Key usage keyCertSign invalid for non-CA cert",
        83 => "Issuer name empty",
        84 => "Subject name empty",
        85 => "Missing Authority Key Identifier",
        86 => "Missing Subject Key Identifier",
        87 => "Empty Subject Alternative Name extension",
        88 => "Subject empty and Subject Alt Name extension not critical",
        89 => "Basic Constraints of CA cert not marked critical",
        92 => "CA cert does not include key usage extension",
        93 => "Using cert extension requires at least X509v3",
        _ => "a certificate is damaged",
    };
    Rejection(code, message.into())
}

fn require(holds: bool, code: i32) -> Result<(), Rejection> {
    if holds { Ok(()) } else { Err(rejection(code)) }
}

fn parse(der: &[u8]) -> Result<Certificate<'_>, Rejection> {
    Certificate::parse(der).ok_or_else(|| rejection(1))
}

fn explain(error: Error) -> Rejection {
    rejection(match error {
        Error::UnknownRevocationStatus => 3,
        Error::InvalidSignatureForPublicKey => 7,
        Error::InvalidCrlSignatureForPublicKey => 8,
        Error::CertNotValidYet { .. } => 9,
        Error::CertExpired { .. } | Error::InvalidCertValidity => 10,
        Error::CrlExpired { .. } => 12,
        Error::UnknownIssuer => 20,
        Error::MaximumPathDepthExceeded => 22,
        Error::CertRevoked => 23,
        Error::PathLenConstraintViolated => 25,
        Error::RequiredEkuNotFoundContext(_) => 26,
        Error::UnsupportedCriticalExtension => 34,
        Error::IssuerNotCrlSigner => 35,
        Error::NameConstraintViolation => 47,
        Error::EndEntityUsedAsCa => 79,
        Error::UnsupportedSignatureAlgorithmContext(_) | Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            return Rejection(68, "the signature's algorithm is too weak, or is not supported".into());
        }
        other => return Rejection(1, format!("unusable certificate ({other})")),
    })
}

/// Whether one of `algorithms` finds `signature` to be the key's.
pub fn is_signed_by<'a>(
    public_key: &[u8],
    mut algorithms: impl Iterator<Item = &'a &'a dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    RawPublicKeyEntity::try_from(&SubjectPublicKeyInfoDer::from(public_key))
        .is_ok_and(|key| algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok()))
}

fn calendar_time(now: UnixTime) -> Result<Time, Rejection> {
    let now = DateTime::from_unix_duration(Duration::from_secs(now.as_secs())).map_err(|_| rejection(10))?;
    let [month, day, hour, minute, second] =
        [now.month(), now.day(), now.hour(), now.minutes(), now.seconds()].map(u16::from);
    Ok([now.year(), month, day, hour, minute, second])
}

impl Policy {
    fn has(&self, flags: u64) -> bool {
        self.flags & flags == flags
    }

    /// Whether a chain may end at this trusted certificate.
    fn is_anchor(&self, certificate: &Certificate<'_>) -> bool {
        self.has(VERIFY_X509_PARTIAL_CHAIN) || certificate.is_self_signed()
    }

    /// Checks that `issuer` may stand above `below`, which is the chain from the leaf up to it.
    fn check_issuer(&self, issuer: &Certificate<'_>, below: &[Certificate<'_>]) -> Result<(), Rejection> {
        let Some((issued, further)) = below.split_last() else { return Ok(()) };
        require(issued.identifies(issuer), 20)?;
        require(issuer.is_authority(), 79)?;
        require(issuer.longest_path().is_none_or(|longest| further.len() <= longest), 25)?;
        let mut subjects = below.iter().enumerate();
        require(subjects.all(|(depth, subject)| constraints::allows_subject(issuer, subject, depth == 0)), 47)?;
        let is_held = |kind: &&[u8]| issued.find_extension(kind).is_none() || issuer.find_extension(kind).is_some();
        require(!further.is_empty() || RESOURCES.iter().all(is_held), 46)?;
        let signs_list = self.has(if further.is_empty() { VERIFY_CRL_CHECK_LEAF } else { VERIFY_CRL_CHECK_CHAIN });
        require(!signs_list || issuer.allows_usage(SIGNS_REVOCATIONS), 35)
    }

    /// Checks all but the signatures, the constraints on alternative names and the revocation of a chain.
    fn check(&self, chain: &[&[u8]], now: UnixTime) -> Result<Chain, Rejection> {
        let now = calendar_time(now)?;
        let (purpose, usages, netscape_type) = match self.peer_is_server {
            true => (SERVER_PURPOSE, SIGNS_DATA | AGREES_KEYS | ENCIPHERS_KEYS, NETSCAPE_SERVER),
            false => (CLIENT_PURPOSE, SIGNS_DATA | AGREES_KEYS, NETSCAPE_CLIENT),
        };
        let certificates = chain.iter().map(|der| parse(der)).collect::<Result<Vec<_>, _>>()?;
        let mut host_flags = self.host_flags;
        for (depth, certificate) in certificates.iter().enumerate() {
            let is_last = depth + 1 == chain.len();
            profile::check(certificate).map_err(rejection)?;
            self.check_issuer(certificate, &certificates[..depth])?;
            // A common name with one label or a wildcard would escape the constraints.
            if depth > 0 && certificate.extension(NAME_CONSTRAINTS).is_some() {
                host_flags |= HOSTFLAG_NEVER_CHECK_SUBJECT;
            }
            if self.has(VERIFY_X509_STRICT) {
                profile::check_authority_is_marked(certificate).map_err(rejection)?;
            }
            let suits_leaf = certificate.allows_usage(usages) && certificate.has_netscape_type(netscape_type);
            require(certificate.allows_purpose(purpose) && (depth > 0 || suits_leaf), 26)?;
            if self.has(VERIFY_X509_STRICT) && chain.len() > 1 {
                profile::check_strictly(certificate, is_last).map_err(rejection)?;
            }
            // A trusted certificate that has an issuer may have been revoked, and no list is checked for it.
            require(!(is_last && self.has(VERIFY_CRL_CHECK_CHAIN)) || certificate.is_self_signed(), 3)?;
            require(certificate.not_before <= now, 9)?;
            require(now <= certificate.not_after, 10)?;
        }
        match self.host.as_deref().filter(|host| !is_for_host(&certificates[0], host, host_flags)) {
            Some(host) => {
                let is_address = host.parse::<std::net::IpAddr>().is_ok();
                let (code, kind) = if is_address { (64, "IP address") } else { (62, "Hostname") };
                Err(Rejection(code, format!("{kind} mismatch, certificate is not valid for '{host}'.")))
            }
            None => Ok(chain.iter().map(|der| der.to_vec()).collect()),
        }
    }

    /// The trusted certificates that could be in a chain with `presented`.
    fn candidates(&self, presented: &[Certificate<'_>]) -> Vec<Der> {
        let add_named = |name: Element<'_>, found: &mut Vec<Der>| {
            for certificate in self.store.named(name) {
                if found.len() < MOST_CANDIDATES && !found.contains(&certificate) {
                    found.push(certificate);
                }
            }
        };
        let (mut found, mut next) = (Vec::new(), 0);
        presented.iter().for_each(|certificate| add_named(certificate.issuer, &mut found));
        while let Some(der) = found.get(next).cloned() {
            if let Some(link) = Certificate::parse(&der).filter(|certificate| !self.is_anchor(certificate)) {
                add_named(link.issuer, &mut found);
            }
            next += 1;
        }
        found
    }

    /// Verifies a leaf that webpki cannot take, if one of `anchors` issued it.
    fn verify_direct(
        &self,
        leaf: &Certificate<'_>,
        anchors: &[&Certificate<'_>],
        now: UnixTime,
    ) -> Result<Chain, Rejection> {
        let limit =
            "a leaf that is of version 1, or is a CA, must come straight from a trusted CA with no name constraints";
        let mut outcome = Err(Rejection(20, format!("{}; {limit}", rejection(20).1)));
        for issuer in anchors.iter().filter(|anchor| anchor.subject.content == leaf.issuer.content) {
            let algorithms = PROVIDER.signature_verification_algorithms.all.iter();
            let algorithms = algorithms.filter(|known| *known.signature_alg_id() == *leaf.signature_algorithm);
            if outcome.is_err() && issuer.extension(NAME_CONSTRAINTS).is_none() {
                outcome = require(is_signed_by(issuer.public_key, algorithms, leaf.signed, leaf.signature), 7)
                    .and_then(|()| self.check_revocation_is_off())
                    .and_then(|()| self.check(&[leaf.der, issuer.der], now));
            }
        }
        outcome
    }

    /// Only webpki reads revocation lists, so the chains that bypass it fail when those must be checked.
    fn check_revocation_is_off(&self) -> Result<(), Rejection> {
        require(!self.has(VERIFY_CRL_CHECK_LEAF), 3)
    }

    /// Has webpki find a path from `leaf` through `links` to one of `anchors`.
    fn verify_path(
        &self,
        leaf: &Certificate<'_>,
        links: &[&Certificate<'_>],
        anchors: &[&Certificate<'_>],
        now: UnixTime,
    ) -> Result<Chain, Rejection> {
        let leaf_der = CertificateDer::from(leaf.der);
        let end = EndEntityCert::try_from(&leaf_der).map_err(explain)?;
        let link_ders: Vec<CertificateDer<'_>> = links.iter().map(|link| link.der.into()).collect();
        let anchor_ders: Vec<CertificateDer<'_>> = anchors.iter().map(|anchor| anchor.der.into()).collect();
        let (roots, root_ders): (Vec<_>, Vec<_>) =
            anchor_ders.iter().filter_map(|der| Some((anchor_from_trusted_cert(der).ok()?, der))).unzip();

        let checked = [leaf].into_iter().chain(links.iter().copied()).filter(|_| self.has(VERIFY_CRL_CHECK_LEAF));
        let (mut lists, today) = (Vec::new(), calendar_time(now)?);
        for certificate in checked {
            let known = self.store.revocation_lists(certificate.issuer);
            lists.extend(known.into_iter().filter(|list| list.covers(certificate, today)));
        }
        let lists: Vec<_> = lists.iter().map(|known| &known.list).collect();
        let depth = if self.has(VERIFY_CRL_CHECK_CHAIN) {
            RevocationCheckDepth::Chain
        } else {
            RevocationCheckDepth::EndEntity
        };
        let revocation = RevocationOptionsBuilder::new(&lists)
            .ok()
            .map(|options| options.with_depth(depth).with_expiration_policy(ExpirationPolicy::Enforce).build());

        // webpki tries another path when this refuses one. It can return only its own errors, so ours is kept here.
        let outcome = RefCell::new(None);
        let check_path = |path: &VerifiedPath<'_>| {
            let root = roots.iter().position(|root| std::ptr::eq(root, path.anchor())).ok_or(Error::UnknownIssuer)?;
            let links: Vec<_> = path.intermediate_certificates().map(|link| link.der()).collect();
            let chain: Vec<_> =
                [&leaf_der].into_iter().chain(&links).chain([root_ders[root]]).map(|der| &der[..]).collect();
            let revocation_is_known = if revocation.is_some() { Ok(()) } else { self.check_revocation_is_off() };
            let checked = revocation_is_known.and_then(|()| self.check(&chain, now));
            let verdict = if checked.is_ok() { Ok(()) } else { Err(Error::UnknownIssuer) };
            outcome.replace(Some(checked));
            verdict
        };
        let usage = if self.peer_is_server { KeyUsage::server_auth() } else { KeyUsage::client_auth() };
        let algorithms = PROVIDER.signature_verification_algorithms.all;
        let built = end.verify_for_usage(algorithms, &roots, &link_ders, now, usage, revocation, Some(&check_path));
        match (built.map(drop), outcome.take()) {
            (Ok(()), Some(Ok(chain))) => Ok(chain),
            (_, Some(Err(rejection))) => Err(rejection),
            (built, _) => Err(explain(built.err().unwrap_or(Error::UnknownIssuer))),
        }
    }

    /// It may read files, so call it detached.
    pub fn verify(&self, leaf: &[u8], others: &[CertificateDer<'_>], now: UnixTime) -> Result<Chain, Rejection> {
        let others = others.iter().filter_map(|der| Certificate::parse(der));
        let presented: Vec<_> = [parse(leaf)?].into_iter().chain(others).collect();
        let leaf = &presented[0];
        let is_trusted = self.is_anchor(leaf) && self.store.named(leaf.subject).iter().any(|der| der[..] == *leaf.der);
        if leaf.is_self_signed() {
            // It has no issuer that could revoke it.
            return require(is_trusted, 18).and_then(|()| self.check(&[leaf.der], now));
        }

        let candidates = self.candidates(&presented);
        let candidates: Vec<_> = candidates.iter().filter_map(|der| Certificate::parse(der)).collect();
        let (anchors, mut links): (Vec<_>, Vec<_>) = candidates.iter().partition(|trusted| self.is_anchor(trusted));
        let has_trusted_link = !links.is_empty();
        links.extend(&presented[1..]);
        let is_irregular = leaf.version < 3 || (leaf.is_authority() && leaf.extension(BASIC_CONSTRAINTS).is_some());
        let outcome = if is_irregular {
            self.verify_direct(leaf, &anchors, now)
        } else {
            self.verify_path(leaf, &links, &anchors, now)
        };
        match outcome {
            Err(Rejection(20, _)) if is_trusted => {
                self.check_revocation_is_off().and_then(|()| self.check(&[leaf.der], now))
            }
            Err(Rejection(20, _)) if !is_irregular && has_trusted_link => Err(rejection(2)),
            Err(Rejection(20, _)) if !is_irregular && presented.iter().any(Certificate::is_self_signed) => {
                Err(rejection(19))
            }
            outcome => outcome,
        }
    }
}
