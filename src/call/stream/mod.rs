//! A call whose result is iterated, as a `Stream`.
//!
//! One [`CallScope`] lasts for the whole stream, and each item is a *step*: a task of the pool that runs in that scope.
//! Between steps the generator is suspended, and has no thread. The stream and its step pass the [`Source`] back and
//! forth under one lock, and whichever has it when the stream ends closes it.

mod source;
mod step;

use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, mem};

use futures_core::{FusedStream, Stream};
use parking_lot::Mutex;
use pyweft_runtime::pool::TaskId;
use serde::de::DeserializeOwned;

use self::source::Source;
use self::step::{Stage, Steps};
use super::host_future::Waiter;
use super::polling::HostFutures;
use super::running::stopped;
use super::scope::{CallScope, Stop};
use super::spans::CallSpan;
use super::work::Work;
use super::{Call, Limits};
use crate::{Error, Interpreter, Object, PythonError};

/// The items of an asynchronous generator, or of any other iterable, as a [`Stream`]. It works under any executor, and
/// ends after its first error.
///
/// Python code runs only while an item is wanted, on the interpreter's pool. Dropping the stream closes the generator in
/// the background, and never waits for Python code. To wait for that, and to see its error, use [`close`](Self::close).
#[must_use = "a stream does nothing until it is polled"]
pub struct CallStream<T> {
    state: State<T>,
    /// The current step, while it is in the pool's queue.
    queued: Option<TaskId>,
    /// The mutex is never contended. It only makes `CallStream` `Sync`.
    host_futures: Mutex<HostFutures>,
    /// Outlives the scope, so that the host's data is dropped here.
    limits: Limits,
    interpreter: Interpreter,
}

enum State<T> {
    Open(Arc<Steps<T>>),
    Refused(Error),
    Ended,
}

impl<T: DeserializeOwned + Send + 'static> Call<T> {
    /// Iterates over the call's result, which is usually an asynchronous generator, and converts each item to `T`.
    ///
    /// The limits cover the whole stream. A timeout starts now, and runs between items too.
    ///
    /// ```
    /// let source = "import asyncio\nasync def count(n):\n for i in range(n): yield await asyncio.sleep(0.001, i)";
    /// let count = pyweft::Interpreter::new()?.load("rules.py", source)?.function("count")?;
    /// tokio::runtime::Runtime::new().unwrap().block_on(async {
    ///     let mut numbers = count.call::<u32>((2,)).timeout(std::time::Duration::from_secs(60)).stream();
    ///     assert_eq!(numbers.next().await.transpose()?, Some(0));
    ///     assert_eq!(numbers.next().await.transpose()?, Some(1));
    ///     assert_eq!(numbers.next().await.transpose()?, None);
    ///     Ok::<(), pyweft::Error>(())
    /// })?;
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn stream(self) -> CallStream<T> {
        let (interpreter, limits) = (self.interpreter, self.limits.unwrap_or_default());
        let state =
            self.work.and_then(|work| open(work, &limits, &interpreter)).map_or_else(State::Refused, State::Open);
        CallStream { state, queued: None, host_futures: Mutex::default(), limits, interpreter }
    }
}

impl Object {
    /// `aiter(object)`, as a stream. The handle's limits cover the whole of it.
    pub fn stream<T: DeserializeOwned + Send + 'static>(&self) -> CallStream<T> {
        self.call_method("__aiter__", ()).stream()
    }
}

fn open<T>(mut work: Work, limits: &Limits, interpreter: &Interpreter) -> Result<Arc<Steps<T>>, Error> {
    let core = Arc::clone(&interpreter.core);
    let waiter = Waiter::of_running_host_future(&core);
    let scope = CallScope::new(limits, work.begin_span(), waiter.as_ref().and_then(|waiter| waiter.scope.clone()))?;
    scope.mailbox.open(waiter.is_none_or(|waiter| waiter.has_other_poller()));
    Ok(Arc::new(Steps { core, scope, stage: Mutex::new(Stage::Idle(Source::new(work))) }))
}

impl<T: DeserializeOwned + Send + 'static> CallStream<T> {
    /// The next item. If this future is dropped, the item goes to the next call instead.
    pub async fn next(&mut self) -> Option<Result<T, Error>> {
        std::future::poll_fn(|context| self.advance(context, false)).await
    }

    /// Closes the generator, and waits for its cleanup. If an item is under way, that is cancelled.
    pub async fn close(mut self) -> Result<(), Error> {
        loop {
            match std::future::poll_fn(|context| self.advance(context, true)).await {
                Some(Ok(_)) => {}
                None | Some(Err(Error::Cancelled { cleanup_was_cut_short: false, .. })) => return Ok(()),
                Some(Err(error)) => return Err(error),
            }
        }
    }

    fn advance(&mut self, context: &mut Context<'_>, is_closing: bool) -> Poll<Option<Result<T, Error>>> {
        let steps = match mem::replace(&mut self.state, State::Ended) {
            State::Open(steps) => steps,
            State::Refused(error) => return Poll::Ready(Some(Err(error))),
            State::Ended => return Poll::Ready(None),
        };
        self.state = State::Open(Arc::clone(&steps));
        self.host_futures.get_mut().poll(&steps.scope.mailbox, context.waker());
        let (reason, mut stage) = (steps.scope.reason(), steps.stage.lock());
        match mem::replace(&mut *stage, Stage::Running) {
            Stage::Idle(source) | Stage::Queued(source) if is_closing || reason.is_some() => {
                *stage = Stage::Closing;
                drop(stage);
                self.leave_queue();
                let error = reason.filter(|_| !is_closing).map(|_| stopped(reason, PythonError::cancelled(), false));
                steps.close_in_background(source, error, self.interpreter.clone());
            }
            Stage::Idle(source) => {
                *stage = Stage::Queued(source);
                drop(stage);
                self.queued = steps.request();
            }
            Stage::Yielded(item, source) => {
                *stage = Stage::Idle(source);
                return Poll::Ready(Some(Ok(item)));
            }
            Stage::Ended(outcome) => {
                drop(stage);
                self.state = State::Ended;
                steps.scope.mailbox.close();
                *self.host_futures.get_mut() = HostFutures::default();
                let result = outcome.unwrap_or_else(|panic| resume_unwind(panic));
                steps.scope.conclude(&result);
                return Poll::Ready(result.err().map(Err));
            }
            Stage::Running if is_closing && reason.is_none() => {
                drop(stage);
                steps.scope.stop(Stop::Cancel);
            }
            waiting => *stage = waiting,
        }
        Poll::Pending
    }
}

impl<T> CallStream<T> {
    fn leave_queue(&mut self) {
        self.queued.take().into_iter().for_each(|queued| self.interpreter.core.tenant.withdraw(queued));
    }
}

impl<T: DeserializeOwned + Send + 'static> Stream for CallStream<T> {
    type Item = Result<T, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().advance(context, false)
    }
}

impl<T: DeserializeOwned + Send + 'static> FusedStream for CallStream<T> {
    fn is_terminated(&self) -> bool {
        matches!(self.state, State::Ended)
    }
}

impl<T> Drop for CallStream<T> {
    fn drop(&mut self) {
        if let State::Open(steps) = mem::replace(&mut self.state, State::Ended) {
            steps.scope.mailbox.close();
            steps.scope.span.as_deref().map(CallSpan::abandon);
            steps.abandon(self.interpreter.clone());
            self.leave_queue();
        }
        // These may hold interpreter handles too. Drop them first, so that the last handle is the one released in the
        // background.
        drop((mem::take(self.host_futures.get_mut()), mem::take(&mut self.limits)));
        self.interpreter.release_in_background();
    }
}

impl<T> fmt::Debug for CallStream<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CallStream").finish_non_exhaustive()
    }
}
