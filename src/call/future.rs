//! A call on the pool, as a future.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::{fmt, mem, thread};

use parking_lot::Mutex;
use pyweft_objects::Thread;
use serde::de::DeserializeOwned;

use super::host_future::{HostFuture, Waiter};
use super::pool::Permit;
use super::running::{run_as_job, run_callback, stopped};
use super::scope::{CallScope, Limits, Stop};
use super::work::Work;
use crate::interpreter::Core;
use crate::{Error, Interpreter, PythonError};

/// A [`Call`](crate::Call) that is being awaited. It works under any executor. Dropping it cancels the call, and never
/// waits for Python code.
///
/// This future also polls the futures of the call's [async host functions](crate::Module::async_function), so they run
/// in the task that awaits the call.
#[must_use = "dropping this cancels the call"]
pub struct CallFuture<R> {
    stage: Arc<Mutex<Stage<R>>>,
    /// `None` if the call could not begin.
    scope: Option<Arc<CallScope>>,
    /// The call's ticket in the pool's queue.
    ticket: Option<u64>,
    /// The mutex is never contended. It only makes `CallFuture` `Sync`.
    host_futures: Mutex<Vec<HostFuture>>,
    interpreter: Interpreter,
}

enum Stage<R> {
    Queued(Work),
    Running,
    /// Holds the call's result, or a panic from the host's `Deserialize`.
    Ended(thread::Result<Result<R, Error>>),
    Reported,
}

/// The half of an awaited call that runs on a Python thread. [`CallFuture`] is the other half.
struct Runner<R> {
    core: Arc<Core>,
    stage: Arc<Mutex<Stage<R>>>,
    scope: Arc<CallScope>,
}

impl<R: DeserializeOwned + Send + 'static> CallFuture<R> {
    pub(super) fn start(interpreter: Interpreter, work: Result<Work, Error>, limits: Limits) -> CallFuture<R> {
        let (stage, host_futures) = (Arc::new(Mutex::new(Stage::Running)), Mutex::default());
        let mut future = CallFuture { stage, scope: None, ticket: None, host_futures, interpreter };
        if let Err(error) = work.and_then(|work| future.queue(work, limits)) {
            *future.stage.lock() = Stage::Ended(Ok(Err(error)));
        }
        future
    }

    fn queue(&mut self, work: Work, limits: Limits) -> Result<(), Error> {
        let core = Arc::clone(&self.interpreter.core);
        let waiter = Waiter::of_running_host_future(&core);
        let scope = CallScope::new(limits, waiter.as_ref().and_then(|waiter| waiter.scope.clone()), &core.state)?;
        scope.mailbox.open(waiter.as_ref().is_none_or(|waiter| waiter.has_other_poller()));
        self.scope = Some(Arc::clone(&scope));
        *self.stage.lock() = Stage::Queued(work);
        let runner = Runner { core, stage: Arc::clone(&self.stage), scope };
        match waiter {
            Some(waiter) => waiter.call_back(Box::new(|t| runner.run_for_host_future(t))),
            None => self.ticket = Some(runner.submit()?),
        }
        Ok(())
    }
}

impl<R: DeserializeOwned + Send + 'static> Runner<R> {
    fn submit(self) -> Result<u64, Error> {
        let core = Arc::clone(&self.core);
        core.pool.submit(Box::new(|permit| self.run_on_pool(permit)), core.stack_size.load(Relaxed))
    }

    fn run_on_pool(self, permit: Permit<'_>) {
        self.run(|work| {
            let _permit = permit;
            self.core.with_idle_thread(|t| run_as_job(Some(&self.scope), t, |t| work.run(t)))
        });
    }

    /// Runs a call that an async host function made, on the Python thread that waits for that function. If `t` is
    /// `None`, the function ended without awaiting the call, so the call goes to the pool.
    fn run_for_host_future(self, t: Option<&mut Thread>) {
        let (stage, scope) = (Arc::clone(&self.stage), Arc::clone(&self.scope));
        if let Some(t) = t {
            self.run(|work| run_callback(&scope, t, |t| work.run(t)));
        } else if let Err(error) = self.submit() {
            *stage.lock() = Stage::Ended(Ok(Err(error)));
            scope.mailbox.wake();
        }
    }

    fn run(&self, call: impl FnOnce(Work) -> Result<R, Error>) {
        let Stage::Queued(work) = mem::replace(&mut *self.stage.lock(), Stage::Running) else { return };
        let result = catch_unwind(AssertUnwindSafe(|| call(work)));
        *self.stage.lock() = Stage::Ended(result);
        self.scope.mailbox.wake();
    }
}

impl<R> CallFuture<R> {
    fn leave_queue(&self, stage: &Stage<R>) {
        if let (Stage::Queued(_), Some(ticket)) = (stage, self.ticket) {
            self.interpreter.core.pool.withdraw(ticket);
        }
    }
}

impl<R> Future for CallFuture<R> {
    type Output = Result<R, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        this.scope.iter().for_each(|scope| scope.mailbox.collect(context.waker(), this.host_futures.get_mut()));
        this.host_futures.get_mut().retain_mut(|host_future| Pin::new(host_future).poll(context).is_pending());
        let (reason, mut stage) = (this.scope.as_ref().and_then(|scope| scope.own_reason()), this.stage.lock());
        if matches!(*stage, Stage::Running | Stage::Reported)
            || (reason.is_none() && matches!(*stage, Stage::Queued(_)))
        {
            return Poll::Pending;
        }
        let last = mem::replace(&mut *stage, Stage::Reported);
        drop(stage);
        this.leave_queue(&last);
        this.scope.iter().for_each(|scope| scope.mailbox.close());
        Poll::Ready(match last {
            Stage::Ended(result) => result.unwrap_or_else(|panic| resume_unwind(panic)),
            _ => Err(stopped(reason, PythonError::cancelled(), false)),
        })
    }
}

impl<R> Drop for CallFuture<R> {
    fn drop(&mut self) {
        let stage = mem::replace(&mut *self.stage.lock(), Stage::Reported);
        self.leave_queue(&stage);
        if let Some(scope) = self.scope.as_ref().filter(|_| !matches!(stage, Stage::Reported)) {
            scope.stop(Stop::Cancel);
            scope.mailbox.close();
        }
        // The stage and the host futures may hold interpreter handles too. Drop them first, so that the last handle is
        // the one released in the background.
        drop((stage, mem::take(self.host_futures.get_mut())));
        self.interpreter.release_in_background();
    }
}

impl<R> fmt::Debug for CallFuture<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CallFuture").finish_non_exhaustive()
    }
}
