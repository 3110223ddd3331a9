//! From a signal's arrival to its Python handler.
//!
//! The system's handler only sets a bit and a request, on the main thread of the one interpreter that asked for the
//! process's signals. That thread runs the Python handlers at its next poll, or from the wait that it is in.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::sync::{Arc, OnceLock};

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Python;
use pyweft_runtime::{Requests, ThreadState};
use pyweft_system::signal::{self as os, Disposition, SIGALRM, SIGINT, SIGNAL_COUNT, SIGPIPE, SIGXFSZ};
use pyweft_system::{Errno, descriptor};

/// The values of `SIG_DFL` and `SIG_IGN`.
const DEFAULT: i64 = 0;
const IGNORE: i64 = 1;

/// What a signal handler may touch.
pub(super) struct Arrivals {
    /// Bit `n - 1` for signal `n`.
    pending: AtomicU64,
    pub(super) wakeup_descriptor: AtomicI32,
    pub(super) warns_when_full: AtomicBool,
    /// The `errno` of a failed write to that descriptor, until it is reported.
    wakeup_error: AtomicI32,
}

impl Default for Arrivals {
    fn default() -> Self {
        Arrivals {
            pending: 0.into(),
            wakeup_descriptor: (-1).into(),
            warns_when_full: true.into(),
            wakeup_error: 0.into(),
        }
    }
}

impl Arrivals {
    fn note(&self, signal: i32, main_thread: &ThreadState<Python>) {
        self.pending.fetch_or(1 << (signal - 1), AcqRel);
        let file = self.wakeup_descriptor.load(Relaxed);
        if file >= 0
            && let Err(error) = descriptor::write(file, &[signal as u8])
            && (error != Errno::AGAIN || self.warns_when_full.load(Relaxed))
        {
            self.wakeup_error.store(error.0, Relaxed);
        }
        main_thread.request(Requests::SIGNAL);
    }
}

/// Who gets the process's signals.
static RECEIVER: OnceLock<(Arc<Arrivals>, Arc<ThreadState<Python>>)> = OnceLock::new();

/// Runs in the system's handler.
fn note_arrival(signal: i32) {
    if let Some((arrivals, main_thread)) = RECEIVER.get() {
        arrivals.note(signal, main_thread);
    }
}

/// An interpreter's handlers.
#[derive(Trace)]
pub(super) struct Signals {
    /// By number. Empty until the program, or `install_defaults`, sets one.
    handlers: Vec<Slot>,
    /// How many have run.
    pub(super) handled: AtomicU64,
    #[trace(skip, reset)]
    pub(super) arrivals: Arc<Arrivals>,
}

impl Default for Signals {
    fn default() -> Self {
        let handlers = (0..SIGNAL_COUNT).map(|_| Slot::empty()).collect();
        Signals { handlers, handled: 0.into(), arrivals: Arc::default() }
    }
}

/// A signal's number, known to be in range.
#[derive(Clone, Copy)]
pub(super) struct Signal(pub(super) i32);

impl Signal {
    fn new(number: i32) -> PyResult<Signal> {
        if (1..SIGNAL_COUNT).contains(&number) {
            Ok(Signal(number))
        } else {
            Err(value_error("signal number out of range"))
        }
    }

    /// A callable, `SIG_DFL`, `SIG_IGN`, or `None` for a handler that is not Python's.
    pub(super) fn handler(self, t: &Thread) -> Value {
        t.state::<Signals>().handlers[self.0 as usize].get().unwrap_or_else(|| match os::disposition(self.0) {
            Ok(Disposition::Default) => DEFAULT.into(),
            Ok(Disposition::Ignore) => IGNORE.into(),
            _ => Value::NONE,
        })
    }

    pub(super) fn set_handler(self, handler: Value, t: &mut Thread) -> PyResult<()> {
        let disposition = match handler.as_i64() {
            Some(DEFAULT) => Disposition::Default,
            Some(IGNORE) => Disposition::Ignore,
            _ if handler.is_callable(t) => Disposition::Catch,
            _ => return Err(type_error("signal handler must be signal.SIG_IGN, signal.SIG_DFL, or a callable object")),
        };
        os::send_caught_to(note_arrival);
        os::set_disposition(self.0, disposition).map_err(|error| exceptions::os_error(error, &[], t))?;
        t.state::<Signals>().handlers[self.0 as usize].set(handler, t);
        Ok(())
    }
}

impl FromArg<'_> for Signal {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        Signal::new(value.convert(t)?)
    }
}

/// Whether this thread runs the handlers of the process's signals.
pub(super) fn is_receiver(t: &Thread) -> bool {
    RECEIVER.get().is_some_and(|(_, main_thread)| main_thread.id() == t.attachment.state().id())
}

/// Whether the process's signals go to this interpreter, and not to a host.
pub(crate) fn owns_signals(t: &Thread) -> bool {
    RECEIVER.get().is_some_and(|(arrivals, _)| Arc::ptr_eq(arrivals, &t.state::<Signals>().arrivals))
}

/// Gives this thread the process's signals, and makes Ctrl-C raise `KeyboardInterrupt` in it unless that is ignored.
pub fn install_defaults(t: &mut Thread) -> PyResult<()> {
    let receiver = (Arc::clone(&t.state::<Signals>().arrivals), Arc::clone(t.attachment.state()));
    RECEIVER.set(receiver).map_err(|_| runtime_error("another thread already handles this process's signals"))?;
    t.world().run_signal_handlers.get_or_init(|| run_handlers);
    // A failed write then raises an exception rather than ending the process.
    for signal in [SIGPIPE, SIGXFSZ] {
        Signal(signal).set_handler(IGNORE.into(), t)?;
    }
    match os::disposition(SIGINT) {
        Ok(Disposition::Default) => Signal(SIGINT).set_handler(super::default_int_handler(), t),
        _ => Ok(()),
    }
}

/// Makes `handler` the Python handler of a signal.
pub(crate) fn install(signal: i32, handler: Value, t: &mut Thread) -> PyResult<()> {
    Signal::new(signal)?.set_handler(handler, t)
}

/// Acts as if the signal had come, if this interpreter has a Python handler for it.
pub(crate) fn simulate(signal: i32, t: &mut Thread) -> PyResult<()> {
    if Signal::new(signal)?.handler(t).is_callable(t) {
        note_arrival(signal);
    }
    t.check_signals()
}

fn run_handlers(t: &mut Thread) -> PyResult<()> {
    let signals = t.state::<Signals>();
    let arrivals = &signals.arrivals;
    if let error @ 1.. = arrivals.wakeup_error.swap(0, Relaxed) {
        let raised = exceptions::os_error(Errno(error), &[], t);
        t.report_unraisable(raised, "Exception ignored while trying to write to the signal wakeup fd", None);
    }
    for signal in 1..SIGNAL_COUNT {
        let bit = 1 << (signal - 1);
        if arrivals.pending.fetch_and(!bit, AcqRel) & bit == 0 {
            continue;
        }
        signals.handled.fetch_add(1, Relaxed);
        let handler = Signal(signal).handler(t);
        if handler.is_callable(t) {
            let frame = current_frame(t);
            // If it raises, the other signals wait for the next poll.
            match handler.call2(&signal.into(), &frame, t).inspect_err(|_| t.request(Requests::SIGNAL)) {
                Err(raised) if signal == SIGALRM => t.raise_alarm(raised)?,
                result => drop(result?),
            }
        }
    }
    Ok(())
}

fn current_frame(t: &mut Thread) -> Value {
    t.import_from("sys", "_getframe").and_then(|get_frame| get_frame.call0(t)).unwrap_or(Value::NONE)
}
