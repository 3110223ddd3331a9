//! The settings of a call, as a value that many calls can use.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::context::TypeMap;
use super::output::Sink;
use super::{CancelHandle, Capture, Meter, Writer, pool};

/// The limits of a call, with its output, meter and data. Each method is like the [`Call`](crate::Call)'s of that name.
///
/// Give them to [a call](crate::Call::limits), or to a handle: an [`Interpreter`](crate::Interpreter::with_limits), a
/// [`Namespace`](crate::Namespace::with_limits) or an [`Object`](crate::Object::with_limits). Each operation gets the
/// whole of each limit.
///
/// ```
/// use std::time::Duration;
/// use pyweft::{Error, Interpreter, Limits, Object};
///
/// let limits = Limits::new().timeout(Duration::from_millis(10)).memory_budget(1 << 20);
/// let rules = Interpreter::new()?.load("rules.py", "class Slow:\n def __repr__(self):\n  while 1: pass\nslow = Slow()")?;
/// assert!(matches!(rules.get::<Object>("slow")?.with_limits(&limits).repr(), Err(Error::TimedOut { .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Limits {
    pub(super) timeout: Option<Duration>,
    pub(super) processor_limit: Option<Duration>,
    pub(super) cancel_handle: Option<CancelHandle>,
    pub(super) memory_budget: Option<usize>,
    pub(super) meter: Option<Meter>,
    /// Where `stdout` and `stderr` go, in that order.
    pub(super) sinks: [Option<Sink>; 2],
    pub(super) lent: Option<Arc<Lent>>,
}

/// The host's own values that a call uses. Their destructors may run any code.
#[derive(Clone, Debug, Default)]
pub(super) struct Lent {
    pub data: TypeMap,
    /// Keeps the streams of the sinks open.
    writers: [Option<Writer>; 2],
}

/// A scope's hold on the host's values.
///
/// A scope may end on the timer thread, or while a Python object is being freed. If it then has the last hold, the
/// values are dropped in the background. Usually the caller's [`Limits`] outlive the scope, so they are dropped there.
pub(super) struct Loan(pub Option<Arc<Lent>>);

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(last) = self.0.take().and_then(Arc::into_inner) {
            _ = pool::run_blocking(move || drop(last));
        }
    }
}

impl Limits {
    /// No limits.
    pub fn new() -> Limits {
        Limits::default()
    }

    /// See [`Call::timeout`](crate::Call::timeout).
    pub fn timeout(mut self, length: Duration) -> Limits {
        self.timeout = Some(length);
        self
    }

    /// See [`Call::processor_limit`](crate::Call::processor_limit).
    pub fn processor_limit(mut self, length: Duration) -> Limits {
        self.processor_limit = Some(length);
        self
    }

    /// See [`Call::cancel_handle`](crate::Call::cancel_handle).
    pub fn cancel_handle(mut self, handle: &CancelHandle) -> Limits {
        self.cancel_handle = Some(handle.clone());
        self
    }

    /// See [`Call::memory_budget`](crate::Call::memory_budget).
    pub fn memory_budget(mut self, bytes: usize) -> Limits {
        self.memory_budget = Some(bytes);
        self
    }

    /// See [`Call::meter`](crate::Call::meter).
    pub fn meter(mut self, meter: &Meter) -> Limits {
        self.meter = Some(meter.clone());
        self
    }

    /// See [`Call::stdout`](crate::Call::stdout).
    pub fn stdout(self, capture: &Capture) -> Limits {
        self.capture(0, capture)
    }

    /// See [`Call::stderr`](crate::Call::stderr).
    pub fn stderr(self, capture: &Capture) -> Limits {
        self.capture(1, capture)
    }

    /// See [`Call::stdout_to`](crate::Call::stdout_to).
    pub fn stdout_to(self, writer: impl Into<Writer>) -> Limits {
        self.stream(0, writer.into())
    }

    /// See [`Call::stderr_to`](crate::Call::stderr_to).
    pub fn stderr_to(self, writer: impl Into<Writer>) -> Limits {
        self.stream(1, writer.into())
    }

    /// See [`Call::data`](crate::Call::data).
    pub fn data<T: Any + Send + Sync>(mut self, value: T) -> Limits {
        self.lent().data.insert(Arc::new(value));
        self
    }

    fn lent(&mut self) -> &mut Lent {
        Arc::make_mut(self.lent.get_or_insert_default())
    }

    fn capture(mut self, index: usize, capture: &Capture) -> Limits {
        self.sinks[index] = Some(Sink::Capture(capture.clone()));
        self
    }

    fn stream(mut self, index: usize, writer: Writer) -> Limits {
        self.sinks[index] = Some(Sink::Stream(Arc::clone(writer.stream())));
        self.lent().writers[index] = Some(writer);
        self
    }

    /// These limits, with those that `later` sets in place of their own.
    pub(super) fn overridden_by(self, later: &Limits) -> Limits {
        let (Limits { timeout, processor_limit, cancel_handle, memory_budget, meter, sinks, lent }, mut own) =
            (later.clone(), self);
        if let (Some(own), Some(later)) = (own.lent.as_mut(), &lent) {
            let own = Arc::make_mut(own);
            own.data.extend(&later.data);
            own.writers = either(later.writers.clone(), std::mem::take(&mut own.writers));
        }
        Limits {
            timeout: timeout.or(own.timeout),
            processor_limit: processor_limit.or(own.processor_limit),
            cancel_handle: cancel_handle.or(own.cancel_handle),
            memory_budget: memory_budget.or(own.memory_budget),
            meter: meter.or(own.meter),
            sinks: either(sinks, own.sinks),
            lent: own.lent.or(lent),
        }
    }
}

/// For each of `stdout` and `stderr`, the first setting that there is.
pub(super) fn either<T>([out, err]: [Option<T>; 2], [other_out, other_err]: [Option<T>; 2]) -> [Option<T>; 2] {
    [out.or(other_out), err.or(other_err)]
}
