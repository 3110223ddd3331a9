//! `posix`, on which `os` is built. It has no `fork`: forking a host that has threads is unsound.

/// Tells the audit hooks, if there are any, of an event and its arguments.
macro_rules! audit {
    ($t:ident, $event:literal, $($argument:expr),*) => {
        if crate::sys::is_audited($t) {
            crate::sys::audit($event, &[$(Value::from($argument)),*], $t)?;
        }
    };
}

mod arguments;
mod attributes;
mod descriptors;
mod directories;
mod embedded;
mod environment;
mod files;
mod identity;
mod machine;
mod opening;
mod processes;
mod scheduling;
mod special;
mod status;
mod transfer;

pub use arguments::{Descriptor, FsPath, HasDescriptor, c_string, fspath};
pub use environment::Environment;
pub use identity::Id;
pub use machine::random_bytes;
pub use opening::open_file;
pub use processes::seconds;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
pub use transfer::{read_some, write_some};

use crate::constants::{add_constants, libc_constants};

const CONSTANTS: &[(&str, i64)] = libc_constants!(
    F_OK R_OK W_OK X_OK TMP_MAX O_RDONLY O_WRONLY O_RDWR O_ACCMODE O_APPEND O_ASYNC O_CLOEXEC O_CREAT O_DIRECT
    O_DIRECTORY O_DSYNC O_EXCL O_FSYNC O_LARGEFILE O_NDELAY O_NOATIME O_NOCTTY O_NOFOLLOW O_NONBLOCK O_PATH O_RSYNC
    O_SYNC O_TMPFILE O_TRUNC SEEK_DATA SEEK_HOLE F_LOCK F_TEST F_TLOCK F_ULOCK WCONTINUED WEXITED WNOHANG WNOWAIT
    WSTOPPED WUNTRACED P_ALL P_PGID P_PID CLD_CONTINUED CLD_DUMPED CLD_EXITED CLD_KILLED CLD_STOPPED CLD_TRAPPED
    PRIO_PGRP PRIO_PROCESS PRIO_USER ST_APPEND ST_MANDLOCK ST_NOATIME ST_NODEV ST_NODIRATIME ST_NOEXEC ST_NOSUID
    ST_RDONLY ST_RELATIME ST_SYNCHRONOUS ST_WRITE POSIX_FADV_DONTNEED POSIX_FADV_NOREUSE POSIX_FADV_NORMAL
    POSIX_FADV_RANDOM POSIX_FADV_SEQUENTIAL POSIX_FADV_WILLNEED SCHED_OTHER SCHED_BATCH SCHED_IDLE SCHED_FIFO SCHED_RR
    SCHED_RESET_ON_FORK XATTR_CREATE XATTR_REPLACE SCHED_DEADLINE SCHED_NORMAL EFD_CLOEXEC EFD_NONBLOCK EFD_SEMAPHORE
    GRND_NONBLOCK GRND_RANDOM MFD_ALLOW_SEALING MFD_CLOEXEC P_PIDFD PIDFD_NONBLOCK RTLD_GLOBAL RTLD_LAZY RTLD_LOCAL
    RTLD_NOW
);

/// The exit statuses of `sysexits.h`, which count up from 64.
const FAILURES: &str = "EX_USAGE EX_DATAERR EX_NOINPUT EX_NOUSER EX_NOHOST EX_UNAVAILABLE EX_SOFTWARE EX_OSERR \
    EX_OSFILE EX_CANTCREAT EX_IOERR EX_TEMPFAIL EX_PROTOCOL EX_NOPERM EX_CONFIG";

/// From these `os` learns which functions take descriptors and `follow_symlinks`.
const ABILITIES: &str = "FACCESSAT FCHDIR FCHMOD FCHMODAT FCHOWN FCHOWNAT FDOPENDIR FPATHCONF FSTATAT FSTATVFS \
    FTRUNCATE FUTIMENS LINKAT LCHOWN LSTAT MKDIRAT MKFIFOAT MKNODAT OPENAT READLINKAT RENAMEAT SYMLINKAT UNLINKAT \
    UTIMENSAT";

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    let tables = [
        attributes::Attributes::functions(),
        descriptors::Descriptors::functions(),
        directories::Directories::functions(),
        environment::Environment::functions(),
        files::Files::functions(),
        identity::Identity::functions(),
        machine::Machine::functions(),
        processes::Processes::functions(),
        processes::WaitStatus::functions(),
        scheduling::Scheduling::functions(),
        special::Special::functions(),
        status::Status::functions(),
        transfer::Transfer::functions(),
    ];
    tables.into_iter().try_for_each(|table| module.add_functions(table, t))?;
    add_constants(module, CONSTANTS, t)?;
    module.add("XATTR_SIZE_MAX", attributes::LARGEST, t)?;
    module.add("EX_OK", 0, t)?;
    FAILURES.split(' ').zip(64..).try_for_each(|(name, status)| module.add(name, status, t))?;
    module.add_class::<descriptors::TerminalSize>(t)?;
    module.add_class::<directories::DirEntry>(t)?;
    module.add_class::<machine::UnameResult>(t)?;
    module.add_class::<processes::TimesResult>(t)?;
    module.add_class::<processes::WaitidResult>(t)?;
    module.add_class::<scheduling::Parameters>(t)?;
    module.add_class::<status::StatResult>(t)?;
    module.add_class::<status::StatvfsResult>(t)?;
    machine::add_setting_names(module, t)?;
    module.add("environ", Environment::_create_environ(t)?, t)?;
    module.add("error", exceptions::OSError::class(), t)?;
    module.add("_have_functions", List::new(ABILITIES.split(' ').map(|name| format!("HAVE_{name}").into()))?, t)
}

/// Makes a system call that does not wait for long, detached, and again whenever a signal cuts it short.
/// An error names `paths`.
pub fn system_call<R>(
    paths: &[&Value],
    t: &mut Thread,
    mut call: impl FnMut() -> rustix::io::Result<R> + Send,
) -> PyResult<R> {
    loop {
        match t.detached(&mut call) {
            Err(rustix::io::Errno::INTR) => t.check_signals()?,
            result => return result.map_err(|error| exceptions::os_error(error, paths, t)),
        }
    }
}

/// A system call on files.
pub fn file_call<R>(
    paths: &[&Value],
    t: &mut Thread,
    call: impl FnMut() -> rustix::io::Result<R> + Send,
) -> PyResult<R> {
    t.gate(Capability::Files)?;
    system_call(paths, t, call)
}

/// A system call on this process or another.
pub fn process_call<R>(t: &mut Thread, call: impl FnMut() -> rustix::io::Result<R> + Send) -> PyResult<R> {
    t.gate(Capability::Processes)?;
    system_call(&[], t, call)
}

/// Makes an `attempt` on a file lock, which must not block. If `waits`, tries again for as long as another holds it.
pub fn wait_for_lock(
    waits: bool,
    t: &mut Thread,
    mut attempt: impl FnMut() -> rustix::io::Result<()> + Send,
) -> PyResult<()> {
    t.retry_until(|t| {
        file_call(&[], t, || match attempt() {
            Err(rustix::io::Errno::AGAIN | rustix::io::Errno::ACCESS) if waits => Ok(None),
            result => result.map(Some),
        })
    })
}
