//! A shutdown that is under way, as a future.

use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{fmt, thread};

use parking_lot::{Condvar, Mutex};
use pyweft_objects::thread::while_detached;

use crate::Error;

/// The shutdown's result, or a panic from the destructor of one of the host's values.
type Outcome = thread::Result<Result<(), Error>>;

/// The shutdown of an [interpreter](crate::Interpreter::shutdown_async) or of a [pool](crate::Pool::shutdown), which has
/// begun. Await it under any executor, or [`wait`](Self::wait) for it. If it is dropped, the shutdown goes on.
pub struct Shutdown(Report);

/// Where the outcome of a [`Shutdown`] is sent.
#[derive(Clone, Default)]
pub(crate) struct Report(Arc<(Mutex<Slot>, Condvar)>);

#[derive(Default)]
struct Slot {
    outcome: Option<Outcome>,
    waker: Option<Waker>,
}

impl Report {
    pub fn send(&self, outcome: Outcome) {
        let (slot, filled) = &*self.0;
        let waker = std::mem::replace(&mut *slot.lock(), Slot { outcome: Some(outcome), waker: None }).waker;
        filled.notify_all();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Shutdown {
    pub(crate) fn new() -> (Shutdown, Report) {
        let report = Report::default();
        (Shutdown(report.clone()), report)
    }

    /// Blocks until the shutdown has ended, and returns its result.
    pub fn wait(self) -> Result<(), Error> {
        let (slot, filled) = &*self.0.0;
        let outcome = while_detached(|| {
            let mut slot = slot.lock();
            loop {
                match slot.outcome.take() {
                    Some(outcome) => break outcome,
                    None => filled.wait(&mut slot),
                }
            }
        });
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Future for Shutdown {
    type Output = Result<(), Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut slot = self.0.0.0.lock();
        let Some(outcome) = slot.outcome.take() else {
            slot.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        Poll::Ready(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl fmt::Debug for Shutdown {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Shutdown").finish_non_exhaustive()
    }
}
