//! The one place that chooses between real primitives and loom's, so that the models check the code that ships.

#[cfg(loom)]
pub(crate) use pyweft_loom_memory::{Mutex, MutexGuard, ReentrantMutex, atomic, spin, thread_local, yield_now};
#[cfg(not(loom))]
pub(crate) use {
    parking_lot::{Mutex, MutexGuard, ReentrantMutex},
    std::hint::spin_loop as spin,
    std::sync::atomic,
    std::thread::yield_now,
    std::thread_local,
};
