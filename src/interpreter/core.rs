//! What every handle of an interpreter shares, and the thread states on which calls run.
//!
//! Making a thread state costs far more than a call, so idle thread states are kept for reuse. They belong to the
//! interpreter rather than to an OS thread, so that a shutdown can free them all.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};
use pyweft_modules::interpreter::threads::DEFAULT_STACK_SIZE;
use pyweft_objects::Thread;
use pyweft_objects::thread::{self, BoundThread, IdleThread, Python, ThreadLink};
use pyweft_runtime::Registration;

use super::{Builder, HostLink};
use crate::call::{Executor, Strays, Stream, Tenant, TypeMap};
use crate::hooks::HookKind;
use crate::{Error, Writer};

const MOST_IDLE_THREADS: usize = 64;

/// Host values that Python objects refer to. They are dropped after the objects, when it is safe to run any code.
pub(crate) type HostValues = Arc<Mutex<Vec<Box<dyn Any + Send>>>>;

pub(crate) struct Core {
    pub state: thread::Interpreter,
    pub stack_size: AtomicUsize,
    pub tenant: Tenant,
    pub executor: Option<Executor>,
    pub strays: Strays,
    pub data: RwLock<TypeMap>,
    /// Where `stdout` and `stderr` go, unless a call says otherwise. Their writers are among the host values.
    pub streams: [Option<Arc<Stream>>; 2],
    pub host_values: HostValues,
    /// What it was built with. `host_values` keeps that alive.
    pub(super) settings: Weak<Builder>,
    /// `None` once a shutdown has begun.
    pub(super) idle: Mutex<Option<Vec<IdleThread>>>,
    /// Whether a shutdown has been left to a background thread, so that dropping the last handle need not wait.
    pub(super) ends_in_background: AtomicBool,
    /// Locked during a shutdown. Holds true once a shutdown has begun to free the interpreter.
    pub(super) is_destroyed: Mutex<bool>,
}

impl Core {
    pub(super) fn new(state: thread::Interpreter, settings: &Arc<Builder>) -> Core {
        Core {
            state,
            stack_size: DEFAULT_STACK_SIZE.into(),
            tenant: settings.tenant.clone().unwrap_or_else(|| settings.new_tenant()),
            executor: settings.executor.clone(),
            strays: Strays::default(),
            data: RwLock::new(settings.data.clone()),
            streams: settings.writers.each_ref().map(|writer| writer.as_ref().map(Writer::stream).cloned()),
            host_values: Arc::new(Mutex::new(vec![Box::new(Arc::clone(settings))])),
            settings: Arc::downgrade(settings),
            idle: Mutex::new(Some(Vec::new())),
            ends_in_background: AtomicBool::new(false),
            is_destroyed: Mutex::new(false),
        }
    }

    /// The interpreter that `t` belongs to.
    pub fn of(t: &Thread) -> Option<Arc<Core>> {
        t.state::<HostLink>().0.get()?.0.upgrade()
    }

    /// Tells this interpreter's tasks from those of the tenant's other interpreters.
    pub fn pool_group(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub fn register(&self) -> Result<Registration<Python>, Error> {
        self.state.register(ThreadLink::default()).map_err(|_| Error::ShutDown)
    }

    pub fn owns(&self, t: &Thread) -> bool {
        Arc::ptr_eq(&self.state, t.interpreter())
    }

    /// Runs `work` on an idle thread state, with an id that no earlier call has had. `work` must clean up after itself.
    pub fn with_idle_thread<R>(&self, work: impl FnOnce(&mut Thread) -> Result<R, Error>) -> Result<R, Error> {
        let idle = self.take_idle_thread()?;
        let is_new = idle.is_none();
        let mut thread = idle.map_or_else(|| self.register().map(BoundThread::new), |idle| Ok(idle.resume()))?;
        let (result, has_hook) = thread.enter(|t| {
            let result = self.prepare(is_new, t).and_then(|()| work(t));
            t.attachment.renew_id();
            (result, t.frames.is_observed)
        });
        self.keep_idle(thread, has_hook);
        result
    }

    /// Runs `start` on the first thread state of a copy, before it takes up any hook. The state then serves the first call.
    pub(super) fn start_copy(&self, start: impl FnOnce(&mut Thread) -> Result<(), Error>) -> Result<(), Error> {
        let mut thread = BoundThread::without_hooks(self.register()?);
        let has_hook = thread.enter(|t| {
            start(t)?;
            (t.world().engine.refresh_hooks)(t);
            t.attachment.renew_id();
            self.prepare(true, t).map(|()| t.frames.is_observed)
        })?;
        self.keep_idle(thread, has_hook);
        Ok(())
    }

    #[inline(always)]
    fn keep_idle(&self, thread: BoundThread, has_hook: bool) {
        // A thread state that is not kept is dropped after the lock is released, since dropping it runs finalisers.
        if let Some(idle) = self.idle.lock().as_mut().filter(|idle| !has_hook && idle.len() < MOST_IDLE_THREADS) {
            idle.push(thread.into_idle());
        }
    }

    fn take_idle_thread(&self) -> Result<Option<IdleThread>, Error> {
        let mut idle = self.idle.lock();
        let idle = idle.as_mut().ok_or(Error::ShutDown)?;
        Ok(idle.iter().rposition(IdleThread::was_here).map(|place| idle.remove(place)).or_else(|| idle.pop()))
    }

    fn prepare(&self, is_new: bool, t: &mut Thread) -> Result<(), Error> {
        if is_new {
            return HookKind::inherit(t).map_err(|raised| Error::python(raised, t));
        }
        // Discard what was sent to the previous call. A cancellation may instead be a shutdown's, but a shutdown sets
        // its flag before it cancels, so the last check sees that.
        if t.attachment.has_requests() && t.attachment.end_job().was_cancelled && self.state.is_shut_down() {
            return Err(Error::ShutDown);
        }
        Ok(())
    }
}
