//! Running the rest of a process over and over, each time in a new fork.

use std::io::{self, PipeWriter, Read, Write};

use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::posix::_exit;

/// How a fork says that it has done its work. If one ends in any other way, so does the process that forked it.
pub const CONCLUDED: i32 = 77;
const FAILED: i32 = 1;

pub fn die_with_parent(parent: Option<Pid>) {
    if process::set_parent_process_death_signal(Some(Signal::KILL)).is_err() || process::getppid() != parent {
        _exit(FAILED);
    }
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

/// Touches the memory that the fork is about to allocate, while it has nothing else to do.
fn fault_in_heap() {
    // A larger block would be mapped by itself, and unmapped again.
    std::hint::black_box([(); 3].map(|()| vec![1_u8; 100 << 10]));
}

/// Returns in one fork after another, each time with a token. Writing a byte to that lets the next fork return.
///
/// A spare fork waits for the token, so that no work waits for a fork. It fails in a process with several threads.
pub fn fork_repeatedly() -> io::Result<PipeWriter> {
    if thread_count().is_some_and(|count| count > 1) {
        return Err(io::Error::other("a process with several threads cannot be forked"));
    }
    let (parent, (mut taker, mut giver)) = (process::getpid(), io::pipe()?);
    giver.write_all(&[0])?;
    let mut forks = Vec::new();
    loop {
        while forks.len() < 2 {
            // SAFETY: with no other thread, the fork finds no lock taken and nothing half done.
            match unsafe { libc::fork() } {
                -1 => return Err(io::Error::last_os_error()),
                0 => {
                    die_with_parent(Some(parent));
                    fault_in_heap();
                    return taker.read_exact(&mut [0]).map(|()| giver);
                }
                fork => forks.push(fork),
            }
        }
        if let Some((ended, status)) = rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty()))?
            && let Some(place) = forks.iter().position(|fork| *fork == ended.as_raw_pid())
        {
            forks.swap_remove(place);
            if status.exit_status() != Some(CONCLUDED) {
                _exit(FAILED);
            }
        }
    }
}
