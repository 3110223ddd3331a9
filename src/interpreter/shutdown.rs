//! Shutting an interpreter down.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pyweft_modules::interpreter::lifecycle;
use pyweft_modules::interpreter::threads::{DEFAULT_STACK_SIZE, os_thread};
use pyweft_objects::thread::{BoundThread, ThreadLink, deadline_after, while_detached};

use super::Core;
use crate::{Error, ThreadDump};

/// How long a drop waits for threads after the grace period. Also the least time that `atexit` functions get.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Shuts the interpreter down when it is dropped.
pub(super) struct Owner(pub Arc<Core>);

impl Drop for Owner {
    fn drop(&mut self) {
        if self.0.shut_down(self.0.state.grace_period().saturating_add(CLEANUP_TIMEOUT)).is_err() {
            // The remaining threads, which may include this one, still need the interpreter. Finish when they have
            // ended.
            let core = Arc::clone(&self.0);
            in_background(move || _ = core.shut_down(Duration::MAX));
        }
    }
}

pub(super) fn in_background(shut_down: impl FnOnce() + Send + 'static) {
    _ = pyweft_system::threads::spawn_helper(os_thread(DEFAULT_STACK_SIZE).name("pyweft-shutdown".into()), shut_down);
}

impl Core {
    pub(super) fn shut_down(&self, timeout: Duration) -> Result<(), Error> {
        let started = Instant::now();
        self.state.shutdown();
        self.pool.close();
        self.strays.close();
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
                    self.destroy(timeout.saturating_sub(started.elapsed()).max(CLEANUP_TIMEOUT));
                    Ok(())
                }
                // Another shutdown is under way.
                None => Err(Error::StillRunning(ThreadDump::default())),
            }
        })
    }

    fn last_thread(&self) -> BoundThread {
        BoundThread::new(self.state.register_for_teardown(ThreadLink::default()))
    }

    fn stop_threads(&self, started: Instant, timeout: Duration) -> Result<(), Error> {
        // Cancel repeatedly, since a cancellation ends with its job, and the thread may then run finalisers.
        let cancel_all = || self.state.threads().iter().for_each(|thread| _ = thread.cancel());
        cancel_all();
        let idle = self.idle.lock().take();
        drop(idle);
        let mut pause = Duration::from_micros(50);
        while self.state.thread_count() > 0 {
            if started.elapsed() >= timeout {
                let remaining = self.last_thread().enter(ThreadDump::take);
                if !remaining.is_empty() {
                    return Err(Error::StillRunning(remaining));
                }
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
            cancel_all();
        }
        Ok(())
    }

    /// Runs the `atexit` functions and the finalisers, cancelling them after `timeout`, and frees the interpreter.
    fn destroy(&self, timeout: Duration) {
        self.pool.join();
        let mut last = self.last_thread();
        last.enter(|t| {
            let thread = Arc::clone(t.attachment.state());
            if let Some(deadline) = deadline_after(timeout) {
                _ = self.state.set_alarm(deadline, Box::new(move || _ = thread.cancel()));
            }
            self.strays.finish(t);
            lifecycle::finish(t);
        });
        self.state.stop_timer();
        last.destroy_interpreter();
        let host_values = std::mem::take(&mut *self.host_values.lock());
        drop(host_values);
    }
}
