//! An interpreter as its host sees it.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyweft_modules::lifecycle::{self, Settings};
use pyweft_modules::threads::DEFAULT_STACK_SIZE;
use pyweft_objects::thread::{self, BoundThread, PendingCall, Python, ThreadLink, while_detached};
use pyweft_runtime::Registration;

use crate::exception::call_host;
use crate::hooks::Watch;
use crate::{Attached, Error, Exception, Hook, Injection, Job, ThreadDump, ThreadId};

/// How long past the grace period dropping an interpreter waits for its threads.
const PATIENCE_ON_DROP: Duration = Duration::from_secs(1);

/// A Python interpreter, with its own modules and threads.
///
/// Clones refer to the same interpreter, and any thread may use them. When the last clone, [`Job`] and
/// [`Namespace`](crate::Namespace) is dropped, the interpreter [shuts down](Self::shutdown).
#[derive(Clone)]
pub struct Interpreter(Arc<Owner>);

struct Owner {
    state: thread::Interpreter,
    stack_size: AtomicUsize,
    /// Held during a shutdown, and true once one has freed everything.
    is_destroyed: Mutex<bool>,
}

impl Interpreter {
    /// Starts an interpreter. It reads no environment variable and installs no signal handler.
    pub fn new() -> Result<Interpreter, Error> {
        let state = lifecycle::create_interpreter();
        let owner = Owner { state, stack_size: DEFAULT_STACK_SIZE.into(), is_destroyed: false.into() };
        let interpreter = Interpreter(Arc::new(owner));
        interpreter.attach(|attached| attached.python(|t| lifecycle::start(Settings::default(), t).map(drop)))?;
        Ok(interpreter)
    }

    pub(crate) fn register(&self) -> Result<Registration<Python>, Error> {
        self.0.state.register(ThreadLink::default()).map_err(|_| Error::ShutDown)
    }

    /// Runs `source` as a script, on a new thread and in a namespace of its own. Tracebacks and dumps call it `name`.
    ///
    /// A syntax error is reported by [`Job::join`], like any other exception.
    pub fn spawn_source(&self, name: impl Into<String>, source: impl Into<String>) -> Result<Job, Error> {
        Job::start(self, name.into(), source.into())
    }

    /// Makes the calling thread one of the interpreter's threads while `work` runs. Calls may nest.
    ///
    /// ```
    /// let py = pyweft::Interpreter::new()?;
    /// let total: u64 = py.attach(|thread| {
    ///     thread.run("setup.py", "numbers = range(101)")?;
    ///     thread.eval("sum(numbers)")
    /// })?;
    /// assert_eq!(total, 5050);
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn attach<R>(&self, work: impl FnOnce(&mut Attached<'_>) -> Result<R, Error>) -> Result<R, Error> {
        BoundThread::new(self.register()?).enter(|thread| {
            let mut attached = Attached { thread };
            attached.python(Watch::inherit)?;
            work(&mut attached)
        })
    }

    /// What every thread is doing now. They are paused for a moment. Empty once a shutdown has begun.
    pub fn threads(&self) -> ThreadDump {
        let registration = self.register();
        registration.map(|registration| BoundThread::new(registration).enter(ThreadDump::take)).unwrap_or_default()
    }

    /// As [`Job::interrupt`], for any thread. Gives `None` if there is no such thread.
    pub fn interrupt(&self, thread: ThreadId, exception: Exception) -> Option<Injection> {
        exception.inject(&self.0.state.thread(thread.0)?)
    }

    /// As [`Job::cancel`], for any thread. False if there is no such thread.
    pub fn cancel(&self, thread: ThreadId) -> bool {
        self.0.state.thread(thread.0).is_some_and(|thread| thread.cancel())
    }

    /// Has a thread run `call` at its next poll, or from the wait that it is in, after those queued before.
    ///
    /// An error or a panic is raised in that thread as an interrupt is. False if there is no such thread; a call is
    /// also dropped if its thread ends first.
    pub fn queue_call(
        &self,
        thread: ThreadId,
        call: impl FnOnce(&mut Attached<'_>) -> Result<(), Exception> + Send + 'static,
    ) -> bool {
        let call: PendingCall = Box::new(|t| call_host(t, |thread| call(&mut Attached { thread })));
        self.0.state.thread(thread.0).is_some_and(|thread| thread.queue_call(call).is_ok())
    }

    /// Sets or removes the trace hook of every thread, and of the jobs and `threading` threads that start later.
    pub fn set_trace(&self, hook: Option<Hook>) -> Result<(), Error> {
        self.set_hook(Watch::Trace, hook)
    }

    /// As [`set_trace`](Self::set_trace), for the profile hook.
    pub fn set_profile(&self, hook: Option<Hook>) -> Result<(), Error> {
        self.set_hook(Watch::Profile, hook)
    }

    fn set_hook(&self, watch: Watch, hook: Option<Hook>) -> Result<(), Error> {
        BoundThread::new(self.register()?).enter(|thread| Attached { thread }.python(|t| watch.set_everywhere(hook, t)))
    }

    /// Sets how long set-up and cleanup code may hold an interrupt back. It is 250 ms at first.
    pub fn set_grace_period(&self, period: Duration) {
        self.0.state.set_grace_period(period);
    }

    /// Sets how deeply Python calls may nest, as `sys.setrecursionlimit` does. It is 1000 at first.
    pub fn set_recursion_limit(&self, limit: usize) {
        self.0.state.set_recursion_limit(limit.clamp(1, i32::MAX as usize));
    }

    /// Sets the machine stack of the jobs that start from now on. It is 8 MiB at first, and never under 128 KiB.
    pub fn set_stack_size(&self, bytes: usize) {
        self.0.stack_size.store(bytes, Relaxed);
    }

    pub(crate) fn stack_size(&self) -> usize {
        self.0.stack_size.load(Relaxed)
    }

    /// Refuses new threads, cancels all that are running, and waits up to `timeout` for them to end. Then it runs
    /// the `atexit` functions and the finalisers, and frees the interpreter's memory.
    ///
    /// If threads remain, [`Error::StillRunning`] names them and nothing is freed; the call can be made again.
    pub fn shutdown(&self, timeout: Duration) -> Result<(), Error> {
        self.0.shut_down(timeout)
    }
}

impl Owner {
    fn shut_down(&self, timeout: Duration) -> Result<(), Error> {
        const PAUSE: Duration = Duration::from_micros(200);
        let started = Instant::now();
        for thread in self.state.shutdown() {
            thread.cancel();
        }
        while_detached(|| {
            let mut is_destroyed = self.is_destroyed.lock().unwrap_or_else(PoisonError::into_inner);
            if *is_destroyed {
                return Ok(());
            }
            while self.state.thread_count() > 0 && started.elapsed() < timeout {
                std::thread::sleep(PAUSE);
            }
            let mut last = BoundThread::new(self.state.register_for_teardown(ThreadLink::default()));
            if self.state.thread_count() > 1 {
                let remaining = last.enter(ThreadDump::take);
                if !remaining.is_empty() {
                    return Err(Error::StillRunning(remaining));
                }
            }
            *is_destroyed = true;
            last.enter(lifecycle::finish);
            last.destroy_interpreter();
            Ok(())
        })
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // Threads that remain keep what they need alive.
        _ = self.shut_down(self.state.grace_period().saturating_add(PATIENCE_ON_DROP));
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Interpreter").field("threads", &self.0.state.thread_count()).finish_non_exhaustive()
    }
}
