//! A call on the pool, as a future.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::{fmt, mem, thread};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::errand::Errand;
use super::run_as_job;
use super::scope::{Scope, Stop};
use super::work::Work;
use crate::interpreter::Core;
use crate::{Error, Interpreter, PythonError};

/// A [`Call`](crate::Call) that is being awaited. It works under any executor. Dropping it cancels the call.
///
/// It also polls the futures of the call's [async host functions](crate::Module::async_function), so they run in the
/// task that awaits it.
#[must_use = "dropping this cancels the call"]
pub struct CallFuture<R> {
    stage: Arc<Mutex<Stage<R>>>,
    scope: Arc<Scope>,
    /// The lock only makes this `Sync`.
    errands: Mutex<Vec<Errand>>,
    _interpreter: Interpreter,
}

enum Stage<R> {
    Queued(Work),
    Running,
    /// With its result, or with a panic of the host's `Deserialize`.
    Ended(thread::Result<Result<R, Error>>),
    Reported,
}

impl<R: DeserializeOwned + Send + 'static> CallFuture<R> {
    pub(super) fn start(interpreter: Interpreter, work: Result<Work, Error>, scope: Arc<Scope>) -> CallFuture<R> {
        let (stage, core) = (Arc::new(Mutex::new(Stage::Running)), &interpreter.core);
        scope.mailbox.open();
        let submitted = work.and_then(|work| {
            *stage.lock() = Stage::Queued(work);
            let (own_core, stage, scope) = (Arc::clone(core), Arc::clone(&stage), Arc::clone(&scope));
            core.pool.submit(Box::new(move || run(&own_core, &stage, &scope)), core.stack_size.load(Relaxed))
        });
        if let Err(error) = submitted {
            *stage.lock() = Stage::Ended(Ok(Err(error)));
        }
        CallFuture { stage, scope, errands: Mutex::default(), _interpreter: interpreter }
    }
}

fn run<R: DeserializeOwned>(core: &Core, stage: &Mutex<Stage<R>>, scope: &Arc<Scope>) {
    let Stage::Queued(work) = mem::replace(&mut *stage.lock(), Stage::Running) else { return };
    let call = || core.with_idle_thread(|t| run_as_job(Some(scope), t, |t| work.run(t)));
    let result = catch_unwind(AssertUnwindSafe(call));
    *stage.lock() = Stage::Ended(result);
    scope.mailbox.wake();
}

impl<R> Future for CallFuture<R> {
    type Output = Result<R, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        this.scope.mailbox.collect(context.waker(), this.errands.get_mut());
        this.errands.get_mut().retain_mut(|errand| errand.poll(context).is_pending());
        let (is_stopped, mut stage) = (this.scope.reason().is_some(), this.stage.lock());
        let result = match mem::replace(&mut *stage, Stage::Reported) {
            Stage::Ended(result) => result,
            Stage::Queued(_) if is_stopped => {
                Ok(Err(Error::Cancelled { error: PythonError::cancelled(), cleanup_was_cut_short: false }))
            }
            unfinished => {
                *stage = unfinished;
                return Poll::Pending;
            }
        };
        drop(stage);
        this.scope.mailbox.close();
        Poll::Ready(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<R> Drop for CallFuture<R> {
    fn drop(&mut self) {
        let stage = mem::replace(&mut *self.stage.lock(), Stage::Reported);
        if !matches!(stage, Stage::Reported) {
            self.scope.stop(Stop::Cancel);
            self.scope.mailbox.close();
        }
    }
}

impl<R> fmt::Debug for CallFuture<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CallFuture").finish_non_exhaustive()
    }
}
