//! `_multiprocessing` and `_posixshmem`: the semaphores and the memory that processes share.

use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::{Duration, Instant};

use pyweft_objects::exceptions::{AssertionError, OSError};
use pyweft_objects::memory::Charge;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Capability, deadline_after};
use pyweft_system::sharing::{self, Semaphore};
use pyweft_system::{Errno, machine};

use crate::os::descriptors::Descriptors;
use crate::os::posix::{file_call, process_call, raising};

const RECURSIVE_MUTEX: i32 = 0;
const SEMAPHORE: i32 = 1;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Multiprocessing::functions(), t)?;
    module.add_class::<SemLock>(t)?;
    module.add("flags", Dict::new(), t)
}

pub fn init_shared_memory(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(SharedMemory::functions(), t)
}

fn c_name(name: &str) -> PyResult<CString> {
    CString::new(memory::copy(name.as_bytes())?).map_err(|_| value_error("embedded null character"))
}

struct Multiprocessing;

#[functions("_multiprocessing")]
impl Multiprocessing {
    /// Raises `OSError` unless this interpreter can start others, which only the `pyweft` command can.
    fn check_available(t: &mut Thread) -> PyResult<()> {
        let place = if t.observer().is_some() {
            "under pyweft check"
        } else if Descriptors::of(t).is_confined() {
            "in an embedded interpreter"
        } else {
            return t.gate(Capability::Processes);
        };
        let message = format!("pyweft does not support multiprocessing {place}; use threads, which run in parallel");
        Err(Raised::new::<OSError>(message))
    }

    /// Removes a semaphore's name.
    fn sem_unlink(name: &str, t: &mut Thread) -> PyResult<()> {
        Multiprocessing::check_available(t)?;
        let name = c_name(name)?;
        process_call(t, || Semaphore::unlink(&name))
    }
}

/// A semaphore or a recursive lock that processes share by name.
#[derive(Trace)]
#[class(name = "SemLock", module = "_multiprocessing", subclassable, methods)]
struct SemLock {
    #[trace(skip)]
    semaphore: Semaphore,
    kind: i32,
    limit: i32,
    /// `None` once it has been unlinked.
    name: Value,
    /// This process's acquisitions less its releases.
    count: AtomicI64,
    /// The thread that acquired it last. A recursive lock's holder clears this before it lets go.
    owner: AtomicU64,
    #[trace(skip)]
    _page: Charge,
}

impl SemLock {
    fn new(semaphore: Semaphore, kind: i32, limit: i32, name: Value) -> SemLock {
        let _page = Charge::of(machine::page_size());
        SemLock { semaphore, kind, limit, name, count: 0.into(), owner: 0.into(), _page }
    }

    fn wait_until(&self, deadline: Option<Instant>, t: &mut Thread) -> PyResult<bool> {
        let remaining = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let semaphore = &self.semaphore;
        // A wait can end early, as when the wall clock is set forward.
        while remaining() != Some(Duration::ZERO) {
            match t.blocking_call("a semaphore", || semaphore.wait(remaining()))? {
                Err(Errno::TIMEDOUT) => {}
                result => return raising(result, t).map(|()| true),
            }
        }
        Ok(false)
    }

    fn take(&self, deadline: impl Fn() -> Option<Instant>, t: &mut Thread) -> PyResult<bool> {
        if self.kind != RECURSIVE_MUTEX || !self._is_mine(t) {
            match self.semaphore.try_wait() {
                Err(Errno::AGAIN | Errno::INTR) if self.wait_until(deadline(), t)? => {}
                Err(Errno::AGAIN | Errno::INTR) => return Ok(false),
                result => raising(result, t)?,
            }
        }
        self.owner.store(t.attachment.state().id(), Relaxed);
        self.count.fetch_add(1, Relaxed);
        Ok(true)
    }
}

#[methods]
impl SemLock {
    fn __new__(
        class: &Ref<Type>,
        #[named] kind: i32,
        value: i32,
        maxvalue: i32,
        name: &str,
        unlink: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        Multiprocessing::check_available(t)?;
        if kind != RECURSIVE_MUTEX && kind != SEMAPHORE {
            return Err(value_error("unrecognized kind"));
        }
        let (encoded, kept) = (c_name(name)?, Value::from((!unlink).then_some(name)));
        let semaphore = process_call(t, || Semaphore::create(&encoded, value))?;
        let made = Ref::with_class(class, SemLock::new(semaphore, kind, maxvalue, kept));
        if unlink || made.is_err() {
            raising(Semaphore::unlink(&encoded), t)?;
        }
        made
    }

    /// Opens the semaphore that another process made. Its handle means nothing here.
    #[class_method]
    fn _rebuild(
        class: &Ref<Type>,
        _handle: &Value,
        kind: i32,
        maxvalue: i32,
        name: &str,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        Multiprocessing::check_available(t)?;
        let encoded = c_name(name)?;
        let semaphore = process_call(t, || Semaphore::open(&encoded))?;
        Ref::with_class(class, SemLock::new(semaphore, kind, maxvalue, name.into()))
    }

    #[class_attribute]
    #[rename("SEM_VALUE_MAX")]
    fn highest_value() -> i32 {
        Semaphore::MAX_VALUE
    }

    #[getter]
    fn handle(&self) -> usize {
        self.semaphore.handle()
    }

    #[getter]
    fn kind(&self) -> i32 {
        self.kind
    }

    #[getter]
    fn maxvalue(&self) -> i32 {
        self.limit
    }

    #[getter]
    fn name(&self) -> Value {
        self.name.clone()
    }

    /// Take it, waiting up to `timeout` seconds if `block`, and say whether that worked.
    fn acquire(
        &self,
        #[named]
        #[default(true)]
        block: bool,
        timeout: Nullable<f64>,
        t: &mut Thread,
    ) -> PyResult<bool> {
        let seconds = if block { timeout.0 } else { Some(0.0) };
        self.take(|| deadline_after(Duration::try_from_secs_f64(seconds?.max(0.0)).ok()?), t)
    }

    /// Give it back.
    fn release(&self, t: &mut Thread) -> PyResult<()> {
        if self.kind != RECURSIVE_MUTEX {
            let is_full = match self.semaphore.value() {
                // Without the value, only a lock can be checked.
                Err(Errno::NOSYS) => self.limit == 1 && !self._is_zero(t)?,
                value => raising(value, t)? >= self.limit,
            };
            if is_full {
                return Err(value_error("semaphore or lock released too many times"));
            }
            raising(self.semaphore.post(), t)?;
            self.count.fetch_sub(1, Relaxed);
        } else if !self._is_mine(t) {
            return Err(Raised::new::<AssertionError>("attempt to release recursive lock not owned by thread"));
        } else if self.count.fetch_sub(1, Relaxed) == 1 {
            self.owner.store(0, Relaxed);
            raising(self.semaphore.post(), t)?;
        }
        Ok(())
    }

    fn __enter__(&self, t: &mut Thread) -> PyResult<bool> {
        self.take(|| None, t)
    }

    fn __exit__(&self, #[rest] _exception: &[Value], t: &mut Thread) -> PyResult<()> {
        self.release(t)
    }

    /// This process's acquisitions less its releases.
    fn _count(&self) -> i64 {
        self.count.load(Relaxed)
    }

    /// Whether the calling thread holds it.
    fn _is_mine(&self, t: &mut Thread) -> bool {
        self._count() > 0 && self.owner.load(Relaxed) == t.attachment.state().id()
    }

    fn _get_value(&self, t: &mut Thread) -> PyResult<i32> {
        match self.semaphore.value() {
            Err(Errno::NOSYS) => Err(not_implemented_error("this system does not tell a semaphore's value")),
            value => raising(value, t),
        }
    }

    fn _is_zero(&self, t: &mut Thread) -> PyResult<bool> {
        raising(self.semaphore.is_zero(), t)
    }

    fn _after_fork(&self) {
        self.count.store(0, Relaxed);
    }
}

struct SharedMemory;

#[functions("_posixshmem")]
impl SharedMemory {
    /// Opens a block of shared memory, and gives a descriptor for it.
    fn shm_open(#[named] path: &Value, flags: i32, #[default(0o777)] mode: u32, t: &mut Thread) -> PyResult<i32> {
        Multiprocessing::check_available(t)?;
        let name = c_name(path.convert(t)?)?;
        file_call(&[path], t, || sharing::open_memory(&name, flags, mode))
    }

    /// Removes a block's name. The block lasts until nothing maps it.
    fn shm_unlink(path: &Value, t: &mut Thread) -> PyResult<()> {
        Multiprocessing::check_available(t)?;
        let name = c_name(path.convert(t)?)?;
        file_call(&[path], t, || sharing::unlink_memory(&name))
    }
}
