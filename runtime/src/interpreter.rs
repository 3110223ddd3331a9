//! An interpreter's list of threads and its settings.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use crossbeam::utils::CachePadded;

use crate::coordinator::{Coordinator, Member};
use crate::registry::Place;
use crate::sync::atomic::AtomicUsize;
use crate::sync::{Condvar, Mutex};
use crate::timer::{Alarm, Timer};
use crate::{Attachment, Payloads, ThreadState, Ticket};

const DEFAULT_RECURSION_LIMIT: usize = 1000;
pub(crate) const DEFAULT_GRACE_PERIOD: Duration = Duration::from_millis(250);

/// The bit of [`InterpreterState::census`] that says that there is orphaned work.
pub(crate) const HAS_ORPHANS: usize = 1 << (usize::BITS - 1);

/// What the threads of one interpreter share.
pub struct InterpreterState<P: Payloads> {
    pub(crate) coordinator: CachePadded<Mutex<Coordinator<P>>>,
    /// Signalled when a stop ends, and when what a stopper waits for may have come about.
    pub(crate) coordinator_changed: Condvar,
    /// The number of attached threads, plus [`HAS_ORPHANS`]. A copy for those who do not hold the lock.
    pub(crate) census: CachePadded<AtomicUsize>,
    pub(crate) timer: Arc<Timer>,
    // Settings order nothing, so loom need not see them.
    pub(crate) recursion_limit: Arc<std::sync::atomic::AtomicUsize>,
    grace_nanoseconds: std::sync::atomic::AtomicU64,
    data: P::Interpreter,
}

/// The interpreter takes no more threads.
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
            census: CachePadded::new(AtomicUsize::new(0)),
            timer: Timer::new(),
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

    /// Run `send` on the listed thread with this id. What it sends cannot reach that thread under a later id.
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

    /// Change that limit.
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

    /// Have the timer thread ring `alarm` at `deadline`. Fails if that thread cannot be started.
    pub fn set_alarm(&self, deadline: Instant, alarm: Alarm) -> std::io::Result<Ticket> {
        let ticket = Ticket::new();
        self.timer.add(deadline, ticket, alarm).map(|()| ticket)
    }

    /// Forget an alarm. It may be ringing already.
    pub fn clear_alarm(&self, deadline: Instant, ticket: Ticket) {
        self.timer.remove(deadline, ticket);
    }

    /// End the timer thread, and wait for that. No alarm rings afterwards.
    pub fn stop_timer(&self) {
        self.timer.close().map(std::thread::JoinHandle::join);
    }

    /// Refuse new threads from now on, and give those that are listed.
    pub fn shutdown(&self) -> Vec<Arc<ThreadState<P>>> {
        let mut coordinator = self.coordinator.lock();
        coordinator.is_shut_down = true;
        coordinator.threads()
    }

    /// Whether [`shutdown`](Self::shutdown) has been called.
    pub fn is_shut_down(&self) -> bool {
        self.coordinator.lock().is_shut_down
    }

    /// List a new thread. It can be interrupted from now on, even before its OS thread runs.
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

    /// List a thread even after [`shutdown`](Self::shutdown), for whoever tears the interpreter down.
    pub fn register_for_teardown(self: &Arc<Self>, data: P::Thread) -> Registration<P> {
        let state = Arc::new(ThreadState::new(Arc::clone(self), data));
        let place = self.coordinator.lock().members.link(state.id(), Member::new(Arc::clone(&state)));
        Registration { state, place }
    }

    /// The release pairs with the acquire in `Attachment::confirm_alone`: whoever finds itself alone sees the
    /// increments that the others flushed before they left.
    pub(crate) fn publish_census(&self, coordinator: &Coordinator<P>) {
        let orphans = if coordinator.orphans.is_empty() { 0 } else { HAS_ORPHANS };
        self.census.store(coordinator.attached.len() | orphans, Release);
    }
}

impl<P: Payloads> Drop for InterpreterState<P> {
    fn drop(&mut self) {
        drop(self.timer.close());
    }
}

fn nanoseconds(period: Duration) -> u64 {
    period.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Keeps a thread listed, and unlinks it on every way out.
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
