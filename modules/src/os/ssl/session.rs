//! Sessions. As in CPython, a client resumes one only when the program passes it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use pyweft_objects::comparisons;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use rustls::NamedGroup;
use rustls::client::{ClientSessionStore, Tls12ClientSessionValue, Tls13ClientSessionValue};
use rustls::pki_types::ServerName;

use super::context::Context;
use super::settings::Identities;
use super::verifier::Verifier;

const MOST_TICKETS: usize = 8;
/// The seconds that a session is said to last when the server does not tell.
const USUAL_LIFETIME: u32 = 7200;

/// What a client needs to resume, and the terms on which it first connected. A resumed server is not verified again.
#[derive(Debug)]
pub struct Tickets {
    host: Option<String>,
    pub verifier: Arc<Verifier>,
    pub identities: Arc<Identities>,
    tls12: Mutex<Option<Tls12ClientSessionValue>>,
    /// Each is used once.
    tls13: Mutex<VecDeque<Tls13ClientSessionValue>>,
}

impl Tickets {
    pub fn new(host: Option<&str>, verifier: Verifier, identities: Identities) -> Tickets {
        let (host, verifier, identities) = (host.map(String::from), verifier.into(), identities.into());
        Tickets { host, verifier, identities, tls12: Mutex::default(), tls13: Mutex::default() }
    }

    pub fn has_terms_of(&self, other: &Tickets) -> bool {
        let [ours, theirs] = [self, other].map(|tickets| tickets.identities.loaded.iter().map(Arc::as_ptr));
        self.host == other.host && self.verifier == other.verifier && ours.eq(theirs)
    }
}

impl ClientSessionStore for Tickets {
    fn set_kx_hint(&self, _: ServerName<'static>, _: NamedGroup) {}

    fn kx_hint(&self, _: &ServerName<'_>) -> Option<NamedGroup> {
        None
    }

    fn set_tls12_session(&self, _: ServerName<'static>, session: Tls12ClientSessionValue) {
        *self.tls12.lock() = Some(session);
    }

    fn tls12_session(&self, _: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        self.tls12.lock().clone()
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {
        *self.tls12.lock() = None;
    }

    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        let mut tickets = self.tls13.lock();
        tickets.push_front(ticket);
        tickets.truncate(MOST_TICKETS);
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        self.tls13.lock().pop_front()
    }
}

#[derive(Clone)]
pub struct SessionState {
    pub id: Vec<u8>,
    /// When it began, in seconds since the epoch.
    pub time: u64,
    /// The lifetime of its TLS 1.2 ticket, if it has one.
    pub ticket_lifetime: Option<u32>,
    /// A server's end has none.
    pub tickets: Option<Arc<Tickets>>,
}

/// What a client can pass to a later connection, to shorten its handshake.
#[derive(Trace)]
#[class(name = "SSLSession", module = "_ssl", unhashable, methods = [methods, comparisons])]
pub struct Session {
    pub context: Ref<Context>,
    #[trace(skip)]
    pub state: SessionState,
}

#[methods]
impl Session {
    #[getter]
    fn id(&self) -> &[u8] {
        &self.state.id
    }

    /// When it began, in seconds since the epoch.
    #[getter]
    fn time(&self, t: &mut Thread) -> PyResult<u64> {
        t.gate(Capability::Clocks).map(|()| self.state.time)
    }

    /// How many seconds it lasts.
    #[getter]
    fn timeout(&self) -> u32 {
        self.state.ticket_lifetime.filter(|lifetime| *lifetime > 0).unwrap_or(USUAL_LIFETIME)
    }

    #[getter]
    fn ticket_lifetime_hint(&self) -> u32 {
        self.state.ticket_lifetime.unwrap_or(0)
    }

    #[getter]
    fn has_ticket(&self) -> bool {
        let has_tls13_ticket = |tickets: &Arc<Tickets>| !tickets.tls13.lock().is_empty();
        self.state.ticket_lifetime.is_some() || self.state.tickets.as_ref().is_some_and(has_tls13_ticket)
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, _: &mut Thread) -> PyResult<Value> {
    Ok(match this.downcast::<Session>().zip(other.downcast::<Session>()) {
        Some((this, other)) => ((this.state.id == other.state.id) == (comparison == Comparison::Equal)).into(),
        None => Value::NOT_IMPLEMENTED,
    })
}

comparisons!(Session, compare, equality);
