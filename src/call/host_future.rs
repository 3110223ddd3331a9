//! Waiting for the future of an async host function.
//!
//! Such a *host future* may need to run inside its executor, as tokio's timers and sockets do. So the Python thread
//! posts the future to the task that awaits the call, and sleeps until the result arrives. If no task awaits the call,
//! the future goes to the builder's executor. If there is no executor either, the Python thread polls the future
//! itself. Python calls that the future awaits are sent back to the sleeping thread.
//!
//! An `asyncio` task can wait in place of a thread. It does the same steps, and sleeps in its loop between them.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use pyweft_runtime::{WaitQueue, WaitTarget};

use super::scope::CallScope;
use crate::convert::Data;
use crate::error::call_host;
use crate::interpreter::Core;
use crate::{Exception, Interpreter};

type Outcome = Result<Data, Exception>;
type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A Python call that a host future awaits. It gets the waiting thread, or `None` if that thread has stopped waiting.
type Callback = Box<dyn FnOnce(Option<&mut Thread>) + Send>;

/// Spawns a task on the host's executor.
#[derive(Clone)]
pub(crate) struct Executor(pub Arc<dyn Fn(Task) + Send + Sync>);

impl fmt::Debug for Executor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Executor")
    }
}

/// How the threads of a call reach the task that awaits it. Holds `None` if there is no such task.
#[derive(Default)]
pub(super) struct Mailbox(Mutex<Option<Mail>>);

#[derive(Default)]
struct Mail {
    takes_host_futures: bool,
    host_futures: Vec<HostFuture>,
    waker: Option<Waker>,
}

impl Mailbox {
    pub fn open(&self, takes_host_futures: bool) {
        *self.0.lock() = Some(Mail { takes_host_futures, ..Mail::default() });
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

    /// Takes the newly posted futures, and registers `waker` for the next event.
    pub fn collect(&self, waker: &Waker) -> Vec<HostFuture> {
        let Some(mail) = &mut *self.0.lock() else { return Vec::new() };
        mail.waker = Some(waker.clone());
        std::mem::take(&mut mail.host_futures)
    }

    /// Takes `host_future` and returns true, if the mailbox is open and accepts host futures.
    fn post(&self, host_future: &mut Option<HostFuture>) -> bool {
        let mut mail = self.0.lock();
        let is_open = mail
            .as_mut()
            .filter(|mail| mail.takes_host_futures)
            .map(|mail| mail.host_futures.extend(host_future.take()))
            .is_some();
        drop(mail);
        self.wake();
        is_open
    }
}

/// The state of a Python thread that waits for a host future. It is dropped when the thread stops waiting.
pub(super) struct Waiter {
    core: Arc<Core>,
    pub(super) scope: Option<Arc<CallScope>>,
    outcome: Mutex<Option<Outcome>>,
    callbacks: Mutex<VecDeque<Callback>>,
    /// The task that polls the host future.
    poller: Mutex<Option<Waker>>,
    polls_itself: AtomicBool,
    wakeup: Arc<Wakeup>,
}

/// Wakes the Python thread that waits for a host future.
#[derive(Default)]
struct Wakeup {
    is_woken: AtomicBool,
    sleeper: WaitQueue,
    /// Wakes the `asyncio` task, if it is a task that waits.
    task: Option<Waker>,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let was_woken = self.is_woken.swap(true, AcqRel);
        match &self.task {
            Some(task) if !was_woken => task.wake_by_ref(),
            Some(_) => {}
            None => self.sleeper.notify_all(),
        }
    }
}

thread_local! {
    /// The waiter whose host future this OS thread is polling.
    static POLLING: Cell<Option<Arc<Waiter>>> = const { Cell::new(None) };
}

/// Sets [`POLLING`] until it is dropped.
struct Polling(Option<Arc<Waiter>>);

impl Drop for Polling {
    fn drop(&mut self) {
        // `POLLING` may be gone, since a host may call Python from the destructor of one of its own thread-locals.
        _ = POLLING.try_with(|polling| polling.set(self.0.take()));
    }
}

impl Polling {
    fn set(waiter: Option<Arc<Waiter>>) -> Polling {
        Polling(POLLING.try_with(|polling| polling.replace(waiter)).ok().flatten())
    }

    /// The waiter that was set before, if it belongs to `core`.
    fn outer(&self, core: &Core) -> Option<&Arc<Waiter>> {
        self.0.as_ref().filter(|waiter| std::ptr::eq(&*waiter.core, core))
    }
}

/// Runs a blocking call. Inside an async host function, `call` gets the scope of the call that invoked the function.
pub(super) fn with_outer_scope<R>(core: &Core, call: impl FnOnce(Option<Arc<CallScope>>) -> R) -> R {
    let polling = Polling::set(None);
    call(polling.outer(core).and_then(|waiter| waiter.scope.clone()))
}

impl Waiter {
    /// The waiter of the async host function that this OS thread is polling, if any.
    pub fn of_running_host_future(core: &Core) -> Option<Arc<Waiter>> {
        Polling::set(None).outer(core).cloned()
    }

    /// Queues `callback` for the waiting thread, which is woken when the host future next returns `Pending`. If the
    /// future finishes instead, the callback runs with `None`.
    pub fn call_back(&self, callback: Callback) {
        self.callbacks.lock().push_back(callback);
    }

    /// Whether another thread polls the host future. Only then can that task also poll a callback's host futures.
    pub fn has_other_poller(&self) -> bool {
        !self.polls_itself.load(Acquire)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.callbacks.get_mut().drain(..).for_each(|callback| callback(None));
        // Wake the task, so that its next poll finds the waiter gone and drops the future.
        self.poller.get_mut().take().into_iter().for_each(Waker::wake);
    }
}

pub(super) struct HostFuture {
    future: Pin<Box<dyn Future<Output = Outcome> + Send>>,
    waiter: Weak<Waiter>,
}

impl Future for HostFuture {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if let Some(waiter) = self.waiter.upgrade() {
            *waiter.poller.lock() = Some(context.waker().clone());
            let _polling = Polling::set(Some(Arc::clone(&waiter)));
            let polled =
                call_host(|| Ok(self.future.as_mut().poll(context))).unwrap_or_else(|panic| Poll::Ready(Err(panic)));
            if polled.is_pending() && !waiter.callbacks.lock().is_empty() {
                waiter.wakeup.wake_by_ref();
            }
            self.send(std::task::ready!(polled));
        }
        Poll::Ready(())
    }
}

impl HostFuture {
    fn send(&mut self, outcome: Outcome) {
        if let Some(waiter) = std::mem::take(&mut self.waiter).upgrade() {
            waiter.poller.lock().take();
            *waiter.outcome.lock() = Some(outcome);
            waiter.wakeup.wake_by_ref();
        }
    }
}

impl Drop for HostFuture {
    fn drop(&mut self) {
        if self.waiter.strong_count() > 0 {
            self.send(Err(Exception::new("RuntimeError", "the task that ran this host function has gone")));
        }
    }
}

/// A host future that has started. Dropping this drops the future, so do that while detached.
pub(crate) struct Pending {
    waiter: Arc<Waiter>,
    /// The future, if the Python thread must poll it.
    own: Option<HostFuture>,
}

impl Pending {
    /// Gives `future` to whoever will poll it. `task` is woken whenever [`advance`](Self::advance) is needed.
    pub fn start(
        future: Pin<Box<dyn Future<Output = Outcome> + Send>>,
        task: Option<Waker>,
        t: &mut Thread,
    ) -> PyResult<Pending> {
        let (outcome, callbacks, poller, polls_itself) = Default::default();
        let wakeup = Arc::new(Wakeup { task, ..Wakeup::default() });
        let (core, scope) = (Interpreter::of(t)?.core, CallScope::of(t));
        let waiter = Arc::new(Waiter { core, scope, outcome, callbacks, poller, polls_itself, wakeup });
        let mut own = Some(HostFuture { future, waiter: Arc::downgrade(&waiter) });
        let is_awaited = waiter.scope.iter().flat_map(|scope| scope.chain()).any(|scope| scope.mailbox.post(&mut own));
        if let Some(Executor(spawn)) = waiter.core.executor.as_ref().filter(|_| !is_awaited)
            && let Some(host_future) = own.take()
        {
            let spawned = crate::host::run_detached(t, || {
                spawn(Box::pin(host_future));
                Ok(())
            });
            spawned.map_err(|panic| panic.raise(t))?;
        }
        waiter.polls_itself.store(own.is_some(), Release);
        Ok(Pending { waiter, own })
    }

    /// Does what the future needs of the Python thread, and gives its outcome if it is ready.
    pub fn advance(&mut self, t: &mut Thread) -> Option<Outcome> {
        let Pending { waiter, own } = self;
        waiter.wakeup.is_woken.swap(false, AcqRel);
        if let Some(host_future) = own {
            let waker = Waker::from(Arc::clone(&waiter.wakeup));
            _ = crate::host::run_detached(t, || Ok(Pin::new(host_future).poll(&mut Context::from_waker(&waker))));
        }
        if let Some(outcome) = waiter.outcome.lock().take() {
            return Some(outcome);
        }
        while let Some(callback) = { waiter.callbacks.lock().pop_front() } {
            callback(Some(t));
        }
        None
    }

    fn wait(&mut self, t: &mut Thread) -> PyResult<Outcome> {
        loop {
            if let Some(outcome) = self.advance(t) {
                return Ok(outcome);
            }
            // Poll here too, because a future that always wakes itself would keep the wait below from ever blocking.
            t.poll()?;
            let wakeup = &self.waiter.wakeup;
            t.wait_if(&wakeup.sleeper, &WaitTarget::Other("the host"), None, || !wakeup.is_woken.load(Acquire))?;
        }
    }
}

/// Blocks until `future` is ready. An interrupt ends the wait, and the future is dropped.
pub(crate) fn await_host(future: Pin<Box<dyn Future<Output = Outcome> + Send>>, t: &mut Thread) -> PyResult<Outcome> {
    let mut pending = Pending::start(future, None, t)?;
    let result = pending.wait(t);
    _ = crate::host::drop_detached(pending, t);
    result
}
