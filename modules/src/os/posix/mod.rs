//! `posix`, on which `os` is built. It has no `fork`: forking a host that has threads is unsound.

/// Tells the audit hooks, if there are any, of an event and its arguments.
macro_rules! audit {
    ($t:ident, $event:literal, $($argument:expr),*) => {
        if crate::support::is_audited($t) {
            crate::support::audit($event, &[$(Value::from($argument)),*], $t)?;
        }
    };
}

mod access;
mod arguments;
mod attributes;
mod descriptors;
mod directories;
mod embedded;
mod environment;
mod files;
mod identity;
mod machine;
mod processes;
mod scheduling;
mod spawning;
mod special;
mod status;
mod terminals;
mod transfer;

pub use access::{Access, blocking_descriptor_call, descriptor_call, lock_call};
pub use arguments::{Descriptor, Fileno, FsPath, HasDescriptor, c_string, fspath};
pub use descriptors::open_file;
pub use environment::Environment;
pub use identity::{Id, KeptProcessId};
pub use machine::random_bytes;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::{self as system, Errno, constants};
pub use transfer::read_limit;

use crate::os::descriptors::Descriptors;
use crate::support::constants::{add_available, add_constants};

/// The exit statuses of `sysexits.h`, which count up from 64.
const FAILURES: &str = "EX_USAGE EX_DATAERR EX_NOINPUT EX_NOUSER EX_NOHOST EX_UNAVAILABLE EX_SOFTWARE EX_OSERR \
    EX_OSFILE EX_CANTCREAT EX_IOERR EX_TEMPFAIL EX_PROTOCOL EX_NOPERM EX_CONFIG";

/// From these `os` learns which functions take descriptors and `follow_symlinks`.
const ABILITIES: &str = "FACCESSAT FCHDIR FCHMOD FCHMODAT FCHOWN FCHOWNAT FDOPENDIR FPATHCONF FSTATAT FSTATVFS \
    FTRUNCATE FUTIMENS LINKAT LCHOWN LSTAT MKDIRAT MKFIFOAT MKNODAT OPENAT READLINKAT RENAMEAT SYMLINKAT UNLINKAT \
    UTIMENSAT";

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    let tables = [
        descriptors::OpenFiles::functions(),
        directories::Directories::functions(),
        environment::Environment::functions(),
        files::Files::functions(),
        identity::Identity::functions(),
        machine::Machine::functions(),
        processes::Processes::functions(),
        processes::WaitStatus::functions(),
        spawning::Spawning::functions(),
        status::Status::functions(),
        terminals::Terminals::functions(),
        transfer::Transfer::functions(),
    ];
    let optional = [
        system::attributes::IS_SUPPORTED.then(attributes::Attributes::functions),
        system::scheduling::IS_SUPPORTED.then(scheduling::Scheduling::functions),
        system::special::IS_SUPPORTED.then(special::Special::functions),
    ];
    tables.into_iter().chain(optional.into_iter().flatten()).try_for_each(|table| add_available(module, table, t))?;
    add_constants(module, constants::OS, t)?;
    spawning::ACTIONS.into_iter().try_for_each(|(name, number)| module.add(name, number, t))?;
    module.add("EX_OK", 0, t)?;
    FAILURES.split(' ').zip(64..).try_for_each(|(name, status)| module.add(name, status, t))?;
    module.add_class::<terminals::TerminalSize>(t)?;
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
    mut call: impl FnMut() -> system::Result<R> + Send,
) -> PyResult<R> {
    loop {
        match t.detached(&mut call) {
            Err(Errno::INTR) => t.check_signals()?,
            result => return result.map_err(|error| exceptions::os_error(error, paths, t)),
        }
    }
}

/// A system call on files that no granted folder allows.
pub fn file_call<R>(paths: &[&Value], t: &mut Thread, call: impl FnMut() -> system::Result<R> + Send) -> PyResult<R> {
    t.gate(Capability::Files)?;
    system_call(paths, t, call)
}

/// A system call on files that makes a descriptor.
pub fn opening_call(t: &mut Thread, mut call: impl FnMut() -> system::Result<i32> + Send) -> PyResult<i32> {
    let descriptors = Descriptors::of(t);
    file_call(&[], t, || descriptors.open(&mut call))
}

/// As `opening_call`, for one that makes two.
fn opening_pair(t: &mut Thread, call: impl Fn() -> system::Result<(i32, i32)> + Sync) -> PyResult<(i32, i32)> {
    let descriptors = Descriptors::of(t);
    file_call(&[], t, || descriptors.open_several(|| call().map(<[i32; 2]>::from))).map(Into::into)
}

/// A system call on this process or another.
pub fn process_call<R>(t: &mut Thread, call: impl FnMut() -> system::Result<R> + Send) -> PyResult<R> {
    t.gate(Capability::Processes)?;
    system_call(&[], t, call)
}

/// The exception for a failure that names no file.
pub fn raising<R>(result: system::Result<R>, t: &mut Thread) -> PyResult<R> {
    result.map_err(|error| exceptions::os_error(error, &[], t))
}
