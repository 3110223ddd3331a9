//! The threads on which awaited calls run. One starts when a call would otherwise wait, and lasts until shutdown.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

use crossbeam::channel::{self, Receiver, Sender};
use parking_lot::Mutex;
use pyweft_modules::threads::os_thread;
use pyweft_system::signal::SignalSet;
use pyweft_system::threads::spawn_helper;

use crate::Error;

pub(super) type Task = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    size: usize,
    receiver: Receiver<Task>,
    /// Queued or running.
    unfinished: Arc<AtomicUsize>,
    workers: Mutex<Workers>,
}

struct Workers {
    /// `None` once the pool is closed.
    sender: Option<Sender<Task>>,
    threads: Vec<JoinHandle<()>>,
}

impl Pool {
    pub fn new(size: usize) -> Pool {
        let (sender, receiver) = channel::unbounded();
        let workers = Mutex::new(Workers { sender: Some(sender), threads: Vec::new() });
        Pool { size, receiver, unfinished: Arc::default(), workers }
    }

    pub(super) fn submit(&self, task: Task, stack_size: usize) -> Result<(), Error> {
        let Workers { sender: Some(sender), threads } = &mut *self.workers.lock() else { return Err(Error::ShutDown) };
        if threads.len() < self.size && self.unfinished.load(Relaxed) >= threads.len() {
            match self.start_worker(stack_size) {
                Ok(thread) => threads.push(thread),
                Err(error) if threads.is_empty() => return Err(Error::Spawn(error)),
                // Those that there are will get to it.
                Err(_) => {}
            }
        }
        self.unfinished.fetch_add(1, Relaxed);
        // An idle worker blocks all signals. A task blocks those that its caller does, for its children to inherit.
        let mask = SignalSet::blocked();
        let task = move || {
            let _mask = mask.block_only();
            task();
        };
        sender.send(Box::new(task)).map_err(|_| Error::ShutDown)
    }

    fn start_worker(&self, stack_size: usize) -> std::io::Result<JoinHandle<()>> {
        let (tasks, unfinished) = (self.receiver.clone(), Arc::clone(&self.unfinished));
        spawn_helper(os_thread(stack_size).name("pyweft-pool".into()), move || {
            for task in tasks {
                task();
                unfinished.fetch_sub(1, Relaxed);
            }
        })
    }

    /// Refuses new tasks. The workers end when the queue is empty.
    pub fn close(&self) {
        self.workers.lock().sender = None;
    }

    /// Waits for the workers of a closed pool. A worker that has dropped the interpreter may be the caller.
    pub fn join(&self) {
        let threads = std::mem::take(&mut self.workers.lock().threads);
        for worker in threads.into_iter().filter(|worker| worker.thread().id() != thread::current().id()) {
            _ = worker.join();
        }
    }
}
