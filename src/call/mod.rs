//! Calls from the host into Python.
//!
//! A [`Call`] is a piece of [`Work`] and its [`Limits`]. It runs on the caller's thread, as a [`Job`], or on the
//! [`Pool`] behind a [`CallFuture`]. All three go through `running::run_as_job`, where a `CallScope` enforces the limits. A call
//! that a host function makes is a *callback*, and goes through `running::run_callback` on the thread of the call around it.

mod cancel;
mod context;
mod continuation;
mod future;
mod host_future;
mod job;
mod limits;
mod meter;
mod output;
mod polling;
mod pool;
mod running;
mod scope;
mod shutdown;
mod spans;
mod strays;
mod stream;
mod work;

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::cancel::CancelHandle;
pub(crate) use self::context::{TypeMap, in_call};
pub use self::context::{call_data, deadline, interpreter_data};
pub(crate) use self::continuation::{Continuation, Placement};
pub use self::future::CallFuture;
pub(crate) use self::host_future::{Executor, Pending, await_host};
pub use self::job::Job;
pub use self::limits::Limits;
pub use self::meter::Meter;
pub use self::output::{Capture, Writer};
pub(crate) use self::output::{Stream, finish_interpreter, route_output};
pub use self::pool::Pool;
pub(crate) use self::pool::Tenant;
pub(crate) use self::running::{run_attached, run_here};
pub(crate) use self::shutdown::Report;
pub use self::shutdown::Shutdown;
pub(crate) use self::spans::forward_logging;
pub(crate) use self::strays::Strays;
pub use self::stream::CallStream;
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
        let (handle_limits, keywords) = (interpreter.limits.clone(), Vec::new());
        let work = arguments.map(|arguments| Work { target, arguments, keywords, handle_limits, span: None });
        Call { work, limits: interpreter.limits.as_deref().cloned(), interpreter, result: PhantomData }
    }

    fn with(mut self, change: impl FnOnce(Limits) -> Limits) -> Call<R> {
        self.limits = Some(change(self.limits.unwrap_or_default()));
        self
    }

    /// Adds a keyword argument, or replaces the one of that name.
    pub fn keyword(mut self, name: impl Into<String>, value: impl Serialize) -> Call<R> {
        self.work = self.work.and_then(|mut work| {
            work.keywords.push((Data::Text(name.into()), convert::write(&value)?));
            Ok(work)
        });
        self
    }

    /// Sets everything that `limits` sets, and keeps the call's other settings.
    pub fn limits(self, limits: &Limits) -> Call<R> {
        self.with(|own| own.overridden_by(limits))
    }

    /// Cancels the call this long after it is run, spawned or awaited, and makes its result [`Error::TimedOut`].
    ///
    /// Time spent waiting for a thread of the pool counts too.
    pub fn timeout(self, length: Duration) -> Call<R> {
        self.with(|limits| limits.timeout(length))
    }

    /// Cancels the call once its threads together have used this much [processor time](Meter::processor_time), and makes
    /// its result [`Error::TimedOut`].
    ///
    /// Unlike a timeout, this does not run out sooner on a busy machine. It does not stop a call that sleeps.
    pub fn processor_limit(self, length: Duration) -> Call<R> {
        self.with(|limits| limits.processor_limit(length))
    }

    /// Lets `handle` cancel the call, which makes its result [`Error::Cancelled`].
    pub fn cancel_handle(self, handle: &CancelHandle) -> Call<R> {
        self.with(|limits| limits.cancel_handle(handle))
    }

    /// Raises `MemoryError` in the call if its memory use grows by more than `bytes`.
    ///
    /// Small objects are counted in pages of 16 KiB, so a budget of under 1 MiB is rough.
    pub fn memory_budget(self, bytes: usize) -> Call<R> {
        self.with(|limits| limits.memory_budget(bytes))
    }

    /// Has `meter` measure the call's processor time and peak memory.
    pub fn meter(self, meter: &Meter) -> Call<R> {
        self.with(|limits| limits.meter(meter))
    }

    /// Sends what the call writes to `sys.stdout` to `capture`, and not to the interpreter's standard output.
    pub fn stdout(self, capture: &Capture) -> Call<R> {
        self.with(|limits| limits.stdout(capture))
    }

    /// Like [`stdout`](Self::stdout), for `sys.stderr`. The same capture can be used for both.
    pub fn stderr(self, capture: &Capture) -> Call<R> {
        self.with(|limits| limits.stderr(capture))
    }

    /// Streams what the call writes to `sys.stdout` to any [`std::io::Write`], or to a shared [`Writer`].
    pub fn stdout_to(self, writer: impl Into<Writer>) -> Call<R> {
        self.with(|limits| limits.stdout_to(writer))
    }

    /// Like [`stdout_to`](Self::stdout_to), for `sys.stderr`.
    pub fn stderr_to(self, writer: impl Into<Writer>) -> Call<R> {
        self.with(|limits| limits.stderr_to(writer))
    }

    /// Gives the call a value that its host functions can get from [`call_data`]. It has at most one of each type.
    pub fn data<T: Any + Send + Sync>(self, value: T) -> Call<R> {
        self.with(|limits| limits.data(value))
    }
}

impl<R: DeserializeOwned> Call<R> {
    /// Makes the call on this thread. Inside a host function, the limits of the enclosing call also apply.
    pub fn run(self) -> Result<R, Error> {
        let mut work = self.work?;
        // A span that nobody records is not worth a scope, since this thread is in the caller's span already.
        let span = work.begin_span().filter(|span| span.is_recorded() || self.limits.is_some());
        running::run_in_span(&self.interpreter.core, self.limits.as_ref(), span, |t| work.run(t))
    }

    /// Starts the call on a new thread.
    pub fn spawn(self) -> Result<Job<R>, Error>
    where
        R: Send + 'static,
    {
        Job::start(self.interpreter, self.work?, self.limits.unwrap_or_default())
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
