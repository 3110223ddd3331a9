//! The pools that run awaited calls, and the process's two pools for background work.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use pyweft_modules::interpreter::threads::{DEFAULT_STACK_SIZE, os_thread};
use pyweft_runtime::pool::{Refusal, Share, Spawn, Task, TaskId, Workers};
use pyweft_system::signal::SignalSet;
use pyweft_system::threads::spawn_helper;

use super::Shutdown;
use crate::Error;

const THREAD_NAME: &str = "pyweft-pool";
const DEFAULT_SIZE: usize = 32;
const DEFAULT_QUEUE_LIMIT: usize = 1 << 16;
/// How many shutdowns and stray finalisers can run at once in the process.
const CLEANUP_THREADS: usize = 64;

/// Threads for the awaited calls of [many interpreters](crate::Builder::pool). Clones refer to the same pool.
///
/// Each interpreter is a *tenant*, and tenants with waiting calls take turns. One tenant gets at most half of the threads
/// and half of the queue, and less while others are busy too. Threads start when they are needed, and retire when idle.
///
/// ```
/// let pool = pyweft::Pool::new(8).queue_limit(1000);
/// let builder = pyweft::Interpreter::builder().pool(&pool);
/// let (first, second) = (builder.build()?, builder.build()?);
/// tokio::runtime::Runtime::new().unwrap().block_on(async {
///     first.loader("rules.py", "rate = 1").await?;
///     second.loader("rules.py", "rate = 2").await?;
///     pool.shutdown().await
/// })?;
/// assert_eq!(pool.threads(), 0);
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone)]
pub struct Pool(Arc<Workers>);

impl Pool {
    /// A pool that runs up to `size` calls at once, and at least 1. A call that sleeps still occupies its thread.
    pub fn new(size: usize) -> Pool {
        Pool(Workers::new(size.max(1), DEFAULT_QUEUE_LIMIT, true, spawner(THREAD_NAME, DEFAULT_STACK_SIZE)))
    }

    /// Sets how many calls can wait for a thread: 65,536 by default. Further calls fail with [`Error::QueueFull`].
    #[must_use]
    pub fn queue_limit(self, count: usize) -> Pool {
        self.0.set_queue_limit(count);
        self
    }

    /// Sets how long a thread stays idle before it retires. The default is one second.
    #[must_use]
    pub fn idle_timeout(self, length: Duration) -> Pool {
        self.0.set_idle_timeout(length);
        self
    }

    /// Sets the stack size of the threads that start from now on: 8 MiB by default, and at least 128 KiB.
    #[must_use]
    pub fn stack_size(self, bytes: usize) -> Pool {
        self.0.set_spawn(spawner(THREAD_NAME, bytes));
        self
    }

    /// How many threads the pool has now, busy or idle.
    pub fn threads(&self) -> usize {
        self.0.load().threads
    }

    /// How many calls are running.
    pub fn running(&self) -> usize {
        self.0.load().running
    }

    /// How many calls are waiting for a thread.
    pub fn queued(&self) -> usize {
        self.0.load().waiting
    }

    /// Makes new calls fail with [`Error::ShutDown`], and lets the running and queued calls finish. A stream gets
    /// that error at its next item. The result is ready when the last thread has retired. To stop those calls instead, also shut their interpreters down.
    pub fn shutdown(&self) -> Shutdown {
        let (shutdown, report) = Shutdown::new();
        self.0.close(Box::new(move || report.send(Ok(Ok(())))));
        shutdown
    }
}

/// A pool of 32 threads.
impl Default for Pool {
    fn default() -> Pool {
        Pool::new(DEFAULT_SIZE)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Pool");
        fields.field("threads", &self.threads()).field("running", &self.running()).field("queued", &self.queued());
        fields.finish()
    }
}

/// One share of a pool. The interpreters that hold clones of it take their turns as one.
#[derive(Clone)]
pub(crate) struct Tenant(Arc<Tenancy>);

struct Tenancy {
    workers: Arc<Workers>,
    share: Share,
    has_own_pool: bool,
}

impl fmt::Debug for Tenant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Tenant").field(&self.0.share.tenant).finish()
    }
}

impl Tenant {
    /// A new tenant of `pool`, or of a pool of its own, with these limits on its running and its waiting calls.
    pub fn new(pool: Option<&Pool>, size: Option<usize>, queue_limit: Option<usize>) -> Tenant {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let own = || {
            let spawn = spawner(THREAD_NAME, DEFAULT_STACK_SIZE);
            Workers::new(size.unwrap_or(DEFAULT_SIZE), queue_limit.unwrap_or(DEFAULT_QUEUE_LIMIT), false, spawn)
        };
        let (most_running, most_waiting) = (size.unwrap_or(usize::MAX), queue_limit.unwrap_or(usize::MAX));
        Tenant(Arc::new(Tenancy {
            workers: pool.map_or_else(own, |pool| Arc::clone(&pool.0)),
            share: Share { tenant: NEXT_ID.fetch_add(1, Relaxed), most_running, most_waiting },
            has_own_pool: pool.is_none(),
        }))
    }

    /// Queues a task. `group` stands for its interpreter.
    pub(super) fn submit(&self, group: usize, task: Task) -> Result<TaskId, Error> {
        submit(&self.0.workers, self.0.share, group, task)
    }

    /// Takes a task out of the queue, unless it has begun.
    pub(super) fn withdraw(&self, id: TaskId) {
        drop(self.0.workers.withdraw(self.0.share.tenant, id));
    }

    /// Refuses the waiting tasks of an interpreter that is shutting down, and retires the threads that only it can use.
    pub fn evict(&self, group: usize) {
        self.0.workers.evict(self.0.share.tenant, group);
        if self.0.has_own_pool && Arc::strong_count(&self.0) == 1 {
            self.0.workers.dismiss();
        }
    }

    /// Sets the stack size of a pool that the tenant has to itself.
    pub fn set_stack_size(&self, bytes: usize) {
        if self.0.has_own_pool {
            self.0.workers.set_spawn(spawner(THREAD_NAME, bytes));
        }
    }

    /// Runs cleanup, which takes a limited time, on threads that all tenants of the process share fairly.
    pub fn clean_up(&self, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
        static CLEANERS: LazyLock<Arc<Workers>> = LazyLock::new(|| {
            Workers::new(CLEANUP_THREADS, usize::MAX, true, spawner("pyweft-cleanup", DEFAULT_STACK_SIZE))
        });
        run_on(&CLEANERS, self.0.share.tenant, work)
    }
}

/// Runs host code that may block for ever, such as a writer. It never waits behind other such code.
pub(super) fn run_blocking(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    static HELPERS: LazyLock<Arc<Workers>> =
        LazyLock::new(|| Workers::new(usize::MAX, 0, false, spawner("pyweft-host", DEFAULT_STACK_SIZE)));
    run_on(&HELPERS, 0, work)
}

fn run_on(workers: &Arc<Workers>, tenant: u64, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let share = Share { tenant, most_running: usize::MAX, most_waiting: usize::MAX };
    submit(workers, share, 0, Box::new(|_permit| work())).map(drop)
}

fn spawner(name: &'static str, stack_size: usize) -> Spawn {
    Box::new(move |work| spawn_helper(os_thread(stack_size).name(name.into()), work).map(drop))
}

fn submit(workers: &Arc<Workers>, share: Share, group: usize, task: Task) -> Result<TaskId, Error> {
    let signals = SignalSet::blocked();
    let task: Task = Box::new(move |permit| {
        // An idle worker blocks all signals. A task takes its caller's mask, which child processes inherit.
        let _mask = permit.is_some().then(|| signals.block_only());
        task(permit);
    });
    workers.submit(share, group, task).map_err(|refusal| match refusal {
        Refusal::Closed => Error::ShutDown,
        Refusal::Full => Error::QueueFull,
        Refusal::NoThread(error) => Error::Spawn(error),
    })
}
