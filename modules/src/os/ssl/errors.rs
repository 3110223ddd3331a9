//! `SSLError` and its subclasses. Programs match on `reason` and on messages, so both follow OpenSSL.

use pyweft_objects::exceptions::{OSError, ValueError};
use pyweft_objects::prelude::*;
use rustls::{AlertDescription, CertificateError, Error, PeerIncompatible};

use super::constants::*;

/// An error in the TLS layer.
#[class(name = "SSLError", module = "ssl", base = OSError, subclassable, methods)]
pub struct SslError;

#[methods]
impl SslError {
    fn __str__(this: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
        match this.get_attr(name!("strerror"), t)?.into_ref::<Str>() {
            Ok(description) => Ok(description),
            Err(_) => this.get_attr(name!("args"), t)?.str(t),
        }
    }
}

/// A certificate could not be verified.
#[class(name = "SSLCertVerificationError", module = "ssl", base = SslError, second_base = ValueError, subclassable)]
pub struct VerificationError;

/// The connection was closed cleanly.
#[class(name = "SSLZeroReturnError", module = "ssl", base = SslError, subclassable)]
pub struct ZeroReturnError;

/// The operation can go on once more data has arrived.
#[class(name = "SSLWantReadError", module = "ssl", base = SslError, subclassable)]
pub struct WantReadError;

/// The operation can go on once more data can be sent.
#[class(name = "SSLWantWriteError", module = "ssl", base = SslError, subclassable)]
pub struct WantWriteError;

/// A system call failed beneath the TLS layer.
#[class(name = "SSLSyscallError", module = "ssl", base = SslError, subclassable)]
pub struct SyscallError;

/// The connection ended without being closed.
#[class(name = "SSLEOFError", module = "ssl", base = SslError, subclassable)]
pub struct EofError;

/// Why a certificate was refused: OpenSSL's `X509_V_ERR` number, and a message.
#[derive(Clone, Debug)]
pub struct Rejection(pub i32, pub String);

/// An `SSLError` that is not yet a Python object, so that a detached thread can make it and a connection can keep it.
#[derive(Clone)]
pub struct Failure {
    number: i32,
    /// The library and the reason.
    origin: Option<(&'static str, String)>,
    message: String,
    rejection: Option<Rejection>,
}

impl Failure {
    pub fn plain(number: i32, message: &str) -> Failure {
        Failure { number, origin: None, message: message.into(), rejection: None }
    }

    /// The message is the reason in words, and then any `detail`.
    pub fn of(library: &'static str, reason: &str, detail: &str) -> Failure {
        let (words, separator) = (reason.to_lowercase().replace('_', " "), if detail.is_empty() { "" } else { ": " });
        let message = format!("[{library}: {reason}] {words}{separator}{detail}");
        Failure { number: SSL_ERROR_SSL, origin: Some((library, reason.into())), message, rejection: None }
    }

    pub fn ssl(reason: &str, detail: &str) -> Failure {
        Failure::of("SSL", reason, detail)
    }

    /// A file of keys or certificates is unusable.
    pub fn pem(detail: &str) -> Failure {
        Failure { message: format!("[SSL] PEM lib: {detail}"), ..Failure::ssl("PEM_LIB", "") }
    }

    pub fn unexpected_end() -> Failure {
        let message = "[SSL: UNEXPECTED_EOF_WHILE_READING] EOF occurred in violation of protocol".into();
        Failure { number: SSL_ERROR_EOF, message, ..Failure::ssl("UNEXPECTED_EOF_WHILE_READING", "") }
    }

    pub fn closed() -> Failure {
        Failure::plain(SSL_ERROR_ZERO_RETURN, "TLS/SSL connection has been closed (EOF)")
    }

    pub fn raised(&self, t: &mut Thread) -> Raised {
        self.exception(t).map_or_else(|raised| raised, Raised::from_exception)
    }

    fn exception(&self, t: &mut Thread) -> PyResult<Ref<BaseException>> {
        let class = match self.number {
            _ if self.rejection.is_some() => VerificationError::class(),
            SSL_ERROR_WANT_READ => WantReadError::class(),
            SSL_ERROR_WANT_WRITE => WantWriteError::class(),
            SSL_ERROR_ZERO_RETURN => ZeroReturnError::class(),
            SSL_ERROR_EOF => EofError::class(),
            _ => SslError::class(),
        };
        let exception = Raised::instantiate(class.as_value(), &[self.number.into(), self.message.as_str().into()], t)?;
        let (object, origin) = (exception.as_value(), self.origin.as_ref());
        object.set_attr(name!("reason"), origin.map(|origin| origin.1.as_str()), t)?;
        object.set_attr(name!("library"), origin.map(|origin| origin.0), t)?;
        if let Some(Rejection(code, message)) = &self.rejection {
            object.set_attr(name!("verify_code"), *code, t)?;
            object.set_attr(name!("verify_message"), message.as_str(), t)?;
        }
        Ok(exception)
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Failure {
        let failure = Failure::ssl("CERTIFICATE_VERIFY_FAILED", &rejection.1);
        Failure { rejection: Some(rejection), ..failure }
    }
}

fn alert_reason(alert: AlertDescription) -> String {
    let prefix = match u8::from(alert) {
        10 | 20 | 30 | 40..=47 => "SSLV3_ALERT",
        109 | 116 => "TLSV13_ALERT",
        110..=114 => "TLSV1",
        _ => "TLSV1_ALERT",
    };
    let mut reason = String::from(prefix);
    let name = match alert {
        AlertDescription::UnknownCA => "UnknownCa",
        AlertDescription::UnknownPSKIdentity => "UnknownPskIdentity",
        AlertDescription::UnrecognisedName => "UnrecognizedName",
        _ => alert.as_str().unwrap_or("Unknown"),
    };
    for letter in name.chars() {
        reason.extend(letter.is_ascii_uppercase().then_some('_'));
        reason.push(letter.to_ascii_uppercase());
    }
    reason
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        use PeerIncompatible::*;
        let reason = match &error {
            Error::AlertReceived(alert) => return Failure::ssl(&alert_reason(*alert), ""),
            Error::InvalidCertificate(CertificateError::BadSignature) => {
                return Failure::ssl(
                    "BAD_SIGNATURE",
                    "the peer's signature is wrong, or its RSA key is under 2048 bits",
                );
            }
            Error::InvalidCertificate(_) => return Rejection(1, error.to_string()).into(),
            Error::NoCertificatesPresented => "PEER_DID_NOT_RETURN_A_CERTIFICATE",
            Error::DecryptError => "DECRYPTION_FAILED_OR_BAD_RECORD_MAC",
            Error::InappropriateMessage { .. } | Error::InappropriateHandshakeMessage { .. } => "UNEXPECTED_MESSAGE",
            Error::InvalidMessage(_) => "BAD_PACKET",
            Error::PeerSentOversizedRecord => "PACKET_LENGTH_TOO_LONG",
            Error::PeerIncompatible(NoCipherSuitesInCommon) => "NO_SHARED_CIPHER",
            Error::PeerIncompatible(NoKxGroupsInCommon) => "NO_SHARED_GROUPS",
            Error::PeerIncompatible(NoSignatureSchemesInCommon) => "NO_SHARED_SIGNATURE_ALGORITHMS",
            Error::PeerIncompatible(
                ServerDoesNotSupportTls12Or13
                | ServerTlsVersionIsDisabledByOurConfig
                | SupportedVersionsExtensionRequired
                | Tls12NotOffered
                | Tls12NotOfferedOrEnabled,
            ) => "UNSUPPORTED_PROTOCOL",
            Error::PeerIncompatible(_) | Error::PeerMisbehaved(_) => "SSL_HANDSHAKE_FAILURE",
            _ => "INTERNAL_ERROR",
        };
        Failure::ssl(reason, &error.to_string())
    }
}

pub trait OrRaise<T> {
    fn or_raise(self, t: &mut Thread) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Failure> {
    fn or_raise(self, t: &mut Thread) -> PyResult<T> {
        self.map_err(|failure| failure.raised(t))
    }
}

/// The error for a feature of OpenSSL that rustls lacks.
pub fn unsupported(feature: &str) -> Raised {
    Raised::new::<exceptions::NotImplementedError>(format!("pyweft does not support {feature}"))
}

/// Whether a write that raised this can be repeated: it would have blocked, timed out or was interrupted.
pub fn leaves_connection_usable(raised: &Raised) -> bool {
    !raised.is::<exceptions::ConnectionError>() && (raised.is::<WantWriteError>() || !raised.is::<SslError>())
}
