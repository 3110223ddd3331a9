//! A queue that one background thread serves. The thread starts when there is work, and ends when there has been none for a while.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::sync::{Condvar, Mutex};

/// Invariant: while there are jobs, a thread is serving them or is about to.
struct State<T> {
    jobs: VecDeque<T>,
    has_thread: bool,
}

/// Jobs for a thread that exists only while it is needed.
pub struct WorkQueue<T> {
    state: Mutex<State<T>>,
    /// A job has been added or finished.
    changed: Condvar,
}

impl<T> Default for WorkQueue<T> {
    fn default() -> Self {
        WorkQueue { state: Mutex::new(State { jobs: VecDeque::new(), has_thread: false }), changed: Condvar::default() }
    }
}

impl<T> WorkQueue<T> {
    /// Adds a job. If no thread is serving the queue, `start` must start one that calls [`serve`](Self::serve).
    pub fn push<E>(&self, job: T, start: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        let mut state = self.state.lock();
        if !state.has_thread {
            start()?;
            state.has_thread = true;
        }
        state.jobs.push_back(job);
        self.changed.notify_all();
        Ok(())
    }

    /// Runs jobs until there has been none for `linger`.
    pub fn serve(&self, linger: Duration, mut run: impl FnMut(T)) {
        while let Some(job) = self.take(Instant::now() + linger) {
            run(job);
        }
    }

    /// The next job. Without one, the thread is no longer counted on, and must end.
    fn take(&self, deadline: Instant) -> Option<T> {
        let mut state = self.state.lock();
        self.announce_finished();
        while state.jobs.is_empty() && Instant::now() < deadline {
            state = self.changed.wait(state, Some(deadline));
        }
        state.has_thread = !state.jobs.is_empty();
        state.jobs.pop_front()
    }

    /// Call this with the lock held, so that a waiter cannot miss it.
    fn announce_finished(&self) {
        self.changed.notify_all();
    }

    /// Waits until a job has made `is_done` true.
    pub fn wait_until(&self, is_done: impl Fn() -> bool) {
        let mut state = self.state.lock();
        while !is_done() {
            state = self.changed.wait(state, None);
        }
    }
}
