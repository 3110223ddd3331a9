//! Running the rest of a process over and over, each time in a new fork.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
pub use std::os::unix::net::UnixStream as Channel;
use std::os::unix::process::CommandExt;
use std::process::Command;

use parking_lot::Mutex;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::process::{self, Pid, Signal, WaitOptions};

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

fn check_is_alone() -> io::Result<()> {
    match thread_count() {
        Some(2..) => Err(io::Error::other("a process with several threads cannot be forked")),
        _ => Ok(()),
    }
}

/// Gives `None` in the fork, which ends when this process does.
///
/// # Safety
/// The process must have no other thread, so that the fork finds no lock taken and nothing half done.
unsafe fn fork() -> io::Result<Option<Pid>> {
    let parent = process::getpid();
    // SAFETY: the caller's promise.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            die_with_parent(parent.as_raw_pid());
            Ok(None)
        }
        fork => Ok(Pid::from_raw(fork)),
    }
}

/// A fork that stays as this process once was, and makes copies of itself on demand.
pub struct Snapshot(Mutex<Channel>);

/// Where [`Snapshot::take`] has returned.
pub enum Side {
    Original(Snapshot),
    /// With what [`Snapshot::copy`] was given, and the other end of its channel.
    Copy(u64, Channel),
}

/// A copy of a snapshot. Dropping it ends that process.
pub struct SnapshotCopy<'a> {
    snapshot: &'a Snapshot,
    process: u64,
}

const ROOM_FOR_DESCRIPTORS: usize = rustix::cmsg_space!(ScmRights(2));

impl Snapshot {
    /// Returns once here, and once more in each copy. It fails in a process with several threads.
    pub fn take() -> io::Result<Side> {
        check_is_alone()?;
        let (ours, theirs) = Channel::pair()?;
        // SAFETY: it is alone.
        if unsafe { fork() }?.is_some() {
            return Ok(Side::Original(Snapshot(Mutex::new(ours))));
        }
        drop(ours);
        Ok(Snapshot::serve(theirs).unwrap_or_else(|_| exit_now(FAILED)))
    }

    /// Each order is a number. With a channel and an output it asks for a copy, and otherwise it names one to end.
    fn serve(mut orders: Channel) -> io::Result<Side> {
        descriptor::duplicate_onto(File::open("/dev/null")?.as_raw_fd(), descriptor::STDIN_FILENO)?;
        loop {
            let (mut bytes, mut room) = ([0; 8], [MaybeUninit::uninit(); ROOM_FOR_DESCRIPTORS]);
            let mut extras = RecvAncillaryBuffer::new(&mut room);
            let receive = || net::recvmsg(&orders, &mut [IoSliceMut::new(&mut bytes)], &mut extras, RecvFlags::empty());
            if rustix::io::retry_on_intr(receive)?.bytes < bytes.len() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let number = u64::from_le_bytes(bytes);
            let files = match extras.drain().next() {
                Some(RecvAncillaryMessage::ScmRights(mut files)) => files.next().zip(files.next()),
                _ => None,
            };
            let Some((channel, output)) = files else {
                let copy = Pid::from_raw(number as i32).ok_or(io::ErrorKind::InvalidInput)?;
                process::kill_process(copy, Signal::KILL)?;
                rustix::io::retry_on_intr(|| process::waitpid(Some(copy), WaitOptions::empty()))?;
                continue;
            };
            [&channel, &output].iter().try_for_each(|file| descriptor::set_inheritable(file.as_raw_fd(), false))?;
            // SAFETY: a fork has one thread, and this one has started no other.
            let Some(copy) = (unsafe { fork() })? else {
                descriptor::duplicate_onto(output.as_raw_fd(), libc::STDOUT_FILENO)?;
                descriptor::duplicate_onto(output.as_raw_fd(), descriptor::STDERR_FILENO)?;
                return Ok(Side::Copy(number, channel.into()));
            };
            orders.write_all(&(copy.as_raw_pid() as u64).to_le_bytes())?;
        }
    }

    /// Makes a copy that is told `number`, and that prints to `output` or to nowhere.
    pub fn copy(&self, number: u64, output: Option<&File>) -> io::Result<(SnapshotCopy<'_>, Channel)> {
        let (ours, theirs) = Channel::pair()?;
        let output = output.map_or_else(|| File::options().write(true).open("/dev/null"), File::try_clone)?;
        let (files, mut room) = ([theirs.as_fd(), output.as_fd()], [MaybeUninit::uninit(); ROOM_FOR_DESCRIPTORS]);
        let mut extras = SendAncillaryBuffer::new(&mut room);
        extras.push(SendAncillaryMessage::ScmRights(&files));
        let (mut orders, mut bytes) = (self.0.lock(), number.to_le_bytes());
        rustix::io::retry_on_intr(|| net::sendmsg(&*orders, &[IoSlice::new(&bytes)], &mut extras, SendFlags::empty()))?;
        orders.read_exact(&mut bytes)?;
        Ok((SnapshotCopy { snapshot: self, process: u64::from_le_bytes(bytes) }, ours))
    }
}

impl Drop for SnapshotCopy<'_> {
    fn drop(&mut self) {
        // If the snapshot has gone, so have its copies.
        _ = self.snapshot.0.lock().write_all(&self.process.to_le_bytes());
    }
}

/// Sends what is printed from now on to standard error, and gives the standard output that there was.
pub fn divert_output() -> io::Result<File> {
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    descriptor::duplicate_onto(descriptor::STDERR_FILENO, libc::STDOUT_FILENO)?;
    Ok(output.into())
}

/// Returns in one fork after another, each time with a token. Writing a byte to that lets the next fork return.
///
/// A spare fork waits for the token, so that no work waits for a fork. It fails in a process with several threads.
pub fn fork_repeatedly() -> io::Result<PipeWriter> {
    check_is_alone()?;
    let (mut taker, mut giver) = io::pipe()?;
    giver.write_all(&[0])?;
    let mut forks = Vec::new();
    loop {
        while forks.len() < 2 {
            // SAFETY: it was alone, and has started no thread since.
            let Some(fork) = (unsafe { fork() })? else {
                fault_in_heap();
                return taker.read_exact(&mut [0]).map(|()| giver);
            };
            forks.push(fork);
        }
        if let Some((ended, status)) = rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty()))?
            && let Some(place) = forks.iter().position(|fork| *fork == ended)
        {
            forks.swap_remove(place);
            if status.exit_status() != Some(CONCLUDED) {
                exit_now(FAILED);
            }
        }
    }
}
