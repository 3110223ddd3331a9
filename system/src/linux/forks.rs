//! What a process that forks over and over needs to know and to set.

use rustix::process::{self, Signal};

use crate::identity;
use crate::process::exit_now;

/// Ends this process when its parent does, and at once if that is no longer `parent`.
pub fn die_with_parent(parent: i32) {
    if process::set_parent_process_death_signal(Some(Signal::KILL)).is_err() || identity::parent() != parent {
        exit_now(1);
    }
}

/// How many descriptors the process has, if the system tells.
pub fn descriptor_count() -> Option<usize> {
    std::fs::read_dir("/proc/self/fd").map(Iterator::count).ok()
}

/// How many threads the process has, if the system tells.
pub fn thread_count() -> Option<usize> {
    std::fs::read_dir("/proc/self/task").map(Iterator::count).ok()
}

/// For a process whose threads run one at a time: an arena for each, or growing the heap, would cost every fork dearly.
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: they take no pointer.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TOP_PAD, 4 << 20);
    };
}
