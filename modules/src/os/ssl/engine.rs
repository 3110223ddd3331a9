//! One connection's state machine. It knows nothing of Python objects, and never waits.
//!
//! It takes one record at a time from the wire, as OpenSSL does. So whatever it has not been asked for stays where
//! `select` can see it, and the plain text that follows a `close_notify` is left alone.
//!
//! An operation gives `None` when it has handled a record and should be called again.

use std::io::{BufRead, Write};
use std::sync::Arc;

use rustls::pki_types::UnixTime;
use rustls::server::{Accepted, AcceptedAlert, Acceptor};
use rustls::{CipherSuite, ClientConnection, Connection, Error, HandshakeKind, SupportedCipherSuite};

use super::chains::Chain;
use super::constants::*;
use super::errors::Failure;
use super::session::{SessionState, Tickets};
use super::settings::{PROVIDER, Settings};
use super::transcript::{
    ALERT, APPLICATION_DATA, CHANGE_CIPHER_SPEC, HEADER_LENGTH, Secrets, Transcript, record_length,
};
use super::verifier::take_verdict;
use super::wire::{Stop, Wire};

const LONGEST_RECORD: usize = HEADER_LENGTH + (1 << 14) + 2048;

enum Phase {
    /// A client that has sent nothing, or a server that has refused its client.
    Idle,
    AwaitingHello(Box<Acceptor>),
    /// The server has the client's hello, and must now choose its settings.
    Greeted(Box<Accepted>),
    Running(Box<Connection>),
}

/// What a handshake needs next.
pub enum Turn {
    StartClient,
    /// With the name that the client asked for.
    StartServer(Option<String>),
    Finished,
}

/// What a finished handshake settled.
pub struct Agreement {
    pub is_resumed: bool,
    pub session: SessionState,
    pub tls_unique: Option<[u8; 12]>,
}

pub struct Engine {
    phase: Phase,
    pub settings: Arc<Settings>,
    /// The session that the client hopes to resume.
    pub offered: Option<SessionState>,
    tickets: Option<Arc<Tickets>>,
    pub secrets: Option<Arc<Secrets>>,
    pub transcript: Transcript,
    pub client_ciphers: Vec<CipherSuite>,
    pub verified_chain: Option<Chain>,
    pub agreement: Option<Agreement>,
    /// A fatal error, which every later operation repeats.
    failure: Option<Failure>,
    /// The part of a record that has arrived.
    incoming: Vec<u8>,
    outgoing: Vec<u8>,
    /// How much of `outgoing` the wire has taken.
    sent: usize,
    /// How many decrypted bytes wait to be read.
    pub readable: usize,
    has_peer_closed: bool,
    has_closed: bool,
}

fn check_header(header: &[u8]) -> Result<usize, Failure> {
    match header {
        [CHANGE_CIPHER_SPEC..=APPLICATION_DATA, 3, ..] => Some(record_length(header))
            .filter(|length| *length <= LONGEST_RECORD)
            .ok_or_else(|| Failure::ssl("PACKET_LENGTH_TOO_LONG", "")),
        _ if [&b"GET "[..], b"POST ", b"HEAD ", b"PUT "].iter().any(|method| header.starts_with(method)) => {
            Err(Failure::ssl("HTTP_REQUEST", ""))
        }
        _ => Err(Failure::ssl("WRONG_VERSION_NUMBER", "")),
    }
}

/// Hands all of `record` to `read`, which takes a part at a time.
fn feed(mut record: &[u8], mut read: impl FnMut(&mut &[u8]) -> std::io::Result<usize>) -> Result<(), Error> {
    while !record.is_empty() && read(&mut record).map_err(|error| Error::General(error.to_string()))? > 0 {}
    Ok(())
}

impl Engine {
    pub fn new(settings: Arc<Settings>, is_server: bool) -> Engine {
        Engine {
            phase: if is_server { Phase::AwaitingHello(Box::default()) } else { Phase::Idle },
            settings,
            offered: None,
            tickets: None,
            secrets: None,
            transcript: Transcript::default(),
            client_ciphers: Vec::new(),
            verified_chain: None,
            agreement: None,
            failure: None,
            incoming: Vec::new(),
            outgoing: Vec::new(),
            sent: 0,
            readable: 0,
            has_peer_closed: false,
            has_closed: false,
        }
    }

    /// `None` until the settings have been fixed.
    pub fn connection(&self) -> Option<&Connection> {
        if let Phase::Running(connection) = &self.phase { Some(connection) } else { None }
    }

    /// The connection, if it may carry the program's data.
    fn established(&mut self) -> Result<&mut Connection, Failure> {
        match (&self.failure, &mut self.phase) {
            (Some(failure), _) => Err(failure.clone()),
            (None, Phase::Running(connection)) if self.agreement.is_some() => Ok(connection),
            _ => Err(Failure::ssl("SHUTDOWN_WHILE_IN_INIT", "")),
        }
    }

    /// Queues the records that rustls has made.
    fn collect(&mut self) {
        let Phase::Running(connection) = &mut self.phase else { return };
        let start = self.outgoing.len();
        while connection.wants_write() && connection.write_tls(&mut self.outgoing).is_ok() {}
        if self.agreement.is_none() {
            self.transcript.observe(&self.outgoing[start..], true);
        }
    }

    pub fn flush(&mut self, wire: Wire<'_>) -> Result<(), Stop> {
        while self.sent < self.outgoing.len() {
            self.sent += wire.send(&self.outgoing[self.sent..])?;
        }
        (self.outgoing, self.sent) = (Vec::new(), 0);
        Ok(())
    }

    /// Ends the connection, and sends its alert if the wire has room.
    fn fail(&mut self, failure: Failure, wire: Wire<'_>) -> Stop {
        self.collect();
        _ = self.flush(wire);
        self.failure.get_or_insert(failure).clone().into()
    }

    /// Ends a handshake to which the server has not yet replied.
    pub fn refuse(&mut self, alert: u8, failure: Failure, wire: Wire<'_>) -> Stop {
        self.phase = Phase::Idle;
        self.outgoing.extend([ALERT, 3, 3, 0, 2, 2, alert]);
        self.fail(failure, wire)
    }

    fn queue_refusal(&mut self, (error, mut alert): (Error, AcceptedAlert)) -> Failure {
        _ = alert.write_all(&mut self.outgoing);
        error.into()
    }

    fn process(&mut self, record: &[u8]) -> Result<(), Failure> {
        match &mut self.phase {
            Phase::AwaitingHello(acceptor) => {
                feed(record, |rest| acceptor.read_tls(rest))?;
                if let Some(accepted) = acceptor.accept().map_err(|refusal| self.queue_refusal(refusal))? {
                    self.client_ciphers = accepted.client_hello().cipher_suites().into();
                    self.phase = Phase::Greeted(accepted.into());
                }
            }
            Phase::Running(connection) => {
                feed(record, |rest| connection.read_tls(rest))?;
                let state = connection.process_new_packets();
                if let Some(verdict) = take_verdict() {
                    self.verified_chain = Some(verdict?);
                }
                let state = state?;
                (self.readable, self.has_peer_closed) = (state.plaintext_bytes_to_read(), state.peer_has_closed());
                self.collect();
            }
            Phase::Idle | Phase::Greeted(_) => {}
        }
        Ok(())
    }

    /// Takes one record from the wire.
    fn receive(&mut self, wire: Wire<'_>) -> Result<(), Stop> {
        wire.fill(&mut self.incoming, HEADER_LENGTH)?;
        let length = check_header(&self.incoming).map_err(|failure| self.fail(failure, wire))?;
        wire.fill(&mut self.incoming, length)?;
        let mut record = std::mem::take(&mut self.incoming);
        if self.agreement.is_none() {
            self.transcript.observe(&record, false);
        }
        let processed = self.process(&record);
        record.clear();
        self.incoming = record;
        processed.map_err(|failure| self.fail(failure, wire))
    }

    pub fn start_client(&mut self, host: Option<&str>, secrets: Arc<Secrets>, wire: Wire<'_>) -> Result<(), Stop> {
        let offered = self.offered.as_ref().and_then(|session| session.tickets.as_ref());
        let (mut config, name, tickets) = self.settings.for_client(host, offered)?;
        config.key_log = self.secrets.insert(secrets).clone();
        let connection = ClientConnection::new(config.into(), name).map_err(|error| self.fail(error.into(), wire))?;
        self.tickets = Some(tickets);
        self.run(connection.into());
        Ok(())
    }

    pub fn start_server(&mut self, secrets: Arc<Secrets>, wire: Wire<'_>) -> Result<(), Stop> {
        let Phase::Greeted(accepted) = std::mem::replace(&mut self.phase, Phase::Idle) else { return Ok(()) };
        let config = self.settings.for_server(&accepted.client_hello());
        let mut config = config.map_err(|failure| self.refuse(ALERT_DESCRIPTION_HANDSHAKE_FAILURE, failure, wire))?;
        config.key_log = self.secrets.insert(secrets).clone();
        let connection = accepted.into_connection(config.into()).map_err(|refusal| self.queue_refusal(refusal));
        let connection = connection.map_err(|failure| self.fail(failure, wire))?;
        self.run(connection.into());
        Ok(())
    }

    fn run(&mut self, mut connection: Connection) {
        // The caller bounds how much it encrypts at once.
        connection.set_buffer_limit(None);
        self.phase = Phase::Running(connection.into());
        self.collect();
    }

    fn conclude(&self, connection: &Connection) -> Result<Agreement, Failure> {
        let is_resumed = connection.handshake_kind() == Some(HandshakeKind::Resumed);
        let tls_unique = match (connection.negotiated_cipher_suite(), &self.secrets) {
            (Some(SupportedCipherSuite::Tls12(suite)), Some(secrets)) => {
                Some(self.transcript.tls_unique(suite, secrets, is_resumed))
            }
            _ => None,
        };
        let mut id = self.transcript.session_id.clone();
        // A session that rests on a ticket need not have an id, and programs compare sessions by it.
        if id.is_empty() {
            id.resize(32, 0);
            PROVIDER.secure_random.fill(&mut id).map_err(Error::from)?;
        }
        let session = self.offered.clone().filter(|_| is_resumed).unwrap_or_else(|| SessionState {
            id,
            time: UnixTime::now().as_secs(),
            ticket_lifetime: self.transcript.ticket_lifetime,
            tickets: self.tickets.clone(),
        });
        Ok(Agreement { is_resumed, session, tls_unique })
    }

    pub fn handshake(&mut self, wire: Wire<'_>) -> Result<Option<Turn>, Stop> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone().into());
        }
        if self.agreement.is_some() {
            return Ok(Some(Turn::Finished));
        }
        self.flush(wire)?;
        match &self.phase {
            Phase::Idle => Ok(Some(Turn::StartClient)),
            Phase::Greeted(accepted) => {
                Ok(Some(Turn::StartServer(accepted.client_hello().server_name().map(String::from))))
            }
            Phase::Running(connection) if !connection.is_handshaking() => {
                self.agreement = Some(self.conclude(connection)?);
                let messages = self.transcript.messages.take();
                self.transcript = Transcript::default();
                self.transcript.messages = messages;
                Ok(Some(Turn::Finished))
            }
            _ if self.has_peer_closed => Err(Failure::closed().into()),
            _ => self.receive(wire).map(|()| None),
        }
    }

    /// Gives at most `size` bytes, which is not zero, and none at the end of the stream.
    pub fn read(&mut self, size: usize, wire: Wire<'_>) -> Result<Option<Vec<u8>>, Stop> {
        self.established()?;
        if self.readable == 0 && !self.has_peer_closed {
            let received = self.receive(wire);
            // A reader must not wait for room to write. Any error here comes again to the next writer.
            _ = self.flush(wire);
            match received {
                Err(Stop::End) if self.settings.options & OP_IGNORE_UNEXPECTED_EOF != 0 => self.has_peer_closed = true,
                received => received?,
            }
        }
        match (self.readable, self.has_peer_closed) {
            (0, false) => Ok(None),
            (0, true) if self.has_closed => Err(Failure::closed().into()),
            (0, true) => Ok(Some(Vec::new())),
            _ => {
                let mut reader = self.established()?.reader();
                let chunk = reader.fill_buf().unwrap_or_default();
                let bytes = chunk[..size.min(chunk.len())].to_vec();
                reader.consume(bytes.len());
                self.readable -= bytes.len();
                Ok(Some(bytes))
            }
        }
    }

    /// Queues all of `bytes` for `flush`.
    pub fn encrypt(&mut self, bytes: &[u8], wire: Wire<'_>) -> Result<(), Stop> {
        if self.has_closed {
            return Err(Failure::ssl("PROTOCOL_IS_SHUTDOWN", "").into());
        }
        let written = self.established()?.writer().write_all(bytes);
        self.collect();
        written.map_err(|error| self.fail(Error::General(error.to_string()).into(), wire))
    }

    /// Sends our `close_notify`.
    pub fn close(&mut self, wire: Wire<'_>) -> Result<(), Stop> {
        self.established()?.send_close_notify();
        self.has_closed = true;
        self.collect();
        self.flush(wire)
    }

    /// Looks for the peer's `close_notify`.
    pub fn await_close(&mut self, wire: Wire<'_>) -> Result<Option<()>, Stop> {
        self.established()?;
        match (self.has_peer_closed, self.readable) {
            (true, _) => Ok(Some(())),
            (false, 1..) => Err(Failure::ssl("APPLICATION_DATA_AFTER_CLOSE_NOTIFY", "").into()),
            (false, 0) => match self.receive(wire) {
                Err(Stop::End) if self.settings.options & OP_IGNORE_UNEXPECTED_EOF != 0 => Ok(Some(())),
                received => received.map(|()| None),
            },
        }
    }
}
