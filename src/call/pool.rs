//! The thread pool that runs awaited calls. A worker starts when a call would otherwise wait, and lasts until shutdown.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam::channel::{self, Receiver, Sender};
use parking_lot::Mutex;
use pyweft_modules::interpreter::threads::os_thread;
use pyweft_system::signal::SignalSet;
use pyweft_system::threads::spawn_helper;

use crate::Error;

/// A task drops its [`Permit`] before it reports its result, so that the caller's next task finds room in the pool.
pub(super) type Task = Box<dyn FnOnce(Permit<'_>) + Send>;

pub(crate) struct Pool {
    name: &'static str,
    size: usize,
    queue_limit: usize,
    queue: Arc<Mutex<Queue>>,
    /// Each message wakes one worker, which then runs tasks until the queue is empty.
    wakeups: Receiver<()>,
    workers: Mutex<Workers>,
}

#[derive(Default)]
struct Queue {
    /// Keyed by ticket, so that a task can be withdrawn. Each task comes with its caller's signal mask.
    tasks: BTreeMap<u64, (Task, SignalSet)>,
    next_ticket: u64,
    running: usize,
}

struct Workers {
    /// `None` once the pool is closed.
    wakeups: Option<Sender<()>>,
    threads: Vec<JoinHandle<()>>,
}

/// Counts a task as running until it is dropped.
pub(super) struct Permit<'a>(&'a Mutex<Queue>);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.lock().running -= 1;
    }
}

impl Pool {
    pub fn new(name: &'static str, size: usize, queue_limit: usize) -> Pool {
        let (sender, wakeups) = channel::unbounded();
        let workers = Mutex::new(Workers { wakeups: Some(sender), threads: Vec::new() });
        Pool { name, size, queue_limit, queue: Arc::default(), wakeups, workers }
    }

    /// Queues a task, and returns its ticket.
    pub(super) fn submit(&self, task: Task, stack_size: usize) -> Result<u64, Error> {
        let Workers { wakeups: Some(wakeups), threads } = &mut *self.workers.lock() else {
            return Err(Error::ShutDown);
        };
        let unfinished = self.queue.lock().unfinished();
        if unfinished >= self.size.saturating_add(self.queue_limit) {
            return Err(Error::QueueFull);
        }
        if threads.len() < self.size && unfinished >= threads.len() {
            match self.start_worker(stack_size) {
                Ok(thread) => threads.push(thread),
                Err(error) if threads.is_empty() => return Err(Error::Spawn(error)),
                // A new worker could not start, but the existing workers will run the task.
                Err(_) => {}
            }
        }
        let ticket = self.queue.lock().push(task);
        // One pending message per worker is enough to make every worker check the queue again.
        if wakeups.len() < threads.len() {
            _ = wakeups.send(());
        }
        Ok(ticket)
    }

    /// Takes a task out of the queue, unless it has begun.
    pub(super) fn withdraw(&self, ticket: u64) {
        let task = self.queue.lock().tasks.remove(&ticket);
        drop(task);
    }

    fn start_worker(&self, stack_size: usize) -> std::io::Result<JoinHandle<()>> {
        let (wakeups, queue) = (self.wakeups.clone(), Arc::clone(&self.queue));
        spawn_helper(os_thread(stack_size).name(self.name.into()), move || {
            for () in wakeups {
                while let Some((task, signals)) = { queue.lock().begin_next() } {
                    // An idle worker blocks all signals. A task takes its caller's signal mask, which child processes
                    // inherit.
                    let _mask = signals.block_only();
                    task(Permit(&queue));
                }
            }
        })
    }

    /// Refuses new tasks. The workers end when the queue is empty.
    pub fn close(&self) {
        self.workers.lock().wakeups = None;
    }

    /// Joins the workers of a closed pool. Skips the current thread, which may be a worker that dropped the
    /// interpreter.
    pub fn join(&self) {
        let threads = std::mem::take(&mut self.workers.lock().threads);
        for worker in threads.into_iter().filter(|worker| worker.thread().id() != thread::current().id()) {
            _ = worker.join();
        }
    }
}

impl Queue {
    fn unfinished(&self) -> usize {
        self.tasks.len() + self.running
    }

    fn push(&mut self, task: Task) -> u64 {
        self.next_ticket += 1;
        self.tasks.insert(self.next_ticket, (task, SignalSet::blocked()));
        self.next_ticket
    }

    fn begin_next(&mut self) -> Option<(Task, SignalSet)> {
        let (_, next) = self.tasks.pop_first()?;
        self.running += 1;
        Some(next)
    }
}
