//! Waiting for the future of an async host function.
//!
//! Such a future may need its executor around it, as tokio's timers and sockets do. So the Python thread posts it, as
//! an *errand*, to the task that awaits the call, and sleeps until the reply. If no task does, it polls it itself.

use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use pyweft_runtime::{WaitQueue, WaitTarget};

use super::scope::Scope;
use crate::Exception;
use crate::convert::Data;
use crate::error::call_host;

type Outcome = Result<Data, Exception>;

/// How the threads of a call reach the task that awaits it. `None` if there is no such task.
#[derive(Default)]
pub(super) struct Mailbox(Mutex<Option<Mail>>);

#[derive(Default)]
struct Mail {
    errands: Vec<Errand>,
    waker: Option<Waker>,
}

impl Mailbox {
    pub fn open(&self) {
        *self.0.lock() = Some(Mail::default());
    }

    pub fn close(&self) {
        let mail = self.0.lock().take();
        drop(mail);
    }

    pub fn wake(&self) {
        let waker = self.0.lock().as_mut().and_then(|mail| mail.waker.take());
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Takes the new errands, and asks to be woken for whatever comes next.
    pub fn collect(&self, waker: &Waker, errands: &mut Vec<Errand>) {
        if let Some(mail) = &mut *self.0.lock() {
            errands.append(&mut mail.errands);
            mail.waker = Some(waker.clone());
        }
    }

    /// Takes the errand, if the mailbox is open.
    fn post(&self, errand: &mut Option<Errand>) -> bool {
        let is_open = self.0.lock().as_mut().map(|mail| mail.errands.extend(errand.take())).is_some();
        self.wake();
        is_open
    }
}

/// What the Python thread waits on.
#[derive(Default)]
struct Reply {
    outcome: Mutex<Option<Outcome>>,
    is_woken: AtomicBool,
    sleeper: WaitQueue,
}

impl Wake for Reply {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Release);
        self.sleeper.notify_all();
    }
}

pub(super) struct Errand {
    future: Pin<Box<dyn Future<Output = Outcome> + Send>>,
    /// Gone once the Python thread has stopped waiting.
    reply: Weak<Reply>,
}

impl Errand {
    pub fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if self.reply.strong_count() > 0 {
            let polled = call_host(|| Ok(self.future.as_mut().poll(context)));
            self.send(std::task::ready!(polled.unwrap_or_else(|panic| Poll::Ready(Err(panic)))));
        }
        Poll::Ready(())
    }

    fn send(&mut self, outcome: Outcome) {
        if let Some(reply) = std::mem::take(&mut self.reply).upgrade() {
            *reply.outcome.lock() = Some(outcome);
            reply.wake();
        }
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        if self.reply.strong_count() > 0 {
            self.send(Err(Exception::new("RuntimeError", "the task that awaited this call has gone")));
        }
    }
}

/// Blocks until `future` is ready. An interrupt ends the wait, and the future is dropped.
pub(crate) fn await_host(future: impl Future<Output = Outcome> + Send + 'static, t: &mut Thread) -> PyResult<Outcome> {
    let reply = Arc::new(Reply::default());
    let mut errand = Some(Errand { future: Box::pin(future), reply: Arc::downgrade(&reply) });
    let scope = Scope::of(t);
    let awaited = scope.iter().flat_map(|scope| scope.chain()).find(|scope| scope.mailbox.post(&mut errand));
    let result = wait(&reply, &mut errand, t);
    drop(reply);
    match awaited {
        Some(scope) if result.is_err() => scope.mailbox.wake(),
        Some(_) => {}
        None => _ = crate::host::drop_detached(errand, t),
    }
    result
}

fn wait(reply: &Arc<Reply>, own: &mut Option<Errand>, t: &mut Thread) -> PyResult<Outcome> {
    loop {
        reply.is_woken.swap(false, AcqRel);
        if let Some(errand) = own {
            let waker = Waker::from(Arc::clone(reply));
            _ = crate::host::run_detached(t, || Ok(errand.poll(&mut Context::from_waker(&waker))));
        }
        if let Some(outcome) = reply.outcome.lock().take() {
            return Ok(outcome);
        }
        // A future that wakes itself at once never lets the wait block.
        t.poll()?;
        t.wait_if(&reply.sleeper, &WaitTarget::Other("the host"), None, || !reply.is_woken.load(Acquire))?;
    }
}
