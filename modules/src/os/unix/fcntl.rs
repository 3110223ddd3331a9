//! `fcntl`: requests to descriptors, and file locks.

use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::A_DESCRIPTOR;
use pyweft_system::constants::CONTROL;
use pyweft_system::control::{self, LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN, LockKind, Request};
use pyweft_system::{Errno, Result};

use crate::os::descriptors::Descriptors;
use crate::os::posix::{HasDescriptor, blocking_descriptor_call, lock_call};
use crate::support::constants::add_constants;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Control::functions(), t)?;
    add_constants(module, CONTROL, t)
}

/// Counts a descriptor that the request makes, and spares one that the host has lent from being altered.
fn confined(request: Request, file: i32, descriptors: &Descriptors, send: impl FnOnce() -> Result<i32>) -> Result<i32> {
    // Other requests can change a file that is open only for reading. Callers such as `Path.copy` expect this error.
    if descriptors.folders().is_some() && !request.is_harmless() {
        return Err(Errno::NOTSUP);
    }
    if request.alters_descriptor() {
        descriptors.check_owned(file)?;
    }
    if request.makes_descriptor() { descriptors.open_copy(file, send) } else { send() }
}

/// Sends a number and gives the result, or sends a copy of some bytes and gives what became of them.
fn send(request: Request, file: i32, argument: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    let (function, zero) = (if matches!(request, Request::Fcntl(_)) { "fcntl" } else { "ioctl" }, 0.into());
    let (argument, descriptors) = (argument.unwrap_or(&zero), Descriptors::of(t));
    if argument.has_special(name!("__index__"), t) {
        let number = argument.convert::<i64>(t)? as u32;
        return blocking_descriptor_call(A_DESCRIPTOR, &[file], t, || {
            confined(request, file, &descriptors, || request.with_number(file, number))
        })
        .map(Value::from);
    }
    let mut bytes = match (argument.downcast::<Str>(), BytesLike::find(argument, t)?) {
        (Some(text), _) => memory::copy(text.to_str()?.as_bytes())?,
        (None, Some(buffer)) => buffer.to_vec(t)?,
        (None, None) => {
            return Err(type_error(format!(
                "{function}() argument 3 must be an integer, a bytes-like object, or a string, not {}",
                argument.class().dotted_name()
            )));
        }
    };
    if bytes.len() > 1024 {
        return Err(value_error(format!("{function} argument 3 is too long")));
    }
    blocking_descriptor_call(A_DESCRIPTOR, &[file], t, || {
        confined(request, file, &descriptors, || request.with_bytes(file, &mut bytes))
    })?;
    Ok(Bytes::new(&bytes)?.into())
}

struct Control;

#[functions("fcntl")]
impl Control {
    /// Sends a command with a number, and gives the result; or with bytes, and gives what became of them.
    fn fcntl(fd: HasDescriptor, cmd: i32, #[shown("0")] arg: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
        send(Request::Fcntl(cmd), fd.0.0, arg, t)
    }

    /// As `fcntl`, for a request to a device. A writable buffer is changed in place if `mutate_flag` is true.
    fn ioctl(
        fd: HasDescriptor,
        request: i128,
        #[shown("0")] arg: Option<&Value>,
        #[default(true)] mutate_flag: bool,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let (file, request) = (fd.0.0, Request::Ioctl(request as _));
        let Some(buffer) = arg.filter(|_| mutate_flag).and_then(|arg| arg.convert::<WritableBuffer>(t).ok()) else {
            return send(request, file, arg, t);
        };
        let (mut bytes, descriptors) = (buffer.with(t, |bytes| memory::copy(bytes))??, Descriptors::of(t));
        let result = blocking_descriptor_call(A_DESCRIPTOR, &[file], t, || {
            confined(request, file, &descriptors, || request.with_bytes(file, &mut bytes))
        })?;
        buffer.with(t, |target| target.copy_from_slice(&bytes))?;
        Ok(result.into())
    }

    /// Takes or gives up a lock on a whole file.
    fn flock(fd: HasDescriptor, operation: i32, t: &mut Thread) -> PyResult<()> {
        lock_call(fd.0.0, t, || control::lock_file(fd.0.0, operation))
    }

    /// Takes or gives up a lock on part of a file. A length of zero reaches to the end.
    fn lockf(
        fd: HasDescriptor,
        cmd: i32,
        #[default(0)] len: i64,
        #[default(0)] start: i64,
        #[default(0)] whence: i16,
        t: &mut Thread,
    ) -> PyResult<()> {
        let kind = match cmd {
            LOCK_UN => LockKind::Unlocked,
            _ if cmd & LOCK_SH != 0 => LockKind::Shared,
            _ if cmd & LOCK_EX != 0 => LockKind::Exclusive,
            _ => return Err(value_error("unrecognized lockf argument")),
        };
        lock_call(fd.0.0, t, || control::lock_record(fd.0.0, kind, cmd & LOCK_NB == 0, whence, start, len))
    }
}
