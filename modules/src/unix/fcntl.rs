//! `fcntl`: requests to descriptors, and file locks.

use libc::{LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN};
use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::prelude::*;
use pyweft_system::posix::{check, flock};
use pyweft_system::unix::{Request, set_record_lock};

use crate::constants::{add_constants, libc_constants};
use crate::posix::{HasDescriptor, file_call, wait_for_lock};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Control::functions(), t)?;
    module.add("FASYNC", libc::O_ASYNC, t)?;
    let constants = libc_constants!(
        LOCK_SH LOCK_EX LOCK_NB LOCK_UN FD_CLOEXEC F_DUPFD F_DUPFD_CLOEXEC F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK
        F_SETLKW F_OFD_GETLK F_OFD_SETLK F_OFD_SETLKW F_GETOWN F_SETOWN F_RDLCK F_WRLCK F_UNLCK F_GETLEASE F_SETLEASE
        F_NOTIFY F_GETPIPE_SZ F_SETPIPE_SZ F_ADD_SEALS F_GET_SEALS F_SEAL_SEAL F_SEAL_SHRINK F_SEAL_GROW F_SEAL_WRITE
    );
    add_constants(module, constants, t)
}

/// Sends a number and gives the result, or sends a copy of some bytes and gives what became of them.
fn send(request: Request, file: i32, argument: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    let (function, zero) = (if matches!(request, Request::Fcntl(_)) { "fcntl" } else { "ioctl" }, 0.into());
    let argument = argument.unwrap_or(&zero);
    if argument.has_special(name!("__index__"), t) {
        let number = argument.convert::<i64>(t)? as u32;
        return file_call(&[], t, || request.with_number(file, number)).map(Value::from);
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
    // A wait for a lock becomes a series of attempts, which an interrupt can end.
    let (request, waits) = match request {
        Request::Fcntl(libc::F_SETLKW) => (Request::Fcntl(libc::F_SETLK), true),
        Request::Fcntl(libc::F_OFD_SETLKW) => (Request::Fcntl(libc::F_OFD_SETLK), true),
        _ => (request, false),
    };
    wait_for_lock(waits, t, || request.with_bytes(file, &mut bytes).map(drop))?;
    Ok(Bytes::new(&bytes)?.into())
}

struct Control;

#[functions("fcntl")]
impl Control {
    /// Sends a command with a number, and gives the result; or with bytes, and gives what became of them.
    fn fcntl(fd: HasDescriptor, cmd: i32, arg: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
        send(Request::Fcntl(cmd), fd.0.0, arg, t)
    }

    /// As `fcntl`, for a request to a device. A writable buffer is changed in place if `mutate_flag` is true.
    fn ioctl(
        fd: HasDescriptor,
        request: i128,
        arg: Option<&Value>,
        #[default(true)] mutate_flag: bool,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let (file, request) = (fd.0.0, Request::Ioctl(request as _));
        let Some(buffer) = arg.filter(|_| mutate_flag).and_then(|arg| arg.convert::<WritableBuffer>(t).ok()) else {
            return send(request, file, arg, t);
        };
        let mut bytes = buffer.with(t, |bytes| memory::copy(bytes))?;
        let result = file_call(&[], t, || request.with_bytes(file, &mut bytes))?;
        buffer.with(t, |target| target.copy_from_slice(&bytes));
        Ok(result.into())
    }

    /// Takes or gives up a lock on a whole file.
    fn flock(fd: HasDescriptor, operation: i32, t: &mut Thread) -> PyResult<()> {
        wait_for_lock(operation & LOCK_NB == 0, t, || check(flock(fd.0.0, operation | LOCK_NB)).map(drop))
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
            LOCK_UN => libc::F_UNLCK,
            _ if cmd & LOCK_SH != 0 => libc::F_RDLCK,
            _ if cmd & LOCK_EX != 0 => libc::F_WRLCK,
            _ => return Err(value_error("unrecognized lockf argument")),
        };
        wait_for_lock(cmd & LOCK_NB == 0, t, || set_record_lock(fd.0.0, kind, whence, start, len))
    }
}
