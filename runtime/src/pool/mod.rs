//! The threads of a pool. One starts when a task would otherwise wait for it, and retires when it has been idle too long.
//!
//! One mutex guards everything. At least as many workers are awake as tasks count as running, unless the system has
//! refused a thread. The worker that fell asleep last is woken first, so that the others can retire under a light load.

mod queue;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::queue::Queue;
pub use self::queue::{Share, TaskId};
use crate::sync::{Mutex, MutexGuard, Parker};

/// A task gets `None` if it is evicted before its turn. Otherwise it drops its [`Permit`] before it reports its result,
/// so that the caller's next task finds room in the pool.
pub type Task = Box<dyn FnOnce(Option<Permit<'_>>) + Send>;

/// Starts a thread that runs the closure.
pub type Spawn = Box<dyn FnMut(Box<dyn FnOnce() + Send>) -> io::Result<()> + Send>;

/// Why a task was not queued.
#[derive(Debug)]
pub enum Refusal {
    Closed,
    Full,
    NoThread(io::Error),
}

/// How many threads and tasks a pool has.
pub struct Load {
    pub threads: usize,
    pub running: usize,
    pub waiting: usize,
}

pub struct Workers(Mutex<State>);

struct State {
    queue: Queue<Task>,
    spawn: Spawn,
    idle_timeout: Duration,
    threads: usize,
    /// Whoever takes a worker off this list unparks it.
    sleepers: Vec<Arc<Parker>>,
    /// Set once the pool is closed: what to run when its last thread ends.
    on_end: Option<Vec<Box<dyn FnOnce() + Send>>>,
}

/// Counts a task as running until it is dropped.
pub struct Permit<'a> {
    workers: &'a Arc<Workers>,
    tenant: u64,
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.workers.0.lock();
        state.queue.finish(self.tenant);
        self.workers.wake_enough(&mut state);
    }
}

impl Workers {
    /// A pool that runs `size` tasks at once. If it `is_shared`, each tenant must leave room for the others.
    pub fn new(size: usize, most_waiting: usize, is_shared: bool, spawn: Spawn) -> Arc<Workers> {
        let (queue, idle_timeout) = (Queue::new(size, most_waiting, is_shared), Duration::from_secs(1));
        let state = State { queue, spawn, idle_timeout, threads: 0, sleepers: Vec::new(), on_end: None };
        Arc::new(Workers(Mutex::new(state)))
    }

    pub fn set_queue_limit(&self, count: usize) {
        self.0.lock().queue.most_waiting = count;
    }

    pub fn set_idle_timeout(&self, length: Duration) {
        self.0.lock().idle_timeout = length;
    }

    pub fn set_spawn(&self, spawn: Spawn) {
        self.0.lock().spawn = spawn;
    }

    pub fn load(&self) -> Load {
        let state = self.0.lock();
        Load { threads: state.threads, running: state.queue.running(), waiting: state.queue.waiting() }
    }

    /// Queues a task. The tasks of one `group` can be evicted together.
    pub fn submit(self: &Arc<Self>, share: Share, group: usize, task: Task) -> Result<TaskId, Refusal> {
        let mut state = self.0.lock();
        if state.on_end.is_some() {
            return Err(Refusal::Closed);
        }
        if state.threads == 0 {
            self.start_worker(&mut state).map_err(Refusal::NoThread)?;
        }
        let pushed = state.queue.push(share, group, task);
        self.wake_enough(&mut state);
        // Dropping a refused task may run the host's code.
        drop(state);
        pushed.map_err(|_| Refusal::Full)
    }

    /// Takes a task out of the queue, unless it has begun.
    pub fn withdraw(&self, tenant: u64, id: TaskId) -> Option<Task> {
        self.0.lock().queue.withdraw(tenant, id)
    }

    /// Tells the waiting tasks of `group` that they will not run.
    pub fn evict(&self, tenant: u64, group: usize) {
        let tasks = self.0.lock().queue.withdraw_group(tenant, group);
        tasks.into_iter().for_each(|task| task(None));
    }

    fn wake_enough(self: &Arc<Self>, state: &mut State) {
        while state.threads - state.sleepers.len() < state.queue.running() {
            match state.sleepers.pop() {
                Some(sleeper) => sleeper.unpark(),
                // A new worker could not start, but the existing workers will run the task.
                None if self.start_worker(state).is_err() => break,
                None => {}
            }
        }
    }

    fn start_worker(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        let workers = Arc::clone(self);
        (state.spawn)(Box::new(move || workers.work()))?;
        state.threads += 1;
        Ok(())
    }

    fn work(self: Arc<Self>) {
        let parker = Arc::new(Parker::default());
        let (mut state, mut is_needed) = (self.0.lock(), true);
        while is_needed {
            if let Some((tenant, task)) = state.queue.take_started() {
                drop(state);
                // The host's wakers and destructors may panic, and other tenants still need this worker.
                _ = catch_unwind(AssertUnwindSafe(|| task(Some(Permit { workers: &self, tenant }))));
                state = self.0.lock();
            } else {
                (state, is_needed) = self.sleep(state, &parker);
            }
        }
        state.threads -= 1;
        report_if_ended(state);
    }

    /// Waits to be woken. Gives false if the worker should retire instead.
    fn sleep<'a>(&'a self, mut state: MutexGuard<'a, State>, parker: &Arc<Parker>) -> (MutexGuard<'a, State>, bool) {
        if state.on_end.is_some() {
            return (state, false);
        }
        let deadline = Instant::now().checked_add(state.idle_timeout);
        state.sleepers.push(Arc::clone(parker));
        while let Some(place) = state.sleepers.iter().position(|sleeper| Arc::ptr_eq(sleeper, parker)) {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                state.sleepers.remove(place);
                return (state, false);
            }
            drop(state);
            parker.park(deadline);
            state = self.0.lock();
        }
        (state, true)
    }

    /// Makes the workers retire as soon as they are idle.
    pub fn dismiss(&self) {
        self.0.lock().dismiss();
    }

    /// Refuses new tasks, and runs `on_end` when the workers have finished the others and retired.
    pub fn close(&self, on_end: Box<dyn FnOnce() + Send>) {
        let mut state = self.0.lock();
        state.on_end.get_or_insert_default().push(on_end);
        state.dismiss();
        report_if_ended(state);
    }
}

impl State {
    fn dismiss(&mut self) {
        self.idle_timeout = Duration::ZERO;
        self.sleepers.drain(..).for_each(|idle| idle.unpark());
    }
}

fn report_if_ended(mut state: MutexGuard<'_, State>) {
    let has_ended = state.threads == 0;
    let reports = state.on_end.as_mut().filter(|_| has_ended).map(std::mem::take);
    drop(state);
    reports.into_iter().flatten().for_each(|report| report());
}
