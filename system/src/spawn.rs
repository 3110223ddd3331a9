//! Starting a program.
//!
//! The child has one thread and a copy of every lock, held or not. So until it execs it makes nothing but system
//! calls: it allocates nothing, cannot panic and runs no Python. All that it needs is prepared in a [`Plan`].

use std::convert::Infallible;
use std::ffi::{CString, c_char, c_int};
use std::io::Write;
use std::mem::zeroed;
use std::ptr;

use rustix::io::{Errno, Result};

use crate::posix::{self, borrow, check, pointers_to};

pub struct Plan {
    /// Tried in turn.
    pub programs: Vec<CString>,
    pub arguments: Vec<CString>,
    pub environment: Vec<CString>,
    pub directory: Option<CString>,
    /// What become standard input, output and error, or -1.
    pub streams: [c_int; 3],
    /// The parent's ends of the pipes, or -1.
    pub parent_ends: [c_int; 4],
    /// Where the child reports a failure. Exec closes it.
    pub report: c_int,
    /// In ascending order.
    pub kept: Vec<c_int>,
    pub closes_others: bool,
    pub restores_signals: bool,
    pub starts_session: bool,
    pub process_group: Option<c_int>,
    pub groups: Option<Vec<u32>>,
    pub group: Option<u32>,
    pub user: Option<u32>,
    pub umask: Option<u32>,
}

fn inherit(descriptor: c_int) -> Result<()> {
    rustix::io::fcntl_setfd(borrow(descriptor), rustix::io::FdFlags::empty())
}

fn close_between(first: c_int, last: c_int, limit: c_int) {
    // SAFETY: it takes only numbers.
    if first <= last && unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } != 0 {
        (first..=last.min(limit)).for_each(|descriptor| _ = posix::close(descriptor));
    }
}

impl Plan {
    /// Gives the child's number.
    pub fn start(&self) -> Result<c_int> {
        let (arguments, environment) = (pointers_to(&self.arguments), pointers_to(&self.environment));
        let limit = c_int::try_from(posix::sysconf(libc::_SC_OPEN_MAX)).unwrap_or(c_int::MAX);
        // SAFETY: a set of signals is only bits. The child keeps to the rules at the top of the file, and never returns.
        unsafe {
            // A handler that ran in the child would wake the parent's threads.
            let (mut all, mut blocked) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut blocked);
            let child = check(libc::fork());
            if child == Ok(0) {
                self.reset_handlers();
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, ptr::null_mut());
            if child == Ok(0) {
                let mut stage = "noexec";
                let Err(error) = self.become_program(&arguments, &environment, limit, &mut stage);
                self.fail(error, stage);
            }
            child
        }
    }

    fn reset_handlers(&self) {
        for signal in 1..libc::SIGRTMAX() {
            // SAFETY: an action is numbers, and all zeros is the default one.
            unsafe {
                let mut action: libc::sigaction = zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                if action.sa_sigaction != libc::SIG_IGN
                    || (self.restores_signals && matches!(signal, libc::SIGPIPE | libc::SIGXFSZ))
                {
                    libc::sigaction(signal, &zeroed(), ptr::null_mut());
                }
            }
        }
    }

    fn arrange_descriptors(&self) -> Result<()> {
        self.kept.iter().filter(|kept| **kept != self.report).try_for_each(|kept| inherit(*kept))?;
        self.parent_ends.into_iter().filter(|end| *end != -1).try_for_each(|end| check(posix::close(end)).map(drop))?;
        let mut streams = self.streams;
        // One that has the number of an earlier stream must move before that is replaced.
        for (source, _) in streams.iter_mut().zip(0..).filter(|(source, target)| (0..*target).contains(&**source)) {
            let moved = rustix::io::fcntl_dupfd_cloexec(borrow(*source), 3)?;
            *source = std::os::fd::IntoRawFd::into_raw_fd(moved);
        }
        for (source, target) in streams.into_iter().zip(0..).filter(|(source, _)| *source != -1) {
            check(posix::dup2(source, target)).and_then(|_| inherit(target))?;
        }
        Ok(())
    }

    fn assume_identity(&self) -> Result<()> {
        self.umask.map(|mask| rustix::process::umask(rustix::fs::Mode::from_bits_retain(mask)));
        self.starts_session.then(rustix::process::setsid).transpose()?;
        self.process_group.map(|group| check(posix::setpgid(0, group))).transpose()?;
        if let Some(groups) = &self.groups {
            // SAFETY: the pointer and the length are one vector's.
            check(unsafe { libc::setgroups(groups.len(), groups.as_ptr()) })?;
        }
        self.group.map(|group| check(posix::setregid(group, group))).transpose()?;
        self.user.map(|user| check(posix::setreuid(user, user))).transpose().map(drop)
    }

    /// `stage` tells `subprocess` which file an error is about.
    fn become_program(
        &self,
        arguments: &[*const c_char],
        environment: &[*const c_char],
        limit: c_int,
        stage: &mut &str,
    ) -> Result<Infallible> {
        self.arrange_descriptors()?;
        if let Some(directory) = &self.directory {
            rustix::process::chdir(directory.as_c_str()).inspect_err(|_| *stage = "noexec:chdir")?;
        }
        self.assume_identity()?;
        if self.closes_others {
            let mut first = 3;
            for kept in &self.kept {
                close_between(first, kept - 1, limit);
                first = first.max(kept.saturating_add(1));
            }
            close_between(first, c_int::MAX, limit);
        }
        *stage = "";
        let is_absence = |error| matches!(error, Errno::NOENT | Errno::NOTDIR);
        let mut reported = Errno::NOENT;
        for program in &self.programs {
            // SAFETY: both arrays end in a null, and point into this plan.
            let failure = check(unsafe { libc::execve(program.as_ptr(), arguments.as_ptr(), environment.as_ptr()) });
            reported = failure.err().filter(|_| is_absence(reported)).unwrap_or(reported);
        }
        Err(reported)
    }

    fn fail(&self, error: Errno, stage: &str) -> ! {
        let mut message = [0; 48];
        let mut rest = &mut message[..];
        _ = write!(rest, "OSError:{:x}:{stage}", error.raw_os_error());
        let unused = rest.len();
        _ = rustix::io::write(borrow(self.report), &message[..message.len() - unused]);
        posix::_exit(255)
    }
}
