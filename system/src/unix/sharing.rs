//! Named semaphores and shared memory, which other processes can open by name.

use std::ffi::{CStr, c_int, c_uint};
use std::ptr::NonNull;
use std::time::Duration;

use crate::error::{check, succeed};
use crate::platform::sharing as platform;
use crate::{Errno, Result};

/// Invariant: it points at a semaphore that `sem_open` gave, and that stays open until this is dropped.
pub struct Semaphore(pub(crate) NonNull<libc::sem_t>);

// SAFETY: a semaphore is tied to no thread.
unsafe impl Send for Semaphore {}
// SAFETY: a semaphore is made to be used by several threads at once.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    pub const MAX_VALUE: i32 = platform::LARGEST_VALUE;

    fn open_with(name: &CStr, flags: c_int, value: c_uint) -> Result<Semaphore> {
        const OWNER_ONLY: c_uint = 0o600;
        // SAFETY: the name ends in a null, and the mode and the value have the types that `O_CREAT` asks for.
        let opened = unsafe { libc::sem_open(name.as_ptr(), flags, OWNER_ONLY, value) };
        NonNull::new(opened).filter(|_| opened != libc::SEM_FAILED).map(Semaphore).ok_or_else(Errno::last)
    }

    /// Fails with `EXIST` if the name is taken.
    pub fn create(name: &CStr, value: i32) -> Result<Semaphore> {
        Semaphore::open_with(name, libc::O_CREAT | libc::O_EXCL, value.try_into().map_err(|_| Errno::INVAL)?)
    }

    pub fn open(name: &CStr) -> Result<Semaphore> {
        Semaphore::open_with(name, 0, 0)
    }

    /// Removes the name. Those who have the semaphore open keep it.
    pub fn unlink(name: &CStr) -> Result<()> {
        // SAFETY: the name ends in a null.
        succeed(unsafe { libc::sem_unlink(name.as_ptr()) })
    }

    /// Tells the semaphores of one process apart.
    pub fn handle(&self) -> usize {
        self.0.addr().get()
    }

    /// Takes one from the value, or fails with `AGAIN` if that is zero.
    pub fn try_wait(&self) -> Result<()> {
        // SAFETY: the invariant.
        succeed(unsafe { libc::sem_trywait(self.0.as_ptr()) })
    }

    /// Takes one from the value once that is positive. It fails with `TIMEDOUT` after `limit`, or sooner.
    pub fn wait(&self, limit: Option<Duration>) -> Result<()> {
        match limit {
            Some(limit) => platform::wait(self, limit),
            // SAFETY: the invariant.
            None => succeed(unsafe { libc::sem_wait(self.0.as_ptr()) }),
        }
    }

    /// Adds one to the value.
    pub fn post(&self) -> Result<()> {
        // SAFETY: the invariant.
        succeed(unsafe { libc::sem_post(self.0.as_ptr()) })
    }

    /// It fails with `NOSYS` where the system does not tell.
    pub fn value(&self) -> Result<i32> {
        platform::value(self)
    }

    /// Where the system does not tell the value, this takes one from it for a moment.
    pub fn is_zero(&self) -> Result<bool> {
        match self.value() {
            Err(Errno::NOSYS) => match self.try_wait() {
                Err(Errno::AGAIN) => Ok(true),
                taken => taken.and_then(|()| self.post()).map(|()| false),
            },
            value => value.map(|value| value == 0),
        }
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: the invariant, and no thread is waiting, since a wait borrows it.
        unsafe { libc::sem_close(self.0.as_ptr()) };
    }
}

/// Gives a descriptor for a block of shared memory.
pub fn open_memory(name: &CStr, flags: i32, mode: u32) -> Result<i32> {
    // SAFETY: the name ends in a null.
    check(unsafe { libc::shm_open(name.as_ptr(), flags, mode) })
}

pub fn unlink_memory(name: &CStr) -> Result<()> {
    // SAFETY: the name ends in a null.
    succeed(unsafe { libc::shm_unlink(name.as_ptr()) })
}
