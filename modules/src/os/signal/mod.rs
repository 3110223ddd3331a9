//! The `_signal` module.

mod dispatch;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyweft_objects::builtins::Set;
use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::thread::Capability;
use pyweft_system::signal::{self as os, SIGNAL_COUNT, SignalSet};
use pyweft_system::{Errno, constants, descriptor};

pub use self::dispatch::install_defaults;
use self::dispatch::{Signal, Signals};
pub(crate) use self::dispatch::{install, owns_signals, simulate};
use crate::os::posix::raising;
use crate::support::Seconds;
use crate::support::constants::{add_available, add_constants};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    add_constants(module, constants::SIGNALS, t)?;
    os::real_time_range().into_iter().try_for_each(|(name, number)| module.add(name, number, t))?;
    module.add_functions(DefaultHandler::functions(), t)?;
    add_available(module, Functions::functions(), t)?;
    module.add_class::<ItimerError>(t)?;
    module.add_class::<SignalInfo>(t)
}

/// An interval timer could not be read or set.
#[class(module = "signal", base = exceptions::OSError, subclassable)]
struct ItimerError;

struct_sequence! {
    /// A signal, and where it came from.
    struct SignalInfo("signal", "struct_siginfo") { si_signo, si_code, si_errno, si_pid, si_uid, si_status, si_band }
}

struct DefaultHandler;

#[functions("_signal")]
impl DefaultHandler {
    /// The handler that Ctrl-C has at first. It raises `KeyboardInterrupt`.
    fn default_int_handler(_signalnum: i32, _frame: &Value) -> PyResult<()> {
        Err(Raised::bare::<exceptions::KeyboardInterrupt>())
    }
}

fn default_int_handler() -> Value {
    DefaultHandler::functions()[0].to_value()
}

/// A parameter that takes signals' numbers.
pub(crate) struct SignalNumbers(pub SignalSet);

impl FromArg<'_> for SignalNumbers {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        let numbers = value.to_vec(t)?;
        let in_range = |number: &Value| {
            let number = number.convert::<IBig>(t)?;
            i32::try_from(&number)
                .ok()
                .filter(|number| (1..SIGNAL_COUNT).contains(number))
                .ok_or_else(|| value_error(format!("signal number {number} out of range [1; {}]", SIGNAL_COUNT - 1)))
        };
        Ok(SignalNumbers(SignalSet::of(numbers.iter().map(in_range).collect::<PyResult<Vec<_>>>()?)))
    }
}

fn to_set(signals: &SignalSet, t: &mut Thread) -> PyResult<Ref<Set>> {
    let set = Set::new();
    signals.members().try_for_each(|signal| set.add(signal.into(), t).map(drop))?;
    Ok(set)
}

fn require_receiver(function: &str, t: &Thread) -> PyResult<()> {
    if dispatch::is_receiver(t) {
        return Ok(());
    }
    Err(value_error(format!("{function} only works in main thread of the main interpreter")))
}

fn swap_timer(which: i32, setting: Option<[Seconds; 2]>, t: &mut Thread) -> PyResult<(f64, f64)> {
    t.gate(Capability::Processes)?;
    let old = match setting.map(|setting| setting.map(Seconds::duration)) {
        Some([Some(delay), Some(interval)]) => {
            t.note_alarm_set();
            os::swap_timer(which, Some([delay, interval]))
        }
        Some(_) => Err(Errno::INVAL),
        None => os::swap_timer(which, None),
    };
    let [delay, interval] = raising(old, t).map_err(|raised| {
        Raised::by_calling(ItimerError::class().as_value(), raised.exception().arguments().items(), t)
    })?;
    Ok((delay.as_secs_f64(), interval.as_secs_f64()))
}

/// Handles a signal that came just before its timer was turned off, so that it cannot raise later in unrelated code.
fn finish_alarm(t: &mut Thread) -> PyResult<()> {
    let handled = t.check_signals();
    t.note_alarm_set();
    handled
}

const A_SIGNAL: &str = "a signal";

fn wait_for(signals: &SignalSet, timeout: Option<Duration>, t: &mut Thread) -> PyResult<Option<[i64; 7]>> {
    let (signals, started) = (signals.for_program(), Instant::now());
    let left = || timeout.map(|timeout| timeout.saturating_sub(started.elapsed()));
    raising(t.blocking_call(A_SIGNAL, || os::wait_for(&signals, left()))?, t)
}

fn to_info(taken: Option<[i64; 7]>) -> PyResult<Option<Ref<Tuple>>> {
    taken.map(|fields| SignalInfo::create(fields.map(Value::from))).transpose()
}

struct Functions;

#[functions("_signal")]
impl Functions {
    /// Set what happens when a signal comes: `SIG_DFL`, `SIG_IGN`, or `handler(number, frame)`. Gives the old setting.
    fn signal(signalnum: Signal, handler: Value, t: &mut Thread) -> PyResult<Value> {
        require_receiver("signal", t)?;
        t.check_signals()?;
        let previous = signalnum.handler(t);
        signalnum.set_handler(handler, t).map(|()| previous)
    }

    /// What happens when a signal comes, or `None` if that was not set from Python.
    fn getsignal(signalnum: Signal, t: &mut Thread) -> Value {
        signalnum.handler(t)
    }

    /// The system's words for a signal, or `None` if it has none.
    fn strsignal(signalnum: Signal) -> Option<String> {
        Some(os::description(signalnum.0)).filter(|text| !text.starts_with("Unknown signal"))
    }

    /// Send a signal to the calling thread.
    fn raise_signal(signalnum: i32, t: &mut Thread) -> PyResult<()> {
        Functions::pthread_kill(t.attachment.state().id(), signalnum, t)
    }

    /// Send a signal to the thread with this identifier.
    fn pthread_kill(thread_id: u64, signalnum: i32, t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Processes)?;
        let native_id = t.retry_until(|t| {
            // A thread that is still starting has no native id yet.
            Ok(Some(t.interpreter().thread(thread_id).map(|thread| thread.native_id())).filter(|&id| id != Some(0)))
        })?;
        raising(native_id.map_or(Err(Errno::SRCH), |native_id| os::send(native_id, signalnum)), t)?;
        t.check_signals()
    }

    /// Have `SIGALRM` sent in this many seconds, or never for 0. Gives the seconds that the last alarm had left.
    fn alarm(seconds: i32, t: &mut Thread) -> PyResult<u32> {
        t.gate(Capability::Processes)?;
        t.note_alarm_set();
        let left = os::alarm(seconds.cast_unsigned());
        if seconds == 0 {
            finish_alarm(t)?;
        }
        Ok(left)
    }

    /// Start a timer that fires after `seconds` and then every `interval`. Gives its previous delay and interval.
    fn setitimer(
        which: i32,
        seconds: Seconds,
        #[default(Seconds(0.0))] interval: Seconds,
        t: &mut Thread,
    ) -> PyResult<(f64, f64)> {
        let old = swap_timer(which, Some([seconds, interval]), t)?;
        if seconds.0 == 0.0 {
            finish_alarm(t)?;
        }
        Ok(old)
    }

    /// A timer's delay and interval.
    fn getitimer(which: i32, t: &mut Thread) -> PyResult<(f64, f64)> {
        swap_timer(which, None, t)
    }

    /// Wait until a signal has been handled.
    fn pause(t: &mut Thread) -> PyResult<()> {
        let signals = t.state::<Signals>();
        let handled = &signals.handled;
        let seen = || (handled.load(Relaxed), os::caught_here());
        let before = seen();
        raising(t.blocking_call(A_SIGNAL, || if seen() == before { os::pause() } else { Ok(()) })?, t)
    }

    /// Have each signal's number written, as a byte, to a non-blocking descriptor, or none for -1. Gives the old one.
    fn set_wakeup_fd(
        fd: i32,
        #[keyword_only]
        #[default(true)]
        warn_on_full_buffer: bool,
        t: &mut Thread,
    ) -> PyResult<i32> {
        require_receiver("set_wakeup_fd", t)?;
        if fd != -1 && raising(descriptor::is_blocking(fd), t)? {
            return Err(value_error(format!("the fd {fd} must be in non-blocking mode")));
        }
        let signals = t.state::<Signals>();
        signals.arrivals.warns_when_full.store(warn_on_full_buffer, Relaxed);
        Ok(signals.arrivals.wakeup_descriptor.swap(fd, Relaxed))
    }

    /// Choose whether a signal makes system calls fail with `EINTR`, or lets them restart.
    fn siginterrupt(signalnum: Signal, flag: i32, t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Processes)?;
        raising(os::set_restarting(signalnum.0, flag == 0), t)
    }

    /// Change which signals the calling thread blocks, and give those that it blocked before.
    fn pthread_sigmask(how: i32, mask: SignalNumbers, t: &mut Thread) -> PyResult<Ref<Set>> {
        t.gate(Capability::Processes)?;
        let previous = raising(mask.0.for_program().apply_to_mask(how), t)?;
        t.check_signals()?;
        to_set(&previous, t)
    }

    /// The signals that have come while blocked.
    fn sigpending(t: &mut Thread) -> PyResult<Ref<Set>> {
        to_set(&raising(SignalSet::pending(), t)?, t)
    }

    /// The signals that a program may use.
    fn valid_signals(t: &mut Thread) -> PyResult<Ref<Set>> {
        to_set(&SignalSet::of(1..SIGNAL_COUNT).for_program(), t)
    }

    /// Wait for one of these blocked signals, and give its number.
    fn sigwait(sigset: SignalNumbers, t: &mut Thread) -> PyResult<Option<i64>> {
        Ok(wait_for(&sigset.0, None, t)?.map(|[number, ..]| number))
    }

    /// Wait for one of these blocked signals, and describe it.
    fn sigwaitinfo(sigset: SignalNumbers, t: &mut Thread) -> PyResult<Option<Ref<Tuple>>> {
        to_info(wait_for(&sigset.0, None, t)?)
    }

    /// As `sigwaitinfo`, but gives `None` after `timeout` seconds.
    fn sigtimedwait(sigset: SignalNumbers, timeout: Seconds, t: &mut Thread) -> PyResult<Option<Ref<Tuple>>> {
        let timeout = timeout.duration().ok_or_else(|| value_error("timeout must be non-negative"))?;
        to_info(wait_for(&sigset.0, Some(timeout), t)?)
    }
}
