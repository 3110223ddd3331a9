//! Shutting an interpreter down.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyweft_modules::interpreter::lifecycle;
use pyweft_objects::thread::{BoundThread, ThreadLink, deadline_after, while_detached};
use pyweft_runtime::{Ticket, clear_alarm, set_alarm};

use super::Core;
use crate::call::{self, Report};
use crate::{Error, ThreadDump};

/// How long a drop waits for threads after the grace period. Also the least time that `atexit` functions get.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(1);
/// The pauses between looks at whether the threads have ended.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Shuts the interpreter down when it is dropped.
pub(super) struct Owner(pub Arc<Core>);

impl Drop for Owner {
    fn drop(&mut self) {
        let core = &self.0;
        if core.is_destroyed.try_lock().is_some_and(|is_destroyed| *is_destroyed) {
            return;
        }
        let timeout = core.state.grace_period().saturating_add(CLEANUP_TIMEOUT);
        // The remaining threads, which may include this one, still need the interpreter. Finish when they have ended.
        if core.ends_in_background.load(Relaxed) || core.shut_down(timeout).is_err() {
            core.shut_down_in_background(timeout, None, None);
        }
    }
}

/// A shutdown on the cleanup threads. While it waits for the interpreter's threads, it holds an alarm and no thread.
struct BackgroundShutdown {
    core: Arc<Core>,
    started: Instant,
    timeout: Duration,
    pause: Duration,
    /// With nobody to report to, the shutdown waits for the threads however long they take.
    report: Option<Report>,
    /// Keeps the drop of the last handle from starting a second shutdown meanwhile.
    _owner: Option<Arc<Owner>>,
}

impl BackgroundShutdown {
    fn submit(self) {
        let (tenant, report) = (self.core.tenant.clone(), self.report.clone());
        if let (Err(error), Some(report)) = (tenant.clean_up(|| self.step()), report) {
            report.send(Ok(Err(error)));
        }
    }

    fn step(self) {
        let (core, left) = (&self.core, self.timeout.saturating_sub(self.started.elapsed()));
        let attempt = || {
            let is_due = self.report.is_some() && left.is_zero();
            (core.try_stop_threads(left) || is_due).then(|| core.shut_down(left))
        };
        match (catch_unwind(AssertUnwindSafe(attempt)).transpose(), &self.report) {
            (Some(outcome), Some(report)) => report.send(outcome),
            (None, _) | (Some(Ok(Err(_))), None) => self.try_later(),
            (Some(_), None) => {}
        }
    }

    fn try_later(mut self) {
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        let report = self.report.clone();
        if let (Err(error), Some(report)) = (set_alarm(Instant::now() + self.pause, Box::new(|| self.submit())), report)
        {
            report.send(Ok(Err(Error::Spawn(error))));
        }
    }
}

/// Cancels an interpreter's threads after a time, unless it is dropped first.
pub(super) struct Watchdog(Instant, Ticket);

impl Drop for Watchdog {
    fn drop(&mut self) {
        clear_alarm(self.0, self.1);
    }
}

impl Core {
    /// Refuses new threads and calls. It runs no Python code.
    fn begin_shutdown(&self) {
        self.state.shutdown();
        self.tenant.evict(self.pool_group());
    }

    pub(super) fn shut_down_in_background(
        self: &Arc<Self>,
        timeout: Duration,
        report: Option<Report>,
        _owner: Option<Arc<Owner>>,
    ) {
        self.ends_in_background.store(true, Relaxed);
        self.begin_shutdown();
        // Cancel at once, since the cleanup threads may be busy. Under another shutdown, that would hit exit functions.
        self.is_destroyed.try_lock().inspect(|_| self.cancel_all());
        let (core, started) = (Arc::clone(self), Instant::now());
        BackgroundShutdown { core, started, timeout, pause: SHORTEST_PAUSE, report, _owner }.submit();
    }

    fn cancel_all(&self) {
        self.state.threads().iter().for_each(|thread| _ = thread.cancel());
    }

    pub(super) fn shut_down(&self, timeout: Duration) -> Result<(), Error> {
        let started = Instant::now();
        self.begin_shutdown();
        while_detached(|| {
            let mut is_destroyed = match deadline_after(timeout) {
                Some(deadline) => self.is_destroyed.try_lock_until(deadline),
                None => Some(self.is_destroyed.lock()),
            };
            match is_destroyed.as_deref_mut() {
                Some(true) => Ok(()),
                Some(is_destroyed) => {
                    self.stop_threads(started, timeout)?;
                    *is_destroyed = true;
                    self.destroy(timeout.saturating_sub(started.elapsed()));
                    Ok(())
                }
                // Another shutdown is under way.
                None => Err(Error::StillRunning(ThreadDump::default())),
            }
        })
    }

    /// Ends the interpreter as a shutdown would, but runs no exit functions. Returns the only thread that is left.
    pub(super) fn stop_for_freezing(&self, timeout: Duration) -> Result<BoundThread, Error> {
        self.begin_shutdown();
        self.stop_threads(Instant::now(), timeout)?;
        let mut last = self.last_thread();
        last.enter(|t| {
            self.strays.finish(t);
            lifecycle::flush_streams(t);
            call::finish_interpreter(self, t);
        });
        Ok(last)
    }

    fn last_thread(&self) -> BoundThread {
        BoundThread::new(self.state.register_for_teardown(ThreadLink::default()))
    }

    /// Limits cleanup code to `timeout`, though to no less than [`CLEANUP_TIMEOUT`].
    pub(super) fn watchdog(&self, timeout: Duration) -> Option<Watchdog> {
        let (state, deadline) = (Arc::downgrade(&self.state), deadline_after(timeout.max(CLEANUP_TIMEOUT))?);
        let cancel =
            move || state.upgrade().iter().flat_map(|state| state.threads()).for_each(|thread| _ = thread.cancel());
        set_alarm(deadline, Box::new(cancel)).ok().map(|ticket| Watchdog(deadline, ticket))
    }

    /// Takes one step of a shutdown, unless another is under way. Returns whether no thread is left to wait for.
    fn try_stop_threads(&self, timeout: Duration) -> bool {
        let Some(_is_destroyed) = self.is_destroyed.try_lock() else { return false };
        self.cancel_threads(timeout);
        self.state.thread_count() == 0
    }

    /// Cancels the running threads, and ends the idle ones, whose finalisers get `timeout`.
    ///
    /// A shutdown repeats this, since a cancellation ends with its job, and the thread may then run finalisers.
    fn cancel_threads(&self, timeout: Duration) {
        self.cancel_all();
        let idle = self.idle.lock().take();
        for thread in idle.into_iter().flatten() {
            let _watchdog = self.watchdog(timeout);
            drop(thread);
        }
    }

    fn stop_threads(&self, started: Instant, timeout: Duration) -> Result<(), Error> {
        self.cancel_threads(timeout);
        let mut pause = SHORTEST_PAUSE;
        while self.state.thread_count() > 0 {
            if started.elapsed() >= timeout {
                let remaining = self.last_thread().enter(ThreadDump::take);
                if !remaining.is_empty() {
                    return Err(Error::StillRunning(remaining));
                }
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
            self.cancel_threads(timeout);
        }
        Ok(())
    }

    /// Runs the `atexit` functions and the finalisers, cancelling them after `timeout`, and frees the interpreter.
    fn destroy(&self, timeout: Duration) {
        let (mut last, watchdog) = (self.last_thread(), self.watchdog(timeout));
        last.enter(|t| {
            self.strays.finish(t);
            lifecycle::finish(t);
            call::finish_interpreter(self, t);
        });
        drop(watchdog);
        last.destroy_interpreter();
        let host_values = (std::mem::take(&mut *self.data.write()), std::mem::take(&mut *self.host_values.lock()));
        drop(host_values);
    }
}
