//! What rustls does not report of a handshake. It is read from the messages that travel in the clear, and the secrets.

use std::io::Write;

use parking_lot::Mutex;
use rustls::{KeyLog, Tls12CipherSuite};

use super::asn1::hexadecimal;

pub const HEADER_LENGTH: usize = 5;

// The kinds of record.
pub const CHANGE_CIPHER_SPEC: u8 = 20;
pub const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
pub const APPLICATION_DATA: u8 = 23;

// The kinds of handshake message.
const HELLO_REQUEST: u8 = 0;
const SERVER_HELLO: u8 = 2;
const NEW_SESSION_TICKET: u8 = 4;
/// Where the length of the session's id is in a `ServerHello`.
const SESSION_ID_OFFSET: usize = 38;

/// The length of the record that starts with `header`, with the header.
pub fn record_length(header: &[u8]) -> usize {
    HEADER_LENGTH + usize::from(u16::from_be_bytes([header[3], header[4]]))
}

/// The arguments of `SSLContext._msg_callback`.
pub struct Message {
    pub is_ours: bool,
    pub version: u16,
    pub content_type: u16,
    pub message_type: u16,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
struct Direction {
    is_encrypted: bool,
    /// The start of a message that goes on in the next record.
    partial: Vec<u8>,
}

#[derive(Default)]
pub struct Transcript {
    /// The peer's, and ours.
    directions: [Direction; 2],
    /// The handshake messages that come before the first `Finished` of TLS 1.2.
    opening: Vec<u8>,
    pub session_id: Vec<u8>,
    pub ticket_lifetime: Option<u32>,
    /// Those that the message callback has yet to see, if there is such a callback.
    pub messages: Option<Vec<Message>>,
}

impl Transcript {
    /// `records` are whole ones.
    pub fn observe(&mut self, mut records: &[u8], is_ours: bool) {
        while records.len() >= HEADER_LENGTH
            && let Some((record, rest)) = records.split_at_checked(record_length(records))
        {
            self.observe_record(record, is_ours);
            records = rest;
        }
    }

    fn observe_record(&mut self, record: &[u8], is_ours: bool) {
        let (header, body) = record.split_at(HEADER_LENGTH);
        let mut report = |content_type: u16, message_type: u16, bytes: &[u8]| {
            if let Some(messages) = &mut self.messages {
                let version = u16::from_be_bytes([header[1], header[2]]);
                messages.push(Message { is_ours, version, content_type, message_type, bytes: bytes.into() });
            }
        };
        // `ssl` has numbers of its own above 0xff, for a header and for the one message that has no type.
        report(0x100, header[0].into(), header);
        let is_opening = self.directions.iter().all(|direction| !direction.is_encrypted);
        let direction = &mut self.directions[usize::from(is_ours)];
        match (header[0], body) {
            _ if direction.is_encrypted => {}
            (CHANGE_CIPHER_SPEC, _) => {
                direction.is_encrypted = true;
                report(CHANGE_CIPHER_SPEC.into(), 0x101, body);
            }
            (ALERT, &[_, description]) => report(ALERT.into(), description.into(), body),
            (HANDSHAKE, _) => direction.partial.extend_from_slice(body),
            _ => {}
        }
        while let [kind, high, middle, low, ..] = direction.partial[..]
            && let Some(message) = direction.partial.get(..4 + u32::from_be_bytes([0, high, middle, low]) as usize)
        {
            report(HANDSHAKE.into(), kind.into(), message);
            if is_opening && kind != HELLO_REQUEST {
                self.opening.extend_from_slice(message);
            }
            match (kind, message.get(SESSION_ID_OFFSET..)) {
                (SERVER_HELLO, Some([length, rest @ ..])) => {
                    self.session_id = rest.get(..usize::from(*length)).unwrap_or_default().into();
                }
                (NEW_SESSION_TICKET, _) => {
                    self.ticket_lifetime = message[4..].first_chunk().copied().map(u32::from_be_bytes);
                }
                _ => {}
            }
            let length = message.len();
            direction.partial.drain(..length);
        }
    }

    /// The channel binding of RFC 5929: the content of the first `Finished`, worked out as the handshake did.
    pub fn tls_unique(&self, suite: &Tls12CipherSuite, secrets: &Secrets, is_resumed: bool) -> [u8; 12] {
        let label = if is_resumed { b"server finished" } else { b"client finished" };
        let (digest, mut binding) = (suite.common.hash_provider.hash(&self.opening), [0; 12]);
        let master_secret = std::mem::take(&mut *secrets.master_secret.lock());
        suite.prf_provider.for_secret(&mut binding, &master_secret, label, digest.as_ref());
        binding
    }
}

/// Takes the secrets that rustls derives for one connection.
#[derive(Debug)]
pub struct Secrets {
    /// That of TLS 1.2, until the handshake is over.
    master_secret: Mutex<Vec<u8>>,
    /// The lines that are due in the key log, if the context has one.
    pub lines: Option<Mutex<Vec<u8>>>,
}

impl Secrets {
    pub fn new(are_logged: bool) -> Secrets {
        Secrets { master_secret: Mutex::default(), lines: are_logged.then(Mutex::default) }
    }
}

impl KeyLog for Secrets {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        if label == "CLIENT_RANDOM" {
            *self.master_secret.lock() = secret.into();
        }
        if let Some(lines) = &self.lines {
            let [client_random, secret] = [client_random, secret].map(|bytes| hexadecimal(bytes).to_lowercase());
            _ = writeln!(lines.lock(), "{label} {client_random} {secret}");
        }
    }
}
