//! `_thread.lock` and `_thread.RLock`.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Access, Notice};
use pyweft_runtime::{Lock, Mask};

use crate::support::Seconds;

const NO_TIMEOUT: Seconds = Seconds(-1.0);

#[inline]
fn acquire(lock: &Arc<Lock>, blocking: bool, timeout: Seconds, t: &mut Thread) -> PyResult<bool> {
    check_timeout(blocking, timeout)?;
    match timeout {
        NO_TIMEOUT if blocking => t.acquire(lock, None),
        _ if !blocking || timeout.0 == 0.0 => t.try_acquire(lock),
        _ => t.acquire(lock, timeout.deadline()),
    }
}

/// Takes a `Condition`'s lock back after its wait. No interrupt stops this, since the `with` block is about to release it.
///
/// Whatever is stopping this thread may have ended the holder too, and then nobody would ever release the lock.
fn retake(lock: &Arc<Lock>, t: &mut Thread) -> PyResult<()> {
    const LOOK_AT_HOLDER: Duration = Duration::from_millis(20);
    t.masked(Mask::Release, |t| {
        while !t.acquire(lock, t.observer().is_none().then(|| Instant::now() + LOOK_AT_HOLDER))? {
            let is_stopping =
                t.attachment.has_interrupt() || t.handled_exception().is_some_and(|handled| handled.is_interrupt());
            if is_stopping && lock.take_from_ended_holder(&t.attachment) {
                break;
            }
        }
        Ok(())
    })
}

fn new_lock(t: &mut Thread) -> Arc<Lock> {
    let lock = Arc::default();
    t.notify(Notice::MadeLock(&lock));
    lock
}

fn copy_lock(lock: &Lock, _: &Thread) -> Copied<Arc<Lock>> {
    Uncopyable::when(lock.is_locked(), "it is held").map(|()| Arc::default())
}

fn is_locked(lock: &Lock, t: &Thread) -> bool {
    t.observe(lock, Access::Read);
    lock.is_locked()
}

#[inline]
fn check_timeout(blocking: bool, timeout: Seconds) -> PyResult<()> {
    match timeout {
        NO_TIMEOUT => Ok(()),
        _ if !blocking => Err(value_error("can't specify a timeout for a non-blocking call")),
        Seconds(..0.0) => Err(value_error("timeout value must be a non-negative number")),
        _ => Ok(()),
    }
}

fn describe(lock: &Lock) -> &'static str {
    if lock.is_locked() { "locked" } else { "unlocked" }
}

/// A lock that one thread holds at a time, and that any thread may release.
#[derive(Trace)]
#[class(name = "lock", module = "_thread", weakrefs, methods)]
pub(crate) struct PlainLock {
    #[trace(skip, copy = copy_lock)]
    lock: Arc<Lock>,
}

impl PlainLock {
    pub(super) fn new(t: &mut Thread) -> Ref<Self> {
        Ref::new(PlainLock { lock: new_lock(t) })
    }
}

#[methods]
impl PlainLock {
    fn __new__(_class: &Ref<Type>, t: &mut Thread) -> Ref<Self> {
        PlainLock::new(t)
    }

    /// Take the lock, waiting up to `timeout` seconds if `blocking`, and say whether that worked.
    fn acquire(
        &self,
        #[named]
        #[default(true)]
        blocking: bool,
        #[default(NO_TIMEOUT)]
        #[shown("-1")]
        timeout: Seconds,
        t: &mut Thread,
    ) -> PyResult<bool> {
        acquire(&self.lock, blocking, timeout, t)
    }

    /// Let go of the lock, which must be held.
    fn release(&self, t: &mut Thread) -> PyResult<()> {
        if t.release(&self.lock) { Ok(()) } else { Err(runtime_error("release unlocked lock")) }
    }

    /// Whether some thread holds the lock.
    fn locked(&self, t: &mut Thread) -> bool {
        is_locked(&self.lock, t)
    }

    /// An old name for `acquire`.
    fn acquire_lock(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        this.get_attr(name!("acquire"), t)?.call_with(args, t)
    }

    /// An old name for `release`.
    fn release_lock(&self, t: &mut Thread) -> PyResult<()> {
        self.release(t)
    }

    /// An old name for `locked`.
    fn locked_lock(&self, t: &mut Thread) -> bool {
        self.locked(t)
    }

    fn __enter__(&self, t: &mut Thread) -> PyResult<bool> {
        t.acquire(&self.lock, None)
    }

    fn __exit__(&self, #[rest] _exception: &[Value], t: &mut Thread) -> PyResult<()> {
        self.release(t)
    }

    /// Take the lock back for a `Condition`. No interrupt stops this.
    fn _acquire_restore(&self, _state: &Value, t: &mut Thread) -> PyResult<()> {
        retake(&self.lock, t)
    }

    fn _at_fork_reinit(&self) {
        self.lock.release();
    }

    fn __repr__(this: &Ref<Self>) -> String {
        format!("<{} _thread.lock object at {:#x}>", describe(&this.lock), this.as_value().id())
    }
}

/// A lock that its holder may take again, and must release as often.
#[derive(Trace)]
#[class(name = "RLock", module = "_thread", subclassable, weakrefs, methods)]
pub(crate) struct ReentrantLock {
    #[trace(skip, copy = copy_lock)]
    lock: Arc<Lock>,
    /// How many more times than once the holder has taken it. Only the holder writes it.
    repeats: AtomicU64,
}

impl ReentrantLock {
    fn check_owned(&self, t: &mut Thread) -> PyResult<()> {
        if self._is_owned(t) { Ok(()) } else { Err(runtime_error("cannot release un-acquired lock")) }
    }

    fn count(&self) -> u64 {
        self.repeats.load(Relaxed) + u64::from(self.lock.is_locked())
    }
}

#[methods]
impl ReentrantLock {
    fn __new__(class: &Ref<Type>, _args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ref::with_class(class, ReentrantLock { lock: new_lock(t), repeats: 0.into() })
    }

    /// Take the lock, waiting up to `timeout` seconds if `blocking`, and say whether that worked.
    fn acquire(
        &self,
        #[named]
        #[default(true)]
        blocking: bool,
        #[default(NO_TIMEOUT)]
        #[shown("-1")]
        timeout: Seconds,
        t: &mut Thread,
    ) -> PyResult<bool> {
        if !self._is_owned(t) {
            return acquire(&self.lock, blocking, timeout, t);
        }
        check_timeout(blocking, timeout)?;
        self.repeats.store(self.repeats.load(Relaxed).saturating_add(1), Relaxed);
        Ok(true)
    }

    /// Undo one `acquire` of the calling thread.
    fn release(&self, t: &mut Thread) -> PyResult<()> {
        self.check_owned(t)?;
        match self.repeats.load(Relaxed) {
            0 => _ = t.release(&self.lock),
            repeats => self.repeats.store(repeats - 1, Relaxed),
        }
        Ok(())
    }

    /// Whether some thread holds the lock.
    fn locked(&self, t: &mut Thread) -> bool {
        is_locked(&self.lock, t)
    }

    fn __enter__(&self, t: &mut Thread) -> PyResult<bool> {
        self.acquire(true, NO_TIMEOUT, t)
    }

    fn __exit__(&self, #[rest] _exception: &[Value], t: &mut Thread) -> PyResult<()> {
        self.release(t)
    }

    fn _is_owned(&self, t: &mut Thread) -> bool {
        self.lock.holder() == Some(t.attachment.state().id())
    }

    fn _recursion_count(&self, t: &mut Thread) -> u64 {
        if self._is_owned(t) { self.count() } else { 0 }
    }

    /// Release the lock wholly, and give what `_acquire_restore` needs.
    fn _release_save(&self, t: &mut Thread) -> PyResult<(u64, u64)> {
        self.check_owned(t)?;
        let count = self.count();
        self.repeats.store(0, Relaxed);
        t.release(&self.lock);
        Ok((count, t.attachment.state().id()))
    }

    /// Take the lock back as often as it was held. No interrupt stops this.
    fn _acquire_restore(&self, state: &Tuple, t: &mut Thread) -> PyResult<()> {
        let [count, _owner] = state.items() else { return Err(type_error("the state must be a count and an owner")) };
        let count: u32 = count.convert(t)?;
        retake(&self.lock, t)?;
        self.repeats.store(count.saturating_sub(1).into(), Relaxed);
        Ok(())
    }

    fn _at_fork_reinit(&self) {
        self.repeats.store(0, Relaxed);
        self.lock.release();
    }

    fn __repr__(this: &Ref<Self>) -> String {
        let (state, class, address) = (describe(&this.lock), this.as_value().type_name(), this.as_value().id());
        let (owner, count) = (this.lock.holder().unwrap_or(0), this.count());
        format!("<{state} {class} object owner={owner} count={count} at {address:#x}>")
    }
}

/// The lock inside a `_thread.lock` or an `RLock`.
pub(super) fn lock_of(value: &Value) -> Option<&Arc<Lock>> {
    let plain = value.downcast::<PlainLock>().map(|plain| &plain.lock);
    plain.or_else(|| value.downcast::<ReentrantLock>().map(|reentrant| &reentrant.lock))
}
