//! The parts of a handshake that need Python: the server name callback, the message callback and the key log.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use pyweft_objects::prelude::*;

use super::connection::Connection;
use super::constants::{ALERT_DESCRIPTION_HANDSHAKE_FAILURE, ALERT_DESCRIPTION_INTERNAL_ERROR};
use super::context::{Context, Count};
use super::engine::{Engine, Turn};
use super::errors::Failure;
use super::keylog::KeyLogFile;
use super::transcript::Secrets;
use super::transport::Operation;

impl Connection {
    /// Makes the handshake, unless it has been made.
    pub fn establish(this: &Ref<Self>, operation: &Operation<'_>, t: &mut Thread) -> PyResult<()> {
        if this.is_established.load(Acquire) {
            return Ok(());
        }
        let _turn = this.writing.hold(this.as_value(), t)?;
        let negotiated = this.negotiate(operation, t);
        let reported = this.report(t);
        negotiated.and(reported)
    }

    fn negotiate(&self, operation: &Operation<'_>, t: &mut Thread) -> PyResult<()> {
        let first = &self.first_context;
        while !self.is_established.load(Acquire) {
            let started = match operation.complete(t, Engine::handshake)? {
                Turn::StartClient => {
                    first.count(Count::Connect);
                    let (host, secrets) = (self.host.as_deref(), self.new_secrets());
                    operation.step(t, |engine, wire| engine.start_client(host, secrets, wire))
                }
                Turn::StartServer(name) => {
                    first.count(Count::Accept);
                    let (refusal, secrets) = (self.call_name_callback(name, t), self.new_secrets());
                    operation.step(t, |engine, wire| match refusal {
                        Some(alert) => Err(engine.refuse(alert, Failure::ssl("CALLBACK_FAILED", ""), wire)),
                        None => engine.start_server(secrets, wire),
                    })
                }
                Turn::Finished => {
                    first.count(if self.is_server { Count::AcceptGood } else { Count::ConnectGood });
                    if self.is_resumed() {
                        first.count(Count::Hits);
                    }
                    self.is_established.store(true, Release);
                    Ok(())
                }
            };
            started.map_err(|stop| stop.raised(t))?;
        }
        Ok(())
    }

    fn new_secrets(&self) -> Arc<Secrets> {
        Secrets::new(self.key_log().is_some()).into()
    }

    fn key_log(&self) -> Option<Ref<KeyLogFile>> {
        self.current_context().key_log.get_as()
    }

    /// Gives the alert with which to refuse the client, if the callback wants that or fails.
    fn call_name_callback(&self, name: Option<String>, t: &mut Thread) -> Option<u8> {
        let context: Ref<Context> = self.current_context();
        let callback = context.name_callback.get()?;
        let Some(owner) = self.visible_object(t) else { return Some(ALERT_DESCRIPTION_INTERNAL_ERROR) };
        let (raised, alert) = match callback.call(&[owner, name.into(), context.into()], t) {
            Ok(result) if result.is_none() => return None,
            Ok(result) => match result.convert::<u8>(t) {
                Ok(alert) => return Some(alert),
                Err(raised) => (raised, ALERT_DESCRIPTION_INTERNAL_ERROR),
            },
            Err(raised) => (raised, ALERT_DESCRIPTION_HANDSHAKE_FAILURE),
        };
        t.report_unraisable(raised, "Exception ignored in ssl servername callback", Some(&callback));
        Some(alert)
    }

    /// Passes on the secrets and the messages that the handshake has produced so far.
    fn report(&self, t: &mut Thread) -> PyResult<()> {
        let (lines, messages) = {
            let mut engine = self.engine.lock();
            let lines = engine.secrets.as_ref().and_then(|secrets| secrets.lines.as_ref());
            let lines = lines.map(|lines| std::mem::take(&mut *lines.lock()));
            (lines, engine.transcript.messages.as_mut().map(std::mem::take))
        };
        if let Some((log, lines)) = self.key_log().zip(lines) {
            log.append(&lines, t)?;
        }
        let Some(callback) = self.first_context.message_callback.get() else { return Ok(()) };
        messages.into_iter().flatten().try_for_each(|message| {
            let arguments = [
                self.visible_object(t).into(),
                if message.is_ours { "write" } else { "read" }.into(),
                message.version.into(),
                message.content_type.into(),
                message.message_type.into(),
                Bytes::new(&message.bytes)?.into(),
            ];
            callback.call(&arguments, t).map(drop)
        })
    }
}
