//! What a process that forks over and over needs to know and to set.

use super::watcher;
use crate::identity;
use crate::process::exit_now;

/// Ends this process when its parent does, and at once if that is no longer `parent`.
pub fn die_with_parent(parent: i32) {
    if watcher::exit_with(parent).is_err() || identity::parent() != parent {
        exit_now(1);
    }
}

/// How many descriptors the process has beside the watcher's, if the system tells.
pub fn descriptor_count() -> Option<usize> {
    Some(std::fs::read_dir("/dev/fd").ok()?.count() - usize::from(watcher::is_running()))
}

/// How many threads the process has, if the system tells. The watcher does not count, since a fork starts its own.
pub fn thread_count() -> Option<usize> {
    const SIZE: i32 = size_of::<libc::proc_taskinfo>() as i32;
    // SAFETY: it holds only numbers, and the system writes at most `SIZE` bytes of it.
    let (written, task) = unsafe {
        let mut task: libc::proc_taskinfo = std::mem::zeroed();
        (libc::proc_pidinfo(libc::getpid(), libc::PROC_PIDTASKINFO, 0, (&raw mut task).cast(), SIZE), task)
    };
    (written == SIZE).then(|| task.pti_threadnum as usize - usize::from(watcher::is_running()))
}

/// This allocator has no such settings.
pub fn tune_allocator() {}
