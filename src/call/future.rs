//! A call on the pool, as a future.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, mem, thread};

use parking_lot::Mutex;
use pyweft_objects::Thread;
use pyweft_runtime::pool::{Permit, TaskId};
use serde::de::DeserializeOwned;

use super::Limits;
use super::context::Polled;
use super::host_future::Waiter;
use super::polling::HostFutures;
use super::running::{run_as_job, run_callback, stopped};
use super::scope::{CallScope, Stop};
use super::spans::CallSpan;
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
    /// The call, while it is in the pool's queue.
    queued: Option<TaskId>,
    /// The mutex is never contended. It only makes `CallFuture` `Sync`.
    host_futures: Mutex<HostFutures>,
    /// Outlives the scope, so that the host's data is dropped here.
    limits: Limits,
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
        let mut future = CallFuture { stage, scope: None, queued: None, host_futures, limits, interpreter };
        if let Err(error) = work.and_then(|work| future.queue(work)) {
            *future.stage.lock() = Stage::Ended(Ok(Err(error)));
        }
        future
    }

    fn queue(&mut self, mut work: Work) -> Result<(), Error> {
        let core = Arc::clone(&self.interpreter.core);
        let waiter = Waiter::of_running_host_future(&core);
        let parent = waiter.as_ref().and_then(|waiter| waiter.scope.clone());
        let scope = CallScope::new(&self.limits, work.begin_span(), parent)?;
        scope.mailbox.open(waiter.as_ref().is_none_or(|waiter| waiter.has_other_poller()));
        self.scope = Some(Arc::clone(&scope));
        *self.stage.lock() = Stage::Queued(work);
        let runner = Runner { core, stage: Arc::clone(&self.stage), scope };
        match waiter {
            Some(waiter) => waiter.call_back(Box::new(|t| runner.run_for_host_future(t))),
            None => self.queued = Some(runner.submit()?),
        }
        Ok(())
    }
}

impl<R: DeserializeOwned + Send + 'static> Runner<R> {
    fn submit(self) -> Result<TaskId, Error> {
        let core = Arc::clone(&self.core);
        if core.state.is_shut_down() {
            return Err(Error::ShutDown);
        }
        core.tenant.submit(core.pool_group(), Box::new(|permit| self.run_on_pool(permit)))
    }

    fn run_on_pool(self, permit: Option<Permit<'_>>) {
        let (core, has_turn) = (&self.core, permit.is_some());
        self.run(permit, |work| match has_turn {
            true => core.with_idle_thread(|t| run_as_job(core, Some(&self.scope), t, |t| work.run(t))),
            false => Err(Error::ShutDown),
        });
    }

    /// Runs a call that an async host function made, on the Python thread that waits for that function. If `t` is
    /// `None`, the function ended without awaiting the call, so the call goes to the pool.
    fn run_for_host_future(self, t: Option<&mut Thread>) {
        let (stage, scope) = (Arc::clone(&self.stage), Arc::clone(&self.scope));
        if let Some(t) = t {
            let _hidden = Polled::hide();
            self.run(None, |work| run_callback(&self.core, &scope, t, |t| work.run(t)));
        } else if let Err(error) = self.submit() {
            *stage.lock() = Stage::Ended(Ok(Err(error)));
            scope.mailbox.wake();
        }
    }

    fn run(&self, permit: Option<Permit<'_>>, call: impl FnOnce(Work) -> Result<R, Error>) {
        let Stage::Queued(work) = mem::replace(&mut *self.stage.lock(), Stage::Running) else { return };
        let result = catch_unwind(AssertUnwindSafe(|| call(work)));
        if matches!(*self.stage.lock(), Stage::Reported) {
            // The result may hold the interpreter's last handle, whose shutdown must count as the tenant's work.
            return drop(result);
        }
        drop(permit);
        *self.stage.lock() = Stage::Ended(result);
        self.scope.mailbox.wake();
    }
}

impl<R> CallFuture<R> {
    fn leave_queue(&self, stage: &Stage<R>) {
        if let (Stage::Queued(_), Some(queued)) = (stage, self.queued) {
            self.interpreter.core.tenant.withdraw(queued);
        }
    }
}

impl<R> Future for CallFuture<R> {
    type Output = Result<R, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        this.scope.iter().for_each(|scope| this.host_futures.get_mut().poll(&scope.mailbox, context.waker()));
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
        let result = match last {
            Stage::Ended(result) => result.unwrap_or_else(|panic| resume_unwind(panic)),
            _ => Err(stopped(reason, PythonError::cancelled(), false)),
        };
        this.scope.iter().for_each(|scope| scope.conclude(&result));
        Poll::Ready(result)
    }
}

impl<R> Drop for CallFuture<R> {
    fn drop(&mut self) {
        let stage = mem::replace(&mut *self.stage.lock(), Stage::Reported);
        self.leave_queue(&stage);
        if let Some(scope) = self.scope.as_ref().filter(|_| !matches!(stage, Stage::Reported)) {
            scope.stop(Stop::Cancel);
            scope.span.as_deref().map(CallSpan::abandon);
            scope.mailbox.close();
        }
        // The stage, the host futures and the call's data may hold interpreter handles too. Drop them first, so that the
        // last handle is the one released in the background.
        drop((stage, mem::take(self.host_futures.get_mut()), self.scope.take(), mem::take(&mut self.limits)));
        self.interpreter.release_in_background();
    }
}

impl<R> fmt::Debug for CallFuture<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CallFuture").finish_non_exhaustive()
    }
}
