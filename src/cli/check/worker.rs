//! A worker: runs the program as far as all schedules agree, and from there forks once for each.
//!
//! Its standard input is a socket to the search. A fork is made before its plan has come, and reads that itself.

#![allow(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_checker_python::{Director, Record, Request, Session};
use pyweft_modules::lifecycle::{self, Settings};
use pyweft_modules::signal;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{BoundThread, ThreadLink};
use rustix::process::{self, Signal, WaitOptions};

use super::channel;
use crate::cli::{FAILED, MISUSED, arguments, program};

/// How a fork says that it has sent its record.
const CONCLUDED: i32 = 77;

/// When a worker forks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Before the program begins.
    Early,
    /// When it starts its first thread.
    Late,
}

impl Start {
    pub fn option(self) -> &'static str {
        match self {
            Start::Early => "--internal-worker=early",
            Start::Late => "--internal-worker=late",
        }
    }

    pub fn from_option(word: &OsStr) -> Option<Start> {
        [Start::Early, Start::Late].into_iter().find(|start| word == start.option())
    }
}

fn exit(code: i32) -> ! {
    // SAFETY: it takes no pointer. Exit handlers would only waste time.
    unsafe { libc::_exit(code) }
}

fn die_with_parent(parent: Option<process::Pid>) {
    if process::set_parent_process_death_signal(Some(Signal::KILL)).is_err() || process::getppid() != parent {
        exit(FAILED.into());
    }
}

/// Returns in one fork after another. The caller must be the process's only thread.
fn fork_for_each_run() {
    let parent = process::getpid();
    loop {
        // SAFETY: with no other thread, the fork finds no lock taken and nothing half done.
        let Some(fork) = process::Pid::from_raw(match unsafe { libc::fork() } {
            -1 => exit(FAILED.into()),
            id => id,
        }) else {
            return die_with_parent(Some(parent));
        };
        let status = rustix::io::retry_on_intr(|| process::waitpid(Some(fork), WaitOptions::empty()));
        if !matches!(status, Ok(Some((_, status))) if status.exit_status() == Some(CONCLUDED)) {
            exit(FAILED.into());
        }
    }
}

fn count_entries(folder: &str) -> Option<usize> {
    std::fs::read_dir(folder).map(Iterator::count).ok()
}

struct Forker {
    stream: UnixStream,
    start: Start,
    descriptors_at_start: Option<usize>,
    /// The forks would share something that the program has set up, or would lack a thread.
    is_entangled: AtomicBool,
}

impl Director for Forker {
    fn request(&self) -> Request {
        if self.start == Start::Late {
            if count_entries("/proc/self/task") == Some(1)
                && count_entries("/proc/self/fd") == self.descriptors_at_start
            {
                fork_for_each_run();
            } else {
                self.is_entangled.store(true, Relaxed);
            }
        }
        channel::receive(&self.stream).unwrap_or_else(|_| exit(FAILED.into()))
    }

    fn conclude(&self, mut record: Record, _: &mut Thread) {
        record.has_used_outside |= self.is_entangled.load(Relaxed);
        exit(channel::send(&self.stream, &record).map_or(FAILED.into(), |()| CONCLUDED));
    }
}

/// Takes the socket away from the program, which gets an empty standard input.
fn take_socket() -> io::Result<UnixStream> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let nothing = File::open("/dev/null")?;
    // SAFETY: it takes no pointer, and standard input stays open.
    if unsafe { libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) } == -1 {
        return Err(io::Error::last_os_error());
    }
    Ok(socket.into())
}

pub fn main(start: Start, words: Vec<OsString>) -> ExitCode {
    die_with_parent(process::getppid());
    let request = arguments::parse(std::env::args_os().take(1).chain(words).collect());
    let registration = lifecycle::create_interpreter().register(ThreadLink::default());
    let (Ok(arguments::Request::Run(program, settings)), Ok(stream), Ok(registration)) =
        (request, take_socket(), registration)
    else {
        return MISUSED.into();
    };
    pyweft_objects::text::set_hash_seed(0);
    // A cache that one run writes would change what the next one does.
    let settings = Settings { writes_bytecode: false, randomizes_hashes: false, inspects: false, ..*settings };
    let forker =
        Forker { stream, start, descriptors_at_start: count_entries("/proc/self/fd"), is_entangled: false.into() };
    BoundThread::new(registration).enter(|t| {
        let session = Session::open(Arc::new(forker), t);
        let main = lifecycle::start(settings, t).and_then(|main| signal::install_defaults(t).map(|()| main));
        if start == Start::Early {
            fork_for_each_run();
        }
        let (result, _) = t.run_job(|t| match program::run(&program, false, &*main?, t)? {
            0 => Ok(()),
            code => Err(Raised::by_calling(exceptions::SystemExit::class().as_value(), &[code.into()], t)),
        });
        session.close(result, t);
    });
    FAILED.into()
}
