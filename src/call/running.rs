//! Running a call as a thread's job, and saying how it ended.

use std::sync::Arc;
use std::time::Duration;

use pyweft_objects::prelude::*;

use super::scope::{Limits, Scope, Stop};
use crate::error::Failure;
use crate::{Error, PythonError};

/// How long past the grace period a stopped call waits for its threads, and how long describing an error may take.
const PATIENCE: Duration = Duration::from_secs(1);

/// Runs `work` under the limits of `scope`. Nothing that was sent to the thread meanwhile outlasts it.
pub(crate) fn run_as_job<R>(
    scope: Option<&Arc<Scope>>,
    t: &mut Thread,
    work: impl FnOnce(&mut Thread) -> Result<R, Failure>,
) -> Result<R, Error> {
    let (result, left) = in_scope(scope, t, |t| {
        if scope.is_some_and(|scope| scope.reason().is_some()) {
            t.poll()?;
        }
        work(t)
    });
    let result = result.map_err(Error::Spawn)?;
    if !left.was_cancelled {
        return result.map_err(|failure| match failure {
            Failure::Raised(raised) => describe(raised, scope, t).map_or_else(|error| error, Error::Python),
            Failure::Other(error) => error,
        });
    }
    let reason = scope.and_then(|scope| {
        // It may have been cancelled by its thread's id, which does not reach the threads that it started.
        let reason = scope.reason();
        scope.stop(reason.unwrap_or(Stop::Cancel));
        scope.wait_for_members(t.interpreter().grace_period().saturating_add(PATIENCE), t);
        reason
    });
    let error = match result {
        Err(Failure::Raised(raised)) => describe(raised, scope, t)?,
        _ => PythonError::cancelled(),
    };
    let cleanup_was_cut_short = left.cleanup_was_cut_short;
    Err(match reason {
        Some(Stop::Timeout) => Error::TimedOut { error, cleanup_was_cut_short },
        Some(Stop::Output) => Error::TooMuchOutput { error, cleanup_was_cut_short },
        Some(Stop::Cancel) | None => Error::Cancelled { error, cleanup_was_cut_short },
    })
}

type Undelivered = pyweft_runtime::Undelivered<pyweft_objects::thread::Python>;

/// Fails if the timer cannot start. The finalisers that `work` sets off are part of it.
fn in_scope<R>(
    scope: Option<&Arc<Scope>>,
    t: &mut Thread,
    work: impl FnOnce(&mut Thread) -> R,
) -> (std::io::Result<R>, Undelivered) {
    let work = |t: &mut Thread| {
        let result = work(t);
        t.run_cleanup();
        result
    };
    t.run_job(|t| match scope {
        Some(scope) => scope.enter(t, work),
        None => Ok(work(t)),
    })
}

/// Describing an exception and letting it go run Python code, such as `__str__`. If the call had limits, so has this.
fn describe(raised: Raised, scope: Option<&Arc<Scope>>, t: &mut Thread) -> Result<PythonError, Error> {
    let limits =
        scope.map(|scope| Limits { timeout: Some(PATIENCE), captures: scope.captures.clone(), ..Limits::default() });
    let room = scope.map_or(usize::MAX, |scope| scope.room_left());
    let scope = limits.map(|limits| Scope::new(limits, None));
    let (described, _) = in_scope(scope.as_ref(), t, |t| PythonError::new(&raised.into_exception(), room, t));
    described.map_err(Error::Spawn)
}
