//! Runs a call on a thread, cleans the thread up afterwards, and reports how the call ended.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use pyweft_modules::interpreter::supervision::HostCall;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::with_lent_thread;
use pyweft_runtime::Mask;

use super::context::Polled;
use super::host_future::with_outer_scope;
use super::scope::{CallScope, Stop};
use super::spans::CallSpan;
use super::{Limits, output};
use crate::error::Failure;
use crate::interpreter::Core;
use crate::{Error, PythonError};

/// How long a stopped call waits for its threads after the grace period. Also limits the cleanup after an error.
pub(super) const CLEANUP_TIMEOUT: Duration = Duration::from_secs(1);

type Undelivered = pyweft_runtime::Undelivered<pyweft_objects::thread::Python>;

/// Runs `work` on the calling thread. Inside a host function, `work` becomes part of the enclosing call.
pub(crate) fn run_here<R>(
    core: &Core,
    limits: Option<&Limits>,
    work: impl FnOnce(&mut Thread) -> Result<R, Failure>,
) -> Result<R, Error> {
    run_in_span(core, limits, None, work)
}

/// Like [`run_here`], with a span that ends when `work` does.
pub(super) fn run_in_span<R>(
    core: &Core,
    limits: Option<&Limits>,
    span: Option<Arc<CallSpan>>,
    work: impl FnOnce(&mut Thread) -> Result<R, Failure>,
) -> Result<R, Error> {
    let _hidden = Polled::hide();
    let new_scope = |span, parent| match limits {
        Some(limits) => CallScope::new(limits, span, parent),
        None => CallScope::new(&Limits::default(), span, parent),
    };
    with_lent_thread(|lent| match lent.filter(|t| core.owns(t)) {
        Some(t) if limits.is_none() => {
            let _entered = span.as_deref().map(CallSpan::enter);
            let result = work(t).map_err(|failure| failure.into_error(t));
            span.inspect(|span| span.end(result.as_ref().err(), None));
            result
        }
        Some(t) => {
            let scope = new_scope(span, CallScope::of(t))?;
            concluded(&scope, run_callback(core, &scope, t, work))
        }
        None => with_outer_scope(core, |outer| {
            if limits.is_none() && span.is_none() && outer.is_none() {
                return core.with_idle_thread(|t| run_as_job(core, None, t, work));
            }
            let scope = new_scope(span, outer)?;
            concluded(&scope, core.with_idle_thread(|t| run_as_job(core, Some(&scope), t, work)))
        }),
    })
}

fn concluded<R>(scope: &CallScope, result: Result<R, Error>) -> Result<R, Error> {
    scope.conclude(&result);
    result
}

/// Runs `work` on a thread that the host has attached, and waits for its output.
pub(crate) fn run_attached<R>(
    core: &Core,
    limits: Option<&Limits>,
    t: &mut Thread,
    work: impl FnOnce(&mut Thread) -> Result<R, Error>,
) -> Result<R, Error> {
    let _hidden = Polled::hide();
    let work = |t: &mut Thread| Ok(work(t)?);
    match limits {
        Some(limits) => run_callback(core, &CallScope::new(limits, None, None)?, t, work),
        None => with_output(work(t), core, None, t).map_err(|failure| failure.into_error(t)),
    }
}

/// Waits for the writers of a call that has ended with `result`. Their error replaces only a success.
#[inline]
fn with_output<R>(
    result: Result<R, Failure>,
    core: &Core,
    scope: Option<&Arc<CallScope>>,
    t: &mut Thread,
) -> Result<R, Failure> {
    match output::finish_call(core, scope, t) {
        Err(raised) if result.is_ok() => Err(raised.into()),
        _ => result,
    }
}

/// Runs `work` under the limits of `scope`. Afterwards, clears its thread-locals and any undelivered interrupts.
pub(super) fn run_as_job<R>(
    core: &Core,
    scope: Option<&Arc<CallScope>>,
    t: &mut Thread,
    work: impl FnOnce(&mut Thread) -> Result<R, Failure>,
) -> Result<R, Error> {
    let (result, left) = in_scope(scope, t, |t| {
        let result = begin(scope, t).map_err(Failure::from).and_then(|()| work(t));
        if !matches!(result, Err(Failure::Raised(_))) {
            clean_up(t);
        }
        with_output(result, core, scope, t)
    });
    if !left.was_cancelled {
        return result.map_err(|failure| match failure {
            Failure::Raised(raised) => describe(raised, core, scope, t).map_or_else(|error| error, Error::Python),
            Failure::Other(error) => error,
        });
    }
    let reason = scope.and_then(|scope| stop_all_members(scope, t));
    let error = match result {
        Err(Failure::Raised(raised)) => describe(raised, core, scope, t)?,
        _ => PythonError::cancelled(),
    };
    Err(stopped(reason, error, left.cleanup_was_cut_short))
}

/// Serves the requests that arrived while the thread was idle. Unless the call is already stopped, interrupts are
/// masked, so that they are raised in the call's own frames.
fn begin(scope: Option<&Arc<CallScope>>, t: &mut Thread) -> PyResult<()> {
    match t.attachment.has_requests() {
        false => Ok(()),
        true if scope.is_some_and(|scope| scope.reason().is_some()) => t.poll(),
        true => t.masked(Mask::Release, Thread::poll),
    }
}

/// Runs `work` as a part of the call that `t` is running, under the limits of `scope` as well.
pub(super) fn run_callback<R>(
    core: &Core,
    scope: &Arc<CallScope>,
    t: &mut Thread,
    work: impl FnOnce(&mut Thread) -> Result<R, Failure>,
) -> Result<R, Error> {
    let id = HostCall::id_of(t);
    let (member, _span) = (scope.join(t), scope.enter_span());
    let outer = HostCall::switch(Some(HostCall { id, supervisor: Some(Arc::clone(scope) as _) }), t);
    // The host's `Deserialize` may panic, and the outer call may survive that, so it must get its own limits back.
    let result = catch_unwind(AssertUnwindSafe(|| t.poll().map_err(Failure::from).and_then(|()| work(t))));
    t.run_cleanup();
    let result = result.map(|result| with_output(result, core, Some(scope), t));
    HostCall::switch(outer, t);
    let cleanup_was_cut_short = member.leave();
    let result = result.unwrap_or_else(|panic| resume_unwind(panic));
    // A callback that runs in the cleanup of a stopped call keeps its result, unless it was interrupted itself.
    let is_interrupted = matches!(&result, Err(Failure::Raised(raised)) if raised.exception().is_interrupt());
    let is_stopped = if is_interrupted { scope.reason() } else { scope.own_reason() }.is_some();
    if !is_stopped {
        return result.map_err(|failure| failure.into_error(t));
    }
    let error = match result {
        Err(Failure::Raised(raised)) => PythonError::new(&raised.into_exception(), scope.room_left(), t),
        _ => PythonError::cancelled(),
    };
    Err(stopped(stop_all_members(scope, t), error, cleanup_was_cut_short))
}

/// Stops the scope and waits for its threads. A call that was cancelled by thread id has not had its scope stopped yet.
/// Returns the reason why the scope was already stopped, if it was.
fn stop_all_members(scope: &CallScope, t: &mut Thread) -> Option<Stop> {
    let reason = scope.reason();
    scope.stop(reason.unwrap_or(Stop::Cancel));
    scope.wait_for_members(t.interpreter().grace_period().saturating_add(CLEANUP_TIMEOUT), t);
    reason
}

pub(super) fn stopped(reason: Option<Stop>, error: PythonError, cleanup_was_cut_short: bool) -> Error {
    match reason {
        Some(Stop::Timeout | Stop::ProcessorTime) => Error::TimedOut { error, cleanup_was_cut_short },
        Some(Stop::Output) => Error::TooMuchOutput { error, cleanup_was_cut_short },
        Some(Stop::Cancel) | None => Error::Cancelled { error, cleanup_was_cut_short },
    }
}

/// Runs `work`, and the finalisers that it triggers, as a member of `scope`.
fn in_scope<R>(
    scope: Option<&Arc<CallScope>>,
    t: &mut Thread,
    work: impl FnOnce(&mut Thread) -> R,
) -> (R, Undelivered) {
    t.run_job(|t| {
        let _member = scope.map(|scope| (scope.join(t), scope.enter_span()));
        let supervisor = scope.map(|scope| Arc::clone(scope) as _);
        HostCall::switch(Some(HostCall { id: t.attachment.state().id(), supervisor }), t);
        let result = work(t);
        t.run_cleanup();
        HostCall::switch(None, t);
        result
    })
}

/// Clears the call's thread-locals and collects its cycles, while its limits still apply to the finalisers.
fn clean_up(t: &mut Thread) {
    // Hand-made bytecode can return with an exception still being handled.
    drop(t.replace_handled(None));
    t.clear_locals();
    if t.collect_own_garbage() {
        t.clear_locals();
    }
    t.attachment.set_own_recursion_limit(None);
}

/// Converts `raised` to a `PythonError`. That runs Python code, such as `__str__` and finalisers, so it gets a time
/// limit if the call had a scope.
fn describe(raised: Raised, core: &Core, scope: Option<&Arc<CallScope>>, t: &mut Thread) -> Result<PythonError, Error> {
    t.attachment.set_own_recursion_limit(None);
    let room = scope.map_or(usize::MAX, |scope| scope.room_left());
    let cleanup = scope.map(|scope| scope.for_cleanup(CLEANUP_TIMEOUT)).transpose();
    let (described, _) = in_scope(cleanup.as_ref().ok().and_then(Option::as_ref), t, |t| {
        let described = PythonError::new(&raised.into_exception(), room, t);
        clean_up(t);
        _ = output::finish_call(core, scope, t);
        described
    });
    cleanup.map(|_| described)
}
