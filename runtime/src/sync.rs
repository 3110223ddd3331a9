//! The one place that chooses between real primitives and loom's, so that the models check the code that ships.

#[cfg(loom)]
pub use modelled::WakeSignal;
#[cfg(loom)]
pub(crate) use modelled::{Condvar, Mutex, MutexGuard, Parker, atomic};
#[cfg(not(loom))]
pub(crate) use real::{Condvar, Mutex, MutexGuard, Parker, WakeSignal, atomic};

#[cfg(not(loom))]
mod real {
    pub(crate) use std::sync::atomic;
    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
    use std::time::{Duration, Instant};

    pub(crate) use parking_lot::{Mutex, MutexGuard};
    use pyweft_system::wake::{self, Timer};

    use crate::os;

    #[derive(Default)]
    pub(crate) struct Condvar(parking_lot::Condvar);

    impl Condvar {
        pub(crate) fn wait<'a, T>(&self, mut guard: MutexGuard<'a, T>, deadline: Option<Instant>) -> MutexGuard<'a, T> {
            match deadline {
                Some(deadline) => _ = self.0.wait_until(&mut guard, deadline),
                None => self.0.wait(&mut guard),
            }
            guard
        }

        pub(crate) fn notify_all(&self) {
            self.0.notify_all();
        }
    }

    /// Puts one thread to sleep. An `unpark` that comes early ends the next `park`.
    ///
    /// Unlike the standard library's parker, this is not tied to an OS thread, so a `ThreadState` can move between
    /// them.
    #[derive(Default)]
    pub(crate) struct Parker(atomic::AtomicU32);

    impl Parker {
        const AWAKE: u32 = 0;
        const ASLEEP: u32 = 1;
        const WOKEN: u32 = 2;

        pub(crate) fn park(&self, deadline: Option<Instant>) {
            if self.0.swap(Self::ASLEEP, Acquire) != Self::WOKEN {
                let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
                os::sleep_while_equal(&self.0, Self::ASLEEP, timeout);
            }
            self.0.swap(Self::AWAKE, Acquire);
        }

        /// Takes no lock, so a signal handler may call it.
        pub(crate) fn unpark(&self) {
            if self.0.swap(Self::WOKEN, Release) == Self::ASLEEP {
                os::wake_sleeper(&self.0);
            }
        }
    }

    /// The signal that interrupts one thread's system call. Once started, it repeats until it is stopped.
    #[derive(Default)]
    pub(crate) struct WakeSignal(atomic::AtomicI32);

    impl WakeSignal {
        /// Runs `body` with the signal directed at the calling OS thread. `start` may be called only while `body` runs.
        pub(crate) fn aimed_here<R>(&self, body: impl FnOnce() -> R) -> std::io::Result<R> {
            Ok(wake::with_timer(|timer| {
                self.0.store(timer.0, Relaxed);
                body()
            })?)
        }

        pub(crate) fn start(&self, delay: Duration) {
            Timer(self.0.load(Relaxed)).start(delay);
        }

        pub(crate) fn stop(&self) {
            Timer(self.0.load(Relaxed)).stop();
        }
    }
}

/// Loom has no clock: a timed wait never times out by itself.
#[cfg(loom)]
mod modelled {
    use std::time::{Duration, Instant};

    pub(crate) use loom::sync::{MutexGuard, atomic};

    #[derive(Default)]
    pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
        }
    }

    #[derive(Default)]
    pub(crate) struct Condvar(loom::sync::Condvar);

    impl Condvar {
        pub(crate) fn wait<'a, T>(&self, guard: MutexGuard<'a, T>, _deadline: Option<Instant>) -> MutexGuard<'a, T> {
            self.0.wait(guard).unwrap_or_else(std::sync::PoisonError::into_inner)
        }

        pub(crate) fn notify_all(&self) {
            self.0.notify_all();
        }
    }

    #[derive(Default)]
    pub(crate) struct Parker {
        token: Mutex<bool>,
        given: Condvar,
    }

    impl Parker {
        pub(crate) fn park(&self, deadline: Option<Instant>) {
            let mut token = self.token.lock();
            while !std::mem::take(&mut *token) {
                token = self.given.wait(token, deadline);
            }
        }

        pub(crate) fn unpark(&self) {
            *self.token.lock() = true;
            self.given.notify_all();
        }
    }

    /// The modelled signal is on from `start` until `stop`. With a delay of a second or more, it never comes on.
    #[derive(Default)]
    pub struct WakeSignal {
        is_on: Mutex<bool>,
        started: Condvar,
    }

    impl WakeSignal {
        pub(crate) fn aimed_here<R>(&self, body: impl FnOnce() -> R) -> std::io::Result<R> {
            Ok(body())
        }

        pub(crate) fn start(&self, delay: Duration) {
            *self.is_on.lock() = delay < Duration::from_secs(1);
            self.started.notify_all();
        }

        pub(crate) fn stop(&self) {
            *self.is_on.lock() = false;
        }

        pub fn is_on(&self) -> bool {
            *self.is_on.lock()
        }

        /// Models a system call that only the signal can end.
        pub fn block(&self) {
            let mut is_on = self.is_on.lock();
            while !*is_on {
                is_on = self.started.wait(is_on, None);
            }
        }
    }
}
