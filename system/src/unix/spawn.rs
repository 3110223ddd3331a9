//! Starting a program, at a cost that does not grow with the size of this process.
//!
//! Until it execs, the child may run in this process's memory while the other threads go on. So it makes nothing but
//! system calls: it allocates nothing, cannot panic and runs no Python. All that it needs is prepared in a [`Plan`].

use std::convert::Infallible;
use std::ffi::{CStr, CString, c_char, c_int};
use std::io::Write;
use std::mem::MaybeUninit;

use crate::descriptor::{self, close_range, set_inheritable};
use crate::error::{check, returned};
use crate::platform::spawn as platform;
use crate::signal::{self, SIGNAL_COUNT, SignalSet};
use crate::text::pointers_to;
use crate::{Errno, Result, files, identity};

pub const SHELL: &CStr = c"/bin/sh";
/// Where programs are looked for if `PATH` is not set.
pub const DEFAULT_PATH: &[u8] = b"/bin:/usr/bin";

/// How `subprocess` wants a program started.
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

impl Plan {
    /// Gives the child's number.
    pub fn start(&self) -> Result<c_int> {
        let (arguments, environment) = (pointers_to(&self.arguments), pointers_to(&self.environment));
        // A handler that ran in the child would act on this process's memory.
        let blocked = SignalSet::of(1..SIGNAL_COUNT).block();
        let child = || {
            self.reset_handlers();
            blocked.previous.change_mask(libc::SIG_SETMASK);
            let mut stage = "noexec";
            let Err(error) = self.become_program(&arguments, &environment, &mut stage);
            self.fail(error, stage)
        };
        // SAFETY: signals are blocked, and the child keeps to the rules at the top of the file.
        unsafe { platform::start_child(&child, self.user.is_some() || self.group.is_some()) }
    }

    fn reset_handlers(&self) {
        for number in 1..SIGNAL_COUNT {
            let is_restored = self.restores_signals && matches!(number, libc::SIGPIPE | libc::SIGXFSZ);
            let is_kept = |handler| handler == libc::SIG_DFL || (handler == libc::SIG_IGN && !is_restored);
            if signal::action(number).is_ok_and(|action| !is_kept(action.sa_sigaction)) {
                // SAFETY: the action has no handler.
                _ = unsafe { signal::swap_action(number, Some(&signal::action_of(libc::SIG_DFL))) };
            }
        }
    }

    fn arrange_descriptors(&self) -> Result<()> {
        self.kept.iter().filter(|kept| **kept != self.report).try_for_each(|kept| set_inheritable(*kept, true))?;
        self.parent_ends.into_iter().filter(|end| *end != -1).try_for_each(descriptor::close)?;
        let mut streams = self.streams;
        // One that has the number of an earlier stream must move before that is replaced.
        for (source, _) in streams.iter_mut().zip(0..).filter(|(source, target)| (0..*target).contains(&**source)) {
            *source = descriptor::duplicate(*source, 3)?;
        }
        for (source, target) in streams.into_iter().zip(0..).filter(|(source, _)| *source != -1) {
            descriptor::duplicate_onto(source, target).and_then(|_| set_inheritable(target, true))?;
        }
        Ok(())
    }

    fn assume_identity(&self) -> Result<()> {
        self.umask.map(|mask| files::set_umask(mask as i32));
        self.starts_session.then(identity::start_session).transpose()?;
        self.process_group.map(|group| identity::set_process_group(0, group)).transpose()?;
        platform::set_credentials_of_child(self.groups.as_deref(), self.group, self.user)
    }

    /// `stage` tells `subprocess` which file an error is about.
    fn become_program(
        &self,
        arguments: &[*const c_char],
        environment: &[*const c_char],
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
                close_range(first, kept - 1);
                first = first.max(kept.saturating_add(1));
            }
            close_range(first, c_int::MAX);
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

    /// Gives the exit status.
    fn fail(&self, error: Errno, stage: &str) -> c_int {
        let mut message = [0; 48];
        let mut rest = &mut message[..];
        _ = write!(rest, "OSError:{:x}:{stage}", error.0);
        let unused = rest.len();
        _ = descriptor::write(self.report, &message[..message.len() - unused]);
        255
    }
}

/// What the child of `posix_spawn` does to its descriptors.
pub enum FileAction {
    Open { target: i32, path: CString, flags: i32, mode: u32 },
    Close(i32),
    Duplicate { source: i32, target: i32 },
}

/// The arguments of `posix_spawn`.
#[derive(Default)]
pub struct Spawn {
    pub program: CString,
    pub arguments: Vec<CString>,
    pub environment: Vec<CString>,
    pub actions: Vec<FileAction>,
    pub process_group: Option<i32>,
    pub resets_ids: bool,
    pub starts_session: bool,
    pub mask: Option<SignalSet>,
    pub default_signals: Option<SignalSet>,
    /// The policy, unless that is inherited, and the priority.
    pub scheduler: Option<(Option<i32>, i32)>,
}

impl Spawn {
    /// Gives the child's number.
    pub fn start(&self) -> Result<i32> {
        let (arguments, environment) = (pointers_to(&self.arguments), pointers_to(&self.environment));
        let (mut actions, mut attributes, mut child) = (MaybeUninit::uninit(), MaybeUninit::uninit(), 0);
        let (actions, attributes) = (actions.as_mut_ptr(), attributes.as_mut_ptr());
        // SAFETY: both objects are used only between their creation and their destruction, both arrays end in a null,
        // and the strings outlive the call.
        unsafe {
            returned(libc::posix_spawn_file_actions_init(actions))?;
            let started = returned(libc::posix_spawnattr_init(attributes)).and_then(|()| {
                let started = self.describe(&mut *actions, &mut *attributes).and_then(|()| {
                    let (arguments, environment) = (arguments.as_ptr().cast(), environment.as_ptr().cast());
                    let program = self.program.as_ptr();
                    returned(libc::posix_spawn(&mut child, program, actions, attributes, arguments, environment))
                });
                libc::posix_spawnattr_destroy(attributes);
                started
            });
            libc::posix_spawn_file_actions_destroy(actions);
            started.map(|()| child)
        }
    }

    /// # Safety
    /// Both objects must have been initialised by their own functions.
    unsafe fn describe(
        &self,
        actions: &mut libc::posix_spawn_file_actions_t,
        attributes: &mut libc::posix_spawnattr_t,
    ) -> Result<()> {
        // SAFETY: the caller's promise. Each call copies what it is given.
        unsafe {
            for action in &self.actions {
                returned(match *action {
                    FileAction::Open { target, ref path, flags, mode } => {
                        libc::posix_spawn_file_actions_addopen(actions, target, path.as_ptr(), flags, mode as _)
                    }
                    FileAction::Close(file) => libc::posix_spawn_file_actions_addclose(actions, file),
                    FileAction::Duplicate { source, target } => {
                        libc::posix_spawn_file_actions_adddup2(actions, source, target)
                    }
                })?;
            }
            let mut flags = platform::describe(self, attributes)?;
            if self.resets_ids {
                flags |= libc::POSIX_SPAWN_RESETIDS;
            }
            if let Some(group) = self.process_group {
                returned(libc::posix_spawnattr_setpgroup(attributes, group))?;
                flags |= libc::POSIX_SPAWN_SETPGROUP;
            }
            if let Some(mask) = &self.mask {
                returned(libc::posix_spawnattr_setsigmask(attributes, &mask.0))?;
                flags |= libc::POSIX_SPAWN_SETSIGMASK;
            }
            if let Some(signals) = &self.default_signals {
                returned(libc::posix_spawnattr_setsigdefault(attributes, &signals.0))?;
                flags |= libc::POSIX_SPAWN_SETSIGDEF;
            }
            returned(libc::posix_spawnattr_setflags(attributes, flags as _))
        }
    }
}
