//! Source that runs on a thread of its own, and what it leaves behind.

use std::fmt;
use std::sync::Arc;
use std::thread::JoinHandle;

use pyweft_modules::{lifecycle, threads};
use pyweft_objects::Handle;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Python;
use pyweft_runtime::{Mask, ThreadState};
use serde::de::DeserializeOwned;

use crate::attached::{new_globals, run_source};
use crate::hooks::Watch;
use crate::{Error, Exception, Injection, Interpreter, PythonError, ThreadId, data};

/// Python source that is running on a thread of its own. Dropping this lets it run on.
pub struct Job {
    interpreter: Interpreter,
    state: Arc<ThreadState<Python>>,
    thread: JoinHandle<Result<Handle, Error>>,
}

impl Job {
    pub(crate) fn start(interpreter: &Interpreter, name: String, source: String) -> Result<Job, Error> {
        let registration = interpreter.register()?;
        let state = Arc::clone(registration.state());
        state.data().name.lock().clone_from(&name);
        let thread = threads::launch(registration, interpreter.stack_size(), move |t| run(&name, &source, t));
        Ok(Job { interpreter: interpreter.clone(), state, thread: thread.map_err(Error::Spawn)? })
    }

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

    /// Raises `pyweft.Cancelled` in the job again and again until it ends. Its cleanup runs, but catching the
    /// exception does not help it. False if the job has ended.
    pub fn cancel(&self) -> bool {
        self.state.cancel()
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits for the job to end, and gives its global variables or the exception that ended it.
    pub fn join(self) -> Result<Namespace, Error> {
        let result = pyweft_objects::thread::while_detached(|| self.thread.join());
        let globals = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(Namespace { globals, interpreter: self.interpreter })
    }
}

fn run(name: &str, source: &str, t: &mut Thread) -> Result<Handle, Error> {
    let (result, left) = t.run_job(|t| {
        let globals = new_globals(t)?;
        Watch::inherit(t)?;
        run_source(name, source, &globals, t).map(|()| globals)
    });
    t.masked(Mask::Shield, lifecycle::flush_streams);
    let error = match result {
        Ok(globals) => return Ok(Handle::new(globals.into(), t)),
        Err(raised) => PythonError::new(raised.exception(), t),
    };
    let cleanup_was_cut_short = left.cleanup_was_cut_short;
    Err(if left.was_cancelled { Error::Cancelled { error, cleanup_was_cut_short } } else { Error::Python(error) })
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Job").field("id", &self.id()).finish_non_exhaustive()
    }
}

/// The global variables of a job that has ended well.
pub struct Namespace {
    globals: Handle,
    interpreter: Interpreter,
}

impl Namespace {
    /// The value of a variable. It must be plain data, as for [`Attached::eval`](crate::Attached::eval).
    ///
    /// ```
    /// let py = pyweft::Interpreter::new()?;
    /// let globals = py.spawn_source("squares.py", "squares = [n * n for n in range(4)]")?.join()?;
    /// assert_eq!(globals.get::<Vec<u32>>("squares")?, [0, 1, 4, 9]);
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        self.interpreter.attach(|attached| {
            let globals = self.globals.get(attached.thread).ok_or(Error::ShutDown)?;
            let value = attached.python(|t| globals.get_item(&name.into(), t))?;
            data::convert(&value, attached.thread)
        })
    }
}

impl fmt::Debug for Namespace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Namespace").finish_non_exhaustive()
    }
}
