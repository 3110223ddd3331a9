//! The threads of a pool. One starts when a task would otherwise wait for it, and retires when it has been idle too long.
//!
//! One mutex guards everything. At least as many workers are awake as tasks count as running, unless the system has
//! refused a thread. The worker that fell asleep last is woken first, so that the others can retire under a light load.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{self, Receiver, Sender};
use parking_lot::{Mutex, MutexGuard};
use pyweft_modules::interpreter::threads::{DEFAULT_STACK_SIZE, os_thread};
use pyweft_system::signal::SignalSet;
use pyweft_system::threads::spawn_helper;

use super::queue::{Queue, Share, Ticket};
use crate::Error;

const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// A task gets `None` if its interpreter shuts down before its turn. Otherwise it drops its [`Permit`] before it reports
/// its result, so that the caller's next task finds room in the pool.
pub(crate) type Task = Box<dyn FnOnce(Option<Permit<'_>>) + Send>;

pub(super) struct Workers {
    name: &'static str,
    pub state: Mutex<State>,
}

pub(super) struct State {
    /// Each task comes with its caller's signal mask.
    pub queue: Queue<(Task, SignalSet)>,
    pub idle_timeout: Duration,
    pub stack_size: usize,
    pub threads: usize,
    /// How to wake each sleeping worker. Whoever takes a sender off the list sends one message.
    sleepers: Vec<Sender<()>>,
    /// Set once the pool is closed: what to run when its last thread ends.
    on_end: Option<Vec<Box<dyn FnOnce() + Send>>>,
}

/// Counts a task as running until it is dropped.
pub(crate) struct Permit<'a> {
    workers: &'a Arc<Workers>,
    tenant: u64,
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.workers.state.lock();
        state.queue.finish(self.tenant);
        self.workers.wake_enough(&mut state);
    }
}

impl Workers {
    pub fn new(name: &'static str, queue: Queue<(Task, SignalSet)>) -> Arc<Workers> {
        let (idle_timeout, stack_size) = (DEFAULT_IDLE_TIMEOUT, DEFAULT_STACK_SIZE);
        let state = State { queue, idle_timeout, stack_size, threads: 0, sleepers: Vec::new(), on_end: None };
        Arc::new(Workers { name, state: Mutex::new(state) })
    }

    pub fn submit(self: &Arc<Self>, share: Share, group: usize, task: Task) -> Result<Ticket, Error> {
        let signals = SignalSet::blocked();
        let mut state = self.state.lock();
        if state.on_end.is_some() {
            return Err(Error::ShutDown);
        }
        if state.threads == 0 {
            self.start_worker(&mut state).map_err(Error::Spawn)?;
        }
        let pushed = state.queue.push(share, group, (task, signals));
        self.wake_enough(&mut state);
        // Dropping a refused task may run the host's code.
        drop(state);
        pushed.map_err(|_| Error::QueueFull)
    }

    fn wake_enough(self: &Arc<Self>, state: &mut State) {
        while state.threads - state.sleepers.len() < state.queue.running() {
            match state.sleepers.pop() {
                Some(sleeper) => _ = sleeper.send(()),
                // A new worker could not start, but the existing workers will run the task.
                None if self.start_worker(state).is_err() => break,
                None => {}
            }
        }
    }

    fn start_worker(self: &Arc<Self>, state: &mut State) -> std::io::Result<()> {
        let workers = Arc::clone(self);
        spawn_helper(os_thread(state.stack_size).name(self.name.into()), move || workers.work())?;
        state.threads += 1;
        Ok(())
    }

    fn work(self: Arc<Self>) {
        let (waker, wakeups) = channel::bounded(1);
        let mut state = self.state.lock();
        loop {
            if let Some((tenant, (task, signals))) = state.queue.take_started() {
                MutexGuard::unlocked(&mut state, || {
                    // An idle worker blocks all signals. A task takes its caller's mask, which child processes inherit.
                    let _mask = signals.block_only();
                    // The host's wakers and destructors may panic, and other tenants still need this worker.
                    _ = catch_unwind(AssertUnwindSafe(|| task(Some(Permit { workers: &self, tenant }))));
                });
            } else if !sleep(&mut state, &waker, &wakeups) {
                break;
            }
        }
        state.threads -= 1;
        report_if_ended(state);
    }

    /// Makes the workers retire as soon as they are idle.
    pub fn dismiss(&self) {
        self.state.lock().dismiss();
    }

    /// Refuses new tasks, and runs `on_end` when the workers have finished the others and retired.
    pub fn close(&self, on_end: Box<dyn FnOnce() + Send>) {
        let mut state = self.state.lock();
        state.on_end.get_or_insert_default().push(on_end);
        state.dismiss();
        report_if_ended(state);
    }
}

impl State {
    fn dismiss(&mut self) {
        self.idle_timeout = Duration::ZERO;
        self.sleepers.drain(..).for_each(|sleeper| _ = sleeper.send(()));
    }
}

/// Waits to be woken. Returns false if the worker should retire instead.
fn sleep(state: &mut MutexGuard<'_, State>, waker: &Sender<()>, wakeups: &Receiver<()>) -> bool {
    let timeout = state.idle_timeout;
    if timeout.is_zero() || state.on_end.is_some() {
        return false;
    }
    state.sleepers.push(waker.clone());
    // The message may come between the timeout and the lock.
    let was_woken = MutexGuard::unlocked(state, || wakeups.recv_timeout(timeout).is_ok()) || wakeups.try_recv().is_ok();
    if !was_woken {
        state.sleepers.retain(|sleeper| !sleeper.same_channel(waker));
    }
    was_woken
}

fn report_if_ended(mut state: MutexGuard<'_, State>) {
    let has_ended = state.threads == 0;
    let reports = state.on_end.as_mut().filter(|_| has_ended).map(std::mem::take);
    drop(state);
    reports.into_iter().flatten().for_each(|report| report());
}
