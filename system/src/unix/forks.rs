//! Running the rest of a process over and over, each time in a new fork.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
pub use std::os::unix::net::UnixStream as Channel;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{self, WaitOptions};

use crate::descriptor;
pub use crate::platform::forks::*;
use crate::process::exit_now;

/// How a fork says that it has done its work. If one ends in any other way, so does the process that forked it.
pub const CONCLUDED: i32 = 77;
const FAILED: i32 = 1;

/// Gives a command the name that it will think it was started by, and a channel as its standard input.
pub fn connect(command: &mut Command, name: &OsStr) -> io::Result<Channel> {
    let (ours, theirs) = Channel::pair()?;
    command.arg0(name).stdin(OwnedFd::from(theirs));
    Ok(ours)
}

/// Takes the other end of `connect`'s channel, and leaves an empty standard input.
pub fn take_channel() -> io::Result<Channel> {
    let (channel, nothing) = (io::stdin().as_fd().try_clone_to_owned()?, File::open("/dev/null")?);
    descriptor::duplicate_onto(nothing.as_raw_fd(), descriptor::STDIN_FILENO)?;
    Ok(channel.into())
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
                    die_with_parent(parent.as_raw_pid());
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
                exit_now(FAILED);
            }
        }
    }
}
