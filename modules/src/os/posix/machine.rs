//! The machine: its name, processors, limits and entropy.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::text::fs_decode;
use pyweft_system::constants::{FILE_SETTINGS, SYSTEM_SETTINGS, TEXT_SETTINGS, Table};
use pyweft_system::files::{self, Target};
use pyweft_system::folders::Use;
use pyweft_system::{Errno, machine};

use super::access::target_call;
use super::arguments::PathOrDescriptor;
use super::{HasDescriptor, descriptor_call, system_call};

struct_sequence! {
    /// The names of the system and the machine.
    pub struct UnameResult("posix", "uname_result") { sysname, nodename, release, version, machine }
}

pub(super) fn add_setting_names(module: &Module, t: &mut Thread) -> PyResult<()> {
    let tables =
        [("sysconf_names", SYSTEM_SETTINGS), ("pathconf_names", FILE_SETTINGS), ("confstr_names", TEXT_SETTINGS)];
    for (title, settings) in tables {
        let names = Dict::new();
        settings.iter().try_for_each(|(name, number)| names.set_str(&name[1..], number, t))?;
        module.add(title, names, t)?;
    }
    module.add("NGROUPS_MAX", machine::most_groups(), t)
}

fn setting(name: &Value, settings: Table, t: &mut Thread) -> PyResult<i32> {
    match name.downcast::<Str>() {
        Some(wanted) => (settings.iter().find(|(name, _)| name.as_bytes()[1..] == *wanted.as_bytes()))
            .map(|(_, number)| number as i32)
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
        let added = system_call(&[], t, || machine::random(&mut bytes[done..], 0))?;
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
        let size = usize::try_from(size).map_err(|_| exceptions::os_error(Errno::INVAL, &[], t))?;
        let mut bytes = vec![0; size.min(1 << 20)];
        let count = t.blocking_call("entropy", || machine::random(&mut bytes, flags))?;
        bytes.truncate(super::raising(count, t)?);
        Ok(bytes)
    }

    /// Waits until every file is on its disk.
    fn sync(t: &mut Thread) -> PyResult<()> {
        t.gate(pyweft_objects::thread::Capability::Files).map(|()| t.detached(files::sync_all))
    }

    /// The text for an error number.
    fn strerror(code: i32) -> String {
        let text = std::io::Error::from_raw_os_error(code).to_string();
        text.split(" (os error").next().unwrap_or_default().to_owned()
    }

    /// The names of the system and the machine.
    fn uname(t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let names = machine::names().map(|name| fs_decode(&name, t).map(Value::from));
        UnameResult::create(names.into_iter().collect::<PyResult<Vec<_>>>()?)
    }

    /// How many processors the machine has, if that is known.
    fn cpu_count(t: &mut Thread) -> Option<i64> {
        let chosen = crate::support::settings(t).cpu_count.map(i64::from);
        chosen.or_else(machine::processor_count).filter(|count| *count > 0)
    }

    /// How many processes could run, on average over 1, 5 and 15 minutes.
    fn getloadavg(t: &mut Thread) -> PyResult<(f64, f64, f64)> {
        system_call(&[], t, machine::load_averages).map(Into::into)
    }

    /// One of the system's limits or options.
    fn sysconf(name: &Value, t: &mut Thread) -> PyResult<i64> {
        let name = setting(name, SYSTEM_SETTINGS, t)?;
        system_call(&[], t, || machine::setting(name))
    }

    /// One of the system's settings that are text, or `None` if it has no value.
    fn confstr(name: &Value, t: &mut Thread) -> PyResult<Option<Ref<Str>>> {
        let name = setting(name, TEXT_SETTINGS, t)?;
        system_call(&[], t, || machine::text_setting(name))?.map(|text| fs_decode(&text, t)).transpose()
    }

    /// One of the limits or options for a file.
    fn pathconf(#[named] path: PathOrDescriptor, name: &Value, t: &mut Thread) -> PyResult<i64> {
        let name = setting(name, FILE_SETTINGS, t)?;
        target_call(path.target(), Use::Read, &[&path.object], t, |file| files::setting(file, name))
    }

    /// As `pathconf`, of an open file.
    fn fpathconf(fd: HasDescriptor, name: &Value, t: &mut Thread) -> PyResult<i64> {
        let name = setting(name, FILE_SETTINGS, t)?;
        descriptor_call(fd.0.0, t, || files::setting(Target::Open(fd.0.0), name))
    }
}
