//! The half of a stream that runs on Python threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{mem, thread};

use parking_lot::Mutex;
use pyweft_objects::Thread;
use pyweft_runtime::pool::{Permit, TaskId};
use serde::de::DeserializeOwned;

use super::source::Source;
use crate::call::Placement;
use crate::call::context::Polled;
use crate::call::host_future::Waiter;
use crate::call::running::{run_as_job, run_callback};
use crate::call::scope::{CallScope, Stop};
use crate::interpreter::Core;
use crate::{Error, Interpreter};

pub(super) struct Steps<T> {
    pub core: Arc<Core>,
    pub scope: Arc<CallScope>,
    pub stage: Mutex<Stage<T>>,
}

pub(super) enum Stage<T> {
    Idle(Source),
    Queued(Source),
    Running,
    Yielded(T, Source),
    Closing,
    /// Holds how the stream ended, or a panic from the host's `Deserialize`.
    Ended(thread::Result<Result<(), Error>>),
    /// The stream has been dropped. If a step is running, the handle keeps the interpreter alive for its cleanup.
    Abandoned(#[expect(dead_code, reason = "it is only held")] Option<KeepAlive>),
}

/// A handle that never makes the thread that drops it wait for a shutdown.
pub(super) struct KeepAlive(Interpreter);

impl Drop for KeepAlive {
    fn drop(&mut self) {
        self.0.release_in_background();
    }
}

impl<T> Steps<T> {
    /// Ends the stream, because it has been dropped.
    pub fn abandon(&self, interpreter: Interpreter) {
        let (mut stage, handle) = (self.stage.lock(), KeepAlive(interpreter));
        if matches!(*stage, Stage::Running) {
            *stage = Stage::Abandoned(Some(handle));
            drop(stage);
            return self.scope.stop(Stop::Cancel);
        }
        let last = mem::replace(&mut *stage, Stage::Abandoned(None));
        drop(stage);
        if let Stage::Idle(source) | Stage::Queued(source) | Stage::Yielded(_, source) = last {
            let (core, scope) = (Arc::clone(&self.core), Arc::clone(&self.scope));
            // Without a thread, the generator is left to its finaliser.
            _ = self.core.tenant.clean_up(move || {
                _ = source.close(&core, &scope);
                scope.stop(Stop::Cancel);
                drop((scope, handle));
            });
        }
    }

    /// Gives the stream its next stage, unless it has been dropped. Then this gives the stage back.
    fn report(&self, next: Stage<T>) -> Option<Stage<T>> {
        let mut stage = self.stage.lock();
        if matches!(*stage, Stage::Abandoned(_)) {
            return Some(next);
        }
        *stage = next;
        drop(stage);
        self.scope.mailbox.wake();
        None
    }
}

impl<T: DeserializeOwned + Send + 'static> Steps<T> {
    /// Has a thread run the queued step. Inside an async host function, that is the thread that waits for the function.
    pub fn request(self: &Arc<Self>) -> Option<TaskId> {
        let Some(waiter) = Waiter::of_running_host_future(&self.core) else { return self.submit() };
        let steps = Arc::clone(self);
        waiter.call_back(Box::new(move |t| match t {
            Some(t) => steps.run_as_callback(t),
            None => _ = steps.submit(),
        }));
        None
    }

    fn submit(self: &Arc<Self>) -> Option<TaskId> {
        let (core, steps) = (&self.core, Arc::clone(self));
        let submitted = match core.state.is_shut_down() {
            true => Err(Error::ShutDown),
            false => core.tenant.submit(core.pool_group(), Box::new(move |permit| steps.run_on_pool(permit))),
        };
        submitted
            .map_err(|error| self.take_queued().map(|source| self.close_in_background(source, Some(error), None)))
            .ok()
    }

    fn take_queued(&self) -> Option<Source> {
        let mut stage = self.stage.lock();
        match mem::replace(&mut *stage, Stage::Running) {
            Stage::Queued(source) => Some(source),
            other => {
                *stage = other;
                None
            }
        }
    }

    fn run_on_pool(self: &Arc<Self>, permit: Option<Permit<'_>>) {
        let (core, scope, has_turn) = (&self.core, &self.scope, permit.is_some());
        self.run(permit, |source| match has_turn {
            true => {
                core.with_idle_thread(|t| run_as_job(core, Some(scope), t, |t| source.next(scope, Placement::Job, t)))
            }
            false => Err(Error::ShutDown),
        });
    }

    fn run_as_callback(self: &Arc<Self>, t: &mut Thread) {
        let _hidden = Polled::hide();
        let (core, scope) = (&self.core, &self.scope);
        self.run(None, |source| run_callback(core, scope, t, |t| source.next(scope, Placement::Callback, t)));
    }

    fn run(self: &Arc<Self>, permit: Option<Permit<'_>>, next: impl FnOnce(&mut Source) -> Result<Option<T>, Error>) {
        let Some(mut source) = self.take_queued() else { return };
        let outcome = catch_unwind(AssertUnwindSafe(|| next(&mut source)));
        drop(permit);
        let ending = match outcome {
            Ok(Ok(Some(item))) => match self.report(Stage::Yielded(item, source)) {
                Some(Stage::Yielded(_, unwanted)) => return self.finish_in_background(unwanted, Ok(Ok(())), None),
                _ => return,
            },
            outcome => outcome.map(|result| result.map(drop)),
        };
        match source.is_open() {
            true => self.finish_in_background(source, ending, None),
            false => drop(self.report(Stage::Ended(ending))),
        }
    }

    /// Ends the stream early, with `error` or else with the error of its cleanup.
    pub fn close_in_background(
        self: &Arc<Self>,
        source: Source,
        error: Option<Error>,
        interpreter: impl Into<Option<Interpreter>>,
    ) {
        self.finish_in_background(source, Ok(error.map_or(Ok(()), Err)), interpreter.into().map(KeepAlive));
    }

    /// Cleanup does not use the pool, whose queue may be full or slow.
    fn finish_in_background(
        self: &Arc<Self>,
        source: Source,
        ending: thread::Result<Result<(), Error>>,
        handle: Option<KeepAlive>,
    ) {
        let steps = Arc::clone(self);
        let submitted = self.core.tenant.clean_up(move || {
            let closed = source.close(&steps.core, &steps.scope);
            if matches!(ending, Ok(Ok(()))) {
                steps.scope.stop(Stop::Cancel);
            }
            drop(steps.report(Stage::Ended(ending.map(|result| result.and(closed)))));
            drop((steps, handle));
        });
        if let Err(error) = submitted {
            self.report(Stage::Ended(Ok(Err(error))));
        }
    }
}
