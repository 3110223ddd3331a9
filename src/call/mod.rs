//! Calls from the host into Python.
//!
//! A [`Call`] is a piece of [`Work`] and its [`Limits`]. It runs on the caller's thread, as a [`Job`], or on the
//! [`Pool`] behind a [`CallFuture`]. All three go through `running::run_as_job`, where a [`CallScope`] enforces the limits. A call
//! that a host function makes is a *callback*, and goes through `running::run_callback` on the thread of the call around it.

mod cancel;
mod future;
mod host_future;
mod job;
mod output;
mod pool;
mod running;
mod scope;
mod strays;
mod work;

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::cancel::CancelHandle;
pub use self::future::CallFuture;
pub(crate) use self::host_future::{Executor, await_host};
pub use self::job::Job;
pub use self::output::Capture;
pub(crate) use self::output::route_output;
pub(crate) use self::pool::Pool;
pub(crate) use self::running::run_here;
use self::scope::{CallScope, Limits};
pub(crate) use self::strays::Strays;
pub(crate) use self::work::Target;
use self::work::Work;
use crate::convert::{self, Data};
use crate::{Error, Interpreter};

/// A call that has not begun, and whose result will be converted to `R`.
///
/// Give it limits, and then [`run`](Self::run) it here, [`spawn`](Self::spawn) it on a new thread, or `.await` it on
/// the interpreter's pool. The limits also cover the threads that it starts, even after it has returned. If the
/// function is `async def`, the call runs it to its end in an `asyncio` loop of its own.
///
/// ```
/// use std::time::Duration;
/// use pyweft::{Capture, Error, Interpreter};
///
/// let py = Interpreter::new()?;
/// let rules = py.load("rules.py", "def greet(name, end='!'): print('hello', name + end)\ndef spin():\n while 1: pass")?;
///
/// let output = Capture::new(1024);
/// let () = rules.function("greet")?.call(("Ada",)).keyword("end", ".").stdout(&output).run()?;
/// assert_eq!(output.text(), "hello Ada.\n");
///
/// let stopped = rules.function("spin")?.call::<()>(()).timeout(Duration::from_millis(10)).run();
/// assert!(matches!(stopped, Err(Error::TimedOut { .. })));
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a call does nothing until it is run, spawned or awaited"]
pub struct Call<R> {
    /// An argument that could not be converted is reported when the call begins.
    work: Result<Work, Error>,
    limits: Option<Limits>,
    interpreter: Interpreter,
    result: PhantomData<fn() -> R>,
}

impl<R> Call<R> {
    pub(crate) fn new(interpreter: Interpreter, target: Target, arguments: Result<Vec<Data>, Error>) -> Call<R> {
        let work = arguments.map(|arguments| Work { target, arguments, keywords: Vec::new() });
        Call { work, limits: None, interpreter, result: PhantomData }
    }

    /// Adds a keyword argument, or replaces the one of that name.
    pub fn keyword(mut self, name: impl Into<String>, value: impl Serialize) -> Call<R> {
        self.work = self.work.and_then(|mut work| {
            work.keywords.push((Data::Text(name.into()), convert::write(&value)?));
            Ok(work)
        });
        self
    }

    /// Cancels the call this long after it is run, spawned or awaited, and makes its result [`Error::TimedOut`].
    ///
    /// Time spent waiting for a thread of the pool counts too.
    pub fn timeout(mut self, length: Duration) -> Call<R> {
        self.limits.get_or_insert_default().timeout = Some(length);
        self
    }

    /// Lets `handle` cancel the call, which makes its result [`Error::Cancelled`].
    pub fn cancel_handle(mut self, handle: &CancelHandle) -> Call<R> {
        self.limits.get_or_insert_default().cancel_handle = Some(handle.clone());
        self
    }

    /// Raises `MemoryError` in the call if its memory use grows by more than `bytes`.
    ///
    /// Small objects are counted in pages of 16 KiB, so a budget of under 1 MiB is rough.
    pub fn memory_budget(mut self, bytes: usize) -> Call<R> {
        self.limits.get_or_insert_default().memory_budget = Some(bytes);
        self
    }

    /// Sends what the call writes to `sys.stdout` to `capture`, and not to the process's standard output.
    pub fn stdout(mut self, capture: &Capture) -> Call<R> {
        self.limits.get_or_insert_default().captures[0] = Some(capture.clone());
        self
    }

    /// Like [`stdout`](Self::stdout), for `sys.stderr`. The same capture can be used for both.
    pub fn stderr(mut self, capture: &Capture) -> Call<R> {
        self.limits.get_or_insert_default().captures[1] = Some(capture.clone());
        self
    }
}

impl<R: DeserializeOwned> Call<R> {
    /// Makes the call on this thread. Inside a host function, the limits of the enclosing call also apply.
    pub fn run(self) -> Result<R, Error> {
        let work = self.work?;
        run_here(&self.interpreter.core, self.limits, |t| work.run(t))
    }

    /// Starts the call on a new thread.
    pub fn spawn(self) -> Result<Job<R>, Error>
    where
        R: Send + 'static,
    {
        let scope = CallScope::new(self.limits.unwrap_or_default(), None, &self.interpreter.core.state)?;
        Job::start(self.interpreter, self.work?, scope)
    }
}

impl<R: DeserializeOwned + Send + 'static> IntoFuture for Call<R> {
    type Output = Result<R, Error>;
    type IntoFuture = CallFuture<R>;

    /// Queues the call for the interpreter's pool at once. Inside an async host function, the call runs instead on the
    /// Python thread that waits for that function, as part of the enclosing call.
    fn into_future(self) -> CallFuture<R> {
        CallFuture::start(self.interpreter, self.work, self.limits.unwrap_or_default())
    }
}

impl<R> fmt::Debug for Call<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Call").field("limits", &self.limits).finish_non_exhaustive()
    }
}
