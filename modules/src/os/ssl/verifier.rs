//! How rustls asks whether to accept a peer.

use std::cell::Cell;
use std::fmt;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::verify_tls13_signature_with_raw_key;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use super::chains::{Chain, Policy, is_signed_by};
use super::constants::{CERT_NONE, CERT_REQUIRED};
use super::errors::Rejection;
use super::settings::PROVIDER;
use super::x509::Certificate;

thread_local! {
    /// The details of this thread's last verification, which rustls has no way to pass on. They cannot be kept in the
    /// verifier, since the connections that resume a session must share that.
    static VERDICT: Cell<Option<Result<Chain, Rejection>>> = const { Cell::new(None) };
}

/// Call it straight after each call of rustls that may have verified a peer.
pub fn take_verdict() -> Option<Result<Chain, Rejection>> {
    VERDICT.take()
}

#[derive(PartialEq)]
pub struct Verifier {
    pub mode: i32,
    pub policy: Policy,
}

impl fmt::Debug for Verifier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Verifier")
    }
}

impl Verifier {
    fn verify(&self, leaf: &[u8], others: &[CertificateDer<'_>], now: UnixTime) -> Result<(), Error> {
        if self.mode == CERT_NONE {
            return Ok(());
        }
        let verdict = self.policy.verify(leaf, others, now);
        // The kind of error chooses the alert that the peer gets.
        let result = verdict.as_ref().map(drop).map_err(|rejection| match rejection.0 {
            2 | 3 | 18..=22 | 25 | 79 => CertificateError::UnknownIssuer,
            7 | 8 => CertificateError::BadSignature,
            10 | 12 => CertificateError::Expired,
            23 => CertificateError::Revoked,
            26 => CertificateError::InvalidPurpose,
            _ => CertificateError::BadEncoding,
        });
        VERDICT.set(Some(verdict));
        Ok(result?)
    }
}

/// rustls's own checks of handshake signatures refuse certificates of version 1, so they get only the key.
fn public_key<'a>(certificate: &'a CertificateDer<'_>) -> Result<&'a [u8], Error> {
    Ok(Certificate::parse(certificate).ok_or(CertificateError::BadEncoding)?.public_key)
}

/// The methods that both kinds of verifier have. The peer must own its certificate's key even under `CERT_NONE`.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let schemes = PROVIDER.signature_verification_algorithms.mapping.iter();
            let algorithms = schemes.filter(|scheme| scheme.0 == signed.scheme).flat_map(|scheme| scheme.1);
            match is_signed_by(public_key(certificate)?, algorithms, message, signed.signature()) {
                true => Ok(HandshakeSignatureValid::assertion()),
                false => Err(CertificateError::BadSignature.into()),
            }
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let key = public_key(certificate)?.into();
            verify_tls13_signature_with_raw_key(message, &key, signed, &PROVIDER.signature_verification_algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            PROVIDER.signature_verification_algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _stapled_status: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verify(leaf, others, now).map(|()| ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for Verifier {
    fn offer_client_auth(&self) -> bool {
        self.mode != CERT_NONE
    }

    fn client_auth_mandatory(&self) -> bool {
        self.mode == CERT_REQUIRED
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.verify(leaf, others, now).map(|()| ClientCertVerified::assertion())
    }

    signature_checks!();
}
