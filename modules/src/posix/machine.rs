//! The machine: its name, processors, limits and entropy.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::text::fs_decode;
use pyweft_system::posix::{self as system, LoadCount, check, check_errno};
use rustix::fs::{self, Mode, OFlags};
use rustix::rand::{GetRandomFlags, getrandom};

use super::arguments::{PathOrDescriptor, Place};
use super::{HasDescriptor, file_call, system_call};
use crate::constants::libc_constants;

struct_sequence! {
    /// The names of the system and the machine.
    pub struct UnameResult("posix", "uname_result") { sysname, nodename, release, version, machine }
}

const SYSTEM_SETTINGS: &[(&str, i64)] = libc_constants!(
    _SC_ARG_MAX _SC_AVPHYS_PAGES _SC_CHILD_MAX _SC_CLK_TCK _SC_GETGR_R_SIZE_MAX _SC_GETPW_R_SIZE_MAX _SC_HOST_NAME_MAX
    _SC_IOV_MAX _SC_LINE_MAX _SC_LOGIN_NAME_MAX _SC_NGROUPS_MAX _SC_NPROCESSORS_CONF _SC_NPROCESSORS_ONLN _SC_OPEN_MAX
    _SC_PAGESIZE _SC_PAGE_SIZE _SC_PHYS_PAGES _SC_SEM_NSEMS_MAX _SC_SEM_VALUE_MAX _SC_STREAM_MAX _SC_THREAD_STACK_MIN
    _SC_THREAD_THREADS_MAX _SC_TTY_NAME_MAX _SC_VERSION
);

const FILE_SETTINGS: &[(&str, i64)] = libc_constants!(
    _PC_CHOWN_RESTRICTED _PC_FILESIZEBITS _PC_LINK_MAX _PC_MAX_CANON _PC_MAX_INPUT _PC_NAME_MAX _PC_NO_TRUNC
    _PC_PATH_MAX _PC_PIPE_BUF _PC_SYMLINK_MAX _PC_VDISABLE
);

pub(super) fn add_setting_names(module: &Module, t: &mut Thread) -> PyResult<()> {
    for (title, settings) in [("sysconf_names", SYSTEM_SETTINGS), ("pathconf_names", FILE_SETTINGS)] {
        let names = Dict::new();
        settings.iter().try_for_each(|(name, number)| names.set_str(&name[1..], *number, t))?;
        module.add(title, names, t)?;
    }
    module.add("NGROUPS_MAX", system::sysconf(libc::_SC_NGROUPS_MAX), t)
}

fn setting(name: &Value, settings: &[(&str, i64)], t: &mut Thread) -> PyResult<i32> {
    match name.downcast::<Str>() {
        Some(wanted) => (settings.iter().find(|(name, _)| name.as_bytes()[1..] == *wanted.as_bytes()))
            .map(|(_, number)| *number as i32)
            .ok_or_else(|| value_error("unrecognized configuration name")),
        None if name.has_special(name!("__index__"), t) => name.convert(t),
        None => Err(type_error("configuration names must be strings or integers")),
    }
}

/// Bytes from the system's entropy, fit for secrets.
pub fn random_bytes(count: usize, t: &mut Thread) -> PyResult<Vec<u8>> {
    let mut bytes = memory::with_capacity(count)?;
    while bytes.len() < count {
        t.poll()?;
        let done = bytes.len();
        bytes.resize(count.min(done + (1 << 16)), 0);
        let added = system_call(&[], t, || getrandom(&mut bytes[done..], GetRandomFlags::empty()))?;
        bytes.truncate(done + added);
    }
    Ok(bytes)
}

pub struct Machine;

#[functions("posix")]
impl Machine {
    /// Random bytes that are fit for secrets.
    fn urandom(size: isize, t: &mut Thread) -> PyResult<Vec<u8>> {
        random_bytes(usize::try_from(size).map_err(|_| value_error("negative argument not allowed"))?, t)
    }

    /// As `urandom`, but with the system's flags, and it may give fewer bytes.
    fn getrandom(#[named] size: isize, #[default(0)] flags: u32, t: &mut Thread) -> PyResult<Vec<u8>> {
        let size = usize::try_from(size).map_err(|_| exceptions::os_error(rustix::io::Errno::INVAL, &[], t))?;
        let mut bytes = vec![0; size.min(1 << 20)];
        let count = system_call(&[], t, || getrandom(&mut bytes[..], GetRandomFlags::from_bits_retain(flags)))?;
        bytes.truncate(count);
        Ok(bytes)
    }

    /// Waits until every file is on its disk.
    fn sync(t: &mut Thread) -> PyResult<()> {
        t.gate(pyweft_objects::thread::Capability::Files).map(|()| t.detached(fs::sync))
    }

    /// The text for an error number.
    fn strerror(code: i32) -> String {
        let text = std::io::Error::from_raw_os_error(code).to_string();
        text.split(" (os error").next().unwrap_or_default().to_owned()
    }

    /// The names of the system and the machine.
    fn uname(t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let names = rustix::system::uname();
        let names = [names.sysname(), names.nodename(), names.release(), names.version(), names.machine()];
        UnameResult::create(
            names.iter().map(|name| fs_decode(name.to_bytes(), t).map(Value::from)).collect::<PyResult<Vec<_>>>()?,
        )
    }

    /// How many processors the machine has, if that is known.
    fn cpu_count(t: &mut Thread) -> Option<i64> {
        let chosen = crate::lifecycle::settings(t).cpu_count.map(i64::from);
        chosen.or_else(|| Some(system::sysconf(libc::_SC_NPROCESSORS_ONLN))).filter(|count| *count > 0)
    }

    /// How many processes could run, on average over 1, 5 and 15 minutes.
    fn getloadavg(t: &mut Thread) -> PyResult<(f64, f64, f64)> {
        let mut loads = [0.0; 3];
        system_call(&[], t, || check(system::getloadavg(&mut loads, LoadCount::Three)))?;
        Ok(loads.into())
    }

    /// One of the system's limits or options.
    fn sysconf(name: &Value, t: &mut Thread) -> PyResult<i64> {
        let name = setting(name, SYSTEM_SETTINGS, t)?;
        system_call(&[], t, || check_errno(|| system::sysconf(name)))
    }

    /// One of the limits or options for a file.
    fn pathconf(#[named] path: PathOrDescriptor, name: &Value, t: &mut Thread) -> PyResult<i64> {
        let name = setting(name, FILE_SETTINGS, t)?;
        let ask = |file| check_errno(|| system::fpathconf(file, name));
        file_call(&[&path.object], t, || match &path.place {
            Place::Open(file) => ask(file.0),
            Place::Path(path) => {
                let file = fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
                ask(std::os::fd::AsRawFd::as_raw_fd(&file))
            }
        })
    }

    /// As `pathconf`, of an open file.
    fn fpathconf(fd: HasDescriptor, name: &Value, t: &mut Thread) -> PyResult<i64> {
        let name = setting(name, FILE_SETTINGS, t)?;
        file_call(&[], t, || check_errno(|| system::fpathconf(fd.0.0, name)))
    }
}
