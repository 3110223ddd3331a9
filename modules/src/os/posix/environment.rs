//! The environment. Each interpreter has its own copy, which the programs that it starts inherit:
//! changing the process's would race with any host thread that reads it.

use std::ffi::CString;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::Errno;
use pyweft_system::text::bytes_of;

use super::c_string;

#[derive(Trace)]
pub struct Environment {
    variables: Locked<Vec<(Vec<u8>, Vec<u8>)>>,
}

impl Default for Environment {
    fn default() -> Self {
        let variables = std::env::vars_os().map(|(name, value)| (bytes_of(&name).into(), bytes_of(&value).into()));
        Environment { variables: Locked::new(variables.collect()) }
    }
}

impl Environment {
    /// Empty if the host has denied the environment.
    fn all(t: &mut Thread) -> Vec<(Vec<u8>, Vec<u8>)> {
        if t.gate(Capability::Environment).is_ok() {
            t.state::<Environment>().variables.lock(t).clone()
        } else {
            Vec::new()
        }
    }

    pub fn get(wanted: &str, t: &mut Thread) -> Option<Vec<u8>> {
        Environment::all(t).into_iter().find(|(name, _)| name == wanted.as_bytes()).map(|(_, value)| value)
    }

    /// Each variable as `NAME=value`.
    pub fn assignments(t: &mut Thread) -> Vec<CString> {
        let assignment = |(name, value): (Vec<u8>, Vec<u8>)| CString::new([name, value].join(&b'=')).ok();
        Environment::all(t).into_iter().filter_map(assignment).collect()
    }

    /// The same of a mapping that a program has given. `function` is for errors.
    pub(super) fn assignments_in(mapping: &Value, function: &str, t: &mut Thread) -> PyResult<Vec<CString>> {
        if !mapping.has_special(name!("__getitem__"), t) {
            return Err(type_error(format!("{function}: environment must be a mapping object")));
        }
        let names = mapping.call_method(name!("keys"), &[], t)?.to_vec(t)?;
        let values = mapping.call_method(name!("values"), &[], t)?.to_vec(t)?;
        let assignment = |(name, value)| {
            let (name, value) = (c_string(name, t)?.into_bytes(), c_string(value, t)?.into_bytes());
            if name.is_empty() || name[1..].contains(&b'=') {
                return Err(value_error("illegal environment variable name"));
            }
            Ok(CString::new([name, value].join(&b'=')).unwrap_or_default())
        };
        names.iter().zip(&values).map(assignment).collect()
    }

    fn change(name: Vec<u8>, value: Option<Vec<u8>>, t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Environment)?;
        if name.is_empty() || name.contains(&b'=') {
            return Err(exceptions::os_error(Errno::INVAL, &[], t));
        }
        let environment = t.state::<Environment>();
        let mut variables = environment.variables.lock(t);
        variables.retain(|(known, _)| *known != name);
        variables.extend(value.map(|value| (name, value)));
        Ok(())
    }
}

#[functions("posix")]
impl Environment {
    /// The variables as they are now, in a new dict of bytes.
    pub fn _create_environ(t: &mut Thread) -> PyResult<Ref<Dict>> {
        let dict = Dict::new();
        for (name, value) in Environment::all(t) {
            dict.get_or_insert(Bytes::new(&name)?.into(), Bytes::new(&value)?.into(), t)?;
        }
        Ok(dict)
    }

    /// Sets a variable for the programs that this interpreter starts.
    fn putenv(name: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.putenv", name, value);
        let (name, value) = (c_string(name, t)?.into_bytes(), c_string(value, t)?.into_bytes());
        if name.contains(&b'=') {
            return Err(value_error("illegal environment variable name"));
        }
        Environment::change(name, Some(value), t)
    }

    /// Removes a variable.
    fn unsetenv(name: &Value, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.unsetenv", name);
        Environment::change(c_string(name, t)?.into_bytes(), None, t)
    }
}
