//! A call on a thread of its own.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use pyweft_modules::interpreter::threads;
use pyweft_objects::thread::{Python, while_detached};
use pyweft_runtime::ThreadState;
use serde::de::DeserializeOwned;

use super::Limits;
use super::running::run_as_job;
use super::scope::{CallScope, Stop};
use super::work::Work;
use crate::hooks::HookKind;
use crate::{Error, Exception, Injection, Interpreter, Namespace, ThreadId};

/// A script or a call that is running on a thread of its own. Dropping the `Job` does not stop it.
pub struct Job<R = Namespace> {
    state: Arc<ThreadState<Python>>,
    scope: Arc<CallScope>,
    thread: JoinHandle<Result<R, Error>>,
    /// Outlives the scope, so that the host's data is dropped here.
    _limits: Limits,
    _interpreter: Interpreter,
}

impl<R: DeserializeOwned + Send + 'static> Job<R> {
    pub(super) fn start(interpreter: Interpreter, mut work: Work, limits: Limits) -> Result<Job<R>, Error> {
        let (registration, core) = (interpreter.register()?, Arc::clone(&interpreter.core));
        let scope = CallScope::new(&limits, work.begin_span(), None)?;
        let (state, own_scope) = (Arc::clone(registration.state()), Arc::clone(&scope));
        work.target.name().clone_into(&mut state.data().name.lock());
        let thread = threads::launch(registration, core.stack_size.load(Relaxed), move |t| {
            let result = run_as_job(&core, Some(&own_scope), t, |t| {
                HookKind::inherit(t)?;
                work.run(t)
            });
            own_scope.conclude(&result);
            result
        });
        Ok(Job { state, scope, thread: thread.map_err(Error::Spawn)?, _limits: limits, _interpreter: interpreter })
    }
}

impl<R> Job<R> {
    /// The id of the job's thread.
    pub fn id(&self) -> ThreadId {
        ThreadId(self.state.id())
    }

    /// Raises `exception` in the job, once, as soon as that is safe. The job may catch it.
    ///
    /// Gives `None` if the job has ended. A job that ends before the exception reaches it keeps its own result.
    pub fn interrupt(&self, exception: Exception) -> Option<Injection> {
        exception.inject(&self.state)
    }

    /// Raises `pyweft.Cancelled` repeatedly, in the job and in the threads that it started, until they end. Their
    /// cleanup code runs, but catching the exception does not keep them running. Returns false if the job has ended.
    pub fn cancel(&self) -> bool {
        let is_running = !self.is_finished();
        self.scope.stop(Stop::Cancel);
        is_running
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits for the job to end, and returns its result. The result of a script is its global variables.
    pub fn join(self) -> Result<R, Error>
    where
        R: Send,
    {
        while_detached(|| self.thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl<R> fmt::Debug for Job<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Job").field("id", &self.id()).finish_non_exhaustive()
    }
}
