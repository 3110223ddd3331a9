//! An interpreter's list of threads and its settings.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;

use crossbeam::utils::CachePadded;

use crate::coordinator::{Coordinator, Member};
use crate::registry::Place;
use crate::sync::atomic::AtomicUsize;
use crate::sync::{Condvar, Mutex};
use crate::{Attachment, Payloads, ThreadState};

const DEFAULT_RECURSION_LIMIT: usize = 1000;
pub(crate) const DEFAULT_GRACE_PERIOD: Duration = Duration::from_millis(250);

/// The bit of [`InterpreterState::attached_count`] that is set while there are abandoned batches.
pub(crate) const HAS_ABANDONED: usize = 1 << (usize::BITS - 1);

/// What the threads of one interpreter share.
pub struct InterpreterState<P: Payloads> {
    pub(crate) coordinator: CachePadded<Mutex<Coordinator<P>>>,
    /// Notified when a stop ends, and when a thread that a stopper may be waiting for detaches or resumes.
    pub(crate) coordinator_changed: Condvar,
    /// The number of attached threads, plus [`HAS_ABANDONED`]. It is a copy that can be read without the lock.
    pub(crate) attached_count: CachePadded<AtomicUsize>,
    // These settings synchronise nothing, so they use std's atomics even under loom.
    pub(crate) recursion_limit: Arc<std::sync::atomic::AtomicUsize>,
    grace_nanoseconds: std::sync::atomic::AtomicU64,
    data: P::Interpreter,
}

/// The error when a thread registers with an interpreter that has shut down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShutDown;

impl std::fmt::Display for ShutDown {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the interpreter has shut down")
    }
}

impl std::error::Error for ShutDown {}

impl<P: Payloads> InterpreterState<P> {
    /// An interpreter with no threads.
    pub fn new(data: P::Interpreter) -> Arc<Self> {
        Arc::new(Self {
            coordinator: CachePadded::new(Mutex::new(Coordinator::new())),
            coordinator_changed: Condvar::default(),
            attached_count: CachePadded::new(AtomicUsize::new(0)),
            recursion_limit: Arc::new(DEFAULT_RECURSION_LIMIT.into()),
            grace_nanoseconds: nanoseconds(DEFAULT_GRACE_PERIOD).into(),
            data,
        })
    }

    /// The embedder's data.
    #[inline]
    pub fn data(&self) -> &P::Interpreter {
        &self.data
    }

    /// Every listed thread, newest first.
    pub fn threads(&self) -> Vec<Arc<ThreadState<P>>> {
        self.coordinator.lock().threads()
    }

    /// The listed thread with this id.
    pub fn thread(&self, id: u64) -> Option<Arc<ThreadState<P>>> {
        self.coordinator.lock().members.find(id).map(|member| Arc::clone(&member.state))
    }

    /// Runs `send` on the thread with this id. The id cannot change meanwhile, so nothing sent reaches a later job.
    pub fn send_to<R>(&self, id: u64, send: impl FnOnce(&Arc<ThreadState<P>>) -> R) -> Option<R> {
        let thread = self.thread(id)?;
        let _same_id = thread.renaming.lock();
        (thread.id() == id).then(|| send(&thread))
    }

    /// How many threads are listed.
    pub fn thread_count(&self) -> usize {
        self.coordinator.lock().members.len()
    }

    /// How many Python frames a thread may have, unless it has a limit of its own.
    pub fn recursion_limit(&self) -> usize {
        self.recursion_limit.load(Relaxed)
    }

    /// Sets the interpreter's recursion limit.
    pub fn set_recursion_limit(&self, limit: usize) {
        self.recursion_limit.store(limit, Relaxed);
    }

    /// How long set-up and cleanup may hold an interrupt back.
    pub fn grace_period(&self) -> Duration {
        Duration::from_nanos(self.grace_nanoseconds.load(Relaxed))
    }

    /// Change the grace period for every thread.
    pub fn set_grace_period(&self, period: Duration) {
        self.grace_nanoseconds.store(nanoseconds(period), Relaxed);
    }

    /// Refuses new threads from now on, and returns the threads that are registered.
    pub fn shutdown(&self) -> Vec<Arc<ThreadState<P>>> {
        let mut coordinator = self.coordinator.lock();
        coordinator.is_shut_down = true;
        coordinator.threads()
    }

    /// Whether [`shutdown`](Self::shutdown) has been called.
    pub fn is_shut_down(&self) -> bool {
        self.coordinator.lock().is_shut_down
    }

    /// Registers a new thread. It can be interrupted from now on, even before its OS thread runs.
    pub fn register(self: &Arc<Self>, data: P::Thread) -> Result<Registration<P>, ShutDown> {
        let state = Arc::new(ThreadState::new(Arc::clone(self), data));
        let mut coordinator = self.coordinator.lock();
        if coordinator.is_shut_down {
            drop(coordinator);
            return Err(ShutDown);
        }
        let place = coordinator.members.link(state.id(), Member::new(Arc::clone(&state)));
        Ok(Registration { state, place })
    }

    /// Registers a thread even after [`shutdown`](Self::shutdown), so that it can tear the interpreter down.
    pub fn register_for_teardown(self: &Arc<Self>, data: P::Thread) -> Registration<P> {
        let state = Arc::new(ThreadState::new(Arc::clone(self), data));
        let place = self.coordinator.lock().members.link(state.id(), Member::new(Arc::clone(&state)));
        Registration { state, place }
    }

    /// Updates `attached_count`. The Release pairs with the Acquire in `Attachment::confirm_alone`, so that a thread
    /// which finds itself alone sees the increments that the others flushed before they detached.
    pub(crate) fn publish_attached_count(&self, coordinator: &Coordinator<P>) {
        let abandoned = if coordinator.abandoned.is_empty() { 0 } else { HAS_ABANDONED };
        self.attached_count.store(coordinator.attached.len() | abandoned, Release);
    }
}

fn nanoseconds(period: Duration) -> u64 {
    period.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Keeps a thread on its interpreter's list. Dropping it closes the inbox and removes the thread.
pub struct Registration<P: Payloads> {
    state: Arc<ThreadState<P>>,
    pub(crate) place: Place,
}

impl<P: Payloads> Registration<P> {
    /// The listed thread.
    #[inline]
    pub fn state(&self) -> &Arc<ThreadState<P>> {
        &self.state
    }

    /// Tie the thread to the calling OS thread. It starts detached.
    pub fn bind(self) -> Attachment<P> {
        Attachment::new(self)
    }
}

impl<P: Payloads> Drop for Registration<P> {
    fn drop(&mut self) {
        let _undelivered = self.state.close_inbox();
        let _member = self.state.interpreter().coordinator.lock().members.unlink(self.place);
    }
}
